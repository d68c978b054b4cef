"""One-pass sums over a chunk, (rows, columns). `areas` is (rows,) float64."""

import numpy as np

from geoflood.grid import Array
from geoflood.kernels.jit import kernel


@kernel
def moments(band: Array, nodata: float) -> tuple[int, float, float, float, float]:
    """The count, minimum, maximum, mean and summed squared deviation of the valid cells."""
    rows, columns = band.shape
    # Sums by column vectorise. Taken about one of the values, they lose no digits.
    origin = 0.0
    for value in band.ravel():
        if np.isfinite(value) and value != nodata:
            origin = np.float64(value)
            break
    counts, sums, squares = np.zeros(columns), np.zeros(columns), np.zeros(columns)
    least, most = np.empty(columns), np.empty(columns)
    least[:] = most[:] = origin
    for row in range(rows):
        for column in range(columns):
            value = np.float64(band[row, column])
            valid = np.isfinite(value) & (value != nodata)
            value = value if valid else origin
            counts[column] += valid
            sums[column] += value - origin
            squares[column] += (value - origin) ** 2
            least[column], most[column] = min(least[column], value), max(most[column], value)
    for column in range(1, columns):
        counts[0] += counts[column]
        sums[0] += sums[column]
        squares[0] += squares[column]
        least[0], most[0] = min(least[0], least[column]), max(most[0], most[column])
    shift = sums[0] / max(counts[0], 1.0)
    return int(counts[0]), least[0], most[0], origin + shift, max(squares[0] - sums[0] * shift, 0.0)


@kernel
def sum_water(
    heights: Array, filled: Array, areas: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """By column: valid cells, wet cells, the greatest depth, the wet area and the volume."""
    rows, columns = heights.shape
    valid, wet, deepest = np.zeros(columns), np.zeros(columns), np.zeros(columns)
    wet_area, volume = np.zeros(columns), np.zeros(columns)
    for row in range(rows):
        for column in range(columns):
            depth = filled[row, column] - heights[row, column]
            valid[column] += not np.isnan(depth)
            water = np.float64(depth) if depth > 0 else 0.0
            wet[column] += water > 0
            deepest[column] = max(deepest[column], water)
            wet_area[column] += areas[row] * (water > 0)
            volume[column] += areas[row] * water
    return valid, wet, deepest, wet_area, volume
