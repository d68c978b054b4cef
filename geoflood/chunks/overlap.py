"""A lazy `map_overlap` step.

dask takes longer to plan the step than a small map takes to compute. But the plan depends only on
the number of chunks. So it is made once, on stand-ins for the array and the function, and each
chunk's task runs its own part of that graph with the real ones.
"""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.task_spec import DataNode, Task
from numpy.typing import DTypeLike

from geoflood.array_types import Array
from geoflood.chunks.graph_layer import blank_of, chunk_array, chunk_of
from geoflood.chunks.halo import WRAP, empty_with_halo, halo_layout
from geoflood.chunks.layout import Index, Layout, chunk_key, task_name
from geoflood.chunks.lazy import common_layout
from geoflood.chunks.store import release_pages
from geoflood.chunks.subgraphs import Graph, Subgraphs, evaluate

_ROWS_AT_A_TIME = 6
_FUNCTION = "function"  # the key of its stand-in


def map_with_halo(
    name: str,
    function: Callable[..., Array],
    beyond: float | str,
    array: da.Array,
    by_row: Array,
    *others: da.Array,
    dtype: DTypeLike,
    bands: tuple[int, ...] = (),
    halo: int = 1,
) -> da.Array:
    """Map `function(padded chunk, its rows of by_row, *other chunks)` over the chunks, lazily.

    `beyond` and `halo` are as in `with_halo`. `by_row` also comes for the halo, less its outermost
    rows. The function returns its result without the halo.
    """
    layout = common_layout([array, *others])
    (all_rows, all_columns), joins = layout.counts, halo_layout(layout, beyond).joins
    outside = blank_of(array) if beyond == WRAP else beyond
    # dask plans every chunk, gaps too. So it gets a few rows at a time, less their empty columns.
    height = all_rows if layout.gaps is None else _ROWS_AT_A_TIME
    visited: Array = np.ones(layout.counts, np.bool_) if layout.gaps is None else ~layout.gaps
    parts = {}
    for top in sorted({row - row % height for row, _ in layout}):
        rows = _around(top, top + height, joins[0], visited)
        columns = _around(0, all_columns, joins[1], visited.take(rows, 0, mode="wrap").T)
        parts[top] = _plan(len(rows), len(columns), halo), rows, columns

    def node(key: Any, index: Index) -> Task:
        plan, rows, columns = parts[index[0] - index[0] % height]
        row, column = rows.index(index[0]), columns.index(index[1])
        subgraph, stand_ins = plan((row, column))
        around = ((rows[y] % all_rows, columns[x] % all_columns) for _, y, x in stand_ins)
        chunks = [*(chunk_of(array, i) for i in around), *(chunk_of(a, index) for a in others)]
        span = layout.window(index)[0]
        own_rows = by_row.take(
            np.arange(span.start - halo + 1, span.stop + halo - 1), 0, mode="wrap"
        )
        corner = halo * (row == 0), halo * (column == 0)
        pad = partial(_padded, layout.size(index), halo, corner, outside)
        run = partial(_run, subgraph, stand_ins, function, pad, own_rows)
        return Task(key, run, *chunks)

    name, needs = f"{task_name(name)}_overlap", [array, *others]
    return chunk_array(name, layout, node, dtype, needs=needs, bands=bands)


def _around(first: int, stop: int, is_joined: bool, visited: Array) -> list[int]:
    """Return the rows of `visited` in a range and next to it, less those that are all gaps.

    Beyond a joined border lies the opposite row again, with the number -1 or `len(visited)`.
    """
    places = range(max(first - 1, -is_joined), min(stop + 1, len(visited) + is_joined))
    return [place for place in places if visited[place % len(visited)].any()]


@lru_cache(8)
def _plan(rows: int, columns: int, halo: int) -> Callable[[Index], tuple[Graph, list[Any]]]:
    """Plan the step for so many chunks. The plan gives a chunk's subgraph and its inputs' keys."""
    layout = Layout(((halo,) * rows, (halo,) * columns))
    stand_in = chunk_array("stand-in", layout, lambda key, _: DataNode(key, None), float)
    mapped = da.map_overlap(
        _call,
        stand_in,
        function=dask.delayed(DataNode(_FUNCTION, None), name=_FUNCTION),
        depth=halo,
        boundary="none",  # dask's own padding is slow to plan
        trim=False,
        align_arrays=False,
        allow_rechunk=False,
        meta=np.empty((0, 0)),
    )
    subgraphs = Subgraphs([mapped], [])

    @cache
    def cut(index: Index) -> tuple[Graph, list[Any]]:
        subgraph = subgraphs.cut([chunk_key(mapped.name, 2, index)])
        return subgraph, [key for key in subgraph if key[0] == stand_in.name]

    return cut


def _call(chunk: Array, function: Callable[[Array], Array]) -> Array:
    return function(chunk)


def _run(
    subgraph: Graph,
    stand_ins: list[Any],
    function: Callable[..., Array],
    pad: Callable[[Array], Array],
    by_row: Array,
    *chunks: Array,
) -> Array:
    """Evaluate a subgraph, whose last key is its result, with the real chunks and function."""
    around, others = chunks[: len(stand_ins)], chunks[len(stand_ins) :]

    def with_the_rest(overlapped: Array) -> Array:
        for chunk in around:
            release_pages(chunk)
        return function(pad(overlapped), by_row, *others)

    real = {**dict(zip(stand_ins, around, strict=True)), _FUNCTION: with_the_rest}
    subgraph = subgraph | {key: DataNode(key, value) for key, value in real.items()}
    result: Array = evaluate(subgraph, [next(reversed(subgraph))])[0]
    return result


def _padded(size: Index, halo: int, corner: Index, beyond: float | str, chunk: Array) -> Array:
    """Complete the halo of a chunk at the border. `corner` is where its first cell belongs."""
    if chunk.shape == (size[0] + 2 * halo, size[1] + 2 * halo):
        return chunk
    padded = empty_with_halo(size, chunk.dtype, beyond, halo)
    padded[corner[0] :, corner[1] :][: chunk.shape[0], : chunk.shape[1]] = chunk
    return padded
