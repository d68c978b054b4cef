"""The cheapest cut from each pit: Dijkstra's search, with a cell's height over the pit as cost.

A cut runs from a pit's cell to a drain cell, or to a cell beside lower ground. Of equally cheap
cuts the shortest wins, and then the one that starts first. Costs and lengths are integers, so sums
are exact, and the winner does not depend on which other starts were tried.

The cheapest path is nearly always short enough. If it is not, a thorough search also keeps each
costlier path to a cell that is shorter than all before it, as far as the `Bounds` allow.
"""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels import heap
from geoflood.kernels.jit import inlined, kernel
from geoflood.kernels.union_find import Node

SLOPING, NO_DROP, DRAINING = 0, 1, 2
"""Kinds of cell. A NO_DROP cell has no lower neighbour, and is no drain cell."""
LONGEST = 2**29
"""The limit on a cut's length, in the unit of the steps."""
NO_PIT, NO_CUT, UNDECIDED, TOO_LONG = -1, 2**62, -2, -3
"""Special values of a cost. TOO_LONG asks for a thorough search."""

_COSTS_A_HEIGHT_UNIT, _MAX_CELL_COST = 2.0**24, 2.0**46
_NONE = -1
_PATHS_BEFORE_CHECK = 300
# A path to a cell, with its cost up to the cell before. `tie` has its length in the high half, and
# its first cell in the low half.
_PATH = np.dtype(
    [("cost_before", np.int64), ("tie", np.int64), ("cell", np.int32), ("before", np.int32)]
)


class Window(NamedTuple):
    """The heights around a chunk, north-up and framed by NaN, and the limits on a cut."""

    heights: Array  # (rows, columns) float
    kinds: Array  # (rows, columns) uint8
    offsets: Array  # (directions, 2) int64, round the compass
    steps: Array  # (rows, directions) int64: the length of each, from 1 to LONGEST + 1
    reach: tuple[int, int]  # the rows and columns that a cut and one more step can span
    deepest: float


class Bounds(NamedTuple):
    """Lower bounds on the rest of each path. The arrays are flat, and int64."""

    remaining: Array  # at least its length
    to_go: Array  # at least its cost, plus the price of its length
    price: float
    cost: int  # of a cut that is known to fit


NO_BOUNDS = Bounds(np.empty(0, np.int64), np.empty(0, np.int64), 0.0, 0)


class PitRegions(NamedTuple):
    """Connected NO_DROP cells. All arrays are int64, and cells are flat indices in the window."""

    cells: Array  # region n has `cells[starts[n] : starts[n + 1]]`, which rise
    starts: Array
    ranks: Array  # (regions, 3): the cost, length and first cell of each one's cut


class _Buffers(NamedTuple):
    paths: Array  # (n,) _PATH
    queue: Array  # (n, 3) int64
    latest: Array  # (cells,) int32: the last path to each cell, unless that leads to another
    directions: Array  # (9,) uint8


def cut_regions(
    window: Window,
    regions: PitRegions,
    paths: int,
    thorough: bool = False,
    bounds: Bounds = NO_BOUNDS,
) -> Array:
    """Search from the UNDECIDED regions or, if thorough, the TOO_LONG ones, within `paths` paths.

    Returns (n, 2) int32: each cell to lower, and its region.
    """
    latest = np.zeros(window.heights.size, np.int32)
    cuts = np.empty((latest.size, 2), np.int32)
    buffers = _Buffers(
        np.empty(paths, _PATH), np.empty((paths, 3), np.int64), latest, np.empty(9, np.uint8)
    )
    return cuts[: _cut_regions(window, regions, thorough, bounds, buffers, cuts)].copy()


@kernel
def _cut_regions(
    window: Window,
    regions: PitRegions,
    thorough: bool,
    bounds: Bounds,
    buffers: _Buffers,
    cuts: Array,
) -> int:
    (cells, starts, ranks), count = regions, 0
    heights, kinds = window.heights.ravel(), window.kinds.ravel()
    jumps = np.empty(len(window.offsets), np.int64)
    for direction, (down, across) in enumerate(window.offsets):
        jumps[direction] = down * window.heights.shape[1] + across
    for region in range(len(ranks)):
        pit = cells[starts[region] : starts[region + 1]]
        if ranks[region, 0] != (TOO_LONG if thorough else UNDECIDED):
            continue
        if _has_outflow(heights, kinds, jumps, pit):
            ranks[region, 0] = NO_PIT
            continue
        end = _search(window, heights, kinds, jumps, pit, thorough, bounds, buffers)
        if end < 0 or end == NO_CUT or count + min(end, heights.size) > len(cuts):
            ranks[region, 0] = end if end in (TOO_LONG, NO_CUT) else UNDECIDED
            continue
        path = buffers.paths[end]
        depth = heights[path["cell"]] - np.float64(heights[pit[0]])
        ranks[region, 0], ranks[region, 1] = path["cost_before"] + cost_of(depth), path["tie"] >> 32
        ranks[region, 2] = path["tie"] & 0xFFFFFFFF
        while path["before"] != _NONE:
            cuts[count, 0], cuts[count, 1] = path["cell"], region
            path = buffers.paths[path["before"]]
            count += 1
    return count


