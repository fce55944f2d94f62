"""Memory errors, races and leaks that only a whole boot shows."""
import os
import re

import pytest

from gpusim import READY_DRIVER
from harness import cache, dra, gpu_node, wait_until

IMAGE = "registry.example/sanitized/model:1"
LATER_IMAGE = "registry.example/sanitized/later:1"
SLICED = {"sharing": {"mode": "time-slicing", "replicas": 2}}
EDIT = "/etc/gpuboot/config.d/90-edit.yaml"
# The token's and the GPUs' children have no journal, so every report goes to a file.
REPORTS = "/run/sanitizer"
OPTIONS = (f"ASAN_OPTIONS=log_path={REPORTS}:symbolize=0 UBSAN_OPTIONS=log_path={REPORTS}:print_stacktrace=1 "
           "LSAN_OPTIONS=suppressions=/etc/not-our-leaks:print_suppressions=0")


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
def test_serve_does_not_grow_with_its_rounds(new_node):
    """It ends with _exit, so the leak checker never looks at it."""
    def heap_kb_after(rounds):
        node.run(f"for n in $(seq {rounds}); do echo >/run/gpuboot/news; rm /run/gpuboot/news; done")
        return int(node.output("awk '/RssAnon/ {print $2}' "
                               "/proc/$(systemctl show --value -p MainPID gpuboot-serve)/status"))
    node = new_node(gpu_node(gpu=SLICED, images=["registry.example/absent:1"]), gpus=READY_DRIVER).boot()
    node.wait_status()
    before = heap_kb_after(500)
    assert heap_kb_after(3000) - before < 200


def live_under_dra(node, variables=""):
    """On a node with four GPUs, of which no pod holds any."""
    dra.apply_classes(node.lab)
    node.write(EDIT, gpu_node(gpu={"devicePlugin": "dra"}))
    node.run(f"{variables} gpuboot init")
    pods = [node.pod(claim=dra.claim()) for _ in range(2)]
    for pod in pods:
        pod.wait_running()
    node.run("systemctl restart kubelet")
    node.gpus.send_xid(3, 79)
    dra.wait_offered(node, 3)
    pods[0].delete()


def reports(node):
    """With gpuboot's addresses as lines of its source, which a node has no program to find."""
    return re.sub(r"/usr/bin/gpuboot\+(0x\w+)",
                  lambda at: cache.run("addr2line", "-fpse", os.environ["GPUBOOT_SANITIZED"], at[1]).strip(),
                  node.output(f"cat {REPORTS}.* || true"))


def boot_sanitized(new_node, **spec):
    if "GPUBOOT_SANITIZED" not in os.environ:
        pytest.skip("GPUBOOT_SANITIZED names no build with ASan and UBSan")
    node = new_node(gpu_node(gpu=SLICED, **spec), instance_type="g4dn.12xlarge", gpus=READY_DRIVER)
    node.copy(os.environ["GPUBOOT_SANITIZED"], "/usr/bin/gpuboot")
    node.write("/etc/systemd/system.conf.d/sanitizers.conf", f"[Manager]\nDefaultEnvironment={OPTIONS}\n")
    node.write("/etc/not-our-leaks", "leak:libcuda.so\n")
    return node.boot()


@pytest.mark.slow
def test_the_dra_driver_is_clean_under_asan_and_ubsan(new_node):
    node = boot_sanitized(new_node)
    node.wait_step("ready")
    live_under_dra(node, OPTIONS)
    assert reports(node) == ""


def test_a_nodes_life_is_clean_under_asan_and_ubsan(lab, new_node):
    lab.registry.add(IMAGE)
    lab.registry.add(LATER_IMAGE)
    node = boot_sanitized(new_node, podPulls="gpuboot",
                          images=[IMAGE, {"name": LATER_IMAGE, "policy": "background"}])
    try:
        node.wait_step("ready")
        pod = node.pod(gpus=1).wait_running()
        assert pod.exec("ls /dev/nvidia[0-9]")
        wait_until(lambda: LATER_IMAGE in node.images(), "the background image")
        for command in ("init", "status", "doctor"):
            node.run(f"{OPTIONS} gpuboot {command}")
        node.write(EDIT, gpu_node(gpu={"sharing": {"mode": "mps"}}, kubelet={"taints": ["a=1:NoSchedule"]}))
        node.run(f"! {OPTIONS} gpuboot init")
        pod.delete()
        node.write(EDIT, gpu_node(gpu={"sharing": {"mode": "mps"}}, kubelet={"maxPods": 20}))
        node.run(f"{OPTIONS} gpuboot init")
        node.gpus.send_xid(3, 79)
        node.wait_allocatable(6)
        node.run("systemctl restart gpuboot-serve")
        node.run(f"{OPTIONS} gpuboot status", check=False)
    finally:
        if found := reports(node):
            pytest.fail(found, pytrace=False)

    # The silence above proves nothing unless a report would have been seen.
    node.run("systemctl kill --kill-whom=main --signal=SEGV gpuboot-serve")
    wait_until(lambda: "AddressSanitizer" in reports(node), "a report of the crash")
    node.run(f"systemctl start gpuboot-serve; rm {REPORTS}.*; {OPTIONS} gpuboot uninstall")
    assert reports(node) == ""


@pytest.mark.slow
def test_a_boot_is_clean_under_thread_sanitizer(lab, new_node, repository, tmp_path):
    cache.run("cmake", "-S", repository, "-B", tmp_path, "-GNinja", "-DCMAKE_BUILD_TYPE=Debug",
              "-DCMAKE_C_COMPILER=clang", "-DCMAKE_C_FLAGS=-fsanitize=thread")
    cache.run("cmake", "--build", tmp_path, "--parallel", os.cpu_count())
    lab.registry.add(IMAGE)
    node = new_node(gpu_node(gpu=SLICED, podPulls="gpuboot", images=[IMAGE]),
                    instance_type="g4dn.12xlarge", gpus={})
    node.copy(tmp_path / "gpuboot", "/usr/bin/gpuboot")
    node.write("/etc/systemd/system.conf.d/sanitizers.conf",
               "[Manager]\nDefaultEnvironment=TSAN_OPTIONS=log_path=/run/race\n")
    node.boot().wait_step("ready")
    pod = node.pod(gpus=1).wait_running()
    node.gpus.send_xid(3, 79)
    node.wait_allocatable(6)
    pod.delete()
    assert node.output("cat /run/race.* || true") == ""
    node.reboot().wait_status()
    live_under_dra(node)
    assert node.output("cat /run/race.* || true") == ""
