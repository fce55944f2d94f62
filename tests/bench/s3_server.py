"""Serves the benchmarks' models as S3 does, by path and over TLS. It checks no signature.

Run as a program: s3_server.py FOLDER ADDRESS PORT BYTES_PER_SECOND TROUBLE CERTIFICATE
Each line on its input begins a new run, and is answered with the last one's figures in JSON.
"""
import bisect
import itertools
import json
import mmap
import socket
import sys
import time
from collections import namedtuple
from pathlib import Path
from urllib.parse import parse_qsl, quote_plus, unquote
from xml.sax.saxutils import escape

import paced

BUCKET = "models"
CATALOGUE = "catalogue.json"
PAGE = 1000
MODIFIED = time.gmtime(1_750_000_000)
# By the order in which a run's connections arrive. The first comes so early that every client meets it.
STRAGGLER_PERIOD, FIRST_STRAGGLER = 20, 8
STRAGGLER_RATE = 1_250_000

Object = namedtuple("Object", "file offset size etag checksum")


def read_catalogue(folder):
    return {key: Object(*fields) for key, fields in json.loads((folder / CATALOGUE).read_text()).items()}


def elements(**fields):
    return "".join(f"<{tag}>{escape(str(text))}</{tag}>" for tag, text in fields.items() if text is not None)


def entries(keys, prefix, delimiter, after):
    """Yields each key or common prefix of a listing, and whether it is a common prefix."""
    previous = after
    for index in range(max(bisect.bisect_left(keys, prefix), bisect.bisect_right(keys, after)), len(keys)):
        key = keys[index]
        if not key.startswith(prefix):
            return
        end = key.find(delimiter, len(prefix)) if delimiter else -1
        name = key if end < 0 else key[:end + len(delimiter)]
        if name != previous:
            yield name, end >= 0
        previous = name


class Handler(paced.Handler):
    def setup(self):
        super().setup()
        if self.client_address in self.server.stragglers:
            self.pace(STRAGGLER_RATE)

    def do_GET(self):
        path, _, query = self.path.partition("?")
        bucket, _, key = unquote(path)[1:].partition("/")
        if bucket != BUCKET:
            self.refuse(404, "NoSuchBucket")
        elif not key:
            self.send_listing(dict(parse_qsl(query)))
        elif key in self.server.objects:
            self.send_object(self.server.objects[key])
        else:
            self.refuse(404, "NoSuchKey")

    do_HEAD = do_GET

    def send_xml(self, status, text):
        data = f'<?xml version="1.0" encoding="UTF-8"?>\n{text}'.encode()
        if self.begin(status, len(data), {"Content-Type": "application/xml"}):
            self.wfile.write(data)

    def refuse(self, status, code):
        self.send_xml(status, f"<Error>{elements(Code=code, Message=self.responses[status][0])}</Error>")

    def send_listing(self, query):
        def encode(text):
            return quote_plus(text, "/") if text and query.get("encoding-type") == "url" else text

        def describe(name, is_prefix):
            if is_prefix:
                return f"<CommonPrefixes>{elements(Prefix=encode(name))}</CommonPrefixes>"
            each = self.server.objects[name]
            return "<Contents>{}</Contents>".format(elements(
                Key=encode(name), LastModified=time.strftime("%Y-%m-%dT%H:%M:%S.000Z", MODIFIED),
                ETag=each.etag, ChecksumAlgorithm="CRC64NVME", ChecksumType="FULL_OBJECT", Size=each.size,
                StorageClass="STANDARD"))
        prefix, delimiter = query.get("prefix", ""), query.get("delimiter")
        token = query.get("continuation-token")
        after = bytes.fromhex(token).decode() if token else query.get("start-after", "")
        limit = min(int(query.get("max-keys", PAGE)), PAGE)
        listing = entries(self.server.keys, prefix, delimiter, after)
        page = list(itertools.islice(listing, limit))
        has_more = bool(page and next(listing, None))
        head = elements(
            Name=BUCKET, Prefix=encode(prefix), Delimiter=encode(delimiter), ContinuationToken=token,
            NextContinuationToken=page[-1][0].encode().hex() if has_more else None, KeyCount=len(page),
            MaxKeys=limit, EncodingType=query.get("encoding-type"), IsTruncated=str(has_more).lower())
        self.send_xml(200, '<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
                           f'{head}{"".join(itertools.starmap(describe, page))}</ListBucketResult>')

    def send_object(self, each):
        first, last, headers = self.wanted_part(each.size)
        length, status = last + 1 - first, 206 if headers else 200
        if self.headers.get("If-Match", each.etag) != each.etag:
            return self.refuse(412, "PreconditionFailed")
        if length <= 0:
            return self.refuse(416, "InvalidRange")
        headers.update({"ETag": each.etag, "Accept-Ranges": "bytes", "Content-Type": "binary/octet-stream",
                        "Last-Modified": time.strftime("%a, %d %b %Y %H:%M:%S GMT", MODIFIED)})
        if length == each.size and self.headers["x-amz-checksum-mode"] == "ENABLED":
            headers.update({"x-amz-checksum-crc64nvme": each.checksum, "x-amz-checksum-type": "FULL_OBJECT"})
        if self.begin(status, length, headers):
            if self.client_address in self.server.stragglers:
                self.server.slow_replies.append(length)
            self.send_body(self.server.files[each.file][each.offset + first:][:length])

    def send_body(self, data):
        """Corked, since TLS writes 16 kB at a time and each packet costs both ends CPU time."""
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, True)
        self.request.sendall(data)
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, False)


def mapped(path):
    """Read in now, so that no contender waits for the server's disk."""
    with open(path, "rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED | mmap.MAP_POPULATE, mmap.PROT_READ))


class Server(paced.Server):
    def __init__(self, folder, *settings):
        super().__init__(Handler, *settings)
        self.objects = read_catalogue(folder)
        self.keys = sorted(self.objects)
        self.files = {name: mapped(folder / name) for name in {each.file for each in self.objects.values()}}
        self.begin_run()

    def begin_run(self):
        self.connections, self.stragglers, self.slow_replies = 0, set(), []
        self.cpu_before = time.process_time()

    def process_request(self, request, client_address):
        self.connections += 1
        if self.trouble == "stragglers" and self.connections % STRAGGLER_PERIOD == FIRST_STRAGGLER:
            self.stragglers.add(client_address)
        else:
            self.stragglers.discard(client_address)
        super().process_request(request, client_address)

    def figures(self):
        """What was asked of the stragglers shows whether a client escaped them by chance."""
        slow = {"Asked of stragglers, MB": sum(self.slow_replies) / 1e6}
        return {"Server's CPU, s": time.process_time() - self.cpu_before, "Connections": self.connections,
                **(slow if self.trouble == "stragglers" else {})}


def main(folder, *settings):
    server = Server(Path(folder), *settings)
    server.start()
    for _ in sys.stdin:
        figures = server.figures()
        server.begin_run()
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
