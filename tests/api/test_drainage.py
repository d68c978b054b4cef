"""`geoflood.Drainage`: one object for a notebook."""

import gc
import pickle
import subprocess
import sys
from collections import Counter
from pathlib import Path

import geopandas
import numpy as np
import pytest
from geopandas.testing import assert_geodataframe_equal
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from terrain import BOWL, JACKSBORO, UTM, assert_identical, hills, listing, load, on_grid, save

import geoflood as gf
from geoflood.chunks.tasks import Progress

OPTIONS = {"connectivity": 8, "exponent": 1.5, "accumulation_units": "m2"}


@pytest.mark.parametrize("given", [str, Path, lambda path: [path], gf.open_dem, load])
def test_the_rasters_are_those_of_flood(hill, given):
    land = gf.Drainage(given(hill), **OPTIONS)
    expected = gf.flood(
        load(hill) if given is load else gf.open_dem(hill), outputs="all", **OPTIONS
    )
    for name, raster in expected.items():
        assert getattr(land, name).identical(raster)


def test_the_puddles_are_those_of_the_geopackage(hill, out):
    puddles = gf.Drainage(hill, min_depth=2).puddles
    file = gf.run(hill, out, outputs="puddles", min_depth=2)["outputs"]["puddles"]
    assert len(puddles) > 10
    assert_geodataframe_equal(puddles, geopandas.read_file(file, layer="puddles"))


def test_no_puddles_make_an_empty_table():
    none, one = (gf.Drainage(on_grid(heights)).puddles for heights in (-BOWL, BOWL))
    assert (len(none), len(one)) == (0, 1)
    assert (list(none.columns), none.crs) == (list(one.columns), UTM["crs"])


def test_each_result_is_worked_out_when_first_asked_for_and_once(hill, out, monkeypatch):
    stages, start = Counter(), Progress.__init__

    def counted(self, stage, total):
        stages[stage] += 1
        start(self, stage, total)

    monkeypatch.setattr(Progress, "__init__", counted)
    land = gf.Drainage(hill)
    assert (land.stats, repr(land), stages) == ({}, "<geoflood.Drainage of 20 × 30 cells>", {})
    assert land.depth is land.depth
    assert "volume_m3" in land.stats
    assert "Finding sinks" not in stages
    assert len(land.puddles) == land.stats["puddles_found"]
    assert "runoff_cells" not in land.stats
    land.plot(Figure().subplots())
    assert land.write(out, outputs="all")["stats"] == land.stats
    repeated = [stage for stage, runs in stages.items() if runs > 1]
    # There are sinks on two surfaces, two look-ups, two pictures, and two layers in those files.
    assert sorted(repeated) == [
        "Crossing flats",
        "Drawing the report",
        "Finding sinks",
        "Finding slopes",
        "Looking up cells",
        "Reducing",
        "Writing hill_catchments.gpkg",
        "Writing hill_puddles.gpkg",
    ]


def test_write_gives_the_files_of_run(tmp_path, hill):
    options = OPTIONS | {"runoff": save(tmp_path / "runoff.tif", hills((20, 30), 1) / 10)}
    ran = gf.run(hill, tmp_path / "ran", outputs="all", **options)
    land = gf.Drainage(hill, **options)
    written = land.write(tmp_path / "written", outputs="all")
    for summary in (ran, written):
        del summary["outputs"]
        for table in ("puddles", "streams", "catchments", "catchment_parameters"):
            del summary["files"][f"hill_{table}.gpkg"]  # it holds the time
    assert written == ran
    again = gf.run(hill, tmp_path / "written", outputs="all", skip_existing=True, **options)
    assert again["status"] == "skipped"
    with pytest.raises(gf.GeofloodError, match="exists already"):
        land.write(tmp_path / "written")
    assert land.write(tmp_path / "dry", outputs="depth")["options"]["runoff"] is None


def test_tiles_are_a_mosaic(tmp_path, out):
    heights = hills((9, 12))
    save(tmp_path / "a.tif", heights[:, :6])
    save(tmp_path / "b.tif", heights[:, 6:], transform=(10, 0, 500_060, 0, -10, 6e6))
    land = gf.Drainage(tmp_path.glob("?.tif"))
    assert_identical(land.filled, gf.fill(heights))
    assert land.write(out, name="both")["options"]["mosaic"] == "both"


