"""DEMs on a server. No test here contacts any host but its own server on loopback."""

import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import rasterio
from terrain import ROOT, assert_identical, json_lines, listing, load, save

import geoflood as gf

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


@pytest.mark.parametrize("mood", ["busy", "hiccup"])
def test_a_passing_failure_changes_nothing(host, mood):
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
    monkeypatch.setattr("geoflood.io.read.remote._QUICK_SECONDS", 0.5)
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


def test_archives_text_and_sidecars_on_a_server(host, served):
    save(served / "grid.asc", HEIGHTS[:20, :20], driver="AAIGrid")
    with zipfile.ZipFile(served / "a.zip", "w") as archive:
        archive.write(served / "small.tif", "small.tif")
    remote = [f"http://{host}/plain/{name}" for name in ("grid.asc", "a.zip")]
    for address in (*remote, f"/vsizip/{served}/a.zip/small.tif"):
        dem = gf.open_dem(address)
        assert_identical(dem, HEIGHTS[:20, :20])
        assert dem.rio.crs.to_epsg() == 32633
