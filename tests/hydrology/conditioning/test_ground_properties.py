"""The corrections on seeded terrain: against the plain rules, and whatever the chunks."""

import math

import geopandas as gpd
import numpy as np
import pytest
import reference_ground as plain
import shapely
from terrain import assert_identical, hills, in_chunks, jacksboro, on_grid, random_terrain

import geoflood as gf
from geoflood.hydrology.conditioning import breach_cuts

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(There is no CRS|inner void|Of the |looks clipped|sea runs into)"
)


def places(rng, shape, count):
    """Some lie off the map, and half the time all lie on edges, corners and centres."""
    found = rng.uniform(-1.5, np.add(shape[::-1], 1.5), (count, 2))
    return np.round(2 * found) / 2 if rng.random() < 0.5 else found


def line(rng, shape, on_edges=True):
    corners = places(rng, shape, rng.integers(2, 5))
    return shapely.LineString(corners if on_edges else corners + rng.normal(0, 0.01, corners.shape))


def any_shape(rng, shape):
    if rng.random() < 0.4:
        return line(rng, shape)
    hull, hole = (shapely.MultiPoint(places(rng, shape, n)).convex_hull for n in (5, 3))
    return hull - hole


def chunked(heights, seed):
    rng = np.random.default_rng([seed, 2])
    return in_chunks(heights, tuple(int(n) for n in rng.integers(1 + bool(seed % 5), 6, 2)))


def ground(heights, **options):
    return gf.flood(heights, outputs="ground", **options).ground.to_numpy()


@pytest.mark.parametrize("seed", range(30))
def test_voids_walls_and_culverts_follow_the_rules(seed):
    rng, heights = np.random.default_rng(seed), random_terrain(seed)
    heights[rng.random(heights.shape) < 0.2] = np.nan
    walls, rises = [any_shape(rng, heights.shape) for _ in range(3)], rng.integers(0, 9, 3)
    culverts = [line(rng, heights.shape, on_edges=False) for _ in range(3)]
    options = {"walls": gpd.GeoDataFrame({"height": rises}, geometry=walls), "culverts": culverts}
    expected = plain.cut_culverts(
        plain.raise_walls(plain.fill_voids(heights), walls, rises), culverts
    )

    whole = ground(heights, fill_voids=True, **options)
    np.testing.assert_allclose(whole, expected, rtol=1e-6, atol=1e-6)
    assert_identical(ground(chunked(heights, seed), fill_voids=True, **options), whole)


def random_exits(seed):
    rng, heights = np.random.default_rng([seed, 3]), random_terrain(seed)
    heights[rng.random(heights.shape) < 0.25 * (seed % 3 == 0)] = np.nan
    closed, connectivity = bool(seed % 2), int(rng.choice([4, 8]))
    options = {"closed": closed, "connectivity": connectivity}
    drains = np.zeros(heights.shape, bool)
    if not closed or rng.random() < 0.5:
        options["drains"] = list(shapely.points(places(rng, heights.shape, 3)))
        drains = plain.touched(shapely.MultiPoint(options["drains"]), heights)
    if not closed and rng.random() < 0.5:
        options["sea_level"] = 3.5
    return heights, options, plain.exits(heights, drains, closed, connectivity)


@pytest.mark.parametrize("seed", range(36))
def test_water_is_conserved_with_drains_and_closed_edges(seed):
    heights, options, (drain_cells, outlets) = random_exits(seed)
    levels = plain.fill(
        heights, drain_cells, outlets, options["connectivity"], options.get("sea_level")
    )
    options |= {"rain": 700, "stream_area": "1cells"}
    land, in_parts = gf.Drainage(heights, **options), gf.Drainage(chunked(heights, seed), **options)
    assert_identical(land.filled, levels)
    for name in ("filled", "sinks", "weights", "catchment_ids"):
        assert_identical(getattr(in_parts, name), getattr(land, name))
    for name in ("accumulation", "rain_depth"):
        np.testing.assert_allclose(getattr(in_parts, name), getattr(land, name), 1e-6, 1e-6)

    assert not any(land.sinks[cell] or land.weights[:, *cell].any() for cell in outlets)
    assert set(map(tuple, np.argwhere(land.sinks.to_numpy() == 0))) <= drain_cells
    stats = land.stats
    ended = {key.split("_")[1]: value for key, value in stats.items() if key.startswith("ended_")}
    assert sum(ended.values()) == pytest.approx(stats["valid_cells"])
    assert ended["flats"] == 0
    in_outlets = sum(float(land.accumulation[cell]) for cell in outlets)
    assert in_outlets == pytest.approx(
        stats["valid_cells"] if options["closed"] else ended["drains"]
    )
    assert stats["stored_700mm_m3"] + stats["left_700mm_m3"] == pytest.approx(
        stats["rain_700mm_m3"]
    )
    assert float(land.rain_depth.sum()) == pytest.approx(stats["stored_700mm_m3"], 1e-5, 1e-5)


def rough(seed):
    """Where the cheapest way winds."""
    rng = np.random.default_rng([seed, 4])
    heights = rng.choice([1.5, 2, 2.25, 30, 50], (11, 12)) + rng.random((11, 12)) * (seed % 2)
    heights[[0, -1]] = heights[:, [0, -1]] = 99
    heights[tuple(rng.integers(1, 10, (2, 3)))] = 1, 0.5, 0
    return heights


