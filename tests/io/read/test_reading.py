"""The same terrain gives the same heights, however it was saved."""

import gzip
import os
import sys
import zipfile
from pathlib import Path

import numpy as np
import psutil
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from terrain import BOWL, UTM, assert_identical, file_name, hills, listing, load, save

import geoflood as gf
from geoflood.io.read.source import Source
from geoflood.spec.filenames import all_files
from geoflood.spec.options import Model
from geoflood.spec.outputs import OUTPUTS

HEIGHTS = hills((70, 90))
HOLES = hills((70, 90), 1) == 1
WITH_HOLES = np.where(HOLES, np.nan, HEIGHTS)
TILED = {"tiled": True, "blockxsize": 32, "blockysize": 32}
ASCII = "ncols 3\nnrows 2\nxllcorner 10.5\nyllcorner 20\ncellsize 0.5\nNODATA_value -9\n"


def converted(path, array, driver, **options):
    """Through a GeoTIFF, for drivers that can only copy."""
    rasterio.shutil.copy(save(path.with_name("original.tif"), array), path, driver, **options)
    return path


def zipped(path, *members, how=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", how) as archive:
        for member in members:
            archive.write(member, f"folder/{member.name}")
    return path


@pytest.mark.parametrize(
    "profile",
    [
        {"blockysize": 1},
        {"blockysize": 70, "compress": "deflate"},
        {"blockysize": 3, "compress": "lzw", "predictor": 2},
        TILED,
        TILED | {"compress": "deflate", "predictor": 3, "bigtiff": "yes"},
        TILED | {"compress": "zstd", "endianness": "big"},
        TILED | {"compress": "lerc"},
        {"driver": "COG"},
        {"driver": "HFA"},
        {"driver": "ENVI"},
    ],
    ids=str,
)
@pytest.mark.parametrize("chunks", [25, 32, None])
def test_layouts(tmp_path, profile, chunks):
    path = save(tmp_path / "dem.img", WITH_HOLES, **profile)
    assert_identical(gf.open_dem(path, chunks=chunks), WITH_HOLES)


def test_each_strip_is_read_once(tmp_path, out, monkeypatch):
    reads, read = np.zeros(HEIGHTS.shape, int), Source.read

    def counted(self, rows, columns):
        reads[rows] += 1
        return read(self, rows, columns)

    monkeypatch.setattr(Source, "read", counted)
    path = save(tmp_path / "dem.tif", HEIGHTS, blockysize=2, compress="deflate")
    dem = gf.open_dem(path, chunks=20)
    assert not reads.any()
    gf.write_raster(gf.flow_weights(dem), tmp_path / "weights.tif")
    assert_array_equal(reads, 1)
    gf.run(path, out, chunks=20)
    assert_array_equal(reads, 2)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"])
def test_types_and_their_nodata(tmp_path, dtype):
    path = save(tmp_path / "dem.tif", np.where(HOLES, 99, HEIGHTS).astype(dtype), nodata=99)
    narrow = dtype in ("u1", "i1", "u2", "i2", "f4")
    assert_identical(gf.open_dem(path), WITH_HOLES.astype("f4" if narrow else "f8"))


@pytest.mark.parametrize(
    ("stored", "declared"),
    [
        (np.nan, None),
        (np.nan, -9999),
        (np.inf, None),
        (-np.inf, np.nan),
        (-9999.9, -9999.9),
        (np.finfo("f4").min, -3.40282e38),
        (np.finfo("f4").min, -3.4e38),
        (np.finfo("f4").max, 3.4028e38),
    ],
)
def test_float_nodata(tmp_path, stored, declared):
    path = save(tmp_path / "dem.tif", np.where(HOLES, np.float32(stored), HEIGHTS), nodata=declared)
    assert_identical(gf.open_dem(path), WITH_HOLES)


def test_a_mask_and_a_nodata_value_both_count(tmp_path):
    path = save(tmp_path / "dem.tif", HEIGHTS, mask=~HOLES, nodata=2)
    expected = np.where(np.isin(HEIGHTS, (2, 3)), np.nan, WITH_HOLES)
    assert_identical(gf.open_dem(path, nodata=3), expected)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_an_alpha_band(tmp_path, dtype):
    path = save(tmp_path / "dem.tif", np.stack([HEIGHTS, ~HOLES * 255]).astype(dtype), alpha="yes")
    assert_identical(gf.open_dem(path), WITH_HOLES)


def test_scale_and_offset(tmp_path, out):
    path = save(tmp_path / "dem.tif", (BOWL * 10).astype("i2"), scale=(0.1, 100))
    files = gf.run(path, out)["outputs"]
    assert (load(files["filled"])[1, 1], load(files["depth"])[1, 1]) == (105, 4)


@pytest.mark.filterwarnings("ignore:.*(rotated|no CRS)")
@pytest.mark.parametrize(
    "place",
    [
        {"transform": Affine(10, 0, 5e5, 0, 10, 6e6)},
        {"transform": Affine(8, 6, 5e5, 6, -8, 6e6)},
        {"transform": Affine(10, 0, 5e5, 0, -25, 6e6)},
        {"transform": Affine(1 / 1200, 0, -84.41375, 0, -1 / 1200, 36.44625), "crs": "EPSG:4326"},
        {"tags": {"AREA_OR_POINT": "Point"}},
        {"crs": None},
        {"crs": None, "transform": None},
        {
            "crs": "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +R=6371229",
            "transform": (0.1, 0, 0, 0, -0.1, 9),
        },
    ],
    ids=["south-up", "rotated", "oblong", "degrees", "point", "no CRS", "bare", "CRS in a sidecar"],
)
def test_outputs_are_on_exactly_the_inputs_grid(tmp_path, out, place):
    def grid_of(path):
        with rasterio.open(path) as d:
            return d.shape, d.transform, d.crs, d.tags().get("AREA_OR_POINT", "Area")

    path = save(tmp_path / "dem.tif", HEIGHTS, **place)
    files = gf.run(path, out, outputs="all")["outputs"]
    gf.write_raster(gf.flood(gf.open_dem(path)).weights, tmp_path / "weights.tif")
    for written in (*files.values(), str(tmp_path / "weights.tif")):
        assert not written.endswith(".tif") or grid_of(written) == grid_of(path)
    assert_identical(load(tmp_path / "weights.tif"), load(files["weights"]))


def test_south_up_gives_the_same_values_under_the_same_names(tmp_path, out):
    north = gf.run(save(tmp_path / "north.tif", HEIGHTS), out)["outputs"]
    flipped = save(tmp_path / "south.tif", HEIGHTS[::-1], transform=(10, 0, 5e5, 0, 10, 6e6 - 700))
    for name, path in gf.run(flipped, out)["outputs"].items():
        assert_identical(load(path)[..., ::-1, :], load(north[name]))


def test_without_georeferencing_row_0_is_north(tmp_path):
    dem = gf.open_dem(save(tmp_path / "dem.tif", HEIGHTS, crs=None, transform=None))
    assert_identical(gf.flow_weights(dem), gf.flow_weights(HEIGHTS))
    assert_identical(gf.flow_weights(dem[5:, 5:]), gf.flow_weights(HEIGHTS[5:, 5:]))


@pytest.mark.parametrize(
    "crs",
    [
        'LOCAL_CS["site grid",UNIT["metre",1]]',
        'LOCAL_CS["unnamed"]',
        "+proj=utm +zone=33 +ellps=bessel +towgs84=598,73,418,0.2,0.04,-2.4,6.7",
        "EPSG:25833+7837",
        "EPSG:31468",
    ],
)
@pytest.mark.filterwarnings("ignore:.*In the CRS DHDN")
def test_unusual_crss(tmp_path, out, crs):
    summary = gf.run(save(tmp_path / "d.tif", BOWL, crs=crs), out, outputs="all")
    assert summary["stats"]["volume_m3"] == 400


def test_a_world_file(tmp_path):
    path = save(tmp_path / "dem.tif", HEIGHTS, crs=None, transform=None)
    path.with_suffix(".tfw").write_text("2\n0\n0\n-2\n101\n199\n")
    assert gf.open_dem(path).rio.transform() == Affine(2, 0, 100, 0, -2, 200)


def test_a_rotated_grid_is_warned_of(tmp_path):
    with pytest.warns(gf.GeofloodWarning, match="rotated"):
        gf.drop_total(gf.open_dem(save(tmp_path / "d.tif", BOWL, transform=(8, 6, 0, 6, -8, 0))))


@pytest.mark.parametrize(
    ("name", "driver"),
    [("d.vrt", "VRT"), ("d.asc", "AAIGrid"), ("d.nc", "netCDF"), ("d.bil", "EHdr")],
)
def test_other_formats(tmp_path, name, driver):
    dem = gf.open_dem(converted(tmp_path / name, HEIGHTS, driver), chunks=32)
    assert_array_equal(dem, HEIGHTS)
    assert dem.rio.transform() == UTM["transform"]


@pytest.mark.parametrize(
    "spell",
    [str, str.upper, lambda t: t.replace("\n", "\r\n"), lambda t: t.replace(".", ",")],
    ids=["plain", "upper case", "CRLF", "decimal commas"],
)
def test_ascii_grids(tmp_path, spell):
    path = tmp_path / "dem.asc"
    path.write_bytes(spell(ASCII + "1 2.5 -9\n4 5 6.25\n").encode())
    dem = gf.open_dem(path)
    assert_array_equal(dem, [[1, 2.5, np.nan], [4, 5, 6.25]])
    assert dem.rio.transform() == Affine(0.5, 0, 10.5, 0, -0.5, 21)


def test_srtm_tiles_plain_zipped_and_gzipped(tmp_path):
    heights = hills((1201, 1201))
    heights[5, 5] = -32768
    tile = tmp_path / "N41E001.hgt"
    heights.astype(">i2").tofile(tile)
    (tmp_path / "N41E001.hgt.gz").write_bytes(gzip.compress(tile.read_bytes(), 1))
    heights[5, 5] = np.nan
    for path in (tile, zipped(tmp_path / "N41E001.hgt.zip", tile), tmp_path / "N41E001.hgt.gz"):
        assert_identical(gf.open_dem(path), heights)


def test_a_zip_with_one_dem_among_other_files(tmp_path, hill, out):
    notes = tmp_path / "readme.txt"
    notes.write_text("heights")
    summary = gf.run(zipped(tmp_path / "a b.v2.ZIP", notes, hill), out, outputs="filled")
    assert_identical(load(out / "a b_filled.tif"), gf.fill(load(hill)))
    assert summary["status"] == "ok"


@pytest.mark.parametrize(
    "name",
    [
        "a b.tif",
        "Höhe é.tif",
        "R&D 100%.tif",
        "%20[1](2){3}.tif",
        "a.b.c.TIF",
        "-dem.tif",
        file_name("a!b#c;d?.tif"),
    ],
)
def test_awkward_names(cli, hill, monkeypatch, name):
    monkeypatch.chdir(hill.parent)
    hill.rename(name)
    assert cli("run", "-o", "out [&] é!", "--outputs", "all", "--", name).exit_code == 0
    assert_identical(load(f"out [&] é!/{name[:-4]}_filled.tif"), gf.fill(hills((20, 30))))
    assert {path.name for path in hill.parent.iterdir()} == {name, "out [&] é!"}
    links = {path.name for path in Path("out [&] é!").iterdir() if path.is_symlink()}
    assert len(links) == 4 * ("%20" in name) or sys.platform == "win32"  # one to each GeoPackage
    assert set(listing("out [&] é!")) - links == set(
        all_files(
            name[:-4],
            OUTPUTS.keys() - {"ground", "earthworks", "ponds", "sea_to_wet", "exposure"},
            Model(),
        )
    )


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_utf8_gets_a_sentence(cli, hill, out):
    result = cli("run", hill.rename(hill.with_name(os.fsdecode(b"h\xf6he.tif"))), "-o", out)
    assert result.exit_code == 1
    assert "is not UTF-8; rename" in result.stderr


def test_several_bands_need_a_choice(tmp_path):
    path = save(tmp_path / "dem.tif", np.stack([HEIGHTS, HEIGHTS + 1]))
    with pytest.raises(gf.GeofloodError, match=r"several bands.*band= from 1, 2"):
        gf.open_dem(path)
    with pytest.raises(gf.GeofloodError, match="no band 3"):
        gf.open_dem(path, band=3)
    assert_identical(gf.open_dem(path, band=2), HEIGHTS + 1)


def test_subdatasets_need_a_choice(tmp_path):
    path = converted(tmp_path / "dem.nc", np.stack([HEIGHTS, HEIGHTS + 1]), "netCDF")
    with pytest.raises(gf.GeofloodError, match=r"band= from 1 \(Band1\), 2 \(Band2\)"):
        gf.open_dem(path)
    assert_identical(gf.open_dem(path, band=2), HEIGHTS + 1)


def test_a_zip_with_two_dems_needs_a_choice(tmp_path, hill):
    path = zipped(tmp_path / "two.zip", hill, save(tmp_path / "other.tif", HEIGHTS))
    with pytest.raises(gf.GeofloodError, match=r"band= from 1 .*hill.tif.*other.tif"):
        gf.open_dem(path)
    assert_identical(gf.open_dem(path, band=2), HEIGHTS)


def test_pictures_and_complex_numbers_are_refused(tmp_path):
    rgb = save(
        tmp_path / "rgb.tif", np.stack([HEIGHTS, HEIGHTS, HOLES]).astype("u1"), photometric="rgb"
    )
    paletted = save(tmp_path / "paletted.tif", HEIGHTS.astype("u1"), photometric="palette")
    with rasterio.open(paletted, "r+") as dataset:
        dataset.write_colormap(1, {1: (255, 0, 0)})
    for path in (rgb, paletted):
        with pytest.raises(gf.GeofloodError, match="picture, not heights"):
            gf.open_dem(path)
    with pytest.raises(gf.GeofloodError, match="complex"):
        gf.open_dem(save(tmp_path / "complex.tif", HEIGHTS.astype("c8")))


@pytest.mark.parametrize(
    ("value", "said"), [(-9999, "-9999"), (-32768, "-32768"), (np.finfo("f4").min, "-3.4e38")]
)
def test_undeclared_nodata_is_warned_of(cli, tmp_path, out, value, said):
    heights = HEIGHTS.copy()
    heights[:2] = value
    path = save(tmp_path / "dem.tif", heights)
    assert f"give --nodata {said} " in cli("run", path, "-o", out).stderr
    assert cli("run", path, "-o", out, "--overwrite", "--quiet", "--nodata", said).stderr == ""
    assert np.isnan(load(out / "dem_filled.tif")[:2]).all()


def test_only_inner_voids_are_warned_of(tmp_path, out):
    heights = HEIGHTS.copy()
    heights[:40, 31] = np.nan
    assert gf.run(save(tmp_path / "a.tif", heights), out, chunks=16)["warnings"] == []
    heights[47:50, 47:50] = heights[60, 5] = np.nan
    with pytest.warns(gf.GeofloodWarning, match="2 inner voids.*fill_voids=True"):
        gf.run(save(tmp_path / "b.tif", heights), out, chunks=16)


def test_all_nodata(tmp_path, out):
    path = save(tmp_path / "sea.tif", np.zeros((300, 300), "i2"), nodata=0)
    with pytest.warns(gf.GeofloodWarning, match="Every cell is nodata"):
        summary = gf.run(path, out, outputs="all")
    assert (summary["status"], summary["stats"]["max_depth_m"]) == ("ok", None)
    assert (load(summary["outputs"]["sinks"]) == 255).all()
    for name in ("filled", "depth", "drop_total", "weights", "accumulation"):
        assert np.isnan(load(summary["outputs"][name])).all()


@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("d.tif", "GTiff", {}),
        ("d.tif", "GTiff", {"compress": "deflate", "tiled": True}),
        ("d.tif", "COG", {}),
        ("d.asc", "AAIGrid", {}),
        ("d.nc", "netCDF", {}),
        ("d.nc", "netCDF", {"format": "NC4"}),
        ("d.bil", "EHdr", {}),
        ("d.dat", "ENVI", {}),
        ("d.img", "HFA", {}),
    ],
)
@pytest.mark.parametrize("kept", [0.6, 0.995])
def test_truncated_files_fail(tmp_path, out, name, driver, options, kept):
    path = converted(tmp_path / name, hills((256, 256)), driver, **options)
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(gf.GeofloodError, match=f"{name} is (truncated|not a raster)"):
        gf.run(path, out)
    assert not list(out.glob("*"))


