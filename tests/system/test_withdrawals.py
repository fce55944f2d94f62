"""What a fault after the boot withdraws, and which GPUs a pod gets of the rest."""
import time

import pytest

from gpusim import READY_DRIVER
from harness import gpu_node, views, wait_until

METRICS = "/run/gpuboot/gpuboot.prom"


def boot(make_node, instance_type, count, driver=READY_DRIVER["driver"], **gpu):
    node = make_node(gpu_node(gpu=gpu), instance_type=instance_type,
                     gpus={**READY_DRIVER, "driver": driver}).boot()
    node.wait_status()
    node.wait_allocatable(count)
    return node


def set_health(node, **health):
    node.write("/etc/gpuboot/config.d/health.yaml", gpu_node(gpu={"health": health}))
    node.run("gpuboot init", check=False)


def positions(pod):
    """The simulated driver numbers its device files backwards."""
    return sorted(7 - int(name.removeprefix("nvidia")) for name in pod.wait_running().gpu_nodes())


@pytest.mark.slow
def test_a_link_that_goes_down_withdraws_the_node_or_the_gpu_and_pods_get_close_gpus(new_node,
                                                                                     record_property):
    node = boot(new_node, "p5.48xlarge", 8, health={"withdraw": "node", "strict": True})
    pair = node.pod(gpus=2)
    assert positions(pair) == [0, 1]
    four = node.pod(gpus=4)
    assert positions(four) == [4, 5, 6, 7]
    four.delete()

    start = time.monotonic()
    node.gpus.switch_on("link-down.2")
    node.wait_allocatable(0)
    record_property("seconds to withdraw", time.monotonic() - start)
    seen = views.wait_reason(node, "GpuUnhealthy")
    assert all("GPU 2: its NVLink 3 was up and has gone down" in seen[name].text
               for name in ("status", "doctor", "condition"))
    assert "NVLink 3" in node.wait_failure("serve") and pair.phase() == "Running"
    assert 'gpuboot_gpu_check{gpu="2",check="nvlink"} 2' in node.read(METRICS)
    assert [gpu["healthy"] for gpu in node.status()["gpus"]] == [position != 2 for position in range(8)]

    pair.delete()
    set_health(node, withdraw="gpu")
    node.wait_allocatable(7)
    assert positions(node.pod(gpus=4)) == [4, 5, 6, 7]
    assert positions(node.pod(gpus=2)) == [0, 1]


def test_xids_149_and_154_count_by_the_drivers_demand_and_any_xid_can_be_ignored(new_node):
    node = boot(new_node, "g6.12xlarge", 4, health={"ignoreXids": [119]})
    node.gpus.send_xid(0, 149)
    node.gpus.send_xid(1, 119)
    node.gpus.switch_on("needs-reset.2")
    node.gpus.send_xid(2, 154)
    assert "GPU 2: the driver demands a reset" in views.wait_reason(node, "GpuUnhealthy")["condition"].text
    node.wait_allocatable(3)
    set_health(node, ignoreXids=[119, 154])
    views.wait_reason(node, "Ready")
    node.wait_allocatable(4)
    set_health(node, ignoreXids=[154])
    seen = views.wait_reason(node, "GpuUnhealthy")
    assert "GPU 1: the driver reports the fatal XID 119" in seen["status"].text


def test_an_xid_from_before_the_watch_counts_and_so_does_149_under_a_driver_with_no_opinion(new_node):
    node = boot(new_node, "g4dn.12xlarge", 4, driver="535.183.01")
    node.run("systemctl stop gpuboot-serve")
    node.gpus.send_xid(1, 120)
    node.gpus.send_xid(3, 149)
    node.run("systemctl start gpuboot-serve")
    wait_until(lambda: [gpu["healthy"] for gpu in node.status()["gpus"]] == [True, False, True, False])
    node.wait_allocatable(2)


def test_an_xid_in_a_mig_device_withdraws_only_what_it_must(new_node):
    node = boot(new_node, "p5.4xlarge", 7, mig={"profile": "1g.10gb"})
    places = [(each["gpuInstance"], each["computeInstance"])
              for each in node.status()["gpus"][0]["migDevices"]]
    node.gpus.send_xid(0, 94, places[0])
    node.gpus.send_xid(0, 48, places[2])
    node.wait_allocatable(6)
    assert "its MIG device 2 (1g.10gb)" in views.wait_reason(node, "GpuUnhealthy")["condition"].text
    node.gpus.send_ecc_error(0)
    node.gpus.send_xid(0, 48, places[4])
    node.wait_allocatable(5)
    node.run("systemctl restart gpuboot-serve")
    assert node.pod(gpus=1).wait_running() and node.allocatable() == 5
    node.gpus.send_xid(0, 95, places[5])
    node.wait_allocatable(0)


def test_wear_that_comes_later_warns_and_withdraws_only_while_strict(new_node):
    node = boot(new_node, "g6.12xlarge", 4)
    node.wait_ready()
    node.gpus.switch_on("worn-memory.3")
    assert "GPU 3: its memory is worn" in node.wait_event("GpuWarning")
    assert "its memory is worn" in node.output("gpuboot doctor") and node.allocatable() == 4
    assert 'gpuboot_gpu_check{gpu="3",check="wear"} 1' in node.read(METRICS)
    set_health(node, strict=True)
    node.wait_allocatable(3)
    set_health(node, strict=False)
    node.wait_allocatable(4)
    node.gpus.switch_on("worn-sram.0")
    node.wait_allocatable(3)


def test_strict_on_a_live_node_takes_nothing_from_a_pod_whose_gpu_had_warned_at_the_boot(new_node):
    node = new_node(gpu_node(gpu={"sharing": {"mode": "mps", "replicas": 2}}),
                    gpus={**READY_DRIVER, "faults": ["bad-inforom"]}).boot()
    node.pod(gpus=1).wait_running()
    ask = "cat /run/cdi/gpuboot.json; systemctl show -p MainPID -p ActiveState gpuboot-mps"
    before = node.output(ask)
    set_health(node, strict=True)
    node.wait_allocatable(0)
    node.run("gpuboot init", check=False)
    assert "infoROM" in views.wait_reason(node, "GpuUnhealthy")["condition"].text
    assert node.output(ask) == before and "ActiveState=active" in before
    set_health(node, strict=False)
    node.wait_allocatable(2)


@pytest.mark.slow
def test_under_strict_a_slowdown_withdraws_a_gpu_for_as_long_as_it_lasts(new_node):
    node = boot(new_node, "g6.12xlarge", 4, health={"strict": True})
    node.gpus.switch_on("slowed-once")
    node.gpus.switch_on("hot.1")
    assert "GPU 1: it is slowed down" in views.wait_reason(node, "GpuUnhealthy")["condition"].text
    node.wait_allocatable(3)
    node.gpus.switch_off("hot.1")
    views.wait_reason(node, "Ready")
    node.wait_allocatable(4)
