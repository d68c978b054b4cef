"""Many shapes in a few arrays, so that no step needs a Python object for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array


class Ragged(NamedTuple):
    """As shapely's ragged arrays. Points have no `starts`, and lines those of their corners.

    Polygons add those of their rings, and multipolygons those of their polygons.
    """

    corners: Array  # (corners, 2): x and y
    starts: tuple[Array, ...] = ()  # each ends with the total

    @classmethod
    def none(cls, depth: int) -> "Ragged":
        return cls(np.empty((0, 2)), (np.zeros(1, np.int64),) * depth)

    @classmethod
    def of_shapely(cls, shapes: Array) -> "Ragged":
        import shapely

        return cls(*shapely.to_ragged_array(shapes)[1:])

    @classmethod
    def joined(cls, several: Sequence["Ragged"]) -> "Ragged":
        levels = zip(*(each.starts for each in several), strict=True)
        starts = tuple(starts_of(np.concatenate(list(map(np.diff, level)))) for level in levels)
        return cls(np.concatenate([each.corners for each in several]), starts)

    def to_shapely(self) -> Array:
        import shapely

        kind = ("POINT", "LINESTRING", "POLYGON", "MULTIPOLYGON")[len(self.starts)]
        corners = self.corners.astype(np.float64, copy=False)
        shapes: Array = shapely.from_ragged_array(
            shapely.GeometryType[kind], corners, self.starts or None
        )
        return shapes

    def take(self, which: Array) -> "Ragged":
        taken: list[Array] = []
        for starts in reversed(self.starts):
            counts = starts[which + 1] - starts[which]
            taken.insert(0, starts_of(counts))
            which = np.repeat(starts[which] - taken[0][:-1], counts) + np.arange(taken[0][-1])
        return Ragged(self.corners.take(which, axis=0), tuple(taken))

    def part(self, first: int, last: int) -> "Ragged":
        """The shapes from the first up to the last, which is far quicker than to take them."""
        cut: list[Array] = []
        for starts in reversed(self.starts):
            cut.insert(0, starts[first : last + 1] - starts[first])
            first, last = starts[first], starts[last]
        return Ragged(self.corners[first:last], tuple(cut))

    def first_corners(self) -> Array:
        """Where each shape starts among the corners, and then their total."""
        firsts = self.starts[0] if self.starts else np.arange(len(self.corners) + 1)
        for starts in self.starts[1:]:
            firsts = firsts[starts]
        return firsts

    def bounds(self) -> Array:
        """(shapes, 4): the least and the greatest x, and then y."""
        firsts = self.first_corners()[:-1]
        picks = np.minimum, np.maximum
        return np.column_stack([p.reduceat(axis, firsts) for axis in self.corners.T for p in picks])


def starts_of(counts: Array) -> Array:
    return np.append(0, np.cumsum(counts))
