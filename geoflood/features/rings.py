"""Trace the outlines of labelled regions along the edges of their cells.

A region must be connected through its cells' sides. Where two of its cells touch at a corner, the
ring keeps to the cell outside, so that no ring touches itself: the polygons are valid as they are.
The first ring of a region is its shell, and the others are its holes.
"""

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import kernel


def trace_rings(labels: Array) -> tuple[Array, Array, Array]:
    """Trace the closed rings of `labels`, (rows, columns) int32.

    Returns all corners as column and row, (corners, 2) int32; where each ring starts among them,
    (rings + 1,) int64; and its label, (rings,) int32.
    """
    padded = np.pad(labels, 1)
    untraced = (labels != 0) & (labels != padded[:-2, 1:-1])
    top_edges = int(np.count_nonzero(untraced))
    corners = np.empty((5 * top_edges, 2), np.int32)
    starts, owners = np.empty(top_edges + 1, np.int64), np.empty(top_edges, np.int32)
    rings = _trace(padded, untraced, corners, starts, owners)
    return corners[: starts[rings]], starts[: rings + 1], owners[:rings]


@kernel
def _trace(padded: Array, untraced: Array, corners: Array, starts: Array, owners: Array) -> int:
    """Walk with the region on the right, from each top edge that no ring has passed yet."""
    count = rings = 0
    for row in range(untraced.shape[0]):
        for column in range(untraced.shape[1]):
            if not untraced[row, column]:
                continue
            label = owners[rings] = padded[row + 1, column + 1]
            starts[rings] = count
            rings += 1
            x, y, across, down, turned = column, row, 1, 0, True
            while True:
                if turned:
                    corners[count, 0], corners[count, 1] = x, y
                    count += 1
                if across == 1:
                    if not untraced[y, x]:
                        break
                    untraced[y, x] = False
                x, y = x + across, y + down
                left = padded[y + (down - across > 0), x + (across + down > 0)]
                right = padded[y + (down + across > 0), x + (across - down > 0)]
                turned = left == label or right != label
                if left == label:
                    across, down = down, -across
                elif turned:
                    across, down = -down, across
    starts[rings] = count
    return rings
