"""Delineate catchments: give each cell the id of the first target on its flow path."""

from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.lazy import cellwise, map_chunks, scattered
from geoflood.chunks.sweep import sampled
from geoflood.georef.grid import Grid
from geoflood.hydrology.flow.paths import FlowPaths, stopped_at
from geoflood.hydrology.puddles.table import PuddleTable
from geoflood.hydrology.rain.cascade import Cascade
from geoflood.hydrology.streams.network import Network


class Targets(NamedTuple):
    """The catchments' outlets, and the one that each cell drains to."""

    cells: da.Array  # int32: the id of each cell's target, or 0
    ids: Array  # in rising order
    next_ids: Array
    outlet_cells: Array
    paths: FlowPaths  # as far as the targets; for puddles, down the ground to the pits


def of_mouths(network: Network) -> Targets:
    """Return a catchment for each stream that leaves the map."""
    ids = np.arange(1, network.mouths.size + 1)
    cells = network.paths.spread(
        "Sharing mouths", scattered(network.mouths, ids.astype(np.int32), network.sinks)
    )
    return Targets(cells, ids, 0 * ids, network.mouths, network.paths)


def of_reaches(network: Network, sinks: da.Array) -> Targets:
    """Return a catchment for each reach."""
    ids, outlets = network.table["id"], network.last_cells
    marked = scattered(outlets, ids.astype(np.int32), sinks)
    cells, paths = _first_marked("reaches", marked, sinks, network.grid)
    return Targets(cells, ids, network.table["next_id"], outlets, paths)


def of_cells(
    ids: Array, outlets: Array, sinks: da.Array, grid: Grid, marked: da.Array | None = None
) -> Targets:
    """Return a catchment for each outlet cell, or for all the cells where `marked` has its id."""
    if marked is None:
        marked = scattered(outlets, ids.astype(np.int32), sinks)
    cells, paths = _first_marked("outlets", marked, sinks, grid)
    below = grid.downstream(outlets, sampled(sinks, outlets))
    next_ids = np.where(below == outlets, 0, sampled(cells, below))
    return Targets(cells, ids, next_ids.astype(np.int64), outlets, paths)


def of_puddles(puddles: PuddleTable, cascade: Cascade) -> Targets:
    """Return a catchment for each inland puddle in the table."""
    inland = ~puddles.figures.is_sea[puddles.kept]
    kept, pits = puddles.kept[inland], cascade.pits
    ids = kept + np.int64(1)
    first_ids = cascade.first_among(kept, ids)
    of_pit = first_ids.astype(np.int32)[pits.puddles]
    of_label = {index: of_pit[pit] for index, pit in pits.of_label.items()}
    cells = map_chunks("catchments", np.take, of_label, pits.paths.labels, dtype=np.int32)
    next_ids, spill_cells = first_ids[cascade.down[kept]], puddles.figures.spill_cells[kept]
    return Targets(cells, ids, next_ids, spill_cells, pits.paths)


def _first_marked(
    what: str, marked: da.Array, sinks: da.Array, grid: Grid
) -> tuple[da.Array, FlowPaths]:
    """Return the first id above 0 on each cell's path, and the paths as far as those."""
    paths = FlowPaths(f"Seeking {what}", stopped_at(cellwise(np.greater, marked, 0), sinks), grid)
    return paths.spread(f"Sharing {what}", marked), paths
