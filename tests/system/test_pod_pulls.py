"""podPulls: gpuboot as the real kubelet's image service."""
import base64
import json
import random
import re
import subprocess
import threading
import time

import pytest

from harness import gpu_node, upstream, wait_until
from pulling import cri
from pulling.layers import MIB, Image, Layer, entry, noise_layer, runnable, small_image, tar
from pulling.origin import Origin
from pulling.runtime import FALLBACK, SMALL_VOLUME, SNAPSHOTTER

LOGIN = "user:secret-password"
UNIT = "gpuboot-images"
SLEEP = ["/bin/sleep", "inf"]


@pytest.fixture(scope="module")
def node(new_module_node):
    node = new_module_node(gpu_node(podPulls="gpuboot")).boot()
    node.wait_status()
    yield node
    assert "secret-" not in node.journal(UNIT)


def pull(node, name, login=None, socket=cri.SERVICE):
    return cri.call(node, socket, "PullImage", cri.pull_request(name, login))


def start_pull(node, name, *options):
    return cri.start_call(node, cri.SERVICE, "PullImage", cri.pull_request(name), options)


def agents(origin):
    return {seen.headers["User-Agent"].partition("/")[0] for seen in origin.seen}


def wait_waiting(pod, reason):
    def message():
        state = pod.object()["status"].get("containerStatuses", [{"state": {}}])[0]["state"]
        return state.get("waiting", {}).get("reason") == reason and state["waiting"]["message"]
    return wait_until(message, f"pod {pod.name} to show {reason}", interval=0.02)


def staging(node):
    leases = node.output("ctr -n k8s.io leases list --quiet").split()
    active = [line for line in node.output("ctr -n k8s.io snapshots list").splitlines() if "gpuboot" in line]
    return [*node.path(SNAPSHOTTER).glob("gpuboot*"), *(each for each in leases if "gpuboot" in each),
            *active]


def test_a_pods_image_comes_through_the_puller_and_is_not_pinned(node, origin):
    layer = noise_layer(9 * MIB)
    name = origin.add(runnable(layer))
    pod = node.pod(image=name, command=SLEEP).wait_running()
    assert pod.exec("/bin/wc -c </noise") == str(len(layer.data))
    assert agents(origin) == {"gpuboot"}
    assert "pinned" not in node.output(["ctr", "-n", "k8s.io", "images", "list", f'name=="{name}"'])


def test_a_tag_is_asked_for_each_time_and_followed(node, origin):
    first, second = small_image(), small_image()
    name = origin.add(first, "latest")
    assert first.id.encode() in pull(node, name).body
    origin.seen.clear()
    assert first.id.encode() in pull(node, name.removesuffix(":latest")).body
    assert [seen.method for seen in origin.seen] == ["HEAD"]
    origin.add(second, "latest")
    assert second.id.encode() in pull(node, name).body
    assert agents(origin) == {"gpuboot"}


@pytest.mark.parametrize("wants_token", [False, True], ids=["basic", "token"])
def test_only_a_pod_with_the_secret_gets_the_image(lab, node, origin, wants_token):
    origin.login, origin.wants_token = LOGIN, wants_token
    name = origin.add(runnable(noise_layer(1000)))
    logins = json.dumps({"auths": {origin.host: {"auth": base64.b64encode(LOGIN.encode()).decode()}}})
    lab.api.post("/api/v1/namespaces/default/secrets", {
        "metadata": {"name": origin.host}, "type": "kubernetes.io/dockerconfigjson",
        "stringData": {".dockerconfigjson": logins}})
    node.pod(image=name, command=SLEEP, pull_secret=origin.host).wait_running()
    assert agents(origin) == {"gpuboot"}

    # The image is on the node now, and the service has just had a login that works.
    stranger = node.pod(image=name, command=SLEEP, pull_policy="Always")
    refusal = pull(node, name, socket=cri.CONTAINERD)
    assert re.search("401 Unauthorized|no basic auth credentials", refusal.message)
    assert refusal.message in wait_waiting(stranger, "ErrImagePull")
    stranger.delete()
    assert pull(node, name, "user:secret-wrong") == pull(node, name, "user:secret-wrong", cri.CONTAINERD)
    assert pull(node, name, "user:secret-wrong").status != 0
    assert pull(node, name, LOGIN).status == 0


