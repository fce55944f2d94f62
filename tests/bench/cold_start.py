"""The cold start: from a node's start until a GPU pod has read its model, with gpuboot and AWS's recipe."""
import functools
import time
from collections import namedtuple
from datetime import datetime

import baselines
import boot
import recipe
from common import GPUBOOT, interleave, machine_cpu_s, print_table, sync_volume
from harness import Lab
from site_bucket import ENDPOINT, SiteBucket, source
from site_registry import SiteRegistry
from weights import Weights, add_scale_option

MODEL = "shards"
NAME = "llama"
FOLDER = f"/models/{NAME}"
# dd, since busybox's cat would splice the pages away unread. Then it stays, as an engine would.
READ = f"""
total=0
for file in {FOLDER}/*; do
    dd if="$file" of=/dev/null bs=1M 2>/dev/null && total=$((total + $(stat -Lc %s "$file")))
done
echo "read $total bytes"
exec sleep inf"""


def gpuboot_node(lab, image):
    return boot.gpuboot_node(lab, image, models=[{"name": NAME, "source": source(MODEL)}],
                             instance={"environment": {"default": {"AWS_ENDPOINT_URL_S3": ENDPOINT}}})


Contender = namedtuple("Contender", "make_node store script mounts volumes", defaults=[[], []])
CONTENDERS = {
    "gpuboot": Contender(gpuboot_node, "/var/lib/gpuboot-models", READ),
    "recipe": Contender(recipe.recipe_node, recipe.HOST_PATH, recipe.wait_loop(FOLDER) + READ,
                        recipe.MOUNTS, recipe.VOLUMES),
}


def create_pod(node, image, contender):
    return node.pod(volumes=contender.volumes, containers=[{
        "name": "main", "image": image, "command": ["sh", "-c", contender.script],
        "volumeMounts": contender.mounts, "resources": {"limits": {"nvidia.com/gpu": 1}}}])


def wait_first_line(pod):
    """Gives when containerd logged it, and its text. The API server would tell of it a second late."""
    line = pod.node.output(f"head -n1 <(tail -n+1 -f /var/log/pods/default_{pod.name}_*/main/0.log 2>&1)")
    stamp, _, _, text = line.split(" ", 3)
    return datetime.fromisoformat(stamp).timestamp(), text


def run_once(lab, registry, size, contender, verbose):
    with boot.prepared(contender.make_node(lab, registry.reference()), registry, verbose) as node:
        # The node's own root is an overlay that never syncs.
        store = node.folder / "models"
        store.mkdir()
        node.add_mount(store, contender.store, writable=True)
        pod = create_pod(node, registry.reference(), contender)
        sync_volume(node.folder)
        cpu_before, start = machine_cpu_s(), time.time()
        node.boot()
        boot.wait_running(pod)
        running = time.time()
        read, text = wait_first_line(pod)
        sync_volume(node.folder)
        figures = {"Read, s": read - start, "Synced, s": time.time() - start, "Running, s": running - start,
                   "Machine's CPU, s": machine_cpu_s() - cpu_before}
        assert text == f"read {size} bytes", f"the model has {size} bytes, but the pod says: {text}"
        written = max(path.stat().st_ctime for path in store.rglob("*.safetensors"))
        return {**figures, "Weights written, s": written - start}


def add_options(parser):
    parser.add_argument("--only", choices=CONTENDERS, action="append", help="repeatable")
    parser.add_argument("--journal", action="store_true", help="print each node's journal")
    add_scale_option(parser)


def main(options):
    weights = Weights(options.scale)
    size = weights.size(MODEL)
    with Lab(GPUBOOT) as lab:
        registry = SiteRegistry(lab)
        SiteBucket(lab.network, lab.processes, lab.web.authority, weights)
        baselines.deploy_device_plugin(lab)
        recipe.deploy_preloader(lab, NAME, source(MODEL))
        results = interleave({
            name: functools.partial(run_once, lab, registry, size, CONTENDERS[name], options.journal)
            for name in options.only or CONTENDERS}, options.rounds)
    print_table(f"From the node's start until a GPU pod has read {size / 1e9:.2f} GB of weights",
                results, "Read, s")
