"""The outputs and the plugin in a real QGIS, without a screen."""

import json
import shutil
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio.shutil
import shapely
from matplotlib.image import imread
from qgis_runner import PROCESS, ZOOM, Drawn, is_blue, is_clear, script
from terrain import JACKSBORO, ROOT, assert_identical, hills, jacksboro, listing, load, save

import geoflood as gf

pytestmark = pytest.mark.slow

STEM = "R&D <é> 100%"
FIRST_FIVE = ("filled", "depth", "sinks", "drop_total", "weights")


@pytest.fixture(scope="module")
def drawn(qgis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    dem = Path(shutil.copy(JACKSBORO, folder / f"{STEM}.tif"))
    return Drawn(
        qgis, dem, folder, outputs=[*FIRST_FIVE, "accumulation", "puddles"], connectivity=8
    )


def test_depth_is_blue_and_clear_where_dry(drawn):
    depth, pixels = drawn.cells("depth"), drawn.pixels("depth")
    assert (is_clear(pixels) == (depth == 0)).all()
    assert is_blue(pixels[depth > 0]).all()
    assert pixels[depth > 20].sum(axis=1).max() < pixels[depth == 1].sum(axis=1).min()
    assert drawn.found["alone"]["depth"]["legend"][-2:] == ["1 – 2 m", "over 2 m"]


def test_rivers_show_by_powers_of_ten(drawn):
    assert (is_clear(drawn.pixels("accumulation")) == (drawn.cells("accumulation") <= 500)).all()
    legend = drawn.found["alone"]["accumulation"]["legend"]
    assert legend[1:] == ["500 – 5,000 cells", "over 5,000 cells"]


def test_each_direction_has_its_own_colour_and_name(drawn):
    pairs = np.column_stack((drawn.cells("sinks").ravel(), drawn.pixels("sinks").reshape(-1, 3)))
    assert len(np.unique(pairs, axis=0)) == len(np.unique(pairs[:, 1:], axis=0)) == 9
    compass = ["N", "NE", "E", "SE", "S", "SW", "W", "NW", "outlet"]
    assert drawn.found["alone"]["sinks"]["legend"] == compass


def test_the_other_rasters(drawn):
    assert (is_clear(drawn.pixels("weights")) == (drawn.cells("weights")[0] == 0)).all()
    assert (is_clear(drawn.pixels("drop_total")) == (drawn.cells("drop_total") == 0)).all()
    assert len(np.unique(drawn.pixels("filled").reshape(-1, 3), axis=0)) > 50
    rasters = [layer for layer in drawn.found["alone"].values() if "statistics" in layer]
    assert [layer["statistics"] for layer in rasters] == [True] * 6


def test_puddles_and_spill_points_are_labelled(drawn):
    puddles, points = (drawn.found["alone"][name] for name in ("puddles", "spill_points"))
    assert (puddles["features"], puddles["qml"], points["qml"]) == (988, True, True)
    assert "#478\n36,747,972 m³" in puddles["labels"]
    assert "#478 spills at 329 m" in points["labels"]
    assert "#478 spills at 329 m" in drawn.found["labels"]
    assert is_blue(drawn.pixels("puddles"))[drawn.cells("depth") > 0].mean() > 0.8
    assert (drawn.pixels("spill_points") == (232, 89, 12)).all(axis=-1).sum() > 100


def test_the_layer_file_is_a_finished_map(drawn):
    layers = drawn.found["layers"]
    assert drawn.found["groups"] == [STEM]
    assert [(layer["valid"], layer["crs"]) for layer in layers] == [(True, "EPSG:4326")] * 16
    shown = [layer["name"].removesuffix(f": {STEM}") for layer in layers if layer["shown"]]
    assert shown == ["Water depth", "Flow accumulation", "Filled surface", "Hillshade"]
    water = (drawn.cells("depth") > 0) | (drawn.cells("accumulation") > 1000)
    assert is_blue(drawn.pixels("map")[water]).all()
    shade = drawn.pixels("hillshade")[..., 0]
    facing_north_west = sum(np.gradient(drawn.cells("filled")))
    assert np.corrcoef(shade.ravel(), facing_north_west.ravel())[0, 1] > 0.8
    assert 15 < shade.std() < 60


def test_without_the_filled_surface_the_input_is_shaded(qgis, tmp_path):
    drawn = Drawn(qgis, save(tmp_path / "d.tif", jacksboro((60, 60))), tmp_path, outputs="sinks")
    assert [(each["valid"], each["shown"]) for each in drawn.found["layers"]] == [(True, True)] * 2
    assert drawn.pixels("hillshade").std() > 15


def test_the_layers_of_any_name_load(qgis, tmp_path):
    dem = save(tmp_path / "a|layername=b%20\x01\r.tif", jacksboro((40, 40)))
    assets = [place := shapely.Point(500_200, 5_999_800), place.buffer(20)]
    for overwrite in (False, True):
        options = {"outputs": "weights,puddles,exposure", "assets": assets, "overwrite": overwrite}
        gf.run(dem, tmp_path / "first", **options)
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    assert script(qgis, "load.py", moved / f"{dem.stem}.qlr") == [True] * 9


def test_a_small_layer_can_be_edited_and_a_stored_one_mended(qgis, tmp_path):
    stored = Path(shutil.copytree(ROOT / "tests/stored/32c83e8", tmp_path / "stored"))
    fresh = gf.run(stored / "valley.tif", tmp_path, outputs="puddles", connectivity=8)
    old, mended = stored / "valley_puddles.gpkg", tmp_path / "mended.gpkg"
    assert "ogr2ogr mended.gpkg hill_puddles.gpkg" in (ROOT / "docs/outputs.md").read_text("utf-8")
    assert qgis("ogr2ogr", mended, old).returncode == 0
    found = script(qgis, "edit.py", old, mended, fresh["outputs"]["puddles"])
    assert [each["left"] for each in found] == [4, 0, 0]
    assert all(each["labelled"] for each in found)


def test_qgis_process_runs_the_plugin(qgis, hill, out):
    rain = save(hill.with_name("rain.tif"), hills((20, 30), 1))
    values = {"INPUT": hill, "OUTPUT": out, "CONNECTIVITY": 8, "EXPONENT": "inf", "RUNOFF": rain}
    values |= {"SEA_LEVEL": 2.5, "ROUTE_FLATS": "false", "BAND": 1, "Z_UNIT": "ft"}
    line = [f"--{name}={value}" for name, value in values.items()]
    result = qgis(PROCESS, "run", "geoflood:run", "--json", *line)
    assert result.returncode == 0, result.stderr
    results = json.loads(result.stdout)["results"]
    options = {"connectivity": 8, "exponent": np.inf, "sea_level": 2.5, "route_flats": False}
    rasters = (*FIRST_FIVE, "accumulation")
    expected = gf.flood(load(hill), outputs=rasters, runoff=load(rain), **options)
    for name in rasters:
        assert_identical(load(results[name.upper()]), expected[name])
    assert results["SPILL_POINTS"] == f"{out}/hill_puddles.gpkg|layername=spill_points"
    assert Path(results["LAYER_FILE"]).is_file()
    assert json.loads(Path(results["SUMMARY"]).read_text())["options"]["z_unit"] == "ft"

    again = qgis(PROCESS, "run", "geoflood:run", *line, "--OUTPUTS=depth,accumulation")
    assert again.returncode != 0
    assert (
        'hill_depth.tif exists already; give the field "Overwrite existing results"' in again.stderr
    )
    assert "Traceback" not in again.stderr


def test_the_plugin_lets_it_rain(qgis, hill, out):
    line = [f"--INPUT={hill}", f"--OUTPUT={out}", "--RAIN=30,2.5", "--LOSS=1"]
    result = qgis(PROCESS, "run", "geoflood:run", "--json", *line)
    assert result.returncode == 0, result.stderr
    results = json.loads(result.stdout)["results"]
    expected = gf.flood(gf.open_dem(hill), rain=30, loss=1)
    assert results["RAIN_FLOW"] == [f"{out}/hill_rain_flow_{mm}mm.tif" for mm in (30, 2.5)]
    assert_identical(load(out / "hill_rain_depth_30mm.tif"), expected.rain_depth[0])


@pytest.mark.filterwarnings("ignore:.*reaches the DEM's border")
def test_streams_widen_with_their_order_and_catchments_are_labelled(qgis, tmp_path):
    gauges = JACKSBORO.with_name("gauges.csv")
    drawn = Drawn(qgis, JACKSBORO, tmp_path, connectivity=8, outlets=gauges, outputs="all")
    assert [each["valid"] for each in drawn.found["layers"]] == [True] * 29
    shown = {each["name"].partition(":")[0] for each in drawn.found["layers"] if each["shown"]}
    assert {"Water depth", "Rain to wet"} & shown == {"Water depth"}
    assert "#2\n138 km²" in drawn.found["alone"]["catchments"]["labels"]
    assert is_clear(drawn.pixels("catchments"))[drawn.cells("catchment_ids") > 0].mean() > 0.8
    orders, ink = drawn.cells("stream_order"), 1 - imread(tmp_path / "streams.png")[..., 0]
    ink = ink.reshape(len(orders), ZOOM, -1, ZOOM).mean(axis=(1, 3))
    assert ink[orders == 3].mean() > 1.5 * ink[orders == 1].mean() > 10 * ink[orders == 0].mean()
    assert (is_clear(drawn.pixels("stream_order")) == (orders == 0)).all()
    assert (is_clear(drawn.pixels("catchment_ids")) == (drawn.cells("catchment_ids") == 0)).all()
    assert is_blue(drawn.pixels("hand")[orders > 0]).all()
    assert "#2 whole: 35.3 km" in drawn.found["alone"]["catchment_parameters"]["labels"]
    assert is_blue(drawn.pixels("upstream_area")[orders > 3]).all()
    slopes, light = drawn.cells("slope"), drawn.pixels("slope").sum(axis=-1)
    assert light[slopes > 0.31].max() < light[slopes < 0.14].min()
    assert drawn.found["alone"]["flow_length"]["legend"][-1] == "40,000 – 50,000 m"


def test_the_plugin_takes_a_lake_as_an_outlet(qgis, hill, out):
    lake = hill.with_name("lake.gpkg")
    geopandas.GeoSeries([shapely.box(500_101, 5_999_871, 500_159, 5_999_919)], crs=32633).to_file(
        lake
    )
    line = [f"--INPUT={hill}", f"--OUTPUT={out}", f"--OUTLETS={lake}"]
    result = qgis(PROCESS, "run", "geoflood:catchments", "--json", *line)
    assert result.returncode == 0, result.stderr
    table = geopandas.read_file(json.loads(result.stdout)["results"]["CATCHMENT_PARAMETERS_CSV"])
    assert table.extent.tolist() == ["own", "whole"]
    assert float(table.area_m2[0]) >= 30 * 100


def test_the_plugin_finds_catchments(qgis, hill, out):
    line = [f"--INPUT={hill}", f"--OUTPUT={out}", "--OUTLETS=reaches", "--STREAM_AREA=9cells"]
    result = qgis(PROCESS, "run", "geoflood:run", "--json", *line)
    assert result.returncode == 0, result.stderr
    results = json.loads(result.stdout)["results"]
    assert results["CATCHMENTS"] == f"{out}/hill_catchments.gpkg|layername=catchments"
    assert {"STREAMS", "WHOLE_CATCHMENTS", "HAND"} & results.keys() == {"STREAMS"}


def test_rains_are_drawn_in_the_same_classes(qgis, tmp_path):
    drawn = Drawn(qgis, save(tmp_path / "d.tif", jacksboro((90, 90))), tmp_path, rain=[5, 80])
    assert all(layer["valid"] for layer in drawn.found["layers"])
    legends = {name: layer.get("legend") for name, layer in drawn.found["alone"].items()}
    assert legends["rain_depth_5mm"] == legends["rain_depth_80mm"]
    assert legends["rain_flow_5mm"][-1].endswith(" m³")
    assert (is_clear(drawn.pixels("rain_depth_5mm")) == (drawn.cells("rain_depth_5mm") == 0)).all()
    assert is_blue(drawn.pixels("map")[drawn.cells("rain_depth_80mm") > 0]).all()


def test_the_plugin_has_every_option_that_shapes_the_result(qgis, hill, out):
    described = json.loads(qgis(PROCESS, "help", "geoflood:run", "--json").stdout)
    options = set(gf.run(hill, out)["options"]) - {"mosaic", "compress", "overviews"}
    assert set(described["parameters"]) >= {"INPUT", "OUTPUT", *map(str.upper, options)}
    assert all(parameter["help"] for parameter in described["parameters"].values())
    assert set(described["outputs"]) >= {"FILLED", "ACCUMULATION", "PUDDLES", "PREVIEW", "OUTPUT"}


def test_the_toolbox(qgis, hill, out):
    large = save(hill.with_name("large.tif"), jacksboro((3000, 3000)))
    two = save(hill.with_name("two.tif"), np.stack([load(hill), load(hill) + 1]))
    rasterio.shutil.copy(two, two.with_suffix(".nc"), "netCDF")
    found = script(qgis, "toolbox.py", qgis.plugins, hill, large, two.with_suffix(".nc"), out)
    assert len(found["loaded"]) == 16
    assert found["after a rerun"] == [["Water depth: hill", "Hillshade: hill"]]
    assert found["layers left"] == 2
    water, terrain = ["Water depth: hill"], ["Filled surface: hill", "Hillshade: hill"]
    first, second = ["hill", [*water, *terrain]], ["hill (second)", water]
    assert found["beside the DEM"] == [first, "DEM"]
    assert found["into another folder"] == [second, ["hill", [*first[1], "roads"]], "DEM"]
    assert found["into the first again"] == [["hill", water], second, "roads", "DEM"]
    read = {"band": "Band2", "crs": "EPSG:32632", "nodata": 2, "connectivity": 8}
    assert found["set on the layer"].items() >= read.items()
    assert (found["selection"]["raised_m3"], found["selection"]["valid_cells"]) == (900, 300)
    assert "needs a 64-bit Python 3.11 or later" in found["too old"]
    assert "lacks a package" in found["no packages"]
    assert "cannot be reached" in found["no network"]
    assert found["left by a cancelled install"] == []
    assert found["loaded"]["Water depth: hill"] == ["singlebandpseudocolor", True]
    assert found["loaded"]["Weight N: hill"] == ["singlebandpseudocolor", False]
    assert found["progress"].count(100) > 5
    assert json.loads((out / "loaded/hill_summary.json").read_text())["options"]["sea_level"] == 0
    assert "DEPTH" not in found["cancelled"]
    assert listing(out / "cancelled") == {}
    assert "Save it as a GeoTIFF first" in found["not a file"]
    for case in ("no geoflood", "no Python"):
        assert "geoflood was not found" in found[case]
        assert "Settings > Options > Processing" in found[case]
