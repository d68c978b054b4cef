"""A lazy `map_overlap` step, with a halo of one cell."""

import uuid
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Alias
from numpy.typing import DTypeLike

from geoflood.array_types import Array
from geoflood.chunks.graph_layer import blank_of, chunk_array, chunk_of
from geoflood.chunks.halo import WRAP, empty_with_halo, halo_layout
from geoflood.chunks.layout import Index, Layout, task_name

_ROWS_AT_A_TIME = 6


def map_with_halo(
    name: str,
    function: Callable[..., Array],
    beyond: float | str,
    array: da.Array,
    by_row: Array,
    *others: da.Array,
    dtype: DTypeLike,
    bands: tuple[int, ...] = (),
) -> da.Array:
    """Map `function(padded chunk, its rows of by_row, *other chunks)` over the chunks, lazily.

    `beyond` is as in `with_halo`. The function returns its result without the halo, since dask's
    own trimming goes wrong with a new axis.
    """
    layout = Layout.of(array)
    (all_rows, all_columns), joins = layout.counts, halo_layout(layout, beyond).joins
    outside = blank_of(array) if beyond == WRAP else beyond
    # dask plans every chunk, gaps too. So it gets a few rows at a time, less their empty columns.
    height = all_rows if layout.gaps is None else _ROWS_AT_A_TIME
    visited: Array = np.ones(layout.counts, np.bool_) if layout.gaps is None else ~layout.gaps
    parts = {}
    for top in sorted({row - row % height for row, _ in layout}):
        rows = _around(top, top + height, joins[0], visited)
        columns = _around(0, all_columns, joins[1], visited.take(rows, 0, mode="wrap").T)
        own, *rest = (_only(rows, columns, each) for each in (array, *others))
        own_rows = np.concatenate([by_row[layout.window((row % all_rows, 0))[0]] for row in rows])
        step = _Step(name, function, Layout(own.chunks), outside)
        parts[top] = _overlapped(step, own, own_rows, rest, dtype, bands), rows, columns

    def node(key: Any, index: Index) -> Alias:
        mapped, rows, columns = parts[index[0] - index[0] % height]
        return Alias(key, chunk_of(mapped, (rows.index(index[0]), columns.index(index[1]))).key)

    needs = [mapped for mapped, *_ in parts.values()]
    return chunk_array(task_name(name), layout, node, dtype, needs=needs, bands=bands)


def _around(first: int, stop: int, is_joined: bool, visited: Array) -> list[int]:
    """Return the rows of `visited` in a range and next to it, less those that are all gaps.

    Beyond a joined border lies the opposite row again, with the number -1 or `len(visited)`.
    """
    places = range(max(first - 1, -is_joined), min(stop + 1, len(visited) + is_joined))
    return [place for place in places if visited[place % len(visited)].any()]


def _overlapped(
    step: "_Step",
    array: da.Array,
    by_row: Array,
    others: list[da.Array],
    dtype: DTypeLike,
    bands: tuple[int, ...],
) -> da.Array:
    mapped: da.Array = da.map_overlap(
        step,
        array,
        da.from_array(by_row, (array.chunks[0], -1), name=False),
        *others,
        depth=[1, 0, *(0 for _ in others)],
        boundary="none",
        trim=False,
        align_arrays=False,
        allow_rechunk=False,
        new_axis=0 if bands else None,
        chunks=(*((count,) for count in bands), *array.chunks),
        meta=np.empty((0,) * (2 + len(bands)), dtype),
    )
    return mapped


def _only(rows: list[int], columns: list[int], array: da.Array) -> da.Array:
    def node(key: Any, index: Index) -> Alias:
        return Alias(key, chunk_of(array, (rows[index[0]], columns[index[1]])).key)

    heights, widths = array.chunks
    rows, columns = [y % len(heights) for y in rows], [x % len(widths) for x in columns]
    layout = Layout((tuple(heights[y] for y in rows), tuple(widths[x] for x in columns)))
    return chunk_array(task_name("chunks"), layout, node, array.dtype, needs=[array])


class _Step:
    """Pad a chunk at the border, and call the function. dask's own padding is slow to plan."""

    def __init__(
        self, name: str, function: Callable[..., Array], layout: Layout, beyond: float | str
    ) -> None:
        self._function, self._layout, self._beyond = function, layout, beyond
        self.__name__, self._token = name, uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self._token

    def __call__(self, chunk: Array, *others: Array, block_id: Index) -> Array:
        on_border = self._layout.on_border(block_id[-2:])
        if on_border.any():
            padded = empty_with_halo(self._layout.size(block_id[-2:]), chunk.dtype, self._beyond)
            top, _, left, _ = on_border.astype(int)
            padded[top : top + chunk.shape[0], left : left + chunk.shape[1]] = chunk
            chunk = padded
        return self._function(chunk, *others)
