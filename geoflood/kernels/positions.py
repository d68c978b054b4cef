"""Cell positions in reading order, so that kernels break ties alike under any chunks."""

from typing import NamedTuple

from geoflood.array_types import Array


class CellPositions(NamedTuple):
    """A chunk's ranks in reading order, and its cell areas."""

    rows: Array  # (rows,) int64
    columns: Array  # (columns,) int64: a cell's rank is its row's plus its column's
    areas: Array  # (rows,) float64
