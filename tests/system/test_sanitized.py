"""Races and leaks that only a whole boot shows."""
import os

import pytest

from gpusim import READY_DRIVER
from harness import cache, gpu_node, wait_until

IMAGE = "registry.example/sanitized/model:1"
SLICED = {"sharing": {"mode": "time-slicing", "replicas": 2}}


def descriptors(node):
    return int(node.output("ls /proc/$(systemctl show --value -p MainPID gpuboot-serve)/fd | wc -l"))


def test_serve_keeps_no_descriptor_of_a_kubelet_that_has_gone(new_node):
    node = new_node(gpu_node(gpu=SLICED), gpus=READY_DRIVER).boot()
    node.wait_status()
    before = descriptors(node)
    for count in range(2, 6):
        node.run("systemctl restart kubelet")
        wait_until(lambda: node.journal("gpuboot-serve").count("registered nvidia") >= count)
    wait_until(lambda: descriptors(node) <= before, f"serve to be back at {before} descriptors")


@pytest.mark.slow
def test_a_boot_is_clean_under_thread_sanitizer(lab, new_node, repository, tmp_path):
    cache.run("cmake", "-S", repository, "-B", tmp_path, "-GNinja", "-DCMAKE_BUILD_TYPE=Debug",
              "-DCMAKE_C_COMPILER=clang", "-DCMAKE_C_FLAGS=-fsanitize=thread")
    cache.run("cmake", "--build", tmp_path, "--parallel", os.cpu_count())
    lab.registry.add(IMAGE)
    node = new_node(gpu_node(gpu=SLICED, images=[IMAGE]), instance_type="g4dn.12xlarge", gpus={})
    node.copy(tmp_path / "gpuboot", "/usr/bin/gpuboot")
    node.write("/etc/environment", "TSAN_OPTIONS=log_path=/run/race\n")
    node.boot().wait_step("ready")
    node.pod(gpus=1).wait_running()
    node.gpus.send_xid(3, 79)
    node.wait_allocatable(6)
    assert node.output("cat /run/race.* || true") == ""
