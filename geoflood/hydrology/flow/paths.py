"""Flow paths along single flow directions: carry a value upstream, or a sum downstream."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import cellwise, map_chunks
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sweep, take_cells
from geoflood.georef.grid import Grid
from geoflood.hydrology.flow.crossings import ByLabel, CrossingForest, Exits, Traced, find_exits
from geoflood.kernels import forest
from geoflood.kernels.path_sums import sum_to_ends

_ROWS_AT_A_TIME = 64  # so that the copy of a broadcast stays in the CPU's cache
_Link = partial[tuple[Array, Exits]]


class Crossings(NamedTuple):
    """The steps by which flow paths cross a seam, as a forest."""

    entered: Array  # the cell that each leads to, as a flat index in the raster
    down: Array  # the next crossing on its path, as in `forest`


class FlowPaths:
    """The flow paths of a raster of D8 codes, traced when this is created.

    `labels` gives each cell the label of its path's end, or a further label for the crossing by
    which its path leaves the chunk. A path over the border ends in its last cell. An end's label is
    its flat index in the chunk, unless `ends` makes a chunk of other labels, from 0 and below that
    chunk's `counts`.
    """

    def __init__(
        self,
        stage: str,
        sinks: da.Array,
        grid: Grid,
        ends: Callable[[Index], Array] | None = None,
        counts: Mapping[Index, int] | None = None,
    ) -> None:
        layout = self.layout = Layout.of(sinks)
        self.sinks, self._link = sinks, partial(_link, layout, grid.steps_by_code())
        if ends is None or counts is None:
            counts = {index: math.prod(layout.size(index)) for index in layout}
            ends = partial(_cell_numbers, layout)
        store = ChunkStore()
        chunks = sweep(stage, partial(_label, store, self._link, ends), sinks, per_chunk=counts)
        self.labels = store.to_dask("paths", layout, np.int32)
        self._counts, self._seams = counts, CrossingForest(layout, chunks, counts)

    def carry_up(self, values: ByLabel) -> ByLabel:
        """Extend the values of the path ends to all labels."""
        at_entries = {
            index: values[index].take(to.labels, mode="clip")
            for index, to in self._seams.entries.items()
        }
        beyond = self._seams.beyond_seams(at_entries)
        return {index: np.concatenate((values[index], beyond[index])) for index in self.layout}

    def spread(self, stage: str, values: da.Array) -> da.Array:
        """Return a lazy raster of the value at each cell's path end. Needs the default labels."""
        labels = {index: to.labels for index, to in self._seams.entries.items()}
        beyond = self._seams.beyond_seams(sweep(stage, take_cells, values, per_chunk=labels))
        return map_chunks(stage, _spread, beyond, self.labels, values, dtype=values.dtype)

    def sums(self, stage: str, amounts: da.Array, *, of_ends: bool = True) -> ByLabel:
        """Sum float64 amounts by label. Without `of_ends`, return only the crossings' sums."""
        wanted = {}
        for index, leaving in self._seams.leaving.items():
            ends = self._counts[index]
            wanted[index] = slice(0 if of_ends else ends, ends + leaving.stop - leaving.start)
        return sweep(stage, _sum, self.labels, amounts, per_chunk=wanted)

    def carry_down(self, stage: str, amounts: da.Array) -> da.Array:
        """Accumulate float64 amounts downstream. The seams are solved now, the chunks lazily."""
        passing = np.concatenate(list(self.sums(stage, amounts, of_ends=False).values()))
        inflows = self._seams.inflows(passing)
        add_up = partial(_add_up, self._link)
        return map_chunks(stage, add_up, inflows, self.sinks, amounts, dtype=float)

    def crossings(self) -> Crossings:
        """Return the crossings of all seams."""
        entered = np.empty(self._seams.down.size, np.int64)
        for index, entries in self._seams.entries.items():
            entered[entries.crossings] = self.layout.in_raster(index, entries.cells)
        return Crossings(entered, self._seams.down)

    def sum_to_ends(self, stage: str, amounts: da.Array) -> tuple[da.Array, Array]:
        """Return a lazy raster of the sum of float64 amounts from each cell to its path's end.

        Also returns for each crossing the sum within the chunk that it enters.
        """
        cells = {index: to.cells for index, to in self._seams.entries.items()}
        from_entries, within = partial(_sum_from, self._link), np.empty(self._seams.down.size)
        for index, sums in sweep(stage, from_entries, self.sinks, amounts, per_chunk=cells).items():
            within[self._seams.entries[index].crossings] = sums
        totals = within.copy()
        sum_to_ends(self._seams.down.copy(), totals)
        beyond = {index: (index, totals[leaving]) for index, leaving in self._seams.leaving.items()}
        from_all = partial(_sum_from_all, self._link)
        return map_chunks(stage, from_all, beyond, self.sinks, amounts, dtype=float), within


