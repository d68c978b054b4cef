"""The cores and the memory that this process may use, container limits included."""

import ctypes
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from dask.system import CPU_COUNT

MB = 10**6
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # as in glibc's malloc.h
_KEPT = 2**26  # the size of one of glibc's heaps


def usable_cores() -> int:
    """Return the number of cores that this process may use."""
    return int(CPU_COUNT)


def resident_memory() -> int:
    """Return the bytes that this process holds in memory."""
    return int(psutil.Process().memory_info().rss)


def keep_free_memory() -> None:
    """Make glibc keep 64 MiB of freed memory for each thread, from now on.

    Otherwise it returns a task's buffers, and the system must clear them again for the next task.
    """
    sizes = {_M_TRIM_THRESHOLD: _KEPT, _M_TOP_PAD: _KEPT, _M_MMAP_THRESHOLD: _KEPT // 2}
    with suppress(AttributeError, OSError, TypeError):  # another system
        for parameter, size in sizes.items():
            ctypes.CDLL(None).mallopt(parameter, size)


def return_free_memory() -> None:
    """Make glibc give freed memory back to the system."""
    with suppress(AttributeError, OSError, TypeError):  # another system
        ctypes.CDLL(None).malloc_trim(0)


def usable_memory() -> int:
    """Return the most bytes that this process could hold, with those that it holds now."""
    available = int(psutil.virtual_memory().available) + resident_memory()
    return min([available, *control_group_limits(Path("/"))])


def control_group_limits(root: Path) -> Iterator[int]:
    """Yield the memory limits of this process's cgroups (versions 1 and 2) and their parents."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, path in (line.split(":", 2) for line in memberships):
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())
