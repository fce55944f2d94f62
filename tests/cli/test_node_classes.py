"""Files of Karpenter's objects, and a class's userData as Karpenter reads it."""
import base64
import json

import pytest
import yaml

from documents import findings, gpu_node, line_of, mime, node_class, node_config, reports, said, spec_of

POOL = "apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: gpu}\n"
BYSTANDERS = [f"apiVersion: {version}\nkind: {kind}\n{rest}" for version, kind, rest in (
    ("v1", "Namespace", ""), ("apps/v1", "Deployment", "spec: {replicas: 0}\n"),
    ("karpenter.sh/v1alpha5", "Provisioner", ""), ("karpenter.k8s.aws/v1alpha1", "AWSNodeTemplate", ""),
    ("eks.amazonaws.com/v1", "NodeClass", ""), ("v1", "ConfigMap", "data: {a: b, c: d}\n"))]
EDIT = ("F=/etc/kubernetes/kubelet/kubelet-config.json\n"
        "echo \"$(jq '.podPidsLimit = 3000' $F)\" >$F\n")


def joined(*documents):
    return "---\n".join(documents)


def as_list(*documents):
    return yaml.safe_dump({"apiVersion": "v1", "kind": "List",
                           "items": [yaml.safe_load(each) for each in documents]})


@pytest.mark.parametrize("form", [joined, as_list])
def test_each_class_is_checked_alone_with_what_stands_beside_them(gpuboot, form):
    text = form(node_class("a", kubelet={"maxPods": 11}), POOL, gpu_node(images=["busybox"]),
                node_class("b", userData=node_config(kubelet={"flags": ["--max-pod=1"]})),
                node_class("c", instanceStorePolicy="RAID0"))
    a, b, c = reports(gpuboot("check", "--json", "-", input=text, status=2).stdout)
    assert [(each["name"], each["valid"]) for each in (a, b, c)] == [("a", True), ("b", False), ("c", True)]
    assert [spec_of(each)["kubelet"].get("maxPods") for each in (a, c)] == [11, None]
    assert ["instance" in spec_of(each) and bool(spec_of(each)["instance"]["localStorage"])
            for each in (a, c)] == [False, True]
    assert len(spec_of(a)["images"]) == len(spec_of(c)["images"]) == 1
    assert "second node class" in gpuboot("convert", "-", input=text, status=2).stderr


def test_a_mistake_beside_several_classes_is_said_once(gpuboot):
    text = joined(node_class("a"), node_class("b"), gpu_node(gpus={}))
    assert gpuboot("check", "-", input=text, status=2).stderr.count("error: ") == 1


@pytest.mark.parametrize("anchor", [POOL, node_class()], ids=["pool", "class"])
def test_other_objects_are_skipped(check, anchor):
    assert findings(check(joined(*BYSTANDERS, anchor, *BYSTANDERS))) == []


def test_another_object_alone_is_no_user_data(check):
    assert findings(check(BYSTANDERS[1])) == [("error", "unknown-kind")]


@pytest.mark.parametrize("start", [
    "apiVersion: gpuboot/v1\nkind: GPUNodes", "apiVersion: gpuboot/v1\nkind: Node",
    "apiVersion: v1\nkind: GpuNode", "apiVersion: v1\nkind: nodeconfig", "kind: Gpu", "spec: {}",
    "apiVersion: node.eks.aws/v1alpha1\nkind: Config", "apiVersion: karpenter.k8s.aws/v1\nkind: NodeClass"])
def test_a_mistyped_document_is_not_skipped(check, start):
    assert said(check(joined(POOL, start + "\n")), "error")


def test_nvidias_config_map_beside_a_class_is_read(check):
    config = "version: v1\nsharing: {timeSlicing: {resources: [{name: nvidia.com/gpu, replicas: 4}]}}"
    config_map = yaml.safe_dump({"apiVersion": "v1", "kind": "ConfigMap", "data": {"any": config}})
    assert spec_of(check(joined(config_map, node_class())))["gpu"]["sharing"]["replicas"] == 4


