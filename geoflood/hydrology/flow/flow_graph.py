"""The cells that wait for other chunks, as a sparse graph that drains as messages come.

`water` is (nodes,) float64. `pending`, (nodes,) int8, counts the donors that each node still waits
for, and is DONE once it has passed its water on. Halo nodes have no links: they collect what is
sent to other chunks.
"""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.hydrology.flow.links import RECEIVER_COUNTS, Links
from geoflood.kernels.jit import ZERO, inlined, kernel
from geoflood.kernels.messages import make_messages
from geoflood.kernels.prefetch import prefetch

DONE = -1


class Waiting(NamedTuple):
    """A graph of flow weights, in compressed rows."""

    cells: Array  # (nodes,) int32, rising: each node's cell
    in_halo: Array  # (nodes,) bool
    starts: Array
    """(nodes + 1,) uint32: node n has the links from `starts[n]` up to `starts[n + 1]`."""
    targets: Array  # (links,) uint32
    shares: Array  # (links,) float


def graph_of(links: Links, cells: Array, in_halo: Array) -> Waiting:
    """Return the graph of some cells, among which all their receivers must be."""
    receivers = links.receivers.take(cells)
    numbers = np.empty(links.receivers.size, np.uint32)
    numbers[cells] = np.arange(cells.size)
    starts = np.zeros(cells.size + 1, np.uint32)
    np.cumsum(RECEIVER_COUNTS.take(receivers), dtype=np.uint32, out=starts[1:])
    givers = cells[~in_halo].astype(np.uint32)
    weights = links.weights_of(givers)
    # With room for one more, as each link is written before it is known to count.
    targets, shares = np.empty(starts[-1] + 1, np.uint32), np.empty(starts[-1] + 1, weights.dtype)
    _copy_links(givers, weights, links.jumps, links.receivers.ravel(), numbers, targets, shares)
    return Waiting(cells, in_halo, starts, targets[:-1], shares[:-1])


@kernel
def _copy_links(
    cells: Array,
    weights: Array,
    jumps: tuple[int, ...],
    receivers: Array,
    numbers: Array,
    targets: Array,
    shares: Array,
) -> None:
    links = 0
    for place, cell in enumerate(cells):
        pattern = receivers[cell]
        for direction in range(len(jumps)):
            targets[np.uint64(links)] = numbers[np.uint64(cell + jumps[direction])]
            shares[np.uint64(links)] = weights[direction, place]
            links += pattern >> direction & 1


@inlined
def _drain(graph: Waiting, pending: Array, water: Array, queue: Array, queued: int) -> int:
    """Drain the queued nodes, and each node that then gets ready. Return their number."""
    (_, _, starts, targets, shares), taken = graph, 0
    while taken < queued:
        node = queue[np.uint32(taken)]
        taken += 1
        pending[node] = DONE
        first, last = starts[node], starts[np.uint32(node + 1)]
        total = 0.0
        for link in range(first, last):
            total += shares[link]
        for link in range(first, last):
            target = targets[link]
            water[target] += water[node] * (shares[link] / total) if shares[link] > 0 else 0.0
            pending[target] = donors = pending[target] - 1
            queue[np.uint32(queued)] = target
            queued += donors == 0
            # Its turn comes soon, and its links have long left the cache.
            prefetch(targets, starts[target])
            prefetch(shares, starts[target])
    return queued


def drain_messages(waiting: Waiting, pending: Array, water: Array, messages: Array) -> Array:
    """Add each message's water and donors to its node, and finish what can be, in place.

    Returns a message for each halo node that was finished.
    """
    cells = waiting.cells
    nodes, queue = cells.searchsorted(messages["cell"]), np.empty(pending.size + 1, np.uint32)
    sent = queue[: _deliver(waiting, pending, water, messages, nodes, queue)]
    return make_messages(cells[sent], donors=-1, value=water[sent])


@kernel
def _deliver(
    graph: Waiting, pending: Array, water: Array, messages: Array, nodes: Array, queue: Array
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
    for taken in range(_drain(graph, pending, water, queue, queued)):
        queue[count] = queue[taken]
        count += graph.in_halo[queue[taken]]
    return count
