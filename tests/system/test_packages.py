"""Each way to get gpuboot onto a node that has never had it."""
import copy
import os
import random
import subprocess

import pytest

from gpusim import READY_DRIVER
from harness import cache, gpu_node
from pulling.layers import MIB, Image, Layer, entry, index_of, tar
from pulling.origin import Origin
from pulling.runtime import Runtime
from rpm_host import add_rpm, describe_system_to_rpm

IMAGE = "registry.example/packaged/model:1"
# The driver stays, and its settings with it.
OURS = "find /etc /usr -xdev -name '*gpuboot*' ! -path '/etc/modprobe.d/*'"
DANGLING = "find /etc /usr/bin -xdev -xtype l"


@pytest.fixture
def clean_node(lab, new_node):
    lab.registry.add(IMAGE)
    node = new_node(gpu_node(gpu={}, images=[{"name": IMAGE, "policy": "require"}]),
                    gpuboot="never", gpus=READY_DRIVER)
    node.write("/usr/bin/nodeadm", "#!/bin/sh\necho the original\n", 0o755)
    return node


def boot_with(node, folder):
    node.add_mount(folder, "/mnt")
    node.boot()
    assert node.output("find /usr -name 'libcjson*' -o -name 'libisal*' -o -name gpuboot") == ""
    return node


def assert_works(node):
    node.wait_status()
    node.wait_ready()
    node.pod(image=IMAGE, gpus=1).wait_running()


def assert_life_of_a_package(node, install, upgrade, remove):
    dangling, ours = node.output(DANGLING), node.output(OURS)
    node.run(install)
    assert node.output("nodeadm") == "the original"
    assert node.output("find /etc/systemd -name '*gpuboot*'") == ""
    node.run(remove)
    assert node.output(OURS) == ours

    node.run(f"{install} && gpuboot install")
    assert_works(node)
    node.run(upgrade)
    assert node.output("systemctl is-active gpuboot gpuboot-serve").split() == ["active"] * 2
    node.reboot().wait_status()

    node.run(remove)
    assert node.output("nodeadm") == "the original"
    assert node.output("systemctl is-active gpuboot-serve", check=False) == "inactive"
    assert (node.output(DANGLING), node.output(OURS)) == (dangling, ours)


def test_the_deb_boots_a_node_and_gives_it_back(clean_node, packages):
    assert_life_of_a_package(boot_with(clean_node, packages), "dpkg -i /mnt/*.deb",
                             "dpkg -i /mnt/*.deb", "dpkg --remove gpuboot")


def test_the_rpm_boots_a_node_and_gives_it_back(clean_node, packages, tmp_path):
    add_rpm(clean_node)
    node = boot_with(clean_node, packages)
    assert "libcurl.so.4()(64bit) is needed" in node.run("rpm -i /mnt/*.rpm", check=False).stderr
    describe_system_to_rpm(node, tmp_path)
    assert node.output("rpm -qp --provides /mnt/*.rpm | grep -v ^gpuboot", check=False) == ""
    assert_life_of_a_package(node, "rpm --install /mnt/*.rpm && rpm --verify gpuboot",
                             "rpm --reinstall /mnt/*.rpm", "rpm --erase gpuboot")


def test_the_tarball_boots_a_node_from_a_folder_that_then_goes(clean_node, packages):
    node = boot_with(clean_node, packages)
    node.run("cd /tmp && tar -xf /mnt/*.tar.gz && gpuboot-*/bin/gpuboot install --no-start && "
             "rm -r gpuboot-* && systemctl start --no-block gpuboot")
    assert_works(node)


def test_a_tarball_in_opt_stays_there_and_outlives_a_package(clean_node, packages):
    node = boot_with(clean_node, packages)
    node.run("mkdir '/opt/my tools' && tar -xf /mnt/*.tar.gz --strip-components=1 -C '/opt/my tools' && "
             "ln -s '/opt/my tools/bin/gpuboot' /usr/local/bin && gpuboot install")
    assert not node.exists("/usr/bin/gpuboot") and not node.exists("/usr/lib/gpuboot")
    node.run("dpkg -i /mnt/*.deb && dpkg --remove gpuboot")
    assert_works(node)


