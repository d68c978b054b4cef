"""What is written out by hand agrees with the declarations, and the rest follows from them."""

import inspect
import re
from dataclasses import fields, replace
from xml.etree import ElementTree

import pytest
from terrain import ROOT, assert_identical, listing, load

import geoflood as gf
from geoflood.cli import main
from geoflood.hydrology import analysis
from geoflood.job.budget import Demand
from geoflood.qgis.package import declarations
from geoflood.spec import legends
from geoflood.spec.filenames import all_files, output_files
from geoflood.spec.options import OPTIONS, Model, Settings
from geoflood.spec.outputs import OUTPUTS, RASTERS, Bytes, Output, Raster, Table

FUNCTIONS = [getattr(gf, name) for name in gf.__all__ if not name.startswith("Geoflood")]


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.kind == each.KEYWORD_ONLY}


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


@pytest.mark.parametrize("function", [*FUNCTIONS, gf.Drainage.write])
def test_signatures_have_the_declared_defaults(function):
    found = {name: default for name, default in keywords(function).items() if name in OPTIONS}
    # The weights record their boundary.
    expected = {"boundary": None} if function is gf.accumulate else {}
    assert found == {name: OPTIONS[name].default for name in found} | expected


def test_signatures_have_every_option_that_belongs_there():
    model = {field.name for field in fields(Model)}
    assert set(keywords(gf.run)) == set(OPTIONS)
    assert set(keywords(gf.Drainage)) == model
    assert set(keywords(gf.flood)) >= model - {"band", "nodata"}
    recorded = {name for name, option in OPTIONS.items() if option.recorded}
    assert set(keywords(gf.Drainage.write)) >= recorded - model - {"mosaic"}


def test_the_command_has_the_declared_defaults():
    given = main.commands["run"].make_context("run", ["dem.tif", "-o", "."]).params
    assert set(given) == {*OPTIONS, "dems", "out_dir", "as_json", "quiet"}
    assert Settings(**{name: given[name] for name in OPTIONS}) == Settings()


def test_the_dialog_has_every_option_that_shapes_results():
    in_dialog = {option["name"] for option in declarations()["options"]}
    assert in_dialog >= {field.name for field in fields(Model)}


@pytest.mark.parametrize("name", OPTIONS)
def test_the_reference_gives_each_options_default_and_choices(name):
    option, flag = OPTIONS[name], name.replace("_", "-")
    flag = f"no-{flag}" if option.default is True else flag
    of_jobs = page("command").partition("## `geoflood explain")[0]
    ((usage, default),) = re.findall(rf"(?m)^\|[^|]*`--{flag}([ `].*?) \|(.*?)\|", of_jobs)
    if option.kind.form == "choice":
        assert usage.strip(" `").split("\\|") == list(map(str, option.kind.choices))
    if option.kind.form == "choices":
        assert default.strip(" `") == ",".join(Settings().outputs)
    elif option.default is not None and option.kind.form != "switch":
        assert default.strip(" `") == str(option.default)


def test_the_docs_name_every_file_parameter_and_layer():
    files = output_files("hill", OUTPUTS, Model(rain=30, sea="1,1", surge=2.5)).values()
    assert [file for file in files if f"`{file}`" not in page("outputs")] == []
    declared = declarations()
    names = [each["name"] for each in declared["options"] + declared["layers"]]
    assert [n for n in (*names, *declared["files"]) if f"`{n.upper()}`" not in page("qgis")] == []


@pytest.mark.parametrize("heights", ["float32", "float64"])
def test_rasters_have_their_declared_type(hill, heights):
    flooded = gf.flood(load(hill).astype(heights), outputs="all")
    assert {name: raster.dtype for name, raster in flooded.items()} == {
        name: RASTERS[name].dtype or heights for name in flooded
    }


@pytest.fixture
def trial(monkeypatch):
    """A raster for each of two factors: a row, and its wiring."""
    row = Raster(
        "scaled",
        "Scaled depth",
        unit="{height}",
        dtype=None,
        each="factors",
        needs=("depth",),
        memory=Bytes(500),
        scratch=Bytes(heights=3),
        style=legends.totals,  # its classes follow the values
        z_order=55,
        asked_by=(),
        printed=lambda stats, _: {"scaled": f"{stats['wet_cells']} cells"},
    )
    monkeypatch.setitem(OUTPUTS, row.name, row)
    monkeypatch.setitem(RASTERS, row.name, row)
    monkeypatch.setattr(Model, "factors", {"x1": 1, "x100": 100}, raising=False)
    monkeypatch.setitem(
        analysis._RASTERS,
        "scaled",
        lambda of: {k: of.fill.depth * v for k, v in of.model.factors.items()},
    )


@pytest.mark.usefixtures("trial")
def test_a_new_raster_is_a_row_and_its_wiring(cli, hill, out):
    outputs = ("depth", "accumulation", "scaled")
    printed = cli("run", hill, "-o", out, "--outputs", ",".join(outputs)).stdout
    assert re.search(r"scaled +\d+ cells", printed)
    assert set(listing(out)) == set(all_files("hill", outputs, Model()))
    assert_identical(load(out / "hill_scaled_x100.tif"), load(out / "hill_depth.tif") * 100)
    one, other = ((out / f"hill_scaled_{label}.qml").read_text() for label in Model.factors)
    assert one == other != (out / "hill_depth.qml").read_text()
    titles = [each.get("name") for each in ElementTree.parse(out / "hill.qlr").getroot()[0][0]]
    assert titles[2:4] == ["Scaled depth x1: hill", "Scaled depth x100: hill"]
    assert "scaled" in [layer["name"] for layer in declarations()["layers"]]


@pytest.mark.usefixtures("trial")
def test_the_budget_follows_from_the_rows():
    plain = Demand((1000, 1000), 4, Settings(outputs="depth"), 0)
    scaled = replace(plain, settings=Settings(outputs="scaled"))
    assert (plain.least_scratch(), scaled.least_scratch()) == (12e6, 24e6)
    assert (plain.uncompressed_rasters(), scaled.uncompressed_rasters()) == (4e6, 8e6)
    assert scaled.working_memory(1024, 1) - plain.working_memory(1024, 1) == 1002**2 * (500 - 44)


def test_every_declared_output_is_wired_and_is_a_property():
    tables = {name: row for name, row in OUTPUTS.items() if isinstance(row, Table)}
    assert set(analysis._RASTERS) == set(RASTERS)
    assert set(analysis._LAYERS) == {each.name for row in tables.values() for each in row.layers}
    properties = {name for name, each in inspect.getmembers(gf.Drainage, inspect.isdatadescriptor)}
    assert properties >= {*RASTERS, *tables}


def test_an_output_must_say_which_options_ask_for_it():
    with pytest.raises(TypeError, match="asked_by"):
        Output("new", "New", needs=(), memory=Bytes(), scratch=Bytes())


def test_a_correction_that_does_not_ask_for_the_ground_fails(hill, monkeypatch):
    monkeypatch.setitem(OUTPUTS, "ground", replace(OUTPUTS["ground"], asked_by=()))
    with pytest.raises(AssertionError, match="asked_by"):
        _ = gf.Drainage(hill, breach="3cells").filled
