"""Making userData, and looking inside it."""
import base64
import binascii
import gzip
import re

import yaml

PART_TYPES = {
    r"\A#!": "text/x-shellscript", r"\A#cloud-config": "text/cloud-config",
    r"\A#cloud-boothook": "text/cloud-boothook", "kind: NodeConfig": "application/node.eks.aws",
    "": "application/vnd.gpuboot"}


def document(api_version, kind, spec):
    return yaml.safe_dump({"apiVersion": api_version, "kind": kind, "spec": spec}, sort_keys=False)


def gpu_node(**spec):
    return document("gpuboot/v1", "GpuNode", {"cluster": {"name": "demo"}, **spec})


def node_config(**spec):
    return document("node.eks.aws/v1alpha1", "NodeConfig", spec)


def one_word(flag):
    """Quoted as for systemd, which is how kubelet.flags are read."""
    return '"{}"'.format(flag.replace("\\", "\\\\").replace('"', '\\"'))


def mime(*parts):
    text = 'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="//"\n\n'
    for part in parts:
        kind = next(kind for pattern, kind in PART_TYPES.items() if re.search(pattern, part))
        text += f"--//\nContent-Type: {kind}\n\n{part}\n"
    return text + "--//--\n"


def unwrap(user_data):
    """The bytes inside any base64 and gzip."""
    data = user_data.encode() if isinstance(user_data, str) else user_data or b""
    try:
        data = base64.b64decode(re.sub(rb"[\r\n]", b"", data), validate=True)
    except binascii.Error:
        pass
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def is_for_cloud_init(user_data):
    return bool(re.search(rb"(?im)^\s*(#!|#cloud-|content-type: *text/(x-shell|cloud-))",
                          unwrap(user_data)))


def point_at(cluster, user_data):
    """The same userData, with the lab's endpoint and CA in place of its own."""
    text = unwrap(user_data).decode("utf-8-sig", errors="replace")
    text = re.sub(r"https://[\w.${}-]+\.(eks\.example|eks\.amazonaws\.com(\.cn)?|api\.aws)\b(:\d+)?",
                  cluster.endpoint, text)
    text = re.sub(r"""((?:apiServerEndpoint["']?:|--apiserver-endpoint)\s*["']?)https://[\w.:-]+""",
                  rf"\g<1>{cluster.endpoint}", text)
    # Any certificate in base64 starts so.
    return re.sub(r"LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS[\w+/=]*", cluster.ca_base64, text)
