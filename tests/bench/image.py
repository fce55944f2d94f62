"""The benchmarks' image: the shape of a CUDA image with Python in it, made up from a seed."""
import hashlib
import io
import json
import random
import subprocess
import tarfile

from harness import cache
from harness.images import MANIFEST_TYPE, busybox_layer, descriptor, digest

MB = 1_000_000
# Each layer's folder, unpacked size and number of files.
SHAPE = [("usr/base", 80 * MB, 3850), ("usr/cuda", 882 * MB, 14), ("usr/cudnn", 415 * MB, 7),
         ("usr/tensorrt", 381 * MB, 4), ("usr/python", 317 * MB, 8370)]
FILES_A_FOLDER = 10
# For the tag "small", which packs to 2 MB.
SMALL = ("usr/small", 3 * MB, 100)
# The tags "app-0" and up have a first layer of their own, and so share no snapshot.
APP_COUNT = 20
# Machine code, bytes that hardly compress, and bytes that do not. The mix is set to compress 1.5
# to 1, and to take about 1.5 CPU seconds a gigabyte to inflate.
MIX = {"code": 43, "skewed": 24, "random": 33}
PIECE = 1 << 16
SKEW = bytes(value % 150 for value in range(256))


class Hashed:
    """Hashes and counts what it passes on."""

    def __init__(self, output):
        self.output, self.hash, self.size = output, hashlib.sha256(), 0

    def write(self, data):
        self.hash.update(data)
        self.size += len(data)
        self.output.write(data)


def content(chance, code, size):
    pieces = []
    for length in [PIECE] * (size // PIECE) + [size % PIECE]:
        start = chance.randrange(len(code) - PIECE)
        kind, = chance.choices(list(MIX), MIX.values())
        piece = code[start:start + length] if kind == "code" else chance.randbytes(length)
        pieces.append(piece.translate(SKEW) if kind == "skewed" else piece)
    return b"".join(pieces)


def member(name, data=b"", kind=tarfile.REGTYPE):
    info = tarfile.TarInfo(name)
    info.size, info.type, info.mode = len(data), kind, 0o755
    return info, io.BytesIO(data)


def made_up_files(folder, size, count, code):
    chance = random.Random(folder)
    weights = [chance.lognormvariate(0, 1.8 if count > 100 else 1) for _ in range(count)]
    scale = size / sum(weights)
    for index, weight in enumerate(weights):
        parent = f"{folder}/part{index // FILES_A_FOLDER}"
        if index % FILES_A_FOLDER == 0:
            yield member(parent, kind=tarfile.DIRTYPE)
        yield member(f"{parent}/file{index}", content(chance, code, int(weight * scale)))


def busybox_files():
    archive = tarfile.open(fileobj=io.BytesIO(busybox_layer()[1]))
    return [(each, archive.extractfile(each) if each.isreg() else None) for each in archive]


def write_layer(folder, *groups):
    with open(folder / "partial", "w+b") as blob:
        with subprocess.Popen(["pigz", "-6n"], stdin=subprocess.PIPE, stdout=blob) as packer:
            plain = Hashed(packer.stdin)
            with tarfile.open(fileobj=plain, mode="w|", bufsize=1 << 16) as archive:
                for group in groups:
                    for info, data in group:
                        archive.addfile(info, data)
        assert packer.returncode == 0
        blob.seek(0)
        name = f"sha256:{hashlib.file_digest(blob, 'sha256').hexdigest()}"
    (folder / "partial").rename(folder / name)
    return {"digest": name, "size": (folder / name).stat().st_size, "unpacked": plain.size,
            "diff_id": f"sha256:{plain.hash.hexdigest()}"}


def write_manifest(folder, tag, layers):
    config = json.dumps({
        "architecture": cache.architecture(), "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "inf"]},
        "rootfs": {"type": "layers", "diff_ids": [each["diff_id"] for each in layers]}}).encode()
    manifest = json.dumps({
        "schemaVersion": 2, "mediaType": MANIFEST_TYPE,
        "config": descriptor("application/vnd.oci.image.config.v1+json", config),
        "layers": [{"mediaType": "application/vnd.oci.image.layer.v1.tar+gzip",
                    "digest": each["digest"], "size": each["size"]} for each in layers]}).encode()
    for name, data in ((digest(config), config), (digest(manifest), manifest), (tag, manifest)):
        (folder / name).write_bytes(data)


def build(folder):
    code = cache.kubernetes("kube-apiserver").read_bytes()
    layers = [write_layer(folder, made_up_files(*shape, code), busybox_files() if index == 0 else [])
              for index, shape in enumerate(SHAPE)]
    layers.append(write_layer(folder, [member("usr/base/part0/.wh.file0"),
                                       member("usr/base/part1/.wh..wh..opq")]))
    write_manifest(folder, "1x", layers)
    write_manifest(folder, "10x", layers * 10)
    write_manifest(folder, "small", [write_layer(folder, made_up_files(*SMALL, code))])
    for number in range(APP_COUNT):
        write_manifest(folder, f"app-{number}",
                       [write_layer(folder, [member(f"app-{number}")]), layers[0], layers[3]])
    (folder / "layers.json").write_text(json.dumps(layers))


def folder():
    """It holds each blob under its digest, and the manifests under their tags."""
    return cache.entry("bench-image", [SHAPE, MIX, SMALL, APP_COUNT], build)


def layers():
    return json.loads((folder() / "layers.json").read_text())
