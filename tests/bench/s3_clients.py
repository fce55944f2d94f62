"""The S3 clients that gpuboot is measured against, from conda-forge."""
import shutil
import sys

from harness import cache

# From 3.13 on, Python refuses certificates as plain as the lab's.
PACKAGES = ["s5cmd=2.3.0", "awscli=2.36.47", "python=3.12"]


def program(name):
    def build(folder):
        if not shutil.which("micromamba"):
            sys.exit("this benchmark takes s5cmd and the AWS CLI from conda-forge; put micromamba on PATH")
        with cache.conda_environment(*PACKAGES) as environment:
            environment.rename(folder / "environment")
    return cache.entry("bench-s3-clients", PACKAGES, build) / "environment/bin" / name


def s5cmd_options(parts, part_mib):
    """For cp or sync: how many parts of each file it fetches at once, and their size."""
    return ["--concurrency", str(parts), "--part-size", str(part_mib)]


def aws_cli():
    """Its script's first line names the folder where it was installed, which is gone."""
    return [program("python"), "-I", program("aws")]
