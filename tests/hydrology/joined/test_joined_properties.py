"""Cylinders and tori on seeded terrain: against the plain references, and when rolled."""

import itertools
import math

import dask
import numpy as np
import pytest
import reference
import reference_ground as plain_ground
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from reference_rain import Land
from reference_streams import Streams
from terrain import assert_identical, hills, in_chunks, on_grid, random_terrain

import geoflood as gf
from geoflood.hydrology.conditioning import breach

pytestmark = pytest.mark.filterwarnings("ignore::geoflood.GeofloodWarning")


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):  # faster on chunks of a few cells
        yield


def world(seed):
    """Heights, the same in chunks, and the routing. Some are one or two cells or chunks wide."""
    rng, heights = np.random.default_rng([seed, 6]), random_terrain(seed)[:9, :9]
    if seed % 5 == 4:
        heights = (
            heights[:, : rng.integers(1, 3)] if seed % 4 < 2 else heights[: rng.integers(1, 3)]
        )
    if np.isnan(heights).all():
        heights = hills(heights.shape, seed)
    sides = tuple(math.ceil(size / rng.choice([1, 1, 2, 2, 3, 4])) for size in heights.shape)
    routing = {
        "connectivity": int(rng.choice([4, 8])),
        "boundary": ["cylinder", "torus"][seed % 2],
        "sea_level": [None, None, 3.1][rng.integers(3)],
    }
    return heights, in_chunks(heights, sides), routing


def with_gaps(heights, seed):
    """The heights in wide nodata, rolled so that they may lie across any border."""
    rng = np.random.default_rng([seed, 7])
    wider = np.pad(heights, [(0, 10), (0, rng.choice([0, 10]))], constant_values=np.nan)
    return np.roll(wider, rng.choice([-3, -1, 0, 2], 2), (0, 1))


def cells_of(mask, dx=1, dy=1):
    y, x = np.nonzero(mask)
    return shapely.union_all(shapely.box(x * dx, y * dy, (x + 1) * dx, (y + 1) * dy))


@pytest.mark.parametrize("seed", range(20))
def test_the_flood_equals_the_reference(seed):
    heights, dem, routing = world(seed)
    if seed % 6 > 3:
        heights = with_gaps(heights, seed)
        dem = in_chunks(heights, 3)
    connectivity, boundary, _ = routing.values()
    exponent = [2, 1.1, math.inf][seed % 3]
    filled = reference.fill(heights, **routing)
    sinks, _ = reference.sinks_and_steps(filled, heights, **routing)
    totals, weights = reference.totals_and_weights(filled, exponent, sinks, **routing)
    water, ended = reference.accumulate(weights, boundary=boundary)

    land = gf.Drainage(dem, exponent=exponent, **routing)
    assert_identical(land.filled, filled)
    assert_identical(land.sinks, sinks)
    assert_allclose(land.drop_total, totals, rtol=1e-6)
    assert_allclose(land.weights, weights, rtol=1e-6, atol=1e-38)
    assert_allclose(land.accumulation, water, rtol=1e-6)
    found = {k.split("_")[1]: n for k, n in land.stats.items() if k.startswith("ended_")}
    assert sum(found.values()) == pytest.approx(land.stats["valid_cells"])
    assert found["flats"] == 0
    if routing["sea_level"] is None:  # to the reference, the lowest cell is a flat
        found["flats"] = found.pop("drains", 0)
        assert found == pytest.approx(ended)

    table, ids = reference.puddles(filled, heights, connectivity, boundary)
    assert_allclose(land.puddles.drop(columns="geometry").to_numpy(float), table, rtol=1e-9)
    assert land.puddles.is_valid.all()
    assert all(row.geometry.equals(cells_of(ids == row.id)) for row in land.puddles.itertuples())


@pytest.mark.parametrize("seed", range(6))
def test_the_steps_on_arrays_equal_the_flood(seed):
    heights, dem, routing = world(seed)
    connectivity, boundary, sea_level = routing.values()
    expected = gf.flood(heights, outputs="filled,sinks,weights,accumulation", **routing)
    filled = gf.fill(dem, **routing)
    sinks = gf.find_sinks(filled, dem=dem, **routing)
    weights = gf.flow_weights(filled, sinks=sinks, **routing)
    for found in (filled, sinks, weights):
        assert_identical(found, expected[found.name])
    assert_allclose(gf.accumulate(weights), expected.accumulation, rtol=1e-6)
    table = gf.find_puddles(filled, dem=dem, connectivity=connectivity, boundary=boundary)
    assert_allclose(table, reference.puddles(filled.values, heights, connectivity, boundary)[0])
    *_, last = gf.flood_steps(heights, boundary=boundary, sea_level=sea_level)
    assert_identical(last.level, reference.fill(heights, 4, sea_level, boundary))


