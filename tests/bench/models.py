"""A model from S3: gpuboot fetch against s5cmd and the AWS CLI, each timed until its data is on the disk."""
import functools
import mmap
import shutil
import subprocess
import time
from collections import namedtuple
from contextlib import ExitStack, closing

import s3_clients
from common import GPUBOOT, interleave, machine_cpu_s, print_table, sync_volume
from harness.lab import claim_folder, remove_run
from harness.network import Network
from harness.pki import Authority
from harness.processes import PATH, Processes
from recipe import S5CMD_OPTIONS
from site_bucket import ENDPOINT, SiteBucket, source
from weights import Weights, add_scale_option

SPARE_BYTES = 5_000_000_000
MOST_WARMED_BYTES = 5_000_000_000


def own_fetch(url, target):
    return [GPUBOOT, "fetch", url, target]


def s5cmd(options, url, target):
    return [s3_clients.program("s5cmd"), "--log", "error", "--endpoint-url", ENDPOINT, "cp", *options,
            f"{url}*", f"{target}/"]


def aws_cli(url, target):
    return [*s3_clients.aws_cli(), "s3", "cp", "--recursive", "--only-show-errors", url, target]


CONTENDERS = {
    "gpuboot": own_fetch,
    "s5cmd": functools.partial(s5cmd, []),
    "s5cmd-blueprint": functools.partial(s5cmd, S5CMD_OPTIONS),
    # Small parts end closer together, and lose less to a straggler.
    "s5cmd-5x5": functools.partial(s5cmd, s3_clients.s5cmd_options(5, 5)),
    "s5cmd-8x8": functools.partial(s5cmd, s3_clients.s5cmd_options(8, 8)),
    "aws": aws_cli,
}
Case = namedtuple("Case", "title model trouble contenders", defaults=["none", tuple(CONTENDERS)])
CASES = {
    "shards": Case("Weights in 4 shards", "shards"),
    "stragglers": Case("Weights in 4 shards, and 1 connection in 20 at 1.25 MB/s", "shards", "stragglers"),
    "latency": Case("Weights in 4 shards, and 30 ms to the first byte", "shards", "latency"),
    "tenfold": Case("Weights in 40 shards", "tenfold", contenders=["gpuboot"]),
    "small": Case("Small files", "small", contenders=["gpuboot", "s5cmd"]),
}


class Bench:
    """A bucket and a folder to copy it to, in a network with no route out."""

    def __init__(self, cleanup, weights, case):
        self.weights, self.model = weights, case.model
        self.checked = set()
        self.folder, lock = claim_folder()
        cleanup.enter_context(lock)
        cleanup.callback(remove_run, self.folder)
        self.network = cleanup.enter_context(closing(Network()))
        self.processes = cleanup.enter_context(closing(Processes()))
        authority = Authority(self.folder / "web", "gpuboot lab")
        self.bucket = SiteBucket(self.network, self.processes, authority, weights, case.trouble)
        self.environment = {
            "PATH": PATH, "HOME": self.folder, "AWS_ENDPOINT_URL": ENDPOINT, "AWS_CA_BUNDLE": authority.path,
            "AWS_REGION": "us-west-2", "AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up",
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": "http://127.0.0.1:9"}

    def time_copy(self, argv):
        usage = self.folder / "usage"
        sync_volume(self.folder)
        self.bucket.end_run()
        warm_memory(self.weights.size(self.model))
        machine_before, start = machine_cpu_s(), time.monotonic()
        # GNU time, since a child of this process would count this process's memory as its own.
        process = self.processes.start(
            self.network, ["/usr/bin/time", "--format=%U %S %M", f"--output={usage}",
                           "setpriv", "--pdeathsig=KILL", *argv],
            env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        log = process.communicate()[0].decode(errors="replace")
        returned = time.monotonic()
        sync_volume(self.folder)
        synced, machine_after = time.monotonic(), machine_cpu_s()

        assert process.returncode == 0, f"{argv[0]} exited with {process.returncode}:\n{log[-2000:]}"
        user, system, resident_kib = map(float, usage.read_text().split())
        return {"Synced, s": synced - start, "Returned, s": returned - start, "CPU, s": user + system,
                "Resident, MB": resident_kib * 1024 / 1e6, "Machine's CPU, s": machine_after - machine_before,
                **self.bucket.end_run()}

    def run_once(self, name):
        target = self.folder / "copy"
        figures = self.time_copy(CONTENDERS[name](source(self.model), target))
        if name not in self.checked:
            self.weights.check_copy(self.model, target)
            self.checked.add(name)
        shutil.rmtree(target)
        return figures


def warm_memory(size):
    """A virtual machine may give free memory back to its host, and then pays to touch it again.

    How much has gone depends on how long the last copy took to delete, so each run starts afresh.
    """
    mmap.mmap(-1, min(size, MOST_WARMED_BYTES), mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()


def run_case(key, weights, options):
    case = CASES[key]
    names = [name for name in case.contenders if name in (options.only or CONTENDERS)]
    size = weights.size(case.model)
    title = f"{case.title} ({len(weights.objects(case.model)):,} files, {size / 1e9:.2f} GB)"
    if not names:
        print(f"\n{title}: left out, since it is only for {' and '.join(case.contenders)}")
    elif shutil.disk_usage(weights.folder).free < size + SPARE_BYTES:
        print(f"\n{title}: left out, since it needs {(size + SPARE_BYTES) / 1e9:.0f} GB of free disk")
    else:
        with ExitStack() as cleanup:
            bench = Bench(cleanup, weights, case)
            results = interleave({name: functools.partial(bench.run_once, name) for name in names},
                                 1 if key == "tenfold" else options.rounds)
        print_table(title, results, "Synced, s")


def add_options(parser):
    parser.add_argument("--case", choices=CASES, action="append", help="repeatable; all by default")
    parser.add_argument("--only", choices=CONTENDERS, action="append", help="repeatable")
    add_scale_option(parser)


def main(options):
    weights = Weights(options.scale)
    for key in options.case or CASES:
        run_case(key, weights, options)
