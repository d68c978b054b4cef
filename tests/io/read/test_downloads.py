"""Text files, archives and pictures as they are downloaded, and values that mislead."""

import gzip
import zipfile
from contextlib import nullcontext

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal
from rasterio.crs import CRS
from terrain import PIT, UTM, assert_identical, hills, load, save

import geoflood as gf
from geoflood.io.read.text import ascii_grid, xyz

HEADER = "ncols 3\nnrows 2\nxllcorner 500\nyllcorner 700\ncellsize 1\n"
GRASS = "north: 702\nsouth: 700\neast: 503\nwest: 500\nrows: 2\ncols: 3\n"
HEIGHTS = hills((5, 6)) + np.float32(0.25)
POINTS = [(500_005 + 10 * x, 5_999_995 - 10 * y, HEIGHTS[y, x]) for y, x in np.ndindex(5, 6)]
HIGH = [(x, y, 1200.5 + n) for n, (x, y, _) in enumerate(POINTS)]


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(ascii_grid, "_READ_BYTES", 5)
    monkeypatch.setattr(xyz, "_READ_CHARACTERS", 100)


def packed(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo()
            entry.filename = name
            archive.writestr(entry, content)
    return path


@pytest.mark.parametrize(
    ("header", "void"),
    [
        *(
            (HEADER, word)
            for word in ("nan", "-nan", "NaN", "-nan(ind)", "-1.#IND", "1,#INF", "inf", "*")
        ),
        (HEADER + "NODATA_value null\n", "null"),
        (HEADER + "NODATA_value NA\n", "NA"),
        (HEADER + "NODATA_value -9\nbyteorder LSBFIRST\n", "-9"),
        (GRASS, "*"),
        (GRASS + "null: *\n", "*"),
    ],
)
@pytest.mark.parametrize("end", ["", "\n\x1a", "\nmade by some program\n"])
def test_voids_in_ascii_grids(tmp_path, header, void, end):
    (tmp_path / "d.asc").write_text(f"{header}0 {void} 3\n4 5 {void}{end}")
    assert_array_equal(gf.open_dem(tmp_path / "d.asc", chunks=1), [[0, np.nan, 3], [4, 5, np.nan]])


@pytest.mark.parametrize(
    ("old", "new", "sentence"),
    [
        ("4 5", "1,234.5 5", ": 1,234.5 has marks between thousands"),
        ("4 5", "1.234,5 5", ": 1.234,5 has marks between thousands"),
        ("4 5 6", "4,5,6", "'4,5,6' is not a number"),
        ("700", "5,999,700", ": 5,999,700 as yllcorner has marks between thousands"),
        ("500", "500 000", ": 500 000 as xllcorner has marks between thousands"),
        ("500", "?", r"'\?' as xllcorner is not a number"),
        ("ncols", "A title\nncols", "starts with a grid's header"),
    ],
)
def test_an_ascii_grid_that_gdal_would_misread(tmp_path, old, new, sentence):
    (tmp_path / "d.asc").write_text(f"{HEADER}1 2 3\n4 5 6\n".replace(old, new))
    with pytest.raises(gf.GeofloodError, match=rf"d\.asc.*{sentence}"):
        gf.open_dem(tmp_path / "d.asc")


@pytest.mark.parametrize(
    ("name", "text", "sentence"),
    [("d.tif", "", "it is empty"), ("d.csv", "x,y\n1,2\n", "has lines of x, y and a height")],
)
def test_a_file_without_heights(tmp_path, name, text, sentence):
    (tmp_path / name).write_text(text)
    with pytest.raises(gf.GeofloodError, match=sentence):
        gf.open_dem(tmp_path / name)


def lines(points, form="{} {} {}"):
    return "".join(form.format(*point) + "\n" for point in points)


@pytest.mark.parametrize(
    "text",
    [
        lines(POINTS),
        lines(POINTS[::-1]),
        lines(POINTS[n * 7 % 30] for n in range(30)),
        lines(sorted(POINTS), "{}\t{}\t{}") + "\x1a",
        '"X","Y","Z"\n' + lines(POINTS, '"{}","{}","{}"'),
        "\ufeffHeights\n\nid;Northing (m);Easting (m);Height\n"
        + lines(POINTS, "7;{1};{0};{2}").replace(".", ","),
        "# made by some program\n" + lines(POINTS + POINTS[:3], "  {}  {}  {}\r"),
    ],
    ids=["plain", "backwards", "shuffled", "by columns", "quoted", "spreadsheet", "repeats"],
)
def test_xyz_in_any_order(tmp_path, text):
    (tmp_path / "d.xyz").write_bytes(text.encode())
    dem = gf.open_dem(tmp_path / "d.xyz", chunks=2).sortby("y", ascending=False)
    assert_identical(dem, HEIGHTS)
    assert (dem.x[0], dem.y[0]) == POINTS[0][:2]


@pytest.mark.parametrize("marks", [",.", ".,", "'.", " ,", "\u202f,"])
@pytest.mark.parametrize(
    "form", ["{:,};{:,};{:,}", "{}\t{}\t{:,}", "{:,.1f}|{:,.1f}|{:,.3f}", "{:,};{:,};{:,.0f}"]
)
def test_xyz_with_thousands(tmp_path, marks, form):
    heights = np.arange(980, 1010) + (0 if form.endswith(".0f}") else 0.5)
    text = lines(((x, y, z) for (x, y, _), z in zip(POINTS, heights, strict=True)), form)
    (tmp_path / "d.xyz").write_text(text.translate(str.maketrans(",.", marks)), "utf-8")
    dem = gf.open_dem(tmp_path / "d.xyz")
    assert_array_equal(dem, heights.reshape(5, 6))
    assert (dem.x[0], dem.y[0]) == POINTS[0][:2]


@pytest.mark.parametrize("form", ["{:,} {:,} {:,}", '"{:,}","{:,}",{}', '{},{},"{:,}"'])
def test_xyz_with_thousands_between_spaces_or_in_quotes(tmp_path, form):
    (tmp_path / "d.xyz").write_text(lines(HIGH, form))
    assert_array_equal(gf.open_dem(tmp_path / "d.xyz"), np.arange(1200.5, 1230).reshape(5, 6))


@pytest.mark.parametrize(("form", "height"), [("{};{};1,250", 1.25), ("{}.0;{}.0;1,250", 1250)])
def test_a_comma_that_may_be_either_is_warned_of(tmp_path, form, height):
    (tmp_path / "d.xyz").write_text(lines(POINTS, form))
    with pytest.warns(gf.GeofloodWarning, match=f"1,250 was read as {height}"):
        assert (gf.open_dem(tmp_path / "d.xyz") == height).all()


def test_a_fourth_column_that_may_be_the_rest_of_the_height(tmp_path):
    (tmp_path / "d.xyz").write_text(lines(HIGH, "{},{},{:,}"))
    with pytest.warns(gf.GeofloodWarning, match="height 1,200.5 was read as 1;"):
        assert (gf.open_dem(tmp_path / "d.xyz") == 1).all()


@pytest.mark.parametrize(
    ("west", "last", "doubtful"),
    [
        ("500", "1,002", "1,002 was read as 1.002"),
        ("500,000", "6", "500,000 was read as 500.000"),
        ("500,5", "1,002", None),
        ("500,000", "16,002", None),
        ("500", "1,2", None),
    ],
)
def test_a_comma_in_an_ascii_grid_that_may_be_either(tmp_path, west, last, doubtful):
    (tmp_path / "d.asc").write_text(HEADER.replace("500", west) + f"1 2 3\n4 5 {last}\n")
    with pytest.warns(gf.GeofloodWarning, match=doubtful) if doubtful else nullcontext():
        assert gf.open_dem(tmp_path / "d.asc")[1, 2] == np.float32(last.replace(",", "."))


@pytest.mark.parametrize("void", ["nan", "NA", ""])
def test_xyz_with_gaps(tmp_path, void):
    points = [(*POINTS[0][:2], void), *(p for p in POINTS[1:] if p[0] != 500_025)]
    (tmp_path / "d.csv").write_text(lines(sorted(points, key=lambda p: p[:2]), "{},{},{}"))
    expected = HEIGHTS.copy()
    expected[0, 0] = expected[:, 2] = np.nan
    assert_identical(gf.open_dem(tmp_path / "d.csv"), expected)


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        (lines(np.random.default_rng(0).random((50, 3)).round(3)), "lie on no regular grid"),
        (lines([*POINTS, (*POINTS[3][:2], 77)]), "two heights at 500035, 5999995"),
        (lines([*POINTS[:20], (1, 2, "high"), *POINTS[20:]]), "Line 21 is not x, y and a height"),
        (lines([("about", 2, 3), *POINTS]), "Line 1 is not"),
        (lines([("#VALUE!", 2, 3), *POINTS]), "Line 1 is not"),
        (lines([*POINTS, ("nan", 2, 3)]), "Line 31 is not"),
        ("x,y,z\n" + lines(HIGH, "{},{},{:,}"), "Line 2 .* comma in 1,.* marks thousands"),
        (lines([*POINTS, *HIGH], "{},{},{:,}"), "Line 31 .* comma in 1,.* marks thousands"),
        (lines(HIGH, "{},0;{};{:,}"), "Line 1 is not .* no marks between thousands"),
    ],
    ids=[
        *("scattered", "two heights", "a word", "a first word", "an error", "no place"),
        *("thousands under a header", "thousands later on", "thousands among decimal commas"),
    ],
)
def test_xyz_that_is_no_dem(tmp_path, text, sentence):
    (tmp_path / "d.xyz").write_text(text)
    with pytest.raises(gf.GeofloodError, match=f"d.xyz: .*{sentence}"):
        gf.open_dem(tmp_path / "d.xyz").load()


