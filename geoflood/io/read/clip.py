"""Clip a raster: find the cells whose centres lie in the user's area."""

from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np
from dask.task_spec import Task

from geoflood.array_types import Array, Box
from geoflood.chunks.graph_layer import chunk_array
from geoflood.chunks.layout import BLOCK_SIDE, Layout, task_name
from geoflood.chunks.lazy import map_chunks
from geoflood.errors import GeofloodError
from geoflood.features.rasterize import ROUNDING
from geoflood.features.segments import segments_of
from geoflood.georef.grid import Grid
from geoflood.io.vector.reader import read_features
from geoflood.spec.feature_sources import FEATURES, FeatureSource


class ClipRuns(NamedTuple):
    """The cells in the area, as runs along the rows. They are sorted by row, and may overlap."""

    rows: Array
    starts: Array
    stops: Array

    @classmethod
    def of(cls, area: tuple[FeatureSource, ...], grid: Grid) -> "ClipRuns":
        """Rasterize the area. A centre on the outline counts as inside."""
        batches = read_features("clip areas", area, FEATURES["clip"], grid)
        segments = (segments_of(batch.shapes, grid) for batch in batches)
        found = [_cross(each, grid, shift) for each in segments for shift in (-ROUNDING, ROUNDING)]
        runs = np.unique(np.concatenate(found), axis=0)
        if not runs.size:
            west, south, east, north = (
                pick(axis) for pick in (min, max) for axis in grid.corners()
            )
            raise GeofloodError(
                f"The clip area holds no cell's centre; the DEM spans {west:.10g},{south:.10g},"
                f"{east:.10g},{north:.10g} in its CRS."
            )
        return cls(*runs.T)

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
        own = slice(*self.rows.searchsorted((rows.start, rows.stop)))
        starts, stops = (np.clip(each[own], columns.start, columns.stop) for each in self[1:])
        runs = np.stack(
            (self.rows[own] - rows.start, starts - columns.start, stops - columns.start)
        )
        return ClipRuns(*runs[:, starts < stops])

    def applied(self, cells: da.Array) -> tuple[da.Array, da.Array]:
        """Return the cells with NaN outside the area, and the mask of those outside."""
        layout = Layout.of(cells)
        own = {index: self.within(layout.window(index)) for index in layout}
        outside = chunk_array(
            task_name("outside"),
            Layout(layout.chunks),
            lambda key, i: Task(
                key, partial(_outside, self.within(layout.window(i)), layout.size(i))
            ),
            np.bool_,
        )
        return map_chunks("clip", _clipped, own, cells, dtype=cells.dtype), outside


def _cross(segments: Array, grid: Grid, shift: float) -> Array:
    """Return (runs, 3): the cells between each two crossings of an outline with a row's middle."""
    ends = np.clip(
        np.ceil(np.stack((segments["y0"], segments["y1"])) - 0.5 - shift), 0, grid.shape[0]
    )
    firsts, counts = ends.min(axis=0).astype(np.int64), np.ptp(ends, axis=0).astype(np.int64)
    which = np.repeat(np.arange(segments.size), counts)
    rows = firsts[which] + np.arange(which.size) - (counts.cumsum() - counts)[which]
    y0, x0, y1, x1, features = (
        segments[name][which] for name in ("y0", "x0", "y1", "x1", "feature")
    )
    x = x0 + (rows + 0.5 + shift - y0) / (y1 - y0) * (x1 - x0) - 0.5
    order = np.lexsort((x, rows, features))
    starts, stops = np.ceil(x[order[::2]] - ROUNDING), np.floor(x[order[1::2]] + ROUNDING) + 1
    runs = np.column_stack((rows[order[::2]], *np.clip((starts, stops), 0, grid.shape[1])))
    return runs[runs[:, 1] < runs[:, 2]].astype(np.int64)


def _outside(runs: ClipRuns, shape: tuple[int, ...]) -> Array:
    changes = np.zeros((shape[0], shape[1] + 1), np.int32)
    np.add.at(changes, (runs.rows, runs.starts), 1)
    np.add.at(changes, (runs.rows, runs.stops), -1)
    outside: Array = changes.cumsum(axis=1, dtype=np.int32)[:, :-1] == 0
    return outside


def _clipped(runs: ClipRuns, cells: Array) -> Array:
    return np.where(_outside(runs, cells.shape), cells.dtype.type(np.nan), cells)
