"""What a node must prove before its first join: a container on a GPU, the load, EFAs, the user's checks."""
import json
import subprocess

import pytest

from gpusim import READY_DRIVER, efa, software
from harness import gpu_node, mime, views, wait_until

LIBRARIES = f"/{software.LIBRARY_FOLDER}"
FSX = {"name": "fsx", "command": ["sh", "-c", "seq 5; echo password=hunter22 >&2; cat /run/fsx"]}


def states(node):
    return {step["name"]: step["state"] for step in node.timeline()["steps"]}


def assert_kept_out(node, step, *words):
    line = node.wait_failure(step)
    assert all(each in line for each in words), line
    node.wait_status("failed")
    assert node.object() is None
    return line


def retry(node):
    node.run("systemctl restart --no-block gpuboot")
    wait_until(lambda: node.timeline().get("state") == "ready", "the second try to pass")
    return views.wait_reason(node, "Ready")


@pytest.mark.parametrize("containerd, gpu, instance_type, toolkit", [
    ("2", {}, "g4dn.xlarge", "1.19.1"), ("2", {}, "g4dn.xlarge", "upstream"),
    ("1.7", {"sharing": {"mode": "mps", "replicas": 2}}, "g4dn.xlarge", "1.15.0"),
    ("2", {"mig": {"profile": "3g.40gb"}, "health": {"depth": "deep", "strict": True}}, "p5.4xlarge",
     "1.19.1")])
def test_a_container_reaches_its_gpu_before_the_join_with_no_registry_and_leaves_nothing(
        lab, new_node, containerd, gpu, instance_type, toolkit):
    node = new_node(gpu_node(gpu=gpu), instance_type=instance_type, containerd=containerd,
                    gpus={**READY_DRIVER, "toolkit": toolkit}).boot()
    steps = {step["name"]: step for step in node.wait_status()["steps"]}
    assert steps["container"]["state"] == "done"
    assert steps["container"]["endMs"] <= steps["kubelet"]["startMs"]
    assert "StartContainer for" in node.journal("containerd")
    assert not [each for each in lab.web.requests if each.client == node.ip and "/v2/" in each.path]
    assert node.output("ctr -n k8s.io containers list -q; ls /run/cdi") == "gpuboot.json"
    node.reboot().wait_status()
    assert states(node)["container"] == "skipped"


@pytest.mark.parametrize("toolkit", ["1.19.1", "upstream"])
def test_a_broken_hook_keeps_the_node_out_with_the_runtimes_message(new_node, toolkit):
    node = new_node(gpu_node(gpu={}), gpus={**READY_DRIVER, "toolkit": toolkit})
    hook = node.path("/usr/bin/nvidia-cdi-hook").read_bytes()
    node.write("/usr/bin/nvidia-cdi-hook", "#!/bin/sh\necho cannot find libfoo >&2; exit 7\n", 0o755)
    assert_kept_out(node.boot(), "container", "a container cannot use the GPU", "error running", "hook",
                    "cannot find libfoo", "mend the container toolkit")
    assert node.output("ctr -n k8s.io containers list -q") == ""
    node.write("/usr/bin/nvidia-cdi-hook", hook, 0o755)
    retry(node)


def test_a_library_that_only_the_host_finds_keeps_the_node_out(new_node):
    node = new_node(gpu_node(gpu={}), gpus=READY_DRIVER)
    name = f"libcuda.so.{READY_DRIVER['driver']}"
    node.write(f"/usr/local/lib/{name}", node.path(f"{LIBRARIES}/{name}").read_bytes())
    node.remove(f"{LIBRARIES}/{name}")
    node.symlink(f"{LIBRARIES}/libcuda.so.1", f"/usr/local/lib/{name}")
    assert_kept_out(node.boot(), "container", "libcuda.so.1: cannot open shared object file")


def test_without_block_join_a_failed_container_withholds_the_gpus(new_node):
    node = new_node(gpu_node(gpu={"blockJoin": False}), gpus=READY_DRIVER)
    node.write("/usr/bin/nvidia-cdi-hook", "#!/bin/sh\nexit 7\n", 0o755)
    node.boot().wait_failure("container")
    node.wait_condition("GpuNodeReady", "False")
    assert "a container cannot use the GPU" in views.wait_reason(node, "InstallFailed")["condition"].text
    assert node.allocatable() == 0


@pytest.mark.slow
def test_a_slow_container_that_the_kubelet_stops_is_no_verdict(new_node):
    node = new_node(gpu_node(gpu={"blockJoin": False}), gpus={**READY_DRIVER, "faults": ["containers-hang"]})
    node.boot().wait_status()
    assert "the kubelet has stopped each container" in node.wait_event("ContainerNotProved")
    node.wait_allocatable(1)
    assert "gpuboot: FAILED" not in node.console()


