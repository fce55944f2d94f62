"""Lets the real rpm install on a lab node, which is Debian."""
from harness import cache


def add_rpm(node):
    """Before its boot."""
    node.add_layer(cache.debian_layer(["dnf", "gpg", "gpg-agent", "rpm"]))
    node.write("/etc/rpm/macros", "%_dbpath /var/lib/rpm\n")


def describe_system_to_rpm(node, folder):
    """rpm knows nothing of what dpkg has installed, so it gets a package that provides the same."""
    provides = node.output("""
        ldconfig -p | awk '$1 ~ /^(ld-linux.*|lib(c|m|curl|crypto|ssl|expat|systemd))[.]so/ {print $NF}' |
            xargs realpath | /usr/lib/rpm/elfdeps --provides""").split()
    # Amazon Linux's libcurl has no symbol versions.
    provides = [each for each in provides if "CURL_" not in each]
    (folder / "system.spec").write_text(
        "Name: system\nVersion: 1\nRelease: 1\nSummary: system\nLicense: none\nBuildArch: noarch\n"
        f"Provides: /bin/sh rtld(GNU_HASH) {' '.join(provides)}\n%description\n%files\n")
    cache.run("rpmbuild", "-bb", f"--define=_topdir {folder}", f"--define=_dbpath {folder}/db",
              folder / "system.spec")
    node.copy(next(folder.rglob("*.rpm")), "/root/system.rpm")
    node.run("rpm --install /root/system.rpm")
