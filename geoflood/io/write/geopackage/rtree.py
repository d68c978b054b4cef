"""The nodes of SQLite's R-tree, packed in bulk, which is many times faster than inserting.

The order is Sort-Tile-Recursive (Leutenegger, Lopez and Edgington 1997). The format is that of
SQLite's rtree.c: a node has its depth, if it is the root, a count, and that many entries.
"""

import math
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array

ROOT = 1
_ENTRY = np.dtype([("id", ">i8"), ("box", ">f4", 4)])
_HEADER_BYTES = 4


class Level(NamedTuple):
    """One level of an R-tree."""

    nodes: Array  # records that are as large as the table's blobs
    boxes: Array  # (nodes, 4) float32, in the order of `Ragged.bounds`
    node_of_entry: Array


def widened(bounds: Array) -> Array:
    """Return bounds as float32, rounded outwards."""
    boxes, outwards = bounds.astype(np.float32), np.array([-1, 1, -1, 1], np.float32)
    too_small = (bounds - boxes) * outwards > 0
    return np.where(too_small, np.nextafter(boxes, outwards * np.float32(np.inf)), boxes)


def pack(ids: Array, boxes: Array, node_bytes: int) -> Level:
    """Pack one or more entries into as few nodes as possible, with near ones together."""
    capacity = (node_bytes - _HEADER_BYTES) // _ENTRY.itemsize
    count, order = math.ceil(ids.size / capacity), _tiled(boxes, capacity)
    entries = np.zeros(count * capacity, _ENTRY)
    entries["id"][: ids.size], entries["box"][: ids.size] = ids[order], boxes[order]
    formats = {
        "names": ["depth", "count", "entries"],
        "formats": [">u2", ">u2", (_ENTRY, capacity)],
    }
    nodes: Array = np.zeros(count, np.dtype({**formats, "itemsize": node_bytes}))  # type: ignore[call-overload]
    firsts = np.arange(0, ids.size, capacity)
    nodes["count"], nodes["entries"] = np.diff(firsts, append=ids.size), entries.reshape(count, -1)

    picks = zip((np.minimum, np.maximum) * 2, boxes[order].T, strict=True)
    node_of_entry = np.empty(ids.size, np.int64)
    node_of_entry[order] = np.arange(ids.size) // capacity
    return Level(nodes, np.column_stack([p.reduceat(e, firsts) for p, e in picks]), node_of_entry)


def _tiled(boxes: Array, capacity: int) -> Array:
    """Return the STR order: vertical slices sorted by y, so wide that a node is about square."""
    x, y = (boxes[:, axis] + boxes[:, axis + 1].astype(np.float64) for axis in (0, 2))
    slenderness = np.ptp(y) / np.ptp(x) if np.ptp(x) else 1
    nodes_a_slice = max(round(math.sqrt(len(boxes) / capacity * slenderness)), 1)
    slices = np.empty(len(boxes), np.int64)
    slices[np.argsort(x, kind="stable")] = np.arange(len(boxes)) // (nodes_a_slice * capacity)
    return np.lexsort((y, slices))
