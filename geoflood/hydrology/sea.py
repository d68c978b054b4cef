"""The land, and the sea, which to rain and streams is off the map."""

from functools import partial

import dask.array as da
import numpy as np

from geoflood.chunks.halo import with_halo
from geoflood.chunks.layout import Layout
from geoflood.chunks.lazy import map_chunks
from geoflood.chunks.sweep import stored
from geoflood.compass import NO_SINK, OUTLET
from geoflood.grid import Array, Grid, sink_codes
from geoflood.hydrology.puddles import Puddles, label_puddles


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
    rows, columns = sinks.shape
    flows_on = np.zeros(sinks.shape, np.bool_)
    for code, (y, x) in zip(sink_codes(8), offsets + 1, strict=True):
        flows_on |= (sinks == code) & land[y : y + rows, x : x + columns]
    return np.where((flows_on & land[1:-1, 1:-1]) | (sinks == NO_SINK), sinks, np.uint8(OUTLET))
