"""Opens what agent/package/build has made."""
import functools
import subprocess

import pytest


@pytest.fixture(scope="session")
def unpacked(packages_for, tmp_path_factory):
    """Gives the one top folder of an architecture's tarball."""
    @functools.cache
    def unpack(architecture):
        folder = tmp_path_factory.mktemp("any place")
        [tarball] = packages_for(architecture).glob("*.tar.gz")
        subprocess.run(["tar", "-xf", tarball, "-C", folder], check=True)
        [top] = folder.iterdir()
        return top
    return unpack
