"""The rules, plainly and slowly, cell by cell. Row 0 is north. Shares no code with geoflood."""

import heapq
import math
from collections import deque

import numpy as np

STEPS = {
    "N": (-1, 0),
    "NE": (-1, 1),
    "E": (0, 1),
    "SE": (1, 1),
    "S": (1, 0),
    "SW": (1, -1),
    "W": (0, -1),
    "NW": (-1, -1),
}
CODES = {"E": 1, "SE": 2, "S": 4, "SW": 8, "W": 16, "NW": 32, "N": 64, "NE": 128}
NAMES = {code: name for name, code in CODES.items()}


def names(connectivity):
    return list(STEPS) if connectivity == 8 else ["N", "E", "S", "W"]


def valid_cells(surface):
    return [cell for cell in np.ndindex(surface.shape) if not math.isnan(surface[cell])]


def neighbour(surface, cell, name, boundary="edge"):
    """The cell in that direction, or None for nodata and beyond the border."""
    rows, columns = surface.shape
    row, column = cell[0] + STEPS[name][0], cell[1] + STEPS[name][1]
    if boundary in ("wrap", "torus"):
        row %= rows
    if boundary != "edge":
        column %= columns
    inside = 0 <= row < rows and 0 <= column < columns
    return (row, column) if inside and not math.isnan(surface[row, column]) else None


def unwrapped(boundary):
    """The boundary of all but the drops, which alone wrap."""
    return "edge" if boundary == "wrap" else boundary


def is_drain(surface, cell, connectivity, boundary="edge"):
    around = (neighbour(surface, cell, name, unwrapped(boundary)) for name in names(connectivity))
    return None in around


def drain_cells(heights, connectivity, boundary):
    """Those on the edge or, if there are none, the lowest cell."""
    cells = valid_cells(heights)
    on_edge = [cell for cell in cells if is_drain(heights, cell, connectivity, boundary)]
    return set(on_edge or sorted(cells, key=heights.__getitem__)[:1])


def fill(heights, connectivity=4, sea_level=None, boundary="edge"):
    levels = np.full_like(heights, np.nan)
    known = []
    for cell in drain_cells(heights, connectivity, boundary):
        levels[cell] = heights[cell] if sea_level is None else max(heights[cell], sea_level)
        heapq.heappush(known, (levels[cell], cell))
    while known:
        level, cell = heapq.heappop(known)
        for name in names(connectivity):
            other = neighbour(heights, cell, name, unwrapped(boundary))
            if other and math.isnan(levels[other]):
                levels[other] = max(level, heights[other])
                heapq.heappush(known, (levels[other], other))
    return levels


def drops(surface, cell, connectivity=4, boundary="edge", sea_level=None, dx=1, dy=1):
    found = []
    for name in names(connectivity):
        other = neighbour(surface, cell, name, boundary)
        there = surface[other] if other else sea_level
        drop = 0 if there is None else float(surface[cell]) - float(surface.dtype.type(there))
        distance = math.hypot(STEPS[name][0] * dy, STEPS[name][1] * dx)
        found.append(max(drop, 0) * (dy / distance))
    return found


def totals_and_weights(surface, exponent=2, sinks=None, **routing):
    directions = names(routing.get("connectivity", 4))
    totals = np.full(surface.shape, np.nan)
    weights = np.full((len(directions), *surface.shape), np.nan)
    for cell in valid_cells(surface):
        found = drops(surface, cell, **routing)
        if max(found) == 0:
            total = 0
            shares = [sinks is not None and sinks[cell] == CODES[name] for name in directions]
        elif exponent == math.inf:
            total = max(found)
            shares = [number == found.index(total) for number in range(len(found))]
        else:
            total = sum(drop**exponent for drop in found)
            shares = [drop**exponent / total for drop in found]
        totals[cell], weights[:, *cell] = total, shares
    return totals, weights


