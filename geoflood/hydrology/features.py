"""What a vector layer holds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import starmap
from typing import NamedTuple

import numpy as np

from geoflood.chunks.layout import Index
from geoflood.grid import Array

Columns = dict[str, Array]

_POINTS_AT_A_TIME = 25_000
# So many corners are handled at a time, which bounds both memory and the wait for Ctrl-C.
_BATCH_CORNERS = 400_000
_CORNERS_A_ROW = 15  # what a row costs besides its corners


class Features(NamedTuple):
    table: Columns
    shapes: Callable[[], Iterator[Array]]
    """Gives the rows' geometries, a batch at a time. An empty table has one batch."""


class Shapes(NamedTuple):
    """The user's features, as single parts in the DEM's CRS."""

    shapes: Array  # None for one that is blank or off the DEM
    fields: Columns
    amounts: Array  # from the field that the option heeds, or NaN


Batches = Callable[[], Iterator[Shapes]]
"""Reads the features that an option names, a bounded number at a time."""


def joined(batches: Iterable[Shapes]) -> Shapes:
    """All in one. A field is empty where a batch lacks it."""
    every, fields = list(batches), {}
    for name in dict.fromkeys(name for batch in every for name in batch.fields):
        parts = [each.fields.get(name, np.full(each.shapes.size, np.nan)) for each in every]
        if any(part.dtype == object for part in parts):
            parts = [part if part.dtype == object else _as_text(part) for part in parts]
        fields[name] = np.concatenate(parts)
    shapes = np.concatenate([batch.shapes for batch in every])
    return Shapes(shapes, fields, np.concatenate([batch.amounts for batch in every]))


def _as_text(numbers: Array) -> Array:
    return np.array([None if np.isnan(each) else str(each) for each in numbers], object)


def in_batches(
    make: Callable[[slice, list[Index]], Array], corners: Array, rows: Mapping[Index, Array]
) -> Callable[[], Iterator[Array]]:
    """For `Features.shapes`. `make` takes some rows, and the chunks that have a part of them."""
    batch_of_row = np.cumsum(corners + _CORNERS_A_ROW) // _BATCH_CORNERS
    chunks_of_batch = defaultdict(list)
    for index, own in rows.items():
        for batch in np.unique(batch_of_row[own]).tolist():
            chunks_of_batch[batch].append(index)
    batches = [
        (slice(*batch_of_row.searchsorted((batch, batch + 1))), chunks)
        for batch, chunks in sorted(chunks_of_batch.items())
    ]
    return lambda: starmap(make, batches) if batches else iter([np.empty(0, object)])


def points(table: Columns, x: str, y: str) -> Features:
    """The rows that have a place in these columns."""
    import shapely

    has_place = ~np.isnan(table[x])
    placed = table if has_place.all() else {k: column[has_place] for k, column in table.items()}
    cuts = range(_POINTS_AT_A_TIME, placed[x].size, _POINTS_AT_A_TIME)
    xs, ys = np.split(placed[x], cuts), np.split(placed[y], cuts)
    return Features(placed, lambda: map(shapely.points, xs, ys))
