"""Debian's kernel in QEMU, with no network device, for what the host's kernel cannot show."""
import os
import subprocess
import tempfile
from pathlib import Path

from . import cache

SYSTEM_PACKAGES = [
    "gcc", "gpg", "gpg-agent", "iproute2", "kmod", "libc6-dev", "libcjson-dev", "libcurl4",
    "libexpat1", "libisal2", "python3-botocore", "python3-cryptography", "python3-yaml", "systemd",
    "systemd-sysv", "xz-utils"]
# In user.slice, which is where `sudo` leaves a command.
SCRIPT_UNIT = """[Unit]
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
Type=oneshot
Slice=user.slice
WorkingDirectory=/mnt
StandardOutput=file:/dev/ttyS0
ExecStart=mount -o nobarrier /dev/nvme0n2 /mnt
ExecStart=sh -c 'bash -e /mnt/script; echo "exit status $$?"; stty -F /dev/ttyS0 -echo'
"""


def can_run():
    return os.uname().machine == "x86_64"


def kernel():
    """The kernel's image, in the boot folder of a tree that has its modules."""
    def build(folder):
        with tempfile.TemporaryDirectory(dir=cache.DIRECTORY) as work:
            [meta] = cache.download_packages(cache.NODE_SUITE, ["linux-image-cloud-amd64"], Path(work))
            name = cache.run("dpkg-deb", "--field", meta, "Depends").split()[0]
        cache.unpack_packages(cache.NODE_SUITE, [name], folder)
        cache.run("bash", "-c", 'exec -a depmod "$0" -b "$1" "$2"', cache.rootfs() / "usr/bin/kmod",
                  folder, name.removeprefix("linux-image-"))
    return next(cache.entry("kernel", cache.NODE_SUITE, build).glob("boot/vmlinuz-*"))


def kernel_release():
    return kernel().name.removeprefix("vmlinuz-")


def boot(kernel_arguments, options, timeout_s):
    """Gives the console. Emulated, since KVM hangs inside some virtual machines."""
    # On a busy host the kernel's check of its timer misses ticks, and panics.
    always = "console=ttyS0 quiet loglevel=1 panic=-1 no_timer_check"
    result = subprocess.run(
        ["nice", "-n", "10", "qemu-system-x86_64", "-accel", "tcg", "-nographic", "-no-reboot",
         "-nic", "none", "-kernel", kernel(),
         "-append", f"{always} {kernel_arguments}", *options],
        stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=timeout_s)
    assert result.returncode == 0, result.stderr
    return result.stdout


def make_disk(tree, image, size):
    cache.run("/usr/sbin/mkfs.ext4", "-q", "-O", "^has_journal", "-d", tree, image, size)


def system_disk():
    """A Debian that can run the lab. Its systemd mounts cgroup v2 alone."""
    def build(folder):
        with tempfile.TemporaryDirectory(dir=cache.DIRECTORY) as work:
            root = Path(work, "root")
            cache.bootstrap(SYSTEM_PACKAGES, root)
            cache.run("cp", "-a", kernel().parents[1] / "usr/lib/modules", root / "usr/lib")
            (root / "etc/systemd/system/script.service").write_text(SCRIPT_UNIT)
            make_disk(root, folder / "disk", "2G")
    return cache.entry("qemu-system", [kernel_release(), SYSTEM_PACKAGES, SCRIPT_UNIT], build) / "disk"


def run_on_debian(tree, script, timeout_s):
    """Runs a script as root in a copy of tree, at /mnt. Gives the console if it succeeds."""
    # The firmware leaves its last line open.
    (tree / "script").write_text(f"echo\n{script}")
    with tempfile.TemporaryDirectory(dir=cache.DIRECTORY) as work:
        make_disk(tree, f"{work}/disk", "16G")
        console = boot(
            "root=/dev/nvme0n1 rw mitigations=off systemd.unit=script.service systemd.firstboot=off",
            # The guest's clock counts instructions, so slow emulation trips none of its deadlines.
            ["-icount", "shift=0", "-m", "4096", "-device", "nvme,serial=lab",
             "-drive", f"id=system,if=none,format=raw,snapshot=on,file={system_disk()}",
             "-drive", f"id=data,if=none,format=raw,cache=unsafe,file={work}/disk",
             "-device", "nvme-ns,drive=system,nsid=1", "-device", "nvme-ns,drive=data,nsid=2"],
            timeout_s)
    assert "exit status 0" in console.splitlines(), console
    return console