def test_results_from_an_array_are_never_skipped(out):
    for depth in (4, 8):
        land = gf.Drainage(on_grid(BOWL * depth / 4))
        summary = land.write(out, name="bowl", outputs="depth,puddles", skip_existing=True)
        assert (summary["status"], load(out / "bowl_depth.tif").max()) == ("ok", depth)


def test_a_later_change_to_the_callers_array_changes_nothing():
    heights = BOWL.copy()
    land = gf.Drainage(heights)
    heights[:] = 0
    assert land.depth.max() == 4


def test_nodata_applies_to_an_array():
    assert np.isnan(gf.Drainage(BOWL, nodata=1).filled[1, 1])


def test_a_warning_is_given_once_and_kept_for_the_summary(out):
    land = gf.Drainage(on_grid(np.where(BOWL == 1, -9999, BOWL)))
    with pytest.warns(gf.GeofloodWarning, match="1 cell holds -9999") as heard:
        assert land.depth.max() == 10_004
    # A summary reads the same whoever wrote it, and so names the flag.
    stored = [str(warning.message).replace("nodata=", "--nodata ") for warning in heard]
    assert land.write(out)["warnings"] == stored


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gf.Drainage(BOWL, connectivity=6), "4 or 8"),
        (lambda: gf.Drainage("missing.tif"), "does not exist"),
        (lambda: gf.Drainage([]), "2-D"),
        (lambda: gf.Drainage(BOWL, band=2), "picks from a file"),
        (lambda: gf.Drainage(BOWL, runoff=np.ones((2, 2))), "not on the grid"),
        (lambda: gf.Drainage(BOWL).write("out", name="a/b"), "plain file name"),
        (lambda: gf.Drainage(BOWL).write("out", outputs="lakes"), "output must be"),
    ],
)
def test_wrong_arguments(tmp_path, monkeypatch, call, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(gf.GeofloodError, match=cause):
        call()
    assert not listing(tmp_path)


@pytest.mark.filterwarnings("ignore:.*rotated")
@pytest.mark.parametrize(
    "transform", [UTM["transform"], (-10, 0, 0, 0, 10, 0), (8, 6, 5e5, 6, -8, 6e6)], ids=str
)
def test_the_map_lies_where_the_puddles_do(tmp_path, transform):
    heights = np.full((9, 14), 5, np.float32)
    heights[1:3, 9:12] = 1
    land = gf.Drainage(save(tmp_path / "d.tif", heights, transform=transform))
    axes = Figure().subplots()
    assert land.plot(ax=axes) is axes
    canvas = FigureCanvasAgg(axes.figure)
    canvas.draw()
    picture = np.asarray(canvas.buffer_rgba())[::-1, : int(axes.bbox.x1), :3]
    deep_blue = np.argwhere((picture == (0x06, 0x68, 0xBD)).all(axis=2))[:, ::-1]
    places = geopandas.points_from_xy(*axes.transData.inverted().transform(deep_blue).T)
    assert places.distance(land.puddles.geometry[0]).max() < 1
    assert not axes.xaxis_inverted()
    assert not axes.yaxis_inverted()
    assert "over 2 m" in [text.get_text() for text in axes.get_legend().get_texts()]


def test_it_can_be_pickled(hill, out):
    land = gf.Drainage(hill)
    puddles, pickled = land.puddles, pickle.dumps(land)
    del land
    gc.collect()
    file = pickle.loads(pickled).write(out, outputs="puddles")["outputs"]["puddles"]
    assert_geodataframe_equal(puddles, geopandas.read_file(file, layer="puddles"))


def test_only_a_table_imports_geopandas():
    script = (
        "import sys, geoflood; land = geoflood.Drainage(sys.argv[1]); land.depth, land.stats\n"
        "assert 'geopandas' not in sys.modules; land.puddles; assert 'geopandas' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, JACKSBORO], check=True)
