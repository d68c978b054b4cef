"""Lower the cells that culverts touch. Runs and segments are as in `features.rasterize`."""

from typing import Any, NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.features.rasterize import cells_between, within_row
from geoflood.kernels.jit import inlined, kernel

_HALF_A_CELL = 0.51  # with room for rounding


class Grounds(NamedTuple):
    """A chunk's heights at three stages. All are (rows, columns) float."""

    bare: Array
    walled: Array
    cut: Array


class Cuts(NamedTuple):
    """What each culvert did in a chunk, at its first run. Both are (runs,)."""

    depths: Array  # float64: its deepest cut below the bare ground
    opens_wall: Array  # bool


def lower_to_beds(runs: Array, segments: Array, top: int, left: int, grounds: Grounds) -> Cuts:
    """Lower the cut ground, in place, to the bed at the point nearest to each centre."""
    cuts = Cuts(np.zeros(len(runs)), np.zeros(len(runs), np.bool_))
    _lower(runs, segments, top, left, grounds, np.empty(2 * grounds.cut.size), cuts)
    return cuts


@kernel
def _lower(
    runs: Array, segments: Array, top: int, left: int, grounds: Grounds, buffer: Array, cuts: Cuts
) -> None:
    (bare, walled, ground), start = grounds, 0
    for stop in range(1, len(runs) + 1):
        first = runs[start, 0]
        if stop < len(runs) and runs[stop, 0] == first:
            continue
        # Only a window around the culvert, so that most of the buffer's pages stay untouched.
        upper, lower, west, east = _window(runs, start, stop)
        rows, columns = lower - upper, east - west
        window = buffer[: 2 * rows * columns].reshape((2, rows, columns))
        nearest, beds = window[0], window[1]
        for run in range(start, stop):
            for column in range(runs[run, 2] - west, runs[run, 3] - west):
                nearest[runs[run, 1] - upper, column] = np.inf
                beds[runs[run, 1] - upper, column] = np.nan
        for at in range(first, segments.size):
            if segments[at]["feature"] != segments[first]["feature"]:
                break
            _offer_bed(segments[at], top + upper, left + west, nearest, beds)
        for run in range(start, stop):
            row = runs[run, 1]
            for column in range(runs[run, 2], runs[run, 3]):
                bed = ground.dtype.type(beds[row - upper, column - west])
                if bed < walled[row, column]:
                    ground[row, column] = min(ground[row, column], bed)
                    cuts.depths[start] = max(cuts.depths[start], bare[row, column] - bed)
                    cuts.opens_wall[start] |= walled[row, column] > bare[row, column]
        start = stop


@inlined
def _window(runs: Array, start: int, stop: int) -> tuple[int, int, int, int]:
    """Return the first row of some runs and the one after their last, and the same for columns."""
    upper, lower, west, east = runs[start, 1], runs[start, 1], runs[start, 2], runs[start, 3]
    for run in range(start + 1, stop):
        upper, lower = min(upper, runs[run, 1]), max(lower, runs[run, 1])
        west, east = min(west, runs[run, 2]), max(east, runs[run, 3])
    return upper, lower + 1, west, east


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
