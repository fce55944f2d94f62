"""report.bundle: what a failed node leaves in S3, and when."""
import io
import json
import re
import subprocess
import tarfile
import threading
import time

import pytest

from gpusim import READY_DRIVER
from harness import gpu_node, mime, views, wait_until

REPAIR = "AcceleratedHardwareReady"
SECRETS = {
    "containerd": {"config": '[plugins."io.containerd.grpc.v1.cri".registry.configs."a.example".auth]\n'
                             'password = "planted-1"\n'},
    "instance": {"environment": {"default": {
        "HTTP_PROXY": "http://me:planted-2@proxy.example:3128", "NO_PROXY": "*", "LICENCE": "planted-3"}}},
    "checks": [{"name": "licence",
                "command": ["true", "--token=planted-4", "https://a.example/?sig=planted-5"]}]}


@pytest.fixture
def bucket(s3):
    bucket = s3.bucket()
    bucket.writable = "failed nodes/"
    return bucket


def report(bucket, **more):
    return {"bundle": f"s3://{bucket.name}/failed nodes", **more}


def content(bucket, key):
    return bucket.minio.call("GET", f"{bucket.name}/{key}").body


def files(bucket, key):
    with tarfile.open(fileobj=io.BytesIO(content(bucket, key))) as bundle:
        return {each.name.removeprefix("gpuboot-bundle/"): bundle.extractfile(each).read().decode()
                for each in bundle}


def causes(bucket, key):
    return [each["message"] for each in json.loads(files(bucket, key)["doctor.json"])["diagnostics"]]


def hold_uploads(bucket):
    """Gives the event that lets them through."""
    release = threading.Event()
    bucket.meddle = lambda *_: not release.wait(60)
    return release


