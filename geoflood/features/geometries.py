"""The user's own geometries, which may be of any type."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import shapely

from geoflood.array_types import Array

_MULTI_PART = ("MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection")
# By shapely's type ids.
_TYPES = ("Point", "LineString", "LineString", "Polygon", *_MULTI_PART)
_COLLECT = {
    "Point": shapely.multipoints,
    "LineString": shapely.multilinestrings,
    "Polygon": shapely.multipolygons,
}


class Geometries(NamedTuple):
    """Shapely geometries, with the methods of `Ragged` that a writer needs."""

    shapes: Array  # None for a row without a shape

    @classmethod
    def of(cls, shapes: Array, types: Collection[str]) -> "Geometries":
        """Wrap shapes. Single ones become multi-part where their layer's `types` are."""
        own, shapes = np.take(_TYPES, shapely.get_type_id(shapes)), shapes.copy()
        for single, collect in _COLLECT.items():
            if single not in types and (chosen := own == single).any():
                shapes[chosen] = collect(shapes[chosen, None])
        return cls(shapes)

    def to_shapely(self) -> Array:
        """Return the shapes."""
        return self.shapes

    def bounds(self) -> Array:
        """Return (shapes, 4): min x, max x, min y and max y."""
        bounds: Array = shapely.bounds(self.shapes).take([0, 2, 1, 3], axis=1)
        return bounds


def layer_types(type_ids: Collection[int]) -> tuple[str, ...]:
    """Return GDAL's names for shapely's types. A multi-part type stands for its single one too."""
    names = dict.fromkeys(_TYPES[each] for each in sorted(type_ids))
    return tuple(name for name in names if f"Multi{name}" not in names)


def single_parts(shapes: Array) -> tuple[Array, Array]:
    """Return the points, lines and polygons in some shapes, and the index of each one's shape."""
    parts, owners = shapes, np.arange(shapes.size)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, within = shapely.get_parts(parts, return_index=True)
        owners = owners[within]
    has_place = ~shapely.is_empty(parts)
    return parts[has_place], owners[has_place]
