"""The outlines of puddles and catchments: traced chunk by chunk, and joined at the seams.

Until they are joined, corners are whole numbers of cells, so that the pieces meet exactly.
"""

from functools import partial
from itertools import pairwise

import dask.array as da
import numpy as np
import shapely

from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sweep
from geoflood.grid import Array, Grid
from geoflood.hydrology.features import Columns, Features, in_batches
from geoflood.kernels import forest
from geoflood.kernels.regions import label_regions
from geoflood.kernels.rings import trace_rings


def outlines(stage: str, table: Columns, ids: da.Array, grid: Grid) -> Features:
    """The table, with a valid multipolygon for each row. `ids` is int32, with 0 for none."""
    store, corners, rows = ChunkStore(), np.zeros(table["id"].size, np.int64), {}
    for index, (owners, counts) in sweep(
        stage, partial(_trace, store, Layout.of(ids)), ids
    ).items():
        rows[index] = table["id"].searchsorted(owners)
        np.add.at(corners, rows[index], counts)
    return Features(table, in_batches(partial(_assemble, store, table["id"], grid), corners, rows))


def with_those_above(own: Features, down: Array, grid: Grid) -> Features:
    """Each row's outline joined with those of all rows upstream. `down` is as in `forest`."""
    wholes = shapely.transform(
        np.concatenate(list(own.shapes())), lambda xy: np.rint(grid.place_of(*xy.T)[::-1]).T
    )
    above: list[list[int]] = [[] for _ in down]
    for row in forest.upstream_first(down).tolist():
        if above[row]:
            parts = shapely.get_parts(shapely.union_all(wholes[[row, *above[row]]]))
            rings, owners = shapely.get_rings(parts, return_index=True)
            wholes[row] = shapely.multipolygons(
                shapely.polygons(_straightened(rings), indices=owners)
            )
        above[down[row]].append(row)
    return Features(own.table, lambda: iter([_placed(wholes, grid)]))


def _assemble(store: ChunkStore, ids: Array, grid: Grid, rows: slice, chunks: list[Index]) -> Array:
    pieces = [_load(store, index, ids[rows]) for index in chunks]
    owners, shapes = _join(*map(np.concatenate, zip(*pieces, strict=True)))
    del pieces  # each step copies, and one lake may have millions of corners
    shapes = shapely.multipolygons(shapes, indices=owners)
    return _placed(shapes, grid)


def _placed(shapes: Array, grid: Grid) -> Array:
    placed: Array = shapely.transform(
        shapely.normalize(shapes), lambda xy: np.column_stack(grid.position(*xy.T[::-1]))
    )
    return placed


def _trace(store: ChunkStore, layout: Layout, index: Index, ids: Array) -> tuple[Array, Array]:
    """Store the chunk's pieces in the order of their ids. Returns those, and the corner counts."""
    # Cells that touch only at a corner are separate pieces, or a ring would touch itself.
    pieces, count = label_regions(ids, 4)
    if not count:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    corners, ring_starts, piece_of_ring = trace_rings(pieces)
    left, top = corners[ring_starts[:-1]].T  # a ring starts at a corner of one of its piece's cells
    id_of_ring = ids[top, left]

    order = np.lexsort((piece_of_ring, id_of_ring))  # stable, so each shell stays first
    lengths, old_starts = np.diff(ring_starts)[order], ring_starts[order]
    ring_starts = np.concatenate(([0], np.cumsum(lengths)))
    moves = np.repeat(old_starts - ring_starts[:-1], lengths)
    y, x = layout.window(index)
    corners = corners.take(moves + np.arange(moves.size), axis=0)
    corners += np.array([x.start, y.start], np.int32)
    polygon_starts = np.flatnonzero(np.diff(piece_of_ring[order], prepend=0, append=0))
    owners = id_of_ring[order[polygon_starts[:-1]]]
    on_edge = np.isin(corners[:, 0], (x.start, x.stop)) | np.isin(corners[:, 1], (y.start, y.stop))
    on_seam = np.logical_or.reduceat(on_edge, ring_starts[polygon_starts[:-1]])
    store.put(index, owners, on_seam, polygon_starts, ring_starts, corners)
    return owners, np.diff(ring_starts[polygon_starts])


def _load(store: ChunkStore, index: Index, ids: Array) -> tuple[Array, Array, Array]:
    owners, on_seam, polygon_starts, ring_starts, corners = store.get(index, mapped=True)
    start, stop = owners.searchsorted((ids[0], ids[-1] + 1))
    polygon_starts = polygon_starts[start : stop + 1]
    ring_starts = ring_starts[polygon_starts[0] : polygon_starts[-1] + 1]
    polygons = shapely.from_ragged_array(
        shapely.GeometryType.POLYGON,
        corners[ring_starts[0] : ring_starts[-1]].astype(np.float64),
        (ring_starts - ring_starts[0], polygon_starts - polygon_starts[0]),
    )
    return ids.searchsorted(owners[start:stop]), on_seam[start:stop].copy(), polygons


def _join(rows: Array, on_seam: Array, polygons: Array) -> tuple[Array, Array]:
    """Merge each row's pieces on the seams. Returns rows and polygons, sorted by row."""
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
    parts, of_group = shapely.get_parts(unions, return_index=True)

    # A shell starts at the top left corner of one of its piece's cells.
    inside = shapely.points(shapely.get_coordinates(shapely.get_point(rings[is_shell], 0)) + 0.5)
    containing, contained = shapely.STRtree(inside).query(parts, "contains")
    part_of_piece = containing[np.argsort(contained)]
    own_rings, owners = shapely.get_rings(parts, return_index=True)
    owners = np.concatenate((owners, part_of_piece[piece_of_ring[~is_shell]]))
    order = np.argsort(owners, kind="stable")
    rings = np.concatenate((_straightened(own_rings), rings[~is_shell]))[order]
    return shapely.polygons(rings, indices=owners[order]), of_group


def _straightened(rings: Array) -> Array:
    """Without the corners that a union leaves on straight edges. GEOS's simplify would recurse."""
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    starts = np.flatnonzero(np.diff(ring, prepend=-1))
    closing = np.append(starts[1:], ring.size) - 1
    leaves_upright = np.append(corners[1:, 0] == corners[:-1, 0], False)
    came_upright = np.roll(leaves_upright, 1)
    came_upright[starts] = came_upright[closing]
    turns = leaves_upright != came_upright
    turns[closing] = False
    straightened: Array = shapely.linearrings(corners[turns], indices=ring[turns])
    return straightened
