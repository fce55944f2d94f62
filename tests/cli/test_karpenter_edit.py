"""`generate karpenter` on the objects that people have. The lab has the API server's verdict."""
import json
import re
from pathlib import Path

import pytest
import yaml

from documents import gpu_node, mime, node_class, node_config, spec_of
from harness.pools import SHARES, lost_objects, objects_of, random_file, texts_of

CASES = Path(__file__).parent.parent / "field-cases"
IN_USE = (CASES / "pool-in-use.yaml").read_text()
TAKE_OVER = ["--url", "https://a.example/gpuboot-x86_64.tar.gz", "--sha256", "ab" * 32]
AWS = "karpenter.k8s.aws/instance-"
TYPE = "node.kubernetes.io/instance-type"


def node_pool(name="gpu", *requirements, class_name=None, **spec):
    return yaml.safe_dump({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name},
        "spec": {**spec, "template": {"spec": {
            "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass",
                             "name": class_name or name},
            "requirements": [{"key": key, "operator": operator, "values": list(values)}
                             for key, operator, *values in requirements]}}}}, sort_keys=False)


def joined(*documents):
    return "---\n".join(documents)


G5 = joined(node_pool("gpu", (f"{AWS}family", "In", "g5")), node_class())
HAND_WRITTEN = """apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: gpu}
spec:
  role: nodes
  amiSelectorTerms: [{alias: al2023@latest}]
"""


@pytest.fixture(scope="module")
def edit(gpuboot):
    """Insists that the result, fed in again, stays as it is."""
    def run(text, *options, status=0):
        result = gpuboot("generate", "karpenter", *options, "-", input=text, status=status)
        if status == 0:
            again = gpuboot("generate", "karpenter", "-", input=result.stdout)
            assert again.stdout == result.stdout and again.stderr.endswith("Nothing is changed.\n")
            result.objects = objects_of(result.stdout)
        else:
            assert result.stdout == ""
        return result
    return run


def overlays(result):
    return {each["metadata"]["name"]: each["spec"]["capacity"].get("nvidia.com/gpu")
            for each in result.objects if each["kind"] == "NodeOverlay"}


def requirements(pool):
    return {each["key"].rpartition("/")[2]: each["values"]
            for each in pool["spec"]["template"]["spec"]["requirements"]}


def test_a_pool_in_use_only_gains_lines(edit, check):
    result = edit(IN_USE)
    assert lost_objects(IN_USE, result.stdout) == []
    lines = iter(result.stdout.splitlines())
    assert all(line in lines for line in IN_USE.rpartition("---\n")[0].splitlines())
    assert overlays(result) == {"courses-1-gpu": "3", "courses-4-gpu": "12", "courses-8-gpu": "24"}
    assert "maxPods" not in result.objects[1]["spec"]["userData"]
    spec = spec_of(check(result.stdout))
    assert (spec["gpu"]["sharing"]["replicas"], spec["kubelet"]["maxPods"]) == (3, 27)
    for words in ("EC2NodeClass courses: spec.userData is changed", "NodeOverlay courses-4-gpu: added",
                  "GpuNode: taken out", "which has no gpuboot", "has a limit on nvidia.com/gpu"):
        assert words in result.stderr


@pytest.mark.parametrize("name", ["class-own-disks.yaml", "class-bare-command.yaml"])
def test_a_class_gets_the_take_over_and_keeps_the_rest(edit, name):
    text = (CASES / name).read_text()
    assert edit(text).stdout == text
    result = edit(text, *TAKE_OVER)
    assert lost_objects(text, result.stdout) == [] and len(result.objects) == 1
    assert result.stderr == "EC2NodeClass render: spec.userData is changed\n"
    assert edit(result.stdout, *TAKE_OVER).stdout == result.stdout
    newer = edit(result.stdout, *TAKE_OVER[:3], "cd" * 32)
    assert newer.stdout == result.stdout.replace("ab" * 32, "cd" * 32)


