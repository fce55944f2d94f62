"""What `eksctl create nodegroup` makes of a file, for the family AmazonLinux2023.

It follows the source of eksctl 0.231: pkg/apis/eksctl.io/v1alpha5, pkg/nodebootstrap and pkg/cfn. It knows
only the fields that `generate` writes, and refuses the others.
"""
import re
import secrets

import yaml

from .launchers import as_managed_node_group

SHARED_FIELDS = set("""
    name amiFamily ami instanceType minSize maxSize desiredCapacity volumeName volumeSize volumeType
    volumeIOPS volumeThroughput volumeEncrypted volumeKmsKeyID iam disablePodIMDS privateNetworking subnets
    securityGroups efaEnabled placement capacityReservation instanceMarketOptions labels taints tags
    instanceName preBootstrapCommands overrideBootstrapCommand""".split())
FIELDS = {"nodeGroups": SHARED_FIELDS | {"instancesDistribution"},
          "managedNodeGroups": SHARED_FIELDS | {"instanceTypes", "spot"}}
# nodeadm's Go types. A struct is written even when it is empty, and an unknown field is dropped.
NODE_CONFIG = {
    "cluster": dict.fromkeys("name apiServerEndpoint certificateAuthority cidr enableOutpost id".split()),
    "containerd": dict.fromkeys(["config", "baseRuntimeSpec"]),
    "instance": {"localStorage": dict.fromkeys(["strategy", "mountPath", "disabledMounts"]),
                 "environment": None, "network": dict.fromkeys(["nameservers", "domains"])},
    "kubelet": dict.fromkeys(["config", "flags", "maxPodsExpression"]),
    "featureGates": None}
KUBELETS_OWN_LABEL = r"((.*\.)?(kubelet|node)\.kubernetes\.io/.*|kubernetes\.io/(hostname|os|arch))"
STACK_TAGS = 6


class Refusal(Exception):
    """Of eksctl, or of the AWS service that it calls."""


def insist(condition, cause):
    if not condition:
        raise Refusal(cause)


def through_struct(value, fields):
    kept = {name: through_struct(value.get(name, {}), inner) if inner else value.get(name)
            for name, inner in fields.items()}
    return {name: each for name, each in kept.items() if fields[name] or each}


def node_config_part(spec):
    return yaml.safe_dump({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "metadata": {},
                           "spec": through_struct(spec, NODE_CONFIG)}, allow_unicode=True)


