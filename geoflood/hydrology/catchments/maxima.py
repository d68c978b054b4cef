"""Find the cell with the greatest value for each id. Of equal ones, the first in reading order."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index
from geoflood.chunks.sweep import stream
from geoflood.hydrology.catchments.runs import Runs, runs_of
from geoflood.kernels.jit import inlined, kernel
from geoflood.kernels.positions import CellPositions


class Maxima(NamedTuple):
    """The greatest value for each id, which is -1 if it has none, and where it is."""

    values: Array
    ranks: Array  # in reading order
    tolerance: float  # values that differ by less than this share are equal

    @classmethod
    def none(cls, count: int, tolerance: float) -> "Maxima":
        """Return maxima that any value from 0 up replaces."""
        return cls(np.full(count, -1.0), np.zeros(count, np.int64), tolerance)

    def copy(self) -> "Maxima":
        """Return a copy, to which further values can be offered."""
        return Maxima(self.values.copy(), self.ranks.copy(), self.tolerance)


def find_maxima(
    stage: str,
    cells: da.Array,
    ids: Array,
    values: da.Array,
    chunks: Mapping[Index, CellPositions],
    tolerance: float,
) -> Maxima:
    """Search these chunks. `cells` holds the rising `ids` or 0. A value of NaN is passed over."""
    maxima = Maxima.none(ids.size, tolerance)

    def merge(_: Index, found: tuple[Array, Maxima]) -> None:
        _offer_all(maxima, ids.searchsorted(found[0]), found[1])

    stream(stage, partial(_in_chunk, tolerance), cells, values, consume=merge, per_chunk=chunks)
    return maxima


@inlined
def offer(maxima: Maxima, row: int, value: float, rank: int) -> None:
    """Keep a value if it is the greatest so far."""
    best = maxima.values[row]
    margin = maxima.tolerance * best
    if value >= best - margin and (value > best + margin or rank < maxima.ranks[row]):
        maxima.values[row], maxima.ranks[row] = value, rank


def _in_chunk(
    tolerance: float, _: Index, cells: Array, values: Array, at: CellPositions
) -> tuple[Array, Maxima]:
    found, runs = runs_of(cells)
    maxima = Maxima.none(found.size, tolerance)
    _offer_cells(maxima, runs, values, at.rows.copy(), at.columns.copy())
    return found, maxima


@kernel
def _offer_cells(maxima: Maxima, runs: Runs, values: Array, rows: Array, columns: Array) -> None:
    for run in range(runs.rows.size):
        row, part = runs.rows[run], runs.parts[run]
        own = values[row, runs.starts[run] : runs.stops[run]]
        # Few cells come near the greatest value, so the others skip the comparison of ranks.
        least = maxima.values[part]
        for value in own:
            least = value if value > least else least
        least *= 1 - maxima.tolerance
        for at in range(own.size):
            if own[at] >= least:
                offer(maxima, part, own[at], rows[row] + columns[runs.starts[run] + at])


@kernel
def _offer_all(maxima: Maxima, rows: Array, parts: Maxima) -> None:
    for at in range(rows.size):
        offer(maxima, rows[at], parts.values[at], parts.ranks[at])
