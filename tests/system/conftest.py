"""One lab for the session, and nodes that end with their test or module."""
import os

import pytest

from gpusim import GpuSim, serve_nvidia
from harness import Lab, terraform, upstream
from pulling.origin import Origin
from stores.hub import Hub
from stores.s3 import S3
from stores.secret_stores import SecretStores

JOURNAL_LINES = 150


@pytest.fixture(scope="session")
def lab(gpuboot_path):
    if os.geteuid() != 0:
        pytest.fail("the lab needs root: run `sudo tests/run`", pytrace=False)
    with Lab(gpuboot_path) as lab:
        serve_nvidia(lab)
        yield lab


def node_factory(lab):
    nodes = []

    def make(user_data, gpus=None, **options):
        """gpus holds GpuSim's options. Without them the node has no GPU at all."""
        try:
            nodes.append(lab.node(user_data, **options))
            if gpus is not None:
                GpuSim(nodes[-1], **gpus)
        except upstream.Absent as reason:
            pytest.skip(str(reason))
        return nodes[-1]
    yield make
    for node in nodes:
        node.destroy()


@pytest.fixture
def new_node(lab):
    yield from node_factory(lab)


@pytest.fixture(scope="module")
def new_module_node(lab):
    yield from node_factory(lab)


@pytest.fixture
def origin(lab):
    return Origin(lab)


@pytest.fixture(scope="module")
def stores_lab(lab):
    """A module's stores must not hide those of later tests."""
    routes = list(lab.web.routes)
    yield lab
    lab.web.routes[:] = routes


@pytest.fixture(scope="module")
def s3(stores_lab):
    try:
        return S3(stores_lab)
    except upstream.Absent as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="module")
def hub(stores_lab):
    return Hub(stores_lab)


@pytest.fixture(scope="module")
def secret_stores(stores_lab):
    return SecretStores(stores_lab)


@pytest.fixture(scope="module")
def workstation(tmp_path_factory):
    try:
        workstation = terraform.Workstation(tmp_path_factory.mktemp("home"))
    except upstream.Absent as reason:
        pytest.skip(str(reason))
    yield workstation
    workstation.close()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    lab = getattr(item, "funcargs", {}).get("lab")
    if not (report.failed and lab):
        return
    for node in lab.instances.values():
        report.sections.append((f"console of {node.name}", "\n".join(
            line for line in node.console().splitlines() if "gpuboot: " in line or "FAIL" in line)))
        if node.pid:
            lines = node.journal().splitlines()
            own = [line[:400] for line in lines if " kubelet[" not in line
                   and " containerd[" not in line and " systemd[" not in line
                   and " dbus-daemon[" not in line and ": done in " not in line]
            report.sections.append((f"journal of {node.name}", "\n".join(own[-JOURNAL_LINES:])))
            report.sections.append((f"end of the whole journal of {node.name}",
                                    "\n".join(line[:400] for line in lines[-8:])))
