"""Priority-flood on a graph (Barnes, Lehman and Mulla 2014).

Water leaves by node 0. Always taking the known node with the lowest level, each neighbour gets
the larger of that level and the pass between them.
"""

import heapq

import numpy as np

from geoflood.grid import Array
from geoflood.kernels.jit import kernel


@kernel
def priority_flood(nodes: int, sides: Array, pass_heights: Array) -> Array:
    """The lowest level at which each node's water reaches node 0, a copy of some pass's height.

    `sides` is (passes, 2) int64, `pass_heights` (passes,) float, and the result (nodes,) float.
    """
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
    queue = [(levels[0], 0)]
    while queue:
        level, node = heapq.heappop(queue)
        end = first_end[node] if level == levels[node] else -1
        while end >= 0:
            neighbour, offered = ends[end ^ 1], max(level, pass_heights[end >> 1])
            if offered < levels[neighbour]:
                levels[neighbour] = offered
                heapq.heappush(queue, (offered, neighbour))
            end = next_end[end]
    return levels
