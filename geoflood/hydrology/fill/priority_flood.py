"""Priority-flood on a graph (Barnes, Lehman and Mulla 2014).

Water leaves by node 0. Always taking the known node with the lowest level, each neighbour gets
the larger of that level and the pass between them.
"""

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.heap import pop, push
from geoflood.kernels.jit import ZERO, kernel


def priority_flood(nodes: int, sides: Array, pass_heights: Array) -> Array:
    """Return the lowest level at which each node's water reaches node 0. It is some pass's height.

    `sides` is (passes, 2) int64, `pass_heights` (passes,) float, and the result (nodes,) float.
    """
    # The heap holds whole numbers, so each height is replaced by its rank.
    heights, ranks = np.unique(np.append(pass_heights, [-np.inf, np.inf]), return_inverse=True)
    levels, queue = np.full(nodes, heights.size - 1), np.empty((sides.size + 1, 3), np.int64)
    _flood(sides.ravel(), ranks, np.full(nodes, -1), np.empty(sides.size, np.int64), levels, queue)
    found: Array = heights.astype(pass_heights.dtype)[levels]
    return found


@kernel
def _flood(
    ends: Array, passes: Array, first_end: Array, next_end: Array, levels: Array, queue: Array
) -> None:
    # Each node's passes form a linked list. An end is twice a pass's number plus the side.
    for end in range(ends.size):
        next_end[end] = first_end[ends[end]]
        first_end[ends[end]] = end

    levels[0] = 0
    queued = push(queue, ZERO, levels[0], levels[0], levels[0])
    while queued:
        node, queued = pop(queue, queued), queued - 1
        end, first_end[node] = first_end[node], -1  # as it may be queued again, with a higher level
        while end >= 0:
            neighbour, offered = ends[end ^ 1], max(levels[node], passes[end >> 1])
            if offered < levels[neighbour]:
                levels[neighbour] = offered
                queued = push(queue, queued, offered, neighbour, neighbour)
            end = next_end[end]
