"""Share a first run's compiling with a second process, since numba compiles on one thread.

The job compiles each kernel when it needs it. Meanwhile the second process compiles the command's
usual kernels into the same cache, starting with the last. Neither waits for the other, so a kernel
that is listed in vain, or not listed, costs only time.

`tests/support/usual_kernels.py` writes the list, and a test holds it true.
"""

import json
import os
from ast import literal_eval
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import psutil

from geoflood.chunks.machine import MB, usable_cores, usable_memory
from geoflood.job.processes import start_call
from geoflood.kernels.jit import can_cache, compile_only
from geoflood.spec.options import Settings

USUAL_KERNELS = Path(__file__).with_name("usual_kernels.json")
_LEAST_MEMORY = 2000 * MB  # the share of it that a job leaves free holds the second process


def start_precompiling(command: str, settings: Settings) -> None:
    """Start the second process, if there is a core, memory and a cache for it."""
    has_core = usable_cores() > 1 and settings.threads != 1 and not settings.scheduler
    # Under the user's own cap, everything stays in the one process that it is a cap on.
    has_memory = settings.memory is None and usable_memory() >= _LEAST_MEMORY
    if has_core and has_memory and can_cache():
        with suppress(OSError):  # the system allows no further process
            start_call(precompile, command, os.getpid())


def precompile(command: str, parent: int) -> None:
    """Compile a command's usual kernels into the cache, for as long as the parent process lives.

    A kill cannot corrupt the cache: each kernel has its own files, which numba renames into place.
    """
    for name, *types in json.loads(USUAL_KERNELS.read_bytes())[command]:
        if not psutil.pid_exists(parent):
            return
        with suppress(Exception):  # the job meets the same error, if it needs this kernel
            compile_only(resolve_name(name), *map(example_of, types))


def example_of(described: Any) -> Any:
    """Return a value of a type as the list describes it.

    An array is "dtype/dimensions", a scalar is its class, and a tuple is a list of its class and
    its items.
    """
    if isinstance(described, list):
        kind, items = resolve_name(described[0]), map(example_of, described[1:])
        return tuple(items) if kind is tuple else kind(*items)
    if described is None:
        return None
    dtype, is_array, dimensions = described.rpartition("/")
    if not is_array:
        return resolve_name(described)()
    return np.empty((0,) * int(dimensions), dtype if dtype.isalnum() else literal_eval(dtype))
