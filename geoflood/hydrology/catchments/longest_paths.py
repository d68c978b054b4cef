"""Find where each catchment's longest flow path starts, and how long it is."""

from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import with_halo
from geoflood.chunks.layout import Index, Layout, cell_positions
from geoflood.chunks.lazy import cellwise
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.sweep import sampled, stored, sweep
from geoflood.georef.compass import OUTLET
from geoflood.georef.grid import Grid
from geoflood.hydrology.catchments.delineation import Targets, of_cells
from geoflood.hydrology.catchments.maxima import Maxima, find_maxima, offer
from geoflood.hydrology.flow.lengths import FlowLengths, flow_lengths, steps_from
from geoflood.hydrology.flow.paths import FlowPaths, stopped_at
from geoflood.hydrology.streams.results import Streams
from geoflood.kernels import forest
from geoflood.kernels.jit import kernel

_SAME_LENGTH = 1e-9
_BYTES_AN_EXIT = 200


class LongestPaths(NamedTuple):
    """The longest paths, as their lengths and first cells."""

    extents: list[Maxima]  # in the own catchments, and then in the whole ones if they are wanted
    legs: list[FlowLengths]  # a path follows each to its end, until it has its length


def to_streams(targets: Targets, streams: Streams) -> LongestPaths:
    """Return the longest paths to mouths or reaches."""
    grid, are_mouths = streams.ground.grid, targets.paths is streams.paths
    lengths = streams.lengths if are_mouths else flow_lengths(targets.paths, grid)
    return LongestPaths([_longest(targets, lengths.cells, grid)], [lengths])


def to_puddles(
    targets: Targets, depth: da.Array, kept: da.Array | None, sinks: da.Array, grid: Grid
) -> LongestPaths:
    """Return the longest paths to the shores of puddles. Like rain, they run down the ground.

    If the table leaves puddles out, `kept` has the ids of the others in their cells. From a puddle
    that is left out, a path goes on along `sinks`, those of the filled surface.
    """
    legs = [_as_far_as("puddles", depth, targets.paths.sinks, grid)]
    lengths = legs[0].cells
    if kept is not None:
        legs.append(_as_far_as("the table's puddles", kept, sinks, grid))
        # A puddle may have several ways out at one level, but overflows by only one.
        arrives = cellwise(np.equal, legs[1].paths.spread("Sharing puddles", kept), targets.cells)
        onward = stored("Following overflows", cellwise(np.where, arrives, legs[1].cells, np.nan))
        lengths = cellwise(np.add, lengths, legs[0].paths.spread("Sharing overflows", onward))
    return LongestPaths([_longest(targets, lengths, grid)], legs)


def to_gauges(
    targets: Targets, down: Array, is_polygon: Array, marked: da.Array | None, streams: Streams
) -> LongestPaths:
    """Return the longest paths to points and polygons, in their own and their whole catchments.

    A whole catchment's path is joined from those between the exits, the cells in which water leaves
    a target. A point is its own exit, and a polygon may have many. `marked` has the targets' ids in
    their cells, if any is a polygon.
    """
    grid, sinks = streams.ground.grid, streams.paths.sinks
    to_targets = flow_lengths(targets.paths, grid).cells
    own = _longest(targets, to_targets, grid)
    exits, to_exits, above_exits, owners = targets, to_targets, own, targets.ids
    if marked is not None:
        cells = _find_exits(marked, sinks, grid)
        exits = of_cells(np.arange(1, cells.size + 1), cells, sinks, grid)
        to_exits = flow_lengths(exits.paths, grid).cells
        above_exits, owners = _longest(exits, to_exits, grid), sampled(marked, cells)

    flows_on, onward = exits.next_ids > 0, np.arange(exits.ids.size, dtype=np.uint32)
    onward[flows_on] = exits.ids.searchsorted(exits.next_ids[flows_on])
    cells = exits.outlet_cells[flows_on]
    codes = sampled(sinks, cells)
    steps, below = steps_from(cells, codes, grid), grid.downstream(cells, codes)
    to_target, to_exit = np.zeros((2, onward.size))
    to_target[flows_on] = to_exit[flows_on] = steps + sampled(to_targets, below)
    if marked is not None:
        to_exit[flows_on] = steps + sampled(to_exits, below)
    links = _Exits(onward, targets.ids.searchsorted(owners), to_target, to_exit)
    whole, order, unmet = own.copy(), forest.upstream_first(onward), np.full(down.size, -1)
    _join(links, order, above_exits.copy(), down, is_polygon, unmet, whole)
    return LongestPaths([own, whole], [streams.lengths])


