"""Made-up Nodes, with the bulk of EKS's own: labels, conditions and 50 images."""
import json
import random

STEPS = {"scripts": 2, "config": 0.1, "environment": 0.01, "cluster": 0.3, "identity": 0.2, "disks": 3,
         "driver": 20, "toolkit": 0.1, "cuda": 0.1, "gpus": 2, "containerd": 1, "runtime": 0.5, "efa": 0.1,
         "container": 1, "checks": 0.2, "serve": 0.1, "images": 30, "models": 40, "kubelet": 2, "ready": 0.1}


def condition(kind, status, reason, message="it is so"):
    return {"type": kind, "status": status, "reason": reason, "message": message,
            "lastHeartbeatTime": "2026-01-01T00:00:00Z", "lastTransitionTime": "2026-01-01T00:00:00Z"}


def node(name, timeline=None, reason="Ready", message="it is so", version="0.2.0", kubelet="True"):
    """With no reason it is a node without gpuboot."""
    labels = {"node.kubernetes.io/instance-type": "g6e.12xlarge",
              **({"gpuboot/version": version} if version else {})}
    own = [condition("GpuNodeReady", str(reason == "Ready"), reason, message)] if reason else []
    kubelet_reason = {"True": "KubeletReady", "False": "KubeletNotReady",
                      "Unknown": "NodeStatusUnknown"}[kubelet]
    return {"apiVersion": "v1", "kind": "Node",
            "metadata": {"name": name, "labels": labels, "annotations": {"gpuboot/timeline": timeline}
                         if timeline else {}},
            "status": {"conditions": [*own, condition("Ready", kubelet, kubelet_reason)]}}


def random_node(number, chance):
    clock, parts = chance.uniform(8, 15), []
    for step, usual in STEPS.items():
        length = usual * chance.lognormvariate(0, 0.4)
        parts.append(f"{step} {clock:.2f}+{length:.2f}*")
        clock += length
    reason = chance.choices(["Ready", "GpuUnhealthy", "PullingImages", "InstallFailed", "CheckFailed",
                             "ModelUnavailable"],
                            [200, 5, 4, 3, 2, 1])[0]
    made = node(f"ip-10-0-{number // 250}-{number % 250}.us-west-2.compute.internal", ", ".join(parts),
                reason, "why " * 100)
    made["metadata"]["labels"].update({f"nvidia.com/made-up.{index}": "value" for index in range(60)})
    made["status"]["conditions"] += [condition(f"{kind}Pressure", "False", "None")
                                     for kind in ("Memory", "Disk", "PID")]
    made["status"]["images"] = [{"sizeBytes": chance.getrandbits(32), "names": [
        f"111122223333.dkr.ecr.us-west-2.amazonaws.com/team/image-{index}{end}"
        for end in (f"@sha256:{chance.getrandbits(256):064x}", ":v1.2.3")]} for index in range(50)]
    return made


def as_kubectl_prints(nodes):
    return json.dumps({"apiVersion": "v1", "items": nodes, "kind": "List",
                       "metadata": {"resourceVersion": ""}}, indent=4)


def random_fleet(count):
    chance = random.Random(count)
    return [random_node(number, chance) for number in range(count)]
