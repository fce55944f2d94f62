"""The lab itself: a test of gpuboot means little if the stand-ins accept anything."""
import base64

import pytest
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from harness import imds, signatures
from harness.api import Api, ApiError


@pytest.fixture(scope="module")
def node(new_module_node):
    return new_module_node("#!/bin/sh\necho ran >>/var/tmp/script\n", gpuboot="present").boot()


def http_status(node, url):
    return node.output(["curl", "--silent", "--output", "/dev/null", "-w", "%{http_code}", url])


def token(node, secret_key=None, cluster="demo"):
    request = AWSRequest("GET", "https://sts.us-west-2.amazonaws.com/", {"x-k8s-aws-id": cluster},
                         params={"Action": "GetCallerIdentity", "Version": "2011-06-15"})
    keys = Credentials(node.key_id, secret_key or node.secret_key, node.session_token)
    SigV4QueryAuth(keys, "sts", node.region, expires=60).add_auth(request)
    return signatures.TOKEN_PREFIX + base64.urlsafe_b64encode(request.url.encode()).decode().rstrip("=")


def user_of(lab, bearer):
    review = Api(lab.network, lab.cluster.authority.path, bearer).post(
        "/apis/authentication.k8s.io/v1/selfsubjectreviews", {"kind": "SelfSubjectReview"})
    return review["status"]["userInfo"]["username"]


def test_the_api_server_knows_a_node_by_its_signed_token(lab, node):
    assert user_of(lab, token(node)) == f"system:node:{node.name}"


@pytest.mark.parametrize("flaw", [{"secret_key": "wrong"}, {"cluster": "another"}])
def test_the_api_server_refuses_a_token_that_botocore_does_not_confirm(lab, node, flaw):
    with pytest.raises(ApiError, match="^401"):
        user_of(lab, token(node, **flaw))


def test_the_stand_ins_refuse_a_caller_without_credentials(node):
    assert http_status(node, f"{imds.ENDPOINT}/latest/user-data") == "401"
    assert http_status(node, "https://eks.us-west-2.amazonaws.com/clusters/demo") == "403"
    assert http_status(node, "https://111122223333.dkr.ecr.us-west-2.amazonaws.com/v2/") == "401"
    assert http_status(node, "https://registry-1.docker.io/v2/") == "200"


def test_a_node_cannot_change_the_kernel(node):
    capabilities = int(node.output("awk '/CapBnd/ {print $2}' /proc/1/status"), 16)
    sys_module, sys_boot, sys_time = 16, 22, 25
    assert not any(capabilities >> bit & 1 for bit in (sys_module, sys_boot, sys_time))
    assert node.output("findmnt -no OPTIONS /proc/sys").startswith("ro,")
    assert node.output("find /dev -type b") == ""


def test_a_reboot_keeps_the_disk_and_restarts_the_clock(node):
    assert node.wait_cloud_init() == []
    boot_id = node.read("/proc/sys/kernel/random/boot_id")
    node.reboot()
    assert node.wait_cloud_init() == []
    assert node.read("/var/tmp/script") == "ran\n"
    assert node.read("/proc/sys/kernel/random/boot_id") != boot_id
    assert node.output("systemctl is-system-running --wait") == "running"
    started_us = int(node.output("systemctl show --value -p UserspaceTimestampMonotonic"))
    with open("/proc/uptime") as host_uptime:
        assert started_us / 1e6 < float(host_uptime.read().split()[0]) / 2
