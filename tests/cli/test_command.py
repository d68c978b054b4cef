"""`geoflood run` and `geoflood.run` on one DEM."""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress

import numpy as np
import pytest
import rasterio
from terrain import (
    COMMAND,
    JACKSBORO,
    assert_identical,
    command,
    file_name,
    grid,
    hills,
    listing,
    load,
    save,
)

import geoflood as gf
from geoflood.spec.options import Settings

DEFAULT = ["filled", "depth", "sinks", "drop_total", "weights"]


def test_the_main_job(out):
    result = command("run", JACKSBORO, "-o", out, "--overwrite")
    assert result.returncode == 0
    assert "Warning" not in result.stderr
    for words in (
        "10,370 of 138,632",
        "33 m",
        "494,587,667 m³",
        "--connectivity 8 is what most GIS",
    ):
        assert words in result.stdout
    flooded = gf.flood(gf.open_dem(JACKSBORO))
    for name in DEFAULT:
        assert f"jacksboro_{name}.tif" in result.stdout
        assert_identical(load(out / f"jacksboro_{name}.tif"), flooded[name])
    summary = json.loads((out / "jacksboro_summary.json").read_text())
    assert set(listing(out)) == {*summary["files"], "jacksboro_summary.json"}


def test_the_summary_is_the_same_everywhere(cli, hill, out):
    returned = gf.run(hill, out, exponent=np.inf, sea_level=np.float32(2))
    result = cli("run", hill, "-o", out, "--overwrite", "--json", "--exponent=inf", "--sea-level=2")
    assert json.loads(result.stdout) == returned
    relative = {name: f"hill_{name}.tif" for name in DEFAULT}
    assert json.loads((out / "hill_summary.json").read_text()) == returned | {"outputs": relative}
    assert returned["outputs"] == {name: str(out / file) for name, file in relative.items()}
    state = hill.stat()
    assert returned["inputs"] == [
        {"path": str(hill), "size": state.st_size, "mtime": state.st_mtime}
    ]
    assert (returned["format"], returned["status"], returned["error"]) == (1, "ok", None)
    assert returned["options"]["exponent"] == "inf"
    assert not {"chunks", "threads", "memory", "scratch", "scheduler"} & set(returned["options"])


def test_options_reach_the_results(cli, hill, out):
    flags = "--connectivity 8 --boundary wrap --exponent 1.1 --distance cells --sea-level 3"
    cli("run", hill, "-o", out, *flags.split(), "--no-route-flats", "--chunks=7", "--threads=1")
    routing = {"connectivity": 8, "boundary": "wrap", "distance": "cells", "sea_level": 3}
    flooded = gf.flood(load(hill), exponent=1.1, route_flats=False, **routing)
    for name in DEFAULT:
        assert_identical(load(out / f"hill_{name}.tif"), flooded[name])


def test_rasters_describe_themselves(tmp_path, out):
    heights = hills((520, 300))
    heights[:9] = np.nan
    files = gf.run(save(tmp_path / "d.tif", heights), out, outputs="all", chunks=256)["outputs"]
    for name in (*DEFAULT, "accumulation"):
        with rasterio.open(files[name]) as dataset:
            assert (dataset.profile["tiled"], dataset.profile["compress"]) == (True, "deflate")
            assert dataset.nodata == 255 if name == "sinks" else np.isnan(dataset.nodata)
            assert dataset.overviews(1) == [2, 4]
            assert all(dataset.descriptions + dataset.units)
            assert dataset.tags()["geoflood_version"] == gf.__version__
            assert (dataset.tags()["boundary"], dataset.tags()["exponent"]) == ("edge", "2")
            for band in dataset.indexes:
                cells = dataset.read(band, masked=True).astype(float)
                tags = dataset.tags(band)
                found = [
                    float(tags[f"STATISTICS_{s}"]) for s in ("MINIMUM", "MAXIMUM", "MEAN", "STDDEV")
                ]
                assert found == pytest.approx([cells.min(), cells.max(), cells.mean(), cells.std()])
    with rasterio.open(files["weights"]) as weights, rasterio.open(files["sinks"]) as sinks:
        assert weights.descriptions == ("N", "E", "S", "W")
        assert sinks.descriptions == ("flow direction (sink neighbour, D8 codes)",)
    with rasterio.open(files["sinks"], overview_level=1) as reduced:
        assert set(np.unique(reduced.read())) <= {0, 1, 4, 16, 64, 255}


