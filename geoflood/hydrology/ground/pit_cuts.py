"""The cuts out of the pits in one window: all at once, and then the few hard ones one by one."""

import math

import numpy as np

from geoflood.grid import Array
from geoflood.kernels.cut_bounds import find_bounds
from geoflood.kernels.cuts import (
    DRAINING,
    NO_CUT,
    TOO_LONG,
    UNDECIDED,
    Regions,
    Window,
    cut_regions,
)

_WAYS_AT_FIRST = 4000


def find_cuts(window: Window, regions: Regions, reach: tuple[int, int]) -> Array:
    """Set the ranks, and return each cell to lower with its region. `reach` bounds any cut."""
    within_reach = math.prod(2 * cells + 1 for cells in reach)
    cuts = [
        cut_regions(window, regions, min(within_reach, _WAYS_AT_FIRST)),
        cut_regions(window, regions, _WAYS_AT_FIRST, thorough=True),
    ]
    for region in np.flatnonzero(regions.ranks[:, 0] == UNDECIDED):
        pit = regions.cells[regions.starts[region] : regions.starts[region + 1]]
        cells = _cut_alone(window, pit, regions.ranks[region], reach)
        cuts.append(np.column_stack((cells, np.full(cells.size, region))))
    return np.concatenate(cuts)


def _cut_alone(window: Window, pit: Array, rank: Array, reach: tuple[int, int]) -> Array:
    """In a window of just the pit's own reach."""
    places = np.divmod(pit, window.heights.shape[1])
    box = tuple(
        slice(max(at.min() - cells - 1, 0), at.max() + cells + 2)
        for at, cells in zip(places, reach, strict=True)
    )
    heights, kinds, corner = window.heights[box], window.kinds[box], [[s.start] for s in box]
    if not ((heights < window.heights.flat[pit[0]]).any() or (kinds == DRAINING).any()):
        rank[0] = NO_CUT
        return np.empty(0, np.int64)

    near = window._replace(heights=heights.copy(), kinds=kinds.copy(), steps=window.steps[box[0]])
    near.heights[[0, -1]] = near.heights[:, [0, -1]] = np.nan
    pit = np.ravel_multi_index(tuple(np.subtract(places, corner)), heights.shape)
    alone, ways = Regions(pit, np.array([0, pit.size]), rank[None]), heights.size
    cut = cut_regions(near, alone, ways)
    if rank[0] in (UNDECIDED, TOO_LONG):
        bounds, rank[0] = find_bounds(near, pit), UNDECIDED
        while bounds and rank[0] == UNDECIDED:
            rank[0] = TOO_LONG
            cut, ways = cut_regions(near, alone, ways, True, bounds), 2 * ways
        rank[0] = rank[0] if bounds else NO_CUT

    rows, columns = np.add(np.divmod(np.append(rank[2], cut[:, 0]), heights.shape[1]), corner)
    cells: Array = rows * window.heights.shape[1] + columns
    rank[2] = cells[0]
    return cells[1:]
