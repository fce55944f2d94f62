"""What the benchmarks' servers share: HTTP with a limit on each connection's speed."""
import re
import socket
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SO_MAX_PACING_RATE = 47
ROUND_TRIP_S = 0.03


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        if self.server.rate:
            self.pace(self.server.rate)
        self.travel()
        super().setup()

    def pace(self, rate):
        """The kernel spaces the packets, so a new request gets no burst for free."""
        self.request.setsockopt(socket.SOL_SOCKET, SO_MAX_PACING_RATE, rate)

    def travel(self):
        """The latency is made here, since not every kernel has netem."""
        if self.server.trouble == "latency":
            time.sleep(ROUND_TRIP_S)

    def log_message(self, *arguments):
        pass

    def begin(self, status, length, headers=None):
        """Says whether a body is to follow."""
        self.travel()
        self.send_response(status)
        for name, value in {"Content-Length": length, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        return self.command == "GET"

    def wanted_part(self, size):
        """The first and the last byte to send, and the reply's Content-Range if it needs one."""
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not wanted:
            return 0, size - 1, {}
        first, last = int(wanted[1]), min(int(wanted[2] or size), size - 1)
        return first, last, {"Content-Range": f"bytes {first}-{last}/{size}"}


class Server(ThreadingHTTPServer):
    # s5cmd opens 256 connections at once.
    request_queue_size = 1024

    def __init__(self, handler, address, port, rate, trouble, certificate=None):
        super().__init__((address, int(port)), handler)
        self.rate, self.trouble = int(rate), trouble
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def server_bind(self):
        self.socket.bind(self.server_address)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)

    def start(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
