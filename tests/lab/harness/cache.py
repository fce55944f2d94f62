"""Everything that the lab downloads, built once in one cache folder."""
import fcntl
import hashlib
import os
import shutil
import subprocess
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

KUBERNETES_VERSION = "1.34.3"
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


def rootfs():
    """The node's base system."""
    def build(folder):
        # In a mount namespace, so that an interrupted build leaves no mount on the host.
        run("unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=apt",
            f"--include={','.join(NODE_PACKAGES)}", "--dpkgopt=force-unsafe-io",
            *(f"--dpkgopt=path-exclude=/usr/share/{part}/*" for part in ("doc", "man", "locale")),
            NODE_SUITE, folder, f"deb {MIRROR} {NODE_SUITE} main")
    return entry("rootfs", [NODE_SUITE, NODE_PACKAGES], build)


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


@contextmanager
def conda_environment(*arguments):
    """A passing folder with packages of conda-forge's."""
    with tempfile.TemporaryDirectory(dir=DIRECTORY) as work:
        run("micromamba", "create", "--yes", "--quiet", "--root-prefix", work,
            "--prefix", f"{work}/env", "--override-channels", "--channel", "conda-forge", *arguments)
        yield Path(work, "env")


def kubernetes_from_conda(folder):
    packages = [f"kubernetes-{part}={KUBERNETES_VERSION}" for part in ("server", "node", "client")]
    with conda_environment(*packages) as environment:
        for name in KUBERNETES_PROGRAMS:
            shutil.copy(environment / "bin" / name, folder)


def kubernetes_from_release(folder, site="https://dl.k8s.io/release"):
    for name in KUBERNETES_PROGRAMS:
        url = f"{site}/v{KUBERNETES_VERSION}/bin/linux/{architecture()}/{name}"
        with urllib.request.urlopen(url, timeout=60) as response:
            program = response.read()
        with urllib.request.urlopen(f"{url}.sha256", timeout=60) as response:
            expected = response.read().decode().split()[0]
        if hashlib.sha256(program).hexdigest() != expected:
            raise RuntimeError(f"{url} does not match its checksum; try again")
        (folder / name).write_bytes(program)
        (folder / name).chmod(0o755)


def kubernetes(name):
    """A Kubernetes program: from PATH if all are there, else conda-forge's, else the release."""
    if all(map(shutil.which, KUBERNETES_PROGRAMS)):
        return Path(shutil.which(name)).resolve()
    fetch = kubernetes_from_conda if shutil.which("micromamba") else kubernetes_from_release
    return entry("kubernetes", KUBERNETES_VERSION, fetch) / name


def architecture():
    return {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]


def fill(containerd_series=tuple(CONTAINERD_SUITES)):
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(rootfs), pool.submit(kubernetes, "kubelet"), pool.submit(tool, "etcd"),
                *(pool.submit(containerd, series) for series in containerd_series)]
        for job in jobs:
            job.result()