@pytest.mark.parametrize("compress", ["zstd", "none"])
def test_compression_and_overviews(cli, out, compress):
    cli("run", JACKSBORO, "-o", out, "--outputs=depth", "--compress", compress, "--no-overviews")
    with rasterio.open(out / "jacksboro_depth.tif") as dataset:
        assert (dataset.profile.get("compress", "none"), dataset.overviews(1)) == (compress, [])
        assert dataset.read().sum() == 71_461


def test_odd_chunks_do_not_bloat_the_files(tmp_path):
    files = [
        gf.run(JACKSBORO, tmp_path / str(n), outputs="filled", chunks=n)["files"] for n in (90, 512)
    ]
    sizes = [each["jacksboro_filled.tif"]["size"] for each in files]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--connectivity 6", "'6' is not one of"),
        ("--exponent 0", "exponent must be a number above 0"),
        ("--exponent nan", "exponent must be a number above 0"),
        ("--sea-level inf", "finite"),
        ("--outputs filled,rivers", "not 'rivers'"),
        ("--outputs ,", "output must be"),
        ("--chunks 0", "chunk side"),
        ("--chunks 20000", "at most 16384"),
        ("--threads -1", "threads"),
        ("--band 0", "band"),
        ("--min-depth -1", "minimum depth"),
        ("--memory lots", "such as 2GB"),
        ("--mosaic a/b", "plain file name"),
        ("--runoff rain.tif", "add one to --outputs"),
        ("--overwrite --skip-existing", "contradict"),
    ],
)
def test_wrong_usage(cli, hill, out, arguments, cause):
    result = cli("run", hill, "-o", out, *arguments.split())
    assert (result.exit_code, result.stdout, out.exists()) == (2, "", False)
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "does not exist"), (b"", "not a raster"), (b"words", "not a raster")],
)
def test_bad_input(tmp_path, out, content, cause):
    path = tmp_path / "dem.tif"
    if content is not None:
        path.write_bytes(content)
    result = command("run", path, "-o", out)
    assert (result.returncode, result.stdout, out.exists()) == (1, "", False)
    (sentence,) = result.stderr.splitlines()
    assert sentence.startswith(f"Error: {path} ")
    assert cause in sentence


def test_existing_outputs_are_kept(cli, hill, out):
    cli("run", hill, "-o", out)
    before = listing(out)
    result = cli("run", hill, "-o", out, "--sea-level", 5)
    assert result.exit_code == 1
    assert "exists already; give --overwrite" in result.stderr
    assert listing(out) == before


def test_overwriting_removes_stale_sidecars_and_warns_of_older_outputs(cli, hill, out):
    cli("run", hill, "-o", out)
    stale = [out / f"hill_depth.tif{suffix}" for suffix in (".aux.xml", ".ovr")]
    for path in stale:
        path.write_text("old")
    result = cli("run", hill, "-o", out, "--overwrite", "--outputs", "depth,sinks", "--quiet")
    assert (result.exit_code, result.stdout) == (0, "")
    assert not any(path.exists() for path in stale)
    assert "not replaced" in result.stderr
    assert "hill_filled.tif" in result.stderr
    assert "hill_depth.tif" not in result.stderr


@pytest.mark.parametrize(
    ("text", "size"), [("2GB", 2e9), ("2GiB", 2**31), ("1.5 mb", 1.5e6), (900, 900)]
)
def test_sizes(text, size):
    assert Settings(memory=text).memory == size


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["run", "--help"]])
def test_help_imports_nothing_heavy(arguments):
    line = [sys.executable, "-X", "importtime", "-m", "geoflood", *arguments]
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numba", "dask", "xarray", "numpy", "rasterio", "rich"}


