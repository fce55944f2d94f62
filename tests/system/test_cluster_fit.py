"""What the cluster's other programs make of a node and of gpuboot's cluster objects."""
import pytest

from gpusim import READY_DRIVER
from harness import autoscaler, gpu_node, wait_until
from harness.api import ApiError
from harness.launchers import generate

SLICED = {"mode": "time-slicing", "replicas": 2}


def test_the_autoscaler_stops_waiting_for_a_resource_that_was_renamed(new_node):
    node = new_node(gpu_node(gpu={"sharing": SLICED}), gpus=READY_DRIVER).boot()
    node.wait_status()
    assert autoscaler.GPU_LABEL in node.object()["metadata"]["labels"]
    node.user_data = gpu_node(gpu={"sharing": {**SLICED, "renameByDefault": True}})
    node.reboot().wait_status()
    node.wait_allocatable(0)
    assert node.allocatable("nvidia.com/gpu.shared") == 2
    wait_until(lambda: autoscaler.sees_as_ready(node.object()), "the label to go", timeout=30)


def test_a_pod_can_name_the_runtime_class_once_the_cluster_objects_are_applied(lab):
    def create_pod():
        return lab.api.post("/api/v1/namespaces/default/pods?dryRun=All", {
            "metadata": {"name": "dcgm"},
            "spec": {"runtimeClassName": "nvidia", "containers": [{"name": "a", "image": "b"}]}})
    manifests = generate(lab, "cluster", "-", input=gpu_node(gpu={}))
    lab.kubectl("delete", "--ignore-not-found", "-f", "-", input=manifests)
    with pytest.raises(ApiError, match="RuntimeClass .*not found"):
        create_pod()
    with pytest.raises(AssertionError, match="unknown field"):
        lab.kubectl("apply", "--validate=strict", "-f", "-", input=f"{manifests}handlers: []\n")
    try:
        for outcome in ("created", "unchanged"):
            assert lab.kubectl("apply", "--validate=strict", "-f", "-", input=manifests) == (
                f"runtimeclass.node.k8s.io/nvidia {outcome}\n")
        assert create_pod()["spec"]["runtimeClassName"] == "nvidia"
    finally:
        lab.kubectl("delete", "--ignore-not-found", "-f", "-", input=manifests)
