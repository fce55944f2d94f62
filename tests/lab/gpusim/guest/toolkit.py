"""The container toolkit's programs. A string is a failure's message."""
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

from state import BOOT, read

CONFIG = Path("/etc/nvidia-container-runtime/config.toml")
FIRST_VERSION_OF = {
    "create-symlinks": "1.0.0", "update-ldcache": "1.0.0", "enable-cuda-compat": "1.17.5",
    "disable-device-node-modification": "1.18.0", "update-application-profile": "1.20.0"}


def is_at_least(version, other):
    return list(map(int, version.split("."))) >= list(map(int, other.split(".")))


def container_root():
    bundle = Path(json.load(sys.stdin)["bundle"])
    return bundle / json.loads((bundle / "config.json").read_text())["root"]["path"]


def values_of(flag, arguments):
    assert set(arguments[::2]) == {flag}, arguments
    return arguments[1::2]


def nvidia_cdi_hook(version, hook, *arguments):
    with open(BOOT / "hook-variables", "a") as names:
        print(*os.environ, file=names)
    if os.environ.get("NVIDIA_CTK_DEBUG", "false") not in ("true", "false"):
        return "could not parse the environment variable NVIDIA_CTK_DEBUG as a bool"
    if not is_at_least(version, FIRST_VERSION_OF.get(hook, "999")):
        return None if is_at_least(version, "1.18.0") else f"No help topic for '{hook}'"
    root = container_root()
    if hook == "create-symlinks":
        for target, _, name in (link.partition("::") for link in values_of("--link", arguments)):
            path = root / name.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.symlink_to(target)
    elif hook == "update-ldcache":
        subprocess.run(["/sbin/ldconfig", "-r", root, *values_of("--folder", arguments)], check=True)
    return None


def nvidia_ctk(version, command, *arguments):
    if command == "hook":
        return nvidia_cdi_hook(version, *arguments)
    assert command == "--version"
    return print(f"NVIDIA Container Toolkit CLI version {version}")


def requested_devices(spec):
    """It reads its config on every call. SYS_ADMIN is all that it means by privileged."""
    settings = tomllib.loads(CONFIG.read_text()) if CONFIG.exists() else {}
    value = dict(each.split("=", 1) for each in spec["process"]["env"]).get("NVIDIA_VISIBLE_DEVICES")
    is_accepted = (settings.get("accept-nvidia-visible-devices-envvar-when-unprivileged", True)
                   or "CAP_SYS_ADMIN" in spec["process"]["capabilities"].get("bounding", []))
    return value.split(",") if is_accepted and value not in (None, "", "void") else []


def inject(spec, driver, names):
    nodes = ["nvidiactl", *(f"nvidia{gpu['minor']}" for gpu in driver["gpus"]
                            if {"all", gpu["uuid"]} & set(names))]
    present = spec["linux"].setdefault("devices", [])
    for path in {f"/dev/{name}" for name in nodes} - {each["path"] for each in present}:
        number = os.stat(path).st_rdev
        present.append({"path": path, "type": "c", "major": os.major(number),
                        "minor": os.minor(number)})
    for library in Path("/usr").glob(f"lib*/**/libnvidia-ml.so.{driver['version']}"):
        spec["mounts"] += [{"source": str(library), "destination": str(library),
                            "options": ["ro", "rbind"]}]
        link = f"{library.name}::{library.with_name('libnvidia-ml.so.1')}"
        spec.setdefault("hooks", {}).setdefault("createContainer", []).append({
            "path": "/usr/bin/nvidia-ctk", "env": ["NVIDIA_CTK_DEBUG=false"],
            "args": ["nvidia-ctk", "hook", "create-symlinks", "--link", link]})


def nvidia_container_runtime(_, *arguments):
    path = Path(arguments[arguments.index("--bundle") + 1], "config.json")
    spec = json.loads(path.read_text())
    if names := requested_devices(spec):
        if not read("driver"):
            return "failed to initialize NVML: Driver Not Loaded"
        inject(spec, read("driver"), names)
        path.write_text(json.dumps(spec))
    return os.execv("/usr/sbin/runc", ["runc", *arguments])
