"""Each check's verdict, from `gpu-probe` by hand on simulated GPUs with no node around them."""
import json
import re
import shutil

import pytest

from gpusim import models
from gpusim.rig import Rig

P5 = "p5.48xlarge"
# The deep checks take the simulator a moment for each multiprocessor.
SMALL = "g4dn.12xlarge"
REPLACE, RESET = "replace the instance", "reboot the instance"

# By fault: the instance type, the check, its verdict, and words of the cause and of the fix.
QUICK = {
    "needs-reset": (P5, "recovery", "failed", "demands a reset", RESET),
    "needs-reboot": (P5, "recovery", "failed", "demands a reboot", RESET),
    "needs-drain": (P5, "recovery", "failed", "traffic with other GPUs", RESET),
    "needs-imex": ("p6e-gb200.36xlarge", "recovery", "warning", "IMEX domain", "nvidia-imex"),
    "worn-sram": (P5, "sram", "failed", "SRAM has had too many errors", REPLACE),
    "remap-failed": (P5, "ecc", "failed", "could not be remapped", REPLACE),
    "channel-repair-pending": (P5, "repairs", "failed", "a memory channel", RESET),
    "tpc-repair-pending": (P5, "repairs", "failed", "texture processing cluster", RESET),
    "wrong-result": (P5, "kernel", "failed", "wrong result", REPLACE),
    "link-down": (P5, "nvlink", "warning", "only 17 of its 18 NVLinks", "nvidia-smi nvlink"),
    "link-down on an A100": ("p4d.24xlarge", "nvlink", "warning", "only 11 of its 12", "nvidia-smi nvlink"),
    "link-down on a V100": ("p3.16xlarge", "nvlink", "warning", "only 5 of its 6", "nvidia-smi nvlink"),
    "hot": (P5, "slowdown", "warning", "by its hardware, for heat", "cooling"),
    "power-brake": (P5, "slowdown", "warning", "power brake", "power"),
    "warm": (P5, "slowdown", "warning", "by the driver, for heat", "cooling"),
    "worn-memory": (P5, "wear", "warning", "512 rows remapped", REPLACE),
    "worn-memory on a T4": (SMALL, "wear", "warning", "63 pages retired", REPLACE),
    "bad-inforom": (P5, "inforom", "warning", "infoROM is corrupt", REPLACE),
    "narrow-pcie": ("g6.12xlarge", "siblings", "warning", "4 lanes, and the other GPUs' have 8", REPLACE),
    "less-memory": ("g7e.12xlarge", "siblings", "warning", "78310 MiB of memory", REPLACE),
}
DEEP = {
    "stuck-bit": (SMALL, "memory", "failed", "does not hold what was written", REPLACE),
    "bad-multiprocessor": (SMALL, "compute", "failed", "multiprocessor 11 computed a wrong result", REPLACE),
    "bad-host-copy": (SMALL, "host-copy", "failed", "arrived changed", REPLACE),
    "slow-host-copy": (SMALL, "host-copy", "warning", "at 25% of the other GPUs' rate", REPLACE),
    "slow-clock": (SMALL, "compute", "warning", "computes at 50% of the other GPUs' rate", REPLACE),
    "bad-peer-copy": ("p3.8xlarge", "peer-copy", "failed", "to the next GPU arrived changed", REPLACE),
    "slow-peer-copy": ("p4d.24xlarge", "peer-copy", "warning", "next GPU at 25%", REPLACE),
}


@pytest.fixture
def rig(tmp_path):
    def make(*arguments, **options):
        shutil.rmtree(tmp_path / "rig", ignore_errors=True)
        return Rig(tmp_path / "rig", *arguments, **options)
    return make


@pytest.fixture
def probe(gpuboot_path):
    def run(rig, *options):
        result = rig.run(gpuboot_path, "gpu-probe", "--json", *options)
        assert result.returncode in (0, 1), result.stderr
        return {"passes": result.returncode == 0, **json.loads(result.stdout)}
    return run


def troubles(report):
    return {(position, name): result for position, gpu in enumerate(report["gpus"])
            for name, result in gpu["checks"].items() if result["outcome"] in ("warning", "failed")}


