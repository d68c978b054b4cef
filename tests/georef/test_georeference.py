"""Where a grid lies and which way is up: the same for files and arrays."""

import json

import numpy as np
import pytest
import rasterio
import xarray as xr
from affine import Affine
from numpy.testing import assert_allclose
from pyproj import CRS, Transformer
from terrain import BOWL, PIT, assert_identical, hills, load, on_grid, save

import geoflood as gf

HEIGHTS = hills((5, 6))
NORTH, EAST = {"units": "degrees_north"}, {"units": "degrees_east"}
ROWS, COLUMNS = np.arange(5) + 0.5, np.arange(6) + 0.5


def labelled(cells, y, x, **attrs):
    """Each axis is its name, its values and its attributes."""
    return xr.DataArray(cells, {y[0]: y, x[0]: x}, (y[0], x[0]), "elevation", attrs)


def write_zarr(array, folder):
    for name, each in array.to_dataset().variables.items():
        (folder / name).mkdir(parents=True)
        layout = {"shape": each.shape, "chunks": each.shape, "dtype": each.dtype.str, "order": "C"}
        layout |= {"zarr_format": 2, **dict.fromkeys(("compressor", "filters", "fill_value"))}
        (folder / name / ".zarray").write_text(json.dumps(layout))
        attrs = each.attrs | each.encoding | {"_ARRAY_DIMENSIONS": each.dims}
        (folder / name / ".zattrs").write_text(json.dumps(attrs, default=lambda v: v.tolist()))
        (folder / name / (".".join("0" * each.ndim) or "0")).write_bytes(each.values.tobytes())
    (folder / ".zgroup").write_text('{"zarr_format": 2}')


@pytest.fixture(params=["array", "d.nc", "d.zarr"])
def saved(request, tmp_path):
    def save_it(array):
        path = tmp_path / request.param
        if path.suffix == ".nc":
            array.to_netcdf(path, engine="scipy")
        elif path.suffix:
            write_zarr(array, path)
        return path if path.suffix else array

    return save_it


def volume(dem, **options):
    land = gf.Drainage(dem, **options)
    _ = land.depth
    return land.stats["volume_m3"]


def north_up(array):
    y, x = array.dims[-2:]
    return array.sortby(y, ascending=False).sortby(x)


@pytest.mark.parametrize(
    ("y", "x"),
    [
        (("a", NORTH), ("b", EAST)),
        (("y", {"units": "degree_N"}), ("x", {"units": "degreesE"})),
        (
            ("j", {"standard_name": "latitude", "units": "degrees"}),
            ("i", {"standard_name": "longitude", "units": "degrees"}),
        ),
        (("lat", {}), ("lon", {})),
    ],
)
@pytest.mark.parametrize("swapped", [False, True])
def test_degrees_are_not_taken_for_metres(saved, y, x, swapped):
    pit = labelled(PIT, (y[0], 60 + ROWS / 240, y[1]), (x[0], 10 + COLUMNS / 240, x[1]), units="m")
    with pytest.warns(gf.GeofloodWarning, match="WGS 84 was taken; give crs="):
        assert volume(saved(pit.T if swapped else pit)) == pytest.approx(431_700, 0.01)


def test_unlabelled_degrees_are_pointed_out(tmp_path):
    path = save(
        tmp_path / "d.asc",
        PIT,
        driver="AAIGrid",
        crs=None,
        transform=Affine(1 / 240, 0, 10, 0, -1 / 240, 60),
    )
    with pytest.warns(gf.GeofloodWarning, match="look like degrees; give crs="):
        assert volume(path, z_unit="m") == pytest.approx(4 / 240**2)
    assert volume(path, crs=4326) == pytest.approx(431_700, 0.01)


def test_a_crs_in_a_grid_mapping(saved):
    assert volume(saved(on_grid(PIT * 1).rename("elevation"))) == 400


def mapped(array, **mapping):
    array = array.assign_coords(crs=((), np.int32(0), mapping))
    array.encoding["grid_mapping"] = "crs"
    return array


def lon_lat_of_the_pit(dem):
    land = gf.Drainage(dem)
    to_degrees = Transformer.from_crs(land.filled.rio.crs, 4326, always_xy=True)
    return to_degrees.transform(*land.puddles.loc[0, ["spill_x", "spill_y"]])


