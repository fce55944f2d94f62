"""Nodes whose way out is a proxy, or a server under a private CA, that the userData sets up."""
import json

import pytest

from harness import LAB_ADDRESS, ami, gpu_node, mime, node_config, point_at, wait_until
from harness.launchers import for_a_stock_ami
from harness.web import Proxy

ECR = "111122223333.dkr.ecr.us-west-2.amazonaws.com"
MODEL = f"{ECR}/team/model:1"
CLUSTER = "cluster.eks.example:6443"
EC2, EKS, ECR_API = (f"{name}.us-west-2.amazonaws.com:443" for name in ("ec2", "eks", "api.ecr"))
PRIVATE_URL = "https://files.private.example/gpuboot.tar.gz"
LOGIN = "me:s3cr@t"
WITH_LOGIN = "http://me:s3cr%40t@proxy.example:3128"


@pytest.fixture
def field_case(lab, repository):
    return lambda name: point_at(lab.cluster, (repository / "tests/field-cases" / name).read_bytes())


def ecr_login(node):
    return json.loads(node.output("gpuboot credential-provider", input=json.dumps({"image": MODEL})))


def test_a_proxy_that_a_script_puts_in_etc_environment_is_used(lab, new_node, field_case):
    lab.registry.add(MODEL)
    lab.registry.add("quay.io/later:1")
    lab.registry.add("quay.io/by-hand:1")
    node = new_node(field_case("egress-script.mime"), proxy_only=True)
    node.write("/etc/gpuboot/config.d/more.yaml",
               gpu_node(images=[{"name": "quay.io/later:1", "policy": "background"}]))
    node.boot().wait_status()
    wait_until(lambda: {MODEL, "quay.io/later:1"} <= set(node.images()), "both pulls")
    assert lab.web.proxy.targets_of(node) == {EC2, EKS, ECR_API, f"{ECR}:443", "quay.io:443"}
    assert ECR in ecr_login(node)["auth"]
    node.wait_ready()
    node.run("gpuboot pull quay.io/by-hand:1; gpuboot doctor")


def test_a_proxy_in_the_drop_ins_of_nodeadm_and_the_kubelet_is_used(lab, new_node, field_case):
    node = new_node(field_case("egress-drop-ins.mime"), proxy_only=True)
    lab.network.silence(node.ip, 6443)
    node.boot().wait_status()
    node.wait_condition("GpuNodeReady")
    assert lab.web.proxy.targets_of(node) == {EC2, CLUSTER}
    assert ECR in ecr_login(node)["auth"]
    node.wait_ready()
    node.run("gpuboot doctor; gpuboot token --cluster-name demo --region us-west-2")


def test_each_way_to_give_a_unit_a_proxy_is_followed(lab, new_node):
    node = new_node(None, gpuboot="present", proxy_only=True).boot()
    lab.web.proxy.logins[node.ip] = LOGIN
    escaped = WITH_LOGIN.replace("%", "%%")
    run, kubelet = (f"{ami.UNITS}/{name}.service.d" for name in ("nodeadm-run", "kubelet"))
    for files in (
            {"/etc/environment": f"\ufeffexport https_proxy='{WITH_LOGIN}'\r\n#HTTPS_PROXY=invalid\r\n"},
            {f"{run}/a.conf": f'[Service]\nEnvironment = "A=b c" \\\n  "HTTPS_PROXY={escaped}"\n'},
            {f"{run}/a.conf": "[Service]\nEnvironment=HTTPS_PROXY=http://invalid\n",
             "/run/systemd/system/nodeadm-run.service.d/b.conf":
                 f"[Service]\nEnvironment=\nEnvironment=https_proxy={escaped}\n"},
            {f"{kubelet}/a.conf": "[Service]\nEnvironmentFile=-/etc/absent\nEnvironmentFile=/etc/proxy\n",
             "/etc/proxy": f'HTTPS_PROXY="{WITH_LOGIN}"\nNO_PROXY=*.internal, 10.0.0.0/8\n'},
            {"/etc/systemd/system.conf.d/a.conf": f"[Manager]\nDefaultEnvironment=HTTPS_PROXY={escaped}\n"}):
        for path, text in files.items():
            node.write(path, text)
        assert ECR in ecr_login(node)["auth"], files
        for path in files:
            node.remove(path)
    node.run(["systemctl", "set-environment", f"HTTPS_PROXY={WITH_LOGIN}"])
    assert ECR in ecr_login(node)["auth"]


