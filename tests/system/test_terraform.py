"""The real OpenTofu and AWS provider judge `generate terraform`, and what they render boots."""
import base64
import email
import json
import random
import re
import shutil

import pytest

from gpusim import READY_DRIVER
from harness import gpu_node, mime, terraform, upstream
from harness.launchers import as_managed_node_group, generate, serve_tarball, tarball_of_the_build

GPU_TAINT = "nvidia.com/gpu=true:NoSchedule"
AMI = "ami-0123456789abcdef0"
TAKE_OVER = ["--url", "s3://b/${k}.tar.gz", "--sha256", "0" * 64]
TRAINING = ["--instance-type", "p5.48xlarge", "--efa", "--capacity-reservation", "cr-0123456789abcdef0",
            "--tag", 'Team=%{ml} "a\\b"', "--tag", "for=${x}", "--tag", "Name=trainer"]
RESERVED = ["--capacity-type", "reserved", "--placement-group", "ring ${a}", *TRAINING]
BLOCK = ["--capacity-type", "capacity-block", *TRAINING]
AWKWARD = r"""${HOME} $${HOME} $$${HOME} %{if x} %%{ "quoted" 'single' \n \\ \${a}
EOT
  EOT_
""" + "\ta tab, and $\n"
SCRIPT = f"#!/bin/bash\ncat >/root/awkward <<'END'\n{AWKWARD}END\n"
USER_DATA = mime(SCRIPT, gpu_node(
    gpu={"sharing": {"mode": "time-slicing", "replicas": 2}},
    kubelet={"maxPods": 50, "labels": {"example.com/pool": "inference"}, "taints": [GPU_TAINT]}))

# What the module's _user_data does with the parts.
RENDER_PARTS = """
data "cloudinit_config" "parts" {
  gzip     = false
  boundary = "MIMEBOUNDARY"
  dynamic "part" {
    for_each = local.gpuboot_gpu.cloudinit_pre_nodeadm
    content {
      content      = part.value.content
      content_type = part.value.content_type
    }
  }
}
output "user_data" { value = data.cloudinit_config.parts.rendered }
output "group" { value = local.gpuboot_gpu }
"""


@pytest.fixture(scope="module")
def account(workstation):
    """What moto has for a pool to refer to, by the name of its option."""
    workstation.start_aws()
    aws = workstation.aws
    aws("iam", "create_instance_profile", InstanceProfileName="nodes")
    aws("iam", "create_role", RoleName="nodes", AssumeRolePolicyDocument="{}")
    key = aws("kms", "create_key")["KeyMetadata"]
    aws("kms", "create_alias", AliasName="alias/mine", TargetKeyId=key["KeyId"])
    stock = aws("ec2", "describe_images", Owners=["amazon"])["Images"][0]["ImageId"]
    aws("ssm", "put_parameter", Name="/my/ami", Value=stock, Type="String")
    return {"ami": stock, "volume-kms-key": key["Arn"], "instance-profile": "nodes",
            "subnet": aws("ec2", "describe_subnets")["Subnets"][0]["SubnetId"],
            "security-group": aws("ec2", "describe_security_groups")["SecurityGroups"][0]["GroupId"]}


def given(account, *names):
    return [f"--{name}={account[name]}" for name in names]


def launch_template(lab, *options, input=USER_DATA):
    return generate(lab, "terraform", "--format", "launch-template", *options, "-", input=input)


def node_group(lab, *options, input=USER_DATA):
    return generate(lab, "terraform", *options, "-", input=input)


def request(lab, *options, input=USER_DATA):
    return json.loads(generate(lab, "launch-template", *options, "-", input=input))


def stored(workstation, **selector):
    answer = workstation.aws("ec2", "describe_launch_template_versions", **selector)
    version, = answer["LaunchTemplateVersions"]
    return version["LaunchTemplateData"]


def decoded(text):
    return base64.b64decode(text).decode()


def assert_serves_the_pool(node):
    assert node.boot().wait_cloud_init() == []
    node.wait_status()
    found = node.wait_ready()
    assert node.read("/root/awkward") == AWKWARD
    assert found["status"]["capacity"].items() >= {"nvidia.com/gpu": "2", "pods": "50"}.items()
    assert found["metadata"]["labels"]["example.com/pool"] == "inference"
    assert node.taints() == [GPU_TAINT]


