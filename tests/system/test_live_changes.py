"""An edit in /etc/gpuboot/config.d and a run of `gpuboot init`, for every field of the document."""
import base64
import json
import subprocess
from collections import namedtuple

import pytest

from gpusim import READY_DRIVER, repositories
from harness import cache, gpu_node, wait_until
from stores.invented import invent_models

EDIT = "/etc/gpuboot/config.d/90-edit.yaml"
RECORD = "/var/lib/gpuboot/in-force.json"
INVENTORY = "/run/gpuboot/gpus.json"
IMAGE = "registry.example/added/later:1"
PAUSE = "111122223333.dkr.ecr.us-west-2.amazonaws.com/eks/pause:3.9"
SHA256 = "0" * 64
NVML = """import ctypes
nvml, gpu = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
compute, mig, pending = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
assert not nvml.nvmlInit_v2() and not nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(gpu))
assert not nvml.nvmlDeviceGetComputeMode(gpu, ctypes.byref(compute))
assert not nvml.nvmlDeviceGetMigMode(gpu, ctypes.byref(mig), ctypes.byref(pending))
print("exclusive" if compute.value else "mig" if mig.value else "plain")
"""
RESOLVED = """[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=sh -c 'cat /run/systemd/resolved.conf.d/*.conf >/run/resolved-has-read; true'
"""

# `shows` tells from the node whether the value is at work. One `init` changes all of a batch.
Applied = namedtuple("Applied", "batch value shows")
Refused = namedtuple("Refused", "batch value")


def kubelet_has(key, value):
    def shows(node):
        node.wait_serving()
        reply = node.lab.api.get(f"/api/v1/nodes/{node.name}/proxy/configz")
        return (json.loads(reply) if isinstance(reply, str) else reply)["kubeletconfig"].get(key) == value
    return shows


def prints(command, text):
    return lambda node: text in node.run(command, check=False).stdout


def process_has(unit, file, text):
    return prints(f"cat /proc/$(systemctl show --value -p MainPID {unit})/{file}", text)


def offers(count, resource="nvidia.com/gpu"):
    return lambda node: node.allocatable(resource) == count


def hook_heard(key, value):
    return lambda node: value in [
        each[key] for each in node.lab.aws.parameters_of(node, "CompleteLifecycleAction")]


def refuses_two_replicas(node):
    pod = node.pod(gpus=2, resource="nvidia.com/gpu.shared")
    wait_until(lambda: pod.phase() in ("Failed", "Running"), "the pod to start or be refused")
    message = pod.object()["status"].get("message", "")
    pod.delete()
    return "ask for 1" in message


def repairs(node):
    node.gpus.send_xid(0, 79)
    return node.wait_condition("AcceleratedHardwareReady", "False")


def asks_no_vendor(node):
    """apt installs only under the repository's key, which would else come from NVIDIA."""
    hosts = {request.host for request in node.lab.web.requests if request.client == node.ip}
    return "1.17.8" in node.output("nvidia-ctk --version") and repositories.TOOLKIT_HOST not in hosts


def runs_with_sandbox(name):
    return lambda node: name in node.images() and name in node.read("/etc/containerd/config.toml")


def with_comment(lab):
    return base64.b64encode(b"renewed\n" + lab.cluster.authority.pem).decode()


def invented_model(lab):
    models = [{"name": "added", "source": "s3://live-models/added/"}]
    if not (lab.folder / "models/live-models").exists():
        invent_models(lab, models)
    return models


def under(section, batch, **values):
    return {f"{section}.{name}": Refused(batch, value) for name, value in values.items()}


