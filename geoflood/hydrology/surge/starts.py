"""The cells in which the sea starts."""

from collections.abc import Iterable
from functools import partial

import dask.array as da
import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.chunks.halo import beside, with_halo
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import with_gaps_of
from geoflood.chunks.regions import RegionMinima, RimParts, region_minima
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sweep
from geoflood.errors import GeofloodError
from geoflood.features.batches import FeatureBatch
from geoflood.features.rasterize import paint_highest
from geoflood.features.segments import ChunkSegments, segments_by_chunk, segments_of
from geoflood.georef.grid import Grid
from geoflood.kernels.labelling import label_regions

_TOUCHED, _BY_A_POINT = 1, 2


def find_starts(
    heights: da.Array, sea: Iterable[FeatureBatch], grid: Grid, connectivity: int
) -> da.Array:
    """Compute a uint8 raster with 1 in the cells with data that are sea, or lie beside it."""
    layout = Layout.of(heights)
    shares = segments_by_chunk((_segments(batch, grid) for batch in sea), layout)
    visited = _with_chunks(layout, [index for index, own in shares.items() if own.keys])
    heights, touched, is_sea = with_gaps_of(visited, heights), ChunkStore(), ChunkStore()

    own = {index: shares[index] for index in visited}
    parts = sweep("Placing the sea", partial(_touch, touched), heights, per_chunk=own)
    arrays = heights, touched.to_dask("touched", visited, np.uint8)
    joined = region_minima(visited, parts, 8)
    sweep("Spreading the sea", partial(_spread, is_sea), *arrays, per_chunk=joined)

    starts, padded = ChunkStore(), with_halo(is_sea.to_dask("sea", visited, np.bool_), False)
    mark = partial(_mark, starts, grid.offsets(connectivity))
    if not any(sweep("Finding the shore", mark, *arrays, padded).values()):
        raise GeofloodError(
            "The sea starts nowhere, as --sea touches no cell with data, and no nodata beside one; "
            "check its coordinates and its CRS, or draw it up to the shore."
        )
    return starts.to_dask("starts", layout, np.uint8)


def _segments(batch: FeatureBatch, grid: Grid) -> Array:
    segments = segments_of(batch.shapes, grid)
    is_point = shapely.get_dimensions(batch.shapes) == 0
    segments["start"] = np.where(is_point, _BY_A_POINT, _TOUCHED)[segments["feature"]]
    return segments


def _with_chunks(layout: Layout, chunks: list[Index]) -> Layout:
    """Return the layout in which these chunks are no gaps, since a point may lie in one."""
    if layout.gaps is None:
        return layout
    gaps = layout.gaps.copy()
    for index in chunks:
        gaps[index] = False
    return layout.with_gaps(gaps)


def _label_nodata(heights: Array, touched: Array) -> tuple[Array, Array]:
    """Return the labels of nodata, and for each from 0 whether no point lies on it."""
    labels, count = label_regions(np.isnan(heights), 8)
    has_no_point = np.ones(count + 1, np.bool_)
    if count:
        has_no_point[labels[touched == _BY_A_POINT]] = False
    has_no_point[0] = True
    return labels, has_no_point


def _touch(store: ChunkStore, index: Index, heights: Array, sea: ChunkSegments) -> RimParts:
    touched = np.zeros(heights.shape, np.uint8)
    for _, segments, runs in sea.touched(heights):
        paint_highest(runs, segments["start"][runs[:, 0]].astype(np.uint8), touched)
    store.put(index, touched)
    labels, has_no_point = _label_nodata(heights, touched)
    return RimParts.of(labels, has_no_point[1:, None])


def _spread(
    store: ChunkStore, index: Index, heights: Array, touched: Array, joined: RegionMinima
) -> None:
    """Store which cells of nodata are sea."""
    is_sea = np.isnan(heights)
    if is_sea.any():
        labels, has_no_point = _label_nodata(heights, touched)
        has_no_point[joined.labels] = joined.ranks[:, 0]
        is_sea &= (touched > 0) | ~has_no_point.take(labels)
    store.put(index, is_sea)


def _mark(
    store: ChunkStore, offsets: Array, index: Index, heights: Array, touched: Array, is_sea: Array
) -> bool:
    starts = ((touched > 0) | beside(is_sea, offsets)) & ~np.isnan(heights)
    store.put(index, starts.astype(np.uint8))
    return bool(starts.any())
