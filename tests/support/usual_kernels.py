"""Write geoflood/job/usual_kernels.json: the kernels that each command calls on the samples.

    python tests/support/usual_kernels.py [ANOTHER_FILE]

Run it when a kernel is added, removed or renamed, or takes other types.
"""

import functools
import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numba
import numpy as np
from click.testing import CliRunner

from geoflood.cli import main
from geoflood.job.precompile import USUAL_KERNELS, example_of
from geoflood.kernels import jit

DATA = Path(__file__).resolve().parents[2] / "data"
# The plainest job comes first, so that the kernels which all jobs need are compiled first.
JOBS = {
    "rain": ["town.tif", "town.tif --rain 80 --assets town_houses.gpkg"],
    "catchments": ["town.tif"],
    "coast": ["town.tif --sea town_roads.gpkg --surge 1"],  # any shapes do as the sea
    "run": ["town.tif"],
}
calls = []


def recording(function, kernel=jit.kernel):
    """Stand in for the decorator `kernel`, and note the types of each call."""
    name, call = name_of(function), kernel(function)

    @functools.wraps(call)
    def noted(*arguments):
        plain = [jit.plain_array(a) if isinstance(a, np.ndarray) else a for a in arguments]
        types = list(map(described, plain))
        assert list(map(numba.typeof, map(example_of, types))) == list(map(numba.typeof, plain)), (
            f"{name} takes a type that the list cannot describe, such as a tuple with a view."
        )
        calls.append(json.dumps([name, *types]))
        return call(*arguments)

    return noted


def name_of(thing):
    return f"{thing.__module__}:{thing.__name__}"


def described(value):
    if isinstance(value, np.ndarray):
        return f"{value.dtype}/{value.ndim}"
    if isinstance(value, tuple):
        return [name_of(type(value)), *map(described, value)]
    return None if value is None else name_of(type(value))


def kernels_of(command):
    """Return the calls of each job in turn, from its last to its first, and none twice."""
    found = {}
    for job in JOBS[command]:
        calls.clear()
        with tempfile.TemporaryDirectory() as out, chdir(DATA):
            done = CliRunner().invoke(main, [command, *job.split(), "-o", out, "--threads=1"])
        assert done.exit_code == 0, done.output
        found |= dict.fromkeys(reversed(dict.fromkeys(calls)))
    return found


if __name__ == "__main__":
    jit.kernel = recording  # before any kernel is imported
    lists = (f'"{command}": [\n' + ",\n".join(kernels_of(command)) + "\n]" for command in JOBS)
    target = Path(sys.argv[1]) if sys.argv[1:] else USUAL_KERNELS
    target.write_text("{\n" + ",\n".join(lists) + "\n}\n", "utf-8", newline="\n")
