"""A binary heap in the first `size` rows of `heap`, (n, 3) int64, which sort as tuples do.

Searches that do little but push and pop run several times faster on it than on `heapq`.
"""

from typing import Any

import numpy as np

from geoflood.array_types import Array
from geoflood.kernels.jit import inlined

Entry = tuple[Any, Any, Any]


@inlined
def push(heap: Array, size: int, first: int, second: int, item: Any) -> int:
    """Add a row, and return the new size."""
    _rise(heap, size, (np.int64(first), np.int64(second), np.int64(item)))
    return size + 1


@inlined
def pop(heap: Array, size: int) -> int:
    """Remove the least row, and return its item. The caller lowers the size by one."""
    item, hole, child = _get(heap, 0)[2], 0, 1
    while child < size - 1:
        child += _is_less(_get(heap, child + 1), _get(heap, child))
        _set(heap, hole, _get(heap, child))
        hole, child = child, 2 * child + 1
    _rise(heap, hole, _get(heap, size - 1))
    return item  # type: ignore[no-any-return]


@inlined
def _rise(heap: Array, hole: int, entry: Entry) -> None:
    while hole and _is_less(entry, _get(heap, (hole - 1) >> 1)):
        _set(heap, hole, _get(heap, (hole - 1) >> 1))
        hole = (hole - 1) >> 1
    _set(heap, hole, entry)


@inlined
def _is_less(one: Entry, other: Entry) -> Any:
    """Compare two rows without branches, which the processor would often mispredict."""
    on_a_tie = (one[1] < other[1]) | ((one[1] == other[1]) & (one[2] < other[2]))
    return (one[0] < other[0]) | ((one[0] == other[0]) & on_a_tie)


@inlined
def _get(heap: Array, row: int) -> Entry:
    return heap[np.uint32(row), 0], heap[np.uint32(row), 1], heap[np.uint32(row), 2]


@inlined
def _set(heap: Array, row: int, entry: Entry) -> None:
    heap[np.uint32(row), 0], heap[np.uint32(row), 1], heap[np.uint32(row), 2] = entry
