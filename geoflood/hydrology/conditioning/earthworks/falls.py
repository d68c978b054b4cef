"""Find how far a work's side slopes have fallen at each cell: 0 in its core.

The search descends the tree of blocks, and keeps in each only the segments that may be the nearest
to one of its cells. So its time grows with the cells in reach, not with those times the segments.
Distances are exact, and measured with the size of the cell that they are measured from.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.features.rasterize import ROUNDING
from geoflood.hydrology.conditioning.earthworks.blocks import Blocks, box_of
from geoflood.kernels.jit import ZERO, inlined

_Metric = tuple[float, float, float]  # a cell's metres along and across its row, and the shear
_Line = tuple[float, float, float, float]  # y0, x0, y1 and x1, in cells of the whole raster


class Falls(NamedTuple):
    """The falls of one work in one chunk."""

    values: Array  # (rows, columns), and infinite where the work has none
    cells: Array  # int32: the flat indices of the others
    count_of_cells: Array  # (1,) int64
    ceilings: Array  # by block: no value in it is higher
    owners: Array  # by block: the row of the work that its ceiling holds for
    sizes: Array  # (rows, 2): the metres of a cell along and across the row
    shear: float  # the columns by which a row is shifted against the one before
    top: int
    left: int


class Search(NamedTuple):
    """The segments that matter to a block, after those that matter to the blocks around it."""

    kept: Array  # int32, with room for all segments at each depth
    ends: Array  # int64: where those of each depth end


@inlined
def note(falls: Falls, row: int, column: int, fall: float) -> None:
    """Give a cell this fall, unless it has a smaller one."""
    if fall < falls.values[row, column]:
        if falls.values[row, column] == np.inf:
            falls.cells[falls.count_of_cells[0]] = row * falls.values.shape[1] + column
            falls.count_of_cells[0] += 1
        falls.values[row, column] = fall


@inlined
def spread(
    segments: Array, first: int, stop: int, blocks: Blocks, falls: Falls, search: Search
) -> None:
    """Note the width and the slopes of some segments of one work. Not the cells that they touch."""
    (kept, ends), work = search, segments[first]["row"]
    ends[0] = ends[1] = 0
    for at in range(first, stop):
        segment = segments[at]
        if max(segment["radius"], segment["slope"]) > 0 and math.isfinite(segment["x0"]):
            kept[ends[1]] = at
            ends[1] += 1
    block = depth = ZERO + (ends[1] > 0)
    while block:
        start = ends[depth]
        ends[depth + 1] = _choose(segments, kept, ends[depth - 1], start, block, blocks, falls)
        if ends[depth + 1] > start:
            if 2 * block < len(blocks.boxes):
                block, depth = 2 * block, depth + 1
                continue
            _note_leaf(segments, kept, start, ends[depth + 1], box_of(blocks, block), falls)
            _set_ceiling(falls, block, work, _highest_in(box_of(blocks, block), falls))
        while block & 1:
            both = max(_ceiling(falls, block - 1, work), _ceiling(falls, block, work))
            block, depth = block >> 1, depth - 1
            _set_ceiling(falls, block, work, min(both, _ceiling(falls, block, work)))
        block += block > 0


@inlined
def _ceiling(falls: Falls, block: int, work: int) -> float:
    """Return a limit to the falls in a block, so that a large work's later parts can skip it."""
    ceiling: float = falls.ceilings[block] if falls.owners[block] == work else np.inf
    return ceiling


@inlined
def _set_ceiling(falls: Falls, block: int, work: int, ceiling: float) -> None:
    falls.ceilings[block], falls.owners[block] = ceiling, work


@inlined
def _highest_in(box: tuple[int, ...], falls: Falls) -> float:
    highest = 0.0
    for row in range(box[0], box[1]):
        for column in range(box[2], box[3]):
            highest = max(highest, falls.values[row, column])
    return highest