def test_rio_has_the_same_command(hill, out):
    rio = [sys.executable, "-c", "from rasterio.rio.main import main_group; main_group()"]
    subprocess.run([*rio, "geoflood", "run", hill, "-o", out, "--outputs", "filled"], check=True)
    assert_identical(load(out / "hill_filled.tif"), gf.fill(load(hill)))


def test_only_the_first_run_says_that_it_compiles(hill, out, tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    arguments = ("run", hill, "-o", out, "--outputs", "filled", "--overwrite")
    assert command(*arguments, env=environment).stderr.count("Compiling") == 1
    assert command(*arguments, env=environment).stderr == ""


def on_a_terminal(*arguments):
    """All that the command sends to a terminal, and the lines that are left on it."""
    if sys.platform == "win32":
        pytest.skip("needs a pseudo-terminal")
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    sent = b""
    with subprocess.Popen([*COMMAND, *arguments], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with suppress(OSError):  # the terminal closes with the process
            while block := os.read(ours, 65536):
                sent += block
    os.close(ours)
    lines, row = defaultdict(str), 0
    for piece in re.split(r"(\n|\r|\x1b\[[?\d;]*[a-zA-Z])", sent.decode()):
        row += (piece == "\n") - (piece == "\x1b[1A")
        if piece == "\x1b[2K":
            lines[row] = ""
        elif piece.isprintable():
            lines[row] += piece
    return sent.decode(), [lines[row] for row in sorted(lines) if lines[row]]


def test_a_terminal_gets_bars_and_names_stay_text(hill, out):
    sent, _ = on_a_terminal(
        "run", hill.rename(hill.with_name(file_name("[bold]\x1b[31m.tif"))), "-o", out
    )
    assert "━" in sent
    assert r"[bold]\x1b[31m.tif: " in sent
    assert "\x1b[31m.tif" not in sent


def test_the_bars_erase_nothing_but_themselves(hill, out):
    dems = (hill, hill.with_name("missing.tif"), JACKSBORO)
    arguments = ("run", *dems, "-o", out, "--overwrite", "--outputs=depth")
    command(*arguments)  # compiles
    piped = command(*arguments)
    assert sorted(on_a_terminal(*arguments)[1]) == sorted(
        (piped.stdout + piped.stderr).splitlines()
    )


@pytest.mark.parametrize("line", ["explain --size=4", "run {hill} -o {out} --outputs=all --rain=5"])
def test_the_command_does_without_pandas_and_scipy(hill, out, line):
    arguments = [word.format(hill=hill, out=out) for word in line.split()]
    script = (
        "import atexit, sys; from geoflood.__main__ import main; "
        "atexit.register(lambda: print({'pandas', 'scipy'} & set(sys.modules))); main()"
    )
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert (done.returncode, done.stdout.split()[-1]) == (0, b"set()")


def test_the_sea_is_told_from_stored_water(cli, tmp_path, out):
    coast = grid("-3 2 2 2 2 / -3 2 -1 1 2 / -3 2 2 2 2")
    printed = cli("run", save(tmp_path / "d.tif", coast), "-o", out, "--sea-level=0", "--chunks=2")
    assert "400 m³ on land, and 900 m³ in the sea" in printed.stdout
    stats = json.loads((out / "d_summary.json").read_text())["stats"]
    assert (stats["volume_m3"], stats["sea_volume_m3"]) == (1300, 900)
    assert "Sea: d" in (out / "d.qlr").read_text()


def test_runoff_times_area_is_not_called_an_area(hill, out):
    gf.run(hill, out, outputs="accumulation", runoff=hill, accumulation_units="m2")
    with rasterio.open(out / "hill_accumulation.tif") as written:
        assert written.units == ("runoff × m²",)
    assert "runoff × m²" in (out / "hill_accumulation.qml").read_text("utf-8")
