"""Layers and images, entry by entry."""
import ctypes
import functools
import gzip
import io
import json
import random
import tarfile

from harness import cache
from harness.images import MANIFEST_TYPE, busybox_layer, descriptor, digest

LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar"
INDEX_TYPE = "application/vnd.oci.image.index.v1+json"
MIB = 1 << 20


def entry(name, kind=tarfile.REGTYPE, data=b"", xattrs=None, **fields):
    member = tarfile.TarInfo(name)
    member.type, member.size, member.mtime = kind, len(data), 1_600_000_000
    member.mode = 0o755 if kind == tarfile.DIRTYPE else 0o644
    member.pax_headers = {f"SCHILY.xattr.{key}": value for key, value in (xattrs or {}).items()}
    for field, value in fields.items():
        setattr(member, field, value)
    return member, data


def tar(entries, form=tarfile.PAX_FORMAT):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=form, encoding="utf-8") as writer:
        for member, data in entries:
            writer.addfile(member, io.BytesIO(data))
    return archive.getvalue()


def zstd(data):
    packed, size_t = ctypes.create_string_buffer(2 * len(data) + 1024), ctypes.c_size_t
    size = ctypes.CDLL("libzstd.so.1").ZSTD_compress(packed, size_t(len(packed)), data,
                                                     size_t(len(data)), 3)
    return packed.raw[:size]


def in_parts(compress):
    return lambda data: b"".join(compress(data[at:at + 3000]) for at in range(0, len(data), 3000))


PACKINGS = {
    "plain": ("", bytes),
    "gzip": ("+gzip", lambda data: gzip.compress(data, 1)),
    "gzip-members": ("+gzip", in_parts(gzip.compress)),
    "zstd": ("+zstd", zstd),
}


class Layer:
    def __init__(self, plain, packing="gzip"):
        suffix, compress = PACKINGS[packing]
        self.blob = compress(plain)
        self.diff_id = digest(plain)
        self.descriptor = descriptor(LAYER_TYPE + suffix, self.blob)
        self.digest = self.descriptor["digest"]


def noise_layer(size, packing="gzip"):
    """One file that does not compress, and that no other layer has."""
    data = random.randbytes(size)
    layer = Layer(tar([entry("noise", data=data)]), packing)
    layer.data = data
    return layer


class Image:
    def __init__(self, *layers, architecture=cache.architecture()):
        self.layers = layers
        self.platform = {"architecture": architecture, "os": "linux"}
        self.config = json.dumps({**self.platform, "config": {}, "rootfs": {
            "type": "layers", "diff_ids": [layer.diff_id for layer in layers]}}).encode()
        self.id = digest(self.config)
        self.manifest = json.dumps({
            "schemaVersion": 2, "mediaType": MANIFEST_TYPE,
            "config": descriptor("application/vnd.oci.image.config.v1+json", self.config),
            "layers": [layer.descriptor for layer in layers]}).encode()
        self.digest = digest(self.manifest)


def small_image(**options):
    return Image(noise_layer(1000), **options)


@functools.cache
def base_layer():
    return Layer(gzip.decompress(busybox_layer()[1]))


def runnable(*layers):
    return Image(base_layer(), *layers)


def index_of(*images):
    return json.dumps({"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": [
        {**descriptor(MANIFEST_TYPE, image.manifest), "platform": image.platform}
        for image in images]}).encode()
