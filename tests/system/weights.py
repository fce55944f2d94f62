"""Small models, and what the tests of `fetch` and of a node's models do to them."""
import itertools
import random

MIB = 1 << 20
RANGE = 16 * MIB
LARGE = random.Random(1).randbytes(2 * RANGE + 1234)
MODEL = {"config.json": b'{"layers": 2}', "empty": b"", "model.safetensors": LARGE,
         "tokenizer/a b+c%20é.txt": b"words", "original/twice.pth": LARGE[:2 * MIB]}
SMALL = {"config.json": b"{}", "weights.bin": LARGE[:3 * MIB]}


def upload(s3, files, prefix="llama/", **options):
    """Gives the bucket and the source."""
    bucket = s3.bucket()
    for path, content in files.items():
        bucket.put(prefix + path, content, **options)
    return bucket, f"s3://{bucket.name}/{prefix}"


def flip(name, times=None):
    """A `tamper` that flips one bit of the file's first range: so many times, or always."""
    count = itertools.count()

    def tamper(key, first, body):
        if key.endswith(name) and first == 0 and (times is None or next(count) < times):
            return bytes([body[0] ^ 1]) + body[1:]
        return body
    return tamper


def downloads(bucket):
    return {key.removeprefix("llama/") for method, key, _ in bucket.requests if method == "GET" and key}
