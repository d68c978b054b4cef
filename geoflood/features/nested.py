"""Merge nested outlines, such as the catchments of gauges along one river.

Together these grow with the square of their number, so they go into a store as they are made.
Corners are whole numbers of cells, as in `outlines`.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.chunks.layout import Index
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.tasks import Progress
from geoflood.errors import GeofloodError
from geoflood.features.layers import Features, in_batches, reserve_for_corners
from geoflood.features.outlines import placed
from geoflood.features.ragged import Ragged
from geoflood.features.unions import straightened
from geoflood.georef.grid import Grid
from geoflood.kernels import forest

_MOST_CORNERS = 10**9
_CORNERS_A_RECORD = 100_000
# To hold the outlines that wait for one downstream.
_BYTES_A_CORNER, _BYTES_A_SHAPE = 80, 500
_BYTES_IN_A_SET = 100
_ODD_STRIDE = 2_654_435_761  # longer than any side, and spreads the hashes


def merged_with_upstream(own: Features, down: Array, grid: Grid) -> Features:
    """Return each row's outline merged with all those upstream. `down` is as in `forest`."""
    if not down.size:
        return own
    assert own.corners is not None
    total = int(own.corners.sum())
    reserve_memory(
        f"outlines of {total:,} corners", total * _BYTES_A_CORNER + down.size * _BYTES_A_SHAPE
    )
    shapes = np.concatenate([_in_cells(make()[1], grid).to_shapely() for make in own.batches])
    order = forest.upstream_first(down).tolist()
    above: list[list[int]] = [[] for _ in order]
    for row in order:
        if down[row] != row:
            above[down[row]].append(row)
    _require_few_corners(shapes, down, order, above)

    store, corners, rows = ChunkStore(), np.zeros(down.size, np.int64), {}
    for number, merged in enumerate(_merge_downstream(shapes, order, above)):
        rows[number, 0] = made = np.array(sorted(merged))
        wholes = Ragged.of_shapely(shapely.normalize([merged[row] for row in made.tolist()]))
        corners[made] = np.diff(wholes.first_corners())
        store.put((number, 0), made, wholes.corners.astype(np.int32), *wholes.starts)
    return in_batches(own.table, partial(_load, store, grid), corners, rows)


def _in_cells(shapes: object, grid: Grid) -> Ragged:
    assert isinstance(shapes, Ragged)
    return Ragged(np.rint(np.column_stack(grid.row_column(*shapes.corners.T)[::-1])), shapes.starts)


def _require_few_corners(
    shapes: Array, down: Array, order: list[int], above: list[list[int]]
) -> None:
    """Refuse outlines that are too large, before the slow work of merging them."""
    at_most = shapely.get_num_coordinates(shapes).astype(np.float64)
    forest.carry_down(down, at_most, forest.NO_STORAGE)
    if at_most.sum() <= _MOST_CORNERS:
        return
    own = int(shapely.get_num_coordinates(shapes).sum())
    reserve_memory(f"outlines of {own:,} corners", own * _BYTES_IN_A_SET)
    total = 0
    waiting: dict[int, set[int]] = {}
    for row in order:
        rings = Ragged.of_shapely(shapes[[row]])
        x, y = np.delete(rings.corners, rings.starts[0][:-1], axis=0).astype(np.int64).T
        # A union has a corner where an odd number of its parts have one.
        places, counts = np.unique(x * _ODD_STRIDE + y, return_counts=True)
        parts = [set(places[counts & 1 == 1].tolist()), *map(waiting.pop, above[row])]
        *smaller, union = sorted(parts, key=len)
        for part in smaller:
            union ^= part  # in place, so that the time is that of the smaller parts
        waiting[row] = union
        total += len(union)
        if total > _MOST_CORNERS:
            raise GeofloodError(
                f"The whole catchments of the {down.size:,} points would have over "
                f"{_MOST_CORNERS:,} vertices, as each includes all those upstream; give fewer "
                "--outlets, or ask for the output catchment_ids in the place of catchments."
            )


def _merge_downstream(
    shapes: Array, order: list[int], above: list[list[int]]
) -> Iterator[dict[int, shapely.MultiPolygon]]:
    """Yield the merged outlines by row, a few at a time. This uses up `shapes`."""
    counts, progress = shapely.get_num_coordinates(shapes), Progress("Merging catchments", None)
    merged, corners, reserved = {}, 0, 0
    for row in order:
        if above[row]:
            if (needed := int(counts[[row, *above[row]]].sum())) > reserved:
                reserve_for_corners(reserved := needed)
            parts = shapely.get_parts(shapely.union_all(shapes[[row, *above[row]]]))
            rings, owners = shapely.get_rings(parts, return_index=True)
            shapes[row] = shapely.multipolygons(
                shapely.polygons(straightened(rings), indices=owners)
            )
            shapes[above[row]], counts[row] = None, shapely.get_num_coordinates(shapes[row])
        merged[row], corners = shapes[row], corners + counts[row]
        if corners >= _CORNERS_A_RECORD or row == order[-1]:
            yield merged
            progress.advance()
            merged, corners = {}, 0


def _load(store: ChunkStore, grid: Grid, rows: slice, records: list[Index]) -> Ragged:
    found, parts = [], []
    for record in records:
        held, corners, *starts = store.get(record, mapped=True)
        first, last = held.searchsorted((rows.start, rows.stop))
        corners, levels = Ragged(corners, tuple(starts)).part(first, last)
        found.append(held[first:last].copy())
        parts.append(Ragged(corners.copy(), levels))
    if not parts:
        return Ragged.none(3)
    return placed(Ragged.joined(parts).take(np.argsort(np.concatenate(found))), grid)
