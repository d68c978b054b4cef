"""Batches, interruptions and the first run. Name the benchmarks to run, or none for all."""

import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time

import rasterio
from affine import Affine
from common import (
    GEOFLOOD,
    JACKSBORO,
    REPEATS,
    measure,
    row,
    run_benchmarks,
    side_by_side,
    timed,
    write_terrain,
)


def tiles(folder):
    """196 tiles of 512², beside one DEM with as many cells."""
    (folder / "tiles").mkdir()
    tile = write_terrain(folder / "tile.tif", "valleys", 512)
    for number in range(14**2):
        with rasterio.open(shutil.copy(tile, folder / "tiles" / f"{number}.tif"), "r+") as copy:
            copy.transform *= Affine.translation(number % 14 * 512, number // 14 * 512)
    whole = write_terrain(folder / "whole.tif", "valleys", 14 * 512)
    lines = {dem: [*GEOFLOOD, dem, "-o", folder / "out"] for dem in (folder / "tiles", whole)}
    lines["threads"] = [*lines[folder / "tiles"], "--memory=8GB"]  # a cap keeps it in one process
    many, one, threads = side_by_side(lines, folder / "out").values()
    row(many, one, f"{many.seconds / one.seconds:.2f} times as long")
    row(many, threads, f"{many.seconds / threads.seconds:.2f} times as long as on threads alone")


def interruption(folder):
    """The wait after Ctrl-C, at 12 moments of a run with all outputs and its chunks on disk."""
    dem = write_terrain(folder / "dem.tif", "lakes", 8192)
    line = [
        *GEOFLOOD,
        dem,
        "-o",
        folder / "out",
        "--outputs=all",
        "--connectivity=8",
        "--memory=1GB",
    ]
    whole, waits = measure(*line).seconds, []
    for moment in range(12):
        with subprocess.Popen(line, stderr=subprocess.DEVNULL) as process:
            time.sleep(whole * (moment + 0.3) / 13)
            process.send_signal(signal.SIGINT)
            waits.append(timed(process.wait)[0])
        assert not list((folder / "out").glob(".*"))
    row(f"longest {max(waits):.2f} s", " ".join(f"{wait:.2f}" for wait in waits))


def first_run(folder):
    """The sample DEM with an empty cache of compiled kernels, and again."""
    for options in ([], ["--outputs=all"], ["--outputs=all", "--rain=50"]):
        line, firsts = [*GEOFLOOD, JACKSBORO, "-o", folder / "out", "--chunks=256", *options], []
        for _ in range(REPEATS):
            os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)
            firsts.append(measure(*line).seconds - measure(*line).seconds)
        row(" ".join(options), f"{statistics.median(firsts):.1f} s longer than the second")
    del os.environ["NUMBA_CACHE_DIR"]


def first_rain(folder):
    """`geoflood rain` on the town with an empty cache: with the second process, and without."""
    data, cache = JACKSBORO.parent, folder / "out" / "cache"  # which is emptied before each run
    starts = {"shared": "", "alone": "processes.start_call = lambda *_: None; "}
    script = "from geoflood.__main__ import main; from geoflood.job import processes; {}main()"
    python = [shutil.which("env"), f"NUMBA_CACHE_DIR={cache}", sys.executable, "-c"]
    for options in ([], ["--rain=80", "--assets", data / "town_houses.gpkg"]):
        job = ["rain", data / "town.tif", "-o", folder / "out", "--quiet", *options]
        lines = {name: [*python, script.format(start), *job] for name, start in starts.items()}
        shared, alone = side_by_side(lines, folder / "out").values()
        ratio = f"{shared.seconds / alone.seconds:.2f} times as long"
        row("with a rain and houses" if options else "bare", shared, alone, ratio)


run_benchmarks(tiles, interruption, first_run, first_rain)
