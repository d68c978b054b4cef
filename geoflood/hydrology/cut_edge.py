"""Measure how much of a clip area's edge slopes inward, where water may come in from outside."""

import math
from functools import partial

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import on_the_edge, with_halo
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.raster import InputRaster
from geoflood.chunks.sweep import sampled, sweep

_OUTWARD = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])  # in the order of `cut_sides`
_MOST_LINES = 500  # along which the edge is sampled, in each direction


def inward_share(heights: da.Array, dem: InputRaster, sea: float) -> float:
    """Return the share of the cut edge that is above the cell within. The sea is no part of it."""
    assert dem.outside is not None
    layout = Layout.of(heights)
    find = partial(_crossings, layout, math.ceil(max(layout.shape) / _MOST_LINES), sea)
    chunks = sweep("Measuring the cut edge", find, with_halo(heights, np.nan))
    rows, columns, sides, inward = np.hstack(list(chunks.values()))
    within = (rows >= 0) & (rows < layout.shape[0]) & (columns >= 0) & (columns < layout.shape[1])
    # The DEM's own border and nodata are no cut.
    is_cut = np.take(dem.cut_sides, sides)
    if within.any():
        is_cut[within] = sampled(dem.outside, (rows * layout.shape[1] + columns)[within])
    return float(inward[is_cut].mean()) if is_cut.any() else 0


def _crossings(layout: Layout, step: int, sea: float, index: Index, padded: Array) -> Array:
    """Return where each `step`th row and column leaves the data, as (4, crossings).

    Each has the row and column beyond the edge, the side, and 1 if the ground slopes inward.
    """
    y, x = np.divmod(np.flatnonzero(on_the_edge(padded, _OUTWARD)), padded.shape[1] - 2)
    (top, left), own = (span.start for span in layout.window(index)), padded[y + 1, x + 1]
    found = []
    for side, (down, across) in enumerate(_OUTWARD):
        leaves = np.isnan(padded[y + 1 + down, x + 1 + across]) & ~(own <= sea)
        leaves &= (y + top if across else x + left) % step == 0
        inward = own > padded[y + 1 - down, x + 1 - across]
        beyond = y + top + down, x + left + across
        found.append(np.stack((*beyond, np.full(y.size, side), inward))[:, leaves])
    return np.hstack(found)
