"""What only a command may do to its process: signals, limits and the garbage collector."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from geoflood.cli.sentences import INTERRUPTED
from geoflood.io.staging import abandon_all
from geoflood.job.processes import end_processes

_OPEN_FILES = 10_240
_POLL_SECONDS = 0.1
_OBJECTS_BETWEEN_SEARCHES = 20_000  # for garbage; compiling and tables make millions
# A thread that leaves a kernel waits so long for one that runs Python, by default 5 ms each time.
_SWITCH_SECONDS = 0.0001


@contextmanager
def importing_quickly() -> Iterator[None]:
    """Searching the libraries' objects for garbage, while they load and at exit, takes a second."""
    if "numba" in sys.modules:  # someone else's process
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_SEARCHES)
        gc.enable()
        atexit.register(gc.freeze)


def allow_many_open_files() -> None:
    """A chunk of a wide, striped raster is cut from many scratch files at once."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        if 0 <= soft < most:
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


@contextmanager
def stopping_at_once(close_display: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Threads inside GDAL or a kernel cannot be stopped, so clean up and leave without them.

    Yields a checkpoint, which never returns once a signal has come.
    """
    # A thread of its own cleans up, since the signal may find the main one holding any lock.
    stopper = threading.Thread(target=_stop, args=(close_display,))
    first, ended = threading.Lock(), threading.Event()

    def on_signal(*_: object) -> None:
        for number in previous:
            signal.signal(number, signal.SIG_IGN)
        stop()

    def stop() -> None:
        if first.acquire(blocking=False):
            stopper.start()

    def watch(file: str) -> None:
        while not ended.wait(_POLL_SECONDS):
            if os.path.exists(file):
                stop()

    def checkpoint() -> None:
        if stopper.is_alive():
            stopper.join()

    previous: dict[signal.Signals, Any] = {}
    if threading.current_thread() is threading.main_thread():
        previous |= {n: signal.signal(n, on_signal) for n in (signal.SIGINT, signal.SIGTERM)}
    # Windows has no signal that a program without a console could send.
    if file := os.environ.get("GEOFLOOD_STOP_FILE"):
        threading.Thread(target=watch, args=(file,), daemon=True).start()
    try:
        yield checkpoint
    finally:
        ended.set()
        checkpoint()
        for number, handler in previous.items():
            signal.signal(number, handler)


def _stop(close_display: Callable[[], None]) -> None:
    try:
        abandon_all()
        end_processes()
        close_display()
        os.write(2, b"Interrupted.\n")
    finally:
        os._exit(INTERRUPTED)
