"""The demo on machines unlike this one: cgroup v2, no micromamba, and older kubelets."""
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from gpusim import native
from harness import LAB, cache, gpu_node, qemu, release_sites

pytestmark = pytest.mark.slow

OLDER_KUBERNETES = ["1.31.4", "1.32.3", "1.33.4"]
TIMEOUT_S = 3600
# Both machines run this in a network namespace or a guest whose only device is the loopback.
PROLOGUE = """
ip link set lo up
python3 -m http.server --bind 127.0.0.1 --directory site 8000 2>requests >/dev/null &
trap "kill $!; cat requests" EXIT
until (: </dev/tcp/127.0.0.1/8000) 2>/dev/null; do sleep 0.1; done
export GPUBOOT_LAB_CACHE=$PWD/cache GPUBOOT_LAB_CUDA_SITE=http://127.0.0.1:8000/redist
export GPUBOOT_LAB_KUBERNETES_SITE=http://127.0.0.1:8000/release
echo "cgroups: $(stat --file-system --format=%T /sys/fs/cgroup)"
demo() { python3 -B tests/lab/demo.py --gpuboot "$PWD/gpuboot" "$@"; }
"""
PIDS_LIMIT = 40
# The kernel has no driver, so an open that the cgroup allows ends in ENXIO, and any other in EPERM.
OPEN_EVERY_GPU = """
for minor in 0 1 2 3; do
    mknod /dev/try c 195 $minor
    case $(cat /dev/try 2>&1) in
    *"No such device"*) [ -e /dev/nvidia$minor ] && echo own-opens || echo other-opens ;;
    *"not permitted"*) [ -e /dev/nvidia$minor ] && echo own-denied || echo other-denied ;;
    esac
    rm /dev/try
done | sort | xargs
"""
FORK_UNTIL_REFUSED = "for count in $(seq 100); do sleep 600 & echo $count; done"
TRY_THE_LIMITS = f"""
set -e
trap 'kubectl get pods; kubectl get events; on-node journalctl --lines=40' ERR
start() {{
    kubectl run $1 --image=busybox --override-type=strategic --overrides='{{"spec": {{
        "tolerations": [{{"operator": "Exists"}}], "containers": [
        {{"name": "'$1'", "resources": {{"limits": {{"nvidia.com/gpu": '$2'}}}}}}]}}}}' "${{@:3}}"
}}
start gpu 1
start plain 0
start forks 0 --restart=Never --command -- sh -c {shlex.quote(FORK_UNTIL_REFUSED)}
kubectl wait --timeout=300s --for=condition=Ready pod/gpu pod/plain
kubectl wait --timeout=300s --for=jsonpath={{.status.phase}}=Failed pod/forks
timeout 120 sh -c 'until kubectl exec plain -- true; do sleep 1; done'
opens() {{ kubectl exec $1 -- sh -c {shlex.quote(OPEN_EVERY_GPU)}; }}
echo "plain pod: $(opens plain)"
echo "GPU pod: $(opens gpu)"
on-node systemctl daemon-reload
echo "after a reload: $(opens gpu)"
echo "forks: $(kubectl logs forks | grep -c '^[0-9]')"
kubectl logs forks | grep -v '^[0-9]'
"""


def nvidia_repositories(kernel_release, work):
    """Built here for the other machine's kernel, since that takes an emulator very long."""
    cache.run("cc", "-shared", "-fPIC", f'-DRELEASE="{kernel_release}"', "-o", work / "uname.so",
              native.HERE / "native/kernel_release.c")
    return cache.run("env", "-C", LAB, f"LD_PRELOAD={work}/uname.so", sys.executable,
                     "-Bc", "from gpusim.repositories import sites; print(sites('apt'))").strip()


