"""Correcting the ground: worked cases, features as they come, and what a run says of it."""

import json
import pickle
import re
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pytest
import shapely
from shapely import LineString, Point, box
from terrain import BOWL, assert_identical, command, grid, hills, load, on_grid, save

import geoflood as gf
from geoflood.io.vector import ogr, raw

ROAD = np.pad(grid("99 / 99 / 5 / 4 / 8 / 8 / 1"), ((0, 0), (2, 2)), constant_values=99)
CULVERT = LineString([(2.5, 3.5), (2.5, 6.5)])
VOID = grid("9 9 9 9 / 9 . 4 3 / 9 9 9 9")
PLAIN = np.zeros((6, 6), np.float32)


def drainage(heights, **options):
    """A cell's x and y are its column and its row."""
    return gf.Drainage(heights, z_unit="m", **options)


def in_utm(shapes, **fields):
    """From columns and rows to the grid of `save`."""
    placed = gpd.GeoSeries(shapes, crs="EPSG:32633").affine_transform([10, 0, 0, -10, 5e5, 6e6])
    return gpd.GeoDataFrame(fields, geometry=placed)


def test_a_road_is_a_dam_without_its_culvert():
    assert drainage(ROAD).filled[2:, 2].to_numpy().tolist() == [8, 8, 8, 8, 1]
    land = drainage(ROAD, culverts=CULVERT)
    assert land.ground[2:, 2].to_numpy().tolist() == [5, 4, 3, 2, 1]
    assert land.puddles.empty
    changes = {"lowered_cells": 2, "lowered_m3": 11, "raised_cells": 0, "raised_m3": 0}
    assert land.stats.items() >= (changes | {"filled_void_cells": 0}).items()


def test_a_culvert_is_measured_after_the_walls_and_before_any_cut():
    crossing = LineString([(2.5, 4.5), (0.5, 4.5)])  # starts on the road, which the other cuts
    options = {"walls": box(2, 4, 3, 5), "wall_height": 1, "culverts": [CULVERT, crossing]}
    with pytest.warns(gf.GeofloodWarning, match="A culvert (cuts over|lowers the cells of a wall)"):
        ground = drainage(ROAD, **options).ground
    assert ground[4, :3].to_numpy().tolist() == [99, 54, 3]


def test_a_culverts_end_off_the_dem_takes_the_others_height():
    land = drainage(ROAD, culverts=LineString([(2.5, 3.5), (2.5, 60)]))
    assert land.ground[3:, 2].to_numpy().tolist() == [4, 4, 4, 1]
    with pytest.warns(gf.GeofloodWarning, match="Of the culverts, 1 was not cut"):
        assert_identical(drainage(ROAD, culverts=LineString([(2.5, -5), (2.5, 60)])).ground, ROAD)


@pytest.mark.parametrize(
    ("options", "road"),
    [
        ({"breach": 5}, 4),
        ({"breach": 2}, 4),
        ({"breach": "2cells", "breach_depth": 4}, 4),
        ({"breach": 5, "sea_level": 4}, 4),
        ({"breach": 5, "breach_depth": 3}, 8),
        ({"breach": 1}, 8),
        ({"breach": 0}, 8),
        ({"breach": 5, "sea_level": 4.5}, 8),
    ],
)
def test_breaching_the_road(options, road):
    assert_identical(drainage(ROAD, **options).ground, np.where(ROAD == 8, np.float32(road), ROAD))


def test_the_sag_is_not_the_culvert():
    valley = grid(
        "99 99 99 99 99 99 99 / 99 2 5 5 5 5 5 / 99 9 99 99 99 99 99 / 99 1 99 99 99 99 99"
    )
    assert np.argwhere(drainage(valley, breach=20).ground.to_numpy() != valley).tolist() == [[2, 1]]


def test_a_dearer_cut_is_made_where_the_cheapest_is_too_long():
    maze = np.full((5, 7), 99, np.float32)
    maze[1:4, 1:] = grid("0 9 2 2 2 -1 / 1 99 1 99 99 99 / 1 1 1 99 99 99")
    assert drainage(maze, breach=9).ground[1, 1:4].to_numpy().tolist() == [0, 9, 0]
    assert drainage(maze, breach=5).ground[1, 1:4].to_numpy().tolist() == [0, 0, 0]


