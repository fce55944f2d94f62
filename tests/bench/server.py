"""Serves the benchmarks' image as ECR does: each blob by a redirect, with ranges.

Run as a program: server.py FOLDER ADDRESS PORT BYTES_PER_SECOND TROUBLE [CERTIFICATE]
Each line on its input begins a new run, and is answered with the last one's count of refusals.
"""
import hashlib
import re
import socket
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SO_MAX_PACING_RATE = 47
TLS_WRITE_SIZE = 1 << 18
ROUND_TRIP_S = 0.03
FIRST_WINDOW = 14_600
STRAGGLER_RATE = 160 << 10
# It is the connection that asks for this part of a layer first, of those that ask for a range.
STRAGGLER_OFFSET = 128 << 20
ALLOWED_DOWNLOADS = 4


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        # The kernel spaces the packets, so a new request gets no burst for free.
        if self.server.rate:
            self.request.setsockopt(socket.SOL_SOCKET, SO_MAX_PACING_RATE, self.server.rate)
        self.window = FIRST_WINDOW
        self.travel()
        super().setup()

    def travel(self):
        """The latency is made here, since not every kernel has netem."""
        if self.server.trouble == "latency":
            time.sleep(ROUND_TRIP_S)

    def log_message(self, *arguments):
        pass

    def begin(self, status, length, headers=None):
        self.travel()
        self.send_response(status)
        for name, value in {"Content-Length": length, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        return self.command == "GET"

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
        size = path.stat().st_size
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        first, last = (int(wanted[1]), min(int(wanted[2] or size), size - 1)) if wanted else (0, size - 1)
        headers = {"Content-Range": f"bytes {first}-{last}/{size}"} if wanted else {}
        if not self.begin(206 if wanted else 200, last + 1 - first, headers):
            return
        if (self.server.trouble == "straggler" and first >= STRAGGLER_OFFSET
                and self.server.straggler.acquire(blocking=False)):
            self.request.setsockopt(socket.SOL_SOCKET, SO_MAX_PACING_RATE, STRAGGLER_RATE)
        with open(path, "rb", buffering=0) as file:
            # TCP's slow start.
            while (self.server.trouble == "latency" and first + self.window <= last
                   and self.window < self.server.rate * ROUND_TRIP_S):
                first += self.request.sendfile(file, first, self.window)
                self.window *= 2
                self.travel()
            if not isinstance(self.request, ssl.SSLSocket):
                self.request.sendfile(file, first, last + 1 - first)
                return
            file.seek(first)
            for at in range(first, last + 1, TLS_WRITE_SIZE):
                self.request.sendall(file.read(min(TLS_WRITE_SIZE, last + 1 - at)))


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def server_bind(self):
        self.socket.bind(self.server_address)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


def main(folder, address, port, rate, trouble, certificate=None):
    server = Server((address, int(port)), Handler)
    server.folder, server.rate, server.trouble = Path(folder), int(rate), trouble
    server.downloads, server.refusals = threading.Semaphore(ALLOWED_DOWNLOADS), []
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        server.socket = context.wrap_socket(server.socket, server_side=True,
                                            do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for _ in sys.stdin:
        count, server.refusals, server.straggler = len(server.refusals), [], threading.Lock()
        print(count, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
