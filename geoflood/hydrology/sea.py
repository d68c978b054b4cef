"""The land, and the sea, which to rain and streams is off the map."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.chunks.halo import neighbours, with_halo
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import cellwise, map_chunks
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import stored, sweep
from geoflood.compass import NO_SINK, OUTLET
from geoflood.errors import warn
from geoflood.grid import Array, Grid, sink_codes
from geoflood.hydrology.exits import on_the_edge
from geoflood.hydrology.puddles import label_puddles
from geoflood.hydrology.regions import Least, RimParts, least_in_regions
from geoflood.hydrology.sinks import Sinks
from geoflood.hydrology.ways import stopped_at


class Sea(NamedTuple):
    land: da.Array  # true for the cells with data that are not in it
    volume: float  # in m² times the heights' unit


def find_sea(depth: da.Array, grid: Grid, connectivity: int) -> Sea:
    """The puddles that hold a cell of the edge. Does its work when called."""
    layout, padded, store = Layout.of(depth), with_halo(depth, np.nan), ChunkStore()
    label = partial(_label, grid.offsets(connectivity))
    parts = sweep("Finding the sea", partial(_survey, label), padded)
    areas = layout.share_rows(grid.cell_areas())
    own = {i: (each, areas[i]) for i, each in least_in_regions(layout, parts, connectivity).items()}
    volumes = sweep("Finding the coast", partial(_mark, store, label), padded, per_chunk=own)
    return Sea(store.to_dask("land", layout, np.bool_), sum(volumes.values()))


def on_land(land: da.Array, by_row: Array) -> da.Array:
    """Its row's value for each cell of the land, and 0 elsewhere."""
    return map_chunks("on land", _on_land, Layout.of(land).share_rows(by_row), land, dtype=float)


def ending_at_the_coast(sinks: da.Array, land: da.Array, grid: Grid) -> da.Array:
    """The sinks, with outlets in the sea and where they point into it. Works when called."""
    offsets = dict.fromkeys(Layout.of(sinks), grid.offsets(8))
    ended = map_chunks(
        "coast", _end, offsets, sinks, with_halo(land, False), dtype=np.uint8, blank=NO_SINK
    )
    return stored("Following the coast", ended)


def _label(offsets: Array, depth: Array) -> tuple[Array, Array]:
    """The puddles' labels, and whether each from 0 on is inland as far as this chunk tells."""
    labels, count = label_puddles(depth[1:-1, 1:-1], len(offsets))
    inland = np.ones(count + 1, np.bool_)
    inland[labels[_wet_edge(offsets, depth)]] = False
    return labels, inland


def _survey(label: Callable[[Array], tuple[Array, Array]], _: Index, depth: Array) -> RimParts:
    labels, inland = label(depth)
    return RimParts.of(labels, inland[1:, None])


def _mark(
    store: ChunkStore,
    label: Callable[[Array], tuple[Array, Array]],
    index: Index,
    padded: Array,
    own: tuple[Least, Array],
) -> float:
    (labels, inland), (across_seams, areas), depth = label(padded), own, padded[1:-1, 1:-1]
    inland[across_seams.labels] = across_seams.ranks[:, 0]
    on_land = inland.take(labels)
    store.put(index, on_land & ~np.isnan(depth))
    return float(depth.sum(axis=1, dtype=np.float64, where=~on_land) @ areas)


def _on_land(by_row: Array, land: Array) -> Array:
    values = np.broadcast_to(by_row[:, None], land.shape)
    return values if land.all() else np.where(land, values, 0)


def _end(offsets: Array, sinks: Array, land: Array) -> Array:
    flows_on = np.zeros(sinks.shape, np.bool_)
    for code, is_land in zip(sink_codes(8), neighbours(land, offsets), strict=True):
        flows_on |= (sinks == code) & is_land
    return np.where((flows_on & land[1:-1, 1:-1]) | (sinks == NO_SINK), sinks, np.uint8(OUTLET))


def with_the_shore_as_outlets(
    sinks: Sinks, depth: da.Array, grid: Grid, connectivity: int
) -> Sinks:
    """So that the sea is known by its cells on the edge, even where a drain draws it inland."""
    offsets = dict.fromkeys(Layout.of(depth), grid.offsets(connectivity))
    wet_edge = map_chunks("shore", _wet_edge, offsets, with_halo(depth, np.nan), dtype=np.bool_)
    shore = stored("Finding the shore", wet_edge)
    if any(sweep("Checking the shore", _runs_inland, shore, sinks.cells).values()):
        warn(
            "The sea runs into a drain, and so stands below --sea-level but for the map's edge; "
            "close the gap in the dike with --walls, or leave that drain out."
        )
    return Sinks(stopped_at(shore, sinks.cells), cellwise(np.where, shore, -1, sinks.steps))


def _wet_edge(offsets: Array, depth: Array) -> Array:
    wet_edge: Array = on_the_edge(depth, offsets) & (depth[1:-1, 1:-1] > 0)
    return wet_edge


def _runs_inland(_: Index, shore: Array, sinks: Array) -> bool:
    return bool((sinks[shore] != OUTLET).any())
