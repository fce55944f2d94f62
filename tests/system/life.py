"""Seeded sequences of mishaps on a booted node. GPUBOOT_SEEDS=FIRST-LAST chooses the seeds."""
import os
import random
import time

from gpusim import READY_DRIVER
from harness import dra, gpu_node, views, wait_until

ROUNDS = 3
GPUS = 4
IMAGES = [f"registry.example/life/image:{number}" for number in range(3)]
SHARINGS = [{}, {"mode": "time-slicing", "replicas": 2}, {"mode": "mps", "replicas": 2}]
DAEMONS = ["nvidia-persistenced", "gpuboot-mps", "gpuboot-serve", "kubelet", "containerd"]
NVML_FAULTS = ["version-mismatch", "events-refused", "events-refused.1"]
# The pause before a failed boot's next try is the longest wait.
SETTLE_S = 180


class Life:
    """Each action takes its choices from the seed alone, never from the node, so a seed replays."""

    def __init__(self, node, chance, plugin, sharings):
        self.request = {"claim": dra.claim()} if plugin == "dra" else {"gpus": 1}
        self.sharings = sharings
        self.node = node
        self.chance = chance
        self.mends = {}
        self.dead_gpus = set()
        self.pods = []

    def note(self, text):
        print(time.strftime("%X"), text)

    def run(self, command):
        self.note(command)
        return self.node.run(command, check=False, timeout=300)

    def signal_child(self):
        child = self.chance.choice(["gpu-watch", "gpu-watch", "pull-background"])
        self.run(f"pkill -{self.chance.choice(['KILL', 'TERM', 'STOP'])} -f '^[^ ]+ {child}$'")

    def kill_serve(self):
        self.run("systemctl kill --kill-whom=main --signal=KILL gpuboot-serve")

    def restart(self):
        self.run(f"systemctl restart {self.chance.choice(['gpuboot-serve', 'kubelet', 'containerd'])}")

    def stop_daemon(self):
        unit = self.chance.choice(DAEMONS)
        self.run(f"systemctl stop {unit}")
        self.mends[unit] = lambda: self.run(f"systemctl start {unit}")

    def break_nvml(self):
        fault = self.chance.choice(NVML_FAULTS)
        self.note(f"{fault} comes")
        self.node.gpus.switch_on(fault)
        self.mends[fault] = lambda: self.node.gpus.switch_off(fault)

    def fill_run(self):
        self.run("cat /dev/zero >>/run/filler")
        self.mends["/run"] = lambda: self.run("rm /run/filler")

    def mend_one(self):
        if self.mends:
            self.mend(self.chance.choice(sorted(self.mends)))

    def mend(self, name):
        self.note(f"{name} is mended")
        self.mends.pop(name)()

    def send_harmless_xids(self):
        position, xid = self.chance.randrange(GPUS), self.chance.choice([13, 31, 43, 45])
        self.note(f"GPU {position} has XID {xid}")
        for _ in range(50):
            self.node.gpus.send_xid(position, xid)

    def kill_gpu(self):
        """XID 119 leaves no trace for a later watcher to find, so it repeats until it is heard."""
        position, xid = self.chance.randrange(GPUS), self.chance.choice([79, 119])
        can_be_heard = not self.mends.keys() & {*NVML_FAULTS, "gpuboot-serve"}
        self.note(f"GPU {position} dies")
        if xid == 119 and can_be_heard and not self.dead_gpus:
            def is_heard():
                self.node.gpus.send_xid(position, xid)
                return f"XID {xid}" in views.of_condition(self.node).text
            wait_until(is_heard, "the XID to be heard", SETTLE_S, interval=0.5)
        else:
            self.node.gpus.switch_on(f"gpu-lost.{position}")
            self.node.gpus.send_xid(position, 79)
        self.dead_gpus.add(position)

    def change_config(self):
        spec = {"gpu": {"sharing": self.chance.choice(self.sharings)},
                "kubelet": {"labels": {"life": self.chance.choice("ab")},
                            "podPidsLimit": self.chance.choice([4096, 4096, 8192])},
                "images": [{"name": name, "policy": self.chance.choice(["background", "wait", "require"])}
                           for name in self.chance.sample(IMAGES, self.chance.randrange(3))]}
        self.note(spec)
        self.node.write("/etc/gpuboot/config.d/90-edit.yaml", gpu_node(**spec))
        self.note(self.run("gpuboot init").stderr.splitlines()[-1:])

    def start_pod(self):
        # Two GPUs stay free: for the check, and for a deleted pod that a new kubelet still counts.
        if len(self.pods) < GPUS - 2:
            self.note("a pod starts")
            self.pods.append(self.node.pod(**self.request))

    def delete_pod(self):
        if self.pods:
            self.note("a pod is deleted")
            self.node.lab.api.delete(self.pods.pop(0).path)

    def act(self):
        weights = {self.signal_child: 6, self.kill_serve: 2, self.restart: 8, self.stop_daemon: 5,
                   self.break_nvml: 3, self.fill_run: 2, self.mend_one: 6, self.send_harmless_xids: 2,
                   self.kill_gpu: 1, self.change_config: 6, self.start_pod: 4, self.delete_pod: 3}
        self.chance.choices(list(weights), list(weights.values()))[0]()
        time.sleep(self.chance.choice([0, 0, 0.1, 1]))

    def settle(self):
        """The four agree. "Ready" needs a new pod with a GPU as its proof, and "not ready" a cause."""
        proofs = []

        def is_true(view):
            if not view.is_ready or self.dead_gpus:
                return not view.is_ready and (self.mends or self.dead_gpus)
            # After a restart of `serve` or the kubelet, a pod is rejected until this is there again.
            if not self.node.exists("/run/gpuboot/plugin-listed"):
                return False
            if not proofs:
                proofs.append(self.node.pod(**self.request))
            status = proofs[0].object()["status"]
            assert status["phase"] != "Failed", status
            return status["phase"] == "Running"
        view = views.wait_agreed(self.node, is_true, SETTLE_S)["condition"]
        self.note(f"settled: {view.reason}: {view.text}")
        if view.is_ready:
            assert len(proofs[0].gpu_nodes()) == 1
            proofs[0].delete()
        elif proofs:
            self.node.lab.api.delete(proofs[0].path)


