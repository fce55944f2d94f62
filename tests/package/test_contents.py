"""What the packages and `cmake --install` hold, and what that asks of a host."""
import os
import re
import subprocess

import pytest

MACHINE = os.uname().machine
ARCHITECTURES = {"x86_64": ("amd64", "X86-64"), "aarch64": ("arm64", "AArch64")}
each_architecture = pytest.mark.parametrize("architecture", ARCHITECTURES)

# Amazon Linux 2023 and Ubuntu 22.04 both have these.
NEWEST = {"GLIBC": (2, 34), "OPENSSL": (3, 0, 0), "LIBSYSTEMD": (249,)}
HOST_LIBRARIES = {"ld-linux-aarch64.so.1", "ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6",
                  "libcrypto.so.3", "libssl.so.3", "libcurl.so.4", "libexpat.so.1", "libsystemd.so.0"}
BUNDLED = {"libcjson.so.1", "libisal.so.2"}


def output(*argv, **options):
    return subprocess.check_output(list(map(str, argv)), text=True, **options)


def contents(folder):
    return {str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mode)
            for path in folder.rglob("*") if path.is_file() and not path.is_symlink()}


def assert_runs_with_its_own_libraries(prefix, repository, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(prefix / "bin/gpuboot")
    result = subprocess.run([link, "check", repository / "cloud-init/example.yaml"], text=True,
                            env={"LD_DEBUG": "libs"}, capture_output=True, check=True)
    assert "cluster.name" in result.stdout
    for name in BUNDLED:
        assert f"calling init: {prefix}/bin/../lib/gpuboot/{name}\n" in result.stderr


@each_architecture
def test_each_file_has_its_name_and_checksum(packages_for, gpuboot_path, architecture):
    folder, version = packages_for(architecture), output(gpuboot_path, "--version").split()[1]
    names = {f"gpuboot-{version}-linux-{architecture}.tar.gz", f"gpuboot-{version}-1.{architecture}.rpm",
             f"gpuboot_{version}_{ARCHITECTURES[architecture][0]}.deb"}
    assert all((folder / name).stat().st_size < 1_500_000 for name in names)
    names |= {f"gpuboot-{version}-linux-{architecture}.{end}" for end in ("oci.tar", "spdx.json")}
    assert {path.name for path in folder.iterdir()} == names | {"SHA256SUMS"}
    assert set(output("sha256sum", "--check", "SHA256SUMS", cwd=folder).splitlines()) == {
        f"{name}: OK" for name in names}


@each_architecture
def test_the_three_formats_hold_the_same_files(packages_for, unpacked, tmp_path, architecture):
    folder = packages_for(architecture)
    output("dpkg-deb", "--extract", *folder.glob("*.deb"), tmp_path / "deb")
    (tmp_path / "rpm").mkdir()
    output("bash", "-o", "pipefail", "-c", 'rpm2cpio "$0" | cpio -id --quiet', *folder.glob("*.rpm"),
           cwd=tmp_path / "rpm")
    expected = {f"usr/{name}": each for name, each in contents(unpacked(architecture)).items()}
    assert contents(tmp_path / "deb") == expected
    assert contents(tmp_path / "rpm") == expected


@each_architecture
def test_nothing_shipped_needs_more_than_amazon_linux_has(unpacked, architecture):
    top = unpacked(architecture)
    binaries = [name for name, (data, _) in contents(top).items() if data.startswith(b"\x7fELF")]
    assert set(binaries) == {"bin/gpuboot", *(f"lib/gpuboot/{name}" for name in BUNDLED)}
    for name in binaries:
        facts = output("readelf", "--wide", "--file-header", "--sections", "--dynamic",
                       "--version-info", top / name, env={"LC_ALL": "C", "PATH": os.defpath})
        assert re.search(rf"Machine:.* {ARCHITECTURES[architecture][1]}\n", facts)
        assert ".symtab" not in facts and ".debug_" not in facts
        assert set(re.findall(r"\(NEEDED\).*\[(.*)\]", facts)) <= HOST_LIBRARIES | BUNDLED
        versions = re.findall(r"Name: (\S+)_(\S+)", facts.partition("Version needs section")[2])
        assert versions
        for family, number in versions:
            assert tuple(map(int, number.split("."))) <= NEWEST.get(family, ()), (name, family, number)


@each_architecture
def test_no_static_library_can_override_the_hosts(unpacked, architecture):
    exported = output("nm", "--dynamic", "--defined-only", unpacked(architecture) / "bin/gpuboot")
    assert not re.findall(r" ((?:nghttp2|ZSTD|lzma|archive|yaml|acl)_\w+|inflate\w*)", exported)


@pytest.mark.parametrize("call, library, words", [
    ("arc4random", "c", "GLIBC_2.36 for arc4random"),
    ("curl_easy_init", "curl", "CURL_OPENSSL_4 for curl_easy_init"),
    ("sd_id128_string_equal", "systemd", "LIBSYSTEMD_252 for sd_id128_string_equal"),
    ("yaml_get_version_string", "yaml", "libyaml-0.so.2")])
def test_the_build_refuses_what_a_node_may_lack(repository, tmp_path, call, library, words):
    output("gcc", "-xc", "-", f"-l{library}", "-o", tmp_path / "program",
           input=f"int {call}(void); int main(void) {{ return {call}(); }}")
    result = subprocess.run([repository / "agent/package/check-symbols", tmp_path / "program"],
                            capture_output=True, text=True)
    assert result.returncode == 1 and f"program needs {words}," in result.stderr


def test_the_tarball_runs_anywhere_and_through_a_link(unpacked, repository, tmp_path):
    assert_runs_with_its_own_libraries(unpacked(MACHINE), repository, tmp_path)


def test_the_manual_and_the_notices_are_shipped(unpacked, repository):
    share = unpacked(MACHINE) / "share"
    for pattern in ("LICENSE", "README.md", "docs/*.md", "docs/*.svg", "cloud-init/**/*.*"):
        for source in repository.glob(pattern):
            assert (share / "doc/gpuboot" / source.relative_to(repository)).is_file()
    for source in repository.glob("docs/man/*.scd"):
        assert ".TH" in output("zcat", share / f"man/man{source.stem[-1]}/{source.stem}.gz")
    assert (share / "bash-completion/completions/gpuboot").read_text() == (
        repository / "agent/cli/completion.bash").read_text()
    names = "acl cjson libarchive libisal libyaml libzstd nghttp2 protobuf-c xxhash xz-utils zlib"
    for name in names.split():
        assert "Copyright" in (share / "doc/gpuboot/licenses" / name).read_text()


def test_a_second_build_gives_the_same_bytes(packages, repository, tmp_path):
    output(repository / "agent/package/build", "--arch", MACHINE, "two words", cwd=tmp_path, umask=0o077)
    assert (tmp_path / "two words/SHA256SUMS").read_text() == (packages / "SHA256SUMS").read_text()


@pytest.mark.parametrize("arguments, words", [
    (["--arch", "arm"], "give --arch x86_64 or --arch aarch64"), (["--arch"], "is not an architecture"),
    (["--sign", "nobody@keys.example"], "not exactly one secret RSA key"), (["--sign="], "--sign has no key"),
    (["--fast"], "--help lists them"), (["one", "two"], "give only one")])
def test_a_mistake_builds_nothing(repository, tmp_path, tmp_path_factory, arguments, words):
    result = subprocess.run([repository / "agent/package/build", *arguments], cwd=tmp_path,
                            capture_output=True, text=True,
                            env={**os.environ, "GNUPGHOME": tmp_path_factory.mktemp("keys")})
    assert result.returncode == 2 and words in result.stderr and not any(tmp_path.iterdir())


@pytest.mark.parametrize("prefix, destdir", [("some prefix", ""), ("/", "stage"), ("/opt/x", "stage")])
def test_cmake_installs_under_any_prefix(gpuboot_path, repository, tmp_path, prefix, destdir):
    folder = gpuboot_path.parent
    output("flock", folder, "cmake", "--install", folder, "--prefix", prefix, cwd=tmp_path,
           env={**os.environ, "DESTDIR": destdir and tmp_path / destdir})
    installed = tmp_path / destdir / prefix.lstrip("/")
    assert {path.name for path in installed.iterdir()} == {"bin", "lib", "share"}
    assert_runs_with_its_own_libraries(installed, repository, tmp_path)
