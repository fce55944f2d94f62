"""Why a node has not joined, as `init` and `doctor` tell it."""
import base64
import io
import json
import tarfile

import pytest

from harness import LAB_ADDRESS, gpu_node, wait_until

# What doctor calls each cause, and the words that init writes to the console.
CAUSES = {
    "dns": "cluster.invalid",
    "no-route": f"{LAB_ADDRESS}:9",
    "wrong-ca": "certificateAuthority",
    "no-access-entry": "access entry",
    "not-a-node": "who is no node",
    "wrong-cluster-name": "no cluster other",
    "node-name-mismatch": "knows it as i-other",
    "kubelet-exited": "/missing.pem"}
PATIENT = ("dns", "no-route", "no-access-entry")


def stage(lab, new_node, cause):
    changes = {"dns": {"apiServerEndpoint": "https://cluster.invalid"},
               "no-route": {"apiServerEndpoint": f"https://{LAB_ADDRESS}:9"},
               "wrong-ca": {"certificateAuthority": base64.b64encode(lab.web.authority.pem).decode()},
               "wrong-cluster-name": {"name": "other"}}
    flags = ["--client-ca-file=/missing.pem"] if cause == "kubelet-exited" else []
    node = new_node(gpu_node(cluster={**lab.cluster.details(), **changes.get(cause, {})},
                             kubelet={"flags": flags}), instance_type="m5.large")
    node.access = {"no-access-entry": None, "not-a-node": "user"}.get(cause, "node")
    if cause == "node-name-mismatch":
        node.name = "i-other"
    return node.boot()


def findings(node):
    result = node.run("gpuboot doctor --json", check=False)
    found = json.loads(result.stdout)["diagnostics"]
    assert result.returncode == any(each["severity"] == "error" for each in found)
    assert all(each["message"] and each["fix"] for each in found)
    return [each["code"] for each in found]


@pytest.mark.parametrize("cause", [cause for cause in CAUSES if cause not in PATIENT])
def test_a_cause_that_cannot_pass_is_named_at_once(lab, new_node, cause):
    node = stage(lab, new_node, cause)
    assert CAUSES[cause] in node.wait_failure("kubelet")
    assert cause in findings(node)


@pytest.mark.slow
def test_a_cause_that_may_pass_is_named_after_a_minute_and_a_fix_needs_no_new_node(lab, new_node):
    nodes = {cause: stage(lab, new_node, cause) for cause in PATIENT}
    for cause, node in nodes.items():
        assert CAUSES[cause] in node.wait_failure("kubelet", timeout=120)
        assert findings(node) == [cause]
    mended = nodes["no-access-entry"]
    mended.access = "node"
    wait_until(lambda: mended.timeline()["state"] == "ready", "the unit's next try", 120)
    mended.wait_ready()


@pytest.fixture(scope="module")
def healthy(new_module_node):
    login = '[plugins."io.containerd.grpc.v1.cri".registry.configs."a.example".auth]\n'
    node = new_module_node(gpu_node(
        containerd={"config": login + 'password = "toml-secret"\n'},
        instance={"environment": {"default": {
            "HTTP_PROXY": "http://me:proxy-secret@proxy.example:3128", "NO_PROXY": "*",
            "LICENCE_KEY": "variable-secret"}}}), instance_type="m5.large")
    node.boot().wait_status()
    node.wait_ready()
    return node


def test_no_credential_leaves_the_node(lab, healthy):
    assert findings(healthy) == []
    healthy.run("gpuboot doctor --bundle /run/bundle.tar.gz")
    assert healthy.output("stat -c %a /run/bundle.tar.gz") == "600"
    with tarfile.open(fileobj=io.BytesIO(healthy.path("/run/bundle.tar.gz").read_bytes())) as bundle:
        files = {each.name: bundle.extractfile(each).read().decode() for each in bundle}
    assert any(name.endswith("config.toml") for name in files)
    assert any("kubelet[" in text for text in files.values())
    texts = {**files, "journal": healthy.journal(), "console": healthy.console(),
             "status": healthy.output("gpuboot status; gpuboot status --json")}
    secrets = ("toml-secret", "proxy-secret", "variable-secret", healthy.secret_key,
               healthy.session_token[:40], "k8s-aws-v1.a")
    assert [(name, each) for name, text in texts.items() for each in secrets if each in text] == []


def test_a_deleted_node_is_named_and_a_restart_of_the_kubelet_brings_it_back(lab, healthy):
    lab.api.delete(f"/api/v1/nodes/{healthy.name}")
    assert "systemctl restart kubelet" in healthy.run("gpuboot doctor", check=False).stdout
    assert "node-deleted" in findings(healthy)
    healthy.run("systemctl restart kubelet")
    healthy.wait_ready()
    wait_until(lambda: findings(healthy) == [], "doctor to find nothing", interval=1)


def test_a_missing_cni_and_a_full_disk_are_named(healthy):
    healthy.run("rm /etc/cni/net.d/* && systemctl restart containerd")
    wait_until(lambda: "cni-not-ready" in findings(healthy), "doctor to name the CNI", interval=1)
    healthy.run("mount -t tmpfs -o size=1m full /var/lib/kubelet && "
                "head -c 1M /dev/zero >/var/lib/kubelet/filling")
    assert "disk-full" in findings(healthy)