def test_what_kubectl_prints_of_a_large_cluster(gpuboot):
    ami = {"id": "ami-0abc", "name": "a", "requirements": [
        {"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}] * 3}
    items = [{**yaml.safe_load(node_class(f"class-{n}", kubelet={"maxPods": n + 1})),
              "status": {"amis": [ami] * 25}} for n in range(40)]
    result = gpuboot("check", "--json", "-", input=json.dumps({"kind": "List", "items": items}))
    assert [spec_of(each)["kubelet"]["maxPods"] for each in reports(result.stdout)] == list(range(1, 41))


@pytest.mark.parametrize("text", [
    joined(*["kind: EC2NodeClass\n"] * 300), joined(POOL, gpu_node(images=["a"] * 11000))],
    ids=["classes", "values"])
def test_a_manifest_has_limits_too(gpuboot, text):
    assert "more" in gpuboot("convert", "-", input=text, status=2).stderr


@pytest.mark.parametrize("alias", ["al2023@latest", "al2@latest"])
@pytest.mark.parametrize("script", ["sync\n", "mkdir -p /srv/a\n", "if true; then\n  echo 'a: b: c'\nfi\n"])
def test_bare_text_is_a_script(gpuboot, check, alias, script):
    text = node_class(alias=alias, userData=script + "ctr -n k8s.io i pull a.example/b:1\n")
    assert [image["name"] for image in spec_of(check(text))["images"]] == ["a.example/b:1"]
    alone = node_class(alias=alias, userData=script)
    assert script in gpuboot("generate", "userdata", "-", input=alone).stdout


@pytest.mark.parametrize("family", [
    {"alias": "al2@v20250101"}, {"amiFamily": "AL2", "amiSelectorTerms": [{"id": "ami-0abc"}]}])
@pytest.mark.parametrize("script", [EDIT, "#!/bin/bash\n" + EDIT, mime("#!/bin/bash\n" + EDIT)])
def test_under_al2_bootstrap_follows_the_scripts(gpuboot, family, script):
    result = gpuboot("convert", "-", input=node_class(userData=script, **family))
    assert yaml.safe_load(result.stdout)["spec"] == {"kubelet": {"podPidsLimit": 3000}}
    assert not result.stderr


@pytest.mark.parametrize("family", [{}, {"alias": "al2@latest", "amiFamily": "Custom"}])
def test_under_other_families_it_does_not(check, family):
    report = check(node_class(userData="#!/bin/bash\n" + EDIT, **family), "--cluster", "demo")
    assert "podPidsLimit" not in spec_of(report)["kubelet"] and "no effect" in said(report, "warning")


@pytest.mark.parametrize("alias, user_data, words", [
    ("al2023@latest", '#!/bin/bash\necho "step: one"\n', "labels it a NodeConfig"),
    ("al2023@latest", "#cloud-config\nruncmd: [sync]\n", "cloud-init ignores it"),
    ("al2023@latest", mime("#!/bin/sh").replace("MIME-V", "Mime-V"), "not take this for MIME"),
    ("al2023@latest", base64.encodebytes(b"#!/bin/sh\nsync\n").decode(), "does not decode"),
    ("al2023@latest", mime("#!").replace("\n\n#!", "\nContent-Transfer-Encoding: base64\n\nIyEvYmluL3NoCg=="),
     "drops this header"),
    ("al2@latest", gpu_node(), "as a script")])
def test_what_karpenter_would_misread_gets_a_warning(check, alias, user_data, words):
    assert words in said(check(node_class(alias=alias, userData=user_data)), "warning")
    assert findings(check(node_class(amiFamily="Custom", userData=user_data), "--cluster", "demo")) == []


@pytest.mark.parametrize("family, name", [
    ({"alias": "bottlerocket@latest"}, "Bottlerocket"), ({"amiFamily": "Bottlerocket"}, "Bottlerocket"),
    ({"alias": "windows2022@latest"}, "Windows"), ({"amiFamily": "Windows2019"}, "Windows")])
def test_a_class_that_gpuboot_cannot_boot_is_named(check, family, name):
    text = node_class(userData='[settings.kubernetes]\n"max-pods" = 9\n', **family)
    error, = check(text)["diagnostics"]
    assert f"{name}, which gpuboot cannot boot" in error["message"]
    assert error["line"] == line_of(text, *family.values())
