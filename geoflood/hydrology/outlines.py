"""The puddles' outlines: traced chunk by chunk, and joined where they cross a seam.

Until they are joined, corners are whole numbers of cells, so that the pieces meet exactly.
"""

from collections import defaultdict
from functools import partial
from itertools import pairwise

import dask.array as da
import numpy as np
import shapely

from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sweep
from geoflood.grid import Array, Grid
from geoflood.hydrology.features import Columns, Features
from geoflood.hydrology.puddles import Puddles, label_puddles
from geoflood.kernels.regions import label_regions
from geoflood.kernels.rings import trace_rings

# So many corners are handled at a time, which bounds both memory and the wait for Ctrl-C.
_BATCH_CORNERS = 400_000
_CORNERS_A_ROW = 15  # what a row costs besides its corners


def outlines(
    table: Columns, puddles: Puddles, depth: da.Array, grid: Grid, connectivity: int
) -> Features:
    """The puddles' table, with a valid multipolygon for each row."""
    store = ChunkStore()
    trace = partial(_trace, store, Layout.of(depth), connectivity)
    traced = sweep("Tracing puddles", trace, depth, per_chunk=puddles.rows())
    costs = np.full(table["id"].size, _CORNERS_A_ROW)
    for rows, corners in traced.values():
        np.add.at(costs, rows, corners)
    batch_of_row = np.cumsum(costs) // _BATCH_CORNERS
    chunks_of_batch = defaultdict(list)
    for index, (rows, _) in traced.items():
        for batch in np.unique(batch_of_row[rows]).tolist():
            chunks_of_batch[batch].append(index)
    batches = [
        (range(*batch_of_row.searchsorted((batch, batch + 1))), chunks)
        for batch, chunks in sorted(chunks_of_batch.items())
    ]
    if not batches:
        return Features(table, lambda: iter([np.empty(0, object)]))
    return Features(table, lambda: (_assemble(store, *batch, grid) for batch in batches))


def _assemble(store: ChunkStore, wanted: range, chunks: list[Index], grid: Grid) -> Array:
    pieces = [_load(store, index, wanted) for index in chunks]
    rows, shapes = _join(*map(np.concatenate, zip(*pieces, strict=True)))
    del pieces  # each step copies, and one lake may have millions of corners
    shapes = shapely.multipolygons(shapes, indices=rows)
    shapes = shapely.normalize(shapes)
    placed: Array = shapely.transform(
        shapes, lambda xy: np.column_stack(grid.position(*xy.T[::-1]))
    )
    return placed


def _trace(
    store: ChunkStore, layout: Layout, connectivity: int, index: Index, depth: Array, rows: Array
) -> tuple[Array, Array]:
    """Store the chunk's pieces in the order of their rows. Returns their rows and corner counts."""
    labels, _ = label_puddles(depth, connectivity)
    row_of_label = np.concatenate(([-1], rows))
    # Cells that touch only at a corner are separate pieces, or a ring would touch itself.
    pieces, count = label_regions((row_of_label >= 0)[labels], 4)
    if not count:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    label_of_piece = np.empty(count + 1, np.int32)
    label_of_piece[pieces] = labels
    corners, ring_starts, piece_of_ring = trace_rings(pieces)
    row_of_ring = row_of_label[label_of_piece[piece_of_ring]]

    order = np.lexsort((piece_of_ring, row_of_ring))  # stable, so each shell stays first
    lengths, old_starts = np.diff(ring_starts)[order], ring_starts[order]
    ring_starts = np.concatenate(([0], np.cumsum(lengths)))
    moves = np.repeat(old_starts - ring_starts[:-1], lengths)
    y, x = layout.window(index)
    corners = corners.take(moves + np.arange(moves.size), axis=0)
    corners += np.array([x.start, y.start], np.int32)
    polygon_starts = np.flatnonzero(np.diff(piece_of_ring[order], prepend=0, append=0))
    owners = row_of_ring[order[polygon_starts[:-1]]]
    on_edge = np.isin(corners[:, 0], (x.start, x.stop)) | np.isin(corners[:, 1], (y.start, y.stop))
    on_seam = np.logical_or.reduceat(on_edge, ring_starts[polygon_starts[:-1]])
    store.put(index, owners, on_seam, polygon_starts, ring_starts, corners)
    return owners, np.diff(ring_starts[polygon_starts])


def _load(store: ChunkStore, index: Index, wanted: range) -> tuple[Array, Array, Array]:
    owners, on_seam, polygon_starts, ring_starts, corners = store.get(index, mapped=True)
    start, stop = owners.searchsorted((wanted.start, wanted.stop))
    polygon_starts = polygon_starts[start : stop + 1]
    ring_starts = ring_starts[polygon_starts[0] : polygon_starts[-1] + 1]
    polygons = shapely.from_ragged_array(
        shapely.GeometryType.POLYGON,
        corners[ring_starts[0] : ring_starts[-1]].astype(np.float64),
        (ring_starts - ring_starts[0], polygon_starts - polygon_starts[0]),
    )
    return owners[start:stop] - wanted.start, on_seam[start:stop].copy(), polygons


def _join(rows: Array, on_seam: Array, polygons: Array) -> tuple[Array, Array]:
    """Merge each puddle's pieces on the seams. Returns rows and polygons, sorted by row."""
    seam = np.flatnonzero(on_seam)
    seam = seam[np.argsort(rows[seam], kind="stable")]
    starts = np.flatnonzero(np.diff(rows[seam], prepend=-1))
    merged, of_group = _merge(polygons[seam], starts)
    rows = np.concatenate((rows[~on_seam], rows[seam[starts]][of_group]))
    order = np.argsort(rows, kind="stable")
    return rows[order], np.concatenate((polygons[~on_seam], merged))[order]


def _merge(pieces: Array, starts: Array) -> tuple[Array, Array]:
    """The polygons that each group of pieces makes together, and each one's group.

    A piece's holes touch no seam, so they sit out the union, which they would make very costly.
    """
    if not pieces.size:
        return pieces, starts
    rings, piece_of_ring = shapely.get_rings(pieces, return_index=True)
    is_shell = np.diff(piece_of_ring, prepend=-1) > 0
    solids = shapely.polygons(rings[is_shell])
    unions = [shapely.union_all(solids[a:b]) for a, b in pairwise([*starts, pieces.size])]
    # Simplifying by 0 drops the corners that the seams left on straight edges.
    unions = shapely.simplify(np.array(unions, object), 0, preserve_topology=False)
    parts, of_group = shapely.get_parts(unions, return_index=True)

    # A shell starts at the top left corner of one of its piece's cells.
    inside = shapely.points(shapely.get_coordinates(shapely.get_point(rings[is_shell], 0)) + 0.5)
    containing, contained = shapely.STRtree(inside).query(parts, "contains")
    part_of_piece = containing[np.argsort(contained)]
    own_rings, owners = shapely.get_rings(parts, return_index=True)
    owners = np.concatenate((owners, part_of_piece[piece_of_ring[~is_shell]]))
    order = np.argsort(owners, kind="stable")
    rings = np.concatenate((own_rings, rings[~is_shell]))[order]
    return shapely.polygons(rings, indices=owners[order]), of_group
