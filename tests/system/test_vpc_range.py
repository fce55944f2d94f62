"""A node whose cidr is the VPC's range joins, and says what is wrong."""
from harness import gpu_node, point_at

ADDRESS = "10.20.4.17"
SAYING = f"cluster.cidr 10.20.0.0/16 is the VPC's range, since it holds the node's own address {ADDRESS}"


def test_the_boot_and_doctor_say_so_until_it_is_corrected(lab, new_node, repository):
    case = point_at(lab.cluster, (repository / "tests/field-cases/net-same-as-vpc.yaml").read_bytes())
    node = new_node(case, instance_type="m5.large")
    node.metadata["local-ipv4"] = ADDRESS
    node.write("/etc/systemd/system/kubelet.service.d/address.conf",
               f"[Service]\nExecStartPre=ip address replace {ADDRESS}/32 dev eth0\n")
    node.boot().wait_status()
    assert SAYING in node.journal() and SAYING in node.wait_event("CidrIsVpcRange")
    assert SAYING in node.run("gpuboot doctor", check=False).stdout

    node.write("/etc/gpuboot/config.d/range.yaml", gpu_node(cluster={"cidr": lab.cluster.cidr}))
    node.run("gpuboot init")
    assert "VPC" not in node.run("gpuboot doctor", check=False).stdout
