"""Small userData for the tests, and ways to look at what `check` makes of it."""
import yaml


def gpu_node(**spec):
    return yaml.safe_dump({"apiVersion": "gpuboot/v1", "kind": "GpuNode",
                           "spec": {"cluster": {"name": "demo"}, **spec}}, sort_keys=False)


def node_config(**spec):
    return yaml.safe_dump({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig",
                           "spec": {"cluster": {"name": "demo"}, **spec}}, sort_keys=False)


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
