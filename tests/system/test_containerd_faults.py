"""containerd's row of the fault matrix."""
from contextlib import ExitStack

import pytest

from harness import gpu_node
from harness.containerd_relay import ContainerdRelay
from harness.faults import KINDS, Fault

IMAGE = "registry.example/relayed/model:1"
# Calls by what they hold: the first of all, the sandbox image's pin, and one late in a pull.
FIRST, PIN, SNAPSHOT = "containerd:*pause*", "containerd:*pause*pinned*", "containerd:*snapshot.ref*"
CAUSES = {"refusal": "hung up during", "hang": "did not answer", "5xx": "gRPC status 1",
          "throttling": "gRPC status 8", "cut-off": "hung up during"}


@pytest.fixture
def relayed_node(lab, new_node):
    lab.registry.add(IMAGE)
    with ExitStack() as relays:
        def boot(faults, timeout):
            node = new_node(gpu_node(images=[{"name": IMAGE, "policy": "require", "timeout": timeout}]),
                            instance_type="m5.large")
            node.faults = faults
            relays.enter_context(ContainerdRelay(node))
            return node
        yield boot


@pytest.mark.parametrize("kind", [pytest.param(kind, marks=[pytest.mark.slow] * (kind == "hang"))
                                  for kind in KINDS])
def test_a_passing_fault_of_containerd_ends_in_a_ready_node(relayed_node, kind):
    count = 1 if kind == "hang" else 2
    # The pin comes first, since FIRST would take that call too.
    node = relayed_node([Fault(calls, kind, count) for calls in (PIN, FIRST, SNAPSHOT)], "5m")
    node.wait_status(timeout=300)
    node.wait_ready()
    assert [fault.struck > 0 for fault in node.faults] == [True] * 3
    assert "gpuboot: FAILED" not in node.console()
    listed = node.output("ctr -n k8s.io images list").splitlines()
    assert [line.split()[0] for line in listed if "pinned=pinned" in line and "sha256:" != line[:7]
            ] == ["localhost/kubernetes/pause:latest", IMAGE]
    assert "gpuboot-" not in node.output("ctr -n k8s.io leases list; ls /var/lib/containerd/*overlayfs")


@pytest.mark.slow
@pytest.mark.parametrize("calls, step", [(FIRST, "containerd"), (SNAPSHOT, "images")])
def test_a_lasting_fault_of_containerd_is_named_on_the_console(relayed_node, calls, step):
    nodes = {kind: relayed_node([Fault(calls, kind)], "150s") for kind in KINDS}
    for kind, node in nodes.items():
        line = node.wait_failure(step, timeout=300)
        assert "call containerd: " in line and CAUSES[kind] in line, kind
        assert "journalctl -u containerd" in line, kind
