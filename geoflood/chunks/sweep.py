"""One pass over all chunks, as one self-contained task each."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from dask.task_spec import Task

from geoflood.array_types import Array
from geoflood.chunks.graph_layer import blank_of, chunk_array
from geoflood.chunks.layout import Index, Layout, chunk_key, task_name
from geoflood.chunks.lazy import common_layout
from geoflood.chunks.store import ChunkStore, StoredChunk
from geoflood.chunks.subgraphs import Graph, Subgraphs, evaluate, is_stored
from geoflood.chunks.tasks import Progress, run_tasks, stream_tasks
from geoflood.errors import GeofloodError

R = TypeVar("R")


def sweep(
    stage: str,
    task: Callable[..., R],
    *arrays: da.Array,
    per_chunk: Mapping[Index, Any] | None = None,
) -> dict[Index, R]:
    """Call `task(index, *chunks)` on each chunk, and return the results by index.

    With `per_chunk`, only its chunks are visited, and its entry is the last argument. The first
    array's gaps are skipped. A task puts large results into a store, and returns only what is the
    size of a seam.
    """
    tasks = dict(_tasks(task, arrays, per_chunk))
    return run_tasks(tasks, Progress(stage, len(tasks)))


def stream(
    stage: str,
    task: Callable[..., R],
    *arrays: da.Array,
    consume: Callable[[Index, R], None],
    per_chunk: Mapping[Index, Any] | None = None,
) -> None:
    """Run a sweep with large results, and pass them to `consume` in order, in this process."""
    chunk_bytes = sum(int(math.prod(array.chunksize)) * array.itemsize for array in arrays)
    progress = Progress(stage, len(list(Layout.of(arrays[0]) if per_chunk is None else per_chunk)))
    stream_tasks(_tasks(task, arrays, per_chunk), progress, chunk_bytes, consume)


def stored(stage: str, array: da.Array) -> da.Array:
    """Compute a 2-D array into a store, so that it is cheap to read again. Halos are kept."""
    if is_stored(array):
        return array
    store, layout = ChunkStore(), Layout.of(array)
    sweep(stage, store.put, array)

    def node(key: Any, index: Index) -> Task:
        return Task(key, StoredChunk(store, index))

    halo, blank = (array.chunks[0][0] - layout.chunks[0][0]) // 2, blank_of(array)
    return chunk_array(task_name("stored"), layout, node, array.dtype, blank=blank, halo=halo)


def gathered(array: da.Array, stage: str = "Gathering") -> Array:
    """Return the whole array in memory."""
    layout, whole = Layout.of(array), np.empty(array.shape, array.dtype)
    if layout.gaps is not None:
        whole.fill(blank_of(array))

    def place(index: Index, chunk: Array) -> None:
        whole[..., *layout.window(index)] = chunk

    stream(stage, lambda _, chunk: chunk, array, consume=place)
    return whole


def sampled(array: da.Array, cells: Array) -> Array:
    """Return the values of some cells, given as flat indices."""
    shared, values = Layout.of(array).cells_by_chunk(cells), np.full(cells.size, blank_of(array))
    wanted = {index: within for index, (_, within) in shared.items() if within.size}
    for index, found in sweep("Looking up cells", take_cells, array, per_chunk=wanted).items():
        values[shared[index][0]] = found
    return values


def take_cells(_: Index, chunk: Array, cells: Array) -> Array:
    """Return some cells of a chunk, as a sweep's task. A number past its end gives the last."""
    return chunk.take(cells, mode="clip")


def _tasks(
    task: Callable[..., R], arrays: tuple[da.Array, ...], per_chunk: Mapping[Index, Any] | None
) -> Iterator[tuple[Index, Callable[[], R]]]:
    layout = common_layout(arrays)
    indices = layout if per_chunk is None else per_chunk
    wanted = {i: [chunk_key(array.name, array.ndim, i) for array in arrays] for i in indices}
    subgraphs = Subgraphs(arrays, list(wanted.values()))

    def task_of(index: Index, keys: list[Any]) -> Callable[[], R]:
        shapes = [(array.chunks[-2][index[0]], array.chunks[-1][index[1]]) for array in arrays]
        extras = () if per_chunk is None else (per_chunk[index],)
        return partial(_evaluate, partial(task, index), subgraphs.cut(keys), keys, shapes, extras)

    return ((index, task_of(index, keys)) for index, keys in wanted.items())


def _evaluate(
    task: Callable[..., R], subgraph: Graph, keys: list[Any], shapes: list[Index], extras: Any
) -> R:
    chunks = evaluate(subgraph, keys)
    if (found := [chunk.shape[-2:] for chunk in chunks]) != shapes:
        raise GeofloodError(f"A dask array gave chunks of {found} cells, but declares {shapes}.")
    return task(*chunks, *extras)
