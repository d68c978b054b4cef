"""Cell positions in reading order, by which kernels break ties alike in any chunks."""

from typing import NamedTuple

from geoflood.array_types import Array


class CellPositions(NamedTuple):
    rows: Array  # (rows,) int64
    columns: Array  # (columns,) int64: with a row's, a cell's place
    areas: Array  # (rows,) float64
