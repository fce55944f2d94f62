"""Pods whose programs really load the NVML or CUDA that the runtime gives them."""
import re
from pathlib import Path

from harness import cache

from . import native, software
from .hardware import STATE

# What dcgm-exporter's chart and EKS's dcgm-server ask for.
EXPORTER = {"capabilities": {"add": ["SYS_ADMIN"], "drop": ["ALL"]},
            "allowPrivilegeEscalation": False}
DCGM_SERVER = {"privileged": True}


def with_libraries(program):
    needed = cache.run("ldd", program,
                       *(native.libraries() / name for name in ("libnvidia-ml.so", "libcuda.so")))
    return {f"usr/bin/{program.name}": program.read_bytes(),
            **{re.sub(r"^/lib/[^/]+", software.LIBRARY_FOLDER, path): Path(path).read_bytes()
               for path in re.findall(r"(/\S+) \(0x", needed)}}


def client(name):
    def build(folder):
        cache.run("cc", "-isystem", native.headers(), "-o", folder / name,
                  native.HERE / f"native/{name.replace('-', '_')}.c")
    return cache.entry(f"gpusim-{name}", native.source_digest(), build) / name


def add_cuda_image(lab, reference):
    lab.registry.add(reference, files=with_libraries(client("use-cuda")), command=["use-cuda"],
                     env=["NVIDIA_VISIBLE_DEVICES=all"])


def nvml_pod(node, program=None, host_paths=(), **options):
    """Its image sets NVIDIA_VISIBLE_DEVICES, as every CUDA image does, and has list-gpus."""
    program = program or client("list-gpus")
    image = f"registry.example/nvml/{program.name}:1"
    node.lab.registry.add(image, files=with_libraries(program), env=["NVIDIA_VISIBLE_DEVICES=all"])
    return node.pod(image=image, host_paths=[STATE, *host_paths], **options)
