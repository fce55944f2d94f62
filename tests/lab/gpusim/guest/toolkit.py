"""The container toolkit's programs. A string is a failure's message."""
import json
import os
import subprocess
import sys
from pathlib import Path


def container_root():
    bundle = Path(json.load(sys.stdin)["bundle"])
    return bundle / json.loads((bundle / "config.json").read_text())["root"]["path"]


def values_of(flag, arguments):
    assert set(arguments[::2]) == {flag}, arguments
    return arguments[1::2]


def nvidia_cdi_hook(version, hook, *arguments):
    root = container_root()
    if hook == "create-symlinks":
        for target, _, name in (link.partition("::") for link in values_of("--link", arguments)):
            path = root / name.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.symlink_to(target)
    elif hook == "update-ldcache":
        subprocess.run(["/sbin/ldconfig", "-r", root, *values_of("--folder", arguments)], check=True)
    elif hook != "enable-cuda-compat" or tuple(map(int, version.split("."))) < (1, 17, 5):
        return f"No help topic for '{hook}'"
    return None


def nvidia_ctk(version, command, *arguments):
    if command == "hook":
        return nvidia_cdi_hook(version, *arguments)
    assert command == "--version"
    return print(f"NVIDIA Container Toolkit CLI version {version}")


def nvidia_container_runtime(_, *arguments):
    """Like the real one, it gives every GPU to a container whose environment asks."""
    if "create" in arguments:
        path = Path(arguments[arguments.index("--bundle") + 1], "config.json")
        spec = json.loads(path.read_text())
        if "NVIDIA_VISIBLE_DEVICES=all" in spec["process"]["env"]:
            spec["linux"].setdefault("devices", []).extend(
                {"path": str(node), "type": "c", "major": os.major(node.stat().st_rdev),
                 "minor": os.minor(node.stat().st_rdev)}
                for node in Path("/dev").glob("nvidia*") if node.is_char_device())
            path.write_text(json.dumps(spec))
    os.execv("/usr/sbin/runc", ["runc", *arguments])
