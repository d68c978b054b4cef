"""One or more files as one surface, and as a lazy dask array."""

import math
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.task_spec import Alias, Task, TaskRef

from geoflood.array_types import Array, Box
from geoflood.chunks.graph_layer import chunk_array
from geoflood.chunks.layout import Index, Layout, overlap, shared, shifted
from geoflood.chunks.raster import InputRaster
from geoflood.chunks.store import release_pages
from geoflood.georef.grid import Grid
from geoflood.io.read.source import Source
from geoflood.spec.addresses import Remote

if TYPE_CHECKING:
    from geoflood.io.read.clip import ClipRuns


class Tile(NamedTuple):
    """A source, and its position in a mosaic. It may reach beyond the mosaic."""

    source: Source
    row: int
    column: int
    origin: "Mosaic | None" = None  # what a resampled source is warped from

    @property
    def box(self) -> Box:
        """Its window in the mosaic."""
        rows, columns = self.source.grid.shape
        return np.s_[self.row : self.row + rows, self.column : self.column + columns]


@dataclass(frozen=True)
class Mosaic:
    """Tiles on one grid. Where they overlap, the first with data in a cell wins."""

    tiles: tuple[Tile, ...]
    grid: Grid
    kept: "ClipRuns | None" = None  # the cells within --clip
    cut_sides: tuple[bool, ...] = ()

    @property
    def sources(self) -> list[Source]:
        """The files."""
        return [s for t in self.tiles for s in (t.origin.sources if t.origin else [t.source])]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that holds the heights of all tiles."""
        return np.result_type(*{tile.source.dtype for tile in self.tiles})

    @property
    def unit(self) -> str | None:
        """The first declared height unit."""
        return next((source.unit for source in self.sources if source.unit), None)

    @property
    def block_bytes(self) -> int:
        """The peak memory of reading one block."""
        return max(tile.source.block_bytes for tile in self.tiles)

    @property
    def footprint(self) -> list[Box]:
        """Boxes that hold all its data, as far as the headers tell."""
        placed = (shifted(box, t.row, t.column) for t in self.tiles for box in t.source.footprint)
        boxes = [box for each in placed if (box := shared(each, self.grid.box))]
        return min(boxes, self.kept.footprint, key=_cells_in) if self.kept else boxes

    def as_input(self, layout: Layout) -> InputRaster:
        """Return the lazy, clipped cells in these chunks, with their metadata."""
        cells, outside = self._unclipped(layout), None
        if self.kept:
            cells, outside = self.kept.applied(cells)
        encoding = self.sources[0].encoding
        return InputRaster(cells, self.grid, self.unit, encoding, outside, self.cut_sides)

    def verified(self) -> "Mosaic":
        """Check all files for damage, and return the mosaic ready to read."""
        return replace(self, tiles=tuple(map(_verified, self.tiles)))

    def read(self, rows: slice, columns: slice) -> Array:
        """Return the heights of a window, without the clip."""
        met = [(tile, shared((rows, columns), tile.box)) for tile in self.tiles]
        reads = [(tile, box) for tile, box in met if box]
        parts = (tile.source.read(*shifted(box, -tile.row, -tile.column)) for tile, box in reads)
        return _paint((rows, columns), self.dtype, [box for _, box in reads], *parts)

    def _unclipped(self, layout: Layout) -> da.Array:
        """Return the lazy cells. Each file is read in windows that suit its blocks."""
        name = f"open_dem-{tokenize(layout.chunks, self._fingerprint())}"
        layout = layout.around(self.footprint)
        graph: dict[Any, Task] = {}
        reads: dict[Index, list[tuple[Any, Box]]] = defaultdict(list)
        for tile in self.verified().tiles:
            for box in _read_boxes(tile, layout):
                chunks = list(layout.touching(box))
                if not chunks or (self.kept and not self.kept.within(box).rows.size):
                    continue
                read = (f"read-{name}", len(graph))
                window = shifted(box, -tile.row, -tile.column)
                graph[read] = Task(read, partial(tile.source.read, *window))
                for index in chunks:
                    reads[index].append((read, box))
        dtype, is_one_file = self.dtype, len(self.tiles) == 1

        def node(key: Any, index: Index) -> Alias | Task:
            window, boxes = layout.window(index), [box for _, box in reads[index]]
            if is_one_file and boxes == [window]:
                return Alias(key, reads[index][0][0])
            parts = [TaskRef(read) for read, _ in reads[index]]
            return Task(key, partial(_paint, window, dtype, boxes), *parts)

        return chunk_array(name, layout, node, dtype, reads=graph)

    def _fingerprint(self) -> list[Any]:
        found: list[Any] = [self.kept and tuple(self.kept)]
        for source, *corner, origin in self.tiles:
            # Only a file has a stable identity.
            band = getattr(source.reader, "band", None) if source.stamps else uuid.uuid4()
            about = source.stamps, band, source.encoding, source.view, source.grid, corner
            found += [repr(about), origin and origin._fingerprint()]
        return found


def _cells_in(boxes: list[Box]) -> int:
    return sum((rows.stop - rows.start) * (columns.stop - columns.start) for rows, columns in boxes)


def _verified(tile: Tile) -> Tile:
    if tile.origin is None:
        return tile._replace(source=tile.source.verified())
    warp = replace(tile.source.reader, read_source=tile.origin.verified().read)  # type: ignore[type-var]
    return tile._replace(source=replace(tile.source, reader=warp))


def _read_boxes(tile: Tile, layout: Layout) -> Iterator[Box]:
    """Yield the windows to read: the chunks, or whole blocks if those would be read repeatedly."""
    rows, columns = tile.source.grid.shape
    block_rows, block_columns = tile.source.block_shape
    chunk_rows, chunk_columns = layout.chunks[0][0], layout.chunks[1][0]
    row_edges, column_edges = layout.row_edges - tile.row, layout.column_edges - tile.column
    larger = min(block_rows, rows, layout.shape[0]) > chunk_rows
    larger |= min(block_columns, columns, layout.shape[1]) > chunk_columns
    if larger or isinstance(tile.source.path, Remote):
        width = min(block_columns * math.ceil(chunk_columns / block_columns), columns)
        height = block_rows * max(chunk_rows * chunk_columns // (width * block_rows), 1)
        row_edges, column_edges = np.arange(0, rows, height), np.arange(0, columns, width)
    if wanted := shared(np.s_[0 : layout.shape[0], 0 : layout.shape[1]], tile.box):
        down, across = shifted(wanted, -tile.row, -tile.column)
        for box in product(_spans(row_edges, down), _spans(column_edges, across)):
            yield shifted(box, tile.row, tile.column)


def _spans(edges: Array, whole: slice) -> list[slice]:
    inner = edges[(edges > whole.start) & (edges < whole.stop)].tolist()
    return [slice(*span) for span in pairwise([whole.start, *inner, whole.stop])]


def _paint(window: Box, dtype: np.dtype[Any], boxes: list[Box], *parts: Array) -> Array:
    chunk = np.full([span.stop - span.start for span in window], np.nan, dtype)
    for box, part in zip(boxes, parts, strict=True):
        in_chunk, in_part = overlap(window, box)
        np.copyto(chunk[in_chunk], part[in_part], where=np.isnan(chunk[in_chunk]))
        release_pages(part)
    return chunk
