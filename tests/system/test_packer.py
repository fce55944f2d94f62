"""The real Packer reads cloud-init/baked-ami.pkr.hcl, and bakes a lab node with it."""
import re
import shutil

import pytest

from harness import cache, upstream, wait_until
from installs import installs_nothing, launch_baked
from test_packages import describe_system_to_rpm

TEMPLATE = "baked-ami.pkr.hcl"
TENSORFLOW = "docker.io/tensorflow/tensorflow:2.12.0-gpu"
VALUES = {"kubernetes_version": "1.34", "package": "gpuboot-1.x86_64.rpm", "document": "baked-ami.yaml",
          "instance_type": "g4dn.xlarge"}
AMAZONS_BLOCK = r'(?ms)^(?:packer|(?:data|source) "amazon-.*?") \{$.*?^\}$'


@pytest.fixture
def folder(repository, tmp_path):
    shutil.copytree(repository / "cloud-init", tmp_path, dirs_exist_ok=True)
    (tmp_path / VALUES["package"]).touch()
    return tmp_path


def with_null_source(folder, settings='communicator = "none"'):
    """conda-forge lacks the amazon plugin. What its blocks compute is kept, as local values."""
    text = (folder / TEMPLATE).read_text()
    computed = [re.search(pattern, text)[0] for pattern in (
        r"name = format\(.*\n.*", r"ami_name +=.*", r"instance_type +=.*")]
    (folder / TEMPLATE).write_text(
        re.sub(AMAZONS_BLOCK, "", text).replace("amazon-ebs", "null") +
        'source "null" "node" {{\n{}\n}}\nlocals {{\n{}\n}}\n'.format(settings, "\n".join(computed)))


def options(**values):
    return [f"-var={name}={value}" for name, value in {**VALUES, **values}.items()]


def test_packer_reads_the_template(workstation, folder):
    workstation.run(folder, "packer", "fmt", "-check", "-diff", TEMPLATE)
    workstation.run(folder, "packer", "validate", "-syntax-only", TEMPLATE)
    with_null_source(folder)
    workstation.run(folder, "packer", "validate", *options(), TEMPLATE)


@pytest.mark.parametrize("package, expected", [
    ("gpuboot-1.x86_64.rpm", r"/1.34/amazon-linux-2023/x86_64/nvidia/\S+ gpuboot-1.34-x86_64-[-\d]+ m5\."),
    ("x86_64/a.aarch64.rpm", r"/1.34/amazon-linux-2023/arm64/nvidia/\S+ gpuboot-1.34-aarch64-[-\d]+ m6g\.")])
def test_the_package_decides_the_architecture(workstation, folder, package, expected):
    with_null_source(folder)
    assert re.search(expected, workstation.run(
        folder, "packer", "console", *options(package=package), TEMPLATE,
        input='"${local.name} ${local.ami_name} ${local.instance_type}"'))


@pytest.mark.parametrize("name, value, words", [
    ("kubernetes_version", "1.34.3", "two numbers"), ("package", "gpuboot_amd64.deb", ".x86_64.rpm"),
    ("instance_type", "g5.xlarge,g6.xlarge", "one instance type"),
    ("document", "absent.yaml", "absent.yaml")])
def test_a_wrong_value_is_refused_before_anything_is_launched(workstation, folder, name, value, words):
    with_null_source(folder)
    assert words in workstation.run(folder, "packer", "validate", *options(**{name: value}), TEMPLATE,
                                    status=1)


def test_the_amazon_plugin_has_each_setting(repository):
    try:
        source = upstream.path("packer-plugin-amazon/main.go").parent
    except upstream.Absent as reason:
        pytest.skip(str(reason))

    def specification(path, struct):
        """The names of its arguments, and the type of each of its blocks."""
        body = re.search(rf"(?s)func \(\*{struct}\) HCL2Spec.*?\n\}}", "".join(
            each.read_text() for each in source.glob(f"{path}/*.hcl2spec.go")))[0]
        return (set(re.findall(r'"(\w+)": +&hcldec.AttrSpec', body)),
                dict(re.findall(r'"(\w+)": +&hcldec.Block\w*Spec.*\(\*common\.(\w+)\)', body)))

    text = (repository / "cloud-init" / TEMPLATE).read_text()
    _, lookup, builder = re.findall(AMAZONS_BLOCK, text)
    for block, path in ((lookup, "datasource/parameterstore"), (builder, "builder/ebs")):
        arguments, blocks = specification(path, "FlatConfig")
        assert set() < set(re.findall(r"(?m)^  (\w+) += ", block)) <= arguments
        for name, body in re.findall(r"(?ms)^  (\w+) \{$(.*?)^  \}", block):
            assert set() < set(re.findall(r"(\w+) += ", body)) <= specification("common", blocks[name])[0]
    assert set(re.findall(r"stock_ami\.(\w+)", text)) <= specification(
        "datasource/parameterstore", "FlatDatasourceOutput")[0]


@pytest.mark.slow
def test_what_packer_bakes_installs_and_pulls_nothing(lab, workstation, new_node, folder, packages):
    lab.registry.add(TENSORFLOW)
    node = new_node(None, instance_type="m5.xlarge", gpuboot="never", gpus={"package_manager": "dnf"})
    node.add_layer(cache.debian_layer(["openssh-server"]))
    node.write("/etc/sudoers.d/ec2-user", "ec2-user ALL=(ALL) NOPASSWD:ALL\n", 0o440)
    (folder / "rpm").mkdir()
    describe_system_to_rpm(node.boot(), folder / "rpm")
    node.run("useradd --system sshd && useradd -m -p '*' ec2-user && mkdir -p /run/sshd && ssh-keygen -A && "
             "ssh-keygen -t ed25519 -N '' -f /root/key && mv /root/key.pub /etc/ssh/user-key && "
             "systemd-run /usr/sbin/sshd -D -f /dev/null -o AuthorizedKeysFile=/etc/ssh/user-key")
    wait_until(lambda: ":22 " in node.output("ss -ltn"), "sshd")
    (folder / "key").write_text(node.read("/root/key"))
    with_null_source(folder,
                     f'ssh_host = "{node.ip}"\nssh_username = "ec2-user"\nssh_private_key_file = "key"')
    package, = packages.glob("*.rpm")
    workstation.run(folder, "packer", "build", *options(package=package), TEMPLATE, network=lab.network)
    assert node.output("ls -d /etc/ssh/ssh_host_* /var/tmp/gpuboot*; cat /etc/machine-id", check=False) == ""

    launch_baked(node, "g4dn.xlarge", (folder / VALUES["document"]).read_text())
    assert node.allocatable() == 1 and TENSORFLOW in node.images() and installs_nothing(node)
