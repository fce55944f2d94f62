"""`devicePlugin: dra` and `none`, on a cluster with no alpha gate."""
import re
from pathlib import Path

import pytest
import yaml

import claims
from claims import EDIT, assert_has_its_gpus, boot
from harness import cache, dra, gpu_node, upstream, views, wait_until
from harness.registry import BUSYBOX
from stores.invented import invent_models

HARNESS = Path(upstream.__file__).parent


def test_claims_select_by_nvidias_names_and_get_exactly_those_gpus(new_node):
    node = boot(new_node, "p5.48xlarge")
    one = node.pod(claim=dra.claim('has.productName == "NVIDIA H100 80GB HBM3"'))
    several = node.pod(claim=dra.claim(
        'has.architecture == "Hopper"', 'holds.memory.compareTo(quantity("79Gi")) > 0',
        'device.attributes["resource.kubernetes.io"].numaNode == 1', count=3))
    too_large = node.pod(claim=dra.claim('holds.memory.compareTo(quantity("100Gi")) > 0'))
    assert_has_its_gpus(one)
    assert_has_its_gpus(several)
    assert len(set(one.gpu_nodes() + several.gpu_nodes())) == 4
    assert set(dra.allocated(several)) < {"gpu-0", "gpu-1", "gpu-2", "gpu-3"}
    assert "cannot allocate all claims" in too_large.wait_unschedulable()
    assert node.pod(env={"NVIDIA_VISIBLE_DEVICES": "all"}).wait_running().gpu_nodes() == []

    device = dra.devices(node)["gpu-7"]
    assert device["capacity"] == {"memory": {"value": "81559Mi"}}
    assert {name: next(iter(value.values())) for name, value in device["attributes"].items()} == {
        "type": "gpu", "uuid": node.gpus.uuids[0], "productName": "NVIDIA H100 80GB HBM3", "brand": "Nvidia",
        "architecture": "Hopper", "addressingMode": "HMM", "cudaComputeCapability": "9.0.0",
        "driverVersion": "580.95.5", "cudaDriverVersion": "13.0.0",
        "resource.kubernetes.io/pciBusID": "0000:10:1e.0", "resource.kubernetes.io/pcieRoot": "pci0000:10",
        "resource.kubernetes.io/numaNode": 0}
    labels = node.object()["metadata"]["labels"]
    assert labels["nvidia.com/gpu.count"] == "8" and "k8s.amazonaws.com/accelerator" not in labels
    assert "nvidia.com/gpu" not in node.object()["status"]["capacity"]


def test_a_claim_gets_a_mig_device_by_its_profile(new_node):
    node = boot(new_node, "p5.4xlarge",
                mig={"profile": ["3g.40gb", "2g.20gb", "1g.10gb+me"], "strategy": "mixed"})
    pod = node.pod(claim=dra.claim('has.profile == "2g.20gb"', kind="mig")).wait_running()
    mig = next(each for each in node.status()["gpus"][0]["migDevices"] if each["profile"] == "2g.20gb")
    assert dra.allocated(pod) == [f"gpu-0-mig-2g20gb-14-{mig['firstSlice']}"]
    minors = dict(line.split() for line in node.read("/proc/driver/nvidia-caps/mig-minors").splitlines())
    instance = f"gpu0/gi{mig['gpuInstance']}"
    assert sorted(pod.exec("ls /dev/nvidia-caps").split()) == sorted(
        f"nvidia-cap{minors[f'{instance}/{name}']}" for name in ("access", "ci0/access"))
    device = next(each for name, each in dra.devices(node).items() if "3g40gb" in name)
    assert device["attributes"]["parentUUID"] == {"string": node.gpus.uuids[0]}
    assert len([name for name in device["capacity"] if name.startswith("memorySlice")]) == 4


@pytest.mark.parametrize("example, instance_type, gpu, distinct", [
    ("gpu-test1", "g4dn.12xlarge", {}, 2), ("gpu-test2", "g4dn.12xlarge", {}, 1),
    ("gpu-test3", "g4dn.12xlarge", {}, 1),
    ("gpu-test4", "p4d.24xlarge",
     {"mig": {"profile": ["3g.20gb", "2g.10gb", "1g.5gb", "1g.5gb"], "strategy": "mixed"}}, 16)])
