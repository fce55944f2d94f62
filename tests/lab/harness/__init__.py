"""A real cluster and real systemd nodes on one machine. docs/lab.md is its manual."""
from pathlib import Path

from . import cache, upstream, views
from .lab import Lab
from .network import LAB_ADDRESS
from .registry import BUSYBOX
from .userdata import gpu_node, mime, node_config, point_at
from .waiting import wait_until

LAB = Path(__file__).resolve().parent.parent

__all__ = ["BUSYBOX", "LAB", "LAB_ADDRESS", "Lab", "cache", "gpu_node", "mime", "node_config",
           "point_at", "upstream", "views", "wait_until"]
