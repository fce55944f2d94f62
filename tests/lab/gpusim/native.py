"""Builds the simulated libraries against NVIDIA's real headers."""
import functools
import hashlib
import io
import json
import os
import shutil
import tarfile
from pathlib import Path

from harness import cache

HERE = Path(__file__).resolve().parent
CHOSEN_REDIST = os.environ.get("GPUBOOT_LAB_CUDA_SITE")
REDIST = (CHOSEN_REDIST or "https://developer.download.nvidia.com/compute/cuda/redist").rstrip("/")
REDIST_RELEASE = "13.0.2"
# A link to the simulator's folder. CDI mounts what it finds here, so containers reach the "kernel".
IN_CONTAINERS = "etc/OpenCL/vendors/gpusim-nvidia"
HEADERS = ("nvml.h", "cuda.h")
LIBRARIES = {
    "libnvidia-ml": ["nvml.c", "nvml_health.c", "nvml_links.c", "nvml_mig.c", "driver.c"],
    "libcuda": ["cuda.c", "cuda_work.c", "ptx.c", "driver.c"],
    "libnvidia-ptxjitcompiler": ["ptx.c"],
    "module-syscalls": ["module_syscalls.c"]}


@functools.cache
def source_digest():
    """Changes with any file of the simulator, so that nothing built from it goes stale."""
    files = sorted(path for path in HERE.rglob("*") if path.suffix in (".c", ".h", ".py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def conda_packages(name, packages):
    def build(folder):
        with cache.conda_environment("--no-deps", *packages) as environment:
            shutil.copytree(environment, folder, symlinks=True, dirs_exist_ok=True)
    return cache.entry(name, packages, build)


def headers_from_nvidia(folder):
    fix = "set GPUBOOT_LAB_CUDA_SITE to a mirror of NVIDIA's CUDA archives"
    manifest = json.loads(cache.download(f"{REDIST}/redistrib_{REDIST_RELEASE}.json", fix))
    for component in ("cuda_nvml_dev", "cuda_cudart"):
        entry = manifest[component]["linux-x86_64"]
        data = cache.download(f"{REDIST}/{entry['relative_path']}", fix, entry["sha256"])
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            for member in archive:
                if os.path.basename(member.name) in HEADERS:
                    (folder / os.path.basename(member.name)).write_bytes(
                        archive.extractfile(member).read())


def headers():
    """The folder that has them."""
    if shutil.which("micromamba") and not CHOSEN_REDIST:
        folder = conda_packages("nvidia-headers", ["cuda-nvml-dev=13", "cuda-cudart-dev_linux-64=13"])
    else:
        folder = cache.entry("nvidia-headers", REDIST_RELEASE, headers_from_nvidia)
    return next(path for path in folder.rglob("nvml.h")).parent


def libraries():
    def build(folder):
        for name, sources in LIBRARIES.items():
            cache.run("cc", "-shared", "-fPIC", "-O2", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror",
                      "-Wno-deprecated-declarations", "-isystem", headers(), f"-Wl,-soname,{name}.so.1",
                      "-o", folder / f"{name}.so", *(HERE / "native" / each for each in sources),
                      f"-Wl,--as-needed,-rpath,/opt/gpusim:/{IN_CONTAINERS}", "-lcjson", "-lm")
    return cache.entry("gpusim-libraries", source_digest(), build)
