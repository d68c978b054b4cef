"""The cells under the hollows' water.

A node's shore is the cells that get wet while its own surface rises: from its `bottoms`, its pit or
pass, to its `tops`, where it spills. So each cell of a puddle is on the shore of just one node.
"""

from typing import NamedTuple

import numpy as np

from geoflood.grid import Array
from geoflood.kernels.jit import inlined, kernel
from geoflood.kernels.passes import DRY

# Rounding leaves films of water, which would make the wet area depend on the chunks.
_THINNEST_WATER = 1e-9


class Ladder(NamedTuple):
    """What it takes to climb the tree. All are (nodes,)."""

    parents: Array  # int32
    skips: Array  # int32
    bottoms: Array  # float64
    tops: Array  # float64


class Shores(NamedTuple):
    """One chunk's cells, sorted by the node on whose shore they are."""

    starts: Array  # (shores + 1,) int64
    bottoms: Array  # (shores,) float64
    heights: Array  # (cells,) float
    rows: Array  # (cells,) uint16
    areas: Array  # (rows,) float64


@kernel
def skips_of(parents: Array) -> Array:
    """An ancestor for each node, such that any climb takes log n steps (Myers 1983)."""
    skips, depths = parents.copy(), np.zeros(parents.size, np.int32)
    for node in range(parents.size - 1, -1, -1):
        parent = parents[node]
        depths[node] = depths[parent] + (parent != node)
        far = skips[parent]
        if depths[parent] - depths[far] == depths[far] - depths[skips[far]]:
            skips[node] = skips[far]
    return skips


@inlined
def _climb(ladder: Ladder, node: int, height: float) -> int:
    while ladder.tops[node] <= height:
        far = ladder.skips[node]
        node = far if ladder.tops[far] <= height else ladder.parents[node]
    return node


@kernel
def find_shores(
    hollows: Array, heights: Array, areas: Array, ladder: Ladder, numbers: Array
) -> tuple[Shores, Array, Array]:
    """The shores, their nodes, and (2, shores) with each one's area and volume up to its top.

    `hollows`, as in `passes`, is used up. So is `numbers`, (nodes,) int32, which starts as zeros.
    """
    rows, columns = hollows.shape
    nodes, count = np.empty(hollows.size, np.int32), 0
    starts = np.zeros(min(hollows.size, numbers.size) + 2, np.int64)
    for row in range(rows):
        last_hollow, node = DRY, 0
        for column in range(columns):
            hollow, height = hollows[row, column], heights[row, column]
            if hollow == DRY:
                continue
            if hollow != last_hollow or height < ladder.bottoms[node]:
                last_hollow, node = hollow, hollow
            node = _climb(ladder, node, height)
            if not numbers[node]:
                nodes[count], numbers[node] = node, count + 1
                count += 1
            hollows[row, column] = numbers[node] - 1
            starts[numbers[node] + 1] += 1

    # A counting sort, during which each start stands one place late and moves on to the next.
    for shore in range(count):
        starts[shore + 2] += starts[shore + 1]
    cells = starts[count + 1]
    cell_heights, cell_rows = np.empty(cells, heights.dtype), np.empty(cells, np.uint16)
    bottoms, held = np.empty(count), np.zeros((2, count))
    for row in range(rows):
        for column in range(columns):
            shore, height = hollows[row, column], heights[row, column]
            if shore != DRY:
                cell_heights[starts[shore + 1]], cell_rows[starts[shore + 1]] = height, row
                starts[shore + 1] += 1
                bottoms[shore] = ladder.bottoms[nodes[shore]]
                held[0, shore] += areas[row]
                held[1, shore] += areas[row] * (ladder.tops[nodes[shore]] - height)
    shores = Shores(starts[: count + 1].copy(), bottoms, cell_heights, cell_rows, areas)
    return shores, nodes[:count].copy(), held


@kernel
def under_water(shores: Shores, chosen: Array, levels: Array) -> Array:
    """(2, chosen): each shore's area up to a level, and its ground's volume above its bottom."""
    sums = np.empty((2, chosen.size))
    for at, shore in enumerate(chosen):
        area = ground = 0.0
        for cell in range(shores.starts[shore], shores.starts[shore + 1]):
            height = shores.heights[np.uint32(cell)]
            wet = shores.areas[shores.rows[np.uint32(cell)]] * (height <= levels[at])
            area += wet
            ground += wet * (height - shores.bottoms[shore])
        sums[0, at], sums[1, at] = area, ground
    return sums


@kernel
def standing_depth(labels: Array, levels: Array, heights: Array, filled: Array) -> Array:
    """The depth under `levels[labels]`, and never more than under `filled`.

    `levels` is (labels,) float64. The others are flat: int32, and twice the heights' type.
    """
    depths = np.empty_like(heights)
    for cell in range(labels.size):
        level, brim = levels[np.uint32(labels[cell])], filled[cell]
        depth = level - heights[cell]
        depth = depth if depth > _THINNEST_WATER else 0.0
        depths[cell] = depth if level < brim else brim - heights[cell]
    return depths
