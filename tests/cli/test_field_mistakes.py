"""The kinds of mistake that tests/field-cases has one of each, and near misses that are none."""
import base64
import json
import subprocess

import pytest

from documents import gpu_node, line_of, mime, node_config, said, spec_of

BOOTSTRAP = "/etc/eks/bootstrap.sh"
CRI = 'plugins."io.containerd.grpc.v1.cri"'
IMAGES = 'plugins."io.containerd.cri.v1.images"'
MIRROR = '.registry.mirrors."docker.io"]\nendpoint = ["https://a.example"]\n'
RAID = {"instance": {"localStorage": {"strategy": "RAID0"}}}
NO_SWAP_CHECK = {"kubelet": {"config": {"failSwapOn": False}}}


def with_script(text, **spec):
    return mime(text if text.startswith("#cloud") else f"#!/bin/bash\n{text}\n", node_config(**spec))


def assert_says(report, severity, words):
    """One finding with these words, or none at all."""
    assert [each["severity"] for each in report["diagnostics"]] == [severity] * bool(words), report
    assert not words or words in said(report, severity)


@pytest.mark.parametrize("kubelet, words", [
    ({"config": {"systemReserved": {"memory": "500MB"}}}, "500MB"),
    ({"config": {"kubeReserved": {"memory": "1gi"}}}, "1gi"),
    ({"config": {"kubeReserved": {"memory": "1 Gi"}}}, "1 Gi"),
    ({"config": {"kubeReserved": {"cpu": "10%"}}}, "10%"),
    ({"config": {"kubeReserved": {"cpu": -1}}}, "-1"),
    ({"config": {"kubeReserved": {"ephemeralStorage": "1Gi"}}}, "'ephemeral-storage'?"),
    ({"config": {"evictionHard": {"memory.available": "<5%"}}}, "<5%"),
    ({"config": {"evictionHard": {"nodefs.available": "110%"}}}, "110%"),
    ({"config": {"evictionHard": {"memory": "1Gi"}}}, "memory.available"),
    ({"config": {"evictionSoftGracePeriod": {"memory.available": 60}}}, "30s"),
    ({"config": {"evictionMinimumReclaim": {"nodefs.available": "1GB"}}}, "1GB"),
    ({"config": {"reservedMemory": [{"numaNode": 0, "limits": {"memory": "1GB"}}]}}, "1GB"),
    ({"config": {"reservedMemory": [{"numaNode": 0, "limits": {"memory": "1Gi", "a": 5}}]}}, None),
    ({"config": {"containerLogMaxSize": "50MB"}}, "50MB"),
    ({"config": {"cpuManagerPolicy": "Static"}}, "none or static"),
    ({"flags": ["--kube-reserved cpu=1,memory=2GiB"]}, "2GiB"),
    ({"flags": ["--kube-reserved=memory=2K", "--kube-reserved=cpu=1"]}, "2K"),
    ({"flags": ["--eviction-hard=memory.available=1Gi"]}, "--eviction-hard"),
    ({"flags": ["--feature-gates=KubeletPSI"]}, "NAME=true"),
    ({"flags": ["--node-labels=zone=$(curl -s http://a.example/zone)"]}, "imds"),
    ({"flags": ["--node-ip=$(hostname -i)"]}, "no shell"),
    ({"flags": ["--node-ip `hostname -i`"]}, "no shell"),
    ({"flags": ["--volume-plugin-dir='/a $(b c)'"]}, None),
    ({"flags": ["--volume-plugin-dir='/a`' --cert-dir='/b`' --v 2"]}, None),
    ({"config": {"kubeReserved": {"cpu": 0.5, "memory": "1e9", "pid": 1000, "ephemeral-storage": None},
                 "evictionHard": {"memory.available": "1.5Gi", "nodefs.available": "0%"}}}, None),
    ({"flags": ['--eviction-hard="memory.available<5%, pid.available<1k"', "--kube-reserved="]}, None),
    ({"config": {"evictionHard": {"memory.available": "5%%"}}}, None),
    ({"config": {"kubeReserved": {"memory": "2GB"}}, "flags": ["--kube-reserved=memory=2G"]}, None)])
def test_a_value_that_the_kubelet_exits_over_is_refused(check, kubelet, words):
    assert_says(check(node_config(kubelet=kubelet)), "error", words)


def test_a_later_part_can_put_a_value_right(check):
    assert_says(check(mime(*(node_config(kubelet={"config": {"kubeReserved": {"memory": size}}})
                             for size in ("2GB", "2Gi")))), "error", None)