def test_the_examples_of_nvidias_driver_run_but_for_their_images(lab, new_node, example, instance_type, gpu,
                                                                 distinct):
    try:
        text = (upstream.folder("dra-examples") / f"{example}.yaml").read_text()
    except upstream.Absent as reason:
        pytest.skip(str(reason))
    image = "registry.example/dra/example:1"
    lab.registry.add(image, files={"usr/bin/bash": b'#!/bin/sh\nexec sh "$@"\n'})
    node = boot(new_node, instance_type, **gpu)
    lab.kubectl("apply", "-f", "-", input=re.sub(r"image: \S+", f"image: {image}", text))
    count = sum(each["spec"].get("replicas", 1) for each in yaml.safe_load_all(text)
                if each["kind"] in ("Pod", "Deployment"))

    def running():
        pods = lab.api.get(f"/api/v1/namespaces/{example}/pods")["items"]
        return [each["status"]["phase"] for each in pods] == ["Running"] * count and pods
    pods = wait_until(running, "the example's pods")
    node.wait_serving()
    seen = {lab.kubectl("exec", "-n", example, pod["metadata"]["name"], "-c", container["name"], "--",
                        "sh", "-c", "ls -d /dev/nvidia[0-9] /dev/nvidia-caps/* 2>/dev/null; true")
            for pod in pods for container in pod["spec"]["containers"]}
    assert len(seen) == distinct and all(len(re.findall(r"nvidia\d", each)) == 1 for each in seen)
    lab.kubectl("delete", "namespace", example, "--wait=false")


def test_no_slice_is_there_until_the_gate_opens_and_then_a_pod_has_its_model(lab, new_node):
    image, models = "registry.example/dra/late:1", [{"name": "small", "source": "s3://dra-models/small/"}]
    invent_models(lab, models)
    node = claims.make(new_node,
                       spec={"images": [{"name": image, "policy": "require"}], "models": models}).boot()
    node.wait_ready()
    pod = node.pod(claim=dra.claim())
    views.wait_reason(node, "PullingImages")
    assert pod.wait_unschedulable() and dra.slices(node) == []
    lab.registry.add(image)
    assert_has_its_gpus(pod)
    assert "stand-in" in pod.exec("cat /models/small/config.json")
    views.wait_reason(node, "Ready")


def test_the_slice_comes_back_and_a_fault_takes_its_gpu_out_of_it(lab, new_node):
    node = boot(new_node)
    pod = node.pod(claim=dra.claim('has.uuid == "%s"' % node.gpus.uuids[1])).wait_running()
    container, path = pod.container(), f"{dra.API}/resourceslices/{dra.slices(node)[0]['metadata']['name']}"
    for disturb in (lambda: lab.api.delete(path),
                    lambda: lab.api.patch(path, {"spec": {"devices": [{"name": "x"}]}}),
                    lambda: node.run("systemctl restart kubelet"),
                    lambda: node.run("systemctl restart gpuboot-serve"),
                    lambda: node.run("rm /var/lib/kubelet/plugins_registry/*")):
        disturb()
        dra.wait_offered(node, 4)
        views.wait_reason(node, "Ready")
        wait_until(lambda: node.exists("/run/gpuboot/plugin-listed"), "the kubelet to know the driver")
    assert_has_its_gpus(node.pod(claim=dra.claim('has.uuid == "%s"' % node.gpus.uuids[0])))

    generation = dra.slices(node)[0]["spec"]["pool"]["generation"]
    node.gpus.send_xid(1, 79)
    dra.wait_offered(node, 3)
    assert dra.untainted(node) == ["gpu-3", "gpu-1", "gpu-0"]
    assert dra.slices(node)[0]["spec"]["pool"]["generation"] > generation
    views.wait_reason(node, "GpuUnhealthy")
    assert pod.container() == container
    pod.delete()
    node.run("systemctl stop gpuboot-serve")
    assert dra.slices(node) == []