CASES = {
    "cluster.name": Refused("never", "other"),
    **under("cluster", "never", enableOutpost=True, id="other-id"),
    "cluster.apiServerEndpoint": Applied("settings", lambda lab: lab.cluster.endpoint + "/",
                                         prints("grep server: /var/lib/kubelet/kubeconfig", '/"')),
    "cluster.certificateAuthority": Applied("settings", with_comment,
                                            prints("cat /etc/kubernetes/pki/ca.crt", "renewed")),
    "cluster.cidr": Applied("settings", "10.77.0.0/16", kubelet_has("clusterDNS", ["10.77.0.10"])),
    "podPulls": Applied("settings", "gpuboot",
                        kubelet_has("imageServiceEndpoint", "unix:///run/gpuboot-images/images.sock")),
    "waitForScripts": Refused("never", False),
    "kubelet.maxPods": Applied("settings", 17, kubelet_has("maxPods", 17)),
    "kubelet.podPidsLimit": Applied("settings", 999, kubelet_has("podPidsLimit", 999)),
    "kubelet.labels": Applied("settings", {"team": "b"},
                              lambda node: node.object()["metadata"]["labels"].get("team") == "b"),
    "kubelet.taints": Refused("never", ["new=1:NoSchedule"]),
    "kubelet.config": Applied("settings", {"registryBurst": 33}, kubelet_has("registryBurst", 33)),
    "kubelet.flags": Applied("settings", ["--v=3"], process_has("kubelet", "cmdline", "--v=3")),
    "kubelet.maxPodsExpression": Applied("settings", "10",
                                         prints("cat /etc/kubernetes/kubelet/config.json", '"365Mi"')),
    **under("gpu.driver", "never", version="570", source="runfile", modules="proprietary", graphics=True,
            url="https://mirror.example/driver.run", sha256=SHA256, key="/srv/key"),
    **under("gpu.cuda", "never", version="12.2", install=True, source="archive",
            url="/srv/cuda/redistrib_12.2.2.json", sha256=SHA256, key="/srv/key"),
    "gpu.toolkit.version": Applied("install", "1.17", prints("nvidia-ctk --version", "1.17.8")),
    "gpu.toolkit.source": Applied("install", "package", prints("dpkg-query -W", "nvidia-container-toolkit")),
    "gpu.toolkit.url": Applied("install", f"/srv/toolkit/stable/deb/{cache.architecture()}",
                               prints("cat /etc/apt/sources.list.d/*", "/srv/toolkit")),
    "gpu.toolkit.key": Applied("install", "/srv/toolkit/gpgkey", asks_no_vendor),
    "gpu.toolkit.sha256": Applied("install", SHA256,
                                  lambda node: "gpu.toolkit.sha256 has no effect" in node.said),
    "gpu.sharing.mode": Applied("slices", "time-slicing", lambda node: "time-slicing" == node.object()[
        "metadata"]["labels"].get("nvidia.com/gpu.sharing-strategy")),
    "gpu.sharing.replicas": Applied("slices", 3, offers(3, "nvidia.com/gpu.shared")),
    "gpu.sharing.renameByDefault": Applied("slices", True, offers(0)),
    "gpu.sharing.failRequestsGreaterThanOne": Applied(
        "slices", True,
        lambda node: node.allocatable("nvidia.com/gpu.shared") and refuses_two_replicas(node)),
    "gpu.sharing.resources": Applied("uneven", [{"name": "nvidia.com/mig-3g.40gb", "replicas": 5}],
                                     offers(10, "nvidia.com/mig-3g.40gb")),
    "gpu.mig.profile": Applied("mig", "3g.40gb", prints(["python3", "-c", NVML], "mig")),
    "gpu.mig.strategy": Applied("mig", "mixed", offers(2, "nvidia.com/mig-3g.40gb")),
    "gpu.devicePlugin": Applied("external", "external", offers(0)),
    "gpu.defaultRuntime": Applied("settings", "runc", prints(
        "cat /etc/containerd/config.toml", 'default_runtime_name = "runc"')),
    "gpu.blockJoin": Refused("never", False),
    "gpu.health.depth": Refused("never", "deep"),
    # test_withdrawals.py changes these three on nodes with faults.
    "gpu.health.strict": Applied("settings", True, prints("gpuboot status", "strict")),
    "gpu.health.withdraw": Applied("settings", "node", prints("gpuboot status", "withdraw")),
    "gpu.health.ignoreXids": Applied("settings", [46], prints("cat /proc/[0-9]*/cmdline", "-xid=46")),
    "checks": Applied("settings", [{"name": "late", "command": ["true"]}],
                      prints("gpuboot status", "Check late: passed")),
    "images": Applied("install", [IMAGE], lambda node: IMAGE in node.images()),
    "models": Applied("settings", invented_model,
                      prints("cat /run/gpuboot-models/*/config.json", "stand-in")),
    "modelDirectory": Refused("never", "/srv/models"),
    "report.repair": Applied("repair", True, repairs),
    **under("report.cloudFormation", "never", stack="stack", resource="Nodes"),
    "report.lifecycleHook.name": Applied("install", "late", hook_heard("LifecycleHookName", "late")),
    "report.lifecycleHook.group": Applied("install", "lab-group",
                                          hook_heard("AutoScalingGroupName", "lab-group")),
    # test_bundle.py adds it to a node that then fails.
    "report.bundle": Applied("install", "s3://late-bundles/", prints("gpuboot status", "s3://late-bundles/")),
    "report.metricsFile": Applied("install", "/run/gpuboot/other.prom",
                                  prints("cat /run/gpuboot/other.prom", "gpuboot_ready")),
    **under("pool", "never", name="other", instanceTypes=["p5.48xlarge"], role="role",
            instanceProfile="profile", subnets=["a=b"], securityGroups=["a=b"], ami="al2023@latest",
            cpuLimit=5, expireAfter="1h", consolidation="WhenEmptyOrUnderutilized", consolidateAfter="1m",
            minSize=1, maxSize=2, managed=True, efa=True, placementGroup="close", tags={"team": "ml"}),
    **under("pool", "never", capacityType="reserved", capacityReservation="cr-0abc1234"),
    **under("pool.volume", "never", size="200Gi", iops=4000, throughput=250, device="/dev/sda1",
            kmsKey="key"),
    **under("pool.takeOver", "never", url="https://files.example/gpuboot.tar.gz", sha256=SHA256),
    "pool.warmPool": Refused("never too", 1),
    "containerd.config": Applied("settings", '[debug]\naddress = "/run/debug.sock"\n',
                                 prints("cat /proc/net/unix", "/run/debug.sock")),
    "containerd.baseRuntimeSpec": Applied("settings", {"domainname": "edited"},
                                          prints("cat /etc/containerd/base-runtime-spec.json", "edited")),
    **under("instance.localStorage", "never", strategy="RAID0", mountPath="/mnt/other",
            disabledMounts=["SOCI"]),
    "instance.environment": Applied(
        "settings", {"default": {"FOR_ALL": "1"}, "kubelet": {"FOR_ONE": "1"}},
        lambda node: (process_has("kubelet", "environ", "FOR_ONE=1")(node), *(
            process_has(unit, "environ", "FOR_ALL=1")(node) for unit in ("containerd", "gpuboot-serve")))),
    "instance.network.nameservers": Applied("settings", ["192.0.2.1"],
                                            prints("cat /run/resolved-has-read", "DNS=192.0.2.1")),
    "instance.network.domains": Applied("settings", ["corp.example"],
                                        prints("cat /run/resolved-has-read", "Domains=corp.example")),
    **under("featureGates", "never", InstanceIdNodeName=True, FastImagePull=True),
    **under("bootstrapScript", "never in a script", ipFamily="ipv6", mountBpfFs=False),
    "bootstrapScript.useMaxPods": Applied("script", False, kubelet_has("maxPods", 110)),
    "bootstrapScript.pauseAccount": Applied("script", "111122223333", runs_with_sandbox(PAUSE)),
    "bootstrapScript.pauseVersion": Applied("script", "3.9", runs_with_sandbox(PAUSE)),
    "bootstrapScript.pauseImage": Applied("pause", "registry.example/pause",
                                          runs_with_sandbox("registry.example/pause:3.5")),
    "bootstrapScript.containerdConfigFile": Applied("own file", "/etc/own.toml",
                                                    prints("cat /proc/net/unix", "/run/own.sock")),
}


