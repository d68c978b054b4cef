"""The user's features, read in batches."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.reservation import reserve_memory
from geoflood.features.layers import Columns, concatenated

_BYTES_A_ROW, _BYTES_A_VALUE = 200, 20  # to join them, and to read the next batch


class FeatureBatch(NamedTuple):
    """Some of the user's features, as single parts in the DEM's CRS."""

    shapes: Array  # None for one that is blank or off the DEM
    fields: Columns
    amounts: Array  # from the field that the option reads, or NaN; several have a column each
    source: str = ""  # for messages
    numbers: Array = np.empty(0, np.int64)  # of each shape's feature in that source, from 1
    constants: tuple[str, ...] = ()  # the amounts that are one number for all of the source


class Batches(Protocol):
    """Reads the features that an option names, a bounded number at a time."""

    def __call__(
        self, *, metres: float = 1.0, reach: Callable[[Array], Array] | None = None
    ) -> Iterator[FeatureBatch]:
        """Yield them, with heights in a unit of so many metres.

        `reach` takes a batch's amounts, and returns how far off the DEM each shape still counts.
        """


def joined(batches: Iterable[FeatureBatch]) -> FeatureBatch:
    """Concatenate batches. A field is empty in the rows of a batch that lacks it."""
    every, count = [], 0
    for batch in batches:
        every.append(batch)
        count += batch.shapes.size
        size = count * (_BYTES_A_ROW + _BYTES_A_VALUE * len(batch.fields))
        reserve_memory(f"{count:,} features", size)
    names = dict.fromkeys(name for batch in every for name in batch.fields)
    fields = {name: _joined_field(every, name) for name in names}
    shapes = np.concatenate([batch.shapes for batch in every])
    return FeatureBatch(shapes, fields, np.concatenate([batch.amounts for batch in every]))


def spelt_alike(fields: Columns, spellings: dict[str, str]) -> Columns:
    """Return fields in the letter case of the first file that had them, and note the new ones."""
    alike: Columns = {}
    for name, column in fields.items():
        first = spellings.setdefault(name.lower(), name)
        alike[name if first in fields or first in alike else first] = column
    return alike


def _joined_field(batches: list[FeatureBatch], name: str) -> Array:
    """Join one field. It becomes text where no type of number holds all its values exactly."""
    given = [batch.fields[name] for batch in batches if name in batch.fields]
    dtype = np.result_type(*given)
    parts = [
        batch.fields[name] if name in batch.fields else np.ma.masked_all(batch.shapes.size, dtype)
        for batch in batches
    ]
    if dtype.kind == "O" or (dtype.kind == "f" and any(map(_has_long_integers, given))):
        parts = list(map(_as_text, parts))
    return concatenated(parts)


def _has_long_integers(column: Array) -> bool:
    """Return whether a column has an integer that a float would round."""
    return column.dtype.kind in "iu" and bool((abs(np.ma.compressed(column)) > 2**53).any())


def _as_text(column: Array) -> Array:
    # Only NaN differs from itself.
    texts = [
        None if each is None or each is np.ma.masked or each != each else str(each)
        for each in column
    ]
    return np.array(texts, object)