@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 1000), marks=pytest.mark.slow)])
def test_a_random_file_loses_no_value_and_no_comment(edit, seeds):
    for seed in seeds:
        text, options = random_file(seed), TAKE_OVER * (seed % 2)
        result = edit(text, *options)
        assert lost_objects(text, result.stdout) == [], seed
        assert re.findall(r"# note \d+", result.stdout) == re.findall(r"# note \d+", text), seed
        assert "written anew" not in result.stderr and overlays(result), seed
        node, = (each for each in objects_of(text) if each["kind"] == "GpuNode")
        edited = result.stdout.removeprefix("---\n")
        assert edit(joined(yaml.safe_dump(node), edited), *options).stdout == "---\n" + edited, seed


@pytest.mark.parametrize("saved", [
    lambda text: "\ufeff" + text, lambda text: text.encode("utf-16"), str.rstrip,
    lambda text: "".join("  " + line for line in text.splitlines(True))])
def test_a_file_as_people_save_it_gives_the_same(edit, saved):
    assert edit(saved(IN_USE)).stdout == edit(IN_USE).stdout


def test_crlf_stays(edit):
    assert edit(IN_USE.replace("\n", "\r\n")).stdout == edit(IN_USE).stdout.replace("\n", "\r\n")
    assert edit(joined(G5, SHARES.replace("\n", "\r\n"))).stdout == edit(joined(G5, SHARES)).stdout


@pytest.mark.parametrize("block, value", [
    ("|+\n    date\n\n\n", "date\n\n\n"), ("|\n    date\n      \n\n", "date\n  \n"),
    ("|\n    date", "date\n")])
def test_a_script_at_the_end_of_a_class_keeps_its_end(edit, block, value):
    text = f"# Ours.\n{HAND_WRITTEN}  userData: {block}"
    result = edit(text, "--tag", "a=b")
    assert result.stdout.startswith(text.rstrip()) and "written anew" not in result.stderr
    assert (result.objects[0]["spec"]["userData"], result.objects[0]["spec"]["tags"]) == (value, {"a": "b"})
    assert "written anew" not in edit(text, *TAKE_OVER).stderr


def test_nothing_of_a_gpu_node_that_is_taken_out_joins_its_neighbours(edit):
    text = f"{HAND_WRITTEN}  userData: |\n    date\n"
    node = "apiVersion: gpuboot/v1\nkind: GpuNode\nspec:\n  pool:\n    role: nodes\n    # efa: true\n\n...\n"
    assert edit(joined(text, node + "# The end.\n")).stdout == text + "# The end.\n"
    assert edit(joined(node, text)).stdout == "---\n" + text


def test_the_gpu_node_in_the_user_data_keeps_its_comments(edit):
    text = edit(joined(G5, SHARES), *TAKE_OVER).stdout.replace("replicas: 3", "replicas: 3  # Measured.")
    assert edit(text, *TAKE_OVER[:3], "cd" * 32).stdout == text.replace("ab" * 32, "cd" * 32)
    assert "replicas: 5  # Measured." in edit(joined(text, SHARES.replace("3", "5"))).stdout


@pytest.mark.parametrize("dump", [yaml.safe_dump, json.dumps])
def test_what_kubectl_prints_comes_back_as_a_list(edit, dump):
    items = objects_of(IN_USE)
    for each in items[:2]:
        each["metadata"].update(resourceVersion="41", creationTimestamp="2026-01-02T03:04:05Z")
        each["status"] = {"conditions": [{"type": "Ready", "status": "True"}]}
    text = dump({"apiVersion": "v1", "items": items, "kind": "List"})
    result = edit(text)
    assert lost_objects(text, result.stdout) == [] and len(overlays(result)) == 3
    assert not result.stdout.startswith("{") and "GpuNode" not in [each["kind"] for each in result.objects]


def test_json_that_is_no_yaml_is_read_too(edit):
    text = json.dumps(yaml.safe_load(node_class(tags={"a": "\U0001f680"})), indent="\t")
    assert edit(text, "--tag", "b=c").objects[0]["spec"]["tags"] == {"a": "\U0001f680", "b": "c"}


def test_deep_values_come_back(edit):
    text = node_class() + "status: " + "{a: " * 30 + "1" + "}" * 30 + "\n"
    assert edit(text).stdout == text


def test_a_stock_ami_needs_no_url_if_the_class_has_one(edit):
    result = edit(edit(node_class(), *TAKE_OVER).stdout, "--ami", "al2023@v20260101")
    assert result.stderr.startswith("EC2NodeClass gpu: spec.amiSelectorTerms")


