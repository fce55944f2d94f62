"""What Karpenter and a managed node group make of a userData before they launch with it."""
import email
import hashlib
import io
import subprocess
import tarfile

from .userdata import node_config
from .web import file_below


def generate(lab, *arguments, input=None):
    result = subprocess.run([lab.gpuboot, "generate", *map(str, arguments)], input=input, text=True,
                            capture_output=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def tarball_of_the_build(lab):
    """Laid out as the release is, and far quicker to make. Gives its bytes and its checksum."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz", compresslevel=1) as archive:
        archive.add(lab.programs / "usr/bin/gpuboot", "gpuboot/bin/gpuboot")
    return data.getvalue(), hashlib.sha256(data.getvalue()).hexdigest()


def for_a_stock_ami(lab, user_data, url="https://artifacts.example/gpuboot.tar.gz", kind="userdata"):
    """What `generate` makes of it, with the build served at url."""
    tarball, checksum = tarball_of_the_build(lab)
    serve_tarball(lab, url, tarball)
    return generate(lab, kind, "--url", url, "--sha256", checksum, "-", input=user_data)


def serve_tarball(lab, url, tarball):
    if not url.startswith("s3://"):
        return lab.web.serve_file(url, tarball)
    bucket, _, key = url.removeprefix("s3://").partition("/")
    folder = file_below(lab.folder / "buckets", bucket)
    file_below(folder, key).parent.mkdir(parents=True, exist_ok=True)
    file_below(folder, key).write_bytes(tarball)
    lab.aws.add_bucket(bucket, folder)


def merged(user_data, own_part):
    """The user's parts with no header but their type, then the launcher's, without any CR."""
    parts = [(part["Content-Type"], part.get_payload())
             for part in email.message_from_string(user_data).get_payload()]
    text = 'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="//"\n\n' + "".join(
        f"--//\nContent-Type: {kind}\n\n{body}\n"
        for kind, body in [*parts, ("application/node.eks.aws", own_part)]) + "--//--\n"
    assert len(text.encode()) <= 16384
    return text.replace("\r", "")


def labels_flag(labels):
    return '--node-labels="{}"'.format(",".join(f"{k}={v}" for k, v in sorted(labels.items())))


def as_karpenter(lab, pool, node_class, default_max_pods=None):
    template = pool["spec"]["template"]
    labels = {**template.get("metadata", {}).get("labels", {}),
              "karpenter.sh/nodepool": pool["metadata"]["name"]}
    taints = [*template["spec"].get("taints", []), *template["spec"].get("startupTaints", []),
              {"key": "karpenter.sh/unregistered", "effect": "NoExecute"}]
    # v1beta1 has these in the pool.
    settings = {**({"maxPods": default_max_pods} if default_max_pods else {}),
                **template["spec"].get("kubelet", {}), **node_class["spec"].get("kubelet", {}),
                "registerWithTaints": taints}
    return merged(node_class["spec"]["userData"], node_config(
        cluster=lab.cluster.details(), kubelet={"config": settings, "flags": [labels_flag(labels)]}))


def as_managed_node_group(lab, group, user_data, default_max_pods):
    """group is as EKS's API gives it."""
    labels = {**group["labels"], "eks.amazonaws.com/nodegroup": group["nodegroupName"]}
    taints = ",".join(
        f"{taint['key']}={taint.get('value', '')}:{taint['effect'].title().replace('_', '')}"
        for taint in group["taints"])
    return merged(user_data, node_config(cluster=lab.cluster.details(), kubelet={
        "config": {"maxPods": default_max_pods},
        "flags": [labels_flag(labels), f"--register-with-taints={taints}"]}))
