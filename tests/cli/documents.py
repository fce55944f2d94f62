"""Small userData for the tests, and ways to look at what `check` makes of it."""
import json
import textwrap

import yaml


def gpu_node(**spec):
    return yaml.safe_dump({"apiVersion": "gpuboot/v1", "kind": "GpuNode",
                           "spec": {"cluster": {"name": "demo"}, **spec}}, sort_keys=False)


def node_config(**spec):
    return yaml.safe_dump({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig",
                           "spec": {"cluster": {"name": "demo"}, **spec}}, sort_keys=False)


def node_class(name="gpu", alias="al2023@latest", **spec):
    """Its userData is a block, and comes last."""
    user_data = spec.pop("userData", None)
    return yaml.safe_dump({
        "apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": name},
        "spec": {"amiSelectorTerms": [{"alias": alias}], **spec}}, sort_keys=False) + (
        "  userData: |\n" + textwrap.indent(user_data, "    ") if user_data else "")


def mime(*parts):
    kinds = {"#!": "text/x-shellscript", "#c": "text/cloud-config"}
    return 'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="//"\n\n' + "".join(
        f"--//\nContent-Type: {kinds.get(part[:2], 'application/node.eks.aws')}\n\n{part}\n"
        for part in parts) + "--//--\n"


def spec_of(report):
    assert report["valid"], report["diagnostics"]
    return report["config"]["spec"]


def said(report, severity):
    """All the messages and fixes of one severity."""
    return "\n".join(f"{each['message']}; {each['fix']}" for each in report["diagnostics"]
                     if each["severity"] == severity)


def findings(report):
    return [(each["severity"], each["code"]) for each in report["diagnostics"]]


def reports(output):
    """The objects that `check --json` has printed one after another."""
    return json.loads("[" + output.replace("\n}\n{", "\n},\n{") + "]")


def line_of(text, words):
    return text[:text.index(words)].count("\n") + 1
