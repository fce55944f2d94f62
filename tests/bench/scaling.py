#!/usr/bin/python3
"""usage: tests/bench/scaling.py GPUBOOT [INPUT]...

Counts the instructions of `check` on each kind of large input and on a tenth of it, less those of an
empty document. Linear work gives a ratio of about 10. It needs valgrind, but no root and no lab.
"""
import gzip
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "cli"))
from documents import gpu_node, mime, node_config  # noqa: E402


def each(pattern, count):
    return [pattern.replace("#", f"{n:05}") for n in range(count)]


def keys(pattern, count, value="1"):
    return dict.fromkeys(each(pattern, count), value)


def script(pattern, count):
    return mime(gpu_node(), "\n".join(["#!/bin/sh", *each(pattern, count)]))


def toml(text):
    return node_config(containerd={"config": text})


INPUTS = {
    "toml-parts": (250, lambda count: mime(*map(toml, each(
        '[plugins."p#"]\n' + "".join(f'key{n} = "value"\n' for n in range(10)), count)))),
    "toml-keys": (5000, lambda count: toml("".join(each("k# = 1\n", count)))),
    "unknown-keys": (4000, lambda count: node_config(kubelet={"config": keys("key#", count)})),
    "keys-in-parts": (250, lambda count: mime(*(
        node_config(kubelet={"config": keys(f"key{n}x#", 16)}) for n in range(count)))),
    "gates": (4000, lambda count: node_config(
        kubelet={"config": {"featureGates": keys("Gate#", count, True)}})),
    "refused-values": (4000, lambda count: node_config(
        kubelet={"config": {"featureGates": keys("Gate#", count, "x")}})),
    "runtime-spec": (4000, lambda count: node_config(containerd={"baseRuntimeSpec": keys("k#", count)})),
    "environment": (4000, lambda count: node_config(
        instance={"environment": {"default": keys("V#", count)}})),
    "labels": (4000, lambda count: gpu_node(kubelet={"labels": keys("l#", count)})),
    "taints": (4000, lambda count: gpu_node(kubelet={"taints": each("t#:NoSchedule", count)})),
    "flags": (1000, lambda count: gpu_node(kubelet={"flags": each("--vmodule=m#=1", count)})),
    "images": (4000, lambda count: gpu_node(images=each("r.example/i:#", count))),
    "script-commands": (4000, lambda count: script("mkdir /data/#", count)),
    "script-variables": (4000, lambda count: script("V#=$V00000", count)),
    "script-files": (4000, lambda count: script("echo a >/data/#", count)),
    "script-appends": (4000, lambda count: script("echo line # >>/etc/hosts", count))}


def millions_of_instructions(program, text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "input").write_bytes(gzip.compress(text.encode()))
        result = subprocess.run(
            ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={folder}/out",
             program, "check", f"{folder}/input"], capture_output=True, text=True)
    return int(re.search(r"I +refs: +([\d,]+)", result.stderr)[1].replace(",", "")) / 1e6


def main(program, *names):
    floor = millions_of_instructions(program, gpu_node())
    print(f"{'input':18}{'count':>6}{'a tenth':>10}{'all':>10}{'ratio':>7}")
    for name in names or INPUTS:
        count, make = INPUTS[name]
        small, large = (millions_of_instructions(program, make(n)) - floor for n in (count // 10, count))
        print(f"{name:18}{count:6}{small:8.1f} M{large:8.1f} M{large / small:7.1f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
