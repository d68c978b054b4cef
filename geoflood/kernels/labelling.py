"""Connected-component labelling of equal cells, by runs along the rows."""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import ZERO, kernel
from geoflood.kernels.union_find import number_sets, unite


class LabelledRuns(NamedTuple):
    """A chunk's labels in little space: its runs of equal cells, in order. All are int32."""

    starts: Array  # each run's first cell, as a flat index
    stops: Array  # and the one after its last
    labels: Array  # from 1

    @property
    def regions(self) -> int:
        """The number of labels."""
        return int(self.labels.max(initial=0))

    def at(self, cells: Array) -> Array:
        """Return the labels of some cells, or 0."""
        runs = self.stops.searchsorted(cells.astype(np.int32), "right")
        starts = np.append(self.starts, np.iinfo(np.int32).max)
        labels: Array = np.append(self.labels, np.int32(0))[runs] * (starts[runs] <= cells)
        return labels

    def one_cell_each(self) -> Array:
        """Return a cell for each label from 1."""
        cells = np.empty(self.regions, np.int32)
        cells[self.labels - 1] = self.starts
        return cells

    def chosen(self, mask: Array) -> "LabelledRuns":
        """Return the runs for which the mask is true."""
        return LabelledRuns(*(column.compress(mask) for column in self))

    def painted(self, shape: tuple[int, ...]) -> Array:
        """Return the label of every cell, or 0."""
        cells = np.zeros(shape, np.int32)
        _paint(self, cells.ravel())
        return cells

    def covered(self, shape: tuple[int, ...]) -> Array:
        """Return whether each cell has a label."""
        cells = np.zeros(shape, np.bool_)
        _paint(self, cells.ravel())
        return cells


def label_regions(values: Array, connectivity: int) -> tuple[Array, int]:
    """Return int32 labels from 1, and their count. Cells of `values` that are 0 stay 0."""
    runs = label_runs(values, connectivity)
    return runs.painted(values.shape), runs.regions


def label_runs(values: Array, connectivity: int) -> LabelledRuns:
    """Label the cells that are not 0. `values` is (rows, columns), bool or int32."""
    starts, stops, own = cut_into_runs(values)
    parents = np.arange(starts.size + 1, dtype=np.int32)
    _join(starts, stops, own.astype(np.int32), values.shape[1], int(connectivity == 8), parents)
    return LabelledRuns(starts, stops, parents[1:])


def cut_into_runs(values: Array) -> tuple[Array, Array, Array]:
    """Return the starts, stops and values of the runs that are not 0. None passes a row's end."""
    is_start = np.ones(values.size + 1, np.bool_)
    np.not_equal(values[:, 1:], values[:, :-1], out=is_start[:-1].reshape(values.shape)[:, 1:])
    bounds = np.flatnonzero(is_start).astype(np.int32)
    own = values.take(bounds[:-1])
    kept = np.flatnonzero(own != 0)
    return bounds.take(kept), bounds[1:].take(kept), own.take(kept)


@kernel
def _join(
    starts: Array, stops: Array, values: Array, width: int, reach: int, parents: Array
) -> None:
    """Unite each run with equal ones above it. `parents` has the runs from 1, and gets labels."""
    row_start = first_above = ZERO
    for run in range(starts.size):
        while starts[run] >= row_start + width:
            row_start += width
        left = max(starts[run] - reach, row_start) - width
        right = min(stops[run] + reach, row_start + width) - width
        while stops[first_above] <= left:
            first_above += 1
        above = first_above
        while starts[above] < right:
            if values[above] == values[run]:
                unite(parents, np.int32(above + 1), np.int32(run + 1))
            above += 1
    number_sets(parents, parents.size)


@kernel
def _paint(runs: LabelledRuns, cells: Array) -> None:
    for run, label in enumerate(runs.labels):
        for cell in range(runs.starts[run], runs.stops[run]):
            cells[np.uint32(cell)] = label