def test_the_load_spares_a_gpu_that_is_in_use_at_the_first_boot(new_node):
    node = new_node(gpu_node(gpu={"health": {"depth": "deep"}}), gpus={**READY_DRIVER, "faults": ["busy"]})
    assert "memory" not in node.boot().wait_status()["gpus"][0]["checks"]
    assert "the deep checks have not run, since a process is using" in node.wait_event("GpuWarning")


def test_a_load_that_could_not_run_is_tried_again_under_strict(new_node):
    node = new_node(gpu_node(gpu={"health": {"depth": "deep", "strict": True}}),
                    gpus={**READY_DRIVER, "faults": ["no-pinned-memory"]}).boot()
    assert_kept_out(node, "gpus", "a deep check could not run")
    node.gpus.switch_off("no-pinned-memory")
    retry(node)
    assert node.status()["gpus"][0]["checks"]["host-copy"]["outcome"] == "passed"


def test_the_load_overlaps_the_pull_and_comes_once_and_never_on_a_pods_gpu(lab, new_node):
    image = "registry.example/beside/load:1"
    lab.registry.add(image)
    node = new_node(gpu_node(gpu={"health": {"depth": "deep"}}, images=[image]),
                    instance_type="g5g.16xlarge", gpus={**READY_DRIVER, "faults": ["load-hangs"]}).boot()
    wait_until(lambda: node.output("grep -las 'gpu-[l]oad' /proc/*/cmdline | wc -l") == "2", "both loads")
    node.wait_step("images")
    assert node.object() is None
    node.gpus.switch_off("load-hangs")
    checks = node.wait_status()["gpus"][1]["checks"]
    assert checks["compute"]["outcome"] == "passed" and checks["host-copy"]["figure"] > 1e9
    assert "40 of 40 multiprocessors" in node.output("gpuboot status")
    assert 'gpuboot_gpu_check_rate{gpu="1",check="memory"}' in node.read("/run/gpuboot/gpuboot.prom")

    pod = node.pod(gpus=1).wait_running()
    node.gpus.switch_on("load-hangs")
    assert f"{pod.name} holds a GPU" in node.run("gpuboot gpu-probe --depth deep", check=False).stderr
    node.run("gpuboot init")
    assert node.reboot().wait_status()["gpus"][1]["checks"]["compute"] == checks["compute"]
    node.gpus.replace_hardware()
    assert "compute" not in node.reboot().wait_status()["gpus"][1]["checks"]


def test_a_gpu_that_has_failed_the_load_does_not_slip_through_on_the_next_try(new_node):
    node = new_node(gpu_node(gpu={"health": {"depth": "deep"}}), instance_type="g5g.16xlarge",
                    gpus={**READY_DRIVER, "faults": ["bad-multiprocessor.1"]}).boot()
    assert_kept_out(node, "gpus", "GPU 1 (0000:20:1e.0): its multiprocessor 11 computed", "replace")
    node.gpus.switch_off("bad-multiprocessor.1")
    assert "multiprocessor 11" in node.run("gpuboot init", check=False).stderr
    assert node.object() is None


@pytest.mark.parametrize("fault, step, words", [
    ("link-down.6", "gpus", ["GPU 6", "17 of its 18 NVLinks", "without gpu.health.strict"]),
    pytest.param("efa-missing", "efa", ["EC2 has attached 32, but the PCI bus shows 31", "replace"],
                 marks=pytest.mark.slow)])
def test_strict_keeps_out_a_node_that_would_only_warn(new_node, fault, step, words):
    assert_kept_out(new_node(gpu_node(gpu={"health": {"strict": True}}), instance_type="p5.48xlarge",
                             gpus={**READY_DRIVER, "faults": [fault], "efas": 32}).boot(), step, *words)


def test_a_type_that_could_have_efas_and_has_none_passes_strict(new_node):
    node = new_node(gpu_node(gpu={"health": {"strict": True}}), instance_type="p5.48xlarge",
                    gpus=READY_DRIVER).boot()
    assert node.wait_status()["efas"] == []
    node.wait_allocatable(8)
    assert not [event for event in node.events() if event["reason"].endswith("Warning")]


