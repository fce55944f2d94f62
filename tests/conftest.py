"""Fixtures for every pytest suite."""
import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent

# Nothing listens on this port, so no test can reach real AWS by leaving an endpoint unset.
NOWHERE = "http://127.0.0.1:9"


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
def shared_data():
    """Public reference data, kept beside the repository."""
    path = REPOSITORY.parent / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the reference data in ../shared/data is absent")
    return path
