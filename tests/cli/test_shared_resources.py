"""gpu.sharing.resources, and NVIDIA's config that maps onto it."""
import json
import re

import pytest
import yaml

from documents import gpu_node, mime, said, spec_of

P4D = ("--instance-type", "p4d.24xlarge")
MIXED = {"profile": ["3g.20gb", "2g.10gb", "1g.5gb"], "strategy": "mixed"}
TAG = "k8s.io/cluster-autoscaler/node-template/resources/nvidia.com/"


def plugin_config(replicas, way="timeSlicing", **more):
    resources = [{"name": name, "replicas": count} for name, count in replicas.items()]
    return yaml.safe_dump({"version": "v1", "sharing": {way: {"resources": resources, **more}}})


def shares(*resources, mig=MIXED, **more):
    sharing = {"mode": "time-slicing", "resources": list(resources), **more}
    return gpu_node(gpu={"mig": mig, "sharing": sharing})


@pytest.fixture(scope="module")
def case(repository):
    return lambda name: (repository / "tests/field-cases" / name).read_text()


@pytest.fixture(scope="module")
def capacity(gpuboot):
    """What the cluster autoscaler is told of a p4d.24xlarge."""
    def run(document):
        group = gpuboot("generate", "launch-template", "--format", "group", "--subnet", "subnet-0a", *P4D,
                        "-", input=document)
        return {tag["Key"].removeprefix(TAG): int(tag["Value"]) for tag in json.loads(group.stdout)["Tags"]
                if tag["Key"].startswith(TAG) and tag["Value"] != "0"}
    return run


@pytest.mark.parametrize("name, replicas", [("share-one-size.mime", {"mig-1g.5gb": 4}),
                                            ("share-unevenly.mime", {"mig-1g.5gb": 2, "mig-3g.20gb": 6})])
def test_a_field_case_means_the_same_to_every_command(gpuboot, check, capacity, case, name, replicas):
    document = case(name)
    expected = {kind: 8 * replicas.get(kind, 1) for kind in ("mig-1g.5gb", "mig-2g.10gb", "mig-3g.20gb")}
    assert check(document, *P4D)["diagnostics"] == []
    converted = gpuboot("convert", "-", input=document).stdout
    assert capacity(document) == capacity(converted) == expected
    assert gpuboot("convert", "-", input=converted).stdout == converted

    objects = yaml.safe_load_all(gpuboot("generate", "karpenter", *P4D, "-", input=document).stdout)
    overlay, = (each for each in objects if each["kind"] == "NodeOverlay")
    assert overlay["spec"]["capacity"] == {
        f"nvidia.com/{kind}": str(count) for kind, count in {"gpu": 0, **expected}.items()}

    config_map = gpuboot("generate", "device-plugin", "--format", "config-map", "-", input=document).stdout
    written = yaml.safe_load(yaml.safe_load(config_map)["data"]["default"])["sharing"]["timeSlicing"]
    assert written["resources"] == [{"name": f"nvidia.com/{kind}", "replicas": count}
                                    for kind, count in replicas.items()]


def test_too_many_replicas_are_one_error_with_the_manuals_range(check, case, repository):
    manual = (repository / "docs/configuration.md").read_text()
    limits = re.search(r"`gpu\.sharing\.replicas` \| integer (from \d+ to \d+)", manual)[1]
    error, = check(case("vram-slices.mime"))["diagnostics"]
    assert (error["severity"], error["line"]) == ("error", 23)
    assert "15360" in error["message"] and error["fix"].endswith(limits)


