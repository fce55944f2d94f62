"""What `serve` keeps true after the boot: its children, the host's daemons, its own end and its state."""
import json

import pytest

from gpusim import READY_DRIVER
from harness import gpu_node, mime, released, views, wait_until
from marks import slow

SERVE = "gpuboot-serve"
EDIT = "/etc/gpuboot/config.d/90-edit.yaml"
MPS = {"sharing": {"mode": "mps", "replicas": 2}}


def boot(make_node, user_data):
    node = make_node(user_data, gpus=READY_DRIVER).boot()
    node.wait_status()
    node.wait_ready()
    return node


def main_pid(node):
    return node.output(f"systemctl show --value -p MainPID {SERVE}")


def assert_a_gpu_pod_starts(node):
    wait_until(lambda: node.exists("/run/gpuboot/plugin-listed"), "the kubelet to list the GPUs")
    pod = node.pod(gpus=1).wait_running()
    assert pod.gpu_nodes() == ["nvidia0"]
    pod.delete()


@pytest.fixture(scope="module")
def node(new_module_node):
    return boot(new_module_node, gpu_node(gpu=MPS, kubelet={"labels": {"team": "a"}}))


def test_a_background_image_comes_though_it_is_added_later_and_its_puller_is_killed(lab, node):
    image = "registry.example/added/in-the-background:1"
    lab.registry.add(image)
    gate = lab.registry.stall(image)
    node.write(EDIT, gpu_node(images=[{"name": image, "policy": "background"}]))
    node.run("gpuboot init")
    gate.wait_reached()
    node.run("pkill -KILL -f '^[^ ]+ pull-background$'")
    gate.release()
    wait_until(lambda: image in node.images(), "the image")
    assert "the background puller died of signal 9" in node.journal(SERVE)


def test_init_tries_a_failed_background_image_again(lab, node):
    image = "registry.example/pushed/too-late:1"
    node.write(EDIT, gpu_node(images=[{"name": image, "policy": "background"}]))
    node.run("gpuboot init")
    wait_until(lambda: image in views.of_condition(node).text, "the pull to fail")
    lab.registry.add(image)
    node.run("gpuboot init")
    wait_until(lambda: image in node.images(), "the image")


def test_the_boots_timeline_outlasts_a_second_init(node):
    def times():
        return [(step["name"], step.get("startMs"), step.get("endMs")) for step in node.status()["steps"]]
    before = times()
    node.run("gpuboot init")
    assert times() == before and before[1][2]


def test_warnings_of_one_reason_stand_side_by_side_and_go_with_their_cause(node):
    def warnings():
        found = json.loads(node.run("gpuboot doctor --json", check=False).stdout)["diagnostics"]
        return [each["message"] for each in found if each["code"] == "ImageNeedsNewerCuda"]
    images = [f"registry.example/future/{name}:1" for name in "ab"]
    for image in images:
        node.lab.registry.add(image, env=["NVIDIA_REQUIRE_CUDA=cuda>=99.0"])
    for wanted in (images, images[:1], []):
        node.write(EDIT, gpu_node(images=wanted))
        node.run("gpuboot init")
        wait_until(lambda: sorted(each.split()[0] for each in warnings()) == wanted, "the warnings")


def test_pods_start_without_the_persistence_daemons_socket_and_get_it_once_it_is_back(node):
    socket = "/run/nvidia-persistenced/socket"
    for command, is_mounted in (("stop", False), ("start", True)):
        node.run(f"systemctl {command} nvidia-persistenced")
        wait_until(lambda: (socket in node.output("cat /run/cdi/gpuboot.json")) == is_mounted, "the spec")
        pod = node.pod(gpus=1).wait_running()
        assert (socket in pod.exec("cat /proc/mounts")) == is_mounted
        pod.delete()
    views.wait_reason(node, "Ready")


@pytest.mark.parametrize("unit", [slow("gpuboot-mps"), SERVE])
def test_a_stopped_service_is_named_until_it_runs(node, unit):
    node.run(f"systemctl stop {unit}")
    assert f"{unit}.service is not running" in views.wait_reason(node, "PodsCannotStart")["status"].text
    node.run(f"systemctl start {unit}")
    views.wait_reason(node, "Ready")
    assert_a_gpu_pod_starts(node)


@pytest.mark.parametrize("unit", ["containerd", slow("kubelet")])
def test_a_daemon_that_hangs_is_named_until_it_answers(node, unit):
    node.run(f"systemctl kill --kill-whom=main --signal=STOP {unit}")
    message = node.wait_condition("GpuNodeReady", "False")["message"]
    node.run(f"systemctl kill --kill-whom=main --signal=CONT {unit}")
    assert f"{unit}.service runs, but does not answer" in message
    views.wait_reason(node, "Ready")


