"""Sum amounts along the paths of a forest, from each node to its end. `down` is as in `forest`."""

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import kernel


def sum_to_ends(down: Array, amounts: Array, starts: Array | None = None) -> None:
    """Add to each of `amounts`, (nodes,) float64, all those downstream of it. This uses up `down`.

    With `starts`, int32, only the paths from those nodes are summed.
    """
    starts = np.arange(down.size, dtype=np.int32) if starts is None else starts
    _sum_to_ends(down, amounts, starts, np.empty(down.size, np.uint32))


@kernel
def _sum_to_ends(down: Array, amounts: Array, starts: Array, stack: Array) -> None:
    for start in starts:
        node, depth = np.uint32(start), 0
        while down[node] != node:
            stack[depth], depth = node, depth + 1
            node = down[node]
        total = amounts[node]
        for at in range(depth - 1, -1, -1):
            node = stack[at]
            total += amounts[node]
            amounts[node], down[node] = total, node  # later paths stop here
