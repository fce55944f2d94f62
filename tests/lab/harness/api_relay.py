"""The API server on a second port, where a node's faults apply."""
import socket
import socketserver

from .api import PORT
from .cluster import HOST
from .network import LAB_ADDRESS
from .web import Request, splice

RELAY_PORT = 7443
ENDPOINT = f"https://{HOST}:{RELAY_PORT}"


class ApiRelay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, lab):
        super().__init__((LAB_ADDRESS, RELAY_PORT), None)
        self.lab = lab

    def fault_of(self, client):
        faults = self.lab.instances[client].faults if client in self.lab.instances else []
        return next((fault for fault in faults if fault.awaits(HOST)), None)

    def finish_request(self, connection, address):
        try:
            if self.fault_of(address[0]):
                context = self.lab.cluster.authority.server_context(HOST)
                with context.wrap_socket(connection, server_side=True) as secured:
                    Request(secured, address, self)
            else:
                with socket.create_connection((LAB_ADDRESS, PORT)) as server:
                    splice(connection, server)
        except OSError:
            pass

    def answer(self, request):
        request.close_connection = True
        if fault := self.fault_of(request.client):
            fault.strikes(request)
