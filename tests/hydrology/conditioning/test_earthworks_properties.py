"""Earthworks and dried voids on seeded terrain: against the plain rules, whatever the chunks."""

import geopandas as gpd
import numpy as np
import pytest
import reference_ground as plain
import shapely
from affine import Affine
from terrain import assert_identical, hills, in_chunks, random_terrain, save

import geoflood as gf
from geoflood.features import rasterize
from geoflood.georef.grid import Grid
from geoflood.hydrology.conditioning.earthworks import results, works

pytestmark = pytest.mark.filterwarnings("ignore:.*(CRS|inner void|Of the |rotated|Every cell)")

GRIDS = [
    ("EPSG:32633", Affine(2, 0, 500_000, 0, -2, 6_000_000)),
    ("EPSG:32633", Affine(1, 0, 500_000, 0, 3, 6_000_000)),
    ("EPSG:32633", Affine(2, 1.5, 500_000, 1, -2, 6_000_000)),
    ("EPSG:2263", Affine(5, 0, 1_000_000, 0, -5, 200_000)),
    ("EPSG:4326", Affine(1, 0, 10, 0, -0.5, 80)),
]


def any_shape(rng, shape):
    """Some lie off the map, and some have far more vertices than they touch cells."""
    size = np.array(shape[::-1])
    middle, spread = rng.uniform(-0.1, 1.1, 2) * size, rng.choice([2, 15])
    corners = middle + rng.normal(0, spread, (8, 2))
    hull = shapely.MultiPoint(corners[:5]).convex_hull
    match rng.integers(6):
        case 0:
            return shapely.Point(middle)
        case 1:
            return shapely.LineString(corners[:3])
        case 2:
            return shapely.LineString(middle + rng.normal(0, 0.4, (60, 2)).cumsum(axis=0))
        case 3:
            return shapely.segmentize(hull - shapely.MultiPoint(corners[5:]).convex_hull, 1.5)
        case 4:
            return shapely.GeometryCollection([hull, shapely.LineString(corners[5:])])
    return shapely.MultiLineString([corners[:2], corners[2:4]])


def any_amount(rng):
    level, depth = rng.uniform(-8, 18), rng.choice([0.5, 3, 25])
    amounts = [{"raise_to": level}, {"lower_to": level}, {"raise_to": level, "lower_to": level}]
    return [*amounts, {"raise_by": depth}, {"lower_by": depth}][rng.integers(5)]


def metres_of(grid):
    if grid.in_degrees:
        return lambda row: np.diag([size[row] for size in grid.cell_sizes])
    return lambda _: np.reshape(grid.transform[:6], (2, 3))[:, :2] * grid.unit


