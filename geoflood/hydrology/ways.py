"""The ways along single sinks, to carry a value up them or a sum down them.

The ways form a forest, so no rounds are needed. Each chunk tells where the way from each rim cell
ends or crosses a seam, and the small forest of those crossings is solved once. See Barnes (2017),
"Parallel non-divergent flow accumulation for trillion cell digital elevation models".
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.chunks.layout import Index, Layout, mark_sides
from geoflood.chunks.lazy import map_chunks
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import sweep
from geoflood.grid import Array, Grid
from geoflood.kernels import forest

ByLabel = dict[Index, Array]
"""For each chunk, a value for each of its labels."""

_NO_ROOM = np.empty(0)


class _Links(NamedTuple):
    down: Array
    rim: Array  # the outermost cells, in order
    crossing: Array  # those of them whose sink is in another chunk
    entered: Array  # and those sinks, as cells of the whole raster


class _Entries(NamedTuple):
    """The crossings into one chunk."""

    crossings: Array
    cells: Array
    labels: Array


class Ways:
    """Does its work when made.

    `ends` labels the cells that have no sink, from 0 and below each chunk's `counts`. A way over
    the border ends in the last cell's label. `labels` gives each cell that of its way's end, or a
    further one for the crossing by which its way leaves the chunk.
    """

    def __init__(
        self, stage: str, sinks: da.Array, ends: da.Array, counts: Mapping[Index, int], grid: Grid
    ) -> None:
        layout = self.layout = Layout.of(sinks)
        self._sinks, self._link = sinks, partial(_link, layout, grid.steps_by_code())
        store = ChunkStore()
        chunks = sweep(stage, partial(_label, store, self._link), sinks, ends, per_chunk=counts)
        self.labels = store.to_dask("ways", layout, np.int32)
        self._counts = counts
        self._leaving, total = {}, 0
        for index, (*_, entered) in chunks.items():
            self._leaving[index] = slice(total, total + entered.size)
            total += entered.size

        self._down, self._entries = np.arange(total, dtype=np.uint32), {}
        entered = np.concatenate([entered for *_, entered in chunks.values()])
        for index, (crossings, cells) in layout.share_cells(entered).items():
            rim, rim_labels, _ = chunks.pop(index)
            labels = rim_labels[rim.searchsorted(cells)]
            self._entries[index] = _Entries(crossings, cells, labels)
            onward = labels >= counts[index]
            first = self._leaving[index].start - counts[index]
            self._down[crossings[onward]] = labels[onward] + first

    def carry_up(self, values: ByLabel) -> ByLabel:
        """From the values of the ends, those of all labels."""
        reached = np.empty(self._down.size, next(iter(values.values())).dtype)
        for index, (crossings, _, labels) in self._entries.items():
            ending = labels < self._counts[index]
            reached[crossings[ending]] = values[index][labels[ending]]
        last = np.arange(self._down.size, dtype=np.int32)
        forest.carry_up(self._down.copy(), last)
        return {
            index: np.concatenate((values[index], reached[last[leaving]]))
            for index, leaving in self._leaving.items()
        }

    def sums(self, stage: str, amounts: da.Array) -> ByLabel:
        """The sum of the float64 amounts over the cells of each label."""
        totals = {i: self._counts[i] + out.stop - out.start for i, out in self._leaving.items()}
        return sweep(stage, _sum, self.labels, amounts, per_chunk=totals)

    def carry_down(self, stage: str, amounts: da.Array) -> da.Array:
        """Each cell's float64 amount plus all above it. Solves the seams now, the chunks lazily."""
        sums = self.sums(stage, amounts)
        passing = np.concatenate([sums.pop(index)[self._counts[index] :] for index in self.layout])
        forest.carry_down(self._down, passing, _NO_ROOM)
        inflows = {i: (i, to.cells, passing[to.crossings]) for i, to in self._entries.items()}
        add_up = partial(_add_up, self._link)
        return map_chunks(stage, add_up, self.layout, inflows, self._sinks, amounts, dtype=float)


def _link(layout: Layout, steps: Array, index: Index, sinks: Array) -> _Links:
    """Within a chunk, a way ends where it leaves it."""
    (rows, columns), (top, left) = sinks.shape, (span.start for span in layout.window(index))
    down = forest.point_down(sinks.ravel(), steps @ (columns, 1))
    rim = np.flatnonzero(mark_sides(sinks, np.ones(4, np.bool_)))
    y, x = np.divmod(rim, columns) + steps[sinks.ravel()[rim]].T
    leaves = (y < 0) | (y >= rows) | (x < 0) | (x >= columns)
    down[rim[leaves]] = rim[leaves]
    y, x = y + top, x + left
    crosses = leaves & (y >= 0) & (y < layout.shape[0]) & (x >= 0) & (x < layout.shape[1])
    return _Links(down, rim, rim[crosses], (y * layout.shape[1] + x)[crosses])


def _label(
    store: ChunkStore, link: partial[_Links], index: Index, sinks: Array, ends: Array, count: int
) -> tuple[Array, Array, Array]:
    down, rim, crossing, entered = link(index, sinks)
    labels = ends.flatten()
    labels[crossing] = np.arange(count, count + crossing.size)
    forest.carry_up(down, labels)
    store.put(index, labels.reshape(sinks.shape))
    return rim.astype(np.int32), labels[rim], entered


def _sum(_: Index, labels: Array, amounts: Array, total: int) -> Array:
    sums = np.zeros(total)
    forest.add_by_label(labels.ravel(), amounts.ravel(), sums)
    return sums


def _add_up(
    link: partial[_Links], inflow: tuple[Index, Array, Array], sinks: Array, amounts: Array
) -> Array:
    index, cells, entering = inflow
    sums = amounts.flatten()
    forest.add_by_label(cells, entering, sums)
    forest.carry_down(link(index, sinks).down, sums, _NO_ROOM)
    return sums.reshape(sinks.shape)
