"""Run inside a node: prints each pod's device IDs as JSON, from the kubelet's pod-resources API."""
import json

import grpc


def fields(data, wanted):
    """The values of one length-delimited protobuf field."""
    stream = iter(data)

    def number(first):
        return first if first < 128 else first - 128 + (number(next(stream)) << 7)
    for key in stream:
        value = number(next(stream))
        if key & 7 == 2:
            value = bytes(next(stream) for _ in range(value))
        if key >> 3 == wanted:
            yield value


if __name__ == "__main__":
    with grpc.insecure_channel("unix:/var/lib/kubelet/pod-resources/kubelet.sock",
                               [("grpc.default_authority", "localhost")]) as channel:
        listed = channel.unary_unary("/v1.PodResourcesLister/List")(b"")
        free = channel.unary_unary("/v1.PodResourcesLister/GetAllocatableResources")(b"")
    print(json.dumps({
        "pods": {next(fields(pod, 1)).decode(): [
            each.decode() for container in fields(pod, 3) for devices in fields(container, 2)
            for each in fields(devices, 2)] for pod in fields(listed, 1)},
        "allocatable": [each.decode() for devices in fields(free, 1) for each in fields(devices, 2)]}))
