"""One pass over all chunks, as one self-contained task each."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import dask.array as da
import dask.core
import numpy as np

from geoflood.grid import Array
from geoflood.tiles.layout import Index, Layout
from geoflood.tiles.pieces import Graph, Pieces, is_free
from geoflood.tiles.store import TileStore
from geoflood.tiles.tasks import Progress, run_tasks
from geoflood.tiles.workspace import current_workspace, is_local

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
    stage: str, task: Callable[..., R], array: da.Array, at_once: int
) -> Iterator[dict[Index, R]]:
    """A sweep whose results are large: it yields them in row order, a few at a time."""
    tasks = _tasks(task, (array,), None)
    progress = Progress(stage, array.npartitions)
    while batch := dict(islice(tasks, at_once)):
        yield run_tasks(batch, progress)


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

    if is_local(current_workspace().get):
        sweep("Gathering", place, array)
    else:
        for index, chunk in sweep("Gathering", lambda _, chunk: chunk, array).items():
            place(index, chunk)
    return whole


def _tasks(
    task: Callable[..., R], arrays: tuple[da.Array, ...], own: Mapping[Index, Any] | None
) -> Iterator[tuple[Index, Callable[[], R]]]:
    wanted = {
        index: [(array.name, *[0] * (array.ndim - 2), *index) for array in arrays]
        for index in Layout.of(arrays[0])
    }
    pieces = Pieces(arrays, list(wanted.values()))
    for index, keys in wanted.items():
        extras = () if own is None else (own[index],)
        yield index, partial(_evaluate, task, index, pieces.piece(keys), keys, extras)


def _evaluate(
    task: Callable[..., R], index: Index, piece: Graph, keys: list[Any], extras: tuple[Any, ...]
) -> R:
    return task(index, *dask.core.get(piece, keys), *extras)
