"""Finite rain: worked cases, and what the command and Python make of it."""

import pickle
import re
from xml.etree import ElementTree

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from PIL import Image
from terrain import (
    BOWL,
    assert_identical,
    file_name,
    grid,
    hills,
    in_chunks,
    listing,
    load,
    on_grid,
    save,
    walled,
)

import geoflood as gf
from geoflood.chunks.tasks import Progress

pytestmark = pytest.mark.filterwarnings("ignore:There is no CRS")


def only_in(heights, column):
    runoff = np.zeros(heights.shape)
    runoff[1, column] = 1
    return runoff


@pytest.mark.parametrize("options", [{"rain": 100}, {"rain": "130mm", "loss": 30}])
def test_the_bowl(options):
    land = gf.Drainage(BOWL, **options)
    ((label, depth),) = zip(land.rain_depth.rain.values, land.rain_depth, strict=True)
    assert_identical(depth, grid("0 0 0 / 0 0.5 0 / 0 0 0"))
    assert land.puddles.loc[0, "spills_to" : f"max_depth_{label}"].tolist() == [
        *(0, 5, 800),
        *(0.5, 0.5, 0, 0.5),
    ]
    balance = [land.stats[f"{part}_{label}_m3"] for part in ("rain", "stored", "left")]
    assert balance == [0.9, 0.5, 0.4]


def test_a_loss_above_the_rain_leaves_all_dry():
    flooded = gf.flood(BOWL, rain=130, loss=200)
    assert list(flooded)[5:] == ["rain_depth", "rain_flow"]
    assert flooded.rain_depth.max() == flooded.rain_flow.max() == 0


@pytest.mark.parametrize("chunks", [1, 3, 9])
@pytest.mark.parametrize(
    ("row", "source", "depths"),
    [
        ("9 1 4 2 6 5", 1, {2000: "2 0 0", 4000: "3 0 1", 6500: "3.5 0.5 2.5", 20000: "5 2 4"}),
        ("9 0 5 2 3 1 7 6", 1, {5500: "5 0 0.5 0 0", 6500: "5 0 1 0 0.5"}),
        ("9 1 4 1 4 1 6 5", 3, {4000: "1 0 3 0 0"}),
    ],
    ids=["fill, spill, merge", "the near hollow first", "a tie"],
)
def test_hollows(row, source, depths, chunks):
    heights = walled(row)
    land = gf.Drainage(
        in_chunks(heights, chunks), rain=list(depths), runoff=only_in(heights, source)
    )
    assert_identical(land.rain_depth[:, 1, 1:-2], grid(" / ".join(depths.values())))
    if 20000 in depths:
        assert land.puddles.overflow_20000mm_m3.tolist() == [9]


def test_a_cascade():
    land = gf.Drainage(walled("9 1 6 2 4 3"), rain=1000)
    columns = ["spills_to", "inflow_1000mm_m3", "overflow_1000mm_m3", "rain_to_fill_mm"]
    assert_allclose(land.puddles[columns], [[2, 7, 2, 714.29], [0, 8, 6, 333.33]], atol=0.005)
    assert_identical(land.rain_flow[0, 1], grid("1 0 5 0 9 9")[0])


def test_a_dropped_puddle_still_holds_its_water_and_passes_the_rest_on():
    heights = walled("9 1 7 5.5 6 2 4 3")
    kept = gf.Drainage(heights, rain=1000, min_depth=1).puddles
    every = gf.Drainage(heights, rain=1000).puddles
    assert (kept.id.tolist(), kept.spills_to.tolist()) == ([1, 3], [3, 0])
    assert kept.inflow_1000mm_m3.tolist() == every.inflow_1000mm_m3[[0, 2]].tolist()


def test_heights_in_feet():
    land = gf.Drainage(BOWL, rain=100, z_unit="ft")
    assert land.rain_depth.max() == pytest.approx(0.5 / 0.3048)
    assert land.puddles.max_depth_100mm[0] == land.rain_depth.max()
    assert land.stats["max_depth_100mm_m"] == pytest.approx(0.5)
    assert (land.rain_depth.units, land.rain_flow.units) == ("ft", "m3")


