"""What `check` makes of documents, and what it says about their mistakes."""
import base64
import json
import textwrap
import subprocess

import jsonschema
import pytest
import yaml

from documents import findings, gpu_node, mime, node_class, node_config, said, spec_of


def test_every_problem_is_reported_in_one_pass_with_its_line(check):
    report = check("""apiVersion: gpuboot/v1
kind: GpuNode
spec:
  cluster: {name: demo}
  kubelet:
    maxPod: 5
    labels: {node-role.kubernetes.io/gpu: ""}
    flags: [--network-plugin=cni]
    config: {kubeReserved: 5}
  gpu: {sharing: {mode: slices}}
  report: {lifecycleHook: {group: a}}
""")
    assert [(each["line"], each["code"]) for each in report["diagnostics"]] == [
        (6, "unknown-key"), (7, "restricted-label"), (8, "removed-flag"), (9, "invalid-value"),
        (10, "invalid-value"), (11, "missing-field")]
    assert "did you mean 'maxPods'" in said(report, "error")
    assert "report.lifecycleHook" in said(report, "error")


@pytest.mark.parametrize("spec, words", [
    ({"cluster": {"name": "a b"}}, "cluster.name"),
    ({"cluster": {"name": "{{ name }}"}}, "placeholder"),
    ({"cluster": {"name": "demo", "cidr": "10.100.0.0"}}, "service range"),
    ({"cluster": {"name": "demo", "certificateAuthority": "not base64!"}}, "base64"),
    ({"kubelet": {"maxPods": 0}}, "whole number"),
    ({"kubelet": {"labels": {"a": "b c"}}}, "63"),
    ({"kubelet": {"labels": {"a": {"imds": "iam/security-credentials/role"}}}}, "credentials"),
    ({"kubelet": {"taints": ["a=b"]}}, "NoSchedule"),
    ({"kubelet": {"flags": ["--max-pod=5"]}}, "--max-pods"),
    ({"kubelet": {"flags": ["--node-labels=a=b c=d"]}}, "'c=d'"),
    ({"kubelet": {"config": {"syncFrequency": 5}}}, "unit"),
    ({"kubelet": {"config": {"imageGCHighThresholdPercent": 70}}}, "imageGCLow"),
    ({"kubelet": {"config": {"evictionSoft": {"memory.available": "1Gi"}}}}, "grace period"),
    ({"containerd": {"config": "[a"}}, "TOML"),
    ({"report": {"bundle": "https://my-logs.example/"}}, "s3://"),
    ({"report": {"bundle": "s3://My_Logs/a"}}, "s3://"),
    ({"images": ["Upper/Case"]}, "capital letters"),
    ({"images": [{"name": "a", "timeout": 5}]}, "unit"),
    ({"gpu": {"sharing": {"replicas": 3}}}, "no mode"),
    ({"gpu": {"sharing": {"mode": "mps"}}}, "2 replicas"),
    ({"gpu": {"driver": {"version": "latest"}}}, "580"),
    ({"gpu": {"driver": {"url": "https://a.example/b.run"}}}, "sha256"),
    ({"gpu": {"driver": {"version": 535}, "cuda": {"version": 12.8}}}, "driver 570"),
    ({"instance": {"environment": {"../x": {"A": "b"}}}}, "service")])
def test_a_mistake_is_refused_with_its_cause(check, spec, words):
    assert words in said(check(gpu_node(**spec)), "error")


def test_a_metrics_file_that_only_serve_would_see_is_warned_of(check):
    assert "/var/tmp of its own" in said(check(gpu_node(report={"metricsFile": "/var/tmp/a.prom"})),
                                         "warning")


@pytest.mark.parametrize("instance_type, gpu, words", [
    ("g4dn.xlarge", {"mig": {"profile": "1g.5gb"}}, "has no MIG"),
    ("p4d.24xlarge", {"mig": {"profile": "1g.10gb+me"}}, "no MIG profile"),
    ("p4d.24xlarge", {"mig": {"profile": ["4g.20gb"] * 2}}, "do not fit"),
    ("p4d.24xlarge", {"mig": {"profile": ["1g.5gb", "2g.10gb"]}}, "mixed"),
    ("p5.48xlarge", {"mig": {"profile": "1g.10gb"}, "sharing": {"mode": "mps", "replicas": 2}},
     "mps cannot"),
    ("g5.xlarge", {"sharing": {"mode": "mps", "replicas": 49}}, "48"),
    ("g6f.large", {"driver": {"modules": "open"}}, "cannot drive"),
    ("g7.2xlarge", {"driver": {"version": "580"}}, "595")])
