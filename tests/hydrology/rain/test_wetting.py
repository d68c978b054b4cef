"""The rain that wets each cell, ponds and the flow within a brim, on worked cases."""

import json

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose
from terrain import BOWL, hills, in_chunks, load, on_grid, save, walled

import geoflood as gf
from geoflood.chunks import reservation
from geoflood.errors import LimitError
from geoflood.hydrology.rain import hollow_volumes

pytestmark = pytest.mark.filterwarnings("ignore:There is no CRS")

TWO_HOLLOWS = walled("9 1 4 2 6 5")


def only_in_column_1(heights):
    runoff = np.zeros(heights.shape)
    runoff[1, 1] = 1
    return runoff


@pytest.mark.parametrize(("wet_depth", "rain"), [(0, 0), (None, 20), (0.5, 100), (4, np.nan)])
def test_the_bowl(wet_depth, rain):
    expected = np.pad([[rain * 1.0]], 1, constant_values=np.nan)
    assert_allclose(gf.Drainage(BOWL, wet_depth=wet_depth).rain_to_wet, expected, 1e-6)


@pytest.mark.parametrize(("wet_depth", "rains"), [(0, [0, 5000, 3000]), (0.5, [500, 6500, 3500])])
@pytest.mark.parametrize("side", [1, 6])
def test_fill_spill_merge(wet_depth, rains, side):
    options = {"runoff": only_in_column_1(TWO_HOLLOWS), "wet_depth": wet_depth}
    found = gf.flood(in_chunks(TWO_HOLLOWS, side), outputs="rain_to_wet", **options)
    assert_allclose(found.rain_to_wet[1, 1:4], rains)


@pytest.mark.parametrize(("wet_depth", "rains"), [(0.1, [14.29, 16.67]), (1.9, [271.43, 316.67])])
def test_a_cascade(wet_depth, rains):
    found = gf.Drainage(walled("9 1 6 2 4 3"), wet_depth=wet_depth).rain_to_wet
    assert_allclose(found[1, [1, 3]], rains, atol=0.005)


def test_the_loss_is_not_added_and_feet_are_converted():
    land = gf.Drainage(on_grid(BOWL), z_unit="ft", rain=30, loss=10, runoff=0.5)
    assert float(land.rain_to_wet[1, 1]) == pytest.approx(40)
    assert land.rain_to_wet.units == "mm"


def test_overviews_take_the_least_rain_and_the_legend_says_net(tmp_path, out):
    dem = save(tmp_path / "d.tif", hills((300, 260)))
    file = gf.run(dem, out, outputs="rain_to_wet,rain_depth", rain=9, loss=5)["outputs"]
    with rasterio.open(file["rain_to_wet"], overview_level=0) as halved:
        blocks = load(file["rain_to_wet"]).reshape(150, 2, 130, 2)
        assert_allclose(halved.read(1), np.fmin.reduce(blocks, axis=(1, 3)))
    assert "up to 10 mm net rain" in (out / "d_rain_to_wet.qml").read_text("utf-8")


def test_ponds():
    land = gf.Drainage(TWO_HOLLOWS, rain=[0, 4000, 6500], runoff=only_in_column_1(TWO_HOLLOWS))
    assert land.ponds.drop(columns="geometry").to_numpy().tolist() == [
        ["4000mm", 1, 1, 4, 3, 1, 3],
        ["4000mm", 2, 1, 3, 1, 1, 1],
        ["6500mm", 1, 1, 4.5, 3.5, 3, 6.5],
    ]


def test_a_dropped_pond_leaves_a_gap(cli, tmp_path, out):
    dem = save(tmp_path / "d.tif", walled("9 8 9 1 9"))
    done = cli("rain", dem, "-o", out, "--rain=10,1000", "--min-depth=2")
    assert "0 after 10mm, 1 after 1000mm" in done.stdout
    (row,) = (out / "d_ponds.csv").read_text().splitlines()[1:]
    assert row.startswith("1000mm,2,2,")


def test_the_flow_within_a_brim():
    flow = gf.Drainage(walled("9 8 6 1 7 7"), rain=100).rain_flow[0, 1]
    assert_allclose(flow, [0.1, 0.4, 0.7, 0, 0.3, 0.3], 1e-6)


@pytest.mark.parametrize("step", [1, -1])
def test_the_flow_over_a_pass(step):
    heights = walled("9 1 4 3 0 6 5")
    land = gf.Drainage(heights[:, ::step], rain=4000, runoff=only_in_column_1(heights)[:, ::step])
    assert_allclose(land.rain_flow[0, 1, ::step], [0, 0, 0, 1, 0, 0, 0])


def test_real_lidar(real_dems):
    land = gf.Drainage(real_dems / "lidar_potholes_dem.tif", connectivity=8, rain=80)
    rains = land.rain_to_wet.to_numpy()
    counts = [(rains < 30).sum(), (rains < 80).sum(), np.isfinite(rains).sum()]
    assert counts == pytest.approx([6641, 10_670, 71_320], 2e-3)
    assert len(land.ponds) == 126


@pytest.fixture
def no_room(monkeypatch):
    def refuse(what, *_):
        raise LimitError(f"1 MB of memory is too little for {what}.")

    assert hollow_volumes.reserve_memory is reservation.reserve_memory
    monkeypatch.setattr(hollow_volumes, "reserve_memory", refuse)


@pytest.mark.usefixtures("no_room")
def test_all_leaves_out_a_new_output_that_does_not_fit(cli, hill, out):
    line = "run", hill, "-o", out, "--rain=30", "--skip-existing"
    done = cli(*line, "--outputs=all")
    assert done.exit_code == 0
    extras = (
        "rain_to_wet, ponds, report, slope, upstream_area, flow_length and catchment_parameters"
    )
    assert f"{extras} had to be left out. 1 MB of memory" in done.stderr
    summary = json.loads((out / "hill_summary.json").read_text())
    assert "rain_depth_30mm" in summary["outputs"]
    assert not {"rain_to_wet", "ponds"} & {*summary["outputs"], *summary["options"]["outputs"]}
    assert "skipped" in cli(*line, "--outputs=all").stdout
    assert cli(*line, "--outputs=all,rain_to_wet").exit_code == 1


def test_all_still_takes_a_negative_runoff(out):
    runoff = np.full(BOWL.shape, -1.0)
    with pytest.warns(gf.GeofloodWarning, match="rain_to_wet had to be left out.*holds -1"):
        flooded = gf.flood(BOWL, runoff=runoff, outputs="all")
    assert "rain_to_wet" not in flooded
    assert flooded.accumulation.max() < 0
    with pytest.warns(gf.GeofloodWarning, match="rain_to_wet, report, .* had to be left out"):
        assert (
            "accumulation" in gf.Drainage(BOWL, runoff=runoff).write(out, outputs="all")["outputs"]
        )
