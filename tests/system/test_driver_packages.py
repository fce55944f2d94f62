"""Each distribution's own way of packaging the driver and the kernel."""
import pytest

from gpusim import READY_DRIVER, software
from harness import gpu_node
from installs import boot_ready

DRM = f"/{software.MODULE_FOLDER}/kernel/drm.ko"


def with_repository(new_node, repository, gpu):
    node = new_node(gpu_node(gpu=gpu), gpus={"toolkit": "1.19.1"})
    if repository:
        node.gpus.add_repository(repository)
    return boot_ready(node)


def libraries_in_a_pod(node):
    return set(node.pod(gpus=1).wait_running().exec(f"ls /{software.LIBRARY_FOLDER}").split())


def test_ubuntus_empty_packages_are_passed_over_for_its_server_ones(new_node):
    node = with_repository(new_node, "ubuntu", {"driver": {"version": "570", "graphics": True}})
    assert node.gpus.loaded()[0] == "570.172.08"
    assert "nvidia-dkms-570-server" in node.output("dpkg-query -W 'nvidia-dkms*'")
    assert libraries_in_a_pod(node) >= {"libnvidia-encode.so.1", "libnvcuvid.so.1",
                                        "libEGL_nvidia.so.0"}


def test_a_branch_that_ubuntu_has_only_emptied_comes_from_nvidia(new_node):
    node = with_repository(new_node, "ubuntu", {"driver": {"version": "550"}})
    assert node.gpus.loaded()[0] == "550.163.01"
    libraries = libraries_in_a_pod(node)
    assert libraries >= {"libnvidia-encode.so.1", "libnvcuvid.so.1"}
    assert "libEGL_nvidia.so.0" not in libraries


def test_debians_packages_bring_video_and_mps(new_node):
    node = with_repository(new_node, "debian", {"sharing": {"mode": "mps", "replicas": 2}})
    assert node.gpus.loaded()[0] == "535.183.01" and "nvidia-cuda-mps-control" in node.gpus.daemons()
    assert libraries_in_a_pod(node) >= {"libnvidia-encode.so.1", "libnvcuvid.so.1"}


def test_graphics_that_a_kept_driver_lacks_are_named(new_node):
    node = new_node(gpu_node(gpu={"driver": {"graphics": True}}), gpus=READY_DRIVER)
    node.remove(f"/{software.LIBRARY_FOLDER}/libEGL_nvidia.so.{READY_DRIVER['driver']}")
    assert "without EGL" in boot_ready(node).wait_event("GraphicsMissing")


@pytest.mark.parametrize("has_package", [True, False])
@pytest.mark.slow
def test_prepare_installs_the_kernels_extra_modules_or_fails(new_node, has_package):
    node = new_node(None, instance_type="m5.large", gpuboot="present",
                    gpus={"package_manager": "dnf", "toolkit": "1.19.1"})
    node.write("/opt/bake.yaml", gpu_node(gpu={}))
    if not has_package:
        node.write("/etc/dnf/dnf.conf", "[main]\nexcludepkgs=*-modules-extra\n")
    assert not node.boot().exists(DRM)
    result = node.run("gpuboot prepare --config /opt/bake.yaml --instance-type g4dn.xlarge",
                      check=has_package)
    assert node.exists(DRM) == has_package
    if not has_package:
        assert result.returncode == 1
        assert f"nvidia.ko needs unknown symbol {software.DRM_SYMBOL}; install the" in result.stderr


@pytest.mark.parametrize("package_manager", ["dnf", pytest.param("apt", marks=pytest.mark.slow)])
def test_an_upgrade_leaves_the_driver_and_gpuboot_can_still_change_it(new_node, package_manager):
    upgrade, query = {
        "dnf": ("dnf -y --best upgrade", "rpm -qa --qf '%{name} %{version}\\n' '*nvidia*'"),
        "apt": ("apt-get -y dist-upgrade",
                "dpkg-query -Wf '${Package} ${source:Upstream-Version}\\n' '*nvidia*' | grep ' .'"),
    }[package_manager]
    node = new_node(None, instance_type="m5.large", gpuboot="present",
                    gpus={"package_manager": package_manager})
    node.write("/etc/dnf/dnf.conf", "[main]\nexcludepkgs=*nvidia*-3:595.*\n", mode=0o640)
    node.boot()

    def prepare(driver, **gpu):
        node.write("/run/bake.yaml", gpu_node(gpu={"driver": {"version": driver}, **gpu}))
        node.run("gpuboot prepare --config /run/bake.yaml --instance-type p4d.24xlarge")

    def versions():
        return {line.split()[1] for line in node.output(query).splitlines()}

    prepare("570", toolkit={"version": "1.17.8"})
    assert versions() == {"570.172.08", "1.17.8"}
    node.run(upgrade)
    assert versions() == {"570.172.08", "1.19.1"}
    prepare(">=580")
    # Only dnf has been told to leave 595 out.
    assert versions() == {"580.95.05" if package_manager == "dnf" else "595.45.04", "1.19.1"}
    assert node.output("stat -c %a /etc/dnf/dnf.conf") == "640"