def test_settings_that_the_instance_type_cannot_have(check, instance_type, gpu, words):
    assert words in said(check(gpu_node(gpu=gpu), "--instance-type", instance_type), "error")


@pytest.mark.parametrize("user_data, words", [
    (gpu_node(kubelet={"maxPods": 110}), "prefix delegation"),
    (gpu_node(gpu={"blockJoin": False}), "report.repair"),
    (gpu_node(gpu={}, images=[{"name": "a", "policy": "require"}]), "report.repair"),
    (gpu_node(kubelet={"maxPodsExpression": "max_pods +"}), "ignored"),
    (node_config(gpu={}), "GpuNode"),
    (node_config(kubelet={"maxPods": 5}), "spec.kubelet.config.maxPods"),
    (node_config(featureGates={"FastImagePul": True}), "FastImagePull"),
    (node_config(instance={"localStorage": {"disabledMounts": ["Kubelet"]}}), "no effect"),
    (mime(node_config(kubelet={"flags": ["--max-pods=20"]}), gpu_node(kubelet={"maxPods": 10})),
     "maxPods 10 loses to 20")])
def test_what_would_go_wrong_silently_gets_a_warning(check, user_data, words):
    report = check(user_data, "--instance-type", "g4dn.xlarge")
    assert report["valid"] and words in said(report, "warning")


@pytest.mark.parametrize("rival, words", [
    ({"featureGates": {"FastImagePull": True}}, "SOCI"),
    ({"kubelet": {"flags": ["--image-service-endpoint unix:///a"]}}, "--image-service-endpoint"),
    ({"kubelet": {"config": {"imageServiceEndpoint": "unix:///a"}}}, "imageServiceEndpoint"),
    ({"containerd": {"config": '[plugins."io.containerd.cri.v1.images"]\nsnapshotter = "soci"'}}, "SOCI"),
    ({"containerd": {"config": '[plugins."io.containerd.grpc.v1.cri".containerd]\nsnapshotter = "soci"'}},
     "SOCI"),
    ({"containerd": {"config": '[plugins."io.containerd.cri.v1.images"]\ndiscard_unpacked_layers = false'}},
     "discard_unpacked_layers")])
def test_pod_pulls_are_refused_beside_another_image_service(check, rival, words):
    assert words in said(check(mime(node_config(**rival), gpu_node(podPulls="gpuboot"))), "error")
    assert check(mime(node_config(**rival), gpu_node(podPulls="containerd")))["valid"]


def test_a_flag_is_judged_by_the_kubelets_version(check):
    user_data = node_config(kubelet={"flags": ["--pod-infra-container-image", "a/b"]})
    assert spec_of(check(user_data, "--kubelet-version", "1.34"))["kubelet"]["flags"] == [
        "--pod-infra-container-image=a/b"]
    assert not check(user_data, "--kubelet-version", "v1.35.0")["valid"]


def test_parts_merge_by_nodeadms_rules(check):
    report = check(mime(
        node_config(cluster={"name": "demo", "enableOutpost": True, "id": "a"},
                    kubelet={"flags": ["--v=2"], "config": {
                        "clusterDNS": ["1.1.1.1"], "kubeReserved": {"cpu": 1, "memory": "1Gi"}}},
                    containerd={"config": "[a]\nb = 1\nc = [1]\n"},
                    featureGates={"FastImagePull": True},
                    instance={"network": {"domains": ["a.example"]}}),
        node_config(cluster={"name": "", "enableOutpost": False},
                    kubelet={"flags": ["-v 3"], "config": {
                        "clusterDNS": [], "kubeReserved": {"cpu": "2"}, "failSwapOn": "false"}},
                    containerd={"config": "[a]\nc = [2]\n"}, featureGates={"FastImagePull": False},
                    instance={"network": {"domains": []}})))
    spec = spec_of(report)
    assert spec["cluster"] == {"name": "demo", "enableOutpost": True, "id": "a"}
    assert spec["kubelet"]["flags"] == ["--v=2", "--v=3"]
    assert spec["kubelet"]["config"] == {
        "clusterDNS": [], "kubeReserved": {"cpu": "2", "memory": "1Gi"}, "failSwapOn": False}
    assert spec["containerd"]["config"].split() == "[a] b = 1 c = [2]".split()
    assert spec["featureGates"] == {"FastImagePull": False}
    assert spec["instance"]["network"]["domains"] == ["a.example"]
    assert report["origins"]["spec.kubelet.config.clusterDNS"]["part"] == 2


