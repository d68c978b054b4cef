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

RAIN = "--outputs=rain_depth,rain_flow,puddles"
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
    capped(folder, "lakes", 32768, "2GB", "--connectivity=8")


def rain(folder):
    """Three rains, with the table."""
    capped(folder, "valleys", 16384, "1GB", "--rain=30,80,200", "--connectivity=8", RAIN)


def refusals(folder):
    """Tables that do not fit, and so run again under the cap that their refusal names."""
    capped(folder, "noise", 6144, "700MB", "--rain=30,80,200", "--outputs=rain_depth,puddles")
    capped(folder, "lake", 4096, "700MB", "--rain=30,80,200", "--outputs=rain_depth")
    capped(folder, "islands", 3072, "700MB", "--outputs=puddles")
    capped(folder, "lakes", 4096, "700MB", "--outputs=streams,catchments", "--stream-area=4cells")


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


def python(folder):
    """write_raster(fill(open_dem(path)), out), on 1 GB of heights."""
    dem = write_terrain(folder / "dem.tif", "lakes", 16384)
    script = (
        "import sys, geoflood as g; g.write_raster(g.fill(g.open_dem(sys.argv[1])), sys.argv[2])"
    )
    row(measure(sys.executable, "-c", script, dem, folder / "filled.tif"))


run_benchmarks(tables, large, rain, refusals, corrections, worst, least, python)
