"""Earthworks in QGIS: their style, and the dialog's fields for their numbers."""

import json
import shutil

import geopandas as gpd
import pytest
from qgis_runner import PROCESS, Drawn
from terrain import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def town(tmp_path):
    """A copy, as QGIS writes beside the files that it opens."""
    return shutil.copytree(ROOT / "data", tmp_path / "data") / "town.tif"


def test_earthworks_are_drawn_by_cut_and_fill(qgis, town, tmp_path):
    options = {"earthworks": town.with_name("town_measure.gpkg"), "rain": 80, "connectivity": 8}
    drawn = Drawn(qgis, town, tmp_path, **options, outputs="rain_depth,ground,earthworks")
    lines, polygons = drawn.found["layers"][:2]
    assert lines["name"] == "Earthworks of lines: town"
    assert (polygons["valid"], polygons["shown"], polygons["legend"][2]) == (
        True,
        True,
        "no change",
    )
    assert {"2,395 m³", "2,169 m³"} <= {label.split("\n")[-1] for label in drawn.found["labels"]}


def test_the_dialog_takes_numbers_for_all_features(qgis, town, tmp_path):
    roads = town.with_name("town_roads.gpkg")
    line = PROCESS, "run", "geoflood:catchments", f"--INPUT={town}", f"--EARTHWORKS={roads}"
    refused = qgis(*line, f"--OUTPUT={tmp_path}")
    assert 'for example, set "Earthworks: lower by" to 2' in refused.stdout + refused.stderr

    numbers = "--EARTHWORKS_RAISE_BY=0,5", "--EARTHWORKS_WIDTH=4", "--DRY_VOIDS=true"
    assert qgis(*line, f"--OUTPUT={tmp_path}", *numbers).returncode == 0
    (row,) = gpd.read_file(tmp_path / "town_earthworks.gpkg").itertuples()
    assert (row.width, row.fill_m3) == (4, pytest.approx(row.area_m2 / 2))
    assert json.loads((tmp_path / "town_summary.json").read_text())["options"]["dry_voids"]