def test_zips_of_all_sorts(tmp_path):
    tiff = save(tmp_path / "a.tif", HEIGHTS).read_bytes()
    geopackage = save(tmp_path / "a.gpkg", HEIGHTS, driver="GPKG").read_bytes()
    notes = packed(tmp_path / "notes.zip", {"readme.txt": "heights"}).read_bytes()
    inner = packed(tmp_path / "inner.zip", {"a.tif": tiff}).read_bytes()
    for number, members in enumerate(
        [
            {"./a.tif": tiff},
            {"dir\\a.tif": tiff},
            *({name: tiff} for name in ("/a.tif", "\\dir\\a.tif", "dir//a.tif", "../a.tif")),
            {"/": "", "/a.xyz": lines(POINTS)},
            {"a.gpkg": geopackage},
            {"licence.txt": "free", "a.txt": lines(POINTS)},
            {"a.tif": tiff, "metadata.zip": notes, "__MACOSX/._a.tif": "junk"},
            {"inner.zip": inner},
        ]
    ):
        assert_identical(gf.open_dem(packed(tmp_path / f"{number}.zip", members)), HEIGHTS)
    (tmp_path / "padded.tif.gz").write_bytes(gzip.compress(tiff) + b"\0\0junk")
    assert_identical(gf.open_dem(tmp_path / "padded.tif.gz"), HEIGHTS)


