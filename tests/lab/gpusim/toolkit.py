"""NVIDIA's container toolkit: a stand-in of any version, and what the real one is installed with."""
from . import software

CONFIG = "etc/nvidia-container-runtime/config.toml"
SETTINGS = b"""#accept-nvidia-visible-devices-envvar-when-unprivileged = true
disable-require = false

[nvidia-container-runtime]
mode = "auto"
runtimes = ["runc", "crun"]

[nvidia-container-runtime.modes.cdi]
annotation-prefixes = ["cdi.k8s.io/"]
"""
VERSIONS = ["1.15.0", "1.17.8", "1.19.1"]


def runtime(version):
    """It has work only when a container is made, and Python is slow to start."""
    return (b'#!/bin/sh\ncase " $* " in *" create "*) ;; *) exec /usr/sbin/runc "$@" ;; esac\n'
            + software.program("nvidia-container-runtime", version).partition(b"\n")[2])


def programs(version):
    names = ["nvidia-ctk"] if version == "1.15.0" else ["nvidia-ctk", "nvidia-cdi-hook"]
    return {"usr/bin/nvidia-container-runtime": runtime(version),
            **{f"usr/bin/{name}": software.program(name, version) for name in names}}


def packages():
    parts = ["nvidia-container-toolkit-base", "libnvidia-container-tools", "libnvidia-container1"]
    configure = f"[ -e /{CONFIG} ] || install -Dm644 /usr/share/gpusim/config.toml /{CONFIG}\n"
    return [package for version in VERSIONS for package in (
        software.Package("nvidia-container-toolkit", version, {},
                         [(part, version) for part in parts]),
        software.Package(parts[0], version,
                         {**programs(version), "usr/share/gpusim/config.toml": SETTINGS},
                         script=configure),
        *(software.Package(part, version, {}) for part in parts[1:]))]
