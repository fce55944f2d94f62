"""`models` and `modelDirectory`, as `check`, `convert` and `generate` take them."""
import json

import jsonschema
import pytest
import yaml

from documents import findings, gpu_node, mime, node_class, said, spec_of

LLAMA = {"name": "llama", "source": "s3://my-models/llama/"}
ON_DISKS = {"instance": {"localStorage": {"strategy": "RAID0"}}}
TOKEN = "hf_" + "Ab1" * 11


def with_models(*models, **spec):
    return gpu_node(**{"gpu": {}, **ON_DISKS, "models": list(models), **spec})


def test_the_fields_come_out_in_one_spelling_which_convert_and_the_schema_keep(check, gpuboot):
    document = with_models(
        {"name": "a", "source": " S3://my-models/a b", "include": "*.json", "policy": "Wait",
         "timeout": "1h"},
        {"name": "b", "source": "hf://Org/Name", "mountPath": "/w//x/", "tokenFrom": "/hub/token"},
        {"name": "c", "source": "hf://org/name@refs/pr/1", "mountPath": "None", "exclude": ["a/", "*.pth"]})
    report = check(document)
    assert findings(report) == [] and spec_of(report)["models"] == [
        {"name": "a", "source": "s3://my-models/a b/", "include": ["*.json"], "policy": "wait",
         "timeout": "1h"},
        {"name": "b", "source": "hf://Org/Name@main", "mountPath": "/w/x", "tokenFrom": "/hub/token"},
        {"name": "c", "source": "hf://org/name@refs/pr/1", "mountPath": "none", "exclude": ["a/", "*.pth"]}]
    converted = gpuboot("convert", "-", input=document).stdout
    assert spec_of(check(converted)) == spec_of(report)
    jsonschema.validate(yaml.safe_load(converted), json.loads(gpuboot("schema").stdout))
    assert "a from s3://my-models/a b/ (wait)" in gpuboot("check", "-", input=document).stdout


def test_parts_are_unioned_by_name(check):
    later = gpu_node(models=[{"name": "llama", "policy": "background"}, {**LLAMA, "name": "second"}])
    assert spec_of(check(mime(with_models(LLAMA), later)))["models"] == [
        {**LLAMA, "policy": "background"}, {**LLAMA, "name": "second"}]


@pytest.mark.parametrize("models, words", [
    (["s3://my-models/llama"], "has no name"), ([{"name": "a"}], "has no source"), ([LLAMA, LLAMA], "twice"),
    *(([{**LLAMA, key: value}], words) for key, value, words in [
        ("name", "../x", "lower-case letters"), ("name", "Llama", "lower-case letters"),
        ("source", "https://huggingface.co/a/b", "neither s3:// nor hf://"),
        ("source", "hf://gpt2", "ORG/NAME"),
        ("source", "s3://b/*.bin", "include takes globs"), ("source", "s3://b/../c", "'..'"),
        ("source", "s3://b--usw2-az1--x-s3/c", "directory buckets"), ("source", ["s3://b/c"], "source"),
        ("include", ["/abs"], "glob"), ("include", ["x"] * 101, "more than 100"),
        ("policy", "later", "require"),
        ("timeout", 30, "with its unit"), ("mountPath", "models", "absolute path"),
        ("mountPath", "/usr/", "does not need"), ("mountpath", "/m", "mountPath"),
        ("tokenFrom", "a b", "SSM parameter")]),
    ([LLAMA, {**LLAMA, "name": "b", "mountPath": "/models"}], "overlap"),
    ([{**LLAMA, "name": f"m{number}"} for number in range(33)], "more than 32")])
def test_a_mistake_is_named(check, models, words):
    assert words in said(check(with_models(*models)), "error")


@pytest.mark.parametrize("directory", ["models", "/", "/proc/x", "/run/gpuboot/models", "/a/../b"])
def test_a_directory_that_cannot_hold_models_is_refused(check, directory):
    assert "modelDirectory" in said(check(with_models(LLAMA, modelDirectory=directory)), "error")


@pytest.mark.parametrize("key, value", [("tokenFrom", TOKEN), ("token", TOKEN),
                                        ("source", f"hf://me:{TOKEN}@org/name")])
def test_a_token_in_the_document_is_refused_and_not_repeated(gpuboot, key, value):
    for options in ([], ["--json"]):
        result = gpuboot("check", *options, "-", input=with_models({**LLAMA, key: value}), status=2)
        assert TOKEN not in result.stdout + result.stderr


@pytest.mark.parametrize("spec, code, words", [
    ({"gpu": {"devicePlugin": "external"}}, "host-path-only", "only a hostPath volume"),
    ({"instance": {}}, "slow-volume", "125 MiB/s each 100 GiB takes 819 s"),
    ({"instance": {}, "pool": {"volume": {"throughput": 500}}}, "slow-volume", "local disks"),
    ({"pool": {"instanceTypes": ["g6e.xlarge", "g6e.12xlarge"]}}, "slow-link",
     "g6e.xlarge is sure of only 2.5"),
    ({"pool": {"warmPool": 1}}, "no-effect", "wiped")])
def test_check_warns_of(check, spec, code, words):
    report = check(with_models(LLAMA, **spec))
    assert findings(report) == [("warning", code)] and words in said(report, "warning")


def test_a_fast_volume_gets_no_warning_wherever_it_is_named(check):
    plain = with_models(LLAMA, instance={})
    volume = {"deviceName": "/dev/xvda", "ebs": {"throughput": 1000}}
    assert findings(check(node_class(blockDeviceMappings=[volume], userData=plain))) == []
    assert ("warning", "slow-volume") in findings(check(node_class(userData=plain)))


@pytest.mark.parametrize("kind", ["karpenter", "launch-template", "eksctl", "terraform"])
def test_each_generator_warns_once_of_the_volume_and_the_link(gpuboot, kind):
    region = ["--region", "us-west-2"] if kind == "eksctl" else []
    said = gpuboot("generate", kind, "--instance-type", "g6e.xlarge", *region, "-",
                   input=with_models(LLAMA, instance={})).stderr
    assert (said.count("the models go to the root volume"), said.count("is sure of only")) == (1, 1)
    assert ("cannot read the bucket of the model llama" in said) == (kind in ("eksctl", "terraform"))


def test_the_reference_for_vllm_gets_no_warning(gpuboot, repository):
    gpuboot("check", "--strict", repository / "cloud-init/vllm.yaml")
