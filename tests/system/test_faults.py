"""Remotes that fail for a while or for good, and a boot that is cut off at any point."""
import random
import time

import pytest

from gpusim import READY_DRIVER, GpuSim, repositories
from harness import LAB_ADDRESS, api_relay, cluster, gpu_node, wait_until
from harness.faults import KINDS, Fault

IMAGE = "registry.example/faults/model:1"
# Each remote's hosts, the step that fails without it, and how the console names it.
REMOTES = {
    "imds": (LAB_ADDRESS, "config", "instance metadata"),
    "eks": ("eks.*", "cluster", "DescribeCluster"),
    "ec2": ("ec2.*", "identity", "DescribeInstances"),
    "api": (cluster.HOST, "kubelet", "API server"),
    "registry": ("registry.example", "images", IMAGE),
    "packages": (repositories.TOOLKIT_HOST, "toolkit", repositories.TOOLKIT_HOST)}
slow = pytest.mark.slow


def faulty_node(lab, new_node, remotes, kind, count):
    lab.registry.add(IMAGE)
    node = new_node(
        gpu_node(cluster={"name": "demo", "apiServerEndpoint": api_relay.ENDPOINT}, gpu={},
                 images=[{"name": IMAGE, "policy": "require", "timeout": "3m"}]),
        gpus={"driver": READY_DRIVER["driver"]})
    node.faults = [Fault(REMOTES[remote][0], kind, count) for remote in remotes]
    return node.boot()


@pytest.mark.parametrize("kind", [pytest.param(kind, marks=[slow] * (kind == "hang"))
                                  for kind in KINDS])
def test_a_passing_fault_of_every_remote_ends_in_a_ready_node(lab, new_node, kind):
    count = 1 if kind == "hang" else 2
    node = faulty_node(lab, new_node, REMOTES, kind, count)
    node.wait_status(timeout=300)
    assert min(fault.struck for fault in node.faults) == count
    assert node.allocatable() == 1 and "gpuboot: FAILED" not in node.console()


@slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_lasting_fault_is_named_on_the_console(lab, new_node, kind):
    nodes = {remote: faulty_node(lab, new_node, [remote], kind, None) for remote in REMOTES}
    for remote, node in nodes.items():
        _, step, name = REMOTES[remote]
        assert name in node.wait_failure(step, timeout=600), remote


@pytest.mark.parametrize("start, end", [
    ("systemctl stop containerd", "systemctl start containerd"),
    ("systemctl kill -s STOP --kill-who=main containerd", "systemctl kill -s CONT containerd"),
    ("systemctl kill -s KILL --kill-who=main containerd", "systemctl restart containerd")])
def test_a_pull_outlasts_a_containerd_that_stops_hangs_or_dies(lab, new_node, start, end):
    name = f"registry.example/faults/{len(lab.web.requests)}:1"
    lab.registry.add(name)
    gate = lab.registry.stall(name)
    node = new_node(gpu_node(images=[{"name": name, "policy": "require"}])).boot()
    gate.wait_reached()
    node.wait_ready()
    node.run(start)
    gate.release()
    node.run(f"sleep 2; {end}")
    node.wait_status()
    assert name in node.images()


def written_files(node):
    """With the instance's own names taken out, so that two nodes can be compared."""
    text = node.output("find /etc/{containerd,eks,kubernetes,modprobe.d,systemd} /var/lib/gpuboot "
                       "/var/lib/kubelet/kubeconfig -type f | sort | xargs grep -H ''")
    for own in (node.instance_id, node.name, node.ip, *node.gpus.uuids):
        text = text.replace(own, "*")
    return text.splitlines()


@pytest.fixture(scope="module")
def clean_boot(lab, new_module_node):
    """Its files, and how long it took."""
    lab.registry.add(IMAGE)
    node = new_module_node(gpu_node(gpu={}, images=[IMAGE]), gpus=READY_DRIVER).boot()
    steps = node.wait_status()["steps"]
    files = written_files(node)
    node.stop()
    return files, (max(step["endMs"] for step in steps) - steps[0]["startMs"]) / 1000


def kill_init(node):
    node.run("systemctl kill --signal=KILL --kill-who=main gpuboot; "
             "systemctl restart --no-block gpuboot", check=False)


@pytest.mark.parametrize("cut, seeds", [
    ("kill", range(3)), ("reset", range(1)),
    *(pytest.param("kill", range(first, 200, 3), marks=slow) for first in (3, 4, 5)),
    pytest.param("reset", range(1, 20), marks=slow)])
def test_a_boot_that_is_cut_off_ends_as_a_clean_one(lab, clean_boot, cut, seeds):
    files, length_s = clean_boot
    for seed in seeds:
        node = lab.node(gpu_node(gpu={}, images=[IMAGE]))
        try:
            GpuSim(node, **READY_DRIVER)
            wait_until(node.boot().timeline, "init to start", interval=0.005)
            # Most of what is written is written early, and the rest of a boot is waiting.
            time.sleep(random.Random(f"{cut}{seed}").random() ** 2 * length_s)
            kill_init(node) if cut == "kill" else node.reboot()
            started = node.run("systemctl start gpuboot", check=False)
            assert started.returncode == 0, f"seed {seed}:\n{node.journal('gpuboot')}"
            node.wait_ready()
            assert (written_files(node), node.allocatable()) == (files, 1), seed
        finally:
            node.destroy()
