"""`generate eksctl`, as eksctl's schema and a stand-in for eksctl read it."""
import json
import subprocess

import jsonschema
import pytest

from documents import gpu_node, mime, node_config, spec_of
from harness import upstream
from harness.eksctl import NodeGroup, Refusal

CLUSTER = {"name": "demo", "apiServerEndpoint": "https://AB12.gr7.eu-west-1.eks.amazonaws.com",
           "certificateAuthority": "QUJD" * 369, "cidr": "10.100.0.0/16"}
ROLE = "arn:aws:iam::111122223333:role/nodes"
PROFILE = "arn:aws:iam::111122223333:instance-profile/nodes"
STOCK = {"takeOver": {"url": "https://a.example/g.tar.gz", "sha256": "ab" * 32}}
BAKED = {"ami": "ami-0abc"}
TRAINING = {"instanceTypes": ["p5.48xlarge"], "efa": True, "subnets": ["subnet-0a"]}
BLOCK = {**TRAINING, "capacityType": "capacity-block", "capacityReservation": "cr-0abc"}
TARGET = {"capacityReservationTarget": {"capacityReservationID": "cr-0abc"}}
TWO_TYPES = ["g5.xlarge", "g6.xlarge"]
DOCUMENT = "/etc/gpuboot/config.d"

# A pool, and what its node group must hold.
POOLS = [
    (BAKED, {"ami": "ami-0abc", "instanceType": "g4dn.xlarge", "disablePodIMDS": True}),
    ({**STOCK, "managed": True, "role": ROLE, "capacityType": "spot", "instanceTypes": TWO_TYPES},
     {"spot": True, "instanceTypes": TWO_TYPES, "iam": {"instanceRoleARN": ROLE}}),
    ({**STOCK, "capacityType": "spot", "instanceProfile": PROFILE},
     {"iam": {"instanceProfileARN": PROFILE},
      "instancesDistribution": {"instanceTypes": ["g4dn.xlarge"], "onDemandPercentageAboveBaseCapacity": 0,
                                "spotAllocationStrategy": "price-capacity-optimized"}}),
    ({**BAKED, "instanceTypes": TWO_TYPES},
     {"instancesDistribution": {"instanceTypes": TWO_TYPES, "onDemandPercentageAboveBaseCapacity": 100}}),
    ({**BAKED, "name": "1", "minSize": 2, "maxSize": 3, "securityGroups": ["sg-0a"], "tags": {"Name": "n"},
      "volume": {"size": "1Ti", "iops": 9000, "throughput": 1000, "device": "/dev/sda1",
                 "kmsKey": "alias/k"}},
     {"name": "1", "minSize": 2, "desiredCapacity": 2, "maxSize": 3, "instanceName": "n",
      "securityGroups": {"attachIDs": ["sg-0a"]},
      "volumeSize": 1024, "volumeIOPS": 9000, "volumeThroughput": 1000,
      "volumeName": "/dev/sda1", "volumeKmsKeyID": "alias/k", "volumeEncrypted": True}),
    ({**BAKED, **BLOCK, "managed": True},
     {"efaEnabled": True, "capacityReservation": TARGET, "subnets": ["subnet-0a"],
      "instanceMarketOptions": {"marketType": "capacity-block"}}),
    ({**BAKED, **BLOCK, "capacityType": "reserved", "placementGroup": "rack"},
     {"efaEnabled": True, "capacityReservation": TARGET, "placement": {"groupName": "rack"}})]


@pytest.fixture(scope="module")
def generate(gpuboot):
    return lambda document, *options, **more: gpuboot(
        "generate", "eksctl", *options, "-", input=document, **more)


@pytest.fixture(scope="module")
def schema():
    try:
        return jsonschema.Draft7Validator(json.loads(upstream.path("eksctl-schema.json").read_text()))
    except upstream.Absent as reason:
        pytest.skip(str(reason))


def node_of(pool):
    return gpu_node(gpu={}, kubelet={"labels": {"y": "1"}, "taints": ["a=b:NoSchedule", "c:NoExecute"]},
                    pool=pool)


def run_as_cloud_init_would(script, folder):
    path = folder / "part-001"
    path.write_text(script.replace(DOCUMENT, str(folder / "config.d")))
    path.chmod(0o700)
    return subprocess.run([path], text=True, capture_output=True, cwd=folder, input="from outside")


@pytest.mark.parametrize("pool, expected", POOLS)
def test_each_setting_of_the_pool_has_its_field(generate, pool, expected):
    group = NodeGroup(generate(node_of(pool)).stdout)
    assert {key: group.fields.get(key) for key in expected} == expected
    assert group.managed == pool.get("managed", False)
    assert ("ami" in group.fields) == ("ami" in pool)


@pytest.mark.parametrize("pool", [pool for pool, _ in POOLS])
def test_eksctls_schema_takes_the_file(generate, schema, pool):
    text = generate(node_of(pool)).stdout
    schema.validate(NodeGroup(text).file)
    assert not schema.is_valid(NodeGroup(text.replace("volumeType: gp3", "volumeType: gp9")).file)


