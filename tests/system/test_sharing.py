"""The built-in device plugin, against the real kubelet."""

import pytest

from gpusim import READY_DRIVER
from harness import LAB, autoscaler, cache, gpu_node, mime, views, wait_until

SERVE = "gpuboot-serve"
CONFIG_MAP = """apiVersion: v1
kind: ConfigMap
metadata: {name: nvidia-device-plugin}
data:
  any: |-
    version: v1
    sharing:
      timeSlicing:
        renameByDefault: true
        failRequestsGreaterThanOne: true
        resources: [{name: nvidia.com/gpu, replicas: 4}]
"""


def sliced(replicas, mode="time-slicing"):
    return {"sharing": {"mode": mode, "replicas": replicas}}


def boot(make_node, gpu, instance_type="g4dn.xlarge", faults=(), **options):
    node = make_node(gpu_node(gpu=gpu), instance_type=instance_type,
                     gpus={**READY_DRIVER, "faults": faults}, **options).boot()
    node.wait_status()
    return node


def labels(node):
    return {name.removeprefix("nvidia.com/"): value
            for name, value in node.object()["metadata"]["labels"].items()}


@pytest.mark.parametrize("containerd", [pytest.param("1.7", marks=pytest.mark.slow), "2"])
def test_three_replicas_run_three_pods_and_no_other_pod_gets_a_gpu(new_node, containerd):
    node = boot(new_node, sliced(3), containerd=containerd)
    assert node.object()["status"]["capacity"]["nvidia.com/gpu"] == "3"
    pods = [node.pod(gpus=1) for _ in range(3)]
    greedy = node.pod(env={"NVIDIA_VISIBLE_DEVICES": "all"})
    for pod in pods:
        assert pod.wait_running().exec("ls /dev | grep nvidia").split() == [
            "nvidia-uvm", "nvidia-uvm-tools", "nvidia0", "nvidiactl"]
        assert pod.exec("readlink -f /usr/lib/*/libcuda.so.1").endswith("/libcuda.so.580.95.05")
        assert pod.exec("head -c 4 /usr/lib/*/libnvidia-ml.so.1 | tail -c 3") == "ELF"
    fourth = node.pod(gpus=1)
    assert "Insufficient nvidia.com/gpu" in fourth.wait_unschedulable()
    assert greedy.wait_running().exec("ls /dev /usr/lib 2>&1 | grep -c nvidia || true") == "0"
    assert labels(node).items() >= {
        "gpu.product": "Tesla-T4-SHARED", "gpu.memory": "15360", "gpu.count": "1",
        "gpu.replicas": "3", "gpu.sharing-strategy": "time-slicing", "gpu.family": "turing",
        "cuda.driver-version.full": "580.95.05", "cuda.driver.rev": "05", "mig.capable": "false",
        "cuda.runtime-version.full": "13.0", "gpu.deploy.device-plugin": "false"}.items()
    assert not {"gpu.present", "mps.capable"} & set(labels(node))


def test_replicas_spread_and_a_fatal_fault_withdraws_all_of_one_gpus(new_node):
    node = boot(new_node, sliced(5), "g4dn.12xlarge")
    assert node.allocatable() == 20
    pods = [node.pod(gpus=1) for _ in range(4)]
    assert sorted(pod.wait_running().gpu_nodes() for pod in pods) == [
        [f"nvidia{minor}"] for minor in range(4)]

    for xid in (13, 31, 43, 45, 68, 109):
        node.gpus.send_xid(0, xid)
    node.gpus.send_xid(2, 79)
    node.wait_allocatable(15)
    assert node.wait_event("GpuUnhealthy").startswith("GPU 2: the driver reports the fatal XID 79")
    assert node.object()["status"]["capacity"]["nvidia.com/gpu"] == "20"

    node.run(f"systemctl restart {SERVE}")
    node.gpus.send_ecc_error(1)
    node.wait_allocatable(10)
    node.gpus.switch_on("gpu-lost.3")
    node.wait_allocatable(5)
    wait_until(lambda: all(f"GPU {position}:" in node.condition("GpuNodeReady")["message"]
                           for position in (1, 2, 3)), "all three faults in the condition")
    assert node.pod(gpus=1).wait_running().gpu_nodes() == ["nvidia3"]


def test_one_mig_profile_fills_every_gpu(new_node):
    node = boot(new_node, {"mig": {"profile": "1g.5gb"}}, "p4d.24xlarge")
    assert node.allocatable() == 56
    assert node.gpus.daemons() == {"nvidia-persistenced", "nvidia-fabricmanager"}
    assert labels(node).items() >= {"gpu.product": "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb",
                                    "gpu.count": "56", "mig.strategy": "single"}.items()
    pod = node.pod(gpus=1).wait_running()
    assert len(pod.gpu_nodes()) == 1 and len(pod.exec("ls /dev/nvidia-caps").split()) == 2


