"""The report's size, time and memory. Name the benchmarks to run, or none for all."""

import os
import sys

from common import row, run_benchmarks, side_by_side, write_features, write_terrain

SIDE = int(os.environ.get("SIDE", 16384))
TERRAINS = os.environ.get("TERRAINS", "valleys,lakes").split(",")
BUILDINGS = 100_000


def against(folder, command, outputs, *options):
    """Time a job with the report beside the same without it, under --memory 1GB."""
    row("terrain", "with the report", "without", "it adds", "its size")
    for name in TERRAINS:
        dem = write_terrain(folder / "dem.tif", name, SIDE)
        line = [sys.executable, "-m", "geoflood", command, dem, "-o", folder / "out", "--quiet"]
        line += ["--memory=1GB", *options]
        lines = {1: [*line, f"--outputs={outputs}"], 2: [*line, f"--outputs={outputs},report"]}
        plain, reported = side_by_side(lines, folder / "out").values()
        size = (folder / "out/dem_report.html").stat().st_size
        row(
            name,
            reported,
            plain,
            f"{reported.seconds / plain.seconds - 1:.0%}",
            f"{size / 1e6:.1f} MB",
        )


def buildings(folder):
    return f"--assets={write_features(folder / 'buildings.gpkg', 'walls', SIDE, BUILDINGS)}"


def assets(folder):
    """rain_to_wet and the exposure of 100,000 buildings."""
    against(folder, "rain", "rain_to_wet,exposure", buildings(folder))


def rains(folder):
    """The defaults of `geoflood rain`, with two rains and those buildings."""
    outputs = "rain_depth,rain_flow,puddles,rain_to_wet,ponds,exposure"
    against(folder, "rain", outputs, "--rain=30,80", buildings(folder))


def catchments(folder):
    """The defaults of `geoflood catchments`."""
    against(folder, "catchments", "streams,catchments,catchment_parameters")


run_benchmarks(assets, rains, catchments)
