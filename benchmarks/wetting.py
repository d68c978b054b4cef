"""The rain and the sea that wet cells and assets. Name the benchmarks to run, or none for all."""

import json
import os

from common import (
    GEOFLOOD,
    measure,
    row,
    run_benchmarks,
    side_by_side,
    write_features,
    write_terrain,
)

SIDE = int(os.environ.get("SIDE", 8192))
PLAIN = ["--connectivity=8", "--compress=none", "--no-overviews"]
BUILDINGS = 100_000


def against(folder, new, usual):
    """Time a job beside a usual one, on both terrains."""
    for name in ("valleys", "lakes"):
        dem = write_terrain(folder / "dem.tif", name, SIDE)
        line = [*GEOFLOOD, dem, "-o", folder / "out", *PLAIN]
        one, other = side_by_side({1: line + new, 2: line + usual}, folder / "out").values()
        row(name, one, other, f"{one.seconds / other.seconds:.2f} times as long")


def rain(folder):
    """rain_to_wet, beside the depth after one rain."""
    against(folder, ["--outputs=rain_to_wet"], ["--outputs=rain_depth", "--rain=100"])


def sea(folder):
    """sea_to_wet from a point in a corner, beside the fill."""
    against(folder, ["--outputs=sea_to_wet", "--sea=15,5999985"], ["--outputs=filled"])


def exposure(folder):
    """A job with rain_depth, rain_flow and rain_to_wet: with 100,000 buildings, and without."""
    buildings = write_features(folder / "buildings.gpkg", "walls", SIDE, BUILDINGS)
    rasters = "--outputs=rain_depth,rain_flow,rain_to_wet"
    against(
        folder,
        ["--rain=100", f"{rasters},exposure", f"--assets={buildings}"],
        ["--rain=100", rasters],
    )


def memory(folder):
    """rain_to_wet and those buildings on 16384² cells, under --memory 1GB."""
    buildings = write_features(folder / "buildings.gpkg", "walls", 16384, BUILDINGS)
    for name in ("valleys", "lakes"):
        dem = write_terrain(folder / "dem.tif", name, 16384)
        options = "--outputs=rain_to_wet,exposure", f"--assets={buildings}", "--connectivity=8"
        cost = measure(*GEOFLOOD, dem, "-o", folder / "out", *options, "--memory=1GB")
        stats = json.loads((folder / "out/dem_summary.json").read_text())["stats"]
        row(name, cost, f"{stats['assets']:,} assets")


run_benchmarks(rain, sea, exposure, memory)