@pytest.fixture(params=["together", "one by one"])
def searches(request, monkeypatch):
    """Small terrain has no hard pits, unless the search without bounds gets no room."""
    if request.param == "one by one":
        monkeypatch.setattr(breach_cuts, "_PATHS_WITHOUT_BOUNDS", 1)


@pytest.mark.usefixtures("searches")
@pytest.mark.parametrize("seed", range(40))
def test_each_pit_gets_its_cheapest_cut_within_both_limits(seed, monkeypatch):
    rng = np.random.default_rng([seed, 5])
    heights, options, (drain_cells, _) = random_exits(seed)
    if seed >= 20:
        heights, options = rough(seed), {"connectivity": options["connectivity"]}
        drain_cells, _ = plain.exits(heights, heights < 0, False, options["connectivity"])
    longest, deepest = int(rng.integers(1, 8)), rng.choice([2, 40, 1000, 1000])
    in_cells = bool(rng.integers(2))
    options |= {"breach": f"{longest}{'cells' if in_cells else 'm'}", "breach_depth": deepest}

    found, find_cuts = [], breach_cuts.find_cuts

    def watched(window, regions, room):
        cuts = find_cuts(window, regions, room)
        for region in np.unique(cuts[:, 1]):
            level = float(window.heights.flat[regions.cells[regions.starts[region]]])
            found.append(
                (window.heights.take(cuts[cuts[:, 1] == region, 0]).astype(float) - level).sum()
            )
        return cuts

    with monkeypatch.context() as patched:
        patched.setattr("geoflood.hydrology.conditioning.breach.find_cuts", watched)
        whole = ground(heights, **options)
    limits = options["connectivity"], longest, deepest, in_cells
    costs = [
        plain.cheapest_cut(heights, pit, drain_cells, *limits)
        for pit in plain.pits(heights, drain_cells, options["connectivity"])
        if heights[pit[0]] >= options.get("sea_level", -math.inf)
    ]
    assert sorted(found) == pytest.approx(sorted(filter(None, costs)), abs=1e-5)
    lowered = np.nan_to_num(heights - whole)
    assert 0 <= lowered.min() <= lowered.max() <= deepest
    assert lowered.sum() <= sum(found) + 1e-4
    assert_identical(np.isnan(whole), np.isnan(heights))
    assert_identical(ground(chunked(heights, seed), **options), whole)


@pytest.mark.parametrize("seed", range(24))
def test_a_breach_with_no_limits_leaves_no_puddle(seed):
    heights, options, _ = random_exits(seed)
    options.pop("sea_level", None)
    flooded = gf.flood(heights, outputs="depth", breach="1e6km", **options)
    assert not (flooded.depth > 0).any()


@pytest.mark.parametrize("breach", ["12cells", "900m"])
def test_real_terrain_is_cut_alike_in_any_chunks_and_either_way_up(breach):
    dem = on_grid(jacksboro((150, 170)) // 8, 70, -90)
    expected = ground(dem, breach=breach, connectivity=8)
    assert (expected < dem).sum() > 100
    for step in (1, -1):
        turned = dem[::step, ::step].chunk(37)
        assert_identical(ground(turned, breach=breach, connectivity=8)[::step, ::step], expected)


def test_a_reservoir_over_many_chunks_gets_one_cut():
    heights = np.pad(np.full((20, 20), 2, np.float32), 3, constant_values=7)
    for side in (26, 4, 3):
        cut = np.argwhere(ground(in_chunks(heights, side), breach="5cells") != heights)
        assert cut.tolist() == [[0, 3], [1, 3], [2, 3]]


@pytest.mark.parametrize("connectivity", [4, 8])
@pytest.mark.parametrize("degrees", [0, 7, 26.565051177, 45, 60, 90, 135, 170])
def test_a_wall_is_tight_and_a_culvert_open_at_any_angle(connectivity, degrees):
    along = np.array([math.cos(math.radians(degrees)), math.sin(math.radians(degrees))])
    across, middle = along[::-1] * (-1, 1), np.array([12.0, 12.0])
    side = (np.indices((24, 24))[::-1].T.swapaxes(0, 1) + 0.5 - middle) @ across
    wall = shapely.LineString([middle - 20 * along, middle + 20 * along])
    plane = 50 - side + hills(side.shape) / 100
    options = {"connectivity": connectivity, "walls": wall, "wall_height": 100}

    uphill = (side < 0) & (ground(plane, **options) == plane)
    reached = gf.Drainage(plane, runoff=uphill * 1.0, **options).accumulation.to_numpy()
    assert reached[uphill].all()
    assert not reached[~uphill].any()

    options |= {"drains": shapely.Point(middle + 6.1 * across), "closed": True}
    culvert = shapely.LineString([middle - 4 * across, middle + 4 * across])
    assert gf.Drainage(plane, **options).filled.to_numpy()[uphill].min() > 100
    assert gf.Drainage(plane, culverts=culvert, **options).filled.to_numpy()[uphill].min() < 56
