"""nodeadm's own end-to-end cases. docs/migrating.md lists each difference that is allowed here."""
import json
import subprocess
import tomllib

import pytest
import yaml

CONFIG = "etc/kubernetes/kubelet/config.json"
DROP_IN = "etc/kubernetes/kubelet/config.json.d/40-nodeadm.conf"
ENVIRONMENT = "etc/eks/kubelet/environment"
TOML = "etc/containerd/config.toml"
FACTS = {"instanceType": "m4.xlarge", "instanceId": "i-1234567890abcdef0", "region": "us-west-2",
         "zone": "us-west-2f", "nodeIp": "172.16.34.43", "cpuCount": 2, "hasKubeletUnit": True,
         "hasContainerdUnit": True, "nodeName": "ip-172-16-34-43.ec2.internal"}
NVIDIA = {"nvidiaRuntimePath": "/usr/bin/nvidia-container-runtime"}


@pytest.fixture(scope="module")
def cases(shared_data):
    return shared_data / "eks/nodeadm-cases"


@pytest.fixture
def run(render, cases):
    def run(path, kubelet, containerd="1.7.27", status=0, **facts):
        return render((cases / path).read_bytes(), "--kubelet-version", kubelet,
                      "--containerd-version", containerd, status=status, **{**FACTS, **facts})
    return run


def load(path):
    return (tomllib.loads if path.suffix == ".toml" else yaml.safe_load)(
        path.read_text().replace("\t", " "))


@pytest.mark.parametrize("case, name, kubelet, facts", [
    ("kubelet-config-dir", "config.kubelet-config-json.yaml", "1.29.0", {}),
    ("kubelet-config-dir", "config.kubelet-config-yaml.yaml", "1.29.0", {}),
    ("kubelet-config-set-empty", "config.yaml", "1.35.0", {}),
    ("kubelet-config-new-instance-type", "config.kubelet-config-json.yaml", "1.35.0",
     {"instanceType": "mock-type.large"}),
    ("mime-userdata-merge", "config.yaml", "1.35.0", {})])
def test_the_kubelets_config_and_drop_in(run, cases, case, name, kubelet, facts):
    root = run(f"{case}/{name}", kubelet, **facts)
    assert load(root / CONFIG) == load(cases / case / "expected-kubelet-config.json")
    assert load(root / DROP_IN) == load(cases / case / "expected-kubelet-config-drop-in.json")
    assert "--hostname-override=ip-172-16-34-43.ec2.internal" in (root / ENVIRONMENT).read_text()
    assert ("DROPIN_DIR_ALPHA=on" in (root / ENVIRONMENT).read_text()) == (kubelet < "1.30")


def test_max_pods_expressions(run, cases):
    scenarios = list((cases / "custom-max-pods-expression/scenarios").iterdir())
    assert len(scenarios) == 2
    for scenario in scenarios:
        root = run(scenario / "config.yaml", "1.32.0")
        assert load(root / CONFIG) == load(scenario / "expected.json")
        if (scenario / "expected-dropin.json").exists():
            assert load(root / DROP_IN) == load(scenario / "expected-dropin.json")


def test_the_kubelets_flags(run):
    flags = (run("kubelet-flags/config.yaml", "1.35.0") / ENVIRONMENT).read_text()
    assert flags.endswith(
        " --v=5 --node-labels=foo=bar,foo2=baz --register-with-taints=foo=bar:NoSchedule\n")
    assert "--hostname-override=i-1234567890abcdef0" in flags
    assert "pod-infra" not in (run("pod-infra-container/config.yaml", "1.35.0")
                               / ENVIRONMENT).read_text()
    assert not {"kubeAPIQPS", "kubeAPIBurst"} & set(
        load(run("kubelet-version/config.yaml", "1.35.0-eks-5e0fdde") / CONFIG))


@pytest.mark.parametrize("kubelet", ["1.29.0", "1.35.0"])
def test_the_kubeconfig_differs_only_in_its_command(run, cases, kubelet):
    expected = load(cases / "kubeconfig/expected-kubeconfig.yaml")
    command = expected["users"][0]["user"]["exec"]
    command.update(command="/usr/bin/gpuboot", args=["token", *command["args"][2:]])
    assert load(run("kubeconfig/config.yaml", kubelet) / "var/lib/kubelet/kubeconfig") == expected