def stopped_at(stops: da.Array, sinks: da.Array) -> da.Array:
    """Return the flow directions with an OUTLET wherever `stops` is true."""
    return cellwise(np.multiply, sinks, cellwise(np.invert, stops))  # an OUTLET is 0


def first_downstream(
    what: str, sinks: da.Array, is_target: da.Array, values: da.Array, grid: Grid
) -> da.Array:
    """Return the value of the first target on each cell's path, or else of the path's end."""
    paths = FlowPaths(f"Seeking {what}", stopped_at(is_target, sinks), grid)
    return paths.spread(f"Sharing {what}", values)


def _link(layout: Layout, steps: Array, index: Index, sinks: Array) -> tuple[Array, Exits]:
    """Link each cell to its receiver. A path that leaves the chunk ends at its last cell in it."""
    down = forest.point_down(sinks.ravel(), steps @ (sinks.shape[1], 1))
    exits = find_exits(layout, steps, index, sinks)
    down[exits.leaving] = exits.leaving
    return down, exits


def _label(
    store: ChunkStore,
    link: _Link,
    ends: Callable[[Index], Array],
    index: Index,
    sinks: Array,
    count: int,
) -> Traced:
    down, exits = link(index, sinks)
    labels = ends(index).ravel()
    labels[exits.crossing] = np.arange(count, count + exits.crossing.size)
    forest.carry_up(down, labels)
    store.put(index, labels.reshape(sinks.shape))
    return Traced(exits.rim, labels[exits.rim], exits.entered)


def _sum(_: Index, labels: Array, amounts: Array, wanted: slice) -> Array:
    sums = np.zeros(wanted.stop)
    for top in range(0, len(labels), _ROWS_AT_A_TIME):
        rows = slice(top, top + _ROWS_AT_A_TIME)
        forest.add_by_label(labels[rows].ravel(), amounts[rows].ravel(), sums)
    return sums[wanted].copy()


def _cell_numbers(layout: Layout, index: Index) -> Array:
    return np.arange(math.prod(layout.size(index)), dtype=np.int32)


def _spread(beyond: Array, labels: Array, values: Array) -> Array:
    return forest.look_up(labels, values.ravel(), beyond)


def _add_up(link: _Link, inflow: tuple[Index, Array, Array], sinks: Array, amounts: Array) -> Array:
    index, cells, entering = inflow
    sums = amounts.copy().ravel()  # `flatten` is slow on a broadcast
    forest.add_by_label(cells, entering, sums)
    forest.carry_down(link(index, sinks)[0], sums, forest.NO_STORAGE)
    return sums.reshape(sinks.shape)


def _sum_from(link: _Link, index: Index, sinks: Array, amounts: Array, cells: Array) -> Array:
    sums = amounts.copy().ravel()
    sum_to_ends(link(index, sinks)[0], sums, cells)
    return sums.take(cells)


def _sum_from_all(link: _Link, beyond: tuple[Index, Array], sinks: Array, amounts: Array) -> Array:
    (index, totals), sums = beyond, amounts.copy().ravel()
    down, exits = link(index, sinks)
    sums[exits.crossing] += totals
    sum_to_ends(down, sums)
    return sums.reshape(sinks.shape)
