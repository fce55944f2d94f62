"""The default runtime: the DCGM tools get every GPU, and no other pod gets one without asking."""
import tomllib

import pytest

from gpusim import READY_DRIVER, toolkit
from gpusim.clients import DCGM_SERVER, EXPORTER, nvml_pod
from harness import gpu_node, wait_until

CONFIG = f"/{toolkit.CONFIG}"
BY_VARIABLE = "accept-nvidia-visible-devices-envvar-when-unprivileged"
BY_MOUNT = "accept-nvidia-visible-devices-as-volume-mounts"


def default_runtime(node):
    plugins = tomllib.loads(node.read("/etc/containerd/config.toml"))["plugins"].values()
    return next(each["containerd"]["default_runtime_name"] for each in plugins if "containerd" in each)


def boot(new_node, gpu, version="1.19.1", **options):
    node = new_node(gpu_node(gpu=gpu), gpus={**READY_DRIVER, "toolkit": version}, **options).boot()
    node.wait_status()
    return node


@pytest.mark.parametrize("version, containerd", [("1.19.1", "2"), ("upstream", "1.7"),
                                                 ("upstream", "upstream")])
def test_each_pod_gets_the_gpus_that_are_its_due(new_node, version, containerd):
    node = boot(new_node, {}, version, instance_type="g4dn.12xlarge", containerd=containerd)
    greedy, modest = nvml_pod(node), nvml_pod(node, gpus=1)
    tools = [nvml_pod(node, security=each) for each in (EXPORTER, DCGM_SERVER)]
    assert greedy.wait_running().exec("ls /dev | grep nvidia; list-gpus") == "no NVML"
    assert len(modest.wait_running().gpu_nodes()) == 1
    for pod in tools:
        assert pod.wait_running().gpu_nodes() == [f"nvidia{minor}" for minor in range(4)]
        assert pod.exec("list-gpus").split() == node.gpus.uuids[:4]
    assert node.journal("containerd").count("Started containerd") == 1


def test_plain_pods_run_until_the_toolkit_comes_and_dcgm_works_after_it(new_node):
    node = new_node(gpu_node(gpu={"blockJoin": False}), gpus={"driver": READY_DRIVER["driver"]})
    node.write("/etc/apt/apt.conf.d/hold", 'DPkg::Pre-Invoke {"until [ -e /run/go ]; do sleep .1; done";};')
    node.boot().wait_ready()
    early = node.pod(env={"NVIDIA_VISIBLE_DEVICES": "all"}).wait_running()
    container = early.container()
    assert default_runtime(node) == "runc"
    node.write("/run/go", "")
    node.wait_status()
    assert nvml_pod(node, security=EXPORTER).wait_running().exec("list-gpus") == node.gpus.uuids[0]
    assert nvml_pod(node).wait_running().gpu_nodes() == []
    assert (early.container(), early.gpu_nodes()) == (container, [])
    assert "delete a DCGM pod" in node.wait_event("DcgmMayNeedRestart")


def test_a_damaged_toolkit_config_leaves_the_node_under_runc(new_node):
    node = new_node(gpu_node(gpu={}), gpus=READY_DRIVER)
    node.write(CONFIG, "[nvidia-container-runtime\n")
    node.boot().wait_status()
    assert CONFIG in node.wait_event("ToolkitConfigUnusable")
    assert node.wait_event("DcgmNeedsRuntimeClass") and default_runtime(node) == "runc"
    assert node.pod(gpus=1).wait_running().gpu_nodes() == ["nvidia0"]


def test_a_pull_outlasts_the_change_of_runtime(lab, new_node):
    image = "registry.example/through-a-restart:1"
    lab.registry.add(image)
    gate = lab.registry.stall(image)
    node = new_node(gpu_node(gpu={}, images=[{"name": image, "policy": "require"}]),
                    gpus={"driver": READY_DRIVER["driver"]}).boot()
    gate.wait_reached()
    node.wait_step("runtime")
    gate.release()
    node.wait_status()
    assert default_runtime(node) == "nvidia" and "again" not in node.journal("gpuboot")
    node.pod(gpus=1, image=image).wait_running()


@pytest.mark.parametrize("gpu, runtime", [({"defaultRuntime": "runc"}, "runc"),
                                          ({"defaultRuntime": "nvidia"}, "nvidia"),
                                          ({"devicePlugin": "external"}, "nvidia")])
def test_a_document_that_chooses_gets_the_toolkit_as_it_was(new_node, gpu, runtime):
    node = boot(new_node, {})
    assert tomllib.loads(node.read(CONFIG))[BY_VARIABLE] is False
    node.write("/etc/gpuboot/config.d/50-change.yaml", gpu_node(gpu=gpu))
    node.run("gpuboot init")
    assert (default_runtime(node), node.read(CONFIG)) == (runtime, toolkit.SETTINGS.decode())


def test_uninstall_gives_back_the_settings_and_keeps_later_edits(new_node):
    node = new_node(gpu_node(gpu={}, containerd={"config": (
        '[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.nvidia]\n'
        'pod_annotations = ["*.k8s.io/*"]\n')}), gpus=READY_DRIVER)
    node.write(CONFIG, f"{BY_MOUNT} = true\r\ndisable-require = false\r\n")
    node.boot().wait_status()
    assert "narrow that list" in node.wait_event("GpuByAnnotation")
    assert tomllib.loads(node.read(CONFIG)) == {BY_MOUNT: False, BY_VARIABLE: False,
                                                "disable-require": False}
    node.run(f"sed -i 's/require = false/require = true/' {CONFIG}; gpuboot uninstall")
    assert tomllib.loads(node.read(CONFIG)) == {BY_MOUNT: True, "disable-require": True}
    wait_until(lambda: node.output("ls /etc/nvidia-container-runtime") == "config.toml")
