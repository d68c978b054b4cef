"""The preview, the styles and the plugin's zip, as far as they can be checked without QGIS."""

import json
import math
import re
import sys
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.image import imread
from terrain import BOWL, file_name, hills, in_chunks, jacksboro, listing, load, save

import geoflood as gf
from geoflood.maps import choice, lettering, thumbnail
from geoflood.spec import legends
from geoflood.spec.legends import Values
from geoflood.spec.summary_text import area_text


def preview(path, out):
    return imread(gf.run(path, out, outputs="preview")["outputs"]["preview"])[..., :3]


def test_the_preview_shows_shade_puddles_and_rivers(tmp_path, out):
    picture = preview(save(tmp_path / "d.tif", jacksboro()), out)
    map_side = picture[:, : picture.shape[1] * 3 // 4]
    for classes, _ in (
        legends.water(Values(0, 33, "m")),
        legends.rivers(Values(1, 40_000, "cells", rare=500)),
    ):
        assert np.isclose(map_side, to_rgb(classes[-1].colour), atol=0.01).all(axis=-1).sum() > 100
    assert len(np.unique(map_side[np.ptp(map_side, axis=-1) == 0])) > 100
    assert set(listing(out)) == {"d_preview.png", "d_summary.json"}


def test_the_preview_has_north_up(tmp_path):
    heights = jacksboro((90, 120))
    north = preview(save(tmp_path / "d.tif", heights), tmp_path / "north")
    turned = save(
        tmp_path / "d.tif", heights[::-1, ::-1], transform=(-10, 0, 501_200, 0, 10, 5_999_100)
    )
    assert np.abs(preview(turned, tmp_path / "south") - north).mean() < 1e-3


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2)])
def test_every_output_of_an_odd_shape(tmp_path, out, shape):
    summary = gf.run(save(tmp_path / "d.tif", hills(shape)), out, outputs="all")
    assert 500 < min(imread(summary["outputs"]["preview"]).shape[:2]) < 2000


@pytest.mark.parametrize("chunks", [3, 11, 100])
def test_reducing_does_not_depend_on_chunks(monkeypatch, chunks):
    monkeypatch.setattr(thumbnail, "LONGEST_SIDE", 8)
    rasters = [hills((25, 40), seed) for seed in range(3)]
    rasters[2] *= np.arange(1, 41)
    small = thumbnail.thumbnail(*(in_chunks(each, chunks).data for each in rasters))
    largest = rasters[2].reshape(5, 5, 8, 5).max(axis=(1, 3))
    np.testing.assert_array_equal(
        small.rasters, [rasters[0][::5, ::5], rasters[1][::5, ::5], largest]
    )


def layer_tree(path):
    entries = ElementTree.parse(path).getroot()[0][0]
    return {
        each.get("name").partition(":")[0]: each.get("checked") == "Qt::Checked" for each in entries
    }


def test_puddles_cover_the_rivers(hill, out):
    gf.run(hill, out, outputs="depth,accumulation")
    assert list(layer_tree(out / "hill.qlr"))[:2] == ["Water depth", "Flow accumulation"]


@pytest.mark.parametrize("side", [30, 100, 300])
def test_rivers_take_a_small_share_of_any_map(tmp_path, out, side):
    gf.run(
        save(tmp_path / "d.tif", jacksboro((side, side))), out, outputs="accumulation", chunks=64
    )
    clear = next(ElementTree.parse(out / "d_accumulation.qml").iter("item"))
    assert 0.005 < (load(out / "d_accumulation.tif") > float(clear.get("value"))).mean() < 0.035


def test_a_least_depth_cleans_the_map(tmp_path):
    def wet_pixels(name, **options):
        summary = gf.run(dem, tmp_path / name, outputs="depth,puddles,preview", **options)
        red, _, blue = imread(summary["outputs"]["preview"])[:, :1100, :3].T
        return ((blue > 0.7) & (blue - red > 0.25)).sum()

    dem = save(tmp_path / "d.tif", jacksboro((90, 90)))
    assert 0 < wet_pixels("deep", min_depth=15) < 0.6 * wet_pixels("all")
    shown = layer_tree(tmp_path / "deep/d.qlr")
    assert (shown["Puddles"], shown["Water depth"]) == (True, False)


def test_a_rotated_grid_is_drawn_as_it_lies(tmp_path, out):
    dem = save(tmp_path / "d.tif", jacksboro((90, 90)), transform=(7, 7, 5e5, 7, -7, 6e6))
    with pytest.warns(gf.GeofloodWarning, match="rotated"):
        picture = preview(dem, out)
    assert (picture[150:300, 100:250] == 1).all()
    assert picture[600:800, 500:700].mean() < 0.95


def test_names_stay_text(tmp_path, out):
    stem = file_name('a&b <c> "d" $\\x$ 湖\x01')
    summary = gf.run(save(tmp_path / f"{stem}.tif", BOWL), out, outputs="all")
    documents = [name for name in summary["files"] if name.endswith((".qml", ".qlr"))]
    roots = {name: ElementTree.parse(out / name).getroot() for name in documents}
    assert len(roots) == 21
    assert roots[f"{stem}.qlr"][0][0].get("name") == stem.replace("\x01", "?")


