"""The NodeConfig that `generate` writes for nodeadm. The lab has the real nodeadm read it."""
import base64
import email
import json

import pytest
import yaml

from documents import gpu_node, mime, node_config, said, spec_of

TAKE_OVER = ["--url", "https://a.example/gpuboot.tar.gz", "--sha256", "ab" * 32]
CLUSTER = {"name": "demo", "apiServerEndpoint": "https://a.example", "cidr": "10.100.0.0/16",
           "certificateAuthority": base64.b64encode(b"-----BEGIN CERTIFICATE-----\n").decode()}
PROXY = {"HTTPS_PROXY": "http://proxy.example:3128", "no_proxy": ".internal"}
SETS_A_PROXY = "#!/bin/sh\necho https_proxy=http://proxy.example >>/etc/environment\n"
LOGIN = '[plugins."io.containerd.grpc.v1.cri".registry.configs.a.auth]\npassword = "s3cret"\n'


def with_variables(variables, **spec):
    return gpu_node(instance={"environment": {"default": variables}}, **spec)


def user_data_in(kind, text):
    if kind == "karpenter":
        return list(yaml.safe_load_all(text))[1]["spec"]["userData"]
    if kind == "launch-template":
        return base64.b64decode(json.loads(text)["LaunchTemplateData"]["UserData"]).decode()
    return text


@pytest.fixture
def for_nodeadm(gpuboot):
    """Gives the spec of the NodeConfig or None, and the warnings. Insists that a second pass agrees."""
    def run(document, kind="userdata", options=TAKE_OVER):
        result = gpuboot("generate", kind, *options, "-", input=document)
        written = user_data_in(kind, result.stdout)
        for again in (options, []):
            assert user_data_in(kind, gpuboot("generate", kind, *again, "-", input=written).stdout) == written
        specs = [yaml.safe_load(part.get_payload())["spec"]
                 for part in email.message_from_string(written).get_payload()
                 if part.get_content_type() == "application/node.eks.aws"]
        return specs[0] if specs else None, result.stderr
    return run


@pytest.mark.parametrize("kind", ["userdata", "karpenter", "launch-template"])
def test_nodeadm_learns_how_to_get_past_ec2(for_nodeadm, kind):
    instance = {"environment": {"default": PROXY}, "network": {"nameservers": ["10.0.0.2"]}}
    assert for_nodeadm(gpu_node(instance=instance), kind)[0]["instance"] == instance
    gates = {"InstanceIdNodeName": True}
    assert for_nodeadm(gpu_node(featureGates=gates), kind)[0]["featureGates"] == gates


@pytest.mark.parametrize("options", [TAKE_OVER, []])
def test_a_node_config_stays_one(for_nodeadm, options):
    spec = {"cluster": CLUSTER, "containerd": {"config": LOGIN, "baseRuntimeSpec": {"a": 1}},
            "instance": {"environment": {"kubelet": {"TOKEN": "1"}}, "localStorage": {"strategy": "RAID0"}},
            "kubelet": {"config": {"podPidsLimit": 9, "clusterDNS": ["10.0.0.2"]},
                        "flags": ["--v=3", "--node-labels=a=b", "--register-with-taints=c=d:NoSchedule"]}}
    assert for_nodeadm(mime(node_config(**spec), gpu_node(gpu={})), options=options) == (spec, "")


@pytest.mark.parametrize("kind", ["userdata", "karpenter", "launch-template"])
def test_the_two_parts_merge_into_what_was_written(gpuboot, check, kind):
    document = mime(
        node_config(cluster=CLUSTER, kubelet={"flags": ['--root-dir="/a b"', "--node-labels=old=1"]},
                    instance={"environment": {"default": {"A": "1", "B": "on"}}}),
        with_variables({**PROXY, "B": "no", "C": "3"}, gpu={}, containerd={"config": LOGIN}, kubelet={
            "maxPods": 20, "labels": {"zone": {"imds": "mac"}, "e": ""}, "taints": ["t:NoExecute"],
            "flags": ["--v=3"]}))
    assert spec_of(check(gpuboot("generate", kind, *TAKE_OVER, "-", input=document).stdout)) == spec_of(
        check(document))


def test_nodeadm_prints_its_part_so_that_gets_no_secret_it_can_do_without(for_nodeadm):
    variables = {"HTTPS_PROXY": "me:s3cret@proxy.example:3128", "LICENCE": "s3cret"}
    spec, warnings = for_nodeadm(with_variables(variables, containerd={"config": LOGIN},
                                                featureGates={"InstanceIdNodeName": True}))
    assert "s3cret" not in json.dumps(spec) and warnings == ""
    spec, warnings = for_nodeadm(with_variables(variables))
    assert list(spec["instance"]["environment"]["default"]) == ["HTTPS_PROXY"]
    assert "serial console" in warnings and "s3cret" not in warnings


@pytest.mark.parametrize("kind, document", [
    ("launch-template", gpu_node()), ("userdata", mime(SETS_A_PROXY, gpu_node()))])
def test_no_node_config_is_added_that_would_only_make_nodeadm_wait(for_nodeadm, kind, document):
    assert for_nodeadm(document, kind)[0] is None


@pytest.mark.parametrize("kind, document, words", [
    ("launch-template", gpu_node(), "uninstall has no way back"),
    ("karpenter", mime(SETS_A_PROXY, gpu_node()), "10 minutes"),
    ("userdata", with_variables({"http_proxy": "http://proxy.example"}), "add 169.254.169.254 to NO_PROXY")])
def test_what_nodeadm_would_trip_over_is_said(for_nodeadm, kind, document, words):
    assert words in for_nodeadm(document, kind)[1]


def test_check_says_that_fast_image_pull_turns_the_puller_off(check, repository):
    report = check((repository / "tests/field-cases/tuned-puller.mime").read_text())
    assert "FastImagePull turns gpuboot's puller off" in said(report, "warning")
    assert check(gpu_node(featureGates={"FastImagePull": False}))["diagnostics"] == []
