"""A document's models on a real node: the gate, the mounts, reboots and removal."""
import hashlib
import json
import shutil
import threading

import pytest

from gpusim import READY_DRIVER
from harness import gpu_node, views, wait_until
from harness.api import ApiError
from harness.aws import s3_error
from stores.hub import CDN_HOST
from weights import MODEL, SMALL, downloads, flip, upload

DIRECTORY = "/var/lib/gpuboot-models"
EDIT = "/etc/gpuboot/config.d/90-edit.yaml"
NAMESPACE = "/api/v1/namespaces/default"
RESTRICTED = {"runAsNonRoot": True, "runAsUser": 1000, "allowPrivilegeEscalation": False,
              "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}}


def document(*models, **spec):
    return gpu_node(gpu={"sharing": {"mode": "time-slicing", "replicas": 2}}, models=list(models), **spec)


def hold_back(bucket, name):
    """Gives the event that lets the file go."""
    released = threading.Event()
    bucket.meddle = lambda request, key: (
        request.method == "GET" and key.endswith(name) and not released.wait(90))
    return released


def reader(node, path="/models/llama/weights.bin", **options):
    """Its first act is to read the model."""
    return node.pod(gpus=1, command=["sh", "-c", f"sha256sum {path} && exec sleep 600"], **options)


def assert_has_read(pod, content):
    output = wait_until(pod.wait_running().logs, "the pod's output")
    assert output.split()[0] == hashlib.sha256(content).hexdigest()


def wait_reason(node, reason, text=""):
    def shown():
        condition = node.condition("GpuNodeReady") or {}
        return condition.get("reason") == reason and text in condition["message"] and condition["message"]
    return wait_until(shown, f"{reason} with '{text}'")


def entries(node):
    return node.output(f"ls -A {DIRECTORY}").split()


@pytest.fixture
def restricted(lab):
    def enforce(level):
        lab.api.patch(NAMESPACE, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}})
    enforce("restricted")
    yield
    enforce(None)


def test_a_restricted_pod_waits_for_its_model_and_reads_it_as_it_starts(new_node, s3, restricted):
    bucket, source = upload(s3, MODEL)
    released = hold_back(bucket, "twice.pth")
    node = new_node(document({"name": "llama", "source": source},
                             {"name": "hidden", "source": upload(s3, SMALL)[1], "mountPath": "none"}),
                    gpus=READY_DRIVER).boot()
    node.wait_ready()
    wait_reason(node, "FetchingModels", "Fetching the model llama: 34 MB of 36 MB")
    with pytest.raises(ApiError, match="restricted"):
        node.pod(security=RESTRICTED, host_paths=[DIRECTORY])
    pod = reader(node, "/models/llama/model.safetensors", security=RESTRICTED)
    assert "nvidia.com/gpu" in pod.wait_unschedulable() and pod.phase() == "Pending"
    assert "llama" not in entries(node)

    released.set()
    assert_has_read(pod, MODEL["model.safetensors"])
    assert pod.object()["status"]["containerStatuses"][0]["restartCount"] == 0
    assert pod.exec("ls /models; echo >/dev/null && touch /models/llama/x 2>&1; true").splitlines() == [
        "llama", "touch: /models/llama/x: Read-only file system"]
    assert node.pod(security=RESTRICTED).wait_running().exec("ls /models 2>&1; true").endswith("directory")
    assert node.read(f"{DIRECTORY}/hidden/config.json") == "{}"
    assert {step["name"]: step["state"] for step in node.wait_status()["steps"]}["models"] == "done"


def test_a_background_model_appears_read_only_in_a_pod_that_runs(new_node, hub, secret_stores):
    repository = hub.repository(SMALL, gated=True)
    released = hold_back(repository, "weights.bin")
    secret_stores.put_parameter("/hub/token", repository.token)
    arn = secret_stores.put_secret(json.dumps({"token": repository.token}))
    source = f"hf://{repository.name}"
    node = new_node(document(
        {"name": "late", "source": source, "policy": "background", "tokenFrom": "/hub/token",
         "mountPath": "/w"},
        {"name": "first", "source": source, "include": "*.json", "tokenFrom": arn}), gpus=READY_DRIVER).boot()
    node.wait_status()
    pod = node.pod(gpus=1).wait_running()
    assert pod.exec("ls /w /models/first").split() == ["/models/first:", "config.json", "/w:"]

    released.set()
    wait_until(lambda: pod.exec("ls /w").split() == sorted(SMALL), "the model in the pod")
    assert "Read-only" in pod.exec("rm /w/config.json 2>&1; true")
    node.run("gpuboot doctor --bundle /run/bundle.tar.gz", check=False)
    seen = node.output(
        "zcat /run/bundle.tar.gz | tr -d '\\0'; grep -rah '' /run/gpuboot /var/lib/gpuboot; true")
    assert "the model late is whole" in seen
    assert repository.token[3:] not in seen + node.journal() + node.console() + json.dumps(node.object())
    assert {login for host, _, _, login in repository.requests if host == CDN_HOST} == {None}


