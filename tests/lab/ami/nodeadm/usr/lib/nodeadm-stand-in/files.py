"""The files of nodeadm's config phase. Like it, this writes them in place."""
import base64
import ipaddress
import json
import os
import subprocess
import tomllib
from pathlib import Path

import cloud
from sources import merge
from toml_text import toml_text

PAUSE_IMAGE = "localhost/kubernetes/pause:latest"
BASE_SPEC = "/etc/containerd/base-runtime-spec.json"
SOCI_SOCKET = "/run/soci-snapshotter-grpc/soci-snapshotter-grpc.sock"
NVIDIA_RUNTIME = "/usr/bin/nvidia-container-runtime"
KUBELET = "/etc/kubernetes/kubelet"
PROVIDERS = "/etc/eks/image-credential-provider"
CA = "/etc/kubernetes/pki/ca.crt"
KUBELET_TYPE = {"kind": "KubeletConfiguration", "apiVersion": "kubelet.config.k8s.io/v1beta1"}
# A g4dn.xlarge's. The real one has a table of instance types.
MAX_PODS = 29


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def write_json(path, value):
    write(path, json.dumps(value, indent=4))


def uses_soci(spec):
    if not spec.get("featureGates", {}).get("FastImagePull"):
        return False
    system = Path("/sys/devices/system")
    blocks = sum(path.read_text() == "1\n" for path in system.glob("memory/memory*/online"))
    return (len(list(Path(os.environ.get("CPU_DIR", system / "cpu")).glob("cpu*[0-9]"))) >= 4
            and blocks * int((system / "memory/block_size_bytes").read_text(), 16) >= 7 << 30)


def write_environment(spec):
    for service, variables in spec.get("instance", {}).get("environment", {}).items():
        path, section, key = (
            ("system.conf.d", "Manager", "DefaultEnvironment") if service == "default"
            else (f"system/{service}.service.d", "Service", "Environment"))
        write(f"/etc/systemd/{path}/environment.conf", f"[{section}]\n" + "".join(
            f"{key}={json.dumps(f'{name}={value}').replace('%', '%%')}\n"
            for name, value in sorted(variables.items())))
        subprocess.run(["systemctl", "daemon-reload"], check=True)


def write_soci():
    write("/etc/soci-snapshotter-grpc/config.toml", toml_text({
        "debug": False, "content_store": {"type": "containerd"},
        "cri_keychain": {"enable_keychain": True, "image_service_path": "/run/containerd/containerd.sock"},
        "pull_modes": {"parallel_pull_unpack": {
            "enable": True, "max_concurrent_downloads_per_image": 20,
            "max_concurrent_unpacks_per_image": 12}}}))
    write("/etc/systemd/system/containerd.service.d/10-soci-snapshotter.conf",
          "[Unit]\nRequires=soci-snapshotter.service\nAfter=soci-snapshotter.service\n")
    subprocess.run(["systemctl", "daemon-reload"], check=True)


def containerd_defaults(schema, soci):
    name, binary = ("nvidia", NVIDIA_RUNTIME) if Path(NVIDIA_RUNTIME).exists() else ("runc", "/usr/sbin/runc")
    runtime = {
        "enable_cdi": True, "cni": {"bin_dir": "/opt/cni/bin", "conf_dir": "/etc/cni/net.d"},
        "containerd": {"default_runtime_name": name, "runtimes": {name: {
            "runtime_type": "io.containerd.runc.v2", "base_runtime_spec": BASE_SPEC,
            "options": {"BinaryName": binary, "SystemdCgroup": True}}}}}
    unpacking = {"discard_unpacked_layers": True,
                 **({"snapshotter": "soci", "disable_snapshot_annotations": False} if soci else {})}
    registry = {"config_path": "/etc/containerd/certs.d:/etc/docker/certs.d"}
    plugins = {
        2: {"io.containerd.grpc.v1.cri": merge(runtime, {
            "containerd": unpacking, "sandbox_image": PAUSE_IMAGE, "registry": registry})},
        3: {"io.containerd.cri.v1.images": {
            **unpacking, "pinned_images": {"sandbox": PAUSE_IMAGE}, "registry": registry},
            "io.containerd.cri.v1.runtime": runtime}}
    proxies = {"soci": {"type": "snapshot", "address": SOCI_SOCKET,
                        "exports": {"root": "/var/lib/soci-snapshotter-grpc"}}}
    return {"version": schema, "root": "/var/lib/containerd", "state": "/run/containerd",
            "grpc": {"address": "/run/containerd/containerd.sock"}, "plugins": plugins[schema],
            **({"proxy_plugins": proxies} if soci else {})}


