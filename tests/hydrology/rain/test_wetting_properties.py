"""The rain that wets each cell, and the ponds, against the depths after given rains."""

import dask
import numpy as np
import pytest
import reference
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from terrain import hills, in_chunks, odd_side, random_routing, rimmed_terrain

import geoflood as gf
from geoflood.hydrology.rain import hollows

pytestmark = pytest.mark.filterwarnings(
    "ignore:There is no CRS", "ignore:.* inner void", "ignore:The runoff is up to"
)


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):  # faster on chunks of a few cells
        yield


def assert_it_tells_which_rains_wet(dem, rains_of, **options):
    """Just above its rain a cell is wet, and just below it is not."""
    to_wet = gf.Drainage(dem, **options).rain_to_wet.to_numpy()
    assert to_wet.dtype == np.float32
    rains = np.unique([*rains_of(to_wet[np.isfinite(to_wet)].astype(float)), 1e9])
    depths = gf.Drainage(dem, rain=rains, **options).rain_depth.to_numpy()
    for rain, depth in zip(rains, depths, strict=True):
        is_clear = ~np.isclose(to_wet, rain, rtol=1e-3, atol=0)
        is_wet = depth > depth.dtype.type(options["wet_depth"])
        assert_array_equal((to_wet < rain)[is_clear], is_wet[is_clear])


@pytest.mark.parametrize("seed", range(84))
def test_rain_to_wet_tells_the_wet_cells_of_every_rain(seed, monkeypatch):
    monkeypatch.setattr(hollows, "PITS_AT_A_TIME", [2, 100][seed % 3 > 0])
    heights, rng = rimmed_terrain(seed), np.random.default_rng(seed)
    options = random_routing(seed) | {"wet_depth": [0, 0.1, 1, 2.5, 0.1][seed % 5]}
    if seed % 3:
        options["runoff"] = rng.choice([0, 0, 0, 0.5, 1, 9], heights.shape)

    def around_some(rains):
        return np.outer(rng.permutation(rains[rains > 0])[:3], [0.998, 1.002]).ravel()

    assert_it_tells_which_rains_wet(in_chunks(heights, odd_side(seed)), around_some, **options)


def lake(seed):
    y, x = np.mgrid[-1:1:150j, -1:1:170j]
    noise = np.random.default_rng(seed).normal(0, [0.001, 0.05, 0.5][seed % 3], y.shape)
    bed = 10 * np.hypot(y, x) ** (1 + seed % 4) + np.sin(9 * x) * np.cos(7 * y) + noise
    return np.pad(bed, 1, constant_values=9).astype([np.float32, np.float64][seed % 2])


@pytest.mark.parametrize("seed", range(6))
def test_a_lake_in_many_chunks_is_right_to_a_thousandth(seed):
    heights, options = lake(seed), {"connectivity": [4, 8][seed // 3], "wet_depth": seed % 2 / 10}
    exact = gf.Drainage(heights, **options).rain_to_wet
    found = gf.Drainage(in_chunks(heights, 61), **options).rain_to_wet
    assert_allclose(found, exact, rtol=5e-4)
    assert not found.equals(exact)  # or nothing was simplified, and this would show nothing
    assert_it_tells_which_rains_wet(
        in_chunks(heights, 61), lambda rains: np.quantile(rains, [0.01, 0.3, 0.8]), **options
    )


def test_a_long_cascade_takes_no_quadratic_time():
    """100,000 puddles spill into each other, and only the first gets rain."""
    row = np.tile([1.0, 0.0], 100_000) - np.repeat(np.arange(100_000) / 4, 2) + 3e4
    heights = np.pad(np.append(row, 4999)[None], ((1, 1), (0, 0)), constant_values=30_009)
    runoff = np.zeros(heights.shape)
    runoff[1, 1] = 1
    rains = gf.Drainage(heights, runoff=runoff, wet_depth=0.5).rain_to_wet[1, 1:-2:2]
    assert_allclose(rains, 500 + 750 * np.arange(rains.size), rtol=1e-6)


def connected(cells, connectivity):
    """Ids from 1 in reading order, as those of the puddles that such holes would hold."""
    holes = np.pad(~cells, 1, constant_values=True).astype(float)
    return reference.puddles(np.ones(holes.shape), holes, connectivity)[1][1:-1, 1:-1]


@pytest.mark.parametrize("seed", range(0, 84, 3))
def test_ponds_are_the_connected_water_and_add_up(seed):
    heights, routing = rimmed_terrain(seed), random_routing(seed)
    rains = {"light": 150.0, "storm": 200 * hills(heights.shape, seed)}
    land = gf.Drainage(in_chunks(heights, odd_side(seed // 3)), rain=rains, **routing)
    _, puddle_ids = reference.puddles(land.filled.to_numpy(), heights, routing["connectivity"])
    assert land.ponds.is_valid.all()
    for label, depth in zip(rains, land.rain_depth.to_numpy(), strict=True):
        ponds = land.ponds[land.ponds.rain == label]
        stored = land.stats[f"stored_{label}_m3"]
        assert ponds.volume_m3.sum() == pytest.approx(stored, rel=1e-6, abs=1e-6)
        ids = connected(depth > 0, routing["connectivity"])
        assert ponds.id.tolist() == list(range(1, ids.max() + 1))
        for pond in ponds.itertuples():
            rows, columns = own = np.nonzero(ids == pond.id)
            cells = shapely.union_all(shapely.box(columns, rows, columns + 1, rows + 1))
            assert pond.geometry.equals(cells)
            assert {pond.puddle_id} == {*puddle_ids[own]}
            assert (pond.max_depth, pond.area_m2) == (depth[own].max(), rows.size)
            assert_allclose(heights[own] + depth[own], pond.level, atol=1e-6)