def batch(name):
    return {path: case for path, case in CASES.items() if case.batch == name}


def edit(node, values, status=0):
    """Gives what `init` has said. With no values it takes the edit back."""
    spec = {}
    for path, value in values.items():
        *sections, name = path.split(".")
        section = spec
        for each in sections:
            section = section.setdefault(each, {})
        section[name] = value(node.lab) if callable(value) else value
    node.write(EDIT, gpu_node(**spec))
    result = node.run("gpuboot init", check=False)
    assert result.returncode == status, result.stderr
    node.said = result.stderr
    return result.stderr


def values_of(cases):
    return {path: case.value for path, case in cases.items()}


def wait_showing(node, cases, wanted):
    for path, case in cases.items():
        def is_so():
            seen = case.shows(node)
            return all(bool(each) == wanted for each in (seen if isinstance(seen, tuple) else [seen]))
        wait_until(is_so, f"{path} to {'take' if wanted else 'lose'} effect")


def planned(node):
    return json.loads(node.read("/run/gpuboot/plan.json"))["config"]


def assert_refused(node, values):
    before = planned(node)
    for _ in range(2):
        said = edit(node, values, status=1)
        named = {name for line in said.splitlines() if " is not applied: " in line
                 for name in line.partition("the change of ")[2].partition(" is not")[0].split(", ")}
        assert named == set(values)
        assert planned(node) == before
    assert node.condition("GpuNodeReady")["status"] == "True"
    return said


