"""A raster's cost follows its data, and its gaps change no result."""

import struct
from unittest.mock import Mock

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine
from numpy.testing import assert_allclose
from rasterio.windows import Window
from terrain import UTM, assert_identical, assert_same_rasters, hills, in_chunks, load, save

import geoflood as gf
from geoflood.chunks import overlap, sweep
from geoflood.chunks.layout import Layout
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import gathered
from geoflood.spec.outputs import OUTPUTS

FAR = 100_000


def archipelago(seed):
    """Islands in nodata, one of them a ring with another inside it."""
    rng = np.random.default_rng(seed)
    heights, land = hills((45, 50), seed), np.zeros((45, 50), bool)
    land[2:27, 3:29] = True
    land[5:24, 6:26] = False
    land[14:17, 15:18] = True
    land[2:5, 12] = seed % 2  # or else the ring is open
    for top, left in rng.integers((28, 0), (44, 49), (2, 2)):
        land[top : top + 7, left : left + 8] = True
    return np.where(land, heights, np.nan)[:: rng.choice([1, -1]), :: rng.choice([1, -1])]


def at(row, column):
    x, y = UTM["transform"] * (column + 0.5, row + 0.5)
    return shapely.Point(x, y)


CASES = [
    {},
    {"boundary": "wrap", "connectivity": 8},
    {"sea_level": 3, "outlets": "puddles"},
    {"fill_voids": True, "breach": "4cells", "connectivity": 8},
    {"closed": True, "outlets": "reaches", "min_depth": 2},
    {"sea_level": 2, "drains": [at(y, x) for y in range(3, 45, 6) for x in range(4, 50, 7)]},
    {"outlets": [at(y, x) for y in (3, 20, 41) for x in (4, 24, 45)], "snap": "3cells"},
    {"clip": at(22, 25).buffer(230), "walls": at(10, 10).buffer(150), "connectivity": 8},
    {"dry_voids": True},
]


@pytest.mark.filterwarnings("ignore::geoflood.GeofloodWarning")
@pytest.mark.parametrize("seed", range(len(CASES)))
def test_gaps_change_no_file_figure_or_warning(tmp_path, seed):
    dem = save(tmp_path / "d.tif", archipelago(seed))
    runoff = save(tmp_path / "runoff.tif", hills((45, 50)) / 10)
    options = {
        "outputs": [name for name in OUTPUTS if name != "preview"],
        "rain": 900,
        "stream_area": "4cells",
        "runoff": runoff,
        "sea": [at(9, 9), at(40, 2), at(3, 20)],
        "surge": 4,
        "earthworks": gpd.GeoDataFrame({"raise_to": [7], "slope": 30}, geometry=[at(14, 9)]),
        "assets": [at(4, 4).buffer(90), at(20, 20).buffer(150).boundary, at(9, 9), at(15, 16)],
    }
    options |= {"threads": 1, "overviews": False}
    whole, cut = (
        gf.run(dem, tmp_path / str(side), chunks=side, **options, **CASES[seed]) for side in (64, 4)
    )
    assert_same_rasters(cut, whole)
    assert cut["warnings"] == whole["warnings"]
    for table in ("puddles", "streams", "catchments", "ponds", "exposure", "earthworks"):
        one, other = (pyogrio.read_dataframe(s["outputs"][table], table) for s in (cut, whole))
        pd.testing.assert_frame_equal(one.to_wkb(), other.to_wkb())
    one, other = (
        pyogrio.read_dataframe(s["outputs"]["catchment_parameters"]) for s in (cut, whole)
    )
    pd.testing.assert_frame_equal(one.to_wkb(), other.to_wkb())


@pytest.fixture
def far_tiles(tmp_path):
    corners = [UTM["transform"] * Affine.translation(n, n) for n in (0, FAR)]
    return [
        save(tmp_path / f"{n}.tif", hills((40, 50), n), transform=corner, nodata=-9999)
        for n, corner in enumerate(corners)
    ]


def as_vrt(tiles, nodata="<NoDataValue>-9999</NoDataValue>", far=FAR):
    sources = "".join(
        f"<SimpleSource><SourceFilename>{tile}</SourceFilename>"
        '<SrcRect xOff="0" yOff="0" xSize="50" ySize="40"/>'
        f'<DstRect xOff="{n * far}" yOff="{n * far}" xSize="50" ySize="40"/></SimpleSource>'
        for n, tile in enumerate(tiles)
    )
    tiles[0].with_name("far.vrt").write_text(
        f'<VRTDataset rasterXSize="{far + 50}" rasterYSize="{far + 40}"><SRS>{UTM["crs"]}</SRS>'
        "<GeoTransform>500000, 10, 0, 6000000, 0, -10</GeoTransform>"
        f'<VRTRasterBand dataType="Float32" band="1">{nodata}{sources}</VRTRasterBand></VRTDataset>'
    )
    return tiles[0].with_name("far.vrt")


