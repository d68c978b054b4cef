"""The user's features, read in batches."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.features.layers import Columns


class FeatureBatch(NamedTuple):
    """Some of the user's features, as single parts in the DEM's CRS."""

    shapes: Array  # None for one that is blank or off the DEM
    fields: Columns
    amounts: Array  # from the field that the option reads, or NaN


Batches = Callable[[], Iterator[FeatureBatch]]
"""Reads the features that an option names, a bounded number at a time."""


def joined(batches: Iterable[FeatureBatch]) -> FeatureBatch:
    """Concatenate batches. A field is empty in the rows of a batch that lacks it."""
    every, fields = list(batches), {}
    for name in dict.fromkeys(name for batch in every for name in batch.fields):
        parts = [each.fields.get(name, np.full(each.shapes.size, np.nan)) for each in every]
        if any(part.dtype == object for part in parts):
            parts = [part if part.dtype == object else _as_text(part) for part in parts]
        fields[name] = np.concatenate(parts)
    shapes = np.concatenate([batch.shapes for batch in every])
    return FeatureBatch(shapes, fields, np.concatenate([batch.amounts for batch in every]))


def _as_text(numbers: Array) -> Array:
    return np.array([None if np.isnan(each) else str(each) for each in numbers], object)
