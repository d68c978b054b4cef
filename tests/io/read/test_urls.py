"""DEMs on a server. No test here contacts any host but its own server on loopback."""

import json
import re
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio.vrt import WarpedVRT
from terrain import COMMAND, ROOT, assert_identical, json_lines, listing, load, save

import geoflood as gf
from geoflood.io import libgdal
from geoflood.io.read import remote

HEIGHTS = np.random.default_rng(0).random((1024, 1024), np.float32)
BOX, WINDOW = (503_000, 5_994_000, 507_000, 5_997_000), np.s_[300:600, 300:700]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    save(folder / "dem.tif", HEIGHTS, driver="COG", blocksize=128, overviews="none", nodata=-1)
    save(folder / "small.tif", HEIGHTS[:20, :20])
    save(folder / "whole_numbers.asc", (1000 * HEIGHTS[:400]).astype("i2"), driver="AAIGrid")
    return folder


@pytest.fixture(scope="module")
def host(served):
    line = [sys.executable, ROOT / "tests/support/server.py", served]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        yield f"127.0.0.1:{int(server.stdout.readline())}"
        server.kill()


@pytest.fixture(autouse=True)
def _only_that_server(monkeypatch, host):
    settings = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "GDAL_HTTP_RETRY_DELAY": "0.05"}
    settings |= {"AWS_S3_ENDPOINT": host, "AWS_NO_SIGN_REQUEST": "YES", "AWS_HTTPS": "NO"}
    for name, value in (settings | {"AWS_VIRTUAL_HOSTING": "FALSE"}).items():
        monkeypatch.setenv(name, value)


class Clock:
    """Takes the place of `time`, so that waiting takes none."""

    def __init__(self):
        self.pauses, self.after_a_pause = [], lambda: None

    def monotonic(self):
        return sum(self.pauses)

    def sleep(self, seconds):
        self.pauses.append(seconds)
        self.after_a_pause()


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(remote, "time", clock := Clock())
    return clock


