"""Real signals and real limits never leave a broken file under a final name."""

import errno
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import rasterio
from terrain import COMMAND, UTM, assert_identical, command, hills, jacksboro, listing, load, save

import geoflood as gf

if sys.platform != "win32":
    import resource

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals, limits or a shell")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return save(tmp_path_factory.mktemp("large") / "hill.tif", jacksboro((2500, 2500)))


@pytest.fixture
def old_results(hill, out):
    gf.run(hill, out, outputs="all")
    return listing(out)


@contextmanager
def file_size_limit(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def start_writing(dem, out, *options):
    """A run that has reached its first raster."""
    line = [*COMMAND, "run", dem, "-o", out, "--overwrite", "--connectivity", "8", *options]
    process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    deadline = time.monotonic() + 120
    while not list(out.glob(".geoflood-*/*.tif")):
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@posix
def test_an_interrupted_run_keeps_the_old_results(large, out, old_results, number):
    process = start_writing(large, out)
    process.send_signal(number)
    assert process.communicate(timeout=60)[1].endswith("Interrupted.\n")
    assert process.returncode == 130
    assert listing(out) == old_results


ON_ANOTHER_THREAD = """import signal, threading

from geoflood.cli.process import stopping_on_signal
with stopping_on_signal(lambda: None):
    threading.Timer(0.2, signal.raise_signal, [signal.{}]).start()
    threading.Event().wait()"""


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_is_heard_on_any_thread(name):
    line = [sys.executable, "-c", ON_ANOTHER_THREAD.format(name)]
    ended = subprocess.run(line, capture_output=True, text=True, timeout=30, check=False)
    assert (ended.returncode, ended.stderr) == (130, "Interrupted.\n")


def test_the_next_run_cleans_up_after_a_kill(large, hill, out, old_results, tmp_path):
    scratch = tmp_path / "scratch"
    process = start_writing(large, out, "--scratch", scratch)
    process.kill()
    process.communicate()
    assert {k: v for k, v in listing(out).items() if not k.startswith(".")} == old_results
    assert listing(scratch)
    gf.run(hill.rename(hill.with_name("other.tif")), out, scratch=scratch)
    assert not list(out.glob(".*"))
    assert not listing(scratch)


def test_two_runs_into_one_folder(large, hill, out):
    first = start_writing(large, out, "--outputs", "filled,depth")
    other = gf.run(save(hill.with_name("other.tif"), hills((9, 9))), out)
    same_stem = gf.run(hill, out, outputs="filled,depth", overwrite=True)
    first.communicate(timeout=120)
    assert (first.returncode, other["status"], same_stem["status"]) == (0, "ok", "ok")
    assert gf.run(hill, out, outputs="filled,depth", skip_existing=True)["status"] == "skipped"
    assert not list(out.glob(".*"))


@pytest.mark.parametrize("compress", ["deflate", "none"])
@posix
def test_no_file_size_limit_lets_a_broken_raster_through(tmp_path, compress):
    heights, path = hills((600, 600)), tmp_path / "hills.tif"
    gf.write_raster(heights, path, compress=compress)
    whole = listing(tmp_path)
    size = path.stat().st_size
    for limit in (0, 100, *range(size // 8, size - 1000, size // 8), size - 1000, size - 1):
        with pytest.raises(gf.GeofloodError, match="File too large"), file_size_limit(limit):
            gf.write_raster(heights, path, compress=compress, overwrite=True)
        assert listing(tmp_path) == whole


@posix
def test_nor_a_broken_table(hill, out):
    gf.run(hill, out, outputs="puddles")
    old_results = listing(out)
    size = len(old_results["hill_puddles.gpkg"])
    for limit in (100, size // 4, size // 2, size - 20_000, size - 1):
        with pytest.raises(gf.GeofloodError, match="Cannot write"), file_size_limit(limit):
            gf.run(hill, out, outputs="puddles", overwrite=True)
        assert listing(out) == old_results


@posix
# With two threads, several files are written at a time, and any may reach the limit first.
@pytest.mark.parametrize(("threads", "file"), [(1, r"filled\.tif"), (2, r"\w+\.\w+")])
def test_a_file_size_limit_gets_one_sentence(large, out, old_results, threads, file):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

    flags = "--overwrite", "--outputs=all", "--quiet", f"--threads={threads}"
    result = command("run", large, "-o", out, *flags, preexec_fn=limit)
    assert (result.returncode, listing(out)) == (1, old_results)
    (sentence,) = result.stderr.splitlines()
    assert re.search(rf"hill_{file} \(File too large\)", sentence)


@pytest.mark.parametrize(
    ("mount", "cause"), [("size=3m", "No space left"), ("ro", "Read-only file system")]
)
@posix
def test_a_full_or_read_only_disk(large, out, mount, cause):
    out.mkdir()
    script = 'mount -t tmpfs -o "$1" none "$0" && shift && { "$@"; echo "status $?"; ls -A "$0"; }'
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, out, mount]
    if (
        sys.platform != "linux"
        or subprocess.run([*private, "true"], capture_output=True).returncode
    ):
        pytest.skip("this user may not mount a small private disk")
    line = [*private, *COMMAND, "run", large, "-o", out, "--quiet"]
    result = subprocess.run(line, capture_output=True, text=True)
    assert result.stdout == "status 1\n"
    (sentence,) = result.stderr.splitlines()
    assert cause in sentence


def test_a_folder_in_an_outputs_place(hill, out, old_results):
    (out / "hill_weights.tif").unlink()
    (out / "hill_weights.tif").mkdir()
    with pytest.raises(gf.GeofloodError, match="is a folder"):
        gf.run(hill, out, outputs="all", overwrite=True, sea_level=4)
    assert listing(out) == old_results | {"hill_weights.tif": False}


def test_a_file_in_the_output_folders_place(hill):
    with pytest.raises(gf.GeofloodError, match="Cannot write into"):
        gf.run(hill, hill)
    assert_identical(load(hill), hills((20, 30)))


@pytest.mark.parametrize(
    ("side", "cause"), [(2 * 10**9, "beyond the limits"), (3 * 10**6, "disk space")]
)
def test_a_header_that_claims_too_much(tmp_path, out, side, cause):
    path = tmp_path / "huge.vrt"
    band = '<VRTRasterBand dataType="Float32" band="1"/>'
    path.write_text(f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{band}</VRTDataset>')
    with pytest.raises(gf.GeofloodError, match=cause):
        gf.run(path, out)
    assert not listing(out)


def test_a_crs_that_cannot_be_right(tmp_path, out):
    path = save(
        tmp_path / "d.tif",
        hills((5, 5)),
        transform=UTM["transform"],
        crs=rasterio.CRS.from_epsg(4326),
    )
    with pytest.raises(gf.GeofloodError, match=r"d\.tif: .*beyond the poles"):
        gf.run(path, out)


@posix
def test_a_drive_without_locks(hill, out, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    out.mkdir()
    (out / ".geoflood-other.lock").touch()
    monkeypatch.setattr("fcntl.flock", refuse)
    assert gf.run(hill, out)["status"] == "ok"
    assert [path.name for path in out.glob(".*")] == [".geoflood-other.lock"]


def test_a_file_that_changes_after_it_was_opened_is_refused(hill):
    opened = gf.open_dem(hill)
    save(hill, hills((20, 31)))
    with pytest.raises(gf.GeofloodError, match="has changed since it was opened"):
        opened.load()


def test_a_job_that_lost_its_crs_file_is_done_again(tmp_path, out):
    crs = "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +R=6371229"
    dem = save(tmp_path / "d.tif", hills((9, 9)), crs=crs, transform=(0.1, 0, 0, 0, -0.1, 9))
    gf.run(dem, out)
    (out / "d_depth.tif.aux.xml").unlink()
    assert gf.run(dem, out, skip_existing=True)["status"] == "ok"


@pytest.mark.skipif(sys.platform != "linux", reason="needs a shell and /dev/full")
@pytest.mark.parametrize(("redirect", "status"), [("2>&-", 0), (">&- <&-", 0), (">/dev/full", 1)])
@posix
def test_closed_and_full_streams(hill, out, redirect, status):
    line = ["sh", "-c", f'"$@" {redirect}', "sh", *COMMAND, "run", hill, "-o", out]
    result = subprocess.run(line, capture_output=True, text=True)
    assert (result.returncode, (out / "hill_summary.json").exists()) == (status, True)
    assert (
        result.stderr.splitlines()[-1:]
        == [
            "Error: Cannot print (No space left on device); "
            "the files that were written so far are whole."
        ]
        * status
    )


def test_long_stems(hill, out):
    with pytest.warns(gf.GeofloodWarning, match="left out. The outputs' names would be 3 char"):
        assert gf.run(hill, out, mosaic="a" * 232, outputs="all")["status"] == "ok"
    with pytest.raises(gf.GeofloodError, match="5 characters too long"):
        gf.run(hill, out, mosaic="b" * 245)


def test_an_output_that_is_open_leaves_all_old_files_in_place(hill, out, monkeypatch):
    gf.run(hill, out)
    before, replace = listing(out), Path.replace

    def as_on_windows(source, target):
        if source == out / "hill_filled.tif":
            raise PermissionError(13, "in use")
        return replace(source, target)

    if sys.platform != "win32":
        monkeypatch.setattr(Path, "replace", as_on_windows)
    sentence = r"hill_filled\.tif is open in another program.* close it"
    with rasterio.open(out / "hill_filled.tif"), pytest.raises(gf.GeofloodError, match=sentence):
        gf.run(hill, out, overwrite=True, connectivity=8)
    assert listing(out) == before


def test_a_file_can_stop_a_run_where_no_signal_can(tmp_path, out):
    dem, stop = save(tmp_path / "d.tif", hills((1500, 1500))), tmp_path / "stop"
    settings = os.environ | {"GEOFLOOD_STOP_FILE": str(stop), "GEOFLOOD_PROGRESS": "lines"}
    line = [*COMMAND, "run", dem, "-o", out, "--outputs=all"]
    with subprocess.Popen(line, env=settings, stderr=subprocess.PIPE) as child:
        child.stderr.readline()
        stop.touch()
        child.stderr.read()
    assert (child.returncode, listing(out)) == (130, {})


def test_brackets_in_a_name_are_no_pattern(tmp_path, out):
    save(tmp_path / "d1.tif", hills((9, 9)))
    command("run", save(tmp_path / "d[1].tif", hills((9, 9))), "-o", out, "--outputs=depth")
    assert "d[1]_depth.tif" in listing(out)