def test_a_member_that_starts_with_a_slash_keeps_its_sidecars_and_checksum(tmp_path, out):
    members = {"/d.asc": HEADER + "1 2 3\n4 5 6\n", "/d.prj": CRS.from_epsg(32633).to_wkt()}
    path = packed(tmp_path / "d.zip", members)
    filled = gf.run(path, out, outputs="filled")["outputs"]["filled"]
    with rasterio.open(filled) as dataset:
        assert dataset.crs.to_epsg() == 32633
    assert gf.run(path, out, outputs="filled", skip_existing=True)["status"] == "skipped"
    gf.run(path, tmp_path / "bare", outputs="depth")
    assert "Hillshade" not in (tmp_path / "bare/d.qlr").read_text("utf-8")  # QGIS cannot open it
    path = packed(tmp_path / "e.zip", {"/e.asc": members["/d.asc"]})
    path.write_bytes(path.read_bytes().replace(b"4 5 6", b"4 7 6"))
    with pytest.raises(gf.GeofloodError, match=r"e\.zip .*Bad CRC"):
        gf.open_dem(path)


def test_a_packed_ascii_grid_that_was_cut_off(tmp_path):
    grid = save(tmp_path / "d.asc", hills((400, 400)).astype("i2"), driver="AAIGrid")
    (tmp_path / "d.asc.gz").write_bytes(gzip.compress(grid.read_bytes())[:40_000])
    with pytest.raises(gf.GeofloodError, match=r"d\.asc\.gz is (not a raster|truncated)"):
        gf.open_dem(tmp_path / "d.asc.gz")


