"""The textbook priority-flood, one cell at a time, for teaching. `fill` gives the same levels."""

import heapq
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Joins, Layout
from geoflood.georef.compass import NO_SINK, OUTLET
from geoflood.georef.grid import Grid, sink_codes

UNKNOWN, TODO, DONE, NODATA = "unknown", "todo", "done", "nodata"

Cell = tuple[int, int]


class Step(NamedTuple):
    """The state of the flood after one step."""

    level: Array
    sink: Array
    state: Array
    current: Cell | None


def flood_steps(heights: Array, grid: Grid, sea: float, joins: Joins) -> Iterator[Step]:
    """Yield the state after each cell. `sea` is NaN for none. Ties go first in, first out."""
    level = np.full_like(heights, np.nan)
    sink = np.full(heights.shape, NO_SINK, np.uint8)
    state = np.where(np.isnan(heights), NODATA, UNKNOWN)
    offsets, codes = grid.offsets(4).tolist(), sink_codes(4)
    todo: list[tuple[float, int, Cell]] = []
    arrivals = count()
    layout = Layout.square(grid.shape, 1).with_joins(joins)  # each cell is a chunk

    def around(cell: Cell) -> list[Cell | None]:
        """Return the neighbours in compass order, with None for nodata and beyond the border."""
        near = (layout.neighbour(cell, *step) for step in offsets)
        return [other if other and state[other] != NODATA else None for other in near]

    def reach(cell: Cell, from_level: float, code: int) -> None:
        level[cell], sink[cell], state[cell] = np.fmax(heights[cell], from_level), code, TODO
        heapq.heappush(todo, (level[cell], next(arrivals), cell))

    for row, column in np.argwhere(state == UNKNOWN).tolist():
        if None in (neighbours := around((row, column))):
            above_sea = heights[row, column] > sea
            reach((row, column), sea, codes[neighbours.index(None)] if above_sea else OUTLET)
    if not todo and (state == UNKNOWN).all():  # a map with no edge drains at its lowest cell
        lowest_cells = np.flatnonzero(heights == heights.min())
        first = lowest_cells[grid.reading_order(lowest_cells).argmin()]
        reach(divmod(int(first), grid.shape[1]), sea, OUTLET)
    yield Step(level.copy(), sink.copy(), state.copy(), None)

    while todo:
        lowest, _, current = heapq.heappop(todo)
        state[current] = DONE
        for way_back, neighbour in zip(np.roll(codes, 2), around(current), strict=True):
            if neighbour and state[neighbour] == UNKNOWN:
                reach(neighbour, lowest, way_back)
        yield Step(level.copy(), sink.copy(), state.copy(), current)
