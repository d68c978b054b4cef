"""Piecewise linear curves, one for each node of a tree of hollows."""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import inlined, kernel


class Curves(NamedTuple):
    """The break points of all curves, by node and then by x. A curve is 0 before its first."""

    spans: Array  # (nodes, 2) int32: each node's first point, and the one after its last
    xs: Array  # (points,) float64, as are the next two
    ys: Array
    slopes: Array  # from each point on

    @classmethod
    def of(cls, count: int, nodes: Array, *points: Array) -> "Curves":
        """Return the curves of `count` nodes, from sorted points and the node of each."""
        spans = np.zeros((count, 2), np.int32)  # most pages stay untouched
        starts = np.flatnonzero(np.diff(nodes, prepend=-1))
        spans[nodes[starts]] = np.column_stack((starts, np.append(starts, nodes.size)[1:]))
        return cls(spans, *points)


@inlined
def value_at(curves: Curves, node: int, x: float) -> float:
    """Return the value of a node's curve."""
    first = low = np.int64(curves.spans[node, 0])
    high = np.int64(curves.spans[node, 1])
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if curves.xs[middle] <= x else (low, middle)
    if low == first:
        return 0.0
    value: float = curves.ys[low - 1] + curves.slopes[low - 1] * (x - curves.xs[low - 1])
    return value


def order_by_node(nodes: Array) -> Array:
    """Return the stable order of int32 nodes. NumPy's vectorised sort is faster than its stable."""
    keys = nodes.astype(np.int64) << 32 | np.arange(nodes.size)
    keys.sort()
    keys &= 0xFFFFFFFF
    return keys


class Patches(NamedTuple):
    """Level patches of ground in the nodes' stage zones: cells, or groups of them."""

    nodes: Array  # int32
    heights: Array  # float
    areas: Array  # float64

    def in_order(self) -> "Patches":
        """Return them sorted by node, and then by height."""
        order = np.argsort(self.heights)
        order = order[order_by_node(self.nodes[order])]
        return Patches(self.nodes[order], self.heights[order].astype(np.float64), self.areas[order])


def stage_curves(patches: Patches, count: int) -> Curves:
    """Return the volume over each node's patches against the water level."""
    nodes, heights, areas = patches.in_order()
    volumes = np.empty(nodes.size)
    _accumulate(nodes, heights, areas, volumes)
    return Curves.of(count, nodes, heights, volumes, areas)


@kernel
def _accumulate(nodes: Array, heights: Array, areas: Array, volumes: Array) -> None:
    """Set the volume at each height, and replace each area by the sum of those up to it."""
    for at in range(nodes.size):
        if at and nodes[at] == nodes[at - 1]:
            volumes[at] = volumes[at - 1] + areas[at - 1] * (heights[at] - heights[at - 1])
            areas[at] += areas[at - 1]
        else:
            volumes[at] = 0


def simplified(patches: Patches, below: Array, tolerance: float) -> Patches:
    """Merge patches, so that no volume changes by more than the share `tolerance`.

    `below`, (nodes,) float64, is a volume that each node holds besides. A group of patches becomes
    one at their mean height. That is exact below and above them, and in between it is off by at
    most a quarter of their area times their range of heights.
    """
    merged = patches.in_order()
    count = _merge(merged, below, tolerance)
    return Patches(*(column[:count].copy() for column in merged))


@kernel
def _merge(patches: Patches, below: Array, tolerance: float) -> int:
    """Merge sorted patches in place, and return how many are left."""
    nodes, heights, areas = patches
    count, last_node = 0, -1
    last_height = volume = covered = lowest = allowed = 0.0
    for at in range(nodes.size):
        node, height, area = nodes[at], heights[at], areas[at]
        if node != last_node:
            volume, covered = below[node], 0.0
        volume += covered * (height - last_height)
        covered += area
        if node == last_node and (areas[count - 1] + area) * (height - lowest) <= 4 * allowed:
            areas[count - 1] += area
            heights[count - 1] += (height - heights[count - 1]) * area / areas[count - 1]
        else:
            nodes[count], heights[count], areas[count] = node, height, area
            count, lowest, allowed = count + 1, height, tolerance * volume
        last_node, last_height = node, height
    return count