def _longest(targets: Targets, lengths: da.Array, grid: Grid) -> Maxima:
    chunks = cell_positions(grid, Layout.of(targets.cells))
    stage = "Finding the longest paths"
    return find_maxima(stage, targets.cells, targets.ids, lengths, chunks, _SAME_LENGTH)


def _as_far_as(what: str, stops: da.Array, sinks: da.Array, grid: Grid) -> FlowLengths:
    """Return the paths that end where `stops` is above 0."""
    stopped = stored(f"Marking {what}", stopped_at(cellwise(np.greater, stops, 0), sinks))
    return flow_lengths(FlowPaths(f"Seeking {what}", stopped, grid), grid)


def _find_exits(marked: da.Array, sinks: da.Array, grid: Grid) -> Array:
    """Return the target cells that do not drain into their own target, as flat indices."""
    find = partial(_exits_in_chunk, Layout.of(sinks), grid.steps_by_code())
    found = sweep("Finding exits", find, sinks, with_halo(marked, 0)).values()
    count = sum(cells.size for cells in found)
    reserve_memory(f"{count:,} cells in which water leaves an outlet", count * _BYTES_AN_EXIT)
    return np.concatenate(list(found))


def _exits_in_chunk(layout: Layout, steps: Array, index: Index, sinks: Array, ids: Array) -> Array:
    padded = np.flatnonzero(np.pad(ids[1:-1, 1:-1] > 0, 1))
    codes = np.pad(sinks, 1).take(padded)
    below = padded + (steps @ (ids.shape[1], 1))[codes]
    leaves = (codes == OUTLET) | (ids.take(below) != ids.take(padded))
    rows, columns = np.divmod(padded[leaves], ids.shape[1])
    return layout.in_raster(index, (rows - 1) * sinks.shape[1] + columns - 1)


class _Exits(NamedTuple):
    down: Array  # the next exit downstream, as in `forest`
    owners: Array  # the row of each one's catchment
    to_target: Array  # the metres to the first cell of the next target
    to_exit: Array  # and to the next exit


@kernel
def _join(
    exits: _Exits,
    upstream_first: Array,
    above: Maxima,
    down: Array,
    is_polygon: Array,
    unmet: Array,
    whole: Maxima,
) -> None:
    """Offer the longest path `above` each exit to the `whole` catchments that it is a part of."""
    for first in upstream_first:
        length, start = above.values[first], above.ranks[first]
        row, below = exits.owners[first], exits.down[first]
        if below != first and not (is_polygon[row] or is_polygon[exits.owners[below]]):
            # From point to point it is handed on, and so many nested gauges take little time.
            offer(whole, exits.owners[below], length + exits.to_target[first], start)
            offer(above, below, length + exits.to_exit[first], start)
            continue
        # A path may meet a polygon twice, or leave one towards another catchment than its next.
        while down[row] != row:
            row = down[row]
            unmet[row] = first
        at = first
        while exits.down[at] != at:
            row = exits.owners[exits.down[at]]
            if unmet[row] == first:
                unmet[row] = -1
                offer(whole, row, length + exits.to_target[at], start)
            length, at = length + exits.to_exit[at], exits.down[at]
