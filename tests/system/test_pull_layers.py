"""gpuboot's unpacking against containerd's own, and what it leaves when it cannot finish."""
import os
import random
import re
import signal
import subprocess
import tarfile
import time

import pytest

from harness import wait_until
from harness.images import descriptor
from pulling.layers import MIB, Image, Layer, entry, noise_layer, small_image, tar
from pulling.runtime import CRI, FALLBACK, Runtime, tree
from pulling.stacks import random_image

DIR, LINK, HARD_LINK = tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


@pytest.fixture(scope="module", params=["1.7", "2"])
def runtime(request, new_module_node):
    return Runtime(new_module_node("", gpuboot="present", containerd=request.param))


def stack(*layers):
    unique = entry(f"unique-{random.random()}")
    return Image(*(Layer(tar([unique, *entries])) for entries in layers))


def unpack_both_ways(runtime, origin, image):
    """Insists on the same verdict and the same layers. Says whether gpuboot did the work."""
    name = origin.add(image)
    known = set(runtime.folders())
    log = runtime.pull(name, status=None, natively=None)
    ours = [tree(folder / "fs") for folder in runtime.folders() if runtime.printed
            and folder not in known]
    known = set(runtime.folders())
    reference = runtime.node.run(["ctr", "-n", "reference", "images", "pull", name], check=False)
    assert (reference.returncode == 0) == bool(runtime.printed), log + reference.stderr
    if reference.returncode == 0 and FALLBACK not in log:
        theirs = [tree(folder / "fs") for folder in runtime.folders() if folder not in known]
        assert len(ours) == len(theirs) == len(image.layers)
        for our_layer, their_layer in zip(ours, theirs):
            assert our_layer == their_layer
    return FALLBACK not in log


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 400), marks=pytest.mark.slow)],
                         ids=["few", "many"])
def test_random_stacks_give_containerds_tree(runtime, origin, seeds):
    for seed in seeds:
        print("seed", seed)
        assert unpack_both_ways(runtime, origin, random_image(seed))


def sparse_layer(tmp_path):
    with open(tmp_path / "holes", "wb") as file:
        file.seek(MIB)
        file.write(b"middle")
        file.truncate(3 * MIB)
    return Layer(subprocess.check_output(
        ["tar", "--create", "--sparse", "--format=pax", "--mtime=@5", "-C", tmp_path, "holes"]))


def test_rare_layers_give_containerds_tree(runtime, origin, tmp_path):
    repeated = Layer(tar([entry("again", data=b"x")]))
    images = [
        Image(noise_layer(10), Layer(b""), Layer(bytes(1024)), repeated, repeated),
        Image(sparse_layer(tmp_path)),
        stack([entry("gone"), entry(".wh.gone"), entry("d", DIR), entry("d/.wh..wh..opq")]),
        stack([entry("real", DIR, mode=0o700), entry("lib", LINK, linkname="real")],
              [entry("lib/foo")], [entry(".wh.real")], [entry("real/x"), entry(".wh..wh..opq")]),
        stack([entry("a", DIR, mode=0o2770, gid=7)],
              [entry("a/b/c"), entry("a"), entry("a", DIR), entry("a/d/e", xattrs={"user.none": ""})]),
    ]
    for image in images:
        assert unpack_both_ways(runtime, origin, image)


def with_records(name, kind=tarfile.REGTYPE, **records):
    member, data = entry(name, kind, mode=0o640)
    member.pax_headers = {key.replace("_", "."): value for key, value in records.items()}
    return member, data


def test_records_that_containerd_ignores_change_nothing(runtime, origin):
    acl = "user::rwx,user:7:rwx,group::rwx,mask::rwx,other::rwx"
    assert unpack_both_ways(runtime, origin, stack([
        with_records("acl", SCHILY_acl_access=acl), with_records("folder", DIR, SCHILY_acl_default=acl),
        with_records("attribute", **{"LIBARCHIVE.xattr.user.a": "eA", "SCHILY.xattr.user.b": "y"}),
        with_records("label", RHT_security_selinux="x"), with_records("holes", SCHILY_realsize="9"),
        with_records("device", tarfile.CHRTYPE, SCHILY_devmajor="9"),
        with_records("empty", uid="", path="")]))


