"""The boot: from a node's start until a GPU pod runs on it, with gpuboot and without."""
import functools
import json
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import baselines
from common import GPUBOOT, interleave, machine_cpu_s, print_table, sync_volume
from gpusim import READY_DRIVER, GpuSim
from harness import Lab, gpu_node, mime, upstream
from harness.pod import PODS
from harness.registry import BUSYBOX
from harness.waiting import TIMEOUT_S
from image import MB
from site_registry import LIMIT, SiteRegistry

# An EKS image comes with the sandbox image in containerd's store.
IMPORT_SANDBOX = """
containerd 2>/dev/null &
until ctr -n k8s.io images import /etc/eks/pause.tar; do sleep .05; done
kill $!; wait"""

REAL_TOOLKIT = Path(os.environ.get(upstream.VARIABLE, ""), "nvidia-ctk")
# The stand-in's hooks are in Python, and start more slowly.
TOOLKIT = {"toolkit": "upstream"} if REAL_TOOLKIT.exists() else {}


def gpuboot_node(lab, image, executable=None, **spec):
    document = gpu_node(cluster=lab.cluster.details(), gpu={}, images=[image] if image else [], **spec)
    node = lab.node(mime(document), gpuboot="present", nodeadm_units=True, cloud_final="before-multi-user")
    GpuSim(node, **READY_DRIVER | TOOLKIT)
    if executable:
        node.write("/usr/bin/gpuboot", executable.read_bytes(), 0o755)
    node.bake(["gpuboot", "install", "--root", "/"])
    return node


def wait_running(pod):
    """By a watch, since polling would take CPU time from the node."""
    query = f"watch=true&resourceVersion=0&fieldSelector=metadata.name={pod.name}"
    with pod.lab.api.send("GET", f"{PODS}?{query}", timeout=TIMEOUT_S) as connection:
        statuses = (json.loads(line)["object"]["status"] for line in connection.getresponse())
        status = next(each for each in statuses if each["phase"] != "Pending")
    assert status["phase"] == "Running", status


def unit_time_ms(node, unit, event):
    return int(node.output(f"systemctl show --value -p {event}TimestampMonotonic {unit}")) / 1000


def own_share_ms(node):
    """All from gpuboot's start to its end, but for containerd's start and the pull."""
    steps = {step["name"]: step for step in node.wait_status()["steps"]}
    start_ms = unit_time_ms(node, "gpuboot", "ExecMainStart")
    containerd_ms = (unit_time_ms(node, "containerd", "ActiveEnter")
                     - unit_time_ms(node, "containerd", "InactiveExit"))
    return {"Pull, s": (steps["images"]["endMs"] - steps["images"]["startMs"]) / 1000,
            "Own, before, ms": steps["images"]["startMs"] - start_ms - containerd_ms,
            "Own, after, ms": steps["ready"]["endMs"] - steps["images"]["endMs"]}


def gpuboot_figures(node):
    steps = {step["name"]: step for step in node.wait_status()["steps"]}
    start_ms = steps["config"]["startMs"]
    figures = {"To the kubelet, ms": steps["kubelet"]["startMs"] - start_ms,
               "To the offer, ms": steps["ready"]["endMs"] - start_ms}
    figures |= {f"Step {name}, ms": steps[name]["endMs"] - steps[name]["startMs"]
                for name in ("gpus", "container") if name in steps}
    return figures | own_share_ms(node) if steps["images"]["state"] == "done" else figures


@contextmanager
def prepared(node, registry, verbose):
    """Makes the node ready for its first boot, and destroys it afterwards."""
    try:
        registry.introduce(node)
        node.bake(["sh", "-c", IMPORT_SANDBOX])
        yield node
    finally:
        if verbose and node.pid:
            print(node.journal(), file=sys.stderr)
        node.destroy()


def run_once(lab, registry, make_node, options):
    image = None if options.no_images else registry.reference()
    with prepared(make_node(lab, image), registry, options.journal) as node:
        pod = node.pod(gpus=1, image=image or BUSYBOX)
        sync_volume(node.folder)
        cpu_before, start = machine_cpu_s(), time.monotonic()
        node.boot()
        wait_running(pod)
        running = time.monotonic()
        sync_volume(node.folder)
        figures = {"Synced, s": time.monotonic() - start, "Running, s": running - start,
                   "Machine's CPU, s": machine_cpu_s() - cpu_before}
        return figures | gpuboot_figures(node) if node.timeline() else figures


CONTENDERS = {"gpuboot": gpuboot_node, "seed": baselines.seed_node, "usual": baselines.usual_node}


def add_options(parser):
    parser.add_argument("--only", choices=CONTENDERS, action="append", help="repeatable")
    parser.add_argument("--journal", action="store_true", help="print each node's journal")
    parser.add_argument("--against", type=Path, metavar="EXECUTABLE",
                        help="compare with another build of gpuboot, and not with the baselines")
    parser.add_argument("--rate", type=int, default=LIMIT // MB, metavar="MB",
                        help="what the registry sends in a second on one connection")
    parser.add_argument("--no-images", action="store_true",
                        help="boot gpuboot with nothing to pull, so that the checks hide behind nothing")


def main(options):
    chosen = options.only or (["gpuboot"] if options.against or options.no_images else CONTENDERS)
    contenders = {name: CONTENDERS[name] for name in chosen}
    if options.against:
        contenders["other build"] = functools.partial(gpuboot_node, executable=options.against)
    with Lab(GPUBOOT) as lab:
        registry = SiteRegistry(lab, options.rate * MB)
        baselines.deploy_device_plugin(lab)
        results = interleave({name: functools.partial(run_once, lab, registry, make_node, options)
                              for name, make_node in contenders.items()}, options.rounds)
    print_table("From the node's start to a running GPU pod", results, "Synced, s")
