"""Cut features into segments, and store each with the chunks that it may touch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.store import ChunkStore, Key
from geoflood.features.rasterize import SEGMENT, touched_runs
from geoflood.georef.grid import Grid


def segments_of(shapes: Array, grid: Grid) -> Array:
    """Return the SEGMENT records of single-part shapes. A feature's number is its index."""
    kinds = shapely.get_dimensions(shapes)
    areas, others = np.flatnonzero(kinds == 2), np.flatnonzero((kinds == 0) | (kinds == 1))
    rings, owners = shapely.get_rings(shapes[areas], return_index=True)
    places, path = shapely.get_coordinates(np.append(shapes[others], rings), return_index=True)
    features = np.append(others, areas[owners])[path]
    goes_on = np.diff(path, append=-1) == 0
    starts = np.flatnonzero(goes_on | (kinds[features] == 0))
    ends, (y, x) = starts + goes_on[starts], grid.row_column(*places.T)

    segments = np.zeros(starts.size, SEGMENT)
    segments["y0"], segments["x0"] = y[starts], x[starts]
    segments["y1"], segments["x1"] = y[ends], x[ends]
    segments["feature"], segments["bounds_area"] = features[starts], kinds[features[starts]] == 2
    return segments


def by_feature(segments: Array) -> tuple[Array, Array]:
    """Return each feature's first segment, and its number of segments."""
    firsts = np.flatnonzero(np.diff(segments["feature"], prepend=-1))
    return firsts, np.diff(firsts, append=segments.size)


class ChunkSegments(NamedTuple):
    """The stored segments of one chunk."""

    store: ChunkStore
    keys: list[Key]  # the number of a batch, and then the chunk's index
    top: int
    left: int

    def touched(self, chunk: Array) -> Iterator[tuple[Array, Array]]:
        """Yield each batch's segments, and the runs of cells that they touch."""
        for key in self.keys:
            (segments,) = self.store.get(key)
            yield segments, touched_runs(segments, self.top, self.left, *chunk.shape)


def segments_by_chunk(batches: Iterable[Array], layout: Layout) -> dict[Index, ChunkSegments]:
    """Store the segments by chunk. Only one batch is in memory at a time."""
    store, keys = ChunkStore(), defaultdict(list)
    for number, segments in enumerate(batches):
        which, chunks = _chunks_concerned(segments, layout)
        order = np.argsort(chunks, kind="stable")
        found, starts = np.unique(chunks[order], return_index=True)
        for chunk, own in zip(found.tolist(), np.split(which[order], starts)[1:], strict=True):
            index = divmod(chunk, layout.counts[1])
            keys[index].append((number, *index))
            store.put((number, *index), segments[own])
    corners = {index: [span.start for span in layout.window(index)] for index in {*layout, *keys}}
    return {index: ChunkSegments(store, keys[index], *corner) for index, corner in corners.items()}


def _chunks_concerned(segments: Array, layout: Layout) -> tuple[Array, Array]:
    """Return pairs of a segment and the flat index of a chunk that needs it."""
    tops, bottoms = (pick(segments["y0"], segments["y1"]) for pick in (np.minimum, np.maximum))
    lefts, rights = (pick(segments["x0"], segments["x1"]) for pick in (np.minimum, np.maximum))
    firsts, counts = by_feature(segments)
    last_rights = np.repeat(np.maximum.reduceat(rights, firsts), counts)
    rights = np.where(segments["bounds_area"], last_rights, rights)
    # A culvert's nearest point to a touched cell may lie outside that cell.
    aspects = np.where(segments["aspect"] > 0, segments["aspect"], 1)
    first_row, rows = _spans(layout.row_edges, tops, bottoms, 1 + aspects)
    first_column, columns = _spans(layout.column_edges, lefts, rights, 1 + 1 / aspects)

    counts = rows * columns
    which = np.repeat(np.arange(segments.size), counts)
    down, across = np.divmod(
        np.arange(which.size) - (counts.cumsum() - counts)[which], columns[which]
    )
    return which, (first_row[which] + down) * layout.counts[1] + first_column[which] + across


def _spans(edges: Array, lows: Array, highs: Array, margins: Array) -> tuple[Array, Array]:
    """Return the first chunk along one axis, and the number of chunks."""
    firsts = edges[1:].searchsorted(lows - margins)
    return firsts, np.maximum(edges[:-1].searchsorted(highs + margins) - firsts, 0)
