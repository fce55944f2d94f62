"""The demo, from where tests/lab/demo hands over."""
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import gpu_node


@pytest.fixture
def command(gpuboot_path):
    return [sys.executable, Path(__file__).with_name("demo.py"), "--gpuboot", gpuboot_path]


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


def test_it_rehearses_a_users_own_script_and_exits_as_the_command_did(command):
    script = ("#!/bin/bash -e\nctr -n k8s.io images pull quay.io/mine/model:3\n"
              "/etc/eks/bootstrap.sh prod --b64-cluster-ca bm90IG91cnM= "
              "--apiserver-endpoint https://ABC.gr7.us-east-1.eks.amazonaws.com\n")
    result = run(*command, "--instance-type", "m5.large", "-", "--run",
                 "kubectl get nodes -o name; on-node ctr -n k8s.io i ls -q; exit 7", input=script)
    assert result.returncode == 7, result.stdout + result.stderr
    assert {"node/ip-192-0-2-10.us-west-2.compute.internal", "quay.io/mine/model:3"} <= set(
        result.stdout.partition("== Your command")[2].split())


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