def test_a_value_that_an_alias_shares_changes_for_one_only(edit):
    text = joined(node_class(tags={"a": "b"}).replace("tags:", "tags: &tags") + "status: {seen: *tags}\n")
    result = edit(text, "--tag", "c=d")
    assert (result.objects[0]["spec"]["tags"], result.objects[0]["status"]["seen"]) == (
        {"a": "b", "c": "d"}, {"a": "b"})
    assert "written anew" in result.stderr


@pytest.mark.parametrize("given, counts", [
    ([(f"{AWS}gpu-name", "In", "t4"), (f"{AWS}size", "NotIn", "metal")], [1, 4]),
    ([(f"{AWS}category", "In", "p"), (f"{AWS}generation", "Gt", "5")], [8]),
    ([(f"{AWS}family", "In", "g6e"), (f"{AWS}cpu", "Lte", "48")], [1, 4]),
    ([(f"{AWS}family", "In", "g6e"), (f"{AWS}cpu", "Lt", "48")], [1]),
    ([(f"{AWS}gpu-memory", "Gte", "98304"), (f"{AWS}memory", "Lt", "600000")], [1, 2]),
    ([("beta.kubernetes.io/arch", "In", "arm64"), (f"{AWS}local-nvme", "DoesNotExist")], [1, 2]),
    ([(TYPE, "In", "p3.8xlarge", "m5.large"), ("topology.kubernetes.io/zone", "In", "a")], [4]),
    ([(f"{AWS}gpu-manufacturer", "In", "amd")], []),
    ([(f"{AWS}accelerator-name", "Exists")], [])])
def test_the_requirements_decide_the_overlays(edit, given, counts):
    result = edit(joined(node_pool("gpu", *given), node_class(), SHARES))
    assert overlays(result) == {f"gpu-{count}-gpu": str(3 * count) for count in counts}
    assert ("allows no instance type" in result.stderr) == (not counts)


def test_new_replicas_correct_the_overlays_and_no_sharing_points_at_them(edit):
    first = edit(joined(G5, SHARES)).stdout
    for text in (joined(first, SHARES.replace("3", "5")), joined(SHARES.replace("3", "5"), first)):
        assert overlays(edit(text)) == {"gpu-1-gpu": "5", "gpu-4-gpu": "20", "gpu-8-gpu": "40"}
    narrowed = edit(first, "--instance-type", "g5.xlarge")
    assert re.findall(r"the NodeOverlay (\S+) counts", narrowed.stderr) == ["gpu-4-gpu", "gpu-8-gpu"]
    unshared = edit(re.sub(r" +gpu:\n.*\n.*\n +replicas: 3\n", "      kubelet: {}\n", first))
    assert re.findall(r"the NodeOverlay (\S+) counts", unshared.stderr) == list(overlays(unshared))


def overlay(name, family):
    return yaml.safe_dump({
        "apiVersion": "karpenter.sh/v1alpha1", "kind": "NodeOverlay", "metadata": {"name": name},
        "spec": {"requirements": [{"key": f"{AWS}family", "operator": "In", "values": [family]}],
                 "capacity": {"nvidia.com/gpu": "16"}}})


def test_the_users_overlay_is_pointed_at_only_if_it_holds_for_the_pool(edit):
    result = edit(joined(G5, SHARES, overlay("near", "g5"), overlay("far", "p4d")))
    assert re.findall(r"the NodeOverlay (\S+) counts", result.stderr) == ["near"]
    assert (overlays(result)["near"], overlays(result)["far"]) == ("16", "16")


def test_a_type_that_the_document_does_not_fit_is_named(edit):
    mig = gpu_node(gpu={"mig": {"profile": "1g.10gb"}})
    assert "has no MIG" in edit(joined(G5, mig), status=2).stderr
    result = edit(joined(node_pool("gpu", (TYPE, "In", "g5.xlarge", "p5.4xlarge")), node_class(), mig))
    assert overlays(result) == {"gpu-p5.4xlarge": "7"} and "such as g5.xlarge" in result.stderr


