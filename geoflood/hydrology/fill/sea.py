"""Separate the sea from the land. For rain and streams, the sea is off the map."""

from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import on_the_edge, with_halo
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import map_chunks
from geoflood.chunks.regions import RimParts, region_minima
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sweep
from geoflood.georef.grid import Grid
from geoflood.hydrology.conditioning.drain_cells import SEA_FLOOR, DrainCells
from geoflood.kernels.labelling import label_regions


class Sea(NamedTuple):
    """The land mask, and the sea's volume."""

    land: da.Array  # true for the cells with data that are not in it
    volume: float  # in m² times the heights' unit


def find_sea(depth: da.Array, grid: Grid, connectivity: int, drain_cells: DrainCells) -> Sea:
    """Find the sea: all puddles that hold a cell on the edge of the data, or the SEA_FLOOR."""
    layout, store, offsets = Layout.of(depth), ChunkStore(), grid.offsets(connectivity)
    arrays = with_halo(depth, np.nan), *drain_cells.arrays
    parts = sweep("Finding the sea", partial(_survey, offsets), *arrays)
    areas = layout.rows_by_chunk(grid.cell_areas())
    own = {i: (each, areas[i]) for i, each in region_minima(layout, parts, connectivity).items()}
    volumes = sweep("Finding the coast", partial(_mark, store, offsets), *arrays, per_chunk=own)
    return Sea(store.to_dask("land", layout, np.bool_), sum(volumes.values()))


def on_land(land: da.Array, by_row: Array) -> da.Array:
    """Return a raster with its row's value in each land cell, and 0 elsewhere."""
    return map_chunks("on land", _on_land, Layout.of(land).rows_by_chunk(by_row), land, dtype=float)


def _label(offsets: Array, depth: Array, *outlets: Array) -> tuple[Array, Array]:
    """Return a chunk's puddle labels, and for each label from 0 whether it touches no edge."""
    labels, count = label_regions(depth[1:-1, 1:-1] > 0, len(offsets))
    inland = np.ones(count + 1, np.bool_)
    inland[labels[wet_edge_cells(offsets, depth)]] = False
    for marks in outlets:
        inland[labels[marks == SEA_FLOOR]] = False
    return labels, inland


def _survey(offsets: Array, _: Index, *chunks: Array) -> RimParts:
    labels, inland = _label(offsets, *chunks)
    return RimParts.of(labels, inland[1:, None])


def _mark(store: ChunkStore, offsets: Array, index: Index, padded: Array, *rest: Any) -> float:
    *outlets, (across_seams, areas) = rest
    (labels, inland), depth = _label(offsets, padded, *outlets), padded[1:-1, 1:-1]
    inland[across_seams.labels] = across_seams.ranks[:, 0]
    on_land = inland.take(labels)
    store.put(index, on_land & ~np.isnan(depth))
    return float(depth.sum(axis=1, dtype=np.float64, where=~on_land) @ areas)


def _on_land(by_row: Array, land: Array) -> Array:
    values = np.broadcast_to(by_row[:, None], land.shape)
    return values if land.all() else np.where(land, values, 0)


def wet_edge_cells(offsets: Array, depth: Array) -> Array:
    """Return which cells of a padded depth chunk are wet and on the edge of the data."""
    wet_edge: Array = on_the_edge(depth, offsets) & (depth[1:-1, 1:-1] > 0)
    return wet_edge
