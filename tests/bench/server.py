"""Serves the benchmarks' image as ECR does: each blob by a redirect, with ranges.

Run as a program: server.py FOLDER ADDRESS PORT BYTES_PER_SECOND [CERTIFICATE]
"""
import hashlib
import re
import socket
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SO_MAX_PACING_RATE = 47
TLS_WRITE_SIZE = 1 << 18


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        # The kernel spaces the packets, so a new request gets no burst for free.
        if self.server.rate:
            self.request.setsockopt(socket.SOL_SOCKET, SO_MAX_PACING_RATE, self.server.rate)
        super().setup()

    def log_message(self, *arguments):
        pass

    def begin(self, status, length, headers=None):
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
        else:
            self.send_blob(path)

    do_HEAD = do_GET

    def send_blob(self, path):
        size = path.stat().st_size
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        first, last = (int(wanted[1]), min(int(wanted[2] or size), size - 1)) if wanted else (0, size - 1)
        headers = {"Content-Range": f"bytes {first}-{last}/{size}"} if wanted else {}
        if not self.begin(206 if wanted else 200, last + 1 - first, headers):
            return
        with open(path, "rb", buffering=0) as file:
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


def main(folder, address, port, rate, certificate=None):
    server = Server((address, int(port)), Handler)
    server.folder, server.rate = Path(folder), int(rate)
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        server.socket = context.wrap_socket(server.socket, server_side=True,
                                            do_handshake_on_connect=False)
    print("listening", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
