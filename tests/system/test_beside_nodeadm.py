"""A stock AMI's nodeadm runs before any script can stop it, and writes files that scripts edit."""
import json
import tomllib

import pytest
import yaml

from harness import ami, gpu_node, mime, node_config, point_at, wait_until
from harness.faults import Fault
from harness.launchers import as_karpenter, for_a_stock_ami
from harness.web import Proxy

with_each_nodeadm = pytest.mark.parametrize("nodeadm", [True, "upstream"], ids=["stand-in", "real"])
KUBELET_CONFIG = "/etc/kubernetes/kubelet/config.json"
PROVIDERS = "/etc/eks/image-credential-provider/config.json"
CONTAINERD_CONFIG = "/etc/containerd/config.toml"
BASE_SPEC = "/etc/containerd/base-runtime-spec.json"
SOCI_CONFIG = "/etc/soci-snapshotter-grpc/config.toml"
IMAGES_PLUGIN = "io.containerd.cri.v1.images"
TAINT = "team=a:NoSchedule"


def stock_node(new_node, user_data, nodeadm=True, **options):
    return new_node(user_data, gpuboot="absent", nodeadm_units=nodeadm, **options)


def under_karpenter(lab, document, **options):
    pool, node_class = yaml.safe_load_all(for_a_stock_ami(lab, document, kind="karpenter", **options))
    return as_karpenter(lab, pool, node_class, 29)


def boot_past_nodeadm(node):
    assert node.boot().wait_cloud_init() == []
    node.wait_status()
    assert "config" in node.read("/run/nodeadm-phases").split() and "fatal" not in node.console()


def lost_edits(node):
    found = json.loads(node.run("gpuboot doctor --json", check=False).stdout)["diagnostics"]
    return {word.rstrip(",") for each in found if each["code"] == "EditLost"
            for word in each["message"].split() if word.startswith("/")}


@with_each_nodeadm
def test_nodeadm_calls_ec2_through_the_documents_proxy(lab, new_node, nodeadm):
    document = gpu_node(instance={"environment": {"default": {
        "HTTPS_PROXY": Proxy.url, "NO_PROXY": ".eks.example"}}})
    node = stock_node(new_node, under_karpenter(lab, document), nodeadm, proxy_only=True)
    boot_past_nodeadm(node)
    assert lab.web.proxy.targets_of(node) == {"ec2.us-west-2.amazonaws.com:443", "artifacts.example:443"}


@with_each_nodeadm
def test_nodeadm_leaves_ec2_alone_on_a_node_that_is_named_by_its_id(lab, new_node, nodeadm):
    document = gpu_node(featureGates={"InstanceIdNodeName": True})
    node = stock_node(new_node, under_karpenter(lab, document), nodeadm)
    node.name = node.instance_id
    node.faults.append(denial := Fault("ec2.*", "denial"))
    boot_past_nodeadm(node)
    assert node.object() and denial.struck == 0


@pytest.mark.slow
@with_each_nodeadm
def test_nodeadm_holds_cloud_init_while_ec2_denies_it(lab, new_node, nodeadm):
    node = stock_node(new_node, mime(node_config(cluster=lab.cluster.details())), nodeadm)
    node.faults.append(denial := Fault("ec2.*", "denial"))
    node.boot()
    wait_until(lambda: denial.struck == 2, "nodeadm to ask again")
    assert denial.times[1] - denial.times[0] >= 15
    assert node.output("systemctl show -P ActiveState cloud-init") == "inactive"


@with_each_nodeadm
def test_nodeadm_fails_at_once_with_no_node_config(lab, new_node, nodeadm):
    node = stock_node(new_node, mime(gpu_node()), nodeadm).boot()
    assert "no config in chain" in node.wait_console("fatal")
    assert lab.aws.actions_of(node) == [] and not node.exists(KUBELET_CONFIG)


@with_each_nodeadm
def test_a_self_managed_node_keeps_its_edits_and_can_go_back_to_nodeadm(lab, new_node, nodeadm):
    script = f"""#!/bin/bash -e
edit() {{ jq "$2" $1 >/tmp/edited; mv /tmp/edited $1; }}
sed -i '/max_concurrent_downloads/s/5/9/' {CONTAINERD_CONFIG}
edit {BASE_SPEC} '.process.oomScoreAdj = 7'
edit {KUBELET_CONFIG} '.registryPullQPS = 17 | del(.hairpinMode)'
edit {PROVIDERS} '.providers[0].defaultCacheDuration = "1h"'
echo '# mine' | tee -a /var/lib/kubelet/kubeconfig /etc/kubernetes/pki/ca.crt
echo 'Environment=MINE=1' >>/etc/systemd/system/kubelet.service.d/environment.conf
"""
    own = node_config(
        cluster=lab.cluster.details(), instance={"environment": {"kubelet": {"A": "b"}}},
        containerd={"config": f"[plugins.'{IMAGES_PLUGIN}']\nmax_concurrent_downloads = 5\n"})
    user_data = for_a_stock_ami(lab, mime(script, own, gpu_node(kubelet={"taints": [TAINT]})))
    node = stock_node(new_node, user_data, nodeadm)
    boot_past_nodeadm(node)
    for _ in range(2):
        plugins = tomllib.loads(node.read(CONTAINERD_CONFIG))["plugins"]
        process = json.loads(node.read(BASE_SPEC))["process"]
        settings = json.loads(node.read(KUBELET_CONFIG))
        assert plugins[IMAGES_PLUGIN]["max_concurrent_downloads"] == 9
        assert (process["oomScoreAdj"], process["rlimits"][0]["hard"]) == (7, 4096), "the lab's limit too"
        assert settings["registryPullQPS"] == 17 and "hairpinMode" not in settings
        assert json.loads(node.read(PROVIDERS))["providers"][0]["defaultCacheDuration"] == "1h"
        assert lost_edits(node) == {"/var/lib/kubelet/kubeconfig", "/etc/kubernetes/pki/ca.crt",
                                    "/etc/systemd/system/kubelet.service.d/environment.conf"}
        assert "restarting" not in node.run("gpuboot init").stderr

    node.run("gpuboot uninstall; systemctl start nodeadm-run; systemctl is-active kubelet")
    assert f"--register-with-taints={TAINT}" in node.output("cat /proc/$(pidof kubelet)/cmdline")
    assert "gpuboot" not in node.read("/var/lib/kubelet/kubeconfig")


