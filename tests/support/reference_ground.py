"""The corrections, plainly and slowly. A cell's x and y are its column and its row."""

import heapq
import math

import numpy as np
import shapely
from reference import STEPS, is_drain, names, neighbour, valid_cells


def connected(first, shape, connectivity, belongs, boundary="edge"):
    cells = [first]
    for cell in cells:
        for name in names(connectivity):
            other = neighbour(np.zeros(shape), cell, name, boundary)
            if other and other not in cells and belongs(other):
                cells.append(other)
    return cells


def fill_voids(heights, boundary="edge"):
    ground = heights.copy()
    for first in map(tuple, np.argwhere(np.isnan(heights))):
        void = connected(first, heights.shape, 8, lambda cell: math.isnan(heights[cell]), boundary)
        if not any(is_drain(np.zeros(heights.shape), cell, 4, boundary) for cell in void):
            around = (neighbour(heights, cell, name, boundary) for cell in void for name in STEPS)
            ground[first] = min(heights[cell] for cell in around if cell)
    return ground


def touched(shape, like):
    rows, columns = np.indices(like.shape)
    inset = 1e-6 if shape.area else -1e-6
    cells = shapely.box(columns + inset, rows + inset, columns + 1 - inset, rows + 1 - inset)
    return shapely.intersects(shape, cells)


def raise_walls(heights, walls, rises):
    each = [touched(wall, heights) * rise for wall, rise in zip(walls, rises, strict=True)]
    return (heights + np.max(each, axis=0).astype(float)).astype(heights.dtype)


def cut_culverts(heights, culverts):
    ground = heights.copy()
    for line in culverts:
        ends = (heights[touched(shapely.get_point(line, at), heights)] for at in (0, -1))
        start, end = (float(np.fmin.reduce(each, initial=np.nan)) for each in ends)
        start, end = end if math.isnan(start) else start, start if math.isnan(end) else end
        for row, column in np.argwhere(touched(line, heights)):
            share = line.project(shapely.Point(column + 0.5, row + 0.5), normalized=True)
            if start + share * (end - start) < ground[row, column]:
                ground[row, column] = start + share * (end - start)
    return ground


def falls(shape, width, slope, like, to_metres):
    """`to_metres(row)` is the matrix from columns and rows to metres, for the cells of a row."""
    found = np.where(touched_by_parts(shape, like), 0, np.inf)
    x = np.arange(like.shape[1])
    for y in range(len(like)):
        cells = shapely.box(x + 1e-6, y + 1e-6, x + 1 - 1e-6, y + 1 - 1e-6)
        own, cells, centres = (
            shapely.transform(each, lambda places, y=y: places @ to_metres(y).T)
            for each in (shape, cells, shapely.points(x + 0.5, y + 0.5))
        )
        found[y, shapely.distance(own, cells) < width / 2] = 0
        if slope:
            found[y] = np.minimum(found[y], (shapely.distance(own, centres) - width / 2) / slope)
    return np.maximum(found, 0)


def touched_by_parts(shape, like):
    return np.any([touched(part, like) for part in shapely.get_parts(shape)], axis=0)


def build(heights, fall, raise_to=None, lower_to=None, raise_by=0, lower_by=0):
    ground = heights.astype(float)
    if raise_to is not None:
        ground = np.maximum(ground, raise_to - fall)
    if lower_to is not None:
        ground = np.minimum(ground, lower_to + fall)
    ground += np.maximum(raise_by - fall, 0) - np.maximum(lower_by - fall, 0)
    return ground.astype(heights.dtype)


def exits(heights, drains, closed, connectivity, boundary="edge"):
    """The drain cells, and those of them that are outlets whatever lies around them."""
    outlets = {cell for cell in valid_cells(heights) if drains[cell]}
    edge = {
        cell for cell in valid_cells(heights) if is_drain(heights, cell, connectivity, boundary)
    }
    if not edge | outlets:
        outlets.add(min(valid_cells(heights), key=heights.__getitem__))
    if not closed:
        return edge | outlets, outlets
    left = set(valid_cells(heights))
    while left:
        part = set(connected(min(left), heights.shape, connectivity, left.__contains__, boundary))
        left -= part
        if not part & outlets:
            outlets.add(min(part & edge, key=lambda cell: (heights[cell], cell)))
    return outlets, outlets


def fill(heights, drain_cells, outlets, connectivity, sea_level=None, boundary="edge"):
    levels = np.full_like(heights, np.nan)
    for cell in drain_cells:
        at_sea = sea_level is not None and cell not in outlets
        levels[cell] = max(heights[cell], sea_level) if at_sea else heights[cell]
    known = sorted((levels[cell], cell) for cell in drain_cells)
    while known:
        level, cell = heapq.heappop(known)
        for other in (neighbour(heights, cell, name, boundary) for name in names(connectivity)):
            if other and math.isnan(levels[other]):
                levels[other] = max(level, heights[other])
                heapq.heappush(known, (levels[other], other))
    return levels


def pits(heights, drain_cells, connectivity, boundary="edge"):
    seen = set()
    for first in (cell for cell in valid_cells(heights) if cell not in seen):
        level = heights[first]
        flat = connected(
            first, heights.shape, connectivity, lambda c, z=level: heights[c] == z, boundary
        )
        seen.update(flat)
        around = (
            neighbour(heights, c, name, boundary) for c in flat for name in names(connectivity)
        )
        if drain_cells.isdisjoint(flat) and not any(c and heights[c] < level for c in around):
            yield flat


def cheapest_cut(
    heights, pit, drain_cells, connectivity, longest, deepest, in_cells, boundary="edge"
):
    """Its cost, or None. Tries every count of straight and of slanting steps to every cell."""
    level = float(heights[pit[0]])
    queue, seen = sorted((0, cell, 0, 0) for cell in pit), set()
    while queue:
        cost, cell, straight, slanting = heapq.heappop(queue)
        around = {name: neighbour(heights, cell, name, boundary) for name in names(connectivity)}
        if cell in drain_cells or any(c and heights[c] < level for c in around.values()):
            return cost
        for name, other in around.items():
            slants = len(name) == 2 and not in_cells
            steps = straight + (not slants), slanting + slants
            fits = steps[0] + math.sqrt(2) * steps[1] <= longest
            if (
                other
                and fits
                and float(heights[other]) - level <= deepest
                and (other, steps) not in seen
            ):
                seen.add((other, steps))
                heapq.heappush(queue, (cost + float(heights[other]) - level, other, *steps))
    return None
