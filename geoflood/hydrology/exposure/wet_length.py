"""The length of each line that lies in wet cells."""

from collections.abc import Iterable, Mapping

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import with_halo
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.sweep import stored, stream
from geoflood.features.rasterize import ROUNDING, cells_between, within_row
from geoflood.features.segments import ChunkSegments, segments_by_chunk
from geoflood.kernels.jit import inlined, kernel


def wet_lengths(
    wet: Mapping[str, da.Array], lines: Iterable[Array], assets: int
) -> dict[str, Array]:
    """Compute the metres for each mask of wet cells. They are NaN for an asset without lines.

    `lines` are the segments of `Assets.lines`.
    """
    layout, none = Layout.of(next(iter(wet.values()))), np.full(assets, np.nan)

    def prepared(segments: Array) -> Array:
        none[segments["start"].astype(np.int64)] = 0
        for name in ("y0", "x0", "y1", "x1"):  # a line along the border belongs to the DEM
            places, last = segments[name], layout.shape[name[0] == "x"]
            places[abs(places) <= ROUNDING] = 0
            places[abs(places - last) <= ROUNDING] = last - ROUNDING / 2
        return segments

    shares = segments_by_chunk(map(prepared, lines), layout)
    own = {index: shares[index] for index in layout if shares[index].keys}
    return {label: _summed(mask, own, none.copy()) for label, mask in wet.items()}


def _summed(wet: da.Array, own: dict[Index, ChunkSegments], metres: Array) -> Array:
    def add(_: Index, found: list[tuple[Array, Array]]) -> None:
        for rows, lengths in found:
            np.add.at(metres, rows, lengths)

    padded = with_halo(stored("Marking wet cells", wet), False)
    stream("Measuring wet lines", _in_chunk, padded, consume=add, per_chunk=own)
    return metres


def _in_chunk(_: Index, wet: Array, lines: ChunkSegments) -> list[tuple[Array, Array]]:
    found = []
    for key in lines.keys:
        (segments,) = lines.store.get(key)
        shares = np.zeros(segments.size)
        _add_wet_shares(segments, lines.top, lines.left, wet, shares)
        some = shares > 0
        found.append((segments["start"][some].astype(np.int64), (segments["end"] * shares)[some]))
    return found


@kernel
def _add_wet_shares(segments: Array, top: int, left: int, wet: Array, shares: Array) -> None:
    """Add each segment's share in the wet cells of a chunk, which has a halo.

    A piece along the edge between two cells counts once, if either is wet.
    """
    rows, columns = wet.shape[0] - 2, wet.shape[1] - 2
    for at in range(segments.size):
        segment = segments[at]
        y0, x0, y1, x1 = segment["y0"], segment["x0"], segment["y1"], segment["x1"]
        first_row, last_row = cells_between(y0, y1, 0.0, top, rows)
        for row in range(top + first_row, top + last_row):
            enters_row, leaves_row = _within(y0, y1, row)
            west, east = within_row(segment, row, 0.0)
            first, last = cells_between(west, east, 0.0, left, columns)
            for column in range(left + first, left + last):
                enters, leaves = _within(x0, x1, column)
                enters, leaves = max(enters, enters_row), min(leaves, leaves_row)
                middle = (enters + leaves) / 2
                y, x = y0 + middle * (y1 - y0) - top + 1, x0 + middle * (x1 - x0) - left + 1
                if enters < leaves and _touches(wet, y, x):
                    shares[at] += leaves - enters


@inlined
def _within(start: float, end: float, cell: int) -> tuple[float, float]:
    """Return the shares of a segment at which it enters and leaves one of its rows or columns."""
    if start == end:
        return 0.0, 1.0
    one, other = (cell - start) / (end - start), (cell + 1 - start) / (end - start)
    return max(min(one, other), 0.0), min(max(one, other), 1.0)


@inlined
def _touches(wet: Array, y: float, x: float) -> bool:
    above, below, west, east = (
        int(y - ROUNDING),
        int(y + ROUNDING),
        int(x - ROUNDING),
        int(x + ROUNDING),
    )
    found: bool = wet[above, west] | wet[above, east] | wet[below, west] | wet[below, east]
    return found
