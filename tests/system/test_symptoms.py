"""Each console line in docs/troubleshooting.md is what a node with that trouble writes."""
import re
from pathlib import Path

import pytest

from gpusim import READY_DRIVER
from harness import gpu_node
from harness.faults import Fault
from harness.launchers import generate

PAGE = (Path(__file__).resolve().parents[2] / "docs/troubleshooting.md").read_text()
LINES = {re.findall(r"(?m)^#+ (.*)", PAGE[:match.start()])[-1]: match[1]
         for match in re.finditer(r"```text\n(gpuboot: .*)\n```", PAGE)}


def booted(spoil=lambda node: None, gpus=READY_DRIVER, **spec):
    def stage(lab, new_node):
        node = new_node(gpu_node(**{"gpu": {}, **spec}), gpus=gpus)
        spoil(node)
        return node.boot()
    return stage


def later(spoil):
    def stage(lab, new_node):
        node = booted()(lab, new_node)
        node.wait_status()
        spoil(node)
        return node
    return stage


def wrong_checksum(lab, new_node):
    url = "https://artifacts.example/gpuboot.tar.gz"
    lab.web.serve_file(url, b"another file")
    user_data = generate(lab, "userdata", "--url", url, "--sha256", "0" * 64, "-", input=gpu_node())
    return new_node(user_data, gpuboot="never", nodeadm_units=True).boot()


STAGES = {
    "gpuboot cannot be downloaded": wrong_checksum,
    "The userData is refused": booted(kubelet={"maxPod": 20}),
    "AWS denies a call": booted(lambda node: node.faults.append(Fault("ec2.*", "denial"))),
    "The driver is not installed": booted(gpus={}, gpu={"driver": {"version": "999"}}),
    "A GPU fails its checks": booted(gpus={**READY_DRIVER, "faults": ["wrong-result"]}),
    "A container or one of your checks fails": booted(
        checks=[{"name": "fsx", "command": ["mountpoint", "/fsx"]}]),
    "containerd does not start": booted(lambda node: node.write(
        "/etc/systemd/system/containerd.service.d/broken.conf", "[Service]\nExecStartPre=/bin/false\n")),
    "The cluster does not accept the node": booted(lambda node: setattr(node, "access", "user")),
    "An image does not come": booted(
        images=[{"name": "registry.example/model:7", "policy": "require", "timeout": "2s"}]),
    "A model does not come": booted(
        lambda node: node.faults.append(Fault("*s3*", "denial")),
        models=[{"name": "llama", "source": "s3://my-models/llama/", "timeout": "2s"}]),
    "A GPU has failed": later(lambda node: node.gpus.send_xid(0, 79)),
    "Pods cannot start": later(lambda node: node.run("systemctl stop containerd")),
    "The bundle is missing": booted(lambda node: node.faults.append(Fault("*s3*", "denial")),
                                    kubelet={"maxPod": 20}, report={"bundle": "s3://my-logs/failed-nodes/"}),
}


def without_figures(line):
    return re.sub(r"\b[0-9a-f]*[0-9][0-9a-fTZ]*\b", "N", line.strip())


def test_each_line_has_its_stage():
    assert set(LINES) == set(STAGES)


@pytest.mark.slow
@pytest.mark.parametrize("heading", STAGES)
def test_a_node_writes_the_line(lab, new_node, heading):
    start = " ".join(LINES[heading].split()[:3])
    written = STAGES[heading](lab, new_node).wait_console(start, 120)
    assert without_figures(written) == without_figures(LINES[heading])