def gpu_mode(node):
    return node.output(["python3", "-c", NVML])


def run_gpu_pod(node, resource="nvidia.com/gpu"):
    """Until it has heard of its pods, a new kubelet still counts the devices of deleted ones."""
    since = node.output("systemctl show --value -p InvocationID kubelet")
    wait_until(lambda: "Watching apiserver" in node.output(f"journalctl _SYSTEMD_INVOCATION_ID={since}"),
               "the kubelet to ask for its pods")
    return node.pod(gpus=1, resource=resource).wait_running()


def sharing(mode, replicas):
    return {"gpu.sharing.mode": mode, "gpu.sharing.replicas": replicas}


@pytest.fixture(scope="module")
def booted(new_module_node):
    node = new_module_node(gpu_node(gpu={"toolkit": {"source": "none"}}), instance_type="p5.4xlarge",
                           gpus=READY_DRIVER)
    node.write("/etc/systemd/system/systemd-resolved.service", RESOLVED)
    node.said = ""
    node.boot().wait_status()
    return node


@pytest.fixture
def node(booted):
    yield booted
    for pod in booted.pods:
        pod.delete()
    edit(booted, {})


def test_every_field_has_a_case_of_the_kind_that_its_row_promises(gpuboot_path):
    def fields(schema, prefix):
        for name, inner in schema["properties"].items():
            if "properties" in inner:
                yield from fields(inner, f"{prefix}{name}.")
            else:
                yield prefix + name, inner["description"].partition("has joined: ")[2]
    schema = json.loads(subprocess.check_output([gpuboot_path, "schema"]))
    promises = dict(fields(schema["properties"]["spec"], ""))
    assert set(promises) == set(CASES)
    assert [path for path, case in CASES.items()
            if type(case).__name__.lower() not in promises[path].lower()] == []


@pytest.mark.parametrize("name", ["never", "never too"])
def test_what_cannot_change_is_named_each_time_and_the_plan_keeps_what_is_in_force(node, name):
    assert_refused(node, values_of(batch(name)))


def test_a_default_that_is_spelled_out_is_no_change(node):
    assert "change" not in edit(node, {"gpu.blockJoin": True, "waitForScripts": True, "pool.maxSize": 10})


@pytest.mark.parametrize("name", ["settings", "slices", "mig", "external"])
def test_a_change_is_applied_and_so_is_its_removal(node, name):
    cases = batch(name)
    wait_showing(node, cases, False)
    said = edit(node, values_of(cases))
    assert [path for path in cases if path not in said] == []
    wait_showing(node, cases, True)
    assert "restarting" not in edit(node, values_of(cases))
    edit(node, {})
    wait_showing(node, cases, False)
    run_gpu_pod(node).delete()