def test_an_option_changes_its_value_and_no_other(edit):
    result = edit(IN_USE, "--cpu-limit", "8", "--volume-throughput", "1000", "--instance-profile", "p",
                  "--ami", "ami-0abc", "--instance-type", "g5.xlarge", "--consolidate-after", "1h")
    pool, changed, *_ = result.objects
    assert pool["spec"]["limits"] == {"cpu": 8, "nvidia.com/gpu": 24}
    assert requirements(pool) == {"zone": ["us-west-2b"], "instance-type": ["g5.xlarge"]}
    assert pool["spec"]["disruption"] == {**objects_of(IN_USE)[0]["spec"]["disruption"],
                                          "consolidateAfter": "1h"}
    spec = changed["spec"]
    assert spec["blockDeviceMappings"][0]["ebs"] == {
        "volumeSize": "240Gi", "volumeType": "gp3", "encrypted": True, "kmsKeyID": "alias/courses",
        "iops": 4000, "throughput": 1000}
    assert (spec["amiSelectorTerms"], spec["amiFamily"], spec["instanceProfile"], spec.get("role")) == (
        [{"id": "ami-0abc"}], "AL2023", "p", None)
    assert overlays(result) == {"courses-1-gpu": "3"} and result.stdout.startswith("# Course GPUs.")
    for words in ("NodePool courses: spec.limits.cpu is 8, and was 96",
                  "spec.role is removed, and was course-nodes",
                  "requirements loses {key: karpenter.k8s.aws/instance-family"):
        assert words in result.stderr


def test_a_pool_section_changes_no_user_data(edit):
    text = joined(node_pool(), node_class(userData="#!/bin/sh\ndate\n"))
    pool, changed = edit(joined(text, SHARES.partition("spec")[0] + "spec: {pool: {cpuLimit: 4}}}\n")).objects
    assert (pool["spec"]["limits"], changed) == ({"cpu": 4}, objects_of(text)[1])


def test_an_option_still_wins_on_the_next_run(edit):
    text = joined(node_pool(), node_class(userData=gpu_node(pool={"cpuLimit": 64})))
    assert edit(text, "--cpu-limit", "8").objects[0]["spec"]["limits"] == {"cpu": 8}


def test_the_gpu_nodes_marks_reach_the_pool_but_beat_nothing_there(edit):
    result = edit(joined(IN_USE, gpu_node(kubelet={
        "maxPods": 50, "labels": {"example.com/course": "other", "team": "a"},
        "taints": ["nvidia.com/gpu=no:NoSchedule", "t=1:NoExecute"], "config": {"podsPerCore": 9}})))
    template = result.objects[0]["spec"]["template"]
    assert template["metadata"]["labels"] == {"example.com/course": "vision", "team": "a"}
    assert [(each["key"], each["value"]) for each in template["spec"]["taints"]] == [
        ("nvidia.com/gpu", "true"), ("t", "1")]
    assert result.objects[1]["spec"]["kubelet"] == {"maxPods": 27, "podsPerCore": 9}
    assert result.stderr.count("where the GpuNode has") == 3


def test_the_users_node_config_stays_word_for_word_and_changes_no_object(edit):
    own = "# Ours.\n" + node_config(kubelet={"config": {"maxPods": 99}, "flags": ["--node-labels=a=b"]})
    pool, changed, *_ = edit(joined(node_pool(), node_class(userData=mime(own)), SHARES), *TAKE_OVER).objects
    assert own.strip() in texts_of(changed["spec"]["userData"])
    assert "kubelet" not in changed["spec"] and pool == yaml.safe_load(node_pool())


def test_an_al2_class_moves_to_al2023_with_its_settings(edit, check):
    text = (CASES / "class-al2-jq.yaml").read_text()
    result = edit(text)
    assert lost_objects(text, result.stdout) == ["[].spec.amiSelectorTerms[].alias"]
    assert result.objects[0]["spec"]["amiSelectorTerms"] == [{"alias": "al2023@v20250101"}]
    assert spec_of(check(result.stdout))["kubelet"]["podPidsLimit"] == 3000
    assert "moved from AL2" in result.stderr
    assert "al2023@latest" in edit(text.replace("v20250101", "v20240101")).stdout
    own = text.replace("[{alias: al2@v20250101}]", "[{id: ami-0a}]\n  amiFamily: AL2")
    assert "give --ami" in edit(own).stderr and "give --ami" not in edit(own, "--ami", "ami-0b").stderr
    assert edit(own).objects[0]["spec"]["amiFamily"] == "AL2023"


