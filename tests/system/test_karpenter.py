"""Karpenter's own schemas judge `generate karpenter`, and the references boot as it would launch them."""
import hashlib
import json
import re
import subprocess

import pytest
import yaml

from gpusim import READY_DRIVER
from harness import ami, gpu_node, point_at, upstream
from harness.api import ApiError
from harness.launchers import as_karpenter, for_a_stock_ami, generate
from harness.pools import SHARES, lost_objects, objects_of, random_file
from stores.invented import invent_models

TENSORFLOW = "docker.io/tensorflow/tensorflow:2.12.0-gpu"
GPU_TAINT = "nvidia.com/gpu=true:NoSchedule"
UNREGISTERED = "karpenter.sh/unregistered:NoExecute"
TAKE_OVER = ["--url", "https://a.example/gpuboot.tar.gz", "--sha256", "0" * 64]
SLICED = {"sharing": {"mode": "time-slicing", "replicas": 4}}


@pytest.fixture(scope="module")
def apply(lab, shared_data):
    """Gives the objects as the API server would store them."""
    for name in ("k8s.aws_ec2nodeclasses", "sh_nodepools", "sh_nodeoverlays"):
        lab.kubectl("apply", "--server-side", "-f", shared_data / f"eks/crds/karpenter.{name}.yaml")
    lab.kubectl("wait", "--for=condition=Established", "crd", "--all")

    def create(text):
        objects = {"apiVersion": "v1", "kind": "List", "items": list(yaml.safe_load_all(text))}
        stored = lab.kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-",
                             "-o", r"jsonpath={@}{'\n'}", input=json.dumps(objects))
        return [json.loads(line) for line in stored.splitlines()]

    return create


def launched(lab, manifests, default_max_pods):
    pool, node_class, *_ = yaml.safe_load_all(manifests)
    return as_karpenter(lab, pool, node_class, default_max_pods)


@pytest.mark.parametrize("document, options", [
    (gpu_node(), []),
    (gpu_node(gpu=SLICED), ["--instance-type", "g4dn.xlarge,g4dn.12xlarge,g6f.large", "--ami",
                            "/my/ami", "--capacity-type", "any", "--expire-after", "never"]),
    (gpu_node(gpu={**SLICED, "mig": {"profile": ["3g.40gb", "1g.10gb+me"], "strategy": "mixed"}},
              instance={"localStorage": {"strategy": "RAID0"}}),
     ["--instance-type", "p5.48xlarge", "--url", "https://a.example/b", "--sha256", "0" * 64,
      "--consolidation", "WhenEmptyOrUnderutilized", "--instance-profile", "p", "--volume-size", "1Ti"]),
    (gpu_node(kubelet={
        "labels": {"a": "", "on": "1.10", "karpenter.sh/nodepool": "x", "karpenter.k8s.aws/y": "z",
                   "kubernetes.io/hostname": "h", "zone": {"imds": "placement/availability-zone"}},
        "taints": ["a:NoExecute", "node.cilium.io/agent-not-ready=true:NoExecute"],
        "maxPodsExpression": "max_pods - 2",
        "config": {"clusterDNS": ["10.0.0.2"], "podsPerCore": 9, "kubeReserved": {"cpu": "1"},
                   "evictionHard": {"memory.available": "5%", "containerfs.available": "9%"}}}),
     ["--name", "123", "--ami", "ami-0abc", "--subnet", "subnet-0a", "--subnet", "Name=private *",
      "--security-group", "sg-0b", "--volume-kms-key", "alias/k", "--role", "arn:aws:iam::1:role/p/r"]),
    (gpu_node(), ["--instance-type", "p5.48xlarge", "--efa", "--capacity-type", "capacity-block",
                  "--capacity-reservation", "cr-0abc", "--tag", "run=007"]),
    (gpu_node(), ["--instance-type", "g6e.8xlarge", "--efa", "--capacity-type", "reserved",
                  "--capacity-reservation", "team=ml", "--placement-group", "close"])])
def test_the_api_server_takes_the_manifests_under_strict_validation(lab, apply, document, options):
    text = generate(lab, "karpenter", *options, "-", input=document)
    written, stored = list(yaml.safe_load_all(text)), apply(text)
    assert [each["kind"] for each in stored] == [each["kind"] for each in written]
    assert stored[1]["spec"]["userData"] == written[1]["spec"]["userData"]


def test_it_takes_the_references_and_the_pool_of_each_real_user_data(lab, apply, repository, shared_data):
    expected = json.loads((shared_data / "userdata/expected.json").read_text())
    files = [*(repository / "cloud-init").glob("*.yaml"),
             *(shared_data / "userdata" / name for name, case in expected.items()
               if case["verdict"] != "refuse")]
    text = "---\n".join(generate(lab, "karpenter", path) for path in files)
    assert [each["kind"] for each in apply(text)].count("NodePool") == len(files)


