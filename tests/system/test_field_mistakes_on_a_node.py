"""A boot, and the real kubelet, agree with what `check` says of the field cases."""
import json

import pytest

from harness import node_config, point_at

pytestmark = pytest.mark.slow
JUDGED_FLAGS = """--kube-reserved=memory=2GB --kube-reserved=memory=2G --system-reserved=memory=1gi
    --kube-reserved=cpu=-1 --kube-reserved=cpu=.5,pid=1e3 --kube-reserved=ephemeralStorage=1Gi
    --eviction-hard=memory.available<0 --eviction-hard=memory.available<0% --eviction-hard=memory<1Gi
    --eviction-hard=nodefs.available<110% --eviction-minimum-reclaim=nodefs.available=0%
    --eviction-minimum-reclaim=nodefs.available=0 --cpu-manager-policy=Static --memory-manager-policy=none
    --topology-manager-scope=Pod --feature-gates=DynamicKubeletConfig=true
    --feature-gates=CSIVolumeHealth=true --feature-gates=ExecProbeTimeOut=true""".split()


@pytest.fixture
def case(lab, repository):
    return lambda name: point_at(lab.cluster, (repository / "tests/field-cases" / name).read_bytes())


def test_settings_that_are_sourced_into_bootstrap_sh_count(new_node, case):
    node = new_node(case("sourced-settings.mime")).boot()
    assert node.wait_ready()["status"]["capacity"]["pods"] == "23"


@pytest.mark.parametrize("name, word", [("hub-cache.yaml", "config_path"), ("bad-reserve.yaml", "2GB")])
def test_the_boot_refuses_what_check_does(new_node, case, name, word):
    assert word in new_node(case(name)).boot().wait_console("gpuboot: FAILED config: ")


def test_check_objects_to_a_flag_exactly_if_the_kubelet_exits_over_it(new_node):
    node = new_node(node_config(cluster={"name": "demo"})).boot()
    node.wait_ready()
    node.run("systemctl stop gpuboot-serve kubelet")
    version = node.output("kubelet --version").split(" v")[1].strip()
    start = ". /etc/eks/kubelet/environment; timeout 4 kubelet $NODEADM_KUBELET_ARGS"
    for flag in JUDGED_FLAGS:
        node.write("/tmp/document", node_config(cluster={"name": "demo"}, kubelet={"flags": [flag]}))
        report = node.run(f"gpuboot check --json --kubelet-version {version} /tmp/document", check=False)
        kubelet = node.run(f"{start} '{flag}'", check=False)
        assert (kubelet.returncode != 124) == bool(json.loads(report.stdout)["diagnostics"]), (
            flag, kubelet.stderr[-500:])
