"""botocore, moto and cfn-lint judge `generate launch-template`, and what they hand back boots."""
import base64
import json
import re
import secrets

import pytest
import yaml

from gpusim import READY_DRIVER
from harness import gpu_node, wait_until
from harness.aws_judges import Judges
from harness.launchers import as_managed_node_group, generate, tarball_of_the_build

TENSORFLOW = "docker.io/tensorflow/tensorflow:2.12.0-gpu"
GPU_TAINT = "nvidia.com/gpu=true:NoSchedule"
TAG = "k8s.io/cluster-autoscaler/node-template/"
TAKE_OVER = ["--url", "s3://b/k", "--sha256", "0" * 64]
TRAINING = ["--instance-type", "p5.48xlarge", "--efa", "--capacity-reservation", "cr-0123456789abcdef0",
            "--tag", "team=a"]
RESERVED = [*TRAINING, "--capacity-type", "reserved", "--placement-group", "rack"]
BLOCK = [*TRAINING, "--capacity-type", "capacity-block"]


@pytest.fixture(scope="module")
def aws(lab):
    return Judges(lab)


@pytest.fixture(scope="module")
def account(aws):
    """What a launch template can refer to, as options of `generate`."""
    aws.call("iam", "create_instance_profile", InstanceProfileName="nodes")
    subnet = aws.call("ec2", "describe_subnets")["Subnets"][0]["SubnetId"]
    aws.call("eks", "create_cluster", name="demo", roleArn="arn:aws:iam::111122223333:role/eks",
             resourcesVpcConfig={"subnetIds": [subnet]})
    return {"subnet": subnet, "instance-profile": "nodes",
            "security-group": aws.call("ec2", "describe_security_groups")["SecurityGroups"][0]["GroupId"],
            "ami": aws.call("ec2", "describe_images", Owners=["amazon"])["Images"][0]["ImageId"]}


def options_of(values):
    return [f"--{name}={value}" for name, value in values.items()]


def request(lab, form, *arguments, **options):
    return json.loads(generate(lab, "launch-template", "--format", form, *arguments, **options))


def stored_template(aws, **selector):
    version, = aws.call("ec2", "describe_launch_template_versions", **selector)["LaunchTemplateVersions"]
    return version["LaunchTemplateData"]


def user_data_of(data):
    return base64.b64decode(data["UserData"]).decode()


def capacity_by_tags(tags):
    return {key.removeprefix(f"{TAG}resources/"): value for key, value in tags.items()
            if key.startswith((f"{TAG}resources/nvidia.com", f"{TAG}resources/pods"))}


@pytest.mark.parametrize("options", [
    [], ["--capacity-type", "spot", "--volume-kms-key", "alias/mine"],
    ["--instance-type", "g5.xlarge,g6.xlarge", "--capacity-type", "spot"], RESERVED, BLOCK])
def test_moto_takes_the_template_and_its_group(lab, aws, account, options):
    name = f"pool-{secrets.token_hex(4)}"
    arguments = [*options_of(account), "--name", name, *options, "-"]
    aws.call("ec2", "create_launch_template", **request(lab, "json", *arguments, input=gpu_node()))
    aws.call("autoscaling", "create_auto_scaling_group",
             **request(lab, "group", *arguments, input=gpu_node()))
    data = stored_template(aws, LaunchTemplateName=f"demo-{name}")
    assert data["MetadataOptions"]["HttpTokens"] == "required"
    assert data["BlockDeviceMappings"][0]["Ebs"]["Encrypted"] is True
    assert aws.call("autoscaling", "describe_auto_scaling_groups",
                    AutoScalingGroupNames=[f"demo-{name}"])["AutoScalingGroups"]


@pytest.mark.parametrize("options, expected", [
    (BLOCK, {"capacityType": "CAPACITY_BLOCK"}), (RESERVED, {"instanceTypes": ["p5.48xlarge"]}),
    (["--warm-pool", "1"], {"capacityType": "ON_DEMAND"})])
def test_moto_takes_a_managed_node_group(lab, aws, account, options, expected):
    arguments = ["--managed", "--subnet", account["subnet"], "--security-group", account["security-group"],
                 "--role", "arn:aws:iam::111122223333:role/nodes", "--name", f"pool-{secrets.token_hex(4)}",
                 *TAKE_OVER, *options, "-"]
    aws.call("ec2", "create_launch_template", **request(lab, "json", *arguments, input=gpu_node()))
    group = aws.call("eks", "create_nodegroup", **request(lab, "group", *arguments, input=gpu_node()))
    assert group["nodegroup"].items() >= expected.items()


