"""Find each asset's cells, and the least or greatest value of some rasters in them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.sweep import stream
from geoflood.features.segments import ChunkSegments
from geoflood.kernels.jit import kernel

_CELLS_AT_A_TIME = 250_000


class Extreme(NamedTuple):
    """A raster, and which of its values in an asset's cells is wanted."""

    raster: da.Array
    pick: np.ufunc  # np.fmin or np.fmax
    empty: float | int = np.nan  # for an asset without cells


class _Buffers(NamedTuple):
    listed_for: Array  # (rows, columns) int32: the last asset, plus 1
    cells: Array  # int32, as is the next
    assets: Array


def extremes(
    wanted: Mapping[str, Extreme], counts: da.Array, shares: dict[Index, ChunkSegments], assets: int
) -> dict[str, Array]:
    """Compute a column for each raster. `counts` is true for the cells that an asset may have.

    `shares` has the segments of `Assets.footprints`.
    """
    layout, picks = Layout.of(counts), [each.pick for each in wanted.values()]
    columns = {name: np.full(assets, each.empty) for name, each in wanted.items()}

    def merge(_: Index, found: list[tuple[Array, list[Array]]]) -> None:
        for rows, parts in found:
            for pick, column, part in zip(picks, columns.values(), parts, strict=True):
                pick.at(column, rows, part.astype(column.dtype))

    own = {index: near for index in layout if (near := list(_near(shares, layout, index)))}
    arrays = counts, *(each.raster for each in wanted.values())
    task = partial(_in_chunk, layout.shape, picks)
    stream("Assessing assets", task, *arrays, consume=merge, per_chunk=own)
    return columns


def _near(
    shares: dict[Index, ChunkSegments], layout: Layout, index: Index
) -> Iterator[ChunkSegments]:
    """Yield a chunk's segments, and those across a joined border, placed as the chunk sees them."""
    (top, bottom), (left, right) = ((span.start, span.stop) for span in layout.window(index))
    for rows, columns in layout.copies(np.s_[top - 1 : bottom + 1, left - 1 : right + 1]):
        y, x = rows.start + 1, columns.start + 1
        # A copy that lies beyond the last row or column is reached from there.
        other = layout.neighbour(index, int(np.sign(top - y)), int(np.sign(left - x)))
        if other in shares and shares[other].keys:
            yield shares[other]._replace(top=y, left=x)


def _in_chunk(
    shape: tuple[int, int], picks: Sequence[np.ufunc], _: Index, counts: Array, *rest: Any
) -> list[tuple[Array, list[Array]]]:
    *rasters, near = rest
    found = []
    for cells, assets in chain.from_iterable(_cells(each, counts, shape) for each in near):
        starts = np.flatnonzero(np.diff(assets, prepend=-1))
        parts = (p.reduceat(r.take(cells), starts) for p, r in zip(picks, rasters, strict=True))
        found.append((assets[starts], list(parts)))
    return found


def _cells(
    footprints: ChunkSegments, counts: Array, shape: tuple[int, int]
) -> Iterator[tuple[Array, Array]]:
    """Yield cells of a chunk and the asset of each, a bounded number at a time."""
    most = _CELLS_AT_A_TIME + 3 * counts.shape[1]
    buffers = _Buffers(np.zeros(counts.shape, np.int32), *np.empty((2, most), np.int32))
    top, left = footprints.top, footprints.left
    # A polygon in the next chunk has neighbours in this one.
    for _, segments, runs in footprints.touched(counts, halo=1):
        runs[:, 1:] -= 1
        runs[:, 2:] = runs[:, 2:].clip(-left, shape[1] - left)
        runs = runs[
            (runs[:, 1] >= -top) & (runs[:, 1] < shape[0] - top) & (runs[:, 2] < runs[:, 3])
        ]
        assets, reaches = (segments[k][runs[:, 0]].astype(np.int32) for k in ("start", "end"))
        done = 0
        while done < len(runs):
            done, count = _list_cells(runs, assets, reaches, done, counts, buffers)
            yield buffers.cells[:count], buffers.assets[:count]


@kernel
def _list_cells(
    runs: Array, assets: Array, reaches: Array, first: int, counts: Array, buffers: _Buffers
) -> tuple[int, int]:
    """List the cells within reach of the runs from `first` on. Return the next, and the count."""
    (rows, columns), count = counts.shape, 0
    while first < len(runs) and count < _CELLS_AT_A_TIME:
        asset, reach, middle = assets[first], reaches[first], runs[first, 1]
        for row in range(max(middle - reach, 0), min(middle + reach + 1, rows)):
            start, stop = runs[first, 2] - reach, runs[first, 3] + reach
            for column in range(max(start, 0), min(stop, columns)):
                if counts[row, column] and buffers.listed_for[row, column] != asset + 1:
                    buffers.listed_for[row, column] = asset + 1
                    buffers.cells[count], buffers.assets[count] = row * columns + column, asset
                    count += 1
        first += 1
    return first, count
