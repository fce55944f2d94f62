"""`devicePlugin: dra` with the feature gates that are on from Kubernetes 1.36."""
import time

import pytest

import claims
import life
from claims import assert_has_its_gpus, boot
from gpusim import serve_nvidia
from harness import Lab, dra, gpu_node, views, wait_until


@pytest.fixture(scope="module")
def lab(gpuboot_path):
    with Lab(gpuboot_path, dra.ALPHA_GATES) as lab:
        serve_nvidia(lab)
        yield lab


def test_three_shares_run_three_claims_and_an_idle_node_asks_for_nothing(lab, new_node):
    node = boot(new_node, "g4dn.xlarge", sharing={"mode": "time-slicing", "replicas": 3})
    pods = [node.pod(claim=dra.claim()), node.pod(claim=dra.claim()), node.pod(gpus=1)]
    assert [pod.wait_running().gpu_nodes() for pod in pods] == [["nvidia0"]] * 3
    fourth = node.pod(claim=dra.claim())
    assert "cannot allocate all claims" in fourth.wait_unschedulable()
    pods[0].delete()
    assert_has_its_gpus(fourth)

    before = lab.cluster.requests_of_gpuboot(node)
    time.sleep(12)
    assert lab.cluster.requests_of_gpuboot(node) == before
    assert [verb for verb, path in before if "resourceslices?field" in path] == ["list", "watch"]


@pytest.mark.slow
def test_mig_devices_and_mps_are_shared_too(new_node):
    node = boot(new_node, "p5.4xlarge", mig={"profile": "7g.80gb"},
                sharing={"mode": "time-slicing", "replicas": 2})
    for pod in [node.pod(claim=dra.claim(kind="mig")) for _ in range(2)]:
        pod.wait_running()
    node = boot(new_node, "g4dn.xlarge", sharing={"mode": "mps", "replicas": 4})
    pod = node.pod(claim=dra.claim(config={"sharing": {"strategy": "MPS"}})).wait_running()
    seen = pod.exec("echo $CUDA_MPS_ACTIVE_THREAD_PERCENTAGE; ls $CUDA_MPS_PIPE_DIRECTORY /dev/shm")
    assert seen.split() == ["25", "/dev/shm:", "cuda.shm.0.1", "/mps/pipe:", "control"]
    capacity = dra.devices(node)["gpu-0"]["capacity"]
    assert [capacity[name]["requestPolicy"]["validRange"]["max"]
            for name in ("shares", "memory")] == ["1", "3840Mi"]


def test_a_gpu_that_fails_the_boots_checks_spoils_no_claim_for_the_others(new_node):
    node = boot(new_node)
    node.gpus.switch_on("wrong-result.2")
    node.reboot().wait_failure("gpus")
    dra.wait_offered(node, 3)
    assert_has_its_gpus(node.pod(claim=dra.claim('has.architecture == "Turing"', count=3)))
    assert list(dra.devices(node)) == ["gpu-3", "gpu-2", "gpu-0"]


def test_a_fault_taints_its_gpu_and_under_withdraw_node_all(new_node):
    node = boot(new_node)
    node.gpus.send_xid(0, 79)
    dra.wait_offered(node, 3)
    assert dra.devices(node)["gpu-3"]["taints"][0].items() >= {
        "key": "gpu.nvidia.com/xid", "value": "79", "effect": "NoSchedule"}.items()
    views.wait_reason(node, "GpuUnhealthy")
    waiting = node.pod(claim=dra.claim(count=4))
    waiting.wait_unschedulable()
    waiting.delete()
    diagnosis = dra.claim(f'has.uuid == "{node.gpus.uuids[0]}"', tolerations=[{"operator": "Exists"}])
    assert node.pod(claim=diagnosis).wait_running().gpu_nodes() == ["nvidia3"]
    node.write(claims.EDIT, gpu_node(gpu={"health": {"withdraw": "node"}}))
    node.run("gpuboot init", check=False)
    dra.wait_offered(node, 0)


@pytest.mark.slow
@pytest.mark.parametrize("seed", life.seeds(1))
def test_ready_stays_true(lab, new_node, seed):
    dra.apply_classes(lab)
    life.live(lab, new_node, seed, "dra", life.SHARINGS)


@pytest.mark.slow
def test_a_node_stays_ready_while_the_api_server_is_away(lab, new_node):
    node = boot(new_node)
    lab.cluster.api_server.kill()
    time.sleep(25)
    status = node.status()
    lab.cluster.api_server = lab.cluster.start_api_server()
    wait_until(lab.cluster.is_up, "the API server")
    assert status["state"] == "ready" and "FAILED" not in node.console()
    lab.api.delete(f"{dra.API}/resourceslices/{node.name}-gpuboot")
    dra.wait_offered(node, 4)
