"""Other people's files, where GEOFLOOD_TEST_DEMS names a folder with them."""

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from terrain import assert_identical, load

import geoflood as gf

pytestmark = pytest.mark.filterwarnings("ignore::geoflood.GeofloodWarning")

SRTM = ["N41E001.hgt.zip", "N42E001.hgt.zip"]


@pytest.mark.parametrize(
    "name",
    [
        *SRTM,
        "SainteHelens.dem",
        "landlab_zSW3.asc",
        "lidar_potholes_dem.tif",
        "malstroem_dtm.tif",
        "malstroem_filled.tif",
        "pysheds_roi_usft.tif",
        "rhine_elv0.tif",
        "sfincs_topobathy_nan.tif",
    ],
)
def test_every_output_works_and_water_is_conserved(real_dems, out, name):
    summary = gf.run(real_dems / name, out, outputs="all", connectivity=8, chunks=256, rain=50)
    files, stats = summary["outputs"], summary["stats"]
    at_outlets = load(files["accumulation"])[load(files["sinks"]) == 0].sum(dtype=float)
    assert at_outlets == pytest.approx(stats["valid_cells"], rel=1e-6)
    assert stats["ended_border_cells"] + stats["ended_nodata_cells"] == pytest.approx(at_outlets)
    assert pd.read_csv(files["puddles_csv"]).volume_m3.sum() == pytest.approx(stats["volume_m3"])
    assert stats["rain_50mm_m3"] == pytest.approx(stats["stored_50mm_m3"] + stats["left_50mm_m3"])
    assert not (load(files["rain_depth_50mm"]) > load(files["depth"])).any()
    catchments = geopandas.read_file(files["catchments"], layer="catchments")
    assert catchments.is_valid.all()
    assert catchments.id.tolist() == np.unique(load(files["catchment_ids"]).clip(0))[1:].tolist()
    assert shapely.is_valid(
        shapely.from_wkb(pyogrio.raw.read(files["puddles"], "puddles")[2])
    ).all()


@pytest.mark.parametrize("chunks", [None, 41])
def test_the_fill_equals_malstroems(real_dems, chunks):
    filled = gf.fill(gf.open_dem(real_dems / "malstroem_dtm.tif", chunks=chunks), connectivity=8)
    assert_identical(filled, load(real_dems / "malstroem_filled.tif"))


def test_lidar_potholes(real_dems):
    dem = gf.open_dem(real_dems / "lidar_potholes_dem.tif", chunks=150)
    table = gf.find_puddles(gf.fill(dem, connectivity=8), dem=dem, connectivity=8)
    assert (len(table), table.cells.sum(), round(table.volume_m3.sum())) == (102, 72_980, 450_134)
    assert round(table.max_depth.max(), 2) == 15.46


@pytest.mark.parametrize(("z_unit", "volume"), [(None, 725_233), ("us-ft", 221_052)])
def test_a_crs_in_feet(real_dems, out, z_unit, volume):
    summary = gf.run(real_dems / "pysheds_roi_usft.tif", out, outputs="depth", z_unit=z_unit)
    assert round(summary["stats"]["volume_m3"]) == volume
    assert any("--z-unit" in sentence for sentence in summary["warnings"]) == (z_unit is None)


def test_srtm_tiles_share_a_row(real_dems):
    south, north = (gf.open_dem(real_dems / name).values for name in SRTM)
    mosaic = gf.open_dem([real_dems / name for name in SRTM])
    assert_identical(mosaic, np.vstack([north[:-1], np.fmax(north[-1], south[0]), south[1:]]))
