"""The main job: from userData to a Ready node that runs pods."""
import json

import pytest

from gpusim import READY_DRIVER
from harness import gpu_node, mime, node_config
from harness.userdata import one_word

IMAGE = "docker.io/tensorflow/tensorflow:2.12.0-gpu"
UNITS = ("containerd", "kubelet", "gpuboot-serve")


def files(node):
    """Every file that a boot may write, with the time of its last change."""
    return set(node.output("find /etc /usr/local /var/lib/gpuboot /var/lib/kubelet/kubeconfig "
                           "-xdev ! -type d -printf '%p@%C@\\n'").split())


def starts(node):
    return node.output(["systemctl", "show", "--property=InvocationID", *UNITS])


@pytest.fixture(scope="module")
def example(lab, new_module_node, repository):
    """The example userData, on an image with no driver."""
    lab.registry.add(IMAGE)
    node = new_module_node((repository / "cloud-init/example.yaml").read_text(), gpus={}).boot()
    node.wait_status()
    return node


def test_the_example_gives_a_ready_gpu_node(example):
    node = example.wait_ready()
    assert node["metadata"]["labels"]["nvidia.com/gpu"] == "true"
    assert node["metadata"]["labels"]["k8s.amazonaws.com/accelerator"] == "nvidia-tesla-t4"
    assert example.taints() == ["nvidia.com/gpu=true:NoSchedule"]
    assert node["status"]["capacity"]["pods"] == "110"
    assert example.condition("GpuNodeReady")["status"] == "True"
    assert IMAGE in example.images()
    assert "Ready" in {event["reason"] for event in example.events()}
    assert example.output("systemctl is-active gpuboot") == "active"


def test_a_missing_driver_and_toolkit_come_from_apt(example):
    assert example.gpus.loaded() == ("580.95.05", "proprietary", "NVreg_EnableGpuFirmware=0")
    assert example.gpus.daemons() == {"nvidia-persistenced"}
    assert example.output("dpkg-query -W -f '${Version}' nvidia-container-toolkit") == "1.19.1-1"
    assert example.output("readlink -f /dev/char/195:0") == "/dev/nvidia0"


def test_a_pod_gets_the_pid_limit(example):
    assert example.pod(image=IMAGE).wait_running().pids_limit() == "32768"


def test_status_shows_each_step_and_where_each_value_came_from(example):
    status = example.status()
    assert {step["state"] for step in status["steps"]} == {"done", "skipped"}
    assert all(0 < step["startMs"] <= step["endMs"] for step in status["steps"])
    assert status["origins"]["spec.kubelet.maxPods"] == {"source": "user-data", "line": 10}
    assert ["kubelet.maxPods", "110", "user-data,", "line", "10"] in map(
        str.split, example.output("gpuboot status").splitlines())


def test_a_second_init_and_a_reboot_change_nothing(example):
    before, started = files(example), starts(example)
    example.run("gpuboot init")
    assert files(example) == before
    assert starts(example) == started

    example.reboot().wait_status()
    example.wait_ready()
    assert files(example) == before
    assert "restarting" not in example.journal("gpuboot")
    assert "installing" not in example.journal("gpuboot")


def test_invalid_input_leaves_a_running_node_untouched(example):
    before, started = files(example), starts(example)
    example.write("/run/bad.yaml", gpu_node(kubelet={"maxPod": 5}))
    result = example.run("gpuboot init --config /run/bad.yaml", check=False)
    assert (result.returncode, files(example), starts(example)) == (2, before, started)
    assert example.status()["state"] == "ready"


def test_invalid_user_data_exits_2_names_the_line_and_writes_nothing(new_node):
    node = new_node(gpu_node(kubelet={"maxPods": "many"}), gpuboot="present").boot()
    node.run("mkdir /var/lib/gpuboot; touch /var/lib/kubelet/kubeconfig")
    before = files(node)
    result = node.run("gpuboot init", check=False)
    assert result.returncode == 2
    assert "line 7" in result.stderr
    assert "line 7" in node.wait_console("gpuboot: FAILED config: ")
    assert files(node) == before
    assert node.run("systemctl is-active containerd kubelet", check=False).returncode != 0


