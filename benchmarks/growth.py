"""What grows with the raster. Counts, from inside the private steps, with chunks of 1024²."""

import pickle
from collections import Counter
from functools import partial
from unittest.mock import patch

import numpy as np
from common import row, run_benchmarks, timed, write_terrain

import geoflood
from geoflood.chunks import settle, sweep
from geoflood.hydrology.fill import surface as fill
from geoflood.hydrology.flow import accumulation
from geoflood.hydrology.flow import directions as sinks


def counting(module, name, count):
    real = getattr(module, name)

    def counted(*arguments):
        result = real(*arguments)
        count(result, *arguments)
        return result

    return patch.object(module, name, counted)


def flood_and_count(dem):
    counts = Counter()

    def add(name, amount):
        counts[name] += amount

    def count_sweep(results, tasks, _):
        add("tasks", len(tasks))
        add("bytes to the client", len(pickle.dumps(results)))

    with (
        counting(
            fill,
            "priority_flood",
            lambda _, n, __, heights: counts.update(nodes=n, passes=heights.size),
        ),
        counting(sinks, "settle", lambda rounds, *_: add("flat rounds", rounds)),
        counting(accumulation, "settle", lambda rounds, *_: add("river rounds", rounds)),
        counting(sweep, "run_tasks", count_sweep),
        counting(settle, "run_tasks", count_sweep),
    ):
        geoflood.flood(geoflood.open_dem(dem), outputs="accumulation", connectivity=8)
    return counts


def growth(folder):
    """Fill, sinks and accumulation with 8 neighbours."""
    names = ("nodes", "passes", "bytes to the client", "tasks", "flat rounds", "river rounds")
    row("terrain", "side", *names)
    for name in ("valleys", "lakes"):
        for side in (4096, 8192, 16384):
            counts = flood_and_count(write_terrain(folder / "dem.tif", name, side))
            row(name, side, *(f"{counts[each]:,}" for each in names))


def staircase(_):
    """The time for one rain on a row of pits inside one rim, whose tree of hollows is a chain."""
    for pits in (1000, 250_000, 1_000_000, 4_000_000):
        steps = np.repeat(np.arange(pits, dtype=float), 2) + np.tile([0, 2], pits)
        heights = np.pad(steps[None], 1, constant_values=2.0 * pits)
        seconds, _ = timed(
            partial(geoflood.flood, rain=100, outputs="rain_depth", z_unit="m"), heights
        )
        row(f"{pits:,}", f"{seconds:.1f} s", f"{seconds / pits * 1e6:.1f} µs a pit")


run_benchmarks(growth, staircase)
