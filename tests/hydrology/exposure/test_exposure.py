"""The water that reaches buildings, roads and places, on worked cases."""

import json
import sqlite3
from contextlib import closing

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from terrain import BOWL, UTM, listing, on_grid, save

import geoflood as gf

pytestmark = pytest.mark.filterwarnings("ignore:There is no CRS")

BASIN = np.pad(np.ones((5, 5), np.float32), 1, constant_values=5)
HOUSE = shapely.box(3.2, 3.2, 3.8, 3.8)
ROAD = shapely.LineString([(0, 1.5), (3, 1.5)])


def in_utm(shapes, **fields):
    placed = shapely.transform(shapes, lambda places: places * (10, -10) + (500_000, 6_000_000))
    return geopandas.GeoDataFrame(fields, geometry=list(placed), crs=UTM["crs"])


def test_the_water_at_the_wall_counts_and_that_on_the_roof_does_not():
    land = gf.Drainage(BASIN, walls=HOUSE, assets=HOUSE, rain=10_000)
    assert land.rain_depth[0, 3, 3] == 1
    assert land.exposure[["ground_level", "depth_10000mm"]].to_numpy().tolist() == [[1, 4]]


def test_a_point_under_a_roof_has_empty_values():
    options = {"walls": HOUSE, "assets": HOUSE.centroid, "rain": 10_000}
    with pytest.warns(gf.GeofloodWarning, match="1 lies only on nodata or under.*buffer="):
        table = gf.Drainage(BASIN, **options).exposure
    assert table.drop(columns=["id", "geometry"]).isna().all(axis=None)
    assert gf.Drainage(BASIN, buffer=1, **options).exposure.depth_10000mm.tolist() == [4]


def test_a_road():
    (row,) = gf.Drainage(BOWL, assets=ROAD, rain=100).exposure.itertuples()
    assert (row.depth_100mm, row.wet_100mm_m, row.rain_to_wet_mm) == pytest.approx((0.5, 1, 20))


@pytest.mark.parametrize(
    ("buffer", "level"), [("250m", 10), ("290m", 1), ("0.4cells", 10), ("0.6cells", 1)]
)
def test_a_buffer_is_in_metres_on_latitude_and_longitude(buffer, level):
    """At 60°, cells of 0.01° are 558 m wide and 1,114 m high. The lowest is to the north."""
    heights = np.array([[20, 0, 20], [20, 10, 1], [20, 20, 20]], np.float32)
    heights[0, 1] = 20 if "cells" in buffer else 0
    dem = on_grid(heights, 0.01, -0.01, "EPSG:4326", (10, 60.015))
    assert gf.Drainage(dem, assets=(10.015, 60), buffer=buffer).exposure.ground_level[0] == level


def test_fields_shapes_and_ids_are_kept(cli, tmp_path, out):
    shapes = [
        shapely.Point(50, 50),
        HOUSE,
        None,
        shapely.MultiPolygon([HOUSE, shapely.box(0, 0, 1, 1)]),
    ]
    fields = {"ID": [7, 8, 9, 10], "name": ["a", "=Öl, <b>", None, None], "Max_Depth": [1.5] * 4}
    assets = in_utm(shapes, **fields, code=pd.array([1, None, 3, 617700169958293503]))
    assets.to_crs(4326).to_file(tmp_path / "a.gpkg")
    done = cli("rain", save(tmp_path / "d.tif", BASIN), "-o", out, "--assets", tmp_path / "a.gpkg")
    assert "1 has no shape" in done.stderr
    assert "1 has no place on the DEM" in done.stderr
    assert "id 2, from 51.02 mm of rain" in done.stdout
    table = geopandas.read_file(out / "d_exposure.gpkg", layer="exposure")
    assert table[["id", "asset_ID", "asset_Max_Depth", "max_depth"]].to_numpy().tolist() == [
        [2, 8, 1.5, 4],
        [4, 10, 1.5, 4],
    ]
    assert table.name[0] == "=Öl, <b>"
    assert table.area.tolist() == pytest.approx([36, 136])
    assert pyogrio.list_layers(out / "d_exposure.gpkg").tolist() == [["exposure", "MultiPolygon"]]
    assert (out / "d_exposure.csv").read_text("utf-8").endswith(",617700169958293503\n")


def test_shapes_of_several_kinds_share_the_layer(tmp_path, out):
    assets = in_utm([HOUSE, ROAD, shapely.Point(2.5, 2.5)])
    file = gf.run(save(tmp_path / "d.tif", BASIN), out, assets=assets, rain=500)["outputs"][
        "exposure"
    ]
    table = geopandas.read_file(file)
    assert table.geom_equals_exact(assets, 0).all()
    assert table.wet_500mm_m.fillna(-1).tolist() == pytest.approx([-1, 20, -1])
    assert geopandas.read_file(file, bbox=(500_030, 5_999_960, 500_040, 5_999_970)).id.tolist() == [
        1
    ]
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("SELECT rtreecheck('rtree_exposure_geom')").fetchone() == ("ok",)


