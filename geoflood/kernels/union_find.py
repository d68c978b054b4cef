"""Union-find on `parents`, (nodes,) integers. The lowest node of a set is its root."""

from typing import Any

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import inlined, kernel

Node = Any
"""An integer of the parents' own type."""


@inlined
def find_root(parents: Array, node: Node) -> Node:
    """Return the root of a node's set, halving the path on the way."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inlined
def unite(parents: Array, one: Node, other: Node) -> None:
    """Merge the sets of two nodes."""
    one, other = find_root(parents, one), find_root(parents, other)
    parents[max(one, other)] = min(one, other)


@inlined
def number_sets(parents: Array, count: int) -> int:
    """Replace the first `count` parents by set numbers from 0, and return how many sets exist."""
    sets = 0
    for node in range(count):
        if parents[node] == node:
            parents[node] = sets
            sets += 1
        else:
            parents[node] = parents[parents[node]]
    return sets


def connected_sets(count: int, ones: Array, others: Array) -> tuple[Array, int]:
    """Return each node's set, and the number of sets. `ones[i]` is joined to `others[i]`."""
    parents = np.arange(count)
    return parents, _connect(parents, ones, others)


@kernel
def _connect(parents: Array, ones: Array, others: Array) -> int:
    for pair in range(ones.size):
        unite(parents, ones[pair], others[pair])
    return number_sets(parents, parents.size)
