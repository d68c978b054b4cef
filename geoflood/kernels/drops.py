"""The drops from each cell to its lower neighbours, and what follows from them alone.

    surface         (rows + 2, columns + 2) float, with NaN for nodata and beyond the border
    factors         (rows, directions) float64: the correction for distance
    drops, most     (directions, columns) and (columns,) float64, for one row
    totals, sinks   (rows, columns) float and uint8
    weights         (directions, rows, columns) float32

The loops run along rows so that they vectorise.
"""

from typing import NamedTuple

import numpy as np

from geoflood.compass import NO_SINK, OUTLET
from geoflood.grid import Array
from geoflood.kernels.jit import inlined, kernel

FLAT = 254
"""Stands for a sink until the cell's flat is solved."""

_LEAST_DROP = np.finfo(np.float64).smallest_subnormal
_GREATEST_DROP = np.finfo(np.float64).max


class Around(NamedTuple):
    offsets: Array  # (directions, 2) int64: each direction's step in rows and columns
    codes: Array  # (directions,) uint8
    sea: float  # stands in for a NaN neighbour, and is NaN where there is none


@inlined
def _drop(here: float, there: float, sea: float, factor: float) -> float:
    """0 if the neighbour is not lower."""
    drop = np.float64(here) - (sea if np.isnan(there) else np.float64(there))
    return min(max(drop * factor, _LEAST_DROP), _GREATEST_DROP) if drop > 0 else 0.0


@inlined
def _row_drops(
    surface: Array, row: int, around: Around, factors: Array, drops: Array, most: Array
) -> None:
    """Set `drops` by direction, 0 where the neighbour is not lower, and their maximum `most`."""
    here, (offsets, _, sea) = surface[row + 1, 1:], around
    for column in range(most.size):
        most[column] = 0.0
    for direction in range(len(offsets)):
        there = surface[row + 1 + offsets[direction, 0], 1 + offsets[direction, 1] :]
        factor = factors[row, direction]
        for column in range(most.size):
            drops[direction, column] = drop = _drop(here[column], there[column], sea, factor)
            most[column] = max(most[column], drop)


@inlined
def _raise_and_sum(values: Array, exponent: float, sums: Array) -> None:
    """Raise `values` to a finite power in place, and sum them over the directions."""
    for column in range(sums.size):
        sums[column] = 0.0
    for direction in range(len(values)):
        powers = values[direction]
        if exponent == 2:
            for column in range(sums.size):
                powers[column] *= powers[column]
        elif exponent != 1:
            for column in range(sums.size):
                if powers[column] > 0:
                    powers[column] **= exponent
        for column in range(sums.size):
            sums[column] += powers[column]


@kernel
def total_drops(
    surface: Array, around: Around, factors: Array, exponent: float, totals: Array
) -> None:
    """Set `totals` to the sum of drop ** exponent, within their type's positive, finite range."""
    rows, columns = totals.shape
    limits = np.finfo(totals.dtype)
    least, greatest = np.float64(limits.tiny) * limits.eps, np.float64(limits.max)
    drops, most, sums = np.empty((around.codes.size, columns)), np.empty(columns), np.empty(columns)
    for row in range(rows):
        _row_drops(surface, row, around, factors, drops, most)
        if exponent < np.inf:
            _raise_and_sum(drops, exponent, sums)
        exact = sums if exponent < np.inf else most
        for column in range(columns):
            total = min(max(exact[column], least), greatest) if most[column] > 0 else 0.0
            totals[row, column] = np.nan if np.isnan(surface[row + 1, column + 1]) else total


@kernel
def share_by_drop(
    surface: Array, around: Around, factors: Array, exponent: float, sinks: Array, weights: Array
) -> None:
    """Set `weights` in proportion to drop ** exponent; with no drop, the sink gets everything."""
    directions, rows, columns = weights.shape
    drops, most, sums = np.empty((directions, columns)), np.empty(columns), np.empty(columns)
    for row in range(rows):
        _row_drops(surface, row, around, factors, drops, most)
        if exponent < np.inf:
            # As fractions of the largest drop, powers neither overflow nor all vanish.
            for direction in range(directions):
                for column in range(columns):
                    drops[direction, column] /= most[column] if most[column] > 0 else 1.0
            _raise_and_sum(drops, exponent, sums)
        else:
            for column in range(columns):
                sums[column] = 0.0
            for direction in range(directions):
                for column in range(columns):
                    first = (drops[direction, column] == most[column]) & (sums[column] == 0)
                    drops[direction, column] = first
                    sums[column] += first
        for column in range(columns):
            nodata = np.isnan(surface[row + 1, column + 1])
            sums[column] = np.nan if nodata else 1 / max(sums[column], 1.0)
        for direction in range(directions):
            code = around.codes[direction]
            for column in range(columns):
                to_sink = 1.0 if sinks[row, column] == code else 0.0
                share = drops[direction, column] if most[column] > 0 else to_sink
                weights[direction, row, column] = share * sums[column]


@kernel
def steepest_sinks(surface: Array, around: Around, factors: Array) -> Array:
    """The code of the largest drop; with none, OUTLET beside NaN and FLAT elsewhere."""
    rows, columns = surface.shape[0] - 2, surface.shape[1] - 2
    sinks = np.empty((rows, columns), np.uint8)
    offsets, codes, sea = around
    most, found = np.empty(columns), np.empty(columns, np.int64)  # of one width, to vectorise
    for row in range(rows):
        here = surface[row + 1][1:]
        for column in range(columns):
            most[column], found[column] = 0.0, FLAT
        for direction in range(codes.size):
            there = surface[row + 1 + offsets[direction, 0]][1 + offsets[direction, 1] :]
            factor, code = factors[row, direction], np.int64(codes[direction])
            for column in range(columns):
                drop = _drop(here[column], there[column], sea, factor)
                best, sink = most[column], found[column]
                sink = OUTLET if np.isnan(there[column]) & (best == 0) else sink
                most[column], found[column] = max(best, drop), code if drop > best else sink
        for column in range(columns):
            sinks[row, column] = NO_SINK if np.isnan(here[column]) else found[column]
    return sinks


@kernel
def lowest_neighbours(surface: Array, offsets: Array) -> Array:
    """(rows, columns), with infinity where no neighbour has data."""
    lowest = np.empty((surface.shape[0] - 2, surface.shape[1] - 2), surface.dtype)
    for row in range(len(lowest)):
        least = lowest[row]
        for column in range(least.size):
            least[column] = np.inf
        for direction in range(len(offsets)):
            there = surface[row + 1 + offsets[direction, 0]][1 + offsets[direction, 1] :]
            for column in range(least.size):
                least[column] = there[column] if there[column] < least[column] else least[column]
    return lowest
