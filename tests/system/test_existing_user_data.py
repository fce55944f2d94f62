"""The userData that people already have, under the real cloud-init."""
import email
import json
import subprocess

import pytest

from gpusim import READY_DRIVER
from harness import gpu_node, mime, node_config, point_at, wait_until
from harness.launchers import generate, tarball_of_the_build
from harness.userdata import one_word

TENSORFLOW = "docker.io/tensorflow/tensorflow:2.12.0-gpu"
ECR_IMAGE = "111122223333.dkr.ecr.us-west-2.amazonaws.com/team/model:1"
GPUBOOT_URL = "https://artifacts.example/gpuboot"
SCRIPT_CONFIG = "/etc/kubernetes/kubelet/kubelet-config.json"
# Fails the kubelet's start unless the boot hook has ended and the marker is there.
MARKER_GUARD = """[Service]
ExecStartPre=test -f /run/nodeadm/init
ExecStartPre=grep -q boot-hook /run/nodeadm-phases
Restart=no
"""


def kubelet_config(node):
    node.wait_serving()
    reply = node.lab.api.get(f"/api/v1/nodes/{node.name}/proxy/configz")
    return (json.loads(reply) if isinstance(reply, str) else reply)["kubeletconfig"]


def taking_over(lab, *parts, url=GPUBOOT_URL, sha256=None):
    """The parts, behind the script that `generate` puts first."""
    tarball, checksum = tarball_of_the_build(lab)
    lab.web.serve_file(GPUBOOT_URL, tarball)
    message = generate(lab, "userdata", "--url", url, "--sha256", sha256 or checksum, "-",
                       input=gpu_node())
    return mime(email.message_from_string(message).get_payload(0).get_payload(), *parts)


def stock_node(new_node, user_data, nodeadm_units=True, **options):
    node = new_node(user_data, gpuboot="absent", nodeadm_units=nodeadm_units, **options)
    node.write("/etc/systemd/system/kubelet.service.d/guard.conf", MARKER_GUARD)
    return node


@pytest.mark.parametrize("converted", [False, True])
def test_the_seed_boots_and_is_the_same_after_a_reboot(lab, new_node, shared_data, converted):
    lab.registry.add(TENSORFLOW)
    user_data = point_at(lab.cluster, (shared_data / "userdata/seed.mime").read_bytes())
    if converted:
        user_data = subprocess.run([lab.gpuboot, "convert", "-"], input=user_data, text=True,
                                   capture_output=True, check=True).stdout
    node = new_node(user_data, cloud_init=True)
    settings = []
    for _ in range(2):
        assert node.reboot().wait_cloud_init() == []
        node.wait_status()
        assert node.wait_ready()["status"]["capacity"]["pods"] == "110"
        assert TENSORFLOW in node.images()
        assert node.pod(image=TENSORFLOW).wait_running().pids_limit() == "32768"
        settings.append(kubelet_config(node))
    assert "restarting" not in node.journal("gpuboot")
    assert settings[0] == settings[1]


def test_edits_before_and_after_bootstrap_are_kept(lab, new_node):
    node = new_node(f"""#!/bin/bash -e
edit() {{ echo "$(jq "$1" {SCRIPT_CONFIG})" >{SCRIPT_CONFIG}; }}
edit '.registryPullQPS = 17'
echo "KUBELET_EXTRA_ARGS='--node-labels=a=b --register-with-taints=c=d:NoSchedule'" >/etc/extra.sh
sed -i '/^set -o errexit/a source /etc/extra.sh' /etc/eks/bootstrap.sh
/etc/eks/bootstrap.sh demo --pause-container-version 3.5 --dns-cluster-ip 10.100.0.53
edit '.kubeReserved.cpu = "123m"'
echo '# mine' >>/etc/containerd/config.toml
systemctl restart kubelet
""", cloud_final="before-multi-user", containerd="1.7")
    for _ in range(2):
        assert node.reboot().wait_cloud_init() == []
        node.wait_status()
        node.wait_ready()
        settings = kubelet_config(node)
        assert (settings["registryPullQPS"], settings["kubeReserved"]["cpu"], settings["clusterDNS"],
                settings["maxPods"]) == (17, "123m", ["10.100.0.53"], 29)
        assert node.read("/etc/containerd/config.toml").endswith("# mine\n")
    assert node.taints() == ["c=d:NoSchedule"] and "EditLost" not in node.output("ls /run/gpuboot")
    node.pod().wait_running()
    assert "pinned=pinned" in node.output("ctr -n k8s.io images ls | grep eks/pause:3.5")
    node.write("/etc/gpuboot/config.d/new.yaml", node_config(containerd={"config": "oom_score = 1\n"}))
    assert "edit of /etc/containerd/config.toml is lost" in node.run("gpuboot init").stderr