@pytest.mark.parametrize("reboots", [1, pytest.param(20, marks=pytest.mark.slow)])
def test_pods_keep_their_gpus_through_reboots_and_other_hardware(new_node, reboots):
    node = boot(new_node)
    pods = [node.pod(claim=dra.claim(count=count)).wait_running() for count in (1, 2)]
    for number in range(reboots + 1):
        containers = [pod.container() for pod in pods]
        if number == reboots:
            node.gpus.replace_hardware()
            node.gpus.switch_on("minors-in-order")
        node.reboot().wait_ready()
        for pod, container in zip(pods, containers):
            assert_has_its_gpus(pod.wait_restarted(container))
        assert "is not registered" not in node.journal("kubelet")
    assert dra.devices(node)["gpu-0"]["attributes"]["uuid"] == {"string": node.gpus.uuids[0]}
    pods.append(node.pod(claim=dra.claim()).wait_running())
    assert len({name for pod in pods for name in pod.gpu_nodes()}) == 4


def test_a_config_that_cannot_be_honoured_is_refused_by_name_in_the_pods_event(new_node):
    node = boot(new_node)
    slicing = {"strategy": "TimeSlicing", "timeSlicingConfig": {"interval": "Long"}}
    refused = [(node.pod(claim=dra.claim(config=config)), words) for config, words in (
        ({"sharing": slicing}, "sharing.timeSlicingConfig.interval Long"),
        ({"sharing": {"strategy": "MPS"}}, "gpu.sharing.mode is mps"))]
    assert_has_its_gpus(node.pod(claim=dra.claim(config={"sharing": {"strategy": "TimeSlicing"}})))
    for pod, words in refused:
        assert words in pod.wait_event("FailedPrepareDynamicResources")
        pod.delete()


@pytest.mark.slow
def test_without_consumable_capacity_the_node_says_so_and_offers_nothing_false(new_node):
    node = boot(new_node, "g4dn.xlarge", sharing={"mode": "time-slicing", "replicas": 3})
    assert "each is offered whole" in node.wait_event("GpusNotShared")
    assert dra.devices(node)["gpu-0"]["capacity"] == {"memory": {"value": "15Gi"}}
    wait_until(lambda: node.object()["metadata"]["labels"]["nvidia.com/gpu.replicas"] == "1", "the label")
    node.write(EDIT, gpu_node(gpu={"sharing": {"mode": "mps"}}))
    assert "none is offered under MPS" in node.run("gpuboot init", check=False).stderr
    views.wait_reason(node, "PodsCannotStart")
    assert dra.slices(node) == []


@pytest.mark.slow
def test_a_live_node_changes_between_dra_and_the_plugin_only_while_no_pod_has_a_gpu(new_node):
    node = boot(new_node)
    pod = node.pod(claim=dra.claim()).wait_running()
    node.write(EDIT, gpu_node(gpu={"devicePlugin": "builtin"}))
    assert f"such as default/{pod.name}" in node.run("gpuboot init", check=False).stderr
    assert len(dra.devices(node)) == 4
    pod.delete()
    node.run("gpuboot init")
    assert dra.slices(node) == []
    node.pod(gpus=4).wait_running().delete()
    node.remove(EDIT)
    node.run("gpuboot init")
    node.wait_allocatable(0)
    assert_has_its_gpus(node.pod(claim=dra.claim(count=4)))


def with_rivals(node):
    node.add_layer(cache.debian_layer(["python3-grpcio"]))
    for name in ("rival_plugin.py", "rival_driver.py"):
        node.copy(HARNESS / name, f"/opt/{name}")
    return node.boot()


def start_plugin(node):
    node.run("systemd-run python3 /opt/rival_plugin.py nvidia-gpu.sock nvidia.com/gpu GPU-a GPU-b")


def start_driver(node):
    node.run("systemd-run --unit=rival python3 /opt/rival_driver.py")


