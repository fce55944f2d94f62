"""Ubuntu's EKS AMI, whose kubelet is a snap. The lab has snapd's layout of files, but no snapd."""
from harness import cache, gpu_node

SNAP = "/snap/kubelet-eks"


def add_snap(node):
    node.add_mount(cache.kubernetes("kubelet"), f"{SNAP}/210/kubelet")
    node.symlink(f"{SNAP}/current", "210")
    node.write("/usr/bin/snap", f'#!/bin/sh\nexec {SNAP}/current/kubelet "$@"\n', mode=0o755)
    node.symlink("/snap/bin/kubelet-eks.kubelet", "/usr/bin/snap")


def changeable_files(node):
    return node.output("find /etc /opt /var/lib/gpuboot /var/lib/kubelet /var/lib/containerd "
                       "! -type d -printf '%p %T@\\n' 2>/dev/null | sort")


def test_init_refuses_a_kubelet_that_is_a_snap_and_changes_nothing(new_node):
    node = new_node(gpu_node(gpu={}), gpuboot="present", gpus={})
    add_snap(node)
    node.remove("/usr/bin/kubelet")
    node.remove("/etc/eks/kubelet-version.txt")
    node.boot().run("systemctl is-system-running --wait", check=False)
    before = changeable_files(node)
    # As it comes; after `snap alias kubelet-eks.kubelet kubelet`; and with a link past snapd.
    for target in (None, "kubelet-eks.kubelet", f"{SNAP}/current/kubelet"):
        if target:
            node.symlink("/snap/bin/kubelet", target)
        result = node.run("PATH=$PATH:/snap/bin gpuboot init", check=False)
        assert result.returncode == 1, result.stderr
        assert "kubelet is a snap" in result.stderr and "Amazon Linux 2023" in result.stderr
    node.wait_console("gpuboot: FAILED config: this AMI's kubelet is a snap")
    assert changeable_files(node) == before and not node.gpus.loaded()


def test_a_plain_kubelet_beside_the_snap_joins(new_node):
    node = new_node(gpu_node(), instance_type="m5.large")
    add_snap(node)
    node.boot().wait_status()
    assert node.wait_ready()
