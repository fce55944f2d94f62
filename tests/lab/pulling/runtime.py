"""A lab node that runs containerd and nothing else."""
import hashlib
import os
import stat
import subprocess
import time

from harness import wait_until

SNAPSHOTTER = "/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs"
CRI = 'plugins."io.containerd.grpc.v1.cri"'
FALLBACK = "goes through the CRI"
# A drop-in for containerd's unit.
SMALL_VOLUME = """[Service]
ExecStartPre=cp -a /var/lib/containerd /run/store
ExecStartPre=mount -t tmpfs -o size=100m small /var/lib/containerd
ExecStartPre=cp -aT /run/store /var/lib/containerd
"""


class Runtime:
    def __init__(self, node, config="", before=None):
        self.node = node
        node.write("/etc/containerd/config.toml", f"version = 2\n{config}")
        node.boot()
        node.run(f"{before or 'true'} && until systemctl start containerd; do sleep .05; done")

    def pull(self, *arguments, status=0, natively=True):
        """Gives the log."""
        result = self.node.run(["gpuboot", "pull", *arguments], check=False)
        self.printed = result.stdout
        assert status is None or result.returncode == status, result.stderr
        assert natively is None or (FALLBACK not in result.stderr) == natively, result.stderr
        assert "secret-" not in result.stderr + result.stdout
        return result.stderr

    def start_pull(self, *arguments):
        """Gives a Popen, and a pidfd of the gpuboot below it."""
        process = self.node.start(["sh", "-c", 'echo $$; exec gpuboot pull "$@"', "sh", *arguments],
                                  stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        process.stdout.readline()
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            handle = os.pidfd_open(int(children.read()))
        return process, handle

    def ctr(self, *arguments, namespace="k8s.io"):
        return self.node.output(["ctr", "--namespace", namespace, *arguments])

    def labels(self, name):
        return self.ctr("images", "list", f'name=="{name}"').split()[-1].split(",")

    def snapshot_kinds(self):
        return [line.split()[-1] for line in self.ctr("snapshots", "list").splitlines()[1:]]

    def folders(self):
        """Every snapshot's, oldest first."""
        return sorted(self.node.path(f"{SNAPSHOTTER}/snapshots").glob("[0-9]*"),
                      key=lambda path: int(path.name))

    def read(self, layer_from_top, path):
        return (self.folders()[-1 - layer_from_top] / "fs" / path).read_bytes()

    def assert_tidy(self):
        assert not list(self.node.path(SNAPSHOTTER).glob("gpuboot*"))
        assert "gpuboot" not in self.ctr("leases", "list", "--quiet")
        assert set(self.snapshot_kinds()) <= {"Committed"}

    def empty(self):
        self.node.run("ctr -n k8s.io images list -q | xargs -r ctr -n k8s.io images remove --sync")
        wait_until(lambda: not self.snapshot_kinds(), "containerd to collect its snapshots")


def describe(path, root, first_names):
    status = os.lstat(path)
    content = None
    if stat.S_ISREG(status.st_mode):
        content = hashlib.sha256(path.read_bytes()).hexdigest()
    elif stat.S_ISLNK(status.st_mode):
        content = os.readlink(path)
    return {
        "mode": oct(status.st_mode), "owner": (status.st_uid, status.st_gid), "content": content,
        "device": status.st_rdev, "links": status.st_nlink,
        "same as": first_names.setdefault(status.st_ino, str(path.relative_to(root))),
        "mtime": "now" if status.st_mtime > time.time() - 3600 else status.st_mtime_ns,
        "xattrs": {name: os.getxattr(path, name, follow_symlinks=False)
                   for name in os.listxattr(path, follow_symlinks=False)}}


def tree(root):
    paths = sorted(root / folder / name for folder, folders, files in os.walk(root)
                   for name in folders + files)
    first_names = {}
    return {str(path.relative_to(root)): describe(path, root, first_names) for path in [root, *paths]}
