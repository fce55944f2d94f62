"""containerd's config is read as containerd reads it, with its imports."""
import tomllib

from gpusim import READY_DRIVER
from harness import gpu_node


def test_a_setting_in_an_import_of_an_import_is_warned_of(new_node):
    node = new_node(gpu_node(gpu={}, containerd={"config": 'imports = ["more/*.toml"]'}),
                    gpus=READY_DRIVER)
    node.write("/etc/containerd/more/first.toml", 'version = 3\nimports = ["../second.toml"]\n')
    node.write("/etc/containerd/second.toml", """version = 3
imports = ["config.toml"]
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.nvidia]
pod_annotations = ["cdi.k8s.io/*"]
""")
    node.boot().wait_status()
    plugins = tomllib.loads(node.output("containerd config dump"))["plugins"]
    runtime = plugins["io.containerd.cri.v1.runtime"]["containerd"]["runtimes"]["nvidia"]
    assert runtime["pod_annotations"] == ["cdi.k8s.io/*"]
    assert "narrow that list" in node.journal("gpuboot")
