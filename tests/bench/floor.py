"""The CPU time of what no puller can skip: inflating, hashing the tar, and writing to the page cache."""
import hashlib
import os
import subprocess
import tempfile
import time
from collections import Counter

import image
from common import median

PIECE = 1 << 19


def measure(folder):
    """One part after another, on one thread."""
    parts = Counter()

    def timed(part, work, data):
        start = time.thread_time()
        work(data)
        parts[part] += time.thread_time() - start
    # The files stay until the end, as a pull's do: memory that was just freed is cheaper to fill.
    outputs = [tempfile.TemporaryFile(dir=folder) for _ in image.layers()]
    for layer, output in zip(image.layers(), outputs):
        with open(os.memfd_create("tar"), "rb") as tar:
            inflater = subprocess.Popen(["igzip", "-dc", image.folder() / layer["digest"]], stdout=tar)
            _, status, usage = os.wait4(inflater.pid, 0)
            assert status == 0
            parts["inflate"] += usage.ru_utime
            tar.seek(0)
            while data := tar.read(PIECE):
                timed("hash the tars", hashlib.sha256, data)
                timed("write", output.write, data)
    for output in outputs:
        output.close()
    return parts


def report(folder, runs):
    unpacked = sum(layer["unpacked"] for layer in image.layers()) / 1e9
    packed = sum(layer["size"] for layer in image.layers()) / 1e9
    print(f"\nThe image has {packed:.2f} GB, and {unpacked:.2f} GB unpacked. gpuboot writes "
          f"{median(runs, 'Written, GB') / unpacked:.3f} times that.")
    floors = [measure(folder) for _ in range(2)]
    parts = {part: median(floors, part) for part in floors[0]}
    total = sum(parts.values())
    print(f"The floor is {total:.2f} CPU seconds "
          f"({', '.join(f'{part} {seconds:.2f}' for part, seconds in parts.items())}). "
          f"gpuboot takes {median(runs, 'CPU, s') / total:.2f} times that.")
