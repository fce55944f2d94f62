"""What `generate` writes, and what it refuses. The lab has AWS's and Karpenter's own judges."""
import base64
import email
import json
import shlex
import subprocess

import pytest
import yaml

from documents import gpu_node, mime, node_config, spec_of

KINDS = ["userdata", "karpenter", "launch-template", "device-plugin"]
SHA256 = "ab" * 32
TAKE_OVER = ["--url", "https://a.example/gpuboot.tar.gz", "--sha256", SHA256]
TAG = "k8s.io/cluster-autoscaler/node-template/"
V1BETA1_UNDERUSED = ["--api-version", "v1beta1", "--consolidation", "WhenEmptyOrUnderutilized"]
IMAGES = ["example.com/a:1", "example.com/b:1"]


def sliced(replicas=3, **more):
    return {"sharing": {"mode": "time-slicing", "replicas": replicas, **more}}


@pytest.fixture(scope="module")
def generate(gpuboot):
    return lambda kind, document, *options, **more: gpuboot(
        "generate", kind, *options, "-", input=document, **more)


@pytest.fixture(scope="module")
def karpenter(generate):
    """Gives the specs of the NodePool and the EC2NodeClass, and a list of the overlays'."""
    def run(document, *options):
        pool, node_class, *overlays = (
            each["spec"] for each in yaml.safe_load_all(generate("karpenter", document, *options).stdout))
        return pool, node_class, overlays
    return run


def parts_of(user_data):
    return [(part.get_content_type(), part.get_payload())
            for part in email.message_from_string(user_data).get_payload()]


def requirements(spec):
    return {each["key"].rpartition("/")[2]: each["values"] for each in spec["requirements"]}


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_written_means_what_was_read(generate, check, kind):
    document = gpu_node(
        gpu=sliced(renameByDefault=True), images=IMAGES, containerd={"config": "a = 'é'\n"},
        kubelet={"maxPods": 20, "podPidsLimit": 99, "labels": {"on": "1.10", "b": ""},
                 "taints": ["a=b:NoSchedule"], "flags": ['--root-dir="/a b"']})
    options = ["--format", "config-map"] if kind == "device-plugin" else []
    written = generate(kind, document, *options).stdout
    if kind == "device-plugin":
        sharing = spec_of(check(mime(gpu_node(), written)))["gpu"]["sharing"]
        assert sharing == {**sliced(renameByDefault=True)["sharing"], "failRequestsGreaterThanOne": False}
    else:
        assert spec_of(check(written)) == spec_of(check(document))


def test_each_real_user_data_means_the_same_afterwards(generate, check, user_data_cases):
    for name, original, case in user_data_cases:
        result = generate("userdata", original, status=2 if case["verdict"] == "refuse" else 0)
        if case["verdict"] == "refuse":
            assert result.stdout == ""
            continue
        before, after = spec_of(check(original)), spec_of(check(result.stdout))
        for spec in (before, after):
            spec["kubelet"].pop("config", None)
        assert before == after, name
        assert generate("userdata", result.stdout).stdout == result.stdout, name


def test_with_no_options_the_user_data_is_the_document_alone(generate):
    (kind, text), = parts_of(generate("userdata", gpu_node(pool={"cpuLimit": 8})).stdout)
    assert (kind, yaml.safe_load(text)) == ("application/vnd.gpuboot", yaml.safe_load(gpu_node()))


def test_scripts_are_kept_in_order_behind_the_take_over(generate):
    script, config = "#!/bin/sh\necho one\n", "#cloud-config\nruncmd: [date]\n"
    first = generate("userdata", mime(script, node_config(), config), *TAKE_OVER).stdout
    parts = parts_of(first)
    assert parts[1:3] == [("text/x-shellscript", script), ("text/cloud-config", config)]
    assert SHA256 in parts[0][1] and parts[3][0] == "application/node.eks.aws"
    second = generate("userdata", first, *TAKE_OVER[:3], "cd" * 32).stdout
    assert second == first.replace(SHA256, "cd" * 32)


def test_a_url_and_a_proxy_stay_text_in_the_script(generate):
    url, proxy = "https://u:p@a.example/x?s='$(id)`id`\\\"%s", "http://a'b\n$(id)"
    document = gpu_node(instance={"environment": {"default": {"https_proxy": proxy, "OTHER": "x"}}})
    script = parts_of(generate("userdata", document, "--url", url, "--sha256", SHA256).stdout)[0][1]
    settings = script.partition("\n# Takes")[0]
    assert shlex.split(settings, comments=True) == [
        f"url={url}", "shown_url=https://a.example/x", f"sha256={SHA256}", "export", f"https_proxy={proxy}"]
    subprocess.run(["shellcheck", "--severity=warning", "-"], input=script, text=True, check=True)


