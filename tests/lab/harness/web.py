"""Stands in for every web site, on ports 80 and 443, under the lab's own authority."""
import json
import re
import select
import socket
import sys
from collections import namedtuple
from fnmatch import fnmatch
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from .faults import strike
from .network import LAB_ADDRESS

Logged = namedtuple("Logged", "client method host path")


class Request(BaseHTTPRequestHandler):
    """A route reads client, method, host, path, query, headers and body, and calls a reply."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def dispatch(self):
        self.client = self.client_address[0]
        self.method = self.command
        self.host = self.headers.get("Host", "").partition(":")[0]
        self.target = self.path
        url = urlsplit(self.target)
        self.path = unquote(url.path)
        self.query = dict(parse_qsl(url.query, keep_blank_values=True))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.answer(self)

    do_CONNECT = do_GET = do_HEAD = do_PATCH = do_POST = do_PUT = dispatch

    def log_message(self, *arguments):
        pass

    def begin_reply(self, status, length, headers=None):
        """Says whether a body is to follow."""
        self.send_response(status)
        for name, value in {"Content-Length": length, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        return self.method != "HEAD"

    def reply(self, status, body=b"", headers=None):
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **(headers or {})}
        data = body.encode() if isinstance(body, str) else body
        if self.begin_reply(status, len(data), headers):
            self.wfile.write(data)

    def reply_file(self, content):
        """content is bytes or a Path. Honours Range."""
        if isinstance(content, Path):
            if not content.is_file():
                return self.reply(404, "not found\n")
            content = content.read_bytes()
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not wanted:
            return self.reply(200, content, {"Accept-Ranges": "bytes"})
        size = len(content)
        first, last = int(wanted[1]), min(int(wanted[2] or size), size - 1)
        if first > last:
            return self.reply(416, b"", {"Content-Range": f"bytes */{size}"})
        self.reply(206, content[first:last + 1], {"Content-Range": f"bytes {first}-{last}/{size}"})


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port, answer, authority=None):
        super().__init__((LAB_ADDRESS, port), Request)
        self.answer = answer
        if authority:
            def choose_certificate(connection, host, _):
                connection.context = authority.server_context(host or LAB_ADDRESS)
            context = authority.server_context(LAB_ADDRESS)
            context.sni_callback = choose_certificate
            self.socket = context.wrap_socket(self.socket, server_side=True,
                                              do_handshake_on_connect=False)

    def server_bind(self):
        # HTTPServer's own would look up the name of the address.
        self.socket.bind(self.server_address)

    def handle_error(self, request, client_address):
        # Nodes are killed in the middle of their requests.
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


def splice(one, another):
    other = {one: another, another: one}
    while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
        other[ready].sendall(data)


class Proxy:
    """Tunnels HTTPS to the lab, and keeps each target."""

    port = 3128
    url = f"http://{LAB_ADDRESS}:{port}"

    def __init__(self):
        self.targets = []

    def answer(self, request):
        self.targets.append(request.target)
        request.close_connection = True
        with socket.create_connection((LAB_ADDRESS, int(request.target.rpartition(":")[2]))) as site:
            request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            splice(site, request.connection)


class Web:
    def __init__(self, network, authority, instances):
        self.instances = instances
        self.network = network
        self.authority = authority
        self.routes = []
        self.requests = []
        network.serve(lambda: Server(80, self.answer))
        network.serve(lambda: Server(443, self.answer, authority))

    def answer(self, request):
        self.requests.append(Logged(request.client, request.method, request.host, request.path))
        if strike(self.instances, request):
            return None
        for hosts, prefix, handler in reversed(self.routes):
            if fnmatch(request.host, hosts) and request.path.startswith(prefix):
                return handler(request)
        request.reply(404, f"the lab serves nothing at {request.host}{request.path}\n")

    def route(self, hosts, handler, prefix="/"):
        """hosts is a glob. Of the routes that match, the newest answers."""
        self.routes.append((hosts, prefix, handler))

    def start_proxy(self):
        proxy = Proxy()
        self.network.serve(lambda: Server(proxy.port, proxy.answer))
        return proxy

    def serve_directory(self, hosts, folder, prefix="/"):
        def answer(request):
            request.reply_file(file_below(folder, request.path.removeprefix(prefix)))
        self.route(hosts, answer, prefix)

    def serve_file(self, url, content):
        parts = urlsplit(url)

        def answer(request):
            if request.path != parts.path:
                return request.reply(404, "not found\n")
            request.reply_file(content)
        self.route(parts.hostname, answer, parts.path)


def file_below(folder, path):
    return Path(folder, *(part for part in path.split("/") if part != ".."))
