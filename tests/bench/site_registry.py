"""Puts the benchmarks' image on a registry in the lab, and points a node at it."""
import os
import subprocess
import sys
from pathlib import Path

import image
from harness import LAB_ADDRESS

HOST = "images.example"
PORT = 8600
LIMIT = 50 * image.MB


class SiteRegistry:
    def __init__(self, lab, rate=LIMIT, tls=False, trouble="none", port=PORT):
        self.port = port
        self.url = f"{'https' if tls else 'http'}://{HOST}:{port}"
        # Read now, so that no contender waits for the registry's disk.
        for layer in image.layers():
            with open(image.folder() / layer["digest"], "rb") as blob:
                while blob.read(1 << 20):
                    pass
        self.server = lab.processes.start(
            lab.network, [sys.executable, "-B", Path(__file__).with_name("server.py"), image.folder(),
                          LAB_ADDRESS, port, rate, trouble,
                          *([lab.web.authority.issue(HOST)] if tls else [])],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.end_run()

    def end_run(self):
        """Gives how many requests it has refused."""
        os.write(self.server.stdin.fileno(), b"\n")
        return int(self.server.stdout.readline())

    def introduce(self, node):
        node.write(f"/etc/containerd/certs.d/{HOST}/hosts.toml", f'server = "{self.url}"\n')

    @staticmethod
    def reference(tag="1x"):
        return f"{HOST}/model:{tag}"