def test_mixed_mig_profiles_are_resources_of_their_own_and_can_be_sliced(new_node):
    layout = {"strategy": "mixed", "profile": ["1g.10gb", "3g.40gb", "1g.10gb+me", "2g.20gb"]}
    node = boot(new_node, {"mig": layout, **sliced(2)}, "p5.4xlarge")
    for name in ("1g.10gb", "1g.10gb.me", "2g.20gb", "3g.40gb"):
        assert node.allocatable(f"nvidia.com/mig-{name}") == 2
        assert labels(node)[f"mig-{name}.count"] == "1"
    node.pod(gpus=1, resource="nvidia.com/mig-3g.40gb").wait_running()
    assert autoscaler.sees_as_ready(node.wait_ready())


def test_an_a100_that_needs_a_reset_is_rebooted_once(new_node):
    node = new_node(gpu_node(gpu={"mig": {"profile": "3g.20gb"}}), instance_type="p4d.24xlarge",
                    gpus={**READY_DRIVER, "faults": ["mig-needs-reboot"]})
    # A lab node must never shut down by itself, so this target does nothing.
    node.write("/etc/systemd/system/reboot.target", "[Unit]\nDescription=Stand-in\n")
    node.boot().wait_console("gpuboot: rebooting once")
    wait_until(lambda: node.run("systemctl is-active reboot.target", check=False).returncode == 0)
    assert node.object() is None
    node.reboot().wait_status()
    assert node.allocatable() == 16
    # A stop and start brings other A100s, with MIG off.
    node.stop()
    for stored_mode in node.gpus.folder.glob("inforom/mig.*"):
        stored_mode.unlink()
    assert "drain the node and reboot it" in node.boot().wait_failure("gpus")
    assert node.console().count("rebooting once") == 1
    node.reboot().wait_status()
    assert node.allocatable() == 16


def test_an_mps_pod_gets_its_pipe_directory_and_limits(new_node):
    node = boot(new_node, sliced(4, "mps"))
    pod = node.pod(gpus=1).wait_running()
    assert pod.exec("cat $CUDA_MPS_PIPE_DIRECTORY/control").splitlines() == [
        "set_default_device_pinned_mem_limit 0 3840M", "set_default_active_thread_percentage 25"]
    assert pod.exec("echo $CUDA_MPS_PINNED_DEVICE_MEM_LIMIT $CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"
                    ) == "0=3840M 25"
    assert pod.exec("ls /dev/shm") == "cuda.shm.0.1"
    assert node.output("systemctl is-active gpuboot-mps") == "active"


def test_nvidias_config_map_is_taken_from_the_user_data(new_node):
    node = new_node(mime(gpu_node(), CONFIG_MAP), instance_type="g6f.large",
                    gpus={**READY_DRIVER, "modules": "grid", "ami": "archive"}).boot()
    node.wait_status()
    assert node.allocatable("nvidia.com/gpu.shared") == 4
    assert labels(node)["vgpu.present"] == "true"
    pod = node.pod(gpus=2, resource="nvidia.com/gpu.shared")
    wait_until(lambda: pod.phase() == "Failed", "the pod to be refused")
    assert "ask for 1" in pod.object()["status"]["message"]


@pytest.mark.slow
def test_running_pods_keep_their_gpus_through_restarts(new_node):
    # One is spare: just after its start the kubelet still counts the devices of deleted pods.
    node = boot(new_node, sliced(3))
    pod = node.pod(gpus=1).wait_running()
    container = pod.container()
    for command in (f"restart {SERVE}", "restart kubelet", "daemon-reload"):
        node.run(f"systemctl {command}")
        later = node.pod(gpus=1).wait_running()
        later.delete()
        # With no driver in the kernel, an open that the cgroup allows ends in ENXIO.
        assert "No such device or address" in pod.exec("cat /dev/nvidia0 2>&1 || true")
        assert pod.container() == container
        assert node.allocatable() == 3


