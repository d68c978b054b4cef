"""Close datasets only while no VRT is being read.

GDAL 3.9 opens a VRT's sources during the read, under a lock, and rasterio needs the GIL to log an
error from there. rasterio closes a dataset with the GIL held, which needs that lock: a deadlock.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rasterio.env import env_ctx_if_needed

_MOST_UNCLOSED = 32  # before further reads wait


class _Gate:
    def __init__(self) -> None:
        self.changed, self.readers = threading.Condition(), 0
        self.unclosed: list[Any] = []

    def close_if_quiet(self) -> None:
        while self.unclosed and not self.readers:
            self.unclosed.pop().close()
        self.changed.notify_all()


_gate = _Gate()
if hasattr(os, "register_at_fork"):  # a child lacks the threads that are reading
    os.register_at_fork(after_in_child=lambda: vars(_gate).update(vars(_Gate())))


@contextmanager
def reading_a_vrt() -> Iterator[None]:
    """Put off all closing until this block, and those of other threads, have ended."""
    with _gate.changed:
        _gate.changed.wait_for(lambda: len(_gate.unclosed) < _MOST_UNCLOSED)
        _gate.readers += 1
    try:
        yield
    finally:
        with _gate.changed:
            _gate.readers -= 1
            _gate.close_if_quiet()


def close_safely(dataset: Any) -> None:
    """Close a dataset now, or when the last read of a VRT ends."""
    with _gate.changed:
        _gate.unclosed.append(dataset)
        _gate.close_if_quiet()


@contextmanager
def closing_safely(dataset: Any) -> Iterator[Any]:
    """Stand in for `with dataset`."""
    try:
        with env_ctx_if_needed():
            yield dataset
    finally:
        close_safely(dataset)
