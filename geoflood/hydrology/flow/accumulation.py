"""Flow accumulation: drain each chunk as far as possible, then exchange what crosses the seams.

At first every cell beside a seam is held back, as another chunk may send water to it. The held
cells and all below them stay behind as a small graph. The first messages tell each cell how many
chunks it must wait for, and lift the hold; the later ones carry water.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import beside, halo_layout, with_halo
from geoflood.chunks.layout import Index, Layout, mark_sides
from geoflood.chunks.lazy import constant
from geoflood.chunks.settle import Exchange, Mailboxes, settle
from geoflood.chunks.store import ChunkStore, Record
from geoflood.chunks.sweep import sweep
from geoflood.chunks.tasks import Progress, run_tasks
from geoflood.errors import GeofloodError
from geoflood.georef.grid import Grid
from geoflood.georef.heights import sea_height
from geoflood.hydrology.conditioning.drain_cells import DRAIN, OPEN_EDGE, DrainCells
from geoflood.hydrology.flow import flow_graph
from geoflood.hydrology.flow.draining import drain_chunk
from geoflood.hydrology.flow.flow_graph import DONE, Waiting
from geoflood.hydrology.flow.links import Links
from geoflood.hydrology.flow.weights import beyond_border
from geoflood.kernels.messages import make_messages
from geoflood.spec.options import Model


class Destination(IntEnum):
    """What becomes of a cell's water."""

    PASSED_ON = 0
    BORDER = 1
    NODATA = 2
    SEA = 3
    FLATS = 4
    DRAINS = 5
    OFF_THE_MAP = 6  # beyond the border or in nodata, which is the sea too, but has no cell


class Accumulation(NamedTuple):
    """The accumulated raster, and its statistics."""

    cells: da.Array
    stats: dict[str, float]  # the runoff, and where it ended


def accumulate(
    links: da.Array,
    grid: Grid,
    model: Model,
    runoff: da.Array | float,
    surface: da.Array | None,
    drain_cells: DrainCells = OPEN_EDGE,
    heights: da.Array | None = None,
) -> Accumulation:
    """Compute the flow accumulation along `links`, whose chunks are `Links`.

    `surface` tells outlets beside nodata from flats, and the ground's `heights` those in the sea.
    """
    layout, offsets = Layout.of(links), grid.offsets(model.connectivity)
    graphs = ChunkStore()
    exchange = Exchange(halo_layout(layout, beyond_border(model)), _receive, ChunkStore(), graphs)
    units = model.accumulation_units
    areas = grid.cell_areas() if units == "m2" else np.ones(grid.shape[0])
    surface = constant(layout, np.float32(1)) if surface is None else surface
    sea = sea_height(model.sea_level, surface.dtype)
    stores = graphs, ChunkStore(), ChunkStore()
    chunks = _Chunks(layout, exchange, offsets, *stores, drain_cells.closed, sea)
    arrays = (
        links,
        constant(layout, np.float64(runoff)) if isinstance(runoff, float) else runoff,
        with_halo(surface, np.nan),
        constant(layout, np.float32(np.inf)) if heights is None else heights,
        *drain_cells.arrays,
    )
    started = sweep("Accumulating", chunks.start, *arrays, per_chunk=layout.rows_by_chunk(areas))
    total_runoff = sum(chunk.runoff for chunk in started.values())
    ended = [chunk.ended for chunk in started.values()]
    settle("Following rivers", exchange, (started.pop(index).mail for index in layout))
    finishing = {index: partial(chunks.finish, index) for index in layout}
    ended += run_tasks(finishing, Progress("Collecting rivers", len(finishing))).values()
    totals = np.sum(ended, axis=0).tolist()
    totals[Destination.SEA] += totals[Destination.OFF_THE_MAP]
    endings = [
        destination
        for destination in Destination
        if destination not in (Destination.PASSED_ON, Destination.OFF_THE_MAP)
        and (destination != Destination.DRAINS or drain_cells.arrays)
    ]
    stats = {
        f"ended_{destination.name.lower()}_{units}": totals[destination] for destination in endings
    }
    cells = chunks.finished.to_dask("accumulation", layout, np.float32, halo=1)
    return Accumulation(cells, {f"runoff_{units}": total_runoff, **stats})


class _Started(NamedTuple):
    mail: Mailboxes
    runoff: float
    ended: Array


