"""Serves the benchmarks' image as ECR does: each blob by a redirect, with ranges.

Run as a program: server.py FOLDER ADDRESS PORT BYTES_PER_SECOND TROUBLE [CERTIFICATE]
Each line on its input begins a new run, and is answered with the last one's count of refusals.
"""
import hashlib
import ssl
import sys
import threading
from pathlib import Path

import paced

TLS_WRITE_SIZE = 1 << 18
FIRST_WINDOW = 14_600
STRAGGLER_RATE = 160 << 10
# It is the connection that asks for this part of a layer first, of those that ask for a range.
STRAGGLER_OFFSET = 128 << 20
ALLOWED_DOWNLOADS = 4


class Handler(paced.Handler):
    window = FIRST_WINDOW

    def do_GET(self):
        kind, name = self.path.partition("?")[0].split("/")[-2:]
        path = self.server.folder / name
        if not path.is_file():
            self.begin(404, 0)
        elif kind == "blobs":
            self.begin(307, 0, {"Location": f"/storage/{name}"})
        elif kind == "manifests":
            data = path.read_bytes()
            if self.begin(200, len(data), {
                    "Content-Type": "application/vnd.oci.image.manifest.v1+json",
                    "Docker-Content-Digest": f"sha256:{hashlib.sha256(data).hexdigest()}"}):
                self.wfile.write(data)
        elif self.server.trouble != "throttle":
            self.send_blob(path)
        elif self.server.downloads.acquire(blocking=False):
            try:
                self.send_blob(path)
            finally:
                self.server.downloads.release()
        else:
            self.server.refusals.append(name)
            self.begin(429, 0)

    do_HEAD = do_GET

    def send_blob(self, path):
        first, last, headers = self.wanted_part(path.stat().st_size)
        if not self.begin(206 if headers else 200, last + 1 - first, headers):
            return
        if (self.server.trouble == "straggler" and first >= STRAGGLER_OFFSET
                and self.server.straggler.acquire(blocking=False)):
            self.pace(STRAGGLER_RATE)
        with open(path, "rb", buffering=0) as file:
            # TCP's slow start.
            while (self.server.trouble == "latency" and first + self.window <= last
                   and self.window < self.server.rate * paced.ROUND_TRIP_S):
                first += self.request.sendfile(file, first, self.window)
                self.window *= 2
                self.travel()
            if not isinstance(self.request, ssl.SSLSocket):
                self.request.sendfile(file, first, last + 1 - first)
                return
            file.seek(first)
            for at in range(first, last + 1, TLS_WRITE_SIZE):
                self.request.sendall(file.read(min(TLS_WRITE_SIZE, last + 1 - at)))


def main(folder, *settings):
    server = paced.Server(Handler, *settings)
    server.folder = Path(folder)
    server.downloads, server.refusals = threading.Semaphore(ALLOWED_DOWNLOADS), []
    server.start()
    for _ in sys.stdin:
        count, server.refusals, server.straggler = len(server.refusals), [], threading.Lock()
        print(count, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
