"""Kernels that find the passes between the hollows of a puddle.

`labels` is (rows, columns) int32, and leads to each cell's pit. `hollow_of_label` has the number of
that pit's hollow, or DRY if it is not wanted. `heights` and `filled` are (rows, columns) float.
"""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import inlined, kernel, plain_array
from geoflood.kernels.labelling import LabelledRuns
from geoflood.kernels.positions import CellPositions
from geoflood.kernels.union_find import find_root, unite

DRY = -1
# Passes sort by the first three fields. The second and third are ranks in reading order.
PASS = np.dtype(
    [("height", np.float64), ("earlier", np.int64), ("later", np.int64)]
    + [(side, np.int32) for side in ("one", "other")]
)
_REMEMBERED = 2**14


class WetCells(NamedTuple):
    """The cells of the wanted puddles in one chunk."""

    runs: LabelledRuns
    hollow_of_label: Array  # (labels,) int32
    labels: Array
    heights: Array
    filled: Array

    @classmethod
    def of(cls, runs: Array, hollow_of_label: Array, labels: Array, *surfaces: Array) -> "WetCells":
        """Select them from (3, runs) with the runs of all puddles."""
        wet = LabelledRuns(*runs)
        wanted = wet.chosen(hollow_of_label[labels.take(wet.starts)] != DRY)
        return cls(wanted, hollow_of_label, *map(plain_array, (labels, *surfaces)))

    @property
    def size(self) -> int:
        """Their number."""
        return int((self.runs.stops - self.runs.starts).sum())


@inlined
def place_of(wet: WetCells, run: int) -> tuple[int, int, int]:
    """Return a run's row, its first column, and the column after its last."""
    row, first = divmod(np.int64(wet.runs.starts[run]), wet.labels.shape[1])
    return row, first, first + wet.runs.stops[run] - wet.runs.starts[run]


def find_passes(wet: WetCells, at: CellPositions, onward: Array) -> Array:
    """Return (n,) PASS records that include the lowest pass between each two hollows.

    `onward`, (2 or 4, 2) int64, has the steps to the neighbours that come later in reading order.
    Two hollows meet along many cells, so a small hash table remembers their first pass so far.
    """
    passes = np.empty(wet.size * len(onward), PASS)  # most pages stay untouched
    count = _find(wet, at, onward, passes, np.zeros(_REMEMBERED, np.int64))
    return passes[:count].copy()


@kernel
def _find(wet: WetCells, at: CellPositions, onward: Array, passes: Array, remembered: Array) -> int:
    runs, hollow_of_label, labels, heights, filled = wet
    (rows, columns), count = labels.shape, 0
    for run in range(runs.starts.size):
        row, first, stop = place_of(wet, run)
        for column in range(first, stop):
            label = labels[row, column]
            for step in range(len(onward)):
                y, x = row + onward[step, 0], column + onward[step, 1]
                if not (0 <= y < rows and 0 <= x < columns) or labels[y, x] == label:
                    continue
                here, there = hollow_of_label[label], hollow_of_label[labels[y, x]]
                if here == there or not heights[y, x] < filled[y, x]:
                    continue
                one, other = min(here, there), max(here, there)
                height = np.float64(max(heights[row, column], heights[y, x]))
                rank = height, at.rows[row] + at.columns[column], at.rows[y] + at.columns[x]
                slot = (one * 40503 + other) % _REMEMBERED
                known = passes[remembered[slot]]
                if not count or known["one"] != one or known["other"] != other:
                    remembered[slot], known = count, passes[count]
                    count += 1
                elif rank > (known["height"], known["earlier"], known["later"]):
                    continue
                known["height"], known["earlier"], known["later"] = rank
                known["one"], known["other"] = one, other
    return count


def joining(count: int, ones: Array, others: Array) -> Array:
    """Return which pairs, taken in order, join two separate sets (Kruskal's algorithm)."""
    joins = np.empty(ones.size, np.bool_)
    _join(np.arange(count), ones, others, joins)
    return joins


@kernel
def _join(parents: Array, ones: Array, others: Array, joins: Array) -> None:
    for pair in range(ones.size):
        joins[pair] = find_root(parents, ones[pair]) != find_root(parents, others[pair])
        unite(parents, ones[pair], others[pair])