@pytest.fixture(scope="module")
def instance_types(repository):
    """All of gpuboot's table, but for the K80 and the M60, whose drivers have ended."""
    table = (repository / "agent/catalog/gpu_types.c").read_text()
    names = re.findall(r'\{"([\w.-]+)", &models', table)
    assert {name.partition(".")[0] for name in names if not models.has_gpus(name)} == {"g3", "g3s", "p2"}
    return list(filter(models.has_gpus, names))


def test_every_instance_type_passes_clean_with_strict(rig, probe, instance_types):
    for name in instance_types:
        report = probe(rig(name), "--strict")
        assert (name, troubles(report), report["passes"], report["efas"]) == (name, {}, True, [])
        assert len(report["gpus"]) == models.describe(name)[1]


@pytest.mark.slow
def test_every_board_passes_the_deep_checks_with_strict(rig, probe, instance_types):
    for name in {str(models.describe(name)): name for name in instance_types}.values():
        report = probe(rig(name), "--strict", "--depth=deep")
        assert (name, troubles(report), report["passes"]) == (name, {}, True)
        assert {gpu["checks"]["host-copy"]["outcome"] for gpu in report["gpus"]} == {"passed"}


def test_what_a_vgpu_or_an_old_driver_does_not_answer_is_a_pass(rig, probe):
    for board, unanswered in ((lambda: rig("g6f.large"), {"ecc", "recovery", "sram", "slowdown", "wear"}),
                              (lambda: rig("p4d.24xlarge", driver="535.183.01"), {"recovery", "sram"})):
        report = probe(board(), "--strict")
        checks = report["gpus"][0]["checks"]
        assert report["passes"] and {checks[name]["outcome"] for name in unanswered} == {"unsupported"}


@pytest.mark.parametrize("case", [*QUICK, *DEEP])
def test_a_fault_gives_its_verdict_cause_and_fix_for_that_gpu_alone(rig, probe, case):
    instance_type, check, outcome, cause, fix = {**QUICK, **DEEP}[case]
    board = rig(instance_type, [f"{case.split()[0]}.1"])
    report = probe(board, "--depth", "deep" if case in DEEP else "quick")
    found = troubles(report)
    assert {position for position, _ in found} == {1}
    assert found[1, check]["outcome"] == outcome
    assert cause in found[1, check]["message"] and fix in found[1, check]["fix"]
    assert report["passes"] == report["gpus"][1]["healthy"] == (outcome == "warning")
    if case in QUICK:
        fault = probe(board, "--strict")["gpus"][1]["fault"]
        assert fault["message"].startswith("GPU 1 (0000:20:1e.0): ") and cause in fault["message"]
    else:
        assert probe(board, "--strict")["passes"]


def test_a_gpu_that_reaches_no_peer_is_named_by_the_others(rig, probe):
    found = troubles(probe(rig(P5, ["no-peers.5"])))
    assert found[5, "peers"]["message"] == "it cannot reach GPU 0, 1, 2, 3, 4, 6, 7 over NVLink"
    assert found[0, "peers"]["message"] == "it cannot reach GPU 5 over NVLink"


@pytest.mark.parametrize("fault", ["slowed-once", "cuda-fails-once"])
def test_a_passing_fault_is_no_verdict(rig, probe, fault):
    board = rig("g6.xlarge", [fault])
    assert probe(board, "--strict")["passes"] and not board.has(fault)


def test_links_that_sleep_are_up(rig, probe):
    report = probe(rig("p6-b200.48xlarge", ["links-asleep"]), "--strict")
    assert report["passes"] and report["gpus"][0]["checks"]["nvlink"]["message"] == "18 links are up"


def test_by_hand_a_gpu_that_a_pod_has_filled_has_not_failed(rig, probe):
    report = probe(rig("g4dn.xlarge", ["memory-full"]))
    assert report["passes"] and "out of memory" in troubles(report)[0, "kernel"]["message"]