@pytest.fixture
def run_script(repository, gpuboot_path):
    """Gives a function that runs a script where the cache has neither Kubernetes nor CUDA's headers."""
    def run(script, kubernetes, in_qemu):
        if in_qemu and not qemu.can_run():
            pytest.skip("the virtual machine is an x86-64 one")
        with tempfile.TemporaryDirectory(dir=cache.rootfs().parent) as work:
            tree = Path(work)
            for name in ("cloud-init", "tests/lab"):
                shutil.copytree(repository / name, tree / name)
            shutil.copy(gpuboot_path, tree / "gpuboot")
            release_sites.add_kubernetes(tree / "site/release", kubernetes,
                                         cache.kubernetes_programs(kubernetes).iterdir())
            release_sites.add_cuda_headers(tree / "site/redist", native.REDIST_RELEASE, native.headers())
            (tree / "cache").mkdir()
            kernel_release = qemu.kernel_release() if in_qemu else os.uname().release
            cache.run("cp", "-a", cache.rootfs(), cache.containerd("2"), cache.tool("etcd").parents[2],
                      nvidia_repositories(kernel_release, tree), tree / "cache")
            script = f"{PROLOGUE}export GPUBOOT_LAB_KUBERNETES={kubernetes}\n{script}\n"
            if in_qemu:
                return qemu.run_on_debian(tree, script, TIMEOUT_S)
            result = subprocess.run(
                ["unshare", "--net", "bash", "-ec", script], cwd=tree, env={"PATH": "/usr/sbin:/usr/bin"},
                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=TIMEOUT_S)
            assert result.returncode == 0, result.stdout
            return result.stdout
    return run


def assert_demo_passed(output, kubernetes):
    print(output)
    for text in (f" v{kubernetes}", "nvidia.com/gpu: 3", "GpuNodeReady=True", "pids.max is 32768",
                 "/dev/nvidia0", f"GET /release/v{kubernetes}/bin/linux/{cache.architecture()}/kubelet ",
                 "GET /redist/cuda_nvml_dev/"):
        assert text in output
    assert (output.count(" Running "), output.count(" Pending ")) == (3, 1)


@pytest.mark.parametrize("kubernetes", OLDER_KUBERNETES)
def test_the_demo_on_an_older_kubelet_from_a_mirror(run_script, kubernetes):
    assert_demo_passed(run_script("demo", kubernetes, in_qemu=False), kubernetes)


def test_a_container_on_cgroup_v2_is_told_why_it_can_have_no_node(run_script):
    inside = ("umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && cd tests/lab && "
              "python3 -Bc 'from harness import cgroups; cgroups.create(\"node\")'")
    output = run_script(f"unshare --cgroup --mount sh -c {shlex.quote(inside)} || echo refused",
                        cache.KUBERNETES_VERSION, in_qemu=True)
    assert "refused" in output and "with the host's cgroup namespace" in output


@pytest.mark.parametrize("kubernetes", OLDER_KUBERNETES)
def test_the_demo_on_cgroup_v2(run_script, kubernetes):
    output = run_script("demo\necho left: $(find /sys/fs/cgroup -name 'gpuboot-*')", kubernetes,
                        in_qemu=True)
    assert_demo_passed(output, kubernetes)
    assert "cgroups: cgroup2fs" in output and "left:" in output.splitlines()


@pytest.mark.parametrize("in_qemu", [False, True], ids=["this-host", "cgroup-v2"])
def test_the_kernel_holds_a_pod_to_its_gpu_and_its_process_limit(run_script, in_qemu):
    user_data = gpu_node(kubelet={"podPidsLimit": PIDS_LIMIT}, gpu={})
    output = run_script(f"echo {shlex.quote(user_data)} | demo --instance-type g4dn.12xlarge - "
                        f"--run {shlex.quote(TRY_THE_LIMITS)}", cache.KUBERNETES_VERSION, in_qemu)
    print(output)
    found = dict(line.split(": ", 1) for line in output.splitlines() if ": " in line)
    assert found["cgroups"] == "cgroup2fs" or not in_qemu
    assert found["plain pod"].split() == ["other-denied"] * 4
    assert found["GPU pod"].split() == ["other-denied"] * 3 + ["own-opens"]
    assert found["after a reload"] == found["GPU pod"]
    # The sandbox's process and the shell count too.
    assert PIDS_LIMIT - 5 <= int(found["forks"]) < PIDS_LIMIT and "can't fork" in output


@pytest.mark.parametrize("damage, words", [
    ("echo >>site/release/*/bin/linux/*/kubectl", "kubectl does not match its checksum"),
    ("GPUBOOT_LAB_KUBERNETES=1.33.99", "404: File not found; set GPUBOOT_LAB_KUBERNETES_SITE"),
    ("GPUBOOT_LAB_KUBERNETES=1.33", "all three numbers")], ids=["damaged", "absent", "vague"])
def test_a_download_that_fails_is_named_and_not_kept(run_script, damage, words):
    output = run_script(f"{damage}\ndemo || echo kept: $(find cache -maxdepth 1 -type d "
                        "-name 'kubernetes-*' ! -name '*.partial')", OLDER_KUBERNETES[0], in_qemu=False)
    assert words in output and "kept:" in output.splitlines()
