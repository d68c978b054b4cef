"""Large features: the peak under the least `--memory` that is accepted, and how the time grows.

Each job runs on an input, and on a quarter of it. Name the benchmarks to run, or none for all.
"""

import re
import shutil
import subprocess
from functools import partial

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


def rivers(path, count):
    """Winding reaches of 30 vertices, a third of a cell apart."""
    rng = np.random.default_rng(0)
    steps = np.exp(1j * (rng.uniform(0, 7, (count, 1)) + rng.normal(0, 0.3, (count, 30)).cumsum(1)))
    places = rng.uniform(10, SIDE - 10, (count, 2)) @ [[1], [1j]] + steps.cumsum(axis=1) / 3
    return write_shapes(path, shapely.linestrings, places.real, places.imag)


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


def ditches(folder, count):
    """Ditches with many pits of one level, which all cut their way to the border."""
    heights, rows = np.full((SIDE, SIDE), 90, np.float32), slice(8, None, SIDE // count)
    heights[rows, :500] = heights[rows, -500:] = 1.001
    heights[rows, 4:500:4] = heights[rows, -500:-2:4] = 1
    with rasterio.open(write_terrain(folder / "ditches.tif", "flat", SIDE), "r+") as dataset:
        dataset.write(heights, 1)
    return folder / "ditches.tif", "--breach=505cells", "--connectivity=8", "--outputs=ground"


def under_least_cap(out, *job, cap="1MB"):
    """The job's cost, and its cap: each refusal names the next one to try."""
    shutil.rmtree(out, ignore_errors=True)
    try:
        return measure(*GEOFLOOD, *job, "-o", out, f"--memory={cap}"), cap
    except subprocess.CalledProcessError as refusal:
        return under_least_cap(out, *job, cap=re.search(r"--memory (\d+MB)", refusal.stderr)[1])


def compare(folder, name, count, job_of, cap="1MB"):
    """Print the cap, the peak, and the CPU time for a quarter of the input and for all of it."""
    costs, sizes = [], []
    for part in (count // 4, count):
        cost, cap = under_least_cap(folder / "out", *job_of(part), cap=cap)
        assert cost.megabytes <= int(cap.removesuffix("MB")), (name, part, cost, cap)
        costs.append(cost)
        sizes.append(sum(file.stat().st_size for file in (folder / "out").iterdir()))
    row(
        name.format(f"{count:,}"),
        cap,
        f"{costs[1].megabytes:,.0f} MB",
        *(f"{cost.cpu_seconds:.1f} s" for cost in costs),
        f"{costs[1].cpu_seconds / costs[0].cpu_seconds:.1f}",
        f"{sizes[1] / sizes[0]:.1f}",
    )


def compare_options(folder, count, *cases):
    """Compare each case: an option, the input's name, its writer, and its suffix with any keys."""
    dem, warmed = write_terrain(folder / "dem.tif", "valleys", SIDE), set()
    for option, name, write, suffix in cases:
        suffix, bar, keys = suffix.partition("|")

        def job_of(count, option=option, write=write, suffix=suffix, keys=bar + keys):
            outputs = {"outlets": "catchment_ids", "earthworks": "filled,earthworks"}.get(
                option, "filled"
            )
            features = write(folder / "shapes.gpkg", count)
            return dem, f"--{option}={converted(features, suffix)}{keys}", f"--outputs={outputs}"

        if option not in warmed:  # compile its kernels
            measure(*GEOFLOOD, *job_of(100), "-o", folder / "out")
            warmed.add(option)
        compare(
            folder,
            f"`--{option}`: {name}, `.{suffix}` {keys.replace('|', ' ')}".strip(),
            count,
            job_of,
        )


def converted(path, suffix):
    other = path.with_suffix(f".{suffix}")
    if suffix == "csv":
        geopandas.read_file(path).to_wkt().to_csv(other, index=False)
    elif other != path:
        geopandas.read_file(path).to_file(other)
    return other


def many(folder):
    """100,000 shapes."""
    compare_options(
        folder,
        100_000,
        *(("walls", "{} buildings", strewn("walls"), s) for s in ("gpkg", "shp", "geojson", "csv")),
        ("walls", "{} lines across the DEM", long_lines, "gpkg"),
        ("culverts", "{} short lines", strewn("culverts"), "gpkg"),
        ("clip", "{} squares", strewn("walls"), "gpkg"),
        ("outlets", "{} points", strewn("drains"), "gpkg"),
    )


def long(folder):
    """A million vertices in one shape."""
    compare_options(
        folder,
        10**6,
        *(("walls", "a star of {} vertices", star, s) for s in ("gpkg", "geojson", "csv")),
        ("clip", "a star of {} vertices", star, "gpkg"),
        ("culverts", "a winding line of {} vertices", winding_line, "gpkg"),
    )


def earthworks(folder):
    """Many small works, a river network, and slopes that cover the DEM."""
    compare_options(
        folder,
        100_000,
        ("earthworks", "{} mounds", strewn("walls"), "gpkg|raise_by=height|slope=3"),
        ("earthworks", "{} river reaches", rivers, "gpkg|lower_by=5|width=40|slope=10"),
        ("earthworks", "{} river reaches", rivers, "gpkg|lower_by=5|slope=100000"),
    )
    star_with_slopes = "earthworks", "a star of {} vertices", star, "gpkg|raise_to=5000|slope=30"
    compare_options(folder, 10**6, star_with_slopes)


def breach(folder):
    """Many long cuts."""
    measure(*GEOFLOOD, *ditches(folder, 1), "-o", folder / "out")
    compare(folder, "`--breach 505cells`: {} ditches", 128, partial(ditches, folder), "600MB")


def nested(folder):
    """Gauges along one river, whose whole catchments grow with the square of their number."""
    measure(*GEOFLOOD, *gauged_river(folder, 100), "-o", folder / "out")
    compare(folder, "`--outlets`: {} nested gauges", 10_000, partial(gauged_river, folder))


if __name__ == "__main__":
    run_benchmarks(many, long, earthworks, breach, nested)
