"""Fixtures for every pytest suite."""
import fcntl
import json
import os
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent

# Nothing listens on this port, so no test can reach real AWS by leaving an endpoint unset.
NOWHERE = "http://127.0.0.1:9"


def pytest_addoption(parser):
    parser.addoption("--skip-slow", action="store_true", help="skip the tests that are marked slow")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if config.getoption("--skip-slow") and item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.skip("slow; `tests/run --all` runs it"))


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: run only by `tests/run --all`")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = NOWHERE
    os.environ["AWS_ENDPOINT_URL"] = NOWHERE


@pytest.fixture(scope="session")
def repository():
    return REPOSITORY


@pytest.fixture(scope="session")
def gpuboot_path():
    return Path(os.environ.get("GPUBOOT", REPOSITORY / "build" / "gpuboot")).resolve()


@pytest.fixture(scope="session")
def packages_for(tmp_path_factory):
    """Gives the folder of one architecture's packages, built once for all of pytest's workers."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def build(architecture):
        folder = shared / f"packages-{architecture}"
        with open(f"{folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "SHA256SUMS").exists():
                subprocess.run([REPOSITORY / "agent/package/build", "--arch", architecture, folder],
                               stdin=subprocess.DEVNULL, check=True)
        return folder
    return build


@pytest.fixture(scope="session")
def packages(packages_for):
    """The folder with the .deb, the .rpm, the tarball and SHA256SUMS for this machine."""
    return packages_for(os.uname().machine)


@pytest.fixture(scope="session")
def shared_data():
    """Public reference data, kept beside the repository."""
    path = REPOSITORY.parent / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the reference data in ../shared/data is absent")
    return path


@pytest.fixture(scope="session", params=["own", "seed"])
def user_data_cases(request):
    """The name, the bytes and the expected result of each. seed.mime is not the project's to copy."""
    is_own = request.param == "own"
    folder = REPOSITORY / "tests/userdata" if is_own else request.getfixturevalue("shared_data") / "userdata"
    return [(name, (folder / name).read_bytes(), expected)
            for name, expected in json.loads((folder / "expected.json").read_text()).items()
            if is_own or name == "seed.mime"]
