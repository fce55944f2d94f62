"""Local disks against the real mdadm and xfs, under Debian's kernel in QEMU."""
import json
import re
import shlex
import shutil

import pytest

from harness import cache, qemu

DISK_SIZE = 400 << 20
MODULES = ["virtio_pci", "virtio_blk", "raid0", "raid10", "crc32c_generic", "xfs"]
PACKAGES = ["mdadm", "xfsprogs", "libinih1", "liburcu8"]
PROGRAMS = ["sbin/mdadm", "sbin/mkfs.xfs", "sbin/blkid", "bin/cp", "bin/sync"]
# udev would make these links to the instance store's disks.
INIT = """#!/busybox/sh
export PATH=/usr/sbin:/usr/bin:/busybox MDADM_NO_UDEV=1
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
for module in /modules/*; do insmod $module; done
mkdir -p /dev/disk/by-id /run/mdadm /var/lib/containerd
for disk in /dev/vd?; do
    ln -s $disk /dev/disk/by-id/nvme-Amazon_EC2_NVMe_Instance_Storage_${disk#/dev/}
    ln -s $disk /dev/disk/by-id/nvme-Amazon_EC2_NVMe_Instance_Storage_${disk#/dev/}_1
done
echo baked >/var/lib/containerd/image
echo BEGIN; . /test; echo END
sync; poweroff -f
"""


def add_program(source, target, libraries):
    shutil.copy(source, target)
    listing = cache.run("env", f"LD_LIBRARY_PATH={libraries}", "ldd", source)
    for library in re.findall(r"(/\S+) \(", listing):
        shutil.copy(library, target.parents[2] / "lib64")


@pytest.fixture(scope="module")
def machine(gpuboot_path, tmp_path_factory):
    """Gives a function that boots on some disks, runs a script and gives its output."""
    if not qemu.can_run():
        pytest.skip("the virtual machine is an x86-64 one")
    system = cache.entry("disks", [cache.NODE_SUITE, PACKAGES],
                         lambda folder: cache.unpack_packages(cache.NODE_SUITE, PACKAGES, folder))
    root = tmp_path_factory.mktemp("initrd")
    for name in ("busybox", "dev", "lib64", "modules", "proc", "sys", "usr/bin", "usr/sbin"):
        (root / name).mkdir(parents=True)
    cache.run("flock", gpuboot_path.parent, "cmake", "--build", gpuboot_path.parent, "--target",
              "disks_driver")
    libraries = system / "usr/lib/x86_64-linux-gnu"
    add_program(gpuboot_path.with_name("disks_driver"), root / "usr/bin/disks", libraries)
    for name in PROGRAMS:
        source = next(path for base in (system, cache.rootfs()) if (path := base / name).exists())
        add_program(source, root / "usr" / name, libraries)
    shutil.copy(cache.tool("busybox"), root / "busybox/busybox")
    for name in set(cache.run(cache.tool("busybox"), "--list").split()) - {"busybox", "blkid"}:
        (root / "busybox" / name).symlink_to("busybox")
    needed = cache.run("bash", "-c", 'exec -a modprobe "$0" -d "$1" -S "$2" --show-depends -a "${@:3}"',
                       cache.rootfs() / "usr/bin/kmod", qemu.kernel().parents[1],
                       qemu.kernel_release(), *MODULES)
    for number, path in enumerate(dict.fromkeys(re.findall(r"insmod (\S+)", needed))):
        shutil.copy(path, root / f"modules/{number:02}.ko")
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)

    def boot(disks, script):
        (root / "test").write_text(script)
        cache.run("bash", "-c", 'cd "$0" && find . | cpio --quiet -o -H newc >../initrd.cpio', root)
        console = qemu.boot(
            "LD_LIBRARY_PATH=/lib64",
            ["-m", "768", "-initrd", root.parent / "initrd.cpio",
             *(word for disk in disks for word in ("-drive", f"file={disk},format=raw,if=virtio"))],
            timeout_s=400)
        assert "END" in console, console
        return console.partition("BEGIN")[2].partition("END")[0]
    return boot


def blank_disks(folder, count):
    for number in range(count):
        with open(folder / f"disk{number}", "wb") as disk:
            disk.truncate(DISK_SIZE)
    return sorted(folder.glob("disk*"))


def set_up(strategy, **more):
    document = json.dumps({"apiVersion": "gpuboot/v1", "kind": "GpuNode", "spec": {
        "instance": {"localStorage": {"strategy": strategy, **more}}}})
    return f"disks {shlex.quote(document)} 2>&1; echo status=$?\n"


@pytest.mark.parametrize("strategy, count", [("RAID0", 2), ("RAID10", 4)])
@pytest.mark.slow
def test_an_array_holds_the_folders_across_a_reboot(machine, tmp_path, strategy, count):
    disks = blank_disks(tmp_path, count)
    twice = set_up(strategy, disabledMounts=["PodLogs"]) * 2
    show = "cat /proc/mdstat /var/lib/containerd/*; grep xfs /proc/mounts\n"
    first = machine(disks, f"{twice}{show}echo pulled >/var/lib/containerd/later\n")
    second = machine(disks[::-1], twice + show)
    for output in (first, second):
        assert output.count("status=0") == 2 and f"active {strategy.lower()}" in output, output
        assert re.findall(r"/dev/md\S+ (\S+) xfs", output) == [
            "/mnt/k8s-disks/0", "/var/lib/kubelet", "/var/lib/containerd",
            "/var/lib/soci-snapshotter-grpc"]
        assert "baked" in output
    assert "pulled" in second


def test_a_disk_with_other_data_is_never_formatted(machine, tmp_path):
    disks = blank_disks(tmp_path, 2)
    output = machine(disks, f"mkswap /dev/vda >/dev/null\n{set_up('RAID0')}{set_up('RAID10')}"
                            f"{set_up('Mount', mountPath='/data') * 2}"
                            "grep xfs /proc/mounts; blkid -p /dev/vda\n")
    assert re.findall(r"status=(\d)", output) == ["1", "1", "0", "0"], output
    assert "/dev/vda already holds data (swap)" in output and "RAID10 needs 4 disks" in output
    assert re.findall(r"(/dev/\S+) (\S+) xfs", output) == [("/dev/vdb", "/data/2")]
    assert 'TYPE="swap"' in output
