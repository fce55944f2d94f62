"""An instance's GPUs and what is around them, as files in one folder."""
import json
import shutil
import uuid

from . import efa, models, software

XID_EVENT, DOUBLE_BIT_ECC_EVENT = 8, 2
NO_INSTANCE = 0xffffffff
NO_INSTANCES = NO_INSTANCE, NO_INSTANCE


class Board:
    def __init__(self, folder, instance_type, faults, efas):
        self.folder, self.instance_type, self.efas = folder, instance_type, efas
        self.replace_hardware()
        for name in ("faults", "inforom"):
            (folder / name).mkdir(parents=True)
        for fault in faults:
            self.switch_on(fault)

    def replace_hardware(self):
        """From the next boot on, as after a stop and start. The UUIDs are by position."""
        self.uuids = [f"GPU-{uuid.uuid4()}" for _ in range(8)]

    def power_on(self):
        """A new boot: no module is loaded."""
        boot = self.folder / "boot"
        shutil.rmtree(boot, ignore_errors=True)
        for name in ("sys/module", "sys/bus/pci/devices", "proc/driver", "daemons"):
            (boot / name).mkdir(parents=True)
        for name in ("clients", "events", "kmsg"):
            (boot / name).touch()
        shutil.copy("/proc/devices", boot / "proc/devices")
        model, count, switches = (models.describe(self.instance_type)
                                  if models.has_gpus(self.instance_type) else ({}, 0, 0))
        # The driver does not number the device nodes in the order of the bus.
        gpus = [{"uuid": self.uuids[position], "position": position, "bus": 0x10 + 0x10 * position,
                 "slot": 0x1e} for position in range(count - self.has("gpu-missing"))]
        for gpu in gpus:
            gpu["minor"] = gpu["position"] if self.has("minors-in-order") else len(gpus) - 1 - gpu["position"]
            self.add_pci_device(gpu["bus"], 0x030200, model["device_id"], model["subsystem_id"],
                                gpu["position"] // 4 if count == 8 else -1)
        for number in range(switches):
            self.add_pci_device(0xe0 + number, 0x068000, 0x1af1, 0, -1)
        efa.add_adapters(self)
        (boot / "hardware.json").write_text(
            json.dumps({"model": model, "gpus": gpus, "nvswitch": switches > 0}))
        if self.has("nouveau"):
            software.write_tree(boot / "sys/module/nouveau", {"initstate": b"live\n", "refcnt": b"0\n"})
            (boot / "sys/module/nouveau/holders").mkdir()

    def add_pci_device(self, bus, kind, device, subsystem, numa_node, slot=0x1e):
        """As in sysfs, the entry is a link into the tree below its PCIe root."""
        link = self.folder / f"boot/sys/bus/pci/devices/0000:{bus:02x}:{slot:02x}.0"
        link.symlink_to(f".tree/devices/pci0000:{bus:02x}/{link.name}")
        software.write_tree(link.resolve(), {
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

    def send_event(self, position, kind, data=0, instances=NO_INSTANCES):
        with open(self.folder / "boot/events", "a") as events:
            print(position, kind, data, *instances, file=events)

    def send_xid(self, position, xid, instances=NO_INSTANCES):
        """instances are the IDs of a MIG device's GPU instance and compute instance."""
        place = "".join(f" {name}:{number:02}" for name, number in zip(("GPU-I", "GPU-CI"), instances)
                        if number != NO_INSTANCE)
        with open(self.folder / "boot/kmsg", "a") as log:
            log.write(f"4,2,2,-;NVRM: Xid (PCI:0000:{position + 1}0:1e{place}): {xid}, pid=7, name=python\n")
        self.send_event(position, XID_EVENT, xid, instances)

    def send_ecc_error(self, position):
        self.send_event(position, DOUBLE_BIT_ECC_EVENT)
