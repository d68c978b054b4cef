"""Flow paths along single flow directions: carry a value upstream, or a sum downstream.

The paths form a forest, so no rounds are needed. Each chunk reports where the path from each rim
cell ends or crosses a seam, and the small forest of those crossings is solved once. See Barnes
(2017), "Parallel non-divergent flow accumulation for trillion cell digital elevation models".
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout, mark_sides
from geoflood.chunks.lazy import cellwise, map_chunks
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sweep, take_cells
from geoflood.georef.grid import Grid
from geoflood.kernels import forest
from geoflood.kernels.path_sums import sum_to_ends

ByLabel = dict[Index, Array]
"""For each chunk, a value for each of its labels."""


class _Links(NamedTuple):
    down: Array
    rim: Array  # the outermost cells, in order
    crossing: Array  # those of them whose sink is across a seam
    entered: Array  # and those sinks, as cells of the whole raster


class _Entries(NamedTuple):
    """The crossings into one chunk."""

    crossings: Array
    cells: Array
    labels: Array


class Crossings(NamedTuple):
    """The steps by which flow paths cross a seam, as a forest."""

    entered: Array  # the cell that each leads to, as a flat index in the raster
    down: Array  # the next crossing on its path, as in `forest`


class FlowPaths:
    """The flow paths of a raster of D8 codes, traced when this is created.

    `labels` gives each cell the label of its path's end, or a further label for the crossing by
    which its path leaves the chunk. A path over the border ends in its last cell. An end's label is
    its flat index in the chunk, unless `ends` has other labels, from 0 and below each chunk's
    `counts`.
    """

    def __init__(
        self,
        stage: str,
        sinks: da.Array,
        grid: Grid,
        ends: da.Array | None = None,
        counts: Mapping[Index, int] | None = None,
    ) -> None:
        layout = self.layout = Layout.of(sinks)
        self.sinks, self._link = sinks, partial(_link, layout, grid.steps_by_code())
        if ends is None or counts is None:
            counts = {index: math.prod(layout.size(index)) for index in layout}
            ends = cellwise(_cell_numbers, sinks)
        store = ChunkStore()
        chunks = sweep(stage, partial(_label, store, self._link), sinks, ends, per_chunk=counts)
        self.labels = store.to_dask("paths", layout, np.int32)
        self._counts = counts
        self._leaving, total = {}, 0
        for index, (*_, entered) in chunks.items():
            self._leaving[index] = slice(total, total + entered.size)
            total += entered.size

        self._down, self._entries = np.arange(total, dtype=np.uint32), {}
        entered = np.concatenate([entered for *_, entered in chunks.values()])
        for index, (crossings, cells) in layout.cells_by_chunk(entered).items():
            rim, rim_labels, _ = chunks.pop(index)
            labels = rim_labels[rim.searchsorted(cells)]
            self._entries[index] = _Entries(crossings, cells, labels)
            onward = labels >= counts[index]
            first = self._leaving[index].start - counts[index]
            self._down[crossings[onward]] = labels[onward] + first

    def carry_up(self, values: ByLabel) -> ByLabel:
        """Extend the values of the path ends to all labels."""
        at_entries = {
            index: values[index].take(to.labels, mode="clip") for index, to in self._entries.items()
        }
        beyond = self._beyond_seams(at_entries)
        return {index: np.concatenate((values[index], beyond[index])) for index in self.layout}

    def spread(self, stage: str, values: da.Array) -> da.Array:
        """Return a lazy raster of the value at each cell's path end. Needs the default labels."""
        labels = {index: to.labels for index, to in self._entries.items()}
        beyond = self._beyond_seams(sweep(stage, take_cells, values, per_chunk=labels))
        return map_chunks(stage, _spread, beyond, self.labels, values, dtype=values.dtype)

    def _beyond_seams(self, at_entries: ByLabel) -> ByLabel:
        """Return the value at the end of each path that leaves a chunk."""
        reached = np.empty(self._down.size, at_entries[0, 0].dtype)
        for index, entries in self._entries.items():
            reached[entries.crossings] = at_entries[index]
        last = np.arange(self._down.size, dtype=np.int32)
        forest.carry_up(self._down.copy(), last)
        return {index: reached[last[leaving]] for index, leaving in self._leaving.items()}

    def sums(self, stage: str, amounts: da.Array, *, of_ends: bool = True) -> ByLabel:
        """Sum float64 amounts by label. Without `of_ends`, return only the crossings' sums."""
        wanted = {}
        for index, leaving in self._leaving.items():
            ends = self._counts[index]
            wanted[index] = slice(0 if of_ends else ends, ends + leaving.stop - leaving.start)
        return sweep(stage, _sum, self.labels, amounts, per_chunk=wanted)

    def carry_down(self, stage: str, amounts: da.Array) -> da.Array:
        """Accumulate float64 amounts downstream. The seams are solved now, the chunks lazily."""
        passing = np.concatenate(list(self.sums(stage, amounts, of_ends=False).values()))
        forest.carry_down(self._down, passing, forest.NO_STORAGE)
        inflows = {i: (i, to.cells, passing[to.crossings]) for i, to in self._entries.items()}
        add_up = partial(_add_up, self._link)
        return map_chunks(stage, add_up, inflows, self.sinks, amounts, dtype=float)

    def crossings(self) -> Crossings:
        """Return the crossings of all seams."""
        entered = np.empty(self._down.size, np.int64)
        for index, entries in self._entries.items():
            entered[entries.crossings] = self.layout.in_raster(index, entries.cells)
        return Crossings(entered, self._down)

    def sum_to_ends(self, stage: str, amounts: da.Array) -> tuple[da.Array, Array]:
        """Return a lazy raster of the sum of float64 amounts from each cell to its path's end.

        Also returns for each crossing the sum within the chunk that it enters.
        """
        cells = {index: to.cells for index, to in self._entries.items()}
        from_entries, within = partial(_sum_from, self._link), np.empty(self._down.size)
        for index, sums in sweep(stage, from_entries, self.sinks, amounts, per_chunk=cells).items():
            within[self._entries[index].crossings] = sums
        totals = within.copy()
        sum_to_ends(self._down.copy(), totals)
        beyond = {index: (index, totals[leaving]) for index, leaving in self._leaving.items()}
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


