"""Everything that the lab downloads, built once in one cache folder."""
import fcntl
import hashlib
import http.client
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

DIRECTORY = Path(os.environ.get("GPUBOOT_LAB_CACHE", "/var/cache/gpuboot-lab"))

MIRROR = "http://deb.debian.org/debian"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
NODE_SUITE = "bookworm"
NODE_PACKAGES = [
    "ca-certificates", "cloud-init", "containernetworking-plugins", "curl", "dbus", "iproute2",
    "iptables", "jq", "kmod", "procps", "runc", "sudo", "systemd", "systemd-sysv",
    "xz-utils"]
# Debian 12's own containerd is too old for CDI. These builds of later releases run on it.
CONTAINERD_SUITES = {"1.7": "trixie", "2": "forky"}

CHOSEN_KUBERNETES = os.environ.get("GPUBOOT_LAB_KUBERNETES", "").removeprefix("v")
CHOSEN_KUBERNETES_SITE = os.environ.get("GPUBOOT_LAB_KUBERNETES_SITE")
KUBERNETES_VERSION = CHOSEN_KUBERNETES or "1.34.3"
KUBERNETES_SITE = CHOSEN_KUBERNETES_SITE or "https://dl.k8s.io/release"
KUBERNETES_PROGRAMS = [
    "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "kubelet"]


def run(*argv):
    result = subprocess.run([str(word) for word in argv], stdin=subprocess.DEVNULL, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode != 0:
        raise RuntimeError(f"{argv[0]} exited with {result.returncode}:\n{result.stdout[-4000:]}")
    return result.stdout


def entry(name, recipe, build):
    """The folder that build(folder) fills. It is built again only when recipe changes."""
    path = DIRECTORY / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:10]}"
    if path.is_dir():
        return path
    DIRECTORY.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.is_dir():
            partial = Path(f"{path}.partial")
            if partial.exists():
                run("rm", "-rf", "--one-file-system", partial)
            partial.mkdir()
            build(partial)
            partial.rename(path)
    return path


def bootstrap(packages, folder):
    # In a mount namespace, so that an interrupted build leaves no mount on the host.
    run("unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=apt",
        f"--include={','.join(packages)}", "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{part}/*" for part in ("doc", "man", "locale")),
        NODE_SUITE, folder, f"deb {MIRROR} {NODE_SUITE} main")


def rootfs():
    """The node's base system."""
    return entry("rootfs", [NODE_SUITE, NODE_PACKAGES],
                 lambda folder: bootstrap(NODE_PACKAGES, folder))


def download(url, fix, sha256=None):
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            data = response.read()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise RuntimeError(f"cannot download {url}: {error}; {fix}") from None
    if sha256 is not None and hashlib.sha256(data).hexdigest() != sha256:
        raise RuntimeError(f"{url} does not match its checksum; try again, or {fix}")
    return data


def download_packages(suite, packages, folder, installed=None, components="main"):
    """Fetches .deb files, signatures checked, without touching the host's apt state.

    Given a dpkg status file as `installed`, also fetches the dependencies that it lacks.
    """
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "partial").mkdir()
    (folder / "sources.list").write_text(
        f"deb [signed-by={KEYRING}] {MIRROR} {suite} {components}\n")
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list", "Dir::Etc::SourceParts": "/dev/null",
        "Dir::State": folder, "Dir::State::status": installed or "/dev/null",
        "Dir::Cache": folder, "Dir::Cache::archives": folder, "Dir::Cache::pkgcache": "cache.bin",
        "Acquire::Languages": "none", "Acquire::Retries": 3, "Acquire::GzipIndexes": "false",
        "APT::Sandbox::User": "root", "Debug::NoLocking": "true"}
    apt = ["env", "-C", folder, "apt-get", "-qy", *(f"-o{k}={v}" for k, v in settings.items())]
    run(*apt, "update", "--error-on=any")
    if installed:
        run(*apt, "install", "--download-only", "--no-install-recommends", *packages)
    else:
        run(*apt, "download", *packages)
    return sorted(folder.glob("*.deb"))


def unpack_packages(suite, packages, folder, installed=None, components="main"):
    # A layer's /lib must be a link like the base system's, or it would hide that one.
    for name in ("bin", "sbin", "lib"):
        (folder / "usr" / name).mkdir(parents=True)
        (folder / name).symlink_to(f"usr/{name}")
    with tempfile.TemporaryDirectory(dir=DIRECTORY) as work:
        for package in download_packages(suite, packages, Path(work), installed, components):
            run("bash", "-o", "pipefail", "-c",
                'dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink -C "$2"',
                "unpack", package, folder)


