"""Lazy chunk-wise operations. Unlike dask's own, they keep the first array's gaps and joins."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Alias, Task
from numpy.typing import DTypeLike

from geoflood.array_types import Array, Box
from geoflood.chunks.graph_layer import Blank, blank_of, chunk_array, chunk_of
from geoflood.chunks.layout import Chunks, Index, Joins, Layout, overlap, task_name
from geoflood.chunks.store import ChunkStore, StoredChunk, release_pages


def common_layout(arrays: Sequence[da.Array]) -> Layout:
    """Return the first array's layout, after a check that all have the same chunks.

    Kernels check no bounds, so they must never get a chunk of another size.
    """
    layout = Layout.of(arrays[0])
    if any(Layout.of(array).chunks != layout.chunks for array in arrays):
        raise ValueError(f"The chunks differ: {[array.chunks for array in arrays]}.")
    return layout


def map_chunks(
    stage: str,
    function: Callable[..., Array],
    per_chunk: Mapping[Index, Any],
    *arrays: da.Array,
    dtype: DTypeLike,
    blank: Any = None,
) -> da.Array:
    """Map `function(per_chunk[index], *chunks)` over the chunks, lazily."""

    def node(key: Any, index: Index) -> Task:
        return Task(key, partial(function, per_chunk[index]), *(chunk_of(a, index) for a in arrays))

    layout = common_layout(arrays)
    return chunk_array(task_name(stage), layout, node, dtype, needs=arrays, blank=blank)


def cellwise(function: Callable[..., Any], *operands: Any) -> da.Array:
    """Apply an element-wise function, such as `np.where`, to arrays and numbers, lazily."""
    arrays = [each for each in operands if isinstance(each, da.Array)]

    def with_arrays_as(stand_in: Callable[[da.Array], Any]) -> list[Any]:
        return [stand_in(each) if isinstance(each, da.Array) else each for each in operands]

    def node(key: Any, index: Index) -> Task:
        return Task(key, function, *with_arrays_as(partial(chunk_of, index=index)))

    blank = function(*with_arrays_as(lambda array: np.full((1, 1), blank_of(array))))[0, 0]
    name, bands = task_name(function.__name__), arrays[0].shape[:-2]
    return chunk_array(
        name, common_layout(arrays), node, blank.dtype, needs=arrays, blank=blank, bands=bands
    )


def constant(layout: Layout, value: np.generic) -> da.Array:
    """Return a raster with one value in every cell."""
    return chunk_array(
        task_name("even"),
        layout,
        lambda key, index: Task(key, Blank(value, layout.size(index))),
        value.dtype,
        blank=value,
    )


def scattered(cells: Array, values: Array, like: da.Array) -> da.Array:
    """Return a raster of zeros with the values added at these cells of the flattened raster."""
    store, own = ChunkStore(), {}
    for index, (which, within) in Layout.of(like).cells_by_chunk(cells).items():
        added = np.empty(which.size, [("cell", within.dtype), ("value", values.dtype)])
        added["cell"], added["value"] = within, values[which]
        store.put(index, added)
        own[index] = StoredChunk(store, index)
    return map_chunks("scattered", _scatter, own, like, dtype=values.dtype)


def _scatter(own: StoredChunk, like: Array) -> Array:
    added = own()
    chunk = np.zeros(like.shape, added["value"].dtype)
    np.add.at(chunk.ravel(), added["cell"], added["value"])
    return chunk


def with_joins(joins: Joins, array: da.Array) -> da.Array:
    """Return the array with these borders joined, for all steps that work on it."""
    own = Layout.of(array)
    return array if own.joins == joins else with_gaps_of(own.with_joins(joins), array)


def with_gaps_of(layout: Layout, array: da.Array) -> da.Array:
    """Return the array with the layout's gaps and joins in the place of its own."""
    own = Layout.of(array)
    if layout.gaps is None and own.gaps is None and layout.joins == own.joins:
        return array
    return chunk_array(
        task_name(array.name.rpartition("-")[0]),
        layout,
        lambda key, index: Alias(key, chunk_of(array, index).key),
        array.dtype,
        needs=[array],
        blank=blank_of(array),
        bands=array.shape[:-2],
    )


def rechunked(array: da.Array, chunks: Chunks) -> da.Array:
    """Return the array in other chunks. All bands are in one chunk."""
    old, blank, bands = Layout.of(array), blank_of(array), array.shape[:-2]
    if old.chunks == chunks:
        return array
    new = Layout(chunks, joins=old.joins)
    new = new if old.gaps is None else new.around(map(old.window, old))

    def node(key: Any, index: Index) -> Task:
        parts = list(old.touching(new.window(index)))
        join = partial(_join, bands, blank, new.window(index), list(map(old.window, parts)))
        return Task(key, join, *(chunk_of(array, part) for part in parts))

    name = task_name("rechunk")
    return chunk_array(name, new, node, array.dtype, needs=[array], blank=blank, bands=bands)


def _join(
    bands: tuple[int, ...], blank: Any, window: Box, boxes: list[Box], *parts: Array
) -> Array:
    chunk = np.full((*bands, *(span.stop - span.start for span in window)), blank)
    for box, part in zip(boxes, parts, strict=True):
        in_chunk, in_part = overlap(window, box)
        chunk[..., *in_chunk] = part[..., *in_part]
        release_pages(part)
    return chunk
