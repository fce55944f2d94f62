"""The last lines of tests/run."""
import shutil
import subprocess
import sys

SUITE = """
import pytest
def test_passes(): pass
def test_fails(): assert False
@pytest.mark.slow
@pytest.mark.parametrize("number", range(3))
def test_takes_long(number): assert False
def test_lacks_data(shared_data): pass
"""
ABSENT = "the reference data in ../shared/data is absent"
UNIT_LOG = f"""[ RUN      ] passes
[       OK ] passes
[ RUN      ] lacks_data
{ABSENT}
[  SKIPPED ] lacks_data
[==========] tests: 2 test(s) run.
[  SKIPPED ] tests: 1 test(s), listed below:
[  SKIPPED ] lacks_data
"""


def summarize(repository, folder, unit_log, pytest_status):
    (folder / "unit.log").write_text(unit_log)
    result = subprocess.run([sys.executable, repository / "tests/summary.py", "10", "0", folder / "unit.log",
                             folder / "report.xml", str(pytest_status)], capture_output=True, text=True)
    return result.returncode, result.stdout.splitlines()


def test_skips_are_counted_by_reason(repository, tmp_path):
    tests = tmp_path / "repository/tests"
    tests.mkdir(parents=True)
    shutil.copy(repository / "tests/conftest.py", tests)
    (tests / "test_sample.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "--skip-slow", f"--junitxml={tmp_path}/report.xml"]
    status = subprocess.run(command, cwd=tests, capture_output=True).returncode
    assert summarize(repository, tmp_path, UNIT_LOG, status) == (1, [
        "skipped 3: slow; `tests/run --all` runs it", f"skipped 2: {ABSENT}",
        "11 passed, 1 failed, 5 skipped"])


def test_a_pytest_that_leaves_no_report_is_a_failure(repository, tmp_path):
    assert summarize(repository, tmp_path, "", 4) == (1, ["10 passed, 1 failed, 0 skipped"])
