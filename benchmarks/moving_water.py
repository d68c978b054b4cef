"""move_water on a torus, beside plain NumPy. Name the benchmarks to run, or none for all."""

import os
import statistics
import sys
from functools import reduce
from itertools import product
from pathlib import Path

import numpy as np
from common import REPEATS, measure, row, terrain, timed

import geoflood

SIDE, STEPS = int(os.environ.get("SIDE", 1024)), int(os.environ.get("STEPS", 100))
AROUND = {4: [(-1, 0), (0, 1), (1, 0), (0, -1)]}
AROUND[8] = [*AROUND[4], (-1, 1), (1, 1), (1, -1), (-1, -1)]


def with_numpy(height, water, steps, connectivity):
    """The same rule on whole arrays, in their own type."""
    around = AROUND[connectivity]
    for _ in range(steps):
        level = height + water
        padded = np.pad(level, 1, "wrap")
        falls = [np.maximum(level - padded[1 + y :, 1 + x :][:SIDE, :SIDE], 0) for y, x in around]
        given = np.minimum(water, reduce(np.maximum, falls) / 2)
        shares = [
            fall**2 / 2 if all(way) else fall**2 for fall, way in zip(falls, around, strict=True)
        ]
        total = reduce(np.add, shares)
        per_share = np.divide(given, total, out=np.zeros_like(given), where=total > 0)
        water = water - given
        for share, way in zip(shares, around, strict=True):
            water += np.roll(share * per_share, way, (0, 1))
    return water


def with_geoflood(height, water, steps, connectivity):
    options = {"steps": steps, "connectivity": connectivity, "boundary": "torus"}
    return geoflood.move_water(height, water, **options).values


def speed():
    """100 steps, or STEPS."""
    row("type", "neighbours", "geoflood", "NumPy", "as fast")
    for dtype, connectivity in product(("float32", "float64"), AROUND):
        height = terrain("lakes", SIDE).astype(dtype)
        start, times = (height, np.ones_like(height)), {with_geoflood: [], with_numpy: []}
        np.testing.assert_allclose(*(tool(*start, 3, connectivity) for tool in times), atol=1e-3)
        for _ in range(REPEATS):
            for tool, taken in times.items():
                taken.append(timed(tool, *start, STEPS, connectivity)[0])
        ours, plain = map(statistics.median, times.values())
        row(dtype, connectivity, f"{ours:.2f} s", f"{plain:.2f} s", f"{plain / ours:.1f}×")


def memory():
    """A whole process with 10 steps, and with 1,000."""
    for steps in (10, 1000):
        call = f"move_water(terrain('lakes', {SIDE}), 1, steps={steps}, boundary='torus')"
        here = f"import sys; sys.path.append({str(Path(__file__).parent)!r})"
        script = f"{here}; from common import terrain; from geoflood import move_water; {call}"
        row(f"{steps:,} steps", measure(sys.executable, "-c", script))


for benchmark in (speed, memory):
    if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
        print(f"\n{benchmark.__name__}: {benchmark.__doc__}", flush=True)
        benchmark()