def write_containerd(spec):
    own = spec.get("containerd", {})
    base = json.loads(subprocess.check_output(["ctr", "oci", "spec"]))
    base["process"]["rlimits"] = [{"type": "RLIMIT_NOFILE", "soft": 65536, "hard": 1048576}]
    write_json(BASE_SPEC, merge(base, own.get("baseRuntimeSpec", {})))
    if uses_soci(spec):
        write_soci()
    text = own.get("config", "")
    is_second = Path("/etc/eks/containerd-version.txt").read_text().startswith("2.")
    names_schema_3 = "io.containerd.cri.v1." in text
    if names_schema_3 and not is_second:
        raise RuntimeError("failed to get config template version")
    schema = 3 if is_second and (names_schema_3 or not text) else 2
    path = "/etc/containerd/config.toml"
    write(path, toml_text(merge(containerd_defaults(schema, uses_soci(spec)), tomllib.loads(text))))
    if is_second and schema == 2:
        write(path, subprocess.check_output(["containerd", "config", "migrate"], text=True))


def kubelet_defaults(spec, instance):
    return {
        **KUBELET_TYPE, "address": "0.0.0.0",
        "authentication": {"anonymous": {"enabled": False}, "webhook": {"enabled": True},
                           "x509": {"clientCAFile": CA}},
        "authorization": {"mode": "Webhook"}, "cgroupDriver": "systemd", "cgroupRoot": "/",
        "clusterDNS": [str(ipaddress.ip_network(spec["cluster"]["cidr"])[10])],
        "clusterDomain": "cluster.local",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        **({"imageServiceEndpoint": f"unix://{SOCI_SOCKET}"} if uses_soci(spec) else {}),
        "hairpinMode": "hairpin-veth", "kubeReserved": {"memory": f"{11 * MAX_PODS + 255}Mi"},
        "kubeReservedCgroup": "/runtime", "systemReservedCgroup": "/system", "maxPods": MAX_PODS,
        "protectKernelDefaults": True, "readOnlyPort": 0, "serializeImagePulls": False,
        "providerID": f"aws:///{instance['availabilityZone']}/{instance['id']}",
        "serverTLSBootstrap": True}


def kubeconfig(cluster, region):
    login = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "aws",
             "args": ["eks", "get-token", "--cluster-name", cluster["name"], "--region", region]}
    return {
        "apiVersion": "v1", "kind": "Config", "current-context": "kubelet",
        "clusters": [{"name": "kubernetes", "cluster": {
            "certificate-authority": CA, "server": cluster["apiServerEndpoint"]}}],
        "contexts": [{"name": "kubelet", "context": {"cluster": "kubernetes", "user": "kubelet"}}],
        "users": [{"name": "kubelet", "user": {"exec": login}}]}


def write_kubelet(spec, instance):
    own = spec.get("kubelet", {})
    flags = {"config": f"{KUBELET}/config.json", "kubeconfig": "/var/lib/kubelet/kubeconfig",
             "node-ip": cloud.metadata("meta-data/local-ipv4").decode(), "cloud-provider": "external",
             "hostname-override": instance.get("privateDnsName", instance["id"]),
             "runtime-cgroups": "/runtime.slice/containerd.service",
             "image-credential-provider-bin-dir": PROVIDERS,
             "image-credential-provider-config": f"{PROVIDERS}/config.json"}
    write_json(flags["config"], kubelet_defaults(spec, instance))
    if own.get("config"):
        flags["config-dir"] = f"{KUBELET}/config.json.d"
        write_json(f"{flags['config-dir']}/40-nodeadm.conf", {**KUBELET_TYPE, **own["config"]})
    write_json(flags["kubeconfig"], kubeconfig(spec["cluster"], instance["region"]))
    write_json(flags["image-credential-provider-config"], {
        "kind": "CredentialProviderConfig", "apiVersion": "kubelet.config.k8s.io/v1", "providers": [{
            "name": "ecr-credential-provider", "matchImages": ["*.dkr.ecr.*.amazonaws.com"],
            "defaultCacheDuration": "12h0m0s", "apiVersion": "credentialprovider.kubelet.k8s.io/v1"}]})
    write(CA, base64.b64decode(spec["cluster"]["certificateAuthority"]).decode())
    write("/etc/eks/kubelet/environment", "NODEADM_KUBELET_ARGS=" + " ".join(
        [*(f"--{name}={value}" for name, value in flags.items()), *own.get("flags", [])]))


def write_all(spec, status):
    write_environment(spec)
    write_containerd(spec)
    write_kubelet(spec, status["instance"])
