"""Puts the benchmarks' models in a bucket in the lab."""
import json
import os
import subprocess
import sys
from pathlib import Path

from harness import LAB_ADDRESS
from harness.processes import PATH
from s3_server import BUCKET

PORT = 8700
ENDPOINT = f"https://{LAB_ADDRESS}:{PORT}"
LIMIT = 85_000_000
# The cheapest of TLS 1.3's ciphers, since the server shares the CPUs. Python has no call to choose it.
OPENSSL_CONFIG = """openssl_conf = main
[main]
ssl_conf = ssl
[ssl]
system_default = tls
[tls]
Ciphersuites = TLS_AES_128_GCM_SHA256
"""


def source(model):
    return f"s3://{BUCKET}/{model}/"


class SiteBucket:
    def __init__(self, network, processes, authority, weights, trouble="none"):
        config = authority.folder / "s3-openssl.cnf"
        config.write_text(OPENSSL_CONFIG)
        self.server = processes.start(
            network, [sys.executable, "-B", Path(__file__).with_name("s3_server.py"), weights.folder,
                      LAB_ADDRESS, PORT, LIMIT, trouble, authority.issue(LAB_ADDRESS)],
            env={"PATH": PATH, "OPENSSL_CONF": config}, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.end_run()

    def end_run(self):
        """Gives the server's figures since the last call."""
        os.write(self.server.stdin.fileno(), b"\n")
        return json.loads(self.server.stdout.readline())
