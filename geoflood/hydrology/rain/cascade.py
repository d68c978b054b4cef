"""The cascade of puddles: where each one overflows to, and how much.

A puddle overflows only when it is full, so none of this depends on its hollows. As in `Pits`, one
extra puddle stands for all that is off the map. The sea holds nothing, and passes its water there.
"""

from dataclasses import dataclass

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.georef.grid import Grid
from geoflood.hydrology.flow.paths import stopped_at
from geoflood.hydrology.flow.sparse_paths import SparsePaths
from geoflood.hydrology.puddles.table import PuddleTable
from geoflood.hydrology.rain.pits import Pits
from geoflood.kernels import forest


@dataclass(frozen=True)
class Cascade:
    """The forest in which each puddle overflows into one other."""

    pits: Pits
    paths: SparsePaths  # from the spill points, over the filled surface, as far as the next puddle
    spilling: Array  # bool: whether a puddle is on land, and so has a path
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

    def first_among(self, puddles: Array, ids: Array) -> Array:
        """Return for each puddle the id of the first of `puddles` at or below it, or 0."""
        down, rows = self.down.copy(), np.zeros(self.down.size, np.int32)
        down[puddles], rows[puddles] = puddles, np.arange(1, puddles.size + 1)
        forest.carry_up(down, rows)
        first_ids: Array = np.append(0, ids)[rows]
        return first_ids


def find_cascade(sinks: da.Array, puddles: PuddleTable, pits: Pits, grid: Grid) -> Cascade:
    """Trace each puddle's overflow. `sinks` are the flow directions of the filled surface."""
    _, volumes, spill_cells, is_sea = puddles.figures
    to_the_shore = stopped_at(puddles.is_wet, sinks)
    paths = SparsePaths("Linking puddles", to_the_shore, grid, spill_cells[~is_sea])
    spilling = np.append(~is_sea, False)
    entries = np.full(puddles.total + 1, pits.puddles.size - 1, np.int32)
    entries[spilling] = pits.under("Entering puddles", paths.ends(), puddles)
    volumes = np.append(np.where(is_sea, 0, volumes), 0)
    down = pits.puddles[entries].astype(np.uint32)
    return Cascade(pits, paths, spilling, entries, down, volumes)
