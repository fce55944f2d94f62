"""An EC2 instance in the lab: a machine, what AWS knows of it, and what the cluster sees."""
import json

from . import ami
from .api import ApiError
from .imds import Instance
from .machine import Machine
from .pod import PODS, Pod
from .userdata import is_for_cloud_init
from .waiting import TIMEOUT_S, wait_until

TIMELINE = "/run/gpuboot/status.json"


class Node(Machine, Instance):
    def __init__(self, lab, number, user_data, instance_type="g4dn.xlarge", containerd="2",
                 gpuboot="enabled", cloud_init=None, cloud_final="after-multi-user",
                 nodeadm_units=False, proxy_only=False):
        """An "absent" gpuboot leaves its libraries on the node; "never" leaves no trace.

        nodeadm_units is True for a stand-in for nodeadm, and "upstream" for the real one.
        With proxy_only the node reaches IMDS, the cluster and lab.web.proxy, and nothing else.
        """
        assert nodeadm_units in (False, True, "upstream")
        assert gpuboot in ("enabled", "present", "absent", "never")
        assert cloud_final in ("after-multi-user", "before-multi-user")
        Instance.__init__(self, number, instance_type, user_data)
        Machine.__init__(self, lab, lab.folder / self.instance_id, self.ip, self.mac)
        self.containerd = containerd
        self.pods = []
        self.has_cloud_init = (nodeadm_units or is_for_cloud_init(user_data)
                               if cloud_init is None else cloud_init)
        ami.add_base(self)
        if self.has_cloud_init:
            self.before_boot.append(ami.seed_cloud_init)
        else:
            self.write("/etc/cloud/cloud-init.disabled", "")
        if self.has_cloud_init and not nodeadm_units:
            ami.enable_containerd(self)
        if cloud_final == "before-multi-user":
            ami.run_scripts_before_multi_user(self)
        if nodeadm_units:
            ami.add_nodeadm(self, is_upstream=nodeadm_units == "upstream",
                            scripts_run_last=cloud_final == "after-multi-user")
        if gpuboot in ("absent", "never"):
            self.remove("/usr/bin/gpuboot")
        if gpuboot == "never":
            self.remove("/usr/lib/gpuboot")
        self.needs_install = gpuboot == "enabled"
        if proxy_only:
            lab.network.silence(self.ip, 80, 443)

    def boot(self):
        if self.needs_install:
            self.needs_install = False
            self.bake(["gpuboot", "install", "--root", "/"])
        return super().boot()

    def destroy(self):
        super().destroy()
        self.lab.network.end_silence(self.ip)
        self.lab.web.proxy.forget(self)
        for pod in self.pods:
            self.lab.api.delete(f"{pod.path}?gracePeriodSeconds=0")
        self.lab.api.delete(f"{PODS}?fieldSelector=spec.nodeName={self.name}&gracePeriodSeconds=0")
        self.lab.api.delete(f"/api/v1/nodes/{self.name}")
        self.lab.api.delete(
            f"/apis/resource.k8s.io/v1/resourceslices?fieldSelector=spec.nodeName={self.name}")
        del self.lab.instances[self.ip]

    def status(self):
        """What `gpuboot status --json` prints, or None before init has started."""
        if not self.exists(TIMELINE):
            return None
        return json.loads(self.run(["gpuboot", "status", "--json"], check=False).stdout)

    def timeline(self):
        """The file behind status(), which is cheaper to watch."""
        return json.loads(self.read(TIMELINE)) if self.exists(TIMELINE) else {}

    def wait_status(self, state="ready", timeout=TIMEOUT_S):
        """Waits for the boot to end, and insists on how."""
        wait_until(lambda: self.timeline().get("state") in ("ready", "failed"),
                   "gpuboot init to end", timeout)
        status = self.status()
        assert status["state"] == state, [step for step in status["steps"] if "diagnostic" in step]
        return status

    def wait_step(self, name, state="done", timeout=TIMEOUT_S):
        def reached():
            timeline = self.timeline()
            step = next((step for step in timeline.get("steps", []) if step["name"] == name), {})
            if step.get("state") == state:
                return step
            assert step.get("state") != "failed", step
        return wait_until(reached, f"step {name} to be {state}", timeout)

    def cloud_init_has_ended(self):
        return self.exists("/run/cloud-init/result.json")

    def wait_cloud_init(self, timeout=TIMEOUT_S):
        """Gives cloud-init's errors."""
        wait_until(self.cloud_init_has_ended, "cloud-init to end", timeout)
        return json.loads(self.read("/run/cloud-init/result.json"))["v1"]["errors"]

    def object(self):
        return self.lab.api.get(f"/api/v1/nodes/{self.name}")

    def condition(self, kind):
        conditions = (self.object() or {}).get("status", {}).get("conditions", [])
        return next((each for each in conditions if each["type"] == kind), None)

    def wait_condition(self, kind, status="True", timeout=TIMEOUT_S):
        def reached():
            condition = self.condition(kind)
            return condition if condition and condition["status"] == status else None
        return wait_until(reached, f"{kind}={status} on the Node", timeout)

    def wait_ready(self, timeout=TIMEOUT_S):
        """Gives the Node once this boot's kubelet has called it Ready."""
        boot_id = self.read("/proc/sys/kernel/random/boot_id").strip()

        def ready():
            node = self.object()
            if not node:
                assert self.timeline().get("state") != "failed", self.console()[-2000:]
                return None
            states = {each["type"]: each["status"] for each in node["status"]["conditions"]}
            is_fresh = node["status"]["nodeInfo"]["bootID"] == boot_id
            return node if is_fresh and states["Ready"] == "True" else None
        return wait_until(ready, "the Node to be Ready", timeout)

    def wait_serving(self):
        """Waits until the API server can reach the kubelet."""
        def answers():
            try:
                return self.lab.api.get(f"/api/v1/nodes/{self.name}/proxy/healthz")
            except ApiError:
                return False
        wait_until(answers, "the kubelet's serving certificate")

    def wait_failure(self, step, timeout=TIMEOUT_S):
        """Gives the console's one FAILED line, from its cause on."""
        line = self.wait_console(f"gpuboot: FAILED {step}: ", timeout)
        assert self.console().count("\ngpuboot: FAILED") == 1
        return line.partition(f"FAILED {step}: ")[2]

    def allocatable(self, resource="nvidia.com/gpu"):
        return int(self.object()["status"]["allocatable"].get(resource, 0))

    def wait_allocatable(self, count, resource="nvidia.com/gpu"):
        wait_until(lambda: self.allocatable(resource) == count, f"{count} of {resource}",
                   interval=0.02)

    def wait_event(self, reason):
        """Gives its message."""
        return wait_until(lambda: next((event["message"] for event in self.events()
                                        if event["reason"] == reason), None), f"the event {reason}")

    def taints(self):
        """As key=value:Effect, without those that Kubernetes itself comes and goes with."""
        return sorted(
            f"{taint['key']}={taint['value']}:{taint['effect']}" if taint.get("value")
            else f"{taint['key']}:{taint['effect']}"
            for taint in self.object()["spec"].get("taints", [])
            if not taint["key"].startswith(("node.kubernetes.io/", "node.cloudprovider.")))

    def events(self):
        return self.lab.api.get(
            f"/api/v1/events?fieldSelector=involvedObject.name={self.name}")["items"]

    def images(self):
        """The names that containerd has for the kubelet."""
        return self.output(["ctr", "--namespace=k8s.io", "images", "list", "--quiet"]).split()

    def pod(self, *arguments, **options):
        self.pods.append(Pod(self, *arguments, **options))
        return self.pods[-1]