def test_it_yields_to_a_device_plugin_and_its_pods_can_still_end(new_node):
    node = with_rivals(claims.make(new_node))
    node.wait_status()
    pod = node.pod(claim=dra.claim()).wait_running()
    start_plugin(node)
    node.wait_event("DevicePluginYielded")
    node.wait_allocatable(2)
    assert dra.slices(node) == []
    wait_until(lambda: not node.exists("/run/gpuboot/yielding"), "the hand-over")
    pod.delete()
    wait_until(lambda: node.output("ls /var/lib/kubelet/plugins_registry") == "", "the socket to go")


@pytest.mark.parametrize("own", ["dra", pytest.param("builtin", marks=pytest.mark.slow)])
def test_it_yields_to_another_dra_driver_for_good(new_node, own):
    node = with_rivals(claims.make(new_node, devicePlugin=own))
    node.wait_status()
    pod = node.pod(**{"claim": dra.claim()} if own == "dra" else {"gpus": 1}).wait_running()
    start_driver(node)
    assert "another DRA driver offers" in node.wait_event("DraDriverYielded")
    wait_until(lambda: not dra.slices(node), "the slice to go")
    node.wait_allocatable(0)
    views.wait_reason(node, "Ready")
    node.run("systemctl stop rival")
    pod.delete()
    node.reboot().wait_ready()
    node.wait_step("ready")
    assert "no DRA driver advertises" in views.wait_reason(node, "Installing")["condition"].text
    assert dra.slices(node) == [] and node.allocatable() == 0


def test_a_slice_of_another_is_enough_to_yield(lab, new_node):
    node = boot(new_node)
    lab.api.post(f"{dra.API}/resourceslices",
                 {"metadata": {"name": "other"}, "spec": dra.slices(node)[0]["spec"]})
    node.wait_event("DraDriverYielded")
    wait_until(lambda: [each["metadata"]["name"] for each in dra.slices(node)] == ["other"], "its own to go")


def test_it_takes_over_from_a_driver_that_has_left_its_slice_behind(lab, new_node):
    node = boot(new_node)
    spec = dra.slices(node)[0]["spec"]
    node.write(EDIT, gpu_node(gpu={"devicePlugin": "none"}))
    node.run("gpuboot init")
    # Its labels have changed, so the kubelet has been restarted.
    node.pod().wait_running()
    spec["pool"]["generation"] = 9
    lab.api.post(f"{dra.API}/resourceslices", {"metadata": {"name": "left"}, "spec": spec})
    node.remove(EDIT)
    node.run("gpuboot init")
    assert [each["metadata"]["name"] for each in dra.slices(node)] == [f"{node.name}-gpuboot"]
    assert_has_its_gpus(node.pod(claim=dra.claim(count=4)))
    assert "cannot finish terminating" in node.run("gpuboot uninstall").stderr and dra.slices(node) == []


@pytest.mark.slow
def test_an_init_containers_claim_keeps_the_gpus_from_changing(new_node):
    node = boot(new_node)
    first = {"name": "first", "image": BUSYBOX, "command": ["sleep", "600"],
             "resources": {"claims": [{"name": "a"}]}}
    node.lab.api.post(f"{dra.API}/namespaces/default/resourceclaims",
                      {"metadata": {"name": "early"}, "spec": {"devices": dra.claim()}})
    node.pod(initContainers=[first],
             resourceClaims=[{"name": "a", "resourceClaimName": "early"}]).wait_event("Started")
    node.write(EDIT, gpu_node(gpu={"devicePlugin": "builtin"}))
    assert "pods hold this node's GPUs" in node.run("gpuboot init", check=False).stderr
    assert len(dra.devices(node)) == 4


def test_none_waits_for_another_driver_and_warns_of_a_plugin_beside_it(new_node):
    node = with_rivals(claims.make(new_node, devicePlugin="none"))
    labels = node.wait_ready()["metadata"]["labels"]
    node.wait_step("ready")
    assert "no DRA driver advertises" in views.wait_reason(node, "Installing")["condition"].text
    assert labels["nvidia.com/gpu.present"] == "true" and "k8s.amazonaws.com/accelerator" not in labels
    start_driver(node)
    views.wait_reason(node, "Ready")
    assert dra.slices(node) == [] and node.allocatable() == 0
    start_plugin(node)
    node.wait_event("GpusOfferedTwice")
