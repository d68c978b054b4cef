"""The kernel of one transport step: every cell gives water to its lower neighbours at once.

    heights, water   (rows + 4, columns + 4) float. The water is NaN for nodata and beyond an edge
    by_row           (rows + 2, 2, directions): the factors for distance and for area
    moved            like `water`

A cell gets water from its neighbours, and what those give depends on theirs: so each step uses up
two cells of the halo. The loops run along rows so that they vectorise. They work in the water's
type, and have no plain float constants, which would widen it and take twice the time.
"""

from typing import Any, NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import empty_with_halo
from geoflood.kernels.jit import inlined, kernel

HALO = 2  # for each step
Offsets = tuple[tuple[int, int], ...]  # by direction; a loop over a tuple unrolls


class _Rule(NamedTuple):
    offsets: Offsets
    sea: float
    exponent: float
    greatest_drop: Any  # in the water's type: small enough to square, and then to divide by


class _Rows(NamedTuple):
    ground: Array  # (3, columns + 4), by row modulo 3, with the sea level for nodata
    before: Array  # the same: the water, with 0 for nodata
    after: Array  # the same: what the cells keep and get
    falls: Array  # (directions, columns + 2): the differences in level
    shares: Array  # the same
    per_share: Array  # (columns + 2,): the water that a share of 1 gets


def take_steps(
    offsets: Array,
    sea: float,
    exponent: float,
    halo: int,
    steps: int,
    water: Array,
    by_row: Array,
    heights: Array,
) -> Array:
    """Return a chunk's water after some steps, without the halo. `sea` is NaN if there is none."""
    (height, width), dtype = water.shape, water.dtype
    greatest_drop = np.sqrt(np.sqrt(np.finfo(dtype).max))
    rule = _Rule(tuple(map(tuple, offsets.tolist())), sea, exponent, greatest_drop)
    ground, before, after = np.empty((3, 3, width), dtype)
    falls, shares = np.empty((2, len(offsets), width - 2), dtype)
    rows = _Rows(ground, before, after, falls, shares, np.empty(width - 2, dtype))
    for _ in range(steps):
        moved = empty_with_halo((height - 2 * HALO, width - 2 * HALO), dtype, np.nan, HALO)
        _step(heights, water, by_row, rule, rows, moved)
        water = moved
    return water[halo:-halo, halo:-halo]


@kernel
def _step(
    heights: Array, water: Array, by_row: Array, rule: _Rule, rows: _Rows, moved: Array
) -> None:
    for below in range(len(water)):
        _load(heights[below], water[below], below, rule.sea, rows)
        row = below - 1
        if row >= 1:
            _find_drops(row, by_row[row - 1, 0], rule, rows)
            if rule.exponent != 1 and rule.exponent != 2:
                _raise(rows.shares, rule.exponent)
            _give(water[row][1:], row, by_row[row - 1, 1], rule.offsets, rows)
        if row > HALO:  # no more water can reach the row above
            done, result = rows.after[(row - 1) % 3][HALO:], moved[row - 1][HALO:-HALO]
            for column in range(result.size):
                result[column] = done[column]


@inlined
def _load(heights: Array, water: Array, row: int, sea: float, rows: _Rows) -> None:
    ground, before, after = rows.ground[row % 3], rows.before[row % 3], rows.after[row % 3]
    zero, sea = water.dtype.type(0), heights.dtype.type(sea)
    for column in range(ground.size):
        height, depth = heights[column], water[column]
        ground[column] = sea if np.isnan(depth) else height
        before[column] = zero if np.isnan(depth) else depth
        after[column] = zero


@inlined
def _find_drops(row: int, factors: Array, rule: _Rule, rows: _Rows) -> None:
    """Set the `falls`, and the `shares` to the drops or their squares."""
    (offsets, _, exponent, greatest), (ground, before, _, falls, shares, _) = rule, rows
    height, depth, zero = ground[row % 3][1:], before[row % 3][1:], falls.dtype.type(0)
    for direction, (down, across) in enumerate(offsets):
        y, x = (row + down) % 3, 1 + across
        their_height, their_depth, factor = ground[y][x:], before[y][x:], factors[direction]
        for column in range(falls.shape[1]):
            # Height plus depth would round a thin film on high ground away.
            fall = (height[column] - their_height[column]) + (depth[column] - their_depth[column])
            falls[direction, column] = fall = fall if fall > zero else zero
            drop = fall * factor if fall * factor < greatest else greatest
            shares[direction, column] = drop * drop if exponent == 2 else drop


@inlined
def _raise(drops: Array, exponent: float) -> None:
    """Replace the drops by numbers in proportion to their powers."""
    for column in range(drops.shape[1]):
        largest = total = 0.0
        for direction in range(len(drops)):
            largest = max(largest, drops[direction, column])
        for direction in range(len(drops)):
            # As fractions of the largest drop, powers neither overflow nor all vanish.
            drop = drops[direction, column]
            if exponent == np.inf:
                share = 1.0 if (drop == largest) & (drop > 0) & (total == 0) else 0.0
            else:
                share = (drop / largest) ** exponent if 0 < drop < largest else 1.0 * (drop > 0)
            drops[direction, column] = share
            total += share


@inlined
def _give(water: Array, row: int, area_ratios: Array, offsets: Offsets, rows: _Rows) -> None:
    """Add to `after` what a row's cells keep and give. No term is ever negative."""
    _, _, after, falls, shares, per_share = rows
    kept, zero, half = after[row % 3][1:], water.dtype.type(0), water.dtype.type(0.5)
    for column in range(per_share.size):
        largest = total = zero
        for direction in range(len(offsets)):
            largest = max(largest, falls[direction, column])
            total += shares[direction, column]
        gives = (water[column] > zero) & (total > zero)
        given = min(water[column], largest * half) if gives else zero
        kept[column] += water[column] - given
        per_share[column] = given / total if gives else zero
    for direction, (down, across) in enumerate(offsets):
        there = after[(row + down) % 3][1 + across :]
        ratio, share = area_ratios[direction], shares[direction]
        for column in range(per_share.size):
            there[column] += share[column] * per_share[column] * ratio
