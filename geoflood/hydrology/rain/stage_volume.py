"""Stage-volume sums for each hollow in one chunk.

A node's stage zone is the cells that get wet while its own surface rises: from its bottom (its pit
or pass) to its top, where it spills. So each cell of a puddle is in the zone of just one node.
"""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.hydrology.rain.pass_search import DRY
from geoflood.kernels.jit import ZERO, inlined, kernel

# Rounding leaves films of water, which would make the wet area depend on the chunks.
_THINNEST_WATER = 1e-9


class Ancestors(NamedTuple):
    """The links and levels for climbing the tree. All arrays are (nodes,)."""

    parents: Array  # int32
    skips: Array  # int32
    bottoms: Array  # float64
    tops: Array  # float64


class StageZones(NamedTuple):
    """One chunk's wet cells, sorted by stage zone."""

    starts: Array  # (zones + 1,) int64
    bottoms: Array  # (zones,) float64
    heights: Array  # (cells,) float
    rows: Array  # (cells,) uint16
    areas: Array  # (rows,) float64


def skips_of(parents: Array) -> Array:
    """Return a skip pointer for each node, so that any climb takes log n steps (Myers 1983)."""
    skips = parents.copy()
    _lengthen(parents, skips, np.zeros_like(parents))
    return skips


@kernel
def _lengthen(parents: Array, skips: Array, depths: Array) -> None:
    for node in range(parents.size - 1, -1, -1):
        parent = parents[node]
        depths[node] = depths[parent] + (parent != node)
        far = skips[parent]
        if depths[parent] - depths[far] == depths[far] - depths[skips[far]]:
            skips[node] = skips[far]


@inlined
def climb(ancestors: Ancestors, node: int, height: float) -> int:
    """Return the node, or the first above it, whose top is higher than the height."""
    while ancestors.tops[node] <= height:
        far = ancestors.skips[node]
        node = far if ancestors.tops[far] <= height else ancestors.parents[node]
    return node


def find_zones(
    hollows: Array, heights: Array, areas: Array, ancestors: Ancestors
) -> tuple[StageZones, Array, Array]:
    """Return the zones, their nodes, and (2, zones) with each one's area and volume when full.

    `hollows` is as in `pass_search`, and is overwritten.
    """
    nodes, sizes = np.zeros((2, min(hollows.size, ancestors.tops.size)), np.int32)
    count = _number(
        hollows, heights, ancestors, np.zeros(ancestors.tops.size, np.int32), nodes, sizes
    )
    nodes, starts, totals = (
        nodes[:count].copy(),
        np.append(0, sizes[:count].cumsum()),
        np.zeros((2, count)),
    )
    cells = np.empty(starts[-1], heights.dtype), np.empty(starts[-1], np.uint16)
    zones = StageZones(starts, ancestors.bottoms[nodes], *cells, areas)
    _sort(hollows, heights, ancestors.tops[nodes], zones, starts.copy(), totals)
    return zones, nodes, totals


@kernel
def _number(
    hollows: Array, heights: Array, ancestors: Ancestors, numbers: Array, nodes: Array, sizes: Array
) -> int:
    """Replace each hollow by its cell's zone. `numbers` has each node's zone plus 1, or 0."""
    count = 0
    for row in range(hollows.shape[0]):
        last_hollow, node = DRY, ZERO
        for column in range(hollows.shape[1]):
            hollow, height = hollows[row, column], heights[row, column]
            if hollow == DRY:
                continue
            if hollow != last_hollow or height < ancestors.bottoms[node]:
                last_hollow, node = hollow, hollow
            node = climb(ancestors, node, height)
            if not numbers[node]:
                nodes[count], numbers[node] = node, count + 1
                count += 1
            hollows[row, column] = zone = numbers[node] - 1
            sizes[zone] += 1
    return count


@kernel
def _sort(
    of_cell: Array, heights: Array, tops: Array, zones: StageZones, places: Array, totals: Array
) -> None:
    """Sort the cells by zone with a counting sort. `places` has each zone's next free index."""
    for row in range(of_cell.shape[0]):
        for column in range(of_cell.shape[1]):
            zone, height = of_cell[row, column], heights[row, column]
            if zone != DRY:
                zones.heights[places[zone]], zones.rows[places[zone]] = height, row
                places[zone] += 1
                totals[0, zone] += zones.areas[row]
                totals[1, zone] += zones.areas[row] * (tops[zone] - height)


@kernel
def sum_below_levels(zones: StageZones, chosen: Array, levels: Array) -> Array:
    """Return (2, chosen): each zone's wet area at a level, and the ground's volume under it."""
    sums = np.empty((2, chosen.size))
    for at, zone in enumerate(chosen):
        area = ground = 0.0
        for cell in range(zones.starts[zone], zones.starts[zone + 1]):
            height = zones.heights[np.uint32(cell)]
            wet = zones.areas[zones.rows[np.uint32(cell)]] * (height <= levels[at])
            area += wet
            ground += wet * (height - zones.bottoms[zone])
        sums[0, at], sums[1, at] = area, ground
    return sums


@kernel
def standing_depth(labels: Array, levels: Array, heights: Array, filled: Array) -> Array:
    """Return the depth under `levels[labels]`, but at most that under `filled`.

    `levels` is (labels,) float64. The others are flat: `labels` int32, and the rest of the heights'
    type.
    """
    depths = np.empty(heights.size, heights.dtype)
    for cell in range(labels.size):
        level, brim = levels[np.uint32(labels[cell])], filled[cell]
        depth = level - heights[cell]
        depth = depth if depth > _THINNEST_WATER else 0.0
        depths[cell] = depth if level < brim else brim - heights[cell]
    return depths
