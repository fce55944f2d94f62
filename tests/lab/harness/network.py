"""The lab's network: one bridge in a nameless namespace, with no route out."""
import os
import socketserver
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from . import linux

SUBNET = "192.0.2"
LAB_ADDRESS = f"{SUBNET}.1"

THREAD_NAMESPACE = "/proc/thread-self/ns/net"


class Namespace:
    """A network namespace that lasts as long as this process holds it open."""

    def __init__(self):
        def create():
            linux.call("unshare", linux.CLONE_NEWNET)
            return os.open(THREAD_NAMESPACE, os.O_RDONLY)
        with ThreadPoolExecutor(1) as throwaway_thread:
            self.descriptor = throwaway_thread.submit(create).result()
        self.path = f"/proc/{os.getpid()}/fd/{self.descriptor}"

    @contextmanager
    def inside(self):
        """Sockets, threads and processes that this thread makes meanwhile belong here."""
        with open(THREAD_NAMESPACE) as previous:
            linux.call("setns", self.descriptor, linux.CLONE_NEWNET)
            try:
                yield
            finally:
                linux.call("setns", previous.fileno(), linux.CLONE_NEWNET)

    def ip(self, *commands):
        with self.inside():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def close(self):
        os.close(self.descriptor)


class Network(Namespace):
    def __init__(self):
        super().__init__()
        self.servers = []
        # By a node's address.
        self.dns_delays_s = {}
        self.silence_rules = {}
        self.ip("link set lo up", "link add lab address 02:00:00:00:00:01 type bridge",
                f"address add {LAB_ADDRESS}/24 dev lab", "link set lab up")
        self.serve(lambda: NameServer(self.dns_delays_s))

    def serve(self, make_server):
        with self.inside():
            server = make_server()
            threading.Thread(target=server.serve_forever, args=[0.2], daemon=True).start()
        self.servers.append(server)

    def plug(self, port, address, mac):
        """A new namespace whose eth0 is on the bridge."""
        machine = Namespace()
        self.ip(f"link add {port} type veth peer name eth0 address {mac} netns {machine.path}",
                f"link set {port} master lab up")
        machine.ip("link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up",
                   f"route add default via {LAB_ADDRESS}", "route add unreachable 169.254.0.0/16")
        return machine

    def unplug(self, port, machine):
        self.ip(f"link delete {port}")
        machine.close()

    def silence(self, address, *ports):
        """As with no route out of a subnet, these ports never answer the address, not even to refuse."""
        rules = [f"to {address} ipproto tcp sport {port} blackhole" for port in ports]
        self.ip(*(f"rule add {rule}" for rule in rules))
        self.silence_rules.setdefault(address, []).extend(rules)

    def end_silence(self, address):
        if rules := self.silence_rules.pop(address, None):
            self.ip(*(f"rule delete {rule}" for rule in rules))

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()
        super().close()


class NameServer(socketserver.ThreadingUDPServer):
    daemon_threads = True

    def __init__(self, delays_s):
        super().__init__((LAB_ADDRESS, 53), NameHandler)
        self.delays_s = delays_s


class NameHandler(socketserver.BaseRequestHandler):
    """DNS in which every name has the lab's IPv4 address, but for those with a label `invalid`."""

    def handle(self):
        query, connection = self.request
        name_end = query.index(b"\0", 12)
        question = query[12:name_end + 5]
        unknown = b"\7invalid" in query[:name_end]
        answer = b""
        if question.endswith(b"\0\1\0\1") and not unknown:
            address = bytes(map(int, LAB_ADDRESS.split(".")))
            answer = struct.pack("!HHHIH", 0xc00c, 1, 1, 60, len(address)) + address
        flags = 0x8583 if unknown else 0x8580
        header = query[:2] + struct.pack("!5H", flags, 1, int(bool(answer)), 0, 0)
        time.sleep(self.server.delays_s.get(self.client_address[0], 0))
        connection.sendto(header + question + answer, self.client_address)
