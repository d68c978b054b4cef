"""Arrays in and out, as NumPy, xarray and rioxarray users expect them."""

from importlib.resources import files

import dask
import dask.array as da
import matplotlib.figure
import numpy as np
import pytest
import rasterio
import rioxarray
import xarray as xr
from affine import Affine
from terrain import (
    BOWL,
    JACKSBORO,
    UTM,
    assert_identical,
    grid,
    hills,
    in_chunks,
    load,
    on_grid,
    save,
)

import geoflood as gf
import geoflood.accessor


def test_open_dem():
    dem = gf.open_dem(JACKSBORO, chunks=(200, 300))
    assert (dem.chunks, dem.dtype, dem.units) == (((200, 144), (300, 103)), np.float32, "m")
    assert dem.rio.crs == "EPSG:4326"
    assert dem.rio.transform() == Affine(1 / 1200, 0, -84.41375, 0, -1 / 1200, 36.44625)
    assert (dem.min(), dem.max()) == (236, 1076)


def test_results_are_lazy_if_the_input_was():
    assert isinstance(gf.fill(in_chunks(BOWL, 2)).data, da.Array)
    assert isinstance(gf.fill(BOWL.tolist()).data, np.ndarray)


def test_routing_computes_nothing_until_asked():
    def refuse(*_, **__):
        raise AssertionError("computed")

    with dask.config.set(scheduler=refuse):
        dem = gf.open_dem(JACKSBORO, chunks=100)
        weights, totals = gf.flow_weights(dem, water=dem), gf.drop_total(dem, water=1)
    assert (weights.shape, totals.shape) == ((4, 344, 403), (344, 403))
    assert weights.direction.values.tolist() == ["N", "E", "S", "W"]


def test_masked_read_only_and_strided_arrays():
    heights = hills((12, 24))
    heights.flags.writeable = False
    masked = np.ma.masked_equal(heights.astype("i2"), 4)[:, ::2]
    expected = gf.flood(np.where(heights == 4, np.nan, heights)[:, ::2].copy())
    assert gf.flood(masked).equals(expected)
    assert gf.flood(da.from_array(masked, 5, asarray=False)).equals(expected)


@pytest.mark.parametrize(
    "how", [{}, {"masked": True}, {"mask_and_scale": True}, {"chunks": {"x": 7, "y": 9}}], ids=str
)
def test_arrays_from_rioxarray(tmp_path, how):
    path = save(tmp_path / "d.tif", hills((20, 30)).astype("i2"), nodata=4, scale=(0.5, 100))
    expected = gf.flood(gf.open_dem(path), outputs="all")
    with rioxarray.open_rasterio(path, **how) as dem:
        flooded = dem.geoflood.flood(outputs="all")
        for name, result in flooded.items():
            result.rio.to_raster(tmp_path / f"{name}.tif")
            with rasterio.open(tmp_path / f"{name}.tif") as written:
                assert (written.crs, written.transform) == (UTM["crs"], UTM["transform"])
                nodata = {"sinks": 255, "stream_order": 255, "catchment_ids": -1}.get(name, np.nan)
                np.testing.assert_equal(written.nodata, nodata)
            np.testing.assert_allclose(load(tmp_path / f"{name}.tif"), expected[name], rtol=1e-6)


def test_results_plot():
    flooded = gf.flood(gf.open_dem(JACKSBORO))
    for result in (flooded.depth, flooded.weights.sel(direction="N")):
        mesh = result.plot(ax=matplotlib.figure.Figure().subplots())
        assert result.long_name in mesh.colorbar.ax.get_ylabel()


def test_strides_and_windows_change_the_grid(hill, tmp_path):
    dem = gf.open_dem(hill)[3:, ::2]
    assert_identical(gf.flow_weights(dem), gf.flow_weights(on_grid(dem.values, dx=20)))
    gf.write_raster(gf.fill(dem), tmp_path / "part.tif")
    with rasterio.open(tmp_path / "part.tif") as written:
        assert written.transform == Affine(20, 0, 499_995, 0, -10, 5_999_970)


@pytest.mark.filterwarnings("ignore:.*rotated")
@pytest.mark.parametrize("opener", [gf.open_dem, lambda path: rioxarray.open_rasterio(path)[0]])
def test_a_window_of_a_rotated_grid(tmp_path, opener):
    dem = opener(save(tmp_path / "d.tif", hills((9, 9)), transform=(8, 6, 5e5, 6, -8, 6e6)))
    gf.write_raster(gf.fill(dem[2:, 1:]), tmp_path / "part.tif")
    with rasterio.open(tmp_path / "part.tif") as written:
        assert written.transform == Affine(8, 6, 500_020, 6, -8, 5_999_990)


def test_x_may_come_first():
    dem = on_grid(hills((6, 7)))
    assert gf.flow_weights(dem.T).equals(gf.flow_weights(dem))


def test_arithmetic_keeps_the_place(hill, tmp_path):
    dem = gf.open_dem(hill)
    gf.write_raster(gf.fill(dem) - dem > 0, tmp_path / "wet.tif")
    with rasterio.open(tmp_path / "wet.tif") as written:
        assert (written.crs, written.transform) == (UTM["crs"], UTM["transform"])
        assert_identical(written.read(1), (gf.flood(dem).depth > 0).astype("u1"))


