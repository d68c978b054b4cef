"""Raise the cells that walls touch."""

from collections.abc import Iterable

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Layout
from geoflood.chunks.lazy import map_chunks
from geoflood.features.batches import FeatureBatch
from geoflood.features.rasterize import paint_highest
from geoflood.features.segments import ChunkSegments, segments_by_chunk, segments_of
from geoflood.georef.grid import Grid
from geoflood.kernels.jit import kernel


def raise_walls(
    heights: da.Array, walls: Iterable[FeatureBatch], usual: float, grid: Grid
) -> tuple[da.Array, da.Array]:
    """Return the heights with walls raised, and 1 for the roofs: the cells of raised polygons.

    Both are lazy. A wall without a height gets the `usual` one.
    """

    def with_rises(batch: FeatureBatch) -> Array:
        segments = segments_of(batch.shapes, grid)
        segments["start"] = np.nan_to_num(batch.amounts, nan=usual)[segments["feature"]]
        return segments

    shares = segments_by_chunk(map(with_rises, walls), Layout.of(heights))
    raised = map_chunks("walls", _raise, shares, heights, dtype=heights.dtype)
    return raised, map_chunks("roofs", _mark_roofs, shares, heights, dtype=np.uint8)


def _mark_roofs(walls: ChunkSegments, like: Array) -> Array:
    roofs = np.zeros(like.shape, np.uint8)
    for _, segments, runs in walls.touched(like):
        is_roof = segments["bounds_area"] & (segments["start"] > 0)
        paint_highest(runs, is_roof[runs[:, 0]].view(np.uint8), roofs)
    return roofs


def _raise(walls: ChunkSegments, heights: Array) -> Array:
    if not walls.keys:
        return heights
    raised, highest = heights.copy(), float(np.finfo(heights.dtype).max)
    for _, segments, runs in walls.touched(heights):
        _raise_runs(runs, segments["start"][runs[:, 0]], highest, heights, raised)
    return raised


@kernel
def _raise_runs(runs: Array, rises: Array, highest: float, heights: Array, raised: Array) -> None:
    """Raise each run's cells by its rise over `heights`, unless they are higher already."""
    for at in range(len(runs)):
        row = runs[at, 1]
        for column in range(runs[at, 2], runs[at, 3]):
            level = heights[row, column] + rises[at]
            if level > raised[row, column]:
                raised[row, column] = min(level, highest)
