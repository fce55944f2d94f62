"""Labels, taints and names that hold what a shell, systemd or printf would act on."""
import json
import shlex

import pytest

TEXTS = ['a"b', "a'b", "a\nb", "a$(id)b", "a%nb", "a\\b"]


def document(**spec):
    return json.dumps({"apiVersion": "gpuboot/v1", "kind": "GpuNode",
                       "spec": {"cluster": {"name": "demo"}, **spec}})


def script(*arguments):
    return f"#!/bin/bash\n/etc/eks/bootstrap.sh {shlex.join(arguments)}\n"


def quoted(flag):
    """As one word, for systemd."""
    return '"{}"'.format(flag.replace("\\", "\\\\").replace('"', '\\"'))


def by_flag(flag):
    return [document(kubelet={"flags": [quoted(flag)]}),
            script("demo", "--kubelet-extra-args", quoted(flag))]


def refusals(check, user_data):
    return [each["code"] for each in check(user_data)["diagnostics"] if each["severity"] == "error"]


@pytest.mark.parametrize("text", TEXTS)
def test_a_label_is_refused(check, text):
    for key, value in ((text, "a"), (f"{text}.example/a", "a"), ("a", text)):
        for user_data in (document(kubelet={"labels": {key: value}}),
                          *by_flag(f"--node-labels={key}={value}")):
            assert refusals(check, user_data) == ["invalid-label"], user_data
    assert refusals(check, document(kubelet={"labels": {"a": {"imds": text}}})) == ["wrong-type"]


@pytest.mark.parametrize("text", TEXTS)
def test_a_node_name_is_refused(check, text):
    for user_data in by_flag(f"--hostname-override={text}"):
        assert refusals(check, user_data) == ["invalid-value"], user_data


@pytest.mark.parametrize("text", TEXTS)
def test_a_taint_is_refused(check, text):
    for key, value, effect in ((text, "a", "NoSchedule"), ("a", text, "NoSchedule"), ("a", "a", text)):
        taint = {"key": key, "value": value, "effect": effect}
        for user_data in (document(kubelet={"taints": [taint]}),
                          document(kubelet={"taints": [f"{key}={value}:{effect}"]}),
                          document(kubelet={"config": {"registerWithTaints": [taint]}}),
                          *by_flag(f"--register-with-taints={key}={value}:{effect}")):
            assert refusals(check, user_data) == ["invalid-taint"], user_data


@pytest.mark.parametrize("text", TEXTS)
def test_a_cluster_name_or_id_is_refused(check, text):
    for user_data in (document(cluster={"name": text}), script(text),
                      document(cluster={"name": "demo", "enableOutpost": True, "id": text}),
                      script("demo", "--enable-local-outpost", "true", "--cluster-id", text)):
        assert refusals(check, user_data) in (["invalid-value"], ["placeholder"]), user_data


@pytest.mark.parametrize("text", TEXTS)
def test_a_hook_or_stack_name_is_kept_as_typed_or_refused(check, text):
    for report in ({"lifecycleHook": {"name": text}},
                   {"cloudFormation": {"stack": text, "resource": text}}):
        if text in ("a$(id)b", "a%nb"):
            assert check(document(report=report))["config"]["spec"]["report"] == report
        else:
            assert "invalid-value" in refusals(check, document(report=report))


@pytest.mark.parametrize("flag", ["""--node-labels="a=b,c=d" --register-with-taints='e=f:NoExecute'""",
                                  "--node-labels a='b',c=d\n--register-with-taints e=\\f:NoExecute"])
def test_quotes_and_blanks_around_labels_and_taints_are_taken_off_as_systemd_does(check, flag):
    for user_data in (document(kubelet={"flags": [flag]}), script("demo", "--kubelet-extra-args", flag)):
        kubelet = check(user_data)["config"]["spec"]["kubelet"]
        assert (kubelet["labels"], kubelet["taints"]) == ({"a": "b", "c": "d"}, ["e=f:NoExecute"])
