"""Ends tests/run: adds pytest's results to its own, and says what was skipped and why.

usage: summary.py PASSED FAILED UNIT-LOG JUNIT-REPORT PYTEST-STATUS
"""
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def unit_skips(log):
    """cmocka takes no reason, so a test prints one just before it skips."""
    return [(said.strip().splitlines() or ["no reason given"])[-1] for _, said in re.findall(
        r"^\[ RUN +\] (\w+)\n((?:[^[\n].*\n)*)\[ +SKIPPED \] \1$", log, re.MULTILINE)]


def main(passed, failed, unit_log, report, pytest_status):
    cases = list(ElementTree.parse(report).iter("testcase")) if Path(report).exists() else []
    outcomes = [{each.tag: each.get("message") for each in case} for case in cases]
    broken = [each for each in outcomes if {"failure", "error"} & set(each)]
    skips = [each["skipped"] for each in outcomes if "skipped" in each and each not in broken]
    passed = int(passed) + len(cases) - len(broken) - len(skips)
    failed = int(failed) + (len(broken) or int(pytest_status != "0"))
    skips += unit_skips(Path(unit_log).read_text(errors="replace"))
    for reason, count in Counter(skips).most_common():
        print(f"skipped {count}: {reason}")
    print(f"{passed} passed, {failed} failed, {len(skips)} skipped")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
