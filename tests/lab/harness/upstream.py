"""Builds of other projects' programs, from the directory that $GPUBOOT_UPSTREAM names."""
import os
import shutil
from pathlib import Path

from . import cache

VARIABLE = "GPUBOOT_UPSTREAM"
NODEADM = ["nodeadm"]
TOOLKIT = ["nvidia-ctk", "nvidia-cdi-hook", "nvidia-container-runtime"]
DEVICE_PLUGIN = ["nvidia-device-plugin"]
MOCK_NVML = ["libnvidia-ml.so"]
CONTAINERD = ["containerd", "containerd-shim-runc-v2", "ctr"]


class Absent(Exception):
    """The fixtures that make a node turn it into a skip."""


def path(name):
    folder = os.environ.get(VARIABLE)
    if not folder or not Path(folder, name).is_file():
        raise Absent(f"it needs the real {name} in the directory that {VARIABLE} names")
    return Path(folder, name)


def folder(name):
    if not Path(os.environ.get(VARIABLE, "/nonexistent"), name).is_dir():
        raise Absent(f"it needs the folder {name} in the directory that {VARIABLE} names")
    return Path(os.environ[VARIABLE], name)


def layer(names):
    """These programs in /usr/bin, for Node.add_layer."""
    sources = [path(name) for name in names]

    def build(folder):
        (folder / "usr/bin").mkdir(parents=True)
        for source in sources:
            shutil.copy(source, folder / "usr/bin")
    return cache.entry("upstream", [(each, each.stat().st_mtime_ns) for each in sources], build)
