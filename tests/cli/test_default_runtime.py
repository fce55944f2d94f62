"""What `render` and `check` make of the default runtime."""
import tomllib

import pytest

from documents import gpu_node

TOOLKIT = "etc/nvidia-container-runtime/config.toml"
RUNTIMES = '[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.{}]\npod_annotations = ["{}"]\n'


@pytest.mark.parametrize("gpu, runtime, is_restricted", [
    ({}, "nvidia", True), ({"defaultRuntime": "runc"}, "runc", False),
    ({"defaultRuntime": "nvidia"}, "nvidia", False), ({"devicePlugin": "external"}, "nvidia", False)])
def test_render_shows_the_runtime_and_the_toolkits_config(render, gpu, runtime, is_restricted):
    root = render(gpu_node(gpu=gpu))
    assert f'default_runtime_name = "{runtime}"' in (root / "etc/containerd/config.toml").read_text()
    assert (root / TOOLKIT).exists() == is_restricted
    if is_restricted:
        assert tomllib.loads((root / TOOLKIT).read_text()) == {
            "accept-nvidia-visible-devices-envvar-when-unprivileged": False}


@pytest.mark.parametrize("runtime, pattern, leaks", [
    ("nvidia", "cdi.k8s.io/*", True), ("nvidia", "*/*", True), ("nvidia", "cdi.k8s.io/gpu", True),
    ("nvidia", "*", False), ("nvidia", "io.katacontainers.*", False), ("runc", "cdi.k8s.io/*", False)])
def test_annotations_that_would_hand_out_gpus_are_warned_of(check, runtime, pattern, leaks):
    report = check(gpu_node(gpu={}, containerd={"config": RUNTIMES.format(runtime, pattern)}))
    assert [each["code"] for each in report["diagnostics"]] == ["gpu-leak"] * leaks
