"""One real registry behind every registry's host name, with a front that can stall or ask to log in."""
import base64
import http.client
import json
import shutil
import threading
from contextlib import closing
from fnmatch import fnmatch

from . import cache
from .images import MANIFEST_TYPE, Image, digest
from .waiting import wait_until

PORT = 5000
BUSYBOX = "docker.io/library/busybox:latest"
ECR_HOSTS = "*.dkr.ecr.*"
PASSED_ON = ("Accept-Ranges", "Content-Range", "Content-Type", "Docker-Content-Digest")


def split_reference(reference):
    """The host and path, and the tag, of a full reference."""
    folder, _, last = reference.partition("@")[0].rpartition("/")
    name, _, tag = last.partition(":")
    return f"{folder}/{name}", tag or "latest"


class Gate:
    """Holds back a repository's blobs until it is released."""

    def __init__(self, but_for):
        self.but_for = but_for
        self.reached = threading.Event()
        self.released = threading.Event()

    def wait_reached(self):
        wait_until(self.reached.is_set, "a pull to reach the stalled registry")

    def release(self):
        self.released.set()


class Registry:
    def __init__(self, lab):
        self.network = lab.network
        self.gates = {}
        self.logins = {ECR_HOSTS: f"AWS:{lab.aws.ecr_password}"}
        settings = lab.folder / "registry.json"
        settings.write_text(json.dumps({
            "version": "0.1", "log": {"level": "error"}, "http": {"addr": f"127.0.0.1:{PORT}"},
            "storage": {"filesystem": {"rootdirectory": str(lab.folder / "registry")}}}))
        lab.spawn("registry", [cache.tool("docker-registry"), "serve", settings])
        lab.web.route("*", self.answer, "/v2/")
        wait_until(self.is_up, "the registry")
        self.add(BUSYBOX)

    def is_up(self):
        try:
            return self.call("GET", "/v2/")
        except ConnectionError:
            return False

    def connect(self):
        connection = http.client.HTTPConnection("127.0.0.1", PORT)
        with self.network.inside():
            connection.connect()
        return closing(connection)

    def call(self, method, path, body=None, headers=None):
        with self.connect() as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            text = response.read()
        if response.status >= 300:
            raise RuntimeError(f"the registry answered {method} {path} with {text}")
        return response

    def add(self, reference, files=None, same_as=None, **config):
        """Pushes a stand-in under a full reference, and gives that Image."""
        image = Image(same_as or reference, files, **config)
        repository, tag = split_reference(reference)
        for blob in image.blobs:
            upload = self.call("POST", f"/v2/{repository}/blobs/uploads/").headers["Location"]
            self.call("PUT", f"{upload}&digest={digest(blob)}", blob)
        self.call("PUT", f"/v2/{repository}/manifests/{tag}", image.manifest,
                  {"Content-Type": MANIFEST_TYPE})
        return image

    def stall(self, reference, but_for=None):
        gate = self.gates[split_reference(reference)[0]] = Gate(but_for)
        return gate

    def require_login(self, hosts, user, password):
        self.logins[hosts] = f"{user}:{password}"

    def is_allowed(self, request):
        return all(request.headers["Authorization"] == f"Basic {base64.b64encode(login.encode()).decode()}"
                   for hosts, login in list(self.logins.items()) if fnmatch(request.host, hosts))

    def answer(self, request):
        if not self.is_allowed(request):
            return request.reply(
                401, {"errors": [{"code": "UNAUTHORIZED", "message": "authentication required"}]},
                {"WWW-Authenticate": f'Basic realm="https://{request.host}/"'})
        path = request.path.removeprefix("/v2/")
        if path:
            path = f"{request.host.removeprefix('registry-1.')}/{path}"
        gate = self.gates.get(path.partition("/blobs/")[0])
        if gate and path.rpartition("/")[2] != gate.but_for:
            gate.reached.set()
            gate.released.wait()
        self.forward(request, f"/v2/{path}")

    def forward(self, request, path):
        wanted = {name: ", ".join(request.headers.get_all(name))
                  for name in ("Accept", "Range") if name in request.headers}
        with self.connect() as connection:
            connection.request(request.method, path, headers=wanted)
            response = connection.getresponse()
            headers = {name: response.headers[name] for name in PASSED_ON if response.headers[name]}
            if request.begin_reply(response.status, response.headers["Content-Length"], headers):
                shutil.copyfileobj(response, request.wfile, 1 << 20)
