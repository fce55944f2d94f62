"""Files laid out as the Kubernetes release and NVIDIA's CUDA archives are, for a local server."""
import hashlib
import json
import shutil
import tarfile

from . import cache

CUDA_COMPONENTS = {"cuda_nvml_dev": ("13.0.87", "nvml.h"), "cuda_cudart": ("13.0.96", "cuda.h")}


def sha256(path):
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def add_kubernetes(site, version, programs):
    folder = site / f"v{version}/bin/linux" / cache.architecture()
    folder.mkdir(parents=True)
    for program in programs:
        shutil.copyfile(program, folder / program.name)
        (folder / f"{program.name}.sha256").write_text(sha256(program))


def add_cuda_headers(site, release, include):
    manifest = {"release_label": release, "release_product": "cuda"}
    for name, (version, header) in CUDA_COMPONENTS.items():
        top = f"{name}-linux-x86_64-{version}-archive"
        path = site / name / "linux-x86_64" / f"{top}.tar.xz"
        path.parent.mkdir(parents=True)
        with tarfile.open(path, "w:xz") as archive:
            archive.add(include, f"{top}/include", recursive=False)
            archive.add((include / header).resolve(), f"{top}/include/{header}")
        manifest[name] = {"version": version, "linux-x86_64": {
            "relative_path": str(path.relative_to(site)), "sha256": sha256(path),
            "size": str(path.stat().st_size)}}
    (site / f"redistrib_{release}.json").write_text(json.dumps(manifest))
