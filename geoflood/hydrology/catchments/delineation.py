"""Delineate catchments: give each cell the id of the first target on its flow path."""

from typing import TYPE_CHECKING, NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.lazy import cellwise, map_chunks, scattered
from geoflood.chunks.sweep import sampled
from geoflood.georef.grid import Grid
from geoflood.hydrology.flow.paths import first_downstream
from geoflood.hydrology.puddles.table import PuddleTable
from geoflood.hydrology.rain.cascade import Cascade
from geoflood.hydrology.streams.network import Network

if TYPE_CHECKING:
    from geoflood.hydrology.catchments.gauges import Gauges


class Targets(NamedTuple):
    """The catchments' outlets, and the one that each cell drains to."""

    cells: da.Array  # int32: the id of each cell's target, or 0
    ids: Array  # in rising order
    next_ids: Array
    outlet_cells: Array


def of_mouths(network: Network) -> Targets:
    """Return a catchment for each stream that leaves the map."""
    ids = np.arange(1, network.mouths.size + 1)
    cells = network.paths.spread(
        "Sharing mouths", scattered(network.mouths, ids.astype(np.int32), network.sinks)
    )
    return Targets(cells, ids, 0 * ids, network.mouths)


def of_reaches(network: Network, sinks: da.Array) -> Targets:
    """Return a catchment for each reach."""
    own, table = network.rasterize(network.ids), network.table
    cells = first_downstream("reaches", sinks, network.is_stream, own, network.grid)
    return Targets(cells, table["id"], table["next_id"], network.last_cells)


def of_gauges(gauges: "Gauges", sinks: da.Array, grid: Grid) -> Targets:
    """Return a catchment for each snapped point."""
    marked = scattered(gauges.cells, gauges.ids.astype(np.int32), sinks)
    cells = first_downstream("gauges", sinks, cellwise(np.greater, marked, 0), marked, grid)
    below = grid.downstream(gauges.cells, sampled(sinks, gauges.cells))
    next_ids = np.where(below == gauges.cells, 0, sampled(cells, below))
    return Targets(cells, gauges.ids, next_ids.astype(np.int64), gauges.cells)


def of_puddles(puddles: PuddleTable, cascade: Cascade) -> Targets:
    """Return a catchment for each inland puddle in the table."""
    inland = ~puddles.figures.is_sea[puddles.kept]
    kept, pits = puddles.kept[inland], cascade.pits
    ids = kept + np.int64(1)
    first_ids = cascade.first_among(kept, ids)
    of_pit = first_ids.astype(np.int32)[pits.puddles]
    of_label = {index: of_pit[pit] for index, pit in pits.of_label.items()}
    cells = map_chunks("catchments", np.take, of_label, pits.paths.labels, dtype=np.int32)
    return Targets(cells, ids, first_ids[cascade.down[kept]], puddles.figures.spill_cells[kept])
