"""Gives a lab node the GPUs of its instance type, and whatever driver its image would have."""
import json
import shutil
from pathlib import Path

from harness import cache, upstream

from . import efa, elf, native, repositories, software, toolkit
from .ami import add_upper_folders, ami_files
from .board import Board
from .software import MODULE_FOLDER

STATE = "/var/lib/gpusim"


def layer(name, recipe, files):
    def build(folder):
        software.write_tree(folder, files())
        if (folder / MODULE_FOLDER).is_dir():
            (folder / "lib").symlink_to("usr/lib")
            for each in ("modules.order", "modules.builtin", "modules.builtin.modinfo"):
                (folder / MODULE_FOLDER / each).touch()
            cache.run("bash", "-c", 'exec -a depmod "$0" -b "$1" "$2"',
                      cache.rootfs() / "usr/bin/kmod", folder, software.KERNEL)
    return cache.entry(f"gpusim-{name}", [native.source_digest(), software.KERNEL, recipe], build)


def kernel_files():
    """The real kmod, with its two system calls led to guest/kernel.py."""
    wrapper = (b'#!/bin/bash\nLD_PRELOAD=/opt/gpusim/module-syscalls.so '
               b'exec -a "${0##*/}" /usr/bin/kmod "$@"\n')
    guest = {f"opt/gpusim/{path.name}": path.read_bytes()
             for path in (native.HERE / "guest").glob("*.py")}
    return {
        **guest, "opt/gpusim/run": guest["opt/gpusim/run.py"],
        "opt/gpusim/module-syscalls.so": (native.libraries() / "module-syscalls.so").read_bytes(),
        "opt/gpusim/libcjson.so.1": software.Link(f"{STATE}/libcjson.so.1"),
        native.IN_CONTAINERS: software.Link(STATE),
        "usr/sbin/modprobe": wrapper, "usr/sbin/rmmod": wrapper,
        **{f"{MODULE_FOLDER}/kernel/{name}.ko": elf.kernel_module(name=name, license="GPL")
           for name in ("nouveau", "mlx5_core", "ib_umad")}}


def installed_driver(version, flavour):
    return {**software.user_space(version), **software.build_tools(),
            **software.persistenced(version), **software.fabric_manager(version),
            **{f"{MODULE_FOLDER}/updates/dkms/{name}": data
               for name, data in software.modules(version, flavour).items()}}


def system_layer(driver, modules, layout, loader, has_extra_modules):
    def files():
        return {**kernel_files(), **(software.extra_modules() if has_extra_modules else {}),
                **(ami_files(layout, driver, loader) if layout
                   else installed_driver(driver, modules) if driver else {})}
    return layer("system", [driver, modules, layout, loader, has_extra_modules], files)


def add_toolkit(node, version):
    node.add_layer(upstream.layer(upstream.TOOLKIT) if version == "upstream"
                   else layer("toolkit", version, lambda: toolkit.programs(version)))
    node.write(f"/{toolkit.CONFIG}", toolkit.SETTINGS)


class GpuSim(Board):
    """driver and toolkit are versions on the image, or None; the toolkit may be "upstream".

    ami is a layout of ami.py, whose loader's unit has the name `loader` if that is given.
    See docs/lab.md for the faults.
    """

    def __init__(self, node, driver=None, modules="open", toolkit=None, ami=None, loader=None,
                 faults=(), package_manager="apt", instance_type=None, efas=0):
        super().__init__(node.folder / "gpusim", instance_type or node.instance_type, faults, efas)
        self.node = node
        (self.folder / "dev").symlink_to("/dev")
        shutil.copy(cache.run("cc", "-print-file-name=libcjson.so.1").strip(), self.folder)
        node.efa_count = efas
        for number in range(efas):
            node.add_device(f"/dev/infiniband/uverbs{number}", efa.VERBS_MAJOR,
                            efa.FIRST_VERBS_MINOR + number)
        # Amazon Linux has drm only where something has asked for the extra modules.
        node.add_layer(system_layer(driver, modules, ami, loader,
                                    bool(driver) or package_manager != "dnf"))
        if ami == "trees":
            add_upper_folders(node)
        if toolkit:
            add_toolkit(node, toolkit)
        (self.use_dnf if package_manager == "dnf" else self.use_apt)()
        node.add_mount(self.folder, STATE, writable=True)
        for name in ("sys/module", "sys/bus/pci/devices", "proc/driver", "proc/devices"):
            node.add_mount(self.folder / "boot" / name, f"/{name}")
        node.add_mount(self.folder / "boot/kmsg", "/dev/kmsg")
        node.before_boot.append(lambda _: self.power_on())
        node.gpus = self
        self.power_on()

    def add_repository(self, name):
        """"debian" or "ubuntu": that distribution's own driver packages."""
        self.node.write(f"/etc/apt/sources.list.d/{name}.list",
                        f"deb http://{repositories.SYSTEM_HOST}/{name}/ ./\n")

    def use_apt(self):
        key = repositories.sites("apt") / repositories.SYSTEM_HOST / "key.asc"
        self.node.write("/etc/apt/trusted.gpg.d/lab.asc", key.read_bytes())
        self.node.write("/etc/apt/sources.list", f"deb http://{repositories.SYSTEM_HOST}/ ./\n")

    def use_dnf(self):
        """The real dnf and rpm, on a machine that calls itself Amazon Linux."""
        node, site = self.node, f"https://{repositories.SYSTEM_HOST}"
        repositories.sites("dnf")
        node.package_manager = "dnf"
        node.add_layer(cache.debian_layer(["dnf", "gpg", "gpg-agent", "rpm"]))
        node.write("/etc/os-release", 'ID="amzn"\nVERSION_ID="2023"\n')
        node.write("/etc/dnf/vars/releasever", "2023\n")
        node.write("/etc/rpm/macros", "%_dbpath /var/lib/rpm\n")
        node.write("/etc/yum.repos.d/system.repo",
                   f"[system]\nname=system\nbaseurl={site}\ngpgcheck=1\ngpgkey={site}/key.asc\n")

    def loaded(self):
        """The version, flavour and parameters of the loaded module, or None."""
        path = self.folder / "boot/driver.json"
        driver = json.loads(path.read_text()) if path.exists() else None
        return driver and (driver["version"], driver["flavour"], driver["parameters"])

    def daemons(self):
        return {path.name for path in Path(self.folder, "boot/daemons").iterdir()}
