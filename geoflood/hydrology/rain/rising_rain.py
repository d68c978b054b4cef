"""Let an even rain rise, and follow how the hollows fill.

After Arge, Revsbaek and Zeh (2010), "I/O-efficient computation of water flow across a terrain".
Each hollow that is filling has a volume and a rate, which is the area that drains to it. So the
rain at which it is full is known. Then its rate goes to the hollow beyond its pass, or to its
parent if that side is full too.
"""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.hydrology.rain.curves import Curves, order_by_node
from geoflood.hydrology.rain.hollow_tree import Tree
from geoflood.kernels.heap import pop, push
from geoflood.kernels.jit import ZERO, kernel
from geoflood.kernels.union_find import find_root


class Inflows(NamedTuple):
    """Areas that drain to pits, each from some rain on."""

    rains: Array  # float64
    pits: Array  # int32
    areas: Array  # float64, above 0


class _Nodes(NamedTuple):
    """The state of the nodes. All arrays are (nodes,)."""

    receivers: Array  # int32: itself, until it is full
    since: Array  # float64, as are the next three: the rain at its last break point
    volumes: Array  # at that rain
    rates: Array
    full_at: Array
    full_at_bits: Array  # int64: rains from 0 up are in the order of their bits, for the heap


class _Points(NamedTuple):
    nodes: Array  # int32
    volumes: Array  # float64, as are the next two
    rains: Array
    rates: Array


def rain_curves(tree: Tree, rooms: Array, puddles: Array, inflows: Inflows) -> Curves:
    """Return for each node the rain against its volume. One that gets no water has no points.

    `rooms` has each node's capacity. That and the volumes are without those of its children.
    `puddles` has each pit's puddle. They take turns, which keeps the heap small.
    """
    count, order = tree.parents.size, np.argsort(inflows.rains, kind="stable")
    order = order[order_by_node(puddles[inflows.pits[order]])]
    in_turn = Inflows(*(column[order] for column in inflows))
    stops = np.flatnonzero(np.diff(puddles[in_turn.pits], append=-1)) + 1

    most, full_at = count + order.size, np.zeros(count)
    receivers, (since, volumes, rates) = np.arange(count, dtype=np.int32), np.zeros((3, count))
    nodes = _Nodes(receivers, since, volumes, rates, full_at, full_at.view(np.int64))
    points = _Points(np.empty(most, np.int32), *np.empty((3, most)))
    found = _rise(tree, rooms, in_turn, stops, nodes, points, np.empty((most, 3), np.int64))
    order = order_by_node(points.nodes[:found])
    owners, volumes, rains, rates = (column[order] for column in points)
    return Curves.of(count, owners, volumes, rains, 1 / rates)


@kernel
def _rise(
    tree: Tree,
    rooms: Array,
    inflows: Inflows,
    stops: Array,
    nodes: _Nodes,
    points: _Points,
    due: Array,
) -> int:
    """Write a break point for each change of a node's rate, and return their number.

    `stops` has the end of each puddle's inflows.
    """
    receivers, since, volumes, rates, full_at, full_at_bits = nodes
    pits = tree.parents.size - len(tree.children)
    queued, arrived, found = ZERO, 0, 0
    for stop in stops:
        rain = 0.0
        while queued or arrived < stop:
            if arrived < stop and (not queued or inflows.rains[arrived] <= full_at[due[0, 2]]):
                rain = max(rain, inflows.rains[arrived])
                node, rate = inflows.pits[arrived], inflows.areas[arrived]
                arrived += 1
            else:
                full, queued = pop(due, queued), queued - 1
                if receivers[full] != full:  # it was queued again, for less rain
                    continue
                parent = tree.parents[full]
                merger = parent - pits
                other = 1 if tree.children[merger, 0] == full else 0
                sibling = tree.children[merger, other]
                both_full = receivers[sibling] != sibling
                node = receivers[full] = parent if both_full else tree.sides[merger, other]
                rain, rate = max(rain, full_at[full]), rates[full]

            node = find_root(receivers, node)
            volumes[node] += rates[node] * (rain - since[node])
            since[node], rates[node] = rain, rates[node] + rate
            points.nodes[found], points.volumes[found] = node, volumes[node]
            points.rains[found], points.rates[found] = rain, rates[node]
            found += 1
            if tree.parents[node] != node:  # what a whole puddle spills is among the inflows
                full_at[node] = rain + max(rooms[node] - volumes[node], 0.0) / rates[node]
                queued = push(due, queued, full_at_bits[node], node, node)
    return found