@pytest.mark.parametrize("gate, is_on, version, words", [
    ("DisableKubeletCloudCredentialProviders", True, "1.32", None),
    ("DisableKubeletCloudCredentialProviders", True, "1.36", "1.33 and later lack"),
    ("DynamicKubeletConfig", False, "1.30", "lack"),
    ("KubeletPSI", True, "1.32", "came in 1.33"),
    ("KubeletPSI", True, "1.33", None),
    ("SidecarContainers", False, "1.33", "always on"),
    ("SidecarContainers", True, "1.33", None),
    ("SidecarContainers", False, "1.32", None),
    ("DynamicResourceAlocation", True, "1.36", "DynamicResourceAllocation?"),
    ("NotYetInvented", True, "1.34", "NotYetInvented"),
    ("NotYetInvented", True, "1.36", None)])
def test_a_gate_that_this_kubelet_lacks_or_has_locked(check, gate, is_on, version, words):
    for kubelet in ({"config": {"featureGates": {gate: is_on}}},
                    {"flags": [f"--feature-gates=AllBeta=true,{gate}={is_on}"]}):
        assert_says(check(node_config(kubelet=kubelet), "--kubelet-version", version), "warning", words)


@pytest.mark.parametrize("toml, version, severity, words", [
    (f"[{CRI}{MIRROR}", "1.7.27", "error", "config_path"),
    (f"[{IMAGES}{MIRROR}", "2.1.4", "error", "config_path"),
    (f'[{CRI}.registry]\nconfig_path = "/a"\n[{CRI}{MIRROR}', "2.1.4", "error", "mirrors"),
    (f'[{CRI}.registry]\nconfig_path = ""\n[{CRI}{MIRROR}', "2.1.4", "error", None),
    (f"[{CRI}.registry.mirrors]\n", "2.1.4", "error", None),
    (f"[{CRI}.registry.configs.a.tls]\nca_file = '/a'\n", "1.7.27", "error", "hosts.toml"),
    (f"[{CRI}.registry.configs.a.tls]\nca_file = '/a'\n", "2.1.4", "warning", "ignores"),
    (f"[{CRI}.registry.configs.a.auth]\nusername = 'a'\n", "1.7.27", "error", None),
    (f"[{CRI}]\nsystemd_cgroup = true\n", "1.7.27", "error", "systemd_cgroup"),
    ("[plugins.cri]\nsandbox_image = 'a'\n", "1.7.27", "error", "plugins.cri"),
    (f"[{CRI}.containerd]\ndefault_runtime_name = 'crun'\n", "2.1.4", "error", "crun"),
    (f"[{CRI}.containerd]\ndefault_runtime_name = 'crun'\n", "2.2.4", "warning", "conf.d"),
    (f"imports = ['/a.toml']\n[{CRI}{MIRROR}", "1.7.27", "warning", "config_path"),
    (f"[{CRI}.containerd]\ndefault_runtime_name = 'crun'\nruntimes.crun = {{}}\n", "2.1.4", "error", None)])
def test_settings_with_which_containerd_serves_no_pods(check, tmp_path, toml, version, severity, words):
    (tmp_path / "facts").write_text(json.dumps({"containerdVersion": version}))
    assert_says(check(node_config(containerd={"config": toml}), "--facts", tmp_path / "facts"),
                severity, words)


