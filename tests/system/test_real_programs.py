"""What gpuboot assumes of other people's programs, put to the real ones."""
import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from gpusim import native
from harness import cache, gpu_node

NON_FREE = "main contrib non-free non-free-firmware"
KUBELET_ACTIONS = {"help", "version"}


def nvidia_gpus():
    return [device.name for device in Path("/sys/bus/pci/devices").iterdir()
            if (device / "vendor").read_text() == "0x10de\n"
            and (device / "class").read_text().startswith("0x03")]


def probe(gpuboot_path, address, **environment):
    result = subprocess.run([gpuboot_path, "gpu-probe", address], capture_output=True, text=True,
                            env={**os.environ, **environment}, timeout=120)
    return json.loads(result.stdout)


def test_a_real_gpu_passes_and_is_like_the_simulator(gpuboot_path, repository):
    if not nvidia_gpus() or not Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has no NVIDIA GPU")
    subprocess.run([repository / "tests/real-gpu", gpuboot_path], check=True)


@pytest.fixture(scope="module")
def real_libraries():
    folder = cache.entry("nvidia-libraries", NON_FREE, lambda folder: cache.unpack_packages(
        cache.NODE_SUITE, ["libnvidia-ml1", "libcuda1"], folder, components=NON_FREE))
    return next(folder.rglob("libnvidia-ml.so.1")).parent


def test_nvidias_libraries_have_every_symbol_and_say_that_no_driver_is_loaded(
        gpuboot_path, repository, real_libraries):
    for library, source, prefix in (("libnvidia-ml.so.1", "nvml.h", "nvml"),
                                    ("libcuda.so.1", "cuda.h", "cu")):
        text = (repository / "agent/gpu" / source).read_text().partition("NVML_NEWER_FUNCTIONS")[0]
        used = {prefix + name for name in re.findall(r"^ +X\((\w+)", text, re.M)}
        exported = cache.run("nm", "-D", "--defined-only", real_libraries / library).split()
        assert len(used) > 10 and used <= set(exported)
    if not nvidia_gpus():
        error = probe(gpuboot_path, "0000:00:1e.0", LD_LIBRARY_PATH=str(real_libraries))["error"]
        assert error["message"] == "start NVML: Driver Not Loaded (NVML error 9)"
        assert "load the nvidia kernel module" in error["fix"]


def test_nvidias_libcuda_says_that_there_is_no_gpu(gpuboot_path, real_libraries, new_node):
    """The simulated NVML lets the check get as far as CUDA."""
    node = new_node(gpu_node(gpu={}), gpus={"driver": "535.183.01", "toolkit": "1.19.1"})
    node.write(f"/usr/lib/{os.uname().machine}-linux-gnu/libcuda.so.535.183.01",
               (real_libraries / "libcuda.so.1").read_bytes())
    assert "start CUDA: no CUDA-capable device is detected (CUDA error 100); see the NVRM" in (
        node.boot().wait_failure("gpus"))


