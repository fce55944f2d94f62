"""A relay in front of a node's real containerd, where the node's faults strike gpuboot's calls.

A fault's hosts are matched against "containerd:" and the bytes of the request.
"""
import select
import socket
import socketserver
import struct
import threading
from pathlib import Path

from .web import splice

SOCKET = "/run/containerd/containerd.sock"
REAL_SOCKET = "/run/containerd/real.sock"
PREFACE_SIZE = 24
DATA, HEADERS, RESET = 0, 1, 3
END_STREAM, END_HEADERS = 1, 4
CANCEL = 8
RESOURCE_EXHAUSTED, INTERNAL, UNAVAILABLE = 8, 13, 14


def receive(connection, size):
    data = connection.recv(size, socket.MSG_WAITALL) if size else b""
    if len(data) < size:
        raise ConnectionResetError
    return data


def read_frame(connection):
    """An HTTP/2 frame's type, flags, stream and bytes."""
    header = receive(connection, 9)
    payload = receive(connection, int.from_bytes(header[:3], "big"))
    return *struct.unpack("!BBI", header[3:]), header + payload


def frame(kind, flags, stream, payload):
    return len(payload).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream) + payload


def status_frame(stream, status):
    """Its headers are literals, which leave the tables of both ends as they are."""
    headers = {":status": "200", "content-type": "application/grpc", "grpc-status": str(status),
               "grpc-message": "a staged fault"}
    return frame(HEADERS, END_STREAM | END_HEADERS, stream, "".join(
        f"\0{chr(len(name))}{name}{chr(len(value))}{value}" for name, value in headers.items()).encode())


def program_of(connection):
    pid, _, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return Path(f"/proc/{pid}/comm").read_text().strip()


class ContainerdRelay(socketserver.ThreadingUnixStreamServer):
    """Boots the node. Use it in a `with` statement."""

    daemon_threads = True

    def __init__(self, node):
        self.node = node
        node.write("/etc/systemd/system/containerd.service.d/relay.conf",
                   f"[Service]\nExecStart=\nExecStart=/usr/bin/containerd --address {REAL_SOCKET}\n")
        super().__init__(str(node.boot().clear_place(SOCKET)), None)
        threading.Thread(target=self.serve_forever, args=[0.2], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, address):
        try:
            with socket.socket(socket.AF_UNIX) as server:
                server.connect(str(self.node.path(REAL_SOCKET)))
                (self.relay if program_of(client) == "gpuboot" else splice)(client, server)
        except OSError:
            pass

    def relay(self, client, server):
        """gpuboot makes one call at a time. A request's body is held back until it is whole."""
        server.sendall(receive(client, PREFACE_SIZE))
        # No staged reply may overtake the server's settings.
        client.sendall(read_frame(server)[3])
        request, cut_stream = b"", None
        while True:
            source = select.select([client, server], [], [])[0][0]
            kind, flags, stream, data = read_frame(source)
            if source is server and stream == cut_stream:
                return client.sendall(data[:-1])
            if source is server or kind != DATA:
                (client if source is server else server).sendall(data)
                continue
            request += data
            if not flags & END_STREAM:
                continue
            fault = self.take_fault(request)
            if not fault or fault.kind == "cut-off":
                # containerd carries the call out, and gpuboot never learns that it has.
                server.sendall(request)
                cut_stream = fault and stream
            elif fault.kind == "refusal":
                return None
            else:
                server.sendall(frame(RESET, 0, stream, CANCEL.to_bytes(4, "big")))
                if fault.kind != "hang":
                    client.sendall(status_frame(
                        stream, RESOURCE_EXHAUSTED if fault.kind == "throttling"
                        else UNAVAILABLE if fault.struck % 2 else INTERNAL))
            request = b""

    def take_fault(self, request):
        name = f"containerd:{request.decode('latin-1')}"
        return next((fault for fault in self.node.faults if fault.takes(name)), None)
