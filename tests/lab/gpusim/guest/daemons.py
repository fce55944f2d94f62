"""The driver's programs. A string is a failure's message."""
import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from state import BOOT, fault, read

TRAINING_S = 1


def mismatch(version):
    """Run as root, each of NVIDIA's programs loads whichever module is on the disk."""
    if not read("driver"):
        subprocess.run(["modprobe", "nvidia"], stderr=subprocess.DEVNULL)
    driver = read("driver")
    if not driver:
        return "couldn't communicate with the NVIDIA driver"
    return None if driver["version"] == version else "Driver/library version mismatch"


def stay(name, work=None):
    """Forks, and keeps the driver open until SIGTERM."""
    clients = open(BOOT / "clients")
    fcntl.flock(clients, fcntl.LOCK_SH)
    subprocess.run(["mknod", "-m666", "/dev/nvidiactl", "c", "195", "255"], stderr=subprocess.DEVNULL)
    # With no driver in the host's kernel, this is the only way to have the device open.
    os.open("/dev/nvidiactl", os.O_PATH)
    mark = BOOT / "daemons" / name
    mark.touch()
    if os.fork():
        os._exit(0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        if work:
            work()
        signal.pause()
    finally:
        mark.unlink()


def nvidia_smi(version, *arguments):
    return mismatch(version) or print("\n".join(
        f"GPU {gpu['position']}: {read('driver')['model']['name']} (UUID: {gpu['uuid']})"
        for gpu in read("driver")["gpus"]))


def nvidia_persistenced(version):
    if failure := mismatch(version):
        return failure
    os.makedirs("/run/nvidia-persistenced", exist_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("/run/nvidia-persistenced/socket")
    return stay("nvidia-persistenced")


def nv_hostengine(_):
    """DCGM's daemon, which works with any driver."""
    subprocess.run(["modprobe", "nvidia"], check=True)
    return stay("nv-hostengine")


def nvidia_gridd(version):
    return mismatch(version) or stay("nvidia-gridd")


def train_fabric():
    time.sleep(TRAINING_S)
    if not fault("fabric-never-ready"):
        (BOOT / "links-trained").touch()
        (BOOT / "fabric-ready").touch()


def nv_fabricmanager(version, *arguments):
    if arguments == ("--version",):
        return print(f"Fabric Manager version is : {version}")
    if failure := mismatch(version):
        return f"fabric manager {version}: {failure}"
    if not read("driver")["nvswitch"]:
        return "request to query NVSwitch device information failed: nothing to do"
    if read("driver")["model"]["capability"] >= 100 and not Path("/sys/module/ib_umad").exists():
        return 'Kernel module "ib_umad" has not been loaded'
    try:
        return stay("nvidia-fabricmanager", train_fabric)
    finally:
        (BOOT / "fabric-ready").unlink(missing_ok=True)


def nvidia_cuda_mps_control(version, *arguments):
    """The control pipe is a plain file here, which keeps the commands for a test to read."""
    control = Path(os.environ.get("CUDA_MPS_PIPE_DIRECTORY", "/tmp/nvidia-mps"), "control")
    if arguments == ("-d",):
        control.write_text("")
        Path("/dev/shm/cuda.shm.0.1").touch()
        return mismatch(version) or stay("nvidia-cuda-mps-control")
    if not (BOOT / "daemons/nvidia-cuda-mps-control").exists():
        return "Cannot find MPS control daemon process"
    with open(control, "a") as commands:
        commands.write(sys.stdin.read())
    return None
