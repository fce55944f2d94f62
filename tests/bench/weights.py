"""The benchmarks' models, made up from a seed. Each object is a slice of one of a few files."""
import json
import random
import subprocess
from pathlib import Path

import s3_clients
from harness import cache
from s3_server import CATALOGUE, read_catalogue

SHARD_COUNT = 4
SHARD_SIZE = 1_000_000_000
SIDE_FILES = {"config.json": 25, "generation_config.json": 8, "tokenizer.json": 20_000}
SMALL_COUNT = 50_000
SMALL_SIZES = (1000, 8000)
FILES_A_FOLDER = 100
PIECE = 1 << 22


def add_scale_option(parser):
    parser.add_argument("--scale", type=float, default=1.0,
                        help="the share of the weights, and of the small files, to use in a trial")


def pieces(size):
    return (min(PIECE, size - at) for at in range(0, size, PIECE))


def write_files(folder, shard_size):
    chance = random.Random("weights")
    for number in range(SHARD_COUNT):
        with open(folder / f"shard{number}", "wb") as shard:
            shard.writelines(map(chance.randbytes, pieces(shard_size)))
    for name, count in SIDE_FILES.items():
        (folder / name).write_text(json.dumps({chance.randbytes(6).hex(): each for each in range(count)}))


def lay_out(folder, shard_size, small_count):
    """Yields each key, with its file, offset and size."""
    for model, count in (("shards", SHARD_COUNT), ("tenfold", 10 * SHARD_COUNT)):
        for name in SIDE_FILES:
            yield f"{model}/{name}", (name, 0, (folder / name).stat().st_size)
        for number in range(count):
            yield (f"{model}/model-{number + 1:05}-of-{count:05}.safetensors",
                   (f"shard{number % SHARD_COUNT}", 0, shard_size))
    chance = random.Random("small")
    for number in range(small_count):
        size = chance.randint(*SMALL_SIZES)
        yield (f"small/part{number // FILES_A_FOLDER}/file{number}",
               ("shard0", chance.randrange(shard_size - size), size))


def build(folder, shard_size, small_count):
    write_files(folder, shard_size)
    slices = dict(lay_out(folder, shard_size, small_count))
    distinct = list(set(slices.values()))
    answer = subprocess.run(
        [s3_clients.program("python"), "-I", Path(__file__).with_name("s3_checksums.py"), folder],
        input=json.dumps(distinct), stdout=subprocess.PIPE, text=True, check=True).stdout
    checksums = dict(zip(distinct, json.loads(answer)))
    (folder / CATALOGUE).write_text(json.dumps(
        {key: [*place, *checksums[place]] for key, place in slices.items()}))


class Weights:
    """The models "shards", "tenfold" and "small"."""

    def __init__(self, scale):
        sizes = round(SHARD_SIZE * scale), round(SMALL_COUNT * scale)
        self.folder = cache.entry("bench-weights", [SHARD_COUNT, SIDE_FILES, SMALL_SIZES, sizes],
                                  lambda folder: build(folder, *sizes))
        self.catalogue = read_catalogue(self.folder)

    def objects(self, model):
        return {key.removeprefix(f"{model}/"): each for key, each in self.catalogue.items()
                if key.startswith(f"{model}/")}

    def size(self, model):
        return sum(each.size for each in self.objects(model).values())

    def check_copy(self, model, copy):
        objects = self.objects(model)
        found = {str(path.relative_to(copy)) for path in copy.rglob("*") if not path.is_dir()}
        assert found == set(objects), f"missing or extra: {sorted(found ^ set(objects))[:10]}"
        for name, each in objects.items():
            with open(self.folder / each.file, "rb") as source, open(copy / name, "rb") as copied:
                source.seek(each.offset)
                is_same = all(source.read(length) == copied.read(length) for length in pieces(each.size))
                assert is_same and not copied.read(1), f"{name} differs from its source"
