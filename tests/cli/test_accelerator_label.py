"""The label that makes the cluster autoscaler wait for nvidia.com/gpu."""
import json

import pytest

from documents import gpu_node, said

LABEL = "k8s.amazonaws.com/accelerator"
SLICED = {"mode": "time-slicing", "replicas": 2}
LAYOUTS = pytest.mark.parametrize("gpu, is_plain", [
    ({}, True),
    ({"sharing": SLICED}, True),
    ({"mig": {"profile": "1g.10gb"}}, True),
    ({"mig": {"profile": "1g.10gb", "strategy": "mixed"}}, False),
    ({"sharing": {**SLICED, "renameByDefault": True}}, False),
    ({"sharing": {**SLICED, "renameByDefault": True}, "devicePlugin": "external"}, False)])
TYPE = ("--instance-type", "p5.4xlarge")
GROUP = ("launch-template", "--format", "group", "--subnet", "subnet-0a")


@LAYOUTS
def test_only_a_node_with_that_resource_registers_with_it(render, gpu, is_plain):
    root = render(gpu_node(gpu=gpu), *TYPE)
    assert (LABEL in (root / "etc/eks/kubelet/environment").read_text()) == is_plain


@LAYOUTS
def test_only_a_group_with_that_resource_promises_it(gpuboot, gpu, is_plain):
    def generate(*options):
        return gpuboot("generate", *options, *TYPE, "-", input=gpu_node(gpu=gpu)).stdout
    tags = {tag["Key"].removeprefix("k8s.io/cluster-autoscaler/node-template/"): tag["Value"]
            for tag in json.loads(generate(*GROUP))["Tags"]}
    assert (f"label/{LABEL}" in tags) == (tags["resources/nvidia.com/gpu"] != "0") == is_plain
    assert (LABEL in generate(*GROUP, "--managed", "--role", "arn:aws:iam::1:role/r")) == is_plain
    assert is_plain or LABEL not in generate("karpenter")


@LAYOUTS
def test_a_users_own_label_is_kept_with_a_warning(check, gpuboot, gpu, is_plain):
    document = gpu_node(gpu=gpu, kubelet={"labels": {LABEL: "mine"}})
    assert ("waits for nvidia.com/gpu" in said(check(document), "warning")) != is_plain
    pool = gpuboot("generate", "karpenter", *TYPE, "-", input=document)
    assert f"{LABEL}: mine" in pool.stdout and ("waits for nvidia.com/gpu" in pool.stderr) != is_plain