def test_a_geotiff_that_lost_only_its_last_tags_fails(tmp_path):
    path = save(tmp_path / "d.tif", HEIGHTS)
    with rasterio.open(path, "r+") as dataset:
        dataset.nodata = -9999  # moves the tags to the end
    os.truncate(path, path.stat().st_size - 20)
    with pytest.raises(gf.GeofloodError, match="truncated"):
        gf.open_dem(path)


@pytest.mark.parametrize("pack", [False, True])
def test_a_flipped_bit_fails_where_the_format_has_a_checksum(tmp_path, pack):
    path = save(tmp_path / "d.tif", hills((256, 256)), compress=None if pack else "deflate")
    path = zipped(tmp_path / "d.zip", path, how=zipfile.ZIP_STORED) if pack else path
    whole = path.read_bytes()
    places, refusals = range(len(whole) // 10, len(whole) * 9 // 10, len(whole) // 25), []
    for place in places:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])
        try:
            # Deflate can say the same in two ways, so a flip may change no cell.
            assert_identical(gf.open_dem(path), hills((256, 256)))
        except gf.GeofloodError as error:
            refusals.append(str(error))
    assert len(refusals) >= len(places) - 2 * (not pack)
    assert all("truncated or corrupt" in refusal for refusal in refusals)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("1 2 3\n4 NA 6\n", "'NA' is not a number"), ("1 2 3 0\n4 5 6 0\n", "8 values")],
)
def test_damaged_ascii_grids_fail(tmp_path, rows, cause):
    (tmp_path / "d.asc").write_text(ASCII + rows)
    with pytest.raises(gf.GeofloodError, match=cause):
        gf.open_dem(tmp_path / "d.asc")