@pytest.mark.parametrize("document, expected", [
    (shares("mig-1g.5gb", {"name": "mig-2g.10gb", "replicas": 2}, replicas=3),
     {"mig-1g.5gb": 24, "mig-2g.10gb": 16, "mig-3g.20gb": 8}),
    (shares({"name": "mig-1g.5gb", "replicas": "2"}, {"name": "mig-2g.10gb", "replicas": 1},
            renameByDefault=True),
     {"mig-1g.5gb.shared": 16, "mig-2g.10gb": 8, "mig-3g.20gb": 8}),
    (shares(" NVIDIA.com/MIG-1g.5gb+me", replicas=2,
            mig={"profile": ["1g.5gb+me", "1g.5gb"], "strategy": "mixed"}),
     {"mig-1g.5gb.me": 16, "mig-1g.5gb": 8}),
    (shares("gpu", replicas=2, mig={"profile": "3g.20gb"}), {"gpu": 32}),
    (shares("mig-3g.20gb", replicas=2, renameByDefault=True, mig={"profile": "3g.20gb"}), {"gpu": 16}),
    (mime(gpu_node(gpu={"mig": MIXED}), plugin_config({"nvidia.com/gpu": 4})),
     {"mig-1g.5gb": 8, "mig-2g.10gb": 8, "mig-3g.20gb": 8}),
    (mime(gpu_node(), plugin_config({"nvidia.com/mig-1g.5gb": 2, "nvidia.com/gpu": 5})), {"gpu": 40}),
    (mime(gpu_node(), plugin_config({"nvidia.com/gpu": 4}), gpu_node(gpu={"sharing": {"replicas": 2}})),
     {"gpu": 16}),
    (mime(shares("mig-1g.5gb", replicas=3), plugin_config({"mig-2g.10gb": 2})),
     {"mig-1g.5gb": 8, "mig-2g.10gb": 16, "mig-3g.20gb": 8})],
    ids=["common", "renamed", "spelling", "single", "single-by-size", "mixed-by-gpu", "lacking",
         "later-replicas", "later-list"])
def test_what_is_not_listed_stays_whole(capacity, document, expected):
    assert capacity(document) == expected


def test_an_entry_that_the_node_lacks_gets_a_warning_and_has_no_effect(check, capacity, case):
    document = case("share-unevenly.mime").replace("[3g.20gb, 2g.10gb,", "[2g.10gb,")
    assert capacity(document) == {"mig-1g.5gb": 16, "mig-2g.10gb": 8}
    warning, = check(document, *P4D)["diagnostics"]
    assert "nvidia.com/mig-3g.20gb have no effect" in warning["message"]
    assert warning["fix"].endswith("nvidia.com/mig-2g.10gb or nvidia.com/mig-1g.5gb")


def test_mig_devices_that_another_program_lays_out_can_be_listed(gpuboot, check):
    document = shares("gpu", "mig-1g.5gb", replicas=2, mig={"strategy": "mixed"})
    assert check(document, *P4D)["diagnostics"] == []
    assert "no such resource" in said(check(document, "--instance-type", "g5.xlarge"), "warning")
    written = gpuboot("generate", "device-plugin", "--format", "config-map", *P4D, "-", input=document).stdout
    assert "migStrategy: mixed" in written and "nvidia.com/mig-1g.5gb" in written


@pytest.mark.parametrize("gpu, names", [
    ({}, ["gpu"]), ({}, ["nvidia.com/gpu", "nvidia.com/mig-1g.5gb"]),
    ({"mig": {"strategy": "mixed"}}, ["gpu"]),
    ({"mig": MIXED}, ["mig-1g.5gb", "mig-2g.10gb", "mig-3g.20gb"])])
def test_a_list_that_shares_all_alike_has_the_form_of_0_1_0(check, gpu, names):
    """Else an upgrade would take it for a change, and refuse that while pods hold GPUs."""
    report = check(mime(gpu_node(gpu=gpu), plugin_config(dict.fromkeys(names, 4))))
    assert spec_of(report)["gpu"]["sharing"] == {"mode": "time-slicing", "replicas": 4}
    assert "spec.gpu.sharing.resources" not in report["origins"]


def test_the_limit_of_mps_is_for_the_resource_that_the_node_has(check):
    def judge(replicas):
        return check(mime(gpu_node(), plugin_config(replicas, "mps")), *P4D)
    assert judge({"gpu": 48, "mig-1g.5gb": 49})["valid"]
    assert "at most 48" in said(judge({"gpu": 49, "mig-1g.5gb": 2}), "error")