def raw_entry(name, kind, size=0, data=b"", **fields):
    member, _ = entry(name, tarfile.REGTYPE, **fields)
    member.type, member.size = kind, size
    return member.tobuf(tarfile.GNU_FORMAT) + data + bytes(-len(data) % 512)


def pax(*records):
    text = b"".join(b"%03d %s\n" % (len(record) + 5, record) for record in records)
    return raw_entry("pax", b"x", len(text), text)


def odd_streams():
    plain, hidden = raw_entry("plain", b"0"), raw_entry("hidden", b"0")
    return [
        raw_entry("d/", b"0"), raw_entry("d/", b"0", 512, hidden), pax(b"path=d/") + plain,
        raw_entry("folder", b"5", 512, hidden), raw_entry("link", b"2", 512, hidden, linkname="x"),
        plain + raw_entry("twin", b"1", 512, hidden, linkname="plain"), raw_entry("contiguous", b"7"),
        plain + pax(b"linkpath=plain") + raw_entry("twin", b"0"), pax(b"uid=1") + pax(b"gid=2") + plain,
        pax(b"path=first") + raw_entry("long", b"L", 7, b"second\0") + plain, pax(b"mtime=-0.5") + plain,
        pax(b"SCHILY.xattr.user.a=1", b"SCHILY.xattr.user.a=2") + plain, pax(b"uid=12x") + plain,
        pax(b"path=a\0b") + plain, pax(b"GNU.sparse.name=other") + plain,
        pax(b"path=other", b"path=") + plain, pax(b"uid=5", b"uid=") + plain,
        raw_entry("global", b"g", 13, b"13 uid=12345\n") + plain, plain + bytes(512) + hidden]


def test_a_header_that_go_reads_otherwise_gives_the_same_tree_or_the_cri(runtime, origin):
    for number, stream in enumerate(odd_streams()):
        print("stream", number)
        unique = raw_entry(f"unique-{random.random()}", b"0")
        unpack_both_ways(runtime, origin, Image(Layer(unique + stream + bytes(1024))))


def test_a_tiny_image_has_no_rate_and_a_bad_layer_no_word_of_routes(runtime, origin):
    assert re.search(r"is present after [\d.]+ s\n", runtime.pull(origin.add(small_image())))
    layer = noise_layer(1000)
    layer.blob += bytes(512)
    layer.descriptor = descriptor(layer.descriptor["mediaType"], layer.blob)
    layer.digest = layer.descriptor["digest"]
    log = runtime.pull(origin.add(Image(layer)), status=1, natively=False)
    assert "build the image again" in log and "route" not in log


def test_a_layer_that_containerd_refuses_is_refused(runtime, origin):
    image = stack([entry("below")], [entry("link", HARD_LINK, linkname="below")])
    assert not unpack_both_ways(runtime, origin, image)
    assert runtime.printed == ""


def test_no_entry_writes_outside_its_layer(runtime, origin):
    runtime.node.write("/srv/outside/file", "untouched")
    before = tree(runtime.node.path("/srv/outside"))
    up = "../" * 12
    assert unpack_both_ways(runtime, origin, stack([], [
        entry(f"{up}srv/outside/by-dots"), entry("/srv/outside/by-root"),
        entry("absolute", LINK, linkname="/srv/outside"), entry("absolute/by-link"),
        entry("relative", LINK, linkname=f"{up}srv/outside"), entry("relative/.wh.file"),
        entry("relative/.wh..wh..opq"),
        entry("last", LINK, linkname="/srv/outside/file"),
        entry("twin", HARD_LINK, linkname="last", mode=0o777, uid=9), entry("last", data=b"new"),
        entry("folder", LINK, linkname="/srv/outside"), entry("folder", DIR, mode=0o777)]))
    for hostile in ([entry("x", HARD_LINK, linkname=f"{up}srv/outside/file", mode=0o777)],
                    [entry(".wh...")]):
        name = origin.add(stack(hostile))
        runtime.pull(name, status=1, natively=False)
    assert tree(runtime.node.path("/srv/outside")) == before


