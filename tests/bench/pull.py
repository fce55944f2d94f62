"""The pull: gpuboot against containerd, each timed until its data is on the disk."""
import functools
import os
import shutil
import struct
import subprocess
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import floor
import slow_disk
from common import GPUBOOT, interleave, machine_cpu_s, print_table, sync_volume
from harness import Lab, cache
from site_registry import LIMIT, SiteRegistry

CASES = {
    "limited": "50 MB/s a connection",
    "tls": "50 MB/s a connection, over TLS",
    "free": "No limit",
    "gp3": "50 MB/s a connection, and a disk of 125 MB/s",
    "large": "50 MB/s a connection, and an image ten times as large",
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
""" + REGISTRY
TUNING = {"connections": 16, "range_size": 8 << 20}


def cri_pull(name):
    """curl as the kubelet's stand-in: its arguments, and a PullImageRequest for its input."""
    spec = b"\n" + bytes([len(name)]) + name.encode()
    request = b"\n" + bytes([len(spec)]) + spec
    return ["curl", "--silent", "--http2-prior-knowledge", "--unix-socket",
            "/run/containerd/containerd.sock", "--header", "content-type: application/grpc",
            "--data-binary", "@-", "http://localhost/runtime.v1.ImageService/PullImage"
            ], struct.pack("!BI", 0, len(request)) + request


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


def time_pull(node, root, name, command):
    argv, request = command(name)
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

    assert name in node.images() and "through the CRI" not in log, log
    user, system, resident_kib = map(float, node.read("/run/usage").split())
    figures = {"Synced, s": synced - start, "Returned, s": returned - start,
               "CPU, s": user + system + cpu_of_containerd(node) - cpu_before,
               "Machine's CPU, s": machine_after - machine_before,
               "Written, GB": (bytes_written(root) - written_before) / 1e9}
    return {**figures, "Resident, MB": resident_kib * 1024 / 1e6} if command is own_pull else figures


def run_once(lab, registry, volume, name, command, config, packages):
    node = lab.node("", gpuboot="present")
    root = Path(tempfile.mkdtemp(dir=volume))
    try:
        node.add_layer(cache.debian_layer(["time", *packages]))
        node.add_mount(root, "/var/lib/containerd", writable=True)
        node.write("/etc/containerd/config.toml", f"version = 3\n{config}")
        registry.introduce(node)
        node.boot().run("until systemctl start containerd; do sleep .05; done")
        return time_pull(node, root, name, command)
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


def run_case(case, options):
    contenders = {"gpuboot": (own_pull, EKS, [])}
    if case != "large" and not options.alone:
        contenders["containerd, tuned"] = (cri_pull, TUNED.format(**vars(options)), ["isal"])
        contenders["containerd, EKS settings"] = (cri_pull, EKS, ["pigz"])
    with Lab(GPUBOOT) as lab:
        registry = SiteRegistry(lab, rate=0 if case == "free" else LIMIT, tls=case == "tls")
        name = registry.reference("10x" if case == "large" else "1x")
        with slow_disk.gp3_volume(lab) if case == "gp3" else nullcontext(lab.folder) as volume:
            results = interleave({
                label: functools.partial(run_once, lab, registry, volume, name, *how)
                for label, how in contenders.items()}, 1 if case == "large" else options.rounds)
        print_table(CASES[case], results, "Synced, s")
        if case == "limited" and not options.no_floor:
            floor.report(lab.folder, results["gpuboot"])


def main(options):
    for case in options.case or CASES:
        run_case(case, options)
