"""A lazy `map_overlap` step, with a halo of one cell."""

import uuid
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Alias
from numpy.typing import DTypeLike

from geoflood.chunks.halo import WRAP
from geoflood.chunks.layer import chunk_array, chunk_of
from geoflood.chunks.layout import Index, Layout, task_name
from geoflood.grid import Array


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
    """`function(chunk with halo, its rows of by_row, *other chunks)`. See `with_halo` for `beyond`.

    The function leaves out the halo itself: dask's own trimming goes wrong with a new axis.
    """
    # dask plans every chunk, so the rows and columns that are all gaps are left out meanwhile.
    layout = Layout.of(array)
    rows, columns = (sorted(set(places)) for places in zip(*layout, strict=True))
    array, *rest = (_only(rows, columns, each) for each in (array, *others))
    by_row = np.concatenate([by_row[layout.window((row, 0))[0]] for row in rows])

    # A constant is padded on here, as dask's takes longer to plan than a small DEM to route.
    step = _Step(name, function, Layout(array.chunks), None if beyond == WRAP else beyond)
    mapped = da.map_overlap(
        step,
        array,
        da.from_array(by_row, (array.chunks[0], -1), name=False),
        *rest,
        depth=[1, 0, *(0 for _ in rest)],
        boundary=[WRAP if beyond == WRAP else "none", "none", *("none" for _ in rest)],
        trim=False,
        align_arrays=False,
        allow_rechunk=False,
        new_axis=0 if bands else None,
        chunks=(*((count,) for count in bands), *array.chunks),
        meta=np.empty((0,) * (2 + len(bands)), dtype),
    )

    def node(key: Any, index: Index) -> Alias:
        return Alias(key, chunk_of(mapped, (rows.index(index[0]), columns.index(index[1]))).key)

    return chunk_array(task_name(name), layout, node, dtype, needs=[mapped], bands=bands)


def _only(rows: list[int], columns: list[int], array: da.Array) -> da.Array:
    def node(key: Any, index: Index) -> Alias:
        return Alias(key, chunk_of(array, (rows[index[0]], columns[index[1]])).key)

    heights, widths = array.chunks
    layout = Layout((tuple(heights[y] for y in rows), tuple(widths[x] for x in columns)))
    return chunk_array(task_name("chunks"), layout, node, array.dtype, needs=[array])


class _Step:
    def __init__(
        self, name: str, function: Callable[..., Array], layout: Layout, constant: Any
    ) -> None:
        self._function, self._layout, self._constant = function, layout, constant
        self.__name__, self._token = name, uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self._token

    def __call__(self, chunk: Array, *others: Array, block_id: Index) -> Array:
        top, bottom, left, right = self._layout.on_border(block_id[-2:]).astype(int).tolist()
        if self._constant is not None and top + bottom + left + right:
            rows, columns = chunk.shape
            shape = top + rows + bottom, left + columns + right
            padded = np.full(shape, self._constant, chunk.dtype)
            padded[top : top + rows, left : left + columns] = chunk
            chunk = padded
        return self._function(chunk, *others)
