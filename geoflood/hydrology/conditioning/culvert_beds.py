"""Lower the cells that culverts touch. Runs and segments are as in `features.rasterize`."""

from typing import Any

import numpy as np

from geoflood.array_types import Array
from geoflood.features.rasterize import cells_between, within_row
from geoflood.kernels.jit import inlined, kernel

_HALF_A_CELL = 0.51  # with room for rounding


def lower_to_beds(runs: Array, segments: Array, top: int, left: int, ground: Array) -> None:
    """Lower `ground`, (rows, columns) float, to the bed at the point nearest to each centre."""
    _lower(runs, segments, top, left, ground, np.empty(ground.shape), np.empty(ground.shape))


@kernel
def _lower(
    runs: Array, segments: Array, top: int, left: int, ground: Array, nearest: Array, beds: Array
) -> None:
    start = 0
    for stop in range(1, len(runs) + 1):
        first = runs[start, 0]
        if stop < len(runs) and runs[stop, 0] == first:
            continue
        for run in range(start, stop):
            for column in range(runs[run, 2], runs[run, 3]):
                nearest[runs[run, 1], column], beds[runs[run, 1], column] = np.inf, np.nan
        for at in range(first, segments.size):
            if segments[at]["feature"] != segments[first]["feature"]:
                break
            _offer_bed(segments[at], top, left, nearest, beds)
        for run in range(start, stop):
            row = runs[run, 1]
            for column in range(runs[run, 2], runs[run, 3]):
                if beds[row, column] < ground[row, column]:
                    ground[row, column] = beds[row, column]
        start = stop


@inlined
def _offer_bed(segment: Any, top: int, left: int, nearest: Array, beds: Array) -> None:
    """Give a segment's bed to the cells around it that have had no nearer one."""
    # A touched cell's nearest point is at most half its diagonal from its centre.
    reach = _HALF_A_CELL * np.sqrt(1 + segment["aspect"] ** 2)
    down, across = reach - 0.5, reach / segment["aspect"] - 0.5
    upper, lower = cells_between(segment["y0"], segment["y1"], down, top, beds.shape[0])
    for row in range(upper, lower):
        one, other = within_row(segment, top + row, down)
        west, east = cells_between(one, other, across, left, beds.shape[1])
        for column in range(west, east):
            apart, share = _nearest_point(segment, top + row + 0.5, left + column + 0.5)
            if apart < nearest[row, column]:
                bed = segment["start"] + share * (segment["end"] - segment["start"])
                nearest[row, column] = apart
                beds[row, column] = bed if share < 1 else segment["end"]


@inlined
def _nearest_point(segment: Any, y: float, x: float) -> tuple[float, float]:
    """Return the squared distance to a segment, and the nearest point's fraction along it."""
    down, across = (
        segment["y1"] - segment["y0"],
        (segment["x1"] - segment["x0"]) * segment["aspect"],
    )
    y, x = y - segment["y0"], (x - segment["x0"]) * segment["aspect"]
    along, whole = y * down + x * across, down * down + across * across
    share = 0.0 if along <= 0 else min(along / whole, 1.0)
    return (y - share * down) ** 2 + (x - share * across) ** 2, share