def test_the_aws_provider_takes_both_formats_and_fmt_changes_nothing(lab, workstation, tmp_path):
    variants = [
        [], ["--managed", *TAKE_OVER], ["--kubelet-version", "1.34", "--role", "nodes", *TAKE_OVER],
        ["--ami", AMI, "--instance-profile", "arn:aws:iam::111122223333:instance-profile/nodes",
         "--security-group", "sg-0abc1234", "--capacity-type", "spot", "--volume-kms-key", "alias/mine"],
        ["--ami", "/my/ami", "--security-group", "sg-0abc1234", *RESERVED], ["--managed", *BLOCK]]
    workstation.open(tmp_path, **{
        name: make(lab, "--name", name, *options) for number, options in enumerate(variants)
        for name, make in ((f"{number}-template", launch_template), (f"{number}-group", node_group))})
    assert json.loads(workstation.run(tmp_path, "tofu", "validate", "-json"))["diagnostics"] == []
    workstation.run(tmp_path, "tofu", "fmt", "-check", "-diff")


PIECES = ["$", "$", "%", "%", "{", "{", "}", "~", "${", "%{", "$${", "%%{", "${~", '"', "'", "\\", "\\n",
          "\\u0041", " ", "  ", "\t", "\n", "\n", "\n\n", "\nEOT\n", "\n  EOT_\n", "<<EOT", "#", "/*", "a",
          "for", "null", "="]
ENDS = ["a", "$", "%\n", "\\\n"]
RARE_PIECES = ["\r", "\x01", "\x7f", "\x85", "\u00a0", "\u00e9", "\u2028", "\u4e16", "\U0001f680"]


def parts_of(message):
    """Cut by hand, since Python's parser takes a CR for a line end."""
    return [dict(zip(("content_type", "content"), part.partition("\n\n")[::2]))
            for part in message.removesuffix("\n--//--\n").split("\n--//\nContent-Type: ")[1:]]


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))])
def test_any_text_comes_out_of_opentofu_as_it_went_in(lab, workstation, tmp_path, seed):
    chance = random.Random(seed)

    def text(most):
        pieces = PIECES + (RARE_PIECES if chance.random() < 0.2 else [])
        return "".join(chance.choices(pieces, k=chance.randint(1, most)))

    files, expected = {}, {}
    for number in range(30):
        tags = {f"{text(6)}{index}": text(12) for index in range(15)} | {"for": "", "null": "a"}
        document = json.dumps({"apiVersion": "gpuboot/v1", "kind": "GpuNode", "spec": {
            "cluster": {"name": "demo"}, "pool": {"ami": AMI, "tags": tags}}}, ensure_ascii=False)
        document = re.sub("[\x7f-\xa0\u2028]", lambda found: f"\\u{ord(found[0]):04x}", document)
        user_data = mime(*(f"#!/usr/bin/python3\n{text(60)}{end}" for end in ENDS), document)
        message = decoded(request(lab, input=user_data)["LaunchTemplateData"]["UserData"])
        template = launch_template(lab, "--name", f"t{number}", input=user_data)
        # As a local value, the resource's userData needs no provider.
        files[f"t{number}"] = "{}output \"t{}\" {{\n  value = {}\n}}\n".format(
            template.rpartition('resource "aws')[0], number,
            re.findall(r"\n  user_data += (.*)", template)[-1])
        files[f"g{number}"] = node_group(lab, "--name", f"g{number}", input=user_data) + (
            f'output "g{number}" {{\n  value = local.gpuboot_g{number}\n}}\n')
        expected[number] = message, tags

    outputs = workstation.apply(tmp_path, **files)
    workstation.run(tmp_path, "tofu", "fmt", "-check", "-diff")
    for number, (message, tags) in expected.items():
        assert decoded(outputs[f"t{number}"]) == message
        assert outputs[f"g{number}"]["cloudinit_pre_nodeadm"] == parts_of(message)
        assert outputs[f"g{number}"]["launch_template_tags"] == tags


