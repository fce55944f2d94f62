"""The puller in a boot, beside the real kubelet."""
import threading
from contextlib import contextmanager

import pytest

from harness import gpu_node, wait_until
from harness.containerd_relay import ContainerdRelay
from harness.faults import Fault
from harness.images import digest
from pulling.layers import MIB, Image, Layer, entry, noise_layer, runnable, tar
from pulling.runtime import FALLBACK, SMALL_VOLUME, SNAPSHOTTER

PROGRESS = "/run/gpuboot/images.json"
CNI_CONFIG = "/etc/cni/net.d/10-lab.conflist"
# The only call with an empty message, whose frame is five bytes long.
LIST_LEASES = "containerd:\0\0\5*"


def is_pinned(node, name):
    return "io.cri-containerd.pinned" in node.output(
        ["ctr", "-n", "k8s.io", "images", "list", f'name=="{name}"'])


def run_pod(node, image):
    return node.pod(image=image, command=["/bin/sleep", "inf"]).wait_running()


@contextmanager
def waiting_for_its_cni(lab, node):
    """Inside, the kubelet pulls an image, the node has no network, and gpuboot has slowed down."""
    cni = f"registry.example/cni/{node.name}:1"
    image = lab.registry.add(cni)
    gate = lab.registry.stall(cni, but_for=digest(image.blobs[0]))
    node.pod(image=cni, hostNetwork=True)
    # Making the pod's sandbox looks like a short pull, so the network goes only after that.
    gate.wait_reached()
    network = node.read(CNI_CONFIG)
    node.remove(CNI_CONFIG)
    wait_until(lambda: "slowing down" in node.journal("gpuboot"), "the pull to yield")
    yield
    node.write(CNI_CONFIG, network)
    wait_until(lambda: "full speed" in node.journal("gpuboot"), "the pull to speed up")
    gate.release()


def test_a_wait_image_is_pinned_until_its_first_use(new_node, origin):
    names = {policy: origin.add(runnable(noise_layer(1000)))
             for policy in ("wait", "require", "background")}
    unused = origin.add(runnable(noise_layer(1000)))
    node = new_node(gpu_node(images=[
        unused, *({"name": name, "policy": policy} for policy, name in names.items())])).boot()
    node.wait_status()
    wait_until(lambda: names["background"] in node.images(), "the background pull")
    assert all(is_pinned(node, name) for name in names.values())

    requests = len(origin.seen)
    run_pod(node, names["require"])
    run_pod(node, names["wait"])
    wait_until(lambda: not is_pinned(node, names["wait"]), "the image to be unpinned")
    node.reboot().wait_status()
    assert [is_pinned(node, name) for name in (names["wait"], names["require"], unused)] == [
        False, True, True]
    assert len(origin.seen) == requests


def test_the_condition_shows_progress_and_the_kubelet_may_pull_meanwhile(new_node, origin):
    layer = noise_layer(6 * MIB)
    name = origin.add(runnable(layer, noise_layer(1000)))
    _, released = origin.hold_back(layer, first=4 * MIB)
    node = new_node(gpu_node(images=[name])).boot()
    wait_until(lambda: "MB of " in (node.condition("GpuNodeReady") or {}).get("message", ""),
               "figures in the Node's condition")
    assert node.condition("GpuNodeReady")["message"].endswith(" left")

    pod = run_pod(node, name)
    released.set()
    node.wait_status()
    assert pod.exec("/bin/wc -c </noise") == "1000"
    assert FALLBACK not in node.journal("gpuboot") and "again" not in node.journal("gpuboot")
    assert not list(node.path(SNAPSHOTTER).glob("gpuboot*"))


@pytest.mark.parametrize("pod_pulls", ["containerd", "gpuboot"])
def test_it_leaves_room_for_another_pull_until_the_node_is_ready(lab, new_node, origin, pod_pulls):
    layer = noise_layer(30 * MIB, "plain")
    started, released = threading.Event(), threading.Event()
    asked = set()

    def pace(name, first):
        if name == layer.digest:
            # A range that has lagged is asked for again from its middle.
            number = first // (4 * MIB)
            asked.add(number)
            (released if number else started).wait(60)
    origin.before_blob = pace
    node = new_node(gpu_node(podPulls=pod_pulls, images=[origin.add(Image(layer))])).boot()

    with waiting_for_its_cni(lab, node):
        started.set()
        wait_until(lambda: len(asked) >= 3 and '"doneBytes": 4194304' in node.read(PROGRESS),
                   "the first range to be in")
        assert len(asked) == 3
    wait_until(lambda: len(asked) == 8, "all ranges to be asked for")
    released.set()
    node.wait_status()


def test_it_still_leaves_room_when_containerd_gives_no_answer(lab, new_node, origin):
    layer = noise_layer(1000)
    _, released = origin.hold_back(layer)
    node = new_node(gpu_node(images=[origin.add(Image(layer))]))
    with ContainerdRelay(node):
        with waiting_for_its_cni(lab, node):
            fault = Fault(LIST_LEASES, "hang", 2)
            node.faults = [fault]
            wait_until(lambda: fault.struck == 2, "gpuboot to ask again")
            assert "full speed" not in node.journal("gpuboot")
        released.set()
        node.wait_status()


def test_an_image_that_cannot_fit_is_tried_again_only_when_there_is_more_room(new_node, origin):
    # Their downloads are small, so only unpacking them shows that they do not fit.
    required, background = (origin.add(Image(Layer(tar([entry(name, data=bytes(120 * MIB))]))))
                            for name in ("model", "tools"))
    node = new_node(gpu_node(kubelet={"config": {"kubeReserved": {"ephemeral-storage": "1Mi"}}},
                             images=[{"name": required, "policy": "require"},
                                     {"name": background, "policy": "background"}]))
    node.write("/etc/systemd/system/containerd.service.d/small.conf", SMALL_VOLUME)
    node.boot().wait_step("images", "failed")
    wait_until(lambda: f"{background} is unavailable" in node.journal(), "the background pull to fail")
    wait_until(lambda: (node.condition("GpuNodeReady") or {}).get("reason") == "ImageUnavailable")
    assert "larger volume" in node.condition("GpuNodeReady")["message"]

    requests = len(origin.seen)
    node.run("mount -o remount,size=101m /var/lib/containerd")
    assert "does not fit" in node.run("gpuboot init", check=False).stderr
    node.run("gpuboot pull-background", timeout=20)
    assert len(origin.seen) == requests

    node.run("mount -o remount,size=400m /var/lib/containerd")
    node.run("gpuboot init && gpuboot pull-background")
    assert {required, background} <= set(node.images())


def test_prepare_uses_the_puller(new_node, origin):
    name = origin.add(runnable())
    node = new_node("", gpuboot="present").boot()
    node.write("/run/node.yaml", gpu_node(images=[name]))
    assert FALLBACK not in node.run("gpuboot prepare --config /run/node.yaml").stderr
    assert is_pinned(node, name)
    assert {seen.headers["User-Agent"].partition("/")[0] for seen in origin.seen} == {"gpuboot"}


def test_layers_are_kept_for_whoever_asks(new_node, origin):
    image = Image(noise_layer(1000))
    keep = '[plugins."io.containerd.cri.v1.images"]\ndiscard_unpacked_layers = false\n'
    node = new_node(gpu_node(containerd={"config": keep}, images=[origin.add(image)])).boot()
    node.wait_step("images")
    assert "asks to keep the compressed layers" in node.journal("gpuboot")
    assert image.layers[0].digest in node.output("ctr -n k8s.io content list --quiet")
