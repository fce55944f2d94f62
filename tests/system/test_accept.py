"""`gpuboot accept`, with the real kubectl and a stand-in for Karpenter."""
import re
import shlex
import signal
import subprocess
import time

import pytest

from gpusim import READY_DRIVER, GpuSim, clients, serve_nvidia
from harness import Lab, cache, gpu_node, karpenter, wait_until
from harness.launchers import generate
from marks import slow

SAMPLE = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0"
SLICED = {"sharing": {"mode": "time-slicing", "replicas": 2}}
KINDS = "namespaces,nodepools,ec2nodeclasses,nodeclaims,nodes"


@pytest.fixture(scope="module")
def lab(gpuboot_path, repository):
    """A cluster that has a pool of the user's own."""
    with Lab(gpuboot_path) as lab:
        serve_nvidia(lab)
        clients.add_cuda_image(lab, SAMPLE)
        karpenter.install(lab, repository.parent / "shared/data/eks/crds")
        lab.kubectl("create", "-f", "-", input=generate(lab, "karpenter", "-", input=gpu_node(gpu={})))
        yield lab


class Run:
    def __init__(self, lab, folder):
        self.lab, self.folder = lab, folder
        self.karpenter = karpenter.Karpenter(lab, self.launch)
        self.spoil = lambda node: None
        self.refusal = None
        self.launched = []

    def launch(self, user_data, instance_type):
        if self.refusal:
            return self.refusal
        node = self.lab.node(user_data, instance_type=instance_type)
        GpuSim(node, **READY_DRIVER)
        self.spoil(node)
        self.launched.append(node)
        return node.boot()

    def __call__(self, *options, answer="y\n", meanwhile=lambda process: None, **spec):
        """Gives the exit status, and each check's line by its name."""
        (self.folder / "node.yaml").write_text(gpu_node(**{"gpu": SLICED, **spec}))
        (self.folder / "kubectl").symlink_to(cache.kubernetes("kubectl"))
        before = self.objects()
        with self.lab.network.inside(), open(self.folder / "output", "w") as output:
            process = subprocess.Popen(
                [self.lab.gpuboot, "accept", "--timeout", "2m", *options, self.folder / "node.yaml"],
                text=True, stdin=subprocess.PIPE, stdout=output, stderr=output,
                env={"PATH": self.folder, "HOME": self.folder, "KUBECONFIG": self.lab.cluster.kubeconfig})
        with process:
            process.stdin.write(answer)
            process.stdin.close()
            while process.poll() is None:
                self.karpenter.step()
                meanwhile(process)
                time.sleep(0.2)
        print(self.text())
        self.has_left_nothing = self.objects() == before
        assert self.has_left_nothing or "--keep" in options
        return process.returncode, {name: f"{word} {rest.strip()}".strip() for word, name, rest in re.findall(
            r"(?m)^(PASS|FAIL|SKIP)  (\S+)(.*)", self.text())}

    def objects(self):
        return self.lab.kubectl("get", KINDS, "-o", "name")

    def text(self):
        return (self.folder / "output").read_text()


@pytest.fixture
def run(lab, tmp_path):
    return Run(lab, tmp_path)


def words(checks):
    return [line[:4] for line in checks.values()]


@pytest.mark.parametrize("spec, options, held", [
    ({}, [], "2 of the node's 2 nvidia.com/gpu are held by running pods, and one pod more waits"),
    pytest.param({"gpu": {"mig": {"profile": ["1g.5gb", "1g.5gb"], "strategy": "mixed"}},
                  "kubelet": {"podPidsLimit": 32768}},
                 ["--instance-type", "p4d.24xlarge"], "8 of the node's 16 nvidia.com/mig-1g.5gb",
                 marks=pytest.mark.slow)])
def test_a_good_node_passes_and_is_removed(run, spec, options, held):
    taints = []

    def note_taints(_):
        if run.karpenter.nodes and run.launched[0].object():
            taints[:] = run.launched[0].taints()
    status, checks = run(*options, meanwhile=note_taints, **spec)
    assert (status, list(checks), words(checks)) == (0, ["join", "gate", "cuda", "sharing", "pid-limit"],
                                                     ["PASS"] * 5)
    assert held in checks["sharing"] and len(run.launched) == 1
    plan, _, rest = run.text().partition("Go on?")
    name = re.search(r"gpuboot-accept-\w+", plan)[0]
    assert run.launched[0].instance_type in plan and taints == [f"gpuboot/acceptance={name}:NoSchedule"]
    assert re.search(r"(?m)^kubelet +done", rest) and "report.repair" not in plan


def test_a_faulty_gpu_fails_the_gate_with_its_cause(run):
    run.spoil = lambda node: node.gpus.switch_on("wrong-result")
    status, checks = run("--yes", answer="")
    assert (status, words(checks)) == (1, ["PASS", "FAIL", "SKIP", "SKIP", "SKIP"])
    assert "GpuUnhealthy: GPU 0 (0000:10:1e.0): the test kernel computed a wrong result" in checks["gate"]


