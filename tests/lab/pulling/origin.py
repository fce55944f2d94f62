"""A registry in memory, with the habits and the faults of real ones."""
import base64
import json
import re
import secrets
import threading
from collections import namedtuple

from harness.images import digest

Seen = namedtuple("Seen", "host path query headers method")


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


class Origin:
    def __init__(self, lab, host=None):
        self.host = host or f"r{secrets.token_hex(4)}.example"
        self.manifests = {}
        self.blobs = {}
        self.seen = []
        self.sent = {}
        self.login = None
        self.wants_token = False
        self.tokens = set()
        self.redirects = False
        self.signatures = set()
        self.has_ranges = True
        # Called with the blob's digest and first byte. May give how many bytes to send at most.
        self.before_blob = lambda name, first: None
        self.write_blob = lambda request, first, part: request.wfile.write(part)
        self.held = set()
        self.reached, self.released = threading.Event(), threading.Event()
        lab.web.route(self.host, self.answer)
        lab.web.route(f"auth.{self.host}", self.give_token)
        lab.web.route(f"storage.{self.host}", self.answer_for_storage)

    def add(self, image, tag=None, index=None):
        """Gives the full reference."""
        tag = tag or secrets.token_hex(4)
        self.blobs.update({image.id: image.config, **{each.digest: each.blob for each in image.layers}})
        top = index or image.manifest
        self.manifests.update({image.digest: image.manifest, digest(top): top, tag: top})
        return f"{self.host}/team/app:{tag}"

    def note(self, request):
        self.seen.append(Seen(request.host, request.path, request.query, request.headers, request.method))

    def give_token(self, request):
        self.note(request)
        if request.method != "GET":
            return request.reply(404)
        is_known = not self.login or request.headers["Authorization"] == basic(self.login)
        if not is_known or request.query != {"scope": "repository:team/app:pull", "service": "lab"}:
            return request.reply(401, {"errors": [{"message": "incorrect username or password"}]})
        token = f"secret-{secrets.token_hex()}"
        self.tokens.add(f"Bearer {token}")
        request.reply(200, {"token": token})

    def challenge(self, request):
        given = request.headers["Authorization"]
        if self.wants_token:
            return given not in self.tokens and (
                f'Bearer realm="https://auth.{self.host}/token",service="lab"')
        return self.login and given != basic(self.login) and 'Basic realm="lab"'

    def answer(self, request):
        self.note(request)
        if challenge := self.challenge(request):
            return request.reply(401, {"errors": [{"message": "authentication required"}]},
                                 {"WWW-Authenticate": challenge})
        kind, name = request.path.split("/")[-2:]
        if name not in {"manifests": self.manifests, "blobs": self.blobs}.get(kind, ()):
            return request.reply(404, {"errors": [{"message": "unknown to the registry"}]})
        if kind == "manifests":
            content = self.manifests[name]
            return request.reply(200, content, {"Content-Type": json.loads(content)["mediaType"],
                                                "Docker-Content-Digest": digest(content)})
        if not self.redirects:
            return self.send_blob(request, name)
        signature = f"secret-{secrets.token_hex()}"
        self.signatures.add(signature)
        request.reply(307, b"", {"Location": f"https://storage.{self.host}/{name}?sig={signature}"})

    def answer_for_storage(self, request):
        self.note(request)
        if request.query["sig"] not in self.signatures:
            return request.reply(403, "Request has expired")
        self.send_blob(request, request.path[1:])

    def send_blob(self, request, name):
        blob = memoryview(self.blobs[name])
        wanted = self.has_ranges and re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers["Range"] or "")
        first = int(wanted[1]) if wanted else 0
        part = blob[first:int(wanted[2] or len(blob)) + 1] if wanted else blob
        if (name, first) in self.held and request.headers["User-Agent"].startswith("gpuboot"):
            self.reached.set()
            self.released.wait(60)
        limit = self.before_blob(name, first)
        headers = {"Content-Range": f"bytes {first}-{first + len(part) - 1}/{len(blob)}"}
        if request.begin_reply(206 if wanted else 200, len(part), headers if wanted else {}):
            request.close_connection = limit is not None
            self.sent.setdefault(name, []).append(len(part[:limit]))
            self.write_blob(request, first, part[:limit])

    def bytes_sent(self, layer):
        return sum(self.sent.get(layer.digest, []))

    def firsts(self, layer):
        """The first byte of each range that has been asked for."""
        return [int(re.search(r"\d+", seen.headers["Range"] or "0")[0])
                for seen in self.seen if seen.path.endswith(layer.digest)]

    def hold_back(self, *layers, first=0):
        """Stalls gpuboot's requests for a range, and gives the events for their coming and their going."""
        self.held = {(layer.digest, first) for layer in layers}
        return self.reached, self.released
