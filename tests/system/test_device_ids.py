"""Device IDs are UUIDs, and a pod keeps its GPU through an upgrade and on other hardware."""
import json

import pytest

from gpusim import READY_DRIVER, toolkit
from harness import LAB, cache, gpu_node, released, wait_until

SLICED = {"sharing": {"mode": "time-slicing", "replicas": 2}}


def make(new_node, gpu, instance_type="g4dn.12xlarge", **options):
    node = new_node(gpu_node(gpu=gpu), instance_type=instance_type, gpus=READY_DRIVER, **options)
    node.add_layer(cache.debian_layer(["python3-grpcio"]))
    node.copy(LAB / "harness/pod_resources.py", "/opt/pod_resources.py")
    return node


def resources(node):
    return json.loads(node.output("python3 /opt/pod_resources.py"))


def exporters_view(node):
    """dcgm-exporter takes what stands before "::" for the UUID (toDeviceToPod in its source)."""
    return {name: [each.partition("::")[0] for each in ids]
            for name, ids in resources(node)["pods"].items()}


def uuid_in(pod):
    """The simulated driver numbers its device nodes from the last GPU."""
    name, = pod.gpu_nodes()
    return pod.node.gpus.uuids[3 - int(name.removeprefix("nvidia"))]


def present_ids(node):
    return {f"{uuid}::{replica}" for uuid in node.gpus.uuids[:4] for replica in range(2)}


def wait_listed(node, ids):
    wait_until(lambda: set(resources(node)["allocatable"]) == ids, f"the kubelet to list {ids}")


def reboot_under(node, pods):
    """No pod fails, and each has the GPU at the position that it had."""
    before = [(pod.container(), pod.gpu_nodes()) for pod in pods]
    node.run("sync")
    node.reboot().wait_status()
    for pod, (container, gpus) in zip(pods, before):
        assert pod.wait_restarted(container).gpu_nodes() == gpus


@pytest.mark.parametrize("gpu, suffix", [({}, ""), (SLICED, "::0")])
def test_the_exporter_can_tell_whose_gpu_it_is(new_node, gpu, suffix):
    node = make(new_node, gpu).boot()
    node.wait_status()
    pods = [node.pod(gpus=1) for _ in range(2)]
    uuids = {pod.name: [uuid_in(pod.wait_running())] for pod in pods}
    assert exporters_view(node) == uuids
    assert resources(node)["pods"][pods[0].name] == [uuids[pods[0].name][0] + suffix]


def test_a_mig_device_has_its_own_uuid_and_outlasts_its_hardware(new_node):
    node = make(new_node, {"mig": {"profile": "3g.40gb"}}, "p5.4xlarge").boot()
    node.wait_status()
    pod = node.pod(gpus=1).wait_running()
    held, = resources(node)["pods"][pod.name]
    mig_devices = json.loads(node.read("/run/gpuboot/gpus.json"))["gpus"][0]["migDevices"]
    assert held.startswith("MIG-") and held in [each["uuid"] for each in mig_devices]
    node.gpus.replace_hardware()
    reboot_under(node, [pod])
    assert held in resources(node)["allocatable"] and node.allocatable() == 2


def test_pods_keep_their_gpus_from_0_1_0_on(new_node, packages):
    old_packages = released.packages("0.1.0")
    if not old_packages:
        pytest.skip("0.1.0 is built from its commit, which this copy of the source lacks")
    node = make(new_node, SLICED, gpuboot="never")
    node.add_mount(old_packages, "/mnt/old")
    node.add_mount(packages, "/mnt/new")
    node.boot().run("dpkg -i /mnt/old/*.deb && gpuboot install")
    node.wait_status()
    pods = [node.pod(gpus=1) for _ in range(3)]
    running = [(pod.wait_running().container(), pod.gpu_nodes()) for pod in pods]
    old_ids = resources(node)["pods"]
    assert all(each.startswith("gpuboot-") for each, in old_ids.values())

    def expected():
        positions = [each.removeprefix("gpuboot-").split("::") for each, in old_ids.values()]
        return present_ids(node) - {f"{node.gpus.uuids[int(position)]}::{replica}"
                                    for position, replica in positions} | {
            each for each, in old_ids.values()}

    node.run("dpkg -i /mnt/new/*.deb && gpuboot init")
    wait_listed(node, expected())
    assert [(pod.container(), pod.gpu_nodes()) for pod in pods] == running
    reboot_under(node, pods)
    wait_listed(node, expected())

    pods.append(node.pod(gpus=1).wait_running())
    later_id, = resources(node)["pods"][pods[3].name]
    assert later_id.partition("::")[0] == uuid_in(pods[3])
    node.gpus.replace_hardware()
    reboot_under(node, pods)
    assert resources(node)["pods"] == {**old_ids, pods[3].name: [later_id]}
    assert node.allocatable() == 8

    for pod in pods:
        pod.delete()
    wait_listed(node, present_ids(node))

    node.run("dpkg -i /mnt/new/*.deb")
    assert node.read(f"/{toolkit.CONFIG}") != toolkit.SETTINGS.decode()
    node.run("dpkg -i /mnt/old/*.deb")
    assert node.read(f"/{toolkit.CONFIG}") == toolkit.SETTINGS.decode()
