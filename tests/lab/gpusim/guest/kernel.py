"""What the kernel does when kmod loads or unloads a module. Each gives an errno, or 0."""
import errno
import fcntl
import json
import re
import shutil
import signal
from pathlib import Path

from state import BOOT, CUDA_OF_BRANCH, fault, read

MODULES = BOOT / "sys/module"
MAJORS = {"nvidia": "195 nvidia\n195 nvidiactl\n238 nvidia-caps\n", "nvidia_uvm": "236 nvidia-uvm\n"}


def can_drive(model, flavour, branch):
    if branch < model["oldest_branch"] or (model["vgpu"] and flavour != "grid"):
        return False
    return model["capability"] < 100 if flavour == "proprietary" else model["capability"] >= 75


def mig_minors(gpus):
    names = ["config", "monitor"]
    for minor in range(len(gpus)):
        for instance in range(15):
            names.append(f"gpu{minor}/gi{instance}/access")
            names.extend(f"gpu{minor}/gi{instance}/ci{part}/access" for part in range(8))
    return "".join(f"{name} {number}\n" for number, name in enumerate(names, 1))


def probe(info, parameters):
    hardware, version, flavour = read("hardware"), info["version"], info["gpusim_flavour"]
    branch = int(version.partition(".")[0])
    if fault("secure-boot"):
        return errno.EKEYREJECTED
    if (not hardware["gpus"] or (MODULES / "nouveau").exists()
            or not can_drive(hardware["model"], flavour, branch)):
        return errno.ENODEV
    for gpu in hardware["gpus"]:
        (BOOT / f"sys/bus/pci/devices/0000:{gpu['bus']:02x}:1e.0/driver").symlink_to("../nvidia")
    kind = "x86_64 Kernel Module" if flavour == "proprietary" else "Open Kernel Module for x86_64"
    for name, text in {"nvidia/version": f"NVRM version: NVIDIA UNIX {kind}  {version}  Release\n",
                       "nvidia-caps/mig-minors": mig_minors(hardware["gpus"])}.items():
        (BOOT / "proc/driver" / name).parent.mkdir()
        (BOOT / "proc/driver" / name).write_text(text)
    with open(BOOT / "kmsg", "a") as log:
        log.write(f"4,1,1,-;NVRM: loading NVIDIA UNIX {kind}  {version}\n")
    (BOOT / "driver.json").write_text(json.dumps({
        **hardware, "version": version, "flavour": flavour, "parameters": parameters,
        "cuda_version": CUDA_OF_BRANCH[branch],
        "gpus": [gpu for gpu in hardware["gpus"] if not fault(f"init-failed.{gpu['position']}")]}))
    return 0


def edit_devices(old, new):
    # In place, since the file itself is mounted.
    text = (BOOT / "proc/devices").read_text()
    (BOOT / "proc/devices").chmod(0o644)
    (BOOT / "proc/devices").write_text(text.replace(old, new, 1))


def load(path, parameters=""):
    # The real load is one system call, which a stopping unit cannot leave half done.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    fields = re.findall(rb"([a-z_]+)=([ -~]*)\0", Path(path).read_bytes())
    info = {key.decode(): value.decode() for key, value in fields}
    name = info["name"]
    if (MODULES / name).exists():
        return errno.EEXIST
    if info["gpusim_needs"] and not (MODULES / "drm").exists():
        return errno.ENOENT
    if name == "nvidia" and (failure := probe(info, parameters.strip())):
        return failure
    (MODULES / name / "holders").mkdir(parents=True)
    for file, text in {"initstate": "live", "refcnt": "0", "version": info.get("version")}.items():
        (MODULES / name / file).write_text(f"{text}\n")
    if info.get("depends") and (MODULES / info["depends"]).exists():
        (MODULES / info["depends"] / "holders" / name).symlink_to(f"../../{name}")
    edit_devices("\nBlock", f"{MAJORS.get(name, '')}\nBlock")
    return 0


def is_in_use():
    with open(BOOT / "clients") as clients:
        try:
            fcntl.flock(clients, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return fault("driver-in-use") or any((MODULES / "nvidia/holders").iterdir())


def unload(name):
    if not (MODULES / name).exists():
        return errno.ENOENT
    if name == "nvidia":
        if is_in_use():
            return errno.EAGAIN
        for path in (*(device / "driver" for device in BOOT.glob("sys/bus/pci/devices/*")),
                     BOOT / "driver.json", BOOT / "settings", BOOT / "fabric-ready",
                     BOOT / "links-trained"):
            path.unlink(missing_ok=True)
        for path in (BOOT / "proc/driver").iterdir():
            shutil.rmtree(path)
    for link in MODULES.glob(f"*/holders/{name}"):
        link.unlink()
    shutil.rmtree(MODULES / name)
    edit_devices(MAJORS.get(name, ""), "")
    return 0


def kernel(request, *arguments):
    # The real one lets a second load of a module wait for the first.
    with open(BOOT / "module-lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return {"load": load, "unload": unload}[request](*arguments)
