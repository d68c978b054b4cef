"""Detect values that look like nodata, or like the sea, but are not declared as such."""

from functools import partial

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout, mark_sides
from geoflood.chunks.sweep import sweep
from geoflood.errors import warn
from geoflood.georef.heights import NEARLY_FLOAT32_MAX, Encoding

_COMMON_NODATA = {
    **{str(value): (value, value) for value in (-9999, -32768, -32767, -99999)},
    "-3.4e38": (-3.41e38, -NEARLY_FLOAT32_MAX),
    "3.4e38": (NEARLY_FLOAT32_MAX, 3.41e38),
}
# Any value is suspect that lies so far below or above all others, and so many of their spans.
_FAR_BELOW, _FAR_ABOVE, _SPANS = 900, 20_000, 5
_HIGH_NINES = 9999
_SEA_CELLS, _SEA_SHARE, _MOST_SEA_SHARE = 400, 0.02, 0.98


def undeclared_nodata(
    cells: da.Array, encoding: Encoding, lowest: float = -np.inf, highest: float = np.inf
) -> dict[str, str]:
    """Return each suspect stored value, with the start of a warning about it.

    `lowest` and `highest`, if they are known, often make a pass over the cells unnecessary.
    """
    suspects = {}
    for name, stored in _COMMON_NODATA.items():
        with np.errstate(over="ignore"):
            decoded = (np.array(stored) * encoding.scale + encoding.offset).astype(cells.dtype)
        low, high = sorted(decoded.tolist())
        if low <= highest and high >= lowest:
            suspects[name] = (low, high)
    far_off = lowest < -_FAR_BELOW or highest > _FAR_ABOVE or highest == _HIGH_NINES
    if not (suspects or far_off):
        return {}

    chunks = sweep(
        "Looking for nodata", partial(_count_suspects, list(suspects.values())), cells
    ).values()
    counts = dict(zip(suspects, np.sum([found for found, _ in chunks], axis=0), strict=True))
    extremes = np.concatenate([found for _, found in chunks], axis=1)
    for value in _outliers(np.unique(extremes[0]), above=np.isfinite(highest)):
        stored_value = cells.dtype.type((value - encoding.offset) / encoding.scale)
        name = str(stored_value).removesuffix(".0")
        counts[name] = int(extremes[1, extremes[0] == value].sum())
    return {
        name: f"{count:,} {'cell holds' if count == 1 else 'cells hold'} {name}, which is not "
        "declared as nodata and so was"
        for name, count in counts.items()
        if count
    }


def _count_suspects(
    ranges: list[tuple[float, float]], _: Index, cells: Array
) -> tuple[list[int], Array]:
    """Return the count in each range, and the other cells' four extreme values with counts."""
    counts, others = [], ~np.isnan(cells)
    for low, high in ranges:
        within = (cells >= low) & (cells <= high)
        counts.append(int(np.count_nonzero(within)))
        others &= ~within
    left, extremes = cells[others], []
    for pick in (np.min, np.max) * 2:
        if left.size:
            value, before = pick(left), left.size
            left = left[left != value]
            extremes.append((value, before - left.size))
    return counts, np.reshape(extremes, (-1, 2)).T.astype(np.float64)


def _outliers(values: Array, above: bool) -> list[float]:
    """Return the outliers among sorted values. High ones count only with `above`."""
    if values.size < 2:
        return []
    low, high = values[0], values[-1]
    is_low = low < -_FAR_BELOW and values[1] - low > _FAR_BELOW
    is_high = above and (high - values[-2] > _FAR_ABOVE or high == _HIGH_NINES) and high > 0
    span = np.ptp(values[int(is_low) : values.size - int(is_high)]) if values.size > 2 else 0
    found = [low] * bool(is_low and values[1] - low > _SPANS * span)
    return found + [high] * bool(is_high and high - values[-2] > _SPANS * span)


def warn_of_sea_at_zero(
    heights: da.Array, zeros: int, valid_cells: int, encoding: Encoding
) -> None:
    """Warn if many cells, some of them on the border, are exactly 0."""
    share = zeros / (valid_cells or 1)
    if zeros < _SEA_CELLS or not _SEA_SHARE <= share <= _MOST_SEA_SHARE or encoding.offset:
        return
    layout = Layout.of(heights)
    sides = {index: layout.on_border(index) for index in layout if layout.on_border(index).any()}
    on_border = sum(sweep("Looking for the sea", _zeros_on, heights, per_chunk=sides).values())
    border = 2 * np.dot(layout.shape[::-1], np.logical_not(layout.joins))
    if on_border and on_border >= _SEA_SHARE * border:
        warn(
            f"{share:.0%} of the cells, some on the border, are exactly 0 and were taken for flat "
            "land, which rivers cross; give --nodata 0 if they are the sea."
        )


def _zeros_on(_: Index, heights: Array, sides: Array) -> int:
    return int(np.count_nonzero(heights[mark_sides(heights, sides)] == 0))
