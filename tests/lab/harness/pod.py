"""A pod that the real scheduler places on one node."""
import secrets

from .registry import BUSYBOX
from .waiting import TIMEOUT_S, wait_until

PODS = "/api/v1/namespaces/default/pods"


class Pod:
    def __init__(self, node, name=None, gpus=0, image=BUSYBOX, command=None, env=None,
                 resource="nvidia.com/gpu", **spec):
        self.lab = node.lab
        self.node = node
        self.name = name or f"pod-{secrets.token_hex(4)}"
        self.path = f"{PODS}/{self.name}"
        container = {
            "name": "main", "image": image, "imagePullPolicy": "IfNotPresent", "command": command,
            "env": [{"name": key, "value": value} for key, value in (env or {}).items()],
            "resources": {"limits": {resource: gpus} if gpus else {}}}
        self.lab.api.post(PODS, {"metadata": {"name": self.name}, "spec": {
            "containers": [container], "nodeSelector": {"kubernetes.io/hostname": node.name},
            "tolerations": [{"operator": "Exists"}], "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False, "dnsPolicy": "Default", **spec}})

    def object(self):
        return self.lab.api.get(self.path)

    def phase(self):
        return self.object()["status"]["phase"]

    def wait_running(self, timeout=TIMEOUT_S):
        def is_running():
            status = self.object()["status"]
            assert status["phase"] != "Failed", f"pod {self.name} failed: {status}"
            return status["phase"] == "Running"
        wait_until(is_running, f"pod {self.name} to run", timeout)
        return self

    def wait_unschedulable(self):
        """Gives the scheduler's reason."""
        def reason():
            conditions = self.object()["status"].get("conditions", [])
            return next((each["message"] for each in conditions
                         if each.get("reason") == "Unschedulable"), None)
        return wait_until(reason, f"the scheduler to turn down pod {self.name}")

    def exec(self, line):
        self.node.wait_serving()
        return self.lab.kubectl("exec", self.name, "--", "sh", "-c", line).strip()

    def pids_limit(self):
        """The pids.max of the pod's cgroup, which is above its containers'."""
        uid = self.object()["metadata"]["uid"].replace("-", "_")
        return self.node.output(f"find /sys/fs/cgroup -path '*pod{uid}.slice/pids.max' | xargs cat")

    def logs(self):
        self.node.wait_serving()
        return self.lab.api.get(f"{self.path}/log")

    def delete(self):
        self.lab.api.delete(self.path)
        wait_until(lambda: not self.object(), f"pod {self.name} to go")
