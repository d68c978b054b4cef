"""What only a command may do to its process: signals and the garbage collector."""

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
from geoflood.job.helper import close_helpers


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
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)


@contextmanager
def stopping_at_once(close_display: Callable[[], None]) -> Iterator[None]:
    """Threads inside GDAL or a kernel cannot be stopped, so clean up and leave without them."""

    def stop(*_: object) -> None:
        for number in previous:
            signal.signal(number, signal.SIG_IGN)
        try:
            with suppress(Exception):
                close_display()
                os.write(2, b"Interrupted.\n")
            abandon_all()
            close_helpers()
        finally:
            os._exit(INTERRUPTED)

    previous: dict[signal.Signals, Any] = {}
    if threading.current_thread() is threading.main_thread():
        previous |= {n: signal.signal(n, stop) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
