"""How `gpuboot pull` reaches a registry: names, logins, mirrors, proxies and faults."""
import base64
import itertools
import json
import os
import pty
import ssl

import pytest

from harness import LAB_ADDRESS
from harness.images import digest
from harness.pki import Authority
from harness.web import Proxy, Server
from pulling.layers import MIB, Image, index_of, noise_layer, small_image
from pulling.origin import Origin
from pulling.runtime import CRI, Runtime

LOGIN = "user:secret-password"
DOCKER_CONFIG = "/var/lib/kubelet/config.json"
PROVIDERS = "/etc/eks/image-credential-provider"
PORTS = itertools.count(8440)


@pytest.fixture(scope="module")
def shared_runtime(new_module_node):
    return Runtime(new_module_node("", gpuboot="present"), f"""
        [{CRI}.registry]
        config_path = "/etc/containerd/certs.d"
        [{CRI}.registry.configs."configured.example".auth]
        username = "user"
        password = "secret-password"
        """)


@pytest.fixture
def runtime(shared_runtime):
    yield shared_runtime
    shared_runtime.node.run(["rm", "-rf", DOCKER_CONFIG, PROVIDERS, "/etc/containerd/certs.d"])


def give_logins(runtime, logins):
    runtime.node.write(DOCKER_CONFIG, json.dumps({"auths": {
        key: {"auth": base64.b64encode(login.encode()).decode()} for key, login in logins.items()}}))


def give_hosts(runtime, host, text):
    runtime.node.write(f"/etc/containerd/certs.d/{host}/hosts.toml", text)


def pull_noise(runtime, origin, size=13 * MIB):
    layer = noise_layer(size)
    log = runtime.pull(origin.add(Image(layer)))
    assert runtime.read(0, "noise") == layer.data
    return layer, log


def test_a_short_name_comes_from_docker_hub_and_runs(runtime):
    runtime.pull("busybox")
    assert runtime.printed.startswith("docker.io/library/busybox:latest sha256:")
    mounted = runtime.node.output(
        "ctr -n k8s.io images mount docker.io/library/busybox:latest /mnt >/dev/null && "
        "chroot /mnt /bin/cat /etc/image-name; ctr -n k8s.io images unmount --rm /mnt >/dev/null")
    assert mounted == "docker.io/library/busybox:latest"


def test_an_index_gives_this_platform_by_tag_and_by_digest(runtime, origin):
    foreign, own = small_image(architecture="s390x"), small_image()
    index = index_of(foreign, own)
    origin.add(foreign)
    by_digest = f"{origin.host}/team/app@{digest(index)}"
    for name in (origin.add(own, index=index), by_digest):
        runtime.pull(name)
        assert runtime.printed == f"{name} {own.id}\n"
    assert origin.bytes_sent(foreign.layers[0]) == 0


def test_a_tag_that_has_moved_is_followed(runtime, origin):
    for image in (small_image(), small_image()):
        runtime.pull(origin.add(image, "latest"))
        assert runtime.printed.split()[1] == image.id


def test_an_absent_image_is_not_retried_and_spares_the_others(runtime, origin):
    present = origin.add(small_image())
    log = runtime.pull(f"{origin.host}/team/app:absent", present, status=1)
    assert "404: unknown to the registry; check the name and the tag" in log
    assert runtime.printed.split()[0] == present
    assert sum(seen.path.endswith("absent") for seen in origin.seen) == 1


def test_an_unknown_media_type_goes_through_the_cri(runtime, origin):
    layer = noise_layer(1000)
    layer.descriptor["mediaType"] = "application/vnd.oci.image.layer.nondistributable.v1.tar+gzip"
    assert "has the media type" in runtime.pull(origin.add(Image(layer)), natively=False)
    assert runtime.read(0, "noise") == layer.data


@pytest.mark.parametrize("wants_token", [False, True], ids=["basic", "token"])
def test_dockers_config_is_tried_login_by_login(runtime, origin, wants_token):
    origin.login, origin.wants_token = LOGIN, wants_token
    name = origin.add(small_image())
    give_logins(runtime, {f"{origin.host}/other": LOGIN, "elsewhere.example": LOGIN})
    assert "imagePullSecrets are out of reach at boot" in runtime.pull(name, status=1)
    give_logins(runtime, {f"{origin.host}/team": "user:secret-wrong"})
    assert "the node's login may read it" in runtime.pull(name, status=1)
    give_logins(runtime, {f"{origin.host}/team": "user:secret-wrong", "*.example": LOGIN})
    runtime.pull(name)


