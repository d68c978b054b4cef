"""Kernels on the drops to lower neighbours: their totals, and the steepest directions.

    surface         (rows + 2, columns + 2) float, with NaN for nodata and beyond the border
    factors         (rows, directions) float64: the correction for distance
    totals, sinks   (rows, columns) float and uint8

The loops run along rows so that they vectorise.
"""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.georef.compass import NO_SINK, OUTLET
from geoflood.kernels.jit import inlined, kernel

FLAT = 254
"""A placeholder for a D8 code, until the cell's flat is solved."""

LEAST_DROP = np.finfo(np.float64).smallest_subnormal
GREATEST_DROP = np.finfo(np.float64).max


class Neighbourhood(NamedTuple):
    """A cell's neighbours."""

    offsets: Array  # (directions, 2) int64: each direction's step in rows and columns
    codes: Array  # (directions,) uint8
    sea: float  # stands in for a NaN neighbour, and is NaN where there is none


class _Row(NamedTuple):
    drops: Array  # (directions, columns) float64
    most: Array  # (columns,) float64
    sums: Array  # the same


def jumps_of(offsets: Array, width: int) -> tuple[int, ...]:
    """Return each direction's step in a flattened array. A kernel's loop over a tuple unrolls."""
    return tuple((offsets @ (width, 1)).tolist())


@inlined
def _drop(here: float, there: float, sea: float, factor: float) -> float:
    """Return the corrected drop to a neighbour, or 0 if it is not lower."""
    drop = np.float64(here) - (sea if np.isnan(there) else np.float64(there))
    corrected, least = drop * factor, LEAST_DROP if drop > 0 else 0.0
    return min(corrected if corrected > least else least, GREATEST_DROP)


@inlined
def _row_drops(
    surface: Array, row: int, around: Neighbourhood, factors: Array, drops: Array, most: Array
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


def total_drops(surface: Array, around: Neighbourhood, factors: Array, exponent: float) -> Array:
    """Return the sum of drop ** exponent, clamped to the positive, finite range of its type."""
    totals, limits = np.empty(surface[1:-1, 1:-1].shape, surface.dtype), np.finfo(surface.dtype)
    bounds = float(limits.smallest_subnormal), float(limits.max)
    columns = surface.shape[1] - 2
    buffers = _Row(np.empty((around.codes.size, columns)), np.empty(columns), np.empty(columns))
    _total(surface, around, factors, exponent, bounds, buffers, totals)
    return totals


@kernel
def _total(
    surface: Array,
    around: Neighbourhood,
    factors: Array,
    exponent: float,
    bounds: tuple[float, float],
    buffers: _Row,
    totals: Array,
) -> None:
    (rows, columns), (least, greatest), (drops, most, sums) = totals.shape, bounds, buffers
    for row in range(rows):
        _row_drops(surface, row, around, factors, drops, most)
        if exponent < np.inf:
            _raise_and_sum(drops, exponent, sums)
        exact = sums if exponent < np.inf else most
        for column in range(columns):
            total = min(max(exact[column], least), greatest) if most[column] > 0 else 0.0
            totals[row, column] = np.nan if np.isnan(surface[row + 1, column + 1]) else total


def steepest_sinks(surface: Array, around: Neighbourhood, factors: Array) -> Array:
    """Return the code of the largest drop. With no drop: OUTLET beside NaN, and else FLAT."""
    sinks = np.empty(surface[1:-1, 1:-1].shape, np.uint8)
    jumps = jumps_of(around.offsets, surface.shape[1])
    _point_steepest(surface.ravel(), jumps, tuple(around.codes), around.sea, factors, sinks)
    return sinks


@kernel
def _point_steepest(
    levels: Array,
    jumps: tuple[int, ...],
    codes: tuple[np.uint8, ...],
    sea: float,
    factors: Array,
    sinks: Array,
) -> None:
    rows, columns = sinks.shape
    for row in range(rows):
        for column in range(columns):
            cell = (row + 1) * (columns + 2) + column + 1
            # The code is as wide as the drops, so that both fill a vector alike.
            here, most, code, is_edge = levels[np.uint64(cell)], 0.0, float(FLAT), False
            for direction in range(len(jumps)):
                there, its_code = levels[np.uint64(cell + jumps[direction])], codes[direction]
                drop = _drop(here, there, sea, factors[row, direction])
                most, code = max(most, drop), float(its_code) if drop > most else code
                is_edge |= np.isnan(there)
            found = np.uint8(OUTLET) if is_edge & (most == 0) else np.uint8(np.int32(code))
            sinks[row, column] = np.uint8(NO_SINK) if np.isnan(here) else found
