"""Installing the NVIDIA stack, by each path, and keeping what already fits."""
import hashlib
from subprocess import PIPE

import pytest

from gpusim import READY_DRIVER, repositories
from harness import cache, gpu_node, wait_until
from installs import boot_ready, installs_nothing, launch_baked

RUN_URL = "https://mirror.example/NVIDIA-Linux-x86_64-{}.run"
KEY_URL = "https://keys.example/late.asc"


def runfile(lab, version):
    data = repositories.run_file(version)
    lab.web.serve_file(RUN_URL.format(version), data)
    return {"url": RUN_URL.format(version), "sha256": hashlib.sha256(data).hexdigest()}


@pytest.mark.slow
def test_dnf_installs_driver_toolkit_fabric_manager_and_cuda(new_node):
    node = boot_ready(new_node(
        gpu_node(gpu={"driver": {"version": "570"}, "cuda": {"version": "12.8", "install": True}}),
        instance_type="p4d.24xlarge", gpus={"package_manager": "dnf"}))
    assert node.gpus.loaded()[:2] == ("570.172.08", "open")
    assert node.output("rpm -q --qf '%{version} ' nvidia-fabric-manager nvidia-container-toolkit"
                       ) == "570.172.08 1.19.1"
    assert "release 12.8" in node.output("/usr/local/cuda/bin/nvcc --version")
    assert node.allocatable() == 8


@pytest.mark.parametrize("version", ["535.183.01", "550.163.01"])
def test_a_run_file_installs_the_driver(lab, new_node, version):
    """The older installer has fewer options, and tries its modules out."""
    node = boot_ready(new_node(gpu_node(gpu={"driver": runfile(lab, version)}),
                               instance_type="g6.xlarge", gpus={"faults": ["nouveau"]}))
    assert node.gpus.loaded()[:2] == (version, "proprietary")
    assert node.output("ls /var/lib/gpuboot/downloads") == ""


@pytest.mark.parametrize("instance_type, modules, daemons", [
    ("g6f.large", "grid", {"nvidia-gridd"}),
    ("p5.48xlarge", "open", {"nvidia-persistenced", "nvidia-fabricmanager"}),
    ("p6-b200.48xlarge", "open", {"nvidia-persistenced", "nvidia-fabricmanager"}),
    ("p3.2xlarge", "proprietary", {"nvidia-persistenced"}),
    ("g99.xlarge", "open", {"nvidia-persistenced"})])
def test_each_gpu_gets_its_modules_and_services(new_node, instance_type, modules, daemons):
    node = boot_ready(new_node(gpu_node(gpu={}), instance_type=instance_type,
                               gpus={"toolkit": "1.19.1", "faults": ["nouveau"]}))
    newest = "580.95.05" if instance_type in ("g6f.large", "p3.2xlarge") else "595.45.04"
    assert node.gpus.loaded()[:2] == (newest, modules)
    assert node.gpus.daemons() == daemons


def test_a_type_with_no_gpu_skips_the_gpu_steps(new_node):
    node = boot_ready(new_node(gpu_node(gpu={}), instance_type="m5.large", gpus={}))
    states = {step["name"]: step["state"] for step in node.status()["steps"]}
    assert {states[name] for name in ("driver", "toolkit", "cuda", "gpus")} == {"skipped"}


def test_a_node_with_no_gpu_section_is_left_alone(new_node):
    node = boot_ready(new_node(gpu_node(), gpus=READY_DRIVER))
    assert installs_nothing(node) and node.gpus.loaded() is None
    assert not [name for name in node.object()["metadata"]["labels"] if "nvidia" in name]
    assert node.allocatable() == 0
    assert 'default_runtime_name = "nvidia"' in node.read("/etc/containerd/config.toml")