def with_resources(text):
    return mime(gpu_node(), f"version: v1\nsharing: {{timeSlicing: {{resources: {text}}}}}\n")


@pytest.mark.parametrize("document, words", [
    (gpu_node(gpu={"sharing": {"mode": "time-slicing", "replicas": 15360}}), "from 1 to 1024"),
    (gpu_node(gpu={"sharing": {"mode": "slices", "replicas": 2}}), "time-slicing or mps"),
    (gpu_node(gpu={"sharing": {"resources": [{"name": "gpu", "replicas": 2}]}}), "no mode"),
    (gpu_node(gpu={"sharing": {"mode": "mps", "resources": {"gpu": 2}}}), "a list"),
    (gpu_node(gpu={"mig": {"profile": MIXED["profile"]}}), "strategy: mixed"),
    (shares("mig-1g.5gb", replicas=2, mig={**MIXED, "strategy": "both"}), "single or mixed"),
    (shares("mig-1g.5gb"), "at least 2"),
    (shares("mig-1g.5gb", {"name": "mig-2g.10gb", "replicas": 2}), "mig-1g.5gb has no replicas"),
    (shares({"name": "mig-1g.5gb", "replicas": 0}), "from 1 to 1024"),
    (shares({"name": "mig-1g.5gb", "replicas": [2]}), "from 1 to 1024"),
    (shares({"replicas": 2}), "needs a name"),
    (shares({"name": "mig-1g.5gb", "replica": 2}, replicas=2), "'replicas'"),
    (shares(None, replicas=2), "name cannot be empty"),
    (shares(*(f"mig-{n}" for n in range(200)), replicas=2), "more than 100"),
    (with_resources("[{name: amd.com/gpu, replicas: 2}]"), "name cannot be 'amd.com/gpu'"),
    (with_resources("[{name: gpu}]"), "a name and replicas"),
    (with_resources("[gpu]"), "a name and replicas"),
    (with_resources("[{name: gpu, replicas: 1}]"), "at least 2"),
    (with_resources("[{name: gpu, replicas: 2.5}]"), "whole number"),
    (with_resources("[{name: gpu, replicas: 2}, {name: nvidia.com/gpu, replicas: 3}]"), "listed twice")],
    ids=lambda each: each if len(each) < 40 else "")
def test_one_mistake_is_one_error(check, document, words):
    report = check(document)
    assert len(report["diagnostics"]) == 1 and words in said(report, "error"), report["diagnostics"]


@pytest.mark.parametrize("document, words", [
    (with_resources("[{name: gpu, replicas: 2, devices: all}, {name: gpu, replicas: 2}]"), ""),
    (with_resources("[{name: gpu, replicas: 2, devices: [0]}]"), "rename and devices have no effect"),
    (with_resources("[{name: gpu, replicas: 2, rename: mine}]"), "rename and devices have no effect"),
    (with_resources("[]"), "nothing is shared"),
    (shares({"name": "mig-1g.5gb", "replicas": 2}, replicas=3), "gpu.sharing.replicas has no effect"),
    (shares("mig-1g.5gb", mode="none"), "resources has no effect with the mode none"),
    (mime(gpu_node(), "version: v1\nflags: {renameByDefault: true}"), "move it to sharing.timeSlicing"),
    (mime(gpu_node(), "version: v1\nflags: {plugin: {migStrategy: mixed}}"), "move it to flags"),
    (mime(gpu_node(), "version: v1\nflags: {migStrategie: mixed}"), "did you mean 'migStrategy'"),
    (mime(gpu_node(), "version: v1\nresources: {gpus: [{pattern: '*', name: big}]}"), "names of resources")],
    ids=lambda each: each if len(each) < 45 else "")
def test_what_has_no_effect_is_one_warning(check, document, words):
    report = check(document)
    assert report["valid"] and len(report["diagnostics"]) == bool(words) and words in said(report, "warning")
