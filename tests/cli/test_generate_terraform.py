"""What `generate terraform` refuses and warns of. tests/system/test_terraform.py has OpenTofu judge it."""
import re

import pytest

from documents import gpu_node, mime

TAKE_OVER = ["--url", "https://a.example/gpuboot.tar.gz", "--sha256", "0" * 64]
TEMPLATE = ["--format", "launch-template"]
WHOLE_TEMPLATE = [*TEMPLATE, "--instance-profile", "nodes", "--security-group", "sg-0abc1234"]
SCRIPT = "#!/bin/sh\necho hello\n"


@pytest.fixture
def terraform(gpuboot):
    def run(*options, scripts=(), status=0, **spec):
        return gpuboot("generate", "terraform", *options, "-", input=mime(*scripts, gpu_node(gpu={}, **spec)),
                       status=status)
    return run


def settings(result):
    return dict(re.findall(r"(?m)^ +(\w+) += (.*)", result.stdout))


@pytest.mark.parametrize("options", [
    [], TAKE_OVER, ["--ami", "ami-0abc1234", *TAKE_OVER], ["--security-group", "sg-0abc1234"],
    ["--ami", "/my/ami"], ["--ami", "my-gpu-*"], WHOLE_TEMPLATE, [*WHOLE_TEMPLATE, "--ami", "/my/ami"]])
def test_a_plain_pool_gets_no_warning(terraform, options):
    assert terraform("--instance-type", "g5.xlarge", *options).stderr == ""


@pytest.mark.parametrize("options, image, words", [
    (TAKE_OVER, None, "AL2023_x86_64_NVIDIA"),
    (["--instance-type", "g5g.xlarge"], "data.aws_ami.gpuboot_gpu.id", 'values = ["arm64"]'),
    (["--ami", "ami-0abc1234"], '"ami-0abc1234"', "AL2023_x86_64_NVIDIA"),
    (["--ami", "al2023@v20260724", "--kubelet-version", "1.34", *TAKE_OVER],
     "data.aws_ssm_parameter.gpuboot_gpu.insecure_value", "-nvidia-1.34-v20260724/image_id")])
def test_the_module_adds_the_clusters_details_just_where_eks_does_not(terraform, options, image, words):
    result = terraform(*options)
    assert settings(result).get("ami_id") == image and words in result.stdout
    assert settings(result).get("enable_bootstrap_user_data") == ("true" if image else None)


@pytest.mark.parametrize("options, spec, words", [
    ([], {"pool": {"warmPool": 1}}, "no input for a warm pool"),
    ([], {"report": {"lifecycleHook": {"name": "a"}}}, "no lifecycle hook"),
    (["--name", "a" * 37], {}, "room for 36 characters"),
    (["--ami", "al2023@v20260724", *TAKE_OVER], {}, "--kubelet-version"),
    (["--capacity-type", "any"], {}, "either on-demand or spot"),
    (["--subnet", "a=b"], {}, "only Karpenter"),
    ([*TEMPLATE, "--security-group", "a=b"], {}, "only Karpenter"),
    (["--efa"], {}, "has no EFA"),
    ([], {"scripts": [SCRIPT] * 10}, "keeps the order of only 10"),
    ([], {"scripts": ["#!/bin/sh\ncat <<E\n--MIMEBOUNDARY--\nE\n"]}, "would end this part"),
    ([], {"scripts": [SCRIPT + "#" * 15000]}, "limit of 16 KB")])
def test_what_cannot_be_expressed_is_refused(terraform, options, spec, words):
    result = terraform(*options, status=2, **spec)
    assert words in result.stderr and result.stdout == ""


@pytest.mark.parametrize("options, pool, words", [
    ([], {"managed": False}, "is a managed one"), ([], {"instanceProfile": "a"}, "its own instance profile"),
    ([], {"placementGroup": "a"}, "one Availability Zone"),
    ([], {"cpuLimit": 8}, "pool.cpuLimit is left out"),
    (WHOLE_TEMPLATE, {"expireAfter": "1h"}, "pool.expireAfter is left out"),
    (WHOLE_TEMPLATE, {"maxSize": 3}, "pool.maxSize is left out"),
    (WHOLE_TEMPLATE, {"subnets": ["subnet-0abc1234"]}, "pool.subnets is left out"),
    (WHOLE_TEMPLATE, {"role": "a"}, "pool.role is left out"),
    (WHOLE_TEMPLATE, {"warmPool": 1}, "initial_lifecycle_hook"),
    (WHOLE_TEMPLATE, {"instanceTypes": ["g5.xlarge", "g6.xlarge"]}, "pool.instanceTypes is left out"),
    ([*TEMPLATE, "--managed"], {"capacityType": "spot"}, "pool.capacityType is left out"),
    ([*WHOLE_TEMPLATE, *TAKE_OVER], {}, "names no AMI"), (TEMPLATE, {}, "no instance profile")])
def test_no_field_is_left_out_in_silence(terraform, options, pool, words):
    assert words in terraform(*options, pool=pool).stderr


def test_a_script_can_be_read_in_a_diff(terraform):
    plain = terraform(scripts=['#!/bin/sh\necho "${A}"\n']).stdout
    assert '<<-EOT\n          #!/bin/sh\n          echo "$${A}"\n        EOT\n' in plain
    assert '          "# caf\\u00e9\\n",\n' in terraform(scripts=["#!/bin/sh\n# caf\u00e9\n"]).stdout
