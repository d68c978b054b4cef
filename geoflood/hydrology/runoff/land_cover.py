"""Rasterize polygons of land cover: each cell takes the last one that holds its centre."""

from collections.abc import Iterable

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Layout
from geoflood.chunks.lazy import map_chunks
from geoflood.features.batches import FeatureBatch
from geoflood.features.rasterize import paint_in_turn
from geoflood.features.segments import ChunkSegments, segments_by_chunk, segments_of
from geoflood.georef.grid import Grid


def rasterized(polygons: Iterable[FeatureBatch], like: da.Array, grid: Grid) -> da.Array:
    """Return the polygons' amounts as a lazy raster. It is NaN where no polygon has one."""

    def with_amounts(batch: FeatureBatch) -> Array:
        has_amount = ~np.isnan(batch.amounts)
        segments = segments_of(batch.shapes[has_amount], grid)
        segments["start"] = batch.amounts[has_amount][segments["feature"]]
        return segments

    shares = segments_by_chunk(map(with_amounts, polygons), Layout.of(like))
    return map_chunks("land cover", _paint, shares, like, dtype=np.float64)


def _paint(polygons: ChunkSegments, like: Array) -> Array:
    amounts = np.full(like.shape, np.nan)
    for _, segments, runs in polygons.touched(like, centres_only=True):
        paint_in_turn(runs, segments["start"][runs[:, 0]], amounts)
    return amounts
