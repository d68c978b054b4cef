"""Reduce one chunk of terrain to its local basins, one for each pit, and the passes between them.

A cell floods to the higher of its own height and the level of any lower neighbour. So it may follow
any path downhill to a pit, and only the pits' levels are unknown. Rising water joins two basins
only at a pass: a cell whose lower neighbours fall into groups that do not touch. A table over the
256 patterns of lower neighbours gives both the step down and the passes, as in the merge trees of
Carr, Snoeyink and Axen (2003). Equal heights are ordered by index, so that flats cannot cycle.
Nodata lies below everything, and is the basin OUTSIDE.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.forest import label_by_ends
from geoflood.kernels.jit import kernel

OUTSIDE = 0

# One bit each. The first four come before the centre in memory, so a forward scan has met them.
_AROUND = ((-1, 0), (-1, -1), (-1, 1), (0, -1), (1, 0), (1, 1), (1, -1), (0, 1))
_MOST_GROUPS = 4


class LocalBasins(NamedTuple):
    """A chunk's basins, and the passes between them."""

    labels: Array  # (rows, columns) uint32: each cell's basin, from 1
    total: int  # how many labels there are, with OUTSIDE
    sides: Array  # (passes, 2) uint32: the two basins that meet at each pass
    pass_heights: Array  # (passes,) float

    def opened_at(self, cells: Array, heights: Array) -> "LocalBasins":
        """Return the basins with a pass to OUTSIDE at each of these cells."""
        sides = np.column_stack((self.labels.take(cells), np.full(cells.size, OUTSIDE, np.uint32)))
        pass_heights = np.append(self.pass_heights, heights.take(cells))
        return self._replace(sides=np.concatenate((self.sides, sides)), pass_heights=pass_heights)


class _Cells(NamedTuple):
    padded: Array  # (rows + 2, columns + 2) float
    patterns: Array  # (cells,) uint8
    jumps: Array  # (256, 4) int32: by pattern, a step into each group
    groups: Array  # (256,) uint8
    labels: Array  # (cells,) uint32


def find_local_basins(heights: Array, connectivity: int) -> LocalBasins:
    """Label the basins of `heights`, (rows, columns) float. NaN is nodata, and infinity a wall."""
    rows, columns = heights.shape
    # NaN compares false, so that nothing beyond the chunk counts as lower.
    padded = np.empty((rows + 2, columns + 2), heights.dtype)
    padded[[0, -1]] = padded[:, [0, -1]] = np.nan
    np.fmax(heights, -np.inf, out=padded[1:-1, 1:-1])

    ways_down, groups = _lower_groups(connectivity)
    jumps = (ways_down @ (columns, 1)).astype(np.int32)
    patterns, labels = np.empty(heights.shape, np.uint8), np.empty(heights.shape, np.uint32)
    _lower_neighbours(padded, patterns)
    cells = _Cells(padded, patterns.ravel(), jumps, groups, labels.ravel())
    down, special = np.empty(labels.size, np.uint32), np.empty(labels.size + 1, np.uint32)
    total, specials, most_passes = _label(cells, down, special)
    sides, pass_heights = np.empty((most_passes, 2), np.uint32), np.empty(most_passes, padded.dtype)
    passes = _list_passes(cells, special[:specials], sides, pass_heights)
    return LocalBasins(labels, total, sides[:passes], pass_heights[:passes])


@cache
def _lower_groups(connectivity: int) -> tuple[Array, Array]:
    """Return for each pattern a step into each group of lower neighbours, and the group count."""

    def touch(one: tuple[int, int], other: tuple[int, int]) -> bool:
        apart = abs(one[0] - other[0]), abs(one[1] - other[1])
        return (max(apart) if connectivity == 8 else sum(apart)) == 1

    ways_down = np.zeros((256, _MOST_GROUPS, 2), np.int64)
    groups = np.zeros(256, np.uint8)
    for pattern in range(256):
        lower = [step for bit, step in enumerate(_AROUND) if pattern >> bit & 1]
        while way_down := next((step for step in lower if touch(step, (0, 0))), None):
            ways_down[pattern, groups[pattern]] = way_down
            groups[pattern] += 1
            group = [way_down]
            for member in group:
                group += [step for step in lower if touch(step, member) and step not in group]
            lower = [step for step in lower if step not in group]
    return ways_down, groups


@kernel
def _lower_neighbours(padded: Array, patterns: Array) -> None:
    """Set _AROUND's bits in (rows, columns) uint8, from (rows + 2, columns + 2) float heights."""
    rows, columns = patterns.shape
    for row in range(rows):
        above, level, below = padded[row], padded[row + 1], padded[row + 2]
        for column in range(columns):
            height = level[column + 1]
            patterns[row, column] = (
                (above[column + 1] <= height)
                | (above[column] <= height) << 1
                | (above[column + 2] <= height) << 2
                | (level[column] <= height) << 3
                | (below[column + 1] < height) << 4
                | (below[column + 2] < height) << 5
                | (below[column] < height) << 6
                | (level[column + 2] < height) << 7
            )


@kernel
def _label(cells: _Cells, down: Array, special: Array) -> tuple[int, int, int]:
    """Set the labels, and list the pits and passes. Return the counts of labels, cells and passes.

    Indices are unsigned, which spares numba's test for negative ones.
    """
    padded, patterns, jumps, groups, labels = cells
    size, columns = labels.size, padded.shape[1] - 2
    index = np.uint32

    # Point each cell downhill, and list the pits and passes without a branch.
    specials = 0
    for cell in range(size):
        pattern = patterns[cell]
        down[cell] = below = index(cell + jumps[pattern, 0])
        down[cell] = down[min(below, index(cell))]
        special[index(specials)] = cell
        specials += groups[pattern] != 1

    total, most_passes = 1, 0
    for cell in special[:specials]:
        if groups[patterns[cell]]:
            most_passes += groups[patterns[cell]] - 1
        elif padded[cell // columns + 1, cell % columns + 1] == -np.inf:
            labels[cell] = OUTSIDE
        else:
            labels[cell] = total
            total += 1

    label_by_ends(down, labels)
    return total, specials, most_passes


@kernel
def _list_passes(cells: _Cells, special: Array, sides: Array, pass_heights: Array) -> int:
    """Write the passes between different basins, and return their number."""
    padded, patterns, jumps, groups, labels = cells
    columns, passes = padded.shape[1] - 2, 0
    for cell in special:
        for group in range(1, groups[patterns[cell]]):
            across = labels[np.uint32(cell + jumps[patterns[cell], group])]
            sides[passes, 0], sides[passes, 1] = labels[cell], across
            pass_heights[passes] = padded[cell // columns + 1, cell % columns + 1]
            passes += across != labels[cell]
    return passes
