"""The simulator's folder, which the host and the libraries in native/ share.

faults/NAME[.POSITION]  a fault that is switched on
inforom/mig.POSITION    an A100's MIG mode, which outlasts a boot
boot/hardware.json      the GPUs on the bus
boot/driver.json        the loaded module, and the GPUs that it drives
boot/clients            locked by each process that has the driver open
boot/settings           what NVML has been told
boot/events             XIDs and ECC errors
boot/hook-variables     the names in the environment of each CDI hook that has run
boot/fabric-ready, boot/links-trained, boot/daemons/NAME
boot/sys, boot/proc and boot/kmsg are mounted over the kernel's own
"""
import json
import time
from pathlib import Path

FOLDER = Path("/var/lib/gpusim")
BOOT = FOLDER / "boot"
CUDA_OF_BRANCH = {535: 12020, 550: 12040, 570: 12080, 580: 13000, 595: 13020}


def fault(name):
    return (FOLDER / "faults" / name).exists()


def wait_out(name):
    while fault(name):
        (BOOT / f"held-by-{name}").touch()
        time.sleep(0.1)


def read(name):
    path = BOOT / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else None
