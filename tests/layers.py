"""Fails if an include in agent/ points up the list of layers, or two modules include each other."""
import graphlib
import re
import sys
from pathlib import Path

LAYERS = ("cli accept boot serve diagnose generate offer node nvidia gpu models image config kube aws state "
          "catalog types net format base").split()
# A recursive-descent reader: its files call each other as the shell's grammar does.
RECURSIVE = "config/shell/"


def findings(agent):
    modules = {}
    for path in sorted(agent.glob("*/**/*.[ch]")):
        name = path.relative_to(agent).as_posix()
        layer = name.partition("/")[0]
        if layer not in LAYERS:
            yield f"{name}: {layer}/ is no layer; add it to LAYERS and to docs/architecture.md"
            continue
        for header in re.findall(r'^\s*#\s*include\s*"(.+)"', path.read_text(), re.M):
            if header.partition("/")[0] not in LAYERS[LAYERS.index(layer):] or ".." in header:
                yield f"{name}: {header} is not in a layer from {layer}/ down; move what both need down"
            elif header[:-2] != name[:-2] and not all(
                    each.startswith(RECURSIVE) for each in (name, header)):
                modules.setdefault(name[:-2], set()).add(header[:-2])
    try:
        graphlib.TopologicalSorter(modules).prepare()
    except graphlib.CycleError as error:
        yield f"a circle of includes: {' -> '.join(reversed(error.args[1]))}; split one of them"


if __name__ == "__main__":
    sys.exit("\n".join(findings(Path(sys.argv[1]))) or None)
