"""One-pass statistics of a chunk."""

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import kernel


def moments(band: Array, nodata: float) -> tuple[int, float, float, float, float]:
    """Return the count, minimum, maximum, mean and summed squared deviation of the valid cells."""
    # Sums by column vectorise. Taken about one of the values, they lose no digits.
    columns = np.zeros((5, band.shape[1]))
    columns[3:] = [[np.inf], [-np.inf]]
    floats = band.astype(np.result_type(band, np.float32), copy=False)  # and so fewer to compile
    origin = _sum_columns(floats, nodata, *columns)
    count, total, squares = columns[:3].sum(axis=1).tolist()
    shift = total / max(count, 1)
    least, most = float(columns[3].min()), float(columns[4].max())
    return int(count), least, most, origin + shift, max(squares - total * shift, 0.0)


@kernel
def _sum_columns(
    band: Array,
    nodata: float,
    counts: Array,
    sums: Array,
    squares: Array,
    least: Array,
    most: Array,
) -> float:
    """Add to the sums by column, and return the value that they are relative to."""
    origin = 0.0
    for value in band.ravel():
        if np.isfinite(value) and value != nodata:
            origin = np.float64(value)
            break
    for row in range(band.shape[0]):
        for column in range(band.shape[1]):
            value = np.float64(band[row, column])
            valid = np.isfinite(value) & (value != nodata)
            value = value if valid else origin
            counts[column] += valid
            sums[column] += value - origin
            squares[column] += (value - origin) * (value - origin)
            least[column], most[column] = min(least[column], value), max(most[column], value)
    return origin


@kernel
def count_by_leading_bits(words: Array, dropped_bits: int, counts: Array) -> None:
    """Add `words`, (n,) uint32, to a histogram. `np.bincount` would copy them, and hold the GIL."""
    for word in words:
        counts[np.uint32(word >> dropped_bits)] += 1
