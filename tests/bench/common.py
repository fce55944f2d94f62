"""What the benchmarks share: interleaved rounds, and tables of medians."""
import ctypes
import os
import statistics
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
GPUBOOT = Path(os.environ.get("GPUBOOT", REPOSITORY / "build/gpuboot")).resolve()
# These hide the CPU's SHA extensions from OpenSSL and from Go.
NO_SHA = {"OPENSSL_ia32cap": ":~0x20000000", "GODEBUG": "cpu.sha=off"}


def hide_sha(node):
    node.write("/etc/systemd/system.conf.d/no-sha.conf", "[Manager]\nDefaultEnvironment=" + " ".join(
        f"{name}={value}" for name, value in NO_SHA.items()))
    # The shim would warn of that variable, in the output that containerd takes for its address.
    node.write("/usr/local/bin/containerd-shim-runc-v2",
               '#!/bin/sh\nexec env -u GODEBUG /usr/bin/containerd-shim-runc-v2 "$@"\n', 0o755)


def interleave(contenders, rounds):
    """Each contender is a function that gives figures by name. Gives each one's list of those."""
    results = {name: [] for name in contenders}
    for number in range(1, rounds + 1):
        for name, run in contenders.items():
            results[name].append(run())
            figures = ", ".join(f"{key} {value:.2f}" for key, value in results[name][-1].items())
            print(f"round {number}, {name}: {figures}", file=sys.stderr, flush=True)
    return results


def median(runs, figure):
    return statistics.median(run[figure] for run in runs)


def print_table(title, results, main_figure):
    """The main figure comes with its range, and with its ratio to the first contender's."""
    figures = list(dict.fromkeys(key for runs in results.values() for key in runs[0]))
    first = median(next(iter(results.values())), main_figure)
    print(f"\n{title}\n\n| | {' | '.join(figures)} | Ratio |\n|{'---|' * (len(figures) + 2)}")
    for name, runs in results.items():
        cells = [f"{median(runs, key):.2f}" if all(key in run for run in runs) else "" for key in figures]
        values = [run[main_figure] for run in runs]
        cells[figures.index(main_figure)] += f" ({min(values):.1f}-{max(values):.1f})"
        print(f"| {name} | {' | '.join(cells)} | {median(runs, main_figure) / first:.2f} |", flush=True)


def machine_cpu_s():
    """Everybody's, the registry's included. A run that something else disturbed stands out here."""
    user, nice, system, _, _, irq, soft_irq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + soft_irq) / os.sysconf("SC_CLK_TCK")


def sync_volume(folder):
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor) < 0:
            raise OSError(ctypes.get_errno(), f"sync {folder}")
    finally:
        os.close(descriptor)