def test_a_deep_check_that_cannot_run_only_warns(rig, probe):
    report = probe(rig("g4dn.xlarge", ["no-pinned-memory"]), "--depth=deep")
    assert report["passes"] and "out of memory" in troubles(report)[0, "host-copy"]["message"]


def test_the_kernels_log_counts_from_the_drivers_load_and_without_the_ignored(rig, probe):
    board = rig(SMALL)
    board.send_xid(0, 79)
    with open(board.folder / "boot/kmsg", "a") as log:
        log.write("4,3,3,-;NVRM: loading NVIDIA UNIX Open Kernel Module\n"
                  "12,4,4,-;NVRM: Xid (PCI:0000:40:1e): 79, written by a process\n")
    board.send_xid(1, 13)
    board.send_xid(2, 119)
    found = troubles(probe(board))
    assert list(found) == [(2, "xids")] and "fatal XID 119" in found[2, "xids"]["message"]
    assert probe(board, "--ignore-xid", "119")["passes"]


@pytest.mark.parametrize("fault, cause, fix", [
    ("efa-no-driver", "the driver efa has not taken it", "an AMI with the EFA driver"),
    ("efa-port-down", "its port is in the state '1: DOWN'", REPLACE),
    ("efa-no-verbs", "no device in /dev/infiniband", "ib_uverbs")])
def test_an_efas_fault_warns_and_fails_only_with_strict(rig, probe, fault, cause, fix):
    board = rig("g6e.48xlarge", [fault], efas=4)
    report = probe(board)
    assert report["passes"] and ["fault" in efa for efa in report["efas"]] == [False, False, False, True]
    assert cause in report["efas"][3]["fault"]["message"] and fix in report["efas"][3]["fault"]["fix"]
    assert not probe(board, "--strict")["passes"]


def test_by_hand_it_prints_what_it_has_measured_and_spares_a_busy_gpu(rig, gpuboot_path):
    board = rig("p3.8xlarge", ["busy.2"], efas=1)
    for chosen in ([], ["00000000:30:1E.0"]):
        refused = board.run(gpuboot_path, "gpu-probe", "--depth", "deep", *chosen)
        assert refused.returncode == 1 and "a process is using the GPU 0000:30:1e.0" in refused.stderr
    text = board.run(gpuboot_path, "gpu-probe", "--depth", "deep", "0000:10:1E.0", "0000:20:1e.0").stdout
    for words in ("right results from 80 of 80 multiprocessors", "25.0 GB/s to and from the host",
                  "250.0 GB/s to the next GPU", "4 links are up"):
        assert text.count(words) == 2, text
    assert "EFA: 1 are active" in text


def test_one_address_still_gives_that_gpus_json(rig, gpuboot_path):
    board = rig(SMALL)
    answer = json.loads(board.run(gpuboot_path, "gpu-probe", "0000:20:1e.0").stdout)
    assert (answer["driverVersion"], answer["gpus"][0]["uuid"]) == ("595.45.04", board.uuids[1])


@pytest.mark.parametrize("instance_type, faults, status, words", [
    ("p5.4xlarge", [], 0, "Nothing differs"), ("p3.8xlarge", [], 0, "Nothing differs"),
    ("g4dn.xlarge", ["narrow-pcie"], 3, "GPU 0: PCIe lanes: 4 here, 8 in the simulator"),
    ("g4dn.xlarge", ["stuck-bit"], 1, "FAILED   deep: GPU 0")])
def test_the_command_for_real_gpus_needs_no_root_and_says_what_differs(
        rig, gpuboot_path, repository, instance_type, faults, status, words):
    result = rig(instance_type, faults).run("setpriv", "--bounding-set=-all", "--inh-caps=-all",
                                            repository / "tests/real-gpu", gpuboot_path)
    assert result.returncode == status and words in result.stdout, result.stdout + result.stderr


def test_the_command_for_real_gpus_also_runs_the_watcher(rig, gpuboot_path, repository):
    result = rig("g4dn.xlarge", ["events-refused"]).run(repository / "tests/real-gpu", gpuboot_path)
    assert re.search("FAILED +watch: .*listen for its faults", result.stdout), result.stdout + result.stderr
