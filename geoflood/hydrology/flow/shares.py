"""Kernels on a list of cells: their flow weights, and passing their water on by those.

The arrays are as in `drops` and `links`. The cells come in any order, so their drops are first
gathered, a block at a time, and the arithmetic then vectorises across the block. A block's buffer
is float64, at `direction * BLOCK + place`: the compiler needs that constant stride.
"""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.hydrology.flow.drops import GREATEST_DROP, LEAST_DROP
from geoflood.kernels.jit import inlined, kernel

BLOCK = 128
_MOST_WATER = np.finfo(np.float64).max


class Slopes(NamedTuple):
    """What the weights of a chunk depend on."""

    levels: Array  # the surface, flattened, with the sea's level for NaN if there is a sea
    width: int  # of the surface
    receivers: Array  # flattened
    factors: Array  # flattened
    exponent: float


def share_by_drop(slopes: Slopes, jumps: tuple[int, ...], cells: Array) -> Array:
    """Return the float32 weights, (directions, cells), in proportion to drop ** exponent."""
    weights = np.empty((len(jumps), cells.size), np.float32)
    _share(slopes, jumps, cells, *_buffers(jumps), weights)
    return weights


def pass_on_by_drop(slopes: Slopes, jumps: tuple[int, ...], cells: Array, water: Array) -> None:
    """Add each cell's `water` in turn to its receivers', by those same weights."""
    _pass_on(slopes, jumps, cells, *_buffers(jumps), water)


def _buffers(jumps: tuple[int, ...]) -> tuple[Array, Array]:
    return np.zeros(len(jumps) * BLOCK), np.empty(len(jumps) * BLOCK, np.int64)


@kernel
def _share(
    slopes: Slopes, jumps: tuple[int, ...], cells: Array, shares: Array, work: Array, weights: Array
) -> None:
    for start in range(0, cells.size, BLOCK):
        block = cells[start : start + BLOCK]
        _weigh_block(slopes, jumps, block, shares, work)
        for direction in range(len(jumps)):
            for place in range(block.size):
                weights[direction, np.uint64(start + place)] = shares[direction * BLOCK + place]


@kernel
def _pass_on(
    slopes: Slopes, jumps: tuple[int, ...], cells: Array, shares: Array, work: Array, water: Array
) -> None:
    for start in range(0, cells.size, BLOCK):
        block = cells[start : start + BLOCK]
        _weigh_block(slopes, jumps, block, shares, work)
        _normalise(jumps, block.size, shares)  # again, or rounding would gain and lose water
        pass_on_block(jumps, block, shares, water)


@inlined
def pass_on_block(jumps: tuple[int, ...], block: Array, shares: Array, water: Array) -> None:
    """Add each cell's water in turn to its neighbours', by `shares` that sum to 1."""
    for place in range(block.size):
        cell = block[place]
        amount = max(min(water[cell], _MOST_WATER), -_MOST_WATER)  # infinity times 0 is NaN
        for direction in range(len(jumps)):  # all, since a branch would be mispredicted
            water[np.uint64(cell + jumps[direction])] += amount * shares[direction * BLOCK + place]


@inlined
def _weigh_block(
    slopes: Slopes, jumps: tuple[int, ...], block: Array, shares: Array, work: Array
) -> None:
    """Set `shares` to the weights, rounded to float32. `work` is an int64 buffer."""
    for place in range(block.size):
        work[place] = slopes.receivers[block[place]]
    if slopes.exponent < np.inf:  # or else each cell has one receiver
        _gather(slopes, jumps, block, shares)
    _as_fractions(jumps, block.size, work, shares)
    _raise(jumps, block.size, slopes.exponent, shares, work)
    _normalise(jumps, block.size, shares)
    for direction in range(len(jumps)):
        for place in range(block.size):
            shares[direction * BLOCK + place] = np.float32(shares[direction * BLOCK + place])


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


@inlined
def _normalise(jumps: tuple[int, ...], count: int, shares: Array) -> None:
    """Divide each cell's shares by their sum, which is 0, about 1 or more."""
    for place in range(count):
        total = 0.0
        for direction in range(len(jumps)):
            total += shares[direction * BLOCK + place]
        scale = 1 / total if total > 0 else 0.0
        for direction in range(len(jumps)):
            shares[direction * BLOCK + place] *= scale
