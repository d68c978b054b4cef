"""Single flow directions (D8 or D4): to the steepest neighbour, or across a flat."""

from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import with_halo
from geoflood.chunks.layout import Index, Layout, mark_sides
from geoflood.chunks.settle import Exchange, Mailboxes, settle
from geoflood.chunks.store import ChunkStore, Record
from geoflood.chunks.sweep import sweep
from geoflood.georef.compass import NO_SINK, OUTLET
from geoflood.georef.grid import Grid
from geoflood.hydrology.conditioning.drain_cells import OPEN_EDGE, DrainCells
from geoflood.hydrology.flow.drops import FLAT, Neighbourhood, steepest_sinks
from geoflood.hydrology.flow.flats import shorten_steps, sinks_across_flats, start_steps
from geoflood.hydrology.flow.weights import beyond_border, neighbourhood_of
from geoflood.spec.options import Routing


class Sinks(NamedTuple):
    """The flow directions of a surface."""

    cells: da.Array  # the D8 codes
    steps: da.Array  # how far each cell is from the edge of its flat; 0 off the flats


def find_sinks(
    surface: da.Array,
    ground: da.Array | None,
    grid: Grid,
    routing: Routing,
    drain_cells: DrainCells = OPEN_EDGE,
) -> Sinks:
    """Compute the flow directions. The surface should be stored.

    On a flat, ties go to the lowest `ground`.
    """
    layout = Layout.of(surface)
    around = neighbourhood_of(surface, grid, routing)
    padded = with_halo(surface, beyond_border(routing))
    factors = layout.rows_by_chunk(grid.drop_factors(routing.connectivity, routing.distance))

    steepest, step_store, sinks = ChunkStore(), ChunkStore(), ChunkStore()
    flats = Exchange(layout, partial(_receive, around.offsets), step_store)
    start = partial(_start, flats, steepest, around, drain_cells.closed)
    mail = sweep("Finding slopes", start, padded, *drain_cells.arrays, per_chunk=factors)
    settle("Crossing flats", flats, map(mail.pop, layout))

    steps = step_store.to_dask("steps", layout, np.int32, halo=1)
    beds = padded if ground is None else with_halo(ground, np.nan)
    arrays = steepest.to_dask("steepest", layout, np.uint8), padded, with_halo(steps, 0), beds
    sweep("Finding sinks", partial(_finish, sinks, around), *arrays)
    return Sinks(sinks.to_dask("sinks", layout, np.uint8, blank=NO_SINK), steps)


def _start(
    flats: Exchange,
    store: ChunkStore,
    around: Neighbourhood,
    closed: bool,
    index: Index,
    *chunks: Array,
) -> Mailboxes:
    surface, *outlets, factors = chunks
    sinks = steepest_sinks(surface, around, factors)
    if closed:
        sinks[sinks == OUTLET] = FLAT
    elif (border := flats.layout.on_border(index)).any():
        # The border drains even where the map wraps, so that no flat reaches across it.
        sinks[mark_sides(sinks, border) & (sinks == FLAT)] = OUTLET
    for marks in outlets:
        sinks[marks > 0] = OUTLET
    steps, messages = start_steps(surface, sinks, around.offsets)
    mail: Mailboxes = {}
    flats.post(index, shorten_steps(around.offsets, steps, messages), mail)
    store.put(index, sinks)
    flats.state.put(index, steps)
    return mail


def _receive(offsets: Array, messages: Array, state: Record, _: Record) -> Array:
    return shorten_steps(offsets, state[0], messages)


def _finish(store: ChunkStore, around: Neighbourhood, index: Index, *chunks: Array) -> None:
    steepest, surface, steps, ground = chunks
    store.put(index, sinks_across_flats(steepest, surface, steps, ground, around))
