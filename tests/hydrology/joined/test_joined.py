"""Cylinders and tori: worked cases, globes, files, and the options that meet a joined border."""

import json
import pickle

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import rioxarray
import shapely
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from terrain import assert_identical, grid, hills, in_chunks, load, on_grid, save, walled

import geoflood as gf
import geoflood.accessor

pytestmark = pytest.mark.filterwarnings("ignore:There is no CRS")

RING = walled("1 7 5 7 2")
TORUS = grid("2 5 5 3 / 5 5 5 5 / 5 1 5 5 / 5 5 5 5")


def globe(columns=36):
    return on_grid(hills((18, columns)), 10, -10, "EPSG:4326", corner=(-180, 90))


def circling_river():
    """It starts in column 3, runs east around the whole map, and ends at the south border."""
    heights = np.full((5, 8), 99, np.float32)
    way = [*((1, x) for x in range(3, 8)), (1, 0), (1, 1), (2, 1), (3, 1)]
    way += [*((3, x) for x in range(2, 7)), (4, 6)]
    heights[tuple(np.transpose(way))] = np.arange(len(way), 0, -1)
    return heights, way


@pytest.mark.parametrize("boundary", ["edge", "wrap"])
def test_a_ring_valley_drains_over_a_border_that_is_not_joined(boundary):
    filled = gf.fill(RING, boundary=boundary)
    assert_array_equal(filled, walled("1 7 7 7 2"))
    assert gf.find_puddles(filled, dem=RING, boundary=boundary).cells.tolist() == [1]
    assert_array_equal([*gf.flood_steps(RING, boundary=boundary)][-1].level, filled)


@pytest.mark.parametrize("side", [2, 5])
def test_a_ring_valley_is_one_puddle_that_meets_itself(side):
    dem = in_chunks(RING, side)
    filled = dem.geoflood.fill(boundary="cylinder")
    assert (filled == 9).all()
    table = filled.geoflood.find_puddles(dem=dem, boundary="cylinder")
    assert table[["cells", "volume_m3"]].to_numpy().tolist() == [[5, 23]]
    land = gf.Drainage(dem, boundary="cylinder", rain=100)
    assert land.puddles.geometry[0].equals(shapely.box(0, 1, 5, 2))
    # The 1 and the 2 are one hollow, which gets the rain of four columns.
    assert_allclose(land.rain_depth[0, 1], [1.1, 0, 0.3, 0, 0.1], 1e-6)


@pytest.mark.parametrize("side", [1, 4])
def test_a_torus_drains_at_its_lowest_cell(side):
    land = gf.Drainage(in_chunks(TORUS, side), boundary="torus")
    assert np.argwhere(land.sinks.to_numpy() == 0).tolist() == [[2, 1]]
    assert land.accumulation[2, 1] == pytest.approx(16)
    assert land.stats["ended_drains_cells"] == pytest.approx(16)
    assert land.stats["ended_border_cells"] == 0
    (puddle,) = land.puddles.itertuples()
    assert (puddle.volume_m3, len(puddle.geometry.geoms)) == (5, 2)


@pytest.mark.parametrize("step", [1, -1])
def test_of_equally_low_cells_the_first_in_reading_order_drains(step):
    dem = on_grid(grid("5 5 5 5 / 5 1 5 1 / 5 5 5 5 / 1 5 5 5"))[::step, ::step].chunk(2)
    filled = gf.fill(dem, boundary="torus")[::step, ::step]
    assert np.argwhere(filled.to_numpy() == 1).tolist() == [[1, 1]]
    assert_array_equal([*gf.flood_steps(dem, boundary="torus")][-1].level[::step, ::step], filled)


def test_the_sea_of_a_torus_stands_over_its_lowest_cell():
    land = gf.Drainage(TORUS, boundary="torus", sea_level=4)
    assert_array_equal(land.filled, np.where(TORUS == 1, 4, 5))
    assert land.puddles.spill_x.isna().tolist() == [False, True]
    assert land.accumulation[2, 1] == pytest.approx(land.stats["ended_sea_cells"]) == 16
    with pytest.warns(gf.GeofloodWarning, match="has no sea, so the sea level floods nothing"):
        flooded = gf.flood(TORUS, boundary="torus", sea_level=4, drains="0.5,0.5")
    assert_array_equal(flooded.filled, np.where(TORUS == 1, 5, TORUS))