def test_images_are_unioned_by_their_full_name(check):
    spec = spec_of(check(mime(
        gpu_node(images=["busybox", "a.example/b:1"]),
        gpu_node(images=[{"name": "docker.io/library/busybox:latest", "policy": "Background"}]))))
    assert [(image["name"], image["policy"]) for image in spec["images"]] == [
        ("docker.io/library/busybox:latest", "background"), ("a.example/b:1", "wait")]


def test_a_version_keeps_its_zeros(check):
    spec = spec_of(check(gpu_node() + "  gpu: {toolkit: {version: 1.20}, driver: {version: 580}}\n"))
    assert (spec["gpu"]["toolkit"]["version"], spec["gpu"]["driver"]["version"]) == ("1.20", "580")


def test_an_ec2_node_class_is_opened_and_its_kubelet_settings_win(check):
    user_data = node_config(cluster={}, kubelet={"config": {"maxPods": 9}, "Flags": []})
    report = check("apiVersion: karpenter.sh/v1\nkind: NodePool\n---\n"
                   "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nspec:\n"
                   "  kubelet: {maxPods: 20}\n  userData: |\n" + textwrap.indent(user_data, "    "))
    assert spec_of(report)["kubelet"]["maxPods"] == 20
    assert {each["code"]: each["line"] for each in report["diagnostics"]} == {
        "unknown-key": 16, "overridden": 15}


@pytest.mark.parametrize("wrap", [
    lambda data: json.dumps({"LaunchTemplateData": {"UserData": data}}),
    lambda data: json.dumps({"LaunchTemplateVersions": [{"LaunchTemplateData": {"UserData": data}}]}),
    lambda data: json.dumps({"ImageId": "ami-1", "UserData": data}),
    lambda data: "Resources:\n  T:\n    Properties:\n      LaunchTemplateData:\n        UserData:\n"
                 "          Fn::Base64: !Sub |\n"
                 + textwrap.indent(base64.b64decode(data).decode().replace("demo", "${Name}"),
                                   " " * 12)])
def test_a_launch_template_is_opened(check, wrap):
    data = base64.b64encode(gpu_node(kubelet={"maxPods": 7}).encode()).decode()
    assert spec_of(check(wrap(data)))["kubelet"]["maxPods"] == 7


PLUGIN_CONFIG = """version: v1
flags: {migStrategy: mixed}
sharing:
  mps:
    resources: [{name: nvidia.com/gpu, replicas: "4"}]
"""


def test_nvidias_plugin_config_bare_or_chosen_from_a_config_map(check):
    expected = {"sharing": {"mode": "mps", "replicas": 4}, "mig": {"strategy": "mixed"}}
    assert spec_of(check(mime(gpu_node(), PLUGIN_CONFIG)))["gpu"] == expected
    config_map = yaml.safe_dump({"kind": "ConfigMap", "data": {"a": "version: v1", "b": PLUGIN_CONFIG}})
    assert "which entry" in said(check(mime(config_map, gpu_node())), "error")
    chosen = gpu_node(kubelet={"labels": {"nvidia.com/device-plugin.config": "b"}})
    assert spec_of(check(mime(config_map, chosen)))["gpu"] == expected


def test_nvidias_own_sample_configs_are_accepted(check, shared_data):
    for name, mode in (("flags", None), ("mps", "mps"), ("time-slicing", "time-slicing")):
        sample = (shared_data / f"nvidia/device-plugin-{name}.yaml").read_text()
        gpu = spec_of(check(mime(gpu_node(), sample)))["gpu"]
        assert gpu.get("sharing", {}).get("mode") == mode


def test_the_16_kb_limit(check):
    assert "16 KB" in said(check(gpu_node() + "#" * 16384), "error")


def test_text_output_has_origins_and_no_secrets(gpuboot):
    result = gpuboot("check", "--instance-type", "g5.xlarge", "-", input=gpu_node(
        instance={"environment": {"default": {"HTTPS_PROXY": "http://me:secret@proxy"}}},
        gpu={"toolkit": {"url": "https://me:secret@a.example/b?token=secret"}}))
    lines = list(map(str.split, result.stdout.splitlines()))
    assert ["cluster.name", "demo", "user-data,", "line", "5"] in lines
    assert ["kubelet.maxPods", "58", "default"] in lines
    assert "secret" not in result.stdout + result.stderr


