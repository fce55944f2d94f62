"""Gives a lab node the GPUs of its instance type, and whatever driver its image would have."""
import json
import shutil
import uuid
from pathlib import Path

from harness import cache, upstream

from . import elf, models, native, repositories, software, toolkit
from .ami import add_upper_folders, ami_files
from .software import MODULE_FOLDER

STATE = "/var/lib/gpusim"
XID_EVENT, DOUBLE_BIT_ECC_EVENT = 8, 2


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
        "opt/gpusim/libcjson.so.1":
            Path(cache.run("cc", "-print-file-name=libcjson.so.1").strip()).read_bytes(),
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


class GpuSim:
    """driver and toolkit are versions on the image, or None; the toolkit may be "upstream".

    ami is a layout of ami.py, whose loader's unit has the name `loader` if that is given.
    See docs/lab.md for the faults.
    """

    def __init__(self, node, driver=None, modules="open", toolkit=None, ami=None, loader=None,
                 faults=(), package_manager="apt", instance_type=None):
        self.node = node
        self.folder = node.folder / "gpusim"
        self.instance_type = instance_type or node.instance_type
        self.replace_hardware()
        for name in ("faults", "inforom"):
            (self.folder / name).mkdir(parents=True)
        (self.folder / "dev").symlink_to("/dev")
        for fault in faults:
            self.switch_on(fault)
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
        node.before_boot.append(lambda _: self.power_on())
        node.gpus = self
        self.power_on()

    def replace_hardware(self):
        """From the next boot on, as after a stop and start. The UUIDs are by position."""
        self.uuids = [f"GPU-{uuid.uuid4()}" for _ in range(8)]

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

    def power_on(self):
        """A new boot: no module is loaded."""
        boot = self.folder / "boot"
        shutil.rmtree(boot, ignore_errors=True)
        for name in ("sys/module", "sys/bus/pci/devices", "proc/driver", "daemons"):
            (boot / name).mkdir(parents=True)
        for name in ("clients", "events"):
            (boot / name).touch()
        shutil.copy("/proc/devices", boot / "proc/devices")
        model, count, switches = (models.describe(self.instance_type)
                                  if models.has_gpus(self.instance_type) else ({}, 0, 0))
        # The driver does not number the device nodes in the order of the bus.
        gpus = [{"uuid": self.uuids[position], "position": position, "bus": 0x10 + 0x10 * position,
                 "slot": 0x1e} for position in range(count - self.has("gpu-missing"))]
        for gpu in gpus:
            gpu["minor"] = len(gpus) - 1 - gpu["position"]
            self.add_pci_device(gpu["bus"], 0x030200, model["device_id"], model["subsystem_id"],
                                gpu["position"] // 4 if count == 8 else -1)
        for number in range(switches):
            self.add_pci_device(0xe0 + number, 0x068000, 0x1af1, 0, -1)
        (boot / "hardware.json").write_text(
            json.dumps({"model": model, "gpus": gpus, "nvswitch": switches > 0}))
        if self.has("nouveau"):
            software.write_tree(boot / "sys/module/nouveau", {"initstate": b"live\n", "refcnt": b"0\n"})
            (boot / "sys/module/nouveau/holders").mkdir()

    def add_pci_device(self, bus, kind, device, subsystem, numa_node):
        software.write_tree(self.folder / f"boot/sys/bus/pci/devices/0000:{bus:02x}:1e.0", {
            name: f"{value}\n".encode() for name, value in {
                "vendor": "0x10de", "class": f"{kind:#08x}", "device": f"{device:#06x}",
                "subsystem_device": f"{subsystem:#06x}", "numa_node": numa_node}.items()})

    def has(self, fault):
        return (self.folder / "faults" / fault).exists()

    def switch_on(self, fault):
        """A name, or NAME.POSITION for one GPU."""
        (self.folder / "faults" / fault).touch()

    def switch_off(self, fault):
        (self.folder / "faults" / fault).unlink()

    def send_event(self, position, kind, data=0):
        with open(self.folder / "boot/events", "a") as events:
            events.write(f"{position} {kind} {data}\n")

    def send_xid(self, position, xid):
        self.send_event(position, XID_EVENT, xid)

    def send_ecc_error(self, position):
        self.send_event(position, DOUBLE_BIT_ECC_EVENT)

    def loaded(self):
        """The version, flavour and parameters of the loaded module, or None."""
        path = self.folder / "boot/driver.json"
        driver = json.loads(path.read_text()) if path.exists() else None
        return driver and (driver["version"], driver["flavour"], driver["parameters"])

    def daemons(self):
        return {path.name for path in Path(self.folder, "boot/daemons").iterdir()}
