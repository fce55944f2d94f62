"""The tarball on other systems' versions of glibc, libcurl, OpenSSL, libsystemd and Expat."""
import os
import re
import shutil

import pytest

from gpusim import READY_DRIVER
from harness import cache, gpu_node
from harness.ami import CA_BUNDLE

pytestmark = pytest.mark.skipif(not shutil.which("micromamba") or os.uname().machine != "x86_64",
                                reason="the libraries are conda-forge's, for x86-64")

IMAGE = "111122223333.dkr.ecr.us-west-2.amazonaws.com/other/model:1"
PREFIX = "/opt/other"
# Of one length, so that nothing else in the executable moves.
LOADER, OTHER_LOADER = "/lib64/ld-linux-x86-64.so.2", "/lib64/ld-other-x86-64.so.2"
# The sysroot has the glibc of Enterprise Linux 9, which has the same version as Amazon Linux 2023's.
GLIBC = "sysroot_linux-64=2.34"
VERSIONS = {
    "oldest": [GLIBC, "libcurl=7.81.0", "openssl=3.0.0", "libsystemd0=249", "expat=2.4.7"],
    "new libcurl": [GLIBC, "libcurl=8", "openssl=3", "libsystemd0=252", "expat"]}


def libraries(name):
    def build(folder):
        with cache.conda_environment("--relocate-prefix", PREFIX, *VERSIONS[name]) as environment:
            (folder / "lib").mkdir()
            glibc = environment / "x86_64-conda-linux-gnu/sysroot/lib64"
            for library in [*environment.glob("lib/*.so.*"), glibc / "ld-linux-x86-64.so.2",
                            *glibc.glob("lib*.so.*")]:
                if re.search(r"\.so\.\d+$", library.name) and library.exists():
                    shutil.copy(library, folder / "lib")
            shutil.copytree(environment / "include/curl", folder / "curl")
    return cache.entry("other-libraries", VERSIONS[name], build)


@pytest.mark.parametrize("name", ["oldest", pytest.param("new libcurl", marks=pytest.mark.slow)])
def test_a_node_boots_on_them(lab, new_node, packages, name):
    lab.registry.add(IMAGE)
    node = new_node(gpu_node(gpu={}, images=[{"name": IMAGE, "policy": "require"}]),
                    gpuboot="never", gpus=READY_DRIVER)
    node.add_mount(packages, "/mnt")
    node.add_mount(libraries(name) / "lib", f"{PREFIX}/lib")
    node.symlink(f"{PREFIX}/ssl/cacert.pem", CA_BUNDLE)
    node.symlink(OTHER_LOADER, f"{PREFIX}/lib/ld-linux-x86-64.so.2")
    node.boot()
    # That loader finds Debian's folders, and the driver in them, only through the cache.
    node.run("ldconfig")
    # Beside the bundled libraries they reach gpuboot, and no other program on the node.
    node.run(f"tar -xf /mnt/*.tar.gz --strip-components=1 -C /usr && "
             f"ln -s {PREFIX}/lib/* /usr/lib/gpuboot")
    program = node.path("/usr/bin/gpuboot").read_bytes()
    node.write("/usr/bin/gpuboot", program.replace(LOADER.encode(), OTHER_LOADER.encode(), 1), 0o755)

    assert node.run("gpuboot --version").stderr == ""
    node.run("gpuboot install")
    node.wait_status()
    node.pod(image=IMAGE, gpus=1).wait_running()
    assert "goes through the CRI" not in node.journal()
    assert node.run("gpuboot doctor").returncode == 0
    maps = node.output("cat /proc/$(systemctl show --value -p MainPID gpuboot-serve)/maps")
    for library in ("libc", "libcurl", "libssl", "libcrypto", "libsystemd", "libexpat"):
        assert set(re.findall(rf"(/\S+)/{library}\.so", maps)) == {f"{PREFIX}/lib"}, library


def test_only_what_libcurl_7_81_has_is_used(repository):
    """The linker cannot see an option, and an old libcurl only refuses it at run time."""
    headers = "".join(path.read_text() for path in libraries("oldest").glob("curl/*.h"))
    sources = "".join(path.read_text() for path in repository.glob("agent/**/*.[ch]"))
    stub = re.search(r"set\(curl_functions([^)]*)",
                     (repository / "agent/package/libcurl.cmake").read_text())
    used = {*re.findall(r"\bCURL[A-Z]*_\w+", sources), *(f"curl_{name}" for name in stub[1].split())}
    assert {"CURLOPT_URL", "curl_easy_init"} <= used
    assert used - set(re.findall(r"\w+", headers)) == {"CURL_CA_BUNDLE"}, "which is a variable"
