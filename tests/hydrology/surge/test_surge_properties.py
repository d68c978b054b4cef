"""The sea level that reaches each cell, against a plain priority-flood from the starts."""

import heapq

import dask
import numpy as np
import pytest
import shapely
from terrain import assert_identical, in_chunks, odd_side, random_terrain

import geoflood as gf

pytestmark = pytest.mark.filterwarnings("ignore::geoflood.GeofloodWarning")


def around(cell, shape, connectivity):
    steps = [
        (y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if 0 < abs(y) + abs(x) <= connectivity / 4
    ]
    others = ((cell[0] + y, cell[1] + x) for y, x in steps)
    return [(y, x) for y, x in others if 0 <= y < shape[0] and 0 <= x < shape[1]]


def plain_starts(heights, shapes, connectivity):
    touched = set()
    for shape in shapes:
        own = [
            c
            for c in np.ndindex(heights.shape)
            if shape.intersects(shapely.box(c[1], c[0], c[1] + 1, c[0] + 1))
        ]
        for cell in own if shape.geom_type == "Point" else ():
            joined = around(cell, heights.shape, 8) if np.isnan(heights[cell]) else []
            own += [other for other in joined if np.isnan(heights[other]) and other not in own]
        touched |= {*own}
    shore = {
        o for c in touched if np.isnan(heights[c]) for o in around(c, heights.shape, connectivity)
    }
    return [cell for cell in touched | shore if not np.isnan(heights[cell])]


def plain_flood(heights, starts, connectivity):
    levels, queue = np.full_like(heights, np.nan), sorted((heights[cell], cell) for cell in starts)
    while queue:
        level, cell = heapq.heappop(queue)
        if np.isnan(levels[cell]):
            levels[cell] = level
            for other in around(cell, heights.shape, connectivity):
                if not np.isnan(heights[other]):
                    heapq.heappush(queue, (max(level, heights[other]), other))
    return levels


@pytest.mark.parametrize("seed", range(84))
def test_the_sea_equals_a_plain_flood(seed):
    heights, rng, connectivity = random_terrain(seed), np.random.default_rng(seed), 4 + seed % 2 * 4
    heights[rng.random(heights.shape) < [0, 0.2, 0.45][seed % 3]] = np.nan
    if seed % 5 == 0:  # whole chunks of nodata
        heights = np.pad(heights, ((0, 7), (0, 7)), constant_values=np.nan)
    places = rng.random((4, 2)) * heights.shape[::-1]
    shapes = [
        shapely.Point(places[0]),
        shapely.LineString(places[1:3]),
        shapely.Polygon(places[1:]),
    ]
    shapes = [shapes[0], shapes[seed % 3]][seed % 4 == 0 :]
    options = {"sea": shapes, "surge": [3, 4.5], "connectivity": connectivity}
    land = gf.Drainage(in_chunks(heights, odd_side(seed // 2)), **options)
    with dask.config.set(scheduler="synchronous"):
        if not (starts := plain_starts(heights, shapes, connectivity)):
            with pytest.raises(gf.GeofloodError, match="The sea starts nowhere"):
                _ = land.sea_to_wet
            return
        levels = plain_flood(heights, starts, connectivity)
        assert_identical(land.sea_to_wet, levels)
        for label, found in zip(("3", "4.5"), land.surge_depth, strict=True):
            depth = np.where(levels < float(label), float(label) - heights, 0 * heights + 0)
            assert_identical(found, depth)
            assert land.stats[f"surge_{label}_area_m2"] == (depth > 0).sum()
            assert land.stats[f"surge_{label}_m3"] == pytest.approx(np.nansum(depth), 1e-6)
