"""Features as a source gives them, in batches of bounded size."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.features.layers import Columns

BATCH, BATCH_VERTICES = 50_000, 300_000
CAD_TEXT = "Text"


class RawBatch(NamedTuple):
    """Some features of one source, in its own CRS."""

    shapes: Array
    fields: Columns
    crs: Any = None
    first: int = 0  # how many features of its source come before
    is_cad: bool = False

    @property
    def is_label(self) -> Array:
        """True for the texts of a CAD file, which GDAL gives as points."""
        texts = self.fields.get(CAD_TEXT) if self.is_cad else None
        has_text = np.zeros(self.shapes.size, bool) if texts is None else texts.astype(bool)
        is_label: Array = has_text & (shapely.get_dimensions(self.shapes) == 0)
        return is_label

    def split(self, vertices: Array | None = None) -> Iterator["RawBatch"]:
        """Yield at least one batch. `vertices` has each shape's count, if the shapes are WKB."""
        counts = shapely.get_num_coordinates(self.shapes) if vertices is None else vertices
        so_far = np.cumsum(np.maximum(counts, BATCH_VERTICES // BATCH))
        starts = [0, *(np.flatnonzero(np.diff((so_far - 1) // BATCH_VERTICES)) + 1).tolist()]
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            fields = {name: column[start:stop] for name, column in self.fields.items()}
            shapes = self.shapes[start:stop]
            yield self._replace(shapes=shapes, fields=fields, first=self.first + start)


def as_text(column: Iterable[Any]) -> Array:
    """Return a column as text, with None for its empty values."""
    return np.array([None if each is None else _text(each) for each in column], object)


def _text(value: Any) -> str:
    """Return a value as text. A list becomes JSON, as numpy would print only some of it."""
    if not isinstance(value, np.ndarray) or not value.ndim:
        return str(value)
    return json.dumps(value.tolist(), ensure_ascii=False, default=str)
