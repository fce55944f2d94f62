"""A model's repository on the Hugging Face Hub: its commits, and who may read them."""
import hashlib
import re
import secrets
from pathlib import PurePosixPath

LFS_SIZE = 1_000_000
LFS_SUFFIXES = (".bin", ".ckpt", ".gguf", ".h5", ".model", ".onnx", ".pt", ".pth", ".safetensors")
MASK = "*" * 64


def git_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def new_token():
    return f"hf_{secrets.token_hex(17)}"


class File:
    def __init__(self, path, content):
        self.path, self.content = path, content
        # Git LFS leaves an empty file as it is.
        self.is_lfs = len(content) >= LFS_SIZE or bool(content) and path.endswith(LFS_SUFFIXES)
        self.sha256 = hashlib.sha256(content).hexdigest()
        # Only the form is right: Xet's hash is one of chunks.
        self.xet_hash = hashlib.sha256(self.sha256.encode()).hexdigest()
        self.pointer = (f"version https://git-lfs.github.com/spec/v1\noid sha256:{self.sha256}\n"
                        f"size {len(content)}\n").encode()
        self.oid = git_id(self.pointer if self.is_lfs else content)

    def entry(self, is_masked):
        size = len(self.content)
        lfs = {"lfs": {"oid": MASK if is_masked else self.sha256, "size": size,
                       "pointerSize": len(self.pointer)},
               "xetHash": MASK if is_masked else self.xet_hash}
        return {"type": "file", "oid": self.oid, "size": size, **(lfs if self.is_lfs else {}),
                "path": self.path}


class Repository:
    def __init__(self, hub, name, gated, private):
        self.hub = hub
        self.id = secrets.token_hex(12)
        self.gated, self.private = gated, private
        self.token = new_token()
        self.commits = {}
        self.branches = {}
        self.page_size = 1000
        # The host, method, path and Authorization header, the CDN's too.
        self.requests = []
        # Called with the request and the file's path ("" for the API). Gives true if it has answered.
        self.meddle = None
        # Called with the file's path, the first byte and the body. Gives the body to send.
        self.tamper = None
        # The file behind each signed URL of the CDN, and when the URL expires.
        self.signatures = {}
        self.waits_s = []
        self.rename(name)

    def rename(self, name):
        """The old name redirects."""
        self.name = name
        self.hub.repositories[name.lower()] = self

    def commit(self, files, branch="main"):
        """files is the whole of the new tree. Gives the commit."""
        sha = secrets.token_hex(20)
        self.commits[sha] = {path: File(path, content) for path, content in sorted(files.items())}
        self.branches[branch] = sha
        return sha

    def expire_urls(self):
        self.signatures.clear()

    def throttle(self, count=1, wait_s=1):
        """The Hub answers the next requests with 429. The CDN has no such limit."""
        self.waits_s += [wait_s] * count

    def commit_of(self, revision):
        if revision not in self.branches and re.fullmatch("[0-9a-f]{5,40}", revision):
            return next((sha for sha in self.commits if sha.startswith(revision)), None)
        return self.branches.get(revision)

    def tree(self, commit, folder, is_recursive, is_masked):
        """Directories come first."""
        files = self.commits[commit]
        folders = {str(parent) for path in files for parent in PurePosixPath(path).parents} - {"."}
        entries = [*({"type": "directory", "oid": git_id(path.encode()), "size": 0, "path": path}
                     for path in sorted(folders)), *(each.entry(is_masked) for each in files.values())]
        start = f"{folder}/" if folder else ""
        return [each for each in entries if each["path"].startswith(start)
                and (is_recursive or "/" not in each["path"].removeprefix(start))]
