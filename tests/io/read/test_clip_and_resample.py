"""A part of a DEM, and rasters on other grids."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.warp import Resampling, reproject
from terrain import UTM, assert_identical, hills, load, on_grid, save

import geoflood as gf
from geoflood.io.read import warp
from geoflood.io.read.source import Source

HEIGHTS = hills((40, 50))
X, Y = np.meshgrid(5e5 + 5 + 10 * np.arange(50), 6e6 - 5 - 10 * np.arange(40))
BOX = 500_100, 5_999_700, 500_255, 5_999_949


@pytest.fixture
def dem(tmp_path):
    return save(tmp_path / "dem.tif", HEIGHTS)


def quarters(folder):
    return [
        save(
            folder / f"{y}_{x}.tif",
            HEIGHTS[y : y + 20, x : x + 25],
            transform=(10, 0, 5e5 + 10 * x, 0, -10, 6e6 - 10 * y),
        )
        for y in (0, 20)
        for x in (0, 25)
    ]


@pytest.mark.parametrize("seed", range(8))
def test_the_cells_whose_centres_are_inside_are_kept(dem, seed):
    rng = np.random.default_rng(seed)
    corners = rng.integers(-10, 110, (3, 4, 2)) * (5, -4) + (5e5, 6e6)
    first, second, hole = shapely.convex_hull(shapely.multipoints(corners))
    area = [first - hole, second - hole]
    inside = np.any([shapely.intersects_xy(each.buffer(1e-6), X, Y) for each in area], axis=0)
    rows, columns = (slice(at.min(), at.max() + 1) for at in np.nonzero(inside))
    for found in (
        gf.open_dem(dem, clip=area, chunks=int(rng.integers(3, 30))),
        gf.flood(on_grid(HEIGHTS), clip=area, outputs="ground").ground,
    ):
        assert_identical(found, np.where(inside, HEIGHTS, np.nan)[rows, columns])
        assert found.rio.transform() == UTM["transform"] * Affine.translation(
            columns.start, rows.start
        )


def test_a_box_on_the_command_line_and_a_file_in_another_crs(cli, dem, tmp_path, out):
    gpd.GeoSeries([shapely.box(*BOX).buffer(1)], crs=UTM["crs"]).to_crs(4326).to_file(
        tmp_path / "a.gpkg"
    )
    for clip in (",".join(map(str, BOX)), tmp_path / "a.gpkg"):
        cli("run", dem, "-o", out, "--clip", clip, "--outputs=ground", "--overwrite")
        assert_identical(load(out / "dem_ground.tif"), HEIGHTS[5:30, 10:26])


@pytest.mark.filterwarnings("ignore:.*no place on the DEM")
@pytest.mark.parametrize(
    ("clip", "sentence"),
    [
        (
            "1000,2000,3000,4000",
            "holds no cell's centre; the DEM spans 500000,5999600,500500,6000000",
        ),
        ("1,2,3", "must be a file of polygons, or a box W,S,E,N"),
        ("1,4,3,2", "must be a file of polygons, or a box W,S,E,N"),
        (shapely.Point(5e5, 6e6), "must be polygons"),
    ],
)
def test_a_clip_that_keeps_nothing(dem, clip, sentence):
    with pytest.raises(gf.GeofloodError, match=sentence):
        gf.open_dem(dem, clip=clip)


def test_what_is_cut_away_is_no_void(dem, out):
    ring = shapely.box(*BOX) - shapely.box(500_150, 5_999_800, 500_200, 5_999_850)
    stats = gf.run(dem, out, clip=ring, fill_voids=True, chunks=16)["stats"]
    assert (stats["filled_void_cells"], stats["nodata_cells"]) == (0, 25)
    assert gf.Drainage(dem, clip=ring).puddles.size  # which would warn of a void


@pytest.mark.parametrize("as_vrt", [False, True])
def test_only_the_tiles_that_are_needed_are_read(tmp_path, out, monkeypatch, as_vrt):
    tiles = quarters(tmp_path)
    if as_vrt:
        sources = "".join(
            f'''<SimpleSource><SourceFilename>{tile}</SourceFilename>
            <SrcRect xOff="0" yOff="0" xSize="25" ySize="20"/>
            <DstRect xOff="{25 * (n % 2)}" yOff="{20 * (n // 2)}" xSize="25" ySize="20"/>
            </SimpleSource>'''
            for n, tile in enumerate(tiles)
        )
        (tmp_path / "all.vrt").write_text(
            f"""<VRTDataset rasterXSize="50" rasterYSize="40"><SRS>EPSG:32633</SRS>
            <GeoTransform>5e5, 10, 0, 6e6, 0, -10</GeoTransform>
            <VRTRasterBand dataType="Float32" band="1">{sources}</VRTRasterBand></VRTDataset>"""
        )
    cells, read = [], Source.read
    monkeypatch.setattr(Source, "read", lambda *a: cells.append(read(*a)) or cells[-1])
    given = tmp_path / "all.vrt" if as_vrt else tiles
    summary = gf.run(
        given, out, mosaic="m", clip=(500_300, 5_999_650, 500_400, 5_999_750), outputs="ground"
    )
    assert_identical(load(out / "m_ground.tif"), HEIGHTS[25:35, 30:40])
    assert [each["path"] for each in summary["inputs"]][as_vrt:] == [str(tiles[3])]
    assert sum(part.size for part in cells) == 100


def test_a_further_raster_may_be_whole_or_clipped(dem, tmp_path, out):
    whole = save(tmp_path / "whole.tif", HEIGHTS)
    part = save(
        tmp_path / "part.tif", HEIGHTS[5:30, 10:26], transform=(10, 0, 500_100, 0, -10, 5_999_950)
    )
    for runoff in (whole, part, on_grid(HEIGHTS), on_grid(HEIGHTS)[::-1], HEIGHTS[5:30, 10:26]):
        land = gf.Drainage(dem, clip=BOX, runoff=runoff)
        assert (
            land.write(out, outputs="accumulation", overwrite=True)["stats"]["runoff_cells"]
            == HEIGHTS[5:30, 10:26].sum()
        )


def by_gdal(path, resampling):
    warped = np.full(HEIGHTS.shape, np.nan, np.float32)
    with rasterio.open(path) as source:
        onto = {"dst_crs": UTM["crs"], "dst_transform": UTM["transform"], "dst_nodata": np.nan}
        reproject(rasterio.band(source, 1), warped, resampling=resampling, **onto)
    return warped


def test_rain_on_another_grid_takes_the_nearest_cell(dem, tmp_path, out, monkeypatch):
    place = {"crs": "EPSG:4326", "transform": Affine(0.001, 0, 14.9987, 0, -0.001, 54.1493)}
    radar = save(tmp_path / "radar.tif", hills((8, 12), 1), **place)
    with pytest.raises(gf.GeofloodError, match=r"its size.*give resample=True"):
        gf.run(dem, out, rain=radar)
    expected = pytest.approx(by_gdal(radar, Resampling.nearest).sum() / 10, 1e-3)
    monkeypatch.setattr(warp, "MOST_AT_A_TIME", 50)
    options = {"rain": radar, "resample": True, "outputs": "rain_depth"}
    found = {
        round(gf.run(dem, out / str(n), chunks=n, **options)["stats"]["rain_radar_m3"], 9)
        for n in (17, 64)
    }
    land = gf.Drainage(dem, rain={"radar": gf.open_dem(radar)}, resample=True)
    _ = land.rain_depth
    assert [*found] == [round(land.stats["rain_radar_m3"], 9)] == [expected]


def test_a_raster_that_covers_little_or_nothing(dem, tmp_path):
    half = save(tmp_path / "half.tif", np.ones((4, 1), "f4"), transform=(250, 0, 5e5, 0, -100, 6e6))
    with pytest.warns(gf.GeofloodWarning, match=r"is nodata over 50% of the DEM"):
        gf.Drainage(dem, runoff=half, resample=True).accumulation  # noqa: B018
    far = save(tmp_path / "far.tif", HEIGHTS, crs="EPSG:32632")
    with pytest.raises(gf.GeofloodError, match="lies beside the DEM"):
        gf.Drainage(dem, runoff=far, resample=True)


def test_wider_tiles_are_warped_bilinearly_whatever_the_chunks(tmp_path):
    north = save(tmp_path / "north.tif", HEIGHTS[:20])
    coarse = hills((20, 20), 2)
    south = [
        save(
            tmp_path / f"{x}_{width}.tif",
            coarse[:, x : x + width],
            transform=(25, 0, 5e5 + 25 * x, 0, -10, 6e6 - 200),
        )
        for x, width in ((0, 20), (0, 10), (10, 10))
    ]
    with pytest.raises(gf.GeofloodError, match=r"its cell size.*resample=True"):
        gf.open_dem([north, south[0]])
    whole = gf.open_dem([north, south[0]], resample=True).load()
    assert_identical(whole[:20], HEIGHTS[:20])
    np.testing.assert_allclose(whole[20:], by_gdal(south[0], Resampling.bilinear)[20:], 1e-6)
    assert_identical(gf.open_dem([north, *south[1:]], resample=True, chunks=7), whole)