def test_a_missing_efa_is_found_although_nodeadm_has_given_the_name(lab, new_node):
    node = stock_node(new_node,
                      taking_over(lab, gpu_node(gpu={}), node_config(cluster=lab.cluster.details())),
                      True, instance_type="g4dn.8xlarge",
                      gpus={**READY_DRIVER, "ami": "archive", "faults": ["efa-missing"], "efas": 1})
    assert "EC2 has attached 1, but the PCI bus shows 0" in node.boot().wait_event("EfaWarning")


@pytest.mark.parametrize("containerd, cloud_final, nodeadm", [
    pytest.param("1.7", "before-multi-user", True, marks=pytest.mark.slow), ("2", "after-multi-user", True),
    ("2", "before-multi-user", "upstream")])
def test_a_script_takes_a_stock_image_over(lab, new_node, containerd, cloud_final, nodeadm):
    node = stock_node(new_node, taking_over(
        lab, "#!/bin/sh\nsleep 0.1; echo EXTRA=1 >>/etc/eks/kubelet/environment\n",
        gpu_node(gpu={}, kubelet={"taints": ["nvidia.com/gpu=true:NoSchedule"]}),
        node_config(cluster=lab.cluster.details())),
        nodeadm, containerd=containerd, cloud_final=cloud_final, gpus={**READY_DRIVER, "ami": "archive"})
    assert node.boot().wait_cloud_init() == []
    node.wait_status()
    assert node.read("/run/nodeadm-phases").split() == ["boot-hook", "config"]
    assert "/etc/eks/kubelet/environment" in node.wait_event("EditLost")
    tries = 1 + node.journal("nodeadm-config").count("retrying request")
    assert lab.aws.actions_of(node) == ["DescribeInstances"] * tries, "gpuboot reuses nodeadm's answer"
    assert "ordering cycle" not in node.journal() + node.console()
    assert node.taints() == ["nvidia.com/gpu=true:NoSchedule"]
    assert node.wait_ready()["status"]["capacity"]["pods"] == "29"
    node.pod(gpus=1).wait_running()

    node.reboot().wait_status()
    node.wait_ready()
    node.run("systemctl is-system-running --wait", check=False)
    # The AMI starts it on every GPU instance, and it fails on one with no NVSwitch.
    assert node.output("systemctl --failed --plain --no-legend | cut -d' ' -f1").split() == [
        "nvidia-fabricmanager.service"]
    assert node.read("/run/nodeadm-phases").split() == ["boot-hook"]

    node.run("gpuboot uninstall")
    wait_until(lambda: node.read("/run/nodeadm-phases").split() == ["boot-hook", "config", "run"],
               "nodeadm to run")
    assert node.output("find /etc/systemd/system -name '*gpuboot*'") == ""
    assert not node.exists("/etc/eks/bootstrap.sh")


@pytest.mark.parametrize("cause, mistake", [
    ("SHA-256", {"url": GPUBOOT_URL + "?a='$(b)\\\"{c}&signature=secret", "sha256": "0" * 64}),
    ("no AWS CLI", {"url": "s3://bucket/key"}),
    pytest.param("404", {"url": GPUBOOT_URL + "x?signature=secret"}, marks=pytest.mark.slow)])
def test_a_take_over_that_fails_keeps_nodeadm_from_joining(lab, new_node, cause, mistake):
    node = stock_node(new_node, taking_over(lab, node_config(cluster=lab.cluster.details()), **mistake))
    assert cause in node.boot().wait_failure("install", timeout=120)
    assert "secret" not in node.console() + node.journal()
    node.run("systemctl is-system-running --wait", check=False)
    assert "run" not in node.read("/run/nodeadm-phases").split()
    assert not node.exists("/usr/bin/gpuboot")


@pytest.mark.parametrize("name, containerd", [
    ("karpenter-al2023.mime", "2"), ("managed-al2023.mime", "1.7"),
    pytest.param("karpenter-al2023.mime", "1.7", marks=pytest.mark.slow),
    pytest.param("managed-al2023.mime", "2", marks=pytest.mark.slow)])
def test_generated_user_data_boots_and_pulls_from_ecr(lab, new_node, repository, name, containerd):
    lab.registry.add(ECR_IMAGE)
    expected = json.loads((repository / "tests/userdata/expected.json").read_text())[name]
    node = new_node(point_at(lab.cluster, (repository / "tests/userdata" / name).read_bytes()),
                    nodeadm_units=True, containerd=containerd).boot()
    node.wait_status()
    found = node.wait_ready()
    assert found["metadata"]["labels"].items() >= expected["labels"].items()
    assert node.taints() == sorted(taint.replace("=:", ":") for taint in expected["taints"])
    assert found["status"]["capacity"]["pods"] == str(expected["maxPods"])
    assert node.pod(image=ECR_IMAGE).wait_running().pids_limit() == str(expected["podPidsLimit"])
    assert "GetAuthorizationToken" in lab.aws.actions_of(node)


