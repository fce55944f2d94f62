"""The userData cases, as they are and as people might save them."""
import base64
import gzip
import json
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from documents import said, spec_of

FACTS = ("--instance-type", "g4dn.xlarge", "--kubelet-version", "1.34")
FIELD_CASES = Path(__file__).parent.parent / "field-cases"
FIELD_RESULTS = json.loads((FIELD_CASES / "expected.json").read_text())
SAVED_AS = {
    "itself": lambda data: data,
    "crlf": lambda data: data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data.removeprefix(b"\xef\xbb\xbf"),
    "utf-16": lambda data: data.decode("utf-8-sig").encode("utf-16"),
    "indented": lambda data: textwrap.indent(data.decode("utf-8-sig"), "  ").encode(),
    "no final newline": lambda data: data.rstrip(),
    "gzip": gzip.compress,
    "gzip in base64": lambda data: base64.encodebytes(gzip.compress(data))}


def assert_means(spec, expected, name):
    kubelet = spec["kubelet"]
    found = {"cluster": spec["cluster"]["name"], **kubelet}
    for key in {"cluster", "maxPods", "podPidsLimit"} & set(expected):
        assert found[key] == expected[key], name
    assert kubelet["labels"].items() >= expected.get("labels", {}).items(), name
    assert sorted(kubelet["taints"]) == sorted(expected.get("taints", [])), name
    assert sorted(image["name"] for image in spec["images"]) == sorted(
        expected.get("images", [])), name


def assert_judged(report, expected, name):
    assert report["valid"] == (expected["verdict"] == "accept"), (name, report["diagnostics"])
    for key, severity in (("warns", "warning"), ("mentions", "error")):
        for word in expected.get(key, []):
            assert word.lower() in said(report, severity).lower(), name
    if report["valid"]:
        assert_means(spec_of(report), expected, name)


@pytest.mark.parametrize("form", SAVED_AS)
def test_each_case_gives_its_expected_result(check, user_data_cases, form):
    for name, data, expected in user_data_cases:
        assert_judged(check(SAVED_AS[form](data), *FACTS), expected, name)


@pytest.mark.parametrize("form", SAVED_AS)
def test_each_field_case_gives_its_expected_result(check, form):
    for name, expected in FIELD_RESULTS.items():
        assert_judged(check(SAVED_AS[form]((FIELD_CASES / name).read_bytes()), *FACTS), expected, name)


def test_each_case_converts_to_a_gpu_node_that_means_the_same(gpuboot, check, user_data_cases):
    for name, data, expected in user_data_cases:
        if expected["verdict"] == "accept":
            converted = gpuboot("convert", "-", input=data).stdout
            assert_means(spec_of(check(converted, *FACTS)), expected, name)
            assert gpuboot("convert", "-", input=converted).stdout == converted, name


def test_max_pods_agrees_with_the_public_data_for_every_type(check, shared_data):
    lines = (shared_data / "eks/instance-info.jsonl").read_text().splitlines()
    expected = {each["instanceType"]: each["defaultMaxENIs"] * (each["ipv4AddressesPerInterface"] - 1)
                + 2 for each in map(json.loads, lines)}
    for line in (shared_data / "eks/al2/eni-max-pods.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            name, pods = line.split()
            assert expected.setdefault(name, int(pods)) == int(pods)
    document = "{apiVersion: gpuboot/v1, kind: GpuNode, spec: {cluster: {name: demo}}}"
    with ThreadPoolExecutor() as pool:
        reports = pool.map(lambda name: check(document, "--instance-type", name), expected)
    assert dict(zip(expected, (spec_of(each)["kubelet"]["maxPods"] for each in reports))) == expected
