"""`gpuboot fetch` against minio and the Hub's stand-in: a whole model, or a cause and a fix."""
import itertools
import os
import random
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest

from harness.aws import s3_error
from harness.signatures import EXPIRED_TOKEN
from stores.hub import CDN_HOST, HOST
from weights import LARGE, MIB, MODEL, RANGE, SMALL, downloads, flip, upload

PART = 5 * MIB


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Fetch:
    def __init__(self, lab, program, folder, environment):
        self.lab, self.program, self.environment = lab, program, environment
        self.target = folder / "model"
        self.entry, self.root = [], ""

    def start(self, source, *options, before=(), user=None, **variables):
        with self.lab.network.inside():
            return subprocess.Popen(
                [*self.entry, *before, self.program, "fetch", *options, source,
                 str(self.target).removeprefix(self.root)], text=True, user=user,
                stderr=subprocess.PIPE, env={"PATH": os.environ["PATH"], **self.environment, **variables})

    def run(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        said = process.communicate(timeout=120)[1]
        assert process.returncode == status, said
        return said

    def gives(self, files, *arguments, **options):
        said = self.run(*arguments, **options)
        assert tree(self.target) == files
        assert sorted(os.listdir(self.target.parent)) == [".model.gpuboot.json", "model"]
        return said

    def fails(self, cause, fix, *arguments, **options):
        said = self.run(*arguments, status=1, **options)
        assert fix in said.splitlines()[-1].partition(cause)[2].partition("; ")[2], said
        assert not self.target.exists()
        return said


@pytest.fixture
def fetch(lab, gpuboot_path, tmp_path, s3, hub):
    program = os.environ.get("GPUBOOT_SANITIZED", gpuboot_path)
    return Fetch(lab, program, tmp_path, {**s3.environment(), **hub.environment(tls=True)})


@pytest.fixture(scope="module")
def uploaded(s3):
    return upload(s3, MODEL)


@pytest.fixture
def bucket(uploaded):
    bucket = uploaded[0]
    bucket.source = uploaded[1]
    bucket.requests, bucket.extra_listing, bucket.meddle, bucket.tamper = [], [], None, None
    return bucket


def test_a_prefix_gives_its_files_and_not_its_neighbours(fetch, s3):
    bucket, source = upload(s3, MODEL)
    bucket.put("llama-old/config.json", b"old")
    bucket.extra_listing = [{"Key": "llama/folder/", "Size": 0, "ETag": '"0"', "StorageClass": "STANDARD"}]
    assert "no checksum" not in fetch.gives(MODEL, source.rstrip("/"))
    assert sorted(first for method, key, first in bucket.requests
                  if method == "GET" and key.endswith(".safetensors")) == [0, RANGE, 2 * RANGE]


def test_minio_itself_serves_it_and_the_listing_has_pages(fetch, s3):
    files = {f"part/{number}": b"%d" % number for number in range(1010)} | SMALL
    fetch.gives(files, upload(s3, files)[1], **s3.environment(direct=True), AWS_SESSION_TOKEN="")


def test_it_needs_no_root(fetch, bucket, gpuboot_path):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        fetch.program, fetch.target = shutil.copy(gpuboot_path, folder), Path(folder, "own/model")
        authority = shutil.copy(fetch.environment["AWS_CA_BUNDLE"], folder)
        fetch.target.parent.mkdir()
        os.chown(fetch.target.parent, 65534, 65534)
        fetch.gives(MODEL, bucket.source, user=65534, AWS_CA_BUNDLE=authority)


def test_globs_select_and_an_idle_one_is_named(fetch, bucket):
    said = fetch.gives({name: MODEL[name] for name in ("config.json", "model.safetensors")}, bucket.source,
                       "--include", "*.json", "--include", "*.safetensors", "--include", "*.pth",
                       "--exclude", "original/", "--exclude", "*.gguf")
    assert "'*.gguf' matches no file" in said and said.count("matches no file") == 1


def test_globs_that_leave_nothing_and_an_empty_prefix_are_errors(fetch, bucket):
    fetch.fails("leave none of its 5 files", "write globs", bucket.source, "--include", "*.gguf")
    fetch.fails("it has no files", "check the source", bucket.source + "config.json")
    fetch.fails("NoSuchBucket", "check the name", "s3://models-absent/x")
    assert os.listdir(fetch.target.parent) == []


def test_a_bucket_in_another_region_is_followed(fetch, s3):
    bucket, source = upload(s3, SMALL)
    bucket.region = "eu-west-1"
    fetch.gives(SMALL, source, AWS_REGION="")


@pytest.mark.parametrize("options", [
    *({"checksum": each} for each in ("CRC64NVME", "CRC32", "CRC32C", "SHA1", "SHA256")),
    {"part_size": PART}, {"part_size": PART, "checksum": "CRC32C", "checksum_type": "FULL_OBJECT"},
    *({"part_size": PART, "checksum": each} for each in ("CRC32", "SHA256")),
    {"part_size": [PART, PART + 77], "checksum": "SHA1"}], ids=str)
def test_each_kind_of_checksum_passes_good_bytes_and_finds_a_flipped_bit(fetch, s3, options):
    files = {"large": LARGE[:RANGE + 99], "small": b"few bytes"}
    bucket, source = upload(s3, files, **options)
    for name in files:
        bucket.tamper = flip(name)
        fetch.fails(f"{name}: its content does not match", "upload it again", source)
        shutil.rmtree(fetch.target.with_name(".model.gpuboot-partial"), ignore_errors=True)
    bucket.tamper = None
    assert "no checksum" not in fetch.gives(files, source)


def test_a_bit_that_flips_once_is_fetched_again(fetch, bucket):
    bucket.tamper = flip("model.safetensors", times=1)
    assert "fetching model.safetensors again" in fetch.gives(MODEL, bucket.source)


def test_the_log_says_where_the_store_has_no_checksum(fetch, s3):
    said = fetch.gives(SMALL, upload(s3, SMALL, checksum=None)[1])
    assert all(f"no checksum for {name}" in said for name in SMALL)


@pytest.mark.parametrize("change", ["the file under way", "a finished file", "a new file", "a deleted file"])
def test_a_model_that_changes_midway_comes_as_the_new_one(fetch, s3, change):
    files = {"config.json": b"old", "weights": LARGE}
    bucket, source = upload(s3, files)
    path, content = {"the file under way": ("weights", LARGE[::-1]),
                     "a finished file": ("config.json", b"new"),
                     "a new file": ("extra", b"x"), "a deleted file": ("weights", None)}[change]
    once = threading.Lock()

    def meddle(request, key):
        if request.headers.get("Range", "").startswith(f"bytes={RANGE}-") and once.acquire(blocking=False):
            bucket.put(f"llama/{path}", content) if content else bucket.delete(f"llama/{path}")
    bucket.meddle = meddle
    said = fetch.gives({name: each for name, each in {**files, path: content}.items() if each}, source)
    assert "trying model again" in said


def test_a_model_that_never_rests_is_given_up(fetch, s3):
    bucket, source = upload(s3, {"config.json": b"0"})
    count = itertools.count(1)
    bucket.meddle = lambda request, key: key and not bucket.put(key, b"%d" % next(count))
    fetch.fails("replaced or deleted", "let the upload end", source)


def test_503s_and_broken_connections_are_ridden_out(fetch, bucket):
    requests, bodies = itertools.count(), itertools.count()
    bucket.meddle = lambda request, key: next(requests) % 3 == 0 and not s3_error(
        request, 503, "SlowDown", "Please reduce your request rate.")
    bucket.tamper = lambda key, first, body: body[:len(body) // 3] if next(bodies) % 2 else body
    fetch.gives(MODEL, bucket.source)


def test_503s_that_last_are_named(fetch, bucket):
    bucket.meddle = lambda request, key: key and not s3_error(request, 503, "SlowDown", "Slow down.")
    fetch.fails("503", "try again later", bucket.source, AWS_MAX_ATTEMPTS="2")


def test_expired_keys_are_named(fetch, bucket):
    said = fetch.fails("ExpiredToken", "credentials", bucket.source, AWS_SESSION_TOKEN=EXPIRED_TOKEN)
    assert EXPIRED_TOKEN not in said


def test_with_no_keys_it_says_how_to_give_them(fetch, bucket):
    fetch.fails("no AWS credentials", "AWS_ACCESS_KEY_ID", bucket.source, AWS_ACCESS_KEY_ID="")


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
@pytest.mark.parametrize("message, fix", [("Access Denied", "allow s3:GetObject"),
                                          ("not authorized to perform: kms:Decrypt", "allow kms:Decrypt")])
def test_a_denied_key_is_named_with_its_permission(fetch, bucket, name, message, fix):
    bucket.meddle = lambda request, key: key.endswith(name) and not s3_error(
        request, 403, "AccessDenied", message)
    fetch.fails(f"{name}: s3:GetObject", fix, bucket.source)


@pytest.mark.parametrize("key",
                         ["../out", "a/../../out", "/out", "a//b", "./a", "config.json/below", "n" * 256])
def test_a_key_that_cannot_be_a_path_is_refused_before_anything_is_written(fetch, bucket, key):
    bucket.extra_listing = [{"Key": f"llama/{key}", "Size": 1, "ETag": '"1"', "StorageClass": "STANDARD"}]
    fetch.fails("the path", "exclude", bucket.source)
    assert os.listdir(fetch.target.parent) == [] and downloads(bucket) == set()


@pytest.fixture
def small_disk(fetch):
    """In a mount namespace of its own, where the fetch then runs. Gives the way in from outside."""
    folder = fetch.target.parent
    script = 'mount -t tmpfs -o size=20m small "$0" && echo && cat'
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", script,
                           folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        fetch.entry = ["nsenter", "--mount", f"--target={holder.pid}"]
        fetch.root = f"/proc/{holder.pid}/root"
        fetch.target = Path(f"{fetch.root}{fetch.target}")
        yield fetch.target.parent


def test_a_model_that_cannot_fit_is_refused_before_its_first_byte(fetch, bucket, small_disk):
    fetch.fails("does not fit: it needs 36 MB more", "larger volume", bucket.source)
    assert os.listdir(small_disk) == [] and downloads(bucket) == set()


def test_a_disk_that_fills_meanwhile_is_named(fetch, s3, small_disk):
    files = {f"part{number}": LARGE[:900_000] for number in range(8)}
    bucket, source = upload(s3, files)
    once = threading.Lock()

    def fill(request, key):
        if key and once.acquire(blocking=False):
            (small_disk / "filler").write_bytes(bytes(15 * MIB))
        time.sleep(0.2)
    bucket.meddle = fill
    fetch.fails("No space left", "free some space", source)
    (small_disk / "filler").unlink()
    fetch.gives(files, source)


def test_a_mount_point_is_refused_as_the_directory(fetch, bucket, small_disk):
    fetch.target = small_disk
    assert "name a directory inside it" in fetch.run(bucket.source, status=1)


def test_a_second_run_fetches_nothing_and_no_other_content_is_replaced(fetch, s3):
    bucket, source = upload(s3, SMALL)
    fetch.target.mkdir(0o700)
    fetch.gives(SMALL, source)
    assert fetch.target.stat().st_mode & 0o777 == 0o700
    bucket.requests.clear()
    fetch.gives(SMALL, source)
    assert downloads(bucket) == set()
    bucket.put("llama/config.json", b"new")
    assert "already holds another model, or another version" in fetch.run(source, status=1)
    shutil.copytree(fetch.target.rename(fetch.target.with_name("moved")), fetch.target)
    assert "something that gpuboot has not fetched" in fetch.run(source, status=1)
    assert tree(fetch.target) == SMALL


def test_two_at_once_fetch_it_once(fetch, bucket):
    for process in [fetch.start(bucket.source) for _ in range(2)]:
        said = process.communicate()[1]
        assert process.returncode == 0, said
    assert tree(fetch.target) == MODEL
    assert bucket.requests.count(("GET", "llama/config.json", None)) == 1


def test_a_planted_link_is_not_followed(fetch, bucket, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    fetch.target.with_name(".model.gpuboot-partial").symlink_to(elsewhere)
    fetch.fails("not a directory of this user's alone", "remove it", bucket.source)
    assert os.listdir(elsewhere) == []


def test_a_resume_keeps_finished_files_but_not_one_that_a_power_cut_has_damaged(fetch, s3):
    bucket, source = upload(s3, {**SMALL, "last": b"z"})
    bucket.meddle = lambda request, key: key.endswith("last") and not (
        time.sleep(1) or s3_error(request, 403, "AccessDenied", "Access Denied"))
    fetch.fails("last", "allow", source)
    with open(fetch.target.with_name(".model.gpuboot-partial") / "files/weights.bin", "r+b") as file:
        file.write(bytes(4096))
    bucket.meddle, bucket.requests = None, []
    fetch.gives({**SMALL, "last": b"z"}, source)
    assert downloads(bucket) == {"weights.bin", "last"}


def test_sigkill_at_100_seeded_points_leaves_all_or_nothing_and_resumes(fetch, s3, gpuboot_path):
    """Each round kills at a system call that the seed picks, so the points reach the commit too."""
    files = {f"dir{number % 2}/shard{number}": LARGE[number:number + size]
             for number, size in enumerate([2 * MIB, MIB + 1, 300_000, 70_000, 9, 0])}
    bucket, source = upload(s3, files)
    fetch.program = gpuboot_path
    points = [*(("mkdir", when) for when in (1, 2, 3)), ("syncfs", 1), ("fsync", 1), ("fsync", 2),
              ("fsync", 3),
              ("rename", 1), ("rename", 2), ("unlink", 1), ("rmdir", 1), ("fallocate", 1), ("fallocate", 2),
              ("flock", 1), ("write", 1), ("write", 2), *(("pwrite64", when) for when in range(1, 9)),
              *(("recvfrom", when) for when in (1, 10, 30, 60))]
    chance, killed, resumed = random.Random(16), 0, 0
    journal = fetch.target.with_name(".model.gpuboot-partial") / "journal"
    while killed < 100:
        call, when = chance.choice(points)
        finished = journal.stat().st_size // 40 if journal.exists() else 0
        bucket.requests.clear()
        process = fetch.start(source, before=["strace", "-f", "-o", "/dev/null", "-e", f"trace=/^{call}",
                                              "-e", f"inject=/^{call}:signal=KILL:when={when}"])
        said = process.communicate()[1]
        assert process.returncode in (0, -9), said
        assert len(downloads(bucket)) <= 5 - finished, (call, when)
        killed += process.returncode != 0
        resumed += finished > 0
        if fetch.target.exists():
            fetch.gives(files, source)
            shutil.rmtree(fetch.target)
    fetch.gives(files, source)
    assert resumed > 10


def test_the_hub_gives_one_commit_whatever_happens_to_the_branch(fetch, hub):
    repository = hub.repository(MODEL)
    repository.page_size = 2
    repository.meddle = lambda request, path: path and not repository.commit({"other": b"1"})
    assert repository.branches["main"] in fetch.gives(MODEL, f"hf://{repository.name}")
    assert [method for _, method, path, _ in repository.requests if path.endswith(".safetensors")] == ["HEAD"]


def test_a_revision_with_a_slash_in_a_renamed_repository(fetch, hub):
    repository = hub.repository({"old": b"1"})
    name = repository.name
    repository.commit(SMALL, branch="refs/pr/1")
    repository.rename(f"{name}-v2")
    fetch.fails("has no revision v9", "name a branch", f"hf://{name}@v9")
    fetch.gives(SMALL, f"hf://{name}@refs/pr/1")


@pytest.mark.parametrize("name", SMALL)
def test_a_flipped_bit_from_the_hub_is_found(fetch, hub, name):
    repository = hub.repository(SMALL)
    repository.tamper = flip(name)
    fetch.fails(f"{name}: its content does not match", "proxy", f"hf://{repository.name}")


@pytest.mark.parametrize("when", ["before its first use", "in the middle of a file"])
def test_rate_limits_and_expired_urls_are_ridden_out(fetch, hub, when):
    repository = hub.repository(MODEL)
    repository.throttle(2)
    count = itertools.count()
    if when == "before its first use":
        repository.meddle = lambda request, path: (
            request.host == CDN_HOST and next(count) == 0 and repository.expire_urls())
    else:
        repository.tamper = lambda path, first, body: (
            path == "model.safetensors" and next(count) == 0 and repository.expire_urls() or body)
    fetch.gives(MODEL, f"hf://{repository.name}")


def test_a_gated_repository_needs_its_token_which_goes_to_the_hub_alone(fetch, hub):
    repository = hub.repository(MODEL, gated=True)
    source = f"hf://{repository.name}"
    fetch.fails("is gated, and there is no token", "HF_TOKEN", source)
    said = fetch.fails("the token has no access", "accept its terms", source, HF_TOKEN=hub.stranger_token)
    repository.requests.clear()
    said += fetch.gives(MODEL, source, HF_TOKEN=f"{repository.token}\r\n")
    assert {(host, login) for host, _, _, login in repository.requests} == {
        (HOST, f"Bearer {repository.token}"), (CDN_HOST, None)}
    assert "hf_" not in said and "Signature" not in said and "no checksum" not in said


def test_a_private_or_absent_repository_and_a_broken_token_are_named(fetch, hub):
    source = f"hf://{hub.repository(SMALL, private=True).name}"
    fetch.fails("is private and there is no token", "HF_TOKEN", source)
    fetch.fails("the token is not valid", "check its name", "hf://lab/absent", HF_TOKEN=hub.stranger_token)
    assert "sec" not in fetch.fails("does not hold one token", "alone", source, HF_TOKEN="sec ret\nX: y")


def test_a_path_from_the_hub_cannot_leave_the_directory(fetch, hub):
    fetch.fails("the path '../out'", "exclude", f"hf://{hub.repository({'../out': b'x'}).name}")
    assert os.listdir(fetch.target.parent) == []


@pytest.mark.parametrize("arguments", [
    ["https://example.com/x"], ["s3://Bucket/x"], ["hf://alone"], ["s3://b/a/../c"], ["s3://b/*.bin"],
    ["hf://a/b", "--include", "/absolute"]], ids=str)
def test_a_mistake_in_the_arguments_changes_nothing(fetch, arguments):
    fetch.run(*arguments, status=2)
    assert os.listdir(fetch.target.parent) == []
