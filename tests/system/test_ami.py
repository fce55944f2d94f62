"""gpuboot beside the EKS NVIDIA AMI's own units, in each layout that the AMI has had."""
import re

import pytest

from gpusim import READY_DRIVER, software
from gpusim.ami import NEWER_TREE
from harness import gpu_node, mime, wait_until
from installs import boot_ready, installs_nothing, launch_baked
from marks import slow

AMIS = READY_DRIVER["driver"]
STRANGER = "accelerator-prep"


def on_ami(new_node, layout, driver=None, instance_type="g4dn.xlarge", **simulator):
    return new_node(gpu_node(gpu={"driver": driver or {}}), instance_type=instance_type,
                    gpus={**READY_DRIVER, "ami": layout, **simulator})


def assert_lasts(node, expected):
    """The AMI's units do not put their own driver back."""
    assert node.gpus.loaded()[:2] == expected
    node.reboot().wait_status()
    assert node.gpus.loaded()[:2] == expected and installs_nothing(node)
    assert "keeps its driver" not in node.journal("gpuboot")
    assert "the AMI's" not in re.sub("waiting for the AMI's", "", node.journal("gpuboot"))
    assert f"libcuda.so.{expected[0]}" in node.read("/run/cdi/gpuboot.json")


@pytest.mark.parametrize("layout, loader", [
    ("archive", None), ("trees", None), slow("copied-trees", None), ("archive", STRANGER),
    slow("trees", STRANGER)])
def test_a_late_driver_is_waited_for_and_kept(new_node, layout, loader):
    node = on_ami(new_node, layout, {"modules": "proprietary"}, loader=loader,
                  faults=["slow-loader"]).boot()
    wait_until((node.gpus.folder / "boot/held-by-slow-loader").exists, "the AMI's loader")
    node.wait_step("containerd")
    assert node.wait_step("driver", "running")
    node.gpus.switch_off("slow-loader")
    node.wait_status()
    assert node.gpus.loaded()[:2] == (AMIS, "proprietary") and installs_nothing(node)
    assert "stopping" not in node.journal("gpuboot")
    assert not node.exists(f"/{software.MODULE_FOLDER}/updates/gpuboot-proprietary")


def test_a_driver_that_comes_while_another_is_looked_for_is_kept(new_node):
    node = new_node(gpu_node(gpu={}), gpus=READY_DRIVER)
    module = f"/{software.MODULE_FOLDER}/updates/dkms/nvidia.ko"
    node.write("/opt/late.ko", node.path(module).read_bytes())
    node.remove(module)
    node.write("/etc/apt/apt.conf.d/late", f'APT::Update::Pre-Invoke {{"cp /opt/late.ko {module}";}};')
    assert boot_ready(node).gpus.loaded()[0] == AMIS
    assert "installing nvidia" not in node.journal("gpuboot")


def test_a_unit_that_waits_for_the_script_that_runs_gpuboot_is_not_waited_for(new_node):
    node = new_node(mime("#!/bin/sh\ngpuboot init\n", gpu_node(gpu={})), gpuboot="present",
                    cloud_final="before-multi-user", gpus=READY_DRIVER)
    node.write("/etc/systemd/system/nvidia-tuning.service", "[Unit]\nAfter=cloud-final.service\n"
               "[Service]\nType=oneshot\nExecStart=/bin/true\n")
    node.symlink("/etc/systemd/system/multi-user.target.wants/nvidia-tuning.service",
                 "../nvidia-tuning.service")
    assert "nvidia-tuning" not in boot_ready(node).output("cat /var/log/cloud-init-output.log; "
                                                          "journalctl -t gpuboot -t cloud-init")


@pytest.mark.parametrize("layout", [slow("archive"), "trees"])
@pytest.mark.parametrize("instance_type, modules", [("g6f.large", "grid"), ("g99.xlarge", "open")])
def test_the_amis_own_modules_are_used(new_node, layout, instance_type, modules):
    """It picks the wrong ones for a GPU that it does not know."""
    node = boot_ready(on_ami(new_node, layout, instance_type=instance_type))
    assert installs_nothing(node) and node.gpus.loaded()[:2] == (AMIS, modules)


@pytest.mark.parametrize("layout", ["archive", "trees", slow("copied-trees")])
def test_other_modules_are_loaded_past_all_that_holds_the_driver(new_node, layout):
    node = on_ami(new_node, layout, {"modules": "open"})
    node.write("/usr/bin/nv-hostengine", software.program("nv-hostengine"), mode=0o755)
    node.write("/etc/systemd/system/metrics.service",
               "[Unit]\nAfter=nvidia-kmod-load.service nvidia-setup.service\n[Service]\nType=forking\n"
               "ExecStart=/usr/bin/nv-hostengine\nExecStartPost=modprobe efa_nv_peermem\n")
    node.symlink("/etc/systemd/system/multi-user.target.wants/metrics.service", "../metrics.service")
    boot_ready(node)
    assert installs_nothing(node) and "stopping metrics.service" in node.journal("gpuboot")
    wait_until(lambda: node.gpus.daemons() == {"nvidia-persistenced", "nv-hostengine"})
    assert node.exists("/sys/module/efa_nv_peermem")
    assert node.output("systemctl is-active nvidia-cdi-refresh.path") == "active"
    assert_lasts(node, (AMIS, "open"))


