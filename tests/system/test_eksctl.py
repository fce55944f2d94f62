"""The userData that eksctl would build from `generate eksctl` boots."""
import pytest

from gpusim import READY_DRIVER
from harness import gpu_node, mime, node_config
from harness.eksctl import NodeGroup
from harness.launchers import generate, serve_tarball, tarball_of_the_build

URL = "https://artifacts.example/for-eksctl.tar.gz"
TAINT = "nvidia.com/gpu=true:NoSchedule"
SHARED = {"sharing": {"mode": "time-slicing", "replicas": 3}}
DOCUMENT = mime(
    "#!/bin/bash -e\necho \"first ${HOME:+x}\"'$y' | cut -c-5 >/etc/marks",
    "#!/usr/bin/python3\nopen('/etc/marks', 'a').write('second END\\n')",
    node_config(cluster={"name": "demo"}, kubelet={"config": {"maxPods": 21}}),
    gpu_node(gpu=SHARED, kubelet={"labels": {"example.com/pool": "eksctl"}, "taints": [TAINT]}))


def stock(lab):
    tarball, checksum = tarball_of_the_build(lab)
    serve_tarball(lab, URL, tarball)
    return ["--url", URL, "--sha256", checksum]


@pytest.mark.parametrize("nodeadm, options", [
    pytest.param(True, [], id="stock"),
    pytest.param(True, ["--managed"], id="stock-managed", marks=pytest.mark.slow),
    pytest.param("upstream", [], id="stock-real-nodeadm", marks=pytest.mark.slow),
    pytest.param(False, [], id="baked", marks=pytest.mark.slow),
    pytest.param(False, ["--managed"], id="baked-managed", marks=pytest.mark.slow)])
def test_a_node_group_runs_its_scripts_and_a_gpu_pod(lab, new_node, nodeadm, options):
    group = NodeGroup(generate(lab, "eksctl", *options, *(stock(lab) if nodeadm else ["--ami", "ami-0abc"]),
                               "-", input=DOCUMENT))
    machine = {"gpuboot": "absent", "nodeadm_units": nodeadm} if nodeadm else {}
    node = new_node(group.launched_with(lab), gpus=READY_DRIVER, **machine).boot()
    assert node.wait_cloud_init() == []
    node.wait_status()
    found = node.wait_ready()
    assert node.read("/etc/marks") == "first\nsecond END\n"
    assert found["status"]["capacity"].items() >= {"nvidia.com/gpu": "3", "pods": "21"}.items()
    # eksctl waits for its nodes, and drains them, by this label.
    assert found["metadata"]["labels"].items() >= {
        "alpha.eksctl.io/nodegroup-name": "gpu", "example.com/pool": "eksctl"}.items()
    assert node.taints() == [TAINT]
    assert node.pod(gpus=1).wait_running().gpu_nodes() == ["nvidia0"]


@pytest.mark.slow
def test_a_gpu_node_alone_is_read_on_a_baked_ami_and_after_a_reboot(lab, new_node):
    group = NodeGroup(generate(lab, "eksctl", "--ami", "ami-0abc", "-", input=gpu_node(gpu=SHARED)))
    assert "overrideBootstrapCommand" not in group.fields
    node = new_node(group.launched_with(lab), gpus=READY_DRIVER).boot()
    node.wait_status()
    node.wait_allocatable(3)
    node.run("sync")
    node.reboot().wait_status()
    for pod in [node.pod(gpus=1) for _ in range(3)]:
        pod.wait_running()
