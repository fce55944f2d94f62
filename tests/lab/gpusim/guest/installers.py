"""dkms and the .run installer. A string is a failure's message."""
import argparse
import io
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from state import fault, read, wait_out

KERNEL = Path("/lib/modules", os.uname().release)
BUILT = KERNEL / "updates/dkms"
RECORD = Path("/var/lib/nvidia/log")


def install_modules(folder):
    BUILT.mkdir(parents=True, exist_ok=True)
    for module in Path(folder).glob("*.ko"):
        shutil.copy(module, BUILT)
    subprocess.run(["depmod"], check=True)


def dkms(_, action, module, *options):
    name, _, version = module.partition("/")
    if action == "remove":
        shutil.rmtree(BUILT, ignore_errors=True)
        shutil.rmtree(Path("/var/lib/dkms", name), ignore_errors=True)
        return subprocess.run(["depmod"]).returncode
    # As with the real one, a package's install succeeds with no module built.
    if not (KERNEL / "build").is_dir() or fault("build-fails"):
        return print("Module build for the currently running kernel was skipped")
    wait_out("slow-build")
    return install_modules(f"/usr/src/{name}-{version}")


def installer_options(version, arguments):
    """Those of nvidia-installer's option_table.h that a script has reason to use."""
    parser = argparse.ArgumentParser("nvidia-installer", allow_abbrev=False)
    branch = int(version.partition(".")[0])
    for flag in """silent dkms no-drm no-peermem no-x-check no-nouveau-check no-backup no-questions
                   no-opengl-files no-cc-version-check""".split():
        parser.add_argument(f"--{flag}", action="store_true")
    parser.add_argument("--tmpdir")
    parser.add_argument("-m", choices=["kernel", "kernel-open"])
    if branch >= 550:
        parser.add_argument("--skip-module-load", action="store_true")
    if branch >= 555:
        parser.add_argument("--kernel-module-type", choices=["open", "proprietary"])
    return parser.parse_args(arguments)


def nvidia_installer(version, path, *arguments):
    options = installer_options(version, arguments)
    if not options.silent:
        return "ERROR: there is no terminal to ask on."
    if read("driver"):
        return "ERROR: An NVIDIA kernel module 'nvidia' appears to be already loaded."
    if shutil.which("nvidia-smi") and not RECORD.exists() and any(Path("/usr/share/nvidia").glob("*")):
        return "ERROR: The installation was canceled due to the presence of an alternate driver."
    if not (KERNEL / "build").is_dir():
        return "ERROR: Unable to find the kernel source tree for the currently running kernel."
    tests_modules = read("hardware")["gpus"] and not getattr(options, "skip_module_load", False)
    if tests_modules and Path("/sys/module/nouveau").exists():
        return "ERROR: Unable to load the kernel module 'nvidia.ko'."
    nvidia_uninstall(None)
    wait_out("slow-build")
    payload = Path(path).read_bytes().split(b"\n", 3)[3]
    with tempfile.TemporaryDirectory() as work, tarfile.open(fileobj=io.BytesIO(payload)) as archive:
        archive.extractall(work)
        root = Path(work, "root")
        RECORD.parent.mkdir(parents=True, exist_ok=True)
        RECORD.write_text("".join(f"/{each.relative_to(root)}\n" for each in root.rglob("*")
                                  if not each.is_dir()))
        subprocess.run(["cp", "-a", "--remove-destination", f"{root}/usr", "/"], check=True)
        is_open = options.m == "kernel-open" or getattr(options, "kernel_module_type", "") == "open"
        install_modules(Path(work, "open" if is_open else "proprietary"))
    return subprocess.run(["ldconfig"]).returncode


def nvidia_uninstall(_, *options):
    if RECORD.exists():
        for name in RECORD.read_text().split():
            Path(name).unlink(missing_ok=True)
        RECORD.unlink()
        shutil.rmtree(BUILT, ignore_errors=True)
