"""A map with no edge and no drain, as a torus may be, drains at its lowest cell."""

from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import ALL_JOINS, Index, Layout, cell_positions
from geoflood.chunks.lazy import scattered
from geoflood.chunks.sweep import sweep
from geoflood.errors import warn
from geoflood.georef.grid import Grid
from geoflood.georef.heights import sea_height
from geoflood.hydrology.conditioning.drain_cells import DRAIN, OPEN_EDGE, SEA_FLOOR, DrainCells


class _Lowest(NamedTuple):
    """A chunk's lowest cell. The first three fields break ties in their order."""

    level: float
    ground: float
    rank: int  # in reading order
    has_drain: bool  # anywhere in the chunk


def with_lowest_cell(
    surface: da.Array,
    grid: Grid,
    sea_level: float | None,
    drain_cells: DrainCells = OPEN_EDGE,
    ground: da.Array | None = None,
) -> DrainCells:
    """Return the drain cells or, if the map has none, its lowest cell as a drain.

    Under the sea level, that cell is where the sea is. On a filled surface, pass its `ground`.
    """
    layout = Layout.of(surface)
    if layout.joins != ALL_JOINS:
        return drain_cells
    arrays = surface, surface if ground is None else ground, *drain_cells.arrays
    places = cell_positions(grid, layout)
    chunks = sweep("Finding the lowest cell", _lowest, *arrays, per_chunk=places).values()
    found = list(filter(None, chunks))
    if len(found) < len(chunks):  # there is nodata
        return drain_cells
    is_under_sea = min(found).ground < sea_height(sea_level, surface.dtype)
    if any(each.has_drain for each in found):
        if is_under_sea:
            warn(
                "A torus with drains and no nodata has no sea, so the sea level floods nothing; "
                "make a cell of the sea nodata, or leave out --drains."
            )
        return drain_cells
    cell = grid.reading_order(np.array([min(found).rank]))  # which is its own inverse
    mark = np.array([SEA_FLOOR if is_under_sea else DRAIN], np.uint8)
    return drain_cells._replace(outlets=scattered(cell, mark, surface))


def _lowest(_: Index, surface: Array, ground: Array, *rest: Any) -> _Lowest | None:
    """Return a chunk's lowest cell, or None if the chunk has nodata."""
    *outlets, at = rest
    if np.isnan(level := surface.min()):
        return None
    rows, columns = np.divmod(np.flatnonzero(surface == level), surface.shape[1])
    beds, ranks = np.fmin(ground[rows, columns], level), at.rows[rows] + at.columns[columns]
    first, has_drain = ranks[beds == beds.min()].min(), any(marks.any() for marks in outlets)
    return _Lowest(float(level), float(beds.min()), int(first), has_drain)