def test_a_sinkhole():
    land = drainage(BOWL, drains="1.5,1.5", rain=100)
    assert_identical(land.filled, BOWL)
    assert land.accumulation[1, 1] == 5
    assert not land.rain_depth.any()
    assert (land.stats["ended_drains_cells"], land.stats["ended_border_cells"]) == (5, 4)
    assert "lowered_cells" not in land.stats


def test_a_polders_pump_lies_below_the_sea():
    polder = grid("-3 2 2 2 2 / -3 2 -1 -2 2 / -3 2 2 2 2")
    land = drainage(polder, sea_level=0, drains=Point(3.5, 1.5))
    assert land.filled[1].to_numpy().tolist() == [0, 2, -1, -2, 2]
    assert np.isnan(land.hand[1, 2])
    polder[1, 1] = -0.5
    with pytest.warns(gf.GeofloodWarning, match="The sea runs into a drain"):
        assert drainage(polder, sea_level=0, drains=Point(3.5, 1.5)).puddles.spill_x.isna().all()


def test_a_drain_on_nodata_is_warned_of():
    with pytest.warns(gf.GeofloodWarning, match="Of the drains, 1 touches only nodata"):
        assert drainage(VOID, drains=["1.5,1.5", "2.5,1.5"]).sinks[1, 2] == 0


def test_a_filled_void_swallows_nothing():
    land = drainage(VOID, fill_voids=True)
    assert land.ground[1, 1] == 4
    assert land.accumulation[1, 1] == 4
    assert (land.stats["ended_nodata_cells"], land.stats["filled_void_cells"]) == (0, 1)


@pytest.mark.parametrize(
    ("options", "cells"),
    [
        ({"outputs": "accumulation"}, 6),
        ({"outputs": "streams"}, 6),
        ({"sea_level": 1, "rain": 1}, 4),
    ],
)
def test_the_warning_counts_what_voids_take_apart_from_the_sea(tmp_path, out, options, cells):
    heights = grid("9 9 9 9 9 9 . / 9 . 4 5 6 2 . / 9 9 9 9 9 9 .")
    with pytest.warns(match=rf"1 inner void swallows the runoff of {cells}.*give fill_voids="):
        gf.run(save(tmp_path / "a.tif", heights), out, **options)


def clipped_valley():
    """A river that runs close to its divide halfway down."""
    y, x = np.indices((40, 21))
    heights = (60 - y + 5 * abs(x - 10)).astype(np.float32)
    heights[20, 10:16] = heights[20, 10] - np.arange(6)
    return np.where(abs(x - 10) <= 5, heights, np.nan)


@pytest.mark.parametrize("outputs", [None, "accumulation", "streams"])
def test_a_leak_from_a_clipped_dem_is_warned_of(tmp_path, out, outputs):
    with pytest.warns(gf.GeofloodWarning, match="looks clipped.* 14 m above.*give closed=True"):
        gf.run(save(tmp_path / "a.tif", clipped_valley()), out, outputs=outputs)


def test_a_closed_valley_has_one_mouth_and_an_island_no_warning():
    land = drainage(clipped_valley(), closed=True, stream_area="20cells")
    assert land.catchments[["area_m2", "outlet_x", "outlet_y"]].to_numpy().tolist() == [
        [440, 10.5, 39.5]
    ]
    assert drainage(-clipped_valley()).puddles.empty


@pytest.mark.parametrize("other", [{"sea_level": 0}, {"boundary": "wrap"}])
def test_closed_edges_have_no_sea_and_do_not_wrap(other):
    with pytest.raises(ValueError, match=r'closed=True and (sea_level=|boundary="wrap")'):
        drainage(BOWL, closed=True, **other)


