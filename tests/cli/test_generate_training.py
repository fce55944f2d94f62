"""Pools for training and the root device, in each format of `generate launch-template`."""
import json
import re

import pytest
import yaml

from documents import gpu_node
from harness import upstream

RESOURCES = "k8s.io/cluster-autoscaler/node-template/resources/"
EFA = f"{RESOURCES}vpc.amazonaws.com/efa"
GROUP = ["--subnet", "subnet-0a", "--role", "arn:aws:iam::111122223333:role/nodes"]
STOCK = ["--url", "https://a.example/g.tar.gz", "--sha256", "ab" * 32]
BLOCK = {"capacityType": "capacity-block", "capacityReservation": "cr-0abc", "instanceTypes": ["p5.48xlarge"]}
RESERVED = {**BLOCK, "capacityType": "reserved"}


@pytest.fixture(scope="module")
def generate(gpuboot):
    return lambda pool, *options, **more: gpuboot(
        "generate", "launch-template", *options, "-", input=gpu_node(gpu={}, pool=pool), **more)


@pytest.fixture(scope="module")
def template(generate):
    return lambda pool, *options: json.loads(generate(pool, *options).stdout)["LaunchTemplateData"]


@pytest.fixture(scope="module")
def group(generate):
    return lambda pool, *options: json.loads(generate(pool, "--format", "group", *GROUP, *options).stdout)


@pytest.fixture(scope="module")
def stack(generate):
    def run(pool, *options):
        resources = yaml.safe_load(generate(pool, "--format", "cloudformation", *options).stdout)["Resources"]
        return (resources["LaunchTemplate"]["Properties"]["LaunchTemplateData"],
                resources["Nodes"]["Properties"])
    return run


def by_key(tags):
    assert len({tag["Key"] for tag in tags}) == len(tags)
    return {tag["Key"]: tag["Value"] for tag in tags}


def only(cards, device):
    return [(card, device, "efa-only") for card in cards]


@pytest.mark.parametrize("instance_type, expected", [
    ("g6.8xlarge", [(0, 0, "efa")]),
    ("g6e.24xlarge", [(0, 0, "efa"), (1, 1, "efa-only")]),
    ("p4d.24xlarge", [(0, 0, "efa"), *only(range(1, 4), 1)]),
    ("p5.48xlarge", [(0, 0, "efa"), *only(range(1, 32), 1)]),
    ("p5en.48xlarge", [(0, 0, "efa"), *only(range(1, 16), 1)]),
    ("p6-b200.48xlarge", [(0, 0, "efa"), *only(range(1, 8), 1)]),
    ("p6-b300.48xlarge", [(0, 0, "interface"), *only(range(1, 17), 0)]),
    ("p6e-gb200.36xlarge", [(0, 0, "interface"), *only(range(1, 17, 2), 0)])])
def test_each_efa_is_on_its_card_with_the_security_groups(template, group, instance_type, expected):
    pool = {"efa": True, "instanceTypes": [instance_type], "securityGroups": ["sg-0a", "sg-0b"]}
    data = template(pool)
    interfaces = data["NetworkInterfaces"]
    assert [(each["NetworkCardIndex"], each["DeviceIndex"], each["InterfaceType"])
            for each in interfaces] == expected
    assert all(each["Groups"] == ["sg-0a", "sg-0b"] and each["DeleteOnTermination"] for each in interfaces)
    assert "SecurityGroupIds" not in data
    count = str(sum(kind != "interface" for *_, kind in expected))
    assert by_key(group(pool)["Tags"])[EFA] == group(pool, "--managed")["tags"][EFA] == count


def test_the_efa_counts_are_those_of_karpenters_reference(generate, repository):
    try:
        reference = upstream.path("karpenter-instance-types.md").read_text()
    except upstream.Absent as reason:
        pytest.skip(str(reason))
    known = re.findall(r'\{"([\w.-]+)", &models', (repository / "agent/catalog/gpu_types.c").read_text())
    sections = dict(re.findall(r"(?ms)^### `(.*?)`(.*?)(?=^##+ `|\Z)", reference))
    types = [name for name in known if name in sections]
    assert len(types) > 60
    for name in types:
        count = re.search(r"vpc.amazonaws.com/efa\|(\d+)", sections[name])
        result = generate({"efa": True, "instanceTypes": [name]}, status=0 if count else 2)
        assert result.stdout.count('"InterfaceType": "efa') == (int(count[1]) if count else 0), name


@pytest.mark.parametrize("options", [[], ["--managed"]])
def test_efas_are_never_left_without_a_security_group(generate, stack, options):
    pool = {"efa": True, "instanceTypes": ["p4d.24xlarge", "p4de.24xlarge"]}
    assert "has no security group" in generate(pool, *options).stderr
    data, _ = stack(pool, *options)
    assert [each["Groups"] for each in data["NetworkInterfaces"]] == [{"Ref": "SecurityGroups"}] * 4
    assert "SecurityGroupIds" not in data


def test_a_pool_without_those_fields_has_none_of_this(template, group):
    pool = {"instanceTypes": ["p5.48xlarge"], "securityGroups": ["sg-0a"]}
    assert set(template(pool, "--managed")) == {
        "SecurityGroupIds", "BlockDeviceMappings", "MetadataOptions", "UserData"}
    assert EFA not in by_key(group(pool)["Tags"])


@pytest.mark.parametrize("options", [[], ["--managed"]])
def test_a_reservation_and_its_placement_group(template, stack, options):
    pool = {**RESERVED, "placementGroup": "rack 1"}
    for data in (template(pool, *options), stack(pool, *options)[0]):
        assert data["CapacityReservationSpecification"] == {
            "CapacityReservationTarget": {"CapacityReservationId": "cr-0abc"}}
        assert data["Placement"] == {"GroupName": "rack 1"} and "InstanceMarketOptions" not in data


