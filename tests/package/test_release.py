"""What a security review asks of the release files: signatures, a bill of materials, and the image."""
import hashlib
import json
import os
import re
import subprocess
import tarfile

import pytest

from harness import cache, gpu_node

MACHINE = os.uname().machine
each_architecture = pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])


@pytest.fixture
def keyring(tmp_path_factory):
    """Makes one, as the environment that selects it."""
    made = []

    def make():
        made.append({**os.environ, "GNUPGHOME": str(tmp_path_factory.mktemp("keys"))})
        return made[-1]
    yield make
    for environment in made:
        subprocess.run(["gpgconf", "--kill", "all"], env=environment)


def test_signatures_verify_with_rpm_and_gpg_as_the_manual_has_it(repository, keyring, tmp_path):
    signer, user, folder = keyring(), keyring(), tmp_path / "release"
    build = [repository / "agent/package/build", "--arch", MACHINE, folder]
    subprocess.run(["gpg", "--batch", "--passphrase=", "--quick-generate-key",
                    "Lab release <release@keys.example>", "rsa3072", "sign"], env=signer, check=True)
    subprocess.run([*build, "--sign", "Lab release"], env=signer, check=True)
    (folder / "release-key.asc").write_bytes(subprocess.check_output(["gpg", "--armor", "--export"],
                                                                     env=signer))
    steps = re.search(r"```sh\n(gpg --import.*?)```", (repository / "docs/installing.md").read_text(),
                      re.S)[1]

    def verify(lines):
        prelude = f'sudo() {{ "$@"; }}; rpm() {{ command rpm --dbpath {tmp_path}/db "$@"; }}\n'
        return subprocess.run(["bash", "-ec", prelude + lines], cwd=folder, env=user, capture_output=True,
                              text=True)
    check_rpm, check_sums = (next(line for line in steps.splitlines() if word in line)
                             for word in ("--checksig", "--verify"))
    assert "SIGNATURES NOT OK" in verify(check_rpm).stdout
    result = verify(steps)
    assert result.returncode == 0 and "Good signature" in result.stderr
    assert "digests signatures OK" in result.stdout
    rpm, = folder.glob("*.rpm")
    assert hashlib.sha256(rpm.read_bytes()).hexdigest() in next(folder.glob("*.spdx.json")).read_text()
    for path, line in ((rpm, check_rpm), (folder / "SHA256SUMS", check_sums)):
        path.write_bytes(path.read_bytes()[:-2] + b"xx")
        assert verify(line).returncode != 0

    subprocess.run(build, check=True)
    assert not (folder / "SHA256SUMS.asc").exists()


@each_architecture
def test_the_bill_names_each_file_and_each_library_inside(packages_for, unpacked, repository, architecture):
    folder = packages_for(architecture)
    path, = folder.glob("*.spdx.json")
    bill = json.loads(path.read_text())
    by_id = {each["SPDXID"]: each for each in bill["packages"]}
    files = {each.name: hashlib.sha256(each.read_bytes()).hexdigest() for each in folder.glob("gpuboot*")
             if each != path}
    assert files == {each["name"]: each["checksums"][0]["checksumValue"] for each in by_id.values()
                     if "checksums" in each}

    def sources(kind):
        related = [by_id[each["relatedSpdxElement"]] for each in bill["relationships"]
                   if (each["spdxElementId"], each["relationshipType"]) == ("SPDXRef-gpuboot", kind)]
        return {each["externalRefs"][0]["referenceLocator"].partition("upstream=")[2] for each in related}
    notices = {each.name for each in (unpacked(architecture) / "share/doc/gpuboot/licenses").iterdir()}
    assert sources("STATIC_LINK") | sources("CONTAINS") == notices - {"README", "LGPL-2.1"}
    linked = re.search(r"foreach\(name (.*)\)", (repository / "CMakeLists.txt").read_text())[1].split()
    assert (len(sources("STATIC_LINK")), sources("CONTAINS")) == (len(linked), {"cjson", "libisal"})
    assert {"libcurl4", "libssl3", "libc6"} < {each["name"] for each in by_id.values()}


def test_spdxs_own_tool_takes_the_bill(packages):
    cache.run(cache.spdx_tools(), "-m", "spdx_tools.spdx.clitools.pyspdxtools",
              "--infile", *packages.glob("*.spdx.json"))


@each_architecture
def test_the_image_has_all_that_gpuboot_loads(packages_for, tmp_path, architecture):
    """test_packages.py runs this machine's under containerd, where the host's libraries are out of reach."""
    with tarfile.open(*packages_for(architecture).glob("*.oci.tar")) as archive:
        def blob(descriptor):
            data = archive.extractfile(f"blobs/{descriptor['digest'].replace(':', '/')}").read()
            assert (f"sha256:{hashlib.sha256(data).hexdigest()}", len(data)) == (descriptor["digest"],
                                                                                 descriptor["size"])
            return data
        entry, = json.load(archive.extractfile("index.json"))["manifests"]
        manifest = json.loads(blob(entry))
        assert json.loads(blob(manifest["config"]))["architecture"] == entry["platform"]["architecture"]
        for_docker, = json.load(archive.extractfile("manifest.json"))
        assert archive.extractfile(for_docker["Layers"][0]).read() == blob(manifest["layers"][0])
        subprocess.run(["tar", "-xzC", tmp_path], input=blob(manifest["layers"][0]), check=True)
    run = [f"qemu-{architecture}", "-L", tmp_path, tmp_path / "usr/bin/gpuboot"]
    assert "cluster.name" in subprocess.check_output([*run, "check", "-"],
                                                     input=gpu_node().encode("utf-16")).decode()
