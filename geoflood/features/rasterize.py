"""Rasterize segments: find the cells that points, lines and polygons touch.

Coordinates are fractional rows and columns of the whole raster, so no result depends on the chunks.
A run is a row of (runs, 4) int32: a feature's first segment, a row of the chunk, the first column,
and the column after the last.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import ZERO, inlined, kernel

# From (y0, x0) to (y1, x1). A feature's segments are together, and a point is one of no length.
# A wall has its rise as `start`. A culvert has its bed at both ends, and its cells' `aspect`.
SEGMENT = np.dtype(
    [(name, np.float64) for name in ("y0", "x0", "y1", "x1", "start", "end", "aspect")]
    + [("feature", np.int32), ("bounds_area", np.bool_)],
    align=True,
)
ROUNDING = 1e-6
"""A position this near to a cell is on its edge. A line there touches the cell, a polygon not."""

_RUNS_AT_A_TIME = 100_000


class _Buffers(NamedTuple):
    runs: Array
    touched_by: Array  # (rows, columns) int32: the last feature's first segment of all, from 1
    crossed: Array  # (rows, columns) bool: whether an edge passes just before a centre
    spans: Array  # (rows, 2) int64: the columns between which they do
    flips: Array  # (rows + 1,) bool: whether an edge left of the chunk begins or ends in a row


class Rasterizer:
    """Finds the touched cells in one chunk. Its buffers serve one batch after another."""

    def __init__(self, top: int, left: int, rows: int, columns: int) -> None:
        self._corner, self._segments_before = (top, left), 0
        # However long a feature is, each cell adds at most one run on its outline and one inside.
        self._buffers = _Buffers(
            np.empty((_RUNS_AT_A_TIME + 2 * rows * columns, 4), np.int32),
            np.zeros((rows, columns), np.int32),
            np.zeros((rows, columns), np.bool_),
            np.zeros((rows, 2), np.int64),
            np.zeros(rows + 1, np.bool_),
        )

    def runs(self, segments: Array, centres_only: bool) -> Iterator[Array]:
        """Yield the runs of touched cells, some whole features at a time. They may overlap.

        A polygon also needs its segments that lie left of the chunk. With `centres_only`, it has
        only the cells whose centres it holds. A centre on an edge belongs to one side of it.
        """
        done, before = 0, self._segments_before
        self._segments_before += segments.size
        while done < segments.size:
            done, count = _find_runs(
                segments, done, before, *self._corner, _RUNS_AT_A_TIME, centres_only, self._buffers
            )
            yield self._buffers.runs[:count].copy()


@kernel
def _find_runs(
    segments: Array,
    first: int,
    before: int,
    top: int,
    left: int,
    enough: int,
    centres_only: bool,
    buffers: _Buffers,
) -> tuple[int, int]:
    """Find the runs from the segment `first` on. Return the next segment, and their number."""
    runs, touched_by, crossed, spans, flips = buffers
    (rows, columns), count = crossed.shape, ZERO
    upper, lower = rows, 0
    for at in range(first, segments.size):
        segment = segments[at]
        margin = -ROUNDING if segment["bounds_area"] else ROUNDING
        start, stop = cells_between(segment["y0"], segment["y1"], margin, top, rows)
        if segment["bounds_area"]:
            upper, lower = min(upper, start), max(lower, stop)
            if max(segment["x0"], segment["x1"]) < left - 1:
                flips[_clipped(np.ceil(segment["y0"] - 0.5) - top, rows)] ^= True
                flips[_clipped(np.ceil(segment["y1"] - 0.5) - top, rows)] ^= True
                stop = start
        for row in range(start, stop):
            west, east = within_row(segment, top + row, margin)
            west, east = cells_between(west, east, margin, left, columns)
            is_new = False
            for column in range(west, east):
                is_new |= touched_by[row, column] != before + first + 1
                touched_by[row, column] = before + first + 1
            if is_new and not centres_only:
                count = _add_run(runs, count, first, row, west, east)
            middle = top + row + 0.5
            if segment["bounds_area"] and (segment["y0"] <= middle) != (segment["y1"] <= middle):
                column = _clipped(np.ceil(_x_at(segment, middle) - 0.5) - left, columns)
                if column < columns:
                    crossed[row, column] ^= True
                    west = min(spans[row, 0], column) if spans[row, 1] else column
                    spans[row, 0], spans[row, 1] = west, max(spans[row, 1], column + 1)
        if at + 1 < segments.size and segments[at + 1]["feature"] == segment["feature"]:
            continue

        # The centres after an odd number of edges are inside, which suits invalid polygons too.
        starts_inside = False
        for row in range(upper, lower):
            starts_inside ^= flips[row]
            entered = 0 if starts_inside else -1
            for column in range(spans[row, 0], spans[row, 1]):
                if crossed[row, column] and entered >= 0:
                    if entered < column:
                        count = _add_run(runs, count, first, row, entered, column)
                    entered = -1
                elif crossed[row, column]:
                    entered = column
                crossed[row, column] = False
            if entered >= 0:
                count = _add_run(runs, count, first, row, entered, columns)
            spans[row, 1], flips[row] = 0, False
        flips[lower] = False
        first, upper, lower = at + 1, rows, 0
        if count >= enough:
            break
    return first, count


@inlined
def _add_run(runs: Array, count: int, first: int, row: int, start: int, stop: int) -> int:
    runs[count, 0], runs[count, 1], runs[count, 2], runs[count, 3] = first, row, start, stop
    return count + 1


@inlined
def _clipped(place: float, size: int) -> int:
    return int(min(max(place, 0.0), size))


@inlined
def cells_between(
    one: float, other: float, margin: float, first: int, size: int
) -> tuple[int, int]:
    """Return the range of the chunk's rows, or columns, between two coordinates."""
    start, last = np.floor(min(one, other) - margin), np.floor(max(one, other) + margin)
    return _clipped(start - first, size), _clipped(last + 1 - first, size)


@inlined
def _x_at(segment: Any, y: float) -> float:
    share = min(max((y - segment["y0"]) / (segment["y1"] - segment["y0"]), 0.0), 1.0)
    return segment["x0"] + share * (segment["x1"] - segment["x0"])  # type: ignore[no-any-return]


@inlined
def within_row(segment: Any, row: int, margin: float) -> tuple[float, float]:
    """Return the x at both ends of a segment's part in a row, which the margin widens."""
    if segment["y0"] == segment["y1"]:
        return segment["x0"], segment["x1"]
    return _x_at(segment, row - margin), _x_at(segment, row + 1 + margin)


@kernel
def paint_highest(runs: Array, values: Array, chunk: Array) -> None:
    """Raise `chunk`, (rows, columns), to each run's value. `values` is (runs,) of its type."""
    for at in range(len(runs)):
        for column in range(runs[at, 2], runs[at, 3]):
            chunk[runs[at, 1], column] = max(chunk[runs[at, 1], column], values[at])


@kernel
def paint_in_turn(runs: Array, values: Array, chunk: Array) -> None:
    """Set each run's cells to its value, so that the last one wins."""
    for at in range(len(runs)):
        for column in range(runs[at, 2], runs[at, 3]):
            chunk[runs[at, 1], column] = values[at]
