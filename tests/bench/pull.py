"""The pull: gpuboot against containerd, each timed until its data is on the disk."""
import functools
import math
import os
import shutil
import subprocess
import tempfile
import time
from collections import namedtuple
from contextlib import nullcontext
from pathlib import Path

import floor
import slow_disk
from common import GPUBOOT, NO_SHA, hide_sha, interleave, machine_cpu_s, print_table, sync_volume
from harness import Lab, cache, upstream
from pulling.cri import CONTAINERD, curl_call, pull_request
from site_registry import SiteRegistry

Case = namedtuple("Case", "title registry has_sha has_peers", defaults=[{}, True, True])
CASES = {
    "limited": Case("50 MB/s a connection"),
    "no-sha": Case("50 MB/s a connection, and a CPU without SHA extensions", has_sha=False),
    "tls": Case("50 MB/s a connection, over TLS", {"tls": True}),
    "free": Case("No limit", {"rate": 0}),
    "latency": Case("50 MB/s a connection, and 30 ms of latency", {"trouble": "latency"}),
    "straggler": Case("50 MB/s a connection, and one at 160 KiB/s", {"trouble": "straggler"},
                      has_peers=False),
    "throttle": Case("50 MB/s a connection, and 4 downloads at once", {"trouble": "throttle"}),
    "gp3": Case("50 MB/s a connection, and a disk of 125 MB/s"),
    "large": Case("50 MB/s a connection, and an image ten times as large", has_peers=False),
}
REGISTRY = """
[plugins."io.containerd.cri.v1.images".registry]
config_path = "/etc/containerd/certs.d"
"""
EKS = """
[plugins."io.containerd.cri.v1.images"]
discard_unpacked_layers = true
""" + REGISTRY
TUNED = """
[plugins."io.containerd.transfer.v1.local"]
config_path = "/etc/containerd/certs.d"
max_concurrent_downloads = {connections}
concurrent_layer_fetch_buffer = {range_size}
{unpacks}
""" + REGISTRY
TUNING = {"connections": 16, "range_size": 8 << 20}


def cri_pull(name):
    return curl_call(CONTAINERD, "PullImage", pull_request(name))


def own_pull(name):
    return ["gpuboot", "pull", name], b""


def bytes_written(folder):
    device = os.stat(folder).st_dev
    fields = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat").read_text().split()
    return int(fields[6]) * 512


def cpu_of_containerd(node):
    """With that of the decompressors that it has run."""
    fields = node.output("cat /proc/$(systemctl show --value -p MainPID containerd)/stat").split()
    return sum(map(int, fields[13:17])) / os.sysconf("SC_CLK_TCK")


def time_pull(node, root, name, command, variables):
    argv, request = command(name)
    argv = ["env", *(f"{key}={value}" for key, value in variables.items()), *argv]
    sync_volume(root)
    cpu_before, written_before = cpu_of_containerd(node), bytes_written(root)
    machine_before, start = machine_cpu_s(), time.monotonic()
    # GNU time, since a child of this process would count this process's memory as its own.
    process = node.start(["/usr/bin/time", "--format=%U %S %M", "--output=/run/usage", *argv],
                         text=False, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                         stderr=subprocess.STDOUT)
    log = process.communicate(request)[0].decode(errors="replace")
    returned = time.monotonic()
    sync_volume(root)
    synced, machine_after = time.monotonic(), machine_cpu_s()

    if command is cri_pull and name not in node.images() and "429" in node.journal("containerd"):
        return {"Synced, s": math.inf}
    assert name in node.images() and "through the CRI" not in log, log
    user, system, resident_kib = map(float, node.read("/run/usage").split())
    figures = {"Synced, s": synced - start, "Returned, s": returned - start,
               "CPU, s": user + system + cpu_of_containerd(node) - cpu_before,
               "Machine's CPU, s": machine_after - machine_before,
               "Written, GB": (bytes_written(root) - written_before) / 1e9}
    return {**figures, "Resident, MB": resident_kib * 1024 / 1e6} if command is own_pull else figures


def run_once(lab, registry, volume, name, case, command, config, packages, containerd="2"):
    node = lab.node("", gpuboot="present", containerd=containerd)
    root = Path(tempfile.mkdtemp(dir=volume))
    try:
        node.add_layer(cache.debian_layer(["time", *packages]))
        node.add_mount(root, "/var/lib/containerd", writable=True)
        node.write("/etc/containerd/config.toml", f"version = 3\n{config}")
        registry.introduce(node)
        if not case.has_sha:
            hide_sha(node)
        node.boot().run("until systemctl start containerd; do sleep .05; done")
        figures = time_pull(node, root, name, command, {} if case.has_sha else NO_SHA)
        refusals = registry.end_run()
        return {**figures, "Refused": refusals} if case is CASES["throttle"] else figures
    finally:
        node.destroy()
        shutil.rmtree(root)


def add_options(parser):
    parser.add_argument("--case", choices=CASES, action="append", help="repeatable; all by default")
    parser.add_argument("--alone", action="store_true", help="leave containerd's own pulls out")
    parser.add_argument("--no-floor", action="store_true", help="do not measure the CPU floor")
    parser.add_argument("--connections", type=int, default=TUNING["connections"],
                        help="for the tuned containerd")
    parser.add_argument("--range-size", type=int, default=TUNING["range_size"], help="likewise")


def tuned_peer(options):
    """The newest containerd at hand. From 2.3 on it can unpack several layers at once."""
    try:
        upstream.path("containerd")
    except upstream.Absent:
        return {"containerd 2.1, tuned": (cri_pull, TUNED.format(**vars(options), unpacks=""), ["isal"])}
    config = TUNED.format(**vars(options), unpacks="max_concurrent_unpacks = 6")
    return {"containerd 2.3, tuned": (cri_pull, config, ["isal"], "upstream")}


def run_case(key, options):
    case = CASES[key]
    contenders = {"gpuboot": (own_pull, EKS, [])}
    if case.has_peers and not options.alone:
        contenders.update(tuned_peer(options))
        contenders["containerd, EKS settings"] = (cri_pull, EKS, ["pigz"])
    with Lab(GPUBOOT) as lab:
        registry = SiteRegistry(lab, **case.registry)
        name = registry.reference("10x" if key == "large" else "1x")
        with slow_disk.gp3_volume(lab) if key == "gp3" else nullcontext(lab.folder) as volume:
            runs = {label: functools.partial(run_once, lab, registry, volume, name, case, *how)
                    for label, how in contenders.items()}
            if key == "straggler":
                runs["gpuboot, with none"] = functools.partial(
                    run_once, lab, SiteRegistry(lab, port=registry.port + 1), volume, name, case,
                    *contenders["gpuboot"])
            results = interleave(runs, 1 if key == "large" else options.rounds)
        print_table(case.title, results, "Synced, s")
        if key == "limited" and not options.no_floor:
            floor.report(lab.folder, results["gpuboot"])


def main(options):
    for case in options.case or CASES:
        run_case(case, options)