@dataclass(frozen=True)
class _Chunks:
    """The work on one chunk, before and after the exchange. Its arrays have a halo of one."""

    layout: Layout
    exchange: Exchange  # which under `wrap` reaches across the layout's border
    offsets: Array
    graphs: ChunkStore
    drained: ChunkStore
    finished: ChunkStore
    closed: bool
    sea_level: float

    def start(self, index: Index, links: Links, runoff: Array, *chunks: Array) -> _Started:
        """Drain a chunk alone, and store the cells that must wait for other chunks."""
        *terrain, areas = chunks
        open_sides = ~self.exchange.layout.on_border(index)
        destinations = mark_sides(links.receivers, ~open_sides) * np.uint8(Destination.OFF_THE_MAP)
        if not links.receivers[1:-1, 1:-1].all():
            self._mark_ends(destinations[1:-1, 1:-1], index, links, *terrain)

        water = np.zeros(destinations.shape)
        own = np.multiply(runoff, areas[:, None], out=water[1:-1, 1:-1])
        own[links.nodata | np.isnan(runoff)] = 0
        total_runoff = float(water.sum())

        in_halo, held = np.ones(water.shape, np.bool_), np.zeros(water.shape, np.bool_)
        in_halo[1:-1, 1:-1], held[1:-1, 1:-1] = False, mark_sides(own, open_sides)
        pending = drain_chunk(links, (in_halo | held).ravel(), water.ravel())
        pending -= in_halo.ravel()

        cells = np.flatnonzero(pending != 0).astype(np.int32)
        waiting_halo = in_halo.take(cells)
        self.graphs.put(index, *flow_graph.graph_of(links, cells, waiting_halo))
        self.exchange.state.put(index, pending[cells], water.take(cells))
        water.ravel()[cells] = 0
        self.drained.put(index, _as_stored(water, destinations), cells, destinations.take(cells))

        mail = {index: [make_messages(np.flatnonzero(held), donors=-1)]} if open_sides.any() else {}
        self.exchange.post(index, make_messages(cells[waiting_halo], donors=1), mail)
        return _Started(
            mail, total_runoff, _sum_by_destination(water.ravel(), destinations.ravel())
        )

    def _mark_ends(self, destinations: Array, index: Index, links: Links, *terrain: Array) -> None:
        """Set the destination of each cell from which no water runs on."""
        (surface, heights, *outlets), stops = terrain, links.receivers[1:-1, 1:-1] == 0
        destinations[stops] = Destination.FLATS
        leaves = outlets[0] > 0 if self.closed else stops
        destinations[leaves & beside(np.isnan(surface), self.offsets)] = Destination.NODATA
        destinations[leaves & mark_sides(stops, self.layout.on_border(index))] = Destination.BORDER
        if not np.isnan(self.sea_level):
            under_the_sea = (heights < self.sea_level) & (surface[1:-1, 1:-1] == self.sea_level)
            destinations[stops & under_the_sea] = Destination.SEA
        for marks in outlets:
            destinations[marks == DRAIN] = Destination.DRAINS
        # A share that points at nodata collects there.
        destinations[links.nodata] = Destination.OFF_THE_MAP

    def finish(self, index: Index) -> Array:
        """Store a chunk's final values, and return the water that ended in it, by destination."""
        values, cells, destinations = self.drained.get_last_time(index)
        pending, water = self.exchange.state.get(index)
        if (pending != DONE).any():
            raise GeofloodError(
                "The weights form a cycle, so some water never stops; use weights from "
                "flow_weights, with sinks from find_sinks on the same surface."
            )
        values.ravel()[cells] = _as_stored(water, destinations)
        self.finished.put(index, values)
        return _sum_by_destination(water, destinations)


def _receive(messages: Array, state: Record, fixed: Record) -> Array:
    pending, water = state
    return flow_graph.drain_messages(Waiting(*fixed), pending, water, messages)


def _as_stored(water: Array, destinations: Array) -> Array:
    with np.errstate(over="ignore"):
        values = water.astype(np.float32)
    values[destinations == Destination.OFF_THE_MAP.value] = np.nan
    return values


def _sum_by_destination(water: Array, destinations: Array) -> Array:
    ends = np.flatnonzero(destinations != 0)
    return np.bincount(destinations[ends], water[ends], len(Destination)).astype(np.float64)