@inlined
def cost_of(depth: float) -> int:
    """Return the integer cost of lowering a cell by this depth."""
    return int(min(np.ceil(depth * _COSTS_A_HEIGHT_UNIT), _MAX_CELL_COST))


@inlined
def _search(
    window: Window,
    heights: Array,
    kinds: Array,
    jumps: Array,
    pit: Array,
    thorough: bool,
    bounds: Bounds,
    buffers: _Buffers,
) -> int:
    """Return the index of the cheapest cut's path, or NO_CUT, UNDECIDED or TOO_LONG."""
    (paths, queue, latest, directions), level = buffers, np.float64(heights[pit[0]])
    count, queued, popped, undecided = 0, 0, 0, UNDECIDED
    for cell in pit:
        if count == paths.size:
            return UNDECIDED
        if _is_on_pit_edge(heights, jumps, cell):
            _record(buffers, count, 0, cell, cell, _NONE)
            count = queued = heap.push(queue, queued, 0, cell, count)

    while queued:
        cost, tie = queue[0, 0], queue[0, 1]
        taken, queued = heap.pop(queue, queued), queued - 1
        cell = paths[taken]["cell"]
        found, undecided = (TOO_LONG, TOO_LONG) if tie >> 32 > LONGEST else (taken, undecided)
        if kinds[np.uint32(cell)] == DRAINING:
            return found
        if count + jumps.size > paths.size:
            return undecided
        popped += 1
        if popped == _PATHS_BEFORE_CHECK and not _has_end_in_reach(window, pit, level):
            return NO_CUT
        row, promising = np.uint32(cell) // np.uint32(window.heights.shape[1]), 0
        # Most neighbours have a better path already. They are skipped without a branch.
        for direction in range(jumps.size):
            onward = np.uint32(cell + jumps[direction])
            if heights[onward] < level:
                return found
            known = paths[np.uint32(min(latest[onward], count - 1))]
            cheaper = (known["cost_before"] < cost) & (not thorough)
            outdone = cheaper | (known["tie"] <= tie + (window.steps[row, direction] << 32))
            directions[np.uint32(promising)] = direction
            promising += not (outdone & (known["cell"] == onward))
        for at in range(promising):
            onward = np.uint32(cell + jumps[directions[at]])
            depth = heights[onward] - level
            if not depth <= window.deepest or (depth == 0 and tie >> 32 == 0):
                continue  # nodata, too deep, or the pit itself
            length = min((tie >> 32) + window.steps[row, directions[at]], LONGEST + 1)
            new_cost, longer = cost + cost_of(depth), length << 32 | tie & 0xFFFFFFFF
            if not thorough or _may_win(bounds, onward, new_cost, LONGEST - length):
                _record(buffers, count, cost, longer, onward, taken)
                queued = heap.push(queue, queued, new_cost, longer, count)
                count += 1
    return NO_CUT


@inlined
def _may_win(bounds: Bounds, cell: Node, cost: int, spare: int) -> bool:
    if not bounds.to_go.size:
        return spare >= 0
    cheap: bool = cost + bounds.to_go[cell] - bounds.cost <= bounds.price * spare
    return cheap and bool(spare >= bounds.remaining[cell])


@inlined
def _record(buffers: _Buffers, number: int, cost: int, tie: int, cell: Node, before: int) -> None:
    path, buffers.latest[cell] = buffers.paths[number], number
    path["cost_before"], path["tie"], path["cell"], path["before"] = cost, tie, cell, before


@inlined
def _has_end_in_reach(window: Window, pit: Array, level: float) -> bool:
    """Return whether lower ground or a drain cell is within reach. It is a quick test."""
    (rows, columns), (down, across) = window.heights.shape, window.reach
    left, right = columns, 0
    for cell in pit:
        left, right = min(left, cell % columns), max(right, cell % columns)
    left, right = max(left - across, 0), min(right + across + 1, columns)
    for row in range(max(pit[0] // columns - down, 0), min(pit[-1] // columns + down + 1, rows)):
        heights, kinds, ends = window.heights[row][left:], window.kinds[row][left:], False
        for column in range(right - left):
            ends |= (heights[column] < level) | (kinds[column] == DRAINING)
        if ends:
            return True
    return False


@inlined
def _has_outflow(heights: Array, kinds: Array, jumps: Array, region: Array) -> bool:
    for cell in region:
        for jump in jumps:
            beside = np.uint32(cell + jump)
            if heights[beside] == heights[region[0]] and kinds[beside] != NO_DROP:
                return True
    return False


@inlined
def _is_on_pit_edge(heights: Array, jumps: Array, cell: int) -> bool:
    on_edge = False
    for jump in jumps:
        on_edge |= heights[np.uint32(cell + jump)] > heights[np.uint32(cell)]
    return on_edge