@pytest.mark.slow
def test_an_efa_is_watched_and_withdraws_the_gpus_only_with_strict(new_node):
    node = new_node(gpu_node(gpu={}), instance_type="g6e.24xlarge", gpus={**READY_DRIVER, "efas": 2}).boot()
    assert [each["name"] for each in node.wait_status()["efas"]] == ["rdmap144s0", "rdmap145s0"]
    node.wait_ready()
    port = efa.port(node.gpus, 1)
    (port / "hw_counters/rx_pkts").write_text("900000000\n")
    (port / "hw_counters/rx_drops").write_text("900000\n")
    assert "EFA 0000:91:00.0: its counter rx_drops is rising" in node.wait_event("EfaWarning")
    (port / "state").write_text("1: DOWN\n")
    wait_until(lambda: 'efa_healthy{address="0000:91:00.0"} 0' in node.read("/run/gpuboot/gpuboot.prom"))
    assert "1: DOWN" in node.output("gpuboot doctor") and node.allocatable() == 4

    node.write("/etc/gpuboot/config.d/strict.yaml", gpu_node(gpu={"health": {"strict": True}}))
    node.run("gpuboot init", check=False)
    assert "1: DOWN" in views.wait_reason(node, "GpuUnhealthy")["condition"].text
    node.wait_allocatable(0)
    (port / "state").write_text("4: ACTIVE\n")
    retry(node)
    node.wait_allocatable(4)


def test_a_failed_check_keeps_the_node_out_and_on_a_later_boot_withdraws_the_gpus(new_node):
    first = {"name": "first", "command": ["sh", "-c", "test -s /run/gpuboot/gpus.json && id -u >>/run/ran"]}
    node = new_node(gpu_node(gpu={}, checks=[first, FSX]), gpus=READY_DRIVER).boot()
    line = assert_kept_out(node, "checks", "the check fsx exited with 1: 3 | 4 | 5 | password=",
                           "/run/fsx: No such file", "policy: warn")
    assert "hunter22" not in line + node.journal()
    node.run("touch /run/fsx")
    retry(node)
    assert node.read("/run/ran") == "0\n" and node.status()["checks"] == {"first": "passed", "fsx": "passed"}
    pod = node.pod(gpus=1).wait_running()
    container = pod.container()

    node.reboot().wait_ready()
    assert "/run/fsx: No such file" in views.wait_reason(node, "CheckFailed")["condition"].text
    assert 'gpuboot_check_passed{check="fsx"} 0' in node.read("/run/gpuboot/gpuboot.prom")
    pod.wait_restarted(container).delete()
    node.wait_allocatable(0)
    node.run("touch /run/fsx")
    retry(node)
    node.wait_allocatable(1)


@pytest.mark.parametrize("command, timeout, words", [
    (["sh", "-c", "echo mounting; sleep 99 & wait"], "1s", "did not end within its timeout: mounting"),
    (["/opt/absent", "$(reboot)"], "1m", "the check odd: ")])
def test_a_check_that_hangs_or_cannot_start_fails_also_on_a_node_with_no_gpu(new_node, command, timeout,
                                                                             words):
    node = new_node(gpu_node(checks=[{"name": "odd", "command": command, "timeout": timeout}]),
                    instance_type="m5.large").boot()
    assert_kept_out(node, "checks", words)


@pytest.mark.slow
def test_a_check_that_fails_while_serve_looks_is_told_once(new_node):
    node = new_node(gpu_node(gpu={}, checks=[FSX]),
                    gpus={**READY_DRIVER, "ami": "archive", "faults": ["slow-loader"]}).boot()
    wait_until(lambda: node.exists("/run/gpuboot/node.json"), "serve")
    serve = node.output("systemctl show --value -p MainPID gpuboot-serve")
    # Holds serve up between its look at the timeline and its look at the checks' hold.
    with subprocess.Popen(
            ["nsenter", "--pid", f"--target={node.pid}", "timeout", "20", "strace", "-p", serve,
             "-P", "/run/gpuboot/hold-checks.json", "-e", "inject=openat:delay_enter=15s"],
            stderr=subprocess.PIPE, text=True) as tracer:
        assert "attached" in tracer.stderr.readline()
        node.gpus.switch_off("slow-loader")
        assert "DELAYED" in tracer.stderr.read()
    wait_until(lambda: "fsx" in node.read("/run/gpuboot/node.json"), "serve's verdict")
    assert_kept_out(node, "checks", "/run/fsx")


def test_a_check_that_only_warns_and_a_failed_script_give_events_and_hold_nothing(new_node):
    user_data = mime("#!/bin/sh\nexit 3\n", gpu_node(gpu={}, checks=[{**FSX, "policy": "warn"}]))
    node = new_node(user_data, gpus=READY_DRIVER).boot()
    node.wait_status()
    node.wait_allocatable(1)
    assert "/run/fsx: No such file" in node.wait_event("CheckWarning")
    assert "/run/fsx: No such file" in node.wait_console("check-fsx")
    assert "/run/fsx: No such file" in node.condition("GpuNodeReady")["message"]
    assert "a script of the userData has failed: part-001" in node.wait_event("UserDataFailed")
    node.wait_ready()
    codes = {each["code"] for each in json.loads(node.output("gpuboot doctor --json"))["diagnostics"]}
    assert {"CheckWarning", "UserDataFailed"} <= codes