@pytest.mark.parametrize("seed", range(10))
def test_rain_equals_the_reference(seed):
    heights, dem, routing = world(seed)
    runoff = np.random.default_rng(seed).choice([0, 0, 0.5, 1, 9], heights.shape)
    land = gf.Drainage(dem, rain=[130, 870], runoff=runoff, wet_depth=0.25, **routing)
    plain, rain_to_wet = Land(heights, **routing), land.rain_to_wet.to_numpy()
    for at, rain in enumerate((130, 870)):
        depth, flow = plain.rain(runoff * rain / 1000)
        assert_allclose(land.rain_depth[at], depth, rtol=1e-6, atol=1e-7)
        assert_allclose(land.rain_flow[at], flow, rtol=1e-6, atol=1e-5)
        given, stored, left = (land.stats[f"{x}_{rain}mm_m3"] for x in ("rain", "stored", "left"))
        assert (given, stored) == pytest.approx((stored + left, np.nansum(depth)), 1e-6, 1e-6)
        is_clear = ~np.isclose(rain_to_wet, rain, 1e-3)
        assert_array_equal((rain_to_wet < rain)[is_clear], (depth > 0.25)[is_clear])
    wet = depth > 1e-8
    ponds = reference.puddles(1.0 * wet, 0.0 * wet, routing["connectivity"], routing["boundary"])
    assert land.ponds.query("rain == '870mm'").area_m2.tolist() == ponds[0][:, 4].tolist()


