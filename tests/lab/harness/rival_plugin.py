"""Another vendor's device plugin, run inside a node: rival_plugin.py SOCKET-NAME RESOURCE ID...

Like NVIDIA's, it registers once, and again only when the kubelet makes a new socket.
"""
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

FOLDER = "/var/lib/kubelet/device-plugins"


def field(number, data):
    """A length-delimited protobuf field, of less than 128 bytes."""
    return bytes([number << 3 | 2, len(data)]) + data


def list_and_watch(request, context):
    yield b"".join(field(1, field(1, name.encode()) + field(2, b"Healthy"))
                   for name in sys.argv[3:])
    ended = threading.Event()
    context.add_callback(ended.set)
    ended.wait()


def start():
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler(
        "v1beta1.DevicePlugin", {
            "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
            "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
            "Allocate": grpc.unary_unary_rpc_method_handler(
                lambda *_: field(1, field(1, field(1, b"FROM") + field(2, b"rival"))))})])
    server.add_insecure_port(f"unix:{FOLDER}/{sys.argv[1]}")
    server.start()
    with grpc.insecure_channel(f"unix:{FOLDER}/kubelet.sock",
                               [("grpc.default_authority", "localhost")]) as channel:
        channel.unary_unary("/v1beta1.Registration/Register")(
            field(1, b"v1beta1") + field(2, sys.argv[1].encode()) + field(3, sys.argv[2].encode()),
            wait_for_ready=True, timeout=2)
    return server


def kubelet():
    try:
        return os.stat(f"{FOLDER}/kubelet.sock").st_ctime_ns
    except FileNotFoundError:
        return None


if __name__ == "__main__":
    registered_with = running = None
    while True:
        if kubelet() not in (None, registered_with):
            if running:
                running.stop(0).wait()
            registered_with, running = kubelet(), start()
        time.sleep(0.1)
