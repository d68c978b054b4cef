"""dask arrays whose tasks are built on demand, so that gaps cost nothing."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from numpy.typing import DTypeLike

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout, chunk_key, top_layer


@dataclass(frozen=True)
class Blank:
    """A task that returns a constant chunk, which takes no memory."""

    value: Any
    shape: tuple[int, ...]

    def __call__(self) -> Array:
        return np.broadcast_to(self.value, self.shape)


@dataclass(frozen=True, eq=False)
class ChunkLayer(Mapping[Any, Any]):
    """A graph layer that builds a chunk's task when it is looked up."""

    name: str
    layout: Layout
    node: Callable[[Any, Index], Any]  # for a key and its chunk
    blank: Any  # what the gaps hold, in the array's type
    bands: tuple[int, ...]  # their number, unless the array is 2-D
    halo: int

    def __contains__(self, key: Any) -> bool:
        counts = (1,) * len(self.bands) + self.layout.counts
        return (
            isinstance(key, tuple)
            and (key[:1], len(key)) == ((self.name,), 1 + len(counts))
            and all(place in range(count) for place, count in zip(key[1:], counts, strict=True))
        )

    def __getitem__(self, key: Any) -> Any:
        if key not in self:
            raise KeyError(key)
        if (index := key[-2:]) in self.layout:
            return self.node(key, index)
        rows, columns = (length + 2 * self.halo for length in self.layout.size(index))
        return Task(key, Blank(self.blank, (*self.bands, rows, columns)))

    def __iter__(self) -> Iterator[Any]:
        return (chunk_key(self.name, 2 + len(self.bands), i) for i in Layout(self.layout.chunks))

    def __len__(self) -> int:
        return math.prod(self.layout.counts)

    def __reduce__(self) -> tuple[Any, ...]:
        return _BuiltLayer, (dict(self),), {"layout": self.layout, "blank": self.blank}


class _BuiltLayer(dict[Any, Any]):
    """A pickled ChunkLayer: all its tasks, with its `layout` and `blank` as attributes."""


def chunk_array(
    name: str,
    layout: Layout,
    node: Callable[[Any, Index], Any],
    dtype: DTypeLike,
    *,
    needs: Sequence[da.Array] = (),
    reads: dict[Any, Task] | None = None,
    blank: Any = None,
    bands: tuple[int, ...] = (),
    halo: int = 0,
) -> da.Array:
    """Return a dask array whose task for each chunk is `node(key, index)`.

    The tasks may refer to the chunks of the arrays in `needs`, or to the tasks in `reads`.
    """
    blank = _usual_blank(np.dtype(dtype)) if blank is None else np.dtype(dtype).type(blank)
    layer = ChunkLayer(name, layout, node, blank, bands, halo)
    graph = HighLevelGraph.from_collections(name, layer, needs)  # type: ignore[arg-type]
    if reads:
        below = f"read-{name}"
        graph = HighLevelGraph({below: reads, name: layer}, {below: set(), name: {below}})
    rows, columns = (tuple(size + 2 * halo for size in sizes) for sizes in layout.chunks)
    chunks = (*((count,) for count in bands), rows, columns)
    return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def chunk_of(array: da.Array, index: Index) -> TaskRef:
    """Return a reference to one chunk, to use as a task's argument."""
    return TaskRef(chunk_key(array.name, array.ndim, index))


def blank_of(array: da.Array) -> Any:
    """Return the value in an array's gaps."""
    blank = getattr(top_layer(array), "blank", None)
    return _usual_blank(array.dtype) if blank is None else blank


@cache
def _usual_blank(dtype: np.dtype[Any]) -> Any:
    return np.array(np.nan if dtype.kind == "f" else 0, dtype)[()]
