"""`generate cluster`. The lab has the API server's verdict on it."""
import tomllib

import pytest
import yaml

from documents import gpu_node, node_config

NAMELESS = "apiVersion: gpuboot/v1\nkind: GpuNode\nspec: {gpu: {}}\n"


@pytest.mark.parametrize("document", [
    NAMELESS, gpu_node(gpu={"mig": {"profile": "1g.10gb"}}), gpu_node(gpu={"devicePlugin": "external"})])
def test_it_writes_the_runtime_class_and_no_warning(gpuboot, document):
    result = gpuboot("generate", "cluster", "-", input=document)
    runtime_class, = yaml.safe_load_all(result.stdout)
    assert (runtime_class["kind"], runtime_class["metadata"]["name"]) == ("RuntimeClass", "nvidia")
    assert result.stderr == ""


def test_its_handler_is_one_that_the_node_has(gpuboot, render):
    document = gpu_node(gpu={})
    handler = yaml.safe_load(gpuboot("generate", "cluster", "-", input=document).stdout)["handler"]
    root = render(document, "--instance-type", "g4dn.xlarge")
    config = tomllib.loads((root / "etc/containerd/config.toml").read_text())
    assert handler in config["plugins"]["io.containerd.cri.v1.runtime"]["containerd"]["runtimes"]


@pytest.mark.parametrize("document, words", [
    (gpu_node(), "no gpu section"), (node_config(), "add gpu: {}"),
    (gpu_node(gpu={"sharing": {"replicas": 2}}), "replicas but no mode")])
def test_it_prints_nothing_for_kubectl_after_an_error(gpuboot, document, words):
    result = gpuboot("generate", "cluster", "-", input=document, status=2)
    assert result.stdout == "" and words in result.stderr
