"""What grows with the raster. Counts, from inside the private steps, with chunks of 1024²."""

import pickle
from collections import Counter
from unittest.mock import patch

from common import row, run_benchmarks, write_terrain

import geoflood
from geoflood.chunks import settle, sweep
from geoflood.hydrology import accumulation, fill, sinks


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


run_benchmarks(growth)
