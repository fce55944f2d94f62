"""Real signed apt and dnf repositories, .run files and archives, whose content is the stand-ins."""
import hashlib
import io
import json
import os
import shutil
import tarfile
import tempfile
from contextlib import contextmanager
from email.utils import formatdate
from pathlib import Path

from harness import cache

from . import native, software, toolkit

MACHINE = os.uname().machine
CUDA_HOST = "developer.download.nvidia.com"
TOOLKIT_HOST = "nvidia.github.io"
SYSTEM_HOST = "packages.lab.example"
GRID_BUCKET = "ec2-linux-nvidia-drivers"
GRID_VERSIONS = ["570.172.08", "580.95.05"]


@contextmanager
def signing_key(name):
    """Yields a gpg command line whose home has one new key."""
    with tempfile.TemporaryDirectory() as home:
        gpg = ["gpg", "--homedir", home, "--batch", "--quiet", "--digest-algo", "SHA256"]
        try:
            cache.run(*gpg, "--passphrase", "", "--quick-generate-key", name, "rsa2048", "sign", "0")
            yield gpg
        finally:
            cache.run("gpgconf", "--homedir", home, "--kill", "gpg-agent")


def export_key(gpg, path, armor=True):
    path.parent.mkdir(parents=True, exist_ok=True)
    cache.run(*gpg, *(["--armor"] if armor else []), "--output", path, "--export")


def build_deb(package, folder):
    """Gives its paragraph of the index."""
    control = (
        f"Package: {package.name}\nVersion: {package.version}-1\nArchitecture: all\n"
        "Maintainer: gpuboot lab <lab@example.invalid>\nDescription: stand-in\n")
    for field, names in (
            ("Depends", [f"{name} (= {version}-1)" if version else name
                         for name, version in package.needs]),
            ("Conflicts", package.conflicts), ("Replaces", package.conflicts)):
        control += f"{field}: {', '.join(names)}\n" if names else ""
    path = folder / f"{package.name}_{package.version}-1_all.deb"
    with tempfile.TemporaryDirectory() as work:
        os.chmod(work, 0o755)
        software.write_tree(work, {**package.files, "DEBIAN/control": control.encode(),
                                   "DEBIAN/postinst": f"#!/bin/sh -e\n{package.script}".encode()})
        cache.run("dpkg-deb", "-Zgzip", "-z1", "--build", work, path)
    data = path.read_bytes()
    return (f"{control}Filename: ./{path.name}\nSize: {len(data)}\n"
            f"SHA256: {hashlib.sha256(data).hexdigest()}\n")


def build_apt(packages, folder, gpg):
    folder.mkdir(parents=True, exist_ok=True)
    index = "\n".join(build_deb(package, folder) for package in packages).encode()
    (folder / "Packages").write_bytes(index)
    (folder / "Release").write_text(
        f"Date: {formatdate(0, usegmt=True)}\n"
        f"SHA256:\n {hashlib.sha256(index).hexdigest()} {len(index)} Packages\n")
    cache.run(*gpg, "--output", folder / "InRelease", "--clearsign", folder / "Release")


def build_rpm(package, folder):
    # With no version, since the host's kernel release need not be one that rpm accepts.
    provides = {"kernel-devel": "kernel-devel-uname-r", "dkms": "/bin/sh",
                "kernel6.12-modules-extra": f"kernel6.12-modules-extra-{software.KERNEL}"}
    with tempfile.TemporaryDirectory() as work:
        software.write_tree(f"{work}/tree", package.files)
        Path(work, "spec").write_text("\n".join([
            f"Name: {package.name}", f"Version: {package.version}", "Release: 1", "Epoch: 3",
            "Summary: stand-in", "License: Apache-2.0", "AutoReqProv: no",
            *(f"Requires: {name}{f' = 3:{version}' if version else ''}"
              for name, version in package.needs),
            *(f"Conflicts: {name}" for name in package.conflicts),
            *([f"Provides: {provides[package.name]}"] if package.name in provides else []),
            "%description", "stand-in", "%install", "mkdir -p %{buildroot}",
            f"[ ! -d {work}/tree ] || cp -a {work}/tree/. %{{buildroot}}",
            *(["%post", package.script] if package.script else []),
            "%files", *(f"/{name}" for name in package.files)]) + "\n")
        cache.run("rpmbuild", "--quiet", "-bb", f"--define=_topdir {work}",
                  f"--define=_rpmdir {folder}", f"--define=_dbpath {work}/db",
                  "--define=__os_install_post %{nil}", "--define=_build_id_links none",
                  f"{work}/spec")


def build_dnf(packages, folder, gpg, sign_packages=True):
    folder.mkdir(parents=True, exist_ok=True)
    for package in packages:
        build_rpm(package, folder)
    if sign_packages:
        cache.run("rpmsign", f"--define=_gpg_path {gpg[2]}", "--define=_gpg_name gpuboot lab",
                  f"--define=__gpg {shutil.which('gpg')}", "--addsign", *folder.rglob("*.rpm"))
    cache.run("createrepo_c", "--quiet", folder)
    cache.run(*gpg, "--armor", "--detach-sign", folder / "repodata/repomd.xml")


