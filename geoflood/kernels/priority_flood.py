"""Priority-flood on a graph (Barnes, Lehman and Mulla 2014).

Water leaves by node 0. Always taking the known node with the lowest level, each neighbour gets
the larger of that level and the pass between them.
"""

import numpy as np

from geoflood.grid import Array
from geoflood.kernels.jit import helper, kernel


@kernel
def priority_flood(nodes: int, sides: Array, pass_heights: Array) -> Array:
    """The lowest level at which each node's water reaches node 0, a copy of some pass's height."""
    # Each node's passes form a linked list. An end is twice a pass's number plus the side.
    ends = sides.reshape(-1)
    first_end = np.empty(nodes, np.int64)
    first_end[:] = -1
    next_end = np.empty(ends.size, np.int64)
    for end in range(ends.size):
        next_end[end] = first_end[ends[end]]
        first_end[ends[end]] = end

    levels = np.empty(nodes, pass_heights.dtype)
    levels[:] = np.inf
    levels[0] = -np.inf
    # A pass is crossed at most once, as its far side is then no lower than its near side.
    queued_levels = np.empty(pass_heights.size + 1, pass_heights.dtype)
    queued_nodes = np.empty(pass_heights.size + 1, np.int64)
    queued_levels[0], queued_nodes[0], queued = -np.inf, 0, 1
    while queued:
        level, node = queued_levels[0], queued_nodes[0]
        queued -= 1
        _remove_lowest(queued_levels, queued_nodes, queued)
        end = first_end[node] if level == levels[node] else -1
        while end >= 0:
            neighbour, offered = ends[end ^ 1], max(level, pass_heights[end >> 1])
            if offered < levels[neighbour]:
                levels[neighbour] = offered
                _insert(queued_levels, queued_nodes, queued, offered, neighbour)
                queued += 1
            end = next_end[end]
    return levels


@helper
def _insert(levels: Array, nodes: Array, hole: int, level: float, node: int) -> None:
    """Put a node into a binary heap, at `hole` or above it."""
    while hole and levels[(hole - 1) // 2] > level:
        parent = (hole - 1) // 2
        levels[hole], nodes[hole] = levels[parent], nodes[parent]
        hole = parent
    levels[hole], nodes[hole] = level, node


@helper
def _remove_lowest(levels: Array, nodes: Array, remaining: int) -> None:
    hole = 0
    while 2 * hole + 1 < remaining:
        child = 2 * hole + 1
        child += child + 1 < remaining and levels[child + 1] < levels[child]
        levels[hole], nodes[hole] = levels[child], nodes[child]
        hole = child
    _insert(levels, nodes, hole, levels[remaining], nodes[remaining])
