"""Fill 4096² float32 cells in memory with 8 neighbours, beside TopoToolbox and RichDEM."""

import statistics

import numpy as np
import richdem
import topotoolbox
from common import row, terrain, timed

import geoflood


def with_topotoolbox(heights):
    grid = topotoolbox.GridObject()
    grid.z, grid.cellsize = heights, 30
    return grid.fillsinks().z


def with_richdem(heights):
    dem = richdem.rdarray(heights, no_data=-9999, geotransform=(0, 30, 0, 0, 0, -30))
    return richdem.FillDepressions(dem, topology="D8")


def with_geoflood(heights):
    return geoflood.fill(heights, connectivity=8).values


row("terrain", "geoflood", "TopoToolbox", "RichDEM", "against the faster peer")
for name in ("valleys", "lakes", "noise"):
    heights = terrain(name, 4096)
    expected = with_geoflood(heights)
    times = {with_geoflood: [], with_topotoolbox: [], with_richdem: []}
    for _ in range(5):
        for tool, taken in times.items():
            seconds, filled = timed(tool, heights)
            np.testing.assert_array_equal(filled, expected)
            taken.append(seconds)
    ours, *peers = map(statistics.median, times.values())
    row(name, *(f"{seconds:.3f} s" for seconds in (ours, *peers)), f"{min(peers) / ours:.1f}×")
