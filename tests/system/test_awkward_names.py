"""Awkward text that only a node sees: from IMDS, from a real shell, and on its way to others."""
import pytest

from harness import gpu_node, wait_until
from harness.userdata import one_word

TEXTS = ['a"b', "a'b", "a\nb", "a$(touch /run/ran)b", "a%nb", "a\\b"]
EVERYTHING = "".join(TEXTS)
INIT = ["gpuboot", "init", "--config", "/run/node.yaml", "--config", "/etc/gpuboot/config.d"]
BOOTSTRAP = "/etc/eks/bootstrap.sh"


@pytest.fixture
def node(new_node):
    node = new_node(None, gpuboot="present", instance_type="m5.large").boot()
    node.run("gpuboot install --no-start")
    yield node
    assert not node.exists("/run/ran")


def init(node, **spec):
    node.write("/run/node.yaml", gpu_node(**spec))
    return node.run(INIT, check=False)


def test_a_label_from_imds_is_refused_unless_it_can_reach_the_node(node):
    labels = {"team": {"imds": "tags/instance/team"}}
    for text in (*TEXTS, "a,other=b", "a --v=9"):
        node.metadata["tags/instance/team"] = text
        result = init(node, kubelet={"labels": labels})
        assert result.returncode == 2 and "cannot be the value of the label" in result.stderr, text
    assert not node.exists("/etc/eks/kubelet/environment")
    node.metadata["tags/instance/team"] = "A_b-c.1\n"
    assert init(node, kubelet={"labels": labels}).returncode == 0
    assert node.object()["metadata"]["labels"]["team"] == "A_b-c.1"


def test_bootstrap_refuses_a_label_a_taint_or_a_name_in_one_console_line(node):
    for text in TEXTS:
        for arguments in ([text], ["demo", "--enable-local-outpost", "true", "--cluster-id", text],
                          *(["demo", "--kubelet-extra-args", one_word(flag)] for flag in (
                              f"--hostname-override={text}", f"--node-labels=a={text}",
                              f"--register-with-taints=a={text}:NoSchedule"))):
            result = node.run([BOOTSTRAP, *arguments], check=False)
            assert result.returncode == 2 and text.replace("\n", " ") in result.stderr, arguments
    wait_until(lambda: node.console().count("gpuboot: FAILED config: ") == 5 * len(TEXTS))
    assert all("; " in line for line in node.console().splitlines() if "gpuboot: FAILED" in line)
    assert not node.exists("/var/lib/kubelet/kubeconfig")


def test_a_node_name_is_read_as_the_kubelet_reads_it(node):
    flag = one_word(f"--hostname-override= {node.name.upper()} ")
    assert init(node, kubelet={"flags": [flag]}).returncode == 0
    assert node.condition("GpuNodeReady")["status"] == "True"


def test_hook_and_stack_names_reach_aws_as_typed(lab, node):
    word = "a$(id)%41%n&Status=x+;"
    node.metadata["autoscaling/target-lifecycle-state"] = "InService"
    assert init(node, report={"lifecycleHook": {"name": word, "group": EVERYTHING},
                              "cloudFormation": {"stack": word, "resource": word}}).returncode == 0
    hook, = lab.aws.parameters_of(node, "CompleteLifecycleAction")
    signal, = lab.aws.parameters_of(node, "SignalResource")
    assert (hook["LifecycleHookName"], hook["AutoScalingGroupName"]) == (word, EVERYTHING)
    assert (signal["StackName"], signal["LogicalResourceId"], signal["Status"]) == (word, word, "SUCCESS")
