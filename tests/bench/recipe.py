"""AWS's way to put a model on a node, after gpu-fast-model-loading in aws-samples/karpenter-blueprints.

A DaemonSet's init container copies the model to the node, and writes a marker last. The workload
waits for that in its main container, so that its image is pulled during the copy.
"""
import shlex

import baselines
import s3_clients
from harness import BUSYBOX, imds
from site_bucket import ENDPOINT

HOST_PATH = "/mnt/k8s-disks/0/models"
S5CMD = "/usr/local/bin/s5cmd"
S5CMD_OPTIONS = s3_clients.s5cmd_options(16, 64)
# That of the waiting pod in the blueprint's test.sh.
WAIT_INTERVAL_S = 5
MARKER = ".ready"

MOUNTS = [{"name": "models", "mountPath": "/models", "readOnly": True}]
VOLUMES = [{"name": "models", "hostPath": {"path": HOST_PATH, "type": "DirectoryOrCreate"}}]


def deploy_preloader(lab, name, url):
    target = f"{HOST_PATH}/{name}"
    copy = shlex.join([
        "env", "AWS_REGION=us-west-2", f"AWS_EC2_METADATA_SERVICE_ENDPOINT={imds.ENDPOINT}",
        S5CMD, "--endpoint-url", ENDPOINT, "--numworkers", "256", "sync", *S5CMD_OPTIONS,
        f"{url}*", f"{target}/"])
    script = f"mkdir -p {target}; {copy}; touch {target}/{MARKER}"
    # The lab has no route back to a pod's own address.
    baselines.deploy_daemon_set(
        lab, "model-preloader", hostNetwork=True,
        initContainers=[baselines.on_host("s5cmd", "/bin/sh", "-ec", script)],
        containers=[{"name": "idle", "image": BUSYBOX}])


def recipe_node(lab, image):
    node = baselines.usual_node(lab, image)
    node.copy(s3_clients.program("s5cmd"), S5CMD)
    return node


def wait_loop(folder):
    return f"until [ -e {folder}/{MARKER} ]; do sleep {WAIT_INTERVAL_S}; done"
