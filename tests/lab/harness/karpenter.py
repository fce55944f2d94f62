"""Karpenter's part in a launch, after its provisioner and its NodeClaim lifecycle. The caller drives it."""
import time

from .api import ApiError
from .launchers import as_karpenter

POOLS = "/apis/karpenter.sh/v1/nodepools"
CLAIMS = "/apis/karpenter.sh/v1/nodeclaims"
CLASSES = "/apis/karpenter.k8s.aws/v1/ec2nodeclasses"
POOL_LABEL = "karpenter.sh/nodepool"
KINDS = {"NodePool": POOLS, "NodeClaim": CLAIMS, "EC2NodeClass": CLASSES}
NO_CAPACITY = ("InsufficientInstanceCapacity", "VcpuLimitExceeded", "InsufficientFreeAddressesInSubnet")
ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}


def install(lab, definitions):
    """With Karpenter's own CRDs if that folder is there, and else with ones that take anything."""
    for kind, path in KINDS.items():
        _, _, group, version, plural = path.split("/")
        if definitions.is_dir():
            lab.kubectl("apply", "--server-side", "-f", definitions / f"{group}_{plural}.yaml")
            continue
        lab.api.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
            "metadata": {"name": f"{plural}.{group}"},
            "spec": {"group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural},
                     "versions": [{"name": version, "served": True, "storage": True, "schema": ANYTHING,
                                   "subresources": {"status": {}}}]}})
    lab.kubectl("wait", "--for=condition=Established", "crd", "--all")


def conditions(kind, status, reason, message=""):
    return {"conditions": [{"type": kind, "status": status, "reason": reason, "message": message,
                            "lastTransitionTime": time.strftime("%FT%TZ", time.gmtime())}]}


def needs_a_node(pod, pool_name):
    """It ignores a pod that names a host, and knows no GPU resource but the plain one."""
    selector = pod["spec"].get("nodeSelector", {})
    limits = pod["spec"]["containers"][0]["resources"].get("limits", {})
    return (any(each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", []))
            and selector.get(POOL_LABEL) == pool_name and "kubernetes.io/hostname" not in selector
            and set(limits) <= {"nvidia.com/gpu"})


class Karpenter:
    def __init__(self, lab, launch):
        """launch takes a userData and an instance type, and gives a booted node or EC2's refusal."""
        self.lab, self.api, self.launch = lab, lab.api, launch
        self.nodes = {}
        self.class_fault = None

    def step(self):
        try:
            for node_class in self.api.get(CLASSES)["items"]:
                self.tend(node_class, node_class["metadata"]["name"])
        except ApiError as error:
            if error.status != 409:
                raise

    def tend(self, node_class, name):
        pool = self.api.get(f"{POOLS}/{name}")
        if node_class["metadata"].get("deletionTimestamp"):
            if not pool:
                self.terminate(name)
        elif not node_class["metadata"].get("finalizers"):
            self.api.patch(f"{CLASSES}/{name}",
                           {"metadata": {"finalizers": ["karpenter.k8s.aws/termination"]}})
            self.api.patch(f"{CLASSES}/{name}/status", {"status": conditions(
                "Ready", "False" if self.class_fault else "True", "Ready", self.class_fault or "")})
        elif name in self.nodes:
            self.register(self.nodes[name])
        elif pool and not self.class_fault and any(
                needs_a_node(pod, name) for pod in self.api.get("/api/v1/pods")["items"]):
            self.provision(pool, node_class, name)

    def provision(self, pool, node_class, name):
        spec = pool["spec"]["template"]["spec"]
        self.api.post(CLAIMS, {
            "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "spec": spec,
            "metadata": {"name": name, "labels": {POOL_LABEL: name}}})
        types = next(each["values"] for each in spec["requirements"]
                     if each["key"].endswith("/instance-type"))
        node = self.nodes[name] = self.launch(as_karpenter(self.lab, pool, node_class), types[0])
        if not isinstance(node, str):
            self.api.patch(f"{CLAIMS}/{name}/status", {"status": {
                "providerID": f"aws:///{node.zone}/{node.instance_id}",
                **conditions("Launched", "True", "Launched")}})
        elif node in NO_CAPACITY:
            self.api.delete(f"{CLAIMS}/{name}")
            self.api.post("/api/v1/namespaces/default/events", {
                "metadata": {"generateName": name}, "type": "Warning", "reason": "InsufficientCapacityError",
                "involvedObject": {"kind": "NodeClaim", "name": f"{name}-x7k2p"},
                "message": f"NodeClaim {name}-x7k2p event: creating instance, insufficient capacity, {node}"})
        else:
            self.api.patch(f"{CLAIMS}/{name}/status",
                           {"status": conditions("Launched", "Unknown", "LaunchFailed", node)})

    def register(self, node):
        found = not isinstance(node, str) and node.object()
        taints = found["spec"].get("taints", []) if found else []
        kept = [each for each in taints if each["key"] != "karpenter.sh/unregistered"]
        if kept != taints:
            self.api.patch(f"/api/v1/nodes/{node.name}", {
                "metadata": {"resourceVersion": found["metadata"]["resourceVersion"]},
                "spec": {"taints": kept}})

    def terminate(self, name):
        node = self.nodes.pop(name, "")
        if not isinstance(node, str):
            for pod in self.api.get(f"/api/v1/pods?fieldSelector=spec.nodeName={node.name}")["items"]:
                path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
                self.api.delete(f"{path}?gracePeriodSeconds=0")
            node.destroy()
        self.api.delete(f"{CLAIMS}/{name}")
        self.api.patch(f"{CLASSES}/{name}", {"metadata": {"finalizers": None}})
