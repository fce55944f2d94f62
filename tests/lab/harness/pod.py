"""A pod that the real scheduler places on one node."""
import secrets

from .registry import BUSYBOX
from .waiting import TIMEOUT_S, wait_until

PODS = "/api/v1/namespaces/default/pods"
CLAIM_TEMPLATES = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaimtemplates"


class Pod:
    def __init__(self, node, name=None, gpus=0, image=BUSYBOX, command=None, env=None,
                 resource="nvidia.com/gpu", security=None, host_paths=(), pull_policy="IfNotPresent",
                 claim=None, pull_secret=None, **spec):
        """claim is the `devices` of a ResourceClaim that the pod gets to itself."""
        self.lab = node.lab
        self.node = node
        self.name = name or f"pod-{secrets.token_hex(4)}"
        self.path = f"{PODS}/{self.name}"
        container = {
            "name": "main", "image": image, "imagePullPolicy": pull_policy, "command": command,
            "env": [{"name": key, "value": value} for key, value in (env or {}).items()],
            "securityContext": security,
            "volumeMounts": [{"name": f"v{number}", "mountPath": path}
                             for number, path in enumerate(host_paths)],
            "resources": {"limits": {resource: gpus} if gpus else {}}}
        volumes = [{"name": f"v{number}", "hostPath": {"path": path}}
                   for number, path in enumerate(host_paths)]
        if pull_secret:
            # The kubelet pulls without a secret that has not reached its cache, but waits for a volume.
            volumes.append({"name": "logins", "secret": {"secretName": pull_secret}})
            container["volumeMounts"].append({"name": "logins", "mountPath": "/logins"})
            spec["imagePullSecrets"] = [{"name": pull_secret}]
        if claim:
            self.lab.api.post(CLAIM_TEMPLATES, {"metadata": {"name": self.name},
                                                "spec": {"spec": {"devices": claim}}})
            container["resources"]["claims"] = [{"name": "own"}]
            spec["resourceClaims"] = [{"name": "own", "resourceClaimTemplateName": self.name}]
        self.lab.api.post(PODS, {"metadata": {"name": self.name}, "spec": {
            "containers": [container], "nodeSelector": {"kubernetes.io/hostname": node.name},
            "volumes": volumes, "tolerations": [{"operator": "Exists"}], "terminationGracePeriodSeconds": 1,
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

    def container(self):
        """The ID of the one that runs, or None."""
        status = self.object()["status"].get("containerStatuses", [{"state": {}}])[0]
        return status["containerID"] if "running" in status["state"] else None

    def wait_restarted(self, container):
        """After a reboot, until it runs in another container than that one."""
        wait_until(lambda: self.phase() == "Failed" or self.container() not in (None, container),
                   f"the new container of pod {self.name}")
        return self.wait_running()

    def gpu_nodes(self):
        return self.exec("ls /dev | grep 'nvidia[0-9]' || true").split()

    def wait_unschedulable(self):
        """Gives the scheduler's reason."""
        def reason():
            conditions = self.object()["status"].get("conditions", [])
            return next((each["message"] for each in conditions
                         if each.get("reason") == "Unschedulable"), None)
        return wait_until(reason, f"the scheduler to turn down pod {self.name}")

    def wait_event(self, reason):
        """Gives its message."""
        path = ("/api/v1/namespaces/default/events"
                f"?fieldSelector=involvedObject.name={self.name},reason={reason}")
        return wait_until(lambda: self.lab.api.get(path)["items"], f"the pod's event {reason}")[0]["message"]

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
