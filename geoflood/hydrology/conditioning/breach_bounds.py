"""Bounds that narrow the thorough search, for a pit whose cheapest cut is too long.

With a price on length, the cheapest path gets shorter. The price at which it just fits gives a
lower bound on the cost of every cut: this is the Lagrangian relaxation of Handler and Zang (1980),
"A dual algorithm for the constrained shortest path problem".
"""

from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.hydrology.conditioning.breach_search import (
    DRAINING,
    LONGEST,
    NO_CUT,
    Bounds,
    Window,
    cost_of,
)
from geoflood.kernels import heap
from geoflood.kernels.jit import kernel

_FAR = 2**30
_HIGHEST_PRICE = 2.0**24
_CLOSE_ENOUGH = 0.02
_ROUNDING = 1e-12


class _Path(NamedTuple):
    cost: int
    length: int
    price: float
    to_go: Array

    def at(self, price: float) -> float:
        """Return the lower bound that this path gives at a price."""
        return self.cost + price * (self.length - LONGEST)


def find_bounds(window: Window, pit: Array) -> Bounds | None:
    """Return the bounds for a pit, given as int64 cells, or None if no cut fits."""
    level = window.heights.flat[pit[0]]
    lower, ends = window.heights < level, window.kinds == DRAINING
    for down, across in window.offsets:
        ends[1:-1, 1:-1] |= lower[1 + down :, 1 + across :][: len(ends) - 2, : ends.shape[1] - 2]
    in_pit = np.zeros(ends.shape, np.bool_)
    in_pit.flat[pit] = True
    least_steps = np.full((3, 3), _FAR, np.int32)
    least_steps[*(1 + window.offsets.T)] = window.steps.min(axis=0)
    least_steps = np.minimum(least_steps, least_steps[::-1, ::-1])
    remaining = _distances(ends, least_steps)
    if remaining.flat[pit].min() > LONGEST:
        return None
    corridor = (remaining <= LONGEST - _distances(in_pit, least_steps)) & ~lower
    corridor &= window.heights - np.float64(level) <= window.deepest
    starts = np.flatnonzero(ends & corridor)

    def cheapest(price: float) -> _Path:
        return _Path(*_search_back(window, level, corridor.ravel(), starts, in_pit.ravel(), price))

    best = fitting = too_long = cheapest(0.0)
    if fitting.length > LONGEST:
        fitting = cheapest(_HIGHEST_PRICE)
    if fitting.length > LONGEST or fitting.cost == NO_CUT:
        return None
    while fitting.cost - best.at(best.price) > _CLOSE_ENOUGH * fitting.cost:
        price = (fitting.cost - too_long.cost) / (too_long.length - fitting.length)
        path = cheapest(min(price, _HIGHEST_PRICE))
        if not fitting.length < path.length < too_long.length:
            best = path
            break
        best = max(best, path, key=lambda each: each.at(each.price))
        fitting, too_long = (fitting, path) if path.length > LONGEST else (path, too_long)
    margin = int(_ROUNDING * (fitting.cost + best.price * LONGEST)) + 1
    return Bounds(remaining.ravel().astype(np.int64), best.to_go, best.price, fitting.cost + margin)


@kernel
def _distances(sources: Array, steps: Array) -> Array:
    """Return the int32 chamfer distance from the true cells. `steps` is (3, 3) int32."""
    rows, columns = sources.shape
    distances, offers = np.full(sources.shape, _FAR, np.int32), np.empty(columns, np.int32)
    for scanned in range(2 * (rows - 2)):
        down = 1 if scanned < rows - 2 else -1
        row = 1 + scanned if down > 0 else 2 * (rows - 2) - scanned
        here, before, step = distances[row], distances[row - down], steps[1 + down]
        for column in range(1, columns - 1):
            least = min(
                before[column + 1] + np.int64(step[0]), before[column - 1] + np.int64(step[2])
            )
            least = min(least, before[column] + np.int64(step[1]), here[column])
            offers[column] = 0 if sources[row, column] else least
        eastwards = westwards = _FAR
        for column in range(1, columns - 1):
            offers[column] = eastwards = min(offers[column], eastwards + steps[1, 2])
        for column in range(columns - 2, 0, -1):
            here[np.uint32(column)] = westwards = min(
                offers[np.uint32(column)], westwards + steps[1, 0]
            )
    return distances


@kernel
def _search_back(
    window: Window, level: float, corridor: Array, ends: Array, in_pit: Array, price: float
) -> tuple[int, int, float, Array]:
    """Run Dijkstra's search from the ends to the pit, and return the fields of a `_Path`."""
    heights, width, directions = (
        window.heights.ravel(),
        window.heights.shape[1],
        len(window.offsets),
    )
    to_go, done = np.full(heights.size, NO_CUT), ~corridor
    costs, lengths = np.empty(heights.size, np.int64), np.empty(heights.size, np.int64)
    queue, queued = np.empty((directions * heights.size, 3), np.int64), 0
    for cell in ends:
        to_go[cell] = costs[cell] = lengths[cell] = 0
        queued = heap.push(queue, queued, 0, 0, cell)
    while queued:
        cell, queued = heap.pop(queue, queued), queued - 1
        if in_pit[cell]:
            return costs[cell], lengths[cell], price, np.minimum(to_go, to_go[cell])
        if done[cell]:
            continue
        done[cell], own = True, cost_of(heights[cell] - np.float64(level))
        for direction in range(directions):
            down, across = window.offsets[direction, 0], window.offsets[direction, 1]
            before = np.uint32(cell - down * width - across)
            if not done[before]:
                step = window.steps[cell // width - down, direction]
                offer = to_go[cell] + own + np.int64(price * step)
                if offer < to_go[before]:
                    to_go[before] = offer
                    costs[before], lengths[before] = costs[cell] + own, lengths[cell] + step
                    queued = heap.push(queue, queued, offer, 0, before)
    return NO_CUT, 0, price, to_go