def in_unit(unit, metres, cells=PIT, **attrs):
    y, x = (6e6 - 10 * ROWS) / metres, (5e5 + 10 * COLUMNS) / metres
    axes = ("y", y, {"units": unit}), ("x", x, {"units": unit})
    return labelled(cells, *axes, **{"units": "m"} | attrs)


UTM_33 = {
    "grid_mapping_name": "transverse_mercator",
    "longitude_of_central_meridian": 15.0,
    "latitude_of_projection_origin": 0.0,
    "scale_factor_at_central_meridian": 0.9996,
    "semi_major_axis": 6378137.0,
    "inverse_flattening": 298.257223563,
}


@pytest.mark.parametrize(("unit", "metres"), [("km", 1e3), ("ft", 0.3048), ("100 km", 1e5)])
def test_a_false_origin_is_in_the_unit_of_the_coordinates(saved, unit, metres):
    dem = in_unit(unit, metres)
    dem = dem.assign_coords(y=dem.y.copy(data=dem.y + 2e5 / metres))
    dem = saved(mapped(dem, **UTM_33, false_easting=5e5 / metres, false_northing=2e5 / metres))
    assert lon_lat_of_the_pit(dem) == pytest.approx(lon_lat_of_the_pit(on_grid(PIT)), abs=1e-7)


def test_a_false_origin_that_can_only_be_in_metres(saved):
    dem = saved(mapped(in_unit("km", 1000), **UTM_33, false_easting=5e5))
    with pytest.warns(gf.GeofloodWarning, match="false_easting 500000 is too large for km"):
        assert lon_lat_of_the_pit(dem) == pytest.approx(lon_lat_of_the_pit(on_grid(PIT)))


def test_wkt_counts_before_a_false_origin(saved):
    dem = saved(mapped(in_unit("km", 1000), **CRS(32633).to_cf()))
    assert lon_lat_of_the_pit(dem) == pytest.approx(lon_lat_of_the_pit(on_grid(PIT)))


def test_feet_as_rioxarray_labels_them(saved):
    dem = on_grid(PIT, crs=2227, corner=(6e6, 2e6)).rio.write_coordinate_system()
    assert dem.x.units.startswith("0.3048")
    assert volume(saved(dem.rename("elevation")), z_unit="m") == pytest.approx(400 * 0.3048006**2)


def test_an_unknown_unit_of_coordinates_is_warned_of(saved):
    with pytest.warns(gf.GeofloodWarning, match="unit 'rad' of the [xy] coordinates is unknown"):
        assert volume(saved(in_unit("rad", 1)), crs=32633) == 400


@pytest.mark.parametrize("unit", [{"units": "degrees"}, NORTH])
def test_a_rotated_pole(saved, unit):
    y, x = ("rlat", -ROWS / 240, unit), ("rlon", COLUMNS / 240, EAST if unit is NORTH else unit)
    dem, area = labelled(PIT, y, x, units="m"), 463.8 * 460.7
    pole = {"grid_north_pole_latitude": 39.25, "grid_north_pole_longitude": -162.0}
    dem = saved(mapped(dem, grid_mapping_name="rotated_latitude_longitude", **pole))
    assert lon_lat_of_the_pit(dem) == pytest.approx((18, 50.75), abs=0.04)
    assert volume(dem) == pytest.approx(4 * area, 0.01)


def test_a_rotated_pole_whose_place_is_unknown(saved):
    dem = labelled(PIT, ("rlat", ROWS / 240), ("rlon", COLUMNS / 240), units="m")
    with pytest.warns(gf.GeofloodWarning) as said:
        found = volume(saved(mapped(dem, grid_mapping_name="rotated_latitude_longitude_2")))
    assert found == pytest.approx(4 * 463.8 * 460.7, 0.01)
    assert "rotated_latitude_longitude_2 is unknown or incomplete" in str(said[0].message)
    assert "rotated pole, but no CRS says where" in str(said[1].message)


PACKED = {"scale_factor": 0.1, "add_offset": 1000.0}


