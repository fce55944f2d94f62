"""gpuboot beside NVIDIA's own device plugin, and against NVIDIA's own mock of NVML."""
import json
import os
import subprocess

import pytest

from gpusim import READY_DRIVER
from gpusim.clients import nvml_pod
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


def test_the_check_reads_nvidias_mock_nvml(gpuboot_path, tmp_path):
    """The mock has no CUDA beside it, so the check ends at the test kernel."""
    (tmp_path / "libnvidia-ml.so.1").symlink_to(real(*upstream.MOCK_NVML))
    uuid = "GPU-00000074-0000-0000-0000-000000000001"
    (tmp_path / "mock.yaml").write_text(json.dumps({
        "version": "1.0",
        "system": {"driver_version": "580.95.05", "cuda_version": "13.0", "cuda_version_major": 13,
                   "cuda_version_minor": 0},
        "device_defaults": {"name": "NVIDIA T4", "compute_capability": {"major": 7, "minor": 5},
                            "memory": {"total_bytes": 16 << 30}},
        "devices": [{"index": 0, "uuid": uuid, "pci": {"bus_id": "0000:00:1E.0"}, "minor_number": 3}]}))
    answer = json.loads(subprocess.run(
        [gpuboot_path, "gpu-probe", "0000:00:1e.0"], capture_output=True, text=True, timeout=120,
        env={**os.environ, "LD_LIBRARY_PATH": tmp_path, "MOCK_NVML_CONFIG": tmp_path / "mock.yaml"}
    ).stdout)
    assert "libcuda" in answer["error"]["message"], answer
    assert (answer["driverVersion"], answer["cudaVersion"]) == ("580.95.05", "13.0")
    assert answer["gpus"][0].items() >= {"uuid": uuid, "product": "NVIDIA T4", "minor": 3,
                                         "memoryMiB": 16384, "computeMajor": 7}.items()
