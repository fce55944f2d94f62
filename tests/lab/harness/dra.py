"""Claims, classes and slices."""
import subprocess

from .userdata import gpu_node
from .waiting import wait_until

API = "/apis/resource.k8s.io/v1"
DRIVER = "gpu.nvidia.com"
ALPHA_GATES = ["DRAConsumableCapacity", "DRADeviceTaints", "DRAExtendedResource"]


def apply_classes(lab):
    lab.kubectl("apply", "-f", "-", input=subprocess.run(
        [lab.gpuboot, "generate", "cluster", "-"], capture_output=True, text=True, check=True,
        input=gpu_node(cluster={"name": "demo"}, gpu={"devicePlugin": "dra"})).stdout)


def claim(*tests, count=1, kind="gpu", config=None, **exactly):
    """In a test, `has` stands for the driver's attributes and `holds` for its capacity."""
    expressions = [test.replace("has.", f'device.attributes["{DRIVER}"].')
                   .replace("holds.", f'device.capacity["{DRIVER}"].') for test in tests]
    parameters = {"apiVersion": "resource.nvidia.com/v1beta1", "kind": "GpuConfig", **(config or {})}
    return {"requests": [{"name": "gpu", "exactly": {
                "deviceClassName": f"{kind}.nvidia.com", "count": count, **exactly,
                "selectors": [{"cel": {"expression": each}} for each in expressions]}}],
            "config": [{"opaque": {"driver": DRIVER, "parameters": parameters}}] if config else []}


def slices(node):
    return node.lab.api.get(f"{API}/resourceslices?fieldSelector=spec.nodeName={node.name}")["items"]


def devices(node):
    return {device["name"]: device for each in slices(node) for device in each["spec"]["devices"]}


def untainted(node):
    return [name for name, device in devices(node).items() if not device.get("taints")]


def wait_offered(node, count):
    wait_until(lambda: len(untainted(node)) == count, f"{count} devices in the slice", interval=0.02)


def allocated(pod):
    """The names of the devices of its claim."""
    name = pod.object()["status"]["resourceClaimStatuses"][0]["resourceClaimName"]
    found = pod.lab.api.get(f"{API}/namespaces/default/resourceclaims/{name}")
    return sorted(each["device"] for each in found["status"]["allocation"]["devices"]["results"])