@pytest.mark.filterwarnings("ignore:.*(beyond its valid_|multiple fill values)")
@pytest.mark.parametrize(
    ("dtype", "attrs", "expected"),
    [
        ("i2", {"valid_min": np.int16(0)}, [np.nan, 0, 70, 500]),
        ("f4", {"valid_max": np.float32(70)}, [-5, 0, 70, np.nan]),
        ("f4", {"valid_range": np.float32([0, 70])}, [np.nan, 0, 70, np.nan]),
        ("i2", {"valid_range": np.int16([0, -1])}, [-5, 0, 70, 500]),
        ("i2", {"valid_range": np.int16([0, 70]), **PACKED}, [np.nan, 1000, 1007, np.nan]),
        ("i2", {"valid_range": np.float32([1000, 1007]), **PACKED}, [np.nan, 1000, 1007, np.nan]),
        (
            "i2",
            {"_FillValue": np.int16(0), "missing_value": np.int16(70)},
            [-5, *[np.nan] * 2, 500],
        ),
        ("f4", {"missing_value": np.float32([-5, 500])}, [np.nan, 0, 70, np.nan]),
    ],
    ids=["min", "max", "range", "reversed", "packed", "unpacked", "fill", "several"],
)
def test_nodata_by_cf_attributes(saved, dtype, attrs, expected):
    cells = np.resize(np.array([-5, 0, 70, 500, 1, 1], dtype), (5, 6))
    dem = saved(in_unit("m", 1, cells, **attrs))
    forms = [dem]
    if getattr(dem, "suffix", "") == ".nc":
        forms += [xr.load_dataarray(dem, mask_and_scale=decode) for decode in (True, False)]
    for form in forms:
        assert_allclose(gf.Drainage(form, crs=32633).ground[0, :4], expected, rtol=1e-6)


def test_a_valid_range_is_doubted_only_after_arithmetic(tmp_path):
    cells = np.where(hills((5, 6)) > 8, np.float32(99), PIT)
    in_unit("m", 1, cells, valid_max=np.float32(70)).to_netcdf(tmp_path / "d.nc", engine="scipy")
    dem = xr.load_dataarray(tmp_path / "d.nc")
    assert_identical(gf.fill(dem[1:]).isnull(), cells[1:] == 99)
    with xr.set_options(keep_attrs=True), pytest.warns(gf.GeofloodWarning, match="its valid_max"):
        gf.fill(dem * 3.28)


def test_a_crs_that_was_left_behind_is_warned_of():
    with pytest.warns(gf.GeofloodWarning, match='decode_coords="all"'):
        gf.fill(labelled(PIT, ("y", ROWS), ("x", COLUMNS), grid_mapping="crs"))


@pytest.mark.filterwarnings("ignore:.*coarsely rounded")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("down", "across"), [(1, 1), (-1, 1), (1, -1)])
def test_bare_coordinates_count(saved, dtype, down, across):
    y, x = (5_438_536 - 1.3 * ROWS).astype(dtype), (438_536 + 1.3 * COLUMNS).astype(dtype)
    land = gf.Drainage(saved(labelled(HEIGHTS, ("y", y), ("x", x))[::down, ::across]), z_unit="m")
    assert_identical(north_up(land.sinks), gf.flood(HEIGHTS).sinks)
    assert np.abs(land.sinks.rio.transform())[[0, 4]] == pytest.approx([1.3, 1.3], 1e-6)


@pytest.mark.parametrize("decimals", [5, 6, 8])
def test_rounded_coordinates(saved, decimals):
    y, x = (
        np.round(47.2 - np.arange(50) / 3600, decimals),
        np.round(8 + np.arange(60) / 3600, decimals),
    )
    dem = saved(labelled(hills((50, 60)), ("lat", y, NORTH), ("lon", x, EAST)))
    assert gf.Drainage(dem, crs=4326).filled.rio.transform().a == pytest.approx(1 / 3600, 1e-3)


def test_uneven_coordinates_are_refused(saved):
    with pytest.raises(gf.GeofloodError, match="not evenly spaced"):
        gf.Drainage(saved(labelled(PIT, ("y", [0.0, 1, 2, 4, 8]), ("x", COLUMNS))))


def test_coordinates_in_kilometres_and_across_180(saved):
    y, x = ("y", 6000 - ROWS, {"units": "km"}), ("x", 500 + COLUMNS, {"units": "km"})
    assert volume(saved(labelled(PIT, y, x)), crs=32633) == pytest.approx(4e6)
    wrapped = ("lon", (COLUMNS / 240 - 3 / 240 + 360) % 360 - 180, EAST)
    pit = labelled(PIT, ("lat", 60 + ROWS / 240, NORTH), wrapped)
    assert volume(pit, crs=4326) == pytest.approx(431_700, 0.01)


