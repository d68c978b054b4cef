"""Traverse a forest in which each node (a cell, a crossing or a puddle) drains to one other.

`down` is (nodes,) uint32, and holds each node's receiver. The end of a path points at itself.
Indices are unsigned, which spares numba's test for negative ones.
"""

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import inlined, kernel

NO_STORAGE = np.empty(0)


@inlined
def label_by_ends(down: Array, labels: Array) -> None:
    """Give each node the label of its path's end, and point it at that end."""
    # Pointer jumping, backwards and then forwards, reaches nearly every end without a branch.
    for node in range(down.size - 1, -1, -1):
        down[np.uint32(node)] = down[down[down[np.uint32(node)]]]
    for node in range(down.size):
        end = down[down[node]]
        while down[end] != end:
            down[end] = down[down[end]]
            end = down[end]
        down[node], labels[node] = end, labels[end]


@kernel
def carry_up(down: Array, labels: Array) -> None:
    """Call `label_by_ends` from Python. `labels` is (nodes,) int32."""
    label_by_ends(down, labels)


def carry_down(down: Array, amounts: Array, storage: Array) -> None:
    """Accumulate `amounts`, (nodes,) float64, downstream and in place.

    `storage` holds what each node keeps back, or is NO_STORAGE.
    """
    _carry_down(down, amounts, storage, np.zeros(down.size, np.uint32))


@kernel
def _carry_down(down: Array, amounts: Array, storage: Array, donors: Array) -> None:
    passed_on = np.uint32(0xFFFFFFFF)
    # An end is its own donor, and so waits for ever.
    for below in down:
        donors[below] += 1
    for first in range(down.size):
        node = np.uint32(first)
        while donors[node] == 0:
            donors[node], below = passed_on, down[node]
            amounts[below] += (
                max(amounts[node] - storage[node], 0.0) if storage.size else amounts[node]
            )
            donors[below] -= 1
            node = below


def point_down(sinks: Array, jumps: Array) -> Array:
    """Return `down` for flattened uint8 D8 codes. `jumps`, (256,) int64, has each code's step."""
    down = np.empty(sinks.size, np.uint32)
    _point_down(sinks, jumps, down)
    return down


@kernel
def _point_down(sinks: Array, jumps: Array, down: Array) -> None:
    for cell in range(sinks.size):
        down[cell] = cell + jumps[sinks[cell]]


def look_up(labels: Array, first: Array, further: Array) -> Array:
    """Return the values of int32 labels, from `first` and `further` as one table."""
    values = np.empty(labels.shape, first.dtype)
    _look_up(labels.ravel(), first, further, values.ravel())
    return values


@kernel
def _look_up(labels: Array, first: Array, further: Array, values: Array) -> None:
    for at in range(labels.size):
        label = np.uint32(labels[at])
        values[at] = first[label] if label < first.size else further[label - first.size]


@kernel
def add_by_label(labels: Array, amounts: Array, sums: Array) -> None:
    """Add `amounts`, (n,) float64, to `sums[labels]`. Unlike NumPy's, this frees the GIL."""
    for at in range(labels.size):
        sums[np.uint32(labels[at])] += amounts[at]


def upstream_first(down: Array) -> Array:
    """Return the nodes in topological order, upstream first."""
    above = np.ones(down.size)
    carry_down(down, above, NO_STORAGE)
    return np.argsort(above)
