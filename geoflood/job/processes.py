"""Worker processes for a long batch. On small DEMs, threads wait for the GIL half the time."""

import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import Pipe, get_context
from multiprocessing.connection import wait
from typing import Any

from geoflood.io.write.staging import abandon_all

_pipes: dict[ProcessPoolExecutor, Any] = {}


def start_process() -> ProcessPoolExecutor:
    """Start a pool of one process, since a process that dies fails every job of its pool."""
    theirs, ours = Pipe(duplex=False)
    pool = ProcessPoolExecutor(1, get_context("spawn"), _watch_parent, (theirs,))
    _pipes[pool] = ours
    return pool


def end_processes() -> None:
    """Stop all worker processes."""
    for pool, pipe in list(_pipes.items()):
        pipe.close()
        pool.shutdown()
        _pipes.pop(pool, None)


def _watch_parent(pipe: Any) -> None:
    """Clean up and exit when the parent closes the pipe, or is killed."""

    def watch() -> None:
        wait([pipe])
        abandon_all()
        os._exit(0)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # the parent decides
    os.dup2(2, 1)  # what a library prints must not mix with the JSON
    threading.Thread(target=watch, daemon=True).start()