@pytest.mark.parametrize("seed", range(40))
def test_earthworks_follow_the_rules(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng([seed, 5])
    heights = hills(tuple(rng.integers(8, 40, 2)), seed).astype(rng.choice(["f4", "f8"]))
    heights[rng.random(heights.shape) < 0.05] = np.nan
    if seed % 6 == 0:
        heights[3:, 4:22] = np.nan  # which leaves gaps
    crs, transform = GRIDS[seed % 5]
    dem = gf.open_dem(save(tmp_path / "dem.tif", heights, crs=crs, transform=transform)).load()
    grid, is_one = Grid(heights.shape, transform, dem.rio.crs), seed % 4 == 3
    z_unit, metres = [("m", 1), ("ft", 0.3048)][seed % 3 == 0]

    cell, count = grid.cell_sizes[1][0], 6
    shapes = [any_shape(rng, heights.shape) for _ in range(count)]
    widths = rng.choice([0, 0, 0.3, 2.7, 13], count) * cell
    slopes = rng.choice([0, 0.01, 0.7, 2, 40], count) * cell
    amounts = [any_amount(rng) for _ in range(1 if is_one else count)]
    falls = [
        plain.falls(shape, width, slope * metres, heights, metres_of(grid))
        for shape, width, slope in zip(shapes, widths, slopes, strict=True)
    ]
    steps = [heights]
    for fall, amount in zip([np.min(falls, axis=0)] if is_one else falls, amounts, strict=True):
        steps.append(plain.build(steps[-1], fall, **amount))

    placed = gpd.GeoSeries(shapes, crs=crs).affine_transform(transform.to_shapely())
    given = gpd.GeoDataFrame([{}] * count if is_one else amounts, geometry=placed)
    given = given.assign(width=widths, slope=slopes)
    if is_one:
        given.to_file(tmp_path / "works.gpkg")
        keys = "".join(f"|{key}={float(value)!r}" for key, value in amounts[0].items())
        given = f"{tmp_path / 'works.gpkg'}{keys}"
    whole = gf.Drainage(dem, earthworks=given, z_unit=z_unit)
    np.testing.assert_allclose(whole.ground, steps[-1], rtol=1e-5, atol=1e-5)

    table = whole.earthworks.set_index("id").reindex(range(1, len(steps)))
    rises = np.nan_to_num(np.diff(np.array(steps, float), axis=0)) * metres
    volumes = rises * grid.cell_areas()[:, None]
    close = {"rtol": 1e-5, "atol": 1e-4 * cell**2}
    np.testing.assert_allclose(table.fill_m3.fillna(0), volumes.clip(0).sum((1, 2)), **close)
    np.testing.assert_allclose(table.cut_m3.fillna(0), (-volumes).clip(0).sum((1, 2)), **close)
    change = np.nansum((whole.ground.to_numpy().astype(float) - heights).T * grid.cell_areas())
    assert table.fill_m3.sum() - table.cut_m3.sum() == pytest.approx(change * metres, 1e-9, 1e-9)

    monkeypatch.setattr(works, "_VERTICES_AT_A_TIME", 30)
    monkeypatch.setattr(rasterize, "_RUNS_AT_A_TIME", 3)
    monkeypatch.setattr(results, "_SPARE_METRES", 0)
    chunks = dict(zip(dem.dims, rng.integers(3, 14, 2).tolist(), strict=True))
    in_parts = gf.Drainage(dem.chunk(chunks), earthworks=given, z_unit=z_unit)
    assert_identical(in_parts.ground, whole.ground)
    for name in ("id", "cut_m3", "fill_m3", "area_m2"):
        np.testing.assert_allclose(in_parts.earthworks[name], whole.earthworks[name], rtol=1e-12)


def test_a_slope_reaches_into_a_far_pit_that_an_earlier_work_dug():
    given = gpd.GeoDataFrame(
        [{"lower_by": 50}, {"raise_to": 1, "slope": 1}],
        geometry=shapely.points([[39.5, 0.5], [0.5, 0.5]]),
    )
    ground = gf.Drainage(in_chunks(np.zeros((1, 40)), 4), earthworks=given).ground
    assert (float(ground[0, 0]), float(ground[0, -1])) == (1, -38)


@pytest.mark.parametrize("seed", range(20))
def test_dried_voids_follow_the_rules(seed):
    rng, heights = np.random.default_rng([seed, 6]), random_terrain(seed)
    heights[rng.random(heights.shape) < 0.2] = np.nan
    connectivity, closed = int(rng.choice([4, 8])), seed % 3 == 0
    wall = shapely.LineString(rng.uniform(0, 9, (3, 2)))
    sea_level = 3.5 if seed % 3 == 1 else None
    ground = plain.raise_walls(plain.fill_voids(heights), [wall], [3])
    exits = plain.exits(ground, np.zeros(heights.shape, bool), closed, connectivity)
    levels = plain.fill(ground, *exits, connectivity, sea_level)

    options = {"connectivity": connectivity, "closed": closed, "sea_level": sea_level}
    for dem in heights, in_chunks(heights, int(rng.integers(2, 6))):
        land = gf.Drainage(dem, dry_voids=True, walls=wall, **options)
        assert_identical(land.ground, np.where(np.isnan(heights), levels, ground))
        assert_identical(land.filled, levels)
        assert not np.nansum(land.depth.to_numpy()[np.isnan(heights)])
    assert_identical(plain.fill(land.ground.to_numpy(), *exits, connectivity, sea_level), levels)
