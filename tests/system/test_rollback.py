"""From the packages of 0.1.0 to this release's and back, under running pods, as docs/operating.md has it."""
import contextlib

import pytest

from gpusim import READY_DRIVER
from harness import gpu_node, released, views, wait_until
from rpm_host import add_rpm, describe_system_to_rpm
from stores.invented import invent_models

EDIT = "/etc/gpuboot/config.d/90-new.yaml"
INSTALL = {"deb": "dpkg -i /mnt/{}/*.deb", "rpm": "rpm --upgrade --oldpackage /mnt/{}/*.rpm"}
# What the take-over script does.
UNPACK = ("mkdir /opt/gpuboot && tar -xzf /mnt/old/*.tar.gz -C /opt/gpuboot --strip-components=1 && "
          "ln -s /opt/gpuboot/bin/gpuboot /usr/bin/gpuboot")
LIST_UNITS = "find /etc/systemd/system /run/systemd/system -name '*gpuboot*' | sort"
TOOLKIT = "/etc/nvidia-container-runtime/config.toml"


@pytest.fixture
def old_node(new_node, packages, tmp_path):
    def make(kind):
        old_packages = released.packages("0.1.0")
        if not old_packages:
            pytest.skip("0.1.0 is built from its commit, which this copy of the source lacks")
        node = new_node(gpu_node(gpu={"sharing": {"mode": "time-slicing", "replicas": 2}}),
                        instance_type="g4dn.12xlarge", gpus=READY_DRIVER, gpuboot="never")
        node.add_mount(old_packages, "/mnt/old")
        node.add_mount(packages, "/mnt/new")
        if kind == "rpm":
            add_rpm(node)
        node.boot()
        if kind == "rpm":
            describe_system_to_rpm(node, tmp_path)
        node.run(UNPACK if kind == "tarball" else INSTALL[kind].format("old"))
        node.run("gpuboot install")
        node.wait_status()
        return node
    return make


def change_to(node, kind, release):
    node.run(INSTALL.get(kind, INSTALL["deb"]).format(release))
    node.run("gpuboot init" if kind == "deb" else "gpuboot install --no-start && gpuboot init")


def version_label(node):
    return node.object()["metadata"]["labels"].get("gpuboot/version")


def states(pods):
    """A kubelet that has just restarted lets nobody into a pod until it has heard of it."""
    def gpus_of(pod):
        with contextlib.suppress(AssertionError):
            return pod.gpu_nodes()
    return [(pod.wait_running().container(), wait_until(lambda: gpus_of(pod), "the pod's GPUs"))
            for pod in pods]


@pytest.mark.parametrize("kind", ["deb", pytest.param("rpm", marks=pytest.mark.slow),
                                  pytest.param("tarball", marks=pytest.mark.slow)])
def test_pods_run_through_an_upgrade_and_a_rollback(old_node, kind):
    node = old_node(kind)
    pods, toolkit = [node.pod(gpus=1)], node.read(TOOLKIT)
    before = states(pods)
    change_to(node, kind, "new")
    views.wait_reason(node, "Ready")
    assert version_label(node) == node.output("gpuboot --version").split()[1] != "0.1.0"
    pods.append(node.pod(gpus=1))
    running = states(pods)
    assert running[:1] == before

    change_to(node, kind, "old")
    assert node.output("gpuboot --version") == "gpuboot 0.1.0" and node.read(TOOLKIT) == toolkit
    wait_until(lambda: not version_label(node), "the label to go")
    node.wait_allocatable(8)
    assert states(pods) == running and len(node.pod(gpus=1).wait_running().gpu_nodes()) == 1

    # 0.1.0 does not know the device ID of the pod that came in between.
    node.reboot().wait_status()
    assert pods[0].wait_restarted(running[0][0]).gpu_nodes() == running[0][1]
    wait_until(lambda: pods[1].phase() == "Failed", "the pod to be rejected")
    assert pods[1].object()["status"]["reason"] == "UnexpectedAdmissionError"
    change_to(node, kind, "new")
    views.wait_reason(node, "Ready")


@pytest.mark.slow
def test_a_rollback_needs_the_new_fields_gone_and_leaves_no_unit_of_the_new_release(lab, old_node):
    node, models = old_node("deb"), [{"name": "small", "source": "s3://rollback-models/small/"}]
    units = node.output(LIST_UNITS).split()
    invent_models(lab, models)
    node.write(EDIT, gpu_node(models=models, podPulls="gpuboot", report={"bundle": "s3://a-bucket"}))
    change_to(node, "deb", "new")
    pod = node.pod(gpus=1)
    running = states([pod])

    node.run(INSTALL["deb"].format("old"))
    refusal = node.run("gpuboot init", check=False)
    assert refusal.returncode == 2 and "has no key" in refusal.stderr
    node.remove(EDIT)
    node.run("gpuboot init")
    node.wait_allocatable(8)
    assert states([pod]) == running and pod.exec("ls /models") == "small"
    assert set(node.output(LIST_UNITS).split()) - set(units) == set()
    assert node.pod(gpus=1).wait_running().exec("ls /models 2>&1; true").endswith("No such file or directory")