def test_a_vrt_whose_source_is_gone_fails(tmp_path, out):
    path = converted(tmp_path / "d.vrt", HEIGHTS, "VRT")
    (tmp_path / "original.tif").unlink()
    with pytest.raises(gf.GeofloodError, match=r"d\.vrt needs .*original\.tif.*restore that"):
        gf.run(path, out)


def test_damage_behind_a_vrt_fails(tmp_path):
    (tmp_path / "d.asc").write_text(ASCII + "1 2 3\n4 NA 6\n")
    rasterio.shutil.copy(tmp_path / "d.asc", tmp_path / "d.vrt", "VRT")
    with pytest.raises(gf.GeofloodError, match=r"d\.asc: 'NA' is not a number"):
        gf.open_dem(tmp_path / "d.vrt")


@pytest.mark.skipif(sys.platform != "linux", reason="counts this process's open files")
def test_a_mosaic_keeps_few_files_open(tmp_path):
    places = [(slice(0, 70), slice(column, column + 1)) for column in range(90)]
    tiles = [tile(tmp_path, f"{n}.img", HEIGHTS, *at, driver="HFA") for n, at in enumerate(places)]
    before = psutil.Process().num_fds()
    dem = gf.open_dem(tiles)
    assert_identical(dem, HEIGHTS)
    assert psutil.Process().num_fds() <= before + 32


