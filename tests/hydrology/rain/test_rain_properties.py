"""Finite rain on seeded, awkward terrain: against the plain reference, and by its own laws."""

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference_rain import Land
from terrain import (
    assert_identical,
    hills,
    in_chunks,
    odd_side,
    on_grid,
    random_routing,
    rimmed_terrain,
)

import geoflood as gf
from geoflood.hydrology.rain import hollows

pytestmark = pytest.mark.filterwarnings(
    "ignore:There is no CRS",
    "ignore:.* inner void",
    "ignore:The runoff (raster is nodata|is up to 9)",
)


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):  # faster on chunks of a few cells
        yield


def patchy(shape, seed):
    """A runoff that makes hollows spill into each other."""
    return np.random.default_rng(seed).choice([0, 0, 0, 0.5, 1, 9, np.nan], shape)


@pytest.mark.parametrize("seed", range(112))
def test_depth_flow_and_balance_equal_the_reference(seed, monkeypatch):
    monkeypatch.setattr(hollows, "PITS_AT_A_TIME", [2, 100][seed % 3 > 0])
    heights, routing = rimmed_terrain(seed), random_routing(seed)
    runoff, storm = patchy(heights.shape, seed), 200 * hills(heights.shape, seed)
    rains = {"light": 350.0, "storm": storm}
    land = gf.Drainage(
        in_chunks(heights, odd_side(seed)), rain=rains, loss=250, runoff=runoff, **routing
    )
    plain = Land(heights, routing["connectivity"], routing["sea_level"])
    depths, flows, stats = land.rain_depth.compute(), land.rain_flow.compute(), land.stats
    assert (depths.dtype, flows.dtype) == (heights.dtype, np.float32)
    for label, rain in rains.items():
        given = np.maximum(np.float64(rain) - 250, 0) * np.nan_to_num(runoff) / 1000
        depth, flow = plain.rain(given)
        assert_allclose(depths.sel(rain=label), depth, rtol=1e-6, atol=1e-8)
        assert_allclose(flows.sel(rain=label), flow, rtol=1e-6, atol=1e-5)
        expected = {
            f"rain_{label}_m3": sum(given[cell] for cell in plain.land),
            f"stored_{label}_m3": np.nansum(depth),
            f"left_{label}_m3": plain.inflows(given)[0],
            f"wet_area_{label}_m2": (depth > 1e-8).sum(),
            f"max_depth_{label}_m": np.nanmax(depth),
        }
        assert {name: stats[name] for name in expected} == pytest.approx(expected, 1e-6, 1e-5)


