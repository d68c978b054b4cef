"""Find the gaps of a surface: chunks without data, which every step skips."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Task

from geoflood.array_types import Array, Box
from geoflood.chunks.graph_layer import Blank, chunk_array
from geoflood.chunks.layout import Index, Layout, Rim, shifted, task_name
from geoflood.chunks.lazy import with_gaps_of
from geoflood.chunks.seams import across_seams, along_border
from geoflood.chunks.store import ChunkStore, StoredChunk
from geoflood.chunks.subgraphs import is_stored
from geoflood.chunks.sweep import sweep
from geoflood.kernels.labelling import label_regions
from geoflood.kernels.union_find import connected_sets


def read_surface(heights: da.Array) -> da.Array:
    """Read the heights once into a store, unless they are in memory, and mark their gaps."""
    store, layout, is_free = ChunkStore(), Layout.of(heights), is_stored(heights)
    boxes = sweep("Reading", partial(_keep_data, None if is_free else store, layout), heights)
    if layout.gaps is not None or not all(boxes.values()):
        layout = layout.around(filter(None, boxes.values()))
    if is_free:
        return with_gaps_of(layout, heights)
    nodata = heights.dtype.type(np.nan)

    def node(key: Any, index: Index) -> Task:
        has_data = boxes.get(index)
        return Task(
            key, StoredChunk(store, index) if has_data else Blank(nodata, layout.size(index))
        )

    return chunk_array(task_name("stored"), layout, node, nodata.dtype)


def gap_groups(layout: Layout) -> Array:
    """Return a label from 1 for each connected group of gaps, by chunk; 0 for other chunks."""
    if layout.gaps is None:
        return np.zeros(layout.counts, np.int32)
    labels, count = label_regions(layout.gaps, 8)
    touching = np.hstack([np.empty((2, 0), int), *across_seams(*_as_one_chunk(layout, labels), 8)])
    groups: Array = connected_sets(count + 1, *touching[:, touching.all(axis=0)])[0][labels]
    return groups


def without_inner_gaps(layout: Layout) -> Layout:
    """Return the layout with only those gaps that are connected to the border."""
    groups = gap_groups(layout)
    outer = along_border(*_as_one_chunk(layout, groups))
    return layout.with_gaps(np.isin(groups, outer[outer > 0]))


def _as_one_chunk(layout: Layout, by_chunk: Array) -> tuple[Layout, dict[Index, Rim]]:
    """Return the layout and the rim of a raster that has one cell for each chunk."""
    rows, columns = layout.counts
    return Layout(((rows,), (columns,)), joins=layout.joins), {(0, 0): Rim.of(by_chunk)}


def _keep_data(store: ChunkStore | None, layout: Layout, index: Index, chunk: Array) -> Box | None:
    """Store a chunk, and return the bounding box of its data, or None if it has none."""
    window = layout.window(index)
    if np.isnan(chunk[0, 0]) or np.isnan(chunk[-1, -1]):
        has_data = ~np.isnan(chunk)
        rows, columns = (np.flatnonzero(has_data.any(axis)).tolist() for axis in (1, 0))
        if not rows:
            return None
        box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        window = shifted(box, window[0].start, window[1].start)
    if store:
        store.put(index, chunk)
    return window
