"""What the CDI spec gives a GPU pod, and how that compares with NVIDIA's own spec."""
import json
import posixpath

import pytest

from gpusim import READY_DRIVER, native, software
from harness import gpu_node

LIBRARIES = f"/{software.LIBRARY_FOLDER}"


def boot(make_node, toolkit):
    """The first of its GPUs has DRM nodes, and the machine has GDRCopy's."""
    node = make_node(gpu_node(gpu={}), instance_type="g4dn.12xlarge", gpuboot="present",
                     gpus={**READY_DRIVER, "toolkit": toolkit})
    for path, numbers in {"dri/card1": (226, 1), "dri/renderD128": (226, 128),
                          "gdrdrv": (235, 0)}.items():
        node.add_device(f"/dev/{path}", *numbers)
    node.boot()
    for name in ("card1", "renderD128"):
        (node.gpus.folder / "boot/sys/bus/pci/devices/0000:10:1e.0/drm" / name).mkdir(parents=True)
    node.symlink("/dev/dri/by-path/pci-0000:10:1e.0-card", "../card1")
    node.run("gpuboot init")
    return node


@pytest.fixture(scope="module", params=["1.20.0", "upstream"])
def node(new_module_node, request):
    return boot(new_module_node, request.param)


def test_no_hook_sees_a_pods_environment(node):
    """The hooks run as root on the host, and exit if they find this value."""
    pod = node.pod(gpus=1, env={"NVIDIA_CTK_DEBUG": "the pod's", "FROM_THE_POD": "1"})
    assert pod.wait_running().exec("echo $NVIDIA_CTK_DEBUG") == "the pod's"
    seen = node.gpus.folder / "boot/hook-variables"
    assert not seen.exists() or "FROM_THE_POD" not in seen.read_text()
    pod.delete()


def test_a_pod_gets_what_graphics_and_gdrcopy_need(node):
    pod = node.pod(gpus=4).wait_running()
    paths = ["/usr/share/egl/egl_external_platform.d/15_nvidia_gbm.json", "/dev/gdrdrv",
             "/etc/vulkan/icd.d/nvidia_icd.json", "/dev/dri/renderD128",
             "/dev/dri/by-path/pci-0000:10:1e.0-card", "/run/nvidia-persistenced/socket",
             *(f"{LIBRARIES}/{name}" for name in (
                 "libcuda.so", "libGLX_indirect.so.0", "libnvidia-opticalflow.so",
                 "gbm/nvidia-drm_gbm.so", "libnvidia-encode.so.1"))]
    assert pod.exec(f"ls -dL {' '.join(paths)}").split() == sorted(paths)
    assert pod.exec("echo $NVIDIA_CTK_LIBCUDA_DIR") == LIBRARIES
    pod.delete()


def contents(spec):
    """Of the first GPU. A link counts by the file that it ends at."""
    device = next(each for each in spec["devices"] if each["name"] == "0")
    edits = {kind: [*spec["containerEdits"].get(kind, []), *device["containerEdits"].get(kind, [])]
             for kind in ("env", "deviceNodes", "mounts", "hooks")}
    links = {path: posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
             for hook in edits["hooks"] for word in hook["args"] if "::" in word
             for target, path in [word.split("::")]}

    def end_of(path):
        return end_of(links[path]) if path in links else path
    return {*edits["env"], *(node["path"] for node in edits["deviceNodes"]),
            *((mount["hostPath"], mount["containerPath"], *sorted(mount["options"]))
              for mount in edits["mounts"]),
            *((hook["hookName"], hook["args"][1], *hook["env"]) for hook in edits["hooks"]),
            *((path, end_of(path)) for path in links)}


def test_the_spec_has_all_that_nvidias_has(new_node):
    node = boot(new_node, "upstream")
    theirs = contents(json.loads(node.output("nvidia-ctk cdi generate --format=json")))
    ours = contents(json.loads(node.read("/run/cdi/gpuboot.json")))
    assert len(theirs) > 40 and theirs - ours == set()
    # NVIDIA's runtime adds the first on request, and ldconfig makes the second.
    gbm = f"{LIBRARIES}/libnvidia-egl-gbm.so.1"
    # The third is no part of a driver: through it the simulated libraries reach their GPUs.
    simulator = (f"/{native.IN_CONTAINERS}",) * 2 + ("nodev", "nosuid", "rbind", "ro", "rprivate")
    assert ours - theirs == {"/dev/gdrdrv", (gbm, f"{gbm}.1.2"), simulator}
