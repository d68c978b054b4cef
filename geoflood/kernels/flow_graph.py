"""Pass water down a chunk's weights, each cell once, when its last donor has given (Kahn 1962).

The nodes are the cells of the chunk and of its halo. `water` is (nodes,) float64. `pending`,
(nodes,) int8, counts the donors that each still waits for, and is DONE once it has given. Halo
nodes give to nobody: they collect what is posted to other chunks.
"""

from typing import NamedTuple

import numpy as np

from geoflood.grid import Array
from geoflood.kernels.jit import ZERO, inlined, kernel
from geoflood.kernels.messages import MESSAGE

DONE = -1
_STRETCH = 4096


class FlowGraph(NamedTuple):
    starts: Array
    """(nodes + 1,) uint32: node n has the links from `starts[n]` up to `starts[n + 1]`."""
    targets: Array  # (links,) uint32
    shares: Array  # (links,) float


class Waiting(NamedTuple):
    """The nodes that are left once a chunk has drained what it can alone."""

    cells: Array  # (nodes,) int32, rising: each node's cell
    in_halo: Array  # (nodes,) bool
    starts: Array
    targets: Array
    shares: Array


def link_cells(weights: Array, offsets: Array) -> tuple[FlowGraph, Array]:
    """The graph of the positive `weights`, (directions, rows, columns) float, and `pending`."""
    _, rows, columns = weights.shape
    links = int(np.count_nonzero(weights > 0))
    starts = np.empty((rows + 2) * (columns + 2) + 1, np.uint32)
    targets, shares = np.empty(links + 1, np.uint32), np.empty(links + 1, weights.dtype)
    pending = np.zeros((rows + 2, columns + 2), np.int8)
    graph, of_row = (
        FlowGraph(starts, targets, shares),
        np.zeros((len(offsets), columns + 2), shares.dtype),
    )
    _link(weights, offsets, offsets @ (columns + 2, 1), graph, pending, of_row)
    return graph, pending.ravel()


@kernel
def _link(
    weights: Array, offsets: Array, jumps: Array, graph: FlowGraph, pending: Array, of_row: Array
) -> None:
    """`of_row` takes a row's weights, with its halo. In `weights` they share one cache set."""
    starts, targets, shares = graph
    directions, rows, columns = weights.shape
    node = links = 0
    for row in range(-1, rows + 1):
        in_halo = row < 0 or row == rows
        for direction in range(0 if in_halo else directions):
            receivers = pending[row + 1 + offsets[direction, 0]][1 + offsets[direction, 1] :]
            for column in range(columns):
                of_row[direction, column + 1] = share = weights[direction, row, column]
                receivers[column] += share > 0
        for column in range(columns + 2):
            starts[np.uint32(node)] = links
            for direction in range(0 if in_halo else directions):
                # Written before it is known to count, to spare a branch.
                targets[np.uint32(links)] = node + jumps[direction]
                shares[np.uint32(links)] = share = of_row[direction, column]
                links += share > 0
            node += 1
    starts[node] = links


@inlined
def _drain(
    graph: FlowGraph | Waiting, pending: Array, water: Array, queue: Array, queued: int, limit: int
) -> int:
    """Let the queued nodes give, and all below `limit` that then can. Returns how many gave."""
    starts, targets, shares, taken = graph.starts, graph.targets, graph.shares, 0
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
            pending[target] -= 1
            queue[np.uint32(queued)] = target
            queued += (pending[target] == 0) & (target < limit)
    return queued


@kernel
def drain_sources(graph: FlowGraph, pending: Array, water: Array) -> None:
    """Finish, in place, every node that waits for nothing outside the graph."""
    queue = np.empty(pending.size + 1, np.uint32)
    # A stretch at a time stays in the cache, and still queues enough to hide memory's latency.
    for start in range(0, pending.size, _STRETCH):
        limit, queued = min(start + _STRETCH, pending.size), ZERO
        for node in range(start, limit):
            queue[queued] = node
            queued += pending[node] == 0
        _drain(graph, pending, water, queue, queued, limit)


@kernel
def keep_nodes(graph: FlowGraph, kept: Array) -> tuple[Array, Array, Array]:
    """The graph of the `kept` nodes, renumbered. All that they give to must be kept too."""
    starts, targets, shares = graph
    numbers = np.empty(starts.size, np.uint32)
    new_starts = np.empty(kept.size + 1, np.uint32)
    new_starts[0] = 0
    for number, node in enumerate(kept):
        numbers[node] = number
        new_starts[number + 1] = new_starts[number] + starts[node + 1] - starts[node]
    new_targets = np.empty(new_starts[-1], np.uint32)
    new_shares = np.empty(new_starts[-1], shares.dtype)
    links = 0
    for node in kept:
        for link in range(starts[node], starts[node + 1]):
            new_targets[links], new_shares[links] = numbers[targets[link]], shares[link]
            links += 1
    return new_starts, new_targets, new_shares


@kernel
def drain_messages(
    graph: Waiting, pending: Array, water: Array, messages: Array, nodes: Array
) -> Array:
    """Add each message's water and donors to its node, and finish what can be, in place.

    `nodes` is (messages,) int64. Returns a message for each halo node that was finished.
    """
    for number, node in enumerate(nodes):
        water[node] += messages[number]["value"]
        pending[node] += messages[number]["donors"]
    queue, queued = np.empty(pending.size + 1, np.uint32), ZERO
    for node in nodes:
        if pending[node] == 0:
            queue[queued], pending[node] = node, DONE  # once, though it may have several messages
            queued += 1
    finished = queue[: _drain(graph, pending, water, queue, queued, pending.size)]
    count = 0
    for node in finished:
        finished[count] = node
        count += graph.in_halo[node]
    sent = np.empty(count, MESSAGE)
    for number in range(count):
        message, node = sent[number], finished[number]
        message["cell"], message["donors"], message["value"] = graph.cells[node], -1, water[node]
    return sent
