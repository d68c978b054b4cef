"""The catchments' parameters. Name the benchmarks to run, or none for all."""

import json
import os
import shutil
import statistics

import numpy as np
from common import GEOFLOOD, REPEATS, measure, row, run_benchmarks, write_terrain

SIDE = int(os.environ.get("SIDE", 8192))
GAUGES = 3000
USUAL, NEW = "--outputs=streams,catchments", "--outputs=streams,catchments,catchment_parameters"


def write_gauges(folder, dem):
    """Gauges at even steps along the longest river, so that each lies below all before it."""
    import geopandas
    import shapely

    options = "--connectivity=8", "--outputs=catchment_parameters"
    measure(*GEOFLOOD, dem, "-o", folder / "river", *options)
    paths = geopandas.read_file(folder / "river/dem_catchment_parameters.gpkg")
    river = shapely.get_coordinates(paths.geometry[paths.path_length_m.idxmax()])
    places = river[np.unique(np.linspace(0, len(river) - 1, GAUGES).astype(int))]
    np.savetxt(folder / "gauges.csv", places, "%.1f", ",", header="x,y", comments="")
    return [f"--outlets={folder / 'gauges.csv'}", "--snap=0"]


def count(folder):
    stats = json.loads((folder / "out/dem_summary.json").read_text())["stats"]
    return f"{stats['catchments']:,} catchments"


def added(folder):
    """A job of streams and catchments: with the parameters, and without."""
    for name in ("valleys", "lakes"):
        dem = write_terrain(folder / "dem.tif", name, SIDE)
        for outlets in os.environ.get("OUTLETS", "mouths,reaches,puddles,gauges").split(","):
            options = write_gauges(folder, dem) if outlets == "gauges" else [f"--outlets={outlets}"]
            line = [*GEOFLOOD, dem, "-o", folder / "out", "--connectivity=8", *options]
            costs = {NEW: [], USUAL: []}
            for outputs in [*costs] * REPEATS:
                shutil.rmtree(folder / "out", ignore_errors=True)
                costs[outputs].append(measure(*line, outputs))
            for kind in ("seconds", "cpu_seconds"):
                new, usual = (
                    statistics.median(getattr(c, kind) for c in runs) for runs in costs.values()
                )
                times = f"{new:.2f} and {usual:.2f} {kind.replace('cpu_', 'CPU ')}"
                row(name, outlets, count(folder), times, f"{new / usual:.2f} times as long")


def memory(folder):
    """That job on twice the side, under --memory 1GB. For mouths it has the three rasters too."""
    for name in ("valleys", "lakes"):
        dem = write_terrain(folder / "dem.tif", name, 2 * SIDE)
        line = [*GEOFLOOD, dem, "-o", folder / "out", "--connectivity=8", "--memory=1GB"]
        kinds = {
            "mouths": [f"{NEW},slope,upstream_area,flow_length"],
            "reaches": [NEW, "--outlets=reaches"],
            "gauges": [NEW, *write_gauges(folder, dem)],
        }
        for outlets, options in kinds.items():
            shutil.rmtree(folder / "out", ignore_errors=True)
            row(name, outlets, measure(*line, *options), count(folder))


run_benchmarks(added, memory)
