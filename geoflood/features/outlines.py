"""Polygonize puddles and catchments chunk by chunk, and join the pieces at the seams.

Until they are joined, corners are whole numbers of cells, so that the pieces meet exactly. Rings
and polygons are put into GEOS's normal order, which does not depend on the chunks.
"""

from functools import partial

import dask.array as da
import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import stream
from geoflood.chunks.tasks import stream_locally
from geoflood.features.layers import Features, Rows, in_batches, spans_by_corners
from geoflood.features.ragged import Ragged, starts_of
from geoflood.features.rings import trace_rings
from geoflood.features.unions import united
from geoflood.georef.grid import Grid
from geoflood.kernels.labelling import label_regions

_JOINED_CORNERS = 30_000  # in one task


def outlines(what: str, table: Rows, ids: Array, cells: da.Array, grid: Grid) -> Features:
    """Return a valid multipolygon for each row. `cells`, int32, holds the rising `ids`, or 0."""
    store, (corners, cut_corners) = ChunkStore(), np.zeros((2, ids.size), np.int32)
    rows: dict[Index, Array] = {}
    cut_rows: dict[Index, Array] = {}

    def count(index: Index, traced: tuple[Array, Array, Array]) -> None:
        owners, on_seam, sizes = traced
        rows[index] = ids.searchsorted(owners.astype(ids.dtype)).astype(np.int32)
        cut_rows[index] = rows[index][on_seam]
        np.add.at(corners, rows[index], sizes)
        np.add.at(cut_corners, cut_rows[index], sizes[on_seam])

    stream(f"Tracing {what}", partial(_trace, store, Layout.of(cells)), cells, consume=count)

    # The joined pieces are stored like further chunks, so that each reader finds them ready.
    cut, joins = np.flatnonzero(cut_corners), list[partial[None]]()
    among_cut = {index: cut.searchsorted(own) for index, own in cut_rows.items()}
    for span, chunks in spans_by_corners(cut_corners[cut], among_cut, _JOINED_CORNERS):
        rows[key := (-1, len(joins))] = cut[span]
        joins.append(partial(_join, store, ids[cut[span]], chunks, key))
    layer = in_batches(table, partial(_assemble, store, ids, grid), corners, rows)
    stream_locally(joins, f"Joining {what}", lambda _: None)  # in the memory that it reserved
    keys = list(rows)

    def only(some: Array) -> Features:
        kept = ids.searchsorted(some := np.sort(some))
        found = {k: np.flatnonzero(np.isin(some, store.get(k, mapped=True)[0])) for k in keys}
        shapes = partial(_assemble, store, some, grid)
        return in_batches(table.take(kept), shapes, corners[kept], found)

    return layer._replace(only=only)


def _trace(
    store: ChunkStore, layout: Layout, index: Index, ids: Array
) -> tuple[Array, Array, Array]:
    """Store a chunk's polygons by id. Return the ids, which touch a seam, and the vertex counts."""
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
    return owners, on_seam, np.diff(firsts).astype(np.int32)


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


def _join(store: ChunkStore, ids: Array, chunks: list[Index], key: Index) -> None:
    """Store the unions of the pieces with these ids that touch a seam. Each id has such a piece."""
    rows, shapes = _pieces(store, ids, chunks, on_seam=True)
    order = np.argsort(rows, kind="stable")
    starts = np.flatnonzero(np.diff(rows[order], prepend=-1))
    unions, of_id = united(shapes.to_shapely()[order], starts)
    corners, levels = Ragged.of_shapely(shapely.normalize(unions))
    owners = ids[of_id].astype(np.int32)
    store.put(key, owners, np.zeros(owners.size, np.bool_), corners.astype(np.int32), *levels)


def _assemble(
    store: ChunkStore, ids: Array, grid: Grid, rows: slice, chunks: list[Index]
) -> Ragged:
    if not chunks:
        return Ragged.none(3)
    owners, shapes = _pieces(store, ids[rows], chunks, on_seam=False)
    corners, levels = shapes.take(_in_normal_order(shapes, shapes.starts[1][:-1], owners))
    return placed(Ragged(corners, (*levels, starts_of(np.bincount(owners)))), grid)


def _pieces(
    store: ChunkStore, ids: Array, chunks: list[Index], on_seam: bool
) -> tuple[Array, Ragged]:
    """Return the polygons with these ids that touch a seam, or the others, and their ids' rows."""
    rows, shapes = zip(*(_load(store, index, ids, on_seam) for index in chunks), strict=True)
    return np.concatenate(rows), Ragged.joined(shapes)


def _load(store: ChunkStore, index: Index, ids: Array, on_seam: bool) -> tuple[Array, Ragged]:
    owners, is_cut, corners, *starts = store.get(index, mapped=True)
    first, last = owners.searchsorted(np.array([ids[0], ids[-1] + 1], owners.dtype))
    shapes, owners = Ragged(corners, tuple(starts)).part(first, last), owners[first:last]
    rows = ids.searchsorted(owners)
    wanted = np.flatnonzero((ids[rows] == owners) & (is_cut[first:last] == on_seam))
    return rows[wanted], shapes.take(wanted)


def placed(shapes: Ragged, grid: Grid) -> Ragged:
    """Convert shapes from columns and rows to the grid's CRS."""
    return Ragged(np.column_stack(grid.position(*shapes.corners.T[::-1])), shapes.starts)