def test_the_stand_in_does_refuse(generate):
    text = generate(gpu_node(pool={**BAKED, **TRAINING})).stdout
    for right, wrong in [("volumeIOPS", "volumeIops"), ("- subnet-0a", "- subnet-0a\n  - subnet-0b"),
                         ("ami-0abc", "/my/ami"), ("demo: owned", 'demo: ""')]:
        with pytest.raises(Refusal):
            NodeGroup(text.replace(right, wrong))


@pytest.mark.parametrize("managed", [False, True])
@pytest.mark.parametrize("ami", [STOCK, BAKED])
def test_the_user_data_that_eksctl_builds_means_what_was_read(generate, check, ami, managed):
    document = mime(
        node_config(containerd={"config": "a = 'é'\n"}, kubelet={"config": {"clusterDNS": ["10.0.0.53"]}},
                    instance={"localStorage": {"strategy": "RAID0", "mountPath": "/mnt/a"}}),
        gpu_node(gpu={"sharing": {"mode": "time-slicing", "replicas": 3}}, images=["example.com/a:1"],
                 kubelet={"labels": {"on": "END"}, "taints": ["a=b:NoSchedule"], "podPidsLimit": 99},
                 pool={**ami, "managed": managed}))
    group = NodeGroup(generate(document).stdout)
    before, after = (spec_of(check(text)) for text in (document, group.user_data(CLUSTER)))
    for section in ("gpu", "images", "containerd", "instance"):
        assert after[section] == before[section]
    assert after["kubelet"]["labels"].items() >= before["kubelet"]["labels"].items()
    for field in ("taints", "podPidsLimit", "config"):
        assert after["kubelet"][field] == before["kubelet"][field]
    assert ("Takes a stock EKS image over" in "".join(group.scripts()[1:2])) == (ami is STOCK)


@pytest.mark.parametrize("text", ["END", "$(touch x) `touch x` \\ ' \" ${A}", "a\nEND\nEND_1\nb", "é"])
def test_the_first_command_writes_the_document_as_it_is(generate, check, tmp_path, text):
    variables = {"environment": {"default": {"A": text.replace("\n", " ")}}}
    document = gpu_node(instance=variables, containerd={"config": f"a = '''\n{text} '''\n"}, pool=BAKED)
    script, = NodeGroup(generate(document).stdout).scripts()
    assert script.isascii() and run_as_cloud_init_would(script, tmp_path).returncode == 0
    written, = (tmp_path / "config.d").iterdir()
    assert written.stat().st_mode & 0o777 == 0o600 and not (tmp_path / "x").exists()
    assert {**spec_of(check(written.read_text())), "pool": BAKED} == spec_of(check(document))


@pytest.mark.parametrize("script", [
    "#!/bin/bash\necho \"$BASH_VERSINFO\" 'a\\b'; cat; exit 3",
    "#!/usr/bin/env bash\nfalse\necho goes on", "#!/bin/bash -eu\necho one\nfalse\necho two",
    "#! /bin/bash -p\necho $-", "#!/bin/sh\ncat <<END\n$(readlink /proc/$$/exe)\nEND\ncat; exit 4",
    "#!/usr/bin/env python3\nimport sys\nprint('END', \"$HOME\", sys.stdin.read())\nsys.exit(5)"])
def test_a_script_does_what_it_would_do_as_a_part(generate, tmp_path, script):
    _, command = NodeGroup(generate(mime(script, gpu_node(pool=BAKED))).stdout).scripts()
    expected, found = (run_as_cloud_init_would(each, tmp_path) for each in (script, command))
    assert expected.stdout
    assert (found.returncode, found.stdout, found.stderr) == (expected.returncode, expected.stdout, "")
    assert [path.name for path in tmp_path.iterdir()] == ["part-001"]


def test_the_file_says_to_leave_nvidias_plugin_out(generate):
    heading = generate(gpu_node(gpu={})).stdout.partition("apiVersion")[0]
    assert "--install-nvidia-plugin=false" in heading and "must not be installed" in heading
    assert "generate device-plugin" in generate(gpu_node(gpu={"devicePlugin": "external"})).stdout


def test_the_autoscaler_learns_of_labels_taints_and_efas(generate):
    prefix = "k8s.io/cluster-autoscaler/node-template/"
    pool = {**BAKED, **TRAINING, "tags": {"team": "a b"}}
    assert NodeGroup(generate(node_of(pool)).stdout).fields["tags"].items() >= {
        "team": "a b", f"{prefix}label/y": "1", f"{prefix}taint/a": "b:NoSchedule",
        f"{prefix}resources/nvidia.com/gpu": "8", f"{prefix}resources/vpc.amazonaws.com/efa": "32"}.items()
    managed = NodeGroup(generate(node_of(pool), "--managed").stdout).fields
    assert managed["labels"]["y"] == "1" and managed["taints"] == [
        {"key": "a", "value": "b", "effect": "NoSchedule"}, {"key": "c", "effect": "NoExecute"}]


