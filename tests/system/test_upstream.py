"""gpuboot beside NVIDIA's own device plugin, and against NVIDIA's own mock of NVML."""
import json

import pytest
import yaml

from gpusim import READY_DRIVER
from gpusim.clients import nvml_pod
from gpusim.rig import Rig
from harness import gpu_node, upstream, wait_until

SOCKETS = "/var/lib/kubelet/device-plugins"


def real(name):
    try:
        return upstream.path(name)
    except upstream.Absent as reason:
        pytest.skip(str(reason))


def boot(new_node, gpu):
    node = new_node(gpu_node(gpu=gpu), instance_type="g4dn.12xlarge",
                    gpus={**READY_DRIVER, "toolkit": "upstream"}).boot()
    node.wait_step("ready")
    return node


def start_plugin(node, **options):
    """With its defaults, under which it names a pod's GPUs in NVIDIA_VISIBLE_DEVICES."""
    program = real(*upstream.DEVICE_PLUGIN)
    return nvml_pod(node, program, [SOCKETS], command=[program.name], **options).wait_running()


def assert_a_pod_gets_one_gpu(node):
    node.wait_condition("GpuNodeReady")
    pod = node.pod(gpus=1).wait_running()
    assert pod.exec("ls /usr/lib/*/libcuda.so.1") and len(pod.gpu_nodes()) == 1
    assert pod.node.output(f"ls {SOCKETS} | grep sock").split() == ["kubelet.sock", "nvidia-gpu.sock"]


def test_nvidias_plugin_offers_the_gpus_of_an_external_node(new_node):
    node = boot(new_node, {"devicePlugin": "external"})
    start_plugin(node)
    node.wait_allocatable(4)
    assert_a_pod_gets_one_gpu(node)


def test_after_a_yield_to_nvidias_plugin_pods_get_their_gpus(new_node):
    node = boot(new_node, {"sharing": {"mode": "time-slicing", "replicas": 2}})
    start_plugin(node, security={"privileged": True})
    node.wait_event("DevicePluginYielded")
    wait_until(lambda: not node.exists("/run/gpuboot/yielding"), "the hand-over")
    node.wait_allocatable(4)
    assert_a_pod_gets_one_gpu(node)


@pytest.mark.parametrize("profile, instance_type", [
    ("t4", "g4dn.12xlarge"), ("l40s", "g6e.48xlarge"), ("a100", "p4d.24xlarge"), ("h100", "p5.48xlarge"),
    ("b200", "p6-b200.48xlarge"), ("gb200", "p6e-gb200.36xlarge"), ("gb300", "p6e-gb200.36xlarge")])
def test_each_profile_of_nvidias_mock_nvml_passes_strict(gpuboot_path, tmp_path, profile, instance_type):
    """The mock runs no kernel, so the simulator's CUDA stands beside it with the same UUIDs."""
    library = real(*upstream.MOCK_NVML)
    path = library.parent / f"mock-nvml-configs/mock-nvml-config-{profile}.yaml"
    config = yaml.safe_load(path.read_text())
    devices = sorted(config["devices"], key=lambda each: each["pci"]["bus_id"])
    rig = Rig(tmp_path, instance_type)
    (tmp_path / "lib/libnvidia-ml.so.1").unlink()
    (tmp_path / "lib/libnvidia-ml.so.1").symlink_to(library)
    rig.drive([each["uuid"] for each in devices])
    for name in (tmp_path / "boot/sys/bus/pci/devices").glob("*1e.0"):
        name.unlink()
    for each in devices:
        rig.add_pci_device(int(each["pci"]["bus_id"].split(":")[1], 16), 0x030200, 0, 0, -1, slot=0)

    result = rig.run(gpuboot_path, "gpu-probe", "--strict", "--json", MOCK_NVML_CONFIG=path)
    report = json.loads(result.stdout)
    assert result.returncode == 0, result.stdout + result.stderr
    assert report["driverVersion"] == config["system"]["driver_version"]
    assert [(gpu["uuid"], gpu["product"], gpu["checks"]["ecc"]["outcome"]) for gpu in report["gpus"]] == [
        (each["uuid"], config["device_defaults"]["name"], "passed") for each in devices]
