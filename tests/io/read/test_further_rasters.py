"""Rasters of rain, loss and runoff as weather services give them."""

from pathlib import Path

import numpy as np
import pyproj
import pytest
import rasterio
from affine import Affine
from terrain import UTM, on_grid, save

import geoflood as gf

ONES = np.ones((4, 5), np.float32)
STEPS = np.stack([ONES, 2 * ONES, 4 * ONES])


@pytest.fixture(autouse=True)
def _beside_the_dem(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("d.tif", ONES)


def fallen(rain, **options):
    """The mean net rain in mm, on the flat DEM of 2,000 m²."""
    land = gf.Drainage("d.tif", rain={"r": rain}, **options)
    assert land.rain_depth.max() == 0
    return land.stats["rain_r_m3"] / 2


def with_corner(value, cells=ONES):
    cells = cells.copy()
    cells[..., 0, 0] = value
    return cells


@pytest.mark.parametrize(
    ("unit", "millimetres"),
    [
        ("m", 1000),
        ("m of water equivalent", 1000),
        ("in", 25.4),
        ("Inches", 25.4),
        ("cm", 10),
        ("0.1 mm", 0.1),
        ("kg m-2", 1),
        ("kg m**-2", 1),
        ("[kg/(m^2)]", 1),
        ("l/m²", 1),
    ],
)
def test_units_are_converted(unit, millimetres):
    array = on_grid(ONES).assign_attrs(units=unit)
    for rain in (save("r.tif", ONES, unit=unit), save("t.tif", ONES, {"units": unit}), array):
        assert fallen(rain) == pytest.approx(millimetres)
    assert fallen(2000, loss="r.tif") == pytest.approx(2000 - millimetres)


@pytest.mark.parametrize(
    "unit", ["mm/h", "mm h-1", "kg m-2 s-1", "mm/day", "mm per hour", "in/hr", "mm/5min", "kg/m2/s"]
)
def test_a_rate_is_an_error(unit):
    with pytest.raises(gf.GeofloodError, match="a rate and not an amount"):
        fallen(save("r.tif", ONES, unit=unit))


def test_a_unit_that_is_left_over_from_a_dem():
    with pytest.warns(
        gf.GeofloodWarning, match=r"5,000 mm \(from its unit, m\).* correct the unit"
    ):
        fallen(save("r.tif", 5 * ONES, unit="m"))
    crs = pyproj.CRS("EPSG:32633+5773").to_wkt()
    with pytest.warns(gf.GeofloodWarning, match="only its CRS's unit of heights"):
        assert fallen(save("r.tif", ONES, crs=crs)) == pytest.approx(1)


@pytest.mark.parametrize("fill", [9.969e36, 9.96920996838687e36])
def test_netcdfs_default_fill_is_nodata(fill):
    for rain in (save("r.tif", with_corner(fill)), on_grid(with_corner(fill))):
        with pytest.warns(gf.GeofloodWarning, match="nodata over 5% of the DEM"):
            assert fallen(rain) == pytest.approx(0.95)


def test_another_huge_value_gets_a_warning():
    name = save("r.tif", with_corner(65535, ONES.astype(np.uint16)), scale=(0.5, 0))
    with pytest.warns(gf.GeofloodWarning, match=r"32,767.5 mm.* add \|nodata=65535 to"):
        fallen(name)
    with pytest.warns(gf.GeofloodWarning, match="nodata over 5%"):
        assert fallen(f"{name}|nodata=65535") == pytest.approx(0.475)


@pytest.mark.parametrize("option", ["rain", "loss", "runoff"])
def test_nodata_over_the_dem_gets_a_warning(option):
    options = {"rain": 10, option: save("r.tif", ONES, nodata=1)}
    with pytest.warns(gf.GeofloodWarning, match=f"{option}.* is nodata over all of the DEM"):
        fallen(**options)


def test_nodata_where_the_dem_has_none_is_fine():
    save("d.tif", with_corner(np.nan))
    assert fallen(save("r.tif", with_corner(np.nan))) == pytest.approx(0.95)


def test_a_runoff_over_one_gets_a_warning_only_under_rain():
    for runoff in (70, save("r.tif", 70 * ONES)):
        with pytest.warns(gf.GeofloodWarning, match="70 times the rain runs off; .* 0.7 for 70%"):
            assert fallen(1, runoff=runoff) == pytest.approx(70)
        assert gf.Drainage("d.tif", runoff=runoff).accumulation.min() == 70


def test_rounding_below_zero_is_zero():
    for value in (-1e-6, -0.01):
        assert fallen(save("r.tif", with_corner(value))) == pytest.approx(0.95)
    for value, unit in ((-0.02, "mm"), (-1e-3, "m")):
        with pytest.raises(gf.GeofloodError, match=rf"negative; .*\|nodata={value} to"):
            fallen(save("r.tif", with_corner(value), unit=unit))


def test_a_band_by_number_or_name_or_their_sum():
    with rasterio.open(save("r.tif", STEPS), "r+") as dataset:
        dataset.descriptions, dataset.scales = ("T2", "T10", "T100"), (1, 1, 2)
    choices = {"2": 2, "T100": 8, "t10": 2, "sum": 11, " SUM": 11}
    assert {band: fallen(f"r.tif|band={band}") for band in choices} == pytest.approx(choices)
    with pytest.raises(gf.GeofloodError, match=r"1 \(T2\), 2 \(T10\), 3 \(T100\); add \|band="):
        fallen("r.tif")
    with pytest.raises(gf.GeofloodError, match=r"has no band 4; give \|band= from 1"):
        fallen("r.tif|band=4")


def test_the_bands_of_one_file_are_rains_of_their_own():
    save("r.tif", STEPS)
    labels = {"r.tif|band=1,r.tif|band=sum,5": ["r_1", "r_sum", "5mm"], "r.tif|band=2": ["r"]}
    for rain, expected in labels.items():
        assert gf.Drainage("d.tif", rain=rain).rain_depth.rain.values.tolist() == expected


def test_a_sum_with_gaps_or_negative_steps():
    steps = STEPS.copy()
    steps[1, 0] = -999
    save("r.tif", steps)
    with pytest.raises(gf.GeofloodError, match=r"\|nodata=-999 to"):
        fallen("r.tif|band=sum")
    with pytest.warns(gf.GeofloodWarning, match="nodata in some bands and not in others"):
        assert fallen("r.tif|band=sum|nodata=-999") == pytest.approx(6.5)


def test_time_steps_and_variables_of_a_netcdf_file():
    north_wetter = STEPS * np.arange(4, 0, -1, dtype=np.float32)[:, None]
    steps = (
        on_grid(ONES).expand_dims(time=3).copy(data=north_wetter / 1000).drop_vars("spatial_ref")
    )
    for axis in "xy":
        steps[axis].attrs = {"standard_name": f"projection_{axis}_coordinate", "units": "m"}
    variables = steps.assign_attrs(units="m").to_dataset(name="tp").assign(wind=steps)
    variables.isel(y=slice(None, None, -1)).to_netcdf("r.nc", engine="scipy")
    for keys in ("", "|band=sum", "|band=tp"):
        with pytest.raises(gf.GeofloodError, match=r"3 \(tp\), 4 \(wind\).*\|band=tp\|band=sum"):
            fallen(f"r.nc{keys}")
    assert fallen("r.nc|band=2|crs=32633") == pytest.approx(5)
    assert fallen("r.nc|band=WIND:2|crs=32633") == pytest.approx(0.005)
    with pytest.raises(gf.GeofloodError, match="no band called tp:4"):
        fallen("r.nc|band=tp:4")
    assert fallen(
        "r.nc|band=tp|band=sum|crs=32633", clip="500000,5999990,500050,6e6"
    ) == pytest.approx(7)


def test_a_sum_is_resampled():
    save("r.tif", STEPS, transform=UTM["transform"] * Affine.scale(3))
    assert fallen("r.tif|band=sum", resample=True) == pytest.approx(7)


def test_amounts_may_come_before_a_raster_with_commas():
    save("r,2.tif", ONES, crs=None)
    land = gf.Drainage("d.tif", rain=f"5, 8mm, r,2.tif|crs={pyproj.CRS(UTM['crs']).to_wkt()}")
    assert land.rain_depth.rain.values.tolist() == ["5mm", "8mm", "r,2"]


def test_a_crs_after_the_bar_may_hold_commas():
    save("r.tif", ONES, crs="EPSG:25832")
    wkt = pyproj.CRS(UTM["crs"]).to_wkt()
    assert gf.Drainage("d.tif", rain=f"r.tif|crs={wkt}|band=1").rain_depth.rain == "r"


def test_keys_are_recorded():
    save("r.tif", STEPS)
    runs = (gf.run("d.tif", "o", rain=f"r.tif|band={n}", skip_existing=True) for n in (1, 1, 2))
    first, again, other = runs
    assert (again["status"], other["status"]) == ("skipped", "ok")
    assert first["options"]["rain"] == {"r": f"{Path('r.tif').absolute()}|band=1"}
