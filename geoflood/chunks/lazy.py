"""Lazy steps in which each chunk has something of its own."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Task, TaskRef
from numpy.typing import DTypeLike

from geoflood.chunks.halo import common_layout
from geoflood.chunks.layout import Index, task_name
from geoflood.grid import Array


def map_chunks(
    stage: str,
    function: Callable[..., Array],
    per_chunk: Mapping[Index, Any],
    *arrays: da.Array,
    dtype: DTypeLike,
) -> da.Array:
    """`function(per_chunk[index], *chunks)`. Each task carries only its own entry."""
    layout, name = common_layout(arrays), task_name(stage)
    graph: dict[Any, Any] = {}
    for array in arrays:
        graph.update(array.__dask_graph__())
    for index in layout:
        chunks = (TaskRef((array.name, *index)) for array in arrays)
        graph[name, *index] = Task((name, *index), partial(function, per_chunk[index]), *chunks)
    return da.Array(graph, name, layout.chunks, meta=np.empty((0, 0), dtype))
