"""Reduce a chunk's basins to its terminals: the basins on its rim, which other chunks can reach.

Passes are opened from the lowest up (Kruskal). An inner basin fills to the pass that first joins it
to the rim, or higher if the water outside stands higher. A pass that first joins two terminals is
kept, and these few passes are all that the whole map needs to know of the chunk (Barnes 2016,
"Parallel priority-flood depression filling for trillion cell DEMs").
"""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.hydrology.fill.local_basins import OUTSIDE, LocalBasins
from geoflood.kernels.jit import kernel
from geoflood.kernels.union_find import find_root


class SpillTree(NamedTuple):
    """Where each basin of a chunk spills, and the passes between its terminals."""

    spills_to: Array
    """(basins,) int32: the terminal that each basin spills to. Terminal 0 is OUTSIDE."""
    spill_levels: Array  # (basins,) float: the level at which it does
    terminals: int
    sides: Array  # (kept passes, 2) int64: the two terminals that each joins
    pass_heights: Array  # (kept passes,) float


def spill_tree(basins: LocalBasins) -> SpillTree:
    """Build the spill tree of a chunk's basins."""
    labels = basins.labels
    on_rim = np.zeros(basins.total, np.bool_)
    on_rim[OUTSIDE] = on_rim[labels[[0, -1]]] = on_rim[labels[:, [0, -1]]] = True
    # NumPy's sort is vectorised, and several times faster than numba's.
    order = np.argsort(basins.pass_heights)
    sides = basins.sides.take(order, axis=0)
    heights, terminals = basins.pass_heights[order], int(on_rim.sum())
    tree = SpillTree(
        np.where(on_rim, on_rim.cumsum() - 1, -1).astype(np.int32),
        np.full(on_rim.size, -np.inf, heights.dtype),
        terminals,
        np.empty((terminals, 2), np.int64),
        np.empty(terminals, heights.dtype),
    )
    sets = (np.arange(count, dtype=np.uint32) for count in (on_rim.size, terminals))
    kept = _open_passes(sides, heights, tree, *sets)
    return tree._replace(sides=tree.sides[:kept], pass_heights=tree.pass_heights[:kept])


@kernel
def _open_passes(
    sides: Array, heights: Array, tree: SpillTree, inland: Array, joined: Array
) -> int:
    """Complete a tree that has only its terminals, from passes that come lowest first.

    The sets of basins `inland` merge only until they reach the rim, and `joined` are those of
    the terminals. Returns how many passes were kept.
    """
    spills_to, spill_levels, _, kept_sides, kept_heights = tree
    kept = 0
    for opened in range(heights.size):
        one = find_root(inland, sides[opened, 0])
        other = find_root(inland, sides[opened, 1])
        if spills_to[one] > spills_to[other]:
            one, other = other, one
        if spills_to[other] < 0:
            inland[max(one, other)] = min(one, other)
        elif spills_to[one] < 0:
            spills_to[one], spill_levels[one] = spills_to[other], heights[opened]
        else:
            one = find_root(joined, np.uint32(spills_to[one]))
            other = find_root(joined, np.uint32(spills_to[other]))
            if one != other:
                joined[max(one, other)] = min(one, other)
                kept_sides[kept, 0], kept_sides[kept, 1] = one, other
                kept_heights[kept] = heights[opened]
                kept += 1

    for basin in range(inland.size):
        parent = inland[basin]  # a lower number, so already done
        spills_to[basin], spill_levels[basin] = spills_to[parent], spill_levels[parent]
    return kept


@kernel
def raise_to_levels(heights: Array, labels: Array, levels: Array, filled: Array) -> None:
    """Raise `heights` into `filled`, both (rows, columns) float, to `levels`, (basins,)."""
    for row in range(heights.shape[0]):
        for column in range(heights.shape[1]):
            height, level = heights[row, column], levels[labels[row, column]]
            filled[row, column] = level if level > height else height