def test_a_driver_that_fits_is_kept_and_an_old_toolkit_is_warned_of(lab, new_node):
    image = "registry.example/new-cuda:1"
    lab.registry.add(image, env=["NVIDIA_REQUIRE_CUDA=cuda>=13.0 brand=tesla,driver>=470"])
    node = boot_ready(new_node(gpu_node(gpu={"driver": {"version": ">=535"}}, images=[image]),
                               gpus={"driver": "550.163.01", "toolkit": "1.15.0"}))
    assert installs_nothing(node)
    assert "CVE-2024-0132" in node.wait_event("ToolkitVulnerable")
    assert "runtimeClassName: nvidia" in node.wait_event("DcgmNeedsRuntimeClass")
    assert 'default_runtime_name = "runc"' in node.read("/etc/containerd/config.toml")
    assert "CUDA 13.0" in node.wait_event("ImageNeedsNewerCuda")
    assert node.pod(gpus=1).wait_running().exec("ls /dev/nvidia0") == "/dev/nvidia0"


@pytest.mark.parametrize("package_manager", ["apt", pytest.param("dnf", marks=pytest.mark.slow)])
def test_prepare_needs_no_gpu_and_leaves_init_nothing_to_do(lab, new_node, package_manager):
    """The bake goes through an upgrade, a .run file over packages and back, and a downgrade."""
    image = "registry.example/baked:1"
    lab.registry.add(image)
    node = new_node(None, instance_type="m5.large", gpuboot="present",
                    gpus={"package_manager": package_manager}).boot()
    for driver in ({"version": "580"}, {"version": "595"},
                   {"version": "570", **runfile(lab, "570.172.08")}, {"version": "580"},
                   {"version": "570"}):
        node.write("/run/bake.yaml", gpu_node(gpu={"driver": driver}, images=[image]))
        node.run("gpuboot prepare --config /run/bake.yaml --instance-type p4d.24xlarge")
        assert node.output("modinfo -F version nvidia").startswith(driver["version"])
    node.run("gpuboot install --no-start")
    assert node.run(["grep", "-rl", node.instance_id, "/etc", "/var/lib/gpuboot"],
                    check=False).stdout == ""
    assert node.output("find /var/lib/gpuboot -type f") == ""

    launch_baked(node, "p4d.24xlarge", gpu_node(gpu={"driver": {"version": "570"}}, images=[image]))
    assert installs_nothing(node) and node.allocatable() == 8
    assert not [request for request in lab.web.requests if request.host == "registry.example"]


def test_a_drivers_download_follows_a_redirect_in_ranges_and_outlasts_faults(lab, new_node):
    data = repositories.run_file("580.95.05") + bytes(13 << 20)
    host, ranges, statuses = "cdn.ranges.example", [], iter([None, 503, None, 403])

    def answer(request):
        ranges.append(request.headers["Range"])
        status = next(statuses, None)
        request.reply(status) if status else request.reply_file(data)
    lab.web.route(host, answer)
    lab.web.route("ranges.example",
                  lambda request: request.reply(302, b"", {"Location": f"https://{host}/a"}))
    node = boot_ready(new_node(gpu_node(gpu={"driver": {
        "url": "https://ranges.example/driver.run", "sha256": hashlib.sha256(data).hexdigest()}}), gpus={}))
    assert node.gpus.loaded()[0] == "580.95.05" and len(set(ranges)) >= 4