def test_max_pods_survives_a_later_part_that_has_its_own(generate, check):
    document = generate("userdata", gpu_node(kubelet={"maxPods": 110})).stdout
    later = mime(node_config(kubelet={"config": {"maxPods": 29}})).partition("\n\n")[2]
    assert spec_of(check(document.replace("--//--\n", later)))["kubelet"]["maxPods"] == 110


def test_the_limit_of_16_kb_leaves_room_for_karpenters_part(generate):
    def padded(size):
        return gpu_node(instance={"environment": {"default": {"A": "x" * size}}})
    assert "16 KB" not in generate("karpenter", padded(13000)).stderr
    assert "16 KB" in generate("karpenter", padded(15000), status=2).stderr
    assert "16 KB" in generate("userdata", padded(15000)).stderr
    assert "16 KB" not in generate("launch-template", padded(15000)).stderr
    assert "16 KB" in generate("launch-template", padded(15000), *TAKE_OVER, status=2).stderr


def test_the_teaching_lab(karpenter, repository):
    pool, node_class, (overlay,) = karpenter((repository / "cloud-init/teaching-lab.yaml").read_text())
    node = pool["template"]["spec"]
    assert requirements(node) == {"instance-type": ["g4dn.xlarge"], "capacity-type": ["on-demand"]}
    assert (pool["limits"], node["expireAfter"]) == ({"cpu": 1000}, "120m")
    assert pool["template"]["metadata"]["labels"] == {"nvidia.com/gpu": "true"}
    assert node["taints"] == [{"key": "nvidia.com/gpu", "value": "true", "effect": "NoSchedule"}]
    assert node_class["blockDeviceMappings"][0]["ebs"] == {
        "volumeSize": "100Gi", "volumeType": "gp3", "iops": 10000, "throughput": 125, "encrypted": True,
        "deleteOnTermination": True}
    assert (node_class["kubelet"], overlay["capacity"]) == ({"maxPods": 110}, {"nvidia.com/gpu": "3"})
    assert requirements(overlay) == {"nodepool": ["teaching-lab"], "instance-gpu-count": ["1"]}


def test_an_option_beats_its_field_and_neither_changes_the_user_data(karpenter):
    document = gpu_node(pool={"cpuLimit": "64", "instanceTypes": "G5.XLarge", "capacityType": "Spot",
                              "volume": {"size": 200}, "subnets": ["a=b", "c=d", "subnet-0a"]})
    pool, node_class, _ = karpenter(document, "--cpu-limit", "8", "--volume-throughput", "1000")
    assert (pool["limits"]["cpu"], requirements(pool["template"]["spec"])) == (
        8, {"instance-type": ["g5.xlarge"], "capacity-type": ["spot"]})
    ebs = node_class["blockDeviceMappings"][0]["ebs"]
    assert (ebs["volumeSize"], ebs["iops"]) == ("200Gi", 4000)
    assert node_class["subnetSelectorTerms"] == [{"id": "subnet-0a"}, {"tags": {"a": "b", "c": "d"}}]
    assert node_class["userData"] == karpenter(gpu_node())[1]["userData"]


def test_the_ami_has_gpuboot_unless_the_user_data_fetches_it(karpenter):
    assert karpenter(gpu_node())[1]["amiSelectorTerms"] == [{"name": "gpuboot-*"}]
    assert karpenter(gpu_node(), *TAKE_OVER)[1]["amiSelectorTerms"] == [{"alias": "al2023@latest"}]


@pytest.mark.parametrize("gpu, types, expected", [
    ({}, "g4dn.xlarge,p5.48xlarge", []),
    (sliced(), "g4dn.xlarge,g5.xlarge,g5.12xlarge", [("1", {"gpu": "3"}), ("4", {"gpu": "12"})]),
    ({"sharing": {"mode": "mps", "replicas": 2}}, "g6.xlarge", [("1", {"gpu": "2"})]),
    (sliced(renameByDefault=True), "g6.xlarge", [("1", {"gpu": "0", "gpu.shared": "3"})]),
    ({}, "g6f.large", [("g6f.large", {"gpu": "1"})]),
    ({"mig": {"profile": "1g.10gb"}}, "p4d.24xlarge,p5.4xlarge",
     [("p4d.24xlarge", {"gpu": "32"}), ("p5.4xlarge", {"gpu": "7"})]),
    ({**sliced(2), "mig": {"profile": ["3g.40gb", "1g.10gb", "1g.10gb"], "strategy": "mixed"}},
     "p5.48xlarge", [("p5.48xlarge", {"gpu": "0", "mig-3g.40gb": "16", "mig-1g.10gb": "32"})])])
