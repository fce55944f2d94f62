"""A client of the API server, quicker to call than kubectl."""
import http.client
import json
import ssl
from contextlib import closing

from .network import LAB_ADDRESS

PORT = 6443


class ApiError(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status}: {text}")
        self.status = status


class Api:
    def __init__(self, network, ca_path, token):
        self.network = network
        self.context = ssl.create_default_context(cafile=ca_path)
        self.token = token

    def send(self, method, path, body=None, content_type="application/json", timeout=60):
        connection = http.client.HTTPSConnection(LAB_ADDRESS, PORT, context=self.context,
                                                 timeout=timeout)
        with self.network.inside():
            connection.request(method, path, body and json.dumps(body), {
                "Authorization": f"Bearer {self.token}", "Content-Type": content_type})
        return closing(connection)

    def request(self, *arguments):
        with self.send(*arguments) as connection:
            response = connection.getresponse()
            text = response.read().decode()
        if response.status >= 300:
            raise ApiError(response.status, text)
        return json.loads(text) if response.headers["Content-Type"] == "application/json" else text

    def find(self, method, path):
        try:
            return self.request(method, path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def get(self, path):
        """None if there is no such object."""
        return self.find("GET", path)

    def delete(self, path):
        return self.find("DELETE", path)

    def post(self, path, body):
        return self.request("POST", path, body)

    def patch(self, path, body):
        return self.request("PATCH", path, body, "application/merge-patch+json")

    def watch(self, path):
        """Yields each object of a collection, and again whenever it changes."""
        # Without version 0 the server waits for its cache to match etcd, which the lab's etcd cannot tell it.
        with self.send("GET", f"{path}?watch=true&resourceVersion=0", timeout=None) as connection:
            for line in connection.getresponse():
                event = json.loads(line)
                if event.get("type") in ("ADDED", "MODIFIED"):
                    yield event["object"]
