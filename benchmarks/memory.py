"""Peak resident size against `--memory`. Name the benchmarks to run, or none for all."""

import json
import re
import shutil
import subprocess
import sys

from common import (
    BASIC,
    GEOFLOOD,
    NO_TABLE,
    TILED,
    measure,
    row,
    run_benchmarks,
    write_features,
    write_terrain,
)

STRIPED = {"compress": "deflate", "zlevel": 1, "num_threads": "all_cpus"}


def least_cap(refusal):
    print(refusal.stderr.strip())
    return re.search(r"--memory (\w+)", refusal.stderr)[1]


def capped(folder, name, side, cap, *options, layout=TILED):
    dem, out = write_terrain(folder / "dem.tif", name, side, layout), folder / "out"
    line = [*GEOFLOOD, dem, "-o", out, *options]
    if cap is None:
        cap = least_cap(subprocess.run([*line, "--memory=1MB"], capture_output=True, text=True))
    try:
        cost = measure(*line, "--memory", cap)
    except subprocess.CalledProcessError as refusal:  # of a table
        capped(folder, name, side, least_cap(refusal), *options, layout=layout)
        return
    stats = json.loads((out / "dem_summary.json").read_text())["stats"]
    counts = (stats.get(count, "") for count in ("puddles_found", "pits_found", "reaches"))
    row(name + ", striped" * (layout is STRIPED), f"{side}²", " ".join(options), cap, cost, *counts)
    shutil.rmtree(out)


def tables(folder):
    """All outputs, with four million puddles."""
    capped(folder, "valleys", 16384, "1GB", "--outputs=all")


def large(folder):
    """Real terrain, far larger than the cap."""
    for name in ("valleys", "lakes"):
        capped(folder, name, 16384, "1GB", f"--outputs={BASIC}", "--connectivity=8")
    capped(folder, "lakes", 32768, "2GB", "--connectivity=8")


def rain(folder):
    """Three rains: with the table, without it, and in one lake of many pits."""
    rains = ["--rain=30,80,200", "--connectivity=8"]
    for name in ("valleys", "lakes"):
        capped(folder, name, 16384, "1GB", *rains)
        capped(folder, name, 16384, "1GB", *rains, "--outputs=rain_depth,rain_flow")
    for name in ("noise", "lake"):
        for side in (2048, 4096):
            capped(folder, name, side, "700MB", *rains, "--outputs=rain_depth")
    capped(folder, "plane", 4096, None, *rains, "--outputs=rain_depth,rain_flow")


def streams(folder):
    """The six outputs of streams and catchments."""
    six = "--outputs=streams,stream_order,catchments,catchment_ids,hand,wetness"
    for name in ("valleys", "lakes"):
        capped(folder, name, 16384, "1GB", six, "--connectivity=8")
    for area in ("100cells", "10cells"):
        capped(folder, "lakes", 4096, "800MB", six, "--connectivity=8", f"--stream-area={area}")


def corrections(folder):
    """A million buildings, and long breaches at the least cap that geoflood accepts."""
    walls = write_features(folder / "walls.gpkg", "walls", 8192, 10**6)
    capped(folder, "valleys", 8192, None, f"--walls={walls}", "--outputs=ground")
    for length in ("100cells", "12km"):
        capped(
            folder,
            "lakes",
            4096,
            None,
            f"--breach={length}",
            "--outputs=ground",
            "--connectivity=8",
        )


def worst(folder):
    """The hardest terrains and the hardest file. Noise has its table measured apart."""
    for name in ("flat", "lake", "plane"):
        capped(folder, name, 16384, "1GB", f"--outputs={BASIC}", "--connectivity=8")
    capped(folder, "noise", 16384, "1GB", f"--outputs={NO_TABLE}", "--connectivity=8")
    capped(folder, "lakes", 16384, "1GB", f"--outputs={BASIC}", "--connectivity=8", layout=STRIPED)


def least(folder):
    """The least cap that geoflood accepts."""
    for name in ("flat", "plane", "noise"):
        capped(folder, name, 4096, None, f"--outputs={NO_TABLE}", "--connectivity=8")
    capped(folder, "lakes", 4096, None, "--outputs=all", "--connectivity=8", layout=STRIPED)


def puddles(folder):
    """What the table adds, in time and in memory, for each of millions of puddles."""
    for side in (2048, 4096, 8192):
        capped(folder, "noise", side, "800MB", "--outputs=puddles")
    for side in (1024, 2048):  # one lake, with an island in every 16 cells
        capped(folder, "islands", side, "800MB", "--outputs=puddles")


def python(folder):
    """write_raster(fill(open_dem(path)), out), on 1 GB of heights."""
    dem = write_terrain(folder / "dem.tif", "lakes", 16384)
    script = (
        "import sys, geoflood as g; g.write_raster(g.fill(g.open_dem(sys.argv[1])), sys.argv[2])"
    )
    row(measure(sys.executable, "-c", script, dem, folder / "filled.tif"))


run_benchmarks(tables, large, rain, streams, corrections, worst, least, puddles, python)