def test_an_overlay_counts_the_gpu_pods_of_each_kind_of_node(karpenter, gpu, types, expected):
    overlays = karpenter(gpu_node(gpu=gpu), "--instance-type", types)[2]
    assert [(each["requirements"][1]["values"][0],
             {name.removeprefix("nvidia.com/"): count for name, count in each["capacity"].items()})
            for each in overlays] == expected


def test_a_taint_that_an_agent_lifts_is_a_startup_taint(karpenter):
    node = karpenter(gpu_node(kubelet={"taints": [
        "ebs.csi.aws.com/agent-not-ready:NoExecute", "karpenter.sh/unregistered:NoExecute"]}))[0]
    assert "taints" not in node["template"]["spec"]
    assert node["template"]["spec"]["startupTaints"] == [
        {"key": "ebs.csi.aws.com/agent-not-ready", "effect": "NoExecute"}]


def test_karpenter_is_told_the_least_result_of_an_expression(karpenter):
    document = gpu_node(kubelet={"maxPodsExpression": "max_pods - 4"})
    assert karpenter(document, "--instance-type", "g5.xlarge,g4dn.xlarge")[1]["kubelet"] == {"maxPods": 25}


@pytest.mark.parametrize("policy, disruption", [
    ("WhenEmpty", {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "5m"}),
    ("WhenEmptyOrUnderutilized", {"consolidationPolicy": "WhenUnderutilized"})])
def test_v1beta1_differs_as_karpenters_migration_guide_says(karpenter, policy, disruption):
    pool, node_class, overlays = karpenter(
        gpu_node(gpu=sliced(), kubelet={"maxPods": 20}), "--api-version", "v1beta1", *TAKE_OVER,
        "--consolidation", policy, "--expire-after", "2h")
    node = pool["template"]["spec"]
    assert pool["disruption"] == {**disruption, "expireAfter": "2h"} and "expireAfter" not in node
    assert node["kubelet"] == {"maxPods": 20} and "kubelet" not in node_class
    assert node["nodeClassRef"] == {"apiVersion": "karpenter.k8s.aws/v1beta1", "kind": "EC2NodeClass",
                                    "name": "gpu"}
    assert node_class["amiFamily"] == "AL2023" and "amiSelectorTerms" not in node_class
    assert overlays == []


@pytest.mark.parametrize("words, spec, options", [
    ("NodeOverlay feature gate", {"gpu": sliced()}, []),
    ("v1beta1 has no NodeOverlay", {"gpu": sliced()}, ["--api-version", "v1beta1"]),
    ("without any delay", {}, [*V1BETA1_UNDERUSED, "--consolidate-after", "1h"]),
    ("in no stack", {"report": {"cloudFormation": {"stack": "a", "resource": "b"}}}, []),
    ("holds the pulls back", {"images": IMAGES}, ["--volume-throughput", "125"]),
    ("raise pool.volume.size to 50Gi", {"images": IMAGES}, ["--volume-size", "40"]),
    ("the pool has p5.4xlarge", {"gpu": {"mig": {"profile": "2g.20gb"}}}, []),
    ("cannot tell how many", {"gpu": sliced()}, ["--instance-type", "g99.xlarge"]),
    ("has no NVIDIA GPU", {"gpu": {}}, ["--instance-type", "g4ad.xlarge"]),
    ("only the node knows", {"kubelet": {"labels": {"a": {"imds": "mac"}}}}, [])])
def test_karpenter_warns(generate, words, spec, options):
    assert words in generate("karpenter", gpu_node(**spec), *options).stderr


@pytest.mark.parametrize("words, spec, options", [
    ("does not get the cluster's", {}, ["--managed", "--security-group", "sg-0a"]),
    ("its own instance profile", {}, ["--managed", "--instance-profile", "p"]),
    ("waits for no signal", {"report": {"cloudFormation": {"stack": "a", "resource": "b"}}}, ["--managed"]),
    ("pods get the local disks", {"instance": {"localStorage": {"strategy": "RAID0"}}}, [])])
