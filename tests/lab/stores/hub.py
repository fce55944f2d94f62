"""The Hugging Face Hub and its CDN, as huggingface_hub reads them without Xet."""
import base64
import json
import re
import secrets
import time
from collections import namedtuple
from functools import partial
from urllib.parse import quote, unquote, urlencode, urlsplit

from harness.aws import s3_error

from . import endpoints
from .repository import Repository, new_token

HOST = "huggingface.co"
CDN_HOST = "cas-bridge.xethub.hf.co"
URL_LIFETIME_S = 3600
TEXT = {"Content-Type": "text/plain; charset=utf-8"}
# These match before unescaping, so a slash in a revision must be escaped.
NAME, REVISION = "(?P<name>[^/]+/[^/]+)", "(?P<revision>[^/]+)"
ROUTES = {"describe": f"/api/models/{NAME}(/revision/{REVISION})?",
          "list_tree": f"/api/models/{NAME}/tree/{REVISION}(/(?P<path>.*))?",
          "send_cached": f"/api/resolve-cache/models/{NAME}/{REVISION}/(?P<path>.+)",
          "resolve": f"/{NAME}/resolve/{REVISION}/(?P<path>.+)"}

Origins = namedtuple("Origins", "hub cdn")
Asked = namedtuple("Asked", "origins repository commit path has_access")


def refuse(request, status, code, message, headers=None):
    headers = {**({"X-Error-Code": code} if code else {}),
               "X-Error-Message": message.encode("ascii", "replace").decode(), **(headers or {})}
    if request.path.startswith("/api/"):
        request.reply(status, {"error": message}, headers)
    else:
        request.reply(status, message, {**TEXT, **headers})


def redirect(request, status, location, headers=None):
    request.reply(status, f"{request.responses[status][0]}. Redirecting to {location}",
                  {"Location": location, **TEXT, **(headers or {})})


def send_file(request, repository, file, headers):
    size = len(file.content)
    wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))
    first, last = (int(wanted[1]), min(int(wanted[2] or size), size - 1)) if wanted else (0, size - 1)
    if wanted and first > last:
        return request.reply(416, b"", {"Content-Range": f"bytes */{size}"})
    if wanted:
        headers = {**headers, "Content-Range": f"bytes {first}-{last}/{size}"}
    body = file.content[first:last + 1]
    length = len(body)
    if repository.tamper and request.method == "GET":
        body = repository.tamper(file.path, first, body)
    if request.begin_reply(206 if wanted else 200, length, {"Accept-Ranges": "bytes", **headers}):
        # A body that tamper has cut short is a connection that breaks.
        request.close_connection |= len(body) != length
        request.wfile.write(body)


def is_meddled_with(request, repository, path):
    repository.requests.append((request.host, request.method, request.path, request.headers["Authorization"]))
    return repository.meddle and repository.meddle(request, path)