@pytest.mark.parametrize("chunks", [(5, 8), (2, 3)])
def test_a_river_that_circles_the_map(chunks):
    heights, way = circling_river()
    runoff = (heights == len(way)) * 1.0
    options = {"boundary": "cylinder", "exponent": np.inf, "stream_area": "1cells"}
    land = gf.Drainage(in_chunks(heights, chunks), runoff=runoff, **options)
    assert_array_equal(land.accumulation, heights < 99)
    assert not land.depth.any()
    assert np.unique(land.catchment_ids.to_numpy()[heights < 99]).size == 1
    streams = land.streams
    assert_allclose(streams.length, streams.length_m)
    (across,) = streams.geometry[streams.count_geometries() > 1]
    assert across.wkt == "MULTILINESTRING ((7.5 1.5, 8 1.5), (0 1.5, 0.5 1.5))"


@pytest.mark.parametrize(
    ("row", "length", "expected"),
    [
        ("3 2 8 8 8 1 4", "1cells", "3 2 8 8 8 1 4"),  # the border is no drain
        ("3 2 8 8 8 1 4", "2cells", "2 2 8 8 8 1 2"),
        ("2 2 3 0 8 1 2", "1cells", "2 2 3 0 8 1 2"),  # the flat has its outflow beyond the border
    ],
)
def test_a_breach_crosses_the_border(row, length, expected):
    dem = np.pad(walled(row), ((2, 2), (0, 0)), constant_values=9)
    ground = gf.flood(dem, boundary="cylinder", breach=length, breach_depth=4).ground
    assert_array_equal(ground[3], grid(expected)[0])


def test_nodata_at_a_joined_border_is_a_void():
    dem = np.pad(grid(". 4 4 ."), ((2, 2), (0, 0)), constant_values=6)
    land = gf.Drainage(dem, boundary="cylinder")
    with pytest.warns(gf.GeofloodWarning, match="1 inner void swallows"):
        _ = land.filled, land.stats
    assert (gf.flood(dem, boundary="cylinder", fill_voids=True).filled == 6).all()
    assert (gf.flood(dem, boundary="cylinder", dry_voids=True).depth[2] == [0, 2, 2, 0]).all()


def test_nodata_that_reaches_only_the_south_border_through_gaps_is_no_void():
    dem = np.pad(hills((2, 9)), ((0, 13), (0, 0)), constant_values=np.nan)
    ground = gf.flood(in_chunks(dem, 3), boundary="cylinder", fill_voids=True).ground
    assert_identical(ground, dem)
    land = gf.Drainage(in_chunks(dem, 3), boundary="cylinder")
    assert (land.filled.shape, land.stats["nodata_cells"]) == (dem.shape, 13 * 9)  # and no warning


def test_a_gauge_is_not_cut_off_by_a_joined_border():
    land = gf.Drainage(TORUS, boundary="torus", outlets="1.5,2.5", stream_area="16cells")
    assert land.catchments.area_m2.tolist() == [16]


def test_an_array_does_not_pass_its_joins_on():
    ring = gf.Drainage(in_chunks(RING, 2), boundary="cylinder", fill_voids=True).ground
    assert_array_equal(gf.fill(ring), gf.fill(RING))
    with pytest.warns(gf.GeofloodWarning, match='made for a cylinder.* boundary="cylinder"'):
        assert_array_equal(gf.drop_total(ring), gf.drop_total(RING))


def test_a_pickled_drainage_keeps_its_joins():
    land = gf.Drainage(in_chunks(hills((8, 9)), 4), boundary="torus", stream_area="3cells")
    _ = land.filled
    copy = pickle.loads(pickle.dumps(land))
    for name in ("sinks", "accumulation", "catchment_ids"):
        assert_identical(getattr(copy, name), getattr(land, name))


