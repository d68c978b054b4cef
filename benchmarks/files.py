"""Whole processes, from file to file. Name the benchmarks to run, or none for all."""

import os
import sys
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from common import (
    GEOFLOOD,
    JACKSBORO,
    RELEASE,
    measure,
    punch_voids,
    released,
    row,
    run_benchmarks,
    side_by_side,
    write_features,
    write_terrain,
)

SIDE = int(os.environ.get("SIDE", 8192))
PEER = [sys.executable, Path(__file__).with_name("peers.py")]
PLAIN = ["--connectivity", "8", "--compress", "none", "--no-overviews"]


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read()


def race(folder, options, peers, prepare=None, release=None):
    out = folder / "out"
    ours = {"geoflood": GEOFLOOD} | ({RELEASE: release} if release else {})
    for name in ("valleys", "lakes"):
        dem = write_terrain(folder / "dem.tif", name, SIDE)
        if prepare:
            prepare(dem)
        lines = {tool: [*line, dem, "-o", out, *options] for tool, line in ours.items()}
        costs = side_by_side(lines | {peer: [*PEER, peer, dem, out] for peer in peers}, out)
        own = costs.pop("geoflood")
        row(name, "geoflood", own)
        for tool, cost in costs.items():
            row(name, tool, cost, f"{cost.seconds / own.seconds:.2f}× as long")


def fill(folder):
    """Fill, 8 neighbours, uncompressed."""
    race(
        folder, ["--outputs=filled", *PLAIN], ["topotoolbox_fill", "richdem_fill", "whitebox_fill"]
    )


def fill_with_dask(folder):
    """The same beside xarray-spatial, which needs Python 3.12, and much time above SIDE=2048."""
    race(folder, ["--outputs=filled", *PLAIN], ["xarray_spatial_fill"])


def agreement(folder):
    """The cells of 2048² in which a peer's filled file differs from geoflood's."""
    for name in ("valleys", "lakes"):
        dem = write_terrain(folder / "dem.tif", name, 2048)
        measure(*GEOFLOOD, dem, "-o", folder, "--outputs=filled", *PLAIN)
        for peer in ("topotoolbox", "richdem", "whitebox", "xarray_spatial"):
            measure(*PEER, f"{peer}_fill", dem, folder)
            row(name, peer, (read(folder / "filled.tif") != read(folder / "dem_filled.tif")).sum())


def accumulation(folder):
    """Fill and multiple-direction accumulation, 8 neighbours, uncompressed."""
    options = ["--outputs=filled,accumulation", *PLAIN]
    race(folder, options, ["whitebox_accumulate", "richdem_accumulate"], release=released(folder))


def other_accumulations(folder):
    """The same with other exponents, a runoff raster and in degrees, beside the release alone."""

    def in_degrees(dem):
        with rasterio.open(dem, "r+") as dataset:
            dataset.crs, dataset.transform = "EPSG:4326", Affine(1 / 3600, 0, 9, 0, -1 / 3600, 55)

    options, release = ["--outputs=filled,accumulation", *PLAIN], released(folder)
    runoff = write_terrain(folder / "runoff.tif", "noise", SIDE)
    for flag in ("--exponent=1.1", "--exponent=inf", f"--runoff={runoff}"):
        row(flag)
        race(folder, [*options, flag], [], release=release)
    row("latitude and longitude")
    race(folder, options, [], in_degrees, release)


def puddles(folder):
    """A million puddles with their outlines, beside the rasters that they are found from."""
    dem = write_terrain(folder / "dem.tif", "valleys", SIDE)
    line = [*GEOFLOOD, dem, "-o", folder / "out"]
    lines = {outputs: [*line, f"--outputs={outputs}"] for outputs in ("puddles", "depth,sinks")}
    table, rasters = side_by_side(lines, folder / "out").values()
    row(table, rasters, f"{table.seconds / rasters.seconds:.2f} times as long")


def sparse(folder):
    """Two tiles of 1000² that lie 100,000 cells apart each way, beside two that touch."""
    tiles = {
        apart: write_terrain(folder / f"{apart}.tif", "lakes", 1000) for apart in (0, 1000, 100_000)
    }
    for apart, tile in tiles.items():
        with rasterio.open(tile, "r+") as dataset:
            dataset.transform *= Affine.translation(apart, apart)
    for options in (["--outputs=filled"], [], ["--outputs=all", "--rain=50"]):
        line = [*GEOFLOOD, "-o", folder / "out", "--mosaic=both", *options, tiles[0]]
        lines = {apart: [*line, tiles[apart]] for apart in (1000, 100_000)}
        near, far = side_by_side(lines, folder / "out").values()
        written = sum(file.stat().st_size for file in (folder / "out").iterdir())
        row(" ".join(options), near, far, f"{written / 1e6:.0f} MB of files")


