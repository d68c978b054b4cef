"""Accumulate along a chunk's weights in topological order (Kahn 1962).

The nodes are the cells of the chunk and of its halo. `water` is (nodes,) float64. `pending`,
(nodes,) int8, counts the donors that each node still waits for, and is DONE once it has passed its
water on. Halo nodes have no links: they collect what is sent to other chunks.
"""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import ZERO, inlined, kernel
from geoflood.kernels.messages import make_messages
from geoflood.kernels.prefetch import prefetch

DONE = -1
_STRETCH = 512


class FlowGraph(NamedTuple):
    """A sparse graph of flow weights, in compressed rows."""

    starts: Array
    """(nodes + 1,) uint32: node n has the links from `starts[n]` up to `starts[n + 1]`."""
    targets: Array  # (links,) uint32
    shares: Array  # (links,) float


class Waiting(NamedTuple):
    """The graph of the nodes that wait for water from other chunks."""

    cells: Array  # (nodes,) int32, rising: each node's cell
    in_halo: Array  # (nodes,) bool
    starts: Array
    targets: Array
    shares: Array


def inspect(weights: Array) -> tuple[Array, int, int]:
    """Return each cell's greatest weight (NaN if any is), and the positive and negative counts."""
    most = np.zeros(weights.shape[1:], weights.dtype)
    return most, *_inspect(weights, most)


@kernel
def _inspect(weights: Array, most: Array) -> tuple[int, int]:
    positive = negative = 0
    for row in range(len(most)):
        for direction in range(len(weights)):
            for column in range(most.shape[1]):
                share, before = weights[direction, row, column], most[row, column]
                most[row, column] = share if (share > before) | np.isnan(share) else before
                positive += share > 0
                negative += share < 0
    return positive, negative


def link_cells(weights: Array, offsets: Array, most_links: int) -> tuple[FlowGraph, Array]:
    """Return the graph of the positive `weights`, (directions, rows, columns), and `pending`."""
    directions, rows, columns = weights.shape
    pending = np.zeros((rows + 2, columns + 2), np.int8)
    graph = FlowGraph(
        np.empty(pending.size + 1, np.uint32),
        np.empty(most_links + 1, np.uint32),
        np.empty(most_links + 1, weights.dtype),
    )
    jumps = tuple((offsets @ (columns + 2, 1)).tolist())  # so that the loop over them unrolls
    _link(
        weights, offsets, jumps, graph, pending, np.zeros((directions, columns + 2), weights.dtype)
    )
    return graph, pending.ravel()


@kernel
def _link(
    weights: Array,
    offsets: Array,
    jumps: tuple[int, ...],
    graph: FlowGraph,
    pending: Array,
    of_row: Array,
) -> None:
    """`of_row` buffers a row's weights, since the bands of `weights` collide in the CPU cache."""
    starts, targets, shares = graph
    _, rows, columns = weights.shape
    links = 0
    for node in range(columns + 2):
        starts[node] = links
    for row in range(rows):
        for direction in range(len(jumps)):
            receivers = pending[row + 1 + offsets[direction, 0]][1 + offsets[direction, 1] :]
            for column in range(columns):
                of_row[direction, column + 1] = share = weights[direction, row, column]
                receivers[column] += share > 0
        for column in range(columns + 2):
            node = (row + 1) * (columns + 2) + column
            starts[np.uint32(node)] = links
            for direction in range(len(jumps)):
                # Written before it is known to count, to spare a branch.
                targets[np.uint32(links)] = node + jumps[direction]
                shares[np.uint32(links)] = share = of_row[direction, column]
                links += share > 0
    for node in range((rows + 1) * (columns + 2), starts.size):
        starts[node] = links


@inlined
def _drain(
    graph: FlowGraph, pending: Array, water: Array, queue: Array, queued: int, limit: int
) -> int:
    """Drain the queued nodes, and each node below `limit` that gets ready. Return their number."""
    (starts, targets, shares), taken = graph, 0
    while taken < queued:
        node = queue[np.uint32(taken)]
        taken += 1
        pending[node] = DONE
        first, last = starts[node], starts[np.uint32(node + 1)]
        total = 0.0
        for link in range(first, last):
            total += shares[link]
        portion = water[node] / total
        for link in range(first, last):
            target = targets[link]
            water[target] += portion * shares[link]
            pending[target] = donors = pending[target] - 1
            queue[np.uint32(queued)] = target
            queued += (donors == 0) & (target < limit)
            # Its turn comes soon, and its links have long left the cache.
            prefetch(targets, starts[target])
            prefetch(shares, starts[target])
    return queued


def drain_sources(graph: FlowGraph, pending: Array, water: Array) -> None:
    """Drain, in place, every node that waits for nothing outside the graph."""
    _drain_sources(graph, pending, water, np.empty(pending.size + 1, np.uint32))


@kernel
def _drain_sources(graph: FlowGraph, pending: Array, water: Array, queue: Array) -> None:
    # A stretch at a time stays in the cache, and still queues enough to hide memory's latency.
    for start in range(0, pending.size, _STRETCH):
        limit, queued = min(start + _STRETCH, pending.size), ZERO
        for node in range(start, limit):
            queue[queued] = node
            queued += pending[node] == 0
        _drain(graph, pending, water, queue, queued, limit)


def keep_nodes(graph: FlowGraph, kept: Array) -> FlowGraph:
    """Return the graph of the `kept` nodes, renumbered. All their receivers must be kept too."""
    numbers, starts = np.empty(graph.starts.size, np.uint32), np.zeros(kept.size + 1, np.uint32)
    numbers[kept] = np.arange(kept.size)
    np.cumsum(graph.starts[kept + 1] - graph.starts[kept], out=starts[1:])
    smaller = FlowGraph(starts, *(np.empty(starts[-1], each.dtype) for each in graph[1:]))
    _copy_links(graph, kept, numbers, smaller)
    return smaller


@kernel
def _copy_links(graph: FlowGraph, kept: Array, numbers: Array, smaller: FlowGraph) -> None:
    links = 0
    for node in kept:
        for link in range(graph.starts[node], graph.starts[node + 1]):
            smaller.targets[links] = numbers[graph.targets[link]]
            smaller.shares[links] = graph.shares[link]
            links += 1


def drain_messages(waiting: Waiting, pending: Array, water: Array, messages: Array) -> Array:
    """Add each message's water and donors to its node, and finish what can be, in place.

    Returns a message for each halo node that was finished.
    """
    cells, in_halo, *links = waiting
    nodes, queue = cells.searchsorted(messages["cell"]), np.empty(pending.size + 1, np.uint32)
    sent = queue[: _deliver(FlowGraph(*links), in_halo, pending, water, messages, nodes, queue)]
    return make_messages(cells[sent], donors=-1, value=water[sent])


@kernel
def _deliver(
    graph: FlowGraph,
    in_halo: Array,
    pending: Array,
    water: Array,
    messages: Array,
    nodes: Array,
    queue: Array,
) -> int:
    """Move the finished halo nodes to the front of `queue`, and return their number."""
    for number, node in enumerate(nodes):
        water[node] += messages[number]["value"]
        pending[node] += messages[number]["donors"]
    queued = ZERO
    for node in nodes:
        if pending[node] == 0:
            queue[queued], pending[node] = node, DONE  # once, though it may have several messages
            queued += 1
    count = 0
    for taken in range(_drain(graph, pending, water, queue, queued, pending.size)):
        queue[count] = queue[taken]
        count += in_halo[queue[taken]]
    return count
