"""The command's further processes, for work that threads cannot share because of the GIL."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import Pipe, get_context
from multiprocessing.connection import wait
from subprocess import DEVNULL, Popen
from typing import Any

from geoflood.io.write.staging import abandon_all
from geoflood.job.startup import block_optional_imports, fast_imports

# For each process: the call that makes it stop, and the call that waits for its end.
_running: dict[Callable[[], None], Callable[[], object]] = {}
_CALL = """
from geoflood.job.startup import block_optional_imports, fast_imports
block_optional_imports()
with fast_imports():
    from {module} import {name}
{name}(*{arguments!a})
"""


def start_worker(module: str) -> ProcessPoolExecutor:
    """Start a pool for the functions of a module.

    It has one process, since a process that dies fails every job of its pool.
    """
    theirs, ours = Pipe(duplex=False)
    pool = ProcessPoolExecutor(1, get_context("spawn"), _set_up, (theirs, module))
    _running[ours.close] = pool.shutdown
    return pool


def start_call(function: Callable[..., None], *arguments: str | int) -> None:
    """Call a function in a silent process of its own, which may be killed at any moment.

    multiprocessing would run the caller's main script again, and print a traceback on early Ctrl-C.
    """
    script = _CALL.format(module=function.__module__, name=function.__name__, arguments=arguments)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    line = [sys.executable, "-P", "-c", script]
    process = Popen(line, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, env=environment)
    _running[process.kill] = process.wait


def end_processes() -> None:
    """Stop all further processes, and wait until they have ended."""
    for stop, wait_for_end in list(_running.items()):
        stop()
        wait_for_end()
        _running.pop(stop, None)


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
        from geoflood.chunks.machine import keep_free_memory

        import_module(module)
    keep_free_memory()
