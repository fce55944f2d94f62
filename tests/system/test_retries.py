"""What a boot waits for, renews or corrects, and what it gives up on at once."""
import subprocess

import pytest

from gpusim import READY_DRIVER
from harness import LAB_ADDRESS, gpu_node, wait_until
from harness.faults import Fault

IMAGE = "registry.example/retries/model:1"
REQUIRED = [{"name": IMAGE, "policy": "require"}]
# A node may not set the kernel's clock, so its C programs are given one that is an hour ahead.
SKEWED_CLOCK = """
#include <time.h>
time_t time(time_t *ret)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    now.tv_sec += 3600;
    return ret ? *ret = now.tv_sec : now.tv_sec;
}"""
LATE_NETWORK_ERROR = """#!/bin/sh
case " $* " in *" install "*) mkdir /run/has-failed 2>/dev/null && {
    sleep 125
    echo 'E: Failed to fetch https://mirror.example/a.deb  Connection failed' >&2
    exit 100
} ;; esac
exec /usr/bin/apt-get "$@"
"""


@pytest.fixture
def plain_node(new_node):
    return lambda **spec: new_node(gpu_node(**spec), instance_type="m5.large")


def joins_at_the_first_try(node):
    node.wait_status()
    node.wait_ready()
    assert "gpuboot: FAILED" not in node.console()


def took_s(node, name):
    step, = (step for step in node.timeline()["steps"] if step["name"] == name)
    return (step["endMs"] - step["startMs"]) / 1000


@pytest.mark.parametrize("told_by", ["aws", "api-server"])
def test_a_skewed_clock_is_corrected(lab, plain_node, tmp_path, told_by):
    node = (plain_node() if told_by == "aws" else
            plain_node(cluster=lab.cluster.details(), featureGates={"InstanceIdNodeName": True}))
    if told_by == "api-server":
        node.name = node.instance_id
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-o", tmp_path / "skew.so", "-"],
                   input=SKEWED_CLOCK, text=True, check=True)
    node.copy(tmp_path / "skew.so", "/usr/lib/skew.so")
    node.write("/etc/ld.so.preload", "/usr/lib/skew.so\n")
    joins_at_the_first_try(node.boot())
    assert "s off AWS's" in node.journal()
    assert bool(lab.aws.actions_of(node)) == (told_by == "aws")


def test_slow_dns_is_waited_for(lab, plain_node, monkeypatch):
    node = plain_node()
    monkeypatch.setitem(lab.network.dns_delays_s, node.ip, 3.5)
    joins_at_the_first_try(node.boot())
    assert took_s(node, "cluster") > 3.5 and took_s(node, "kubelet") > 3.5


def test_a_role_that_is_attached_late_is_waited_for(lab, plain_node):
    node = plain_node()
    node.has_role = False
    node.boot().wait_step("containerd")
    assert node.wait_step("cluster", "running") and lab.aws.actions_of(node) == []
    node.has_role = True
    joins_at_the_first_try(node)


@pytest.mark.slow
def test_a_role_that_never_comes_is_named(plain_node):
    node = plain_node(featureGates={"InstanceIdNodeName": True})
    node.has_role = False
    assert "instance profile" in node.boot().wait_failure("cluster")


@pytest.mark.slow
def test_a_network_error_late_in_an_install_is_retried(new_node):
    node = new_node(gpu_node(gpu={}), gpus={"driver": READY_DRIVER["driver"]})
    node.write("/usr/local/bin/apt-get", LATE_NETWORK_ERROR, mode=0o755)
    node.boot().wait_status(timeout=300)
    assert node.exists("/run/has-failed") and "gpuboot: FAILED" not in node.console()


def test_an_expired_imds_token_is_renewed(plain_node):
    node = plain_node()
    node.token_uses = 1
    joins_at_the_first_try(node.boot())
    assert node.tokens_given > 6


def test_expired_credentials_are_renewed(plain_node):
    node = plain_node()
    node.stale_keys_left = 4
    joins_at_the_first_try(node.boot())
    journal = node.journal("gpuboot")
    assert "403 ExpiredTokenException" in journal and "400 RequestExpired" in journal


def test_no_retry_comes_before_retry_after(lab, plain_node):
    lab.registry.add(IMAGE)
    node = plain_node(images=REQUIRED)
    node.faults = [Fault(hosts, "throttling", 2) for hosts in (LAB_ADDRESS, "eks.*", "registry.example")]
    joins_at_the_first_try(node.boot())
    assert [fault.hosts for fault in node.faults if fault.times[1] - fault.times[0] < 1] == []


@pytest.mark.parametrize("hosts, step, fix", [
    (LAB_ADDRESS, "config", "HttpEndpoint"), ("eks.*", "cluster", "allow eks:DescribeCluster"),
    ("ec2.*", "identity", "allow ec2:DescribeInstances")])
def test_a_denial_fails_at_once(plain_node, hosts, step, fix):
    node = plain_node()
    node.faults = [Fault(hosts, "denial")]
    assert fix in node.boot().wait_failure(step)
    assert node.faults[0].struck == 1


def test_a_source_that_cannot_be_read_is_tried_again(plain_node):
    node = plain_node()
    node.symlink("/etc/gpuboot/config.d/late.yaml", "/run/late.yaml")
    node.write("/etc/systemd/system/gpuboot.service.d/soon.conf", "[Service]\nRestartSec=1\n")
    assert "late.yaml" in node.boot().wait_failure("config")
    # Nothing is mapped at the start of a process's memory, so reading there gives EIO.
    assert node.run("gpuboot init --config /proc/self/mem", check=False).returncode == 1
    assert node.run("gpuboot init --config /run/absent.yaml", check=False).returncode == 2
    node.write("/run/late.yaml", gpu_node(kubelet={"labels": {"late": "1"}}))
    wait_until(lambda: node.timeline()["state"] == "ready", "the unit's next try")
    assert node.object()["metadata"]["labels"]["late"] == "1"


def test_a_cluster_or_an_image_that_does_not_exist_is_asked_for_once(lab, plain_node):
    node = plain_node(cluster={"name": "other"})
    assert "set cluster.name" in node.boot().wait_failure("cluster")
    assert lab.aws.actions_of(node).count("DescribeCluster") == 1

    node = plain_node(images=["registry.example/retries/absent:1"]).boot()
    node.wait_status()
    wait_until(lambda: "check the name and the tag" in node.condition("GpuNodeReady")["message"])
    assert [each.path for each in lab.web.requests if "retries/absent" in each.path] == [
        "/v2/retries/absent/manifests/1"]
