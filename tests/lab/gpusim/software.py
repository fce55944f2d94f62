"""What each of NVIDIA's packages holds, as paths to bytes, or to a Link."""
import os
from collections import namedtuple
from pathlib import Path

from . import native

Link = namedtuple("Link", "target")
Package = namedtuple("Package", "name version files needs conflicts script",
                     defaults=[(), (), ""])

KERNEL = os.uname().release
LIBRARY_FOLDER = f"usr/lib/{os.uname().machine}-linux-gnu"
DRIVERS = ["535.183.01", "550.163.01", "570.172.08", "580.65.06", "580.95.05", "595.45.04"]
TOOLKITS = ["1.15.0", "1.17.8", "1.19.1"]
CUDA_RELEASES = ["12.2.2", "12.8.1", "13.0.2"]
RELOAD = "[ ! -d /run/systemd/system ] || systemctl daemon-reload\n"


def program(name, version=""):
    return f'#!/bin/sh\nexec /opt/gpusim/run {name} "{version}" "$@"\n'.encode()


def unit(name, command):
    return {f"usr/lib/systemd/system/{name}.service":
            f"[Service]\nType=forking\nExecStart={command}\n".encode()}


def modules(version, flavour):
    """The two that CUDA needs, by file name."""
    licence = "NVIDIA" if flavour == "proprietary" else "Dual MIT/GPL"
    return {f"{name}.ko": native.kernel_module(
        name=name.replace("-", "_"), version=version, license=licence, depends=depends,
        gpusim_flavour=flavour) for name, depends in (("nvidia", ""), ("nvidia-uvm", "nvidia"))}


def module_sources(version, flavour):
    return {f"usr/src/nvidia-{version}/{name}": data
            for name, data in modules(version, flavour).items()}


def user_space(version):
    files = {f"usr/bin/{name}": program(name, version)
             for name in ("nvidia-smi", "nvidia-cuda-mps-control")}
    for name in ("libnvidia-ml", "libcuda", "libnvidia-ptxjitcompiler"):
        files[f"{LIBRARY_FOLDER}/{name}.so.{version}"] = (
            native.libraries() / f"{name}.so").read_bytes()
        files[f"{LIBRARY_FOLDER}/{name}.so.1"] = Link(f"{name}.so.{version}")
    files[f"usr/lib/firmware/nvidia/{version}/gsp_ga10x.bin"] = b"firmware\n"
    return files


def daemon(name, version, command=None):
    command = command or name
    return {f"usr/bin/{command}": program(command, version), **unit(name, f"/usr/bin/{command}")}


def fabric_manager(version):
    return daemon("nvidia-fabricmanager", version, "nv-fabricmanager")


def toolkit(version):
    names = ["nvidia-ctk", "nvidia-container-runtime"]
    if version != "1.15.0":
        names.append("nvidia-cdi-hook")
    return {f"usr/bin/{name}": program(name, version) for name in names}


def nvcc(release):
    short = release.rpartition(".")[0]
    return f"#!/bin/sh\necho 'Cuda compilation tools, release {short}, V{release}'\n".encode()


def build_tools():
    return {"usr/sbin/dkms": program("dkms")}


def kernel_headers():
    return {f"usr/lib/modules/{KERNEL}/build/Makefile": b""}


def driver_packages(version, kind):
    """kind is deb or rpm. The names are those of NVIDIA's repositories."""
    names = {"deb": {"open": "nvidia-kernel-open-dkms", "proprietary": "nvidia-kernel-dkms"},
             "rpm": {"open": "kmod-nvidia-open-dkms", "proprietary": "kmod-nvidia-latest-dkms"}}[kind]
    old = int(version.partition(".")[0]) < 580
    fabric = ("nvidia-fabricmanager" if not old else "nvidia-fabric-manager" if kind == "rpm"
              else f"nvidia-fabricmanager-{version.partition('.')[0]}")
    common = [("nvidia-kmod-common", version)]
    return [
        Package("nvidia-kmod-common", version, {f"usr/share/nvidia/{version}": b""}),
        *(Package(name, version, module_sources(version, flavour), [*common, ("dkms", None)],
                  set(names.values()) - {name}, f"dkms install nvidia/{version}\n")
          for flavour, name in names.items()),
        Package("nvidia-driver-cuda", version, user_space(version), common, script="ldconfig\n"),
        Package("nvidia-persistenced", version, daemon("nvidia-persistenced", version), common,
                script=RELOAD),
        Package(fabric, version, fabric_manager(version), script=RELOAD)]


def cuda_packages(kind):
    packages = [package for version in DRIVERS for package in driver_packages(version, kind)]
    for release in CUDA_RELEASES:
        short = release.rpartition(".")[0]
        packages.append(Package(f"cuda-toolkit-{short.replace('.', '-')}", release,
                                {f"usr/local/cuda-{short}/bin/nvcc": nvcc(release)}))
    return [*packages, Package("nvlsm", "2025.06", {"opt/nvidia/nvlsm/sbin/nvlsm": b""})]


def toolkit_packages():
    parts = ["nvidia-container-toolkit-base", "libnvidia-container-tools", "libnvidia-container1"]
    return [package for version in TOOLKITS for package in (
        Package("nvidia-container-toolkit", version, {}, [(part, version) for part in parts]),
        Package(parts[0], version, toolkit(version)),
        *(Package(part, version, {}) for part in parts[1:]))]


def system_packages(kind):
    """What the distribution's own repository has."""
    headers = f"linux-headers-{KERNEL}" if kind == "deb" else "kernel-devel"
    return [Package("dkms", "3.0.10", build_tools()), Package("infiniband-diags", "44.0", {}),
            Package(headers, "1.0", kernel_headers())]


def write_tree(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Link):
            path.symlink_to(content.target)
        else:
            path.write_bytes(content)
            path.chmod(0o755 if content.startswith(b"#!") else 0o644)
