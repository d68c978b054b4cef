"""The passes at which the hollows of a puddle merge, found chunk by chunk and along the seams."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Rim, cell_positions
from geoflood.chunks.seams import across_seams
from geoflood.chunks.store import ChunkStore, StoredChunk
from geoflood.chunks.sweep import sweep
from geoflood.hydrology.rain.pass_search import DRY, PASS, WetCells, find_passes, joining
from geoflood.hydrology.rain.terrain import RainTerrain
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
            passes = passes.compress(hollow_of_pit[passes["one"]] != DRY)
            for side in ("one", "other"):
                passes[side] = hollow_of_pit[passes[side]]
            found.append(passes)
        return _joining(np.concatenate(found), int(hollow_of_pit.max()) + 1)


def find_hollow_passes(terrain: RainTerrain, wanted: Array) -> Passes:
    """Find the passes between the hollows of the `wanted` pits."""
    pits, grid, connectivity = terrain.cascade.pits, terrain.grid, terrain.connectivity
    layout, store = pits.paths.layout, ChunkStore()
    places = cell_positions(grid, layout)
    own = {
        index: (terrain.puddles.runs[index], np.where(wanted[pit], pit, DRY), places[index])
        for index, pit in pits.of_label.items()
    }
    steps = grid.offsets(connectivity)
    within = partial(_within, store, steps[steps @ (3 * grid.south, grid.east) > 0])
    rims = sweep("Finding passes", within, *terrain.surfaces, per_chunk=own)
    on_seams = [_between(*sides) for sides in across_seams(layout, rims, connectivity)]
    return Passes(store, _joining(np.concatenate([np.empty(0, PASS), *on_seams]), wanted.size))


def _within(
    store: ChunkStore,
    onward: Array,
    index: Index,
    labels: Array,
    heights: Array,
    filled: Array,
    own: tuple[StoredChunk, Array, CellPositions],
) -> Rim:
    runs, pit_of_label, at = own
    # Here the hollows are numbered from 0, so that their union-find is small.
    pits, hollow_of_label = np.unique(pit_of_label, return_inverse=True)
    hollow_of_label[pit_of_label == DRY] = DRY
    wet = WetCells.of(runs(), hollow_of_label.astype(np.int32), labels, heights, filled)
    passes = _joining(find_passes(wet, at, onward), pits.size)
    for side in ("one", "other"):
        passes[side] = pits[passes[side]]
    store.put(index, passes)

    def describe(cells: Array) -> Array:
        rows, columns = np.divmod(cells, labels.shape[1])
        ground = heights.take(cells)
        hollows = np.where(ground < filled.take(cells), pit_of_label[labels.take(cells)], DRY)
        return _rim_cells(hollows, ground, at.rows[rows] + at.columns[columns])

    return Rim(*map(describe, Rim.of_cells(labels.shape)))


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


def _joining(passes: Array, hollows: int) -> Array:
    """Return the sorted passes of a minimum spanning forest. The others are never needed."""
    order = np.lexsort((passes["later"], passes["earlier"], passes["height"]))
    return passes.take(order[joining(hollows, passes["one"][order], passes["other"][order])])