def test_the_image_is_pinned_named_thrice_and_outlasts_collection(runtime, origin):
    runtime.empty()
    image = Image(noise_layer(9 * MIB), noise_layer(5 * MIB, "zstd"))
    name = origin.add(image)
    runtime.pull(name)
    assert runtime.printed == f"{name} {image.id}\n"
    assert set(runtime.node.images()) == {name, image.id, f"{origin.host}/team/app@{image.digest}"}
    assert "io.cri-containerd.pinned=pinned" in runtime.labels(name)
    assert not {each.digest for each in image.layers} & set(runtime.ctr("content", "list").split())
    runtime.assert_tidy()

    runtime.node.run("systemctl restart containerd && ctr -n k8s.io leases create --id spare && "
                     "ctr -n k8s.io leases delete --sync spare")
    assert [runtime.read(1, "noise"), runtime.read(0, "noise")] == [
        layer.data for layer in image.layers]
    runtime.empty()


def test_present_and_shared_layers_are_fetched_once(runtime, origin):
    base, middle = noise_layer(6 * MIB), noise_layer(6 * MIB)
    tops = [noise_layer(1000) for _ in range(3)]
    runtime.pull(origin.add(Image(base)))
    names = [origin.add(Image(base, middle, top)) for top in tops]
    runtime.pull(*names)
    runtime.pull(*names)
    for layer in (base, middle, *tops):
        assert origin.bytes_sent(layer) == len(layer.blob)


def test_an_image_takes_over_a_shared_layer_from_one_that_fails(runtime, origin):
    base, lost = noise_layer(MIB), noise_layer(1000)
    doomed, sound = origin.add(Image(base, lost)), origin.add(Image(base, noise_layer(1000)))
    del origin.blobs[lost.digest]
    runtime.pull(doomed, sound, status=1)
    assert runtime.printed.split()[0] == sound


@pytest.mark.parametrize("flaw", ["blob", "content", "length", "diff ID", "config", "manifest"])
def test_a_wrong_digest_leaves_nothing(runtime, origin, flaw):
    runtime.empty()
    layer = noise_layer(5 * MIB, "plain" if flaw == "content" else "gzip")
    if flaw == "diff ID":
        layer.diff_id = "sha256:" + "0" * 64
    image = Image(noise_layer(1000), layer)
    name = origin.add(image)
    if flaw == "blob":
        origin.blobs[layer.digest] = layer.blob[:100] + bytes(50) + layer.blob[150:]
    elif flaw == "content":
        origin.blobs[layer.digest] = layer.blob.replace(layer.data[MIB:MIB + 8], bytes(8))
    elif flaw == "length":
        origin.blobs[layer.digest] = layer.blob[:-1]
    elif flaw == "config":
        origin.blobs[image.id] = image.config.replace(b"linux", b"minix")
    elif flaw == "manifest":
        origin.manifests[image.digest] = small_image().manifest
        name = f"{origin.host}/team/app@{image.digest}"
    assert "push the image again" in runtime.pull(name, status=1, natively=None)
    # A stream that does not decode is left to containerd, which collects its leftovers later.
    assert runtime.node.images() == [] and (flaw == "blob" or runtime.snapshot_kinds() == [])
    runtime.assert_tidy()


def many_layers():
    return Image(*(noise_layer(size) for size in (1000, 6 * MIB, 1000, 2 * MIB, 1000)))


@pytest.mark.parametrize("kills", [6, pytest.param(100, marks=pytest.mark.slow)])
def test_the_next_run_recovers_from_sigkill_at_any_point(runtime, origin, kills):
    image = many_layers()
    name = origin.add(image)
    start = time.monotonic()
    runtime.pull(name)
    duration = time.monotonic() - start
    for step in range(kills):
        runtime.empty()
        process, handle = runtime.start_pull(name)
        time.sleep(duration * step / kills)
        if process.poll() is None:
            try:
                signal.pidfd_send_signal(handle, signal.SIGKILL)
            except ProcessLookupError:
                pass
        process.communicate()
        os.close(handle)
        if name in runtime.node.images():
            assert runtime.snapshot_kinds() == ["Committed"] * len(image.layers)
        runtime.pull(name)
        runtime.assert_tidy()
        assert [runtime.read(index, "noise") for index in range(len(image.layers))] == [
            layer.data for layer in reversed(image.layers)]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_a_pull_that_is_cut_short_is_cleared_away(runtime, origin, number):
    runtime.empty()
    image = many_layers()
    _, released = origin.hold_back(image.layers[3])
    process, handle = runtime.start_pull(origin.add(image))
    wait_until(lambda: runtime.snapshot_kinds() == ["Committed"] * 3, "the layers below")
    signal.pidfd_send_signal(handle, number)
    log = process.communicate()[1]
    os.close(handle)
    released.set()
    if number == signal.SIGKILL:
        assert "an interrupted pull" in runtime.pull(f"{origin.host}/team/app:absent", status=1)
    else:
        assert "it was interrupted" in log
    assert runtime.snapshot_kinds() == []
    runtime.assert_tidy()