def test_a_launch_template_warns(generate, words, spec, options):
    result = generate("launch-template", gpu_node(**spec), "--format", "cloudformation", *options)
    assert words in result.stderr


@pytest.mark.parametrize("kind, options", [
    ("karpenter", []), ("karpenter", ["--api-version", "v1beta1"]),
    ("launch-template", ["--format", "cloudformation"])])
def test_what_karpenter_gave_another_node_is_left_out(generate, kind, options):
    flags = ("--node-labels=karpenter.sh/nodepool=old,a=b "
             "--register-with-taints=karpenter.sh/unregistered:NoExecute")
    result = generate(kind, node_config(kubelet={"flags": [flags]}), *options)
    assert "nodepool" not in result.stdout and "unregistered" not in result.stdout
    assert "--node-labels=a=b\n" in result.stdout
    assert result.stderr.count("so it is left out") == 2
    script = f"#!/bin/sh\n/etc/eks/bootstrap.sh demo --kubelet-extra-args '{flags}'\n"
    assert generate(kind, script, *options).stderr.count("remove it from the script") == 2


def test_karpenter_learns_the_reservations_that_flags_make(karpenter):
    document = gpu_node(kubelet={"config": {"kubeReserved": {"pid": "9"}}, "flags": [
        "--kube-reserved=cpu=1,memory=4Gi --system-reserved memory=2Gi --pods-per-core=8",
        "--eviction-hard=memory.available<5%"]})
    assert karpenter(document)[1]["kubelet"] == {
        "kubeReserved": {"cpu": "1", "memory": "4Gi"}, "systemReserved": {"memory": "2Gi"},
        "evictionHard": {"memory.available": "5%"}, "podsPerCore": 8}


def test_v1beta1_can_be_told_never_to_consolidate(karpenter):
    pool = karpenter(gpu_node(), *V1BETA1_UNDERUSED, "--consolidate-after", "never")[0]
    assert pool["disruption"]["consolidateAfter"] == "Never"


@pytest.mark.parametrize("url", ["https://a.example/g.rpm?signature=secret", f"ftp://me:{'secret' * 50}@a/g"])
def test_a_refused_url_is_one_error_without_its_secret(generate, url):
    errors = generate("userdata", gpu_node(), "--url", url, "--sha256", SHA256, status=2).stderr
    assert errors.count("error:") == 1 and "secret" not in errors


def test_check_follows_the_take_over_script(generate, check):
    assert check(generate("userdata", gpu_node(), *TAKE_OVER).stdout)["diagnostics"] == []


def test_check_follows_the_calls_after_the_take_over_script(generate, check):
    script = "#!/bin/sh\n/etc/eks/bootstrap.sh demo --kubelet-extra-args --max-pods=23\n"
    report = check(generate("userdata", script, *TAKE_OVER).stdout)
    assert (spec_of(report)["kubelet"]["maxPods"], report["diagnostics"]) == (23, [])


def test_a_plain_pool_and_images_on_local_disks_give_no_warning(generate):
    document = gpu_node(gpu={}, images=IMAGES, pool={"instanceTypes": "g5.xlarge"})
    assert generate("karpenter", document).stderr == ""
    local = mime(document, node_config(instance={"localStorage": {"strategy": "RAID0"}}))
    assert generate("karpenter", local, "--volume-size", "20", "--volume-throughput", "125").stderr == ""


