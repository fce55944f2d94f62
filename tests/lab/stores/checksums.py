"""S3's checksums. The CRCs are those of AWS's own library."""
import base64
import ctypes
import functools
import hashlib

from . import programs

CRC_TYPES = {"CRC64NVME": ctypes.c_uint64, "CRC32": ctypes.c_uint32, "CRC32C": ctypes.c_uint32}


@functools.cache
def crc_function(algorithm):
    folder = programs.minio()
    # The second needs the first, and would not look for it in this folder.
    ctypes.CDLL(folder / "libaws-c-common.so")
    function = ctypes.CDLL(folder / "libaws-checksums.so")[f"aws_checksums_{algorithm.lower()}_ex"]
    function.restype = CRC_TYPES[algorithm]
    function.argtypes = [ctypes.c_char_p, ctypes.c_size_t, function.restype]
    return function


def encoded(algorithm, data):
    """As in a header."""
    if algorithm in CRC_TYPES:
        crc = crc_function(algorithm)(bytes(data), len(data), 0)
        digest = crc.to_bytes(ctypes.sizeof(CRC_TYPES[algorithm]), "big")
    else:
        digest = hashlib.new(algorithm, data).digest()
    return base64.b64encode(digest).decode()


def header(algorithm):
    return f"x-amz-checksum-{algorithm.lower()}"
