"""Becomes a machine: enters new namespaces, mounts its file systems and runs its first program.

Machine runs this with a JSON description as the argument. It prints the first program's PID, and
that program dies with it.
"""
import json
import os
import signal
import stat
import sys
import time
import uuid
from pathlib import Path

import linux
from linux import mount

DEVICES = {"null": (1, 3), "zero": (1, 5), "full": (1, 7), "random": (1, 8), "urandom": (1, 9),
           "tty": (5, 0)}
# Settings of the whole kernel are read-only to the node. It reads these from plain files.
KERNEL_SETTINGS = {"vm/overcommit_memory": 1, "kernel/panic": 10, "kernel/panic_on_oops": 1,
                   "vm/panic_on_oom": 0, "kernel/keys/root_maxkeys": 1000000,
                   "kernel/keys/root_maxbytes": 25000000, "kernel/random/boot_id": uuid.uuid4()}


def mount_new(kind, target, options=None, flags=0):
    os.makedirs(target, exist_ok=True)
    mount(kind, target, kind, flags, options)


def bind(source, target, writable=True):
    if not os.path.exists(target):
        os.makedirs(target if os.path.isdir(source) else os.path.dirname(target), exist_ok=True)
        if not os.path.isdir(source):
            Path(target).touch()
    mount(source, target, flags=linux.MS_BIND | linux.MS_REC)
    if not writable:
        mount(None, target, flags=linux.MS_BIND | linux.MS_REMOUNT | linux.MS_RDONLY)


def mount_proc():
    mount_new("proc", "proc")
    for path in ("proc/sys/net", "proc/sys", "proc/sysrq-trigger"):
        if os.path.exists(path):
            bind(path, path, writable=path == "proc/sys/net")
    os.mkdir("run/kernel-settings")
    for name, value in KERNEL_SETTINGS.items():
        stand_in = Path("run/kernel-settings", os.path.basename(name))
        stand_in.write_text(f"{value}\n")
        if os.path.exists(f"proc/sys/{name}"):
            bind(stand_in, f"proc/sys/{name}")


def mount_cgroups(hierarchies):
    if "" not in hierarchies:
        mount_new("tmpfs", "sys/fs/cgroup", "mode=755")
    for folder, controllers in hierarchies.items():
        target = f"sys/fs/cgroup/{folder}"
        if not controllers:
            mount_new("cgroup2", target)
            continue
        named = controllers.startswith("name=")
        mount_new("cgroup", target, f"none,{controllers}" if named else controllers)
        for alias in set(folder.split(",")) - {folder}:
            os.symlink(folder, f"sys/fs/cgroup/{alias}")


def mount_dev(devices, console):
    mount_new("tmpfs", "dev", "mode=755")
    mount_new("devpts", "dev/pts", "newinstance,ptmxmode=0666,mode=620,gid=5")
    for path, numbers in {**{f"/dev/{name}": pair for name, pair in DEVICES.items()},
                          **devices}.items():
        os.makedirs(os.path.dirname(f".{path}"), exist_ok=True)
        os.mknod(f".{path}", stat.S_IFCHR, os.makedev(*numbers))
        os.chmod(f".{path}", 0o666)
    os.symlink("pts/ptmx", "dev/ptmx")
    bind(console, "dev/console")


def become_machine(machine):
    os.umask(0o022)
    mount(None, "/", flags=linux.MS_REC | linux.MS_PRIVATE)
    mount_new("overlay", machine["root"], machine["overlay"])
    os.chdir(machine["root"])
    mount_new("tmpfs", "run", "mode=755")
    mount_new("sysfs", "sys", flags=linux.MS_RDONLY)
    mount_proc()
    mount_cgroups(machine["hierarchies"])
    mount_dev(machine["devices"], machine["console"])
    for source, target, writable in machine["mounts"]:
        bind(source, f".{target}", writable)
    if not os.path.exists("dev/kmsg"):
        os.symlink("null", "dev/kmsg")
    linux.call("pivot_root", ".", ".")
    linux.call("umount2", ".", linux.MNT_DETACH)
    os.chdir("/")
    mount(None, "/", flags=linux.MS_REC | linux.MS_SHARED)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    os.execve(machine["argv"][0], machine["argv"], machine["environment"])


def start_clocks(uptime_s):
    lines = []
    for clock in (time.CLOCK_MONOTONIC, time.CLOCK_BOOTTIME):
        seconds, nanoseconds = divmod(uptime_s * 10**9 - time.clock_gettime_ns(clock), 10**9)
        lines.append(f"{clock} {seconds} {nanoseconds}\n")
    Path("/proc/self/timens_offsets").write_text("".join(lines))


def main():
    machine = json.loads(sys.argv[1])
    linux.call("unshare", linux.CLONE_NEWPID | linux.CLONE_NEWTIME)
    start_clocks(machine["uptime_s"])
    pid = os.fork()
    if pid == 0:
        linux.call("prctl", linux.PR_SET_PDEATHSIG, signal.SIGKILL.value, 0, 0, 0)
        # The launcher stays out: on cgroup v2 systemd cannot hand controllers down from a cgroup
        # with a process in it, nor move one that it cannot see.
        for folder in machine["cgroups"]:
            Path(folder, "cgroup.procs").write_text("0")
        linux.call("unshare", linux.CLONE_NEWNS | linux.CLONE_NEWCGROUP | linux.CLONE_NEWUTS
                   | linux.CLONE_NEWIPC)
        become_machine(machine)
    print(pid, flush=True)
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


if __name__ == "__main__":
    main()
