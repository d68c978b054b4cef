"""Closed edges: each part of the map without a drain gets an outlet at its lowest edge cell."""

from functools import partial

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import on_the_edge, with_halo
from geoflood.chunks.layout import Index, Layout, cell_positions
from geoflood.chunks.lazy import constant, map_chunks
from geoflood.chunks.regions import RegionMinima, RimParts, region_minima
from geoflood.chunks.sweep import stored, sweep
from geoflood.georef.grid import Grid
from geoflood.hydrology.conditioning.drain_cells import LOWEST_EDGE
from geoflood.kernels.labelling import label_regions
from geoflood.kernels.positions import CellPositions

_HAS_DRAIN, _NO_EDGE = -np.inf, np.inf  # special values of a height


def with_lowest_edges(
    heights: da.Array, drains: da.Array | None, grid: Grid, connectivity: int
) -> da.Array:
    """Compute the outlets of `DrainCells` for a closed map."""
    layout, offsets = Layout.of(heights), grid.offsets(connectivity)
    drains = constant(layout, np.uint8(0)) if drains is None else drains
    arrays, places = (with_halo(heights, np.nan), drains), cell_positions(grid, layout)
    parts = sweep("Closing the edge", partial(_survey, offsets), *arrays, per_chunk=places)
    own = {i: (each, places[i]) for i, each in region_minima(layout, parts, connectivity).items()}
    outlets = map_chunks("outlets", partial(_mark, offsets), own, *arrays, dtype=np.uint8)
    return stored("Opening outlets", outlets)


def _lowest(
    offsets: Array, padded: Array, drains: Array, at: CellPositions
) -> tuple[Array, Array, Array]:
    """Return the parts' labels, and each one's lowest edge cell as (height, rank) and index."""
    heights = padded[1:-1, 1:-1]
    labels, count = label_regions(~np.isnan(heights), len(offsets))
    rows, columns = np.nonzero(on_the_edge(padded, offsets))
    keys = np.column_stack((heights[rows, columns], at.rows[rows] + at.columns[columns]))
    parts = labels[rows, columns] - 1
    order = np.lexsort((keys[:, 1], keys[:, 0], parts))
    first = order[np.diff(parts[order], prepend=-1) != 0]
    ranks, cells = np.full((count, 2), _NO_EDGE), np.zeros(count, np.int64)
    ranks[parts[first]] = keys[first]
    cells[parts[first]] = rows[first] * heights.shape[1] + columns[first]
    ranks[labels[drains > 0] - 1] = _HAS_DRAIN
    return labels, ranks, cells


def _survey(offsets: Array, _: Index, padded: Array, drains: Array, at: CellPositions) -> RimParts:
    return RimParts.of(*_lowest(offsets, padded, drains, at)[:2])


def _mark(
    offsets: Array, own: tuple[RegionMinima, CellPositions], padded: Array, drains: Array
) -> Array:
    across_seams, at = own
    _, ranks, cells = _lowest(offsets, padded, drains, at)
    opens, outlets = np.isfinite(ranks[:, 0]), drains.copy()
    opens[across_seams.labels - 1] &= across_seams.is_own
    outlets.put(cells[opens], LOWEST_EDGE)
    return outlets
