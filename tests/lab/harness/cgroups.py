"""A cgroup of its own for each boot, so that the node sees none of the host's."""
import errno
import os
from pathlib import Path

from .waiting import wait_until

ROOT = Path("/sys/fs/cgroup")
KUBELET_CONTROLLERS = {"cpu", "cpuset", "memory", "pids"}


def is_unified():
    return (ROOT / "cgroup.controllers").exists()


def memberships():
    """For each hierarchy: its folder's name in ROOT, its mount options, and our cgroup there."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        folder = controllers.removeprefix("name=") or ("" if is_unified() else "unified")
        if (ROOT / folder).is_dir():
            yield folder, controllers, ROOT / folder / path.lstrip("/")


def hand_down_from_root(controllers):
    try:
        (ROOT / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))
    except OSError as error:
        raise RuntimeError(
            f"{ROOT} cannot give a node the controllers {', '.join(controllers)}: {error.strerror}; "
            "run the lab outside a container, or in one with the host's cgroup namespace") from None


def unified_parent(own):
    """Version 2 lets no cgroup with processes hand down controllers, so ours will not do."""
    for folder in (own, *own.parents):
        handed_down = folder / "cgroup.subtree_control"
        missing = KUBELET_CONTROLLERS - set(handed_down.read_text().split())
        if missing and folder == ROOT:
            hand_down_from_root(sorted(missing))
        if not missing or folder == ROOT:
            return folder


def create(name):
    """Gives the new cgroups' folders."""
    folders = []
    for hierarchy, controllers, own in memberships():
        folder = (own if hierarchy else unified_parent(own)) / name
        folder.mkdir()
        folders.append(folder)
        if "cpuset" in controllers.split(","):
            for setting in ("cpuset.cpus", "cpuset.mems"):
                (folder / setting).write_text((own / setting).read_text())
            (folder / "cgroup.clone_children").write_text("1")
    return folders


def remove(folders):
    """runc freezes a container for a moment on version 1, and a frozen process cannot die."""
    def try_once():
        for folder in folders:
            try:
                for path, _, names in os.walk(folder, topdown=False):
                    if "freezer.state" in names:
                        Path(path, "freezer.state").write_text("THAWED")
                for path, _, _ in os.walk(folder, topdown=False):
                    os.rmdir(path)
            except OSError as error:
                if error.errno not in (errno.EBUSY, errno.ENODEV, errno.ENOENT):
                    raise
        return not any(map(os.path.exists, folders))
    wait_until(try_once, f"{list(map(str, folders))} to empty", interval=0.02)