def test_containerds_own_login_is_used(runtime, lab):
    origin = Origin(lab, "configured.example")
    origin.login = LOGIN
    pull_noise(runtime, origin, 1000)


def test_a_credential_provider_is_asked(runtime, origin):
    origin.login = LOGIN
    runtime.node.write(f"{PROVIDERS}/config.json", json.dumps({"providers": [{
        "name": "vault", "apiVersion": "credentialprovider.kubelet.k8s.io/v1", "args": ["user"],
        "matchImages": ["*.example"], "env": [{"name": "WORD", "value": "secret-password"}]}]}))
    runtime.node.write(f"{PROVIDERS}/vault", "#!/bin/sh\necho the vault is sealed >&2; exit 1", 0o755)
    assert "the vault is sealed" in runtime.pull(origin.add(small_image()), status=1)
    runtime.node.write(f"{PROVIDERS}/vault", """#!/bin/sh
        exec jq --arg user "$1" '{auth: {(.image): {username: $user, password: env.WORD}}}'
        """, 0o755)
    pull_noise(runtime, origin, 1000)


def test_ten_images_from_ecr_take_one_login_by_the_nodes_role(runtime, lab):
    names = [f"111122223333.dkr.ecr.us-west-2.amazonaws.com/model-{number}:7" for number in range(10)]
    for name in names:
        lab.registry.add(name)
    assert lab.aws.ecr_password not in runtime.pull(*names)
    assert lab.aws.actions_of(runtime.node).count("GetAuthorizationToken") == 1


@pytest.mark.parametrize("scope, duration, runs",
                         [("Registry", "6h", 1), ("Image", "6h", 3), ("Global", "0s", 3)])
def test_a_providers_answer_is_shared_as_far_as_it_allows(runtime, origin, scope, duration, runs):
    origin.login = LOGIN
    runtime.node.write(f"{PROVIDERS}/config.json", json.dumps({"providers": [{
        "name": "vault", "apiVersion": "credentialprovider.kubelet.k8s.io/v1",
        "matchImages": ["*.example"]}]}))
    answer = json.dumps({"cacheKeyType": scope, "cacheDuration": duration,
                         "auth": {origin.host: {"username": "user", "password": "secret-password"}}})
    runtime.node.write(f"{PROVIDERS}/vault", f"#!/bin/sh\necho >>{PROVIDERS}/runs; echo '{answer}'", 0o755)
    runtime.pull(*(origin.add(small_image()) for _ in range(3)))
    assert len(runtime.node.read(f"{PROVIDERS}/runs")) == runs


def test_a_redirect_is_reused_and_gets_no_login(runtime, origin):
    origin.login, origin.wants_token, origin.redirects = LOGIN, True, True
    give_logins(runtime, {origin.host: LOGIN})
    layer, _ = pull_noise(runtime, origin)
    asked = [seen for seen in origin.seen if seen.path.endswith(layer.digest)]
    assert [seen.host for seen in asked].count(origin.host) == 1 < len(asked) - 1
    assert not any(seen.headers["Authorization"] for seen in asked if seen.host != origin.host)


def test_tokens_and_signed_urls_are_renewed(runtime, origin):
    origin.wants_token = origin.redirects = True

    def expire_all(name, first):
        if first == 0 and len(origin.blobs[name]) > MIB:
            origin.tokens.clear()
            origin.signatures.clear()
    origin.before_blob = expire_all
    _, log = pull_noise(runtime, origin)
    assert sum(seen.path == "/token" for seen in origin.seen) == 2
    assert "again" not in log


def test_a_broken_connection_resumes_where_it_broke(runtime, origin):
    origin.redirects = True
    origin.before_blob = lambda name, first: MIB + 7 if len(origin.blobs[name]) > MIB else None
    layer, log = pull_noise(runtime, origin)
    assert "resuming" in log
    assert origin.bytes_sent(layer) == len(layer.blob)


@pytest.mark.parametrize("breaks", [0, 1])
def test_a_server_without_ranges_sends_one_stream(runtime, origin, breaks):
    origin.has_ranges = False
    limits = iter([6 * MIB] * breaks)
    origin.before_blob = lambda name, first: (
        next(limits, None) if len(origin.blobs[name]) > MIB else None)
    layer, _ = pull_noise(runtime, origin)
    assert origin.sent[layer.digest] == [6 * MIB] * breaks + [len(layer.blob)]