@pytest.mark.parametrize("step", [gf.fill, gf.flood, gf.drop_total, gf.Drainage])
@pytest.mark.parametrize("columns", [36, 37])
def test_a_globe_is_a_cylinder(step, columns):
    with pytest.warns(gf.GeofloodWarning, match='spans 360°.* boundary="cylinder"'):
        step(globe(columns))
    with pytest.raises(ValueError, match='north to its south; give boundary="cylinder"'):
        step(globe(columns), boundary="torus")
    step(globe(columns), boundary="wrap")


@pytest.mark.parametrize(
    ("columns", "boundary", "message"),
    [
        (37, "cylinder", "spans 370°.* last column repeats the first"),
        (35, "cylinder", "spans only 350°"),
        (35, "torus", "spans only 350°"),
    ],
)
def test_borders_that_do_not_meet_on_the_ground_get_a_warning(columns, boundary, message):
    with pytest.warns(gf.GeofloodWarning, match=message):
        gf.fill(globe(columns), boundary=boundary)


def test_a_globe_keeps_its_water_wherever_it_is_cut():
    options = {"boundary": "cylinder", "accumulation_units": "m2", "connectivity": 8, "rain": 500}
    land = gf.Drainage(globe(), **options)
    rolled = gf.Drainage(globe().roll(x=11).chunk(10), **options)
    assert_identical(rolled.depth, land.depth.roll(x=11))
    _ = rolled.accumulation, rolled.rain_depth
    assert rolled.stats["ended_border_m2"] == pytest.approx(5.1e14, 0.01)
    assert rolled.stats["stored_500mm_m3"] + rolled.stats["left_500mm_m3"] == pytest.approx(
        0.5 * rolled.stats["ended_border_m2"]
    )


def test_wrong_usage_of_the_command(cli, tmp_path, out):
    place = {"crs": "EPSG:4326", "transform": Affine(10, 0, 0, 0, -10, 90)}
    world = save(tmp_path / "world.tif", hills((18, 36)), **place)
    for flags, message in (
        (["--boundary=torus"], "give --boundary cylinder"),
        (["--boundary=cylinder", "--clip=0,0,50,50"], "--clip cuts away the borders"),
    ):
        result = cli("run", world, "-o", out, *flags)
        assert (result.exit_code, message in result.stderr) == (2, True)
    with pytest.raises(ValueError, match=r"world\.tif: The DEM spans 360°"):
        gf.run(world, out, boundary="torus")
    assert not list(out.glob("*"))
    assert not gf.run(world, out, outputs="filled", clip="0,0,360,50")["warnings"]


def test_the_files_of_a_torus(cli, hill, out):
    flags = "--outputs=weights,accumulation,streams,catchments,puddles", "--stream-area=3cells"
    result = cli("run", hill, "-o", out, "--boundary=torus", "--chunks=8", "--json", *flags)
    summary = json.loads(result.stdout)
    assert (summary["options"]["boundary"], summary["warnings"]) == ("torus", [])
    assert summary["stats"]["catchment_area_m2"] == 20 * 30 * 100
    files = summary["outputs"]
    assert pyogrio.read_info(files["streams"])["geometry_type"] == "MultiLineString"
    streams = gpd.read_file(files["streams"])
    assert streams.count_geometries().max() > 1
    assert_allclose(streams.length, streams.length_m)
    with rioxarray.open_rasterio(files["weights"]) as weights:
        assert_allclose(gf.accumulate(weights), load(files["accumulation"]), 1e-6)


@pytest.mark.parametrize(
    ("boundary", "first_step"),
    [
        ("wrap", "the 16 tiles on the border become"),
        ("cylinder", "the 10 tiles on the north and south borders become"),
        ("torus", "there is no border, so the lowest tile, row 1, column 5, is the outlet"),
    ],
)
def test_explain(cli, boundary, first_step):
    result = cli("explain", "--size=5", "--seed=1", "--steps", f"--boundary={boundary}")
    assert f"Step 1: {first_step}" in result.stdout
    heights = np.random.default_rng(1).integers(1, 10, (5, 5))
    wet = int((gf.fill(heights, boundary=boundary) > heights).sum())
    assert result.stdout.rpartition("Step 26")[2].count("~") == 2 * wet
