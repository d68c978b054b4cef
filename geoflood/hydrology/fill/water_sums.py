"""One-pass sums of the water in a chunk."""

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import kernel


@kernel
def sum_water(heights: Array, filled: Array, areas: Array, sums: Array) -> None:
    """Add to `sums`, (5, columns): valid and wet cells, greatest depth, wet area and volume."""
    valid, wet, deepest, wet_area, volume = sums[0], sums[1], sums[2], sums[3], sums[4]
    for row in range(heights.shape[0]):
        for column in range(heights.shape[1]):
            depth = filled[row, column] - heights[row, column]
            valid[column] += not np.isnan(depth)
            water = np.float64(depth) if depth > 0 else 0.0
            wet[column] += water > 0
            deepest[column] = max(deepest[column], water)
            wet_area[column] += areas[row] * (water > 0)
            volume[column] += areas[row] * water
