"""The flow paths from a few cells. They are walked, so the other cells cost next to nothing."""

import math
from functools import partial

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import map_chunks, scattered
from geoflood.chunks.store import stored_array
from geoflood.chunks.sweep import sweep
from geoflood.georef.grid import Grid
from geoflood.hydrology.flow.crossings import CrossingForest, Exits, Traced, find_exits
from geoflood.kernels import forest
from geoflood.kernels.jit import kernel

_NOT_WALKED = _NO_CROSSING = -1


class SparsePaths:
    """The paths from `starts` along a raster of D8 codes, traced when this is created.

    Calling `starts` or `ends` gives each path's first or last cell, as a flat index in the raster.
    """

    def __init__(self, stage: str, sinks: da.Array, grid: Grid, starts: Array) -> None:
        layout, self._sinks, self._steps = Layout.of(sinks), sinks, grid.steps_by_code()
        shared = layout.cells_by_chunk(starts)
        own = {index: cells for index, (_, cells) in shared.items()}
        found = sweep(stage, partial(_trace, layout, self._steps), sinks, per_chunk=own)
        counts = {index: math.prod(layout.size(index)) for index in layout}
        seams = CrossingForest(layout, {i: traced for i, (traced, _) in found.items()}, counts)
        beyond = seams.beyond_seams(
            {index: layout.in_raster(index, to.labels) for index, to in seams.entries.items()}
        )

        ends, crossings = np.empty_like(starts), np.full(starts.size, _NO_CROSSING, np.int32)
        for index, (which, _) in shared.items():
            labels = found.pop(index)[1]
            ends[which] = layout.in_raster(index, labels)
            crosses = labels >= counts[index]
            which, numbers = which[crosses], labels[crosses] - counts[index]
            ends[which] = beyond[index][numbers]
            crossings[which] = seams.leaving[index].start + numbers
        self.starts, self.ends, self._crossings = map(stored_array, (starts, ends, crossings))
        self._seams = seams

    def carry_down(self, stage: str, amounts: Array) -> da.Array:
        """Return a lazy raster of what passes each cell, from a float64 amount for each start."""
        passing, given = np.zeros(self._seams.down.size + 1), amounts != 0
        np.add.at(passing, self._crossings(), amounts)  # the last is for _NO_CROSSING
        sources = scattered(self.starts()[given], amounts[given], self._sinks)
        inflows = self._seams.inflows(passing[:-1])
        add_up = partial(_add_up, Layout.of(self._sinks), self._steps)
        return map_chunks(stage, add_up, inflows, self._sinks, sources, dtype=float)


def _trace(
    layout: Layout, steps: Array, index: Index, sinks: Array, starts: Array
) -> tuple[Traced, Array]:
    """Return a chunk's report, and the label of each start. An end's label is its flat index."""
    exits = find_exits(layout, steps, index, sinks)
    labels = _labels_along(np.concatenate((exits.rim, starts)), sinks, steps, exits)
    return Traced(exits.rim, labels[exits.rim], exits.entered), labels[starts]


def _add_up(
    layout: Layout, steps: Array, inflow: tuple[Index, Array, Array], sinks: Array, sources: Array
) -> Array:
    (index, entered, entering), sums = inflow, sources.flatten()
    forest.add_by_label(entered, entering, sums)
    exits = find_exits(layout, steps, index, sinks)
    numbers = _labels_along(np.flatnonzero(sums != 0), sinks, steps, exits)
    # The cells on the paths are numbered anew, as a small forest.
    cells = np.flatnonzero(numbers != _NOT_WALKED)
    numbers[cells] = np.arange(cells.size)
    below: Array = cells + (steps @ (sinks.shape[1], 1))[sinks.take(cells)]
    below[numbers[exits.leaving]] = exits.leaving
    passing = sums[cells]
    forest.carry_down(numbers[below].astype(np.uint32), passing, forest.NO_STORAGE)
    sums[cells] = passing
    return sums.reshape(sinks.shape)


def _labels_along(starts: Array, sinks: Array, steps: Array, exits: Exits) -> Array:
    """Return flat labels for the exits and for the cells on the paths from `starts`."""
    labels = np.full(sinks.size, _NOT_WALKED, np.int32)
    labels[exits.leaving] = exits.leaving
    labels[exits.crossing] = np.arange(sinks.size, sinks.size + exits.crossing.size)
    _walk(starts.astype(np.int64), sinks.ravel(), steps @ (sinks.shape[1], 1), labels)
    return labels


@kernel
def _walk(starts: Array, sinks: Array, jumps: Array, labels: Array) -> None:
    """Follow each path to its end or to a labelled cell, and then label it the same."""
    for start in starts:
        cell = start
        while labels[cell] == _NOT_WALKED and jumps[sinks[cell]]:
            cell += jumps[sinks[cell]]
        label, cell = cell if labels[cell] == _NOT_WALKED else labels[cell], start
        while labels[cell] == _NOT_WALKED:
            labels[cell] = label
            cell += jumps[sinks[cell]]