@pytest.mark.parametrize("seed", range(10))
def test_streams_and_catchments_equal_the_reference(seed):
    heights, dem, routing = world(seed)
    least, outlets = 1 + seed % 3, ["mouths", "reaches"][seed // 2 % 2]
    dx, dy = (2, 5) if min(heights.shape) > 1 else (1, 1)
    if dx > 1:
        dem = on_grid(heights, dx, -dy, corner=(0, 0)).chunk(dem.chunksizes)
    sizes = np.array([dx, -dy if dx > 1 else dy])
    land = gf.Drainage(dem, stream_area=f"{least}cells", outlets=outlets, **routing)
    plain = Streams(heights, least, dx=dx, dy=dy, **routing)
    assert_identical(land.stream_order, plain.raster(plain.order, 0, 255).astype(np.uint8))
    assert_allclose(land.streams.drop(columns="geometry"), plain.table(), 1e-12)
    assert_array_equal(land.hand, plain.hand())
    assert_allclose(land.wetness, plain.wetness(2), atol=1e-5)

    for line, (cells, _) in zip(land.streams.geometry, plain.reaches(), strict=True):
        parts = [[np.add(cells[0], 0.5)]]
        for cell, sink in itertools.pairwise(cells):
            if tuple(cell + (step := plain.step(cell))) != sink:
                parts[-1].append(np.add(cell, 0.5) + step / 2)
                parts.append([np.add(sink, 0.5) - step / 2])
            parts[-1].append(np.add(sink, 0.5))
        assert line == shapely.MultiLineString([np.fliplr(part) * sizes for part in parts])

    ids = plain.catchment_ids(plain.targets(outlets))
    assert_array_equal(land.catchment_ids, ids)
    for row in land.catchments.itertuples():
        assert row.geometry.equals(cells_of(ids == row.id, *sizes))


@pytest.mark.parametrize("seed", range(12))
def test_voids_drains_and_closed_edges_follow_the_rules(seed):
    rng, (heights, _, routing) = np.random.default_rng(seed), world(seed)
    connectivity, boundary, _ = routing.values()
    heights = heights.copy()
    heights.flat[1:][rng.random(heights.size - 1) < 0.2 * (seed % 3)] = np.nan
    heights[0, 0] = 4
    heights = with_gaps(heights, seed) if seed % 3 == 1 else heights
    options = {"fill_voids": seed % 8 < 4, "closed": seed % 4 > 1}
    ground = plain_ground.fill_voids(heights, boundary) if options["fill_voids"] else heights
    drains = np.zeros(heights.shape, bool)
    if seed % 5 == 0:
        options["drains"] = shapely.Point(rng.random(2) * heights.shape[::-1])
        drains = plain_ground.touched(options["drains"], heights)
    exits = plain_ground.exits(ground, drains, options["closed"], connectivity, boundary)

    dem = in_chunks(heights, 3)
    land = gf.Drainage(dem, connectivity=connectivity, boundary=boundary, **options)
    assert_identical(land.filled, plain_ground.fill(ground, *exits, connectivity, None, boundary))
    ends = land.sinks.to_numpy() == 0
    assert set(map(tuple, np.argwhere(ends))) <= exits[0]
    assert land.accumulation.to_numpy()[ends].sum() == pytest.approx(np.isfinite(ground).sum())


@pytest.mark.parametrize("seed", range(10))
def test_each_pit_gets_its_cheapest_cut_across_the_border_too(seed, monkeypatch):
    heights, dem, routing = world(seed)
    connectivity, boundary, _ = routing.values()
    options = {"connectivity": connectivity, "boundary": boundary, "breach": f"{1 + seed % 4}cells"}
    found, find_cuts = [], breach.find_cuts

    def watched(window, regions, room):
        cuts = find_cuts(window, regions, room)
        found.extend(regions.ranks[np.unique(cuts[:, 1]), 0] / 2**24)
        return cuts

    in_parts = gf.flood(dem, outputs="ground", **options).ground
    # A pit that lies on both sides is searched from each, so the lowered ground counts as well.
    monkeypatch.setattr(breach, "find_cuts", watched)
    whole = gf.flood(heights, outputs="ground", **options).ground.to_numpy()
    assert_identical(in_parts, whole)
    exits, _ = plain_ground.exits(heights, heights < -99, False, connectivity, boundary)
    limits = connectivity, 1 + seed % 4, math.inf, True, boundary
    pits = plain_ground.pits(heights, exits, connectivity, boundary)
    costs = list(
        filter(None, (plain_ground.cheapest_cut(heights, p, exits, *limits) for p in pits))
    )
    assert all(np.isclose(found, cost, atol=1e-5).any() for cost in costs)
    assert max(costs, default=0) - 1e-5 <= np.nansum(heights - whole) <= sum(costs) + 1e-4


@pytest.mark.parametrize("seed", range(8))
def test_the_sea_crosses_the_border_and_the_gaps(seed):
    heights, _, routing = world(seed)
    connectivity, boundary, _ = routing.values()
    heights = with_gaps(heights, seed) if seed % 4 > 1 else heights
    cell = tuple(np.random.default_rng(seed).integers(0, heights.shape).tolist())
    starts = {cell}
    if np.isnan(heights[cell]):
        sea = plain_ground.connected(
            cell, heights.shape, 8, lambda c: np.isnan(heights[c]), boundary
        )
        steps = itertools.product(sea, reference.names(connectivity))
        starts = {reference.neighbour(heights, *step, boundary) for step in steps} - {None}
    options = {"connectivity": connectivity, "boundary": boundary}
    land = gf.Drainage(in_chunks(heights, 3), sea=shapely.Point(np.add(cell[::-1], 0.5)), **options)
    expected = plain_ground.fill(heights, starts, starts, connectivity, None, boundary)
    assert_identical(land.sea_to_wet, expected)


@pytest.mark.parametrize("seed", range(6))
def test_a_polygon_has_its_neighbours_across_the_border(seed):
    rng, (heights, dem, routing) = np.random.default_rng(seed), world(seed)
    corners = rng.uniform(-1.5, np.add(heights.shape[::-1], 0.5), (12, 1, 2))
    shapes = list(shapely.polygons(corners + rng.uniform(0, 2, (12, 3, 2))))
    shapes += [shapely.Point(0.5, 0.5), shapely.box(0.2, 0.2, 0.8, 0.8)]
    table = gf.Drainage(dem, assets=shapes, **routing).exposure
    assert len(table) > 1
    for row in table.itertuples():
        own = plain_ground.touched(shapes[row.id - 1], heights)
        steps = itertools.product(map(tuple, np.argwhere(own)), reference.STEPS)
        near = [reference.neighbour(heights, *step, routing["boundary"]) for step in steps]
        levels = [*heights[own], *(heights[c] for c in near if c and row.geometry.area)]
        assert_array_equal(row.ground_level, np.fmin.reduce(levels, initial=np.nan))


@pytest.mark.parametrize("seed", range(4))
def test_rolling_the_input_rolls_the_rasters(seed):
    rng, boundary = np.random.default_rng(seed), ["cylinder", "torus"][seed % 2]
    heights = rng.normal(0, 3, (12, 14))
    heights[5, 3:6] = np.nan if seed % 3 == 0 else heights[5, 3:6]
    shift = int(rng.integers(1, 12)) * (boundary == "torus"), int(rng.integers(1, 14))
    names = "filled,depth,sinks,drop_total,weights,accumulation,hand,wetness,stream_order"
    options = {"outputs": f"{names},rain_depth", "rain": 400, "stream_area": "4cells"}
    options |= {"boundary": boundary, "connectivity": [4, 8][seed // 2 % 2]}
    options |= {"sea_level": -2 if seed % 5 == 0 else None}
    expected = gf.flood(heights, **options).roll(y=shift[0], x=shift[1])
    found = gf.flood(in_chunks(np.roll(heights, shift, (0, 1)), 7), **options)
    for name in expected:
        assert_allclose(found[name], expected[name], rtol=1e-6, atol=1e-6, err_msg=name)
