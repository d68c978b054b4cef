"""What a vector layer holds."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from geoflood.grid import Array

Columns = dict[str, Array]

_POINTS_AT_A_TIME = 25_000


class Features(NamedTuple):
    table: Columns
    shapes: Callable[[], Iterator[Array]]
    """Gives the rows' geometries, a batch at a time. An empty table has one batch."""


def points(table: Columns, x: str, y: str) -> Features:
    """The rows that have a place in these columns."""
    import shapely

    placed = {name: column[~np.isnan(table[x])] for name, column in table.items()}
    cuts = range(_POINTS_AT_A_TIME, placed[x].size, _POINTS_AT_A_TIME)
    xs, ys = np.split(placed[x], cuts), np.split(placed[y], cuts)
    return Features(placed, lambda: map(shapely.points, xs, ys))
