"""Makes a node's disk look like an EKS machine image."""
import functools
import re
import secrets
import shutil
from pathlib import Path

from . import cache, imds, upstream
from .images import Image
from .network import LAB_ADDRESS
from .userdata import node_config, unwrap

FILES = Path(__file__).resolve().parent.parent / "ami"
PAUSE_IMAGE = "localhost/kubernetes/pause:latest"
CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
LAB_CONFIG = "/etc/gpuboot/config.d/00-lab.yaml"
UNITS = "/etc/systemd/system"

# The first line would reach outside the node; the rest only cost time.
MASKED_UNITS = """
    systemd-sysctl.service systemd-modules-load.service systemd-binfmt.service modprobe@.service
    console-getty.service getty-static.service systemd-logind.service e2scrub_reap.service
    systemd-journal-catalog-update.service ldconfig.service timers.target""".split()


@functools.cache
def version_of(program):
    return re.search(r"\d+\.\d+\.\d+", cache.run(program, "--version"))[0]


def make_programs_layer(folder, gpuboot):
    """What all of one lab's nodes share. gpuboot is copied, so that a rebuild disturbs no node."""
    for name in ("usr/bin", "usr/lib/gpuboot", "etc/eks"):
        (folder / name).mkdir(parents=True)
    shutil.copy(cache.kubernetes("kubelet"), folder / "usr/bin/kubelet")
    shutil.copy(gpuboot, folder / "usr/bin/gpuboot")
    for library in map(Path, re.findall(r"=> (/\S+)", cache.run("ldd", gpuboot))):
        if not any(cache.rootfs().glob(f"usr/lib/*/{library.name}")):
            shutil.copy(library, folder / "usr/lib/gpuboot")
    (folder / "etc/eks/pause.tar").write_bytes(Image(PAUSE_IMAGE).archive())
    (folder / "etc/eks/kubelet-version.txt").write_text(
        f"Kubernetes v{version_of(cache.kubernetes('kubelet'))}\n")


def add_base(node):
    containerd = (upstream.layer(upstream.CONTAINERD) if node.containerd == "upstream"
                  else cache.containerd(node.containerd))
    # The upstream build comes without a unit.
    units = [cache.containerd("2")] if node.containerd == "upstream" else []
    for layer in (cache.rootfs(), *units, containerd, node.lab.programs):
        node.add_layer(layer)
    node.copy(FILES / "base", "/")
    node.symlink("/opt/cni/bin", "/usr/lib/cni")
    for unit in MASKED_UNITS:
        node.symlink(f"{UNITS}/{unit}", "/dev/null")
    authority = node.lab.web.authority.pem.decode()
    host_name = node.private_dns_name
    for path, content in {
        CA_BUNDLE: authority,
        "/usr/local/share/ca-certificates/lab.crt": authority,
        "/etc/apt/sources.list": "",
        "/etc/eks/containerd-version.txt": f"{version_of(containerd / 'usr/bin/containerd')}\n",
        "/etc/hostname": f"{host_name}\n",
        "/etc/hosts": f"127.0.0.1 localhost\n{node.ip} {host_name}\n",
        "/etc/machine-id": f"{secrets.token_hex(16)}\n",
        "/etc/resolv.conf": f"nameserver {LAB_ADDRESS}\n",
        "/etc/systemd/system.conf.d/lab.conf":
            f"[Manager]\nDefaultEnvironment=AWS_EC2_METADATA_SERVICE_ENDPOINT={imds.ENDPOINT}\n",
        LAB_CONFIG: lab_config(node),
    }.items():
        node.write(path, content)


def lab_config(node):
    """A node in namespaces may neither lower an OOM score nor raise a limit past the host's."""
    old_schema = node.containerd == "1.7" or b"io.containerd.grpc.v1.cri" in unwrap(node.user_data)
    plugin = "io.containerd.grpc.v1.cri" if old_schema else "io.containerd.cri.v1.runtime"
    return node_config(containerd={
        "config": f'[plugins."{plugin}"]\nrestrict_oom_score_adj = true\n',
        "baseRuntimeSpec": {
            "process": {"rlimits": [{"type": "RLIMIT_NOFILE", "soft": 1024, "hard": 4096}]}}})


def seed_cloud_init(node):
    node.write("/var/lib/cloud/seed/nocloud/meta-data", f"instance-id: {node.instance_id}\n")
    node.write("/var/lib/cloud/seed/nocloud/user-data", unwrap(node.user_data))


