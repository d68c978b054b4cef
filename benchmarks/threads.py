"""What further cores gain. Name the benchmarks to run, or none for all."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from common import (
    BASIC,
    GEOFLOOD,
    RELEASE,
    released,
    row,
    run_benchmarks,
    side_by_side,
    timed,
    write_terrain,
)

SIDE = int(os.environ.get("SIDE", 8192))
COMMAND = [sys.executable, "-m", "geoflood"]
JOBS = {
    "rain": ["rain", "--rain=30,80"],
    "catchments": ["catchments"],
    "basic": ["run", "--connectivity=8", f"--outputs={BASIC}"],
    "all": ["run", "--connectivity=8", "--outputs=all", "--rain=50"],
}
_SAMPLES_A_SECOND = 100


def jobs(folder):
    for terrain in ("valleys", "lakes"):
        dem = write_terrain(folder / "dem.tif", terrain, SIDE)
        for name in os.environ.get("JOBS", ",".join(JOBS)).split(","):
            yield terrain, name, [*JOBS[name], dem, "-o", folder / "out", "--quiet", "--overwrite"]


def two(folder):
    """Two threads against one."""
    for terrain, name, arguments in jobs(folder):
        lines = {count: [*COMMAND, *arguments, f"--threads={count}"] for count in (1, 2)}
        one, both = side_by_side(lines, folder / "out").values()
        row(terrain, name, one, both, f"{one.seconds / both.seconds:.2f}×")


def ceiling(folder):
    """What the machine allows: two separate runs on one thread each, against one of them alone."""
    _, _, arguments = next(jobs(folder))
    first, second = (
        shlex.join(map(str, [*COMMAND, *arguments, "--threads=1", "-o", folder / "out" / name]))
        for name in ("first", "second")
    )
    scripts = first, f"{first} & {second} && wait $!"
    alone, both = side_by_side({s: ["/bin/sh", "-c", s] for s in scripts}, folder / "out").values()
    row(
        f"{alone.seconds:.2f} s",
        f"{both.seconds:.2f} s",
        f"{2 * alone.seconds / both.seconds:.2f}×",
    )


def profile(folder, *line):
    """Run on one thread. Return what is printed, and the seconds in which the GIL is held."""
    spy = ["py-spy", "record", "--gil", "--nonblocking", f"--rate={_SAMPLES_A_SECOND}"]
    spy += ["--format=raw", "-o", folder / "samples", "--subprocesses", "--"]
    printed = subprocess.run([*spy, *line, "--threads=1"], capture_output=True, text=True).stdout
    samples = (folder / "samples").read_text().splitlines()
    return printed, sum(int(each.split()[-1]) for each in samples) / _SAMPLES_A_SECOND


def serial(folder):
    """On one thread: all seconds, those outside the tasks, the writers', and those with the GIL."""
    stopwatch = sys.executable, Path(__file__).with_name("stopwatch.py")
    for terrain, name, arguments in jobs(folder):
        printed, with_gil = profile(folder, *stopwatch, *arguments)
        whole, outside, writing = map(float, re.search("seconds (.*)", printed)[1].split())
        on_sixteen = max(outside + max((whole - outside) / 16, writing), with_gil)
        figures = (f"{each:.1f} s" for each in (whole, outside, writing, with_gil))
        estimate = f"an estimated {whole / on_sixteen:.1f}× on 16 cores"
        row(terrain, name, *figures, f"{with_gil / whole:.1%}", estimate)


def gil(folder):
    """The seconds and the share with the GIL, beside the release, in jobs that both can do."""
    tools = {"geoflood": GEOFLOOD, RELEASE: released(folder)}
    for terrain in ("valleys", "lakes"):
        job = write_terrain(folder / "dem.tif", terrain, SIDE), "-o", folder / "out"
        for options in (
            [f"--outputs={BASIC}"],
            ["--outputs=rain_depth,rain_flow,puddles", "--rain=30,80"],
        ):
            for tool, line in tools.items():
                whole, (_, held) = timed(profile, folder, *line, *job, "--connectivity=8", *options)
                row(terrain, *options, tool, f"{held:.1f} of {whole:.1f} s", f"{held / whole:.1%}")


run_benchmarks(two, ceiling, serial, gil)
