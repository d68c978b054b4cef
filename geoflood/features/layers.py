"""Tables and vector layers that are built in batches of rows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index
from geoflood.chunks.reservation import reserve_memory
from geoflood.features.ragged import Ragged, starts_of

if TYPE_CHECKING:
    from geoflood.features.geometries import Geometries

Columns = dict[str, Array]
"""An empty value is NaN among floats, None among texts, and masked among integers and booleans."""

_ROWS_AT_A_TIME = 10_000
# So many corners are handled at a time, which bounds both memory and the wait for Ctrl-C.
_BATCH_CORNERS = 250_000
_CORNERS_A_ROW = 15  # what a row costs besides its corners
_BYTES_A_CORNER = 300
_RESERVED_FIELDS = ("fid", "geom", "geometry")


class Rows(NamedTuple):
    """A table whose rows are built on demand, a slice at a time."""

    size: int
    part: Callable[[slice], Columns]

    @classmethod
    def of(cls, table: Columns) -> "Rows":
        """Wrap a table that is in memory."""
        return cls(table["id"].size, partial(_part, table))

    def spans(self) -> list[slice]:
        """Return slices of a convenient size. An empty table has one."""
        starts = range(0, max(self.size, 1), _ROWS_AT_A_TIME)
        return [slice(start, min(start + _ROWS_AT_A_TIME, self.size)) for start in starts]

    def whole(self) -> Columns:
        """Return all rows."""
        return _stacked(list(map(self.part, self.spans())))

    def take(self, rows: Array) -> "Rows":
        """Return a table in memory of some rows, which rise. There must be at least one."""
        parts = []
        for own in np.split(rows, np.flatnonzero(np.diff(rows // _ROWS_AT_A_TIME)) + 1):
            columns = self.part(slice(int(own[0]), int(own[-1]) + 1))
            parts.append({name: column[own - own[0]] for name, column in columns.items()})
        return Rows.of(_stacked(parts))

    def with_columns(self, more: Columns) -> "Rows":
        """Return the table with further columns."""
        return Rows(self.size, partial(_widened, self.part, more))


Batch = tuple[Columns, "Ragged | Geometries"]


class Features(NamedTuple):
    """A vector layer, as at least one batch. Any thread may build a batch."""

    table: Rows  # which may have further rows, with no shape
    batches: list[Callable[[], Batch]]
    corners: Array | None = None  # about how many vertices each row has, where that is known
    types: tuple[str, ...] = ()  # GDAL's names for its geometries, if not the declared one
    only: Callable[[Array], "Features"] | None = None
    """Returns the layer of some of its ids, where that is quicker than to build all batches."""

    def whole(self) -> tuple[Columns, Array]:
        """Return all rows, and their shapely geometries."""
        made = [(rows, shapes.to_shapely()) for rows, shapes in (make() for make in self.batches)]
        return _stacked([rows for rows, _ in made]), np.concatenate([shapes for _, shapes in made])


def with_own_fields(
    table: Columns, fields: Columns, prefix: str, spared: Collection[str] = ()
) -> Columns:
    """Return a table with the user's fields. The prefix goes before a name that is taken.

    No field is renamed to one of the `spared` names.
    """
    table, kept = dict(table), {name.lower() for name in spared}
    for name, column in fields.items():
        taken = {*map(str.lower, table), *_RESERVED_FIELDS, *kept - {name.lower()}}
        while name.lower() in taken:
            name = f"{prefix}{name}"
        table[name] = column
    return table


def chained(layers: Sequence[Features]) -> Features:
    """Return layers with the same columns as one."""
    tables = [layer.table for layer in layers]
    starts = starts_of(np.array([table.size for table in tables])).tolist()

    def part(rows: slice) -> Columns:
        spans = (slice(max(rows.start - at, 0), max(rows.stop - at, 0)) for at in starts)
        return _stacked([table.part(span) for table, span in zip(tables, spans, strict=False)])

    return Features(Rows(starts[-1], part), [make for layer in layers for make in layer.batches])


def _part(table: Columns, rows: slice) -> Columns:
    return {name: column[rows] for name, column in table.items()}


def _widened(part: Callable[[slice], Columns], more: Columns, rows: slice) -> Columns:
    return part(rows) | _part(more, rows)


def _stacked(parts: list[Columns]) -> Columns:
    return {name: concatenated([part[name] for part in parts]) for name in parts[0]}


def concatenated(parts: list[Array]) -> Array:
    """Join the parts of a column. Masked values stay empty, which np.concatenate would lose."""
    if not any(map(np.ma.isMaskedArray, parts)):
        return np.concatenate(parts)
    column: Array = np.ma.concatenate(parts)
    return np.ma.filled(column, np.nan) if column.dtype.kind == "f" else column


def reserve_for_corners(count: int, next_count: int = 0) -> None:
    """Reserve memory for shapes with `count` vertices, and `next_count` on each further thread."""
    sizes = count * _BYTES_A_CORNER, next_count * _BYTES_A_CORNER
    reserve_memory(f"shapes of {count:,} corners", *sizes)


def in_batches(
    table: Rows,
    shapes: Callable[[slice, list[Index]], "Ragged | Geometries"],
    corners: Array,
    rows: Mapping[Index, Array],
) -> Features:
    """Return a layer in batches of bounded size.

    `shapes` takes a slice of rows, and the chunks that hold parts of them. `corners` has each row's
    number of vertices, and `rows` the rows in each chunk.
    """
    next_most, most = np.partition(np.append(corners, (0, 0)), -2)[-2:].tolist()
    reserve_for_corners(most, next_most)

    def make(span: slice, chunks: list[Index]) -> Batch:
        return table.part(span), shapes(span, chunks)

    batches = spans_by_corners(corners, rows, _BATCH_CORNERS) or [(slice(0, 0), [])]
    return Features(table, [partial(make, *batch) for batch in batches], corners)


def spans_by_corners(
    corners: Array, rows: Mapping[Index, Array], most: int
) -> list[tuple[slice, list[Index]]]:
    """Cut the rows into spans of about `most` corners, each with the chunks that hold its rows."""
    so_far = np.cumsum(corners + _CORNERS_A_ROW)
    limits = np.arange(most, so_far.max(initial=0), most)
    edges = np.unique([0, *so_far.searchsorted(limits), corners.size])
    chunks = defaultdict(list)
    for index, own in rows.items():
        for batch in np.unique(edges.searchsorted(own, "right") - 1).tolist():
            chunks[batch].append(index)
    return [(slice(*span), chunks[batch]) for batch, span in enumerate(pairwise(edges.tolist()))]


def points(table: Rows, x: str, y: str) -> Features:
    """Return a point layer of the rows that have coordinates in the columns x and y."""

    def make(span: slice) -> Batch:
        rows = table.part(span)
        has_place = ~np.isnan(rows[x])
        placed = {name: column[has_place] for name, column in rows.items()}
        return placed, Ragged(np.column_stack((placed[x], placed[y])))

    return Features(table, [partial(make, span) for span in table.spans()])
