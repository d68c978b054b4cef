"""The cascade of puddles: where each one overflows to, and how much.

A puddle overflows only when it is full, so none of this depends on its hollows. As in `Pits`, one
extra puddle stands for all that is off the map. The sea holds nothing, and passes its water there.
"""

from dataclasses import dataclass

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.lazy import cellwise, scattered
from geoflood.chunks.sweep import sweep, take_cells
from geoflood.georef.grid import Grid
from geoflood.hydrology.flow.paths import FlowPaths, stopped_at
from geoflood.hydrology.puddles.table import PuddleTable
from geoflood.hydrology.rain.pits import Pits
from geoflood.kernels import forest


@dataclass(frozen=True)
class Cascade:
    """The forest in which each puddle overflows into one other."""

    pits: Pits
    paths: FlowPaths  # over the filled surface, as far as the next puddle
    spilling: Array  # the puddles on land
    spill_cells: Array  # and their spill points
    entries: Array  # the pit that each puddle's overflow runs to
    down: Array  # and that pit's puddle
    volumes: Array  # in m³

    def by_puddle(self, by_pit: Array) -> Array:
        """Sum values by pit into values by puddle."""
        return np.bincount(self.pits.puddles, by_pit, self.down.size)

    def inflows(self, by_pit: Array, *, all_full: bool = False) -> Array:
        """Return each puddle's inflow, overflows included, from the direct runoff to each pit."""
        inflows = self.by_puddle(by_pit)
        forest.carry_down(self.down, inflows, self.volumes * (not all_full))
        return inflows

    def overflows(self, inflows: Array) -> Array:
        """Return the part of each inflow that its puddle cannot hold."""
        overflows: Array = np.maximum(inflows - self.volumes, 0)
        return overflows

    def overflow_passing(self, inflows: Array) -> da.Array:
        """Return a raster of the overflow that passes each cell."""
        overflows = self.overflows(inflows)[self.spilling]
        spilt = scattered(self.spill_cells, overflows, self.paths.labels)
        return self.paths.carry_down("Following the overflow", spilt)

    def first_among(self, puddles: Array, ids: Array) -> Array:
        """Return for each puddle the id of the first of `puddles` at or below it, or 0."""
        down, rows = self.down.copy(), np.zeros(self.down.size, np.int32)
        down[puddles], rows[puddles] = puddles, np.arange(1, puddles.size + 1)
        forest.carry_up(down, rows)
        first_ids: Array = np.append(0, ids)[rows]
        return first_ids


def find_cascade(
    depth: da.Array, sinks: da.Array, puddles: PuddleTable, pits: Pits, grid: Grid
) -> Cascade:
    """Trace each puddle's overflow. `sinks` are the flow directions of the filled surface."""
    wet = cellwise(np.greater, depth, 0)
    to_the_shore = stopped_at(wet, sinks)
    wet_labels = cellwise(np.multiply, pits.paths.labels, wet)
    counts = {index: labels.size for index, labels in pits.of_label.items()}
    paths = FlowPaths("Linking puddles", to_the_shore, grid, wet_labels, counts)
    pit_of_label = paths.carry_up(pits.of_label)

    _, volumes, spill_cells, is_sea = puddles.figures
    inland = np.flatnonzero(~is_sea)
    shared = paths.layout.cells_by_chunk(spill_cells[inland])
    spills = {index: cells for index, (_, cells) in shared.items()}
    labels = sweep("Leaving puddles", take_cells, paths.labels, per_chunk=spills)
    entries = np.full(puddles.total + 1, pits.puddles.size - 1, np.int32)
    for index, (which, _) in shared.items():
        entries[inland[which]] = pit_of_label[index][labels[index]]
    volumes = np.append(np.where(is_sea, 0, volumes), 0)
    down = pits.puddles[entries].astype(np.uint32)
    return Cascade(pits, paths, inland, spill_cells[inland], entries, down, volumes)