def sinks_and_steps(surface, ground=None, **routing):
    connectivity, boundary = routing.get("connectivity", 4), routing.get("boundary", "edge")
    directions = names(connectivity)
    drains = drain_cells(surface if ground is None else ground, connectivity, boundary)
    sinks, steps = np.full(surface.shape, 255, np.uint8), {}
    for cell in valid_cells(surface):
        found = drops(surface, cell, **routing)
        sinks[cell] = CODES[directions[found.index(max(found))]] if max(found) else 0
        if max(found) or cell in drains:
            steps[cell] = 0

    def level_neighbours(cell):
        others = {name: neighbour(surface, cell, name, unwrapped(boundary)) for name in directions}
        return {
            n: other for n, other in others.items() if other and surface[other] == surface[cell]
        }

    queue = deque(steps)
    while queue:
        cell = queue.popleft()
        for other in level_neighbours(cell).values():
            if other not in steps:
                steps[other] = steps[cell] + 1
                queue.append(other)
    for cell, count in steps.items():
        if count:
            nearer = {n: c for n, c in level_neighbours(cell).items() if steps[c] == count - 1}
            sinks[cell] = CODES[
                min(nearer, key=lambda n: 0 if ground is None else ground[nearer[n]])
            ]
    return sinks, steps


def accumulate(weights, runoff=None, boundary="edge", sea=None):
    """The accumulation, and where the water ended. `sea` is a mask of the cells under it."""
    directions, surface = names(len(weights)), weights[0]
    water = np.where(np.isnan(surface), np.nan, 1.0 if runoff is None else np.nan_to_num(runoff))
    water = water.astype(float)
    gifts = {
        cell: [
            (neighbour(surface, cell, name, boundary), share / sum(map(float, weights[:, *cell])))
            for name, share in zip(directions, map(float, weights[:, *cell]), strict=True)
            if share > 0
        ]
        for cell in valid_cells(surface)
    }
    donors = dict.fromkeys([*gifts, None], 0)
    for other, _ in (gift for given in gifts.values() for gift in given):
        donors[other] += 1
    ended = dict.fromkeys(("border", "nodata", "sea", "flats"), 0.0)
    ready = [cell for cell in gifts if not donors[cell]]
    for cell in ready:
        if not gifts[cell] and sea is not None and sea[cell]:
            ended["sea"] += water[cell]
        elif not gifts[cell]:
            on_border = is_drain(np.zeros(surface.shape), cell, 4, boundary)
            drains = is_drain(surface, cell, len(weights), boundary)
            ended["border" if on_border else "nodata" if drains else "flats"] += water[cell]
        for other, share in gifts[cell]:
            if other is None:
                ended["sea"] += water[cell] * share
                continue
            water[other] += water[cell] * share
            donors[other] -= 1
            if not donors[other]:
                ready.append(other)
    assert len(ready) == len(gifts), "the weights form a cycle"
    return water, ended


def puddles(filled, heights, connectivity=4, boundary="edge"):
    """The table's rows for cells of 1 by 1, and a raster of the ids."""
    depth, boundary = filled - heights, unwrapped(boundary)
    drains = drain_cells(heights, connectivity, boundary)
    sinks, steps = sinks_and_steps(filled, heights, connectivity=connectivity, boundary=boundary)
    ids, rows = np.zeros(filled.shape, int), []
    for first in valid_cells(filled):
        if depth[first] <= 0 or ids[first]:
            continue
        cells, ids[first] = [first], len(rows) + 1
        for cell in cells:
            for name in names(connectivity):
                other = neighbour(filled, cell, name, boundary)
                if other and depth[other] > 0 and not ids[other]:
                    ids[other] = ids[first]
                    cells.append(other)
        x = y = math.nan
        if drains.isdisjoint(cells):
            nearest = min(cells, key=lambda cell: (steps[cell], cell))
            y, x = (at + 0.5 for at in neighbour(filled, nearest, NAMES[sinks[nearest]], boundary))
        depths = [float(depth[cell]) for cell in cells]
        size = len(cells)
        rows.append((ids[first], filled[first], max(depths), size, size, sum(depths), x, y))
    return np.array(rows, float).reshape(-1, 8), ids