@pytest.mark.parametrize("form", ["http://{}/plain", "/vsicurl/http://{}/plain", "s3://plain"])
def test_only_the_needed_blocks_are_fetched_and_each_once(host, served, out, form):
    (served / "requests.log").write_text("")
    summary = gf.run(f"{form.format(host)}/dem.tif", out, clip=BOX, chunks=100, outputs="ground")
    assert_identical(load(out / "dem_ground.tif"), HEIGHTS[WINDOW])
    assert summary["inputs"][0]["size"] == (served / "dem.tif").stat().st_size
    fetched = np.zeros(summary["inputs"][0]["size"], int)
    for _, start, stop in json_lines((served / "requests.log").read_text()):
        fetched[start:stop] += 1
    # Twelve blocks of 64, and the header. GDAL rounds a request up to 16 kB.
    assert fetched.sum() < 16 / 64 * fetched.size
    # So two threads may both fetch the piece in which their blocks meet, but no other.
    with rasterio.open(served / "dem.tif") as dataset:
        tags = (f"BLOCK_OFFSET_{x}_{y}" for x, y in np.ndindex(8, 8))
        starts = [0, *(int(dataset.get_tag_item(tag, "TIFF", 1)) for tag in tags)]
    assert set(np.flatnonzero(fetched > 1) // 2**14) <= {start // 2**14 for start in starts}


@pytest.mark.parametrize("mood", ["busy", "hiccup", "dropping"])
def test_a_passing_failure_changes_nothing(host, clock, mood):
    assert_identical(gf.open_dem(f"http://{host}/{mood}/dem.tif", clip=BOX), HEIGHTS[WINDOW])


@pytest.mark.parametrize(
    ("path", "sentence"),
    [
        ("plain/none.tif", "404.*check the address"),
        ("plain/none.zip", "check the address"),
        ("plain/none.xyz", "check the address"),
        ("signed/dem.tif", "403.*check the credentials"),
        ("expiring/dem.tif", "cannot be read"),
        ("down/dem.tif", "503.*try again later"),
        ("whole/dem.tif", "does not send parts"),
        ("cut/dem.tif", "try again later"),
        ("silent/dem.tif", "try again later"),
        ("stalling/dem.tif", "try again later"),
        ("expiring/whole_numbers.asc", "cannot be read"),
    ],
)
def test_a_failure_ends_in_a_sentence_without_the_secret(
    cli, host, out, monkeypatch, path, sentence
):
    monkeypatch.setenv("GDAL_HTTP_LOW_SPEED_TIME", "1")
    monkeypatch.setattr(remote, "_PATIENT_SECONDS", 0.3)
    result = cli(
        "run",
        f"http://me:SECRET@{host}/{path}?sig=SECRET",
        "-o",
        out,
        "--json",
        "--clip",
        ",".join(map(str, BOX)),
    )
    assert result.exit_code == 1
    assert re.search(f"{host}/{path} .*{sentence}", result.stderr), result.stderr
    assert "SECRET" not in result.output
    assert not listing(out)


@pytest.mark.parametrize(
    "form", ["http://{}/signed/small.tif?sig=SECRET,a=1", "http://me:SECRET@{}/private/small.tif"]
)
def test_secrets_are_used_and_kept_nowhere(cli, host, out, form):
    url = form.format(host)
    result = cli(
        "run",
        url,
        "-o",
        out,
        "--rain",
        f"30,{url},40",
        "--runoff",
        url,
        "--outputs=rain_depth",
        "--json",
    )
    assert list(json.loads(result.stdout)["options"]["rain"]) == ["30mm", "small", "40mm"]
    assert "SECRET" not in result.output + repr(gf.Drainage(url, runoff=url))
    assert not any(b"SECRET" in content for content in listing(out).values())


def test_the_servers_word_decides_what_is_skipped(host, served, out):
    def status(mood):
        return gf.run(f"http://{host}/{mood}/new.tif", out / mood, skip_existing=True)["status"]

    save(served / "new.tif", HEIGHTS[:9, :9])
    assert [status(mood) for mood in ("plain", "plain", "undated", "undated")] == [
        "ok",
        "skipped",
        "ok",
        "ok",
    ]
    opened = gf.open_dem(f"http://{host}/plain/new.tif")
    save(served / "new.tif", HEIGHTS[:9, :9] + 1)
    with pytest.raises(gf.GeofloodError, match="has changed"):
        opened.load()
    assert status("plain") == "ok"
    assert load(out / "plain/new_filled.tif").min() >= 1


def test_a_broken_connection_is_tried_for_a_minute(host, clock):
    with pytest.raises(gf.GeofloodError, match="try again later"):
        gf.open_dem(f"http://{host}/cut/dem.tif", clip=BOX).load(scheduler="sync")
    assert 60 <= sum(clock.pauses) <= 68
    assert clock.pauses == sorted(clock.pauses)


def test_a_refusal_is_not_waited_for(host, clock):
    with pytest.raises(gf.GeofloodError, match="404"):
        gf.open_dem(f"http://{host}/plain/none.tif")
    assert clock.pauses == [0.05, 0.1]


@pytest.mark.parametrize(("mood", "seconds"), [("limited90", 90), ("limited", 40)])
def test_retry_after_in_seconds_or_as_a_date(host, served, clock, mood, seconds):
    (served / "waited").unlink(missing_ok=True)
    clock.after_a_pause = (served / "waited").touch
    assert_identical(gf.open_dem(f"http://{host}/{mood}/small.tif"), HEIGHTS[:20, :20])
    assert clock.pauses == [pytest.approx(seconds, abs=1)]


def test_too_long_a_retry_after_is_told(host, served, clock):
    (served / "waited").unlink(missing_ok=True)
    with pytest.raises(gf.GeofloodError, match=r"429; it asks to wait 3600 s.*try again later"):
        gf.open_dem(f"http://{host}/limited3600/small.tif")
    assert not clock.pauses


@pytest.mark.parametrize("status", [400, 403, 404, 501])
def test_a_server_that_refuses_head(host, served, out, monkeypatch, status):
    monkeypatch.setattr(remote, "_refusing_head", set())
    summary = gf.run(f"http://{host}/headless{status}/dem.tif", out, clip=BOX, outputs="ground")
    assert_identical(load(out / "dem_ground.tif"), HEIGHTS[WINDOW])
    assert summary["inputs"][0]["size"] == (served / "dem.tif").stat().st_size
    assert summary["inputs"][0]["etag"]


@pytest.mark.parametrize("mood", ["weak", "cdn", "mirrors"])
def test_another_etag_alone_is_no_change(host, served, mood):
    opened = gf.open_dem(f"http://{host}/{mood}/small.tif")
    for _ in range(4):  # after which the server answers differently
        libgdal.http_headers(f"/vsicurl/http://{host}/{mood}/small.tif")
    assert_identical(opened, HEIGHTS[:20, :20])
    save(served / "growing.tif", HEIGHTS[:9, :9])
    opened = gf.open_dem(f"http://{host}/{mood}/growing.tif")
    save(served / "growing.tif", HEIGHTS[:10, :10])
    with pytest.raises(gf.GeofloodError, match="has changed"):
        opened.load()


def test_a_file_that_is_replaced_between_two_reads(host, served, clock):
    save(served / "replaced.tif", HEIGHTS)
    opened = gf.open_dem(f"http://{host}/plain/replaced.tif", chunks=256)
    assert_identical(opened[:9], HEIGHTS[:9])
    save(served / "replaced.tif", HEIGHTS[:20, :20])
    with pytest.raises(gf.GeofloodError, match="has changed"):
        opened[-9:].load()


def vrt_of(source, served, path, warped=False):
    with rasterio.open(served / "dem.tif") as dataset:
        rasterio.shutil.copy(WarpedVRT(dataset) if warped else dataset, path, "VRT")
    name = rf'relativeToVRT="{int(source[0] != "/")}">{source}<'
    path.write_text(re.sub(r'relativeToVRT="\d">[^<]*<', name, path.read_text()))
    return path


@pytest.mark.parametrize("warped", [False, True])
@pytest.mark.parametrize("on_the_server", [False, True])
def test_a_vrt_names_its_missing_source(host, served, tmp_path, on_the_server, warped):
    name, source = f"{warped}.vrt", f"http://{host}/plain/none.tif"
    if on_the_server:
        vrt_of("none.tif", served, served / name, warped)
        dem = f"http://{host}/plain/{name}"
    else:
        dem = vrt_of(f"/vsicurl/{source}?sig=SECRET", served, tmp_path / name, warped)
    with pytest.raises(gf.GeofloodError, match=f"{name} needs {source}, which.*404.*the address"):
        gf.open_dem(dem, clip=BOX).load()


BESIDE_A_FAILING_VRT = """
import sys, concurrent.futures, dask, geoflood
dask.config.set(scheduler="synchronous")
local, *vrts = (geoflood.open_dem(path) for path in sys.argv[1:])
for vrt in vrts:
    failing = concurrent.futures.ThreadPoolExecutor().submit(vrt.compute)
    while not failing.done():
        local.compute()
    print(type(failing.exception()).__name__)
"""


def test_a_failing_vrt_does_not_deadlock_with_another_read(host, served, tmp_path):
    sources = (f"/vsicurl/http://{host}/slow/none{number}.tif" for number in range(6))
    vrts = [vrt_of(each, served, tmp_path / f"{n}.vrt") for n, each in enumerate(sources)]
    line = [sys.executable, "-c", BESIDE_A_FAILING_VRT, served / "dem.tif", *vrts]
    assert subprocess.check_output(line, text=True, timeout=120).split() == ["FileError"] * 6


@pytest.mark.parametrize("mood", ["headless403", "limited7"])
def test_a_local_vrt_has_the_same_patience(host, served, tmp_path, clock, mood):
    (served / "waited").unlink(missing_ok=True)
    clock.after_a_pause = (served / "waited").touch
    dem = vrt_of(f"/vsicurl/http://{host}/{mood}/dem.tif?vrt", served, tmp_path / "d.vrt")
    assert_identical(gf.open_dem(dem, clip=BOX), HEIGHTS[WINDOW])
    assert clock.pauses == [7 if mood == "limited7" else 0.05]


def test_the_callers_env_wins_and_lasts(host, served, clock):
    save(served / "bare.tif", HEIGHTS[:20, :20], crs=None, transform=None)
    (served / "bare.tfw").write_text("2\n0\n0\n-2\n101\n199\n")

    def opened(name, **options):
        with rasterio.Env(**options):
            return gf.open_dem(f"http://{host}/{name}", chunks=256)

    with ThreadPoolExecutor(1) as thread:  # whose Env no other thread sees
        dem = thread.submit(opened, "keyed/dem.tif", GDAL_HTTP_HEADERS="X-Key: SECRET").result()
    assert_identical(dem, HEIGHTS)
    assert opened("plain/bare.tif", GDAL_DISABLE_READDIR_ON_OPEN=True).rio.resolution() == (2, -2)
    with pytest.raises(gf.GeofloodError, match="503"):
        opened("down/dem.tif", GDAL_HTTP_MAX_RETRY=0)
    assert not clock.pauses


def test_gdals_config_file_wins(host, served, tmp_path, monkeypatch):
    save(served / "bare.tif", HEIGHTS[:20, :20], crs=None, transform=None)
    (served / "bare.tfw").write_text("2\n0\n0\n-2\n101\n199\n")
    (tmp_path / "gdalrc").write_text("[configoptions]\nGDAL_DISABLE_READDIR_ON_OPEN=TRUE\n")
    monkeypatch.setenv("GDAL_CONFIG_FILE", str(tmp_path / "gdalrc"))
    line = ["run", f"http://{host}/plain/bare.tif", "-o", tmp_path / "out", "--outputs=ground"]
    subprocess.run([*COMMAND, *line], check=True, capture_output=True)
    with rasterio.open(tmp_path / "out/bare_ground.tif") as written:
        assert written.res == (2, 2)


def test_archives_text_and_sidecars_on_a_server(host, served):
    save(served / "grid.asc", HEIGHTS[:20, :20], driver="AAIGrid")
    with zipfile.ZipFile(served / "a.zip", "w") as archive:
        archive.write(served / "small.tif", "small.tif")
    urls = [f"http://{host}/plain/{name}" for name in ("grid.asc", "a.zip")]
    for address in (*urls, f"/vsizip/{served}/a.zip/small.tif"):
        dem = gf.open_dem(address)
        assert_identical(dem, HEIGHTS[:20, :20])
        assert dem.rio.crs.to_epsg() == 32633
