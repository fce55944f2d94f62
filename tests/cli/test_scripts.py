"""What `check` and `convert` read out of shell parts, without running them."""
import pytest

from documents import gpu_node, mime, node_config, said, spec_of

BOOTSTRAP = "/etc/eks/bootstrap.sh"
FILE = "/etc/kubernetes/kubelet/kubelet-config.json"


def script(*lines):
    return "\n".join(["#!/bin/bash", *lines, ""])


@pytest.mark.parametrize("lines", [
    [f"{BOOTSTRAP} demo --kubelet-extra-args '--max-pods 7'"],
    [f"KUBELET_EXTRA_ARGS=--max-pods=7 bash {BOOTSTRAP} demo"],
    ["export KUBELET_EXTRA_ARGS=--max-pods=7", f"sudo -E {BOOTSTRAP} demo --b64-cluster-ca ''"],
    ["N=${UNSET:-7}", 'A=(--kubelet-extra-args "--max-pods=$N")', f'{BOOTSTRAP} "${{A[@]}}" demo'],
    [f'join() {{ {BOOTSTRAP} "$1" --kubelet-extra-args "--max-pods=$2"; }}', "join demo 7"],
    [f"{BOOTSTRAP} demo", f"jq '.maxPods = 7' {FILE} >/tmp/a && mv /tmp/a {FILE}"],
    [f"echo \"$(jq --argjson n 7 '.maxPods=$n' {FILE})\" >{FILE}",
     f"{BOOTSTRAP} demo --use-max-pods false"],
    ["cat >/tmp/n.yaml <<END", node_config(kubelet={"config": {"maxPods": 7}}) + "END",
     "nodeadm init -c file:///tmp/n.yaml"],
    ["cat <<'END' | sudo tee /etc/eks/nodeadm.d/a.yaml", gpu_node(kubelet={"maxPods": 7}) + "END"]])
def test_ways_to_set_max_pods(check, lines):
    spec = spec_of(check(script(*lines)))
    assert (spec["cluster"]["name"], spec["kubelet"]["maxPods"]) == ("demo", 7)


@pytest.mark.parametrize("command", ["[[ -d /x ]]", "((1 > 2))", "{ ls; }", "(ls)", "ls >/dev/null",
                                     "if ls; then ls; fi", "for a in b; do ls; done"])
@pytest.mark.parametrize("joint", ["||", "&&", "|", "|&", ";", "&"])
def test_any_command_may_be_joined_to_another(check, command, joint):
    report = check(script(f"{command} {joint} ls", f"{BOOTSTRAP} demo"))
    assert (spec_of(report)["cluster"]["name"], report["diagnostics"]) == ("demo", [])


def test_every_flag_of_bootstrap_sh(check):
    spec = spec_of(check(script(
        f"PAUSE_CONTAINER_IMAGE=a.example/pause {BOOTSTRAP} demo --apiserver-endpoint a.example "
        "--aws-api-retry-attempts 5 --cluster-id id --container-runtime containerd "
        "--containerd-config-file /etc/c.toml --dns-cluster-ip fd00::a,fd00::b "
        "--docker-config-json {} --enable-docker-bridge false --enable-local-outpost true "
        "--ip-family IPv6 --local-disks raid10 --mount-bpf-fs false --pause-container-account 1 "
        "--pause-container-version 3.9 --service-ipv6-cidr fd00::/108 --use-max-pods false"),
        "--instance-type", "g4dn.xlarge"))
    assert spec["cluster"] == {"name": "demo", "apiServerEndpoint": "https://a.example",
                               "cidr": "fd00::/108", "enableOutpost": True, "id": "id"}
    assert spec["kubelet"]["config"] == {"clusterDNS": ["fd00::a", "fd00::b"]}
    assert spec["kubelet"]["maxPods"] == 110
    assert spec["instance"]["localStorage"]["strategy"] == "RAID10"
    assert spec["bootstrapScript"] == {
        "useMaxPods": False, "ipFamily": "ipv6", "mountBpfFs": False, "pauseAccount": "1",
        "containerdConfigFile": "/etc/c.toml", "pauseImage": "a.example/pause", "pauseVersion": "3.9"}