def enable_containerd(node):
    """For scripts that pull with ctr before they call bootstrap.sh."""
    node.symlink(f"{UNITS}/multi-user.target.wants/containerd.service",
                 "/usr/lib/systemd/system/containerd.service")


def run_scripts_before_multi_user(node):
    """As Amazon Linux does. Debian and Ubuntu run them after that target."""
    unit = node.read("/lib/systemd/system/cloud-final.service")
    assert "After=multi-user.target" in unit
    node.write(f"{UNITS}/cloud-final.service",
               unit.replace("After=multi-user.target", "Before=multi-user.target"))


def add_nodeadm(node, is_upstream, scripts_run_last):
    """The EKS image's units in their real order, around nodeadm or a stand-in for it."""
    node.copy(FILES / "nodeadm", "/")
    node.clear_place("/etc/eks/nodeadm.d").mkdir()
    if is_upstream:
        node.copy(upstream.path("nodeadm"), "/usr/bin/nodeadm")
    add_pause_image(node)
    # Debian starts cloud-init before any ordinary unit can run. Amazon Linux does not.
    node.write(f"{UNITS}/cloud-init.service", node.read(
        "/lib/systemd/system/cloud-init.service").replace("Before=sysinit.target\n", ""))
    for name in ("boot-hook", "config", "run"):
        # After cloud-final and before multi-user.target would be a cycle.
        target = "cloud-init" if name == "run" and scripts_run_last else "multi-user"
        unit = f"nodeadm-{name}.service"
        node.symlink(f"{UNITS}/{target}.target.wants/{unit}", f"{UNITS}/{unit}")


def add_pause_image(node):
    """An EKS image has it in containerd's store, under overlayfs. One import serves a whole lab."""
    store = node.path("/var/lib/containerd")
    baked = node.lab.folder / f"store-{node.containerd}"
    if baked.exists():
        cache.run("cp", "--archive", f"{baked}/.", store)
        return
    node.bake(["sh", "-ec", f"""
        containerd --config /dev/null &
        until ctr --timeout 5s version; do sleep 0.05; done
        ctr --namespace k8s.io images import --snapshotter overlayfs /etc/eks/pause.tar
        ctr --namespace k8s.io images label {PAUSE_IMAGE} io.cri-containerd.pinned=pinned
        kill $!; wait"""])
    cache.run("cp", "--archive", store, baked)


def add_aws_cli(node):
    """Debian's. As AWS's own build does, it trusts a list of CAs that scripts do not add to."""
    node.add_layer(cache.debian_layer(["awscli"]))
    node.write("/usr/local/share/aws/cacert.pem", node.lab.web.authority.pem)
    node.write("/usr/local/bin/aws", """#!/bin/sh
export AWS_CA_BUNDLE="${AWS_CA_BUNDLE:-/usr/local/share/aws/cacert.pem}"
# This version wants a slash at the end.
export AWS_EC2_METADATA_SERVICE_ENDPOINT="${AWS_EC2_METADATA_SERVICE_ENDPOINT:?}/"
exec /usr/bin/aws "$@"
""", 0o755)


def add_soci(node):
    """A stand-in for the snapshotter, and the 4 vCPUs and 8 GiB without which it is not used."""
    node.add_layer(cache.debian_layer(["python3-grpcio"]))
    node.copy(FILES / "soci", "/")
    machine = node.scratch / "soci-machine"
    for name, text in {"cpu/online": "0-3", **{f"cpu/cpu{number}/online": 1 for number in range(4)},
                       "memory/block_size_bytes": f"{8 << 30:x}", "memory/memory0/online": 1}.items():
        (machine / name).parent.mkdir(parents=True, exist_ok=True)
        (machine / name).write_text(f"{text}\n")
    node.add_mount(machine / "cpu/online", "/sys/devices/system/cpu/online")
    node.add_mount(machine / "memory", "/sys/devices/system/memory")
    # The kubelet needs the true topology, so nodeadm alone is shown the other.
    node.add_mount(machine / "cpu", "/var/lib/lab-cpus")
    for unit in ("nodeadm-config", "nodeadm-run"):
        node.write(f"{UNITS}/{unit}.service.d/cpus.conf",
                   "[Service]\nEnvironment=CPU_DIR=/var/lib/lab-cpus NODE_DIR=/var/lib/lab-cpus\n")
