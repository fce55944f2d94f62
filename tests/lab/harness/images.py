"""Small stand-in images, with busybox in them."""
import functools
import gzip
import hashlib
import io
import json
import tarfile

from . import cache

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def descriptor(media_type, data):
    return {"mediaType": media_type, "digest": digest(data), "size": len(data)}


def tar(files, links=None):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as writer:
        for name, data in files.items():
            member = tarfile.TarInfo(name.lstrip("/"))
            member.size, member.mode = len(data), 0o755
            writer.addfile(member, io.BytesIO(data))
        for name, target in (links or {}).items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            writer.addfile(member)
    return archive.getvalue()


def layer(files, links=None):
    """The digest of the plain archive, and its gzip."""
    plain = tar(files, links)
    return digest(plain), gzip.compress(plain, compresslevel=1, mtime=0)


@functools.cache
def busybox_layer():
    busybox = cache.tool("busybox")
    names = set(cache.run(busybox, "--list").split()) - {"busybox"}
    return layer({"bin/busybox": busybox.read_bytes()},
                 {f"bin/{name}": "busybox" for name in sorted(names)})


class Image:
    def __init__(self, name, files=None, env=(), user=None, command=("sleep", "inf")):
        # The name makes the second layer, and so the image, unlike any other.
        layers = [busybox_layer(), layer({"etc/image-name": name.encode(), **(files or {})})]
        config = json.dumps({
            "architecture": cache.architecture(), "os": "linux",
            "config": {"Env": ["PATH=/usr/bin:/bin", *env], "Cmd": command,
                       **({"User": user} if user else {})},
            "rootfs": {"type": "layers", "diff_ids": [plain for plain, _ in layers]}}).encode()
        self.name = name
        self.blobs = [config, *(packed for _, packed in layers)]
        self.manifest = json.dumps({
            "schemaVersion": 2, "mediaType": MANIFEST_TYPE,
            "config": descriptor("application/vnd.oci.image.config.v1+json", config),
            "layers": [descriptor("application/vnd.oci.image.layer.v1.tar+gzip", packed)
                       for _, packed in layers]}).encode()
        self.digest = digest(self.manifest)

    def archive(self):
        """What `ctr images import` reads."""
        entry = {**descriptor(MANIFEST_TYPE, self.manifest),
                 "annotations": {"io.containerd.image.name": self.name}}
        return tar({
            "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
            "index.json": json.dumps({"schemaVersion": 2, "manifests": [entry]}).encode(),
            **{f"blobs/{digest(blob).replace(':', '/')}": blob
               for blob in (self.manifest, *self.blobs)}})
