"""What a node tells besides its condition, and what it does when its userData changes."""
import json
import re
import subprocess
from xml.etree import ElementTree

import pytest

from gpusim import READY_DRIVER
from harness import cache, gpu_node, wait_until

REPORT = {"cloudFormation": {"stack": "my-stack", "resource": "Nodes"},
          "lifecycleHook": {"name": "joined"}}
LIFECYCLE = "autoscaling/target-lifecycle-state"


def sliced(replicas, **kubelet):
    return gpu_node(gpu={"sharing": {"mode": "time-slicing", "replicas": replicas}},
                    kubelet=kubelet, report=REPORT)


def results(lab, node):
    return ([each["LifecycleActionResult"]
             for each in lab.aws.parameters_of(node, "CompleteLifecycleAction")],
            [each["Status"] for each in lab.aws.parameters_of(node, "SignalResource")])


@pytest.fixture(scope="module")
def node(new_module_node):
    node = new_module_node(sliced(2, labels={"old": "1", "team": "a"}), gpus=READY_DRIVER)
    node.metadata[LIFECYCLE] = "InService"
    node.boot().wait_status()
    return node


def test_the_hook_and_the_stack_hear_of_success(lab, node):
    wait_until(lambda: results(lab, node) == (["CONTINUE"], ["SUCCESS"]), "both signals")
    assert lab.aws.parameters_of(node, "SignalResource") == [{
        "Version": "2010-05-15", "StackName": "my-stack", "LogicalResourceId": "Nodes",
        "UniqueId": node.instance_id, "Status": "SUCCESS"}]
    hook, = lab.aws.parameters_of(node, "CompleteLifecycleAction")
    assert (hook["AutoScalingGroupName"], hook["LifecycleHookName"]) == ("lab-group", "joined")


def test_the_timeline_is_on_the_node_in_the_metrics_and_in_a_picture(node):
    line = wait_until(lambda: node.object()["metadata"]["annotations"].get("gpuboot/timeline"))
    assert re.search(r"kubelet \d+\.\d\d\+\d+\.\d\d\*", line)
    metrics = node.read("/run/gpuboot/gpuboot.prom").splitlines()
    assert {'gpuboot_ready{reason="Ready"} 1', 'gpuboot_gpu_healthy{gpu="0"} 1'} <= set(metrics)
    picture = ElementTree.fromstring(node.output("gpuboot status --svg"))
    assert "kubelet" in "".join(picture.itertext())
    critical = [step["name"] for step in node.status()["steps"] if step.get("critical")]
    assert (critical[0], critical[-1]) == ("config", "ready")
    entries = node.output("journalctl -o json -u gpuboot GPUBOOT_STEP=kubelet").splitlines()
    assert any("done in" in json.loads(entry)["MESSAGE"] for entry in entries)


def test_the_version_is_on_the_node_in_the_status_the_metrics_and_the_fleet(lab, node):
    version = node.output("gpuboot --version").split()[1]
    assert node.object()["metadata"]["labels"]["gpuboot/version"] == node.status()[
        "gpubootVersion"] == version
    metrics = node.read("/run/gpuboot/gpuboot.prom")
    assert f'gpuboot_build_info{{version="{version}"}} 1\n' in metrics
    subprocess.run([cache.promtool(), "check", "metrics"], input=metrics, text=True, check=True)
    node.wait_ready()
    fleet = json.loads(subprocess.check_output([lab.gpuboot, "fleet", "--json"], text=True,
                                               input=lab.kubectl("get", "node", node.name, "-o", "json")))
    assert (fleet["versions"], fleet["ready"], fleet["slowest"][0]["name"]) == ({version: 1}, 1, node.name)


def test_new_user_data_changes_labels_but_no_taint_and_no_sharing_under_a_pod(lab, node):
    node.pod(gpus=1).wait_running()
    node.user_data = sliced(4, labels={"team": "b"}, taints=["new=1:NoSchedule"])
    node.reboot().wait_status()
    labels = node.wait_ready()["metadata"]["labels"]
    assert (labels["team"], "old" in labels) == ("b", False)
    assert "new=1:NoSchedule" in node.wait_event("TaintsNotApplied")
    assert node.wait_event("SharingNotChanged") and node.allocatable() == 2
    assert results(lab, node)[1] == ["SUCCESS"]


def test_a_damaged_record_is_rebuilt(node):
    node.run("for record in /var/lib/gpuboot/*.json; do echo '{\"vers' >$record; done")
    node.reboot().wait_status()
    assert json.loads(node.read("/var/lib/gpuboot/joined.json"))["instanceId"] == node.instance_id


def test_the_hook_and_the_stack_hear_of_failure(lab, new_node):
    node = new_node(sliced(2), gpus={**READY_DRIVER, "faults": ["gpu-missing"]})
    node.metadata[LIFECYCLE] = "InService"
    node.boot().wait_failure("driver")
    wait_until(lambda: results(lab, node) == (["ABANDON"], ["FAILURE"]), "both signals")


def test_a_warm_instance_is_prepared_and_joins_once_in_service(lab, new_node):
    node = new_node(gpu_node(gpu={}, report={"lifecycleHook": {"name": "joined"}}), gpus={})
    node.metadata[LIFECYCLE] = "Warmed:Stopped"
    node.boot()
    wait_until(lambda: results(lab, node)[0] == ["CONTINUE"], "the hook of the warm pool")
    assert node.exists("/usr/bin/nvidia-smi") and not node.object()

    node.stop()
    node.metadata[LIFECYCLE] = "InService"
    node.boot().wait_status()
    wait_until(lambda: results(lab, node)[0] == ["CONTINUE"] * 2, "the hook of the launch")
    assert "installing" not in node.journal("gpuboot")