def test_gpuboots_structs_and_numbers_are_those_of_nvidias_headers(repository, tmp_path):
    """gpuboot's own header cannot share a file with NVIDIA's, so each prints its figures."""
    pairs = {
        "sizeof(NvmlMemory)": "sizeof(nvmlMemory_t)", "sizeof(NvmlEvent)": "sizeof(nvmlEventData_t)",
        "sizeof(NvmlAttributes)": "sizeof(nvmlDeviceAttributes_t)",
        "sizeof(NvmlComputeProfile)": "sizeof(nvmlComputeInstanceProfileInfo_t)",
        "NVML_STRUCT_VERSION(NvmlFabricInfo, 2)": "nvmlGpuFabricInfo_v2",
        "NVML_STRUCT_VERSION(NvmlMigProfile, 2)": "nvmlGpuInstanceProfileInfo_v2",
        "offsetof(NvmlMigProfile, name)": "offsetof(nvmlGpuInstanceProfileInfo_v2_t, name)",
        "offsetof(NvmlFabricInfo, state)": "offsetof(nvmlGpuFabricInfo_v2_t, state)",
        "NVML_EXCLUSIVE_PROCESS": "NVML_COMPUTEMODE_EXCLUSIVE_PROCESS",
        "NVML_STRUCT_VERSION(NvmlSramStatus, 1)": "nvmlEccSramErrorStatus_v1",
        "offsetof(NvmlSramStatus, exceeds_threshold)":
            "offsetof(nvmlEccSramErrorStatus_t, bThresholdExceeded)",
        "NVML_STRUCT_VERSION(NvmlRepairStatus, 1)": "nvmlRepairStatus_v1",
        "NVML_STRUCT_VERSION(NvmlAddressing, 1)": "nvmlDeviceAddressingMode_v1",
        "sizeof(NvmlInstanceInfo)": "sizeof(nvmlGpuInstanceInfo_t)",
        "offsetof(NvmlInstanceInfo, placement)": "offsetof(nvmlGpuInstanceInfo_t, placement)",
        "sizeof(NvmlPci)": "sizeof(nvmlPciInfo_t)", "sizeof(NvmlField)": "sizeof(nvmlFieldValue_t)",
        "offsetof(NvmlField, value)": "offsetof(nvmlFieldValue_t, value)",
        "NVML_FIELD_RECOVERY_ACTION": "NVML_FI_DEV_GET_GPU_RECOVERY_ACTION",
        "NVML_FIELD_LINK_STATE": "NVML_FI_DEV_NVLINK_GET_STATE",
        "NVML_LINK_ASLEEP": "NVML_NVLINK_STATE_SLEEP",
        "NVML_PEERS_BY_NVLINK": "NVML_P2P_CAPS_INDEX_NVLINK",
        "NVML_TOPOLOGY_ACROSS_CPUS": "NVML_TOPOLOGY_SYSTEM",
        "NVML_EVENT_XID": "nvmlEventTypeXidCriticalError", "NVML_IN_USE": "NVML_ERROR_IN_USE"}
    printed = []
    for header, figures in (('"gpu/nvml.h"', pairs), ("<nvml.h>", pairs.values())):
        (tmp_path / "a.c").write_text(
            f"#include <stddef.h>\n#include <stdio.h>\n#include {header}\nint main(void) {{"
            + "".join(f'printf("%ld\\n", (long)({figure}));' for figure in figures) + "}")
        cache.run("cc", "-I", repository / "agent", "-I", native.headers(), "-o", tmp_path / "a",
                  tmp_path / "a.c")
        printed.append(cache.run(tmp_path / "a").split())
    assert printed[0] == printed[1]


def test_the_kernels_assemble_for_every_architecture(repository, tmp_path):
    if not shutil.which("micromamba"):
        pytest.skip("ptxas comes from conda-forge, and micromamba is absent")
    assembled = set()
    for release in ("12", "13"):
        ptxas = native.conda_packages("ptxas", [f"cuda-nvcc-tools={release}"]) / "bin/ptxas"
        for architecture in set(re.findall(r"'(sm_\d+)'", cache.run(ptxas, "--help"))):
            for name in ("smoke", "memory", "compute"):
                cache.run(ptxas, f"--gpu-name={architecture}", "--warning-as-error", "-o",
                          tmp_path / "a.cubin",
                          repository / f"templates/{name}.ptx")
            assembled.add(architecture)
    assert assembled >= {f"sm_{number}" for number in (52, 70, 75, 80, 86, 89, 90, 100, 103, 120)}


def test_check_knows_every_flag_of_the_kubelet(gpuboot_path):
    kubelet = cache.kubernetes("kubelet")
    flags = set(re.findall(r"^ +(?:-\w, )?--([\w-]+)", cache.run(kubelet, "--help"), re.M))
    report = json.loads(subprocess.run(
        [gpuboot_path, "check", "--json", "--kubelet-version",
         cache.run(kubelet, "--version").split()[-1], "-"], capture_output=True, text=True,
        input=gpu_node(kubelet={"flags": [f"--{flag}=0" for flag in flags - KUBELET_ACTIONS]})).stdout)
    assert len(flags) > 100
    assert [each["message"] for each in report["diagnostics"] if each["code"].endswith("-flag")] == []


