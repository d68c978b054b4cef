"""Joined borders beside open ones. Name the benchmarks to run, or none for all."""

import os

from common import (
    GEOFLOOD,
    REPEATS,
    measure,
    row,
    run_benchmarks,
    write_terrain,
)

SIDE = int(os.environ.get("SIDE", 8192))
BOUNDARIES = ("edge", "cylinder", "torus")
PLAIN = ["--connectivity=8", "--compress=none", "--no-overviews"]
JOBS = {
    "accumulation": ["--outputs=filled,accumulation"],
    "rain": ["--outputs=rain_depth", "--rain=100"],
    "catchments": ["--outputs=streams,catchments"],
}


def speed(folder):
    """The least CPU time under each boundary, and its ratio to that under edge."""
    row("terrain", "job", *BOUNDARIES)
    for name in os.environ.get("TERRAINS", "lakes,valleys").split(","):
        dem = write_terrain(folder / "dem.tif", name, SIDE)
        for job, options in JOBS.items():
            line = [*GEOFLOOD, dem, "-o", folder / "out", *PLAIN, *options]
            turns = [
                [measure(*line, f"--boundary={each}").cpu_seconds for each in BOUNDARIES]
                for _ in range(REPEATS)
            ]
            seconds = list(map(min, zip(*turns, strict=True)))
            row(name, job, *(f"{each:.2f} s, {each / seconds[0]:.2f}" for each in seconds))


def memory(folder):
    """All three jobs at once on twice the side, under --memory 1GB."""
    dem = write_terrain(folder / "dem.tif", "lakes", 2 * SIDE)
    options = "--outputs=accumulation,rain_depth,streams,catchments", "--rain=100", "--memory=1GB"
    for each in BOUNDARIES:
        row(
            each,
            measure(*GEOFLOOD, dem, "-o", folder / "out", *PLAIN, *options, f"--boundary={each}"),
        )


run_benchmarks(speed, memory)