@pytest.mark.parametrize("spec, options", [
    ({}, RESERVED), ({}, [*BLOCK, "--managed"]),
    ({}, []), ({}, ["--managed"]), ({}, ["--managed", "--role", "nodes", *TAKE_OVER]),
    ({}, ["--role", "nodes", "--kubelet-version", "1.34", *TAKE_OVER]),
    ({}, ["--instance-type", "g5.xlarge,g6.xlarge", "--capacity-type", "spot", "--ami", "/my/ami"]),
    ({"report": {"cloudFormation": {"stack": "s", "resource": "Mine"}},
      "instance": {"environment": {"default": {"A": "{{resolve:ssm:x}} ${B} \u00e9"}}}},
     ["--min-size", "1", "--warm-pool", "1"])])
def test_cfn_lint_finds_nothing_in_the_stack(lab, aws, spec, options):
    assert aws.lint(generate(lab, "launch-template", "--format", "cloudformation", *options, "-",
                             input=gpu_node(gpu={}, **spec))) == []


def test_the_judges_do_find_mistakes(lab, aws):
    stack = generate(lab, "launch-template", "--format", "cloudformation", "-", input=gpu_node())
    assert "Encrypt" in str(aws.lint(stack.replace("Encrypted:", "Encrypt:")))
    with pytest.raises(AssertionError, match="Unknown parameter"):
        aws.call("ec2", "create_launch_template", LaunchTemplateName="x", LaunchTemplateData={"Ami": ""})


def test_the_user_data_of_a_stack_boots(lab, aws, account, new_node, repository):
    lab.registry.add(TENSORFLOW)
    stack = generate(lab, "launch-template", "--format", "cloudformation", *options_of(account),
                     repository / "cloud-init/teaching-lab.yaml")
    assert aws.lint(stack) == []
    aws.call("cloudformation", "create_stack", StackName="lab", TemplateBody=stack)
    properties = {name: each["Properties"] for name, each in yaml.safe_load(stack)["Resources"].items()}
    tags = {tag["Key"]: tag["Value"] for tag in properties["Nodes"]["Tags"]}

    node = new_node(properties["LaunchTemplate"]["LaunchTemplateData"]["UserData"]["Fn::Base64"],
                    gpus=READY_DRIVER).boot()
    node.wait_status()
    found = node.wait_ready()
    assert capacity_by_tags(tags) == {"nvidia.com/gpu": "3", "pods": "110"}
    assert found["status"]["capacity"].items() >= capacity_by_tags(tags).items()
    promised = {key.removeprefix(f"{TAG}label/"): value for key, value in tags.items() if "/label/" in key}
    assert "k8s.amazonaws.com/accelerator" in promised
    assert found["metadata"]["labels"].items() >= promised.items()
    assert node.taints() == [f"nvidia.com/gpu={tags[f'{TAG}taint/nvidia.com/gpu']}"]


def test_the_managed_node_group_boots(lab, aws, account, new_node, repository):
    reference = repository / "cloud-init/managed-node-group.yaml"
    tarball, checksum = tarball_of_the_build(lab)
    lab.web.serve_file(yaml.safe_load(reference.read_text())["spec"]["pool"]["takeOver"]["url"], tarball)
    assert aws.lint(generate(lab, "launch-template", "--format", "cloudformation", reference)) == []
    aws.call("ec2", "create_launch_template", **request(lab, "json", "--sha256", checksum, reference))
    group = aws.call("eks", "create_nodegroup", **request(lab, "group", reference))["nodegroup"]
    data = stored_template(aws, LaunchTemplateName=group["launchTemplate"]["name"])
    assert not {"ImageId", "IamInstanceProfile", "InstanceType"} & set(data)

    node = new_node(as_managed_node_group(lab, group, user_data_of(data), 58), instance_type="g5.xlarge",
                    gpuboot="absent", nodeadm_units=True, gpus={**READY_DRIVER, "ami": "archive"})
    assert node.boot().wait_cloud_init() == []
    node.wait_status()
    found = node.wait_ready()
    assert capacity_by_tags(group["tags"]) == {"nvidia.com/gpu": "2", "pods": "50"}
    assert found["status"]["capacity"].items() >= capacity_by_tags(group["tags"]).items()
    assert found["metadata"]["labels"]["example.com/pool"] == "inference"
    assert node.taints() == [GPU_TAINT]


