"""Datasets that stay open between reads, for formats that must be scanned from their start."""

import os
import threading
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from geoflood.io.gdal import open_dataset

_MOST_OPEN = 32


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    dataset: Any = None


# By token, from the least recently used on. A dataset closes when its slot is dropped.
_slots: dict[str, _Slot] = {}
_choosing = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child would share each file's position with its parent
    os.register_at_fork(after_in_child=_slots.clear)


class CachedDataset:
    """A dataset that stays open in each process that reads it."""

    def __init__(self, name: str, options: dict[str, str]) -> None:
        self._name, self._options, self._token = name, options, uuid.uuid4().hex
        weakref.finalize(self, _close, self._token)

    @contextmanager
    def borrow(self) -> Iterator[Any]:
        """Lock the dataset for this thread, and open it if needed."""
        with _choosing:
            slot = _slots[self._token] = _slots.pop(self._token, _Slot())
            for token in list(_slots)[:-_MOST_OPEN]:
                _close(token)
        with slot.lock:
            slot.dataset = slot.dataset or open_dataset(self._name, **self._options)
            yield slot.dataset


def _close(token: str) -> None:
    _slots.pop(token, None)
