"""Rasterize segments: find the cells that points, lines and polygons touch.

Coordinates are fractional rows and columns of the whole raster, so no result depends on the chunks.
A run is a row of (runs, 4) int64: a feature's first segment, a row of the chunk, the first column,
and the column after the last.
"""

from typing import Any

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import inlined, kernel

# From (y0, x0) to (y1, x1). A feature's segments are together, and a point is one of no length.
# A wall has its rise as `start`. A culvert has its bed at both ends, and its cells' `aspect`.
SEGMENT = np.dtype(
    [(name, np.float64) for name in ("y0", "x0", "y1", "x1", "start", "end", "aspect")]
    + [("feature", np.int32), ("bounds_area", np.bool_)],
    align=True,
)
ROUNDING = 1e-6
"""A position this near to a cell is on its edge. A line there touches the cell, a polygon not."""


@kernel
def touched_runs(segments: Array, top: int, left: int, rows: int, columns: int) -> Array:
    """Return the runs of touched cells in a chunk. They may overlap.

    A polygon also needs its segments that lie left of the chunk.
    """
    runs, first = [(0, 0, 0, 0)], 0
    crossed = np.zeros((rows, columns), np.bool_)  # whether an edge passes just before a centre
    spans = np.zeros((rows, 2), np.int64)  # the columns between which they do
    upper, lower = rows, 0
    for at in range(segments.size):
        segment = segments[at]
        margin = -ROUNDING if segment["bounds_area"] else ROUNDING
        start, stop = _cells(segment["y0"], segment["y1"], margin, top, rows)
        for row in range(start, stop):
            west, east = _within_row(segment, top + row, margin)
            west, east = _cells(west, east, margin, left, columns)
            if west < east:
                runs.append((first, row, west, east))
            middle = top + row + 0.5
            if segment["bounds_area"] and (segment["y0"] <= middle) != (segment["y1"] <= middle):
                column = _clipped(np.ceil(_x_at(segment, middle) - 0.5) - left, columns)
                if column < columns:
                    crossed[row, column] ^= True
                    west = min(spans[row, 0], column) if spans[row, 1] else column
                    spans[row, 0], spans[row, 1] = west, max(spans[row, 1], column + 1)
                    upper, lower = min(upper, row), max(lower, row + 1)
        if at + 1 < segments.size and segments[at + 1]["feature"] == segment["feature"]:
            continue

        # The centres after an odd number of edges are inside, which suits invalid polygons too.
        for row in range(upper, lower):
            entered = -1
            for column in range(spans[row, 0], spans[row, 1]):
                if crossed[row, column] and entered >= 0:
                    runs.append((first, row, entered, column))
                    entered = -1
                elif crossed[row, column]:
                    entered = column
                crossed[row, column] = False
            if entered >= 0:
                runs.append((first, row, entered, columns))
            spans[row, 1] = 0
        first, upper, lower = at + 1, rows, 0

    table = np.empty((len(runs) - 1, 4), np.int64)
    for at in range(len(table)):
        table[at, 0], table[at, 1], table[at, 2], table[at, 3] = runs[at + 1]
    return table


@inlined
def _clipped(place: float, size: int) -> int:
    return int(min(max(place, 0.0), size))


@inlined
def _cells(one: float, other: float, margin: float, first: int, size: int) -> tuple[int, int]:
    """Return the range of the chunk's rows, or columns, between two coordinates."""
    start, last = np.floor(min(one, other) - margin), np.floor(max(one, other) + margin)
    return _clipped(start - first, size), _clipped(last + 1 - first, size)


@inlined
def _x_at(segment: Any, y: float) -> float:
    share = min(max((y - segment["y0"]) / (segment["y1"] - segment["y0"]), 0.0), 1.0)
    return segment["x0"] + share * (segment["x1"] - segment["x0"])  # type: ignore[no-any-return]


@inlined
def _within_row(segment: Any, row: int, margin: float) -> tuple[float, float]:
    if segment["y0"] == segment["y1"]:
        return segment["x0"], segment["x1"]
    return _x_at(segment, row - margin), _x_at(segment, row + 1 + margin)


@kernel
def paint_highest(runs: Array, values: Array, chunk: Array) -> None:
    """Raise `chunk`, (rows, columns) float64, to each run's value, of (runs,) float64."""
    for at in range(len(runs)):
        for column in range(runs[at, 2], runs[at, 3]):
            chunk[runs[at, 1], column] = max(chunk[runs[at, 1], column], values[at])
