"""The passes at which the hollows of a puddle merge, found chunk by chunk and along the seams."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Rim, cell_positions
from geoflood.chunks.seams import across_seams
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sweep
from geoflood.georef.grid import Grid
from geoflood.hydrology.rain.pass_search import DRY, PASS, find_passes, joining, wet_hollows
from geoflood.hydrology.rain.pits import Pits
from geoflood.kernels.positions import CellPositions


@dataclass(frozen=True)
class Passes:
    """The passes between hollows: stored by chunk, and those on the seams."""

    within: ChunkStore
    on_seams: Array

    def among(self, hollow_of_pit: Array, chunks: Iterable[Index]) -> Array:
        """Return the passes that join some puddles' hollows, renumbered and lowest first."""
        found = []
        for passes in (self.on_seams, *(self.within.get(index)[0] for index in chunks)):
            passes = passes[hollow_of_pit[passes["one"]] != DRY]
            for side in ("one", "other"):
                passes[side] = hollow_of_pit[passes[side]]
            found.append(passes)
        return _joining(np.concatenate(found))


def find_hollow_passes(
    heights: da.Array, filled: da.Array, pits: Pits, wanted: Array, grid: Grid, connectivity: int
) -> Passes:
    """Find the passes between the hollows of the `wanted` pits."""
    layout, store = pits.paths.layout, ChunkStore()
    places = cell_positions(grid, layout)
    own = {i: (np.where(wanted[pit], pit, DRY), places[i]) for i, pit in pits.of_label.items()}
    steps = grid.offsets(connectivity)
    onward = steps[steps @ (3 * grid.south, grid.east) > 0]
    arrays = pits.paths.labels, heights, filled
    rims = sweep("Finding passes", partial(_within, store, onward), *arrays, per_chunk=own)
    on_seams = [_between(*sides) for sides in across_seams(layout, rims, connectivity)]
    return Passes(store, _joining(np.concatenate([np.empty(0, PASS), *on_seams])))


def _within(
    store: ChunkStore,
    onward: Array,
    index: Index,
    labels: Array,
    heights: Array,
    filled: Array,
    own: tuple[Array, CellPositions],
) -> Rim:
    hollow_of_label, at = own
    hollows = wet_hollows(labels, hollow_of_label, heights, filled)
    store.put(index, _joining(find_passes(hollows, heights, at, onward)))
    rows, columns = (Rim.of(each) for each in np.broadcast_arrays(at.rows[:, None], at.columns))
    sides = Rim.of(hollows), Rim.of(heights), map(np.add, rows, columns)
    return Rim(*(_rim_cells(*side) for side in zip(*sides, strict=True)))


def _rim_cells(hollows: Array, heights: Array, places: Array) -> Array:
    kinds = [("hollow", hollows.dtype), ("height", heights.dtype), ("place", places.dtype)]
    cells = np.empty(hollows.size, kinds)
    cells["hollow"], cells["height"], cells["place"] = hollows, heights, places
    return cells


def _between(ones: Array, others: Array) -> Array:
    """Return the passes between rim cells that face each other."""
    both_wet = (ones["hollow"] != DRY) & (others["hollow"] != DRY)
    meet = both_wet & (ones["hollow"] != others["hollow"])
    ones, others, passes = ones[meet], others[meet], np.empty(meet.sum(), PASS)
    passes["height"] = np.maximum(ones["height"], others["height"])
    passes["earlier"], passes["later"] = np.sort((ones["place"], others["place"]), axis=0)
    passes["one"], passes["other"] = ones["hollow"], others["hollow"]
    return passes


def _joining(passes: Array) -> Array:
    """Return the sorted passes of a minimum spanning forest. The others are never needed."""
    order = np.lexsort((passes["later"], passes["earlier"], passes["height"]))
    hollows, sides = np.unique((passes["one"][order], passes["other"][order]), return_inverse=True)
    kept: Array = passes[order[joining(hollows.size, *sides.reshape(2, -1))]]
    return kept
