"""Large features: the peak under the least `--memory` that is accepted, and how the time grows.

Each job runs on an input, and on a quarter of it. Name the benchmarks to run, or none for all.
"""

import re
import shutil
import subprocess

import geopandas
import numpy as np
import rasterio
import shapely
from common import GEOFLOOD, measure, row, run_benchmarks, write_features, write_terrain

SIDE = 2048


def write_shapes(path, make, columns, rows):
    """Shapes on a terrain of `write_terrain`. The last axis counts a shape's vertices."""
    shapes = np.atleast_1d(make(np.stack((30 * columns, 6e6 - 30 * rows), -1)))
    geopandas.GeoDataFrame(geometry=shapes, crs="EPSG:32633").to_file(path)
    return path


def star(path, count):
    """A polygon whose spikes are about 70 cells long."""
    radii = np.random.default_rng(0).uniform(0.39, 0.49, count) * SIDE
    corners = radii * np.exp(2j * np.pi * np.arange(count) / count) + (1 + 1j) * SIDE / 2
    return write_shapes(path, shapely.polygons, corners.real, corners.imag)


def winding_line(path, count):
    """A line to and fro, with a vertex in each cell, in the first 1000² cells."""
    rows, columns = np.divmod(np.arange(count), 1000)
    columns = np.where(rows % 2, 999 - columns, columns)
    return write_shapes(path, shapely.linestrings, columns + 0.4, rows + 0.4)


def long_lines(path, count):
    """Straight lines from the top of the terrain to its bottom."""
    columns = np.random.default_rng(0).uniform(0, SIDE, (count, 2))
    return write_shapes(path, shapely.linestrings, columns, np.tile([1, SIDE - 1], (count, 1)))


def strewn(kind):
    return lambda path, count: write_features(path, kind, SIDE, count)


def gauged_river(folder, count):
    """A valley between jagged ridges, with a gauge in each cell of its river."""
    rows, aside = np.arange(count + 2)[:, None], np.abs(np.arange(33) - 16)
    heights = np.where(aside < 10 + rows // 10 % 2 * 3, 10 * aside + count + 2 - rows, -aside)
    with rasterio.open(write_terrain(folder / "river.tif", "flat", 1)) as sample:
        profile = sample.profile | {"height": count + 2, "width": 33}
    with rasterio.open(folder / "river.tif", "w", **profile) as dataset:
        dataset.write(heights.astype(np.float32), 1)
    columns = np.full(count, 16.5)
    gauges = write_shapes(folder / "gauges.gpkg", shapely.points, columns, np.arange(count) + 1.5)
    return folder / "river.tif", f"--outlets={gauges}", "--snap=0", "--outputs=catchments"


def under_least_cap(out, *job, cap="1MB"):
    """The job's cost, and its cap: each refusal names the next one to try."""
    shutil.rmtree(out, ignore_errors=True)
    try:
        return measure(*GEOFLOOD, *job, "-o", out, f"--memory={cap}"), cap
    except subprocess.CalledProcessError as refusal:
        return under_least_cap(out, *job, cap=re.search(r"--memory (\d+MB)", refusal.stderr)[1])


def compare(folder, name, count, job_of):
    """Print the cap, the peak, the CPU time, its ratio to a quarter's, and the files' size."""
    out = folder / "out"
    _, cap = under_least_cap(out, *job_of(100))  # which also compiles the kernels
    quarter, cap = under_least_cap(out, *job_of(count // 4), cap=cap)
    before = sum(file.stat().st_size for file in out.iterdir())
    whole, cap = under_least_cap(out, *job_of(count), cap=cap)
    size = sum(file.stat().st_size for file in out.iterdir())
    row(
        name.format(f"{count:,}"),
        cap,
        f"{whole.megabytes:,.0f} MB",
        f"{whole.cpu_seconds:.1f} s",
        f"{whole.cpu_seconds / quarter.cpu_seconds:.1f}",
        f"{size / 1e6:,.0f} MB, {size / before:.1f} times a quarter's",
    )
    assert whole.megabytes <= int(cap.removesuffix("MB"))


def compare_option(folder, option, name, count, write, *more, suffix="gpkg"):
    dem = write_terrain(folder / "dem.tif", "valleys", SIDE)
    more = more or ["--outputs=filled"]

    def job_of(count):
        return dem, f"--{option}={write(folder / f'features.{suffix}', count)}", *more

    compare(folder, f"`--{option}`: {name}", count, job_of)


def many(folder):
    """100,000 shapes."""
    compare_option(folder, "walls", "{} buildings", 100_000, strewn("walls"))
    compare_option(folder, "walls", "{} lines across the DEM", 100_000, long_lines)
    compare_option(folder, "culverts", "{} short lines", 100_000, strewn("culverts"))
    compare_option(folder, "drains", "{} points", 100_000, strewn("drains"))
    compare_option(folder, "clip", "{} squares", 100_000, strewn("walls"))
    compare_option(
        folder, "outlets", "{} points", 100_000, strewn("drains"), "--outputs=catchment_ids"
    )


def long(folder):
    """A million vertices in one shape."""
    for option in ("walls", "drains", "clip"):
        compare_option(folder, option, "a star of {} vertices", 10**6, star)
    for option in ("walls", "culverts"):
        compare_option(folder, option, "a winding line of {} vertices", 10**6, winding_line)


def nested(folder):
    """Gauges along one river, whose whole catchments grow with the square of their number."""
    compare(folder, "`--outlets`: {} nested gauges", 10_000, lambda n: gauged_river(folder, n))


if __name__ == "__main__":
    run_benchmarks(many, long, nested)