@pytest.mark.parametrize("case", ["config", "runtime-config-neuron", "runtime-config-nvidia"])
def test_containerd_2_reads_schema_2_as_nodeadm_would_have_migrated_it(
        gpuboot_path, shared_data, tmp_path, case):
    folder = shared_data / f"eks/nodeadm-cases/containerdv2-{case}"
    (tmp_path / "facts").write_text("nvidiaRuntimePath: /usr/bin/nvidia-container-runtime"
                                    if "nvidia" in case else "region: us-west-2")
    cache.run(gpuboot_path, "render", "--root", tmp_path, "--facts", tmp_path / "facts",
              "--kubelet-version", "1.32", "--containerd-version", "2.0.5", folder / "configv2.yaml")

    def meaning(path):
        settings = tomllib.loads(subprocess.run(
            [cache.containerd("2") / "usr/bin/containerd", "--config", path, "config", "dump"],
            capture_output=True, text=True, check=True).stdout)
        cri = settings["plugins"]["io.containerd.cri.v1.runtime"]
        # containerd 2.1 has a list where 2.0 had the one folder, and takes the old key over it.
        folders = cri["cni"].pop("bin_dirs")
        cri["cni"]["bin_dir"] = [cri["cni"]["bin_dir"]] if cri["cni"]["bin_dir"] else folders
        return (settings["root"], settings["state"], settings["grpc"], cri,
                settings["plugins"]["io.containerd.cri.v1.images"])
    assert meaning(tmp_path / "etc/containerd/config.toml") == meaning(
        folder / "expected-containerd-configv2.toml")


@pytest.mark.slow
def test_debians_own_driver_is_built_by_the_real_dkms(new_node):
    """The node is told that it runs Debian's kernel, whose headers Debian has."""
    names = ["nvidia-kernel-dkms", "libcuda1", "libnvidia-ml1", "nvidia-smi", "nvidia-persistenced",
             "nvidia-cuda-mps", "libnvcuvid1", "libnvidia-encode1", "libnvidia-opticalflow1",
             *(f"linux-{part}-{cache.architecture()}" for part in ("headers", "image"))]

    def build(folder):
        cache.download_packages(cache.NODE_SUITE, names, folder,
                                cache.rootfs() / "var/lib/dpkg/status", NON_FREE)
        cache.run("bash", "-c", 'cd "$0" && dpkg-scanpackages . >Packages', folder)
    mirror = cache.entry("debian-nvidia", names, build)
    release = next(mirror.glob("linux-headers-[0-9]*-common_*")).name.removeprefix(
        "linux-headers-").partition("-common")[0] + f"-{cache.architecture()}"
    node = new_node(None, gpuboot="present")
    node.add_mount(mirror, "/srv/debian")
    node.write("/etc/apt/sources.list", "deb [trusted=yes] file:/srv/debian ./\n")
    cache.run("cc", "-shared", "-fPIC", f'-DRELEASE="{release}"', "-o", node.scratch / "uname.so",
              native.HERE / "native/kernel_release.c")
    node.copy(node.scratch / "uname.so", "/opt/uname.so")
    node.write("/usr/bin/nvidia-ctk", "#!/bin/sh\necho version 1.19.1\n", mode=0o755)
    node.write("/opt/bake.yaml", gpu_node(gpu={}))
    prepare = ("LD_PRELOAD=/opt/uname.so gpuboot prepare --config /opt/bake.yaml "
               "--instance-type g4dn.xlarge")
    without_drm = node.boot().run(prepare, timeout=2700, check=False)
    assert re.search(r"nvidia-current\.ko needs unknown symbol", without_drm.stderr), without_drm.stderr
    node.run(f"dpkg-deb --fsys-tarfile /srv/debian/linux-image-{release}_*.deb | "
             f"tar -x -C /usr ./lib/modules && depmod {release} && {prepare}", timeout=600)
    assert "libnvidia-encode.so.1" in node.output("ldconfig -p; which nvidia-cuda-mps-control")
    assert re.search(rf"nvidia-current/535\S+, {release}, \w+: installed", node.output("dkms status"))
    assert node.output(f"modinfo -k {release} -F vermagic nvidia-current").startswith(release)