def test_a_proxy_that_cannot_be_used_is_not_quoted(new_node):
    node = new_node(None, gpuboot="present").boot()
    for proxy in ("http://me:s3cr t@proxy.example:x", "me:s3cr/t@proxy.example"):
        result = node.run(["env", f"HTTPS_PROXY={proxy}", "timeout", "1", "gpuboot", "credential-provider"],
                          input=json.dumps({"image": MODEL}), check=False)
        assert "proxy" in result.stderr and "s3cr" not in result.stderr


def test_the_api_server_is_reached_as_the_kubelet_reaches_it(lab, new_node):
    script = (f"#!/bin/sh -e\ncd {ami.UNITS}; mkdir -p nodeadm-run.service.d\n"
              f"echo '[Service]\nEnvironment=HTTPS_PROXY={Proxy.url}' >nodeadm-run.service.d/a.conf\n")
    node = new_node(mime(script, gpu_node()), proxy_only=True).boot()
    node.wait_status()
    node.wait_ready()
    node.run("gpuboot doctor")
    assert lab.web.proxy.targets_of(node) == {EC2, EKS}


def installing_the_ca(lab):
    return (f"echo '{lab.web.private_authority.pem.decode()}' >/usr/local/share/ca-certificates/ours.crt\n"
            "cat /usr/local/share/ca-certificates/ours.crt >>/etc/ssl/certs/ca-certificates.crt\n")


def taken_over(new_node, user_data, **options):
    return new_node(user_data, gpuboot="absent", nodeadm_units=True, **options)


@pytest.mark.slow
def test_the_download_waits_for_a_ca_that_the_last_command_installs(lab, new_node):
    commands = f"#cloud-config\nruncmd: {json.dumps([installing_the_ca(lab)])}\n"
    node = taken_over(new_node, for_a_stock_ami(
        lab, mime(commands, node_config(cluster=lab.cluster.details())), PRIVATE_URL))
    assert node.boot().wait_cloud_init() == []
    node.wait_status()
    assert "FAILED" not in node.console() and "run" not in node.read("/run/nodeadm-phases").split()
    node.run("gpuboot uninstall")
    assert "nodeadm-stand-in" in node.read("/usr/bin/nodeadm") and not node.exists("/etc/eks/bootstrap.sh")


def test_a_script_that_sets_up_the_way_out_can_go_on_to_call_bootstrap(lab, new_node):
    script = (f"#!/bin/bash -e\n{installing_the_ca(lab)}"
              f"echo 'HTTPS_PROXY=\"{WITH_LOGIN}\"' >>/etc/environment\n"
              "/etc/eks/bootstrap.sh demo --kubelet-extra-args '--node-labels=from=script --v=1'\n")
    node = taken_over(new_node, for_a_stock_ami(lab, script, PRIVATE_URL), proxy_only=True)
    lab.web.proxy.logins[node.ip] = LOGIN
    assert node.boot().wait_cloud_init() == []
    node.wait_status()
    assert node.object()["metadata"]["labels"]["from"] == "script"
    assert lab.web.proxy.targets_of(node) == {"files.private.example:443", EC2, EKS}
    assert "s3cr" not in node.console() + node.journal()


@pytest.mark.slow
@pytest.mark.parametrize("setting, cause", [
    ("A=b", "unable to get local issuer certificate"), ("https_proxy=http://me:s3cr#t@[", "proxy")])
def test_a_download_that_no_script_mends_fails_with_its_cause(lab, new_node, setting, cause):
    script = f"#!/bin/sh\necho '{setting}' >>/etc/environment\n"
    node = taken_over(new_node, for_a_stock_ami(
        lab, mime(script, node_config(cluster=lab.cluster.details())), PRIVATE_URL))
    assert cause in node.boot().wait_failure("install", timeout=120).partition("; check")[0]
    assert "s3cr" not in node.console() + node.journal() and not node.object()


@pytest.mark.slow
def test_the_aws_cli_keeps_the_metadata_service_from_the_proxy(lab, new_node):
    document = gpu_node(cluster=lab.cluster.details(), instance={"environment": {"default": {
        "HTTP_PROXY": Proxy.url, "HTTPS_PROXY": Proxy.url}}})
    node = taken_over(new_node, for_a_stock_ami(lab, document, "s3://tools/gpuboot.tar.gz"), proxy_only=True)
    ami.add_aws_cli(node)
    assert node.boot().wait_cloud_init() == []
    node.wait_status()
    targets = lab.web.proxy.targets_of(node)
    assert any(each.startswith("tools.s3.") for each in targets)
    assert not any(each.startswith(LAB_ADDRESS) for each in targets)
