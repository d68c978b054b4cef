"""Join the flow paths of single chunks at the seams.

The paths form a forest, so no rounds are needed. Each chunk reports where the path from each rim
cell ends or crosses a seam, and the small forest of those crossings is solved once. See Barnes
(2017), "Parallel non-divergent flow accumulation for trillion cell digital elevation models".
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout, Rim
from geoflood.kernels import forest

ByLabel = dict[Index, Array]
"""For each chunk, a value for each of its labels."""


class Exits(NamedTuple):
    """Where flow paths leave one chunk."""

    rim: Array  # the outermost cells, in order
    leaving: Array  # those of them whose sink is outside the chunk
    crossing: Array  # those of these whose sink is across a seam
    entered: Array  # and those sinks, as cells of the whole raster


class Traced(NamedTuple):
    """What one chunk reports. Its crossings are labelled in order, after the labels of its ends."""

    rim: Array
    labels: Array  # of the end or the crossing that each rim cell leads to
    entered: Array


class Entries(NamedTuple):
    """The crossings into one chunk."""

    crossings: Array
    cells: Array
    labels: Array


def find_exits(layout: Layout, steps: Array, index: Index, sinks: Array) -> Exits:
    """Return a chunk's exits. `steps` has the step of each D8 code."""
    (rows, columns), (top, left) = sinks.shape, (span.start for span in layout.window(index))
    rim = np.sort(np.concatenate(Rim.of_cells(sinks.shape), dtype=np.int32))
    rim = rim[np.diff(rim, prepend=-1) > 0]
    y, x = np.divmod(rim, columns) + steps[sinks.take(rim)].T
    leaves = (y < 0) | (y >= rows) | (x < 0) | (x >= columns)
    entered = layout.cells_at(y + top, x + left)
    crosses = leaves & (entered >= 0)
    return Exits(rim, rim[leaves], rim[crosses], entered[crosses])


class CrossingForest:
    """The steps by which flow paths cross a seam. `counts` has each chunk's number of ends."""

    def __init__(
        self, layout: Layout, chunks: dict[Index, Traced], counts: Mapping[Index, int]
    ) -> None:
        self.leaving: dict[Index, slice] = {}  # the crossings out of each chunk
        total = 0
        for index, (*_, entered) in chunks.items():
            self.leaving[index] = slice(total, total + entered.size)
            total += entered.size

        self.down = np.arange(total, dtype=np.uint32)  # the next on each one's path, as in `forest`
        self.entries: dict[Index, Entries] = {}
        entered = np.concatenate([each.entered for each in chunks.values()])
        for index, (crossings, cells) in layout.cells_by_chunk(entered).items():
            rim, rim_labels, _ = chunks.pop(index)
            labels = rim_labels[rim.searchsorted(cells)]
            self.entries[index] = Entries(crossings, cells, labels)
            onward = labels >= counts[index]
            first = self.leaving[index].start - counts[index]
            self.down[crossings[onward]] = labels[onward] + first

    def beyond_seams(self, at_entries: ByLabel) -> ByLabel:
        """Return the value at the end of each path that leaves a chunk."""
        reached = np.empty(self.down.size, at_entries[0, 0].dtype)
        for index, entries in self.entries.items():
            reached[entries.crossings] = at_entries[index]
        last = np.arange(self.down.size, dtype=np.int32)
        forest.carry_up(self.down.copy(), last)
        return {index: reached[last[leaving]] for index, leaving in self.leaving.items()}

    def inflows(self, passing: Array) -> dict[Index, tuple[Index, Array, Array]]:
        """Accumulate the crossings' amounts in place. Return each chunk's entries and inflows."""
        forest.carry_down(self.down, passing, forest.NO_STORAGE)
        return {i: (i, to.cells, passing[to.crossings]) for i, to in self.entries.items()}