def as_sparse_tiff(tiles, nodata=-9999, far=FAR):
    path, size = tiles[0].with_name("far.tif"), {"width": far + 50, "height": far + 40, "count": 1}
    form = {"dtype": "float32", "nodata": nodata, "tiled": True, "sparse_ok": True}
    with rasterio.open(path, "w", **size, **form, **UTM) as dataset:
        for n, tile in enumerate(tiles):
            dataset.write(load(tile), 1, window=Window(n * far, n * far, 50, 40))
    return path


@pytest.mark.filterwarnings("ignore:.*areas and volumes here")
@pytest.mark.parametrize(
    ("packed", "outputs"), [(list, "all"), (as_vrt, "sinks"), (as_sparse_tiff, "sinks")]
)
def test_two_tiles_far_apart(far_tiles, out, monkeypatch, packed, outputs):
    tasks, run_tasks = [], sweep.run_tasks
    monkeypatch.setattr(sweep, "run_tasks", lambda *a: tasks.append(len(a[0])) or run_tasks(*a))
    summary = gf.run(packed(far_tiles), out, outputs=outputs, mosaic="far")
    assert max(tasks) <= 4
    assert summary["stats"]["valid_cells"] == 4000
    assert sum(file.stat().st_size for file in out.iterdir()) < 50e6
    for corner, tile in zip((0, FAR), far_tiles, strict=True):
        alone = gf.flood(gf.open_dem(tile), outputs=outputs)
        for name in {"filled", "sinks", "weights", "accumulation"} & {*alone}:
            with rasterio.open(summary["outputs"][name]) as dataset:
                found = dataset.read(window=Window(corner, corner, 50, 40))
                assert dataset.read(1, window=Window(5000, 5000, 9, 9), masked=True).mask.all()
                assert dataset.get_tag_item("BLOCK_OFFSET_20_20", "TIFF", 1) is None
            assert_allclose(found.squeeze(), alone[name], rtol=1e-6)


@pytest.mark.parametrize(("packed", "nodata"), [(as_vrt, ""), (as_sparse_tiff, None)])
def test_a_file_without_nodata_is_0_between_its_tiles(far_tiles, packed, nodata):
    heights = gf.open_dem(packed(far_tiles, nodata, far=1000), chunks=150)
    assert float(heights[500, 500]) == 0
    assert not heights.isnull().any()


def test_lost_offsets_are_not_taken_for_gaps(far_tiles, out):
    path = as_sparse_tiff(far_tiles, far=2000)
    content = bytearray(path.read_bytes())
    entry = content.index(struct.pack("<HHI", 324, 4, 8 * 9))
    content[entry + 8 : entry + 12] = struct.pack("<I", len(content) - 40)
    path.write_bytes(content)
    with pytest.raises(gf.GeofloodError, match="truncated or corrupt"):
        gf.run(path, out)


@pytest.mark.parametrize("boundary", ["edge", "wrap"])
def test_a_diagonal_river_is_not_planned_as_its_whole_box(boundary, monkeypatch):
    near = np.abs(np.subtract(*np.indices((240, 240)))) < 2
    heights = np.where(near, hills((240, 240)), np.nan)
    options = {"boundary": boundary, "connectivity": 8}
    filled, plan = gf.fill(in_chunks(heights, 4), connectivity=8), Mock(wraps=overlap._plan)
    monkeypatch.setattr(overlap, "_plan", plan)
    totals = gf.drop_total(filled, **options).data
    assert 60 < sum(call.args[0] * call.args[1] for call in plan.call_args_list) < 60**2 / 3
    assert_identical(gathered(totals), gf.drop_total(gf.fill(heights, connectivity=8), **options))


def test_a_chunk_with_no_data_is_not_stored(tmp_path, out, monkeypatch):
    heights, keys, put = np.full((90, 90), np.nan, np.float32), set(), ChunkStore.put
    heights[42:48, 42:48] = hills((6, 6))
    monkeypatch.setattr(ChunkStore, "put", lambda *a: keys.add(a[1]) or put(*a))
    gf.run(save(tmp_path / "d.tif", heights), out, chunks=10, outputs="accumulation")
    assert {key for key in keys if len(key) == 2} == {(0, 0), (4, 4)}


def test_what_a_caller_puts_into_the_gaps_counts(tmp_path):
    filled = gf.fill(in_chunks(archipelago(1).astype(np.float32), 4))
    assert Layout.of(filled.data).gaps.sum() > 30
    assert_identical(gf.fill(filled.fillna(3)), gf.fill(filled.fillna(3).to_numpy()))
    sinks = gf.find_sinks(filled)
    sinks.attrs["_FillValue"] = np.uint8(7)
    gf.write_raster(sinks, tmp_path / "sinks.tif")
    assert_identical(load(tmp_path / "sinks.tif"), sinks)
    assert_identical(gf.fill(sinks), gf.fill(sinks.compute()))