@pytest.mark.parametrize("arguments", [
    ["check"], ["check", "/no/such/file"], ["check", "--kubelet-version", "new", "-"],
    ["render", "-"], ["token"], ["nonsense"]])
def test_bad_usage_exits_2_with_nothing_on_standard_output(gpuboot, arguments):
    result = gpuboot(*arguments, status=2)
    assert result.stderr and not result.stdout


def test_the_schema_agrees_with_the_parser(gpuboot, check, repository):
    validator = jsonschema.Draft7Validator(json.loads(gpuboot("schema").stdout))
    validator.check_schema(validator.schema)
    example = (repository / "cloud-init/example.yaml").read_text()
    validator.validate(check(example)["config"])
    for text in (example, gpu_node(kubelet={"maxPod": 1}), gpu_node(kubelet={"maxPods": 0}),
                 gpu_node(gpu={"devicePlugin": "other"}), gpu_node(images=[{"policy": "wait"}]),
                 gpu_node(gpu={"mig": {"profile": ["1g.5gb"]}}),
                 gpu_node(report={"cloudFormation": {"stack": "a", "resource": "b"}})):
        assert validator.is_valid(yaml.safe_load(text)) == check(text)["valid"], text


def test_the_reference_is_what_the_field_table_says(gpuboot_path, repository):
    fresh = subprocess.check_output([repository / "tests/write-reference", "--print", gpuboot_path],
                                    text=True)
    assert fresh == (repository / "docs/configuration.md").read_text(), (
        "docs/configuration.md is stale: run tests/write-reference build/gpuboot")


@pytest.mark.parametrize("null", ["null", "~", "Null", ""])
def test_a_null_reads_as_left_out(check, null):
    later = ("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  cluster:\n"
             f"    name: {null}\n"
             f"  instance:\n    environment:\n      default:\n        HTTPS_PROXY: {null}\n")
    spec = spec_of(check(mime(node_config(), later)))
    assert spec["cluster"] == spec_of(check(node_config()))["cluster"]
    assert spec["instance"]["environment"]["default"] == {"HTTPS_PROXY": ""}


def test_kubelet_extra_args_may_continue_on_the_next_line(check):
    spec = spec_of(check("#!/bin/bash\n/etc/eks/bootstrap.sh demo "
                         "--kubelet-extra-args '--node-labels=a=b \\\n --max-pods=20'\n"))
    assert (spec["kubelet"]["labels"], spec["kubelet"]["maxPods"]) == ({"a": "b"}, 20)


def test_toml_that_makes_nvidia_the_default_runtime_is_warned_of(check):
    toml = '[plugins."io.containerd.grpc.v1.cri".containerd]\ndefault_runtime_name = "nvidia"\n'
    assert "every GPU" in said(check(gpu_node(gpu={}, containerd={"config": toml})), "warning")


def test_user_data_is_found_in_what_the_clis_print(check):
    text = gpu_node(kubelet={"maxPods": 17})
    node_class = {"kind": "EC2NodeClass", "spec": {"userData": text}}
    for document in ({"kind": "List", "items": [node_class]},
                     {"UserData": {"Value": base64.b64encode(text.encode()).decode()}}):
        assert spec_of(check(json.dumps(document)))["kubelet"]["maxPods"] == 17


@pytest.mark.parametrize("text, words", [
    ('{"UserData": {"Fn::Base64": {"Fn::If": ["Gpu", "a", "b"]}}}', "cannot be read"),
    ("UserData: !Ref Script", "cannot be read"),
    ("kind: EC2NodeClass\nspec: {userData: {kind: NodeConfig}}\n", "userData cannot be a mapping")])
def test_user_data_that_was_not_read_is_not_called_valid(check, text, words):
    assert words in said(check(text), "error")


@pytest.mark.parametrize("text", [
    "apiVersion: gpuboot/v1\nkind: GpuNode\nspec:\n  cluster: {name: demo\n",
    mime(gpu_node(gpu={"sharing": {"replicas": 2}}), "kind: GpuNode\nspec: {gpu: [}"),
    "apiVersion: v1\nkind: Namespace\n---\nkind: EC2NodeClass\nspec: [\n" + "#" * 20000,
    "kind: EC2NodeClass\nspec:\n  userData: |\n    apiVersion: a\n     kind: NodeConfig\n",
    "#!/bin/bash\n/etc/eks/bootstrap.sh demo --kubelet-extra-args '--max-pods=9\n",
    gpu_node().replace("GpuNode", "GPUNode"),
    gpu_node(cluster="demo"),
    gpu_node().replace("apiVersion: ", "apiVersion:"),
    "  " + gpu_node(),
    "sync # first\n/etc/eks/bootstrap.sh demo\n"],
    ids=["yaml", "part", "manifest", "class", "shell", "kind", "cluster", "blank", "indent", "no #!"])
