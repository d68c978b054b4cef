"""The land, and the sea, which to rain and streams is off the map."""

from functools import partial

import dask.array as da
import numpy as np

from geoflood.chunks.halo import neighbours, with_halo
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import map_chunks
from geoflood.chunks.sweep import stored, sweep
from geoflood.compass import NO_SINK, OUTLET
from geoflood.errors import warn
from geoflood.grid import Array, Grid, sink_codes
from geoflood.hydrology.exits import on_the_edge
from geoflood.hydrology.puddles import Puddles, label_puddles
from geoflood.hydrology.sinks import Sinks


def without_the_sea(depth: da.Array, puddles: Puddles, connectivity: int) -> da.Array:
    """Which cells are land. Does its work when called."""
    is_sea = {index: puddles.is_sea[numbers] for index, numbers in puddles.of_label.items()}
    land = map_chunks("land", partial(_land, connectivity), is_sea, depth, dtype=np.bool_)
    return stored("Finding the coast", land)


def on_land(land: da.Array, by_row: Array) -> da.Array:
    """Its row's value for each cell of the land, and 0 elsewhere."""
    return map_chunks("on land", _on_land, Layout.of(land).share_rows(by_row), land, dtype=float)


def ending_at_the_coast(sinks: da.Array, land: da.Array, grid: Grid) -> da.Array:
    """The sinks, with outlets in the sea and where they point into it. Works when called."""
    offsets = dict.fromkeys(Layout.of(sinks), grid.offsets(8))
    ended = map_chunks("coast", _end, offsets, sinks, with_halo(land, False), dtype=np.uint8)
    return stored("Following the coast", ended)


def _land(connectivity: int, is_sea: Array, depth: Array) -> Array:
    in_the_sea = np.append(False, is_sea)[label_puddles(depth, connectivity)[0]]
    land: Array = ~(np.isnan(depth) | in_the_sea)
    return land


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
    runs_inland = shore & (sinks.cells != OUTLET)
    if any(sweep("Checking the shore", _any, runs_inland).values()):
        warn(
            "The sea runs into a drain, and so stands below --sea-level but for the map's edge; "
            "close the gap in the dike with --walls, or leave that drain out."
        )
    return Sinks(sinks.cells * ~shore, da.where(shore, np.int32(-1), sinks.steps))


def _wet_edge(offsets: Array, depth: Array) -> Array:
    wet_edge: Array = on_the_edge(depth, offsets) & (depth[1:-1, 1:-1] > 0)
    return wet_edge


def _any(_: Index, chunk: Array) -> bool:
    return bool(chunk.any())