@pytest.mark.parametrize("name", ["nvidia0", "nvidia-uvm"])
@pytest.mark.slow
def test_a_device_file_that_is_gone_is_named_and_init_makes_it_again(node, name):
    node.run(f"rm /dev/{name}")
    assert f"/dev/{name} is gone" in views.wait_reason(node, "PodsCannotStart")["status"].text
    node.wait_allocatable(0)
    node.run("gpuboot init")
    views.wait_reason(node, "Ready")
    assert_a_gpu_pod_starts(node)


def test_a_restart_does_not_show_on_the_node(node):
    before = node.condition("GpuNodeReady")
    for unit in (SERVE, "kubelet", "containerd"):
        node.run(f"systemctl restart {unit}")
    assert_a_gpu_pod_starts(node)
    assert node.condition("GpuNodeReady")["lastTransitionTime"] == before["lastTransitionTime"]


@pytest.mark.slow
def test_the_unit_ends_a_change_that_has_failed_by_hand(node):
    node.gpus.switch_on("version-mismatch")
    node.write(EDIT, gpu_node(gpu={"sharing": {"replicas": 3}}))
    node.run("! gpuboot init")
    wait_until(lambda: "FAILED" in node.journal("gpuboot"), "the unit's first try")
    node.gpus.switch_off("version-mismatch")
    views.wait_reason(node, "Ready")
    node.wait_allocatable(3)


def test_the_unit_ends_a_change_of_sharing_that_a_full_run_has_cut_short(node):
    node.run("mount -o remount,size=64M /run; ! cat /dev/zero >/run/filler")
    node.write(EDIT, gpu_node(gpu={"sharing": {"replicas": 4}}))
    node.run("! gpuboot init && rm /run/filler")
    node.wait_allocatable(4)
    views.wait_reason(node, "Ready")


@pytest.mark.slow
def test_the_watchdog_replaces_a_serve_that_hangs(node):
    hung = main_pid(node)
    node.run(f"systemctl kill --kill-whom=main --signal=STOP {SERVE}")
    wait_until(lambda: main_pid(node) not in (hung, "0"), "another serve")
    node.run(f"systemctl start {SERVE}")
    assert_a_gpu_pod_starts(node)


def test_a_later_releases_record_is_neither_misread_nor_overwritten(node):
    path = "/var/lib/gpuboot/device-ids.json"
    later = json.dumps({"version": 99, "instanceId": node.instance_id, "record": "in another form"})
    node.run(f"cp -a /var/lib/gpuboot /var/lib/saved; cat >{path}; systemctl restart {SERVE}", input=later)
    assert node.wait_condition("GpuNodeReady", "False")["reason"] == "InstallFailed"
    for command in ("status", "doctor", "init"):
        result = node.run(["gpuboot", command], check=False)
        assert result.returncode != 0 and f"{path} has format version 99" in result.stdout + result.stderr
    assert node.read(path) == later
    node.run(f"rm {path}; cp -a /var/lib/saved/. /var/lib/gpuboot; gpuboot init")
    views.wait_reason(node, "Ready")


def test_uninstall_leaves_nothing_that_speaks_for_the_gpus(node):
    node.run("gpuboot uninstall")
    metadata = node.object()["metadata"]
    assert node.condition("GpuNodeReady") is None and metadata["labels"]["team"] == "a"
    assert [key for key in (*metadata["labels"], *metadata["annotations"])
            if key.startswith(("nvidia.com/", "gpuboot/"))] == []
    assert "gpuboot-mps" not in node.output("cat /proc/mounts")
    assert "nvidia-cuda-mps-control" not in node.gpus.daemons()
    node.wait_allocatable(0)


def test_the_wait_for_scripts_is_in_the_timeline(new_node):
    node = new_node(mime("#!/bin/sh\nsleep 2\n", gpu_node())).boot()
    steps = node.wait_status()["steps"]
    assert steps[0]["name"] == "scripts" and steps[0]["startMs"] < steps[0]["endMs"] <= steps[1]["startMs"]


def test_what_0_1_0_has_left_in_run_opens_without_a_new_init(new_node, packages):
    old_packages = released.packages("0.1.0")
    if not old_packages:
        pytest.skip("0.1.0 is built from its commit, which this copy of the source lacks")
    node = new_node(gpu_node(gpu={}), instance_type="g4dn.12xlarge", gpus=READY_DRIVER, gpuboot="never")
    node.add_mount(old_packages, "/mnt/old")
    node.add_mount(packages, "/mnt/new")
    node.boot().run("dpkg -i /mnt/old/*.deb && gpuboot install")
    steps = node.wait_status()["steps"]
    node.wait_ready()
    node.gpus.send_xid(1, 119)
    node.wait_allocatable(3)
    node.run("dpkg -i /mnt/new/*.deb")
    assert "XID 119" in node.status()["message"]
    node.run(f"systemctl restart {SERVE}")
    assert "XID 119" in views.wait_reason(node, "GpuUnhealthy")["status"].text
    assert [each["name"] for each in node.status()["steps"]] == [each["name"] for each in steps]
    assert len(node.pod(gpus=1).wait_running().gpu_nodes()) == 1 and node.allocatable() == 3