@pytest.mark.parametrize("kind, cause, document, options", [
    ("userdata", "has no sha256", gpu_node(), TAKE_OVER[:2]),
    ("userdata", "--url is empty", gpu_node(), ["--url", ""]),
    ("userdata", ".tar.gz", gpu_node(), ["--url", "https://a.example/g.rpm", "--sha256", SHA256]),
    ("userdata", "s3://BUCKET/KEY", gpu_node(), ["--url", "s3://bucket", "--sha256", SHA256]),
    ("userdata", "aarch64 tarball", gpu_node(),
     ["--instance-type", "g5g.xlarge", "--url", "s3://b/g-x86_64.tar.gz", "--sha256", SHA256]),
    ("userdata", "starts with --//", "#!/bin/sh\n/etc/eks/bootstrap.sh demo\ncat <<E\n--//\nE\n", []),
    ("userdata", "binary data", b"#!/bin/sh\n/etc/eks/bootstrap.sh demo\nexit\n\0\1", []),
    ("karpenter", "not UTF-8", b"#!/bin/sh\n/etc/eks/bootstrap.sh demo # caf\xe9\n", []),
    ("karpenter", "Content-Type of this part",
     mime(gpu_node(), "#!/bin/sh").replace("text/", "t\xe9xt/").encode("latin-1"), []),
    ("karpenter", "pool.role", gpu_node(), ["--role", "caf\udce9"]),
    ("userdata", "no option --cpu-limit", gpu_node(), ["--cpu-limit", "1"]),
    ("karpenter", "cluster.name", "#!/bin/sh\ndate\n", []),
    ("karpenter", "lacks its metadata.name", "apiVersion: karpenter.sh/v1\nkind: NodePool\nspec: {}\n", []),
    ("karpenter", "has no MIG", gpu_node(gpu={"mig": {"profile": "1g.5gb"}}),
     ["--instance-type", "p4d.24xlarge,g5.xlarge"]),
    ("karpenter", "different CPU", gpu_node(), ["--instance-type", "g5.xlarge,g5g.xlarge"]),
    ("karpenter", "or an arm64 type", gpu_node(), ["--url", "s3://b/g-aarch64.tar.gz", "--sha256", SHA256]),
    ("karpenter", "an id such as", gpu_node(), ["--ami", "ami-0abcO123"]),
    ("launch-template", "in SSM", gpu_node(), ["--managed", "--ami", "al2023@v20260724", *TAKE_OVER]),
    ("karpenter", "has no gpuboot", gpu_node(), ["--ami", "al2023@latest"]),
    ("karpenter", "--expire-after: pool.expireAfter", gpu_node(), ["--expire-after", "30d"]),
    ("karpenter", "lower-case", gpu_node(), ["--name", "a: b\n"]),
    ("karpenter", "needs 4000 IOPS", gpu_node(), ["--volume-throughput", "1000", "--volume-iops", "3000"]),
    ("karpenter", "500 IOPS for each GiB", gpu_node(), ["--volume-size", "19", "--volume-iops", "10000"]),
    ("karpenter", "every tag must match", gpu_node(), ["--subnet", "a=1", "--subnet", "a=2"]),
    ("karpenter", "v1 or v1beta1", gpu_node(), ["--api-version", "v2"]),
    ("karpenter", "at most 100 labels", gpu_node(kubelet={"labels": {f"a{n}": "" for n in range(101)}}), []),
    ("karpenter", "tags in the metadata",
     gpu_node(kubelet={"labels": {"a": {"imds": "tags/instance/a"}}}), []),
    ("launch-template", "by a tag", gpu_node(), ["--subnet", "a=b"]),
    ("launch-template", "by a name", gpu_node(), ["--ami", "mine-*"]),
    ("launch-template", "cannot hold spot", gpu_node(), ["--warm-pool", "1", "--capacity-type", "spot"]),
    ("launch-template", "takes none", gpu_node(), ["--warm-pool", "1", "--managed"]),
    ("launch-template", "above pool.maxSize", gpu_node(), ["--min-size", "3", "--max-size", "2"]),
    ("launch-template", "needs subnets", gpu_node(), ["--format", "group"]),
    ("launch-template", "no warm instances", gpu_node(), ["--format", "warm-pool"])])
def test_a_mistake_is_named_and_nothing_is_written(generate, kind, cause, document, options):
    result = generate(kind, document, *options, status=2)
    assert cause in result.stderr and result.stdout == ""


def test_generate_needs_a_kind(gpuboot):
    for arguments in ([], ["node.yaml"], ["--url", "x", "userdata", "-"]):
        assert "userdata, karpenter" in gpuboot("generate", *arguments, status=2).stderr


@pytest.mark.parametrize("options, image", [
    (["--ami", "ami-0abc"], "ami-0abc"), (["--ami", "/my/ami"], "resolve:ssm:/my/ami"),
    (TAKE_OVER, None), ([*TAKE_OVER, "--managed", "--kubelet-version", "1.34"], None),
    ([*TAKE_OVER, "--kubelet-version", "v1.34.3"], "resolve:ssm:/aws/service/eks/optimized-ami/1.34/"
     "amazon-linux-2023/x86_64/nvidia/recommended/image_id"),
    ([*TAKE_OVER, "--kubelet-version", "1.33", "--ami", "al2023@v20260724", "--instance-type", "g5g.xlarge"],
     "resolve:ssm:/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/arm64/nvidia/"
     "amazon-eks-node-al2023-arm64-nvidia-1.33-v20260724/image_id")])
