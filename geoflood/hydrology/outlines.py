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

from geoflood.grid import Array, Grid
from geoflood.hydrology.puddles import Puddles, label_puddles
from geoflood.kernels.regions import label_regions
from geoflood.kernels.rings import trace_rings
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
    # Cells that touch only at a corner are separate pieces, or a ring would touch itself.
    pieces, count = label_regions((row_of_label >= 0)[labels], 4)
    if not count:
        return []
    label_of_piece = np.empty(count + 1, np.int32)
    label_of_piece[pieces] = labels
    corners, ring_starts, piece_of_ring = trace_rings(pieces)
    row_of_ring = row_of_label[label_of_piece[piece_of_ring]]

    order = np.lexsort((piece_of_ring, row_of_ring))  # stable, so each shell stays first
    lengths, old_starts = np.diff(ring_starts)[order], ring_starts[order]
    ring_starts = np.concatenate(([0], np.cumsum(lengths)))
    moves = np.repeat(old_starts - ring_starts[:-1], lengths)
    y, x = layout.window(index)
    corners = corners.take(moves + np.arange(moves.size), axis=0) + np.array(
        [x.start, y.start], np.int32
    )
    polygon_starts = np.flatnonzero(np.diff(piece_of_ring[order], prepend=0, append=0))
    owners = row_of_ring[order[polygon_starts[:-1]]]
    on_edge = np.isin(corners[:, 0], (x.start, x.stop)) | np.isin(corners[:, 1], (y.start, y.stop))
    on_seam = np.logical_or.reduceat(on_edge, ring_starts[polygon_starts[:-1]])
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
