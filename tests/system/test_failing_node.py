"""What a node asks of AWS and of its registry while its boot keeps failing, and how it recovers."""
import re
import threading
import time
from collections import Counter

import pytest

from gpusim import READY_DRIVER
from harness import gpu_node, wait_until
from pulling.layers import Image, noise_layer

REPORT = {"cloudFormation": {"stack": "my-stack", "resource": "Nodes"},
          "lifecycleHook": {"name": "joined"}}
ONCE_A_BOOT = Counter(["DescribeCluster", "DescribeInstances", "DescribeAutoScalingInstances",
                       "CompleteLifecycleAction"])
ONCE_AN_INSTANCE = Counter(["SignalResource"])
BAD_GPU = "wrong-result.1"
UNIT = "systemctl kill --kill-who=main gpuboot --signal="


def four_gpus(new_node, image, faults=(), restarts_soon=False):
    node = new_node(gpu_node(gpu={}, images=[image], report=REPORT), instance_type="g4dn.12xlarge",
                    gpus={**READY_DRIVER, "faults": list(faults)})
    node.metadata["autoscaling/target-lifecycle-state"] = "InService"
    if restarts_soon:
        node.write("/etc/systemd/system/gpuboot.service.d/soon.conf", "[Service]\nRestartSec=1\n")
    return node


def endless_image(origin):
    """Its name, and the event that lets its download end."""
    layer, released = noise_layer(1000), threading.Event()

    def stall(name, first):
        if name == layer.digest:
            released.wait(900)
    origin.before_blob = stall
    return origin.add(Image(layer)), released


def pulls_of(origin, image):
    return sum(seen.path.endswith("/manifests/" + image.rpartition(":")[2]) for seen in origin.seen)


def failed_tries(node):
    return node.journal("gpuboot").count("Failed with result")


def pauses_s(node):
    return [float(each) for each in re.findall(r"trying again in ([\d.]+) s", node.journal("gpuboot"))]


def wait_tries(node, count, timeout=90):
    wait_until(lambda: failed_tries(node) >= count, f"{count} tries to fail", timeout, interval=0.5)


def reboot_with_a_bad_gpu(lab, node):
    """Gives the calls that came before."""
    node.boot().wait_status()
    wait_until(lambda: "SignalResource" in lab.aws.actions_of(node), "the last signal")
    node.stop()
    earlier = Counter(lab.aws.actions_of(node))
    node.gpus.switch_on(BAD_GPU)
    node.boot()
    return earlier


def test_a_node_that_cannot_join_asks_once_and_pauses_only_in_its_unit(lab, new_node, origin):
    image, released = endless_image(origin)
    node = four_gpus(new_node, image, [BAD_GPU], restarts_soon=True).boot()
    wait_tries(node, 1)
    pulls = pulls_of(origin, image)
    wait_tries(node, 2)
    assert Counter(lab.aws.actions_of(node)) == ONCE_A_BOOT + ONCE_AN_INSTANCE
    assert pulls_of(origin, image) == pulls

    wait_until(lambda: len(pauses_s(node)) == 2, "the second pause")
    assert 5 <= pauses_s(node)[0] <= 10 <= pauses_s(node)[1] <= 20
    assert node.run("systemctl restart gpuboot", check=False).returncode == 1
    wait_until(lambda: len(pauses_s(node)) >= 3, "the pause after that")
    journal = node.journal("gpuboot")
    assert journal.count("Scheduled restart job") == len(pauses_s(node)) == 3
    assert journal.count("FAILED gpus") == 3

    # A pause that never ends keeps nobody else waiting.
    node.run(UNIT + "STOP")
    node.write("/etc/gpuboot/config.d/name.yaml", gpu_node(cluster={"name": "other"}))
    assert "No cluster found for name: other" in node.run("gpuboot init", check=False).stderr
    node.remove("/etc/gpuboot/config.d/name.yaml")
    node.gpus.switch_off(BAD_GPU)
    released.set()
    node.run("gpuboot init")
    node.run(UNIT + "CONT; systemctl start gpuboot")
    assert image in node.images() and node.allocatable() == 4
    assert [each["LifecycleActionResult"] for each in lab.aws.parameters_of(
        node, "CompleteLifecycleAction")] == ["ABANDON", "CONTINUE"]


def test_a_reboot_with_one_bad_gpu_asks_once(lab, new_node, origin):
    absent = f"{origin.host}/team/app:absent"
    node = four_gpus(new_node, absent, restarts_soon=True)
    earlier = reboot_with_a_bad_gpu(lab, node)
    wait_tries(node, 2)
    assert Counter(lab.aws.actions_of(node)) - earlier == ONCE_A_BOOT
    assert pulls_of(origin, absent) == 2
    assert "a signal was not sent" not in node.console()

    origin.add(Image(noise_layer(1000)), tag="absent")
    node.run("gpuboot init", check=False)
    assert absent in node.images()


@pytest.mark.slow
def test_ten_minutes_of_failing_cost_one_call_each_and_a_fix_takes_under_five(lab, new_node, origin):
    image, released = endless_image(origin)
    rebooted = four_gpus(new_node, origin.add(Image(noise_layer(2000))))
    unfit = four_gpus(new_node, image, [BAD_GPU])
    unknown = four_gpus(new_node, image)
    unknown.access = None
    earlier = reboot_with_a_bad_gpu(lab, rebooted)
    end = time.monotonic() + 600
    unfit.boot()
    unknown.boot()
    time.sleep(end - time.monotonic())
    assert Counter(lab.aws.actions_of(rebooted)) - earlier == ONCE_A_BOOT
    for node in (unfit, unknown):
        assert Counter(lab.aws.actions_of(node)) == ONCE_A_BOOT + ONCE_AN_INSTANCE
    assert pulls_of(origin, image) <= 2

    # The worst moment for a fix is just after a try.
    nodes = {"rebooted": rebooted, "unfit": unfit, "unknown": unknown}
    tries = {name: failed_tries(node) for name, node in nodes.items()}
    mended, took_s = {}, {}

    def all_have_recovered():
        for name, node in nodes.items():
            if name not in mended and failed_tries(node) > tries[name]:
                if node is unknown:
                    node.access = "node"
                else:
                    node.gpus.switch_off(BAD_GPU)
                released.set()
                mended[name] = time.monotonic()
            if name not in took_s and node.timeline()["state"] == "ready":
                took_s[name] = time.monotonic() - mended[name]
        return len(took_s) == len(nodes)
    wait_until(all_have_recovered, "every node to recover", 900, interval=1)
    for name, node in nodes.items():
        print(f"{name}: {tries[name]} tries in 10 minutes, pauses of {pauses_s(node)} s, "
              f"ready {took_s[name]:.0f} s after the fix")
        node.wait_allocatable(4)
    assert max(took_s.values()) < 300
