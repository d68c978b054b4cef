"""Five calls in turn on 64² cells, in CPU time. Name a checkout of another commit to compare with.

python small_arrays.py ../../geoflood-32c83e8
"""

import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from common import row, terrain

TURNS, LOOPS = int(os.environ.get("TURNS", 15)), 10
KINDS = "a NumPy array", "a DataArray with a CRS"


def serve():
    """For each kind that is read, print the milliseconds that the five calls take on it."""
    import numpy as np
    import rioxarray  # noqa: F401
    import xarray as xr

    import geoflood

    heights, centres = terrain("lakes", 64), 30 * np.arange(64) + 15.0
    placed = xr.DataArray(heights, {"y": 6e6 - centres, "x": 5e5 + centres}).rio.write_crs(32633)
    for kind in sys.stdin:
        dem, start = (heights, placed)[KINDS.index(kind.strip())], time.process_time()
        for _ in range(LOOPS):
            filled = geoflood.fill(dem, connectivity=8)
            sinks = geoflood.find_sinks(filled, dem=dem, connectivity=8)
            geoflood.accumulate(geoflood.flow_weights(filled, sinks=sinks, connectivity=8))
            geoflood.drop_total(filled, connectivity=8)
        print((time.process_time() - start) / LOOPS * 1000, flush=True)


def start(checkout):
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, __file__, "--serve"], env=environment, **pipes)


def ask(process, kind):
    print(kind, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def compare(*checkouts):
    """The checkouts take turns, each in a process of its own."""
    if wrong := [each for each in checkouts if not Path(each, "geoflood", "__init__.py").exists()]:
        sys.exit(f"{wrong[0]} is no checkout of geoflood.")
    with ExitStack() as stack:
        processes = [stack.enter_context(start(each)) for each in checkouts]
        for kind in KINDS:
            turns = [[ask(process, kind) for process in processes] for _ in range(TURNS)]
            ours, *others = map(statistics.median, zip(*turns, strict=True))
            row(kind, f"{ours:.1f} ms", *(f"{ms:.1f} ms, {ms / ours:.1f}×" for ms in others))


if sys.argv[1:] == ["--serve"]:
    serve()
else:
    compare(Path(__file__).resolve().parents[1], *sys.argv[1:])
