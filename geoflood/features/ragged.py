"""Many geometries in a few arrays, without a Python object for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array


class Ragged(NamedTuple):
    """Geometries as shapely's ragged arrays: the vertices, and offsets for each level.

    Points have no `starts`, and lines those of their vertices. Polygons add those of their rings,
    and multipolygons those of their polygons.
    """

    corners: Array  # (corners, 2): x and y
    starts: tuple[Array, ...] = ()  # each ends with the total

    @classmethod
    def none(cls, depth: int) -> "Ragged":
        """Return no geometries, with `depth` levels of offsets."""
        return cls(np.empty((0, 2)), (np.zeros(1, np.int64),) * depth)

    @classmethod
    def of_shapely(cls, shapes: Array) -> "Ragged":
        """Convert shapely geometries."""
        import shapely

        return cls(*shapely.to_ragged_array(shapes)[1:])

    @classmethod
    def joined(cls, several: Sequence["Ragged"]) -> "Ragged":
        """Concatenate geometries of one type."""
        levels = zip(*(each.starts for each in several), strict=True)
        starts = tuple(starts_of(np.concatenate(list(map(np.diff, level)))) for level in levels)
        return cls(np.concatenate([each.corners for each in several]), starts)

    def to_shapely(self) -> Array:
        """Return shapely geometries."""
        import shapely

        kind = ("POINT", "LINESTRING", "POLYGON", "MULTIPOLYGON")[len(self.starts)]
        corners = self.corners.astype(np.float64, copy=False)
        shapes: Array = shapely.from_ragged_array(
            shapely.GeometryType[kind], corners, self.starts or None
        )
        return shapes

    def take(self, which: Array) -> "Ragged":
        """Return the geometries at these indices."""
        taken: list[Array] = []
        for starts in reversed(self.starts):
            counts = starts[which + 1] - starts[which]
            taken.insert(0, starts_of(counts))
            which = np.repeat(starts[which] - taken[0][:-1], counts) + np.arange(taken[0][-1])
        return Ragged(self.corners.take(which, axis=0), tuple(taken))

    def part(self, first: int, last: int) -> "Ragged":
        """Return a range of the geometries, much faster than `take`."""
        cut: list[Array] = []
        for starts in reversed(self.starts):
            cut.insert(0, starts[first : last + 1] - starts[first])
            first, last = starts[first], starts[last]
        return Ragged(self.corners[first:last], tuple(cut))

    def first_corners(self) -> Array:
        """Return the index of each geometry's first vertex, and then the number of vertices."""
        firsts = self.starts[0] if self.starts else np.arange(len(self.corners) + 1)
        for starts in self.starts[1:]:
            firsts = firsts[starts]
        return firsts

    def bounds(self) -> Array:
        """Return (shapes, 4): min x, max x, min y and max y."""
        firsts = self.first_corners()[:-1]
        picks = np.minimum, np.maximum
        return np.column_stack([p.reduceat(axis, firsts) for axis in self.corners.T for p in picks])


def starts_of(counts: Array) -> Array:
    """Return the offsets of groups with these sizes, and then the total."""
    return np.append(0, np.cumsum(counts))
