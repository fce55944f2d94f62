"""Stands in for `nodeadm init`, in the order of the real one's cmd/nodeadm/init."""
import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import cloud
import files
import sources

CLUSTER_FIELDS = {"name": "Name", "apiServerEndpoint": "Apiserver endpoint",
                  "certificateAuthority": "Certificate authority", "cidr": "CIDR"}


def look_up(spec):
    identity = json.loads(cloud.metadata("dynamic/instance-identity/document"))
    instance = {"id": identity["instanceId"], "region": identity["region"],
                "type": identity["instanceType"], "availabilityZone": identity["availabilityZone"],
                "mac": cloud.metadata("meta-data/mac").decode()}
    if not spec.get("featureGates", {}).get("InstanceIdNodeName"):
        instance["privateDnsName"] = cloud.wait_for_private_dns_name(instance)
    return {"instance": instance, "default": {"sandboxImage": files.PAUSE_IMAGE},
            "kubeletVersion": Path("/etc/eks/kubelet-version.txt").read_text().split()[-1]}


def run_daemons(spec):
    files.write("/run/nodeadm/init", "")
    subprocess.run(["systemctl", "restart", "containerd"], check=True)
    if files.uses_soci(spec):
        subprocess.run(["ctr", "--namespace=k8s.io", "images", "import", "--snapshotter=soci", "--local",
                        "--discard-unpacked-layers=false", "/etc/eks/pause.tar"], check=True)
    subprocess.run(["systemctl", "restart", "kubelet"], check=True)


def init(options):
    cache = Path(options.config_cache)
    cached = json.loads(cache.read_text()) if cache.is_file() else None
    spec = sources.read(options.config_source)
    if spec is None and not cached:
        raise RuntimeError("no config in chain")
    is_cached = cached and spec in (None, cached["spec"])
    spec = cached["spec"] if is_cached else spec
    os.environ.update(spec.get("instance", {}).get("environment", {}).get("default", {}))
    # The real one too asks EC2 before it validates.
    status = cached["status"] if is_cached else look_up(spec)
    for field, name in CLUSTER_FIELDS.items():
        if not spec.get("cluster", {}).get(field):
            raise RuntimeError(f"{name} is missing in cluster configuration")
    if "config" not in options.skip or (cached and not is_cached):
        files.write_all(spec, status)
        files.write(cache, json.dumps({"kind": "NodeConfig", "apiVersion": "node.eks.aws/__internal",
                                       "metadata": {}, "spec": spec, "status": status}))
    if "run" not in options.skip:
        run_daemons(spec)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("command", choices=["init"])
    parser.add_argument("--skip", action="append", default=[])
    parser.add_argument("--config-source", action="append", required=True)
    parser.add_argument("--config-cache", required=True)
    try:
        init(parser.parse_args())
    except (RuntimeError, OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"fatal cli/main.go Command failed {json.dumps({'error': str(error)})}")


main()
