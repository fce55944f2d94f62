"""Ways in which a remote can let one node down."""
import socket
import struct
import time
from fnmatch import fnmatch

# These may pass. The kind "denial" does not.
KINDS = ("refusal", "hang", "5xx", "throttling", "cut-off")


class Fault:
    """Takes a node's first `count` requests to the hosts, or all of them if that is None."""

    def __init__(self, hosts, kind, count=None):
        assert kind in (*KINDS, "denial")
        self.hosts, self.kind, self.count = hosts, kind, count
        self.struck = 0
        self.times = []

    def awaits(self, host):
        return fnmatch(host, self.hosts) and (self.count is None or self.struck < self.count)

    def takes(self, host):
        if not self.awaits(host):
            return False
        self.struck += 1
        self.times.append(time.monotonic())
        return True

    def strikes(self, request):
        if not self.takes(request.host):
            return False
        request.close_connection = True
        if self.kind == "refusal":
            # The port is shared with other nodes, so it is the connection that is reset.
            request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        elif self.kind == "hang":
            request.rfile.read()
        elif self.kind == "5xx":
            request.reply(503, "unavailable\n")
        elif self.kind == "throttling":
            request.reply(429, "slow down\n", {"Retry-After": 1})
        elif self.kind == "denial":
            request.reply(403, "denied\n", {"x-amzn-ErrorType": "AccessDeniedException"})
        else:
            request.begin_reply(200, 4096)
            request.wfile.write(b"{")
        return True


def strike(instances, request):
    instance = instances.get(request.client)
    return bool(instance) and any(fault.strikes(request) for fault in instance.faults)