@pytest.mark.parametrize("text, spec, words", [
    ("sudo /sbin/swapon -p 5 /dev/nvme1n1", {}, "failSwapOn"),
    ("swapon -va", {}, "failSwapOn"),
    ("echo '/s none swap sw 0 0' | tee -a /etc/fstab", {}, "failSwapOn"),
    ("systemctl enable --now dev-zram0.swap", {}, "failSwapOn"),
    ("#cloud-config\nswap: {filename: /s, size: 2G}\n", {}, "failSwapOn"),
    ("swapoff -a; swapon /a; swapon /b; swapoff /a", {}, "(/b)"),
    ("swapon /s", {"kubelet": {**NO_SWAP_CHECK["kubelet"], "flags": ["--fail-swap-on"]}}, "failSwapOn"),
    ("#cloud-config\nmounts: [[/dev/a, /a], [/dev/b, none, swap, sw]]\n", {}, "(/dev/b)"),
    ("printf '# no swap here\\n/a swapdir xfs\\n/s none swap noauto\\n' >>/etc/fstab", {}, None),
    ("swapon /s", NO_SWAP_CHECK, None),
    ("swapon /s", {"kubelet": {"flags": ["--fail-swap-on=false"]}}, None),
    ("swapon --show; swapon -s; mkswap /s; echo swapon /s", {}, None),
    ("swapon /s; swapoff -a", {}, None),
    ("#cloud-config\nswap: {size: 0}\n", {}, None),

    ("aws s3 sync s3://a /mnt/k8s-disks/0/a", RAID, "/mnt/k8s-disks/0/a"),
    ("D=/mnt/k8s-disks/0; echo a >$D/a", RAID, "/mnt/k8s-disks/0/a"),
    ("tar xf a --directory=/mnt/k8s-disks/0", RAID, "status --wait"),
    ("#cloud-config\nwrite_files: [{path: /mnt/k8s-disks/0/a, content: a}]\n", RAID, "hide"),
    ("cd /data/2", {"instance": {"localStorage": {"strategy": "Mount", "mountPath": "/data/"}}}, "/data/2"),
    (f"mkdir /mnt/k8s-disks/0/a; {BOOTSTRAP} demo --local-disks raid0", {}, "after the call"),
    (f"{BOOTSTRAP} demo --local-disks raid0; mkdir /mnt/k8s-disks/0/a", {}, None),
    ("gpuboot status --wait; mkdir /mnt/k8s-disks/0/a", RAID, None),
    ("setup-local-disks raid0; mkdir /mnt/k8s-disks/0/a", RAID, None),
    ("(until mountpoint /mnt/k8s-disks/0; do sleep 1; done; mkdir /mnt/k8s-disks/0/a) &", RAID, None),
    ("ln -s /mnt/k8s-disks/0 /scratch; df /mnt/k8s-disks/0; mkdir /mnt/k8s-disks/a", RAID, None),
    ("sysctl -w kernel.core_pattern=/mnt/k8s-disks/0/a; pip config set a /mnt/k8s-disks/0", RAID, None),
    ("mkdir /mnt/k8s-disks/0/a", {}, None),

    ("curl -o /etc/containerd/config.d/a.toml https://a.example", {}, "config.d/a.toml"),
    ("echo >/tmp/a.toml; cp /tmp/a.toml /etc/containerd/config.d/", {}, "a.toml"),
    (f"echo >/etc/containerd/config.d/a.conf; {BOOTSTRAP} demo", {}, "a.conf"),
    (f"echo >/etc/containerd/config.d/a.toml; {BOOTSTRAP} demo", {}, None),
    ("echo >/etc/containerd/config.d/a.toml", {"containerd": {"config": 'imports = ["config.d/*"]'}}, None),
    ("echo >/etc/containerd/config.d/a.toml; sed -i '1a imports = [\"config.d/a.toml\"]' "
     "/etc/containerd/config.toml", {}, "could not follow"),
    ("echo >/etc/containerd/certs.d/a.example/hosts.toml", {}, None),
    ("echo >/etc/containerd/registries.d/a.example/hosts.toml", {}, None),
    ("echo >/etc/containerd/conf.d/a.toml",
     {"containerd": {"config": f"[{CRI}.containerd]\ndefault_runtime_name = 'crun'"}}, None),
    ("echo a >>/etc/eks/containerd/containerd-config.toml", {}, "only a node that bootstrap.sh"),
    ("sed -i s/a/b/ /etc/kubernetes/kubelet/kubelet-config.json", {}, "only a node that bootstrap.sh"),

    ("KUBELET_EXTRA_ARGS=--v=2", {}, "spec.kubelet.flags"),
    ('export KUBELET_EXTRA_ARGS="$KUBELET_EXTRA_ARGS --v=2"', {}, "spec.kubelet.flags"),
    ("echo 'export USE_MAX_PODS=false' >/etc/profile.d/a.sh", {}, "USE_MAX_PODS"),
    ("echo 'Environment=\"KUBELET_EXTRA_ARGS=--v=2\"' >/etc/sysconfig/a", {}, "KUBELET_EXTRA_ARGS"),
    (f"USE_MAX_PODS=false; {BOOTSTRAP} demo", {}, "never reaches"),
    (f"export USE_MAX_PODS=false; sudo {BOOTSTRAP} demo", {}, "never reaches"),
    (f"{BOOTSTRAP} demo; export USE_MAX_PODS=false", {}, "never reaches"),
    (f"echo USE_MAX_PODS=false >>/etc/environment; {BOOTSTRAP} demo", {}, "never reaches"),
    (f"export USE_MAX_PODS=false; {BOOTSTRAP} demo --use-max-pods true", {}, "replaces"),
    (f"sed -i '/errexit/a set -x' {BOOTSTRAP}", {}, "nothing calls it"),
    (f"sed -i 's/^USE_MAX_PODS=.*/USE_MAX_PODS=false/' {BOOTSTRAP}; {BOOTSTRAP} demo", {}, "no such line"),
    (f"sed -i '/errexit/a . /opt/a' {BOOTSTRAP}; {BOOTSTRAP} demo", {}, "takes from /opt/a"),
    (f"USE_MAX_PODS=false; {BOOTSTRAP} demo --use-max-pods $USE_MAX_PODS", {}, None),
    ("export IP_FAMILY=ipv4; echo '${IP_FAMILY}' | envsubst >/a", {}, None),
    ("export CLUSTER_ID=a KUBELET_EXTRA_ARGS= MY_USE_MAX_PODS=1 API_RETRY_ATTEMPTS=3", {}, None),
    ("LOCAL_DISKS=(a b); echo ${#LOCAL_DISKS[@]}", {}, None),

    (f"{BOOTSTRAP} demo \\ \n  --use-max-pods false", {}, "--use-max-pods"),
    (f"{BOOTSTRAP} demo \\\n  # more pods\n  --use-max-pods false", {}, "--use-max-pods"),
    (f"{BOOTSTRAP} demo \\\n\n  --ip-family ipv4 --use-max-pods false", {}, "--ip-family --use-max-pods"),
    ("curl https://a.example\n  -u me:secret", {}, "never gets -u;"),
    (f"MORE='--use-max-pods false'\n{BOOTSTRAP} demo\n  $MORE", {}, "--use-max-pods"),
    ('f() { while getopts n: o; do :; done; shift $((OPTIND - 1)); "$@"; }; f -n 3 ls', {}, None),
    (f"{BOOTSTRAP} demo \\\n  --use-max-pods false", {}, None),

    ("f() { yum install -y a || { sleep 1; f; }; }; f", {}, None),
    ("f() { (($1 > 9)) && exit 1; curl a.example || f $(($1 + 1)); }; f 0", {}, None),
    ("f() { ls /a || g; }; g() { sleep 1; f; }; f", {}, None),
    ("f() { logger a; sleep 60; f; }; f &", {}, None),
    ("echo 'ls /a || /opt/again' >/opt/again; /opt/again", {}, None),
    ('f() { ls /a || f "$1."; }; f a', {}, "further calls of f")])
