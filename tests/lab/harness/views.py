"""What `status`, `doctor`, the metrics and the Node's condition each say of a node."""
import json
import re
from collections import namedtuple

from .waiting import TIMEOUT_S, wait_until

# `doctor` gives findings and no reason.
View = namedtuple("View", "is_ready reason text")


def of_status(node):
    result = node.run("gpuboot status --json", check=False)
    status = json.loads(result.stdout)
    assert (result.returncode == 0) == (status["state"] == "ready")
    return View(result.returncode == 0, status["reason"], status["message"])


def of_doctor(node):
    result = node.run("gpuboot doctor --json", check=False)
    errors = [f"{each['code']}: {each['message']}" for each in json.loads(result.stdout)["diagnostics"]
              if each["severity"] == "error"]
    assert (result.returncode == 0) == (not errors)
    return View(not errors, None, "\n".join(errors))


def of_metrics(node):
    text = node.run("cat /run/gpuboot/gpuboot.prom", check=False).stdout
    line = re.search(r'^gpuboot_ready\{reason="(\w+)"\} ([01])$', text, re.M)
    return View(line[2] == "1", line[1], line[0]) if line else View(None, "absent", text)


def of_condition(node):
    condition = node.condition("GpuNodeReady")
    return View(condition["status"] == "True", condition["reason"], condition["message"])


def agreed(node, seen):
    """The condition's view if the other three are the same. Leaves those that it has read in seen."""
    seen.clear()
    seen["condition"] = first = of_condition(node)
    for name, read in (("metrics", of_metrics), ("status", of_status), ("doctor", of_doctor)):
        seen[name] = view = read(node)
        if view.is_ready != first.is_ready or view.reason not in (None, first.reason):
            return None
    return first


def wait_agreed(node, accepts, timeout=TIMEOUT_S):
    """Waits until all four say the same, and something that `accepts` takes. Gives each one's view."""
    seen = {}
    try:
        wait_until(lambda: (view := agreed(node, seen)) and accepts(view), timeout=timeout, interval=0.3)
    except TimeoutError:
        raise TimeoutError(f"after {timeout} s the views are {seen}") from None
    return seen


def wait_reason(node, reason, timeout=TIMEOUT_S):
    return wait_agreed(node, lambda view: view.reason == reason, timeout)