def test_the_nodes_own_logins_are_the_kubelets_to_send(lab, node):
    name = "111122223333.dkr.ecr.us-west-2.amazonaws.com/for-a-pod:1"
    lab.registry.add(name)
    assert pull(node, name).status != 0
    node.pod(image=name).wait_running()
    assert f"{name} is present" in node.journal(UNIT)


def test_every_other_answer_is_containerds(node, origin):
    name = origin.add(small_image())
    assert pull(node, name).status == 0
    for method, request in [
            ("ImageStatus", cri.image_request(name)), ("ImageStatus", cri.image_request("absent")),
            ("ListImages", cri.field(1, cri.image_request(name))),
            ("ImageStatus", b"\xff"), ("PullImage", b""), ("PullImage", cri.pull_request("Bad name")),
            ("PullImage", cri.pull_request(f"{origin.host}/team/app:absent"))]:
        ours, theirs = (cri.call(node, socket, method, request) for socket in (cri.SERVICE, cri.CONTAINERD))
        # Go writes a map's entries in any order.
        assert ours[:2] == theirs[:2] and sorted(ours.body) == sorted(theirs.body)
    assert "unknown method Unknown" in cri.call(node, cri.SERVICE, "Unknown", b"").message
    assert cri.call(node, cri.SERVICE, "RemoveImage", cri.image_request(name)).status == 0
    assert name not in node.images()


def test_what_the_puller_cannot_do_exactly_goes_to_containerd(node, origin):
    layer = noise_layer(1000)
    layer.descriptor["mediaType"] = "application/vnd.oci.image.layer.nondistributable.v1.tar+gzip"
    annotation = cri.field(1, "io.containerd.cri.runtime-handler") + cri.field(2, "runc")
    handler = cri.field(3, cri.field(7, annotation))
    for image, more in [(Image(layer), b""), (small_image(), handler),
                        (small_image(), cri.field(2, cri.field(5, "an identity token")))]:
        name = origin.add(image)
        answer = cri.call(node, cri.SERVICE, "PullImage", cri.pull_request(name) + more)
        assert image.id.encode() in answer.body
        assert f"{name} {FALLBACK}" in node.journal(UNIT)


def test_a_cancelled_pull_stops_and_cleans_up(node, origin):
    base, layer = noise_layer(1000), noise_layer(9 * MIB)
    name = origin.add(Image(base, layer))
    reached, released = origin.hold_back(layer, first=4 * MIB)
    process = start_pull(node, name, "--max-time", "3")
    assert reached.wait(60) and cri.finish_call(process).status is None
    wait_until(lambda: f"the pull of {name} is cancelled" in node.journal(UNIT), "the pull to stop")
    released.set()
    assert not staging(node) and name not in node.images()
    assert base.diff_id not in node.output("ctr -n k8s.io snapshots list")
    assert agents(origin) == {"gpuboot"}


def test_a_pods_pull_joins_a_pre_pull_of_the_same_layers(node, origin):
    shared, own = noise_layer(9 * MIB), noise_layer(1000)
    early, late = origin.add(runnable(shared)), origin.add(runnable(shared, own))
    reached, released = origin.hold_back(shared, first=4 * MIB)
    pre_pull = node.start(["gpuboot", "pull", early], stdout=subprocess.DEVNULL)
    assert reached.wait(60)
    pod = node.pod(image=late, command=SLEEP)
    wait_until(lambda: origin.bytes_sent(own), "the pod's own layer to be fetched")
    released.set()
    pod.wait_running()
    assert pre_pull.wait() == 0
    assert origin.firsts(shared).count(0) == 1


def test_a_pull_keeps_its_own_work_when_the_one_that_it_joined_gives_up(node, origin):
    shared, own = noise_layer(MIB), noise_layer(MIB)
    reached, released = origin.hold_back(shared)
    first = start_pull(node, origin.add(Image(shared)), "--max-time", "3")
    assert reached.wait(60)
    second = start_pull(node, origin.add(Image(shared, own)))
    assert cri.finish_call(first).status is None
    wait_until(lambda: len(list(node.path(SNAPSHOTTER).glob("gpuboot*"))) == 1, "the first pull to stop")
    released.set()
    assert cri.finish_call(second).status == 0
    assert origin.firsts(own) == [0] and agents(origin) == {"gpuboot"}


