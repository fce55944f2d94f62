"""Runs the built program."""
import os
import subprocess

import pytest


@pytest.fixture(scope="session")
def gpuboot(gpuboot_path):
    """Runs gpuboot and gives the finished process. `status=None` accepts any exit status."""
    def run(*arguments, input="", env=None, status=0, timeout=60):
        result = subprocess.run(
            [gpuboot_path, *map(str, arguments)], env={**os.environ, **(env or {})},
            input=input.encode() if isinstance(input, str) else input,
            capture_output=True, timeout=timeout)
        result.stdout = result.stdout.decode(errors="replace")
        result.stderr = result.stderr.decode(errors="replace")
        assert status is None or result.returncode == status, result.stdout + result.stderr
        return result
    return run
