"""The demo, from where tests/lab/demo hands over."""
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import LAB, gpu_node

TAINTED = {"taints": ["nvidia.com/gpu=true:NoSchedule"]}
SHOW_THE_AMI = ("on-node ls -d /opt/nvidia/current /var/lib/dkms-archive /opt/gpuboot; "
                "on-node cat /run/nodeadm-phases")


@pytest.fixture
def command(gpuboot_path):
    return [sys.executable, LAB / "demo.py", "--gpuboot", gpuboot_path]


def run(*argv, **options):
    return subprocess.run(argv, text=True, capture_output=True, timeout=600, **options)


def test_the_default_demo(command):
    result = run(*command)
    assert result.returncode == 0, result.stdout + result.stderr
    for text in ("Simulated: AWS", "label      nvidia.com/gpu=true", "nvidia.com/gpu=true:NoSchedule",
                 "pods: 110", "nvidia.com/gpu: 3", "GpuNodeReady=True", "pids.max is 32768",
                 "image      docker.io/tensorflow/tensorflow:2.12.0-gpu", "/dev/nvidia0"):
        assert text in result.stdout
    assert (result.stdout.count(" Running "), result.stdout.count(" Pending ")) == (3, 1)


@pytest.mark.slow
def test_it_serves_a_stand_in_for_each_model(command):
    result = run(*command, "-", input=gpu_node(gpu={}, models=[
        {"name": "llama", "source": "s3://my.models/llama 3", "include": ["*.gguf", "extra/"]},
        {"name": "whisper", "source": "hf://openai/whisper@v3", "tokenFrom": "/hub/token"}]))
    assert result.returncode == 0, result.stdout + result.stderr
    assert "/models/llama has extra model.gguf" in result.stdout
    assert "/models/whisper has config.json model.safetensors" in result.stdout


@pytest.mark.slow
def test_it_shows_claims_when_the_document_says_dra(command):
    result = run(*command, "-", input=gpu_node(
        gpu={"devicePlugin": "dra", "sharing": {"mode": "time-slicing", "replicas": 2}}))
    assert result.returncode == 0, result.stdout + result.stderr
    assert [result.stdout.count(text)
            for text in (" Running ", " Pending ", "allocated,reserved")] == [2, 1, 2]
    assert "resourceslice.resource.k8s.io/" in result.stdout and "/dev/nvidia0" in result.stdout


def test_it_rehearses_a_users_own_script_and_exits_as_the_command_did(command):
    script = ("#!/bin/bash -e\nctr -n k8s.io images pull quay.io/mine/model:3\n"
              "/etc/eks/bootstrap.sh prod --b64-cluster-ca bm90IG91cnM= "
              "--apiserver-endpoint https://ABC.gr7.us-east-1.eks.amazonaws.com\n")
    result = run(*command, "--instance-type", "m5.large", "-", "--run",
                 "kubectl get nodes -o name; on-node ctr -n k8s.io i ls -q; exit 7", input=script)
    assert result.returncode == 7, result.stdout + result.stderr
    assert {"node/ip-192-0-2-10.us-west-2.compute.internal", "quay.io/mine/model:3"} <= set(
        result.stdout.partition("== Your command")[2].split())


def generated(gpuboot_path, kind, url, document):
    result = run(gpuboot_path, "generate", kind, "--url", url, "--sha256", "0" * 64, "-", input=document)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
def test_it_rehearses_a_pool_for_the_stock_ami(command, gpuboot_path):
    pool = generated(gpuboot_path, "karpenter", "s3://my-bucket/tools/gpuboot.tar.gz",
                     gpu_node(gpu={}, kubelet=TAINTED, pool={"instanceTypes": ["g5.xlarge"]}))
    result = run(*command, "-", "--run", SHOW_THE_AMI, input=pool)
    assert result.returncode == 0, result.stdout + result.stderr
    for text in ("simulated g5.xlarge", "karpenter.sh/nodepool=gpu", "nvidia.com/gpu: 1", "pods: 58"):
        assert text in result.stdout
    assert result.stdout.partition("== Your command")[2].split() == [
        "/opt/gpuboot", "/opt/nvidia/current", "boot-hook", "config"]


@pytest.mark.slow
@pytest.mark.parametrize("layout, folders", [("archive", ["/var/lib/dkms-archive"]), ("none", [])])
def test_it_rehearses_a_take_over_on_the_layout_that_is_asked_for(command, gpuboot_path, layout, folders):
    proxy = {"HTTPS_PROXY": "http://10.0.0.5:8080", "NO_PROXY": ".eks.example"}
    user_data = generated(gpuboot_path, "userdata", "https://me:pw@files.example:8443/g.tar.gz?sig='a'",
                          gpu_node(gpu={}, instance={"environment": {"default": proxy}}))
    result = run(*command, "--ami", layout, "-", "--run", SHOW_THE_AMI, input=user_data)
    assert result.returncode == 0 and "GpuNodeReady=True" in result.stdout, result.stdout + result.stderr
    assert result.stdout.partition("== Your command")[2].split() == ["/opt/gpuboot", *folders, "boot-hook"]


def test_a_failed_boot_prints_the_console_and_exits_1(command):
    result = run(*command, "-", "--run", "echo ran$?", input=gpu_node(kubelet={"maxPods": "many"}))
    assert result.returncode == 1
    assert "ran0" in result.stdout and "gpuboot: FAILED config" in result.stdout


def test_ctrl_c_cleans_up(command):
    with subprocess.Popen([*command, "--run", "echo lab: $KUBECONFIG; exec sleep 600"], text=True,
                          stdout=subprocess.PIPE) as demo:
        line = next(line for line in demo.stdout if line.startswith("lab: "))
        folder = Path(line.split()[1]).parents[1]
        cgroups = [link.readlink() for link in folder.glob("cgroup-*")]
        demo.send_signal(signal.SIGINT)
        assert demo.wait(120) == 130
    assert cgroups and not any(path.exists() for path in (folder, *cgroups))
