"""The real promtool judges the alert rules."""
import re

from harness import cache


def test_the_rules_are_valid_and_fire_only_for_the_bad_nodes(repository):
    cache.run(cache.promtool(), "check", "rules", "--lint=all",
              repository / "cloud-init/prometheus/alerts.yaml")
    cache.run(cache.promtool(), "test", "rules", repository / "tests/cli/alerts_test.yaml")


def test_the_rules_name_only_real_metrics_and_every_reason_for_waiting(repository):
    rules = (repository / "cloud-init/prometheus/alerts.yaml").read_text()
    source = (repository / "agent/serve/metrics.c").read_text()
    assert set(re.findall(r"gpuboot_(\w+)", rules)) < set(re.findall(r'add_heading\(&?text, "(\w+)"', source))
    waiting = re.findall(r'waiting_reason = "(\w+)"', (repository / "agent/boot/step_table.h").read_text())
    assert set(re.search(r'reason!~"(.*?)"', rules)[1].split("|")) == {"Ready", "Installing", *waiting}
