"""The quick start's pool, as Karpenter would launch it on each layout of the stock AMI."""
import hashlib
import itertools
import re
import time

import pytest
import yaml

from gpusim import READY_DRIVER
from harness import wait_until
from harness.launchers import as_karpenter, generate
from installs import installs_nothing

TENSORFLOW = "docker.io/tensorflow/tensorflow:2.12.0-gpu"
STRANGER = "accelerator-prep"
IN_CI = [("archive", 0, None), ("trees", 5, STRANGER)]
CASES = [*(pytest.param(*case, False) for case in IN_CI),
         *(pytest.param(*case, True, marks=[] if case in IN_CI else pytest.mark.slow)
           for case in itertools.product(["archive", "trees"], [0, 5, 60], [None, STRANGER])),
         pytest.param("copied-trees", 5, None, True, marks=pytest.mark.slow)]


@pytest.fixture(scope="module")
def user_data(lab, repository, packages):
    document = re.search(r"```yaml\n(.*?)```", (repository / "docs/quick-start.md").read_text(), re.S)[1]
    tarball, = packages.glob("*.tar.gz")
    url = f"https://artifacts.example/{tarball.name}"
    lab.web.serve_file(url, tarball)
    lab.registry.add(TENSORFLOW)
    pool, node_class, *_ = yaml.safe_load_all(generate(
        lab, "karpenter", "--url", url, "--sha256", hashlib.sha256(tarball.read_bytes()).hexdigest(),
        "-", input=document))
    return as_karpenter(lab, pool, node_class, 29)


@pytest.mark.parametrize("layout, delay_s, loader, is_upstream", CASES)
def test_three_pods_run_and_outlast_a_reboot(new_node, user_data, layout, delay_s, loader, is_upstream):
    real = {"toolkit": "upstream"} if is_upstream else {}
    node = new_node(user_data, gpuboot="never", cloud_final="before-multi-user",
                    nodeadm_units="upstream" if is_upstream else True,
                    gpus={**READY_DRIVER, **real, "ami": layout, "loader": loader,
                          "faults": ["slow-loader"]}).boot()
    wait_until(node.timeline, "gpuboot to start", interval=0.01)
    time.sleep(delay_s)
    node.gpus.switch_off("slow-loader")
    node.wait_status()
    pods = [node.pod(gpus=1, image=TENSORFLOW) for _ in range(3)]
    containers = [pod.wait_running().container() for pod in pods]
    assert installs_nothing(node) and "AMI's own driver" not in node.journal("gpuboot")
    assert node.gpus.loaded()[:2] == (READY_DRIVER["driver"], "proprietary")

    node.run("sync")
    node.reboot().wait_status()
    for pod, container in zip(pods, containers):
        assert pod.wait_restarted(container).gpu_nodes() == ["nvidia0"]
    assert pods[0].exec("head -c 4 $NVIDIA_CTK_LIBCUDA_DIR/libcuda.so.1 | tail -c 3") == "ELF"
    assert installs_nothing(node)
    assert node.read("/var/lib/dpkg/status") == (node.layers[-1] / "var/lib/dpkg/status").read_text()
