"""A volume that writes no faster than a default gp3 one.

A cgroup v1 limit would miss the kernel's own write-back, so the limit sits below the block device:
ext4 on a loop device, on one file that this program serves through FUSE, a write at a time.
"""
import errno
import os
import stat
import struct
import sys
import time
from contextlib import ExitStack, contextmanager

GP3_BYTES_PER_SECOND = 125_000_000
SIZE = 12 << 30
LARGEST_WRITE = 1 << 20
# A disk that has been idle may catch up by this much, which makes up for late wake-ups.
SLACK_S = 0.02

GETATTR, OPEN, READ, WRITE, RELEASE, FSYNC, FLUSH, INIT = 3, 14, 15, 16, 18, 20, 25, 26
UNANSWERED = (2, 36, 42)
BIG_WRITES, MAX_PAGES, DIRECT_IO = 1 << 5, 1 << 22, 1
HEADER = struct.Struct("IIQ24x")


class PacedFile:
    def __init__(self, path):
        self.file = os.open(path, os.O_RDWR)
        self.free_at = 0

    def write(self, offset, data):
        os.pwrite(self.file, data, offset)
        self.free_at = max(self.free_at, time.monotonic() - SLACK_S) + len(data) / GP3_BYTES_PER_SECOND
        time.sleep(max(0, self.free_at - time.monotonic()))

    def answer(self, operation, body):
        """The reply's body as linux/fuse.h lays it out, or None for what is not implemented."""
        if operation == INIT:
            return struct.pack("4I2H2IH34x", 7, 28, 0, BIG_WRITES | MAX_PAGES, 0, 0, LARGEST_WRITE, 0, 256)
        if operation == GETATTR:
            return struct.pack("Q8xQQ44xII20x", 3600, 1, SIZE, stat.S_IFREG | 0o600, 1)
        if operation == OPEN:
            return struct.pack("QI4x", 0, DIRECT_IO)
        if operation not in (READ, WRITE):
            return b"" if operation in (RELEASE, FSYNC, FLUSH) else None
        offset, size = struct.unpack_from("8xQI", body)
        if operation == READ:
            return os.pread(self.file, size, offset)
        self.write(offset, body[40:])
        return struct.pack("I4x", size)


def serve(device, path):
    disk = PacedFile(path)
    while True:
        request = memoryview(os.read(device, LARGEST_WRITE + 4096))
        _, operation, number = HEADER.unpack_from(request)
        if operation not in UNANSWERED:
            body = disk.answer(operation, request[HEADER.size:])
            status = -errno.ENOSYS if body is None else 0
            os.write(device, struct.pack("IiQ", 16 + len(body or b""), status, number) + (body or b""))


@contextmanager
def gp3_volume(lab):
    """Gives the folder where it is mounted."""
    from harness import cache, linux
    backing, paced, volume = (lab.folder / f"gp3-{name}" for name in ("backing", "file", "volume"))
    for path in (backing, paced):
        path.touch()
    volume.mkdir()
    os.truncate(backing, SIZE)
    cache.run("mkfs.ext4", "-q", "-E", "lazy_itable_init=0,lazy_journal_init=0", backing)
    with ExitStack() as cleanup:
        with open("/dev/fuse", "r+b", buffering=0) as device:
            linux.mount("gp3", paced, "fuse", 0,
                        f"fd={device.fileno()},rootmode={stat.S_IFREG:o},user_id=0,group_id=0")
            cleanup.callback(linux.call, "umount2", paced, linux.MNT_DETACH)
            lab.processes.start(lab.network, [sys.executable, "-B", __file__, backing], stdin=device)
        cache.run("mount", "-o", "loop", paced, volume)
        cleanup.callback(cache.run, "umount", volume)
        yield volume


if __name__ == "__main__":
    try:
        serve(sys.stdin.fileno(), sys.argv[1])
    except OSError as error:
        if error.errno != errno.ENODEV:
            raise