def test_cells_on_latitude_and_longitude_differ_in_area():
    heights = np.pad(hills((30, 8)), 1, constant_values=12)
    dem = on_grid(heights, 1, -1, "EPSG:4326", (0, 80)).chunk(7)
    land = gf.Drainage(dem, rain=2000)
    depth, areas = land.rain_depth, gf.accumulate(0 * gf.flow_weights(dem), units="m2")
    assert land.stats["rain_2000mm_m3"] == pytest.approx(2 * float(areas.sum()), 1e-6)
    assert land.stats["stored_2000mm_m3"] == pytest.approx(float((depth * areas).sum()), 1e-6)


def test_rounding_leaves_no_film_of_water():
    heights = walled("9 -0.3 0 5 4").astype(float)
    runoff = only_in(heights, 1) * 0.1 + only_in(heights, 2) * 0.2
    land = gf.Drainage(heights, rain=1000.0000000000001, runoff=runoff)
    assert np.count_nonzero(land.rain_depth) == land.stats["wet_area_1000.0000000000001mm_m2"] == 1


def test_a_map_of_nodata_and_one_without_puddles(tmp_path, out):
    for name, heights in {"void": BOWL * np.nan, "hill": -BOWL}.items():
        with pytest.warns(match="Every cell") if name == "void" else np.errstate():
            summary = gf.run(save(tmp_path / f"{name}.tif", heights), out, rain=10, outputs="all")
        assert summary["stats"]["left_10mm_m3"] == {"void": 0, "hill": 9}[name]
        assert pd.read_csv(summary["outputs"]["puddles_csv"]).shape == (0, 15)


def test_real_lidar(real_dems):
    land = gf.Drainage(real_dems / "lidar_potholes_dem.tif", connectivity=8, rain=[30, 80])
    puddles, stats = land.puddles.set_index("id"), land.stats
    assert_allclose(
        [stats["stored_30mm_m3"], stats["stored_80mm_m3"]], [4197.6, 11163.1], atol=0.05
    )
    assert_allclose(land.rain_depth.max(("x", "y")), [2.058, 3.649], atol=0.0005)
    assert round(puddles.rain_to_fill_mm[17]) == 3231


def test_the_planners_line(cli, hill, out):
    printed = cli("run", hill, "-o", out, "--rain", "300,2.5mm", "--loss", 0.5).stdout
    assert re.search(r"rain 300mm +of 17,970 m³, [\d,]+ m³ stand on .* m³ leave", printed)
    assert "rain 2.5mm " in printed
    summary = gf.run(hill, out, rain=[300, 2.5], loss=0.5, skip_existing=True)
    assert summary["status"] == "skipped"
    rasters = [f"rain_{what}_{label}" for what in ("depth", "flow") for label in ("300mm", "2.5mm")]
    assert list(summary["outputs"])[5:] == [*rasters, "puddles", "puddles_csv"]
    with rasterio.open(out / "hill_rain_flow_2.5mm.tif") as flow:
        assert (flow.descriptions, flow.units) == (("rain flow 2.5mm",), ("m3",))

    land = gf.Drainage(hill, rain=[300, 2.5], loss=0.5)
    assert_identical(load(out / "hill_rain_depth_300mm.tif"), land.rain_depth.sel(rain="300mm"))
    table = land.puddles.drop(columns="geometry")
    pd.testing.assert_frame_equal(pd.read_csv(out / "hill_puddles.csv"), table)
    for layer in ("puddles", "spill_points"):
        assert list(geopandas.read_file(out / "hill_puddles.gpkg", layer=layer)) == list(
            land.puddles
        )
    assert table.water_300mm_m3.sum() == pytest.approx(summary["stats"]["stored_300mm_m3"])