def test_a_zip_of_tiles_is_a_mosaic(tmp_path, out):
    tiles = {
        f"{n}.tif": save(
            tmp_path / "t.tif", HEIGHTS[n : n + 1], transform=(10, 0, 5e5, 0, -10, 6e6 - 10 * n)
        ).read_bytes()
        for n in range(5)
    }
    with pytest.raises(gf.GeofloodError, match="or give mosaic="):
        gf.run(packed(tmp_path / "tiles.zip", tiles), out)
    summary = gf.run(tmp_path / "tiles.zip", out, mosaic="all", outputs="ground")
    assert_identical(load(summary["outputs"]["ground"]), HEIGHTS)


def test_a_grey_picture_is_heights_unless_a_colour_turns_up(tmp_path):
    grey = np.stack([hills((80, 9))] * 3).astype("u1")
    with pytest.warns(gf.GeofloodWarning, match="grey values"):
        assert_array_equal(gf.open_dem(save(tmp_path / "a.tif", grey, photometric="rgb")), grey[0])
    grey[2, 77, 3] += 1
    with pytest.raises(gf.GeofloodError, match="picture, not heights"):
        gf.open_dem(save(tmp_path / "b.tif", grey, photometric="rgb"), z_scale=2).load()


@pytest.mark.parametrize("value", ["-999999", "-999", "-1e+20", "9999", "65535", "1e+30"])
def test_any_far_value_may_be_nodata(cli, tmp_path, out, value):
    heights = PIT.copy()
    heights[0, :2] = float(value)
    line = (
        "run",
        save(tmp_path / "d.tif", heights),
        "-o",
        out,
        "--quiet",
        "--overwrite",
        "--chunks=2",
    )
    assert f"2 cells hold {value}," in cli(*line).stderr
    assert cli(*line, "--nodata", value).stderr == ""


def test_the_deep_sea_and_high_peaks_are_no_nodata(tmp_path, out):
    heights = np.linspace(-10_900, 8848, 30, dtype="f4").reshape(5, 6)
    assert gf.run(save(tmp_path / "d.tif", heights), out)["warnings"] == []


def test_a_sea_at_zero_is_warned_of(real_dems, out):
    with pytest.warns(gf.GeofloodWarning) as said:
        gf.run(real_dems / "N41E001.hgt.zip", out, outputs="filled")
    assert any("nodata=0" in str(each.message) for each in said)


def test_a_lake_at_zero_is_no_sea(tmp_path, out):
    heights = np.pad(np.zeros((30, 30), "f4"), 5, constant_values=3)
    assert gf.run(save(tmp_path / "lake.tif", heights, **UTM), out)["warnings"] == []
    with pytest.warns(gf.GeofloodWarning, match="nodata=0"):
        gf.run(save(tmp_path / "bay.tif", heights[9:]), out)