def refused(lab, text):
    """The API server's complaint about each of Karpenter's objects that it does not take."""
    complaints = {}
    for each in objects_of(text):
        if "karpenter" in each["apiVersion"]:
            plural = each["kind"].lower() + ("es" if each["kind"].endswith("s") else "s")
            try:
                lab.api.post(f"/apis/{each['apiVersion']}/{plural}?dryRun=All&fieldValidation=Strict", each)
            except ApiError as error:
                complaints[each["kind"], each["metadata"]["name"]] = str(error)
    return complaints


@pytest.mark.parametrize("seeds", [range(10), pytest.param(range(10, 200), marks=pytest.mark.slow)])
def test_it_takes_random_pools_once_they_are_edited(lab, apply, seeds):
    choices = [[], TAKE_OVER,
               ["--ami", "ami-0abc", "--instance-type", "g5.xlarge", "--consolidation", "WhenEmpty",
                "--volume-throughput", "900", "--instance-profile", "p", "--subnet", "a=b"]]
    for seed in seeds:
        edited = generate(lab, "karpenter", *choices[seed % 3], "-", input=random_file(seed))
        assert refused(lab, edited) == {}, seed


def test_public_pools_lose_nothing_and_are_taken(lab, apply):
    try:
        files = sorted(upstream.folder("karpenter-manifests").glob("*.yaml"))
    except upstream.Absent as absent:
        pytest.skip(str(absent))
    assert len(files) >= 40
    for path in files:
        text = path.read_text()
        plain = generate(lab, "karpenter", path)
        result = subprocess.run([lab.gpuboot, "generate", "karpenter", *TAKE_OVER, "-"], text=True,
                                input=f"{text}\n---\n{SHARES}", capture_output=True)
        if result.returncode != 0:
            assert re.search("Bottlerocket|Windows|Auto Mode", result.stderr), path.name
        for edited in filter(None, (plain, result.stdout)):
            moved = {"[].spec.amiFamily", "[].spec.amiSelectorTerms[].alias"} if re.search(
                r"al2@|: AL2\b", text) else set()
            assert set(lost_objects(text, edited)) <= moved, path.name
            assert set(re.findall("#.*", text)) <= set(re.findall("#.*", edited)), path.name
            # Some examples leave a required field for their reader to fill in.
            assert refused(lab, edited) == refused(lab, text), path.name
            assert generate(lab, "karpenter", "-", input=edited) == edited, path.name


def test_it_refuses_a_field_that_the_schema_lacks(lab, apply):
    with pytest.raises(AssertionError, match="unknown field"):
        apply(generate(lab, "karpenter", "-", input=gpu_node()).replace("rootVolume", "rootDisk"))


@pytest.mark.slow
def test_the_teaching_lab_boots_as_its_pool_says(lab, new_node, repository):
    lab.registry.add(TENSORFLOW)
    manifests = generate(lab, "karpenter", repository / "cloud-init/teaching-lab.yaml")
    overlay = list(yaml.safe_load_all(manifests))[2]
    node = new_node(launched(lab, manifests, 29), gpus=READY_DRIVER, nodeadm_units=True).boot()
    node.wait_status()
    found = node.wait_ready()
    assert found["status"]["capacity"].items() >= {"pods": "110", **overlay["spec"]["capacity"]}.items()
    assert (node.allocatable(), found["metadata"]["labels"]["nvidia.com/gpu"]) == (3, "true")
    assert node.taints() == [UNREGISTERED, GPU_TAINT]
    assert TENSORFLOW in node.images()
    assert node.pod(gpus=1, image=TENSORFLOW).wait_running().pids_limit() == "32768"


@pytest.mark.slow
def test_the_vllm_pool_boots_with_its_model_and_just_its_policies(lab, new_node, apply, repository):
    reference = repository / "cloud-init/vllm.yaml"
    spec = yaml.safe_load(reference.read_text())["spec"]
    lab.registry.add(spec["images"][0])
    invent_models(lab, spec["models"])
    manifests = generate(lab, "karpenter", reference)
    assert len(apply(manifests)) == 2
    node = new_node(launched(lab, manifests, 234), instance_type="g6e.4xlarge", gpus=READY_DRIVER,
                    nodeadm_units=True).boot()
    node.wait_status()
    assert "stand-in" in node.pod(gpus=1, image=spec["images"][0]).wait_running().exec("cat /models/llama/*")
    assert set(lab.aws.actions_of(node)) == {"DescribeInstances", "ListObjectsV2", "GetObject"}


