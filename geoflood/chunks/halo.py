"""Chunks with a halo of cells from their neighbours."""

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


def with_halo(array: da.Array, beyond: float | str, halo: int = 1) -> da.Array:
    """Return the array with a halo on each chunk, to use in a sweep.

    Outside the border, the halo holds the constant `beyond` or, with WRAP, the opposite side.
    `halo` is its width, which no chunk with a neighbour may lack.
    """
    layout = Layout.of(array)
    reach = halo_layout(layout, beyond)

    def node(key: Any, index: Index) -> Task:
        around = {}
        for down, across in product((-1, 0, 1), repeat=2):
            if neighbour := reach.neighbour(index, down, across):
                around[down, across] = chunk_of(array, neighbour)
        return Task(key, partial(_surround, beyond, halo, list(around)), *around.values())

    name, blank = task_name("halo"), blank_of(array)
    return chunk_array(name, layout, node, array.dtype, needs=[array], blank=blank, halo=halo)


def halo_layout(layout: Layout, beyond: float | str) -> Layout:
    """Return the layout in which a halo finds its neighbours. WRAP joins all borders for it."""
    return layout.with_joins(ALL_JOINS) if beyond == WRAP else layout


def empty_with_halo(
    shape: tuple[int, ...], dtype: DTypeLike, beyond: float | str, halo: int
) -> Array:
    """Return an array for a chunk and its halo. Unless the map wraps, the halo holds `beyond`."""
    padded = np.empty((shape[0] + 2 * halo, shape[1] + 2 * halo), dtype)
    if beyond != WRAP:
        padded[:halo] = padded[-halo:] = padded[:, :halo] = padded[:, -halo:] = beyond
    return padded


def _surround(beyond: float | str, halo: int, steps: list[Index], *chunks: Array) -> Array:
    # By a neighbour's step: the part of it that faces the chunk, and that part's place in the halo.
    facing = {-1: slice(-halo, None), 0: slice(None), 1: slice(halo)}
    place = {-1: slice(halo), 0: slice(halo, -halo), 1: slice(-halo, None)}
    centre = chunks[steps.index((0, 0))]
    padded = empty_with_halo(centre.shape, centre.dtype, beyond, halo)
    for (down, across), chunk in zip(steps, chunks, strict=True):
        padded[place[down], place[across]] = chunk[facing[down], facing[across]]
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
