"""The filled surface: flood each chunk alone, solve the seams, then raise each chunk."""

from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import on_the_edge, with_halo
from geoflood.chunks.layout import Index, Layout, Rim
from geoflood.chunks.lazy import map_chunks
from geoflood.chunks.seams import across_seams, along_border
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import stored, sweep
from geoflood.georef.grid import compass_offsets
from geoflood.georef.heights import sea_height
from geoflood.hydrology.conditioning.drain_cells import OPEN_EDGE, SEA_FLOOR, DrainCells
from geoflood.hydrology.fill.local_basins import OUTSIDE, find_local_basins
from geoflood.hydrology.fill.priority_flood import priority_flood
from geoflood.hydrology.fill.spill_tree import raise_to_levels, spill_tree
from geoflood.spec.options import Routing


class _Summary(NamedTuple):
    """All that the whole map needs to know of a chunk."""

    terminals: int
    sides: Array
    pass_heights: Array
    rim_terminals: Rim
    rim_heights: Rim


def fill(heights: da.Array, routing: Routing, drain_cells: DrainCells = OPEN_EDGE) -> da.Array:
    """Compute each cell's water level once every depression is full.

    The heights are read twice, and so should be stored.
    """
    sea = sea_height(routing.sea_level, heights.dtype)
    if routing.sea_level is not None and drain_cells.outlets is not None:
        # Drains keep the land behind a dike dry, so the sea level applies only on the edge.
        heights, sea = _with_sea_on_the_edge(heights, drain_cells.outlets, routing, sea), np.nan
    layout = Layout.of(heights)
    basins, filled = ChunkStore(), ChunkStore()
    summarise = partial(_summarise, basins, routing.connectivity, drain_cells.closed)
    summaries = sweep("Finding hollows", summarise, heights, *drain_cells.arrays)
    levels = _flood_seams(layout, summaries, routing, sea, drain_cells.closed)
    sweep("Filling", partial(_raise, basins, filled), heights, per_chunk=levels)
    return filled.to_dask("filled", layout, heights.dtype)


def water_depth(filled: Array, heights: Array) -> Array:
    """Return the level less the height, for one chunk."""
    with np.errstate(over="ignore"):
        depth: Array = filled - heights
    return depth


def _with_sea_on_the_edge(
    heights: da.Array, drains: da.Array, routing: Routing, sea: float
) -> da.Array:
    offsets = dict.fromkeys(Layout.of(heights), compass_offsets(routing.connectivity))
    arrays, lift = (with_halo(heights, np.nan), drains), partial(_lift, sea)
    return stored("Setting the sea", map_chunks("sea", lift, offsets, *arrays, dtype=heights.dtype))


def _lift(sea: float, offsets: Array, padded: Array, drains: Array) -> Array:
    heights = padded[1:-1, 1:-1]
    at_sea = (on_the_edge(padded, offsets) & (drains == 0)) | (drains == SEA_FLOOR)
    return np.where(at_sea & (heights < sea), sea, heights)


def _summarise(
    store: ChunkStore,
    connectivity: int,
    closed: bool,
    index: Index,
    heights: Array,
    outlets: Array | None = None,
) -> _Summary:
    heights = np.fmin(heights, np.inf) if closed else heights  # nodata is then a wall
    basins = find_local_basins(heights, connectivity)
    if outlets is not None:
        basins = basins.opened_at(np.flatnonzero(outlets), heights)
    tree = spill_tree(basins)
    store.put(index, basins.labels, tree.spills_to, tree.spill_levels)
    return _Summary(
        tree.terminals,
        tree.sides,
        tree.pass_heights,
        Rim(*(tree.spills_to[side] for side in Rim.of(basins.labels))),
        Rim(*(np.fmax(side, -np.inf) for side in Rim.of(heights))),
    )


def _flood_seams(
    layout: Layout, summaries: dict[Index, _Summary], routing: Routing, sea: float, closed: bool
) -> dict[Index, Array]:
    """Return the levels of each chunk's terminals, from one priority-flood over all of them."""
    nodes: dict[Index, Array] = {}
    node_rims, height_rims, passes = {}, {}, []
    total = 1
    for index in layout:
        summary = summaries.pop(index)
        numbers = nodes[index] = np.arange(total - 1, total - 1 + summary.terminals)
        numbers[OUTSIDE] = OUTSIDE
        total += summary.terminals - 1
        node_rims[index] = Rim(*(numbers[side] for side in summary.rim_terminals))
        height_rims[index] = summary.rim_heights
        passes.append((numbers[summary.sides], summary.pass_heights))

    if not closed:
        border = along_border(layout, node_rims)
        passes.append(_lowest_passes(border, 0 * border, along_border(layout, height_rims)))
    for sides, heights in zip(
        across_seams(layout, node_rims, routing.connectivity),
        across_seams(layout, height_rims, routing.connectivity),
        strict=True,
    ):
        passes.append(_lowest_passes(*sides, np.maximum(*heights)))
    del node_rims, height_rims

    levels = priority_flood(total, *map(np.concatenate, zip(*passes, strict=True)))
    levels = np.fmax(levels, sea)
    return {index: levels[numbers] for index, numbers in nodes.items()}


def _lowest_passes(ones: Array, others: Array, heights: Array) -> tuple[Array, Array]:
    """Keep only the lowest pass of each run of cells along which the same two nodes meet."""
    starts = np.flatnonzero(np.diff(ones, prepend=-1) | np.diff(others, prepend=-1))
    return np.column_stack((ones[starts], others[starts])), np.minimum.reduceat(heights, starts)


def _raise(
    basins: ChunkStore, store: ChunkStore, index: Index, heights: Array, terminal_levels: Array
) -> None:
    labels, spills_to, spill_levels = basins.get_last_time(index)
    # Adding 0 turns -0 into 0: which of the two a level copies would depend on the chunks.
    levels = np.maximum(spill_levels, terminal_levels[spills_to]) + 0
    filled = np.empty(heights.shape, heights.dtype)
    raise_to_levels(heights, labels, levels, filled)
    store.put(index, filled)
