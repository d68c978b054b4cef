"""A message names the keyword in Python, the flag in the command, and the field in QGIS."""

import importlib
import json
import re
import shutil
import sys

import numpy as np
import pytest
from terrain import BOWL, ROOT, save

import geoflood as gf
from geoflood.qgis.package import declarations
from geoflood.spec.keywords import FLAG_PATTERN, with_keywords
from geoflood.spec.options import OPTIONS, flag_of


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("give --nodata -9999 if it is.", "give nodata=-9999 if it is."),
        ("give --nodata -3.4e38.", "give nodata=-3.4e38."),
        ("give --nodata 0.", "give nodata=0."),
        ("give --fill-voids.", "give fill_voids=True."),
        ("would do is --memory 700MB.", 'would do is memory="700MB".'),
        ("give --crs EPSG:4326 if", 'give crs="EPSG:4326" if'),
        ("--closed and --boundary wrap differ", 'closed=True and boundary="wrap" differ'),
        ("raise --snap or lower --stream-area.", "raise snap= or lower stream_area=."),
        ("give --out-dir a folder", "give out_dir= a folder"),
    ],
)
def test_flags_become_keywords(message, expected):
    assert with_keywords(message) == expected


@pytest.mark.parametrize(
    "message",
    ["use `rio edit-info --nodata`.", "a/--rain is", "--rain.tif is", "not '--rain'.", "a --b c"],
)
def test_other_text_stays_as_it_is(message):
    assert with_keywords(message) == message


def test_every_flag_in_a_message_is_an_option():
    sources = (f for f in (ROOT / "geoflood").rglob("*.py") if not {"cli", "qgis"} & {*f.parts})
    found = {m["name"] for f in sources for m in re.finditer(FLAG_PATTERN, f.read_text("utf-8"))}
    assert {f"--{name}" for name in found if name} <= set(map(flag_of, [*OPTIONS, "out_dir"]))


@pytest.fixture
def undeclared(tmp_path):
    return save(tmp_path / "d.tif", np.where(BOWL == 1, -9999, BOWL))


def test_each_way_in_gets_its_own_spelling(cli, undeclared, out):
    with pytest.warns(gf.GeofloodWarning, match="give nodata=-9999 if it is"):
        _ = gf.Drainage(undeclared).depth
    with pytest.warns(gf.GeofloodWarning, match="give nodata=-9999 if it is"):
        summary = gf.run(undeclared, out)
    assert "give --nodata -9999 if it is" in summary["warnings"][0]
    printed = cli("run", undeclared, "-o", out, "--overwrite").stderr
    assert "give --nodata -9999 if it is" in printed


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda dem, out: [gf.run(dem, out) for _ in "12"], "give overwrite=True"),
        (lambda dem, _: gf.open_dem(dem, band=2), "give band= from 1"),
        (lambda dem, _: gf.Drainage(dem, min_depth=-1), "not -1. Check min_depth=."),
        (lambda dem, _: gf.Drainage(dem).rain_depth, "needs the option rain=;"),
        (lambda dem, out: gf.Drainage(dem).write(out, compress="x"), "Check compress=."),
        (lambda *_: gf.fill(BOWL, connectivity=6), "Check connectivity=."),
    ],
)
def test_errors_name_the_keyword(hill, out, call, named):
    with pytest.raises(gf.GeofloodError, match=re.escape(named)) as error:
        call(hill, out)
    assert " --" not in str(error.value)


def test_the_plugin_names_the_field(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "geoflood/qgis/plugin", tmp_path / "plugin_copy")
    (folder / "declarations.json").write_text(json.dumps(declarations()))
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    rewrite = importlib.import_module("plugin_copy.messages").with_field_names
    fields = [{"name": "fill_voids", "flag": "fill_voids", "label": "Fill holes"}]
    assert rewrite("give --fill-voids.", fields) == 'give the field "Fill holes".'
    assert rewrite("give --cell-size 2 if", fields) == (
        'give the field "Cell size" (in "Flood a DEM, with every option") set to 2 if'
    )
    assert rewrite("or --skip-existing to", fields) == "or the command's --skip-existing to"
