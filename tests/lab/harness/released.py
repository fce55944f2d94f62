"""gpuboot's own earlier releases, built from their commits."""
import os
import subprocess
import tempfile
from pathlib import Path

from . import cache

REPOSITORY = Path(__file__).resolve().parents[3]
COMMITS = {"0.1.0": "95f1abb"}
GIT = ["git", "-c", "safe.directory=*", "-C", REPOSITORY]


def packages(version):
    """The folder of its release files, or None if this copy of the source has no history."""
    if subprocess.run([*GIT, "cat-file", "-e", COMMITS[version]], capture_output=True).returncode:
        return None

    def build(folder):
        with tempfile.TemporaryDirectory(dir=cache.DIRECTORY) as work:
            cache.run(*GIT, "archive", f"--output={work}/source.tar", COMMITS[version])
            cache.run("tar", "-xf", f"{work}/source.tar", "-C", work)
            cache.run("env", f"GPUBOOT_LAB_CACHE={work}/cache", f"{work}/agent/package/build",
                      "--arch", os.uname().machine, folder)
    return cache.entry(f"gpuboot-{version}", COMMITS[version], build)
