"""A cidr that holds the node's own address is the VPC's range, not the cluster's service range."""
import json

import pytest

from documents import said


@pytest.mark.parametrize("cidr, address, is_vpcs", [
    (None, "10.20.4.17", True), (None, "10.21.4.17", False), (None, None, False),
    ("10.20.4.16/31", "10.20.4.17", True), ("10.20.4.18/31", "10.20.4.17", False),
    ("172.16.0.0/12", "172.31.255.9", True), ("172.16.0.0/12", "172.32.0.9", False),
    ("2001:db8:0:100::/56", "2001:db8:0:1ff::9", True), ("fd00:1::/108", "2001:db8::9", False),
    ("a14::/16", "10.20.4.17", False)])
def test_check_says_so(check, repository, tmp_path, cidr, address, is_vpcs):
    case = (repository / "tests/field-cases/net-same-as-vpc.yaml").read_text()
    (tmp_path / "facts.json").write_text(json.dumps({"nodeIp": address} if address else {}))
    report = check(case.replace("10.20.0.0/16", cidr) if cidr else case, "--facts", tmp_path / "facts.json")
    assert report["valid"]
    assert [(each["code"], each["line"]) for each in report["diagnostics"]] == [("vpc-range", 8)] * is_vpcs
    assert (f"cluster.cidr {cidr or '10.20.0.0/16'} is the VPC's range" in said(report, "warning")) == is_vpcs
