"""Random files of Karpenter's objects, and what an edit of such a file must keep."""
import email
import json
import random

import yaml

SHARES = ("{apiVersion: gpuboot/v1, kind: GpuNode, "
          "spec: {gpu: {sharing: {mode: time-slicing, replicas: 3}}}}\n")
AWKWARD = ["on", "1.10", "007", "é: #x", "a, [b]", "'", "- a", "null", "two\nlines\n", " "]
SCRIPTS = ["#!/bin/bash\nmkdir -p /srv/a  \n\tls # é\n\n  echo '--- {a: b}'\n", "sync\n", "#!/bin/sh\ndate"]
NODE_CONFIG = ("# Why this is so.\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"
               "spec: {kubelet: {config: {podPidsLimit: 4096}, flags: [--v=3]}}\n")
REQUIREMENTS = [
    ("karpenter.k8s.aws/instance-family", "In", ["g4dn", "g6", "m5"]),
    ("karpenter.k8s.aws/instance-category", "NotIn", ["t", "p"]),
    ("karpenter.k8s.aws/instance-cpu", "Lt", ["64"]),
    ("karpenter.k8s.aws/instance-gpu-count", "Exists", None),
    ("karpenter.sh/capacity-type", "In", ["spot"]),
    ("kubernetes.io/arch", "In", ["amd64"]),
    ("example.com/team", "Exists", None)]


def objects_of(text):
    documents = [each for each in yaml.safe_load_all(text) if each]
    return [each for document in documents
            for each in (document["items"] if document.get("kind") == "List" else [document])]


def texts_of(user_data):
    """Each part's text, or the whole of a userData that is not MIME."""
    message = email.message_from_string(user_data.lstrip())
    parts = [each.get_payload() for each in message.get_payload()] if message.is_multipart() else [user_data]
    return [each.strip() for each in parts if each.strip()]


def lost(before, after, path=""):
    """The paths of the values of before that after lacks. A list may grow at its end."""
    if path.endswith(".userData") and before and after:
        return [path] if set(texts_of(before)) - set(texts_of(after)) else []
    if isinstance(before, dict) and isinstance(after, dict):
        return [each for key in before for each in lost(before[key], after.get(key), f"{path}.{key}")] + (
            [] if [key for key in after if key in before] == list(before) else [f"the keys of {path}"])
    if isinstance(before, list) and isinstance(after, list) and len(after) >= len(before):
        return [each for pair in zip(before, after) for each in lost(*pair, f"{path}[]")]
    return [] if before == after and type(before) is type(after) else [path]


def lost_objects(before, after):
    return lost([each for each in objects_of(before) if each["kind"] != "GpuNode"], objects_of(after))


def some(chance, **members):
    kept = [each for each in members.items() if chance.random() < 0.6]
    return dict(chance.sample(kept, len(kept)))


def shuffled(chance, members):
    return dict(chance.sample(list(members.items()), len(members)))


def random_user_data(chance):
    script = chance.choice(SCRIPTS)
    parts = [("text/x-shellscript; charset=us-ascii", script), ("application/node.eks.aws", NODE_CONFIG)]
    body = "".join(f"--B\nContent-Type: {kind}\n\n{text}\n" for kind, text in parts)
    message = f'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n\n{body}--B--\n'
    return chance.choice([script, NODE_CONFIG, message])


def random_objects(chance, name):
    def metadata():
        return {"name": name, **some(chance, annotations={"note": chance.choice(AWKWARD)})}

    requirements = [{"key": key, "operator": operator, **({"values": list(values)} if values else {})}
                    for key, operator, values in chance.sample(REQUIREMENTS, chance.randint(1, 4))]
    node = {"nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": name},
            "requirements": requirements, **some(
                chance, expireAfter="Never", taints=[{"key": "a", "value": "1", "effect": "NoSchedule"}],
                startupTaints=[{"key": "b", "effect": "NoExecute"}])}
    pool = {"template": {"spec": shuffled(chance, node), **some(chance, metadata={"labels": {"on": "1.10"}})},
            **some(chance, weight=7, limits={"cpu": "96", "memory": "1Ti"},
                   disruption={"consolidateAfter": "1h", "budgets": [{"nodes": "0"}, {"nodes": "5%"}]})}
    node_class = {
        "role": "nodes", "amiSelectorTerms": [{"alias": "al2023@v20260724"}],
        "subnetSelectorTerms": [{"tags": {"tier": "yes"}}], "securityGroupSelectorTerms": [{"id": "sg-0a"}],
        **some(chance, userData=random_user_data(chance), tags={"cost": chance.choice(AWKWARD)},
               kubelet=some(chance, maxPods=27, kubeReserved={"cpu": "1"}), instanceStorePolicy="RAID0",
               blockDeviceMappings=[{"deviceName": "/dev/xvda", "ebs": {"volumeSize": "240Gi"}}])}
    return [{"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": metadata(),
             "spec": shuffled(chance, pool)},
            {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": metadata(),
             "spec": shuffled(chance, node_class)}]


def written(chance, value, margin, step):
    """What follows a key's colon or an item's dash, in a random style and with comments."""
    comment = f"  # note {chance.getrandbits(32)}" if chance.random() < 0.2 else ""
    if isinstance(value, str) and value.endswith("\n") and chance.random() < 0.8:
        return f" |{comment}\n" + "".join(f"{margin}{line}\n" if line else "\n"
                                          for line in value.splitlines())
    if not isinstance(value, (dict, list)) or not value or (margin and chance.random() < 0.2):
        style = chance.choice([None, '"']) if "\\n" not in json.dumps(value) else '"'
        text = yaml.safe_dump([value], default_flow_style=True, default_style=style, width=10**6,
                              allow_unicode=True, sort_keys=False) if not style else json.dumps([value])
        return f" {text.strip()[1:-1]}{comment}\n"
    lines = ""
    for key, inner in value.items() if isinstance(value, dict) else ((None, each) for each in value):
        if chance.random() < 0.1:
            lines += f"{margin}# note {chance.getrandbits(32)}\n"
        if key is None:
            text = written(chance, inner, margin + "  ", step)
            joins = text.startswith("\n") and not text.lstrip().startswith("#")
            lines += f"{margin}- {text.lstrip()}" if joins else f"{margin}-{text}"
        else:
            is_flush = isinstance(inner, list) and chance.random() < 0.5
            name = f'"{key}"' if key == "on" else key
            lines += f"{margin}{name}:{written(chance, inner, margin + ('' if is_flush else step), step)}"
    return f"{comment}\n{lines}"


def random_file(seed):
    """One to three pools with their classes, and a GpuNode somewhere among them."""
    chance = random.Random(seed)
    objects = [each for number in range(chance.randint(1, 3))
               for each in random_objects(chance, f"p{number}")]
    objects += chance.choice([[], [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ml"}}]])
    chance.shuffle(objects)
    if chance.random() < 0.25:
        objects = [{"apiVersion": "v1", "items": objects, "kind": "List"}]
    documents = [written(chance, each, "", chance.choice(["  ", "    "])).lstrip() for each in objects]
    node = yaml.safe_load(SHARES)
    node["spec"].update(some(chance, images=["example.com/a:1"], kubelet=some(
        chance, labels={"team": "007"}, taints=["gpu=yes:NoSchedule"], maxPods=27, flags=["--v=4"])))
    documents.insert(chance.randint(0, len(documents)), yaml.safe_dump(node))
    return "---\n".join(documents)
