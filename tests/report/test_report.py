"""What a report says and holds, read without a browser."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from report_page import HOSTILE, Page, unpacked
from terrain import BOWL, FORK, JACKSBORO, ROOT, UTM, grid, hills, load, save, walled

import geoflood as gf
from geoflood.chunks.tasks import Progress
from geoflood.qgis.package import write_plugin
from geoflood.report import assets, basis, canvas, puddles, rendering, wording

pytestmark = pytest.mark.filterwarnings("ignore::geoflood.GeofloodWarning")
MADE = "rain_depth,rain_to_wet,exposure,report"


def at(row, column):
    return shapely.Point(500_005 + 10 * column, 5_999_995 - 10 * row)


def strewn(count, shape):
    places = np.random.default_rng(0).uniform(0, 1, (count, 2)) * np.subtract(shape, 1)
    names = {"name": [f"house {n}" for n in range(count)]}
    return gpd.GeoDataFrame(names, geometry=[at(*each).buffer(3, 1) for each in places], crs=32633)


def report(tmp_path, heights, place=UTM, **options):
    dem = save(tmp_path / "hill.tif", heights, **place)
    summary = gf.run(dem, tmp_path / "out", overwrite=True, **{"outputs": "report"} | options)
    return Page(summary), summary


def test_the_answer_comes_first(tmp_path):
    page, _ = report(tmp_path, walled("9 1 9 8.9 9 9"), rain=[5, 500], assets=[at(1, 1), at(1, 4)])
    assert page.heading == "500 mm of rain wets 1 of 2 assets"
    assert "500 mm of rain 1 of 2 assets wet Wet ground 200 m²" in page.text
    assert re.search(r"Of the 900 m³ that run off, \d+% stays in hollows, and the rest", page.text)
    assert [*page.views] == ["Any rain", "5 mm", "500 mm"]
    assert [row[0] for row in page.table("Assets that get wet first")] == ["1"]
    assert [row[1] for row in page.table("Largest puddles")] == ["800", "10"]
    assert "Rain (in mm) --rain 5, 500" in page.text
    assert "--connectivity" not in page.text
    assert "Copyright (c) Anaconda, Inc., and Bokeh Contributors" in page.html


@pytest.mark.parametrize(("chunks", "pixels"), [(64, 10**6), (7, 100), (4, 50)])
def test_figures_use_all_cells_and_assets_and_the_map_the_worst(
    tmp_path, monkeypatch, chunks, pixels
):
    monkeypatch.setattr(canvas, "_MOST_PIXELS", pixels)
    monkeypatch.setattr(assets, "_MOST_DRAWN", 200)
    shape = 23, 31
    options = {"rain": 70, "assets": strewn(300, shape), "chunks": chunks, "outputs": MADE}
    page, summary = report(tmp_path, hills(shape) / 10, **options)
    files, step = summary["outputs"], page.data["canvas"]["step"]
    rains, depth = load(files["rain_to_wet"]), load(files["rain_depth_70mm"])
    table = pd.read_csv(files["exposure_csv"])

    counts, areas = page.chart("Rain", "Wet assets"), page.chart("Rain", "Wet area")
    assert counts == {mm: (table.rain_to_wet_mm < mm).sum() for mm in counts}
    assert areas == pytest.approx({mm: 100 * (rains < mm).sum() for mm in areas})
    assert 0 < counts[20] < counts[70] == summary["stats"]["wet_assets_70mm"] < counts[200]
    assert "only the 200 assets" in page.text
    assert (f"a pixel covers {step} × {step} cells" in page.text) == (pixels < 10**6)

    def any_in_pixel(cells):
        padded = np.pad(cells, [(0, -length % step) for length in shape])
        return padded.reshape(len(padded) // step, step, -1, step).any(axis=(1, 3))

    drawn = page.values(page.layer("Any rain", "Wet ground"))
    for mm in 1, 20, 70:
        np.testing.assert_array_equal(drawn < mm, any_in_pixel(rains < mm))
    drawn = page.values(page.layer("70 mm", "Standing water"))
    np.testing.assert_array_equal(drawn > 0.1, any_in_pixel(depth > np.float32(0.1)))
    first = table.sort_values("rain_to_wet_mm", kind="stable").name[:100].tolist()
    assert [row[1] for row in page.table("Assets that get wet first")] == first


@pytest.mark.parametrize(("loss", "net"), [({"loss": 5}, 75), ({"curve_number": 80}, 34.6)])
def test_a_given_rain_lies_on_the_slider_at_its_net_amount(tmp_path, loss, net):
    page, summary = report(
        tmp_path, hills((20, 20)) / 10, rain=80, assets=strewn(99, (20, 20)), **loss
    )
    (slider,), view = page.data["sliders"], page.views["80 mm"]
    assert (slider["name"], slider["labels"][view["stop"]]) == ("Net rain", f"{net} mm")
    assert view["text"] == f"80 mm of rain ({net} mm net): {slider['texts'][view['stop']]}"
    assert f": {summary['stats']['wet_assets_80mm']} of 99 assets wet" in view["text"]


def test_an_uneven_rain_has_no_place_on_the_slider(tmp_path):
    page, _ = report(tmp_path, BOWL, rain=save(tmp_path / "radar.tif", BOWL * 100))
    assert page.heading.startswith("The rain “radar” leaves 100 m² under")
    assert page.views["radar"]["stop"] is None
    assert "matches no one place of the slider" in page.text


def test_the_sea_floods_land_and_reaches_assets_as_the_results_say(tmp_path):
    options = {"sea": at(0, 0), "surge": [0.7, 1.05, 3], "assets": [at(0, 2), at(0, 3), at(0, 5)]}
    page, summary = report(tmp_path, grid("-2 0 0.7 1 2.5 0.5 4"), **options)
    assert page.heading == "A sea level of 3 m reaches 3 of 3 assets"
    reached, flooded = (page.chart("Sea level", k) for k in ("Assets reached", "Flooded land"))
    assert [reached[level] for level in (0.7, 0.75, 1.05, 2.5, 2.55)] == [0, 1, 2, 2, 3]
    assert [flooded[level] for level in (0, 1.05, 3, 5)] == [0, 200, 400, 500]
    assert summary["stats"]["wet_assets_surge_1.05"] == 1
    assert "2 of 3 assets reached, 1 wet (over 0.1 m deep)" in page.views["Sea at 1.05 m"]["text"]
    assert "Deepest on land 2.5 m Water on land 730 m³" in page.text


def test_catchments_come_with_their_parameters(cli, out):
    line = "catchments", JACKSBORO, "-o", out, "--outlets", ROOT / "data/gauges.csv"
    summary = json.loads(cli(*line, "--stream-area=2km2", "--json").stdout)
    page, table = Page(summary), pd.read_csv(summary["outputs"]["catchment_parameters_csv"])
    whole = table[table.extent == "whole"].sort_values("area_m2", ascending=False)
    rows = page.table("Figures for a runoff model")
    assert [row[1] for row in rows] == whole.name.tolist()
    assert [float(row[7]) for row in rows] == pytest.approx(whole.path_length_m / 1000, abs=0.05)
    assert page.heading == "3 catchments drain 425 km²"
    assert ([*page.views], page.data["sliders"]) == (["Catchments"], [])
    assert summary["warnings"][0] in page.text
    dx, dy = page.data["canvas"]["cell"]
    assert dx / -dy == pytest.approx(np.cos(np.radians(36.3)), rel=0.01)


def test_catchments_without_gauges_get_one_table(tmp_path):
    outputs = "catchment_parameters,report"
    page, _ = report(tmp_path, FORK, outputs=outputs, stream_area=1, boundary="cylinder")
    assert len(page.table("Catchments")[0]) == 10
    assert "Figures for a runoff model" not in page.text
    assert "The terrain continues across its left and right borders" in page.text


@pytest.mark.parametrize("chunks", [5, 64])
def test_the_largest_puddles_have_the_outlines_of_the_table(tmp_path, monkeypatch, chunks):
    monkeypatch.setattr(puddles, "MOST_ROWS", 7)
    heights = np.random.default_rng(0).integers(1, 10, (23, 31)).astype(np.float32)
    page, summary = report(tmp_path, heights, outputs="puddles,report", chunks=chunks)
    table = gpd.read_file(summary["outputs"]["puddles"], layer="puddles")
    table = table.sort_values("volume_m3", ascending=False, kind="stable")[:7]
    assert [int(row[0]) for row in page.table("Largest puddles")] == table.id.tolist()
    shapes = page.data["arrays"][page.layer("Endless rain", "Largest puddles")["shapes"]]
    x, y, sizes, owners = (unpacked(shapes[k]) for k in ("x", "y", "sizes", "owners"))
    corners = np.column_stack(UTM["transform"] * (x / shapes["steps"], y / shapes["steps"]))
    for owner, shape in enumerate(table.geometry):
        drawn = corners[owners.repeat(sizes) == owner]
        assert {*map(tuple, drawn)} == {*map(tuple, shapely.get_coordinates(shape))}


def test_earthworks_are_listed_with_what_they_move(tmp_path):
    fields = {"name": ["dike", "basin"], "raise_to": [7, None], "lower_by": [None, 0.5]}
    works = gpd.GeoDataFrame(fields, geometry=[at(1, 1), at(2, 3)], crs=32633)
    page, _ = report(tmp_path, np.full((4, 5), 5, np.float32), earthworks=works)
    assert page.table("Earthworks") == [
        ["1", "dike", "raised to 7 m", "0", "200", "100"],
        ["2", "basin", "lowered by 0.5 m", "50", "0", "100"],
    ]
    assert "The 2 earthworks take 50 m³ of cut and 200 m³ of fill" in page.text


DEEP = "under more than 0.1 m of water"
DRAINAGE = "streams,catchments,catchment_parameters,report"


@pytest.mark.parametrize(
    ("heights", "options", "heading"),
    [
        (FORK, {}, "No rain leaves water standing here"),
        (BOWL / 100, {}, "No rain leaves more than 0.1 m of water here"),
        (BOWL, {"outputs": "filled,report"}, f"Rain can leave up to 100 m² {DEEP}"),
        (BOWL, {"rain": 5, "loss": 9}, f"5 mm of rain leaves no ground {DEEP}"),
        (FORK, {"rain": 5, "assets": at(1, 1)}, "5 mm of rain wets none of 1 asset"),
        (BOWL, {"assets": at(50, 50)}, f"Rain can leave up to 100 m² {DEEP}"),
        (BOWL / 100, {"z_unit": "ft"}, "No rain leaves more than 0.328 ft of water here"),
        (BOWL, {"outputs": DRAINAGE}, "There is no catchment"),
        (BOWL, {"outlets": "puddles", "sea_level": 2}, "500 m² drain to the outlet of catchment 1"),
        (BOWL, {"sea": at(0, 0), "surge": -1}, "A sea level of -1 m floods no land"),
        (BOWL * np.nan, {"rain": 5, "outputs": "all"}, "The terrain has no data"),
        (BOWL[:1, :1], {"rain": 5, "outputs": "all"}, f"5 mm of rain leaves no ground {DEEP}"),
    ],
)
def test_a_job_with_little_to_show_gets_a_sensible_page(tmp_path, heights, options, heading):
    page, _ = report(tmp_path, heights, **options)
    assert page.heading == heading
    assert not re.search(r"\b(nan|inf|None)\b(?! of)|\de[-+]\d", page.text)


@pytest.mark.parametrize(
    ("transform", "cell", "north"),
    [
        (Affine(10, 0, 5e5, 0, -20, 6e6), [10, -20], 0),
        (Affine(10, 0, 5e5, 0, 10, 6e6), [10, 10], 0),
        (Affine(-10, 0, 5e5, 0, -10, 6e6), [-10, -10], 0),
        (UTM["transform"] * Affine.rotation(30), [10, -10], -30),
        (Affine(0, 10, 5e5, -10, 0, 6e6), [10, 10], -90),  # transposed
    ],
)
def test_the_map_is_never_mirrored_and_knows_north(tmp_path, transform, cell, north):
    found = report(tmp_path, BOWL, {"transform": transform})[0].data["canvas"]
    assert (found["cell"], found["north"]) == (pytest.approx(cell), pytest.approx(north, abs=0.1))


def test_the_page_shrinks_until_it_fits(tmp_path, monkeypatch):
    for module, name in (canvas, "_MOST_PIXELS"), (assets, "_MOST_DRAWN"):
        monkeypatch.setattr(module, name, 10_000)
    monkeypatch.setattr(rendering, "_MOST_DATA", 150_000)
    houses = strewn(2000, (90, 90)).assign(name="x" * 10_000)
    page, _ = report(tmp_path, hills((90, 90)) / 10, rain=range(10, 110, 10), assets=houses)
    assert len(json.dumps(page.data, separators=(",", ":"))) <= 150_000
    assert page.path.stat().st_size < 2_000_000
    assert "The map has 8 of the 10 rains" in page.text
    assert "The figures count all 2,000" in page.text


def test_detailed_shapes_are_simplified_and_stay_in_place(tmp_path, monkeypatch):
    monkeypatch.setattr(assets, "_MOST_VERTICES", 40)
    ring = at(15, 20).buffer(140, 500) - at(15, 20).buffer(70, 500)
    page, _ = report(tmp_path, hills((30, 40)), assets=[at(2, 3), ring])
    shapes = page.data["arrays"][page.layer("Any rain", "Assets")["shapes"]]
    x, y, sizes, kinds, owners = (
        unpacked(shapes[k]) for k in ("x", "y", "sizes", "kinds", "owners")
    )
    assert (kinds.tolist(), owners.tolist(), sizes.sum() <= 40) == ([0, 2, 3], [0, 1, 1], True)
    radii = np.hypot(x / shapes["steps"] - 20.5, y / shapes["steps"] - 15.5)
    np.testing.assert_allclose(radii, np.repeat([np.hypot(17, 13), 14, 7], sizes), atol=0.1)


def test_no_folder_or_secret_is_in_the_page(tmp_path):
    (folder := tmp_path / "client Smith").mkdir()
    strewn(3, (3, 3)).assign(h=1).to_file(folder / "houses.shp")
    options = {"walls": f"{folder}/houses.shp|height=h", "rain": save(folder / "radar.tif", BOWL)}
    page, summary = report(folder, BOWL, **options)
    paths = [each["path"] for each in summary["inputs"]]
    assert basis.told([f"{folder / 'radar.tif'} is odd."], paths) == ["radar.tif is odd."]
    assert not re.search(f"Smith|{tmp_path.name}", page.html)
    assert "--walls houses.shp|height=h" in page.text

    url = "https://me:hush@example.org/hidden/dem.tif?key=hush"
    told = basis.told([f"{url} and C:\\hidden\\a.gpkg and ../hidden/b.csv, at 2 m/s."], [])
    assert told == ["dem.tif and a.gpkg and b.csv, at 2 m/s."]
    assert basis.option_row("loss", url, "C:\\hidden\\a.tif|band=2")[2:] == (
        "dem.tif",
        "a.tif|band=2",
    )


def test_figures_are_round_and_have_no_exponent():
    areas = [wording.area(each) for each in (0, 72, 9_999, 123_456, 4.56789e9)]
    assert areas == ["0 m²", "72 m²", "1 ha", "12.3 ha", "4,570 km²"]
    beside = [wording.area(each, 14_100) for each in (0, 72, 7_321, 2e6)]
    assert beside == ["0 ha", "72 m²", "0.73 ha", "2 km²"]
    volumes = [wording.volume(each) for each in (7.2e-5, 18_249, 2.26e9, 16_012_345)]
    assert volumes == ["0 m³", "18,200 m³", "2,260 million m³", "16 million m³"]
    assert [wording.share(n, 1000) for n in (0, 1, 999, 1000)] == [
        "0%",
        "under 1%",
        "over 99%",
        "100%",
    ]


@pytest.mark.parametrize("had", ["", ",rain_to_wet", ",report", ",ponds,slope,report"])
def test_all_skips_a_job_with_any_of_its_extras(hill, out, had):
    everything = gf.spec.options.Settings(outputs="all", rain=5)
    gf.run(hill, out, rain=5, outputs=",".join(everything.without_extras().outputs) + had)
    assert gf.run(hill, out, rain=5, outputs="all", skip_existing=True)["status"] == "skipped"


@pytest.fixture
def jobs(tmp_path):
    def run(**options):
        houses = gpd.GeoDataFrame(
            {"name": [*"abcd"]}, geometry=[at(1, n) for n in (1, 3, 5, 7)], crs=32633
        )
        for name, row in ("before", "9 1 9 2 9 9 9 9"), ("after", "9 9 9 2 9 3 9 9"):
            dem = save(tmp_path / f"{name}.tif", walled(row))
            gf.run(dem, tmp_path / name, **{"assets": houses} | options)
        return tmp_path / "before", tmp_path / "after"

    return run


def test_a_comparison_tells_who_is_saved_and_who_is_harmed(jobs, out):
    page = Page(gf.compare(*jobs(rain=500, outputs="rain_depth,exposure"), out))
    assert page.path.name == "after_comparison.html"
    assert page.heading == "After 500 mm of rain, the change saves 1 asset and harms 1"
    assert "The harm falls on asset 3 (c)." in page.text
    assert "The two runs differ in the terrain file." in page.text
    assert [[row[1] for row in page.table(f"Who is {k}")] for k in ("saved", "harmed")] == [
        ["a"],
        ["c"],
    ]
    change = page.values(page.layer("500 mm", "Change of depth"))
    written = load(out / "after_rain_depth_change_500mm.tif")
    np.testing.assert_allclose(change, written, rtol=0.05)
    assert change[1, 1] < 0 < change[1, 5]
    before, after = (page.values(page.layer("500 mm", "Water depth", n)) for n in (1, 2))
    assert (before[1, 1] > 0, after[1, 1]) == (True, 0)


@pytest.mark.parametrize(
    ("options", "when", "saved"),
    [
        ({"assets": None, "outputs": "depth"}, "After endless rain", "100 m² of ground"),
        ({"outputs": "exposure"}, "After endless rain", "1 asset"),
        ({"sea": at(1, 1)}, "After endless rain", "100 m² of ground"),
        ({"sea": at(1, 1), "outputs": "exposure"}, "As the sea rises", "1 asset"),
        ({"sea": at(1, 1), "surge": 5}, "At a sea level of 5 m", "1 asset"),
    ],
)
def test_a_comparison_needs_neither_rain_nor_the_dem(jobs, tmp_path, out, options, when, saved):
    before, after = jobs(**options)
    for dem in tmp_path.glob("*.tif"):
        dem.unlink()
    assert Page(gf.compare(before, after, out)).heading.startswith(
        f"{when}, the change saves {saved} "
    )


def test_a_dike_that_the_highest_sea_tops_still_gets_its_credit(tmp_path, out):
    for name, row in ("before", "-2 0.5 0.5 4"), ("after", "-2 2 0.5 4"):
        dem = save(tmp_path / f"{name}.tif", grid(row))
        options = {"sea": at(0, 0), "surge": [1, 3], "assets": at(0, 2)}
        gf.run(dem, tmp_path / name, outputs="sea_to_wet,surge_depth,exposure", **options)
    page = Page(gf.compare(tmp_path / "before", tmp_path / "after", out))
    assert page.heading == "At a sea level of 3 m, the change saves no asset and harms none"
    assert "At a sea level of 1 m, the change saves 1 asset and harms none." in page.text
    sea = page.values(page.layer("Sea at 1 m", "Open sea", 2)) <= 0
    assert sea.tolist() == [[True, False, False, False]]


def test_a_job_of_an_earlier_release_compares_with_itself(tmp_path, out):
    stored = shutil.copytree(ROOT / "tests/stored/32c83e8", tmp_path / "stored")
    page = Page(gf.compare(stored, stored, out))
    assert page.heading == "After 80 mm of rain, the change saves no ground and harms none"
    assert "The two runs have the same options." in page.text


def test_a_drainage_shows_itself_without_any_work(hill, monkeypatch):
    land = gf.Drainage(hill, rain={HOSTILE.strip("</").replace("><", " & "): 30}, loss=2)
    monkeypatch.delattr(Progress, "__init__")
    shown = land._repr_html_()
    assert all(text in shown for text in ("20 × 30", "EPSG:32633", "script &amp; b&gt;", "loss"))


def test_the_report_imports_neither_bokeh_nor_matplotlib():
    script = "import sys; from geoflood.report import job_report, rendering; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert {"bokeh", "matplotlib", "jinja2"} & {*done.stdout.split()} == {"jinja2"}


def test_the_plugin_carries_the_page(tmp_path):
    write_plugin(tmp_path / "plugin.zip")
    own = {file.name for file in (Path(gf.__file__).parent / "report/page").iterdir()}
    names = zipfile.ZipFile(tmp_path / "plugin.zip").namelist()
    assert {Path(name).name for name in names if "/report/page/" in name} == own
