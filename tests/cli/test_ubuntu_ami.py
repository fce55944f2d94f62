"""`check` and `generate` on input that is for Ubuntu's EKS AMI."""
import json

import pytest

from documents import gpu_node, mime, said

SSM = "/aws/service/canonical/ubuntu/{}/24.04/1.31/stable/current/amd64/hvm/ebs-gp3/ami-id"
REFUSAL = "for Ubuntu's EKS AMI, which gpuboot cannot boot"


def node_class(**spec):
    return json.dumps({"apiVersion": "karpenter.k8s.aws/v1beta1", "kind": "EC2NodeClass",
                       "spec": {"userData": gpu_node(), **spec}})


def script(text):
    return mime(gpu_node(), f"#!/bin/bash\n{text}\n")


@pytest.mark.parametrize("user_data", [
    node_class(amiFamily="Ubuntu"),
    node_class(amiFamily="Custom", amiSelectorTerms=[{"ssmParameter": SSM.format("eks-pro")}]),
    node_class(amiFamily="AL2", amiSelectorTerms=[{"name": "ubuntu-eks/k8s_1.31/images/*"}]),
    json.dumps({"LaunchTemplateData": {"ImageId": f"resolve:ssm:{SSM.format('eks')}",
                                       "UserData": gpu_node()}}),
    gpu_node(pool={"ami": SSM.format("eks")}),
    script('flags=("max-pods=9")\nsudo snap set kubelet-eks "${flags[@]}"'),
    mime(gpu_node(), "#cloud-config\nruncmd: [[snap, start, kubelet-eks]]\n")],
    ids=["family", "parameter", "name", "template", "pool", "script", "runcmd"])
def test_check_refuses_it_and_names_the_line(check, user_data):
    report = check(user_data)
    error, = (each for each in report["diagnostics"] if each["severity"] == "error")
    assert error["code"] == "snap-kubelet" and error["line"] > 0
    assert REFUSAL in error["message"] and "Amazon Linux 2023" in error["fix"]


@pytest.mark.parametrize("user_data", [
    node_class(amiFamily="Ubuntu", amiSelectorTerms=[{"id": "ami-0abc"}]),
    script("if grep -q Ubuntu /etc/os-release; then snap set kubelet-eks max-pods=9; fi")],
    ids=["own-ami", "conditional"])
def test_check_only_warns_where_the_ami_may_be_another(check, user_data):
    report = check(user_data)
    assert report["valid"] and REFUSAL in said(report, "warning")


@pytest.mark.parametrize("user_data", [
    gpu_node(pool={"ami": SSM.format("server")}),
    script("# snap set kubelet-eks a=b\nsnap remove kubelet-eks\nsnap start amazon-ssm-agent")],
    ids=["plain-ubuntu", "other-snap-commands"])
def test_check_says_nothing_of_other_uses_of_ubuntu(check, user_data):
    report = check(user_data)
    assert report["valid"] and REFUSAL not in said(report, "warning")


@pytest.mark.parametrize("kind", ["karpenter", "launch-template"])
def test_generate_writes_no_pool_for_it(gpuboot, kind):
    result = gpuboot("generate", kind, "--ami", SSM.format("eks"), "-", input=gpu_node(), status=2)
    assert result.stdout == "" and REFUSAL in result.stderr and "--ami" in result.stderr


def test_a_pool_can_move_away_from_it(gpuboot):
    old = node_class(amiFamily="Ubuntu")
    assert "amiFamily: AL2023" in gpuboot("generate", "karpenter", "-", input=old).stdout
    assert "kind: GpuNode" in gpuboot("convert", "-", input=old).stdout
