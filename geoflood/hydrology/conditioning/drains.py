"""Rasterize the user's drains."""

from collections.abc import Iterable
from functools import partial

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sweep
from geoflood.errors import warn
from geoflood.features.batches import FeatureBatch
from geoflood.features.rasterize import paint_highest
from geoflood.features.segments import ChunkSegments, segments_by_chunk, segments_of
from geoflood.georef.grid import Grid
from geoflood.hydrology.conditioning.drain_cells import DRAIN


def mark_drains(heights: da.Array, drains: Iterable[FeatureBatch], grid: Grid) -> da.Array:
    """Compute a uint8 raster with DRAIN in the cells with data that the drains touch."""
    layout, store = Layout.of(heights), ChunkStore()
    shares = segments_by_chunk((segments_of(batch.shapes, grid) for batch in drains), layout)
    chunks = sweep("Placing drains", partial(_mark, store), heights, per_chunk=shares)
    touching, draining = map(np.concatenate, zip(*chunks.values(), strict=True))
    if idle := np.setdiff1d(touching, draining).size:
        warn(
            f"Of the drains, {idle:,} {'touches' if idle == 1 else 'touch'} only nodata, and so "
            "no water; move such a drain onto the ground, or give --fill-voids."
        )
    return store.to_dask("drains", layout, np.uint8)


def _mark(
    store: ChunkStore, index: Index, heights: Array, drains: ChunkSegments
) -> tuple[Array, Array]:
    """Store a chunk's drains. Return the features that touch any cell, and those on data."""
    has_data, touched = ~np.isnan(heights), np.zeros(heights.shape, np.uint8)
    touching, draining = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    before = None if has_data.all() else np.pad(has_data, ((0, 0), (1, 0))).cumsum(1, np.int32)
    for batch, segments, runs in drains.touched(heights):
        paint_highest(runs, np.full(len(runs), DRAIN, np.uint8), touched)
        firsts, rows, starts, stops = runs.T
        numbers = segments["feature"][firsts] + np.int64(batch << 32)
        touching.append(np.unique(numbers))
        on_data = numbers if before is None else numbers[before[rows, stops] > before[rows, starts]]
        draining.append(np.unique(on_data))
    store.put(index, touched if before is None else touched * has_data)
    return np.concatenate(touching), np.concatenate(draining)