def test_a_busy_registry_is_waited_for(runtime, origin, lab):
    statuses = iter([503, None, None, 429, 500])

    def answer(request):
        status = next(statuses, None)
        request.reply(status) if status else origin.answer(request)
    lab.web.route(origin.host, answer)
    assert "answers 503" in pull_noise(runtime, origin, 1000)[1]


def test_mirrors_are_tried_in_order_for_what_they_may_do(runtime, origin, lab):
    mirror = Origin(lab)
    cached, missing = noise_layer(5 * MIB), noise_layer(5 * MIB)
    name = origin.add(Image(cached, missing), "7")
    mirror.add(Image(cached), "7")
    give_hosts(runtime, origin.host, f"""
        [host."https://down.invalid"]
        [host."http://{mirror.host}/cache"]
        capabilities = ["pull"]
        header = {{x-team = "ml"}}
        """)
    runtime.pull(name)
    assert (mirror.bytes_sent(cached), origin.bytes_sent(cached)) == (len(cached.blob), 0)
    assert runtime.read(0, "noise") == missing.data
    for seen in mirror.seen:
        assert seen.path.startswith("/cache/v2/team/app/blobs/")
        assert seen.query == {"ns": origin.host} and seen.headers["x-team"] == "ml"


def test_a_private_authority_and_a_client_certificate(runtime, origin, lab, tmp_path):
    authority, port = Authority(tmp_path / "private", "private"), next(PORTS)

    def make_server():
        server = Server(port, origin.answer)
        context = authority.server_context(origin.host)
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(authority.path)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        return server
    lab.network.serve(make_server)
    name = origin.add(small_image()).replace("/", f":{port}/", 1)
    folder = f"/srv/hosts/{origin.host}_{port}_"
    runtime.node.copy(authority.issue("client"), f"{folder}/client.pem")
    runtime.node.write(f"{folder}/hosts.toml", 'client = "client.pem"')
    assert "certificate" in runtime.pull("--hosts-dir=/srv/hosts", name, status=1, natively=False)
    assert not origin.seen

    runtime.node.copy(authority.path, f"{folder}/ca.pem")
    runtime.node.write(f"{folder}/hosts.toml", 'client = "client.pem"\nca = "ca.pem"')
    runtime.pull("--hosts-dir=/srv/hosts", name)


def test_a_certificate_for_another_name_passes_only_with_skip_verify(runtime, origin, lab):
    port = next(PORTS)

    def make_server():
        server = Server(port, origin.answer)
        server.socket = lab.web.authority.server_context("other.example").wrap_socket(
            server.socket, server_side=True)
        return server
    lab.network.serve(make_server)
    name = origin.add(small_image())
    give_hosts(runtime, origin.host, f'server = "https://{origin.host}:{port}"')
    runtime.pull(name, status=1, natively=False)
    assert not any(seen.headers["User-Agent"].startswith("gpuboot") for seen in origin.seen)
    give_hosts(runtime, origin.host, f'server = "https://{origin.host}:{port}"\nskip_verify = true')
    runtime.pull(name)


def test_containerds_proxy_is_used_but_for_its_exceptions(new_node, origin, lab):
    proxy, port = Proxy(), next(PORTS)
    lab.network.serve(lambda: Server(port, proxy.answer))
    node = new_node("", gpuboot="present")
    node.write("/etc/systemd/system/containerd.service.d/proxy.conf",
               f"[Service]\nEnvironment=HTTPS_PROXY=http://{LAB_ADDRESS}:{port}\n"
               f"Environment=NO_PROXY=*.svc,storage.{origin.host}\n")
    origin.redirects = True
    pull_noise(Runtime(node), origin)
    assert proxy.targets_of(node) == {f"{origin.host}:443"}


def test_a_terminal_gets_a_bar(runtime, origin):
    layer = noise_layer(6 * MIB)
    _, drawn = origin.hold_back(layer, first=4 * MIB)
    screen, terminal = pty.openpty()
    process = runtime.node.start(["gpuboot", "pull", origin.add(Image(layer))],
                                 stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"#-" not in shown or b"4 MB of 6 MB" not in shown:
        shown += os.read(screen, 1000)
    drawn.set()
    assert process.wait() == 0
    os.close(screen)
