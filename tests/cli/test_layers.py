"""The lint that holds the includes to the layers."""
import subprocess
import sys

import pytest


@pytest.mark.parametrize("files, complaint", [
    ({"boot/a.c": "base/b.h", "image/layer/c.c": "image/d.h"}, ""),
    ({"base/a.c": "boot/b.h"}, "base/a.c: boot/b.h is not in a layer from base/ down"),
    ({"image/layer/a.h": "gpu/b.h"}, "image/layer/a.h: gpu/b.h is not in a layer"),
    ({"base/a.c": "base/../boot/b.h"}, "is not in a layer"),
    ({"extras/a.c": "base/b.h"}, "extras/ is no layer"),
    ({"gpu/a.c": "gpu/b.h", "gpu/b.c": "gpu/a.h"}, "a circle of includes")])
def test_only_includes_that_point_down_pass(repository, tmp_path, files, complaint):
    for name, header in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{header}"\n')
    result = subprocess.run([sys.executable, repository / "tests/layers.py", tmp_path],
                            capture_output=True, text=True)
    assert result.returncode == bool(complaint) and complaint in result.stderr