def test_called_as_nodeadm_it_takes_nodeadms_flags(lab, new_node):
    node = new_node(f"""#!/bin/bash -e
cat >/run/node.yaml <<'END'
{node_config(cluster=lab.cluster.details(), kubelet={"config": {"maxPods": 33}})}END
nodeadm config check -c file:///run/node.yaml
nodeadm init --skip run --config-source file:///run/node.yaml --config-cache /run/cache.json
test -f /etc/eks/kubelet/environment
if systemctl is-active kubelet; then exit 1; fi
mkdir /run/empty
nodeadm init -s config -c file:///run/empty --config-cache /run/cache.json
systemctl is-active kubelet
""")
    for _ in range(2):
        assert node.reboot().wait_cloud_init() == []
        node.wait_status()
        assert node.wait_ready()["status"]["capacity"]["pods"] == "33"


def test_a_script_can_leave_config_in_nodeadms_folder(lab, new_node):
    script = ("#!/bin/sh\nsleep 1\nmkdir -p /etc/eks/nodeadm.d\ncat >/etc/eks/nodeadm.d/a.yaml <<END\n"
              f"{node_config(kubelet={'flags': ['--node-labels=from=script']})}END\n")
    node = new_node(mime(gpu_node(), script)).boot()
    node.wait_status()
    assert node.object()["metadata"]["labels"]["from"] == "script"


def test_an_unknown_type_is_looked_up_and_the_node_can_be_named_by_id(lab, new_node):
    lab.aws.instance_types["x99.large"] = (4, 11)
    node = new_node(gpu_node(featureGates={"InstanceIdNodeName": True}), instance_type="x99.large")
    node.name = node.instance_id
    node.boot().wait_status()
    assert node.wait_ready()["status"]["capacity"]["pods"] == "42"
    assert "DescribeInstances" not in lab.aws.actions_of(node)


def test_text_reaches_the_services_as_it_was_written(new_node):
    text = "a \"b\" 'c' \\ $HOME %h `d`\ttab"
    flag = "--manifest-url-header=X-Note:a b\\c\"d'e$f"
    node = new_node(gpu_node(kubelet={"flags": [one_word(flag)]}, instance={
        "environment": {"default": {"ALL": text}, "kubelet": {"OWN": text}}})).boot()
    node.wait_status()
    kubelet = f"/proc/{node.output('pidof kubelet')}"
    assert {f"ALL={text}", f"OWN={text}"} <= set(node.output(f"cat {kubelet}/environ").split("\0"))
    assert flag in node.output(f"cat {kubelet}/cmdline").split("\0")
    assert "HOME" not in node.output("gpuboot status; gpuboot status --json")


def test_aws_is_called_through_the_proxy_and_imds_is_not(lab, new_node):
    proxy = lab.web.proxy
    node = new_node(gpu_node(instance={"environment": {"default": {
        "HTTP_PROXY": proxy.url, "HTTPS_PROXY": proxy.url, "NO_PROXY": ".eks.example,192.0.2.1"}}}))
    node.boot().wait_status()
    assert proxy.targets_of(node) == {"eks.us-west-2.amazonaws.com:443", "ec2.us-west-2.amazonaws.com:443"}


def test_an_ipv6_cluster_gets_the_instances_ipv6_address(lab, new_node):
    node = new_node(gpu_node(cluster={**lab.cluster.details(), "cidr": "fd12:3456::/108"}),
                    gpuboot="present")
    node.metadata[f"network/interfaces/macs/{node.mac}/ipv6s"] = "2001:db8::7\n2001:db8::8"
    node.boot().run("ln -s gpuboot /usr/bin/nodeadm; nodeadm init --skip run")
    assert "--node-ip=2001:db8::7 " in node.read("/etc/eks/kubelet/environment")
    assert json.loads(node.read("/etc/kubernetes/kubelet/config.json"))["clusterDNS"] == [
        "fd12:3456::a"]


def test_an_outpost_pins_its_endpoint_once(lab, new_node):
    node = new_node(gpu_node(cluster={**lab.cluster.details(), "enableOutpost": True, "id": "op-1"}),
                    gpuboot="present").boot()
    node.run("ln -s gpuboot /usr/bin/nodeadm; nodeadm init -s run; nodeadm init -s run")
    assert node.read("/etc/hosts").count("192.0.2.1\tcluster.eks.example\n") == 1
    assert '"op-1"' in node.read("/var/lib/kubelet/bootstrap-kubeconfig")
