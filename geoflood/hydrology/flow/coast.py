"""Flow directions at the coast, where water leaves the land."""

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import neighbours, with_halo
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import cellwise, map_chunks
from geoflood.chunks.sweep import stored, sweep
from geoflood.errors import warn
from geoflood.georef.compass import NO_SINK, OUTLET
from geoflood.georef.grid import Grid, sink_codes
from geoflood.hydrology.fill.sea import wet_edge_cells
from geoflood.hydrology.flow.directions import Sinks
from geoflood.hydrology.flow.paths import stopped_at


def ending_at_coast(sinks: da.Array, land: da.Array, grid: Grid) -> da.Array:
    """Return the flow directions with outlets in the sea, and in the cells that drain into it."""
    offsets = dict.fromkeys(Layout.of(sinks), grid.offsets(8))
    ended = map_chunks(
        "coast", _end, offsets, sinks, with_halo(land, False), dtype=np.uint8, blank=NO_SINK
    )
    return stored("Following the coast", ended)


def with_shore_outlets(sinks: Sinks, depth: da.Array, grid: Grid, connectivity: int) -> Sinks:
    """Make every wet cell on the edge an outlet, so that the sea is still recognised as sea.

    Otherwise a drain could draw it inland.
    """
    offsets = dict.fromkeys(Layout.of(depth), grid.offsets(connectivity))
    wet_edge = map_chunks(
        "shore", wet_edge_cells, offsets, with_halo(depth, np.nan), dtype=np.bool_
    )
    shore = stored("Finding the shore", wet_edge)
    if any(sweep("Checking the shore", _runs_inland, shore, sinks.cells).values()):
        warn(
            "The sea runs into a drain, and so stands below --sea-level but for the map's edge; "
            "close the gap in the dike with --walls, or leave that drain out."
        )
    return Sinks(stopped_at(shore, sinks.cells), cellwise(np.where, shore, -1, sinks.steps))


def _end(offsets: Array, sinks: Array, land: Array) -> Array:
    flows_on = np.zeros(sinks.shape, np.bool_)
    for code, is_land in zip(sink_codes(8), neighbours(land, offsets), strict=True):
        flows_on |= (sinks == code) & is_land
    return np.where((flows_on & land[1:-1, 1:-1]) | (sinks == NO_SINK), sinks, np.uint8(OUTLET))


def _runs_inland(_: Index, shore: Array, sinks: Array) -> bool:
    return bool((sinks[shore] != OUTLET).any())