@pytest.mark.slow
def test_reboots_resume_then_ask_nothing_and_blank_disks_make_containers_wait(new_node, s3):
    bucket, source = upload(s3, SMALL)
    released = hold_back(bucket, "weights.bin")
    node = new_node(document({"name": "llama", "source": source}), gpus=READY_DRIVER).boot()
    wait_reason(node, "FetchingModels", " of 3 MB")
    node.stop()
    released.set()
    bucket.requests.clear()
    node.boot().wait_status()
    assert downloads(bucket) == {"weights.bin"}
    pod = reader(node).wait_running()

    bucket.requests.clear()
    container = pod.container()
    node.reboot().wait_status()
    assert_has_read(pod.wait_restarted(container), SMALL["weights.bin"])
    assert bucket.requests == []

    container = pod.container()
    node.stop()
    shutil.rmtree(node.path(DIRECTORY))
    node.gpus.replace_hardware()
    released = hold_back(bucket, "weights.bin")
    node.boot().wait_ready()
    wait_reason(node, "FetchingModels")
    node.wait_allocatable(1)
    wait_until(lambda: "is-fetched" in json.dumps(pod.object()["status"]), "the container to wait")
    second = reader(node)
    second.wait_unschedulable()
    assert pod.phase() != "Failed" and pod.container() is None
    released.set()
    for each in (pod.wait_restarted(container), second):
        assert_has_read(each, SMALL["weights.bin"])


def test_a_required_model_fails_after_its_timeout_and_recovers_by_itself(new_node, s3):
    bucket, source = upload(s3, SMALL)
    bucket.meddle = lambda request, key: key and not s3_error(request, 403, "AccessDenied", "Access Denied")
    node = new_node(document({"name": "llama", "source": source, "timeout": "4s"}), gpus=READY_DRIVER).boot()
    assert "allow s3:GetObject" in node.wait_console("gpuboot: FAILED models: ")
    seen = views.wait_agreed(node, lambda view: view.reason == "ModelUnavailable")
    assert all("AccessDenied" in seen[name].text for name in ("condition", "status", "doctor"))
    assert node.allocatable() == 0

    bucket.meddle = None
    assert_has_read(reader(node), SMALL["weights.bin"])
    views.wait_agreed(node, lambda view: view.is_ready)


def test_a_model_that_is_only_waited_for_fails_alone_and_init_tries_it_again(new_node, s3):
    bucket, source = upload(s3, SMALL)
    bucket.tamper = flip("weights.bin")
    node = new_node(document({"name": "llama", "source": source, "policy": "wait"}), gpus=READY_DRIVER).boot()
    node.wait_status()
    assert "upload it again" in wait_reason(node, "Ready", "Model llama is unavailable")
    assert "does not match" in node.wait_console("gpuboot: FAILED model-llama: ")
    pod = node.pod(gpus=1).wait_running()
    assert pod.exec("ls /models/llama") == ""

    bucket.tamper = None
    node.run("gpuboot init")
    assert pod.exec("cat /models/llama/config.json") == "{}"


def test_a_damaged_model_is_not_fetched_again_by_the_boots_retries(new_node, s3):
    bucket, source = upload(s3, SMALL)
    bucket.tamper = flip("weights.bin")
    node = new_node(document({"name": "llama", "source": source}), gpus=READY_DRIVER)
    node.write("/etc/systemd/system/gpuboot.service.d/soon.conf", "[Service]\nRestartSec=1\n")
    node.boot().wait_console("gpuboot: FAILED models: ")
    wait_until(lambda: node.journal("gpuboot").count("FAILED models") > 1, "the unit's second try")
    wait_until(lambda: node.run("systemctl is-active gpuboot-models", check=False).returncode,
               "the unit's end")
    assert bucket.requests.count(("GET", "llama/weights.bin", 0)) == 2


