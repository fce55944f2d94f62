"""`devicePlugin: dra` and `none`, as `check` and `generate` take them."""
import pytest
import yaml

from documents import gpu_node, node_class

SHARES = "karpenter.k8s.aws/nvidia-consumable-capacity"
THREE = {"mode": "time-slicing", "replicas": 3}


def document(plugin="dra", pool={}, **gpu):
    return gpu_node(gpu={"devicePlugin": plugin, **gpu}, pool={"instanceTypes": ["p4d.24xlarge"], **pool})


@pytest.mark.parametrize("text, kubelet, status, words", [
    (document(), "1.33.4", 2, "DRA needs Kubernetes 1.34 or later"), (document(), "1.34.0", 0, None),
    (document(sharing=THREE), "1.35.1", 0, "DRAConsumableCapacity"),
    (document(sharing=THREE), "1.36.0", 0, None),
    (document(sharing={**THREE, "renameByDefault": True}), "1.36.0", 0, "no resource is renamed"),
    (document("none", sharing=THREE), "1.34.0", 0, "consumableShares"),
    (gpu_node(gpu={"devicePlugin": "none"}, models=[{"name": "a", "source": "hf://a/b"}]), "1.34.0", 0,
     "hostPath")])
def test_check_says_what_the_cluster_cannot_do(gpuboot, text, kubelet, status, words):
    result = gpuboot("check", "--kubelet-version", kubelet, "-", input=text, status=status)
    assert words in result.stderr if words else result.stderr == ""


def test_generate_cluster_has_the_classes_only_for_gpuboots_driver(gpuboot):
    for plugin, names in (("dra", ["nvidia", "gpu.nvidia.com", "mig.nvidia.com"]), ("none", ["nvidia"])):
        objects = yaml.safe_load_all(gpuboot("generate", "cluster", "-", input=document(plugin)).stdout)
        assert [each["metadata"]["name"] for each in objects] == names


def test_karpenter_is_told_of_shares_by_an_annotation_and_gets_no_overlay(gpuboot):
    result = gpuboot("generate", "karpenter", "-", input=document(sharing=THREE))
    pool, made = yaml.safe_load_all(result.stdout)
    assert made["metadata"]["annotations"] == {SHARES: "3"} and "settings.enableDRA=true" in result.stderr
    assert "accelerator" not in str(pool)
    assert gpuboot("generate", "karpenter", "-", input=result.stdout).stdout == result.stdout

    own = node_class(userData=gpu_node(gpu={"devicePlugin": "dra", "sharing": THREE}))
    edited = gpuboot("generate", "karpenter", "-", input=own).stdout
    assert yaml.safe_load(edited)["metadata"]["annotations"] == {SHARES: "3"}
    whole = edited.replace("time-slicing", "none").replace("replicas: 3", "replicas: 1")
    assert SHARES not in gpuboot("generate", "karpenter", "-", input=whole).stdout


def test_what_cannot_scale_from_zero_is_warned_of(gpuboot):
    mig = gpuboot("generate", "karpenter", "-", input=document(mig={"profile": "1g.5gb"}))
    assert "launches no node for a MIG device" in mig.stderr
    for size in (0, 1):
        result = gpuboot("generate", "eksctl", "--region", "us-west-2", "-",
                         input=document(pool={"minSize": size}))
        assert ("cannot scale this group from zero" in result.stderr) == (size == 0)
        tags = yaml.safe_load(result.stdout)["managedNodeGroups" if "managedNodeGroups" in result.stdout
                                             else "nodeGroups"][0]["tags"]
        assert tags["k8s.io/cluster-autoscaler/node-template/resources/nvidia.com/gpu"] == "0"
        assert "accelerator" not in result.stdout