@inlined
def _choose(
    segments: Array, kept: Array, first: int, start: int, block: int, blocks: Blocks, falls: Falls
) -> int:
    """Copy those of `kept[first:start]` that matter to a block behind them. Return their end."""
    work, (top, bottom, left, right) = segments[kept[first]], box_of(blocks, block)
    # From this fall on, the work changes nothing here.
    most = max(work["raise_to"] - blocks.lows[block], blocks.highs[block] - work["lower_to"])
    most = min(max(most, abs(work["change"])), _ceiling(falls, block, work["row"]))
    if most <= 0:
        return start
    metric, stretch = (
        (falls.sizes[top, 0], falls.sizes[top, 1], falls.shear),
        blocks.stretches[block],
    )
    y, x = falls.top + (top + bottom) / 2, falls.left + (left + right) / 2
    half = _half_diagonal(bottom - top, right - left, metric)

    stop, least, best = start, np.inf, ZERO
    for at in range(first, start):
        segment = segments[kept[at]]
        distance = _offset(_line(segment), y, x, metric)[0]
        if (distance + half) * stretch < segment["radius"]:
            for row in range(top, bottom):
                for column in range(left, right):
                    note(falls, row, column, 0.0)
            _set_ceiling(falls, block, work["row"], 0.0)
            return start
        if (distance - half) / stretch - segment["radius"] < most * segment["slope"]:
            kept[stop] = kept[at]
            stop += 1
            if segment["slope"] > 0 and (distance - segment["radius"]) / segment["slope"] < least:
                least, best = (distance - segment["radius"]) / segment["slope"], kept[at]
    if least == np.inf or stop - start < 3:
        return stop

    # A distance is convex, so each lies above its tangent, and the best one at most `bend` above.
    distance, best_u, best_v = _offset(_line(segments[best]), y, x, metric)
    best_slope, bend = segments[best]["slope"], half * min(half / (2 * distance), 2.0)
    least += (bend + (stretch - 1) * (distance + half)) / best_slope
    end = start
    for at in range(start, stop):
        radius, slope = segments[kept[at]]["radius"], segments[kept[at]]["slope"]
        distance, u, v = _offset(_line(segments[kept[at]]), y, x, metric)
        u, v = u / slope - best_u / best_slope, v / slope - best_v / best_slope
        fall = (distance - radius - (stretch - 1) * (distance + half)) / slope
        may_touch = radius > 0 and (distance - half) / stretch < radius
        if may_touch or not fall - half * math.sqrt(u * u + v * v) > least:
            kept[end] = kept[at]
            end += 1
    return end


@inlined
def _note_leaf(
    segments: Array, kept: Array, start: int, stop: int, box: tuple[int, ...], falls: Falls
) -> None:
    for row in range(box[0], box[1]):
        metric = falls.sizes[row, 0], falls.sizes[row, 1], falls.shear
        y = falls.top + row + 0.5
        for column in range(box[2], box[3]):
            x, fall = falls.left + column + 0.5, falls.values[row, column]
            for at in range(start, stop):
                if fall == 0:
                    break
                fall = min(fall, _fall(segments[kept[at]], y, x, metric))
            note(falls, row, column, fall)


@inlined
def _fall(segment: Any, y: float, x: float, metric: _Metric) -> float:
    """Return one segment's fall in the cell around y and x, unless its line touches that."""
    line, radius, (along, across, shear) = _line(segment), segment["radius"], metric
    distance, u, v = _offset(line, y, x, metric)
    gap: float = distance - radius
    extent = (abs(u * along) + abs(u * along * shear + v * across)) / 2  # of the cell, that way
    if radius > 0 and (gap <= 0 or (gap < extent and _to_cell(line, y, x, metric) < radius)):
        return 0.0
    return gap / float(segment["slope"]) if segment["slope"] > 0 else math.inf


@inlined
def _to_cell(line: _Line, y: float, x: float, metric: _Metric) -> float:
    """Return the metres from a line to the sides of the cell around y and x, if it crosses none."""
    least, down, across = np.inf, 0.5 - ROUNDING, 0.5 - ROUNDING
    for _ in range(4):
        side = y + down, x + across, y + across, x - down
        least = min(least, _offset(line, side[0], side[1], metric)[0])
        for end in range(0, 4, 2):
            least = min(least, _offset(side, line[end], line[end + 1], metric)[0])
        down, across = across, -down
    return least


@inlined
def _line(segment: Any) -> _Line:
    return segment["y0"], segment["x0"], segment["y1"], segment["x1"]


@inlined
def _offset(line: _Line, y: float, x: float, metric: _Metric) -> tuple[float, float, float]:
    """Return the metres from a line to a position, and the direction as a unit vector."""
    (y0, x0, y1, x1), (along, across, shear) = line, metric
    u, v = (x - x0 + shear * (y - y0)) * along, (y - y0) * across
    line_u, line_v = (x1 - x0 + shear * (y1 - y0)) * along, (y1 - y0) * across
    squared = line_u * line_u + line_v * line_v
    share = min(max((u * line_u + v * line_v) / squared, 0.0), 1.0) if squared > 0 else 0.0
    u, v = u - share * line_u, v - share * line_v
    distance = math.sqrt(u * u + v * v)
    return (distance, u / distance, v / distance) if distance > 0 else (0.0, 0.0, 0.0)


@inlined
def _half_diagonal(rows: int, columns: int, metric: _Metric) -> float:
    u, v = (columns + abs(metric[2]) * rows) * metric[0], rows * metric[1]
    return math.sqrt(u * u + v * v) / 2
