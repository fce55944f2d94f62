"""`gpuboot fleet` on 5,000 Nodes, beside jq, which only lists those that are not ready."""
import functools
import os
import shutil
import subprocess
import tempfile

from common import GPUBOOT, interleave, print_table
from harness import fleets

QUERY = """.items[] | select(.status.conditions[] | .type == "GpuNodeReady" and .status != "True")
    | .metadata.name"""


def measure(*argv):
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return {"CPU, s": usage.ru_utime + usage.ru_stime}


def add_options(parser):
    parser.set_defaults(rounds=5)


def main(options):
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(fleets.as_kubectl_prints(fleets.random_fleet(5000)))
        file.flush()
        contenders = {"gpuboot": functools.partial(measure, GPUBOOT, "fleet", file.name)}
        if shutil.which("jq"):
            contenders["jq"] = functools.partial(measure, "jq", QUERY, file.name)
        print_table(f"5,000 Nodes in {file.tell() // 10**6} MB", interleave(contenders, options.rounds),
                    "CPU, s")
