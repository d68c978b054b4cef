"""A comparison in a real QGIS: its dialog, its map, and the reports in the results viewer."""

import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from matplotlib.image import imread
from qgis_runner import ZOOM, is_blue, is_clear, script
from seaside import save_seaside
from terrain import UTM, load, save, walled

import geoflood as gf
from geoflood.spec.legends import OUTCOME_COLOURS

pytestmark = pytest.mark.slow


def pixels(path):
    return np.rint(imread(path)[1::ZOOM, 1::ZOOM, :3] * 255).astype(np.uint8)


@pytest.fixture(scope="module")
def town(qgis, tmp_path_factory):
    save_seaside(folder := tmp_path_factory.mktemp("town"))
    dike = shapely.linestrings([500_000, 500_720], [6_000_260, 6_000_260])
    gpd.GeoDataFrame(geometry=[dike], crs=UTM["crs"]).to_file(folder / "dike.gpkg")
    inputs = (folder / name for name in ("seaside.tif", "houses.gpkg", "dike.gpkg"))
    return folder, script(qgis, "before_and_after.py", qgis.plugins, *inputs, folder)


def test_the_dialog_compares_the_last_two_runs_and_shows_that_alone(town):
    folder, found = town
    summary = json.loads((folder / "change/seaside_comparison.json").read_text())
    assert summary["differences"]["walls"]["before"] is None
    assert "assets" not in summary["differences"]  # though each run had its own copy
    shown = ["Outcome, rain 80mm", "Depth change, rain 80mm", "Hillshade"]
    comparison, *jobs = found["groups"]
    assert comparison == ["seaside, before and after", [f"{name}: seaside" for name in shown]]
    assert ([layers for _, layers in jobs], found["valid"]) == ([[], []], [True] * 7)
    harmed = summary["stats"]["harmed_assets_80mm"]
    assert f"Harmed: {harmed} assets and" in found["log"].rpartition("Rain 80mm")[2]
    assert 'give the field "Replace an earlier comparison in the folder"' in found["refused"]
    names = [Path(file).name for file in found["results"]["DEPTH_CHANGE"]]
    assert names == [f"seaside_rain_depth_change_{mm}mm.tif" for mm in (30, 80)] + [
        "seaside_depth_change.tif"
    ]


def test_wetter_is_blue_drier_is_brown_and_assets_show_their_outcome(town):
    folder, found = town
    change, drawn = load(found["results"]["DEPTH_CHANGE"][1]), pixels(folder / "depth.png")
    assert (is_clear(drawn) == (abs(change) < 0.001)).all()
    assert (is_blue(drawn.astype(int)) == (change > 0.001)).all()
    assert change.min() < -0.05 < 0.05 < change.max()
    table = gpd.read_file(found["results"]["EXPOSURE_CHANGE"])
    assert {*table.outcome_80mm} == {*OUTCOME_COLOURS}
    with rasterio.open(folder / "seaside.tif") as dem:
        cells = rasterio.transform.rowcol(dem.transform, table.centroid.x, table.centroid.y)
    for picture in ("assets.png", "map.png"):
        colours = [f"#{each.tobytes().hex()}" for each in pixels(folder / picture)[cells]]
        assert colours == table.outcome_80mm.map(OUTCOME_COLOURS).tolist()


def test_the_results_viewer_lists_each_report(town):
    _, found = town
    assert found["viewer"] == ["seaside_report.html"] * 2 + ["seaside_comparison.html"]


def test_on_windows_no_layer_holds_a_file_that_is_to_be_replaced(town):
    (_, layers), before = town[1]["before a job is replaced on Windows"]
    assert [name.partition(",")[0] for name in layers] == ["Outcome", "Depth change"]
    assert town[1]["before a comparison is"] == [before]


def test_mixed_assets_on_a_coast_with_no_surge(qgis, tmp_path, out):
    places = [shapely.Point(500_005 + 10 * column, 5_999_985) for column in range(5)]
    options = {"sea": places[0], "assets": [places[2], places[4].buffer(1)], "outputs": "exposure"}
    for name, row in ("a", "0 1 0 2 0"), ("b", "0 3 0 2 0"):
        gf.run(save(tmp_path / f"{name}.tif", walled(row)), tmp_path / name, **options)
    found = gf.compare(tmp_path / "a", tmp_path / "b", out)
    moved = out.rename(tmp_path / "moved")
    assert script(qgis, "load.py", moved / Path(found["outputs"]["layer_file"]).name) == [True] * 3
