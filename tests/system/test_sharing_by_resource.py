"""Replicas for each resource, from the field cases that give them in NVIDIA's config."""
import pytest

from gpusim import READY_DRIVER
from harness import released, wait_until

SMALL, MIDDLE, LARGE = (f"nvidia.com/mig-{name}" for name in ("1g.5gb", "2g.10gb", "3g.20gb"))


@pytest.fixture
def make(new_node, repository):
    def run(name, more="", **options):
        case = (repository / "tests/field-cases" / name).read_text()
        return new_node(case.replace("  timeSlicing:\n", f"  timeSlicing:\n{more}"),
                        instance_type="p4d.24xlarge", gpus=READY_DRIVER, **options)
    return run


def wait_offering(node, counts):
    def offered(kind):
        return {name: int(count) for name, count in node.object()["status"][kind].items()
                if name.startswith("nvidia.com/") and int(count)}
    wait_until(lambda: offered("capacity") == offered("allocatable") == counts, f"an offer of {counts}")


def sharing_labels(node, resource):
    labels = node.object()["metadata"]["labels"]
    return (labels[f"{resource}.replicas"], labels[f"{resource}.sharing-strategy"],
            labels[f"{resource}.product"].endswith("-SHARED"))


def test_only_the_listed_size_is_shared(make):
    node = make("share-one-size.mime").boot()
    node.wait_status()
    wait_offering(node, {SMALL: 32, MIDDLE: 8, LARGE: 8})
    assert [sharing_labels(node, each) for each in (SMALL, MIDDLE, LARGE, "nvidia.com/gpu")] == [
        ("4", "time-slicing", True), ("1", "none", False), ("1", "none", False), ("0", "none", False)]
    for pod in [node.pod(gpus=1, resource=each) for each in (SMALL, LARGE)]:
        assert len(pod.wait_running().exec("ls /dev/nvidia-caps").split()) == 2


@pytest.mark.slow
def test_each_size_gets_its_own_replicas(make):
    node = make("share-unevenly.mime").boot()
    node.wait_status()
    wait_offering(node, {SMALL: 16, MIDDLE: 8, LARGE: 48})
    assert [sharing_labels(node, each)[0] for each in (SMALL, MIDDLE, LARGE)] == ["2", "1", "6"]
    pod = node.pod(gpus=1, resource=LARGE).wait_running()
    container = pod.container()
    node.gpus.replace_hardware()
    node.reboot().wait_status()
    pod.wait_restarted(container)
    node.gpus.send_xid(3, 79)
    for resource, count in ((SMALL, 14), (MIDDLE, 7), (LARGE, 42)):
        node.wait_allocatable(count, resource)


@pytest.mark.slow
def test_a_whole_size_keeps_its_name_and_can_be_asked_for_twice(make):
    node = make("share-one-size.mime", "    renameByDefault: true\n    failRequestsGreaterThanOne: true\n")
    node.boot().wait_status()
    wait_offering(node, {f"{SMALL}.shared": 32, MIDDLE: 8, LARGE: 8})
    assert sharing_labels(node, SMALL) == ("4", "time-slicing", False)
    assert len(node.pod(gpus=2, resource=LARGE).wait_running().exec("ls /dev/nvidia-caps").split()) == 4
    refused = node.pod(gpus=2, resource=f"{SMALL}.shared")
    wait_until(lambda: refused.phase() == "Failed", "the pod to be refused")
    assert "ask for 1" in refused.object()["status"]["message"]


@pytest.mark.slow
def test_a_node_of_0_1_0_goes_on_sharing_every_size_until_its_pods_are_gone(make, packages):
    old_packages = released.packages("0.1.0")
    if not old_packages:
        pytest.skip("0.1.0 is built from its commit, which this copy of the source lacks")
    node = make("share-one-size.mime", gpuboot="never")
    node.add_mount(old_packages, "/mnt/old")
    node.add_mount(packages, "/mnt/new")
    node.boot().run("dpkg -i /mnt/old/*.deb && gpuboot install")
    node.wait_status()
    pod = node.pod(gpus=1, resource=LARGE).wait_running()
    container = pod.container()

    upgrade = node.run("dpkg -i /mnt/new/*.deb && gpuboot init", check=False)
    assert "the change of gpu.sharing.resources is not applied" in upgrade.stderr
    wait_offering(node, {SMALL: 32, MIDDLE: 32, LARGE: 32})
    assert pod.container() == container
    node.reboot().wait_status()
    pod.wait_restarted(container)
    wait_offering(node, {SMALL: 32, MIDDLE: 32, LARGE: 32})

    pod.delete()
    node.run("gpuboot init")
    wait_offering(node, {SMALL: 32, MIDDLE: 8, LARGE: 8})