@pytest.mark.parametrize("endpoint, options, region", [
    (CLUSTER["apiServerEndpoint"], [], "eu-west-1"), ("https://ab.gr7.us-east-2.api.aws", [], "us-east-2"),
    ("https://AB.yl4.cn-north-1.eks.amazonaws.com.cn", [], "cn-north-1"),
    (CLUSTER["apiServerEndpoint"], ["--region", "us-west-2"], "us-west-2"),
    ("https://a.b.eks.example", [], "YOUR-REGION")])
def test_the_region_is_given_or_in_the_endpoint(generate, endpoint, options, region):
    result = generate(gpu_node(cluster={**CLUSTER, "apiServerEndpoint": endpoint}), *options)
    assert NodeGroup(result.stdout).file["metadata"] == {"name": "demo", "region": region}
    assert ("--region" in result.stderr) == (region == "YOUR-REGION")


def test_the_largest_input_that_is_taken_fits_in_ec2s_limit(generate):
    def attempt(count):
        return generate(mime(*["#!/bin/bash\ntrue"] * count, node_of(STOCK)), status=None)
    fits, too_many = 1, 128
    while too_many - fits > 1:
        middle = (fits + too_many) // 2
        fits, too_many = (middle, too_many) if attempt(middle).returncode == 0 else (fits, middle)
    assert "eksctl would build" in attempt(too_many).stderr
    assert 14000 < len(NodeGroup(attempt(fits).stdout).user_data(CLUSTER)) <= 16384


@pytest.mark.parametrize("cause, document", [
    *[("another of cloud-init's handlers", mime(part, gpu_node())) for part in (
        "#cloud-config\nruncmd: [a]", "#cloud-boothook\necho a")],
    *[("another of cloud-init's handlers", mime("#!/bin/sh\n", gpu_node()).replace("x-shellscript", kind))
      for kind in ("x-shellscript-per-boot", "cloud-boothook")],
    *[(cause, gpu_node(pool=pool)) for cause, pool in [
        ("makes no warm pool", {"warmPool": 1}), ("cannot look up /my/ami", {"ami": "/my/ami"}),
        ("cannot look up al2023@v20260724", {**STOCK, "ami": "al2023@v20260724"}),
        ("by a name such as mine-*", {"ami": "mine-*"}), ("give its ARN", {"role": "nodes"}),
        ("give its ARN", {"instanceProfile": "nodes"}), ("by a tag", {"subnets": ["a=b"]}),
        ("either on-demand or spot", {"capacityType": "any"}),
        ("at most 16000 IOPS", {"volume": {"iops": 20000}}), ("is empty", {"tags": {"a": ""}}),
        ("eksctl's own", {"tags": {"alpha.eksctl.io/nodegroup-name": "a"}}),
        ("has no EFA", {"efa": True}),
        ("several subnets", {**TRAINING, "subnets": ["subnet-0a", "subnet-0b"]}),
        ("network card 0", {**TRAINING, "instanceTypes": ["p6-b300.48xlarge"]}),
        ("a new placement group", BLOCK), ("a new placement group", {**BLOCK, "capacityType": "reserved"})]]],
    ids=lambda value: value[:30])
def test_what_eksctl_cannot_express_is_refused(generate, cause, document):
    result = generate(document, status=2)
    assert cause in result.stderr and result.stdout == ""


@pytest.mark.parametrize("words, spec", [
    ("names no AMI", {}), ("nothing for pool.expireAfter", {"pool": {"expireAfter": "1h"}}),
    ("nothing for report.lifecycleHook", {"report": {"lifecycleHook": {"name": "a"}}}),
    ("nothing for report.cloudFormation", {"report": {"cloudFormation": {"stack": "a", "resource": "b"}}}),
    ("in spite of waitForScripts", {"waitForScripts": False}),
    ("makes its own instance profile", {"pool": {"managed": True, "instanceProfile": PROFILE}}),
    ("cannot fetch gpuboot from S3", {"pool": {"takeOver": {**STOCK["takeOver"], "url": "s3://b/k"}}}),
    ("before its version 0.224", {"pool": STOCK, "kubelet": {"maxPodsExpression": "20"}}),
    ("would spread them", {"pool": {"placementGroup": "a"}}),
    ("does not tolerate a,", {"pool": TRAINING, "kubelet": {"taints": ["a:NoSchedule"]}}),
    ("refuse one of its characters", {"pool": {"tags": {"a": "b,c"}}}),
    ("cannot be empty", {"kubelet": {"labels": {"a": ""}}}),
    ("room for 42", {"pool": {"tags": {f"a{number}": "b" for number in range(40)}}})])
def test_what_may_not_work_is_warned_of(generate, words, spec):
    result = generate(gpu_node(**spec))
    assert words in result.stderr
    NodeGroup(result.stdout)
