"""Culverts: lower the touched cells to a bed of even slope between the two ends."""

from collections.abc import Iterable
from functools import partial
from itertools import chain

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sampled, sweep
from geoflood.errors import warn
from geoflood.features.batches import FeatureBatch
from geoflood.features.rasterize import ROUNDING
from geoflood.features.segments import ChunkSegments, by_feature, segments_by_chunk, segments_of
from geoflood.georef.grid import Grid
from geoflood.hydrology.conditioning.culvert_beds import Grounds, lower_to_beds
from geoflood.hydrology.conditioning.culvert_checks import (
    Lines,
    doubtful_lines,
    warn_of_cuts,
    warn_of_joints,
)
from geoflood.kernels.jit import plain_array


def cut_culverts(
    heights: da.Array, bare: da.Array, culverts: Iterable[FeatureBatch], grid: Grid, metres: float
) -> da.Array:
    """Compute the heights with culverts cut. `bare` are the heights without walls."""
    batches: list[Lines] = []

    def with_beds(batch: FeatureBatch) -> Array:
        segments = segments_of(batch.shapes, grid)
        shapes = segments["feature"][by_feature(segments)[0]]
        ends = _lay_beds(segments, heights, grid)
        batches.append(Lines(batch.source, batch.numbers, shapes, ends))
        return segments

    layout = Layout.of(heights)
    shares = segments_by_chunk(map(with_beds, culverts), layout)
    if unmeasured := sum(np.isnan(each.ends[..., 2]).all(axis=1).sum() for each in batches):
        warn(
            f"Of the culverts, {unmeasured:,} {'was' if unmeasured == 1 else 'were'} not cut, as "
            "both ends are on nodata or off the DEM."
        )
    warn_of_joints(batches)
    store, own = ChunkStore(), {index: shares[index] for index in layout}
    found = sweep("Cutting culverts", partial(_cut, store, metres), heights, bare, per_chunk=own)
    warn_of_cuts(batches, list(chain(*found.values())))
    return store.to_dask("cut", layout, heights.dtype)


def _lay_beds(segments: Array, heights: da.Array, grid: Grid) -> Array:
    """Set the bed level at both ends of each segment, in place. Return the lines' ends."""
    firsts, counts = by_feature(segments)
    first, last = segments[firsts], segments[firsts + counts - 1]
    places = np.append(first["y0"], last["y1"]), np.append(first["x0"], last["x1"])
    ends = _ground_at(*places, heights).reshape(2, -1)
    start, end = np.repeat(np.where(np.isnan(ends), ends[::-1], ends), counts, axis=1)

    dx, dy = grid.cell_sizes
    rows = np.clip((first["y0"] + last["y1"]) / 2, 0, grid.shape[0] - 1).astype(np.int64)
    segments["aspect"] = aspects = np.repeat(dx[rows] / dy[rows], counts)
    lengths = np.hypot(segments["y1"] - segments["y0"], (segments["x1"] - segments["x0"]) * aspects)
    travelled = np.append(0, lengths.cumsum())
    before, after = (np.repeat(travelled[at], counts) for at in (firsts, firsts + counts))
    for name, along in (("start", travelled[:-1]), ("end", travelled[1:])):
        share = (along - before) / np.where(after > before, after - before, 1)
        segments[name] = np.where(share < 1, start + share * (end - start), end)
    return np.stack((*np.reshape(places, (2, 2, -1)), ends)).T


def _ground_at(rows: Array, columns: Array, heights: da.Array) -> Array:
    """Return the heights at positions: on an edge the lowest cell's, and NaN off the DEM."""
    (height, width), lowest = heights.shape, np.full(rows.size, np.nan)
    y, x = np.floor(np.stack((rows, columns))[:, None] + np.array([[-ROUNDING], [ROUNDING]]))
    y, x = y[[0, 0, 1, 1]], x[[0, 1, 0, 1]]
    wanted = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    wanted[1:] &= (y[1:] != y[0]) | (x[1:] != x[0])
    found = sampled(heights, (y[wanted] * width + x[wanted]).astype(np.int64))
    np.fmin.at(lowest, np.nonzero(wanted)[1], found.astype(np.float64))
    return lowest


def _cut(
    store: ChunkStore, metres: float, index: Index, walled: Array, bare: Array, own: ChunkSegments
) -> list[tuple[Array, Array]]:
    """Store a chunk's ground with the culverts cut, and return its `doubtful_lines`."""
    if not own.keys:
        store.put(index, walled)
        return []
    grounds, doubtful = Grounds(plain_array(bare), plain_array(walled), walled.copy()), []
    for batch, segments, runs in own.touched(walled):
        cuts = lower_to_beds(runs, segments, own.top, own.left, grounds)
        doubtful.append(doubtful_lines(batch, segments["feature"][runs[:, 0]], cuts, metres))
    store.put(index, grounds.cut)
    return doubtful