def test_one_logins_quota_does_not_pause_another(node, origin):
    limited, asked = noise_layer(1000), threading.Event()

    def send_blob(request, name):
        if name != limited.digest:
            return Origin.send_blob(origin, request, name)
        request.reply(429, b"", {"Retry-After": "60"})
        asked.set()
    origin.send_blob = send_blob
    request = cri.pull_request(origin.add(Image(limited)), "one:secret-1")
    paused = cri.start_call(node, cri.SERVICE, "PullImage", request, ["--max-time", "4"])
    assert asked.wait(60)
    other = cri.start_call(node, cri.SERVICE, "PullImage", cri.pull_request(origin.add(small_image()), LOGIN),
                           ["--max-time", "25"])
    assert cri.finish_call(other).status == 0
    cri.finish_call(paused)


def test_an_old_clients_authority_is_accepted(node):
    """Earlier releases of Go's gRPC send the socket's path."""
    process = cri.start_call(node, cri.SERVICE, "ImageFsInfo", b"", ["--header", f"Host: {cri.SERVICE}"])
    assert cri.finish_call(process).status == 0


def test_a_small_pull_is_not_held_behind_large_ones(node, origin):
    """The large ones have every slot for a layer, and the small one's base too."""
    base, large = noise_layer(1000), [noise_layer(1000, "zstd") for _ in range(8)]
    for layer in large:
        layer.descriptor["size"] = 128 * MIB
    reached, released = origin.hold_back(base, *large)
    pulls = [start_pull(node, origin.add(Image(*layers)), "--max-time", "60")
             for layers in ([base, *large], large, large[1:], large[2:])]
    assert reached.wait(60)
    wait_until(lambda: len(staging(node)) >= 2 * len(pulls), "the large pulls to be under way")
    origin.held.discard((base.digest, 0))
    assert pull(node, origin.add(Image(base, noise_layer(MIB)))).status == 0
    assert all(each.poll() is None for each in pulls)
    released.set()
    assert all(cri.finish_call(each).status for each in pulls)


def test_the_service_outlasts_containerd(node, origin):
    node.run("systemctl stop containerd")
    assert cri.call(node, cri.SERVICE, "ListImages", b"").status == 14
    node.run(f"systemctl restart {UNIT} && systemctl start containerd")
    node.pod(image=origin.add(runnable(noise_layer(1000))), command=SLEEP).wait_running()
    assert agents(origin) == {"gpuboot"}