@with_each_nodeadm
def test_a_file_whose_content_is_the_same_has_not_been_edited(lab, new_node, nodeadm):
    early = f"#cloud-config\nbootcmd: [chmod 600 {KUBELET_CONFIG} /var/lib/kubelet/kubeconfig]\n"
    late = ("#!/bin/sh -e\ntouch /etc/eks/kubelet/environment\n"
            f"sed -i s/absent/x/ {BASE_SPEC} {PROVIDERS} {CONTAINERD_CONFIG}\n")
    node = stock_node(new_node, for_a_stock_ami(
        lab, mime(early, late, node_config(cluster=lab.cluster.details()))), nodeadm)
    node.write("/etc/gpuboot/config.d/pods.yaml", gpu_node(kubelet={"maxPodsExpression": "max_pods - 4"}))
    boot_past_nodeadm(node)
    assert node.wait_ready()["status"]["capacity"]["pods"] == "25"
    assert json.loads(node.read(BASE_SPEC))["process"]["rlimits"][0]["hard"] == 4096
    assert json.loads(node.read(PROVIDERS))["providers"][0]["name"] == "gpuboot"
    assert node.output(f"stat -c %a {KUBELET_CONFIG} /var/lib/kubelet/kubeconfig").split() == ["600"] * 2
    assert lost_edits(node) == set()


def test_a_take_over_script_that_keeps_no_copies_still_tells_an_edit_from_a_chmod(lab, new_node):
    """As the script of 0.1.0, or one that a user has written."""
    script = (f"#!/bin/sh -e\nrm -r /run/gpuboot/originals; chmod 600 {KUBELET_CONFIG}\n"
              f"sed -i '1i oom_score = 5' {CONTAINERD_CONFIG}\n")
    node = stock_node(new_node, for_a_stock_ami(
        lab, mime(script, node_config(cluster=lab.cluster.details()))))
    node.write("/etc/gpuboot/config.d/pods.yaml", gpu_node(kubelet={"maxPodsExpression": "max_pods - 4"}))
    boot_past_nodeadm(node)
    assert node.wait_ready()["status"]["capacity"]["pods"] == "25"
    assert tomllib.loads(node.read(CONTAINERD_CONFIG))["oom_score"] == 5 and lost_edits(node) == set()


def test_settings_that_an_edited_file_cannot_take_are_named(lab, new_node):
    login = '[plugins."io.containerd.grpc.v1.cri".registry.configs."a.example".auth]\npassword = "b"\n'
    node = stock_node(new_node, for_a_stock_ami(lab, mime(
        f"#!/bin/sh\nsed -i '1i oom_score = 5' {CONTAINERD_CONFIG}\n",
        gpu_node(cluster=lab.cluster.details(), containerd={"config": login}))))
    assert "io.containerd.grpc.v1.cri" in node.boot().wait_event("SettingIgnored")


def test_where_nodeadm_has_not_run_a_replaced_file_is_named(new_node):
    script = (f"#!/bin/sh -e\necho 'oom_score = 5' >{CONTAINERD_CONFIG}\n"
              f"mkdir -p {KUBELET_CONFIG}.d; echo '{{}}' >{KUBELET_CONFIG}.d/40-nodeadm.conf\n")
    node = new_node(mime(script, gpu_node())).boot()
    node.wait_status()
    assert lost_edits(node) == {CONTAINERD_CONFIG, f"{KUBELET_CONFIG}.d/40-nodeadm.conf"}

    def told():
        return [event["message"] for event in node.events() if event["reason"] == "EditLost"]
    wait_until(lambda: len(told()) == 2, "both events")
    assert any(CONTAINERD_CONFIG in message for message in told())


@pytest.mark.parametrize("nodeadm, containerd", [
    (True, "2"), ("upstream", "upstream"), pytest.param(True, "1.7", marks=pytest.mark.slow)])
def test_pods_start_under_soci_as_a_script_has_tuned_it(lab, new_node, repository, nodeadm, containerd):
    case = point_at(lab.cluster, (repository / "tests/field-cases/tuned-puller.mime").read_bytes())
    node = stock_node(new_node, for_a_stock_ami(lab, case), nodeadm, containerd=containerd)
    ami.add_soci(node)
    boot_past_nodeadm(node)
    assert "Committed" in node.output("ctr -n k8s.io snapshots --snapshotter soci ls")
    assert "pinned=pinned" in node.output(f"ctr -n k8s.io images ls name=={ami.PAUSE_IMAGE}")
    node.pod().wait_running()
    tuned = tomllib.loads(node.read(SOCI_CONFIG))["pull_modes"]["parallel_pull_unpack"]
    assert (tuned["max_concurrent_unpacks_per_image"], tuned["enable"]) == (7, True)
    assert lost_edits(node) == set()
