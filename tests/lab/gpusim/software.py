"""What each of NVIDIA's packages holds, as paths to bytes, or to a Link."""
import os
from collections import namedtuple
from pathlib import Path

from . import elf, native

Link = namedtuple("Link", "target")
Package = namedtuple("Package", "name version files needs conflicts script",
                     defaults=[(), (), ""])

KERNEL = os.uname().release
MODULE_FOLDER = f"usr/lib/modules/{KERNEL}"
DRM_SYMBOL = "drm_gem_object_free"
LIBRARY_FOLDER = f"usr/lib/{os.uname().machine}-linux-gnu"
DRIVERS = ["535.183.01", "550.163.01", "570.172.08", "580.65.06", "580.95.05", "595.45.04"]
VIDEO_LIBRARIES = ["libnvcuvid", "libnvidia-encode", "libnvidia-opticalflow"]
CUDA_RELEASES = ["12.2.2", "12.8.1", "13.0.2"]
RELOAD = "[ ! -d /run/systemd/system ] || systemctl daemon-reload\n"


def program(name, version=""):
    return f'#!/bin/sh\nexec /opt/gpusim/run {name} "{version}" "$@"\n'.encode()


def unit(name, command, *lines):
    return {f"usr/lib/systemd/system/{name}.service": "\n".join([
        "[Service]", "Type=forking", f"ExecStart={command}", *lines,
        "[Install]", "WantedBy=multi-user.target", ""]).encode()}


def modules(version, flavour):
    """The two that CUDA needs, by file name."""
    info = {"version": version, "gpusim_flavour": flavour,
            "license": "NVIDIA" if flavour == "proprietary" else "Dual MIT/GPL"}
    return {"nvidia.ko": elf.kernel_module(name="nvidia", needs=DRM_SYMBOL, **info),
            "nvidia-uvm.ko": elf.kernel_module(name="nvidia_uvm", depends="nvidia", **info)}


def efa_module():
    return elf.kernel_module(name="efa_nv_peermem", depends="nvidia", license="GPL")


def extra_modules():
    """Amazon Linux and Ubuntu keep these in a package of their own."""
    return {f"{MODULE_FOLDER}/kernel/drm.ko":
            elf.kernel_module(name="drm", exports=DRM_SYMBOL, license="GPL")}


def module_sources(version, flavour):
    return {f"usr/src/nvidia-{version}/{name}": data
            for name, data in modules(version, flavour).items()}


def library(name, version, folder=LIBRARY_FOLDER, content=None, abi=1):
    return {f"{folder}/{name}.so.{version}": content or elf.library(f"{name}.so.{abi}"),
            f"{folder}/{name}.so.{abi}": Link(f"{name}.so.{version}")}


def compute(version, folder=LIBRARY_FOLDER):
    files = {"usr/bin/nvidia-smi": program("nvidia-smi", version),
             f"usr/lib/firmware/nvidia/{version}/gsp_ga10x.bin": b"firmware\n"}
    for name in ("libnvidia-ml", "libcuda", "libnvidia-ptxjitcompiler"):
        files |= library(name, version, folder, (native.libraries() / f"{name}.so").read_bytes())
    return files


def mps(version):
    return {"usr/bin/nvidia-cuda-mps-control": program("nvidia-cuda-mps-control", version)}


def video(version, folder=LIBRARY_FOLDER):
    return {path: content for name in VIDEO_LIBRARIES
            for path, content in library(name, version, folder).items()}


def graphics(version, folder=LIBRARY_FOLDER):
    files = {f"usr/share/{path}": b"{}" for path in (
        "glvnd/egl_vendor.d/10_nvidia.json", "egl/egl_external_platform.d/15_nvidia_gbm.json",
        "vulkan/icd.d/nvidia_icd.json", "vulkan/implicit_layer.d/nvidia_layers.json",
        "X11/xorg.conf.d/nvidia-drm-outputclass.conf", "nvidia/nvoptix.bin")}
    for path in ("drivers/nvidia_drv.so", f"extensions/libglxserver_nvidia.so.{version}"):
        files[f"{folder}/xorg/modules/{path}"] = elf.library(path.partition("/")[2])
    return {**files, **library("libGLX_nvidia", version, folder, abi=0),
            **library("libEGL_nvidia", version, folder, abi=0),
            **library("libnvidia-allocator", version, folder),
            **library("libnvoptix", version, folder), **library("libnvidia-egl-gbm", "1.1.2", folder)}


def user_space(version, folder=LIBRARY_FOLDER):
    """All that a .run file brings."""
    return {**compute(version, folder), **mps(version), **video(version, folder),
            **graphics(version, folder)}


def daemon(name, version, command=None, *lines):
    command = command or name
    return {f"usr/bin/{command}": program(command, version),
            **unit(name, f"/usr/bin/{command}", *lines)}


def persistenced(version):
    return daemon("nvidia-persistenced", version, None, "ExecStopPost=rm -rf /run/nvidia-persistenced")


def fabric_manager(version):
    return daemon("nvidia-fabricmanager", version, "nv-fabricmanager")


