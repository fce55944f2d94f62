"""The image service comes, restarts and goes under a running kubelet, and no pod notices."""
import json
import subprocess

import pytest

from harness import gpu_node, mime, released, wait_until
from harness.released import REPOSITORY
from marks import slow

UNIT = "gpuboot-images"
KUBELET_CONFIG = "/etc/kubernetes/kubelet/config.json"
EDIT = "/etc/gpuboot/config.d/90-edit.yaml"


def run_new_pod(lab, node, puller):
    name = f"registry.example/life/{node.name}:{len(node.pods)}"
    lab.registry.add(name)
    pod = node.pod(image=name).wait_running()
    assert (f"{name} is present" in node.journal(UNIT)) == (puller == "gpuboot")
    return pod


def serving_node(lab, new_node, user_data=gpu_node(podPulls="gpuboot"), **options):
    node = new_node(user_data, **options).boot()
    node.wait_status()
    pod = run_new_pod(lab, node, "gpuboot")
    return node, pod, pod.container()


def assert_given_back(lab, node, pod, container):
    wait_until(lambda: not node.output("find /etc/systemd /run -maxdepth 3 -name '*gpuboot-images*'"),
               "the service's files to go")
    assert node.run(f"systemctl is-active {UNIT}.socket {UNIT}", check=False).returncode
    run_new_pod(lab, node, "containerd")
    assert pod.container() == container
    # The kubelet has stopped before the service that it needs.
    journal = node.journal()
    assert journal.rindex("Stopped kubelet.service") < journal.rindex(f"Closed {UNIT}.socket")


@pytest.mark.parametrize("layout", ["nodeadm", "after nodeadm", slow("bootstrap.sh")])
def test_it_is_switched_off_and_on_again(lab, new_node, layout):
    script = {"bootstrapScript": {"useMaxPods": True}} if layout == "bootstrap.sh" else {}
    node, pod, container = serving_node(lab, new_node, gpu_node(podPulls="gpuboot", **script))
    if layout == "after nodeadm":
        # An edit of the file is then carried over, as what differs from nodeadm's version.
        node.write(f"/run/gpuboot/originals{KUBELET_CONFIG}", "{}")
        node.write("/run/eks/nodeadm/config.json", "{}")
        node.write(KUBELET_CONFIG, json.dumps({**json.loads(node.read(KUBELET_CONFIG)), "maxPods": 33}))
        node.run("gpuboot init")
    assert "restarting" not in node.run("gpuboot init").stderr
    node.write(EDIT, gpu_node(podPulls="containerd"))
    node.run("gpuboot init")
    assert_given_back(lab, node, pod, container)
    assert "restarting" not in node.run("gpuboot init").stderr
    node.remove(EDIT)
    node.run("gpuboot init")
    run_new_pod(lab, node, "gpuboot")
    node.run(f"systemctl start {UNIT}-off && gpuboot init")
    run_new_pod(lab, node, "gpuboot")


def test_a_restart_an_upgrade_and_a_reboot_break_no_pod(lab, new_node):
    node, pod, container = serving_node(lab, new_node)
    node.run(f"for n in $(seq 20); do systemctl restart {UNIT} || exit; done; systemctl stop {UNIT}")
    run_new_pod(lab, node, "gpuboot")
    node.run("cp /usr/bin/gpuboot /usr/bin/new && mv /usr/bin/new /usr/bin/gpuboot")
    assert f"restarting {UNIT}.service" in node.run("gpuboot init").stderr
    node.run(f"systemctl stop kubelet {UNIT}.socket && systemctl start kubelet")
    run_new_pod(lab, node, "gpuboot")
    assert pod.container() == container

    node.reboot().wait_status()
    pod.wait_restarted(container)
    run_new_pod(lab, node, "gpuboot")
    assert node.output("systemctl show --value -p NRestarts kubelet") == "0"


@pytest.mark.slow
def test_a_service_that_stays_down_shows_on_the_node(lab, new_node):
    node, _, _ = serving_node(lab, new_node)
    node.run(f"systemctl stop {UNIT}.socket")
    assert f"{UNIT}.service is not running" in node.wait_condition("GpuNodeReady", "False")["message"]
    node.run(f"systemctl start {UNIT}")
    node.wait_condition("GpuNodeReady")


def test_uninstall_takes_the_endpoint_away_first(lab, new_node):
    node, pod, container = serving_node(lab, new_node)
    node.run("gpuboot uninstall")
    assert_given_back(lab, node, pod, container)


@pytest.mark.parametrize("way", ["package", "by hand", "deleted"])
def test_a_release_without_the_service_leaves_the_kubelet_working(lab, new_node, tmp_path, way):
    old_packages = released.packages("0.1.0")
    if not old_packages:
        pytest.skip("this copy of the source has no history")
    node, pod, container = serving_node(lab, new_node, mime(gpu_node(podPulls="gpuboot")), cloud_init=False)
    subprocess.run(["dpkg-deb", "-x", next(old_packages.glob("*.deb")), tmp_path], check=True)
    node.copy(tmp_path / "usr/bin/gpuboot", "/usr/bin/old")
    if way == "deleted":
        # The kubelet's token comes from that executable too, and is good for some minutes yet.
        node.run(f"mv /usr/bin/gpuboot /usr/bin/gone; systemctl kill {UNIT}")
        wait_until(lambda: not node.exists("/run/gpuboot-images"), "the service to be given up")
    node.run("mv /usr/bin/old /usr/bin/gpuboot")
    if way == "package":
        node.copy(REPOSITORY / "agent/package/after-replacement", "/run/after-replacement")
        node.run("sh /run/after-replacement")
    elif way == "by hand":
        node.run(f"systemctl kill {UNIT}")
    assert_given_back(lab, node, pod, container)