def test_write_raster_keeps_an_existing_file(tmp_path):
    gf.write_raster(BOWL, tmp_path / "new" / "a.tif")
    with pytest.raises(gf.GeofloodError, match="overwrite=True"):
        gf.write_raster(BOWL + 1, tmp_path / "new" / "a.tif")
    assert_identical(load(tmp_path / "new" / "a.tif"), BOWL)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gf.fill([1, 2, 3]), "2-D"),
        (lambda: gf.fill(np.zeros((0, 3))), "at least one cell"),
        (lambda: gf.fill([[1, 2], [3]]), "rectangular"),
        (lambda: gf.fill("dem.tif"), "open_dem"),
        (lambda: gf.fill(BOWL * 1j), "real numbers"),
        (lambda: gf.fill(BOWL, connectivity=6), "4 or 8"),
        (lambda: gf.fill(BOWL, sea_level=1e39), "does not fit"),
        (lambda: gf.fill(xr.DataArray(BOWL, {"y": [0, 1, 5], "x": [0, 1, 2]})), "evenly spaced"),
        (lambda: gf.drop_total(BOWL, boundary="mirror"), "edge, wrap, cylinder or torus"),
        (lambda: gf.drop_total(BOWL, water=np.zeros((2, 2))), "`water` is not on the grid"),
        (lambda: gf.flow_weights(BOWL, sinks=BOWL * 0 + 2), "no direction with 4"),
        (lambda: gf.flood(BOWL, outputs=["puddles"]), "output must be"),
        (lambda: gf.open_dem([]), "empty"),
        (lambda: gf.run(BOWL, "out"), "must be a path"),
        (lambda: gf.write_raster(BOWL, "a.tif", compress="lzw"), "deflate, zstd or none"),
    ],
)
def test_wrong_arguments(call, cause):
    with pytest.raises(gf.GeofloodError, match=cause):
        call()


def test_the_accessor_has_the_array_functions():
    dem = on_grid(BOWL)
    assert dem.geoflood.fill(sea_level=7).equals(gf.fill(dem, sea_level=7))
    methods = {name for name in dir(dem.geoflood) if not name.startswith("_")}
    assert methods == {name for name in gf.__all__ if name.islower()} - {
        "open_dem",
        "run",
        "compare",
    }
    assert geoflood.accessor.__all__ == []


def test_forgotten_sinks_get_a_warning():
    filled = gf.fill(BOWL)
    with pytest.warns(gf.GeofloodWarning, match="sinks="):
        rivers = gf.accumulate(gf.flow_weights(filled))
    assert_identical(rivers, gf.flood(BOWL, outputs="accumulation", route_flats=False).accumulation)


def test_no_warning_of_sinks_where_no_river_stops():
    slope = grid("4 4 4 4 4 / 3 3 3 3 3 / 2 2 2 2 2 / 1 1 . 1 1 / 0 0 0 0 0")
    slope[2, 2] = 1.5  # an outlet beside the void
    assert gf.accumulate(gf.flow_weights(gf.fill(slope)))[2, 2] > 2
    assert gf.accumulate(gf.flow_weights(BOWL))[1, 1] == 5  # a pit that was not filled


@pytest.mark.parametrize("step", [gf.find_puddles, gf.find_sinks, gf.flow_weights, gf.drop_total])
def test_a_forgotten_connectivity_gets_a_warning(hill, out, step):
    dem = gf.open_dem(hill)
    filled = gf.fill(dem, connectivity=8)
    more = {"dem": dem} if step in (gf.find_puddles, gf.find_sinks) else {}
    with pytest.warns(gf.GeofloodWarning, match="connectivity=8"):
        assert step(filled, **more).equals(step(filled.drop_attrs(deep=False), **more))
    with (
        rioxarray.open_rasterio(gf.run(hill, out, connectivity=8)["outputs"]["filled"]) as stored,
        pytest.warns(gf.GeofloodWarning, match="connectivity=8"),
    ):
        step(stored, **more)


def test_the_package_is_typed():
    assert files("geoflood").joinpath("py.typed").is_file()


def test_a_coordinate_named_like_an_output():
    assert gf.flood(on_grid(BOWL).assign_coords(depth=3.0)).depth.sum() == 4


def test_unknown_chunk_sizes():
    cells = da.from_array(BOWL, 2)
    assert gf.fill(cells[cells[:, 0] > 0]).min() == 5


def test_a_tiff_under_another_ending_is_warned_of(tmp_path):
    with pytest.warns(gf.GeofloodWarning, match="a.png is written as a GeoTIFF"):
        gf.write_raster(BOWL, tmp_path / "a.png")


def test_results_share_no_labels():
    gf.flow_weights([[1, 3, 2]]).direction.attrs["note"] = "mine"
    labels = gf.flow_weights([[1, 3, 2]]).direction
    assert (labels.attrs, labels.dtype.kind, labels.values.tolist()) == ({}, "U", list("NESW"))


def test_results_share_no_georeferencing():
    first = gf.fill(on_grid(BOWL))
    expected = dict(first.spatial_ref.attrs), dict(first.encoding)
    first.spatial_ref.attrs["GeoTransform"], first.encoding["grid_mapping"] = "0 1 0 0 0 1", "mine"
    second = gf.fill(on_grid(BOWL))
    assert (second.spatial_ref.attrs, second.encoding) == expected