def rain(folder):
    """The depth after 100 mm of rain, 8 neighbours, uncompressed."""
    options = ["--rain=100", "--outputs=rain_depth", *PLAIN]
    race(folder, options, ["richdem_rain"], release=released(folder))


def five_rains(folder):
    """The same for five rains, beside one."""
    for name in ("valleys", "lakes"):
        dem = write_terrain(folder / "dem.tif", name, SIDE)
        line = [*GEOFLOOD, dem, "-o", folder / "out", "--outputs=rain_depth", *PLAIN]
        lines = {rains: [*line, f"--rain={rains}"] for rains in ("100", "10,30,50,100,200")}
        one, five = side_by_side(lines, folder / "out").values()
        row(name, one, five, f"{five.seconds / one.seconds:.2f} times as long")


def streams(folder):
    """Stream lines, catchment ids and the height above drainage, 8 neighbours, uncompressed."""
    options = ["--outputs=streams,catchment_ids,hand", *PLAIN]
    race(folder, options, ["topotoolbox_streams", "whitebox_streams"])


def breach(folder):
    """The ground after breaching up to 100 cells, 8 neighbours, uncompressed."""
    race(folder, ["--breach=100cells", "--outputs=ground", *PLAIN], ["richdem_breach"])


def corrections(folder):
    """What each other correction, with 100,000 features or voids, adds to fill and sinks."""
    out, dem = folder / "out", write_terrain(folder / "dem.tif", "valleys", SIDE)
    line = [*GEOFLOOD, dem, "-o", out, "--outputs=filled,sinks", *PLAIN]
    flags = [
        f"--{kind}={write_features(folder / f'{kind}.gpkg', kind, SIDE, 100_000)}"
        for kind in ("walls", "culverts", "drains")
    ]
    for group in ([*flags, "--closed"], ["--fill-voids"]):
        if "--fill-voids" in group:
            punch_voids(dem, 100_000)
        costs = side_by_side({"": line} | {flag: [*line, flag] for flag in group}, out)
        for flag in group:
            ratio = costs[flag].seconds / costs[""].seconds
            row(flag.partition("=")[0], costs[flag], costs[""], f"{ratio:.2f} times as long")


def breached_lidar(folder):
    """What is cut from lidar_potholes_dem.tif, of the folder GEOFLOOD_TEST_DEMS."""
    dem = Path(os.environ["GEOFLOOD_TEST_DEMS"]) / "lidar_potholes_dem.tif"
    measure(*GEOFLOOD, dem, "-o", folder, "--breach=200cells", "--outputs=ground,depth", *PLAIN)
    measure(*PEER, "richdem_breach", dem, folder)
    for tool, file in (("geoflood", f"{dem.stem}_ground.tif"), ("RichDEM", "ground.tif")):
        row(tool, f"{np.abs(read(folder / file) - read(dem)).sum():,.0f} m³ changed")
    row("wet cells left", (read(folder / f"{dem.stem}_depth.tif") > 0).sum())


def default(folder):
    """The default outputs, beside a script that only reads the DEM and writes the same bands."""

    def keep_answers(dem):
        measure(*GEOFLOOD, dem, "-o", folder / "answers", "--connectivity=8")
        for path in (folder / "answers").glob("*.tif"):
            np.save(folder / f"answer_{path.stem}.npy", read(path))

    race(folder, ["--connectivity=8"], ["bare_rasterio"], keep_answers)


def small(folder):
    """The sample DEM, beside importing the libraries."""
    imports = [sys.executable, "-c", "import rasterio, xarray, dask.array, numba"]
    lines = {"geoflood": [*GEOFLOOD, JACKSBORO, "-o", folder / "out"], "imports": imports}
    ours, theirs = side_by_side(lines, folder / "out", repeats=7).values()
    row(ours, theirs, f"{ours.seconds / theirs.seconds:.2f} times as long")


def scaling(folder):
    """The default outputs with 8 neighbours on 4096² cells, and on 16 times as many."""
    for name in ("valleys", "lakes"):
        dems = [write_terrain(folder / f"{side}.tif", name, side) for side in (4096, 16384)]
        lines = {dem: [*GEOFLOOD, dem, "-o", folder / "out", "--connectivity=8"] for dem in dems}
        few, many = side_by_side(lines, folder / "out").values()
        row(name, few, many, f"{many.seconds / few.seconds / 16:.2f} times as long a cell")


run_benchmarks(
    fill,
    fill_with_dask,
    agreement,
    accumulation,
    other_accumulations,
    puddles,
    sparse,
    rain,
    five_rains,
    streams,
    breach,
    corrections,
    breached_lidar,
    default,
    small,
    scaling,
)