@pytest.mark.parametrize("seed", range(0, 112, 2))
def test_the_table_equals_the_reference(seed):
    heights, routing = rimmed_terrain(seed), random_routing(seed)
    runoff, min_depth = np.nan_to_num(patchy(heights.shape, seed)), seed % 3
    dem, sizes = in_chunks(heights, odd_side(seed) + 1), {}
    if min(heights.shape) > 1:
        dem, sizes = on_grid(heights, 2, -5).chunk(odd_side(seed) + 1), {"dx": 2, "dy": 5}
    table = gf.Drainage(dem, rain=900, runoff=runoff, min_depth=min_depth, **routing).puddles
    plain = Land(heights, routing["connectivity"], routing["sea_level"], **sizes)
    given = runoff * plain.area
    inflows, upstream, (depth, _) = (
        plain.inflows(given * 0.9),
        plain.upstream_areas(),
        plain.rain(given * 0.9),
    )
    for row in table.itertuples():
        if row.id not in plain.spills:
            assert row.spills_to == 0
            assert table.loc[row.Index, "upstream_m2":"max_depth_900mm"].isna().all()
            continue
        below, inflow, volume = plain.below(row.id), inflows[row.id], plain.volumes[row.id]
        while below and below not in set(table.id):
            below = plain.below(below)
        assert (row.spills_to, row.upstream_m2) == (below, upstream[row.id])
        found = row.inflow_900mm_m3, row.water_900mm_m3, row.overflow_900mm_m3, row.max_depth_900mm
        deepest = depth[plain.ids == row.id].max()
        expected = inflow, min(inflow, volume), max(inflow - volume, 0), deepest
        assert found == pytest.approx(expected, 1e-6, 1e-5)
        filling = plain.inflows(given * np.nan_to_num(row.rain_to_fill_mm, nan=1e12) / 1000)
        assert filling[row.id] == pytest.approx(volume * (row.rain_to_fill_mm > 0), 1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_water_is_conserved_rises_with_the_rain_and_stands_level(seed):
    heights = np.pad(hills((40, 50), seed) * hills((40, 50), seed + 1), 1, constant_values=60)
    heights = heights.astype(float)
    heights[20:22, 10 : 10 + seed % 3] = np.nan
    rains, connectivity = [1, 100, 1000, 3000, 10_000, 1e7], [4, 8][seed % 2]
    options = {"runoff": patchy(heights.shape, seed), "connectivity": connectivity}
    land = gf.Drainage(in_chunks(heights, 9 + seed), rain=rains, **options)
    depths = land.rain_depth.compute()
    assert np.nanmin(depths.diff("rain")) > -1e-9
    for label, depth in zip(depths.rain.to_numpy(), depths.to_numpy(), strict=True):
        given, stored, left = (land.stats[f"{x}_{label}_m3"] for x in ("rain", "stored", "left"))
        assert given == pytest.approx(stored + left, 1e-12)
        assert stored == pytest.approx(np.nansum(depth), 1e-9)
        surface = heights + depth
        for step in [(0, 1), (1, 0), (1, 1), (1, -1)][: connectivity // 2]:
            for shift in (step, np.negative(step)):
                assert not (surface > np.roll(surface, shift, (0, 1)) + 1e-9)[depth > 0].any()


@pytest.mark.parametrize("seed", range(28))
def test_a_flood_equals_the_depth_but_in_the_sea(seed):
    heights, routing = rimmed_terrain(seed), random_routing(seed)
    rain = 1000 * (np.nanmax(heights) - np.nanmin(heights) + 5)
    land = gf.Drainage(in_chunks(heights, odd_side(seed) + 2), rain=rain, **routing)
    sea = Land(heights, routing["connectivity"], routing["sea_level"]).sea
    assert_identical(land.rain_depth[0], np.where(sea, 0, land.depth))


@pytest.mark.parametrize("connectivity", [4, 8])
@pytest.mark.parametrize("flip", [{"y": -1}, {"x": -1}, {"x": -1, "y": -1}])
def test_a_flipped_file_gives_the_same_map(connectivity, flip):
    dem = on_grid(np.pad(hills((24, 27), 3), 1, constant_values=6))
    runoff = dem.copy(data=patchy(dem.shape, 1))
    steps = {axis: slice(None, None, step) for axis, step in flip.items()}
    options = {"rain": [300, 900], "connectivity": connectivity}
    expected = gf.Drainage(dem, runoff=runoff, **options)
    found = gf.Drainage(dem.isel(steps).chunk(7), runoff=runoff.isel(steps), **options)
    assert_allclose(found.rain_depth.isel(steps), expected.rain_depth, rtol=1e-6)
    assert_allclose(found.rain_flow.isel(steps), expected.rain_flow, rtol=1e-6)
    assert_allclose(*(each.puddles.drop(columns="geometry") for each in (found, expected)), 1e-6)


def test_a_lake_larger_than_a_chunk():
    y, x = np.mgrid[-60:61, -60:61]
    cone = np.minimum(np.hypot(y, x), 58)
    land = gf.Drainage(in_chunks(cone, 16), connectivity=8, rain=[0.01, 4000])
    for depth, inflow in zip(
        land.rain_depth.to_numpy(), land.puddles.filter(like="inflow").iloc[0], strict=True
    ):
        assert depth.sum() == pytest.approx(inflow, 1e-12)
        assert_allclose(depth, np.maximum(depth.max() - cone, 0), atol=1e-12)
    assert land.stats["wet_area_4000mm_m2"] > 10 * 16**2


@pytest.mark.parametrize("source", [1, -3])
def test_a_staircase_of_a_million_pits_inside_one_rim(source):
    """A trench that winds through the map. Each pit holds 1 m³ below the step to the one before."""
    pits, width = 1_000_000, 2000
    steps = np.repeat(np.arange(pits, dtype=float), 2) + np.tile([0, 2], pits)
    trench = np.ones((2 * (steps.size // width) + 3, width + 2), np.bool_)
    trench[::2] = trench[:, [0, -1]] = False
    trench[2:-1:4, -2] = trench[4:-1:4, 1] = True
    rows, columns = np.nonzero(trench)
    along = np.lexsort((np.where(rows % 4 == 1, columns, -columns), rows))[: steps.size]
    cells = rows[along], columns[along]
    heights, runoff = np.full(trench.shape, 2.0 * pits), np.zeros(trench.shape)
    heights[cells], runoff[cells[0][2 * source], cells[1][2 * source]] = steps, 1
    land = gf.Drainage(heights, rain=1000 * 300_000.5, runoff=runoff)
    depth = land.rain_depth[0].to_numpy()[cells]
    assert depth.sum() == pytest.approx(300_000.5, 1e-12)
    if source == 1:  # the water gathers at the foot
        reached = np.maximum.accumulate(steps) < depth[0]
        assert_allclose(depth, (depth[0] - steps) * reached, atol=1e-9)
    else:  # it fills one pit after the other
        assert (depth[2 * source :: -2][:300_000] == 1).all()
        assert np.count_nonzero(depth) == 300_001
