"""The real programs behind the stand-ins, and the real client that judges one. All are conda-forge's."""
import shutil
from pathlib import Path

from harness import cache, upstream

MINIO = ["minio-server=2025.01.20.14.49.07", "aws-checksums=1.0"]
HUB_CLIENT = ["python=3.12", "huggingface_hub=1.32"]


def available():
    return shutil.which("micromamba") and cache.architecture() == "amd64"


def entry(name, packages, take):
    def build(folder):
        with cache.conda_environment(*packages) as environment:
            take(environment, folder)
    if not available():
        raise upstream.Absent(f"{name} comes from conda-forge, which takes micromamba on x86-64")
    return cache.entry(name, packages, build)


def minio():
    """A folder with minio, and with AWS's library of checksums and the one that it needs."""
    def take(environment, folder):
        for name in ("bin/minio", "lib/libaws-c-common.so", "lib/libaws-checksums.so"):
            shutil.copy(environment / name, folder)
    return entry("minio", MINIO, take)


def hub_client():
    """A Python that has huggingface_hub."""
    return entry("huggingface-hub", HUB_CLIENT, Path.rename) / "bin/python"