def test_the_node_joins_while_a_pull_is_stalled(lab, new_node):
    name = "registry.example/stalled/model:1"
    lab.registry.add(name)
    gate = lab.registry.stall(name)
    node = new_node(gpu_node(gpu={}, images=[name]), gpus=READY_DRIVER).boot()
    gate.wait_reached()
    assert "nvidia.com/gpu" not in node.wait_ready()["status"]["capacity"]
    assert node.wait_condition("GpuNodeReady", "False")["reason"] == "PullingImages"
    assert node.wait_step("images", "running")

    waiting = node.pod(gpus=1)
    assert "nvidia.com/gpu" in waiting.wait_unschedulable()
    node.pod().wait_running()
    assert waiting.phase() == "Pending"
    gate.release()
    waiting.wait_running()
    node.wait_status()


def test_taints_from_a_gpu_node_a_flag_and_karpenter_all_reach_the_node(lab, new_node):
    node = new_node(mime(
        gpu_node(kubelet={"taints": ["field=a:NoSchedule"], "labels": {
            "example.com/zone": {"imds": "placement/availability-zone-id"}}}),
        node_config(kubelet={"flags": ["--register-with-taints=flag=b:PreferNoSchedule"]}),
        node_config(cluster=lab.cluster.details(), kubelet={
            "config": {"registerWithTaints": [
                {"key": "karpenter.sh/unregistered", "effect": "NoExecute"}]},
            "flags": ['--node-labels="karpenter.sh/nodepool=gpu"']})), instance_type="m5.large")
    node.boot().wait_status()
    assert node.taints() == ["field=a:NoSchedule", "flag=b:PreferNoSchedule",
                             "karpenter.sh/unregistered:NoExecute"]
    labels = node.object()["metadata"]["labels"]
    assert (labels["example.com/zone"], labels["karpenter.sh/nodepool"]) == ("usw2-az1", "gpu")
    assert "DescribeCluster" not in lab.aws.actions_of(node)


def test_a_script_can_install_gpuboot_and_wait_for_it(new_node):
    script = "#!/bin/sh -e\ngpuboot install\ngpuboot status --wait --json >/var/tmp/status\n"
    node = new_node(mime(script, gpu_node()), gpuboot="present").boot()
    assert node.wait_cloud_init() == []
    assert json.loads(node.read("/var/tmp/status"))["state"] == "ready"
    node.wait_ready()


def test_what_a_script_hands_to_init_is_kept_for_the_next_boot(new_node):
    node = new_node(f"""#!/bin/sh -e
cat >/run/node.yaml <<'END'
{gpu_node(kubelet={"maxPods": 21})}END
gpuboot install --no-start
gpuboot init --config /run/node.yaml --config /etc/gpuboot/config.d
""", gpuboot="present").boot()
    assert node.wait_cloud_init() == []
    node.reboot().wait_status()
    assert node.wait_ready()["status"]["capacity"]["pods"] == "21"


def test_config_d_is_read_though_it_came_after_nodeadms_call_or_else_is_named(new_node):
    node = new_node("#!/bin/sh\n", gpuboot="present").boot()
    node.write("/root/node.yaml", gpu_node())
    node.run("mv /etc/gpuboot/config.d /root/lab.d; ln -s /usr/bin/gpuboot /root/nodeadm;"
             "/root/nodeadm init -c file:///root/node.yaml -c file:///root/lab.d")
    node.write("/etc/gpuboot/config.d/team.yaml", gpu_node(kubelet={"labels": {"team": "a"}}))
    assert "is not applied" not in node.run("gpuboot init").stderr
    assert node.object()["metadata"]["labels"]["team"] == "a"
    node.run("gpuboot init --config /root/node.yaml --config /root/lab.d")
    assert "/etc/gpuboot/config.d/team.yaml is not applied" in node.run("gpuboot init").stderr


@pytest.mark.parametrize("start", ["gpuboot init --config /run/node.yaml --config /etc/gpuboot/config.d",
                                   '/etc/eks/bootstrap.sh demo --kubelet-extra-args "$(cat /run/flag)"'])
def test_a_flag_reaches_the_kubelet_as_typed(new_node, start):
    value = """/tmp/a b $(touch /run/ran) `id` $HOME 100%n \\ 'c' "d";"""
    flag = f"--volume-plugin-dir={one_word(value)}"
    node = new_node(None, gpuboot="present", instance_type="m5.large").boot()
    node.write("/run/node.yaml", gpu_node(kubelet={"flags": [flag]}))
    node.write("/run/flag", flag)
    node.run(f"gpuboot install --no-start && {start}")
    node.wait_ready()
    pid = node.output("systemctl show --value -p MainPID kubelet")
    assert f"--volume-plugin-dir={value}" in node.read(f"/proc/{pid}/cmdline").split("\0")
    assert not node.exists("/run/ran")
