"""The demo itself, once tests/lab/demo has set the machine up."""
import argparse
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from gpusim import READY_DRIVER, GpuSim, has_gpus, serve_nvidia
from harness import Lab, ami, cache, dra, node_config, rehearsal, wait_until
from harness.machine import ENVIRONMENT
from stores.invented import invent_models

EXAMPLE = Path(__file__).resolve().parents[2] / "cloud-init/example.yaml"
BOOT_TIMEOUT_S = 900
WHAT_IS_REAL = """\
Real:      etcd, the API server, the scheduler, the controller manager, the kubelet, containerd,
           runc, CNI, the registry, systemd, cloud-init and apt.
Simulated: AWS, nodeadm, and the GPU with NVIDIA's driver, toolkit and repositories. Every image is a
           small stand-in with busybox in it, and every model a few small files. Nothing in the lab
           has a route out."""


def say(*lines):
    print(*lines, sep="\n", flush=True)


def heading(text):
    say("", f"== {text}")


def parse_arguments():
    parser = argparse.ArgumentParser("tests/lab/demo")
    parser.add_argument("--gpuboot", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--instance-type", metavar="T")
    parser.add_argument("--ami", choices=["archive", "trees", "none"])
    parser.add_argument("--run", metavar="COMMAND")
    parser.add_argument("user_data", nargs="?", default=EXAMPLE, metavar="USERDATA")
    arguments = parser.parse_args()
    try:
        arguments.user_data = (sys.stdin.buffer.read() if arguments.user_data == "-"
                               else Path(arguments.user_data).read_bytes())
    except OSError as error:
        parser.error(f"cannot read {error.filename}: {error.strerror}")
    if arguments.instance_type is None:
        arguments.instance_type = rehearsal.first_instance_type(arguments.user_data) or "g4dn.xlarge"
    if not re.fullmatch(r"[a-z0-9-]+\.[a-z0-9-]+", arguments.instance_type):
        parser.error(f"'{arguments.instance_type}' is not an instance type such as g4dn.xlarge")
    return arguments


def invent_images(lab):
    """Any tag that is asked for comes to exist."""
    invented = set()

    def answer(request):
        wanted = re.fullmatch(r"/v2/(.+)/manifests/([^:]+)", request.path)
        name = wanted and f"{request.host.removeprefix('registry-1.')}/{wanted[1]}:{wanted[2]}"
        if name and name not in invented:
            lab.registry.add(name)
            invented.add(name)
        lab.registry.answer(request)
    lab.web.route("*", answer, "/v2/")


def add_gpus(node, layout, spec, is_stock):
    if not layout and not has_gpus(node.instance_type):
        return
    installs = "gpu" in spec and '"source": "none"' not in json.dumps(spec["gpu"])
    layout = layout or ("trees" if is_stock else "none" if installs else "archive")
    GpuSim(node, **({} if layout == "none" else {**READY_DRIVER, "ami": layout}))


def make_node(lab, arguments):
    user_data, tarball_url = rehearsal.supply_tarball(lab, rehearsal.for_the_lab(lab, arguments.user_data))
    report = subprocess.run([lab.gpuboot, "check", "--json", "-"], input=user_data, text=True,
                            capture_output=True).stdout
    spec = json.loads(report)["config"]["spec"]
    cluster = spec.get("cluster", {})
    stock = {"gpuboot": "absent", "nodeadm_units": True, "cloud_final": "before-multi-user"}
    node = lab.node(user_data, instance_type=arguments.instance_type, **(stock if tarball_url else {}))
    if tarball_url and tarball_url.startswith("s3://"):
        ami.add_aws_cli(node)
    node.cluster_name = cluster.get("name")
    if spec.get("featureGates", {}).get("InstanceIdNodeName"):
        node.name = node.instance_id
    for flag in spec["kubelet"].get("flags", []):
        node.name = flag.partition("--hostname-override=")[2] or node.name
    # For values that are encoded or built by a script, and so could not be replaced in the text.
    if json.loads(report)["valid"] and (given := {"apiServerEndpoint", "certificateAuthority"}
                                        & set(cluster)):
        node.write("/etc/gpuboot/config.d/01-lab-cluster.yaml",
                   node_config(cluster={key: lab.cluster.details()[key] for key in given}))
    add_gpus(node, arguments.ami, spec, is_stock=bool(tarball_url))
    return node, spec


def follow_boot(node):
    """Shows the boot's log as it comes, and says whether it went well."""
    shown = 0

    def has_ended():
        nonlocal shown
        state = "failed" if "gpuboot: FAILED install" in node.console() else node.timeline().get("state")
        ended = state in ("ready", "failed") and (
            not node.has_cloud_init or node.cloud_init_has_ended())
        lines = node.output("journalctl -b -q -o short-monotonic --no-hostname "
                            "-t gpuboot -t cloud-init").splitlines()
        for line in lines[shown:]:
            say(re.sub(r"\[\d+\]:", ":", line, count=1)[:300])
        shown = len(lines)
        return ended and state
    try:
        return wait_until(has_ended, "the boot", BOOT_TIMEOUT_S, interval=0.3) == "ready"
    except TimeoutError as error:
        say(str(error))
        return False


def show_node(node):
    found = node.wait_ready()
    capacity = found["status"]["capacity"]
    heading("The Node")
    say(node.lab.kubectl("get", "nodes").rstrip(), "",
        *(f"label      {key}={value}" for key, value in found["metadata"]["labels"].items()
          if "kubernetes.io/" not in key and not key.startswith("nvidia.com/cuda.")),
        *(f"taint      {taint}" for taint in node.taints()),
        *(f"capacity   {name}: {count}" for name, count in capacity.items()
          if name == "pods" or name.startswith("nvidia.com/")),
        *(f"condition  {each['type']}={each['status']}: {each['message']}"
          for each in found["status"]["conditions"] if each["type"] in ("Ready", "GpuNodeReady")),
        *(f"image      {name}" for name in node.images() if "sha256:" not in name))
    loaded = hasattr(node, "gpus") and node.gpus.loaded()
    say(f"driver     {loaded[0]}, {loaded[1]} modules" if loaded else "driver     none",
        *(f"service    {name}" for name in (sorted(node.gpus.daemons()) if loaded else [])))


def gpu_requests(node, spec):
    """How many GPU pods the node holds, and how a pod asks for one."""
    if spec.get("gpu", {}).get("devicePlugin") == "dra":
        dra.apply_classes(node.lab)
        devices = list(dra.devices(node).values())
        count = sum(int(each["capacity"].get("shares", {"value": 1})["value"]) for each in devices)
        return count, devices and {"claim": dra.claim(kind=devices[0]["attributes"]["type"]["string"])}
    return next(((int(count), {"gpus": 1, "resource": name})
                 for name, count in node.object()["status"]["allocatable"].items()
                 if name.startswith("nvidia.com/")), (0, None))


def show_pods(node, spec):
    """A GPU pod for each share, and one too many; or else one plain pod."""
    image = {"image": spec["images"][0]["name"]} if spec["images"] else {}
    count, request = gpu_requests(node, spec)
    heading("Pods")
    pods = [node.pod(f"gpu-{number + 1}", **request, **image)
            for number in range(min(count, 4))] or [node.pod("plain", **image)]
    for pod in pods:
        pod.wait_running()
    if 0 < count <= 4:
        node.pod(f"gpu-{count + 1}", **request, **image).wait_unschedulable()
    kinds = "pods,resourceslices,resourceclaims" if count and "claim" in request else "pods"
    say(node.lab.kubectl("get", kinds).rstrip(), "",
        f"In {pods[0].name}, pids.max is {pods[0].pids_limit()}")
    if count:
        files = pods[0].exec("ls -d /dev/nvidia* $NVIDIA_CTK_LIBCUDA_DIR/libcuda*")
        say(f"and there are {' '.join(files.split())}")
        for model in spec.get("models", []):
            if (path := model.get("mountPath", f"/models/{model['name']}")) != "none":
                files = pods[0].exec(f"ls {shlex.quote(path)}").split()
                say(f"{path} has {' '.join(files) or 'nothing yet'}")


def run_command(node, command):
    lab = node.lab
    programs = lab.folder / "bin"
    programs.mkdir()
    (programs / "kubectl").symlink_to(cache.kubernetes("kubectl"))
    enter = ["env", "-i", *(f"{name}={value}" for name, value in ENVIRONMENT.items()),
             *node.entering([])]
    (programs / "on-node").write_text(f'#!/bin/sh\nexec {shlex.join(enter)} "$@"\n')
    (programs / "on-node").chmod(0o755)
    environment = {name: value for name, value in os.environ.items()
                   if not name.lower().endswith("_proxy")}
    with lab.network.inside():
        status = subprocess.run(["bash", "-c", command], env={
            **environment, "PATH": f"{programs}:{os.environ['PATH']}",
            "KUBECONFIG": lab.cluster.kubeconfig, "KUBECACHEDIR": lab.folder / "kubectl"}).returncode
    return status if status >= 0 else 128 - status


def demonstrate(lab, arguments):
    serve_nvidia(lab)
    invent_images(lab)
    node, spec = make_node(lab, arguments)
    invent_models(lab, spec.get("models", []))
    heading(f"Booting a simulated {arguments.instance_type}")
    is_ready = follow_boot(node.boot())
    heading("The timeline")
    say("\n\n".join(node.run("gpuboot status", check=False).stdout.split("\n\n")[:2]))
    status = 0
    if is_ready:
        show_node(node)
    if arguments.run is not None:
        heading("Your command")
        status = run_command(node, arguments.run)
    elif is_ready:
        show_pods(node, spec)
    if not is_ready:
        heading("The boot has failed. The node's console")
        say(node.console())
    return status if is_ready else 1


def interrupt(number, _):
    """Once only, so that the clean-up can finish."""
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.SIG_IGN)
    print("\nCleaning up", file=sys.stderr)
    sys.exit(128 + number)


def main():
    arguments = parse_arguments()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, interrupt)
    say(WHAT_IS_REAL)
    heading("Starting the lab (the first run also downloads it, which takes a few minutes)")
    # As a cluster has them from Kubernetes 1.36 on.
    gates = dra.ALPHA_GATES if re.search(rb"devicePlugin\W+dra", arguments.user_data) else []
    with Lab(arguments.gpuboot, gates) as lab:
        return demonstrate(lab, arguments)


if __name__ == "__main__":
    sys.exit(main())