def _link(layout: Layout, steps: Array, index: Index, sinks: Array) -> _Links:
    """Link each cell to its receiver. A path that leaves the chunk ends at its last cell in it."""
    (rows, columns), (top, left) = sinks.shape, (span.start for span in layout.window(index))
    down = forest.point_down(sinks.ravel(), steps @ (columns, 1))
    rim = np.flatnonzero(mark_sides(sinks, np.ones(4, np.bool_)))
    y, x = np.divmod(rim, columns) + steps[sinks.ravel()[rim]].T
    leaves = (y < 0) | (y >= rows) | (x < 0) | (x >= columns)
    down[rim[leaves]] = rim[leaves]
    entered = layout.cells_at(y + top, x + left)
    crosses = leaves & (entered >= 0)
    return _Links(down, rim, rim[crosses], entered[crosses])


def _label(
    store: ChunkStore, link: partial[_Links], index: Index, sinks: Array, ends: Array, count: int
) -> tuple[Array, Array, Array]:
    down, rim, crossing, entered = link(index, sinks)
    labels = ends.copy().ravel()
    labels[crossing] = np.arange(count, count + crossing.size)
    forest.carry_up(down, labels)
    store.put(index, labels.reshape(sinks.shape))
    return rim.astype(np.int32), labels[rim], entered


def _sum(_: Index, labels: Array, amounts: Array, wanted: slice) -> Array:
    sums = np.zeros(wanted.stop)
    forest.add_by_label(labels.ravel(), np.ascontiguousarray(amounts).ravel(), sums)
    return sums[wanted].copy()


def _cell_numbers(like: Array) -> Array:
    return np.arange(like.size, dtype=np.int32).reshape(like.shape)


def _spread(beyond: Array, labels: Array, values: Array) -> Array:
    return forest.look_up(labels, values.ravel(), beyond)


def _add_up(
    link: partial[_Links], inflow: tuple[Index, Array, Array], sinks: Array, amounts: Array
) -> Array:
    index, cells, entering = inflow
    sums = amounts.copy().ravel()  # `flatten` is slow on a broadcast
    forest.add_by_label(cells, entering, sums)
    forest.carry_down(link(index, sinks).down, sums, forest.NO_STORAGE)
    return sums.reshape(sinks.shape)


def _sum_from(
    link: partial[_Links], index: Index, sinks: Array, amounts: Array, cells: Array
) -> Array:
    sums = amounts.copy().ravel()
    sum_to_ends(link(index, sinks).down, sums, cells)
    return sums.take(cells)


def _sum_from_all(
    link: partial[_Links], beyond: tuple[Index, Array], sinks: Array, amounts: Array
) -> Array:
    (index, totals), sums = beyond, amounts.copy().ravel()
    links = link(index, sinks)
    sums[links.crossing] += totals
    sum_to_ends(links.down, sums)
    return sums.reshape(sinks.shape)