def actions_in(repository, *policies):
    return {action for name in policies
            for statement in json.loads((repository / f"cloud-init/iam/{name}.json").read_text())["Statement"]
            for action in re.findall(r"[\w-]+:\w+", str(statement["Action"]))}


@pytest.mark.slow
def test_the_warm_pool_prepares_then_joins_with_just_its_policies(lab, aws, account, new_node, repository):
    lab.registry.add(TENSORFLOW)
    reference = repository / "cloud-init/warm-pool.yaml"
    arguments = [*options_of(account), reference]
    assert aws.lint(generate(lab, "launch-template", "--format", "cloudformation", reference)) == []
    aws.call("ec2", "create_launch_template", **request(lab, "json", *arguments))
    group = request(lab, "group", *arguments)
    aws.call("autoscaling", "create_auto_scaling_group", **group)
    aws.call("autoscaling", "put_warm_pool", **request(lab, "warm-pool", *arguments))
    hook, = group["LifecycleHookSpecificationList"]

    def completed():
        return [(each["LifecycleHookName"], each["LifecycleActionResult"])
                for each in lab.aws.parameters_of(node, "CompleteLifecycleAction")]
    node = new_node(user_data_of(stored_template(aws, LaunchTemplateName="demo-warm")), gpus={})
    node.metadata["autoscaling/target-lifecycle-state"] = "Warmed:Stopped"
    node.boot()
    assert wait_until(completed, "the hook") == [(hook["LifecycleHookName"], "CONTINUE")]
    assert not node.object()

    node.stop()
    node.metadata["autoscaling/target-lifecycle-state"] = "InService"
    node.boot().wait_status()
    wait_until(lambda: len(completed()) == 2, "the second hook")
    assert node.allocatable() == 1 and TENSORFLOW in node.images()
    allowed = actions_in(repository, "describe-cluster", "node-name", "lifecycle-hook")
    assert set(lab.aws.actions_of(node)) == {action.partition(":")[2] for action in allowed}


@pytest.mark.slow
def test_a_warm_instance_of_a_managed_group_joins_only_in_service(lab, new_node):
    tarball, checksum = tarball_of_the_build(lab)
    url = "https://artifacts.example/warm.tar.gz"
    lab.web.serve_file(url, tarball)
    arguments = ["--managed", "--warm-pool", "1", "--url", url, "--sha256", checksum,
                 "--subnet", "subnet-0a", "--role", "arn:aws:iam::111122223333:role/nodes", "-"]
    document = gpu_node(gpu={}, kubelet={"taints": [GPU_TAINT]})
    data = request(lab, "json", *arguments, input=document)["LaunchTemplateData"]
    group = request(lab, "group", *arguments, input=document)
    node = new_node(as_managed_node_group(lab, group, user_data_of(data), 29), gpuboot="absent",
                    nodeadm_units=True, gpus=READY_DRIVER)
    node.metadata["autoscaling/target-lifecycle-state"] = "Warmed:Stopped"
    node.boot()
    wait_until(lambda: "waiting in the warm pool" in node.journal("gpuboot"), "the preparation")
    assert not node.object()

    node.run("sync")
    node.stop()
    node.metadata["autoscaling/target-lifecycle-state"] = "InService"
    node.boot().wait_status()
    assert node.allocatable() == 1 and "CompleteLifecycleAction" not in lab.aws.actions_of(node)


def test_the_policies_are_valid_and_have_each_call_that_gpuboot_makes(aws, repository):
    policies = {path.stem: json.loads(path.read_text())
                for path in (repository / "cloud-init/iam").glob("*.json")}
    assert aws.lint(json.dumps({"Resources": {
        name.replace("-", ""): {"Type": "AWS::IAM::ManagedPolicy", "Properties": {"PolicyDocument": policy}}
        for name, policy in policies.items()}})) == []
    source = "".join(path.read_text() for path in (repository / "agent/aws").glob("*.c"))
    called = set(re.findall(r'(?:\.action = |AwsCall call = \{"\w+", )"(\w+)"', source))
    # ECR asks for these itself, when it hands out a login or an image.
    implied = {"BatchGetImage", "GetDownloadUrlForLayer", "GetServiceBearerToken"}
    called |= set(re.findall(r'"x-amz-target:(?:AmazonSSM|secretsmanager)\.(\w+)"', source))
    # A request to S3 names no action, and S3, SSM and Secrets Manager call KMS for the node.
    implied |= {"ListBucket", "GetObject", "PutObject", "Decrypt"}
    assert {action.partition(":")[2] for action in actions_in(repository, *policies)} == called | implied
