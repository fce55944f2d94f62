"""Another DRA driver of NVIDIA's GPUs, as far as its registration. It runs inside a node."""
from concurrent.futures import ThreadPoolExecutor

import grpc

from rival_plugin import field

INFO = field(1, b"DRAPlugin") + field(2, b"gpu.nvidia.com") + field(4, b"v1.DRAPlugin")

server = grpc.server(ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler(
    "pluginregistration.Registration", {
        "GetInfo": grpc.unary_unary_rpc_method_handler(lambda *_: INFO),
        "NotifyRegistrationStatus": grpc.unary_unary_rpc_method_handler(lambda *_: b"")})])
server.add_insecure_port("unix:/var/lib/kubelet/plugins_registry/gpu.nvidia.com-reg.sock")
server.start()
server.wait_for_termination()
