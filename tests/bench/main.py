"""Runs the benchmarks in the lab, as root, and prints their figures. With no name, it runs all."""
import argparse
import importlib
import os
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "lab"))

BENCHMARKS = {name: importlib.import_module(name.replace("-", "_"))
              for name in ("pull", "pods", "boot", "models", "cold-start", "offers", "fleet", "agent")}


def parse(arguments):
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    commands = parser.add_subparsers(dest="benchmark", required=True)
    for name, module in BENCHMARKS.items():
        command = commands.add_parser(name, help=module.__doc__.partition("\n")[0])
        command.add_argument("--rounds", type=int, default=3, help="runs of each contender")
        module.add_options(command)
    return parser.parse_args(arguments)


def keep_mounts_private():
    """What a benchmark mounts then ends with this process."""
    from harness import linux
    linux.call("unshare", linux.CLONE_NEWNS)
    linux.mount(None, "/", flags=linux.MS_REC | linux.MS_PRIVATE)


def main():
    runs = [parse(sys.argv[1:])] if sys.argv[1:] else [parse([name]) for name in BENCHMARKS]
    # Nothing listens on this port, so nothing outside a node can reach real AWS.
    for name in ("AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_ENDPOINT_URL"):
        os.environ[name] = "http://127.0.0.1:9"
    keep_mounts_private()
    for options in runs:
        BENCHMARKS[options.benchmark].main(options)


if __name__ == "__main__":
    main()
