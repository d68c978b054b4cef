"""Cut features into segments, and store each with the chunks that it may touch."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.reservation import FEATURE_BATCH, reserve_for_features, reserve_memory
from geoflood.chunks.store import ChunkStore, Key
from geoflood.chunks.workspace import current_workspace
from geoflood.features.rasterize import SEGMENT, Rasterizer
from geoflood.georef.grid import Grid

_BYTES_A_VERTEX = 200
_SEGMENTS_AT_A_TIME = 100_000
_FAR_WEST = -np.inf  # the column of an edge that only stands in for others

Margins = Callable[[Array], tuple[Array, Array]]
"""Returns how many rows and columns away each segment may matter."""


def segments_of(shapes: Array, grid: Grid) -> Array:
    """Return the SEGMENT records of single-part shapes. A feature's number is its index."""
    vertices = int(shapely.get_num_coordinates(shapes).sum())
    reserve_for_features(f"features of {vertices:,} vertices", vertices * _BYTES_A_VERTEX)
    kinds = shapely.get_dimensions(shapes)
    areas, others = np.flatnonzero(kinds == 2), np.flatnonzero((kinds == 0) | (kinds == 1))
    rings, owners = shapely.get_rings(shapes[areas], return_index=True)
    paths, features = np.append(shapes[others], rings), np.append(others, areas[owners])
    corners, is_point = shapely.get_num_coordinates(paths), kinds[features] == 0
    y, x = grid.row_column(*shapely.get_coordinates(paths).T)
    del rings, paths  # copies of what may be millions of vertices

    counts = np.where(is_point, corners, np.maximum(corners - 1, 0))
    is_start, is_end = np.ones((2, y.size), np.bool_)
    has_length, after = ~is_point & (corners > 0), corners.cumsum()
    is_start[after[has_length] - 1] = is_end[(after - corners)[has_length]] = False
    segments = np.zeros(counts.sum(), SEGMENT)
    for name, axis, chosen in (
        ("y0", y, is_start),
        ("x0", x, is_start),
        ("y1", y, is_end),
        ("x1", x, is_end),
    ):
        segments[name] = axis[chosen]
    segments["feature"] = np.repeat(features, counts)
    segments["bounds_area"] = np.repeat(kinds[features] == 2, counts)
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

    def touched(
        self, chunk: Array, *, halo: Literal[0, 1] = 0, centres_only: bool = False
    ) -> Iterator[tuple[int, Array, Array]]:
        """Yield a batch's number and segments, with the runs that some of its features touch."""
        window = self.top - halo, self.left - halo, len(chunk) + 2 * halo, chunk.shape[1] + 2 * halo
        rasterizer = Rasterizer(*window)
        for key in self.keys:
            (segments,) = self.store.get(key)
            for runs in rasterizer.runs(segments, centres_only):
                yield key[0], segments, runs


def segments_by_chunk(
    batches: Iterable[Array], layout: Layout, margins: Margins | None = None
) -> dict[Index, ChunkSegments]:
    """Store the segments by chunk. Only one batch is in memory at a time."""
    store, most, size = ChunkStore(), 0, 0
    keys: dict[Index, list[Key]] = defaultdict(list)
    for number, segments in enumerate(batches):
        for index, own in _by_chunk(segments, layout, margins or _margins):
            keys[index].append((number, *index))
            store.put((number, *index), own)
            most, size = max(most, own.size), max(size, own.nbytes)
    if size * current_workspace().threads > FEATURE_BATCH:
        reserve_memory(f"{most:,} vertices in one chunk", size, size)
    corners = {index: [span.start for span in layout.window(index)] for index in {*layout, *keys}}
    return {index: ChunkSegments(store, keys[index], *corner) for index, corner in corners.items()}


def spanning(firsts: Array, stops: Array) -> Iterator[tuple[int, Array]]:
    """Yield each number that some ranges hold, with the rising indices of those ranges."""
    waiting = np.argsort(firsts, kind="stable").astype(np.int32)
    waiting = waiting[(firsts < stops)[waiting]]
    starts, held, number = firsts[waiting], waiting[:0], 0
    while held.size or waiting.size:
        number = number + 1 if held.size else int(starts[0])
        begun = starts.searchsorted(starts.dtype.type(number), "right")
        held = np.sort(np.append(held, waiting[:begun]), kind="stable")
        yield number, held
        starts, waiting, held = starts[begun:], waiting[begun:], held[stops[held] > number + 1]


def _by_chunk(segments: Array, layout: Layout, margins: Margins) -> Iterator[tuple[Index, Array]]:
    """Yield each chunk that needs some of the segments, with those."""
    rows = _chunks_between(layout.row_edges, segments["y0"], segments["y1"], margins(segments)[0])
    for row, in_row in spanning(*rows):
        top, bottom = layout.row_edges[row] - 1, layout.row_edges[row + 1] + 1  # with the halo
        parts = np.split(in_row, range(_SEGMENTS_AT_A_TIME, in_row.size, _SEGMENTS_AT_A_TIME))
        found = [
            _columns(segments.take(part), top, bottom, layout.column_edges, margins)
            for part in parts
        ]
        firsts, stops, leads, ends = map(np.concatenate, zip(*found, strict=True))
        del found

        # A polygon's edges also decide what is inside further east, as far as it reaches.
        starts = np.flatnonzero(np.diff(segments["feature"][in_row], prepend=-1))
        last = np.repeat(np.maximum.reduceat(stops, starts), np.diff(starts, append=stops.size))
        for column, which in spanning(firsts, np.where(leads, last, stops)):
            own, passed = segments.take(in_row[which]), stops[which] <= column
            own["y1"][passed] = ends[which[passed]]
            own["x0"][passed] = own["x1"][passed] = _FAR_WEST
            yield (row, column), own


def _columns(
    segments: Array, top: int, bottom: int, edges: Array, margins: Margins
) -> tuple[Array, ...]:
    """Return each segment's range of chunks in a row of them, if it leads a chain, and its last y.

    A chain is a polygon's edges that follow each other and end in the same chunk. East of that,
    one edge from its start to its end stands in for it.
    """
    y0, x0, y1, x1 = (segments[name] for name in ("y0", "x0", "y1", "x1"))
    rows, columns = margins(segments)
    with np.errstate(all="ignore"):  # a level segment gets the shares 0 and 1
        shares = ((y - y0) / (y1 - y0) for y in (top - rows, bottom + rows))
        one, other = (x0 + np.nan_to_num(share).clip(0, 1) * (x1 - x0) for share in shares)
    firsts, stops = _chunks_between(edges, one, other, columns)

    leads = np.ones(segments.size, np.bool_)
    leads[1:] = y0[1:].clip(top, bottom) != y1[:-1].clip(top, bottom)
    leads[1:] |= (np.diff(stops) != 0) | (np.diff(segments["feature"]) != 0)
    ends = y1[np.append(leads[1:], True)][leads.cumsum() - 1]
    return firsts, stops, leads & segments["bounds_area"], ends


def _margins(segments: Array) -> tuple[Array, Array]:
    # A culvert's nearest point to a touched cell may lie outside that cell.
    aspects = np.where(segments["aspect"] > 0, segments["aspect"], 1)
    return 1 + aspects, 1 + 1 / aspects


def _chunks_between(edges: Array, one: Array, other: Array, margins: Array) -> tuple[Array, Array]:
    """Return the first chunk along one axis, and the one after the last."""
    firsts = edges[1:].searchsorted(np.minimum(one, other) - margins).astype(np.int32)
    return firsts, edges[:-1].searchsorted(np.maximum(one, other) + margins).astype(np.int32)
