"""One pass over all chunks, as one self-contained task each."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

import dask.array as da
import numpy as np

from geoflood.grid import Array
from geoflood.tiles.layout import Index, Layout, chunk_key
from geoflood.tiles.pieces import Graph, Pieces, evaluate, is_free
from geoflood.tiles.store import TileStore
from geoflood.tiles.tasks import Progress, run_tasks, stream_tasks

R = TypeVar("R")


def sweep(
    stage: str, task: Callable[..., R], *arrays: da.Array, own: Mapping[Index, Any] | None = None
) -> dict[Index, R]:
    """Call `task(index, *chunks)` for each chunk, with `own[index]` last if that is given.

    A task puts large results into a store, and returns only what is the size of a seam.
    """
    tasks = dict(_tasks(task, arrays, own))
    return run_tasks(tasks, Progress(stage, len(tasks)))


def stream(
    stage: str, task: Callable[..., R], array: da.Array, consume: Callable[[Index, R], None]
) -> None:
    """A sweep whose results are as large as chunks. This process consumes them in row order."""
    chunk_bytes = int(math.prod(array.chunksize)) * array.itemsize
    stream_tasks(_tasks(task, (array,), None), array.npartitions, chunk_bytes, consume, stage)


def stored(stage: str, array: da.Array) -> da.Array:
    """The same 2-D array, computed once so that it costs nothing to read again."""
    if all(map(is_free, array.__dask_graph__().values())):
        return array
    store = TileStore()
    sweep(stage, store.put, array)
    return store.to_dask(Layout.of(array), array.dtype)


def gathered(array: da.Array) -> Array:
    """The whole array in memory."""
    layout, whole = Layout.of(array), np.empty(array.shape, array.dtype)

    def place(index: Index, chunk: Array) -> None:
        whole[..., *layout.window(index)] = chunk

    stream("Gathering", lambda _, chunk: chunk, array, place)
    return whole


def _tasks(
    task: Callable[..., R], arrays: tuple[da.Array, ...], own: Mapping[Index, Any] | None
) -> Iterator[tuple[Index, Callable[[], R]]]:
    wanted = {
        index: [chunk_key(array.name, array.ndim, index) for array in arrays]
        for index in Layout.of(arrays[0])
    }
    pieces = Pieces(arrays, list(wanted.values()))
    extras = {} if own is None else {index: (value,) for index, value in own.items()}
    return (
        (index, partial(_evaluate, task, index, pieces.piece(keys), keys, extras.get(index, ())))
        for index, keys in wanted.items()
    )


def _evaluate(
    task: Callable[..., R], index: Index, piece: Graph, keys: list[Any], extras: tuple[Any, ...]
) -> R:
    return task(index, *evaluate(piece, keys), *extras)
