"""Polygonize puddles and catchments chunk by chunk, and join the pieces at the seams.

Until they are joined, corners are whole numbers of cells, so that the pieces meet exactly. Rings
and polygons are put into GEOS's normal order, which does not depend on the chunks.
"""

from functools import partial
from itertools import pairwise

import dask.array as da
import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import stream
from geoflood.features.layers import Features, Rows, in_batches
from geoflood.features.ragged import Ragged, starts_of
from geoflood.features.rings import trace_rings
from geoflood.georef.grid import Grid
from geoflood.kernels.labelling import label_regions


def outlines(stage: str, table: Rows, ids: Array, cells: da.Array, grid: Grid) -> Features:
    """Return a valid multipolygon for each row. `cells`, int32, holds the rising `ids`, or 0."""
    store, corners, rows = ChunkStore(), np.zeros(ids.size, np.int32), {}

    def count(index: Index, pieces: tuple[Array, Array]) -> None:
        rows[index] = ids.searchsorted(pieces[0].astype(ids.dtype)).astype(np.int32)
        np.add.at(corners, rows[index], pieces[1])

    stream(stage, partial(_trace, store, Layout.of(cells)), cells, consume=count)
    chunks = list(rows)

    def only(some: Array) -> Features:
        kept = ids.searchsorted(some := np.sort(some))
        found = {k: np.flatnonzero(np.isin(some, store.get(k, mapped=True)[0])) for k in chunks}
        shapes = partial(_assemble, store, some, grid)
        return in_batches(table.take(kept), shapes, corners[kept], found)

    return in_batches(table, partial(_assemble, store, ids, grid), corners, rows)._replace(
        only=only
    )


def _trace(store: ChunkStore, layout: Layout, index: Index, ids: Array) -> tuple[Array, Array]:
    """Store a chunk's polygons in the order of their ids. Return the ids and vertex counts."""
    # Cells that touch only at a corner are separate pieces, or a ring would touch itself.
    corners, ring_starts, piece_of_ring = trace_rings(label_regions(ids, 4)[0])
    left, top = corners[ring_starts[:-1]].T  # a ring starts at a corner of one of its piece's cells
    id_of_ring, is_hole = ids[top, left], np.ones(top.size, np.bool_)
    is_hole[np.unique(piece_of_ring, return_index=True)[1]] = False
    y, x = layout.window(index)
    rings = _reversed_rings(Ragged(corners, (ring_starts,)))
    rings.corners[:] += np.array([x.start, y.start], np.int32)

    order = _in_normal_order(rings, np.arange(top.size), is_hole, piece_of_ring, id_of_ring)
    corners, (ring_starts,) = rings.take(order)
    polygon_starts = np.flatnonzero(np.append(~is_hole[order], True))
    owners, firsts = id_of_ring[order[polygon_starts[:-1]]], ring_starts[polygon_starts]
    bounds = Ragged(corners, (firsts,)).bounds()
    on_seam = (bounds == (x.start, x.stop, y.start, y.stop)).any(axis=1)
    store.put(index, owners, on_seam, corners, ring_starts, polygon_starts)
    return owners, np.diff(firsts).astype(np.int32)


def _reversed_rings(rings: Ragged) -> Ragged:
    """Reverse each ring, and start it at its vertex with the least x and then the least y."""
    corners, (starts,) = rings
    lengths, firsts = np.diff(starts), starts[:-1]
    ranks = (corners[:, 0].astype(np.int64) << 16 | corners[:, 1]) << 32 | np.arange(len(corners))
    least = np.minimum.reduceat(ranks, firsts) & 0xFFFFFFFF
    taken = np.repeat(least + firsts, lengths) - np.arange(len(corners))
    taken += np.repeat(lengths - 1, lengths) * (taken < np.repeat(firsts, lengths))
    return Ragged(corners.take(taken, axis=0), (starts,))


def _in_normal_order(shapes: Ragged, rings: Array, *groups: Array) -> Array:
    """Return the order by `groups` (the last first), then falling length, x and y."""
    starts = shapes.starts[0]
    x, y = shapes.corners[starts[rings]].T
    return np.lexsort((-y, -x, starts[rings] - starts[rings + 1], *groups))


def _assemble(
    store: ChunkStore, ids: Array, grid: Grid, rows: slice, chunks: list[Index]
) -> Ragged:
    if not chunks:
        return Ragged.none(3)
    *flags, loaded = zip(*(_load(store, index, ids[rows]) for index in chunks), strict=True)
    (owners, on_seam), pieces = map(np.concatenate, flags), Ragged.joined(loaded)
    del loaded  # each step copies, and one lake may have millions of corners
    chosen, seam = np.flatnonzero(~on_seam), np.flatnonzero(on_seam)
    if seam.size:
        seam = seam[np.argsort(owners[seam], kind="stable")]
        starts = np.flatnonzero(np.diff(owners[seam], prepend=-1))
        merged, of_group = _merge(pieces.take(seam).to_shapely(), starts)
        pieces = Ragged.joined([pieces, Ragged.of_shapely(shapely.normalize(merged))])
        chosen = np.append(chosen, owners.size + np.arange(merged.size))
        owners = np.append(owners, owners[seam[starts]][of_group])
    chosen = chosen[_in_normal_order(pieces, pieces.starts[1][chosen], owners[chosen])]
    corners, levels = pieces.take(chosen)
    return placed(Ragged(corners, (*levels, starts_of(np.bincount(owners[chosen])))), grid)


def _load(store: ChunkStore, index: Index, ids: Array) -> tuple[Array, Array, Ragged]:
    """Return a chunk's pieces with these ids: their rows, which touch a seam, and the polygons."""
    owners, on_seam, corners, *starts = store.get(index, mapped=True)
    first, last = owners.searchsorted(np.array([ids[0], ids[-1] + 1], owners.dtype))
    pieces, owners = Ragged(corners, tuple(starts)).part(first, last), owners[first:last]
    rows = ids.searchsorted(owners)
    own = np.flatnonzero(ids[rows] == owners)
    pieces = pieces.take(own) if own.size < rows.size else pieces
    return rows[own], on_seam[first + own], pieces._replace(corners=pieces.corners.copy())


def placed(shapes: Ragged, grid: Grid) -> Ragged:
    """Convert shapes from columns and rows to the grid's CRS."""
    return Ragged(np.column_stack(grid.position(*shapes.corners.T[::-1])), shapes.starts)


def _merge(pieces: Array, starts: Array) -> tuple[Array, Array]:
    """Return the union of each group of pieces as polygons, and each polygon's group.

    A piece's holes touch no seam, so they are left out of the union, which they would slow down.
    """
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
    rings = np.concatenate((straightened(own_rings), rings[~is_shell]))[order]
    return shapely.polygons(rings, indices=owners[order]), of_group


def straightened(rings: Array) -> Array:
    """Remove vertices on straight edges. GEOS's simplify recurses too deep on long rings."""
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    starts = np.flatnonzero(np.diff(ring, prepend=-1))
    closing = np.append(starts[1:], ring.size) - 1
    leaves_upright = np.append(corners[1:, 0] == corners[:-1, 0], False)
    came_upright = np.roll(leaves_upright, 1)
    came_upright[starts] = came_upright[closing]
    turns = leaves_upright != came_upright
    turns[closing] = False
    kept: Array = shapely.linearrings(corners[turns], indices=ring[turns])
    return kept
