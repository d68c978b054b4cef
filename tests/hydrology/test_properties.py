"""Seeded, awkward terrain against the plain reference, whole and in chunks."""

import math

import dask
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from terrain import assert_identical, hills, in_chunks, on_grid, random_routing, random_terrain

import geoflood as gf

pytestmark = pytest.mark.filterwarnings(
    "ignore:There is no CRS", "ignore:The runoff (raster is nodata|is up to 3)"
)

EXPONENTS = [2, 1, 1.1, math.inf, 7]


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):  # faster on chunks of a few cells
        yield


@pytest.mark.parametrize("seed", range(140))
def test_fill_equals_the_reference_in_any_chunks(seed):
    heights, routing = random_terrain(seed), random_routing(seed)
    del routing["boundary"]
    expected = reference.fill(heights, **routing)
    assert_identical(gf.fill(heights, **routing), expected)
    assert_identical(gf.fill(in_chunks(heights, (1 + seed % 5, 1 + seed % 6)), **routing), expected)


@pytest.mark.parametrize("seed", range(105))
def test_the_whole_flood_equals_the_reference(seed):
    heights, routing = random_terrain(seed), random_routing(seed)
    exponent, route_flats = EXPONENTS[seed % 5], seed % 4 > 0
    runoff = np.random.default_rng(seed).choice([0.5, 1, 3, np.nan], heights.shape)
    dy = [10, 25][seed % 2]
    before = heights.copy()
    flooded = gf.flood(
        on_grid(heights, 10, -dy) if min(heights.shape) > 1 else heights,
        outputs="all",
        exponent=exponent,
        route_flats=route_flats,
        runoff=runoff,
        **routing,
    )
    sizes = {"dx": 10, "dy": dy} if min(heights.shape) > 1 else {}
    filled = reference.fill(heights, routing["connectivity"], routing["sea_level"])
    sinks, _ = reference.sinks_and_steps(filled, heights, **routing, **sizes)
    totals, weights = reference.totals_and_weights(
        filled, exponent, sinks if route_flats else None, **routing, **sizes
    )
    assert_identical(heights, before)
    assert_identical(flooded.depth, filled - heights)
    assert_identical(flooded.sinks, sinks)
    assert_allclose(flooded.drop_total, totals, rtol=1e-6)
    assert_allclose(flooded.weights, weights, rtol=1e-6, atol=1e-38)
    water, _ = reference.accumulate(weights, runoff, routing["boundary"])
    assert_allclose(flooded.accumulation, water, rtol=1e-6)


@pytest.mark.parametrize("seed", range(42))
def test_chunked_equals_whole(seed):
    heights = random_terrain(seed)
    options = random_routing(seed) | {"outputs": "all", "exponent": EXPONENTS[seed % 5]}
    whole = gf.flood(heights, **options)
    chunked = gf.flood(in_chunks(heights, 1 + seed // 7), **options).compute()
    assert_allclose(chunked.accumulation, whole.accumulation, rtol=1e-6)
    for name in set(whole) - {"accumulation"}:
        assert_identical(chunked[name], whole[name])


@pytest.mark.parametrize("seed", range(28))
def test_sinks_on_a_surface_that_was_not_filled(seed):
    heights, routing = random_terrain(seed), random_routing(seed)
    expected, _ = reference.sinks_and_steps(heights, **routing)
    assert_identical(gf.find_sinks(in_chunks(heights, (4, 5)), **routing), expected)


@pytest.mark.parametrize("seed", range(42))
def test_puddles_equal_the_reference(seed):
    heights, routing = random_terrain(seed), random_routing(seed)
    connectivity = routing["connectivity"]
    filled = reference.fill(heights, connectivity, routing["sea_level"])
    table = gf.find_puddles(in_chunks(filled, 2 + seed % 9), dem=heights, connectivity=connectivity)
    assert_allclose(
        table.to_numpy(), reference.puddles(filled, heights, connectivity)[0], rtol=1e-9
    )


@pytest.mark.parametrize("connectivity", [4, 8])
@pytest.mark.parametrize("flip", [{"y": -1}, {"x": -1}, {"x": -1, "y": -1}])
def test_the_compass_is_true_however_the_map_is_stored(connectivity, flip):
    dem = on_grid(hills((14, 17), 3))
    steps = {axis: slice(None, None, step) for axis, step in flip.items()}
    stored = dem.isel(steps).chunk(6)
    expected = gf.flood(dem, outputs="all", connectivity=connectivity)
    found = gf.flood(stored, outputs="all", connectivity=connectivity).isel(steps)
    assert_allclose(found.accumulation, expected.accumulation, rtol=1e-6)
    for name in ("filled", "sinks", "drop_total", "weights", "x", "y"):
        assert_identical(found[name], expected[name])
    tables = (
        gf.find_puddles(
            gf.fill(each, connectivity=connectivity), dem=each, connectivity=connectivity
        )
        for each in (dem, stored)
    )
    assert_allclose(*tables, rtol=1e-12)


@pytest.mark.parametrize("connectivity", [4, 8])
def test_larger_noise(connectivity):
    heights = hills((90, 110), 5) * hills((90, 110), 6)
    heights[40:44, 30:60] = np.nan
    filled = reference.fill(heights, connectivity)
    flooded = gf.flood(in_chunks(heights, 37), connectivity=connectivity)
    assert_identical(flooded.filled, filled)
    sinks, _ = reference.sinks_and_steps(filled, heights, connectivity=connectivity)
    assert_identical(flooded.sinks, sinks)
