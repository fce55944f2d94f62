"""`gpuboot fleet`."""
import gzip
import json
import math
from xml.etree import ElementTree

import pytest

from harness.fleets import STEPS, as_kubectl_prints, node, random_fleet

SMALL = [
    node("quick", "config 5.00+0.10*, driver 5.10+2.00*, images 5.10+1.00, ready 7.10+0.00*"),
    node("slow", "config 6.00+0.30*, driver 6.30+1.00, images 6.30+90.00*, ready 96.30+0.10*", version=None),
    node("broken", "config 7.00+0.20*, driver 7.20+4.00* failed", "InstallFailed", "a GPU is missing"),
    node("dead", "config 4.00+0.10*, ready 9.00+0.00*", kubelet="Unknown"),
    node("booting", None, "PullingImages", "Pulling a"),
    node("other", None, None, version=None)]


@pytest.fixture
def summary(gpuboot):
    return lambda nodes: json.loads(gpuboot("fleet", "--json", input=as_kubectl_prints(nodes)).stdout)


def test_it_gives_each_steps_spread_the_slowest_and_why_others_are_not_ready(gpuboot, summary):
    found = summary(SMALL)
    assert [found[key]
            for key in ("nodes", "ready", "otherNodes", "versions")] == [5, 2, 1, {"0.2.0": 4, "0.1.0": 1}]
    assert found["boot"] == {"nodes": 3, "medianMs": 9000, "p95Ms": 96400, "maxMs": 96400}
    steps = {each.pop("name"): each for each in found["steps"]}
    assert list(steps) == ["os", "config", "images", "driver", "ready"] and steps["os"]["maxMs"] == 7000
    assert steps["driver"] == {"medianStartMs": 6300, "nodes": 3, "medianMs": 2000, "p95Ms": 4000,
                               "maxMs": 4000, "critical": 2, "failed": 1}
    assert [(each["name"], each["longestStep"])
            for each in found["slowest"]] == [("slow", "images"), ("dead", "os"), ("quick", "os")]
    assert [(each["name"], each["reason"]) for each in found["notReady"]] == [
        ("broken", "InstallFailed"), ("dead", "NodeStatusUnknown"), ("booting", "PullingImages")]
    text = gpuboot("fleet", "-", input=as_kubectl_prints(SMALL)).stdout
    for words in ("5 (0.2.0 on 4, 0.1.0 on 1). Ready: 2.", "96.4 s  slow  g6e.12xlarge  images took 90.0 s",
                  "1 InstallFailed: broken\n        a GPU is missing\n"):
        assert words in text


def test_a_large_fleet_fits_one_screen_and_its_figures_are_right(gpuboot, summary):
    nodes = random_fleet(600)
    lines = gpuboot("fleet", input=as_kubectl_prints(nodes)).stdout.splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) == 100
    found = summary(nodes)
    lines = [dict(part.strip("*").split(" ") for part in
                  each["metadata"]["annotations"]["gpuboot/timeline"].split(", ")) for each in nodes]
    for step in found["steps"][1:]:
        lengths = sorted(round(1000 * float(line[step["name"]].split("+")[1])) for line in lines)
        assert [step[key] for key in ("medianMs", "p95Ms", "maxMs")] == [lengths[math.ceil(600 * share) - 1]
                                                                         for share in (0.5, 0.95, 1)]
    boots = sorted((sum(round(1000 * float(each)) for each in line["ready"].split("+")) for line in lines),
                   reverse=True)
    assert [each["bootMs"] for each in found["slowest"]] == boots[:5]
    picture = ElementTree.fromstring(gpuboot("fleet", "--svg", input=as_kubectl_prints(nodes)).stdout)
    assert {"os", *STEPS} < set(picture.itertext())
    assert all(int(bar.get("x", 0)) + int(bar.get("width").rstrip("%")) < 760
               for bar in picture.findall("{*}rect"))


@pytest.mark.parametrize("form", [
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), lambda text: text.encode("utf-16"),
    lambda text: gzip.compress(text.encode()), lambda text: "\n".join(map(json.dumps, SMALL)),
    lambda text: as_kubectl_prints(SMALL[:2]) + as_kubectl_prints([]) + as_kubectl_prints(SMALL[2:]),
    lambda text: json.dumps({"kind": "NodeList", "items": [{**each, "kind": None} for each in SMALL]})])
def test_each_way_to_save_the_nodes_gives_the_same(gpuboot, summary, tmp_path, form):
    data = form(as_kubectl_prints(SMALL))
    (tmp_path / "nodes").write_bytes(data if isinstance(data, bytes) else data.encode())
    assert json.loads(gpuboot("fleet", "--json", tmp_path / "nodes").stdout) == summary(SMALL)


@pytest.mark.parametrize("text, words", [
    ("", "invalid JSON at line 1"), ("apiVersion: v1\nitems: []\n", "invalid JSON at line 1"),
    (as_kubectl_prints(SMALL)[:-3], "invalid JSON at line"), ('{"items": [1]}', "an object with no name"),
    (as_kubectl_prints([{**SMALL[0], "kind": "Pod"}]), "it holds Pod")])
def test_other_input_is_refused_with_what_to_give(gpuboot, text, words):
    result = gpuboot("fleet", input=text, status=2)
    assert words in result.stderr and "kubectl get nodes -o json" in result.stderr and result.stdout == ""


@pytest.mark.parametrize("line", ["<b> 1+1", "a 1+1, a 2+2", "a nan+1", "a 1e99+1", "a -1+1", "a 1+1,",
                                  "a" * 40 + " 1+1"])
def test_a_timeline_that_cannot_be_read_is_counted(gpuboot, summary, line):
    found = summary([node("a", line)])
    assert (found["unreadableTimelines"], found["steps"]) == (1, [])


def test_a_nodes_words_cannot_steer_the_terminal(gpuboot):
    text = gpuboot("fleet",
                   input=as_kubectl_prints([node("a\x1b[2J", None, "B\n", "\x9b31m\r" + "é" * 200)])).stdout
    assert all(line.isprintable() and len(line) <= 100 for line in text.split("\n")) and text.count("\n") == 4


def test_the_time_before_gpuboot_ends_with_the_earliest_step(summary):
    found = summary([node("edited", "config 900.00+0.10 failed, gpus 5.00+3.00*, ready 8.00+0.00*")])
    assert found["steps"][0]["maxMs"] == 5000


def test_an_empty_cluster_is_no_error(gpuboot):
    assert gpuboot("fleet", input=as_kubectl_prints([])).stdout.startswith("Nodes with gpuboot: 0.")
    ElementTree.fromstring(gpuboot("fleet", "--svg", input=as_kubectl_prints([])).stdout)