@pytest.mark.parametrize("buffer", [0, 0.1])
def test_an_invalid_polygon_gets_a_warning_and_loses_no_half(buffer):
    heights = np.pad([[1.0]], ((3, 3), (8, 0)), constant_values=5)
    for corners in ([(1, 2), (8.5, 5), (8.5, 2), (1, 5)], [(1, 5), (8.5, 2), (8.5, 5), (1, 2)]):
        with pytest.warns(gf.GeofloodWarning, match="1 is invalid"):
            table = gf.Drainage(heights, assets=shapely.Polygon(corners), buffer=buffer).exposure
        assert table.ground_level.tolist() == [1]


def test_with_no_asset_on_the_dem_the_rest_is_written(cli, hill, out):
    done = cli("rain", hill, "-o", out, "--assets=1,2", "--rain=30")
    assert (done.exit_code, "no place on the DEM" in done.stderr) == (0, True)
    assert "hill_rain_to_wet.tif" in listing(out)
    assert geopandas.read_file(out / "hill_exposure.gpkg").empty


def test_the_town(real_dems, out):
    houses = real_dems / "merewether_houses.gpkg"
    options = {"crs": 32756, "connectivity": 8, "walls": houses, "assets": houses, "rain": "1,5,20"}
    stats = gf.run(real_dems / "merewether_dtm.zip", out, outputs="exposure", **options)["stats"]
    assert [stats[f"wet_assets_{rain}mm"] for rain in (1, 5, 20)] == [5, 13, 19]
    assert (stats["assets"], round(stats["first_rain_to_wet_mm"], 2)) == (60, 0.16)


def test_a_field_that_is_not_taken_keeps_its_name():
    assets = geopandas.GeoDataFrame({"id": [7], "asset_id": ["B-12"]}, geometry=[HOUSE])
    table = gf.Drainage(BASIN, assets=assets).exposure
    assert table[["id", "asset_id", "asset_asset_id"]].to_numpy().tolist() == [[1, "B-12", 7]]


def test_the_fields_of_several_files_match_in_any_letter_case():
    fields = {"Name": ["a"]}, {"NAME": ["b"]}, {"name": ["c"], "NAME": ["d"]}
    assets = [geopandas.GeoDataFrame(each, geometry=[HOUSE]) for each in fields]
    table = gf.Drainage(BASIN, assets=assets).exposure
    assert table.Name.tolist() == ["a", "b", "c"]
    assert table.asset_NAME.fillna("").tolist() == ["", "", "d"]


def test_lists_are_kept_whole_as_json(tmp_path):
    fields = {"uses": ["café", "flat"], "meters": list(range(2000))}
    point = {"type": "Point", "coordinates": [500_035, 5_999_965]}
    feature = {"type": "Feature", "properties": fields, "geometry": point}
    (tmp_path / "a.geojson").write_text(json.dumps(feature))
    assets = f"{tmp_path / 'a.geojson'}|crs={UTM['crs']}"
    table = gf.Drainage(save(tmp_path / "d.tif", BASIN), assets=assets).exposure
    assert {name: json.loads(table[name][0]) for name in fields} == fields


def test_any_column_of_a_frame_is_written(tmp_path, out):
    assets = in_utm([HOUSE], a=np.array([2**64 - 1], np.uint64), b=np.array([1.5], np.float16))
    assets.insert(2, "b", [7], allow_duplicates=True)
    done = gf.run(save(tmp_path / "d.tif", BASIN), out, assets=assets, outputs="exposure")
    table = geopandas.read_file(done["outputs"]["exposure"])
    assert table[["a", "b", "b_3"]].to_numpy().tolist() == [[str(2**64 - 1), 1.5, 7]]


def test_the_widest_buffer_takes_all_cells():
    assert gf.Drainage(BASIN, assets=(0.5, 0.5), buffer=1e300).exposure.max_depth[0] == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"assets": pd.DataFrame({"x": [1], "y": [1]})}, "A DataFrame holds no shapes"),
        ({"assets": HOUSE.__geo_interface__}, "A dict holds no shapes"),
        ({"sea": (0, 0), "surge": 2, "rain": {"surge_2": 30}}, "both have the label surge_2"),
    ],
)
def test_wrong_options_get_a_sentence(options, cause):
    with pytest.raises(gf.GeofloodError, match=cause):
        gf.Drainage(BASIN, **options)
