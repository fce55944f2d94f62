"""curl as the kubelet's stand-in, for single calls to an image service."""
import struct
import subprocess
from collections import namedtuple
from urllib.parse import unquote

CONTAINERD = "/run/containerd/containerd.sock"
SERVICE = "/run/gpuboot-images/images.sock"

Answer = namedtuple("Answer", "status message body")


def field(number, value):
    """One length-delimited field of a protobuf message."""
    def varint(rest):
        return bytes([rest]) if rest < 128 else bytes([rest & 127 | 128]) + varint(rest >> 7)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def image_request(name):
    return field(1, field(1, name))


def pull_request(name, login=None):
    user, _, password = (login or "").partition(":")
    return image_request(name) + (field(2, field(1, user) + field(2, password)) if login else b"")


def curl_call(socket, method, request):
    """Gives its arguments, and its input."""
    return ["curl", "--silent", "--http2-prior-knowledge", "--unix-socket", socket,
            "--header", "content-type: application/grpc", "--dump-header", "/dev/stderr",
            "--data-binary", "@-", f"http://localhost/runtime.v1.ImageService/{method}"
            ], struct.pack("!BI", 0, len(request)) + request


def start_call(node, socket, method, request, options=()):
    argv, message = curl_call(socket, method, request)
    process = node.start([*argv, *options], text=False, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                         stderr=subprocess.PIPE)
    process.stdin.write(message)
    process.stdin.close()
    process.stdin = None
    return process


def finish_call(process):
    """The status is None if the server has given none."""
    body, text = process.communicate(timeout=120)
    headers = dict(line.split(": ", 1) for line in text.decode().splitlines() if ": " in line)
    status = headers.get("grpc-status")
    return Answer(status and int(status), unquote(headers.get("grpc-message", "")), body[5:])


def call(node, socket, method, request):
    return finish_call(start_call(node, socket, method, request))