def test_the_map_shows_the_last_rain_under_one_legend(hill, out):
    gf.run(hill, out, rain=[10, 900])
    for what in ("depth", "flow"):
        light, heavy = ((out / f"hill_rain_{what}_{mm}mm.qml").read_text() for mm in (10, 900))
        assert light == heavy
    layers = ElementTree.parse(out / "hill.qlr").getroot()[0][0]
    shown = [each.get("name") for each in layers if each.get("checked") == "Qt::Checked"]
    titles = ("Rain depth 900mm", "Rain flow 900mm", "Filled surface", "Hillshade")
    assert shown == [f"{title}: hill" for title in titles]


def test_the_preview_and_the_plot_show_each_rain(tmp_path, out):
    dem = save(tmp_path / "bowl.tif", BOWL)

    def colours(**options):
        file = gf.run(dem, out, outputs="preview", overwrite=True, **options)["outputs"]["preview"]
        counts = Image.open(file).getcolors(2**24)
        return {colour for count, colour in counts if count > 20_000}

    # The bowl holds 0.08, 0.5 and 4 m, in the same classes whatever the run.
    film, knee_deep, deepest = (0xA5, 0xE3, 0xF5), (0x45, 0xBB, 0xEA), (0x06, 0x68, 0xBD)
    assert colours(rain=[16, 100]) >= {film, knee_deep}
    assert film in colours(rain=16)
    assert deepest in colours() - colours(rain=0)
    land = gf.Drainage(dem, rain=[20, 100])
    for rain, title in [(20, "20mm: 10 m³"), ("20mm", "20mm: 10 m³"), (None, "100mm: 50 m³")]:
        axes = land.plot(Figure().subplots(), rain=rain)
        assert title in axes.get_title("left")
        assert "0.25 – 0.5 m" in [text.get_text() for text in axes.get_legend().get_texts()]
    with pytest.raises(gf.GeofloodError, match="no rain 5mm; the rains are 20mm, 100mm"):
        land.plot(rain=5)


@pytest.mark.parametrize("stem", ["storm", "a, b", file_name('=Ré "x" <&> [b]')])
def test_rasters_of_rain_and_loss(cli, tmp_path, out, stem):
    dem = save(tmp_path / "bowl.tif", BOWL)
    storm = save(tmp_path / f"{stem}.tif", grid("50 50 50 / 50 . 50 / 50 50 5"), unit="kg m-2")
    loss = save(tmp_path / "loss.tif", grid("10 10 10 / 10 10 . / 10 10 10"))
    line = ["run", dem, "-o", out, "--rain", storm, "--loss", loss, "--runoff", 0.5]
    done = cli(*line, "--outputs=all")
    assert re.search(re.escape(f"rain {stem}") + " +of 14.5 m³", done.stdout)
    assert done.stderr.count("Warning") == done.stderr.count("is nodata over 11% of the DEM") == 2
    assert load(out / f"bowl_rain_depth_{stem}.tif")[1, 1] == pytest.approx(0.085)
    for table in (
        pd.read_csv(out / "bowl_puddles.csv"),
        geopandas.read_file(out / "bowl_puddles.gpkg", layer="puddles"),
    ):
        assert table[f"inflow_{stem}_m3"].tolist() == [8.5]
    assert "skipped" in cli(*line, "--outputs=all", "--skip-existing").stdout
    save(storm, BOWL)
    assert "skipped" not in cli(*line, "--outputs=all", "--skip-existing").stdout


