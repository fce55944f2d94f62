"""What `gpuboot pull` does before it reaches containerd. The lab's tests cover the rest."""
import pytest


@pytest.mark.parametrize("arguments, words", [
    ([], "gpuboot pull [options] IMAGE..."),
    (["busybox", "Not/An/Image"], "is not an image reference"),
    (["--hosts-dir", "/nonexistent", "busybox"], "is not a folder"),
])
def test_a_mistake_is_refused_before_any_pull(gpuboot, tmp_path, arguments, words):
    result = gpuboot("pull", "--address", tmp_path / "absent.sock", *arguments, status=2)
    assert words in result.stderr and result.stdout == ""


def test_a_containerd_that_is_down_is_named(gpuboot, tmp_path):
    result = gpuboot("pull", "--address", tmp_path / "absent.sock", "busybox", status=1)
    assert "absent.sock" in result.stderr and "start containerd" in result.stderr
    assert result.stdout == ""
