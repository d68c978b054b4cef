"""Give each part of a closed map that has no drain an outlet: the lowest cell of its edge."""

from functools import partial

import dask.array as da
import numpy as np

from geoflood.chunks.halo import with_halo
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import even, map_chunks
from geoflood.chunks.sweep import stored, sweep
from geoflood.grid import Array, Grid
from geoflood.hydrology.exits import LOWEST_EDGE, on_the_edge
from geoflood.hydrology.puddles import places_of
from geoflood.hydrology.regions import Least, RimParts, least_in_regions
from geoflood.kernels.puddle_sums import Places
from geoflood.kernels.regions import label_regions

_HAS_DRAIN, _NO_EDGE = -np.inf, np.inf  # stand for a height


def with_lowest_edges(
    heights: da.Array, drains: da.Array | None, grid: Grid, connectivity: int
) -> da.Array:
    """The outlets of `Exits`. Does its work when called."""
    layout, offsets = Layout.of(heights), grid.offsets(connectivity)
    drains = even(layout, np.uint8(0)) if drains is None else drains
    arrays, places = (with_halo(heights, np.nan), drains), places_of(grid, layout)
    parts = sweep("Closing the edge", partial(_survey, offsets), *arrays, per_chunk=places)
    own = {
        i: (each, places[i]) for i, each in least_in_regions(layout, parts, connectivity).items()
    }
    outlets = map_chunks("outlets", partial(_mark, offsets), own, *arrays, dtype=np.uint8)
    return stored("Opening outlets", outlets)


def _lowest(offsets: Array, padded: Array, drains: Array, at: Places) -> tuple[Array, Array, Array]:
    """The parts' labels, the height and place of each one's lowest edge cell, and that cell."""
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


def _survey(offsets: Array, _: Index, padded: Array, drains: Array, at: Places) -> RimParts:
    return RimParts.of(*_lowest(offsets, padded, drains, at)[:2])


def _mark(offsets: Array, own: tuple[Least, Places], padded: Array, drains: Array) -> Array:
    across_seams, at = own
    _, ranks, cells = _lowest(offsets, padded, drains, at)
    opens, outlets = np.isfinite(ranks[:, 0]), drains.copy()
    opens[across_seams.labels - 1] &= across_seams.is_own
    outlets.put(cells[opens], LOWEST_EDGE)
    return outlets
