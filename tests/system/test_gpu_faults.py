"""A node whose GPUs fail does not join, and the console says why and what to do."""
import pytest

from gpusim import READY_DRIVER, repositories
from harness import gpu_node

WRONG_KEY = f"https://{repositories.SYSTEM_HOST}/wrong-key.asc"
RUN_URL = "https://mirror.example/tampered.run"
TOOLKIT = {"toolkit": "1.19.1"}


def fault(name):
    return {**READY_DRIVER, "faults": [name]}


# The instance type, the gpu section, the simulator's options, the step, and words of cause and fix.
CASES = {
    "no such version": ("g4dn.xlarge", {"driver": {"version": "999"}}, TOOLKIT, "driver",
                        "no driver version 999", "one of 535, 550, 570, 580, 595"),
    "bad checksum": ("g4dn.xlarge", {"driver": {"url": RUN_URL, "sha256": "0" * 64}}, TOOLKIT,
                     "driver", "SHA-256 checksum", "correct sha256"),
    "bad apt signature": ("g4dn.xlarge", {"driver": {"key": WRONG_KEY}}, TOOLKIT, "driver",
                          "signature", "signing key"),
    "bad rpm signature": ("g4dn.xlarge", {"driver": {"key": WRONG_KEY}},
                          {**TOOLKIT, "package_manager": "dnf"}, "driver", "signature",
                          "signing key"),
    "module not built": ("g4dn.xlarge", {}, {**TOOLKIT, "faults": ["build-fails"]}, "driver",
                         "no module was built", "make.log"),
    "secure boot": ("g4dn.xlarge", {}, fault("secure-boot"), "driver", "Secure Boot", "signed"),
    "driver in use": ("g4dn.xlarge", {"driver": {"version": "595"}},
                      {**fault("driver-in-use"), "ami": "archive"}, "driver", "in use", "prepare"),
    "too old for cuda": ("g4dn.xlarge", {"driver": {"source": "none"}, "cuda": {"version": "13.2"}},
                         READY_DRIVER, "driver", "too old for CUDA 13.2", "driver 595"),
    "missing from the bus": ("g4dn.12xlarge", {}, fault("gpu-missing"), "driver",
                             "has 4, but the PCI bus shows 3", "replace the instance"),
    "missing from nvml": ("g4dn.12xlarge", {}, fault("init-failed.2"), "gpus",
                          "GPU 2 (0000:30:1e.0): it is on the PCI bus, but missing", "replace"),
    "version mismatch": ("g4dn.xlarge", {}, fault("version-mismatch"), "gpus", "version mismatch",
                         "one whole driver"),
    "pending row remap": ("g5.xlarge", {}, fault("memory-repair-pending"), "gpus", "row remap",
                          "reboot"),
    "wrong result": ("g4dn.12xlarge", {}, fault("wrong-result.3"), "gpus",
                     "GPU 3 (0000:40:1e.0): the test kernel computed a wrong result", "replace"),
}
# These run into a deadline, so they wait side by side with the other tests.
SLOW_CASES = {
    "hung nvml": ("g4dn.xlarge", {}, fault("nvml-hang"), "gpus", "hangs", "replace the instance"),
    "fabric never ready": ("p4d.24xlarge", {}, fault("fabric-never-ready"), "gpus",
                           "fabric is not ready", "nvidia-fabricmanager"),
}


def boot(make_node, case):
    instance_type, gpu, simulator, *_ = case
    return make_node(gpu_node(gpu=gpu), instance_type=instance_type, gpus=simulator).boot()


def assert_kept_out(node, step, cause, fix, **options):
    line = node.wait_failure(step, **options)
    assert cause in line and fix in line.partition(cause)[2].partition("; ")[2]
    node.wait_status("failed")
    assert node.object() is None
    assert node.run("systemctl is-active kubelet", check=False).returncode != 0


@pytest.fixture(scope="module", autouse=True)
def slow_nodes(new_module_node):
    return {name: boot(new_module_node, case) for name, case in SLOW_CASES.items()}


@pytest.mark.parametrize("name", [pytest.param(name, marks=pytest.mark.slow) if "rpm" in name else name
                                  for name in CASES])
def test_a_fault_keeps_the_node_out(lab, new_node, name):
    lab.web.serve_file(RUN_URL, repositories.run_file("580.95.05"))
    assert_kept_out(boot(new_node, CASES[name]), *CASES[name][3:])


def test_missing_kernel_headers_have_their_own_message(new_node):
    node = new_node(gpu_node(gpu={}), gpus=TOOLKIT)
    node.write("/etc/apt/sources.list", "")
    assert_kept_out(node.boot(), "driver", "kernel headers", "current kernel")


def test_a_driver_too_old_for_cuda_is_refused_before_anything_is_installed(new_node):
    node = new_node(gpu_node(gpu={"driver": {"version": "535"}, "cuda": {"version": "13.0"}}),
                    gpus={}).boot()
    assert_kept_out(node, "config", "too old for CUDA 13.0", "driver 580")
    assert "installing" not in node.journal("gpuboot")


def test_a_later_boot_joins_and_withdraws_the_failed_gpu(new_node):
    node = new_node(gpu_node(gpu={}), instance_type="g4dn.12xlarge", gpus=READY_DRIVER).boot()
    node.wait_status()
    node.gpus.switch_on("wrong-result.1")
    node.reboot().wait_ready()
    node.wait_allocatable(3)
    assert node.wait_event("GpuUnhealthy").startswith("GPU 1 ")
    assert node.condition("GpuNodeReady")["reason"] == "GpuUnhealthy"


@pytest.mark.parametrize("name", SLOW_CASES)
def test_a_hang_keeps_the_node_out(slow_nodes, name):
    assert_kept_out(slow_nodes[name], *SLOW_CASES[name][3:], timeout=240)