def test_local_files_and_s3_need_no_way_out(lab, new_node, tmp_path):
    data = repositories.run_file("580.95.05") + bytes(40 << 20)
    (tmp_path / "driver.run").write_bytes(data)
    lab.aws.add_bucket("mirror", tmp_path)
    toolkit = repositories.sites("apt") / repositories.TOOLKIT_HOST / "libnvidia-container"
    node = new_node(gpu_node(gpu={
        "driver": {"url": "s3://mirror/driver.run", "sha256": hashlib.sha256(data).hexdigest()},
        "toolkit": {"version": "1.17", "url": f"/srv/toolkit/stable/deb/{cache.architecture()}",
                    "key": "/srv/toolkit/gpgkey"},
        "cuda": {"version": "12.2", "install": True, "url": "/srv/cuda/redistrib_12.2.2.json"}}),
        gpus={})
    node.add_mount(toolkit, "/srv/toolkit")
    node.add_mount(repositories.sites("apt") / repositories.CUDA_HOST / "compute/cuda/redist",
                   "/srv/cuda")
    boot_ready(node)
    assert lab.aws.actions_of(node).count("GetObject") >= 11
    assert "1.17.8" in node.output("nvidia-ctk --version")
    assert node.output("ls /usr/local/cuda/bin /usr/local/cuda/lib64/ | grep -v :").split() == [
        "nvcc", "libcudart.so"]
    assert not {request.host for request in lab.web.requests if request.client == node.ip} & {
        repositories.CUDA_HOST, repositories.TOOLKIT_HOST}


@pytest.mark.slow
def test_a_held_package_lock_is_waited_for(new_node):
    node = new_node(gpu_node(gpu={"cuda": {"version": "12.8", "install": True, "source": "archive"}}),
                    gpuboot="present", gpus={}).boot()
    holder = node.start(["python3", "-c", "import fcntl, sys; lock = open(sys.argv[1], 'w'); "
                         "fcntl.lockf(lock, fcntl.LOCK_EX); print(flush=True); input()",
                         "/var/lib/dpkg/lock-frontend"], stdin=PIPE, stdout=PIPE)
    holder.stdout.readline()
    node.run("gpuboot install")
    wait_until(lambda: "let go of the package manager" in node.journal("gpuboot"), "the wait")
    holder.communicate("\n")
    node.wait_status()
    assert "release 12.8" in node.output("/usr/local/cuda/bin/nvcc --version")


@pytest.mark.parametrize("package_manager", ["apt", pytest.param("dnf", marks=pytest.mark.slow)])
def test_a_slow_install_warns_and_one_that_is_cut_off_is_finished(new_node, package_manager):
    node = new_node(gpu_node(gpu={}), gpus={
        "toolkit": "1.19.1", "faults": ["slow-build"], "package_manager": package_manager})
    node.uptime_s = 595
    node.boot()
    assert "gpuboot prepare" in node.wait_console("gpuboot: WARNING")
    wait_until((node.gpus.folder / "boot/held-by-slow-build").exists, "the module's build")
    node.stop()
    node.gpus.switch_off("slow-build")
    node.uptime_s = 0
    assert boot_ready(node).allocatable() == 1


def test_with_block_join_off_the_node_joins_while_it_installs(new_node):
    node = new_node(gpu_node(gpu={"blockJoin": False}, report={"repair": True}),
                    gpus={"faults": ["slow-build", "secure-boot"]}).boot()
    node.wait_ready()
    assert node.wait_condition("GpuNodeReady", "False")["reason"] == "Installing"
    assert node.condition("AcceleratedHardwareReady") is None
    node.gpus.switch_off("slow-build")
    assert node.wait_condition("AcceleratedHardwareReady", "False")["reason"] == "InstallFailed"
    assert "Secure Boot" in node.condition("GpuNodeReady")["message"]

    since = node.condition("AcceleratedHardwareReady")["lastTransitionTime"]
    node.run("sleep 1; systemctl restart gpuboot", check=False)
    assert node.condition("AcceleratedHardwareReady")["lastTransitionTime"] == since


def test_with_block_join_off_a_failed_upgrade_is_tried_again(lab, new_node):
    node = new_node(gpu_node(gpu={"blockJoin": False, "driver": {"version": "595", "key": KEY_URL}}),
                    gpus=READY_DRIVER).boot()
    node.wait_failure("driver")
    wait_until(node.object, "the Node")
    lab.web.serve_file(KEY_URL, repositories.sites("apt") / repositories.SYSTEM_HOST / "key.asc")
    node.run("systemctl restart gpuboot")
    assert node.gpus.loaded()[0] == "595.45.04"
