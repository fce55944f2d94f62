"""Seeded random stacks of layers. The names are few, so that the layers meet often."""
import posixpath
import random
import struct
import tarfile

from .layers import PACKINGS, Image, Layer, entry, tar

FOLDERS = ["etc", "usr", "tmp", "d" * 120, "cafe\u0301", "caf\u00e9"]
FILES = ["a", "b", "lib.so", "f" * 200, "\u65e5\u672c", "latin-\udce9", "with blank"]
MODES = [0o644, 0o755, 0o600, 0o000, 0o4755, 0o2755, 0o2775, 0o1777, 0o6711]
NET_RAW = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0).decode()
KINDS = {"file": 8, "folder": 5, "symlink": 2, "hard link": 2, "whiteout": 2, "opaque": 1,
         "device": 1, "through link": 2}


class LayerMaker:
    def __init__(self, chance, is_base):
        self.chance = chance
        self.is_base = is_base
        self.form = chance.choice([tarfile.PAX_FORMAT, tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
        self.entries = []
        self.linkable = []
        self.names = set()

    def folder(self, least=0):
        return "/".join(self.chance.choices(FOLDERS, [5, 5, 3, 1, 1, 1],
                                            k=self.chance.randint(least, 3)))

    def file(self):
        return posixpath.join(self.folder(), self.chance.choice(FILES))

    def add(self, name, kind=tarfile.REGTYPE, **fields):
        pick = self.chance.choice
        xattrs = dict(self.chance.sample([
            ("user.note", pick(["one", "two\nlines", "\0\1"])), ("user.other", "x"),
            ("trusted.overlay.opaque", "y"), ("security.capability", NET_RAW)], pick([0, 0, 1, 2])))
        self.names.add(name)
        self.entries.append(entry(
            pick(["", "", "./", "/", "../", "x/../"]) + name, kind, xattrs=xattrs, mode=pick(MODES),
            uid=pick([0, 0, 1000, 3_000_000]), gid=pick([0, 0, 50]),
            mtime=pick([0, 1_500_000_000, 1_600_000_000.25, -5]), **fields))

    def add_any(self):
        chance = self.chance
        kind, = chance.choices(list(KINDS), KINDS.values())
        name = self.file()
        folder, base = posixpath.split(name)
        if kind == "file":
            size = chance.choice([0, 1, 511, 512, 5000, 5000, 300_000])
            self.add(name, data=chance.randbytes(size // 2).ljust(size))
            self.linkable.append(name)
        elif kind == "folder":
            self.add(self.folder() or ".", tarfile.DIRTYPE)
        elif kind == "symlink":
            self.add(name, tarfile.SYMTYPE, linkname=chance.choice(["", "/", "../"]) + self.file())
            self.linkable.append(name)
        elif kind == "hard link" and set(self.linkable) - {name}:
            self.add(name, tarfile.LNKTYPE,
                     linkname=chance.choice(sorted(set(self.linkable) - {name})))
        elif kind == "whiteout" and name not in self.names:
            self.names.add(name)
            self.add(posixpath.join(folder, f".wh.{base}"))
        elif kind == "opaque" and not self.is_base:
            self.add(posixpath.join(folder, ".wh..wh..opq"))
        elif kind == "device":
            self.add(name, chance.choice([tarfile.FIFOTYPE, tarfile.CHRTYPE]), devmajor=1, devminor=3)
        elif kind == "through link":
            link = posixpath.join(folder, f"link{len(self.entries)}")
            self.add(link, tarfile.SYMTYPE,
                     linkname=chance.choice(["/", "./", "../", "../" * 20]) + self.folder(1))
            self.add(f"{link}/{self.folder()}/through{len(self.entries)}", data=b"through a link")


def random_image(seed):
    chance = random.Random(seed)
    layers = []
    for index in range(chance.randint(2, 5)):
        maker = LayerMaker(chance, is_base=index == 0)
        maker.add(f"seed-{seed}-{index}")
        for _ in range(chance.randint(0, 30)):
            maker.add_any()
        layers.append(Layer(tar(maker.entries, maker.form), chance.choice(list(PACKINGS))))
    return Image(*layers)
