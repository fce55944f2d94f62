"""What EKS adds to a plain control plane."""
import http.client
import json
import threading

from .api import ApiError
from .signatures import Refused, signer_of_token
from .web import Server

WEBHOOK_PORT = 21362
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"


class Eks:
    def __init__(self, network, authority, api, instances):
        self.api = api
        self.instances = instances
        self.stopped = threading.Event()
        network.serve(lambda: Server(WEBHOOK_PORT, self.review_token, authority))

    def start_controllers(self):
        for work in (("/api/v1/nodes", self.initialize_node), (REQUESTS, self.approve_certificate)):
            threading.Thread(target=self.control, args=work, daemon=True).start()

    def control(self, path, reconcile):
        while not self.stopped.is_set():
            try:
                for item in self.api.watch(path):
                    reconcile(item)
            except (ApiError, OSError, ValueError, http.client.HTTPException):
                # A new watch starts with every object, so a lost update is tried again.
                self.stopped.wait(0.05)

    def review_token(self, request):
        review = json.loads(request.body)
        try:
            instance = signer_of_token(self.instances, review["spec"]["token"])
            if not instance.access:
                raise Refused("the role has no access entry")
            user = ({"username": f"system:node:{instance.name}",
                     "groups": ["system:bootstrappers", "system:nodes"]}
                    if instance.access == "node" else {"username": "lab-user"})
            status = {"authenticated": True, "user": user}
        except Refused as refusal:
            status = {"authenticated": False, "error": str(refusal)}
        request.reply(200, {**review, "status": status})

    def initialize_node(self, node):
        """The cloud controller's part in a join."""
        name, taints = node["metadata"]["name"], node["spec"].get("taints", [])
        kept = [taint for taint in taints if taint["key"] != UNINITIALIZED]
        instance = next((each for each in list(self.instances.values()) if each.name == name), None)
        if kept == taints or not instance:
            return
        self.api.patch(f"/api/v1/nodes/{name}", {
            "metadata": {"resourceVersion": node["metadata"]["resourceVersion"], "labels": {
                "node.kubernetes.io/instance-type": instance.instance_type,
                "topology.kubernetes.io/region": instance.region,
                "topology.kubernetes.io/zone": instance.zone}},
            "spec": {"taints": kept}})

    def approve_certificate(self, request):
        """Without a serving certificate a kubelet answers neither `logs` nor `exec`."""
        if request["spec"]["signerName"] == "kubernetes.io/kubelet-serving" and not request["status"]:
            self.api.patch(f"{REQUESTS}/{request['metadata']['name']}/approval", {
                "status": {"conditions": [{"type": "Approved", "status": "True"}]}})
