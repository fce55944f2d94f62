"""Pods whose images no document names, on a Ready node: with podPulls, and with the EKS settings."""
import functools
import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import image
from boot import wait_running
from common import GPUBOOT, hide_sha, interleave, print_table, sync_volume
from harness import Lab, cache, gpu_node
from harness.ami import CA_BUNDLE
from pulling import cri
from site_registry import PORT, SiteRegistry

CASES = ("unnamed", "unnamed-no-sha", "small", "crowd")
PULLERS = {"gpuboot": cri.SERVICE, "containerd": cri.CONTAINERD}
SMALL_PULLS = 21
SETTLING_S = 10


@contextmanager
def ready_node(lab, registry, puller, has_sha=True):
    node = lab.node(gpu_node(podPulls=puller))
    root = Path(tempfile.mkdtemp(dir=lab.folder))
    try:
        node.add_layer(cache.debian_layer(["time", "pigz"]))
        node.add_mount(root, "/var/lib/containerd", writable=True)
        # As many authorities as a real node has, since they take memory and time.
        node.write(CA_BUNDLE, node.read(CA_BUNDLE) + Path(CA_BUNDLE).read_text())
        registry.introduce(node)
        if not has_sha:
            hide_sha(node)
        node.boot().wait_status()
        node.wait_ready()
        node.pod().wait_running()
        sync_volume(root)
        yield node, root
        assert "through the CRI" not in node.journal("gpuboot-images")
    finally:
        node.destroy()
        shutil.rmtree(root)


def time_pod(lab, registry, puller, has_sha):
    with ready_node(lab, registry, puller, has_sha) as (node, root):
        start = time.monotonic()
        wait_running(node.pod(image=registry.reference()))
        running = time.monotonic()
        sync_volume(root)
        return {"Synced, s": time.monotonic() - start, "Running, s": running - start}


def time_small_pull(node, root, name, socket):
    start = time.monotonic()
    assert cri.call(node, socket, "PullImage", cri.pull_request(name)).status == 0
    returned = time.monotonic()
    sync_volume(root)
    figures = {"Synced, ms": (time.monotonic() - start) * 1000, "Returned, ms": (returned - start) * 1000}
    node.run("ctr -n k8s.io images list -q | grep -e ^sha256 -e /model | "
             "xargs ctr -n k8s.io images remove --sync")
    sync_volume(root)
    return figures


def service_memory_mb(node, field):
    status = node.output("cat /proc/$(systemctl show --value -p MainPID gpuboot-images)/status")
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def measure_crowd(lab, registry):
    with ready_node(lab, registry, "gpuboot") as (node, _):
        start = time.monotonic()
        pods = [node.pod(image=registry.reference(f"app-{number}")) for number in range(image.APP_COUNT)]
        for pod in pods:
            pod.wait_running(timeout=600)
        running = time.monotonic()
        time.sleep(SETTLING_S)
        return {"Peak, MB": service_memory_mb(node, "VmHWM"), "Idle, MB": service_memory_mb(node, "VmRSS"),
                "Running, s": running - start}


def run_case(lab, registry, case, rounds):
    if case == "crowd":
        results = interleave({"gpuboot": functools.partial(measure_crowd, lab, registry)}, rounds)
        print_table(f"{image.APP_COUNT} pods pulling at once", results, "Peak, MB")
    elif case == "small":
        with ready_node(lab, registry, "gpuboot") as (node, root):
            results = interleave({
                puller: functools.partial(time_small_pull, node, root, registry.reference("small"), socket)
                for puller, socket in PULLERS.items()}, SMALL_PULLS)
            print_table("A pull of 2 MB", results, "Synced, ms")
            time.sleep(SETTLING_S)
            # Nothing has pushed its libraries' pages out of memory, as the crowd's writes may.
            print(f"\nIdle, the service has {service_memory_mb(node, 'VmRSS'):.1f} MB resident, "
                  f"{service_memory_mb(node, 'RssAnon'):.1f} MB of them its own.")
    else:
        results = interleave({puller: functools.partial(time_pod, lab, registry, puller, case == "unnamed")
                              for puller in PULLERS}, rounds)
        print_table(f"From a pod's creation until it runs ({case})", results, "Synced, s")


def add_options(parser):
    parser.add_argument("--case", choices=CASES, action="append", help="repeatable; all by default")


def main(options):
    with Lab(GPUBOOT) as lab:
        plain, secure = SiteRegistry(lab), SiteRegistry(lab, tls=True, port=PORT + 1)
        for case in options.case or CASES:
            run_case(lab, plain if case.startswith("unnamed") else secure, case, options.rounds)
