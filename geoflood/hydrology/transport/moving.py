"""Move water over the ground: `map_overlap` takes a few steps, from one store into the next."""

from functools import partial

import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize
from numpy.typing import DTypeLike

from geoflood.array_types import Array
from geoflood.chunks.halo import with_halo
from geoflood.chunks.layout import Chunks, Index, Layout, cut
from geoflood.chunks.lazy import rechunked, with_joins
from geoflood.chunks.overlap import map_with_halo
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import stored, sweep
from geoflood.chunks.workspace import current_workspace
from geoflood.errors import GeofloodError, warn
from geoflood.georef.grid import Grid
from geoflood.georef.heights import sea_height
from geoflood.hydrology.transport.step import HALO, take_steps
from geoflood.spec.options import Model

_LEAST_CELLS = 2**18  # that are worth a thread of their own
_STEPS_AT_A_TIME = 4  # as exchanging halos takes longer than one step


def move_water(
    heights: da.Array, water: da.Array, grid: Grid, model: Model, steps: int
) -> da.Array:
    """Compute the water's depth after some steps. The heights should be stored.

    A store is freed once the next is full, so more steps take no more memory or disk.
    """
    given = Layout.of(heights)
    # On a joined axis of one cell, each cell is its own neighbour: that takes no halo.
    has_halo = [not given.joins[axis] or grid.shape[axis] > 1 for axis in (0, 1)]
    offsets = grid.offsets(model.connectivity) * has_halo
    joins = given.joins[0] and has_halo[0], given.joins[1] and has_halo[1]
    at_once = max(min(_STEPS_AT_A_TIME, steps, min(grid.shape) // HALO), 1)
    halo = at_once * HALO
    chunks = _working_chunks(given, halo)
    heights = with_joins(joins, rechunked(heights, chunks))
    water = _checked(heights, rechunked(water, chunks))
    ground = stored("Reading", with_halo(heights, np.nan, halo))

    factors = grid.drop_factors(model.connectivity, model.distance)
    by_row = np.stack((factors, _area_ratios(grid, offsets)), axis=1, dtype=water.dtype)
    rule = offsets, sea_height(model.sea_level, heights.dtype), float(model.exponent)
    for done in range(0, steps, at_once):
        move = partial(take_steps, *rule, halo, min(at_once, steps - done))
        moved = map_with_halo(
            "water", move, np.nan, water, by_row, ground, dtype=water.dtype, halo=halo
        )
        water = stored("Moving water", moved)
    return rechunked(water, given.chunks)


def _working_chunks(given: Layout, halo: int) -> Chunks:
    """Return chunks that are as wide as the halo, and enough for all threads if that pays."""
    (height, width), rows = given.shape, given.chunks[0]
    strips = min(current_workspace().threads, height * width // _LEAST_CELLS) // given.counts[1]
    rows = cut(height, -(-height // strips)) if strips > len(rows) else rows
    rows = ensure_minimum_chunksize(min(halo, height), rows)
    return rows, ensure_minimum_chunksize(min(halo, width), given.chunks[1])


def _area_ratios(grid: Grid, offsets: Array) -> Array:
    """Return a cell's area over its neighbour's, by row and direction."""
    areas = grid.cell_areas()
    if areas.size > 1:  # a row that is centred on a pole has no width, but it covers a cap
        areas[[0, -1]] = np.maximum(areas[[0, -1]], areas[[1, -2]] / 8)
    beside = areas.take(np.arange(areas.size)[:, None] + offsets[:, 0], mode="wrap")
    ratios: Array = areas[:, None] / beside
    return ratios


def _checked(heights: da.Array, water: da.Array) -> da.Array:
    """Store the water, with NaN where the heights are, and in the wider of their two types."""
    store, dtype = ChunkStore(), np.result_type(heights.dtype, water.dtype)
    found = sweep("Reading", partial(_keep, store, dtype), heights, water)
    least, unknown = zip(*found.values(), strict=True)
    if min(least) < 0:
        raise GeofloodError(
            f"`water` must be 0 or more, but holds {min(least):g}; mask it if that is nodata, "
            "and else clip it at 0."
        )
    if sum(unknown):
        warn(
            f"`water` is nodata or infinite in {sum(unknown):,} of the cells that have a height, "
            "so they were taken for nodata; give 0 for dry ground."
        )
    return store.to_dask("water", Layout.of(heights), dtype)


def _keep(
    store: ChunkStore, dtype: DTypeLike, index: Index, heights: Array, water: Array
) -> tuple[float, int]:
    """Store a chunk's water. Return its least depth, and the cells where it alone is NaN."""
    has_data = ~np.isnan(heights)
    kept = np.where(has_data, water, np.nan).astype(dtype, copy=False)
    store.put(index, kept)
    least = np.fmin.reduce(kept, axis=None, initial=0)
    return float(least), int(np.count_nonzero(has_data & np.isnan(kept)))