def test_walls_rise_by_their_own_height_and_the_largest_counts():
    walls = gpd.GeoDataFrame(
        {"Height": [7, None, 0]}, geometry=[box(1, 1, 3, 2), box(2, 1, 4, 2), box(4, 1, 5, 2)]
    )
    assert drainage(PLAIN, walls=walls).ground[1].to_numpy().tolist() == [0, 7, 7, 3, 0, 0]
    assert drainage(PLAIN, walls=walls, wall_height=9).ground.sum() == 25
    in_feet = gf.Drainage(PLAIN, walls=box(1, 1, 2, 2), z_unit="ft")
    assert in_feet.ground[1, 1] == np.float32(3 / 0.3048)
    assert in_feet.stats["raised_m3"] == pytest.approx(3)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "fgb"])
def test_untidy_walls_in_another_crs_and_in_batches(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(ogr, "_FIRST_READ", 1)
    monkeypatch.setattr(raw, "BATCH", 2)
    bow_tie = shapely.Polygon([(0.2, 0.2), (1.8, 0.8), (1.8, 0.2), (0.2, 0.8)])
    twins = shapely.MultiPolygon([box(0.2, 2.2, 0.8, 2.8), box(3.2, 2.2, 3.8, 2.8)])
    yard = box(0.5, 3.5, 2.5, 5.5) - box(0.9, 3.9, 2.1, 5.1)
    shapes = shapely.force_3d([bow_tie, twins, yard, box(50, 50, 51, 51)], 77)
    in_utm(shapes, height=["1", " 2 ", "", "9"]).to_crs(4326).to_file(tmp_path / f"walls.{suffix}")
    with pytest.warns(gf.GeofloodWarning, match="Of the 5 walls, 1 has no place on the DEM"):
        ground = gf.Drainage(on_grid(PLAIN), walls=tmp_path / f"walls.{suffix}").ground
    assert_identical(ground[:, :4], grid("1 1 0 0/0 0 0 0/2 0 0 2/3 3 3 0/3 0 3 0/3 3 3 0"))


@pytest.mark.filterwarnings("ignore:invalid value")
def test_features_without_a_usable_shape_are_counted():
    broken = LineString([(1, 1), (np.nan, 2), (3, 3)])
    walls = [None, shapely.Polygon(), broken, LineString([(-1e30, 0.5), (1e30, 0.5)])]
    with pytest.warns(gf.GeofloodWarning) as said:
        assert drainage(PLAIN, walls=walls).ground.sum() == 18
    assert [str(each.message) for each in said] == [
        "Of the 4 walls, 2 have no shape or coordinates.",
        "Of the 4 walls, 1 has no place on the DEM.",
    ]


@pytest.mark.parametrize("option", ["walls", "culverts", "drains"])
@pytest.mark.parametrize("rows", [0, 1])
def test_a_file_with_nothing_on_the_dem_changes_nothing(hill, tmp_path, option, rows):
    in_utm([LineString([(90, 90), (99, 99)])])[:rows].to_file(tmp_path / "a.gpkg")
    with pytest.warns(gf.GeofloodWarning, match="no place on the DEM" if rows else "are no"):
        filled = gf.Drainage(hill, **{option: tmp_path / "a.gpkg"}).filled
    assert_identical(filled, gf.Drainage(hill).filled)


@pytest.mark.parametrize(
    ("option", "third", "height", "sentence"),
    [
        ("walls", Point(1, 1), "1", "lines or polygons, but feature 3 of .*a.gpkg is a Point"),
        ("culverts", box(1, 1, 2, 2), "1", "must be lines, but feature 3 of .*a.gpkg is a Polygon"),
        ("walls", CULVERT, "tall", "a.gpkg, feature 3: height is 'tall', which is not a number"),
        ("walls", CULVERT, "-2", "The height of feature 3 of .*a.gpkg must be a number from 0 up"),
    ],
)
def test_a_wrong_feature_is_named(
    hill, tmp_path, out, monkeypatch, option, third, height, sentence
):
    monkeypatch.setattr(ogr, "_FIRST_READ", 2)
    others = [CULVERT if third is CULVERT else None] * 2  # beside right shapes it is only skipped
    in_utm([*others, third], height=["1", "1", height]).to_file(tmp_path / "a.gpkg")
    with pytest.raises(gf.GeofloodError, match=sentence):
        gf.run(hill, out, **{option: tmp_path / "a.gpkg"})
    assert list(out.iterdir()) == []


def test_a_run_stands_on_the_corrected_ground_and_says_what_changed(cli, tmp_path, out):
    dem, before = save(tmp_path / "road.tif", ROAD), ROAD.copy()
    in_utm([CULVERT]).to_file(tmp_path / "culverts.gpkg")
    line = "run", dem, "-o", out, "--culverts", tmp_path / "culverts.gpkg", "--skip-existing"
    assert re.search("ground +2 cells lowered by 1,100 m³", cli(*line).stdout)
    assert not load(out / "road_depth.tif").any()
    assert load(out / "road_ground.tif")[4, 2] == 3
    assert_identical(load(dem), before)
    *_, hillshade = ElementTree.parse(out / "road.qlr").iter("layer-tree-layer")
    assert hillshade.get("source") == "./road_ground.tif"

    assert "skipped" in cli(*line).stdout
    in_utm([CULVERT, CULVERT]).to_file(tmp_path / "culverts.gpkg")
    assert json.loads(cli(*line, "--json", "--outputs=depth").stdout)["stats"]["lowered_m3"] == 1100


def test_all_has_the_ground_only_where_heights_change():
    assert "ground" not in gf.flood(BOWL, outputs="all", closed=True)
    assert "ground" in gf.flood(BOWL, outputs="all", fill_voids=True)
    assert_identical(gf.flood(BOWL, outputs="ground").ground, BOWL)


@pytest.mark.parametrize(
    ("option", "needed"), [("wall_height", "walls"), ("breach_depth", "breach")]
)
def test_a_limit_without_its_correction_is_warned_of(option, needed):
    with pytest.warns(gf.GeofloodWarning, match=f"give {needed}= to use it"):
        gf.flood(BOWL, **{option: 2})


def test_a_breach_too_long_for_the_memory_is_refused_with_the_longest(tmp_path, out):
    dem = save(tmp_path / "a.tif", np.zeros((1500, 1500), np.uint8))
    line = "run", dem, "-o", out, "--memory=600MB", "--outputs=ground"
    refusal = command(*line, "--breach=50km").stderr
    longest = int(re.search(r"the longest that would do is --breach (\d+)m", refusal)[1])
    assert command(*line, f"--breach={longest + 20}m").returncode == 1
    assert command(*line, f"--breach={longest}m").returncode == 0


def test_a_drainage_with_corrections_can_be_pickled():
    land = drainage(hills((9, 9)), walls=box(1, 1, 2, 2), drains="4.5,4.5", breach=3)
    early = pickle.loads(pickle.dumps(land))
    assert_identical(early.filled, land.filled)
    assert_identical(pickle.loads(pickle.dumps(land)).sinks, land.sinks)


def test_real_voids_swallow_a_river(real_dems):
    tiles = [real_dems / f"N4{n}E001.hgt.zip" for n in (1, 2)]
    gauge = gpd.GeoDataFrame({"area_km2": [2500]}, geometry=[Point(1.297, 42.093)], crs=4326)
    with pytest.warns(gf.GeofloodWarning) as said:
        raw, filled = (
            gf.Drainage(tiles, connectivity=8, outlets=gauge, fill_voids=fills).catchments
            for fills in (False, True)
        )
    assert sum("fill_voids=True" in str(each.message) for each in said) == 1
    assert raw.upstream_m2[0] == pytest.approx(306e6, 0.01)
    assert filled.upstream_m2[0] == pytest.approx(2500e6, 0.01)


@pytest.mark.filterwarnings("ignore:1 inner void")
def test_the_rhine_stays_in_its_catchment(real_dems):
    def areas(**options):
        land = gf.Drainage(real_dems / "rhine_elv0.tif", connectivity=8, **options)
        return (land.catchments.upstream_m2 / 1e6).tolist()

    with pytest.warns(gf.GeofloodWarning, match="give closed=True"):
        assert len(areas()) > 1
    assert areas(closed=True) == pytest.approx([195_450], 0.01)
    assert areas(closed=True, outlets="6.11,51.84") == pytest.approx([159_250], 0.01)


def test_breaching_real_lidar(real_dems):
    land = gf.Drainage(real_dems / "lidar_potholes_dem.tif", connectivity=8, breach="200cells")
    assert land.puddles.empty
    assert 2000 < land.stats["lowered_m3"] <= 2850