@pytest.mark.parametrize(
    ("rain", "labels"),
    [
        (" 30 mm, 2.50,1e3MM", ["30mm", "2.5mm", "1000mm"]),
        (np.array([0.1, -0.0], np.float32), ["0.1mm", "0mm"]),
        (range(1, 3), ["1mm", "2mm"]),
        (pd.Series([7]), ["7mm"]),
        (BOWL, ["rain1"]),
        ([np.int8(5), BOWL, in_chunks(BOWL, 2).rename("radar")], ["5mm", "rain2", "radar"]),
        ({"ten years": 30, "2011": BOWL}, ["ten years", "2011"]),
    ],
)
def test_labels(rain, labels):
    assert gf.flood(BOWL, rain=rain, outputs="rain_depth").rain.values.tolist() == labels


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("--rain=-5", 2, "an amount in mm, from 0 up, or a raster, not '-5'"),
        *((f"--rain=30,{bad}", 2, f"not '{bad}'") for bad in ("heavy", "nan", "inf", "3ft", "")),
        ("--rain=5l/m2", 2, "not '5l/m2'"),
        ("--rain=30,30.0mm", 2, "Two rains have the label 30mm"),
        ("--rain=rain.tif,other/RAIN.tif", 2, "Two rains have the label RAIN"),
        ("--rain=30 --loss=-1", 2, "The loss must be"),
        ("--rain=30 --runoff=-1", 2, "The runoff must be"),
        ("--outputs=rain_flow", 2, "rain_flow needs the option --rain"),
        ("--rain=missing.tif", 1, "The rain raster missing.tif does not exist"),
        ("--rain=small.tif", 1, "The rain raster small.tif is not on the grid of the DEM"),
        ("--rain=30 --loss=small.tif", 1, "The loss raster small.tif is not on the grid"),
        ("--rain=below.tif", 1, "holds -9, but under rain no value may be negative"),
        ("--rain=30 --loss=below.tif", 1, "The loss raster holds -9"),
        ("--rain=30 --runoff=below.tif", 1, "The runoff raster holds -9"),
    ],
)
def test_bad_rain_is_refused_before_any_work(cli, hill, out, monkeypatch, line, status, cause):
    monkeypatch.chdir(hill.parent)
    save("small.tif", BOWL)
    save("below.tif", -hills((20, 30)))
    stages, start = [], Progress.__init__
    monkeypatch.setattr(Progress, "__init__", lambda *a: (stages.append(a[1]), start(*a))[1])
    done = cli("run", hill, "-o", out, *line.split())
    assert done.exit_code == status
    assert cause in done.stderr
    assert "Finding hollows" not in stages
    assert not listing(out)


@pytest.mark.parametrize("rain", [True, [], [[1, 2]], 1j, object(), {"a/b": 5}, 10**400], ids=type)
def test_bad_rain_in_python(rain):
    with pytest.raises(gf.GeofloodError, match="The rain"):
        gf.Drainage(BOWL, rain=rain)


def test_an_output_that_lacks_its_rain():
    land = gf.Drainage(BOWL)
    assert "spills_to" not in land.puddles
    with pytest.raises(gf.GeofloodError, match="needs the option rain="):
        land.rain_depth  # noqa: B018


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rain": 30, "outputs": "depth"}, "rain= affects none of the outputs; add rain_depth"),
        ({"loss": 5}, "loss= affects none of the outputs; give rain="),
        ({"rain": in_chunks(BOWL, 3).assign_attrs(units="K")}, "'K', but its values are taken for"),
    ],
)
def test_doubtful_options_get_a_warning(options, cause):
    with pytest.warns(gf.GeofloodWarning, match=cause):
        gf.flood(BOWL, **options)


def test_the_files_of_an_earlier_rain_get_a_warning(hill, out):
    gf.run(hill, out, rain=30, outputs="rain_depth")
    with pytest.warns(gf.GeofloodWarning, match="not replaced.*hill_rain_depth_30mm.tif"):
        gf.run(hill, out, rain=80, outputs="rain_depth", overwrite=True)


def test_a_number_serves_as_runoff_for_the_accumulation():
    assert gf.flood(-BOWL, runoff=0.5, outputs="accumulation").accumulation[0, 1] == 0.625


def test_drainage_writes_pickles_and_names_its_rains(hill, out):
    land = gf.Drainage(hill, rain=[30, 80], loss=5)
    assert repr(land).endswith("cells, rain=30mm,80mm, loss=5.0>")
    depth, _ = land.rain_depth.compute(), land.puddles
    assert pickle.loads(pickle.dumps(land)).write(out)["stats"] == land.stats
    assert_identical(load(out / "hill_rain_depth_80mm.tif"), depth[1])
    gf.write_raster(land.rain_depth, out / "both.tif")
    assert_identical(load(out / "both.tif"), depth)
    assert land.write(out, name="dry", outputs="filled")["options"]["rain"] is None