@pytest.mark.parametrize("heights", [HEIGHTS, HEIGHTS[:, :5]], ids=["oblong", "square"])
@pytest.mark.parametrize(
    ("y", "x"),
    [
        (("b", {"axis": "Y"}), ("a", {"axis": "X"})),
        tuple((n, {"standard_name": f"projection_{w}_coordinate"}) for n, w in ("by", "ax")),
        (("b", {"axis": "Y"}), ("a", {})),
        (("Y", {}), ("X", {})),
        (("northing", {}), ("easting", {})),
    ],
)
def test_swapped_axes_give_true_places(saved, heights, y, x):
    columns = 200 + COLUMNS[: heights.shape[1]]
    dem = labelled(heights, (y[0], 100 - ROWS, y[1]), (x[0], columns, x[1]))
    sinks = gf.Drainage(saved(dem.T), z_unit="m").sinks
    assert_identical(north_up(sinks), gf.flood(heights).sinks)
    assert sinks[sinks.dims[1]].to_numpy().tolist() == columns.tolist()


def test_axes_that_run_west_and_south(tmp_path):
    place = {"crs": "EPSG:2053", "transform": Affine(-10, 0, 5000, 0, 10, 2_900_000)}
    assert_identical(
        gf.Drainage(save(tmp_path / "d.tif", HEIGHTS, **place)).sinks, gf.flood(HEIGHTS).sinks
    )


def test_a_single_time_step(saved):
    pit = labelled(PIT, ("y", 100 - ROWS), ("x", 200 + COLUMNS), units="m")
    assert volume(saved(pit.expand_dims(time=[0.0], level=[1.0]))) == 4


@pytest.mark.parametrize(
    "attrs", [{"positive": "down"}, {"standard_name": "sea_floor_depth_below_geoid"}]
)
def test_depths_are_negated(saved, attrs):
    dem = saved(labelled(-PIT, ("y", 100 - ROWS), ("x", 200 + COLUMNS), units="m", **attrs))
    with pytest.warns(gf.GeofloodWarning, match="depths, and so were negated"):
        assert volume(dem) == 4
    assert volume(dem, z_scale=-1) == 0


def test_a_crs_of_depths_is_not_passed_on(tmp_path, out):
    with pytest.warns(gf.GeofloodWarning, match="negated"):
        summary = gf.run(save(tmp_path / "d.tif", -PIT, crs="EPSG:32633+5715"), out)
    assert summary["stats"]["volume_m3"] == 400
    assert gf.open_dem(summary["outputs"]["filled"]).min() == 55.5


@pytest.mark.parametrize(
    ("unit", "factor"),
    [("decimetre", 10), ("mm", 1000), ("km", 0.001), ("0.01 m", 100), ("1e-3 m", 1000)],
)
def test_height_units(tmp_path, unit, factor):
    assert volume(save(tmp_path / "d.tif", PIT * factor, unit=unit)) == pytest.approx(400, 1e-5)


@pytest.mark.parametrize(
    ("unit", "advice"), [("0.5 m", "z_scale=0.5"), ("m*10", "z_unit="), ("m2", "z_unit=")]
)
def test_a_number_in_a_height_unit_is_not_dropped(saved, unit, advice):
    with pytest.warns(gf.GeofloodWarning, match=f"is unknown.*give {advice}"):
        assert volume(saved(in_unit("m", 1, units=unit)), crs=32633) == 400


def test_what_a_picture_lacks_can_be_given(tmp_path, out):
    bare = {"crs": None, "transform": None}
    picture = save(tmp_path / "d.png", (HEIGHTS * 100).astype("u2"), driver="PNG", **bare)
    runoff = save(tmp_path / "runoff.tif", HEIGHTS * 0 + 0.5, **bare)
    told = {"crs": "+proj=tmerc +ellps=WGS84", "cell_size": 2, "z_scale": 0.01, "runoff": runoff}
    summary = gf.run(picture, out, outputs="all", **told)
    assert summary["stats"]["volume_m3"] == 4 * volume(HEIGHTS, z_unit="m")
    assert summary["stats"]["runoff_cells"] == 15
    assert_identical(load(summary["outputs"]["sinks"]), gf.flood(HEIGHTS).sinks)
    assert gf.flood(HEIGHTS * 100, outputs="all", **told).filled.rio.resolution() == (2, -2)