def test_the_replicas_of_one_resource_change_once_no_pod_holds_a_gpu(node):
    cases = batch("uneven")
    before = {**values_of(batch("mig")), **sharing("time-slicing", 2)}
    after = {**before, **values_of(cases)}
    edit(node, before)
    node.wait_allocatable(4, "nvidia.com/mig-3g.40gb")
    pod = run_gpu_pod(node, "nvidia.com/mig-3g.40gb")
    assert "the change of gpu.sharing.resources is not applied" in edit(node, after, status=1)
    wait_showing(node, cases, False)
    pod.delete()
    assert "gpu.sharing.resources changed" in edit(node, after)
    wait_showing(node, cases, True)
    edit(node, before)
    node.wait_allocatable(4, "nvidia.com/mig-3g.40gb")


@pytest.mark.slow
def test_mps_is_entered_changed_and_left(node):
    for replicas, percent in ((2, 50), (4, 25)):
        edit(node, sharing("mps", replicas))
        node.wait_allocatable(replicas)
        pod = run_gpu_pod(node)
        assert pod.exec("cat $CUDA_MPS_PIPE_DIRECTORY/control").endswith(f"percentage {percent}")
        assert gpu_mode(node) == "exclusive"
        pod.delete()
    edit(node, {})
    node.wait_allocatable(1)
    assert "nvidia-cuda-mps-control" not in node.gpus.daemons() and gpu_mode(node) == "plain"
    assert "gpuboot-mps" not in node.output("cat /proc/mounts; ls /run /run/systemd/system")


@pytest.mark.slow
def test_one_mig_layout_replaces_another(node):
    for profile, count in (("3g.40gb", 2), ("1g.10gb", 7)):
        edit(node, {"gpu.mig.profile": profile})
        node.wait_allocatable(count)
        run_gpu_pod(node).delete()


def test_sharing_waits_for_the_last_pod_also_behind_a_kubelet_that_has_just_started(node):
    pod = run_gpu_pod(node)
    node.run("systemctl restart kubelet")
    assert f"default/{pod.name}" in assert_refused(node, sharing("time-slicing", 2))
    assert node.allocatable() == 1 and pod.phase() == "Running"
    pod.delete()
    edit(node, sharing("time-slicing", 2))
    node.wait_allocatable(2)


