"""Nodes that join without gpuboot, and get their GPUs from a device plugin pod.

The stand-ins for bootstrap.sh and nodeadm copy files that were rendered beforehand, so they cost
less than the real ones. So does the plugin: its image is tiny, and it loads no driver.
"""
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from common import GPUBOOT
from harness import BUSYBOX, ami, cache, imds, mime, node_config

LABEL = "example.com/device-plugin"
STAGED = "/opt/baseline"
PLUGIN = "/opt/device-plugin.py"
PACKAGES = ["awscli", "pigz", "python3-grpcio"]
JOIN = f"""#!/bin/sh -e
case $* in *"--skip run"*) exit ;; esac
cp -r {STAGED}/. /
systemctl daemon-reload
systemctl restart containerd
systemctl start kubelet
"""
SEED_SCRIPTS = [
    "#!/bin/bash -e\nctr -n=k8s.io image pull --hosts-dir /etc/containerd/certs.d {image} >/dev/null",
    "#!/bin/bash -e\n/etc/eks/bootstrap.sh demo",
    '#!/bin/bash -e\nfile=/etc/kubernetes/kubelet/config.json\n'
    'echo "$(jq .podPidsLimit=32768 $file)" >$file',
    "#!/bin/bash -e\nsystemctl stop kubelet\nsystemctl daemon-reload\nsystemctl start kubelet",
]


def software():
    """Compiled, as an installed package is. The AWS CLI would else start far more slowly."""
    def build(folder):
        cache.unpack_packages(cache.NODE_SUITE, PACKAGES, folder, cache.rootfs() / "var/lib/dpkg/status")
        subprocess.run([sys.executable, "-m", "compileall", "-qq", "-j0", folder / "usr/lib"])
    return cache.entry("bench-baseline", [PACKAGES, cache.NODE_PACKAGES], build)


def on_host(name, *argv):
    """A container of a DaemonSet's. It runs a program of the node's, so that its image can be tiny."""
    return {"name": name, "image": BUSYBOX, "command": ["chroot", "/host", *argv],
            "volumeMounts": [{"name": "host", "mountPath": "/host"}]}


def deploy_daemon_set(lab, name, **spec):
    """Only the nodes without gpuboot get its pod."""
    labels = {"app": name}
    lab.api.post("/apis/apps/v1/namespaces/default/daemonsets", {
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": labels}, "template": {
            "metadata": {"labels": labels},
            "spec": {
                "nodeSelector": {LABEL: "true"}, "tolerations": [{"operator": "Exists"}],
                "automountServiceAccountToken": False, "dnsPolicy": "Default",
                "volumes": [{"name": "host", "hostPath": {"path": "/"}}], **spec}}}})


def deploy_device_plugin(lab):
    deploy_daemon_set(lab, "device-plugin", containers=[
        on_host("main", "/usr/bin/python3", PLUGIN, "gpu.sock", "nvidia.com/gpu", "GPU-0")])


def user_data(lab):
    return node_config(cluster=lab.cluster.details(), kubelet={"flags": [f"--node-labels={LABEL}=true"]})


def stage_files(node):
    """What nodeadm would write for this node, with the AWS CLI as the kubelet's source of tokens."""
    root, facts = node.scratch / "rendered", node.scratch / "facts.json"
    facts.write_text(json.dumps({"region": node.region, "zone": node.zone, "nodeName": node.name,
                                 "nodeIp": node.ip, "instanceId": node.instance_id,
                                 "hasContainerdUnit": True}))
    subprocess.run(
        [GPUBOOT, "render", "--root", root, "--facts", facts, "--instance-type", node.instance_type,
         "--kubelet-version", cache.KUBERNETES_VERSION, "-"], text=True, check=True,
        input=mime(user_data(node.lab), node.read(ami.LAB_CONFIG)), stdout=subprocess.DEVNULL)
    for path in [*root.rglob("gpuboot*.service"), root / "etc/eks/image-credential-provider/gpuboot"]:
        path.unlink()
    for name, old, new in (
            ("var/lib/kubelet/kubeconfig", r'command: .*\n(.*)"token"',
             r'command: /usr/bin/aws\n\1"eks", "get-token"'),
            ("etc/eks/kubelet/environment", r" --image-credential-provider-\S+", "")):
        (root / name).write_text(re.sub(old, new, (root / name).read_text()))
    node.copy(root, STAGED)


def make(lab, text, **options):
    node = lab.node(text, gpuboot="absent", cloud_final="before-multi-user", **options)
    node.add_layer(software())
    node.copy(Path(ami.__file__).with_name("rival_plugin.py"), PLUGIN)
    # The AWS CLI wants a slash at the end.
    node.write(f"{ami.UNITS}/kubelet.service.d/lab.conf",
               f"[Service]\nEnvironment=AWS_EC2_METADATA_SERVICE_ENDPOINT={imds.ENDPOINT}/\n")
    stage_files(node)
    return node


def seed_node(lab, image):
    """Scripts pull with ctr, join, edit the kubelet's config and restart it."""
    node = make(lab, mime(*(script.replace("{image}", image) for script in SEED_SCRIPTS)))
    node.write("/etc/eks/bootstrap.sh", JOIN, 0o755)
    return node


def usual_node(lab, image):
    """nodeadm joins. The image is left to the pod."""
    real = shutil.which("nodeadm")
    node = make(lab, mime(user_data(lab)), nodeadm_units=True)
    if real:
        node.user_data = mime(user_data(lab), node.read(ami.LAB_CONFIG))
        node.write("/etc/eks/image-credential-provider/ecr-credential-provider", "#!/bin/false", 0o755)
    node.write("/usr/bin/nodeadm", Path(real).read_bytes() if real else JOIN, 0o755)
    return node
