"""Simulated NVIDIA hardware and software for lab nodes. docs/lab.md says what each part models."""
from .hardware import GpuSim
from .models import has_gpus
from .repositories import serve_nvidia

# GpuSim's options for an image that needs no install.
READY_DRIVER = {"driver": "580.95.05", "toolkit": "1.19.1"}

__all__ = ["READY_DRIVER", "GpuSim", "has_gpus", "serve_nvidia"]
