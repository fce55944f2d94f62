"""The downloader on a bad network: stragglers, throttling, outages, and many addresses."""
import itertools
import threading
import time
from collections import Counter
from contextlib import suppress

import pytest

from harness import LAB_ADDRESS
from harness.web import Server
from pulling.layers import MIB, Image, noise_layer
from pulling.origin import Origin
from pulling.runtime import Runtime


@pytest.fixture(scope="module")
def runtime(new_module_node):
    return Runtime(new_module_node("", gpuboot="present"))


def asked(origin, host, layer):
    return sum(seen.host == host and seen.path.endswith(layer.digest) for seen in origin.seen)


@pytest.mark.parametrize("bytes_a_second", [0, 160 << 10], ids=["silent", "trickling"])
def test_a_range_that_lags_is_asked_for_again(runtime, origin, bytes_a_second):
    layer, ended, count = noise_layer(13 * MIB, "plain"), threading.Event(), itertools.count()
    trickled = []

    def write(request, first, part):
        if first != 4 * MIB or next(count):
            return request.wfile.write(part)
        for at in range(0, len(part), bytes_a_second // 10 or len(part)):
            request.wfile.write(part[at:at + bytes_a_second // 10])
            if ended.wait(0.1 if bytes_a_second else 25):
                return
        trickled.append(first)
    origin.write_blob = write
    runtime.pull(origin.add(Image(layer)))
    ended.set()
    assert runtime.read(0, "noise") == layer.data and not trickled
    # What has come is kept.
    assert [first for first in origin.firsts(layer) if 4 * MIB < first < 8 * MIB] or not bytes_a_second


def test_a_registry_that_allows_four_downloads_refuses_few(runtime, origin):
    slots, refusals, active, most = threading.Semaphore(4), [], [], []

    def send_blob(request, name):
        if not slots.acquire(blocking=False):
            refusals.append(name)
            return request.reply(429)
        active.append(name)
        time.sleep(0.1)
        most.append(len(active))
        active.pop()
        slots.release()
        Origin.send_blob(origin, request, name)
    origin.send_blob = send_blob
    layers = [noise_layer(size * MIB, "plain") for size in (120, 40, 30, 10, 1, 1)]
    runtime.pull(origin.add(Image(*layers)))
    assert 0 < len(refusals) < 40
    assert 4 in most[-20:]
    runtime.empty()


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_signed_url_outlives_an_outage_of_the_storage(runtime, origin, from_the_start):
    layer, outage_ends = noise_layer(60 * MIB, "plain"), []

    def send_blob(request, name):
        if name == layer.digest and (from_the_start or not request.headers["Range"].startswith("bytes=0-")):
            outage_ends.append(time.monotonic() + 3)
            if time.monotonic() < outage_ends[0]:
                return request.reply(503, "SlowDown")
        Origin.send_blob(origin, request, name)
    origin.send_blob, origin.redirects = send_blob, True
    assert "again" not in runtime.pull(origin.add(Image(layer)))
    assert asked(origin, origin.host, layer) <= 2
    assert asked(origin, f"storage.{origin.host}", layer) < 16 + 30
    runtime.empty()


def test_a_mirror_that_is_down_is_left_and_not_waited_for(lab, runtime, origin):
    """Its refusals are held until several have come, which they cannot if it is given one connection."""
    together, met = threading.Barrier(3), []

    def refuse(request):
        if "Range" in request.headers:
            with suppress(threading.BrokenBarrierError):
                met.append(together.wait(1))
        request.reply(502)
    lab.web.route(f"mirror.{origin.host}", refuse)
    runtime.node.write(f"/srv/hosts/{origin.host}/hosts.toml", f'[host."https://mirror.{origin.host}"]')
    runtime.pull("--hosts-dir=/srv/hosts", origin.add(Image(*(noise_layer(10) for _ in range(6)))))
    assert len(met) >= 9


def test_connections_are_spread_over_a_hosts_addresses(lab, runtime, origin):
    addresses, used = [f"{LAB_ADDRESS.rpartition('.')[0]}.{last}" for last in (251, 252)], Counter()

    def answer(request):
        used[request.connection.getsockname()[0]] += 1
        request.close_connection = True
        origin.answer(request)
    for address in addresses:
        lab.network.ip(f"address replace {address}/24 dev lab")
        lab.network.serve(lambda: Server(8430, answer, address=address))
    node = runtime.node
    node.write("/etc/host.conf", "multi on\n")
    lines = "".join(f"{each} spread.example\n" for each in addresses)
    node.write("/etc/hosts", node.read("/etc/hosts") + lines)
    node.write(f"/srv/hosts/{origin.host}/hosts.toml", 'server = "http://spread.example:8430"')
    runtime.pull("--hosts-dir=/srv/hosts", origin.add(Image(*(noise_layer(10) for _ in range(30)))))
    assert set(used) == set(addresses)
    runtime.empty()