@pytest.mark.slow
def test_a_pod_that_is_admitted_after_the_first_look_keeps_its_gpu(node):
    """The signals make `serve` so slow to withdraw the GPU that a pod gets it first."""
    inventory = node.read(INVENTORY)
    node.write(EDIT, gpu_node(gpu={"mig": {"profile": "3g.40gb"}}))
    node.run("systemctl kill --kill-whom=main --signal=STOP gpuboot-serve")
    run = node.start("systemd-run --wait --pipe --unit=edit gpuboot init", stdin=subprocess.DEVNULL,
                     stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    wait_until(lambda: not node.exists(INVENTORY), "the withdrawal")
    node.run(f"systemctl kill --signal=STOP edit; cat >{INVENTORY}", input=inventory)
    node.run("systemctl kill --signal=CONT gpuboot-serve")
    pod = run_gpu_pod(node)
    node.run(f"rm {INVENTORY}; systemctl restart gpuboot-serve; systemctl kill --signal=CONT edit")
    said = run.communicate(timeout=90)[0]
    assert (run.returncode, gpu_mode(node), pod.phase()) == (1, "plain", "Running")
    assert f"default/{pod.name}" in said
    node.wait_allocatable(1)
    pod.delete()


def test_a_kubelet_setting_that_would_stop_the_kubelet_is_refused(node):
    assert "cpu_manager_state" in assert_refused(node, {"kubelet.config": {"cpuManagerPolicy": "static"}})
    assert_refused(node, {"kubelet.flags": ["--hostname-override=other"]})


@pytest.mark.slow
def test_a_taint_is_in_force_once_the_command_in_the_refusal_has_run(lab, node):
    for values in ({"kubelet.taints": ["a=1:NoSchedule"]}, {"kubelet.taints": ["a=2:NoSchedule"]}, {}):
        command = edit(node, values, status=1).splitlines()[-1].partition("; run kubectl ")[2]
        lab.kubectl(*command.split())
        edit(node, values)
        assert node.taints() == values.get("kubelet.taints", [])


def test_the_record_of_the_first_release_opens(node):
    saved = {"version": 1, "instanceId": node.instance_id, "record": {"taints": []}}
    node.write(RECORD, json.dumps(saved))
    assert_refused(node, {"kubelet.taints": ["a=1:NoSchedule"], "featureGates.InstanceIdNodeName": True})


def test_a_reboot_joins_whatever_has_changed_and_shares_anew_once_no_pod_is_left(new_node):
    node = new_node(gpu_node(gpu={}), gpus=READY_DRIVER).boot()
    node.wait_status()
    pod = node.pod(gpus=1).wait_running()
    node.stop()
    node.lab.api.delete(f"{pod.path}?gracePeriodSeconds=0")
    node.user_data = gpu_node(gpu={"sharing": {"mode": "time-slicing", "replicas": 3}}, waitForScripts=False,
                              featureGates={"InstanceIdNodeName": True})
    node.boot().wait_allocatable(3)
    assert "featureGates.InstanceIdNodeName" in node.wait_event("ChangeNotApplied")
    node.wait_condition("GpuNodeReady")
    node.wait_status()
    assert planned(node)["spec"]["waitForScripts"] is False
    wait_until(lambda: node.output("systemctl show --value -p SubState gpuboot") == "exited", "init to end")
    assert node.output("systemctl show --value -p NRestarts gpuboot") == "0"


@pytest.mark.slow
def test_a_reboot_joins_though_the_disks_cannot_take_their_new_strategy(new_node):
    node = new_node(gpu_node())
    node.write("/etc/tmpfiles.d/disk.conf",
               "L /dev/disk/by-id/nvme-Amazon_EC2_NVMe_Instance_Storage_1 - - - - /srv/disk\n")
    node.boot().wait_status()
    node.run("head -c 1M /dev/zero >/srv/disk; mkswap /srv/disk; sync")
    node.user_data = gpu_node(instance={"localStorage": {"strategy": "RAID0"}})
    node.reboot().wait_status()
    assert "instance.localStorage.strategy is not applied" in node.wait_event("ChangeNotApplied")


@pytest.mark.slow
def test_the_gpu_section_can_come_but_not_go(new_node):
    node = new_node(gpu_node(), gpus=READY_DRIVER).boot()
    node.wait_status()
    edit(node, {"gpu": {}})
    node.wait_allocatable(1)
    assert "the change of gpu is not applied" in edit(node, {}, status=1)
    assert node.allocatable() == 1


def test_what_is_fetched_or_reported_later_is_applied(lab, new_node):
    node = new_node(gpu_node(gpu={"toolkit": {"source": "none"}}), gpus=READY_DRIVER)
    node.add_mount(repositories.sites("apt") / repositories.TOOLKIT_HOST / "libnvidia-container",
                   "/srv/toolkit")
    node.add_mount(repositories.sites("apt") / repositories.CUDA_HOST / "compute/cuda/redist", "/srv/cuda")
    node.metadata["autoscaling/target-lifecycle-state"] = "InService"
    node.said = ""
    lab.registry.add(IMAGE)
    node.boot().wait_status()
    cases = batch("install")
    wait_showing(node, cases, False)
    cuda = {path: CASES[path].value for path in ("gpu.cuda.version", "gpu.cuda.install", "gpu.cuda.url")}
    edit(node, {**values_of(cases), **values_of(batch("repair")), **cuda})
    wait_showing(node, cases, True)
    assert "release 12.2" in node.output("/usr/local/cuda/bin/nvcc --version")
    wait_showing(node, batch("repair"), True)


def test_the_layout_of_the_bootstrap_script_takes_changes_and_removals(lab, new_node):
    for name in (PAUSE, "registry.example/pause:3.5"):
        lab.registry.add(name)
    node = new_node(gpu_node(bootstrapScript={})).boot()
    node.wait_status()
    node.write("/etc/own.toml",
               node.read("/etc/containerd/config.toml") + '[debug]\naddress = "/run/own.sock"\n')
    assert_refused(node, values_of(batch("never in a script")))
    settings = {path: CASES[path] for path in ("kubelet.config", "kubelet.podPidsLimit")}
    earlier = {}
    for cases in ({**batch("script"), **settings}, batch("pause"), batch("own file")):
        edit(node, values_of(cases))
        wait_showing(node, cases, True)
        wait_showing(node, earlier, False)
        earlier = cases