def test_a_capacity_block_has_its_type_in_the_template_alone(template, group, stack):
    stack_data, stack_group = stack(BLOCK, "--managed")
    for data in (template(BLOCK), template(BLOCK, "--managed"), stack_data):
        assert data["InstanceMarketOptions"] == {"MarketType": "capacity-block"}
        assert data["InstanceType"] == "p5.48xlarge"
    managed = group(BLOCK, "--managed")
    assert managed["capacityType"] == stack_group["CapacityType"] == "CAPACITY_BLOCK"
    assert "instanceTypes" not in managed and "InstanceTypes" not in stack_group
    assert "MixedInstancesPolicy" not in group(BLOCK)
    assert group(RESERVED, "--managed")["capacityType"] == "ON_DEMAND"


@pytest.mark.parametrize("options, added", [
    ([], {"kubernetes.io/cluster/demo": "owned"}), (["--managed"], {})])
def test_tags_go_on_instances_and_volumes(template, options, added):
    tags = {"Team": "a.b", "a.b": "", "cost": "007"}
    written = {each["ResourceType"]: by_key(each["Tags"])
               for each in template({"tags": tags}, *options)["TagSpecifications"]}
    assert written == {"instance": {**added, **tags}, "volume": tags}


def test_a_given_tag_beats_the_generated_one(template, group):
    pool = {"tags": {"kubernetes.io/cluster/demo": "shared", f"{RESOURCES}ephemeral-storage": "7000Gi"}}
    assert by_key(template(pool)["TagSpecifications"][0]["Tags"]) == pool["tags"]
    assert by_key(group(pool)["Tags"])[f"{RESOURCES}ephemeral-storage"] == "7000Gi"


def test_a_managed_group_on_the_stock_ami_has_a_warm_pool_and_no_hook(generate, group, stack):
    pool = {"managed": True, "warmPool": 2}
    assert group(pool, *STOCK)["warmPoolConfig"] == {
        "enabled": True, "poolState": "STOPPED", "minSize": 2, "maxGroupPreparedCapacity": 2}
    data, properties = stack(pool, *STOCK)
    assert properties["WarmPoolConfig"]["Enabled"] and "lifecycleHook" not in str(data["UserData"])
    assert "EKS decides when" in generate(pool, *STOCK).stderr


@pytest.mark.parametrize("ami, device", [
    ("/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id", "/dev/sda1"),
    ("/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id",
     "/dev/sda1"),
    ("/aws/service/suse/sles/15-sp6/x86_64/latest", "/dev/sda1"), ("/our/Ubuntu2404/latest", "/dev/sda1"),
    ("/aws/service/debian/release/12/latest/amd64", "/dev/xvda"), ("/our/diskless/latest", "/dev/xvda"),
    ("/our/aisles/latest", "/dev/xvda"), ("ami-0abc", "/dev/xvda")])
def test_the_root_device_follows_the_ami_unless_it_is_given(template, stack, ami, device):
    for data in (template({"ami": ami}), stack({}, "--ami", ami)[0]):
        assert [each["DeviceName"] for each in data["BlockDeviceMappings"]] == [device]
    for given in ("/dev/xvda", "/dev/sda1"):
        mapping, = template({"ami": ami}, "--volume-device", given)["BlockDeviceMappings"]
        assert mapping["DeviceName"] == given


@pytest.mark.parametrize("cause, pool, options", [
    ("a g5.xlarge has no EFA", {"efa": True, "instanceTypes": ["g5.8xlarge", "g5.xlarge"]}, []),
    ("has no EFA", {"efa": True}, ["--format", "group", *GROUP]),
    ("does not know the network cards", {"efa": True, "instanceTypes": ["p9.48xlarge"]}, []),
    ("one set of network", {"efa": True, "instanceTypes": ["p5.48xlarge", "p5en.48xlarge"]}, []),
    ("one set of network", {"efa": True, "instanceTypes": ["p6-b300.48xlarge", "p5en.48xlarge"]}, []),
    ("by a tag", {**RESERVED, "capacityReservation": "team=a"}, []),
    ("names several", {**RESERVED, "instanceTypes": ["p5.48xlarge", "p5e.48xlarge"]}, []),
    ("names none", {"capacityType": "reserved", "capacityReservation": "cr-0abc"}, []),
    ("no reservation is named", {"capacityType": "capacity-block"}, []),
    ("is not reserved", {"capacityReservation": "cr-0abc"}, []),
    ("refuses a placement group", {**BLOCK, "placementGroup": "a"}, []),
    ("instances of a Capacity Block", {**BLOCK, "warmPool": 1}, []),
    ("only on the AMI that EKS picks", {"managed": True, "warmPool": 1, "ami": "ami-0abc"}, []),
    ("made by EKS", {"managed": True, "warmPool": 1}, ["--format", "warm-pool", *STOCK])])
def test_what_could_not_launch_is_refused(generate, cause, pool, options):
    result = generate(pool, *options, status=2)
    assert cause in result.stderr and result.stdout == ""


@pytest.mark.parametrize("words, pool, options", [
    ("one Availability Zone", {**RESERVED, "subnets": ["subnet-0a", "subnet-0b"]}, []),
    ("CloudFormation would change", {"tags": {"a": "{{resolve:ssm:b}}"}}, ["--format", "cloudformation"]),
    ("CloudFormation would change", {"tags": {"é": "a"}}, ["--format", "cloudformation"])])
def test_what_may_go_wrong_is_warned_of(generate, words, pool, options):
    assert words in generate(pool, *options).stderr
