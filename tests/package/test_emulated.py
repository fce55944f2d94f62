"""The other architecture's build, under qemu-user."""
import os
import shlex
import subprocess
import sys

import pytest

ARCHITECTURE, DEBIAN_NAME = {"x86_64": ("aarch64", "arm64"),
                             "aarch64": ("x86_64", "amd64")}[os.uname().machine]
# Between them they sign, hash, unpack, parse and render. Each start of the emulator is slow.
SAMPLE = "test_aws_commands or test_pull or test_default_runtime"


@pytest.mark.parametrize("selection", [
    pytest.param(SAMPLE, id="sample"),
    pytest.param(f"not ({SAMPLE})", id="rest", marks=pytest.mark.slow)])
def test_it_passes_the_cli_tests(repository, unpacked, tmp_path, selection):
    program = unpacked(ARCHITECTURE) / "bin/gpuboot"
    sysroot = subprocess.check_output([repository / "agent/package/sysroot", DEBIAN_NAME], text=True)
    launcher = tmp_path / "gpuboot"
    launcher.write_text(f'#!/bin/sh\nexec qemu-{ARCHITECTURE} -L {shlex.quote(sysroot.strip())} '
                        f'-0 "$0" {shlex.quote(str(program))} "$@"\n')
    launcher.chmod(0o755)
    environment = {name: value for name, value in os.environ.items()
                   if name != "GPUBOOT_SANITIZED" and not name.startswith("PYTEST_")}
    result = subprocess.run(
        [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "-n2", "-k", selection,
         f"--basetemp={tmp_path / 'runs'}", repository / "tests/cli"],
        env={**environment, "GPUBOOT": launcher, "GPUBOOT_EMULATED": "1"},
        capture_output=True, text=True)
    assert result.returncode == 0 and " passed" in result.stdout, result.stdout[-8000:]