def test_pulls_in_loops_and_in_the_background(check):
    spec = spec_of(check(script(
        "for i in a b; do ctr -n k8s.io i pull --user me:$(cat /p) r.example/$i:1; done",
        "crictl pull r.example/c:1 &", f"{BOOTSTRAP} demo")))
    assert [(image["name"], image["policy"]) for image in spec["images"]] == [
        ("r.example/a:1", "wait"), ("r.example/b:1", "wait"), ("r.example/c:1", "background")]


def test_a_label_from_imds_becomes_a_lookup(check):
    spec = spec_of(check(script(
        "Z=$(curl -s http://metadata.invalid/latest/meta-data/placement/availability-zone-id)",
        f'{BOOTSTRAP} demo --kubelet-extra-args "--node-labels=a=b,zone=$Z"')))
    assert spec["kubelet"]["labels"] == {"a": "b", "zone": {"imds": "placement/availability-zone-id"}}


def test_cloud_config_commands_and_files_are_read(check):
    spec = spec_of(check(f"""#cloud-config
write_files:
  - path: /etc/eks/nodeadm.d/a.yaml
    content: '{{apiVersion: gpuboot/v1, kind: GpuNode, spec: {{kubelet: {{maxPods: 7}}}}}}'
runcmd:
  - [{BOOTSTRAP}, demo]
"""))
    assert (spec["cluster"]["name"], spec["kubelet"]["maxPods"]) == ("demo", 7)


@pytest.mark.parametrize("line, words", [
    (f"{BOOTSTRAP} $(aws ssm get-parameter)", "could not follow"),
    (f'{BOOTSTRAP} demo --kubelet-extra-args "--max-pods=$(calculate)"', "--max-pods"),
    (f"{BOOTSTRAP} demo; sed -i s/a/b/ {FILE}", "sed"),
    (f"{BOOTSTRAP} demo; curl -s https://a.example/x | bash", "not in the userData"),
    (f"{BOOTSTRAP} demo; ctr images pull r.example/a:1", "k8s.io"),
    (f"{BOOTSTRAP} demo --use-max-pods=false", "no effect"),
    (f"jq .maxPods=7 {FILE} | sponge {FILE}; {BOOTSTRAP} demo", "replaces the maxPods"),
    (f"if [ -f /x ]; then {BOOTSTRAP} demo; fi", "condition")])
def test_what_cannot_be_followed_or_has_no_effect_is_said(check, line, words):
    report = check(script(line))
    assert report["valid"] and words in said(report, "warning")


def test_nothing_is_run(check, tmp_path):
    check(script(f"touch {tmp_path}/a", f"X=$(touch {tmp_path}/b)", f"echo >{tmp_path}/c"))
    assert list(tmp_path.iterdir()) == []


def test_convert_names_what_it_leaves_behind(gpuboot):
    result = gpuboot("convert", "-", input=mime(
        "#cloud-config\npackages: [htop]\n",
        script("yum install -y htop", f"{BOOTSTRAP} demo --containerd-config-file /etc/c.toml")))
    assert "bootstrapScript" not in result.stdout
    assert all(word in result.stderr for word in ("cloud-init", "yum", "--containerd-config-file"))


def test_render_gives_the_scripts_layout(render):
    root = render(script(f"{BOOTSTRAP} demo --kubelet-extra-args --max-pods=7",
                         f"jq .podPidsLimit=9 {FILE} | sponge {FILE}"),
                  region="cn-north-1", lacksSandboxArchive=True)
    assert '"podPidsLimit": 9' in (root / FILE[1:]).read_text()
    assert "--max-pods=7" in (
        root / "etc/systemd/system/kubelet.service.d/30-kubelet-extra-args.conf").read_text()
    assert "918309763551.dkr.ecr.cn-north-1.amazonaws.com.cn/eks/pause:3.5" in (
        root / "etc/containerd/config.toml").read_text()