@pytest.mark.parametrize("command", [["check"], ["generate", "launch-template"]])
def test_one_slip_gives_one_error(gpuboot, command, text):
    assert gpuboot(*command, "-", input=text, status=2).stderr.count(": error: ") == 1


def test_facts_may_be_quoted(gpuboot, tmp_path):
    def rendered(name, facts):
        (tmp_path / "facts").write_bytes(facts)
        files = gpuboot("render", "--root", tmp_path / name, "--facts", tmp_path / "facts", "-",
                        input=gpu_node()).stdout.split()
        return {path: (tmp_path / name / path[1:]).read_text() for path in files
                if not (tmp_path / name / path[1:]).is_symlink()}
    plain = rendered("plain", b"cpuCount: 8\nhasKubeletUnit: true\nkubeletVersion: '1.30'\n")
    quoted = 'cpuCount: "8"\r\nhasKubeletUnit: "True"\r\nkubeletVersion: 1.30\r\n'
    assert plain == rendered("quoted", quoted.encode("utf-16"))
    assert plain != rendered("other", b"cpuCount: '64'\nhasKubeletUnit: true\nkubeletVersion: 1.30\n")


@pytest.mark.parametrize("fact", ["cpuCount: eight", "cpuCount: '8.5'", "hasSoci: '2'", "zone: []"])
def test_a_fact_of_the_wrong_kind_is_refused(check, tmp_path, fact):
    (tmp_path / "facts").write_text(fact)
    assert fact.split(":")[0] in said(check(gpu_node(), "--facts", tmp_path / "facts"), "error")


@pytest.mark.parametrize("value", [
    "$(curl -s http://imds.example/placement/availability-zone-id)", "`hostname`", "${ZONE}"])
def test_a_command_in_a_label_is_pointed_to_imds(check, value):
    for text in (gpu_node(kubelet={"labels": {"zone": value}}),
                 node_config(kubelet={"flags": [f"--node-labels=zone={value}"]})):
        assert "{imds: PATH}" in check(text)["diagnostics"][0]["fix"]


@pytest.mark.parametrize("spec, value, warns", [
    ({"gpu": {}}, "true", True), ({"gpu": {}}, "false", False), ({}, "true", False),
    ({"gpu": {"devicePlugin": "external"}}, "true", False)])
def test_the_label_that_draws_nvidias_plugin(check, spec, value, warns):
    report = check(gpu_node(kubelet={"flags": [f"--node-labels=nvidia.com/gpu.present={value}"]}, **spec))
    assert findings(report) == [("warning", "second-plugin")] * warns


def pool(operator, key, *values):
    requirement = {"key": f"karpenter.k8s.aws/instance-{key}", "operator": operator, "values": values}
    return json.dumps({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "spec": {"template": {
        "spec": {"requirements": [requirement]}}}}) + "\n---\n" + node_class()


@pytest.mark.parametrize("text, options, hints", [
    (node_config(), ["--instance-type", "g5.xlarge"], True),
    (node_config(kubelet={"flags": ["--register-with-taints=nvidia.com/gpu:NoSchedule"]}), [], True),
    ("#!/bin/bash\nnvidia-smi -pm 1\n/etc/eks/bootstrap.sh demo\n", [], True),
    (pool("In", "family", "g4dn", "g6"), [], True),
    (pool("Gt", "gpu-count", "0"), [], True),
    (json.dumps({"LaunchTemplateData": {"InstanceType": "p4d.24xlarge"}}), [], True),
    (pool("NotIn", "family", "g4dn"), [], False),
    (pool("In", "family", "m5", "g4ad"), [], False),
    (node_config(kubelet={"flags": ["--node-labels=priority=p1"]}), ["--instance-type", "m5.large"], False),
    (gpu_node(gpu={}), ["--instance-type", "g5.xlarge"], False)])
def test_convert_hints_that_a_gpu_pool_lacks_gpu(gpuboot, text, options, hints):
    assert ("add `gpu: {}`" in gpuboot("convert", *options, "-", input=text).stderr) == hints
