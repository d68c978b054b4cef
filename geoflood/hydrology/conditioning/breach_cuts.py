"""Find the cuts of all pits in one window: first together, then the few hard ones singly."""

import math
from collections.abc import Callable

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.reservation import OutOfRoomError
from geoflood.hydrology.conditioning.breach_bounds import find_bounds
from geoflood.hydrology.conditioning.breach_search import (
    NO_CUT,
    TOO_LONG,
    UNDECIDED,
    PitRegions,
    Window,
    cut_regions,
)

_PATHS_WITHOUT_BOUNDS = 4000
_BYTES_A_CUT = 80  # for each cell to lower, until the chunk is stored
# To search from one hard pit: for each cell around it, and for each path.
_BYTES_TO_BOUND, _BYTES_OF_BOUNDS, _BYTES_A_PATH = 90, 30, 48


def find_cuts(window: Window, regions: PitRegions, room: float) -> Array:
    """Set the regions' ranks, and return each cell to lower with its region.

    Raises OutOfRoomError if that takes more than `room` bytes.
    """
    within_reach = math.prod(2 * cells + 1 for cells in window.reach)
    cuts = [
        cut_regions(window, regions, min(within_reach, window.heights.size)),
        cut_regions(window, regions, _PATHS_WITHOUT_BOUNDS, thorough=True),
    ]
    held = window.heights.nbytes + window.kinds.nbytes

    def require(size: int) -> None:
        if held + size > room:
            raise OutOfRoomError(held * 5 // 4 + size)  # more cuts are likely to come

    held += sum(map(len, cuts)) * _BYTES_A_CUT
    require(0)
    for region in np.flatnonzero(regions.ranks[:, 0] == UNDECIDED):
        pit = regions.cells[regions.starts[region] : regions.starts[region + 1]]
        cells = _cut_within_bounds(window, pit, regions.ranks[region], require)
        held += cells.size * _BYTES_A_CUT
        cuts.append(np.column_stack((cells, np.full(cells.size, region))))
    return np.concatenate(cuts)


def _cut_within_bounds(
    window: Window, pit: Array, rank: Array, require: Callable[[int], None]
) -> Array:
    """Return the cut of one hard pit, searched in a window of only its own reach."""
    places = np.divmod(pit, window.heights.shape[1])
    box = tuple(
        slice(max(at.min() - cells - 1, 0), at.max() + cells + 2)
        for at, cells in zip(places, window.reach, strict=True)
    )
    require(window.heights[box].size * _BYTES_TO_BOUND)
    heights, corner = window.heights[box].copy(), [[span.start] for span in box]
    heights[[0, -1]] = heights[:, [0, -1]] = np.nan
    near = window._replace(
        heights=heights, kinds=window.kinds[box].copy(), steps=window.steps[box[0]]
    )
    pit = np.ravel_multi_index(tuple(np.subtract(places, corner)), heights.shape)
    if (bounds := find_bounds(near, pit)) is None:
        rank[0] = NO_CUT
        return np.empty(0, np.int64)

    alone, paths = PitRegions(pit, np.array([0, pit.size]), rank[None]), heights.size
    while rank[0] == UNDECIDED:
        require(heights.size * _BYTES_OF_BOUNDS + paths * _BYTES_A_PATH)
        rank[0] = TOO_LONG
        cut, paths = cut_regions(near, alone, paths, True, bounds), 2 * paths
    rows, columns = np.add(np.divmod(np.append(rank[2], cut[:, 0]), heights.shape[1]), corner)
    cells: Array = rows * window.heights.shape[1] + columns
    rank[2] = cells[0]
    return cells[1:]