def debian_layer(packages):
    """Further packages for Node.add_layer, unpacked but not configured."""
    status = rootfs() / "var/lib/dpkg/status"
    return entry("packages", [packages, NODE_PACKAGES],
                 lambda folder: unpack_packages(NODE_SUITE, packages, folder, status))


def containerd(series):
    suite = CONTAINERD_SUITES[series]
    return entry(f"containerd-{series}", suite,
                 lambda folder: unpack_packages(suite, ["containerd"], folder))


def tool(name):
    """etcd, docker-registry or busybox. Installed on the host, the first two would start there."""
    packages = ["etcd-server", "docker-registry", "busybox-static"]
    folder = entry("tools", packages, lambda folder: unpack_packages(NODE_SUITE, packages, folder))
    return folder / "usr/bin" / name


def python_with(name, packages):
    """A Python that has the packages, each as NAME[EXTRA]=VERSION: conda-forge's, or else PyPI's."""
    def build(folder):
        if not shutil.which("micromamba"):
            run(sys.executable, "-m", "venv", folder)
            run(folder / "bin/python", "-m", "pip", "install",
                *(f"{each.replace('=', '==')}.*" for each in packages))
            return
        with tempfile.TemporaryDirectory(dir=DIRECTORY) as work:
            folder.rmdir()
            run("micromamba", "create", "--yes", "--quiet", "--no-pyc", "--root-prefix", work,
                "--prefix", folder, "--override-channels", "--channel", "conda-forge", "python=3.12", *plain)
    plain = [re.sub(r"\[.*]", "", each) for each in packages]
    return entry(name, plain, build) / "bin/python"


def spdx_tools():
    return python_with("spdx-tools", ["spdx-tools=0.8"])


def promtool():
    return entry("prometheus", NODE_SUITE,
                 lambda folder: unpack_packages(NODE_SUITE, ["prometheus"], folder)) / "usr/bin/promtool"


@contextmanager
def conda_environment(*arguments):
    """A passing folder with packages of conda-forge's."""
    with tempfile.TemporaryDirectory(dir=DIRECTORY) as work:
        run("micromamba", "create", "--yes", "--quiet", "--root-prefix", work,
            "--prefix", f"{work}/env", "--override-channels", "--channel", "conda-forge", *arguments)
        yield Path(work, "env")


def kubernetes_from_conda(folder, version):
    packages = [f"kubernetes-{part}=={version}" for part in ("server", "node", "client")]
    with conda_environment(*packages) as environment:
        for name in KUBERNETES_PROGRAMS:
            shutil.copy(environment / "bin" / name, folder)


def kubernetes_from_release(folder, version):
    fix = "set GPUBOOT_LAB_KUBERNETES_SITE to a mirror that has this release"
    for name in KUBERNETES_PROGRAMS:
        url = f"{KUBERNETES_SITE.rstrip('/')}/v{version}/bin/linux/{architecture()}/{name}"
        checksum = download(f"{url}.sha256", fix)[:64].decode(errors="replace")
        (folder / name).write_bytes(download(url, fix, checksum))
        (folder / name).chmod(0o755)


def kubernetes_programs(version):
    """Their folder: from a chosen site, else from conda-forge, else from the release."""
    if not re.fullmatch(r"\d+\.\d+\.\d+\S*", version):
        raise RuntimeError(f"{version} is not a Kubernetes release; "
                           "give GPUBOOT_LAB_KUBERNETES all three numbers, as in 1.33.4")
    use_conda = shutil.which("micromamba") and not CHOSEN_KUBERNETES_SITE
    fetch = kubernetes_from_conda if use_conda else kubernetes_from_release
    return entry("kubernetes", version, lambda folder: fetch(folder, version))


def kubernetes(name):
    """A Kubernetes program. Those in PATH serve if all are there and no other was chosen."""
    if all(map(shutil.which, KUBERNETES_PROGRAMS)) and not (CHOSEN_KUBERNETES or CHOSEN_KUBERNETES_SITE):
        return Path(shutil.which(name)).resolve()
    return kubernetes_programs(KUBERNETES_VERSION) / name


def architecture():
    return {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]


def fill(containerd_series=tuple(CONTAINERD_SUITES)):
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(rootfs), pool.submit(kubernetes, "kubelet"), pool.submit(tool, "etcd"),
                *(pool.submit(containerd, series) for series in containerd_series)]
        for job in jobs:
            job.result()
