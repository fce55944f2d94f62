"""The EKS AMI's own scripts for its driver. A string is a failure's message."""
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from installers import KERNEL, install_modules
from state import fault, read, wait_out

TREES = Path("/opt/nvidia")
CURRENT = TREES / "current"
DAEMONS = ["nvidia-persistenced", "nvidia-fabricmanager", "set-nvidia-clocks"]


def flavour_for(model):
    """Proprietary for the T4 and the A10G, and for any GPU that is not on the AMI's list."""
    if model["vgpu"]:
        return "grid"
    return "proprietary" if model["capability"] in (70, 75, 86, 130) else "open"


def run(*argv):
    if status := subprocess.run(argv).returncode:
        raise SystemExit(status)


def be_slow_or_fail():
    wait_out("slow-loader")
    if fault("loader-fails"):
        print("+ cat /etc/eks/supported-devices", flush=True)
        raise SystemExit("load: the list of supported devices is missing")


def kmod_util(_, action, name):
    """It installs the modules, and loads nothing."""
    assert action == "load"
    if fault("modules-damaged"):
        return "Error! Invalid tarball"
    path = next(Path("/var/lib/dkms-archive", name).iterdir())
    version = path.name.removeprefix(f"{name}-").partition("-")[0]
    Path("/var/lib/dkms", name, version).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        with tarfile.open(path) as archive:
            archive.extractall(work)
        return install_modules(work)


def nvidia_kmod_load(_):
    if not read("hardware")["gpus"]:
        return "no NVIDIA devices are present"
    be_slow_or_fail()
    names = {"grid": "nvidia-open-grid", "open": "nvidia-open", "proprietary": "nvidia"}
    return kmod_util(None, "load", names[flavour_for(read("hardware")["model"])])


def nvidia_driver_resolve(layout):
    model = read("hardware")["model"]
    if not read("hardware")["gpus"]:
        return
    chosen, other = ("pb", "lts") if model["oldest_branch"] > 580 else ("lts", "pb")
    if layout == "trees":
        CURRENT.symlink_to(TREES / chosen)
    else:
        shutil.move(TREES / chosen, CURRENT)
        shutil.rmtree(TREES / other)
    (CURRENT / ".driver-flavor").write_text(f"{flavour_for(model)}\n")


def nvidia_setup(_):
    be_slow_or_fail()
    flavour = (CURRENT / ".driver-flavor").read_text().strip()
    modules = CURRENT / "flavors" / flavour / "lib/modules" / KERNEL.name
    if not modules.is_dir():
        return f"load: no {modules}"
    if not (CURRENT / ".loaded").exists():
        # The real copy has the same slip, so the modules end up in extra/extra.
        shutil.copytree(modules / "extra", KERNEL / "extra/extra", dirs_exist_ok=True)
        shutil.copytree(CURRENT / "usr/lib/firmware", "/usr/lib/firmware", dirs_exist_ok=True)
        run("depmod")
        (CURRENT / ".loaded").touch()
    for module in sorted(modules.glob("extra/*.ko")):
        run("modprobe", module.stem)
    if fault("loader-fails-late"):
        return "error: can't create transaction lock"
    if not (CURRENT / ".daemons-installed").exists():
        shutil.copytree(CURRENT / "usr/lib/systemd", "/usr/lib/systemd", dirs_exist_ok=True)
        run("systemctl", "daemon-reload")
        run("systemctl", "enable", *DAEMONS)
        run("systemctl", "start", "--no-block", *DAEMONS)
        (CURRENT / ".daemons-installed").touch()
    return None