def test_a_script_that_does_not_do_what_it_seems_to(check, text, spec, words):
    assert_says(check(with_script(text, **spec)), "warning", words)


def test_a_variable_ends_with_its_part(check):
    report = check(mime("#!/bin/sh\nexport USE_MAX_PODS=false",
                        f"#!/bin/sh\nexport USE_MAX_PODS=true; echo $USE_MAX_PODS; {BOOTSTRAP} demo"))
    assert_says(report, "warning", "never reaches")
    assert report["diagnostics"][0]["part"] == 1


def test_a_function_that_works_through_its_arguments(check):
    spec = spec_of(check(with_script(
        'f() { [ $# -eq 0 ] && return; crictl pull "r.example/$1:1"; shift; f "$@"; }; f a b c')))
    assert [image["name"] for image in spec["images"]] == [f"r.example/{name}:1" for name in "abc"]


@pytest.mark.parametrize("edit", [
    r"sed -i '/^set -o errexit/a\\nsource /etc/a.sh' FILE",
    "sed -i '/^set -o errexit/a\\\n. /etc/a.sh' FILE",
    r"sudo sed -i.old -e '/errexit$/i source /etc/a.sh' FILE",
    r"sed -Ei 's#^(set -o errexit)#\1\nKUBELET_EXTRA_ARGS=--max-pods=23#' FILE",
    r"sed -i '2i export KUBELET_EXTRA_ARGS=--max-pods=23' FILE",
    r"sed '/errexit$/a . /etc/a.sh' FILE >/tmp/a && mv /tmp/a FILE"])