def test_the_seeds_scripts_still_run_in_its_pool(lab, new_node, shared_data):
    lab.registry.add(TENSORFLOW)
    seed = point_at(lab.cluster, (shared_data / "userdata/seed.mime").read_bytes())
    node = new_node(launched(lab, generate(lab, "karpenter", "-", input=seed), 29))
    assert node.boot().wait_cloud_init() == []
    node.wait_status()
    assert node.wait_ready()["status"]["capacity"]["pods"] == "110"
    assert TENSORFLOW in node.images() and node.taints() == [UNREGISTERED]


@pytest.mark.slow
def test_a_stock_image_fetches_the_tarball_from_s3(lab, new_node, repository, packages):
    tarball, = packages.glob("*.tar.gz")
    lab.aws.add_bucket("my-bucket", packages)
    manifests = generate(lab, "karpenter", "--url", f"s3://my-bucket/{tarball.name}", "--sha256",
                         hashlib.sha256(tarball.read_bytes()).hexdigest(),
                         repository / "cloud-init/stock-ami.yaml")
    node = new_node(launched(lab, manifests, 58), instance_type="g6.xlarge", gpuboot="never",
                    nodeadm_units=True, gpus={**READY_DRIVER, "ami": "archive"})
    ami.add_aws_cli(node)
    assert node.boot().wait_cloud_init() == []
    node.wait_status()
    assert lab.aws.actions_of(node) == ["DescribeInstances", "GetObject"]
    assert (node.allocatable(), node.taints()) == (1, [UNREGISTERED, GPU_TAINT])
    assert node.output("gpuboot --version").startswith("gpuboot ")


def test_a_pool_in_use_boots_with_its_taints_its_script_and_three_shares(lab, new_node, apply, repository):
    text = (repository / "tests/field-cases/pool-in-use.yaml").read_text()
    manifests = for_a_stock_ami(lab, text, kind="karpenter")
    assert len(apply(manifests)) == 5
    node = new_node(launched(lab, manifests, 29), gpuboot="absent", nodeadm_units=True, gpus=READY_DRIVER)
    assert node.boot().wait_cloud_init() == []
    node.wait_status()
    found = node.wait_ready()
    assert (node.allocatable(), found["status"]["capacity"]["pods"]) == (3, "27")
    assert node.taints() == ["ebs.csi.aws.com/agent-not-ready:NoExecute", UNREGISTERED, GPU_TAINT]
    assert found["metadata"]["labels"]["example.com/course"] == "vision"
    assert node.output("ls /srv") == "notebooks"


@pytest.mark.slow
def test_an_al2_class_boots_as_al2023_with_its_settings(lab, new_node, repository):
    text = (repository / "tests/field-cases/class-al2-jq.yaml").read_text()
    text = text.replace("#!/bin/bash\n", "#!/bin/bash -e\n") + "    touch /srv/reached\n"
    pool = "---\n{apiVersion: gpuboot/v1, kind: GpuNode, spec: {pool: {instanceTypes: g4dn.xlarge}}}\n"
    node_class, pool = yaml.safe_load_all(for_a_stock_ami(lab, text + pool, kind="karpenter"))
    node = new_node(as_karpenter(lab, pool, node_class, 29), gpuboot="absent", nodeadm_units=True)
    assert node.boot().wait_cloud_init() == []
    node.wait_status()
    assert node.pod().wait_running().pids_limit() == "3000"
    assert node.output("ls /srv") == "reached"


def test_a_baked_image_installs_and_pulls_nothing(lab, new_node, repository, packages):
    lab.registry.add(TENSORFLOW)
    package, = packages.glob("*.deb")
    reference = repository / "cloud-init/baked-ami.yaml"
    node = new_node(None, instance_type="m5.large", gpuboot="never", gpus={}).boot()
    for path in (package, reference, repository / "cloud-init/bake.sh"):
        node.copy(path, f"/root/{path.name}")
    node.run(f"cd /root && ./bake.sh {package.name} {reference.name} g4dn.xlarge")

    node.stop()
    node.instance_id = "i-0bbbbbbbbbbbbbbbb"
    node.instance_type = node.gpus.instance_type = "g4dn.xlarge"
    node.user_data = launched(lab, generate(lab, "karpenter", reference), 29)
    lab.web.requests.clear()
    node.boot().wait_status()
    assert node.allocatable() == 1 and TENSORFLOW in node.images()
    assert {each.host for each in lab.web.requests if each.client == node.ip} == {
        "ec2.us-west-2.amazonaws.com"}
