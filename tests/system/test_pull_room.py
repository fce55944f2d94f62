"""Images that do not all fit: what fits is kept, and the required ones first."""
import secrets

import pytest

from harness import gpu_node, wait_until
from pulling.layers import MIB, Image, Layer, entry, tar
from pulling.runtime import SMALL_VOLUME, Runtime


def zeros(origin, mebibytes):
    """Its download is small, so only unpacking it shows how much room it takes."""
    files = [entry(secrets.token_hex(8), data=bytes(MIB)) for _ in range(mebibytes)]
    return origin.add(Image(Layer(tar(files))))


def test_of_three_images_the_two_that_fit_are_kept(new_node, origin):
    runtime = Runtime(new_node("", gpuboot="present"),
                      before="mount -t tmpfs -o size=100M small /var/lib/containerd")
    names = [zeros(origin, 40) for _ in range(3)]
    for _ in range(5):
        assert runtime.pull(*names, status=1).count("does not fit") == 1
        assert len(set(names) & set(runtime.node.images())) == 2
        runtime.assert_tidy()
        runtime.empty()


@pytest.mark.parametrize("required_size, lesser_sizes, kept", [(30, [120], []), (55, [55, 10], [1])],
                         ids=["too large", "in the way"])
def test_a_required_image_has_the_first_claim(new_node, origin, required_size, lesser_sizes, kept):
    required, lesser = zeros(origin, required_size), [zeros(origin, size) for size in lesser_sizes]
    node = new_node(gpu_node(kubelet={"config": {"kubeReserved": {"ephemeral-storage": "1Mi"}}},
                             images=[*lesser, {"name": required, "policy": "require"}]))
    node.write("/etc/systemd/system/containerd.service.d/small.conf", SMALL_VOLUME)
    if kept:
        # Until the others have taken the room.
        manifest = origin.manifests.pop(required.rpartition(":")[2])
    node.boot()
    if kept:
        wait_until(lambda: all(f"{name} is present" in node.journal("gpuboot") for name in lesser))
        origin.manifests[required.rpartition(":")[2]] = manifest
    node.wait_status()
    assert {required, *lesser} & set(node.images()) == {required, *(lesser[index] for index in kept)}
    assert f"{lesser[0]} is unavailable: it does not fit" in node.journal("gpuboot")