def test_a_launch_template_names_its_ami_or_says_that_it_has_none(generate, options, image):
    result = generate("launch-template", gpu_node(), *options)
    assert json.loads(result.stdout)["LaunchTemplateData"].get("ImageId") == image
    assert ("names no AMI" in result.stderr) == (not image and "--managed" not in options)


@pytest.mark.parametrize("report, hook", [({}, "gpuboot"), ({"lifecycleHook": {"name": "mine"}}, "mine")])
def test_a_warm_pool_has_a_hook_that_the_node_knows(generate, check, report, hook):
    stack = generate("launch-template", gpu_node(report=report), "--format", "cloudformation",
                     "--warm-pool", "2").stdout
    resources = yaml.safe_load(stack)["Resources"]
    written, = resources["Nodes"]["Properties"]["LifecycleHookSpecificationList"]
    assert (written["LifecycleHookName"], written["DefaultResult"]) == (hook, "ABANDON")
    assert spec_of(check(stack))["report"]["lifecycleHook"] == {"name": hook}
    assert resources["Nodes"]["Properties"]["AutoScalingGroupName"] == "demo-gpu"
    assert resources["WarmPool"]["Properties"]["MinSize"] == 2


@pytest.mark.parametrize("text", ["{{resolve:ssm:a}}", "é"])
def test_cloudformation_is_given_nothing_that_it_would_change(generate, text):
    stack = generate("launch-template", gpu_node(instance={"environment": {"default": {"A": text}}}),
                     "--format", "cloudformation").stdout
    data = yaml.safe_load(stack)["Resources"]["LaunchTemplate"]["Properties"]["LaunchTemplateData"]
    assert text not in stack and text in base64.b64decode(data["UserData"]).decode()


def test_the_autoscalers_tags_keep_to_the_limits_and_to_what_all_types_share(generate):
    result = generate("launch-template", gpu_node(gpu=sliced(), kubelet={
        "taints": ["t:NoSchedule", "t:NoExecute"],
        "labels": {"a" * 60 + ".example/" + "b" * 60: "c", **{f"n{n}": "v" for n in range(60)}}}),
        "--format", "group", "--subnet", "subnet-0a", "--instance-type", "g5.xlarge,g6.12xlarge")
    tags = {each["Key"]: each["Value"] for each in json.loads(result.stdout)["Tags"]}
    assert len(tags) == 50 and max(map(len, tags)) <= 128
    assert (tags[f"{TAG}taint/t"], tags[f"{TAG}resources/nvidia.com/gpu"]) == (":NoSchedule", "3")
    assert f"{TAG}label/k8s.amazonaws.com/accelerator" not in tags
    for words in ("too long", "room for 50", "one tag for all effects", "another number of GPU pods"):
        assert words in result.stderr


def test_nvidias_plugin_is_aimed_at_the_pools_nodes(generate):
    result = generate("device-plugin", gpu_node(
        kubelet={"labels": {"team": "a"}, "taints": ["team=a:NoExecute"]},
        gpu={**sliced(2), "devicePlugin": "external", "defaultRuntime": "runc",
             "mig": {"profile": ["1g.10gb+me", "3g.40gb"], "strategy": "mixed"}}), "--name", "mig")
    config_map, runtime_class, values = yaml.safe_load_all(result.stdout)
    config = yaml.safe_load(config_map["data"][values["config"]["default"]])
    assert result.stderr == "" and values["config"]["name"] == config_map["metadata"]["name"]
    assert config["flags"] == {"migStrategy": "mixed"}
    assert config["sharing"]["timeSlicing"]["resources"] == [
        {"name": f"nvidia.com/mig-{name}", "replicas": 2} for name in ("1g.10gb.me", "3g.40gb")]
    assert values["runtimeClassName"] == runtime_class["metadata"]["name"] == runtime_class["handler"]
    term, = values["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][
        "nodeSelectorTerms"]
    assert requirements({"requirements": term["matchExpressions"]}) == {
        "gpu.present": ["true"], "team": ["a"]}
    assert {"key": "team", "operator": "Exists", "effect": "NoExecute"} in values["tolerations"]
    assert "devicePlugin: external" in generate("device-plugin", gpu_node(gpu={})).stderr
