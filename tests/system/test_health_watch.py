"""A GPU that fails after the boot, or that nothing watches, is withdrawn and named in every view."""
import time

import pytest

from gpusim import READY_DRIVER
from harness import gpu_node, views, wait_until

SERVE = "gpuboot-serve"
# The watcher gets two minutes.
UNWATCHED_S = 240


def boot(make_node, instance_type="g4dn.12xlarge"):
    node = make_node(gpu_node(gpu={}), instance_type=instance_type, gpus=READY_DRIVER).boot()
    node.wait_status()
    node.wait_ready()
    return node


def break_watch(node, fault):
    node.gpus.switch_on(fault)
    node.run(f"systemctl restart {SERVE}")
    return node


def send_until_heard(node, position, xid):
    """A watcher that has just started does not listen yet."""
    def is_heard():
        node.gpus.send_xid(position, xid)
        return f"GPU {position}:" in views.of_condition(node).text
    wait_until(is_heard, "the XID to be heard", interval=0.5)


def cpu_seconds(node):
    fields = node.output(f"cat /proc/$(systemctl show --value -p MainPID {SERVE})/stat").split()
    return (int(fields[13]) + int(fields[14])) / 100


@pytest.fixture(scope="module", autouse=True)
def unwatched(new_module_node):
    """These run into the limit side by side with the other tests."""
    return {fault: break_watch(boot(new_module_node, "g4dn.xlarge"), fault)
            for fault in ("version-mismatch", "nvml-hang")}


def test_status_and_init_name_a_dead_gpu_and_so_does_the_console(new_node):
    node = boot(new_node)
    send_until_heard(node, 2, 79)
    seen = views.wait_reason(node, "GpuUnhealthy")
    assert all("XID 79" in seen[name].text for name in ("status", "doctor", "condition"))
    assert node.status()["state"] == "failed" and "XID 79" in node.wait_failure("serve")
    result = node.run("gpuboot init", check=False)
    assert result.returncode == 1 and "GPU 2: the driver reports the fatal XID 79" in result.stderr
    assert node.allocatable() == 3


def test_a_gpu_whose_events_are_refused_is_withdrawn_until_they_are_not(new_node):
    node = break_watch(boot(new_node), "events-refused.1")
    assert "GPU 1: listen for its faults" in views.wait_reason(node, "GpuUnhealthy")["status"].text
    node.wait_allocatable(3)
    node.gpus.switch_off("events-refused.1")
    views.wait_reason(node, "Ready")
    node.wait_allocatable(4)
    send_until_heard(node, 1, 79)


def test_a_flood_of_harmless_xids_takes_a_few_lines(new_node):
    node = boot(new_node)
    send_until_heard(node, 0, 79)
    for _ in range(20000):
        node.gpus.send_xid(1, 13)
    node.gpus.send_xid(2, 79)
    node.wait_allocatable(2)
    assert 0 < node.journal(SERVE).count("XID 13") <= 20


def test_a_fault_is_kept_and_told_though_run_is_full_and_serve_does_not_spin(new_node):
    node = boot(new_node)
    node.run("mount -o remount,size=64M /run; ! cat /dev/zero >/run/filler")
    send_until_heard(node, 3, 119)
    before = cpu_seconds(node)
    time.sleep(5)
    assert cpu_seconds(node) - before < 1
    for command in ("true", f"systemctl restart {SERVE}", f"rm /run/filler; systemctl restart {SERVE}"):
        node.run(command)
        assert "XID 119" in views.wait_reason(node, "GpuUnhealthy")["status"].text
    node.wait_allocatable(3)


@pytest.mark.parametrize("fault", ["version-mismatch", "nvml-hang"])
def test_gpus_that_nothing_watches_are_withdrawn_until_nvml_works(unwatched, fault):
    node = unwatched[fault]
    assert "gpus-unwatched" in views.wait_reason(node, "GpuUnhealthy", UNWATCHED_S)["doctor"].text
    node.wait_allocatable(0)
    assert "is started again in" in node.journal(SERVE)
    node.run(f"systemctl restart {SERVE}")
    assert node.status()["reason"] == "GpuUnhealthy"
    node.gpus.switch_off(fault)
    views.wait_reason(node, "Ready")
    assert node.pod(gpus=1).wait_running().gpu_nodes() == ["nvidia0"]
