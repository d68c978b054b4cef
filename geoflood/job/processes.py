"""The command's further processes, for work that threads cannot share because of the GIL."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import Pipe, get_context
from multiprocessing.connection import wait
from typing import Any

from geoflood.io.write.staging import abandon_all
from geoflood.job.startup import block_optional_imports, fast_imports

# For each process: the pipe whose closing ends it, and the call that waits for its end.
_running: dict[Any, Callable[[], None]] = {}


def start_worker(module: str) -> ProcessPoolExecutor:
    """Start a pool for the functions of a module.

    It has one process, since a process that dies fails every job of its pool.
    """
    theirs, ours = Pipe(duplex=False)
    pool = ProcessPoolExecutor(1, get_context("spawn"), _set_up, (theirs, module))
    _running[ours] = pool.shutdown
    return pool


def start_call(function: Callable[..., None], *arguments: object) -> None:
    """Call a function in a process of its own, and do not wait for it."""
    theirs, ours = Pipe(duplex=False)
    # By name, so that its module is not imported before the process is set up.
    named = function.__module__, function.__name__
    process = get_context("spawn").Process(target=_call, args=(theirs, *named, arguments))
    process.start()
    _running[ours] = process.join


def end_processes() -> None:
    """Stop all further processes, and wait until they have cleaned up."""
    for pipe, wait_for_end in list(_running.items()):
        pipe.close()
        wait_for_end()
        _running.pop(pipe, None)


def _call(pipe: Any, module: str, function: str, arguments: tuple[object, ...]) -> None:
    _set_up(pipe, module)
    getattr(import_module(module), function)(*arguments)


def _set_up(pipe: Any, module: str) -> None:
    """Import the module. Clean up and exit when the parent closes the pipe, or is killed."""

    def watch() -> None:
        wait([pipe])
        abandon_all()
        os._exit(0)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # the parent decides
    os.dup2(2, 1)  # what a library prints must not mix with the JSON
    threading.Thread(target=watch, daemon=True).start()
    block_optional_imports()
    with fast_imports():
        import_module(module)
