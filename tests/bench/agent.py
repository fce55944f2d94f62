"""Benchmarks of the agent itself: the token and memory."""
import re
import statistics
import subprocess
import time

from common import GPUBOOT
from gpusim import READY_DRIVER, GpuSim
from harness import Lab, cache, gpu_node, imds

SLICED = {"sharing": {"mode": "time-slicing", "replicas": 5}}
# Runs in the node, and asks as the kubelet does: for a choice, and then for the device.
ALLOCATOR = """
import grpc, sys
def field(number, data): return bytes([number << 3 | 2, len(data)]) + data
with grpc.insecure_channel("unix:/var/lib/kubelet/device-plugins/gpuboot-gpu.sock") as channel:
    choose, allocate = (channel.unary_unary("/v1beta1.DevicePlugin/" + name)
                        for name in ("GetPreferredAllocation", "Allocate"))
    for number in range(int(sys.argv[1])):
        device = field(1, f"{sys.argv[2 + number % 4]}::{number % 5}".encode())
        assert b"gpuboot/gpu=" in allocate(choose(field(1, device + b"\\x18\\x01")))
"""


def show(name, samples, unit="ms", scale=1000):
    print(f"{name}: median {statistics.median(samples) * scale:.1f} {unit}, "
          f"most {max(samples) * scale:.1f} {unit}, of {len(samples)}", flush=True)


def token(lab, runs):
    """Both take the role's credentials from the lab's IMDS, as on a node."""
    node = lab.node(gpu_node(), gpuboot="present").boot()
    arguments = ["--cluster-name", "demo", "--region", "us-west-2"]
    commands = {"gpuboot token": [lab.gpuboot, "token", *arguments],
                "aws eks get-token": ["/usr/bin/aws", "eks", "get-token", *arguments]}
    environment = {"HOME": node.scratch, "AWS_EC2_METADATA_SERVICE_ENDPOINT": imds.ENDPOINT + "/"}
    times = {name: [] for name in commands}
    for _ in range(3 * runs):
        for name, argv in commands.items():
            with node.namespace.inside():
                start = time.perf_counter()
                output = subprocess.run(argv, env=environment, capture_output=True, check=True).stdout
                times[name].append(time.perf_counter() - start)
            assert b"k8s-aws-v1." in output
    for name, samples in times.items():
        show(name, samples)
    ours, theirs = map(statistics.median, times.values())
    print(f"gpuboot token is {theirs / ours:.0f} times as fast")
    node.destroy()


def resident_kb(node):
    """Of serve, and of its child that watches the GPUs."""
    pid = node.output("systemctl show --value -p MainPID gpuboot-serve")
    return [int(re.search(r"VmRSS:\s+(\d+)", node.read(f"/proc/{each}/status"))[1])
            for each in (pid, node.output(f"pgrep -P {pid} -f gpu-watch"))]


def memory(lab):
    node = lab.node(gpu_node(gpu=SLICED), instance_type="g4dn.12xlarge")
    node.add_layer(cache.debian_layer(["python3-grpcio"]))
    GpuSim(node, **READY_DRIVER)
    node.boot().wait_status()
    # Long enough for each of the looks that serve takes by the clock.
    time.sleep(25)
    sizes = [resident_kb(node)]
    for count in (10000, 10000):
        node.run(["python3", "-c", ALLOCATOR, count, *node.gpus.uuids[:4]])
        sizes.append(resident_kb(node))
    print("serve resident: {} kB idle, {} kB after 10,000 allocations, {} kB after 10,000 more".format(
        *(size[0] for size in sizes)))
    print(f"its child gpu-watch, with the simulated NVML: {sizes[-1][1]} kB")


def add_options(parser):
    parser.set_defaults(rounds=7)


def main(options):
    with Lab(GPUBOOT) as lab:
        token(lab, options.rounds)
        memory(lab)
