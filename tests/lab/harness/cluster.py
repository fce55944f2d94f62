"""The real control plane: etcd, API server, scheduler and controller manager."""
import base64
import json
import secrets

from . import cache
from .api import PORT, Api, ApiError
from .eks import WEBHOOK_PORT, Eks
from .network import LAB_ADDRESS
from .pki import Authority
from .waiting import wait_until

HOST = "cluster.eks.example"
ETCD_URL = "http://127.0.0.1:2379"
CONTROLLERS = [
    "certificatesigningrequest-signing-controller", "daemonset-controller", "deployment-controller",
    "garbage-collector-controller", "job-controller", "namespace-controller",
    "node-lifecycle-controller", "replicaset-controller", "resourceclaim-controller",
    "root-ca-certificate-publisher-controller", "serviceaccount-controller"]


class Cluster:
    endpoint = f"https://{HOST}:{PORT}"
    cidr = "10.100.0.0/16"

    def __init__(self, lab):
        self.lab = lab
        self.authority = Authority(lab.folder / "cluster", "kubernetes")
        self.ca_base64 = base64.b64encode(self.authority.pem).decode()
        self.api = Api(lab.network, self.authority.path, secrets.token_hex())
        self.eks = Eks(lab.network, self.authority, self.api, lab.instances)
        self.kubeconfig = self.write_kubeconfig("admin", PORT, {"token": self.api.token})
        # etcd's defaults name localhost, which not every machine's /etc/hosts has.
        self.etcd = lab.spawn("etcd", [
            cache.tool("etcd"), f"--data-dir={lab.folder}/etcd", "--unsafe-no-fsync",
            f"--listen-client-urls={ETCD_URL}", f"--advertise-client-urls={ETCD_URL}",
            "--listen-peer-urls=http://127.0.0.1:2380",
            "--heartbeat-interval=10", "--election-timeout=100"])
        self.api_server = self.start_api_server()

    def details(self):
        """A NodeConfig's whole cluster section."""
        return {"name": "demo", "apiServerEndpoint": self.endpoint,
                "certificateAuthority": self.ca_base64, "cidr": self.cidr}

    def write_kubeconfig(self, name, port, user):
        path = self.authority.folder / f"{name}.kubeconfig"
        cluster = {"server": f"https://{LAB_ADDRESS}:{port}",
                   "certificate-authority": str(self.authority.path)}
        path.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": name}}]}))
        return path

    def spawn(self, program, flags):
        flags = {**flags, "feature-gates": ",".join(f"{name}=true" for name in self.lab.feature_gates)}
        return self.lab.spawn(program, [
            cache.kubernetes(program), *(f"--{name}={value}" for name, value in flags.items())])

    def start_api_server(self):
        tokens = self.authority.folder / "tokens.csv"
        tokens.write_text(f"{self.api.token},admin,admin,system:masters\n")
        serving = self.authority.issue(HOST, LAB_ADDRESS)
        client = self.authority.issue("kubelet-client", user="system:kube-apiserver")
        policy = self.lab.folder / "audit-policy.json"
        policy.write_text(json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [
            {"level": "Metadata", "userGroups": ["system:nodes"], "omitStages": ["ResponseStarted"]}]}))
        return self.spawn("kube-apiserver", {
            **({"runtime-config": "resource.k8s.io/v1alpha3=true", "audit-policy-file": policy,
                "audit-log-path": self.lab.folder / "audit.log"} if self.lab.feature_gates else {}),
            "advertise-address": LAB_ADDRESS, "secure-port": PORT, "etcd-servers": ETCD_URL,
            "tls-cert-file": serving, "tls-private-key-file": serving,
            "client-ca-file": self.authority.path, "token-auth-file": tokens,
            "authentication-token-webhook-config-file":
                self.write_kubeconfig("webhook", WEBHOOK_PORT, {}),
            "authorization-mode": "Node,RBAC", "enable-admission-plugins": "NodeRestriction",
            "allow-privileged": "true", "enable-priority-and-fairness": "false",
            "service-cluster-ip-range": self.cidr, "service-account-issuer": self.endpoint,
            "service-account-key-file": self.authority.key_path,
            "service-account-signing-key-file": self.authority.key_path,
            "kubelet-client-certificate": client, "kubelet-client-key": client,
            "kubelet-certificate-authority": self.authority.path,
            "kubelet-preferred-address-types": "InternalIP"})

    def requests_of_gpuboot(self, node):
        """Each one's verb and path. Only a lab with feature gates keeps this log."""
        events = map(json.loads, (self.lab.folder / "audit.log").read_text().splitlines())
        return [(each["verb"], each["requestURI"]) for each in events if each["stage"] == "RequestReceived"
                and node.ip in each["sourceIPs"] and each["userAgent"].startswith("gpuboot")]

    def is_up(self):
        for name, process in (("etcd", self.etcd), ("kube-apiserver", self.api_server)):
            if process.poll() is not None:
                log = (self.lab.folder / f"{name}.log").read_text()
                raise RuntimeError(f"{name} has exited:\n{log[-2000:]}")
        try:
            return self.api.get("/readyz")
        except (ApiError, OSError):
            return False

    def finish_starting(self):
        wait_until(self.is_up, "the API server")
        common = {"kubeconfig": self.kubeconfig, "leader-elect": "false", "secure-port": 0}
        self.spawn("kube-scheduler", common)
        self.spawn("kube-controller-manager", {
            **common, "controllers": ",".join(CONTROLLERS), "root-ca-file": self.authority.path,
            "cluster-signing-cert-file": self.authority.path,
            "cluster-signing-key-file": self.authority.key_path,
            "flex-volume-plugin-dir": self.lab.folder / "volume-plugins"})
        rbac = "rbac.authorization.k8s.io"
        self.api.post(f"/apis/{rbac}/v1/clusterrolebindings", {
            "metadata": {"name": "api-server-to-kubelet"},
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "system:kubelet-api-admin"},
            "subjects": [{"apiGroup": rbac, "kind": "User", "name": "system:kube-apiserver"}]})
        self.eks.start_controllers()
        wait_until(lambda: self.api.get("/api/v1/namespaces/default/serviceaccounts/default"),
                   "the controller manager")
