"""Each cell's lowest neighbour, for a chunk with a halo."""

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import kernel


@kernel
def lowest_neighbours(surface: Array, offsets: Array) -> Array:
    """Return each cell's lowest neighbouring height, or infinity if none has data."""
    lowest = np.empty((surface.shape[0] - 2, surface.shape[1] - 2), surface.dtype)
    for row in range(len(lowest)):
        least = lowest[row]
        for column in range(least.size):
            least[column] = np.inf
        for direction in range(len(offsets)):
            there = surface[row + 1 + offsets[direction, 0]][1 + offsets[direction, 1] :]
            for column in range(least.size):
                least[column] = there[column] if there[column] < least[column] else least[column]
    return lowest
