"""Process-wide setup for the command: signals and resource limits."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from geoflood.cli.messages import INTERRUPTED
from geoflood.io.write.staging import abandon_all
from geoflood.job.processes import end_processes

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_OPEN_FILES = 10_240
_POLL_SECONDS = 0.1


def allow_many_open_files() -> None:
    """Raise the limit on open files. A wide, striped raster needs many scratch files at once."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        if 0 <= soft < most:
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


@contextmanager
def stopping_on_signal(close_display: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """On Ctrl-C, SIGTERM or a stop file, clean up and exit at once.

    Threads inside GDAL or a kernel cannot be stopped. Yields a checkpoint, which never returns once
    a signal has come.
    """
    stopping, ended = threading.Lock(), threading.Event()

    def stop() -> None:
        # A thread of its own cleans up, since the signal may find the main one holding any lock.
        if stopping.acquire(blocking=False):
            threading.Thread(target=_stop, args=(close_display,)).start()

    def watch(file: str) -> None:
        while not ended.wait(_POLL_SECONDS):
            if os.path.exists(file):
                stop()

    def checkpoint() -> None:
        if stopping.locked():
            threading.Event().wait()

    # Windows has no signal that a program without a console could send.
    if file := os.environ.get("GEOFLOOD_STOP_FILE"):
        threading.Thread(target=watch, args=(file,), daemon=True).start()
    is_main = threading.current_thread() is threading.main_thread()
    with _on_signals(stop) if is_main else nullcontext():
        try:
            yield checkpoint
        finally:
            ended.set()
            checkpoint()


@contextmanager
def _on_signals(react: Callable[[], None]) -> Iterator[None]:
    """Call `react` on a signal, from a thread. A handler alone would wait for the main thread."""
    listener, bell = socket.socketpair()

    def listen() -> None:
        with listener, suppress(OSError):
            while logged := listener.recv(1):
                if logged[0] in _SIGNALS:
                    react()

    with bell:
        bell.setblocking(False)
        threading.Thread(target=listen, daemon=True).start()
        other_bell = signal.set_wakeup_fd(bell.fileno())
        handlers = {number: signal.signal(number, lambda *_: react()) for number in _SIGNALS}
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            signal.set_wakeup_fd(other_bell)


def _stop(close_display: Callable[[], None]) -> None:
    try:
        abandon_all()
        end_processes()
        close_display()
        os.write(2, b"Interrupted.\n")
    finally:
        os._exit(INTERRUPTED)
