"""The tree in which hollows merge, and the distribution of water in it.

This is the depression hierarchy of Barnes, Callaghan and Wickert (2020), "Computing water flow
through complex landscapes, part 2", and their fill-spill-merge (2021, part 3). The first nodes are
the pits' hollows. Each further node is a merger of two, so parents come after their children.
The tree may be one long chain: nothing here recurses, or follows an overflow from hollow to hollow.
"""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import inlined, kernel
from geoflood.kernels.union_find import find_root


class Tree(NamedTuple):
    """A depression hierarchy. All arrays are int32."""

    parents: Array  # (nodes,): a root's is itself
    children: Array  # (mergers, 2)
    sides: Array  # (mergers, 2): the pit on each child's side of the pass
    starts: Array  # (nodes,): with the pits lined up so that each node's are together, its first
    sizes: Array  # (nodes,): how many pits it has


def merge_hollows(pits: int, sides: Array) -> Tree:
    """Build the tree from the passes that join hollows, lowest first."""
    nodes = pits + len(sides)
    parents, (starts, sizes) = np.arange(nodes, dtype=np.int32), np.ones((2, nodes), np.int32)
    tree = Tree(parents, np.empty_like(sides), sides, starts, sizes)
    _merge(tree, parents.copy())
    return tree


@kernel
def _merge(tree: Tree, tops: Array) -> None:
    parents, children, sides, starts, sizes = tree
    pits, nodes = parents.size - len(sides), parents.size
    for node in range(pits, nodes):
        sizes[node] = 0
        for side in range(2):
            child = children[node - pits, side] = find_root(tops, sides[node - pits, side])
            parents[child] = tops[child] = node
            sizes[node] += sizes[child]

    lined_up = 0
    for node in range(nodes - 1, -1, -1):
        if parents[node] == node:
            starts[node] = lined_up
            lined_up += sizes[node]
        if node >= pits:
            one, other = children[node - pits, 0], children[node - pits, 1]
            starts[one], starts[other] = starts[node], starts[node] + sizes[one]


@kernel
def add_children(tree: Tree, rises: Array, areas: Array, volumes: Array) -> None:
    """Turn each node's own `areas` and `volumes` into totals with its children, in place.

    All are (nodes,) float64. `rises` has the height from each node's pass up to its parent's.
    """
    pits = tree.parents.size - len(tree.children)
    for node in range(pits, tree.parents.size):
        one, other = tree.children[node - pits, 0], tree.children[node - pits, 1]
        covered = areas[one] + areas[other]
        volumes[node] = volumes[one] + volumes[other] + (volumes[node] + covered * rises[node])
        areas[node] += covered


def spill_and_merge(tree: Tree, capacities: Array, inflows: Array) -> tuple[Array, Array, Array]:
    """Return each pit's pond, as the node whose water surface covers it, and each pond's volume.

    `capacities` is (nodes,) and `inflows` (pits,) float64. From the roots down, a node that cannot
    fill both children stays divided, and what one cannot hold is added to a pit of the other.
    That excess is returned too, as (mergers, 2) for the side that gets it.
    """
    pits, nodes = inflows.size, tree.parents.size
    sums = np.empty(2 * pits)  # a segment tree, which loses no digits to differences
    sums[pits + tree.starts[:pits]] = inflows
    ponds, water = np.arange(nodes, dtype=np.int32), np.zeros(nodes)
    excesses = np.zeros(tree.sides.shape)
    _divide(tree, capacities, sums, ponds, water, excesses)
    return ponds[:pits].copy(), water, excesses


@kernel
def _divide(
    tree: Tree, capacities: Array, sums: Array, ponds: Array, water: Array, excesses: Array
) -> None:
    pits, nodes = sums.size // 2, ponds.size
    for at in range(pits - 1, 0, -1):
        sums[at] = sums[2 * at] + sums[2 * at + 1]
    for node in range(nodes - 1, -1, -1):
        if tree.parents[node] == node:
            water[node] = _sum(sums, pits + tree.starts[node], tree.sizes[node])
        if node < pits:
            continue
        children = tree.children[node - pits]
        if ponds[node] != node or water[node] >= capacities[children[0]] + capacities[children[1]]:
            ponds[children[0]] = ponds[children[1]] = ponds[node]
            continue
        for child in children:
            water[child] = _sum(sums, pits + tree.starts[child], tree.sizes[child])
        full = 1 if water[children[1]] > capacities[children[1]] else 0
        excess = water[children[full]] - capacities[children[full]]
        if excess > 0:
            water[children[full]] = capacities[children[full]]
            water[children[1 - full]] += excess
            excesses[node - pits, 1 - full] = excess
            at = pits + tree.starts[tree.sides[node - pits, 1 - full]]
            while at:
                sums[at] += excess
                at //= 2


@inlined
def _sum(sums: Array, start: int, size: int) -> float:
    total, stop = 0.0, start + size
    while start < stop:
        if start % 2:
            total += sums[start]
        if stop % 2:
            total += sums[stop - 1]
        start, stop = (start + 1) // 2, stop // 2
    return total
