"""Input past a limit is refused in little time and memory, and no input crashes a parser."""
import gzip
import json
import os
import random
import subprocess
import tomllib

import pytest

from documents import gpu_node, mime, node_config, said, spec_of

MIB = 1 << 20
PAST_A_LIMIT = {
    "size": lambda: b"#" * (MIB + 1),
    "decompressed size": lambda: gzip.compress(b"#" * (200 * MIB)),
    "nesting": lambda: b"[" * 500000,
    "aliases": lambda: ("a0: &a0 [x, x]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))).encode(),
    "values": lambda: b"".join(b"k%d: 1\n" % n for n in range(90000)),
    "parts": lambda: mime(*["#!/bin/sh\n"] * 10000).encode(),
    "nested parts": lambda: "".join(f"Content-Type: multipart/mixed; boundary=b{n}\n\n--b{n}\n"
                                    for n in range(1000)).encode(),
    "labels": lambda: gpu_node(kubelet={"flags": [
        "--node-labels=" + ",".join(f"a{n}=b" for n in range(80000))]}).encode(),
    "taints": lambda: gpu_node(kubelet={"flags": [
        "--register-with-taints=" + ",".join(f"a{n}:NoExecute" for n in range(50000))]}).encode(),
    "flags": lambda: gpu_node(kubelet={"flags": ["--v=2 " * 150000]}).encode(),
    "images": lambda: gpu_node(images=[f"a{n}" for n in range(5000)]).encode(),
    "toml nesting": lambda: gpu_node(containerd={"config": "a = " + "[" * 10000}).encode(),
    "shell growth": lambda: b"#!/bin/sh\nA=aaaaaaaa\n" + b"A=$A$A\n" * 60,
    "shell nesting": lambda: b"#!/bin/sh\n" + b"$(" * 100000,
    "shell parentheses": lambda: b"#!/bin/bash\n" + (b"(" * 40 + b"a=$(b\n") * 12,
    "shell recursion": lambda: b"#!/bin/bash\nf() { f; f; }; f\n"}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit(gpuboot_path, tmp_path, name):
    """The kernel holds it to one second of CPU and to 64 MB of data."""
    (tmp_path / "input").write_bytes(PAST_A_LIMIT[name]())
    # An emulator needs more than that for itself.
    limits = [] if "GPUBOOT_EMULATED" in os.environ else ["prlimit", "--cpu=1", "--data=64000000"]
    result = subprocess.run([*limits, gpuboot_path, "convert", tmp_path / "input"],
                            capture_output=True, text=True)
    assert result.returncode == 2 and not result.stdout, result.stderr[-500:]
    assert any(word in result.stderr for word in ("limit", "more than", "deep")), result.stderr[:500]


def test_real_use_lies_below_the_limits(check):
    report = check(gzip.compress(gpu_node(
        kubelet={"labels": {f"example.com/label-{n}": "value" for n in range(200)}},
        images=[f"registry.example/image:{n}" for n in range(100)]).encode()))
    assert report["valid"], said(report, "error")


def mutate(generator, data):
    pieces = [b"\n", b"\0", b"\xff", b"\t", b'"', b"'", b"$(", b"${", b"`", b": ", b"- ", b"{", b"[",
              b"&a ", b"*a", b"<<", b"--//\n", b"\\", b"=", b"null", b"-1", b"1e99", b"!!", b"%s%n"]
    data = bytearray(data)
    for _ in range(generator.randint(1, 4)):
        at, other = generator.randrange(len(data)), generator.randrange(len(data))
        data[at:at + generator.randrange(6)] = generator.choice(
            [generator.choice(pieces), data[other:other + generator.randrange(40)], b""])
    return bytes(data)


def test_damaged_input_is_judged_and_what_is_accepted_converts_to_itself(gpuboot_path, repository):
    program = os.environ.get("GPUBOOT_SANITIZED", gpuboot_path)
    generator = random.Random(1)
    seeds = [(repository / "cloud-init/example.yaml").read_text(), mime(
        node_config(kubelet={"flags": ['--node-labels="a=b"'], "maxPodsExpression": "max_pods - 1",
                             "config": {"registerWithTaints": [{"key": "a", "effect": "NoExecute"}]}},
                    containerd={"config": '[plugins."a.b"]\nc = ["d", 1]\n'}),
        "version: v1\nsharing: {mps: {resources: [{name: a, replicas: 2}]}}\n",
        "#!/bin/bash\nA=(x y); F=/etc/kubernetes/kubelet/kubelet-config.json\n"
        'for i in "${A[@]}"; do ctr -n k8s.io i pull a.example/$i; done\n'
        '/etc/eks/bootstrap.sh demo --kubelet-extra-args "--max-pods=${N:-5}"\n'
        "echo \"$(jq '.podPidsLimit=9' $F)\" >$F\ncat >/tmp/a <<E\n$F\nE\n")]

    def run(*arguments, data):
        result = subprocess.run([program, *arguments, "-"], input=data, capture_output=True)
        assert result.returncode in (0, 2), (data, result.stderr)
        return result
    accepted = 0
    for _ in range(300):
        data = mutate(generator, generator.choice(seeds).encode())
        if json.loads(run("check", "--json", data=data).stdout)["valid"]:
            accepted += 1
            converted = run("convert", data=data).stdout
            assert run("convert", data=converted).stdout == converted, data
    assert accepted > 20


def test_large_maps_merge_like_small_ones(check):
    """Past a few dozen keys they are searched another way."""
    def part(start, value):
        names = [f"k{n}" for n in range(start, start + 100)]
        return node_config(
            kubelet={"config": dict.fromkeys(names, value)},
            containerd={"config": "".join(f"{name} = {value}\n" for name in names),
                        "baseRuntimeSpec": {"a": {name: value for name in names}}})
    report = check(mime(part(0, 1), node_config(containerd={"baseRuntimeSpec": {"a": 0}}), part(50, 2),
                        part(100, 3).replace("    config:\n", "    config:\n      k199: 0\n", 1)))
    spec, merged = spec_of(report), {f"k{n}": min(n // 50 + 1, 3) for n in range(200)}
    assert list(spec["kubelet"]["config"].items()) == list(merged.items())
    assert tomllib.loads(spec["containerd"]["config"]) == merged
    assert spec["containerd"]["baseRuntimeSpec"]["a"] == {f"k{n}": merged[f"k{n}"] for n in range(50, 200)}
    assert [report["origins"][f"spec.kubelet.config.k{n}"]["part"] for n in (0, 60, 199)] == [1, 3, 4]


def test_a_repeated_key_is_found_among_many(check):
    labels = gpu_node(kubelet={"labels": {f"k{n}": "a" for n in range(100)}}).replace("k70:", "k7:")
    toml = gpu_node(containerd={"config": "".join(f"k{n % 99} = 1\n" for n in range(60, 160))})
    assert "'k7' is given again" in said(check(labels), "error")
    assert "'k60' is defined twice" in said(check(toml), "error")


def test_a_long_script_is_read(check):
    lines = "".join(f"V{n}=10.0.0.1; echo $V{n} host{n}.example >>/etc/hosts\n" for n in range(1200))
    assert spec_of(check(gzip.compress(f"#!/bin/sh\n{lines}/etc/eks/bootstrap.sh demo".encode())))
