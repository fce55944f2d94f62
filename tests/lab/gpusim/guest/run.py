#!/usr/bin/python3 -IBS
"""Runs, inside a node, the stand-in for one program: run PROGRAM VERSION [ARGUMENT...]."""
import importlib
import sys

MODULES = {
    "kernel": ["kernel"],
    "installers": ["dkms", "nvidia-installer", "nvidia-uninstall"],
    "loaders": ["kmod-util", "nvidia-kmod-load", "nvidia-driver-resolve", "nvidia-setup"],
    "daemons": ["nvidia-smi", "nvidia-persistenced", "nvidia-gridd", "nv-fabricmanager",
                "nvidia-cuda-mps-control", "nv-hostengine"],
    "toolkit": ["nvidia-ctk", "nvidia-cdi-hook", "nvidia-container-runtime"]}

if __name__ == "__main__":
    sys.path.insert(0, "/opt/gpusim")
    program = sys.argv[1]
    module = next(name for name, programs in MODULES.items() if program in programs)
    sys.exit(getattr(importlib.import_module(module), program.replace("-", "_"))(*sys.argv[2:]))
