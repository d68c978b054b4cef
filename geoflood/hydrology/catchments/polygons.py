"""Polygons as outlets, such as a lake or a site: all the cells that one touches are its target."""

from functools import partial

import dask.array as da
import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout, cell_positions
from geoflood.chunks.lazy import scattered
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sweep
from geoflood.errors import warn
from geoflood.features.batches import FeatureBatch
from geoflood.features.geometries import single_parts
from geoflood.features.rasterize import paint_highest
from geoflood.features.segments import ChunkSegments, segments_by_chunk, segments_of
from geoflood.hydrology.catchments.gauges import Gauges
from geoflood.hydrology.catchments.maxima import find_maxima
from geoflood.hydrology.streams.network import Network

_BYTES_A_VERTEX = 250
# Less than one cell's share of any river, so that an outlet never lies above another of its cells.
_SAME_AREA = 1e-12
_UNMARKED = np.iinfo(np.int32).min


def with_polygons(
    points: Gauges, given: FeatureBatch, network: Network, land: da.Array
) -> tuple[Gauges, da.Array | None]:
    """Add the polygons among the given outlets to the snapped points. Warns of those dropped.

    If there are polygons, also returns an int32 raster with the id of each target cell, or 0.
    """
    is_polygon = shapely.get_dimensions(given.shapes) == 2
    if not is_polygon.any():
        return points, None
    grid, layout, store = network.grid, Layout.of(network.sinks), ChunkStore()
    vertices = int(shapely.get_num_coordinates(given.shapes).sum())
    reserve_memory(f"outlets of {vertices:,} vertices", vertices * _BYTES_A_VERTEX)
    parts, owners = single_parts(given.shapes[is_polygon])
    segments = segments_of(parts, grid)
    segments["start"] = np.flatnonzero(is_polygon)[owners][segments["feature"]] + 1
    shares = segments_by_chunk([segments], layout)
    of_points = scattered(points.cells, points.ids.astype(np.int32), network.sinks)
    own = {index: shares[index] for index in layout}
    on_land = sweep("Placing outlets", partial(_mark, store), of_points, land, per_chunk=own)
    marked = store.to_dask("outlets", layout, np.int32)

    ids = np.union1d(points.ids, np.flatnonzero(is_polygon) + 1)
    chunks = {i: at for i, at in cell_positions(grid, layout).items() if on_land[i].size}
    largest = find_maxima("Finding outlets", marked, ids, network.upstream, chunks, _SAME_AREA)
    moved = np.zeros(ids.size)
    moved[ids.searchsorted(points.ids)] = points.moved
    fields = {name: column[ids - 1] for name, column in given.fields.items()}
    outlets = Gauges(ids, grid.reading_order(largest.ranks), moved, is_polygon[ids - 1], fields)
    has_cells, has_land = largest.values >= 0, np.isin(ids, np.concatenate([*on_land.values()]))
    for dropped, where in (
        (~has_land, "on nodata or the sea"),
        (has_land & ~has_cells, "in the cells of earlier outlets"),
    ):
        if dropped.any():
            lies = "lies" if dropped.sum() == 1 else "lie"
            warn(f"There is no catchment for {outlets.named(dropped)}, which {lies} {where}.")
    return outlets.only(has_cells), marked


def _mark(
    store: ChunkStore, index: Index, of_points: Array, land: Array, polygons: ChunkSegments
) -> Array:
    """Store the least id in each land cell of a chunk. Return all the ids that touch land."""
    on_land = [of_points[of_points > 0]]
    if not polygons.keys:
        store.put(index, of_points)
        return on_land[0]
    negated = np.where(of_points, -of_points, np.int32(_UNMARKED))
    land_before = np.pad(land, ((0, 0), (1, 0))).cumsum(1, np.int32)
    for _, segments, runs in polygons.touched(land):
        firsts, rows, starts, stops = runs.T
        ids = segments["start"][firsts].astype(np.int32)
        paint_highest(runs, -ids, negated)
        on_land.append(np.unique(ids[land_before[rows, stops] > land_before[rows, starts]]))
    store.put(index, np.where(land & (negated != _UNMARKED), -negated, np.int32(0)))
    return np.concatenate(on_land)