@pytest.mark.parametrize("kills", [5, pytest.param(50, marks=pytest.mark.slow)])
def test_a_service_killed_at_any_point_breaks_no_pod(new_node, origin, kills):
    node = new_node(gpu_node(podPulls="gpuboot", kubelet={"maxPods": 110})).boot()
    node.wait_status()
    chance, pods = random.Random(15), []

    def begin_pull():
        image = runnable(*(noise_layer(size) for size in (1000, 6 * MIB, 1000, 2 * MIB)))
        name = origin.add(image)
        pods.append((node.pod(image=name, command=SLEEP), image.layers[-1]))
        wait_until(lambda: any(seen.path.endswith(name.rpartition(":")[2]) for seen in origin.seen),
                   "the pull to begin", interval=0.002)
        return name

    name = begin_pull()
    wait_until(lambda: f"{name} is present" in node.journal(UNIT), "the first pull", interval=0.01)
    duration = float(re.search(r"present after ([\d.]+) s", node.journal(UNIT))[1]) + 0.05
    killer = node.start(["sh", "-c", f"while read _; do systemctl kill --signal=KILL {UNIT}; echo; done"],
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    for _ in range(kills):
        begin_pull()
        time.sleep(chance.random() * duration)
        print(file=killer.stdin, flush=True)
        killer.stdout.readline()
    killer.communicate()

    for pod, top in pods:
        pod.wait_running(timeout=180)
        assert pod.exec("/bin/wc -c </noise") == str(len(top.data))
        assert pod.object()["status"]["containerStatuses"][0]["restartCount"] == 0
    journal = node.journal(UNIT)
    assert journal.count("status=9/KILL") == kills and "an interrupted pull" in journal
    print(journal.count("an interrupted pull"), "of the kills left staging data")
    wait_until(lambda: not staging(node), "the staging data to go")
    assert node.output("systemctl show --value -p NRestarts kubelet") == "0"


def test_the_kubelet_counts_and_collects_images_as_without_gpuboot(new_node, origin):
    """The second image takes the volume past the threshold, so the kubelet deletes it and evicts no pod."""
    used = origin.add(runnable(noise_layer(3 * MIB)))
    unused = origin.add(Image(Layer(tar([entry("zeros", data=bytes(60 * MIB))]))))
    kubelet = {"flags": ["--minimum-image-ttl-duration=0s"], "config": {
        "kubeReserved": {"ephemeral-storage": "1Mi"}, "evictionHard": {"imagefs.available": "50%"}}}
    sockets = {"gpuboot": cri.SERVICE, "containerd": cri.CONTAINERD}
    nodes = {puller: new_node(gpu_node(podPulls=puller, kubelet=kubelet)) for puller in sockets}
    pods, found = {}, {}
    for node in nodes.values():
        node.write("/etc/systemd/system/containerd.service.d/small.conf", SMALL_VOLUME)
        node.boot()
    for puller, node in nodes.items():
        node.wait_status()
        pods[puller] = node.pod(image=used, command=SLEEP).wait_running()
        usage = node.output("ctr -n k8s.io snapshots usage -b").splitlines()
        found[puller] = (cri.call(node, sockets[puller], "ImageStatus", cri.image_request(used)).body,
                         sorted(line.split() for line in usage if line.startswith("sha256")))
        assert pull(node, unused, socket=sockets[puller]).status == 0
    assert found["gpuboot"] == found["containerd"]

    for puller, node in nodes.items():
        wait_until(lambda: unused not in node.images(), "the kubelet to delete the unused image")
        wait_until(lambda: int(node.output("du -sm /var/lib/containerd").split()[0]) < 40, "its room")
        assert used in node.images() and pods[puller].phase() == "Running"
    assert FALLBACK not in nodes["gpuboot"].journal(UNIT)


CRITEST_IMAGES = {
    **{f"test-image-{name}": None for name in ("latest:latest", "tag:test", "tag:all", "1:latest", "2:latest",
                                               "3:latest", "tags:1")},
    "test-image-user-uid:latest": "1002", "test-image-user-username:latest": "www-data",
    "test-image-user-uid-group:latest": "1003:users", "test-image-user-username-group:latest": "www-data:100"}


@pytest.mark.parametrize("containerd", ["2", "upstream"])
def test_critest_gives_the_same_verdicts_as_with_containerd(lab, new_node, containerd):
    """The stand-ins for its images cannot have the one digest that it names, so that test fails both ways."""
    node = new_node(gpu_node(podPulls="gpuboot"), containerd=containerd)
    try:
        node.add_layer(upstream.layer(["critest"]))
    except upstream.Absent as reason:
        pytest.skip(str(reason))
    folder = "gcr.io/k8s-staging-cri-tools"
    for name, user in CRITEST_IMAGES.items():
        lab.registry.add(f"{folder}/{name}", user=user)
    for tag in (2, 3):
        lab.registry.add(f"{folder}/test-image-tags:{tag}", same_as=f"{folder}/test-image-tags:1")
    for host in ("registry.k8s.io", "k8s.gcr.io"):
        lab.registry.add(f"{host}/pause:3.9", same_as="pause")
    lab.registry.add("registry.k8s.io/e2e-test-images/busybox:1.29-2")
    node.boot().wait_status()
    node.run("systemctl stop kubelet")

    def verdicts(socket):
        node.run(["critest", f"--runtime-endpoint=unix://{cri.CONTAINERD}",
                  f"--image-endpoint=unix://{socket}", "--ginkgo.json-report=/run/critest.json",
                  "--ginkgo.focus=Image (Manager|Consistency|Identifier)"], check=False, timeout=300)
        return {spec["LeafNodeText"]: spec["State"] for spec in json.loads(node.read("/run/critest.json"))[0][
            "SpecReports"] if spec["LeafNodeText"] and spec["State"] != "skipped"}
    ours = verdicts(cri.SERVICE)
    print(json.dumps(ours, indent=1))
    assert ours == verdicts(cri.CONTAINERD)
    assert list(ours.values()).count("passed") >= 12
    assert node.journal(UNIT).count("is present") > 20