@pytest.mark.skipif(sys.platform == "win32", reason="its links need a privilege")
@pytest.mark.parametrize(("stem", "links"), [("a b", 0), ("a|b", 1), ("a%20b", 1), ("a\x01b", 3)])
def test_the_layer_file_links_to_what_qgis_cannot_name(tmp_path, out, stem, links):
    dem, options = save(tmp_path / f"{stem}.tif", BOWL), {"outputs": "depth,puddles"}
    gf.run(dem, out, **options)
    sources = ElementTree.parse(out / f"{stem}.qlr").iter("datasource")
    files = {(out / each.text.partition("|layername=")[0]).resolve() for each in sources}
    assert files == {dem, out / f"{stem}_depth.tif", out / f"{stem}_puddles.gpkg"}
    assert sum(file.is_symlink() for file in out.iterdir()) == links
    assert gf.run(dem, out, skip_existing=True, **options)["status"] == "skipped"


def test_the_preview_draws_some_of_many_rains(hill, tmp_path, monkeypatch):
    def below_the_title(name, rains):
        summary = gf.run(hill, tmp_path / name, outputs="preview", rain=rains)
        return imread(summary["outputs"]["preview"])[70:]

    monkeypatch.setattr(choice, "MOST_MAPS", 3)
    with pytest.warns(gf.GeofloodWarning, match="draws 3 of the 5 rains"):
        some = below_the_title("some", [10, 20, 30, 40, 50])
    assert (some == below_the_title("all", [10, 30, 50])).all()


def test_a_long_name_is_cut_to_fit(tmp_path, out):
    picture = preview(save(tmp_path / f"{'W' * 100}.tif", BOWL), out)
    assert picture[:70, -150:-50].min() < 0.2
    assert picture[:70, -45:].min() == 1
    label = Figure().text(0, 0, f"Rain a{'b' * 200}c: 5 m³")
    lettering.cut_to_fit(label, f"a{'b' * 200}c", 300)
    assert re.fullmatch("Rain ab+…b+c: 5 m³", label.get_text())
    assert 280 < label.get_window_extent().width <= 300


@pytest.mark.filterwarnings("error:Glyph")
def test_a_name_takes_a_font_that_has_its_characters():
    name, figure = "hill の", Figure()  # matplotlib's STIX has this one, and its default has not
    assert lettering.font_for("hill é") == {}
    font = lettering.font_for(name)
    assert len(font["family"]) == 2
    figure.text(0, 0, name, **font)
    figure.draw_without_rendering()


@pytest.mark.parametrize("largest", [0, 1e-30, 0.037, 1, 33, 2e6, 3e38])
def test_classes_rise_and_cover_the_data(largest):
    for classes, _ in (
        legends.water(Values(0, largest, "m")),
        legends.totals(Values(0, 0, "m^2", mean=largest)),
        legends.rivers(Values(min(largest, 1), largest, "cells")),
        legends.rivers(Values(0, largest, "m3", rare=largest / 3)),
        legends.rivers(Values(-largest, -largest / 2, "m2")),
    ):
        limits = [each.upper for each in classes]
        assert limits == sorted(set(limits))
        assert (classes[0].colour, limits[-1]) == (legends.CLEAR, math.inf)


def test_depths_have_the_same_round_classes_in_every_run():
    def labels(*values, **more):
        return [each.label for each in legends.water(Values(*values, **more)).classes]

    limits = ["0 – 0.1 m", "0.1 – 0.25 m", "0.25 – 0.5 m", "0.5 – 1 m", "1 – 2 m", "over 2 m"]
    assert labels(0, 0.03, "m") == labels(0, 70, "m") == ["dry", *limits]
    assert labels(0, 1, "m", least_depth=0.3) == ["under 0.3 m", "0.3 – 0.5 m", *limits[3:]]
    assert labels(0, 1, "ft")[-2:] == ["4 – 8 ft", "over 8 ft"]


@pytest.mark.parametrize(
    ("area", "text"),
    [(0, "0 m²"), (7.2e-5, "0.000072 m²"), (72, "72 m²"), (52_300, "5.23 ha"), (2e9, "2,000 km²")],
)
def test_areas_read_plainly(area, text):
    assert area_text(area) == text


@pytest.mark.parametrize("rains", [[30], [10, 30, 80], [10, 20, 30, 40, 50]])
def test_no_quarter_of_the_preview_is_blank(tmp_path, out, rains):
    dem = save(tmp_path / "d.tif", jacksboro((40, 40)))
    picture = imread(gf.run(dem, out, outputs="preview", rain=rains)["outputs"]["preview"])
    assert (picture[..., :3].min(axis=-1) < 1).mean() > 0.5


def test_the_north_arrow_lies_beside_the_map(hill):
    axes = gf.Drainage(hill).plot(Figure().add_subplot())
    axes.figure.draw_without_rendering()
    (arrow,) = (text for text in axes.texts if text.get_text() == "N")
    assert not arrow.get_window_extent().overlaps(axes.bbox)


def test_the_plugin_carries_geoflood(cli, tmp_path):
    assert cli("qgis-plugin", "-o", tmp_path / "geoflood.zip").exit_code == 0
    with zipfile.ZipFile(tmp_path / "geoflood.zip") as archive:
        assert json.loads(archive.read("geoflood/interpreter.json")) == sys.executable
        assert "geoflood/engine/geoflood/kernels/jit.py" in archive.namelist()
        wanted = archive.read("geoflood/requirements.txt").decode()
        assert "numba>=" in wanted
        assert not {"geoflood", "pytest"} & set(re.findall(r"\w+", wanted))
        assert b"hasProcessingProvider=yes" in archive.read("geoflood/metadata.txt")
    assert cli("qgis-plugin", "-o", tmp_path / "plugin.tif").exit_code == 2
