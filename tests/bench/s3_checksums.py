"""Gives objects the ETag and the CRC-64/NVME that S3 would, by AWS's own library.

Run as a program by the AWS CLI's Python: s3_checksums.py FOLDER
It reads a JSON list of [file, offset, size], and prints one of [ETag, checksum].
"""
import base64
import hashlib
import json
import sys
from pathlib import Path

from awscrt.checksums import crc64nvme

# As the AWS CLI uploads.
PART_SIZE = 8 << 20


def describe(path, offset, size):
    crc, digests = 0, []
    with open(path, "rb") as file:
        file.seek(offset)
        for at in range(0, size, PART_SIZE):
            part = file.read(min(PART_SIZE, size - at))
            crc = crc64nvme(part, crc)
            digests.append(hashlib.md5(part).digest())
    tag = (digests[0].hex() if len(digests) == 1
           else f"{hashlib.md5(b''.join(digests)).hexdigest()}-{len(digests)}")
    return f'"{tag}"', base64.b64encode(crc.to_bytes(8, "big")).decode()


if __name__ == "__main__":
    json.dump([describe(Path(sys.argv[1], name), *place) for name, *place in json.load(sys.stdin)],
              sys.stdout)