def test_a_killed_fetch_goes_on_and_a_deleted_model_is_noticed_and_mended(new_node, s3):
    bucket, source = upload(s3, SMALL)
    released = hold_back(bucket, "weights.bin")
    node = new_node(document({"name": "llama", "source": source}, modelDirectory="/var/lib/kubelet/a+b"),
                    gpus=READY_DRIVER).boot()
    wait_reason(node, "FetchingModels", " of 3 MB")
    node.run("systemctl kill gpuboot-models")
    released.set()
    node.wait_status()
    node.run("rm -r '/var/lib/kubelet/a+b/llama'")
    wait_reason(node, "PodsCannotStart", "the model llama has been deleted")
    node.run("gpuboot init")
    assert_has_read(reader(node), SMALL["weights.bin"])


def test_a_role_whose_keys_expire_midway_gets_new_ones(new_node, s3):
    bucket, source = upload(s3, SMALL)
    node = new_node(document({"name": "llama", "source": source}), gpus=READY_DRIVER)
    expired = {"HEAD", "GET"}

    def expire(request, key):
        if key and request.method in expired:
            expired.discard(request.method)
            return not s3_error(request, 400, "ExpiredToken", "The provided token has expired.")
    bucket.meddle = expire
    node.boot().wait_status()
    assert not expired and "trying llama again" not in node.journal()


@pytest.mark.slow
def test_a_model_that_is_replaced_or_dropped_goes_once_no_container_has_it(new_node, s3):
    old, new = upload(s3, SMALL)[1], upload(s3, {"config.json": b"new"})[1]
    node = new_node(document(), gpus=READY_DRIVER)
    node.write(EDIT, gpu_node(models=[{"name": "llama", "source": old}, {"name": "gone", "source": old}]))
    node.write(f"{DIRECTORY}/mine/notes", "not gpuboot's")
    node.boot().wait_status()
    node.run(f"gpuboot fetch {old} {DIRECTORY}/by-hand")
    pod = node.pod(gpus=1).wait_running()
    by_host_path = node.pod(host_paths=[f"{DIRECTORY}/gone"]).wait_running()

    node.write(EDIT, gpu_node(models=[{"name": "llama", "source": new}]))
    node.run("gpuboot init")
    assert node.pod(gpus=1).wait_running().exec("cat /models/*/config.json") == "new"
    assert pod.exec("cat /models/*/config.json") == "{}{}"
    pod.delete()
    wait_until(lambda: not any("old" in name for name in entries(node)), "the old version to go")
    assert by_host_path.exec(f"cat {DIRECTORY}/gone/config.json") == "{}"
    by_host_path.delete()
    wait_until(lambda: node.run("systemctl is-active gpuboot-models", check=False).returncode,
               "the unit's end")
    assert sorted(entries(node)) == [".by-hand.gpuboot.json", ".llama.gpuboot.json", "by-hand", "llama",
                                     "mine"]
    assert len(node.output("ls /run/gpuboot-models").split()) == 2


def test_a_model_may_not_bring_the_kubelet_to_evict_pods(new_node, s3):
    bucket, source = upload(s3, SMALL)
    node = new_node(document({"name": "llama", "source": source}, modelDirectory="/var/lib/kubelet/models",
                             kubelet={"config": {"evictionSoft": {"nodefs.available": "99%"},
                                                 "evictionSoftGracePeriod": {"nodefs.available": "1h"}}}),
                    gpus=READY_DRIVER).boot()
    line = node.wait_console("gpuboot: FAILED models: ")
    assert "before the kubelet would evict pods; use a larger volume or the local disks" in line
    assert downloads(bucket) == set()


@pytest.mark.parametrize("instance, is_fetched",
                         [({}, True), ({"localStorage": {"strategy": "RAID0"}}, False)])
def test_prepare_fetches_unless_the_models_go_to_instance_store(new_node, s3, instance, is_fetched):
    bucket, source = upload(s3, SMALL)
    node = new_node(document({"name": "llama", "source": source, "policy": "background"}, instance=instance),
                    gpus=READY_DRIVER, gpuboot="present").boot()
    said = node.run("gpuboot prepare").stderr
    assert node.exists(f"{DIRECTORY}/llama") == is_fetched == ("left to the boot" not in said)
    if is_fetched:
        bucket.requests.clear()
        node.run("gpuboot init")
        assert_has_read(reader(node), SMALL["weights.bin"])
        assert bucket.requests == []