def test_the_parts_that_opentofu_renders_take_a_stock_ami_over(lab, workstation, new_node, tmp_path):
    url = "https://artifacts.example/terraform.tar.gz"
    tarball, checksum = tarball_of_the_build(lab)
    serve_tarball(lab, url, tarball)
    outputs = workstation.apply(tmp_path, main=RENDER_PARTS,
                                gpu=node_group(lab, "--url", url, "--sha256", checksum))
    group = {"nodegroupName": "gpu", "labels": outputs["group"]["labels"],
             "taints": outputs["group"]["taints"].values()}
    assert_serves_the_pool(new_node(
        as_managed_node_group(lab, group, decoded(outputs["user_data"]), 29), gpuboot="absent",
        nodeadm_units=True, gpus={**READY_DRIVER, "ami": "archive"}))


def is_within(part, whole):
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(is_within(part[key], whole.get(key)) for key in part)
    if isinstance(part, list):
        return len(part) == len(whole or []) and all(map(is_within, part, whole))
    return part == whole


def in_order(data):
    """The provider keeps tags in a map, and does not send an index of 0."""
    for each in data.get("TagSpecifications", []):
        each["Tags"].sort(key=lambda tag: tag["Key"])
    for each in data.get("NetworkInterfaces", []):
        each.setdefault("NetworkCardIndex", 0)
    return data


@pytest.mark.slow
def test_the_provider_makes_the_template_of_the_aws_cli_and_it_boots(
        lab, workstation, account, new_node, tmp_path):
    common = given(account, "instance-profile", "security-group")
    variants = {"plain": [], "spot": ["--capacity-type", "spot"], "reserved": RESERVED, "block": BLOCK}
    workstation.apply(tmp_path, **{
        name: launch_template(lab, "--name", name, "--ami", "/my/ami", "--volume-kms-key", "alias/mine",
                              *common, *options) for name, options in variants.items()})
    for name, options in variants.items():
        wanted = request(lab, "--name", name, *given(account, "ami", "volume-kms-key"), *common, *options)
        data = stored(workstation, LaunchTemplateName=wanted["LaunchTemplateName"])
        assert is_within(in_order(wanted["LaunchTemplateData"]), in_order(data)), data
    assert_serves_the_pool(new_node(decoded(stored(workstation, LaunchTemplateName="demo-plain")["UserData"]),
                                    gpus=READY_DRIVER))


CLUSTER = """
data "aws_subnet" "any" { id = "SUBNET" }
module "eks" {
  source                  = "./eks"
  name                    = "demo"
  kubernetes_version      = "1.34"
  vpc_id                  = data.aws_subnet.any.vpc_id
  subnet_ids              = [data.aws_subnet.any.id]
  enable_irsa             = false
  service_ipv4_cidr       = "10.100.0.0/16"
  dataplane_wait_duration = "0s"
  eks_managed_node_groups = local.groups
}
module "inputs" {
  source                  = "./inputs"
  eks_managed_node_groups = local.groups
}
output "given" { value = local.groups }
output "taken" { value = module.inputs.groups }
output "made" { value = module.eks.eks_managed_node_groups }
"""
LONG_NAME = "the-longest-name-".ljust(36, "x")


@pytest.fixture(scope="module")
def applied(lab, workstation, account, repository, tmp_path_factory):
    """The outputs of the real module, given a node group of each kind."""
    folder = tmp_path_factory.mktemp("module")
    try:
        terraform.eks_module(folder / "eks")
    except upstream.Absent as reason:
        pytest.skip(str(reason))
    (folder / "inputs").mkdir()
    shutil.copy(folder / "eks/variables.tf", folder / "inputs")
    (folder / "inputs/outputs.tf").write_text('output "groups" { value = var.eks_managed_node_groups }\n')
    variants = {
        "gpu": TAKE_OVER, "a": ["--ami", "/my/ami", "--capacity-type", "spot", "--role", "nodes"],
        LONG_NAME: [*given(account, "ami", "subnet", "security-group"), "--volume-kms-key", "alias/mine"],
        "block": [*given(account, "ami", "security-group"), *BLOCK],
        "reserved": [*given(account, "ami", "security-group"), *RESERVED]}
    files = {name: node_group(lab, "--name", name, *options) for name, options in variants.items()}
    lines = "".join(re.search(r"#   (.*\n)", text)[1] for text in files.values())
    # The guide's longer example wins, and so spares the module a parameter that moto lacks.
    examples = re.findall(r"(?s)```hcl\neks_managed_node_groups = (.*?)\n```",
                          (repository / "docs/terraform.md").read_text())
    return workstation.apply(
        folder, **files, main=CLUSTER.replace("SUBNET", account["subnet"]),
        groups=f"locals {{\n  groups = merge({{\n{lines}}}, {', '.join(examples)})\n}}\n")


