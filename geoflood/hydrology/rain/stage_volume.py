"""Stage-volume sums for each hollow in one chunk.

A node's stage zone is the cells that get wet while its own surface rises: from its bottom (its pit
or pass) to its top, where it spills. So each cell of a puddle is in the zone of just one node.
"""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.hydrology.rain.pass_search import WetCells, place_of
from geoflood.kernels.jit import ZERO, inlined, kernel

# Rounding leaves films of water, which would make the wet area depend on the chunks.
_THINNEST_WATER = 1e-9


class Ancestors(NamedTuple):
    """The links and levels for climbing the tree. All arrays are (nodes,)."""

    parents: Array  # int32: the first node above that has a higher top, or else the root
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


def ancestors_of(parents: Array, bottoms: Array, tops: Array) -> Ancestors:
    """Return the links, with skip pointers so that any climb takes log n steps (Myers 1983).

    Where heights are rounded, most nodes are as high as their children, and are passed over.
    """
    ancestors = Ancestors(parents.copy(), parents.copy(), bottoms, tops)
    _lengthen(ancestors, np.zeros_like(parents))
    return ancestors


@kernel
def _lengthen(ancestors: Ancestors, depths: Array) -> None:
    parents, skips, _, tops = ancestors
    for node in range(parents.size - 1, -1, -1):
        parent = parents[node]
        if tops[parent] == tops[node]:
            parent = parents[node] = skips[node] = parents[parent]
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
    wet: WetCells, areas: Array, ancestors: Ancestors
) -> tuple[StageZones, Array, Array]:
    """Return the zones, their nodes, and (2, zones) with each one's area and volume when full."""
    of_cell, numbers = np.empty(wet.size, np.int32), np.zeros(ancestors.tops.size, np.int32)
    nodes, sizes = np.zeros((2, min(of_cell.size, numbers.size)), np.int32)
    count = _number(wet, ancestors, numbers, of_cell, nodes, sizes)
    nodes, starts = nodes[:count].copy(), np.append(0, sizes[:count].cumsum())
    cells = np.empty(of_cell.size, wet.heights.dtype), np.empty(of_cell.size, np.uint16)
    zones = StageZones(starts, ancestors.bottoms[nodes], *cells, areas)
    totals = np.zeros((2, count))
    _sort(wet, of_cell, ancestors.tops[nodes], zones, starts.copy(), totals)
    return zones, nodes, totals


@kernel
def _number(
    wet: WetCells, ancestors: Ancestors, numbers: Array, of_cell: Array, nodes: Array, sizes: Array
) -> int:
    """Find each cell's zone. `numbers` has each node's zone plus 1, or 0."""
    count = cell = 0
    for run in range(wet.runs.starts.size):
        row, first, stop = place_of(wet, run)
        last_label, last_height, node = -1, np.inf, ZERO
        for column in range(first, stop):
            label, height = wet.labels[row, column], wet.heights[row, column]
            # Water that covers this cell joins a lower neighbour's, so the climb can go on.
            if height < last_height and (label != last_label or height < ancestors.bottoms[node]):
                node = wet.hollow_of_label[label]
            last_label, last_height, node = label, height, climb(ancestors, node, height)
            if not numbers[node]:
                nodes[count], numbers[node] = node, count + 1
                count += 1
            of_cell[cell] = zone = numbers[node] - 1
            sizes[zone] += 1
            cell += 1
    return count


@kernel
def _sort(
    wet: WetCells, of_cell: Array, tops: Array, zones: StageZones, places: Array, totals: Array
) -> None:
    """Sort the cells by zone with a counting sort. `places` has each zone's next free index."""
    cell = 0
    for run in range(wet.runs.starts.size):
        row, first, stop = place_of(wet, run)
        for column in range(first, stop):
            zone, height = np.uint32(of_cell[cell]), wet.heights[row, column]
            place = np.uint32(places[zone])
            zones.heights[place], zones.rows[place] = height, row
            places[zone] += 1
            totals[0, zone] += zones.areas[row]
            totals[1, zone] += zones.areas[row] * (tops[zone] - height)
            cell += 1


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


def standing_depths(starts: Array, stops: Array, levels: Array, *rasters: Array) -> Array:
    """Return the depths in some runs of cells: under `levels[labels]`, but at most under `filled`.

    `levels` is (labels,) float64, and the rasters are `labels`, `heights` and `filled`.
    """
    labels, heights, filled = (each.ravel() for each in rasters)
    depths = np.empty((stops - starts).sum(), heights.dtype)
    _subtract(starts, stops, levels, labels, heights, filled, depths)
    return depths


@kernel
def _subtract(
    starts: Array,
    stops: Array,
    levels: Array,
    labels: Array,
    heights: Array,
    filled: Array,
    depths: Array,
) -> None:
    count = 0
    for run in range(starts.size):
        for cell in range(np.uint32(starts[run]), np.uint32(stops[run])):
            level, brim = levels[np.uint32(labels[cell])], filled[cell]
            depth = level - heights[cell]
            depth = depth if depth > _THINNEST_WATER else 0.0
            depths[count] = depth if level < brim else brim - heights[cell]
            count += 1