@pytest.mark.parametrize("driver, expected", [({"modules": "proprietary"}, (AMIS, "proprietary")),
                                              slow({"version": "570"}, ("570.172.08", "open"))])
def test_the_amis_unit_does_not_fail_over_a_module_that_has_gone(new_node, driver, expected):
    """Only the open modules have gdrdrv."""
    node = boot_ready(on_ami(new_node, "trees", driver, "g6.xlarge"))
    node.lab.web.requests.clear()
    assert_lasts(node, expected)


def test_old_modules_that_are_loaded_again_during_the_change_do_not_stay(new_node):
    node = on_ami(new_node, "archive", {"modules": "open"})
    node.write("/usr/local/sbin/dkms", '#!/bin/sh\nnvidia-smi\nexec /usr/sbin/dkms "$@"\n', mode=0o755)
    assert boot_ready(node).gpus.loaded()[:2] == (AMIS, "open")


@pytest.mark.parametrize("layout, version, from_packages", [
    ("trees", NEWER_TREE, False), slow("archive", NEWER_TREE, True),
    slow("copied-trees", NEWER_TREE, True), slow("trees", "570.172.08", True)])
def test_another_version_comes_from_its_tree_or_is_not_covered(new_node, layout, version,
                                                               from_packages):
    node = boot_ready(on_ami(new_node, layout, {"version": version.partition(".")[0]}))
    assert installs_nothing(node) != from_packages
    node.lab.web.requests.clear()
    assert_lasts(node, (version, "proprietary"))


@pytest.mark.parametrize("layout, unit", [("archive", "nvidia-kmod-load"), ("trees", "nvidia-setup")])
def test_a_failed_loader_is_quoted_and_its_driver_used(new_node, layout, unit):
    node = boot_ready(on_ami(new_node, layout, faults=["loader-fails"]))
    words = f"{unit}.service has failed: load: the list of supported devices is missing;"
    assert words in node.wait_console("gpuboot: WARNING") and words in node.wait_event("AmiSetupFailed")
    assert installs_nothing(node) and node.gpus.loaded()[0] == AMIS


@pytest.mark.slow
def test_a_loader_that_fails_before_it_installs_the_daemons_is_made_up_for(new_node):
    node = boot_ready(on_ami(new_node, "trees", None, "p4d.24xlarge", faults=["loader-fails-late"]))
    assert "can't create transaction lock" in node.wait_console("gpuboot: WARNING")
    assert installs_nothing(node) and "nvidia-fabricmanager" in node.gpus.daemons()


@pytest.mark.slow
def test_a_later_boot_does_not_wait_long_for_a_unit_that_only_mentions_nvidia(new_node):
    node = boot_ready(new_node(gpu_node(gpu={}), gpus=READY_DRIVER))
    node.write("/etc/systemd/system/warm-up.service", "[Service]\nType=oneshot\n"
               "Environment=IMAGE=nvcr.io/nvidia/pytorch\nExecStart=sleep infinity\n")
    node.symlink("/etc/systemd/system/multi-user.target.wants/warm-up.service", "../warm-up.service")
    node.reboot().wait_status()
    assert "waiting for the AMI's warm-up.service" in node.journal("gpuboot")


def test_a_failed_loader_that_cannot_be_made_up_for_is_quoted_and_nothing_is_installed(new_node):
    node = on_ami(new_node, "archive", faults=["modules-damaged"]).boot()
    assert "nvidia-kmod-load.service has failed: Error! Invalid tarball" in node.wait_failure("driver")
    assert installs_nothing(node) and node.object() is None


def builder(new_node, layout):
    return new_node(None, instance_type="m5.large", gpuboot="present",
                    gpus={**READY_DRIVER, "ami": layout}).boot()


def prepare(node, driver, **options):
    node.write("/run/bake.yaml", gpu_node(gpu={"driver": driver}))
    return node.run("gpuboot prepare --config /run/bake.yaml --instance-type g4dn.xlarge", **options)


@pytest.mark.parametrize("layout, drivers, expected", [
    ("trees", [{}], (AMIS, "proprietary")),
    slow("trees", [{"version": "595"}], (NEWER_TREE, "proprietary")),
    ("copied-trees", [{"version": "595"}, {"version": "580", "modules": "open"}], (AMIS, "open")),
    slow("trees", [{"version": "570"}], ("570.172.08", "proprietary"))])
def test_an_ami_baked_with_no_gpu_boots_with_what_was_asked_for(new_node, layout, drivers, expected):
    node = builder(new_node, layout)
    for driver in drivers:
        assert ("installing" in prepare(node, driver).stderr) == (driver == {"version": "570"})
    node.run("gpuboot install --no-start")
    launch_baked(node, "g4dn.xlarge", gpu_node(gpu={"driver": drivers[-1]}))
    assert node.gpus.loaded()[:2] == expected and installs_nothing(node)
    assert "AMI's own driver" not in node.journal("gpuboot")


def test_a_bake_that_an_unknown_unit_would_cover_is_refused(new_node):
    node = builder(new_node, "trees")
    node.run("cd /etc/systemd/system; mv nvidia-driver-resolve.service pick-driver.service")
    result = prepare(node, {"version": "570"}, check=False)
    assert result.returncode == 1 and "would cover any other; ask for a version" in result.stderr
    assert not node.exists("/usr/bin/nvidia-smi") and not node.exists("/var/lib/gpuboot/changing-driver")
