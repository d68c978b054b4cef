"""Match the assets of two jobs by their shapes, whatever their order or their file's format."""

import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.chunks.reservation import reserve_memory

# A shape's extent along each tells it from its neighbours, and from its own mirror image.
_DIRECTIONS = np.array([[1, 0, 0.5, 0.5], [0, 1, 0.5, -0.5]])
_SHAPES_AT_A_TIME, _BYTES_A_SHAPE = 4_000, 1_000
_LENGTHS_WITHIN = 1e-3


def matching_rows(before: Array, after: Array, tolerance: float) -> Array:
    """Return for each shape of `after` the row of that shape in `before`, or -1. Shapes are WKB.

    Equal shapes have equal water, so they may all get the same row.
    """
    if np.array_equal(before, after):
        return np.arange(after.size)
    if not (before.size and after.size):
        return np.full(after.size, -1)
    reserve_memory(f"matching {after.size:,} assets", (before.size + after.size) * _BYTES_A_SHAPE)
    olds, rows = np.unique(_traits(before), axis=0, return_index=True)
    news, kinds = np.unique(_traits(after), axis=0, return_inverse=True)
    tree = shapely.STRtree(shapely.points(olds[:, :2]))
    new, old = tree.query(shapely.points(news[:, :2]), "dwithin", tolerance)
    gaps = np.abs(news[new] - olds[old])
    gaps[:, -1] -= _LENGTHS_WITHIN * olds[old, -1]
    gaps = gaps.max(axis=1)
    # Of several matches the closest is written last.
    order = np.argsort(-gaps)[np.count_nonzero(gaps > tolerance) :]
    found = np.full(len(news), -1)
    found[new[order]] = rows[old[order]]
    matches: Array = found[kinds.ravel()]
    return matches


def _traits(binary: Array) -> Array:
    """Return each shape's centroid, its extents and its length. No vertex order changes them."""
    traits = []
    for start in range(0, binary.size, _SHAPES_AT_A_TIME):
        shapes = shapely.from_wkb(binary[start : start + _SHAPES_AT_A_TIME])
        places, owners = shapely.get_coordinates(shapes, return_index=True)
        along, firsts = places @ _DIRECTIONS, np.flatnonzero(np.diff(owners, prepend=-1))
        extents = (pick.reduceat(along, firsts) for pick in (np.minimum, np.maximum))
        centroids = shapely.get_coordinates(shapely.centroid(shapes))
        traits.append(np.column_stack((centroids, *extents, shapely.length(shapes))))
    return np.concatenate(traits)