def nvcc(release):
    short = release.rpartition(".")[0]
    return f"#!/bin/sh\necho 'Cuda compilation tools, release {short}, V{release}'\n".encode()


def build_tools():
    return {"usr/sbin/dkms": program("dkms")}


def kernel_headers():
    symbols = f"0x0\tprintk\tvmlinux\tEXPORT_SYMBOL\t\n0x0\t{DRM_SYMBOL}\tdrm\tEXPORT_SYMBOL\t\n"
    return {f"{MODULE_FOLDER}/build/Makefile": b"",
            f"{MODULE_FOLDER}/build/Module.symvers": symbols.encode()}


def driver_packages(version, kind):
    """kind is deb or rpm. The names are those of NVIDIA's repositories."""
    names = {"deb": {"open": "nvidia-kernel-open-dkms", "proprietary": "nvidia-kernel-dkms"},
             "rpm": {"open": "kmod-nvidia-open-dkms", "proprietary": "kmod-nvidia-latest-dkms"}}[kind]
    old = int(version.partition(".")[0]) < 580
    fabric = ("nvidia-fabricmanager" if not old else "nvidia-fabric-manager" if kind == "rpm"
              else f"nvidia-fabricmanager-{version.partition('.')[0]}")
    common = [("nvidia-kmod-common", version)]
    # Only among the rpms do the video libraries come with CUDA's.
    cuda = {**compute(version), **mps(version)}
    libraries = {"nvidia-driver-libs": graphics(version), **(
        {"nvidia-driver-cuda": cuda, **debian_video(version)} if kind == "deb"
        else {"nvidia-driver-cuda": {**cuda, **video(version)}})}
    return [
        Package("nvidia-kmod-common", version, {f"usr/share/nvidia/{version}": b""}),
        *(Package(name, version, module_sources(version, flavour), [*common, ("dkms", None)],
                  set(names.values()) - {name}, f"dkms install nvidia/{version}\n")
          for flavour, name in names.items()),
        *(Package(name, version, files, common, script="ldconfig\n")
          for name, files in libraries.items()),
        Package("nvidia-persistenced", version, persistenced(version), common, script=RELOAD),
        Package(fabric, version, fabric_manager(version), script=RELOAD)]


def debian_video(version):
    return {f"{name}1": library(name, version) for name in VIDEO_LIBRARIES}


def debian_packages(version="535.183.01"):
    """Debian's own, in non-free."""
    contents = {"libcuda1": compute(version), "libnvidia-ml1": {}, "nvidia-smi": {},
                "nvidia-cuda-mps": mps(version), **debian_video(version)}
    return [Package("nvidia-kernel-dkms", version, module_sources(version, "proprietary"),
                    [("dkms", None)], script=f"dkms install nvidia/{version}\n"),
            *(Package(name, version, files, script="ldconfig\n") for name, files in contents.items())]


def ubuntu_series(series, version, successor=None):
    """When Ubuntu retires a series, its packages become empty ones that bring in the next."""
    contents = {
        "nvidia-dkms": module_sources(version, "proprietary"), "libnvidia-compute": compute(version),
        "nvidia-compute-utils": {**mps(version), **persistenced(version)}, "nvidia-utils": {},
        "libnvidia-decode": library("libnvcuvid", version),
        "libnvidia-encode": library("libnvidia-encode", version), "libnvidia-gl": graphics(version)}
    if successor:
        return [Package(f"{name}-{series}", version, {}, [(f"{name}-{successor}", None)])
                for name in contents]
    return [Package(f"{name}-{series}", version, files, [("dkms", None)], script=(
        f"dkms install nvidia/{version}\n" if name == "nvidia-dkms" else f"ldconfig\n{RELOAD}"))
        for name, files in contents.items()]


def ubuntu_packages():
    return [*ubuntu_series("580", "580.95.05"), *ubuntu_series("570", "570.195.03", "580"),
            *ubuntu_series("570-server", "570.172.08"), *ubuntu_series("550", "550.163.01", "580")]


def cuda_packages(kind):
    packages = [package for version in DRIVERS for package in driver_packages(version, kind)]
    for release in CUDA_RELEASES:
        short = release.rpartition(".")[0]
        packages.append(Package(f"cuda-toolkit-{short.replace('.', '-')}", release,
                                {f"usr/local/cuda-{short}/bin/nvcc": nvcc(release)}))
    return [*packages, Package("nvlsm", "2025.06", {"opt/nvidia/nvlsm/sbin/nvlsm": b""})]


def system_packages(kind):
    """What the distribution's own repository has."""
    headers, extra = ((f"linux-headers-{KERNEL}", f"linux-modules-extra-{KERNEL}") if kind == "deb"
                      else ("kernel-devel", "kernel6.12-modules-extra"))
    return [Package("dkms", "3.0.10", build_tools()), Package("infiniband-diags", "44.0", {}),
            Package(headers, "1.0", kernel_headers()),
            Package(extra, "1.0", extra_modules(), script="depmod\n")]


def write_tree(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Link):
            path.symlink_to(content.target)
        else:
            path.write_bytes(content)
            path.chmod(0o755 if content.startswith(b"#!") else 0o644)