def made(workstation, applied, name):
    """The node group and its template, as AWS has them."""
    outputs = applied["made"][name]
    group = workstation.aws("eks", "describe_nodegroup", clusterName="demo",
                            nodegroupName=outputs["node_group_id"].partition(":")[2])["nodegroup"]
    return group, stored(workstation, LaunchTemplateId=outputs["launch_template_id"])


@pytest.mark.slow
def test_the_module_knows_every_input(applied):
    """Terraform drops an attribute that a variable's type lacks, and says nothing."""
    assert len(applied["given"]) == 5 and is_within(applied["given"], applied["taken"])
    assert not is_within({"gpu": {"user_data": "x"}}, applied["taken"])


@pytest.mark.slow
def test_the_module_leaves_a_stock_ami_to_eks(workstation, applied):
    group, data = made(workstation, applied, "gpu")
    assert group["amiType"] == "AL2023_x86_64_NVIDIA" and "ImageId" not in data
    assert group["scalingConfig"] == {"minSize": 0, "maxSize": 10, "desiredSize": 0}
    assert group["taints"] == [{"key": "nvidia.com/gpu", "value": "true", "effect": "NO_SCHEDULE"}]
    assert group["labels"]["example.com/pool"] == "inference"
    assert group["tags"]["k8s.io/cluster-autoscaler/node-template/resources/nvidia.com/gpu"] == "2"
    assert [part.get_payload() for part in email.message_from_string(decoded(data["UserData"])).get_payload()
            ] == [part["content"] for part in applied["given"]["gpu"]["cloudinit_pre_nodeadm"]]
    role = applied["made"]["gpu"]["iam_role_name"]
    policy, = workstation.aws("iam", "list_role_policies", RoleName=role)["PolicyNames"]
    statement, = workstation.aws("iam", "get_role_policy", RoleName=role,
                                 PolicyName=policy)["PolicyDocument"]["Statement"]
    assert (statement["Action"], statement["Resource"]) == ("s3:GetObject", "arn:aws:s3:::b/${k}.tar.gz")


@pytest.mark.slow
@pytest.mark.parametrize("name, options, capacity", [("block", BLOCK, "CAPACITY_BLOCK"),
                                                     ("reserved", RESERVED, "ON_DEMAND")])
def test_the_module_makes_a_pool_for_training(lab, workstation, account, applied, name, options, capacity):
    group, data = made(workstation, applied, name)
    wanted = request(lab, "--managed", *given(account, "ami"), *options)["LaunchTemplateData"]
    tags = {each["ResourceType"]: each["Tags"] for each in data["TagSpecifications"]}
    for each in wanted.pop("TagSpecifications"):
        assert all(tag in tags[each["ResourceType"]] for tag in each["Tags"])
    del wanted["UserData"]
    assert is_within(wanted, in_order(data)), data
    assert group["capacityType"] == capacity and len(data["NetworkInterfaces"]) == 32
    own = applied["made"][name]["security_group_id"]
    assert all({own, account["security-group"]} < set(each["Groups"]) for each in data["NetworkInterfaces"])
    found, = workstation.aws("ec2", "describe_security_groups", GroupIds=[own])["SecurityGroups"]
    for direction in ("IpPermissions", "IpPermissionsEgress"):
        assert [(rule["IpProtocol"], pair["GroupId"]) for rule in found[direction]
                for pair in rule["UserIdGroupPairs"]] == [("-1", own)]


@pytest.mark.slow
def test_the_modules_user_data_boots_a_baked_ami(lab, workstation, account, applied, new_node):
    group, data = made(workstation, applied, "a")
    assert (data["ImageId"], group["capacityType"]) == (account["ami"], "SPOT")
    assert group["nodeRole"].endswith(":role/nodes")
    user_data = decoded(data["UserData"])
    for field, value in lab.cluster.details().items():
        user_data, count = re.subn(rf"(?s)(.*\n    {field}: )[^\n]*", rf"\g<1>{value}", user_data)
        assert count == 1
    node = new_node(user_data, gpus=READY_DRIVER)
    assert_serves_the_pool(node)
    assert "DescribeCluster" not in lab.aws.actions_of(node)
