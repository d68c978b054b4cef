"""Shrink a chunk's catchments to those on its rim, which alone the other chunks can reach.

Passes are opened from the lowest up (Kruskal). An inland catchment fills to the pass that first
joins it to the rim, or higher if the water outside stands higher. A pass that first joins two
parts of the rim is kept, and these few passes are all that the whole map needs to know of the
chunk (Barnes 2016, "Parallel priority-flood depression filling for trillion cell DEMs").
"""

from typing import NamedTuple

import numpy as np

from geoflood.grid import Array
from geoflood.kernels.catchments import OUTSIDE, Catchments
from geoflood.kernels.jit import kernel
from geoflood.kernels.union_find import find_root


class SpillTree(NamedTuple):
    exits: Array
    """(catchments,) int32: the terminal that each catchment spills to. Terminal 0 is OUTSIDE."""
    spills: Array  # (catchments,) float: the level at which it does
    terminals: int
    sides: Array  # (kept passes, 2) int64: the two terminals that each joins
    pass_heights: Array  # (kept passes,) float


def spill_tree(catchments: Catchments) -> SpillTree:
    labels = catchments.labels
    on_rim = np.zeros(catchments.total, np.bool_)
    on_rim[OUTSIDE] = on_rim[labels[[0, -1]]] = on_rim[labels[:, [0, -1]]] = True
    # NumPy's sort is vectorised, and several times faster than numba's.
    order = np.argsort(catchments.pass_heights)
    sides = catchments.sides.take(order, axis=0)
    return SpillTree(*_open_passes(on_rim, sides, catchments.pass_heights[order]))


@kernel
def _open_passes(
    on_rim: Array, sides: Array, heights: Array
) -> tuple[Array, Array, int, Array, Array]:
    """`on_rim` is (catchments,) bool. The passes are those of Catchments, lowest first."""
    total = on_rim.size
    inland = np.arange(total, dtype=np.uint32)  # sets that merge only until they reach the rim
    exits = np.empty(total, np.int32)
    spills = np.empty(total, heights.dtype)
    terminals = 0
    for catchment in range(total):
        exits[catchment] = terminals if on_rim[catchment] else -1
        spills[catchment] = -np.inf
        terminals += on_rim[catchment]

    joined = np.arange(terminals, dtype=np.uint32)
    kept_sides = np.empty((terminals, 2), np.int64)
    kept_heights = np.empty(terminals, heights.dtype)
    kept = 0
    for opened in range(heights.size):
        one = find_root(inland, sides[opened, 0])
        other = find_root(inland, sides[opened, 1])
        if exits[one] > exits[other]:
            one, other = other, one
        if exits[other] < 0:
            inland[max(one, other)] = min(one, other)
        elif exits[one] < 0:
            exits[one], spills[one] = exits[other], heights[opened]
        else:
            one = find_root(joined, np.uint32(exits[one]))
            other = find_root(joined, np.uint32(exits[other]))
            if one != other:
                joined[max(one, other)] = min(one, other)
                kept_sides[kept, 0], kept_sides[kept, 1] = one, other
                kept_heights[kept] = heights[opened]
                kept += 1

    for catchment in range(total):
        parent = inland[catchment]  # a lower number, so already done
        exits[catchment], spills[catchment] = exits[parent], spills[parent]
    return exits, spills, terminals, kept_sides[:kept], kept_heights[:kept]


@kernel
def raise_to_levels(heights: Array, labels: Array, levels: Array, filled: Array) -> None:
    """Raise `heights` into `filled`, both (rows, columns) float, to `levels`, (catchments,)."""
    for row in range(heights.shape[0]):
        for column in range(heights.shape[1]):
            height, level = heights[row, column], levels[labels[row, column]]
            filled[row, column] = level if level > height else height
