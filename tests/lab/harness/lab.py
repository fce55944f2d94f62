"""One lab: a network, a cluster, AWS, a registry, and any number of nodes."""
import fcntl
import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from . import ami, cache, cgroups
from .api_relay import ApiRelay
from .aws import Aws
from .cluster import Cluster
from .imds import Imds
from .network import Network
from .node import Node
from .pki import Authority
from .processes import Processes
from .registry import Registry
from .userdata import node_config
from .waiting import TIMEOUT_S
from .web import Web

RUNS = cache.DIRECTORY / "runs"
# Where bootstrap.sh looks for the sandbox image in the lab's region.
EKS_PAUSE_IMAGE = "602401143452.dkr.ecr.us-west-2.amazonaws.com/eks/pause:3.5"


def remove_run(folder):
    cgroups.remove([link.readlink() for link in folder.glob("cgroup-*")])
    shutil.rmtree(folder)


def claim_folder():
    """A new folder and its lock. Clears away those of labs that were killed."""
    RUNS.mkdir(parents=True, exist_ok=True)
    with open(RUNS / "lock", "w") as one_at_a_time:
        fcntl.flock(one_at_a_time, fcntl.LOCK_EX)
        for folder in RUNS.glob("lab-*"):
            try:
                with open(folder / "lock") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove_run(folder)
            except OSError:
                pass
        folder = Path(tempfile.mkdtemp(prefix="lab-", dir=RUNS))
        lock = open(folder / "lock", "w")
        fcntl.flock(lock, fcntl.LOCK_EX)
    return folder, lock


class Lab:
    """Use it in a `with` statement."""

    def __init__(self, gpuboot, feature_gates=()):
        """The gates are turned on in the control plane and in every kubelet."""
        self.feature_gates = list(feature_gates)
        self.gpuboot = gpuboot
        self.instances = {}
        self.addresses = itertools.cycle(range(10, 250))
        self.serial_numbers = itertools.count()

    def __enter__(self):
        cache.fill(containerd_series=["2"])
        with ExitStack() as cleanup:
            self.start(cleanup)
            self.cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception):
        self.cleanup.close()

    def start(self, cleanup):
        cleanup.callback(os.umask, os.umask(0o022))
        self.folder, lock = claim_folder()
        cleanup.enter_context(lock)
        cleanup.callback(remove_run, self.folder)
        self.network = Network()
        cleanup.callback(self.network.close)
        self.processes = Processes()
        cleanup.callback(self.processes.close)
        self.cluster = Cluster(self)
        cleanup.callback(self.cluster.eks.stopped.set)
        self.api = self.cluster.api
        Imds(self.network, self.instances)
        self.network.serve(lambda: ApiRelay(self))
        self.web = Web(self.network, Authority(self.folder / "web", "gpuboot lab"), self.instances)
        self.aws = Aws(self.web, self.instances, self.cluster)
        self.registry = Registry(self)
        self.registry.add(EKS_PAUSE_IMAGE)
        self.programs = self.folder / "programs"
        ami.make_programs_layer(self.programs, self.gpuboot)
        self.cluster.finish_starting()

    def node(self, user_data, **options):
        """A node that has not booted yet. See Node for the options."""
        node = Node(self, next(self.addresses), user_data, **options)
        if self.feature_gates:
            node.write("/etc/gpuboot/config.d/02-lab-gates.yaml", node_config(
                kubelet={"config": {"featureGates": dict.fromkeys(self.feature_gates, True)}}))
        self.instances[node.ip] = node
        return node

    def new_cgroups(self):
        """New for each boot: the kubelet stalls on every cgroup that an earlier one left."""
        folders = cgroups.create(f"gpuboot-{self.folder.name}-{next(self.serial_numbers)}")
        for folder in folders:
            (self.folder / f"cgroup-{next(self.serial_numbers)}").symlink_to(folder)
        return folders

    def spawn(self, name, argv):
        """Starts a server in the lab's network, until the lab ends."""
        with open(self.folder / f"{name}.log", "a") as log:
            return self.processes.start(self.network, argv, stdout=log, stderr=log)

    def kubectl(self, *arguments, input=""):
        with self.network.inside():
            result = subprocess.run(
                [cache.kubernetes("kubectl"), *map(str, arguments)], input=input, text=True,
                env={"KUBECONFIG": self.cluster.kubeconfig, "HOME": self.folder},
                capture_output=True, timeout=TIMEOUT_S)
        assert result.returncode == 0, f"kubectl {arguments}: {result.stdout}{result.stderr}"
        return result.stdout