def test_a_rewritten_file_gets_new_task_keys(tmp_path):
    path = save(tmp_path / "d.tif", HEIGHTS)
    names = {gf.open_dem(path).data.name, gf.open_dem(path, nodata=1).data.name}
    os.utime(path, ns=(1, 1))
    assert len(names | {gf.open_dem(path).data.name}) == 3


def tile(folder, name, heights, rows, columns, **profile):
    corner = Affine(10, 0, 5e5 + 10 * columns.start, 0, -10, 6e6 - 10 * rows.start)
    return save(folder / name, heights[rows, columns], **{"transform": corner} | profile)


def test_a_mosaic_is_one_surface(tmp_path, out):
    tiles = [
        tile(tmp_path, "se.tif", HEIGHTS.astype("i2"), slice(30, 70), slice(41, 90), **TILED),
        tile(tmp_path, "n.tif", HEIGHTS, slice(0, 31), slice(0, 90)),
        tile(tmp_path, "sw.tif", HEIGHTS, slice(31, 60), slice(0, 41)),
    ]
    whole = HEIGHTS.copy()
    whole[60:, :41] = np.nan
    expected = gf.run(save(tmp_path / "whole.tif", whole), out, outputs="all")
    found = gf.run(tiles, out, outputs="all", mosaic="my valley", chunks=25)
    assert (found["input"], len(found["inputs"])) == ("my valley", 3)
    assert_allclose(
        load(out / "my valley_accumulation.tif"), load(out / "whole_accumulation.tif"), 1e-6
    )
    assert (out / "my valley_puddles.csv").read_text() == (out / "whole_puddles.csv").read_text()
    assert found["stats"] == pytest.approx(expected["stats"])


def test_the_first_tile_with_data_wins(tmp_path):
    everywhere = slice(0, 70), slice(0, 90)
    first = tile(tmp_path, "z.tif", WITH_HOLES, *everywhere)
    second = tile(tmp_path, "a.tif", HEIGHTS + 10, *everywhere)
    assert_identical(gf.open_dem([first, second]), np.where(HOLES, HEIGHTS + 10, HEIGHTS))


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        ({"crs": "EPSG:32632"}, "CRS"),
        ({"transform": (5, 0, 5e5, 0, -5, 6e6)}, "cell size"),
        ({"transform": (10, 0, 5e5 + 3, 0, -10, 6e6)}, "alignment"),
        ({"unit": "ft"}, "height unit"),
    ],
)
def test_a_tile_that_does_not_fit_is_refused_by_name(tmp_path, profile, cause):
    tiles = [
        save(tmp_path / "a.tif", HEIGHTS, unit="m"),
        save(tmp_path / "b.tif", HEIGHTS, **profile),
    ]
    with pytest.raises(gf.GeofloodError, match=f"b.tif does not fit.*its {cause}"):
        gf.open_dem(tiles)