@pytest.mark.parametrize("reboots", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_no_pod_is_rejected_after_a_reboot_with_the_plugin_held_up(new_node, reboots):
    node = boot(new_node, {})
    pod = node.pod(gpus=1).wait_running()
    # The kubelet starts, and serve sleeps through the next 2 seconds.
    node.write("/etc/systemd/system/kubelet.service.d/hold.conf", f"""[Service]
ExecStartPre=systemctl kill --kill-whom=main --signal=STOP {SERVE}
ExecStartPre=systemd-run --on-active=2 --timer-property=AccuracySec=1ms \\
  systemctl kill --kill-whom=main --signal=CONT {SERVE}
""")
    node.run("sync")
    for _ in range(reboots):
        before = pod.container()
        node.reboot().wait_status()
        pod.wait_restarted(before)
    assert pod.gpu_nodes() == ["nvidia0"]


def test_a_required_image_that_is_missing_keeps_the_gate_shut_until_it_comes(lab, new_node):
    name = "registry.example/late/model:1"
    node = new_node(gpu_node(gpu={}, report={"repair": True}, images=[
        {"name": name, "policy": "require", "timeout": "2s"}]), gpus=READY_DRIVER).boot()
    assert name in node.wait_failure("images")
    assert node.wait_condition("AcceleratedHardwareReady", "False")["reason"] == "ImageUnavailable"
    assert node.allocatable() == 0
    lab.registry.add(name)
    node.wait_allocatable(1)
    node.wait_condition("AcceleratedHardwareReady", "True")


def test_a_missing_wait_image_and_a_stalled_background_one_open_the_gate(lab, new_node):
    background = "registry.example/background/model:1"
    lab.registry.add(background)
    gate = lab.registry.stall(background)
    node = new_node(gpu_node(gpu={}, images=[
        "registry.example/absent:1", {"name": background, "policy": "background"}]),
        gpus=READY_DRIVER).boot()
    node.wait_status()
    assert node.allocatable() == 1
    assert "registry.example/absent:1" in node.condition("GpuNodeReady")["message"]
    gate.wait_reached()
    gate.release()
    wait_until(lambda: background in node.images(), "the background image")


def make_for_a_second_plugin(new_node, gpu, toolkit=READY_DRIVER["toolkit"]):
    node = new_node(gpu_node(gpu=gpu), gpus={**READY_DRIVER, "toolkit": toolkit})
    node.add_layer(cache.debian_layer(["python3-grpcio"]))
    node.copy(LAB / "harness/rival_plugin.py", "/opt/rival_plugin.py")
    return node


def boot_for_a_second_plugin(new_node, **options):
    node = make_for_a_second_plugin(new_node, sliced(3), **options)
    node.boot().wait_status()
    return node


def start_plugin(node, *arguments):
    node.run(["systemd-run", "--unit=rival", "--property=Restart=on-failure", "python3",
              "/opt/rival_plugin.py", *arguments])


def test_external_invites_nvidias_plugin_and_is_ready_only_with_one(new_node):
    node = make_for_a_second_plugin(new_node, {"devicePlugin": "external"}).boot()
    node.wait_status("booting")
    node.wait_ready()
    assert "no-device-plugin" in views.wait_reason(node, "Installing")["doctor"].text
    assert labels(node)["gpu.present"] == "true" and node.allocatable() == 0
    assert "gpuboot" not in node.output("ls /var/lib/kubelet/device-plugins")
    pod = node.pod(env={"NVIDIA_VISIBLE_DEVICES": "all"}).wait_running()
    assert pod.gpu_nodes() == ["nvidia0"]
    start_plugin(node, "nvidia-gpu.sock", "nvidia.com/gpu", node.gpus.uuids[0])
    views.wait_reason(node, "Ready")
    node.run("systemctl stop rival")
    views.wait_reason(node, "Installing")


@pytest.mark.slow
def test_efas_plugin_runs_beside_it(new_node):
    node = boot_for_a_second_plugin(new_node)
    pod = node.pod(gpus=1).wait_running()
    node.gpus.replace_hardware()
    container = pod.container()
    node.reboot().wait_status()
    start_plugin(node, "aws-efa-device-plugin.sock", "vpc.amazonaws.com/efa", "rdmap0")
    pod.wait_restarted(container).delete()
    node.pod(gpus=1, resource="vpc.amazonaws.com/efa").wait_running()
    node.run(f"systemctl restart {SERVE}")
    assert node.pod(gpus=1).wait_running().gpu_nodes() == ["nvidia0"]
    assert not node.exists("/var/lib/gpuboot/yielded.json")


@pytest.mark.parametrize("socket_name, toolkit", [
    ("nvidia-gpu.sock", "1.19.1"), pytest.param("other.sock", "1.17.8", marks=pytest.mark.slow)])
def test_a_second_plugin_is_yielded_to_for_good(new_node, socket_name, toolkit):
    node = boot_for_a_second_plugin(new_node, toolkit=toolkit)
    start_plugin(node, socket_name, "nvidia.com/gpu", *(f"{node.gpus.uuids[0]}::{n}" for n in (3, 4)))
    assert "time-slicing, 3 replicas" in node.wait_event("DevicePluginYielded")
    wait_until(lambda: not node.exists("/run/gpuboot/yielding"), "the hand-over")
    assert node.pod(env={"NVIDIA_VISIBLE_DEVICES": "all"}).wait_running().gpu_nodes() == ["nvidia0"]
    for unit in (None, SERVE, "kubelet"):
        if unit:
            node.run(f"systemctl restart {unit}")
        node.wait_allocatable(2)
        wait_until(lambda: socket_name in node.output("ls /var/lib/kubelet/device-plugins"))
        pod = node.pod(gpus=1).wait_running()
        assert pod.exec("echo $FROM") == "rival"
        pod.delete()
    assert "gpuboot" not in node.output("ls /var/lib/kubelet/device-plugins")


def test_a_yield_ends_mps_for_good(new_node):
    node = make_for_a_second_plugin(new_node, sliced(2, "mps"))
    node.boot().wait_status()
    start_plugin(node, "nvidia-gpu.sock", "nvidia.com/gpu", node.gpus.uuids[0])
    node.wait_event("DevicePluginYielded")
    wait_until(lambda: not node.exists("/run/gpuboot/yielding"), "the hand-over")
    assert "nvidia-cuda-mps-control" not in node.gpus.daemons()
    node.reboot().wait_status("booting")
    assert "nvidia-cuda-mps-control" not in node.gpus.daemons()