def tar(files, mode="w"):
    archive = io.BytesIO()
    with tempfile.TemporaryDirectory() as work, tarfile.open(fileobj=archive, mode=mode) as writer:
        software.write_tree(work, files)
        for name in sorted(os.listdir(work)):
            writer.add(Path(work, name), name)
    return archive.getvalue()


def run_file(version, grid=False):
    files = {f"root/{name}": content for name, content in {
        **software.user_space(version), **(software.daemon("nvidia-gridd", version) if grid else {}),
        "usr/bin/nvidia-uninstall": software.program("nvidia-uninstall")}.items()}
    for flavour in ("open", "proprietary"):
        files.update({f"{flavour}/{name}": data for name, data in
                      software.modules(version, "grid" if grid else flavour).items()})
    head = (f'#!/bin/sh\nlabel="NVIDIA Accelerated Graphics Driver for Linux-{MACHINE} {version}"\n'
            f'exec /opt/gpusim/run nvidia-installer {version} "$0" "$@"\n')
    return head.encode() + tar(files)


def build_archives(folder):
    for release in software.CUDA_RELEASES:
        manifest = {"release_label": release}
        for name, files in {"cuda_nvcc": {"bin/nvcc": software.nvcc(release)},
                            "cuda_cudart": {"lib/libcudart.so": b"stand-in\n"},
                            "nsight_systems": {"bin/nsys": b""}}.items():
            top = f"{name}-linux-{MACHINE}-{release}-archive"
            data = tar({f"{top}/{path}": content for path, content in files.items()}, "w:xz")
            path = f"{name}/linux-{MACHINE}/{top}.tar.xz"
            software.write_tree(folder, {path: data})
            entry = {"relative_path": path, "sha256": hashlib.sha256(data).hexdigest()}
            manifest[name] = {"linux-x86_64": entry, "linux-sbsa": entry}
        (folder / f"redistrib_{release}.json").write_text(json.dumps(manifest))


def add_wrong_key(folder):
    with signing_key("somebody else") as gpg:
        export_key(gpg, folder / SYSTEM_HOST / "wrong-key.asc")


def build_for_apt(folder):
    cuda = folder / CUDA_HOST / "compute/cuda"
    drivers = cuda / "repos/debian12" / {"aarch64": "sbsa"}.get(MACHINE, MACHINE)
    toolkits = folder / TOOLKIT_HOST / "libnvidia-container"
    with signing_key("gpuboot lab") as gpg:
        build_apt(software.cuda_packages("deb"), drivers, gpg)
        build_apt(toolkit.packages(), toolkits / "stable/deb" / cache.architecture(), gpg)
        build_apt(software.system_packages("deb"), folder / SYSTEM_HOST, gpg)
        build_apt(software.debian_packages(), folder / SYSTEM_HOST / "debian", gpg)
        build_apt(software.ubuntu_packages(), folder / SYSTEM_HOST / "ubuntu", gpg)
        export_key(gpg, drivers / "cuda-archive-keyring.gpg", armor=False)
        export_key(gpg, toolkits / "gpgkey")
        export_key(gpg, folder / SYSTEM_HOST / "key.asc")
    add_wrong_key(folder)
    build_archives(cuda / "redist")
    software.write_tree(folder / GRID_BUCKET, {
        f"grid-{version}/NVIDIA-Linux-x86_64-{version}-grid-aws.run": run_file(version, grid=True)
        for version in GRID_VERSIONS})


def build_for_dnf(folder):
    drivers = folder / CUDA_HOST / "compute/cuda/repos/amzn2023" / MACHINE
    toolkits = folder / TOOLKIT_HOST / "libnvidia-container"
    with signing_key("gpuboot lab") as gpg:
        build_dnf([package for package in software.cuda_packages("rpm")
                   if not package.version.startswith(("535", "550", "580.65"))], drivers, gpg)
        build_dnf(toolkit.packages(), toolkits / "stable/rpm" / MACHINE, gpg,
                  sign_packages=False)
        for path in (drivers / "D42D0685.pub", toolkits / "gpgkey"):
            export_key(gpg, path)
    # rpm trusts a key for every repository, so the system's must be another.
    with signing_key("gpuboot lab system") as gpg:
        build_dnf(software.system_packages("rpm"), folder / SYSTEM_HOST, gpg)
        export_key(gpg, folder / SYSTEM_HOST / "key.asc")
    add_wrong_key(folder)


def sites(kind):
    """One folder for each host name."""
    return cache.entry(f"gpusim-{kind}", [native.source_digest(), software.KERNEL],
                       {"apt": build_for_apt, "dnf": build_for_dnf}[kind])


def serve_nvidia(lab):
    """Each node sees the sites for its own package manager, under NVIDIA's real host names."""
    def answer(request):
        kind = getattr(lab.instances[request.client], "package_manager", "apt")
        request.reply_file(sites(kind).joinpath(
            request.host, *(part for part in request.path.split("/") if part != "..")))
    for host in (CUDA_HOST, TOOLKIT_HOST, SYSTEM_HOST):
        lab.web.route(host, answer)
    lab.aws.add_bucket(GRID_BUCKET, sites("apt") / GRID_BUCKET)
