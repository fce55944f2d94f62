"""`checks` and `gpu.health`, as `check` and `convert` take them."""
import json

import jsonschema
import pytest
import yaml

from documents import findings, gpu_node, mime, said, spec_of

FSX = {"name": "fsx", "command": ["mountpoint", "/fsx"]}


def test_the_fields_come_out_in_one_spelling_which_convert_and_the_schema_keep(check, gpuboot):
    document = gpu_node(
        gpu={"health": {"depth": "Deep", "strict": "true", "withdraw": "NODE", "ignoreXids": ["119", 48]}},
        checks=[{"name": "a", "command": ["sleep", 1, "", "$(x) 'y'\n"], "policy": "Warn", "timeout": "5s"}])
    report = check(document)
    assert findings(report) == []
    assert spec_of(report)["gpu"]["health"] == {"depth": "deep", "strict": True, "withdraw": "node",
                                                "ignoreXids": [119, 48]}
    converted = gpuboot("convert", "-", input=document).stdout
    assert yaml.safe_load(converted)["spec"]["checks"] == [
        {"name": "a", "command": ["sleep", "1", "", "$(x) 'y'\n"], "policy": "warn", "timeout": "5s"}]
    assert spec_of(check(converted)) == spec_of(report)
    jsonschema.validate(yaml.safe_load(converted), json.loads(gpuboot("schema").stdout))


def test_parts_are_unioned_by_name(check):
    later = gpu_node(checks=[{"name": "fsx", "policy": "warn"}, {**FSX, "name": "second"}])
    assert spec_of(check(mime(gpu_node(checks=[FSX]), later)))["checks"] == [
        {**FSX, "policy": "warn"}, {**FSX, "name": "second"}]


def test_a_commands_arguments_are_not_shown(gpuboot):
    document = gpu_node(checks=[{"name": "hub", "command": ["curl", "-u", "bob:hunter22"]}])
    text = gpuboot("check", "-", input=document).stdout
    assert "hub runs curl (require)" in text and "hunter22" not in text


@pytest.mark.parametrize("spec, words", [
    ({"checks": [FSX, FSX]}, "twice"), ({"checks": [{"name": "a"}]}, "has no command"),
    ({"checks": ["mountpoint /fsx"]}, "has no name"),
    *(({"checks": [{**FSX, key: value}]}, words) for key, value, words in [
        ("command", "mountpoint /fsx", "no shell reads it"), ("command", ["mountpoint /fsx"], "no shell"),
        ("command", [], "is a list"), ("command", ["./check"], "absolute path"),
        ("command", ["test", ["x"]], "a word"), ("name", "F SX", "lower-case letters"),
        ("policy", "background", "warn"), ("timeout", 30, "with its unit"), ("comand", ["x"], "command")]),
    *(({"gpu": {"health": health}}, words) for health, words in [
        ({"ignoreXids": ["Xid 79"]}, "a whole number"), ({"ignoreXids": 79}, "list"),
        ({"depth": "full"}, "deep")])])
def test_a_mistake_is_refused_with_its_cause(check, spec, words):
    report = check(gpu_node(**spec))
    assert not report["valid"] and words in said(report, "error")


@pytest.mark.parametrize("spec, code", [
    ({"gpu": {}, "checks": [{**FSX, "timeout": "20m"}]}, "slow-check"),
    ({"gpu": {"devicePlugin": "external", "health": {"withdraw": "node"}}}, "no-effect"),
    ({"gpu": {"devicePlugin": "external", "blockJoin": False, "health": {"depth": "deep"}},
      "report": {"repair": True}}, "no-effect")])
def test_what_cannot_work_as_meant_is_warned_of(check, spec, code):
    assert [each["code"] for each in check(gpu_node(**spec))["diagnostics"]] == [code]
