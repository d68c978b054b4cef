"""Chunks with a halo of one cell from their neighbours."""

from collections.abc import Iterator
from functools import partial, reduce
from itertools import product
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Task
from numpy.typing import DTypeLike

from geoflood.array_types import Array
from geoflood.chunks.graph_layer import blank_of, chunk_array, chunk_of
from geoflood.chunks.layout import ALL_JOINS, Index, Layout, task_name
from geoflood.chunks.store import release_pages

WRAP = "periodic"

# By a neighbour's step: the part of it that faces the chunk, and that part's place in the halo.
_FACING = {-1: np.s_[-1:], 0: np.s_[:], 1: np.s_[:1]}
_PLACE = {-1: np.s_[:1], 0: np.s_[1:-1], 1: np.s_[-1:]}


def with_halo(array: da.Array, beyond: float | str) -> da.Array:
    """Return the array with a halo on each chunk, to use in a sweep.

    Outside the border, the halo holds the constant `beyond` or, with WRAP, the opposite side.
    """
    layout = Layout.of(array)
    reach = halo_layout(layout, beyond)

    def node(key: Any, index: Index) -> Task:
        around = {}
        for down, across in product((-1, 0, 1), repeat=2):
            if neighbour := reach.neighbour(index, down, across):
                around[down, across] = chunk_of(array, neighbour)
        return Task(key, partial(_surround, beyond, list(around)), *around.values())

    name, blank = task_name("halo"), blank_of(array)
    return chunk_array(name, layout, node, array.dtype, needs=[array], blank=blank, halo=1)


def halo_layout(layout: Layout, beyond: float | str) -> Layout:
    """Return the layout in which a halo finds its neighbours. WRAP joins all borders for it."""
    return layout.with_joins(ALL_JOINS) if beyond == WRAP else layout


def empty_with_halo(shape: tuple[int, ...], dtype: DTypeLike, beyond: float | str) -> Array:
    """Return an array for a chunk and its halo. Unless the map wraps, the halo holds `beyond`."""
    padded = np.empty((shape[0] + 2, shape[1] + 2), dtype)
    if beyond != WRAP:
        padded[0] = padded[-1] = padded[:, 0] = padded[:, -1] = beyond
    return padded


def _surround(beyond: float | str, steps: list[Index], *chunks: Array) -> Array:
    centre = chunks[steps.index((0, 0))]
    padded = empty_with_halo(centre.shape, centre.dtype, beyond)
    for (down, across), chunk in zip(steps, chunks, strict=True):
        padded[_PLACE[down], _PLACE[across]] = chunk[_FACING[down], _FACING[across]]
        release_pages(chunk)
    return padded


def neighbours(padded: Array, offsets: Array) -> Iterator[Array]:
    """Yield the neighbours of a padded chunk's cells, one direction at a time."""
    rows, columns = padded[1:-1, 1:-1].shape
    return (padded[y : y + rows, x : x + columns] for y, x in offsets + 1)


def beside(padded: Array, offsets: Array) -> Array:
    """Return which cells of a padded mask have a true neighbour."""
    found: Array = reduce(np.logical_or, neighbours(padded, offsets))
    return found


def on_the_edge(padded: Array, offsets: Array) -> Array:
    """Return which cells of a padded chunk have data, and a neighbour without data."""
    missing = np.isnan(padded)
    found: Array = beside(missing, offsets) & ~missing[1:-1, 1:-1]
    return found