def test_a_node_that_cannot_join_fails_with_where_to_read_why(run):
    run.spoil = lambda node: setattr(node, "access", None)
    status, checks = run("--timeout", "8s")
    assert (status, words(checks)) == (1, ["FAIL", *["SKIP"] * 4])
    instance_id = run.launched[0].instance_id
    assert f"get-console-output --latest --output text --instance-id {instance_id}" in checks["join"]


def test_an_ami_that_undoes_the_document_fails_each_check_that_it_breaks(lab, run):
    """Its own settings beat the userData's. The image lacks what its command needs."""
    lab.registry.add("registry.example/no-cuda:1", command=["sh", "-c", "echo no libcuda here >&2; exit 3"])
    run.spoil = lambda node: node.write("/etc/gpuboot/config.d/50-ami.yaml", gpu_node(
        gpu={"sharing": {"replicas": 5}}, kubelet={"podPidsLimit": -1}))
    status, checks = run("--image", "registry.example/no-cuda:1")
    assert (status, words(checks)) == (1, ["PASS", "PASS", "FAIL", "FAIL", "FAIL"])
    assert "exited with 3: no libcuda here" in checks["cuda"]
    assert "offers 5 of nvidia.com/gpu, where the document means 2" in checks["sharing"]
    assert "could start 1056 processes" in checks["pid-limit"]


@pytest.mark.slow
def test_a_broken_runtime_fails_the_gate_with_the_runtimes_words(run):
    run.spoil = lambda node: node.write("/usr/bin/nvidia-cdi-hook",
                                        "#!/bin/sh\necho no ldconfig >&2; exit 1\n", 0o755)
    status, checks = run()
    assert status == 1 and "a container cannot use the GPU" in checks["gate"]
    assert "no ldconfig" in checks["gate"]


@pytest.mark.parametrize("class_fault, refusal",
                         [("SubnetsReady=False", None), slow(None, "VcpuLimitExceeded"),
                          slow(None, "UnauthorizedOperation")])
def test_what_keeps_karpenter_from_launching_is_the_cause(run, class_fault, refusal):
    run.karpenter.class_fault, run.refusal = class_fault, refusal
    status, checks = run("--timeout", "3s")
    assert status == 1 and (class_fault or refusal) in checks["join"]


@pytest.mark.parametrize("answer", ["n\n", "\n", "", "yesterday\n"])
def test_without_a_yes_nothing_is_made(run, answer):
    assert run(answer=answer) == (1, {}) and "Nothing was made" in run.text()


@pytest.mark.parametrize("signals", [slow([signal.SIGINT]), [signal.SIGHUP] * 2],
                         ids=["Ctrl-C", "a closed terminal"])
def test_an_interrupt_removes_what_was_made(run, signals):
    unsent = list(signals)

    def interrupt(process):
        if run.karpenter.nodes and unsent:
            process.send_signal(unsent.pop())
    run.refusal = "no capacity yet"
    status, checks = run(meanwhile=interrupt)
    assert status == 1 and run.text().endswith("The run was interrupted.\n") and "PASS" not in words(checks)


def test_it_names_nvidias_plugin_before_it_asks(lab, run):
    labels = {"app": "plugin"}
    path = "/apis/apps/v1/namespaces/kube-system/daemonsets"
    lab.api.post(path, {"metadata": {"name": "theirs"}, "spec": {
        "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {
            "containers": [{"name": "a", "image": "nvcr.io/nvidia/k8s-device-plugin:v0.20.0"}]}}}})
    run(answer="n\n")
    lab.api.delete(f"{path}/theirs")
    assert "the DaemonSet kube-system/theirs" in run.text().partition("Go on?")[0]


@pytest.mark.slow
def test_keep_leaves_the_pool_and_a_command_that_removes_it(lab, run):
    run.karpenter.class_fault = "SubnetsReady=False"
    before = run.objects()
    run("--keep")
    assert not run.has_left_nothing
    lab.kubectl(*shlex.split(run.text().partition("To remove it:")[2].split("\n")[1])[1:], "--wait=false")
    run.karpenter.step()
    wait_until(lambda: run.objects() == before, "the namespace to go")


@pytest.mark.parametrize("options, spec, status, words", [
    (["--context", "elsewhere"], {}, 1, "elsewhere"), (["--timeout", "soon"], {}, 2, "--timeout is a time"),
    (["--instance-type", "m5.large"], {}, 2, "no GPU on m5.large"),
    (["--image", "Not An Image"], {}, 2, "--image"),
    ([], {"gpu": {"devicePlugin": "dra"}}, 2, "only gpuboot's own device plugin")])
def test_a_mistake_makes_nothing(run, options, spec, status, words):
    assert run("--yes", *options, answer="", **spec) == (status, {}) and words in run.text()