def test_a_node_that_never_joined_leaves_one_bundle_before_its_signals(lab, new_node, bucket, repository,
                                                                       tmp_path):
    bucket.region = "eu-west-1"
    release = hold_uploads(bucket)
    signals = {"lifecycleHook": {"name": "joined"}, "cloudFormation": {"stack": "s", "resource": "Nodes"}}
    document = gpu_node(gpu={}, report=report(bucket, **signals), **SECRETS)
    node = new_node(mime("#!/bin/sh\nPASSWORD=planted-6\n", document), gpus=READY_DRIVER)
    node.metadata["autoscaling/target-lifecycle-state"] = "InService"
    node.access = "user"
    node.boot()
    wait_until(lambda: len(bucket.requests) == 2, "the upload")
    time.sleep(1)
    assert not {"CompleteLifecycleAction", "SignalResource"} & set(lab.aws.actions_of(node))
    release.set()
    wait_until(lambda: "SignalResource" in lab.aws.actions_of(node), "the signals")
    key, = bucket.uploads
    assert re.fullmatch(rf"failed nodes/{node.instance_id}/\d{{8}}T\d{{6}}Z\.tar\.gz", key)
    assert not node.object()
    assert f"gpuboot: the bundle is at s3://{bucket.name}/{key}" in node.console()
    secrets = ("planted-", node.secret_key, node.session_token[:40], "k8s-aws-v1.a")
    assert [(name, each) for name, text in files(bucket, key).items() for each in secrets
            if each in text] == []

    page = (repository / "docs/troubleshooting.md").read_text()
    steps = re.search(r"```sh\n(aws s3 .*?)```", page, re.S)[1]
    (tmp_path / "uploaded").write_bytes(content(bucket, key))
    shown = subprocess.run(["bash", "-ec", 'aws() { [ "$2" = ls ] || cp uploaded "$4"; }\n' + steps],
                           cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "not-a-node" in shown and "access entry of type EC2_LINUX" in shown
    assert re.search(r"\| `not-a-node` \|.*access entry", page)


def test_a_refused_document_leaves_a_bundle_once_through_tries_and_reboots(new_node, bucket):
    node = new_node(gpu_node(kubelet={"maxPods": "many"}, report=report(bucket), **SECRETS)).boot()
    node.wait_console("the bundle is at")
    assert node.run("gpuboot init", check=False).returncode == 2
    node.reboot().wait_failure("config")
    assert node.run("gpuboot init", check=False).returncode == 2
    key, = bucket.uploads
    assert "maxPods" in causes(bucket, key)[0] and "planted-" not in "".join(files(bucket, key).values())


def test_a_later_fault_leaves_a_bundle_before_it_asks_for_repair_and_so_does_the_next(new_node, bucket):
    node = new_node(gpu_node(gpu={}, report={"repair": True}), gpus=READY_DRIVER).boot()
    node.wait_status()
    node.wait_ready()
    node.write("/etc/gpuboot/config.d/bundle.yaml", gpu_node(report=report(bucket)))
    node.run("gpuboot init")
    node.write("/etc/gpuboot/config.d/typo.yaml", gpu_node(imags=[]))
    assert node.run("gpuboot init", check=False).returncode == 2 and bucket.requests == []
    node.remove("/etc/gpuboot/config.d/typo.yaml")
    release = hold_uploads(bucket)
    node.gpus.send_xid(0, 119)
    node.wait_allocatable(0)
    wait_until(lambda: bucket.requests, "the upload")
    views.wait_reason(node, "GpuUnhealthy")
    assert not node.condition(REPAIR)
    release.set()
    node.wait_condition(REPAIR, "False")
    node.run("systemctl restart gpuboot-serve")
    views.wait_reason(node, "GpuUnhealthy")
    key, = bucket.uploads
    assert "XID 119" in causes(bucket, key)[0]

    node.reboot().wait_status()
    node.wait_ready()
    node.gpus.send_xid(0, 79)
    wait_until(lambda: len(bucket.uploads) == 2, "the second bundle")
    assert "XID 79" in causes(bucket, bucket.uploads[1])[0]


def test_an_upload_that_is_denied_hides_nothing(lab, new_node, bucket):
    bucket.writable = None
    signals = report(bucket, repair=True, lifecycleHook={"name": "a"})
    node = new_node(gpu_node(gpu={"blockJoin": False}, report=signals),
                    gpus={**READY_DRIVER, "faults": ["wrong-result"]})
    node.metadata["autoscaling/target-lifecycle-state"] = "InService"
    assert "wrong result" in node.boot().wait_failure("gpus")
    assert "wrong result" in node.wait_condition(REPAIR, "False")["message"]
    assert "allow s3:PutObject" in node.wait_event("BundleNotUploaded")
    wait_until(lambda: lab.aws.parameters_of(node, "CompleteLifecycleAction"), "the hook")
    assert node.console().count("gpuboot: WARNING bundle: the bundle was not uploaded") == 1

    bucket.writable = ""
    node.run("gpuboot init", check=False)
    assert len(bucket.uploads) == 1
    assert "BundleNotUploaded" not in node.run("gpuboot doctor --json", check=False).stdout


@pytest.mark.slow
def test_an_install_that_outlasts_karpenter_leaves_a_bundle_and_so_does_its_failure(new_node, bucket):
    node = new_node(gpu_node(gpu={}, report=report(bucket)),
                    gpus={"toolkit": "1.19.1", "faults": ["slow-build", "secure-boot"]})
    node.uptime_s = 595
    node.boot().wait_console("the bundle is at")
    assert "is still running 10 minutes" in files(bucket, bucket.uploads[0])["gpuboot.log"]
    time.sleep(1)
    node.gpus.switch_off("slow-build")
    wait_until(lambda: len(bucket.uploads) == 2, "the second bundle")
    assert "Secure Boot" in causes(bucket, bucket.uploads[1])[0]


@pytest.mark.slow
def test_a_step_that_keeps_failing_on_a_ready_node_leaves_one_bundle(new_node, bucket):
    node = new_node(gpu_node(gpu={}, report=report(bucket)), gpus=READY_DRIVER).boot()
    node.wait_status()
    node.write("/etc/gpuboot/config.d/typo.yaml",
               gpu_node(images=[{"name": "registry.example/typo:1", "policy": "require", "timeout": "2s"}]))
    assert [node.run("gpuboot init", check=False).returncode for _ in range(3)] == [1, 1, 1]
    assert len(bucket.uploads) == 1
