"""Drain a chunk alone: sort its cells in topological order (Kahn 1962), then pass the water on.

Sorting reads two bytes a cell, which stay in the CPU cache. With the order known, the CPU can fetch
the heights and the water ahead.
"""

import numpy as np

from geoflood.array_types import Array
from geoflood.hydrology.flow.links import RECEIVER_COUNTS, Links
from geoflood.kernels.jit import kernel

_STRETCH = 512
# By pattern of receivers: their directions, followed by the others.
_DIRECTIONS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable")


def drain_chunk(links: Links, held: Array, water: Array) -> Array:
    """Pass `water` on, in place, from all cells but the `held` ones and those below them.

    The arrays are flattened, with the halo, which must be held. `held` is bool.
    Returns for each cell the donors that it still waits for, plus `held`.
    """
    receivers, pending = links.receivers.ravel(), held + np.int8(1)
    _count_donors(receivers, links.jumps, links.receivers.shape[1] + 1, pending)
    order = np.empty(pending.size + 1, np.uint32)
    jumps, targets = np.array(links.jumps, np.int32), np.empty(8 * _STRETCH, np.uint32)
    count = _sort(receivers, jumps.take(_DIRECTIONS, mode="clip"), pending, order, targets)
    links.pass_on(order[:count], water)
    return pending


@kernel
def _count_donors(receivers: Array, jumps: tuple[int, ...], margin: int, donors: Array) -> None:
    """Add to `donors`. Only the halo lies within `margin` of the arrays' ends."""
    patterns = receivers[margin:-margin]
    for direction, jump in enumerate(jumps):
        counts, bit = donors[margin + jump :], np.uint8(1 << direction)
        for cell in range(patterns.size):
            counts[cell] += patterns[cell] & bit != 0


@kernel
def _sort(receivers: Array, jumps: Array, pending: Array, order: Array, targets: Array) -> int:
    """List each cell after its donors, and return the count. Each also waits for the scan.

    `jumps` is (256, 8) int32, in the order of _DIRECTIONS. `targets` is a buffer.
    """
    index = np.uint64  # which spares numba's test for negative ones
    taken = listed = 0
    # A stretch at a time keeps cells that are near in the order near on the map.
    for start in range(0, pending.size, _STRETCH):
        for cell in range(start, min(start + _STRETCH, pending.size)):
            pending[index(cell)] = donors = np.int8(pending[index(cell)] - 1)
            order[index(listed)] = cell
            listed += donors == 0
        while taken < listed:
            links, stop = 0, min(listed, taken + _STRETCH)
            for place in range(taken, stop):
                donor = order[index(place)]
                pattern = receivers[donor]
                for link in range(8):  # all, since a branch would be mispredicted
                    targets[index(links + link)] = donor + jumps[pattern, link]
                links += RECEIVER_COUNTS[pattern]
            taken = stop
            for link in range(links):
                target = order[index(listed)] = targets[link]
                pending[target] = donors = np.int8(pending[target] - 1)
                listed += donors == 0
    return listed