class Hub:
    def __init__(self, lab):
        self.lab = lab
        # By every name that each has had, in lower case.
        self.repositories = {}
        # The repository and the file at each of the CDN's paths.
        self.stored = {}
        self.ranges = {}
        # Valid, but with access to nothing gated or private.
        self.stranger_token = new_token()
        self.ports = {}
        lab.web.route(HOST, partial(self.answer, Origins(f"https://{HOST}", f"https://{CDN_HOST}")))
        lab.web.route(CDN_HOST, self.answer_for_cdn)

    def repository(self, files, gated=False, private=False, name=None):
        repository = Repository(self, name or f"lab/Model-{secrets.token_hex(4)}", gated, private)
        repository.commit(files)
        return repository

    def environment(self, tls=False):
        """For a program inside lab.network."""
        if tls not in self.ports:
            # Another port is not enough: huggingface_hub tells the Hub from the CDN by the host alone.
            cdn = endpoints.listen(self.lab, self.answer_for_cdn, tls, "127.0.0.1")
            hub = endpoints.listen(self.lab, lambda request: self.answer(self.ports[tls], request), tls)
            self.ports[tls] = Origins(hub, cdn)
        trust = dict.fromkeys(["SSL_CERT_FILE", "CURL_CA_BUNDLE"], str(self.lab.web.authority.path))
        return {"HF_ENDPOINT": self.ports[tls].hub, "HF_HUB_DISABLE_XET": "1",
                "HF_HUB_DISABLE_TELEMETRY": "1", **(trust if tls else {})}

    def answer(self, origins, request):
        # So that the log and meddle see the same name by either way in.
        request.host = HOST
        for action, pattern in ROUTES.items():
            if found := re.fullmatch(pattern, urlsplit(request.target).path):
                return self.answer_route(request, origins, action, found)
        refuse(request, 404, None, "Sorry, we can't find the page you are looking for.")

    def answer_route(self, request, origins, action, found):
        name, path = found["name"], unquote(found.groupdict().get("path") or "")
        revision = unquote(found["revision"] or "main")
        is_file = action in ("resolve", "send_cached")
        repository = self.repositories.get(name.lower())
        if repository and (is_meddled_with(request, repository, path if is_file else "")
                           or self.is_throttled(request, repository, "resolvers" if is_file else "api")):
            return None
        has_access = bool(repository) and request.headers["Authorization"] == f"Bearer {repository.token}"
        if not has_access and (refusal := self.refusal(request, repository, is_file)):
            return refuse(request, *refusal)
        if name != repository.name:
            start, end = found.span("name")
            return redirect(request, 307, request.target[:start] + repository.name + request.target[end:])
        commit = repository.commit_of(revision)
        if not commit:
            return refuse(request, 404, "RevisionNotFound", f"Invalid rev id: {revision}")
        if is_file and path not in repository.commits[commit]:
            return refuse(request, 404, "EntryNotFound", "Entry not found", {"X-Repo-Commit": commit})
        getattr(self, action)(request, Asked(origins, repository, commit, path, has_access))

    def is_throttled(self, request, repository, limit):
        try:
            wait_s = repository.waits_s.pop(0)
        except IndexError:
            return False
        refuse(request, 429, None, "We had to rate limit you.", {
            "RateLimit": f'"{limit}";r=0;t={wait_s}',
            "RateLimit-Policy": f'"fixed window";"{limit}";q=500;w=300'})
        return True

    def refusal(self, request, repository, is_file):
        """The status, code and message for a caller without the repository's token, if it is refused."""
        given = request.headers["Authorization"]
        tokens = [self.stranger_token, *(each.token for each in list(self.repositories.values()))]
        is_user = given in [f"Bearer {token}" for token in tokens]
        is_visible = repository and not repository.private
        if is_visible and repository.gated and is_file:
            restricted = f"Access to model {repository.name} is restricted"
            if is_user:
                return 403, "GatedRepo", (f"{restricted} and you are not in the authorized list. "
                                          f"Visit https://{HOST}/{repository.name} to ask for access.")
            return 401, "GatedRepo", (f"{restricted}. You must have access to it and be authenticated to "
                                      "access it. Please log in.")
        if given and not is_user:
            return 401, None, "Invalid credentials in Authorization header"
        if is_visible:
            return None
        if is_user:
            return 404, "RepoNotFound", "Repository not found"
        return 401, None, "Invalid username or password."

    def describe(self, request, asked):
        repository = asked.repository
        request.reply(200, {
            "id": repository.name, "modelId": repository.name, "author": repository.name.partition("/")[0],
            "sha": asked.commit, "private": repository.private, "gated": repository.gated and "manual",
            "disabled": False,
            "siblings": [{"rfilename": path} for path in repository.commits[asked.commit]]})

    def list_tree(self, request, asked):
        repository, size = asked.repository, asked.repository.page_size
        entries = repository.tree(asked.commit, asked.path.rstrip("/"),
                                  request.query.get("recursive", "").lower() in ("true", "1"),
                                  repository.gated and not asked.has_access)
        if asked.path and not entries:
            return refuse(request, 404, "EntryNotFound", f'{asked.path} does not exist on "{asked.commit}"')
        try:
            first = int(base64.b64decode(request.query.get("cursor", ""), validate=True) or 0)
        except ValueError:
            return refuse(request, 400, None, "Invalid cursor")
        headers = {"Content-Type": "application/json; charset=utf-8"}
        if first + size < len(entries):
            cursor = base64.b64encode(b"%010d" % (first + size))
            query = urlencode({**request.query, "limit": size, "cursor": cursor})
            headers["Link"] = f'<{asked.origins.hub}{urlsplit(request.target).path}?{query}>; rel="next"'
        request.reply(200, json.dumps(entries[first:first + size], ensure_ascii=False), headers)

    def resolve(self, request, asked):
        repository = asked.repository
        file = repository.commits[asked.commit][asked.path]
        if file.is_lfs:
            return redirect(request, 302, asked.origins.cdn + self.sign(repository, file, request), {
                "X-Repo-Commit": asked.commit, "X-Linked-Etag": f'"{file.sha256}"',
                "X-Linked-Size": len(file.content), "X-Xet-Hash": file.xet_hash})
        query = urlencode({urlsplit(request.target).path: "", "etag": f'"{file.oid}"'})
        redirect(request, 307,
                 f"/api/resolve-cache/models/{repository.name}/{asked.commit}/{quote(file.path)}?{query}",
                 {"X-Repo-Commit": asked.commit, "X-Linked-Etag": f'"{file.oid}"'})

    def send_cached(self, request, asked):
        file = asked.repository.commits[asked.commit][asked.path]
        send_file(request, asked.repository, file, {"X-Repo-Commit": asked.commit, "ETag": f'"{file.oid}"'})

    def sign(self, repository, file, request):
        """The URL is good only for the Range that it was asked for with, if there was one."""
        path = f"/xet-bridge-us/{repository.id}/{file.xet_hash}"
        expires = int(time.time()) + URL_LIFETIME_S
        query = urlencode({
            "response-content-disposition": f'inline; filename="{file.path.rpartition("/")[2]}";',
            "Expires": expires, "Signature": f"{secrets.token_urlsafe(256)}~__", "Key-Pair-Id": "KLAB"})
        self.stored[path] = repository, file
        self.ranges[f"{path}?{query}"] = request.headers["Range"]
        repository.signatures[f"{path}?{query}"] = file, expires
        return f"{path}?{query}"

    def answer_for_cdn(self, request):
        """The signature covers the URL byte for byte."""
        request.host = CDN_HOST
        repository, file = self.stored.get(request.path, (None, None))
        file, expires = repository.signatures.get(request.target, (file, 0)) if repository else (None, 0)
        if repository and is_meddled_with(request, repository, file.path):
            return None
        # meddle may have expired it.
        if time.time() > expires or request.target not in repository.signatures:
            return s3_error(request, 403, "AccessDenied", "Access denied")
        if self.ranges[request.target] not in (None, request.headers["Range"]):
            return request.reply(403, "Auth failed: invalid range")
        send_file(request, repository, file, {"ETag": f'"{file.xet_hash}"'})
