"""Terrain to measure on, and how a process is measured."""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window

JACKSBORO = Path(__file__).parents[1] / "data" / "jacksboro.tif"
GEOFLOOD = [sys.executable, "-m", "geoflood", "run", "--quiet", "--overwrite"]
RELEASE = os.environ.get("RELEASE", "32c83e8")  # the revision to compare with
REPEATS = int(os.environ.get("REPEATS", 3))
NO_TABLE = "filled,depth,sinks,drop_total,weights,accumulation,preview"
BASIC = f"{NO_TABLE},puddles"
TILED = {"tiled": True, "blockxsize": 256, "blockysize": 256}


def terrain(name, side, rows=None):
    """The float32 heights of a square terrain, or some of its rows."""
    y, x = np.arange(side)[rows or slice(None)], np.arange(side)
    if name in ("lakes", "valleys"):
        with rasterio.open(JACKSBORO) as dataset:
            sample = dataset.read(1).astype(np.float32)
        mirrored = (np.pad(np.arange(n), (0, side), "symmetric") for n in sample.shape)
        heights = sample[np.ix_(next(mirrored)[y], next(mirrored)[x])]
        return heights + np.float32(2 * (name == "valleys")) * y[:, None].astype(np.float32)
    if name == "plane":
        return np.repeat(y[:, None], side, axis=1).astype(np.float32)
    if name == "flat":
        return np.zeros((y.size, side), np.float32)
    heights = np.random.default_rng(y[0]).integers(1, 10, (y.size, side)).astype(np.float32)
    if name == "islands":
        heights[np.ix_(y % 4 == 2, x % 4 == 2)] = 30
    if name in ("lake", "islands"):
        heights[np.isin(y, (0, side - 1))] = heights[:, [0, -1]] = 20
        heights[y == 0, 1] = 15
    return heights


def write_terrain(path, name, side, layout=TILED):
    place = {"crs": "EPSG:32633", "transform": Affine(30, 0, 0, 0, -30, 6e6)}
    size = {"height": side, "width": side, "count": 1, "dtype": "float32", "bigtiff": "if_safer"}
    with (
        rasterio.Env(GDAL_CACHEMAX=2**26),
        rasterio.open(path, "w", driver="GTiff", **place, **size, **layout) as dataset,
    ):
        for top in range(0, side, 256):
            heights = terrain(name, side, slice(top, top + 256))
            dataset.write(heights, 1, window=Window(0, top, side, len(heights)))
    return path


def write_features(path, kind, side, count):
    """Buildings, culverts or inlets, strewn over a terrain of `write_terrain`."""
    import geopandas
    import shapely

    rng = np.random.default_rng(0)
    centres = rng.uniform(5, side - 5, (count, 1, 2))
    arms = np.exp(1j * rng.uniform(0, 7, (count, 1))) * rng.uniform(1, 4, (count, 1))
    corners = arms * {"walls": [1, 1j, -1, -1j], "culverts": [1, -1], "drains": [0]}[kind]
    places = (centres + np.stack((corners.real, corners.imag), -1)) * (30, -30) + (0, 6e6)
    make = {"walls": shapely.polygons, "culverts": shapely.linestrings, "drains": shapely.points}
    shapes, fields = make[kind](places).ravel(), {"height": rng.uniform(3, 20, count)}
    geopandas.GeoDataFrame(fields, geometry=shapes, crs="EPSG:32633").to_file(path)
    return path


def punch_voids(path, count):
    with rasterio.open(path, "r+") as dataset:
        heights = dataset.read(1)
        rows, columns = np.random.default_rng(0).integers(5, len(heights) - 5, (2, count))
        for down, across in np.ndindex(3, 3):
            heights[rows + down, columns + across] = np.nan
        dataset.write(heights, 1)


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float | None = None

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


# A child inherits its parent's peak size, so a small process stands between.
_WATCH = """import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime)
sys.exit(bool(status))"""


def measure(*line):
    """A whole process's wall time, peak resident size and CPU time, on Linux."""
    os.sync()
    watched = [sys.executable, "-S", "-c", _WATCH, *map(str, line)]
    printed = subprocess.run(watched, check=True, capture_output=True, text=True).stdout
    return Cost(*map(float, printed.split()[-3:]))


def side_by_side(lines, out, repeats=REPEATS):
    """Each command's median time and highest peak, taking turns. `out` is emptied before each."""
    costs = {name: [] for name in lines}
    for left in reversed(range(repeats)):
        # A virtual machine is slow to give memory that the last process did not use.
        for name, line in list(lines.items())[:: -1 if left % 2 else 1]:
            shutil.rmtree(out, ignore_errors=True)
            out.mkdir()
            costs[name].append(measure(*line))
    return {
        name: Cost(statistics.median(c.seconds for c in runs), max(c.megabytes for c in runs))
        for name, runs in costs.items()
    }


def released(folder):
    """Unpack the revision RELEASE into the folder, and return its counterpart of GEOFLOOD."""
    tree, archive = folder / "released", folder / "released.zip"
    pack = ["git", "archive", f"--output={archive}", RELEASE, "geoflood"]
    subprocess.run(pack, cwd=Path(__file__).parents[1], check=True)
    shutil.unpack_archive(archive, tree)
    compileall.compile_dir(tree, quiet=1)
    line = [shutil.which("env"), f"PYTHONPATH={tree}", sys.executable, "-P", *GEOFLOOD[1:]]
    warm_up(line, folder)
    return line


def warm_up(line, folder):
    """Have the kernels compiled."""
    options = ["-o", folder / "warm", "--outputs=all", "--rain=30", "--chunks=256"]
    for neighbours in (4, 8):  # some are compiled for each
        measure(*line, JACKSBORO, *options, f"--connectivity={neighbours}")


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def run_benchmarks(*benchmarks):
    """Call those that the command line names, or all, each with an empty folder."""
    compileall.compile_dir(Path(__file__).parents[1] / "geoflood", quiet=1)  # as pip does
    for benchmark in benchmarks:
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                warm_up(GEOFLOOD, Path(folder))
                print(f"\n{benchmark.__name__}: {benchmark.__doc__}", flush=True)
                benchmark(Path(folder))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
