"""A kernel never runs from a stale cache."""

import os
import shutil
import subprocess
import sys

import pytest
from terrain import ROOT


def test_each_type_of_a_kernel_has_a_cache_file_of_its_own(tmp_path):
    script = "import numpy as np; from geoflood.kernels.forest import look_up as f\n"
    script += "for t in 'fd': f(np.zeros(1, 'i4'), np.ones(1, t), np.ones(1, t))"
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=settings, check=True)
    assert len(list(tmp_path.rglob("*look_up*.nbi"))) == 2


OUTLET_CODE = """
import numpy as np
from geoflood.hydrology.flow.drops import Neighbourhood, steepest_sinks
around = Neighbourhood(np.array([[0, 1]]), np.ones(1, np.uint8), np.nan)
print(steepest_sinks(np.pad([[1.0]], 1, constant_values=np.nan), around, np.ones((1, 1)))[0, 0])
"""
REGION_COUNT = """
import numpy as np
from geoflood.kernels.labelling import label_regions
print(label_regions(np.array([[True, False, True]]), 4)[1])
"""


@pytest.mark.parametrize(
    ("script", "file", "old", "new", "printed"),
    [
        (OUTLET_CODE, "georef/compass.py", "OUTLET = 0", "OUTLET = 77", ["0", "77"]),
        (REGION_COUNT, "kernels/union_find.py", "sets += 1", "sets += 10", ["2", "20"]),
    ],
    ids=["a constant in another folder", "an inlined function"],
)
def test_a_change_to_what_a_kernel_imports_compiles_it_again(
    tmp_path, script, file, old, new, printed
):
    shutil.copytree(ROOT / "geoflood", tmp_path / "geoflood", ignore=lambda *_: ["__pycache__"])
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run():
        line = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(line, cwd=tmp_path, env=settings, text=True).strip()

    before, source = run(), tmp_path / "geoflood" / file
    assert list((tmp_path / "cache").rglob("*.nbc"))
    source.write_text(source.read_text("utf-8").replace(old, new), "utf-8")
    assert [before, run()] == printed
