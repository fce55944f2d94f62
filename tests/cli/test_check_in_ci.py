"""`check` on many files, with --strict and --cluster, and the form of its diagnostics."""
import base64
import json
import re

import pytest
import yaml

from documents import findings, gpu_node, line_of, mime, node_class, node_config, reports, said, spec_of

BARE_PART = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet: {config: {maxPods: 9}}\n"
WITH_WARNING = node_config(kubelet={"maxPods": 5})
WITH_ERROR = gpu_node(kubelet={"maxPod": 5})
READERS = [["check"], ["convert"], ["render", "--root"], ["generate", "userdata"]]


@pytest.fixture
def save(tmp_path):
    def run(**texts):
        for name, text in texts.items():
            (tmp_path / name).write_text(text)
        return [tmp_path / name for name in texts]
    return run


@pytest.fixture(params=READERS, ids=lambda words: words[0])
def reader(request, tmp_path):
    """The words of each command that reads a FILE."""
    return request.param + [tmp_path / "root"] * ("--root" in request.param)


def places(stderr):
    return re.findall(r"(?m)^(\S+):(\d+): (error|warning): ", stderr)


def test_every_file_is_checked_whatever_the_others_hold(gpuboot, save, tmp_path):
    bad, warned, good = save(bad=WITH_ERROR, warned=WITH_WARNING, good=gpu_node())
    result = gpuboot("check", bad, tmp_path / "absent", warned, good, status=2)
    assert places(result.stderr) == [
        (str(bad), "7", "error"), (str(tmp_path / "absent"), "1", "error"), (str(warned), "7", "warning")]
    assert re.findall("==> (.*) <==", result.stdout) == [str(warned), str(good)]


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_strict_fails_on_a_warning(gpuboot, save, form):
    warned, good = save(warned=WITH_WARNING, good=gpu_node())
    gpuboot("check", *form, warned, good)
    gpuboot("check", *form, "--strict", warned, good, status=2)
    gpuboot("check", *form, "--strict", good, good)


def test_json_has_for_each_file_what_it_has_alone(gpuboot, save):
    paths = save(bad=WITH_ERROR, good=gpu_node())
    alone = [json.loads(gpuboot("check", "--json", path, status=None).stdout) for path in paths]
    assert list(alone[0]) == ["valid", "config", "origins", "diagnostics"]
    assert alone[0]["diagnostics"][0]["source"] == "user-data"
    assert reports(gpuboot("check", "--json", *paths, status=2).stdout) == [
        {"file": str(path), **report} for path, report in zip(paths, alone)]


def test_facts_from_a_pipe_hold_for_every_file(gpuboot, save):
    result = gpuboot("check", "--json", "--facts", "-", *save(a=gpu_node(), b=gpu_node()),
                     input="instanceType: g5.xlarge")
    assert [spec_of(each)["kubelet"]["maxPods"] for each in reports(result.stdout)] == [58, 58]


def test_a_diagnostic_starts_with_file_and_line(gpuboot, save, reader):
    text = node_class(userData=mime("#!/bin/sh", WITH_ERROR))
    path, = save(pool=text)
    assert gpuboot(*reader, path, status=2).stderr.startswith(
        f"{path}:{line_of(text, 'maxPod')}: error: spec.kubelet has no key")


@pytest.mark.parametrize("document", [
    {"kind": "EC2NodeClass", "spec": {"role": "a", "userData": WITH_ERROR}},
    {"LaunchTemplateData": {"KeyName": "a", "UserData": base64.b64encode(WITH_ERROR.encode()).decode()}}])
def test_a_mistake_in_escaped_or_encoded_text_is_put_on_that_texts_line(gpuboot, check, document):
    text = json.dumps(document, indent=1)
    line = line_of(text, 'serData"')
    assert gpuboot("check", "-", input=text, status=2).stderr.startswith(f"-:{line}: error: line 7 of")
    assert [(each["fileLine"], each["line"]) for each in check(text)["diagnostics"]] == [(line, 7)]


def test_a_bare_part_needs_the_option_and_is_told_so(gpuboot, reader):
    assert "--cluster NAME" in gpuboot(*reader, "-", input=BARE_PART, status=2).stderr
    assert not gpuboot(*reader, "--cluster", "prod", "-", input=BARE_PART).stderr


def test_the_given_name_is_the_clusters(gpuboot, check, render):
    report = check(BARE_PART, "--cluster", "prod")
    assert spec_of(report)["cluster"] == {"name": "prod"}
    assert report["origins"]["spec.cluster.name"] == {"source": "--cluster"}
    converted = gpuboot("convert", "--cluster=prod", "-", input=BARE_PART).stdout
    assert yaml.safe_load(converted)["spec"]["cluster"] == {"name": "prod"}
    assert "prod" in (render(BARE_PART, "--cluster", "prod") / "var/lib/kubelet/kubeconfig").read_text()


@pytest.mark.parametrize("text", [gpu_node(), "#!/bin/sh\n/etc/eks/bootstrap.sh demo\n"])
def test_a_part_that_names_another_cluster_is_a_conflict(check, text):
    assert findings(check(text, "--cluster", "demo")) == []
    error, = check(text, "--cluster", "prod")["diagnostics"]
    assert (error["code"], error["line"]) == ("conflict", line_of(text, "demo"))


@pytest.mark.parametrize("name", ["", "a b", "arn:aws:eks:us-west-2:111122223333:cluster/prod"])
def test_the_given_name_is_checked(check, name):
    assert "cluster.name cannot be" in said(check(BARE_PART, "--cluster", name), "error")


def test_a_class_needs_no_name_unless_karpenter_adds_nothing(gpuboot, reader):
    assert not gpuboot(*reader, "-", input=node_class(userData=BARE_PART)).stderr
    custom = node_class(amiFamily="Custom", userData=BARE_PART)
    assert "cluster.name" in gpuboot(*reader, "-", input=custom, status=2).stderr


def test_a_missing_name_is_put_on_each_class_that_lacks_it(gpuboot):
    first, second = (node_class(name, amiFamily="Custom") for name in "ab")
    assert places(gpuboot("check", "-", input=f"{first}---\n{second}", status=2).stderr) == [
        ("-", "1", "error"), ("-", str(first.count("\n") + 2), "error")]
