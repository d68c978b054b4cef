"""The puddles' outlines: traced chunk by chunk, and joined where they cross a seam.

Until they are joined, corners are whole numbers of cells, so that the pieces meet exactly.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import dask.array as da
import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes

from geoflood.grid import Array, Grid
from geoflood.hydrology.puddles import Puddles, label_puddles
from geoflood.tiles.layout import Index, Layout
from geoflood.tiles.store import TileStore
from geoflood.tiles.sweep import sweep

BATCH = 20_000
"""Puddles are handled so many at a time, which bounds both memory and the wait for Ctrl-C."""


def outlines(puddles: Puddles, depth: da.Array, grid: Grid, connectivity: int) -> Iterator[Array]:
    """A valid multipolygon for each row of the table, BATCH rows at a time."""
    store = TileStore()
    trace = partial(_trace, store, Layout.of(depth), connectivity)
    chunks_of_batch = defaultdict(list)
    for index, batches in sweep("Tracing puddles", trace, depth, own=puddles.rows).items():
        for batch in batches:
            chunks_of_batch[batch].append(index)
    return (_assemble(store, *batch, grid) for batch in sorted(chunks_of_batch.items()))


def _assemble(store: TileStore, batch: int, chunks: list[Index], grid: Grid) -> Array:
    pieces = [_load(store, index, batch * BATCH) for index in chunks]
    rows, polygons = _join(*map(np.concatenate, zip(*pieces, strict=True)))
    whole = shapely.normalize(shapely.multipolygons(polygons, indices=rows))
    placed: Array = shapely.transform(whole, lambda xy: np.column_stack(grid.position(*xy.T[::-1])))
    return placed


def _trace(
    store: TileStore, layout: Layout, connectivity: int, index: Index, depth: Array, rows: Array
) -> list[int]:
    """Store the chunk's pieces in the order of their rows. Returns the batches that they are in."""
    labels, _ = label_puddles(depth, connectivity)
    row_of_label = np.concatenate(([-1], rows))
    y, x = layout.window(index)
    # Cells that touch only at a corner are separate polygons, or the ring would touch itself.
    # The cells are moved by one, as GDAL takes the identity for a missing transform and warns.
    moved = Affine.translation(x.start + 1, y.start + 1)
    traced = shapes(labels, row_of_label[labels] >= 0, connectivity=4, transform=moved)
    pieces = [
        (row_of_label[int(label)], [np.array(ring, np.int32) for ring in shape["coordinates"]])
        for shape, label in traced
    ]
    if not pieces:
        return []
    pieces.sort(key=lambda piece: piece[0])
    rings = [ring for _, polygon in pieces for ring in polygon]
    corners = np.concatenate(rings) - 1
    ring_starts = np.cumsum([0, *map(len, rings)])
    polygon_starts = np.cumsum([0, *(len(polygon) for _, polygon in pieces)])
    on_edge = np.isin(corners[:, 0], (x.start, x.stop)) | np.isin(corners[:, 1], (y.start, y.stop))
    on_seam = np.logical_or.reduceat(on_edge, ring_starts[polygon_starts[:-1]])
    owners = np.array([row for row, _ in pieces])
    store.put(index, owners, on_seam, polygon_starts, ring_starts, corners)
    batches: list[int] = np.unique(owners // BATCH).tolist()
    return batches


def _load(store: TileStore, index: Index, first_row: int) -> tuple[Array, Array, Array]:
    owners, on_seam, polygon_starts, ring_starts, corners = store.get(index, mapped=True)
    start, stop = owners.searchsorted((first_row, first_row + BATCH))
    polygon_starts = polygon_starts[start : stop + 1]
    ring_starts = ring_starts[polygon_starts[0] : polygon_starts[-1] + 1]
    polygons = shapely.from_ragged_array(
        shapely.GeometryType.POLYGON,
        corners[ring_starts[0] : ring_starts[-1]].astype(np.float64),
        (ring_starts - ring_starts[0], polygon_starts - polygon_starts[0]),
    )
    return owners[start:stop] - first_row, on_seam[start:stop].copy(), polygons


def _join(rows: Array, on_seam: Array, polygons: Array) -> tuple[Array, Array]:
    """Merge each puddle's pieces on the seams. Returns rows and polygons, sorted by row."""
    seam = np.flatnonzero(on_seam)
    seam = seam[np.argsort(rows[seam], kind="stable")]
    starts = np.flatnonzero(np.diff(rows[seam], prepend=-1))
    merged = [shapely.union_all(polygons[seam[a:b]]) for a, b in pairwise([*starts, seam.size])]
    # Simplifying by 0 drops the corners that the seams left on straight edges.
    merged = shapely.simplify(np.array(merged, object), 0, preserve_topology=False)
    parts, of_merged = shapely.get_parts(merged, return_index=True)
    rows = np.concatenate((rows[~on_seam], rows[seam[starts]][of_merged]))
    order = np.argsort(rows, kind="stable")
    return rows[order], np.concatenate((polygons[~on_seam], parts))[order]
