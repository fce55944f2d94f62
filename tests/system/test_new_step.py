"""The step that docs/contributing.md adds, built into a copy of the source and booted."""
import json
import os
import re
import shutil

import pytest

from gpusim import READY_DRIVER
from harness import cache, gpu_node, wait_until

pytestmark = pytest.mark.slow

MARKER = "/srv/data/is-in"
PLACE = re.compile(r"/\* (?:In (?P<edited>\S+), above (?P<anchor>.+)|(?P<new>\S+)) \*/")


def apply_example(page, tree):
    """Each block's first line says where it goes. Gives the files that it has touched."""
    touched = []
    for heading, code in re.findall(r"(?ms)^```c\n(.*?)\n(.*?)^```$", page):
        place = PLACE.fullmatch(heading)
        touched.append(place["new"] or place["edited"])
        path = tree / touched[-1]
        if place["new"]:
            assert not path.exists()
            path.write_text(code)
            continue
        lines = path.read_text().splitlines(keepends=True)
        at, = (at for at, line in enumerate(lines) if line.lstrip().startswith(place["anchor"]))
        path.write_text("".join([*lines[:at], code, *lines[at:]]))
    return touched


@pytest.fixture(scope="module")
def program(repository, tmp_path_factory):
    tree = tmp_path_factory.mktemp("new-step")
    for name in ("agent", "cloud-init", "docs", "templates", "tests", "units"):
        shutil.copytree(repository / name, tree / name)
    for name in ("CMakeLists.txt", "LICENSE", "README.md"):
        shutil.copy(repository / name, tree)
    assert apply_example((repository / "docs/contributing.md").read_text(), tree) == [
        "agent/config/fields.c", "agent/boot/step_table.h", "agent/boot/step_marker.c"]
    cache.run("/usr/bin/python3", tree / "tests/layers.py", tree / "agent")
    cache.run("cmake", "-S", tree, "-B", tree / "build", "-GNinja", "-DCMAKE_BUILD_TYPE=Debug")
    cache.run("cmake", "--build", tree / "build", "--parallel", os.cpu_count())
    return tree / "build/gpuboot"


@pytest.fixture
def node_with(new_node, program):
    def make(**spec):
        node = new_node(gpu_node(gpu={}, **spec), gpus=READY_DRIVER)
        node.copy(program, "/usr/bin/gpuboot")
        return node
    return make


def wait_withheld(node, reason, code):
    """Gives the message, once every view has the reason."""
    wait_until(lambda: (node.condition("GpuNodeReady") or {}).get("reason") == reason, reason)
    condition = node.condition("GpuNodeReady")
    assert (condition["status"], node.allocatable()) == ("False", 0)
    assert (node.status()["reason"], node.status()["message"]) == (reason, condition["message"])
    assert f'gpuboot_ready{{reason="{reason}"}} 0' in node.read("/run/gpuboot/gpuboot.prom")
    findings = json.loads(node.run("gpuboot doctor --json", check=False).stdout)["diagnostics"]
    assert code in [finding["code"] for finding in findings]
    return condition["message"]


def test_the_gpus_are_withheld_with_the_steps_reason_and_then_offered(node_with):
    node = node_with(waitForFile=MARKER).boot()
    node.wait_ready()
    node.wait_step("gpus")
    assert wait_withheld(node, "WaitingForFile", "not-finished") == f"Waiting for {MARKER}"

    node.run(["touch", MARKER])
    assert node.wait_status()["reason"] == "Ready"
    node.wait_allocatable(1)
    assert node.pod(gpus=1).wait_running().exec("ls /dev/nvidia0")


def test_its_failure_has_its_own_reason_and_reaches_the_console(node_with):
    node = node_with(waitForFile=MARKER)
    node.write(os.path.dirname(MARKER), "a file, where the step needs a directory")
    assert "create that file" in node.boot().wait_failure("marker")
    node.wait_step("kubelet")
    node.wait_ready()
    assert "create that file" in wait_withheld(node, "FileMissing", "marker-failed")


def test_without_its_field_the_step_is_skipped(node_with):
    node = node_with().boot()
    assert {step["name"]: step["state"] for step in node.wait_status()["steps"]}["marker"] == "skipped"
    node.wait_allocatable(1)