class NodeGroup:
    def __init__(self, text):
        self.file = file = yaml.safe_load(text)
        insist((file["apiVersion"], file["kind"]) == ("eksctl.io/v1alpha5", "ClusterConfig"), "unknown kind")
        insist(file["metadata"].get("region"), "metadata.region must be set")
        key, = set(file) - {"apiVersion", "kind", "metadata"}
        self.fields, = file[key]
        self.managed = key == "managedNodeGroups"
        insist(set(self.fields) <= FIELDS[key], f"unknown field in {sorted(self.fields)}")
        self.labels = {**self.fields.get("labels", {}),
                       "alpha.eksctl.io/cluster-name": file["metadata"]["name"],
                       "alpha.eksctl.io/nodegroup-name": self.fields["name"]}
        self.validate(self.fields)
        self.validate_instances(self.fields)
        self.validate_stack(self.fields)

    def validate(self, group):
        insist(re.fullmatch(r"[a-zA-Z0-9-]+", group["name"]), "invalid name")
        insist(group["amiFamily"] == "AmazonLinux2023", "another family has another userData")
        insist(group.get("ami", "ami-").startswith("ami-"), "invalid AMI")
        insist(3000 <= group["volumeIOPS"] <= 16000, "volumeIOPS must be within range")
        insist(125 <= group["volumeThroughput"] <= 1000, "volumeThroughput must be within range")
        insist(group["volumeEncrypted"] or "volumeKmsKeyID" not in group, "a key needs volumeEncrypted")
        insist(group["minSize"] <= group["desiredCapacity"] <= group["maxSize"], "the sizes are out of order")
        insist(not (self.managed and "instanceProfileARN" in group.get("iam", {})),
               "instanceProfileARN is not supported for Managed Nodes")
        for key in self.labels:
            reserved = re.match(r"(.*\.)?(kubernetes|k8s)\.io/", key)
            insist(not reserved or re.fullmatch(KUBELETS_OWN_LABEL, key), f"{key} has a reserved prefix")
        for taint in group.get("taints", []):
            insist(taint["effect"] in ("NoSchedule", "PreferNoSchedule", "NoExecute"), "invalid taint effect")

    def validate_instances(self, group):
        insist(len({"instanceType", "instanceTypes", "instancesDistribution"} & set(group)) == 1,
               "only one way to name the instance types can be used")
        insist(not group.get("efaEnabled") or len(group.get("subnets", [])) <= 1,
               "efaEnabled nodegroups must have only one subnet")
        if "instanceMarketOptions" in group:
            insist("capacityReservation" in group, "instanceMarketOptions needs a capacityReservation")
            insist(group["instanceMarketOptions"] == {"marketType": "capacity-block"}, "invalid marketType")
            insist(len(group.get("instanceTypes", [])) <= 1, "a capacity block has one instance type")
            made_by_eksctl = group.get("efaEnabled") and not self.managed
            insist("placement" not in group and not made_by_eksctl, "EC2: a block takes no placement group")

    def validate_stack(self, group):
        tags = group.get("tags", {})
        insist("Name" not in tags, "EC2: the launch template has the tag Name twice")
        insist(len(tags) + STACK_TAGS <= 50, "CloudFormation: a stack has at most 50 tags")
        insist(all(isinstance(value, str) and value for value in tags.values()),
               "CloudFormation: a tag's value has at least one character")

    def own_node_config(self, cluster):
        flags = ["--node-labels=" + ",".join(f"{key}={value}" for key, value in self.labels.items())]
        if taints := self.fields.get("taints"):
            flags.append("--register-with-taints=" + ",".join(
                f"{each['key']}={each.get('value', '')}:{each['effect']}" for each in taints))
        dns = re.sub(r"\d+/\d+$", "10", cluster["cidr"])
        return {"cluster": cluster, "kubelet": {"config": {"clusterDNS": [dns]}, "flags": flags}}

    def scripts(self):
        return ["#!/bin/bash\n" + command for command in self.fields.get("preBootstrapCommands", [])]

    def user_data(self, cluster):
        """That of the launch template. cluster is as in a NodeConfig."""
        specs = [self.own_node_config(cluster)] if not self.managed or "ami" in self.fields else []
        if "overrideBootstrapCommand" in self.fields:
            override = yaml.safe_load(self.fields["overrideBootstrapCommand"])
            insist(isinstance(override, dict), "overrideBootstrapCommand is not a NodeConfig")
            specs.append(override.get("spec", {}))
        # The charset really is a header of its own.
        parts = [('text/x-shellscript\r\nContent-Type: charset="us-ascii"', each) for each in self.scripts()]
        parts += [("application/node.eks.aws", node_config_part(spec)) for spec in specs]
        boundary = secrets.token_hex(30)
        text = f"MIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary={boundary}\r\n\r\n" + "".join(
            f"--{boundary}\r\nContent-Type: {kind}\r\n\r\n{body}\r\n" for kind, body in parts
        ) + f"--{boundary}--\r\n"
        insist(len(text.encode()) <= 16384, "EC2: user data is limited to 16384 bytes")
        return text

    def launched_with(self, lab, default_max_pods=29):
        """What an instance gets, with the part that EKS adds if it picks the AMI."""
        text = self.user_data(lab.cluster.details())
        if not self.managed or "ami" in self.fields:
            return text
        taints = [{**each, "effect": re.sub(r"\B(?=[A-Z])", "_", each["effect"]).upper()}
                  for each in self.fields.get("taints", [])]
        return as_managed_node_group(
            lab, {"nodegroupName": self.fields["name"], "labels": self.labels, "taints": taints}, text,
            default_max_pods)
