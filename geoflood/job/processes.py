"""Further processes for a long batch: on a small DEM, threads must take turns half the time."""

import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import Pipe, get_context
from multiprocessing.connection import wait
from typing import Any

from geoflood.io.staging import abandon_all

_lifelines: dict[ProcessPoolExecutor, Any] = {}


def start_process() -> ProcessPoolExecutor:
    """A pool of one, since a process that dies fails every job of its pool."""
    theirs, ours = Pipe(duplex=False)
    pool = ProcessPoolExecutor(1, get_context("spawn"), _hold_on, (theirs,))
    _lifelines[pool] = ours
    return pool


def end_processes() -> None:
    for pool, lifeline in list(_lifelines.items()):
        lifeline.close()
        pool.shutdown()
        _lifelines.pop(pool, None)


def _hold_on(lifeline: Any) -> None:
    """Clean up and end once the parent lets go, or is killed."""

    def watch() -> None:
        wait([lifeline])
        abandon_all()
        os._exit(0)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # the parent decides
    os.dup2(2, 1)  # what a library prints must not mix with the JSON
    threading.Thread(target=watch, daemon=True).start()
