"""How soon the cluster learns that the gate has opened, or that a GPU has failed."""
import functools
import json
import time

from common import GPUBOOT, interleave, print_table
from gpusim import READY_DRIVER, GpuSim
from harness import Lab, dra, gpu_node, wait_until
from harness.pod import PODS

GATE = "/run/opened"
# The check ends, and with it the last hold on the gate, when the pipe is written to.
CHECK = {"name": "gate", "command": ["sh", "-c", f"mkfifo {GATE} && cat {GATE}"]}


def ms_to_schedule(node, pod):
    query = f"watch=true&resourceVersion=0&fieldSelector=metadata.name={pod.name}"
    with node.lab.api.send("GET", f"{PODS}?{query}") as connection:
        changes = map(json.loads, connection.getresponse())
        start = time.monotonic()
        node.path(GATE).write_text("open")
        next(each for each in changes if each["object"]["spec"].get("nodeName"))
        return 1000 * (time.monotonic() - start)


def ms_to_withdraw(node, plugin, fail):
    def offered():
        return len(dra.untainted(node)) if plugin == "dra" else node.allocatable()
    wait_until(lambda: offered() == 8, "the GPUs")
    start = time.monotonic()
    fail()
    wait_until(lambda: offered() == 0, "their withdrawal", interval=0.005)
    return 1000 * (time.monotonic() - start)


def run_once(lab, plugin):
    gpu = {"devicePlugin": plugin, "blockJoin": False, "health": {"withdraw": "node"}}
    node = lab.node(gpu_node(gpu=gpu, checks=[CHECK]), instance_type="p5.48xlarge")
    try:
        GpuSim(node, **READY_DRIVER)
        node.boot().wait_ready()
        pod = node.pod(claim=dra.claim()) if plugin == "dra" else node.pod(gpus=1)
        pod.wait_unschedulable()
        wait_until(lambda: node.exists(GATE), "the check")
        # The kubelet takes up to a second to register a driver, once for each boot.
        time.sleep(2)
        figures = {"Gate to scheduled, ms": ms_to_schedule(node, pod)}
        pod.wait_running()
        figures["XID to withdrawn, ms"] = ms_to_withdraw(node, plugin, lambda: node.gpus.send_xid(2, 79))
        node.write("/etc/gpuboot/config.d/ignore.yaml", gpu_node(gpu={"health": {"ignoreXids": [79]}}))
        node.run("gpuboot init")
        figures["Link down to withdrawn, ms"] = ms_to_withdraw(
            node, plugin, lambda: node.gpus.switch_on("link-down.2"))
        return figures
    finally:
        node.destroy()


def add_options(parser):
    parser.set_defaults(rounds=7)
    parser.add_argument("--gates", action="store_true", help="turn DRA's alpha gates on")


def main(options):
    with Lab(GPUBOOT, dra.ALPHA_GATES if options.gates else []) as lab:
        dra.apply_classes(lab)
        results = interleave({plugin: functools.partial(run_once, lab, plugin)
                              for plugin in ("builtin", "dra")}, options.rounds)
    print_table("From the node to the cluster", results, "Gate to scheduled, ms")
