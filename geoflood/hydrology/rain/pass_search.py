"""Kernels that find the passes between the hollows of a puddle.

`hollows` is (rows, columns) int32: the number of each wet cell's hollow, and DRY elsewhere.
`heights` and `filled` are (rows, columns) float.
"""

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import kernel
from geoflood.kernels.positions import CellPositions
from geoflood.kernels.union_find import find_root, unite

DRY = -1
# Passes sort by the first three fields. The second and third are ranks in reading order.
PASS = np.dtype(
    [("height", np.float64), ("earlier", np.int64), ("later", np.int64)]
    + [(side, np.int32) for side in ("one", "other")]
)
_REMEMBERED = 2**14


@kernel
def wet_hollows(labels: Array, hollow_of_label: Array, heights: Array, filled: Array) -> Array:
    """Return `hollows`, from (rows, columns) int32 labels and their (labels,) int32 table."""
    hollows = np.empty(labels.shape, np.int32)
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            hollow = hollow_of_label[np.uint32(labels[row, column])]
            hollows[row, column] = hollow if heights[row, column] < filled[row, column] else DRY
    return hollows


def find_passes(hollows: Array, heights: Array, at: CellPositions, onward: Array) -> Array:
    """Return (n,) PASS records that include the lowest pass between each two hollows.

    `onward`, (2 or 4, 2) int64, has the steps to the neighbours that come later in reading order.
    Two hollows meet along many cells, so a small hash table remembers their first pass so far.
    """
    passes = np.empty(hollows.size * len(onward), PASS)  # most pages stay untouched
    count = _find(hollows, heights, at, onward, passes, np.zeros(_REMEMBERED, np.int64))
    return passes[:count].copy()


@kernel
def _find(
    hollows: Array,
    heights: Array,
    at: CellPositions,
    onward: Array,
    passes: Array,
    remembered: Array,
) -> int:
    (rows, columns), count = hollows.shape, 0
    for row in range(rows):
        for column in range(columns):
            here = hollows[row, column]
            if here == DRY:
                continue
            for step in range(len(onward)):
                y, x = row + onward[step, 0], column + onward[step, 1]
                there = hollows[y, x] if 0 <= y < rows and 0 <= x < columns else DRY
                one, other = min(here, there), max(here, there)
                if one == DRY or one == other:  # noqa: SIM109 (numba lacks `in` for these types)
                    continue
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
