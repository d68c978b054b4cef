"""The slope of the ground, by the 3 × 3 formula of Horn (1981)."""

import math
from functools import partial

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import with_halo
from geoflood.chunks.layout import Layout
from geoflood.chunks.lazy import map_chunks
from geoflood.georef.grid import Grid
from geoflood.kernels.jit import inlined, kernel


def slope(heights: da.Array, grid: Grid, metres: float) -> da.Array:
    """Return the slope in metres per metre, lazily. `metres` is per height unit."""
    a, b, _, d, e, _ = grid.transform[:6]
    skew = (a * b + d * e) / (math.hypot(a, d) * math.hypot(b, e))
    factors = Layout.of(heights).rows_by_chunk(metres / (8 * np.column_stack(grid.cell_sizes)))
    padded = with_halo(heights, np.nan)
    return map_chunks("slope", partial(_slope, skew), factors, padded, dtype=np.float32)


def _slope(skew: float, factors: Array, padded: Array) -> Array:
    slopes = np.empty(padded[1:-1, 1:-1].shape, np.float32)
    _horn(padded, factors, skew, slopes)
    return slopes


@kernel
def _horn(padded: Array, factors: Array, skew: float, slopes: Array) -> None:
    """Fill `slopes`. `skew` is the cosine of the angle between the rows and the columns."""
    stretch = 1 / (1 - skew * skew)
    for row in range(len(slopes)):
        above, level, below, found = padded[row], padded[row + 1], padded[row + 2], slopes[row]
        per_column, per_row = factors[row, 0], factors[row, 1]
        for at in range(found.size):
            own = np.float64(level[at + 1])
            falling = _rise(below[at + 2], own) - _rise(above[at], own)  # the two diagonals
            rising = _rise(above[at + 2], own) - _rise(below[at], own)
            across = _rise(level[at + 2], own) - _rise(level[at], own)
            down = _rise(below[at + 1], own) - _rise(above[at + 1], own)
            x = (2 * across + falling + rising) * per_column
            y = (2 * down + falling - rising) * per_row
            found[at] = np.sqrt((x * x + y * y - 2 * skew * x * y) * stretch)


@inlined
def _rise(neighbour: float, own: float) -> float:
    """Return a neighbour's height above a cell. A missing one takes the cell's own height."""
    return (own if np.isnan(neighbour) else neighbour) - own
