"""A proxy snapshotter in SOCI's place, which passes the kubelet's image calls on as that does.

SOCI fetches a layer itself when containerd names its image, which for localhost/... cannot work.
Every other snapshot is an ordinary one.
"""
import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc

SNAPSHOTS = "/containerd.services.snapshots.v1.Snapshots/"
NAMES_A_LOCAL_IMAGE = re.compile(rb"containerd\.io/snapshot/cri\.image-ref\x12.localhost/", re.S)
# Field 1 of each request is the snapshotter's name, and in protobuf the last value counts.
AS_OVERLAYFS = b"\x0a\x09overlayfs"
STORE_HEADERS = [("containerd-namespace", "soci"), ("containerd-lease", "all")]


def pass_on(method, request, context):
    is_snapshot = method.startswith(SNAPSHOTS)
    if method == f"{SNAPSHOTS}Prepare" and NAMES_A_LOCAL_IMAGE.search(request):
        context.abort(grpc.StatusCode.UNKNOWN, "cannot fetch the layer from localhost: connection refused")
    path = "/run/soci-store/socket" if is_snapshot else "/run/containerd/containerd.sock"
    with grpc.insecure_channel(f"unix://{path}", [("grpc.default_authority", "localhost")]) as channel:
        try:
            yield from channel.unary_stream(method)(
                request + AS_OVERLAYFS if is_snapshot else request,
                metadata=STORE_HEADERS if is_snapshot else None)
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())


class EveryMethod(grpc.GenericRpcHandler):
    def service(self, details):
        return grpc.unary_stream_rpc_method_handler(
            lambda request, context: pass_on(details.method, request, context))


server = grpc.server(ThreadPoolExecutor(8), [EveryMethod()])
server.add_insecure_port("unix:///run/soci-snapshotter-grpc/soci-snapshotter-grpc.sock")
server.start()
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
server.wait_for_termination()
