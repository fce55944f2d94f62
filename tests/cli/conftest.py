"""Runs the built program."""
import json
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


@pytest.fixture(scope="session")
def check(gpuboot):
    """Gives the object of `check --json`, and insists on an exit status that agrees with it."""
    def run(user_data, *options):
        result = gpuboot("check", "--json", *options, "-", input=user_data, status=None)
        report = json.loads(result.stdout)
        assert result.returncode == (0 if report["valid"] else 2), result.stderr
        assert all(each["message"] and each["fix"] for each in report["diagnostics"])
        return report
    return run


@pytest.fixture
def render(gpuboot, tmp_path_factory):
    """Gives the folder that `render` has filled."""
    def run(user_data, *options, status=0, **facts):
        folder = tmp_path_factory.mktemp("render")
        (folder / "facts.json").write_text(json.dumps(facts or {"region": "us-west-2"}))
        gpuboot("render", "--root", folder / "root", "--facts", folder / "facts.json", *options, "-",
                input=user_data, status=status)
        return folder / "root"
    return run
