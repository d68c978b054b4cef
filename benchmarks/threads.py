"""What further cores gain. Name the benchmarks to run, or none for all."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from common import BASIC, GEOFLOOD, row, run_benchmarks, side_by_side, write_terrain

SIDE = int(os.environ.get("SIDE", 8192))
JOBS = {"basic": [f"--outputs={BASIC}"], "all, with a rain": ["--outputs=all", "--rain=50"]}
_SAMPLES_A_SECOND = 50


def jobs(folder):
    for name in ("valleys", "lakes"):
        dem = write_terrain(folder / "dem.tif", name, SIDE)
        for job, options in JOBS.items():
            yield name, job, [dem, "-o", folder / "out", "--connectivity=8", *options]


def two(folder):
    """Two threads against one."""
    for name, job, arguments in jobs(folder):
        lines = {count: [*GEOFLOOD, *arguments, f"--threads={count}"] for count in (1, 2)}
        one, both = side_by_side(lines, folder / "out").values()
        row(name, job, one, both, f"{one.seconds / both.seconds:.2f}×")


def ceiling(folder):
    """What the machine allows: two separate runs on one thread each, against one of them alone."""
    _, _, arguments = next(jobs(folder))
    first, second = (
        shlex.join(map(str, [*GEOFLOOD, *arguments, "--threads=1", "-o", folder / "out" / name]))
        for name in ("first", "second")
    )
    scripts = first, f"{first} & {second} && wait $!"
    alone, both = side_by_side({s: ["/bin/sh", "-c", s] for s in scripts}, folder / "out").values()
    row(
        f"{alone.seconds:.2f} s",
        f"{both.seconds:.2f} s",
        f"{2 * alone.seconds / both.seconds:.2f}×",
    )


def serial(folder):
    """On one thread: all seconds, those outside the tasks, the writers', and those with the GIL."""
    for name, job, arguments in jobs(folder):
        line = ["py-spy", "record", "--gil", "--nonblocking", f"--rate={_SAMPLES_A_SECOND}"]
        line += ["--format=raw", "-o", folder / "samples", "--", sys.executable]
        line += [Path(__file__).with_name("stopwatch.py"), *arguments, "--threads=1"]
        printed = subprocess.run(line, capture_output=True, text=True).stdout
        whole, outside, writing = map(float, re.search("seconds (.*)", printed)[1].split())
        samples = (folder / "samples").read_text().splitlines()
        with_gil = sum(int(each.split()[-1]) for each in samples) / _SAMPLES_A_SECOND
        on_sixteen = max(outside + max((whole - outside) / 16, writing), with_gil)
        figures = (f"{each:.1f} s" for each in (whole, outside, writing, with_gil))
        row(name, job, *figures, f"an estimated {whole / on_sixteen:.1f}× on 16 cores")


run_benchmarks(two, ceiling, serial)
