"""Halve a band for the next overview."""

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import kernel


def halve(band: Array, resampling: str) -> Array:
    """Reduce each 2 × 2 cells to one: their "average" or "rms" without NaN, or the "nearest".

    The "lowest" is for floats. The "highest" is for uint8, in which 255 is nodata.
    """
    if resampling == "highest" and band.dtype == np.uint8:
        ranks = np.pad(band + np.uint8(1), [(0, length % 2) for length in band.shape])
        ranks = np.maximum(ranks[::2], ranks[1::2])
        highest: Array = np.maximum(ranks[:, ::2], ranks[:, 1::2]) - np.uint8(1)
        return highest
    if resampling == "nearest" or band.dtype.kind != "f":
        return band[::2, ::2]
    rows, columns = band.shape
    if rows % 2 or columns % 2:
        band = np.pad(band, ((0, rows % 2), (0, columns % 2)), constant_values=np.nan)
    if resampling == "lowest":
        band = np.fmin(band[::2], band[1::2])
        lowest: Array = np.fmin(band[:, ::2], band[:, 1::2])
        return lowest
    means = np.empty_like(band[::2, ::2], order="C")
    _average(band, resampling == "rms", means)
    return means


@kernel
def _average(band: Array, of_squares: bool, means: Array) -> None:
    """`band` is (2 × rows, 2 × columns) float, and `means` (rows, columns)."""
    for row in range(means.shape[0]):
        upper, lower = band[2 * row], band[2 * row + 1]
        for column in range(means.shape[1]):
            left, right = np.uint32(2 * column), np.uint32(2 * column + 1)
            total = count = 0.0
            for cell in (upper[left], upper[right], lower[left], lower[right]):
                value = 0.0 if np.isnan(cell) else np.float64(cell)
                count += not np.isnan(cell)
                total += value * value if of_squares else value
            means[row, column] = np.sqrt(total / count) if of_squares else total / count