def test_a_custom_class_stays_custom_and_keeps_karpenters_taint(edit):
    flags = ["--register-with-taints=karpenter.sh/unregistered:NoExecute"]
    text = node_class(amiFamily="Custom", userData=node_config(kubelet={"flags": flags}))
    result = edit(joined(text, SHARES))
    assert lost_objects(text, result.stdout) == [] and "Karpenter's own" not in result.stderr
    assert "cluster.name" in edit(joined(node_class(amiFamily="Custom"), SHARES), status=2).stderr
    assert "name: big" in edit(node_class(amiFamily="Custom"), "--cluster", "big").stdout


FLEET = joined(node_pool("cpu", (f"{AWS}category", "In", "c", "m")), node_class("cpu"),
               node_pool("a", (TYPE, "In", "g5.xlarge"), class_name="gpu"),
               node_pool("b", (TYPE, "In", "g5.12xlarge"), class_name="gpu"), node_class("gpu"),
               node_pool("rocket"), node_class("rocket", "bottlerocket@latest", userData="[settings]\n"))


def changed_objects(result):
    return re.findall(r"^(\w+ \w+): ", result.stderr, re.M)


def test_of_a_whole_cluster_only_the_gpu_classes_change(edit):
    result = edit(joined(FLEET, SHARES))
    assert changed_objects(result) == ["EC2NodeClass gpu"]
    assert overlays(result) == {"a-1-gpu": "3", "b-4-gpu": "12"}
    assert "launch no NVIDIA GPU" in result.stderr and "Bottlerocket" in result.stderr


def test_a_cpu_pool_that_shares_the_class_takes_no_option_and_is_named(edit):
    cpu = node_pool("cpu", (TYPE, "In", "m5.large"), class_name="gpu")
    result = edit(joined(cpu, G5, SHARES), "--instance-type", "g6.xlarge", "--cpu-limit", "8")
    assert result.objects[0] == yaml.safe_load(cpu) and overlays(result) == {"gpu-1-gpu": "3"}
    assert "the NodePool cpu launches no NVIDIA GPU but shares their class" in result.stderr
    picked = edit(joined(cpu, G5), "--name", "cpu", "--cpu-limit", "8")
    assert changed_objects(picked) == ["NodePool cpu"]


def test_cpu_pools_stay_as_they_are_beside_any_gpu_pool(edit):
    cpu = node_pool("cpu", (TYPE, "In", "m5.large"))
    tainted = gpu_node(kubelet={"taints": ["nvidia.com/gpu:NoSchedule"]})
    assert changed_objects(edit(joined(cpu, node_pool(), tainted))) == ["NodePool gpu"]
    assert changed_objects(edit(joined(cpu, node_class("cpu"), node_pool(), tainted))) == ["NodePool gpu"]
    rocket = joined(node_pool(), node_class(alias="bottlerocket@latest"))
    assert "that can take" in edit(joined(cpu, node_class("cpu"), rocket, SHARES), status=2).stderr


def test_a_name_picks_one_of_several_and_renames_a_single_one(edit):
    assert changed_objects(edit(FLEET, "--name", "b", "--cpu-limit", "8")) == ["NodePool b"]
    assert changed_objects(edit(FLEET, "--name", "cpu", *TAKE_OVER)) == ["EC2NodeClass cpu"]
    result = edit(IN_USE, "--name", "trial")
    pool, renamed, overlay, *_ = result.objects
    assert {pool["metadata"]["name"], pool["spec"]["template"]["spec"]["nodeClassRef"]["name"],
            renamed["metadata"]["name"], *overlay["spec"]["requirements"][0]["values"]} == {"trial"}


def test_an_object_by_itself_comes_back(edit):
    assert edit(node_pool()).stdout == node_pool()
    assert edit(node_pool(), "--cpu-limit", "8").objects[0]["spec"]["limits"] == {"cpu": 8}
    alone = edit(joined(node_pool("gpu", (TYPE, "In", "g5.xlarge")), SHARES))
    assert overlays(alone) == {"gpu-1-gpu": "3"} and "no GpuNode and no option reaches" in alone.stderr
    assert "put its NodePool in the file" in edit(joined(node_class(), SHARES)).stderr
    result = edit(joined(node_class("mine"), SHARES), "--instance-type", "g5.xlarge")
    assert requirements(result.objects[1])["instance-type"] == ["g5.xlarge"]
    assert overlays(result) == {"mine-1-gpu": "3"}