def seeds(*default):
    first, _, last = os.environ.get("GPUBOOT_SEEDS", "").partition("-")
    if not first:
        return default
    return range(int(first), int(last or first) + 1)


def live(lab, new_node, seed, plugin, sharings):
    chance = random.Random(seed)
    for name in IMAGES:
        lab.registry.add(name)
    node = new_node(gpu_node(gpu={"sharing": chance.choice(sharings), "devicePlugin": plugin}),
                    instance_type="g4dn.12xlarge", gpus=READY_DRIVER).boot()
    node.wait_status()
    node.wait_ready()
    node.run("mount -o remount,size=64M /run")
    life = Life(node, chance, plugin, sharings)
    for _ in range(ROUNDS):
        for _ in range(chance.randint(2, 6)):
            life.act()
        life.settle()
    for name in sorted(life.mends):
        life.mend(name)
    life.settle()
    if life.dead_gpus and plugin == "dra":
        wait_until(lambda: len(dra.untainted(node)) == GPUS - len(life.dead_gpus), "the sound GPUs", SETTLE_S)
    elif life.dead_gpus:
        def offers_the_rest():
            capacity = int(node.object()["status"]["capacity"]["nvidia.com/gpu"])
            return 0 < node.allocatable() == capacity // GPUS * (GPUS - len(life.dead_gpus))
        wait_until(offers_the_rest, "the sound GPUs, and no others, to be offered", SETTLE_S)
