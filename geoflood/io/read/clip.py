"""Clip a raster: find the cells whose centres lie in the user's area."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.task_spec import Task

from geoflood.array_types import Array, Box
from geoflood.chunks.graph_layer import chunk_array
from geoflood.chunks.layout import BLOCK_SIDE, Index, Layout, task_name
from geoflood.chunks.lazy import map_chunks
from geoflood.chunks.reservation import reserve_memory
from geoflood.errors import GeofloodError
from geoflood.features.rasterize import ROUNDING
from geoflood.features.segments import segments_of, spanning
from geoflood.georef.grid import Grid
from geoflood.io.vector.reader import read_features
from geoflood.spec.feature_sources import FEATURES, FeatureSource

_MOST_CROSSINGS = 10**9  # of the outlines with the rows
_CROSSINGS_AT_A_TIME = 250_000
_COPIES = 2.5  # of the runs, which are also held by chunk


class ClipRuns(NamedTuple):
    """The cells in the area, as runs along the rows. They are sorted, and do not overlap."""

    rows: Array
    starts: Array
    stops: Array

    @classmethod
    def of(cls, area: tuple[FeatureSource, ...], grid: Grid) -> "ClipRuns":
        """Rasterize the area. A centre on the outline counts as inside."""
        bands: dict[int, Array] = {}
        crossings = held = 0
        dtype = np.result_type(np.int32, np.min_scalar_type(-max(grid.shape) - 1))
        for batch in read_features("clip areas", area, FEATURES["clip"], grid):
            segments = segments_of(batch.shapes, grid)
            crossings += int(np.subtract(*_rows_crossed(segments, grid, 0)[::-1]).sum())
            if crossings > _MOST_CROSSINGS:
                raise GeofloodError(
                    f"The clip area's outlines cross the DEM's rows over {_MOST_CROSSINGS:,} "
                    "times; simplify or dissolve them."
                )
            for band, found in _runs_by_band(segments, grid):
                before = bands.get(band, found[:, :0])
                bands[band] = _merged(np.hstack((before, found)), grid.shape[1]).astype(dtype)
                held += bands[band].nbytes - before.nbytes
                reserve_memory("the clip area's outlines", int(held * (_COPIES - 1)))
        if not bands:
            west, south, east, north = (
                pick(axis) for pick in (min, max) for axis in grid.corners()
            )
            raise GeofloodError(
                f"The clip area holds no cell's centre; the DEM spans {west:.10g},{south:.10g},"
                f"{east:.10g},{north:.10g} in its CRS."
            )
        return cls(*np.hstack([bands[band] for band in sorted(bands)]))

    @property
    def memory(self) -> int:
        """The bytes that a job holds for them."""
        return int(_COPIES * sum(each.nbytes for each in self))

    @property
    def box(self) -> Box:
        """The smallest window that holds them."""
        rows = slice(int(self.rows[0]), int(self.rows[-1]) + 1)
        return rows, slice(int(self.starts.min()), int(self.stops.max()))

    @property
    def footprint(self) -> list[Box]:
        """The bounding box of each band of rows."""
        firsts = np.flatnonzero(np.diff(self.rows // BLOCK_SIDE, prepend=-1))[1:]
        bands = zip(*(np.split(each, firsts) for each in self), strict=True)
        return [ClipRuns(*band).box for band in bands]

    def within(self, box: Box) -> "ClipRuns":
        """Return the runs in a box, relative to its corner."""
        rows, columns = box
        limits = np.array((rows.start, rows.stop)).clip(-1, np.iinfo(self.rows.dtype).max)
        own = slice(*self.rows.searchsorted(limits.astype(self.rows.dtype)))
        met = (self.starts[own] < columns.stop) & (self.stops[own] > columns.start)
        runs = ClipRuns(*(each[own][met] for each in self))
        for each, span in zip(runs, (rows, columns, columns), strict=True):
            each[:] = each.clip(span.start, span.stop) - span.start
        return runs

    def applied(self, cells: da.Array) -> tuple[da.Array, da.Array]:
        """Return the cells with NaN outside the area, and the mask of those outside."""
        layout = Layout.of(cells)
        own = {index: self.within(layout.window(index)) for index in layout}

        def node(key: Any, index: Index) -> Task:
            runs = own.get(index) or self.within(layout.window(index))
            return Task(key, partial(_outside, runs, layout.size(index)))

        outside = chunk_array(task_name("outside"), Layout(layout.chunks), node, np.bool_)
        return map_chunks("clip", _clipped, own, cells, dtype=cells.dtype), outside


def _rows_crossed(segments: Array, grid: Grid, shift: float) -> tuple[Array, Array]:
    """Return the first row whose middle each segment crosses, and the row after the last."""
    one, other = (
        np.ceil(segments[y] - 0.5 - shift).clip(0, grid.shape[0]).astype(np.int64)
        for y in ("y0", "y1")
    )
    return np.minimum(one, other), np.maximum(one, other)


def _runs_by_band(segments: Array, grid: Grid) -> Iterator[tuple[int, Array]]:
    """Yield the number of a band of rows with runs in it, as (3, runs). A band may come twice."""
    for shift in (-ROUNDING, ROUNDING):
        firsts, stops = _rows_crossed(segments, grid, shift)
        for band, own in spanning(firsts // BLOCK_SIDE, -(-stops // BLOCK_SIDE) * (firsts < stops)):
            top, found = band * BLOCK_SIDE, []
            upper, lower = ((each[own] - top).clip(0, BLOCK_SIDE) for each in (firsts, stops))
            begun, ended = (np.bincount(each, minlength=BLOCK_SIDE + 1) for each in (upper, lower))
            portions = (begun - ended).cumsum().cumsum() // _CROSSINGS_AT_A_TIME
            for a, b in pairwise([*np.flatnonzero(np.diff(portions, prepend=-1)), BLOCK_SIDE]):
                met = (upper < b) & (lower > a)
                first, stop = (top + each[met].clip(a, b) for each in (upper, lower))
                found.append(_cross(segments, own[met], first, stop, shift, grid.shape[1]))
            if (runs := np.hstack(found)).size:
                yield band, runs


def _cross(
    segments: Array, own: Array, firsts: Array, stops: Array, shift: float, width: int
) -> Array:
    """Return the runs between each two crossings of an outline with a row's middle, in a band."""
    counts = stops - firsts
    rows = np.repeat(stops - counts.cumsum(), counts) + np.arange(counts.sum())
    y0, x0, y1, x1 = (np.repeat(segments[name][own], counts) for name in ("y0", "x0", "y1", "x1"))
    x = x0 + (rows + 0.5 + shift - y0) / (y1 - y0) * (x1 - x0) - 0.5
    # One integer sorts by feature, row and place. An odd place is on a centre.
    places = np.ceil(x - ROUNDING).clip(0, width) + (np.floor(x + ROUNDING) + 1).clip(0, width)
    top, per_row = firsts.min(initial=2**62), 2 * width + 1
    features = np.repeat(segments["feature"][own].astype(np.int64), counts)
    keys = np.sort((features * BLOCK_SIDE + rows - top) * per_row + places.astype(np.int64))
    rows = keys[::2] // per_row
    starts, stops = (keys[::2] - rows * per_row) // 2, (keys[1::2] - rows * per_row + 1) // 2
    return _merged(np.stack((rows % BLOCK_SIDE + top, starts, stops))[:, starts < stops], width)


def _merged(runs: Array, width: int) -> Array:
    """Return the union of some runs, (3, runs) int64, in order."""
    starts, stops = np.sort(runs[0] * (width + 1) + runs[1:])
    is_gap = np.ones(starts.size + 1, np.bool_)
    is_gap[1:-1] = starts[1:] > stops[:-1]
    rows, starts = np.divmod(starts[is_gap[:-1]], width + 1)
    return np.stack((rows, starts, stops[is_gap[1:]] - rows * (width + 1)))


def _outside(runs: ClipRuns, shape: tuple[int, ...]) -> Array:
    changes = np.zeros((shape[0], shape[1] + 1), np.int8)
    changes[runs.rows, runs.starts], changes[runs.rows, runs.stops] = 1, -1
    outside: Array = changes.cumsum(axis=1, dtype=np.int8)[:, :-1] == 0
    return outside


def _clipped(runs: ClipRuns, cells: Array) -> Array:
    return np.where(_outside(runs, cells.shape), cells.dtype.type(np.nan), cells)
