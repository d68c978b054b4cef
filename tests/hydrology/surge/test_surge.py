"""Flooding from the sea, on worked cases."""

import json

import geopandas
import numpy as np
import pytest
import shapely
from terrain import grid, listing, load, save, walled

import geoflood as gf

pytestmark = pytest.mark.filterwarnings("ignore:There is no CRS")

POLDER = walled("0 1 3 -1 2 5 -2")
WEST = (0.5, 1.5)


@pytest.mark.parametrize("sea_level", [None, 4.5])
def test_low_land_behind_a_dike_stays_dry(sea_level):
    land = gf.Drainage(POLDER, sea=WEST, surge="3,4", sea_level=sea_level)
    assert land.sea_to_wet[1].to_numpy().tolist() == [0, 1, 3, 3, 3, 5, 5]
    assert land.surge_depth.surge.to_numpy().tolist() == ["3", "4"]
    assert land.surge_depth[:, 1].to_numpy().tolist() == [
        [3, 2, 0, 0, 0, 0, 0],
        [4, 3, 1, 5, 2, 0, 0],
    ]
    assert (land.stats["surge_4_area_m2"], land.stats["surge_4_m3"]) == (5, 15)


def test_it_stands_on_the_corrected_ground():
    dike = shapely.LineString([(1.5, 0), (1.5, 3)])
    found = gf.flood(POLDER, sea=WEST, walls=dike, wall_height=3, outputs="sea_to_wet")
    assert found.sea_to_wet[1].to_numpy().tolist() == [0, 4, 4, 4, 4, 5, 5]


def test_only_a_point_spreads_through_nodata():
    heights = grid(". 7 1 . / . . . .")
    by_point = gf.Drainage(heights, sea=(0.5, 0.5)).sea_to_wet
    by_polygon = gf.Drainage(heights, sea=shapely.box(0.2, 0.2, 0.8, 0.8)).sea_to_wet
    assert (by_point[0, 2], by_polygon[0, 2]) == (1, 7)


def test_the_command(cli, tmp_path, out):
    dem, house = save(tmp_path / "d.tif", POLDER), "500035,5999985"
    line = "coast", dem, "-o", out, "--sea=500005,5999985", "--surge=-1,2.50,4", "--assets", house
    done = cli(*line)
    assert not done.stderr
    assert "0 at a sea level of 2.5, 1 at a sea level of 4" in done.stdout
    assert "id 1, from a sea level of 3" in done.stdout
    assert load(out / "d_surge_depth_2.5.tif")[1, 1] == 1.5
    assert {"d_sea_to_wet.tif", "d_surge_depth_-1.qml", "d.qlr"} <= {*listing(out)}
    table = geopandas.read_file(out / "d_exposure.gpkg").drop(columns="geometry")
    assert table.to_dict("records") == [
        {"id": 1, "ground_level": -1, "sea_to_wet": 3}
        | {"surge_depth_-1": 0, "surge_depth_2.5": 0, "surge_depth_4": 5}
    ]
    stats = json.loads((out / "d_summary.json").read_text())["stats"]
    assert (stats["wet_assets_surge_2.5"], stats["wet_assets_surge_4"]) == (0, 1)
    assert "skipped" in cli(*line, "--skip-existing").stdout


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("coast", 2, "geoflood coast needs --sea"),
        ("run --surge=2", 2, "give --sea"),
        ("run --outputs=sea_to_wet", 2, "needs the option --sea"),
        ("coast --sea=500005,5999985 --surge=high", 2, "levels in the height unit"),
        ("coast --sea=500005,5999985 --surge=2,2.0", 2, "The level 2 stands twice"),
        ("coast --sea=1,2", 1, "The sea starts nowhere"),
    ],
)
def test_a_wrong_sea_gets_a_sentence(cli, hill, out, line, status, cause):
    done = cli(*line.split(), hill, "-o", out)
    assert (done.exit_code, cause in done.stderr) == (status, True)
    assert not out.exists() or not listing(out)


@pytest.mark.filterwarnings("ignore:The grid is rotated")
def test_a_real_coast(real_dems):
    dem = gf.open_dem(real_dems / "sfincs_topobathy_nan.tif").load()
    x, y = dem.rio.transform() * tuple(np.add(divmod(np.nanargmin(dem), dem.shape[1])[::-1], 0.5))
    land = gf.Drainage(real_dems / "sfincs_topobathy_nan.tif", sea=(x, y), surge=1, connectivity=8)
    levels = land.sea_to_wet.to_numpy()
    assert not (levels < dem).any()
    assert np.isin(levels[np.isfinite(levels)], dem).all()
    assert 0 < (land.surge_depth > 0).sum() < (dem < 1).sum()
