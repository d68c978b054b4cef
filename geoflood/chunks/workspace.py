"""The context of a computation: its scheduler, memory allowance and scratch folder."""

import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import dask
import dask.local
import dask.threaded
from dask.base import get_scheduler

from geoflood.chunks.machine import usable_cores, usable_memory

Report = Callable[[str, int, int | None], None]
"""Takes a stage's name, the tasks done, and their total where it is known."""

_LIBRARY_ALLOWANCE = 256 * 2**20
_callers = threading.local()
_as_path = lru_cache(1)(Path)  # every step asks for the same


class Allowance:
    """The bytes that stores may keep in memory."""

    def __init__(self, size: int) -> None:
        self._size, self.taken = size, 0
        # Re-entrant, since the garbage collector may give back in the middle of a take.
        self._lock = threading.RLock()
        self.stores: WeakValueDictionary[int, Any] = WeakValueDictionary()

    @property
    def left(self) -> int:
        """The bytes that are still free."""
        return self._size - self.taken

    def take(self, size: int) -> bool:
        """Take some bytes if they are free, and return whether they were."""
        with self._lock:
            granted = size <= self.left
            self.taken += size * granted
            return granted

    def give_back(self, size: int) -> None:
        """Return bytes that were taken."""
        with self._lock:
            self.taken -= size

    def lower_to(self, size: int) -> None:
        """Shrink the allowance. The oldest stores move their excess to files."""
        self._size = min(size, self._size)
        for store in list(self.stores.values()):
            while self.left < 0 and store.move_one_to_a_file():
                pass


class Cap(NamedTuple):
    """A job's memory limit, and what must fit under it besides tables and stored chunks."""

    memory: int
    is_user_set: bool  # whether the user gave it
    per_thread: int
    libraries: int  # those that may still be loaded
    rerun: int  # what the larger chunks of a run with more memory would add

    def beside(self, threads: int) -> int:
        """Return the bytes that the libraries and this many threads need."""
        return self.libraries + threads * self.per_thread


@dataclass
class Workspace:
    """The scheduler, memory and scratch folder that the steps use."""

    get: Callable[..., Any]  # a dask scheduler's `get`
    threads: int
    allowance: Allowance | None  # None where tasks run in other processes, which share only files
    scratch: Path
    report: Report = lambda stage, done, total: None
    in_transit: int = _LIBRARY_ALLOWANCE
    """The bytes of results that other processes may send here at once."""
    cap: Cap | None = None
    is_shared: bool = False  # whether other jobs run beside this one, so that it has no cap
    pool: Executor | None = None  # the threads, where several pipelines share them

    @property
    def client(self) -> Any:
        """The dask.distributed client, if that is the scheduler."""
        return getattr(self.get, "__self__", None)


_current: ContextVar[Workspace | None] = ContextVar("workspace", default=None)


def current_workspace() -> Workspace:
    """Return the running job's workspace, or else one from dask's configuration."""
    if workspace := _current.get():
        return workspace
    get = configured_scheduler()
    chosen = dask.config.get("temporary-directory", None)
    folder = _as_path(chosen or tempfile.gettempdir())
    if chosen and not os.path.isdir(folder):
        with suppress(OSError):  # reported if it is ever needed
            folder.mkdir(parents=True, exist_ok=True)
    threads = dask.config.get("num_workers", None) or usable_cores()
    return Workspace(get, threads, _library_allowance() if is_local(get) else None, folder)


def configured_scheduler() -> Callable[..., Any]:
    """Return the `get` of the scheduler that dask is configured to use."""
    # dask imports all of distributed to look for a client, though none can exist before that.
    chosen = "distributed" in sys.modules or dask.config.get("scheduler", None)
    get: Callable[..., Any] = (chosen and get_scheduler()) or dask.threaded.get
    return get


def is_local(get: Callable[..., Any]) -> bool:
    """Return whether a scheduler runs its tasks in this process."""
    return get in (dask.threaded.get, dask.local.get_sync)


@contextmanager
def working_in(workspace: Workspace) -> Iterator[None]:
    """Within this, `current_workspace` returns the workspace."""
    token = _current.set(workspace)
    try:
        yield
    finally:
        _current.reset(token)


def own_pool(threads: int) -> Executor:
    """Return the calling thread's pool. It is reused, since new threads are costly for GDAL."""
    pools: dict[int, Executor] = vars(_callers).setdefault("pools", {})
    if threads not in pools:
        pools[threads] = ThreadPoolExecutor(threads, "chunks")
    return pools[threads]


@cache
def _library_allowance() -> Allowance:
    return Allowance(min(_LIBRARY_ALLOWANCE, usable_memory() // 8))


def _forget_threads() -> None:
    """Drop the pools in a forked child, which lacks their threads and would wait for ever."""
    vars(_callers).clear()
    dask.threaded.default_pool = None
    dask.threaded.pools.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