def test_v1beta1_stays_v1beta1(edit):
    text = joined(G5.replace("/v1\n", "/v1beta1\n"), gpu_node(kubelet={"maxPods": 20}))
    pool, changed = edit(text, "--expire-after", "2h").objects
    assert pool["spec"]["template"]["spec"]["kubelet"] == {"maxPods": 20} and "kubelet" not in changed["spec"]
    assert pool["spec"]["disruption"] == {"expireAfter": "2h"}


@pytest.mark.parametrize("text", [gpu_node(), G5], ids=["new", "edited"])
def test_a_pool_for_training(edit, text):
    options = ["--instance-type", "p4d.24xlarge", "--efa", "--tag", "run=007", "--capacity-reservation"]
    block = edit(text, *options, "cr-0abc", "--capacity-type", "capacity-block")
    assert requirements(block.objects[0]) == {"instance-type": ["p4d.24xlarge"],
                                              "capacity-type": ["reserved"],
                                              "capacity-reservation-type": ["capacity-block"]}
    assert block.objects[1]["spec"]["capacityReservationSelectorTerms"] == [{"id": "cr-0abc"}]
    pool, changed = edit(block.stdout, *options, "team=ml", "--capacity-type", "reserved",
                         "--placement-group", "close").objects
    assert requirements(pool) == {"instance-type": ["p4d.24xlarge"], "capacity-type": ["reserved"]}
    spec = changed["spec"]
    assert (spec["capacityReservationSelectorTerms"], spec["placementGroupSelector"], spec["tags"]) == (
        [{"tags": {"team": "ml"}}], {"name": "close"}, {"run": "007"})
    assert [(each["networkCardIndex"], each["interfaceType"]) for each in spec["networkInterfaces"]] == [
        (0, "interface"), *((card, "efa-only") for card in range(4))]


@pytest.mark.parametrize("words, text, options", [
    ("of a g5g.xlarge, which the pool may launch too", joined(node_pool(), node_class()), TAKE_OVER),
    ("a volume of 20Gi", joined(G5, gpu_node(images=["example.com/a:1"])), []),
    ("the NodePool far is left as it is: its EC2NodeClass is not here", joined(node_pool("far"), G5), []),
    ("the ConfigMap slices go into the userData", joined(G5, yaml.safe_dump({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "slices"},
        "data": {"any": "{version: v1, flags: {migStrategy: none}}"}})), []),
    ("loses its Merge-Type", node_class(alias="al2@latest", userData=(
        'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n\n--B\n'
        "Content-Type: text/cloud-config\nMerge-Type: list(append)\n\nruncmd: [date]\n--B--\n")), TAKE_OVER),
    ("EKS Auto Mode", node_pool().replace("EC2NodeClass", "NodeClass"), [])])
def test_it_warns(edit, words, text, options):
    assert words in edit(text, *options).stderr


@pytest.mark.parametrize("cause, text, options", [
    ("no NodePool or EC2NodeClass that can take", node_class(alias="windows2022@latest"), TAKE_OVER),
    ("none is named other", FLEET, ["--name", "other"]),
    ("does not select that pool", joined(G5, SHARES, overlay("gpu-1-gpu", "p5")), []),
    ("keeps the version", G5, ["--api-version", "v1beta1"]),
    ("replcas", joined(G5, SHARES.replace("replicas", "replcas")), []),
    ("replcas", joined(node_pool(), SHARES.replace("replicas", "replcas")), []),
    ("invalid YAML", G5 + "a: [", []),
    ("fixed number of replicas", node_pool(replicas=2), ["--cpu-limit", "8"]),
    ("sets the tag", G5, ["--tag", "karpenter.sh/nodepool=a"]),
    ("prefix that AWS keeps", G5, ["--tag", "aws:a=b"]),
    ("no reservation is named", G5, ["--capacity-type", "reserved"]),
    ("v1beta1 has no form", gpu_node(), ["--api-version", "v1beta1", "--placement-group", "a"])])
def test_a_mistake_is_named_and_nothing_is_written(edit, cause, text, options):
    assert cause in edit(text, *options, status=2).stderr