@pytest.mark.parametrize(
    "options", [{"crs": "EPSG:0"}, {"crs": 5703}, {"cell_size": 0}, {"z_scale": 0}]
)
def test_wrong_words_on_reading(options):
    with pytest.raises(ValueError, match="must be"):
        gf.flood(BOWL, **options)


@pytest.mark.parametrize(
    ("crs", "other", "corner"),
    [
        ("EPSG:4326", CRS(4326).to_wkt("WKT1_ESRI"), (0.001, 0, 10, 0, -0.001, 60)),
        ("EPSG:3035", CRS(3035).to_wkt("WKT1_ESRI"), (10, 0, 4.3e6, 0, -10, 3.2e6)),
        ("EPSG:25832+7837", CRS(25832).to_wkt("WKT1_GDAL"), (10, 0, 5e5, 0, -10, 6e6)),
        ("EPSG:25832", CRS(32632).to_wkt("WKT1_ESRI"), (10, 0, 5e5, 0, -10, 6e6)),
    ],
    ids=["4326", "3035", "compound", "twin datums"],
)
def test_one_crs_in_two_spellings(tmp_path, out, crs, other, corner):
    dem = save(tmp_path / "d.tif", PIT, crs=crs, transform=corner)
    runoff = save(tmp_path / "r.asc", PIT * 0 + 2, driver="AAIGrid", crs=None, transform=corner)
    runoff.with_suffix(".prj").write_text(other)
    assert gf.run(dem, out, runoff=runoff, outputs="accumulation")["stats"]["runoff_cells"] == 60


def test_an_output_gains_no_crs_and_serves_as_runoff(tmp_path, out):
    path = tmp_path / "d.asc"
    path.write_text("ncols 2\nnrows 2\nxllcenter 500\nyllcenter 700\ncellsize 1\n1 2\n3 4\n")
    filled = gf.run(path, out, z_unit="m")["outputs"]["filled"]
    with rasterio.open(filled) as written:
        assert (written.crs, written.bounds.left) == (None, 499.5)
    summary = gf.run(path, tmp_path / "again", z_unit="m", runoff=filled, outputs="accumulation")
    assert summary["stats"]["runoff_cells"] == 10


@pytest.mark.parametrize(
    ("crs", "y", "factor"), [(3395, 8_362_699, "3.98"), (4087, 6_679_169, "(1.99|2.01)")]
)
def test_distorted_areas_are_warned_of(crs, y, factor):
    with pytest.warns(gf.GeofloodWarning, match=f"up to {factor} times as large"):
        volume(on_grid(PIT, crs=crs, corner=(0, y)))
    assert volume(on_grid(PIT, crs=crs, corner=(0, 0))) == 400


def test_tiles_stored_either_way_up_are_one_mosaic(tmp_path):
    west = save(tmp_path / "w.tif", HEIGHTS[::-1, :3], transform=(10, 0, 5e5, 0, 10, 6e6 - 50))
    east = save(tmp_path / "e.tif", HEIGHTS[:, :2:-1], transform=(-10, 0, 5e5 + 60, 0, -10, 6e6))
    for tiles in ([west, east], [east, west]):
        assert_identical(north_up(gf.open_dem(tiles, chunks=2)), HEIGHTS)


def test_tiles_meet_at_180(tmp_path):
    lake = np.pad(np.zeros((3, 10), "f4"), 1, constant_values=5)
    tiles = [
        save(tmp_path / f"{x}.tif", half, crs="EPSG:4326", transform=(0.01, 0, x, 0, -0.01, -16))
        for x, half in ((-180, lake[:, 6:]), (179.94, lake[:, :6]))
    ]
    assert_identical(gf.open_dem(tiles), lake)
    assert gf.Drainage(tiles).puddles.cells.tolist() == [30]
    assert gf.Drainage(tiles, drains="-179.975,-16.025").puddles.empty
    assert gf.open_dem(tiles, clip="179.98,-17,-179.98,-16").shape == (5, 4)


def test_different_vertical_datums_are_warned_of(tmp_path):
    tiles = [save(tmp_path / f"{n}.tif", PIT, crs=f"EPSG:25833+{n}") for n in (7837, 5941)]
    with pytest.warns(gf.GeofloodWarning, match="different vertical datums"):
        assert_identical(gf.open_dem(tiles), PIT)
