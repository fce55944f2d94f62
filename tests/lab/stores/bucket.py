"""A bucket in minio, and what S3 would tell of its objects that minio does not."""
import itertools
import re
import threading
from collections import namedtuple

from harness.aws import xml

from . import checksums
from .endpoints import REGION

# parts has each part's checksum by its first and last byte.
Stored = namedtuple("Stored", "etag size algorithm checksum_type checksum parts")


def spans(size, part_size):
    """Each part's first and last byte. What a list of sizes leaves over is one more part."""
    sizes = itertools.repeat(part_size) if isinstance(part_size, int) else [*part_size, size]
    first = 0
    for each in sizes:
        yield first, min(first + each, size) - 1
        first += each
        if first >= size:
            return


class Bucket:
    def __init__(self, minio, name):
        self.minio = minio
        self.name = name
        self.region = REGION
        # The method, the key ("" for a listing) and the range's first byte or None.
        self.requests = []
        # Called with the request and the key. Gives true if it has answered.
        self.meddle = None
        # Called with the key, the first byte and the body. Gives the body to send.
        self.tamper = None
        # Entries with Key, Size, ETag and StorageClass, for keys that S3 allows and minio refuses.
        self.extra_listing = []
        # The prefix under which the role may put objects, and the keys that it has put.
        self.writable = None
        self.uploads = []
        self.objects = {}
        # Held while minio and self.objects disagree.
        self.lock = threading.Lock()
        minio.call("PUT", name)

    def put(self, key, data, checksum="CRC64NVME", part_size=None, checksum_type=None):
        """Gives the ETag. As in S3, each part but the last must have 5 MiB or more."""
        path = f"{self.name}/{key}"
        with self.lock:
            if part_size:
                stored = self.put_parts(path, data, checksum, part_size, checksum_type)
            else:
                assert checksum_type != "COMPOSITE", "only a multipart upload has a composite checksum"
                headers, value = self.send_bytes(path, None, data, checksum)
                stored = Stored(headers["etag"], len(data), checksum, "FULL_OBJECT", value, {})
            self.objects[key] = stored
        return stored.etag

    def delete(self, key):
        with self.lock:
            self.minio.call("DELETE", f"{self.name}/{key}")
            self.objects.pop(key, None)

    def send_bytes(self, path, query, data, algorithm):
        value = algorithm and checksums.encoded(algorithm, data)
        headers = {checksums.header(algorithm): value} if algorithm else {}
        return self.minio.call("PUT", path, query, headers, data).headers, value

    def put_parts(self, path, data, algorithm, part_size, kind):
        kind = algorithm and (kind or ("FULL_OBJECT" if algorithm == "CRC64NVME" else "COMPOSITE"))
        assert (algorithm, kind) not in [
            ("CRC64NVME", "COMPOSITE"), ("SHA1", "FULL_OBJECT"), ("SHA256", "FULL_OBJECT")], "S3 refuses it"
        headers = {"x-amz-checksum-algorithm": algorithm, "x-amz-checksum-type": kind} if algorithm else {}
        begun = self.minio.call("POST", path, {"uploads": ""}, headers)
        upload = {"uploadId": re.search("<UploadId>(.*?)<", begun.body.decode())[1]}
        parts, listed = {}, []
        for number, (first, last) in enumerate(spans(len(data), part_size), 1):
            answered, value = self.send_bytes(path, {"partNumber": number, **upload},
                                              data[first:last + 1], algorithm)
            parts[first, last] = value
            listed.append({"PartNumber": number, "ETag": answered["etag"],
                           **({f"Checksum{algorithm}": value} if algorithm else {})})
        headers.pop("x-amz-checksum-algorithm", None)
        if kind == "FULL_OBJECT":
            headers[checksums.header(algorithm)] = checksums.encoded(algorithm, data)
        self.minio.call("POST", path, upload, headers,
                        xml("CompleteMultipartUpload", {"Part": listed}).encode())
        kept = self.minio.call("HEAD", path, headers={"x-amz-checksum-mode": "ENABLED"}).headers
        return Stored(kept["etag"], len(data), algorithm, kind,
                      algorithm and kept[checksums.header(algorithm)], parts)