def test_containerds_own_pull_may_overtake_it(runtime, origin):
    runtime.empty()
    image = many_layers()
    name = origin.add(image)
    reached, released = origin.hold_back(image.layers[1])
    process, handle = runtime.start_pull(name)
    os.close(handle)
    assert reached.wait(60)
    runtime.ctr("images", "pull", name)
    released.set()
    assert FALLBACK not in process.communicate()[1] and process.returncode == 0
    assert len(runtime.snapshot_kinds()) == len(image.layers)
    runtime.assert_tidy()


@pytest.fixture(scope="module")
def small_disk(new_module_node):
    return Runtime(new_module_node("", gpuboot="present"),
                   before="mount -t tmpfs -o size=40M,nr_inodes=500 small /var/lib/containerd")


def zeros(*sizes):
    return stack([entry(f"zeros-{index}", data=bytes(size)) for index, size in enumerate(sizes)])


@pytest.mark.parametrize("make, words", [
    (lambda: zeros(*[MIB] * 38), "must stay free or the kubelet would evict"),
    (lambda: zeros(*[0] * 600), "short of inodes")], ids=["bytes", "inodes"])
def test_it_stops_short_of_eviction_and_does_not_retry(small_disk, origin, make, words):
    image = make()
    log = small_disk.pull(origin.add(image), status=1)
    assert words in log and "larger volume" in log
    assert origin.bytes_sent(image.layers[0]) == len(image.layers[0].blob)
    assert small_disk.snapshot_kinds() == []
    small_disk.assert_tidy()


def test_what_cannot_fit_is_not_downloaded(small_disk, origin):
    layer = noise_layer(37 * MIB, "plain")
    assert "does not fit" in small_disk.pull(origin.add(Image(layer)), status=1)
    assert origin.bytes_sent(layer) == 0


def test_a_disk_that_fills_up_is_left_clean(small_disk, origin):
    """With no threshold to stop at, another program takes the room during the pull."""
    node = small_disk.node
    node.write("/etc/kubernetes/kubelet/config.json", '{"evictionHard": {"nodefs.available": "0%"}}')
    small_disk.pull(origin.add(zeros(*[MIB] * 38)))
    small_disk.empty()

    layer = noise_layer(10 * MIB)
    name = origin.add(Image(noise_layer(1000), layer))
    reached, released = origin.hold_back(layer)
    process, handle = small_disk.start_pull(name)
    os.close(handle)
    assert reached.wait(60)
    node.run("cat /dev/zero >/var/lib/containerd/filler", check=False)
    released.set()
    assert "larger volume" in process.communicate()[1] and process.returncode == 1
    assert name not in node.images()
    node.run("rm /var/lib/containerd/filler /etc/kubernetes/kubelet/config.json")
    small_disk.pull(name)
    assert small_disk.read(0, "noise") == layer.data
    small_disk.assert_tidy()


def test_another_snapshotter_goes_through_the_cri(new_node, origin):
    runtime = Runtime(new_node("", gpuboot="present", containerd="1.7"),
                      f'[{CRI}.containerd]\nsnapshotter = "native"\n')
    origin.login = "user:secret-password"
    runtime.node.write("/var/lib/kubelet/config.json",
                       '{"auths": {"%s": {"username": "user", "password": "secret-password"}}}'
                       % origin.host)
    name = origin.add(small_image())
    assert "snapshotter is not overlayfs" in runtime.pull(name, natively=False)
    assert "io.cri-containerd.pinned=pinned" in runtime.labels(name)
