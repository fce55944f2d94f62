"""Stands in for every web site, on ports 80 and 443, under the lab's own authority."""
import json
import re
import select
import socket
import sys
from base64 import b64encode
from collections import namedtuple
from contextlib import ExitStack
from fnmatch import fnmatch
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from .faults import strike
from .network import LAB_ADDRESS
from .pki import Authority

Logged = namedtuple("Logged", "client method host path")
Proxied = namedtuple("Proxied", "client host port")
# The node behind each open connection of a proxy's, so that its faults and logs still apply.
ON_BEHALF_OF = {}


class Request(BaseHTTPRequestHandler):
    """A route reads client, method, host, path, query, headers and body, and calls a reply."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def dispatch(self):
        self.client = ON_BEHALF_OF.get(self.client_address, self.client_address[0])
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

    def __init__(self, port, answer, authority=None, address=LAB_ADDRESS):
        super().__init__((address, port), Request)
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
    """A forward proxy. It stands outside the subnet, so it has no way to a node's IMDS."""

    port = 3128
    url = f"http://proxy.example:{port}"
    unreachable_ports = {1338}

    def __init__(self):
        self.requests = []
        # USER:PASSWORD that a node must give, by its address.
        self.logins = {}

    def targets_of(self, node):
        """Each HOST:PORT that the node has asked for."""
        return {f"{each.host}:{each.port}" for each in self.requests if each.client == node.ip}

    def forget(self, node):
        self.requests = [each for each in self.requests if each.client != node.ip]
        self.logins.pop(node.ip, None)

    def answer(self, request):
        is_tunnel = request.method == "CONNECT"
        url = urlsplit(f"//{request.target}" if is_tunnel else request.target)
        port = url.port or 80
        self.requests.append(Proxied(request.client, url.hostname, port))
        request.close_connection = True
        login = self.logins.get(request.client)
        if login and request.headers["Proxy-Authorization"] != f"Basic {b64encode(login.encode()).decode()}":
            return request.reply(407, "who are you?\n", {"Proxy-Authenticate": 'Basic realm="lab"'})
        if port in self.unreachable_ports:
            return request.reply(503, "no route to host\n")
        with socket.create_connection((LAB_ADDRESS, port)) as site, ExitStack() as cleanup:
            ON_BEHALF_OF[site.getsockname()] = request.client
            cleanup.callback(ON_BEHALF_OF.pop, site.getsockname(), None)
            if is_tunnel:
                request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                del request.headers["Connection"]
                headers = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
                site.sendall(f"{request.method} {url._replace(scheme='', netloc='').geturl()} HTTP/1.1\r\n"
                             f"{headers}Connection: close\r\n\r\n".encode() + request.body)
            splice(site, request.connection)


class Authorities:
    """Nodes trust the public one. The private one signs for the hosts below private.example."""

    def __init__(self, public):
        self.public = public
        self.private = Authority(public.folder / "private", "a company's own CA")

    def server_context(self, host):
        return (self.private if host.endswith(".private.example") else self.public).server_context(host)


class Web:
    def __init__(self, network, authority, instances):
        self.instances = instances
        self.network = network
        self.authority = authority
        self.routes = []
        self.requests = []
        network.serve(lambda: Server(80, self.answer))
        authorities = Authorities(authority)
        self.private_authority = authorities.private
        network.serve(lambda: Server(443, self.answer, authorities))
        self.proxy = Proxy()
        network.serve(lambda: Server(self.proxy.port, self.proxy.answer))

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

    def serve_directory(self, hosts, folder, prefix="/"):
        def answer(request):
            request.reply_file(file_below(folder, request.path.removeprefix(prefix)))
        self.route(hosts, answer, prefix)

    def serve_file(self, url, content):
        parts = urlsplit(url)
        path = unquote(parts.path) or "/"

        def answer(request):
            if request.path != path:
                return request.reply(404, "not found\n")
            request.reply_file(content)
        self.route(parts.hostname, answer, path)


def file_below(folder, path):
    return Path(folder, *(part for part in path.split("/") if part != ".."))
