"""Unite polygons that were traced along the edges of cells. Corners are whole numbers of cells."""

from itertools import pairwise

import numpy as np
import shapely

from geoflood.array_types import Array


def united(pieces: Array, starts: Array) -> tuple[Array, Array]:
    """Return the union of each group of pieces as polygons, and each polygon's group.

    A piece's holes touch no seam, so they are left out of the union, which they would slow down.
    """
    rings, piece_of_ring = shapely.get_rings(pieces, return_index=True)
    is_shell = np.diff(piece_of_ring, prepend=-1) > 0
    solids = shapely.polygons(rings[is_shell])
    unions = [shapely.union_all(solids[a:b]) for a, b in pairwise([*starts, pieces.size])]
    parts, of_group = shapely.get_parts(unions, return_index=True)

    # A shell starts at the top left corner of one of its piece's cells.
    inside = shapely.points(shapely.get_coordinates(shapely.get_point(rings[is_shell], 0)) + 0.5)
    containing, contained = shapely.STRtree(inside).query(parts, "contains")
    part_of_piece = containing[np.argsort(contained)]
    own_rings, owners = shapely.get_rings(parts, return_index=True)
    owners = np.concatenate((owners, part_of_piece[piece_of_ring[~is_shell]]))
    order = np.argsort(owners, kind="stable")
    rings = np.concatenate((straightened(own_rings), rings[~is_shell]))[order]
    return shapely.polygons(rings, indices=owners[order]), of_group


def straightened(rings: Array) -> Array:
    """Remove vertices on straight edges. GEOS's simplify recurses too deep on long rings."""
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    starts = np.flatnonzero(np.diff(ring, prepend=-1))
    closing = np.append(starts[1:], ring.size) - 1
    leaves_upright = np.append(corners[1:, 0] == corners[:-1, 0], False)
    came_upright = np.roll(leaves_upright, 1)
    came_upright[starts] = came_upright[closing]
    turns = leaves_upright != came_upright
    turns[closing] = False
    kept: Array = shapely.linearrings(corners[turns], indices=ring[turns])
    return kept
