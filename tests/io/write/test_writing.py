"""GDAL reads back what the GeoTIFF writer stores."""

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose
from terrain import JACKSBORO, UTM, assert_identical, hills, in_chunks, listing, load, on_grid

import geoflood as gf
from geoflood.io.write import tiff


@pytest.mark.parametrize("compress", ["deflate", "zstd", "none"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "f4", "f8"])
@pytest.mark.parametrize("name", ["filled", "other"])
def test_types_and_compressions(tmp_path, compress, dtype, name):
    cells = (np.random.default_rng(0).random((257, 300)) * 100).astype(dtype)
    gf.write_raster(on_grid(cells).rename(name), tmp_path / "a.tif", compress=compress)
    assert_identical(load(tmp_path / "a.tif"), cells)


@pytest.mark.parametrize("limit", [tiff.CLASSIC_LIMIT, 1000])
def test_classic_tiff_and_bigtiff(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(tiff, "CLASSIC_LIMIT", limit)
    weights = gf.flow_weights(on_grid(hills((600, 10))), connectivity=8)
    gf.write_raster(weights, tmp_path / "a.tif")
    assert (tmp_path / "a.tif").read_bytes()[:3] == (b"II+" if limit == 1000 else b"II*")
    with rasterio.open(tmp_path / "a.tif") as dataset:
        assert_identical(dataset.read(), weights)
        assert (dataset.crs, dataset.transform) == (UTM["crs"], UTM["transform"])
        assert len(dataset.overviews(8)) == 2


@pytest.mark.parametrize("chunks", [-1, 256, 512, (300, 768), 100])
@pytest.mark.parametrize("name", ["depth", "accumulation"])
def test_overviews(tmp_path, chunks, name):
    cells = hills((531, 2049)).astype(float)
    cells[:7, :9] = np.nan
    gf.write_raster(in_chunks(cells, chunks).rename(name), tmp_path / "a.tif")
    power = 2 if name == "accumulation" else 1
    for level in range(4):
        cells = np.pad(cells, [(0, n % 2) for n in cells.shape], constant_values=np.nan)
        squares = np.ma.masked_invalid(cells.reshape(len(cells) // 2, 2, -1, 2) ** power)
        cells = (squares.mean(axis=(1, 3)) ** (1 / power)).filled(np.nan)
        with rasterio.open(tmp_path / "a.tif", overview_level=level) as overview:
            assert_allclose(overview.read(1), cells, rtol=1e-12)
            assert np.isnan(overview.nodata)


def test_threads_do_not_change_a_byte(tmp_path):
    for threads in (1, 3):
        gf.run(JACKSBORO, tmp_path / str(threads), chunks=256, threads=threads)
    assert listing(tmp_path / "1") == listing(tmp_path / "3")