def test_lines_that_are_added_to_bootstrap_sh_count(check, edit):
    settings = "echo KUBELET_EXTRA_ARGS=--max-pods=23 >/etc/a.sh\n"
    report = check(mime("#!/bin/sh\n" + settings + edit.replace("FILE", BOOTSTRAP),
                        f"#!/bin/sh\n\n{BOOTSTRAP} demo"))
    assert (spec_of(report)["kubelet"]["maxPods"], report["diagnostics"]) == (23, [])
    assert report["origins"]["spec.kubelet.maxPods"]["part"] == 2


@pytest.mark.parametrize("arguments", [
    ["s/o/0/"], ["s/o/<&>/g"], ["-E", r"s|(o+) (t)|\2\n\1\||"], [r"s/\(.\)$/\1\1/;2d"], ["s/^./X/g"],
    ["/two/a  more"], [r"/two/a\  more\tstill"], [r"/two/a\\nmore"], ["$a\\\nlast\\\nof all"],
    ["-e", "1i first", "-e", r"\,f.*r,c other; text"], ["/no such line/d"], [r"s/\s*two//"]])
def test_sed_is_followed_as_the_real_one_works(check, arguments):
    text = "one too two\nthree\nfoo four\n"
    real = subprocess.run(["sed", *arguments], input=text, capture_output=True, text=True, check=True)
    quoted = " ".join(f"'{each}'" for each in arguments)
    report = check(with_script(f"""[ "$(printf %s '{text}' | sed {quoted}; echo .)" = '{real.stdout}.' ] &&
                                   crictl pull a.example/same"""))
    assert len(spec_of(report)["images"]) == 1 and report["diagnostics"] == []


@pytest.mark.parametrize("write", [
    json.dumps, lambda value: json.dumps(value, ensure_ascii=False),
    lambda value: json.dumps(value, indent="\t", separators=(",", "\n\t:")),
    lambda value: "\t" + json.dumps(value).replace("/", "\\/") + "\n\t\n"])
def test_any_json_is_read(check, write):
    text = "\U0001f680 \u2028 \x85 \x7f \uffff \\ud83d \" é"
    document = write({"apiVersion": "gpuboot/v1", "kind": "GpuNode", "spec": {
        "cluster": {"name": "demo"}, "containerd": {"baseRuntimeSpec": {"hostname": text}}}})
    for user_data in (document, mime(document),
                      f"#!/bin/sh\ncat >/etc/eks/nodeadm.d/a.json <<'END'\n{document}\nEND\n"):
        assert spec_of(check(user_data))["containerd"]["baseRuntimeSpec"] == {"hostname": text}


@pytest.mark.parametrize("line", ["kind: GpuNode", "apiVersion: gpuboot/v1", "name: demo", "maxPods: 9",
                                  "  kubelet:", "    maxPods", "- --v=2"])
def test_a_no_break_space_is_named(check, line):
    text = gpu_node(kubelet={"maxPods": 9, "flags": ["--v=2"]})
    first = check(text.replace(line, line.replace(" ", "\xa0")))["diagnostics"][0]
    assert first["severity"] == "error" and "no-break space" in first["fix"]
    assert line_of(text, line) - first["line"] in (0, 1)  # a value is put on its key's line


def test_a_no_break_space_in_text_is_not_blamed(check):
    text = gpu_node() + "  pool:\n    # note:\xa0a\n    tags: {a: b\xa0c}\n"
    assert spec_of(check(text))["pool"]["tags"] == {"a": "b\xa0c"}
    assert "line the key up" in said(check(text + "   b: c\n"), "error")


def test_half_a_surrogate_pair_is_replaced_as_go_does(check):
    document = json.dumps({"apiVersion": "gpuboot/v1", "kind": "GpuNode",
                           "spec": {"containerd": {"baseRuntimeSpec": {"hostname": "\ude80a\ud83d"}}}})
    spec = spec_of(check(mime(gpu_node(), document)))
    assert spec["containerd"]["baseRuntimeSpec"] == {"hostname": "\ufffda\ufffd"}


@pytest.mark.parametrize("command", ["sync", "file", "sudo sync", "yum upgrade\nsync\nreboot"])
def test_a_command_is_not_taken_for_base64(gpuboot, command):
    assert base64.b64decode("".join(command.split()), validate=True)
    encoded = base64.b64encode(command.encode()).decode()
    for body in (f"\n{command}", f"Content-Transfer-Encoding: base64\n\n{encoded}"):
        user_data = mime("#!", node_config()).replace("\n#!", body)
        assert f"\n\n{command}\n" in gpuboot("generate", "userdata", "-", input=user_data).stdout