def test_an_outpost_bootstraps_with_the_clusters_id(run):
    root = run("kubeconfig-outpost/config.yaml", "1.35.0")
    assert "my-cluster-id" in (root / "var/lib/kubelet/bootstrap-kubeconfig").read_text()
    assert "--bootstrap-kubeconfig=" in (root / ENVIRONMENT).read_text()


@pytest.mark.parametrize("kubelet, suffix", [("1.31.0", "-1.31"), ("1.36.0", "")])
def test_the_credential_provider_differs_only_in_its_program(run, cases, kubelet, suffix):
    case = "image-credential-provider"
    expected = load(cases / case / f"expected-{case}-config{suffix}.json")
    expected["providers"][0].update(name="gpuboot", args=["credential-provider"])
    assert load(run(f"{case}/config.yaml", kubelet) / f"etc/eks/{case}/config.json") == expected


@pytest.mark.parametrize("containerd", ["1.7.27", "2.0.5"])
def test_the_base_runtime_spec(run, cases, containerd):
    case = "containerd-base-runtime-spec"
    assert load(run(f"{case}/config.yaml", "1.27.0", containerd)
                / "etc/containerd/base-runtime-spec.json") == load(
                    cases / case / "expected-base-runtime-spec.json")


@pytest.mark.parametrize("case, kubelet, suffix, facts", [
    ("config", "1.31.0", "-pre-1.32", {}), ("config", "1.32.0", "", {}),
    ("runtime-config-neuron", "1.27.0", "", {}), ("runtime-config-nvidia", "1.27.0", "", NVIDIA)])
def test_containerd_1(run, cases, case, kubelet, suffix, facts):
    case = f"containerdv1-{case}"
    assert load(run(f"{case}/configv2.yaml", kubelet, **facts) / TOML) == load(
        cases / case / f"expected-containerd-config{suffix}.toml")
    assert not run(f"{case}/configv3.yaml", kubelet, status=2, **facts).exists()


@pytest.mark.parametrize("case, facts", [
    ("config", {}), ("runtime-config-neuron", {}), ("runtime-config-nvidia", NVIDIA)])
def test_containerd_2(run, cases, case, facts):
    """tests/system/test_real_programs.py has the real containerd compare the schema 2 files."""
    case = f"containerdv2-{case}"
    assert load(run(f"{case}/configv3.yaml", "1.32.0", "2.0.5", **facts) / TOML) == load(
        cases / case / "expected-containerd-configv3.toml")


def test_name_resolution(run, cases):
    assert (run("network-name-resolution/config.yaml", "1.31.0")
            / "run/systemd/resolved.conf.d/40-eks.conf").read_text().strip() == (
                cases / "network-name-resolution/expected-resolved.conf").read_text().strip()


@pytest.mark.parametrize("name", ["basic-env", "empty-env", "no-env", "quote-escaping",
                                  "service-only", "service-specific"])
def test_the_environment(run, cases, name):
    case = cases / "nodeadm-environment-config"
    root = run(case / f"config-{name}.yaml", "1.34.0")
    written = {path.parent.name.partition(".")[0]: path.read_text().strip()
               for path in root.rglob("environment.conf")}
    expected = {path.stem.removeprefix(f"expected-config-{name}").lstrip("-"): path.read_text().strip()
                for path in case.glob(f"expected-config-{name}*")}
    assert written == {"system" if key in ("", "default") else key: text
                       for key, text in expected.items()}


def test_local_disks_and_the_cached_spec(check, cases):
    spec = check((cases / "local-disks/config.yaml").read_bytes())["config"]["spec"]
    assert spec["instance"]["localStorage"]["strategy"] == "RAID0"
    cached = json.loads((cases / "config-cache/cached-config-2.json").read_text())
    spec = check(json.dumps({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig",
                             "spec": cached}))["config"]["spec"]
    assert (spec["cluster"], spec["containerd"]) == (cached["cluster"], cached["containerd"])


def test_config_check_and_its_chain_of_sources(gpuboot_path, cases, tmp_path):
    (tmp_path / "nodeadm").symlink_to(gpuboot_path)
    (tmp_path / "empty").mkdir()

    def status(*sources):
        flags = [word for source in sources for word in ("-c", f"file://{source}")]
        return subprocess.run([tmp_path / "nodeadm", "config", "check", *flags],
                              capture_output=True).returncode
    chain = cases / "config-provider-chain"
    assert status(cases / "config-check/config-good.yaml") == 0
    assert status(cases / "config-check/config-bad.yaml") == 2
    assert status(chain / "config.yaml", tmp_path / "empty") == 0
    assert status(chain) == status(chain / "config.yaml", chain) == 0
