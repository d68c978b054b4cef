"""A map with no edge and no drain, as a torus may be, drains at its lowest cell."""

from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import ALL_JOINS, Index, Layout, cell_positions
from geoflood.chunks.lazy import scattered
from geoflood.chunks.sweep import sweep
from geoflood.georef.grid import Grid
from geoflood.georef.heights import sea_height
from geoflood.hydrology.conditioning.drain_cells import DRAIN, OPEN_EDGE, SEA_FLOOR, DrainCells
from geoflood.kernels.positions import CellPositions


class _Lowest(NamedTuple):
    """A chunk's lowest cell. The fields break ties in their order."""

    level: float
    ground: float
    rank: int  # in reading order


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
    found = sweep("Finding the lowest cell", _lowest, *arrays, per_chunk=places).values()
    if None in found:
        return drain_cells
    lowest = min(filter(None, found))
    mark = SEA_FLOOR if lowest.ground < sea_height(sea_level, surface.dtype) else DRAIN
    cell = grid.reading_order(np.array([lowest.rank]))  # which is its own inverse
    return drain_cells._replace(outlets=scattered(cell, np.array([mark], np.uint8), surface))


def _lowest(_: Index, surface: Array, ground: Array, *rest: Array) -> _Lowest | None:
    """Return a chunk's lowest cell, or None if the chunk has nodata or a drain."""
    *outlets, at = rest
    assert isinstance(at, CellPositions)
    if np.isnan(level := surface.min()) or any(marks.any() for marks in outlets):
        return None
    rows, columns = np.divmod(np.flatnonzero(surface == level), surface.shape[1])
    beds, ranks = np.fmin(ground[rows, columns], level), at.rows[rows] + at.columns[columns]
    return _Lowest(float(level), float(beds.min()), int(ranks[beds == beds.min()].min()))