@pytest.mark.parametrize("source", ["tarball", "build"])
def test_install_brings_its_libraries_into_an_image(clean_node, packages, gpuboot_path, source):
    """The image is the node's own disk, seen under another path."""
    node = boot_with(clean_node, packages)
    node.run("mkdir /tmp/tools /tmp/image && tar -xf /mnt/*.tar.gz --strip-components=1 -C /tmp/tools && "
             "mount --bind / /tmp/image")
    command = "/tmp/tools/bin/gpuboot install --root /tmp/image"
    if source == "build":
        node.copy(gpuboot_path, "/tmp/tools/bin/gpuboot")
        command = f"LD_LIBRARY_PATH=/tmp/tools/lib/gpuboot {command}"
    node.run(f"{command} && rm -r /tmp/tools")
    assert node.output("ls /usr/lib/gpuboot").split() == ["libcjson.so.1", "libisal.so.2"]
    assert node.output("/usr/bin/gpuboot --version").startswith("gpuboot ")


def test_the_image_checks_and_generates_under_containerd(clean_node, packages, repository):
    node = boot_with(clean_node, packages)
    node.copy(repository / "cloud-init/example.yaml", "/srv/node.yaml")
    node.write("/srv/windows.yaml", gpu_node().encode("utf-16"))
    node.write("/srv/bad.yaml", gpu_node(imags=[]))
    node.run("systemctl start containerd && ctr images import /mnt/*.oci.tar")
    name, = node.output("ctr images list --quiet").split()

    def run(*arguments):
        mount = "--mount=type=bind,src=/srv,dst=/work,options=rbind:ro"
        return node.run(["ctr", "run", "--rm", "--read-only", mount, name, "one", "gpuboot", *arguments],
                        check=False)
    assert name == "docker.io/library/gpuboot:" + run("--version").stdout.split()[-1]
    assert run("check", "node.yaml", "windows.yaml").returncode == 0
    assert run("check", "bad.yaml").returncode == 2
    assert "kind: NodePool" in run("generate", "karpenter", "--url", "https://a.example/b", "--sha256",
                                   "0" * 64, "node.yaml").stdout


@pytest.mark.slow
def test_the_deb_installs_where_libraries_have_t64_names(packages, tmp_path):
    """Debian 13 has the same names for them as Ubuntu 24.04."""
    [package] = packages.glob("*.deb")
    log = cache.run(
        "unshare", "--mount", "env", f"TMPDIR={tmp_path}", "mmdebstrap", "--mode=root", "--variant=apt",
        "--dpkgopt=force-unsafe-io", f"--customize-hook=upload {package} /gpuboot.deb",
        "--chrooted-customize-hook=apt-get install -y /gpuboot.deb && gpuboot --version",
        "trixie", "/dev/null", f"deb {cache.MIRROR} trixie main")
    assert "Setting up libcurl4t64" in log and f"\ngpuboot {package.name.split('_')[1]}\n" in log


@pytest.mark.slow
def test_the_arm64_build_pulls_an_arm64_image(lab, new_node, packages_for, repository):
    """Under qemu-user. The decoders have other code for each architecture."""
    node = new_node("", gpuboot="never")
    node.add_layer(cache.debian_layer(["qemu-user"]))
    node.add_mount(cache.run(repository / "agent/package/sysroot", "arm64").splitlines()[-1], "/srv")
    node.add_mount(packages_for("aarch64"), "/mnt")
    node.write("/usr/bin/gpuboot", '#!/bin/sh\nexec qemu-aarch64 -L /srv /opt/bin/gpuboot "$@"\n', 0o755)
    runtime = Runtime(node, before="tar -xf /mnt/*.tar.gz --strip-components=1 -C /opt")
    data = random.randbytes(2 * MIB).hex().encode()
    layers = [Layer(tar([entry(packing, data=data)]), packing) for packing in ("gzip", "zstd")]
    image = Image(*layers, architecture="arm64")
    # containerd is not emulated, and lists only what the index offers for its own architecture.
    for_containerd = copy.copy(image)
    for_containerd.platform = {"architecture": cache.architecture(), "os": "linux"}
    runtime.pull(Origin(lab).add(image, index=index_of(for_containerd, image)))
    assert runtime.read(0, "zstd") == runtime.read(1, "gzip") == data


@pytest.mark.slow
def test_a_clone_builds_installs_and_boots_a_node(clean_node, repository, tmp_path):
    """It tests the last commit, and not the changes since."""
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    cache.run("git", "-c", "safe.directory=*", "clone", "--depth=1", repository.as_uri(), clone)
    subprocess.run(f"cmake -B build && cmake --build build -j{os.cpu_count()} && build/gpuboot --version "
                   f"&& cmake --install build --prefix {prefix}", shell=True, cwd=clone, check=True)
    assert cache.run("git", "-C", clone, "status", "--porcelain") == ""
    cache.run("rm", "-rf", clone)
    node = boot_with(clean_node, prefix)
    node.run("/mnt/bin/gpuboot install")
    assert_works(node)
