"""The flow weights of a list of cells, in proportion to drop ** exponent.

The arrays are as in `drops` and `links`. The cells come in any order, so their drops are first
gathered, a block at a time, and the arithmetic then vectorises across the block. In a block's flat
buffer, `direction * BLOCK + place` is a constant stride, which the compiler needs for that.
"""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.hydrology.flow.drops import GREATEST_DROP, LEAST_DROP
from geoflood.kernels.jit import inlined, kernel

BLOCK = 128


class Slopes(NamedTuple):
    """What the weights of a chunk depend on."""

    levels: Array  # the surface, flattened, with the sea's level for NaN if there is a sea
    width: int  # of the surface
    receivers: Array  # flattened
    factors: Array  # flattened
    exponent: float


def share_by_drop(slopes: Slopes, jumps: tuple[int, ...], cells: Array) -> Array:
    """Return the float32 weights, (directions, cells)."""
    weights, drops = np.empty((len(jumps), cells.size), np.float32), np.zeros(len(jumps) * BLOCK)
    _share(slopes, jumps, cells, drops, np.zeros(drops.size, np.int64), weights)
    return weights


@kernel
def _share(
    slopes: Slopes,
    jumps: tuple[int, ...],
    cells: Array,
    drops: Array,
    buffer: Array,
    weights: Array,
) -> None:
    for start in range(0, cells.size, BLOCK):
        block = cells[start : start + BLOCK]
        for place in range(block.size):
            buffer[place] = slopes.receivers[block[place]]
        if slopes.exponent < np.inf:  # or else each cell has one receiver
            _gather(slopes, jumps, block, drops)
        _as_fractions(jumps, block.size, buffer, drops)
        _raise(jumps, block.size, slopes.exponent, drops, buffer)
        for place in range(block.size):
            total = 0.0
            for direction in range(len(jumps)):
                total += drops[direction * BLOCK + place]
            scale = 1 / max(total, 1.0)
            for direction in range(len(jumps)):
                drops[direction * BLOCK + place] *= scale
        for direction in range(len(jumps)):
            for place in range(block.size):
                weights[direction, np.uint64(start + place)] = drops[direction * BLOCK + place]


@inlined
def _gather(slopes: Slopes, jumps: tuple[int, ...], cells: Array, drops: Array) -> None:
    """Set the corrected drops to all neighbours."""
    levels, width, _, factors, _ = slopes
    index = np.uint64  # which spares numba's test for negative ones
    for place in range(cells.size):
        cell = cells[place]
        level = np.float64(levels[cell])
        first_factor = np.int64(cell // np.uint32(width) - 1) * len(jumps)
        for direction in range(len(jumps)):
            drop = level - levels[index(cell + jumps[direction])]
            drops[direction * BLOCK + place] = drop * factors[index(first_factor + direction)]


@inlined
def _as_fractions(jumps: tuple[int, ...], count: int, patterns: Array, drops: Array) -> None:
    """Divide the drops to receivers by their largest, and set the others to 0.

    The powers of such fractions neither overflow nor all vanish.
    """
    for place in range(count):
        pattern, most = patterns[place], 0.0
        for direction in range(len(jumps)):
            drop = drops[direction * BLOCK + place]
            drop = min(drop if drop > LEAST_DROP else LEAST_DROP, GREATEST_DROP)
            drop = 1.0 if pattern == 1 << direction else drop  # a lone receiver may be level
            drops[direction * BLOCK + place] = drop = drop if pattern & 1 << direction else 0.0
            most = max(most, drop)
        for direction in range(len(jumps)):
            drops[direction * BLOCK + place] /= most if most > 0 else 1.0


@inlined
def _raise(
    jumps: tuple[int, ...], count: int, exponent: float, fractions: Array, listed: Array
) -> None:
    """Raise the fractions to a power."""
    if exponent == 2:
        for direction in range(len(jumps)):
            for place in range(count):
                fractions[direction * BLOCK + place] **= 2
    elif exponent != 1 and exponent < np.inf:
        # Powers are slow, and most fractions are 0 or 1. List the others, without a branch.
        others = 0
        for direction in range(len(jumps)):
            for at in range(direction * BLOCK, direction * BLOCK + count):
                listed[np.uint64(others)] = at
                others += (fractions[at] > 0) & (fractions[at] < 1)
        for other in range(others):
            fractions[np.uint64(listed[other])] **= exponent
