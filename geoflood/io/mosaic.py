"""One or more files as one surface, and as a lazy dask array."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from affine import Affine
from dask.base import tokenize
from dask.task_spec import Alias, Task, TaskRef

from geoflood.chunks.layout import Box, Index, Layout, overlap
from geoflood.chunks.store import release_pages
from geoflood.errors import FileError
from geoflood.grid import Array, Grid
from geoflood.heights import declared_unit, known_unit
from geoflood.hydrology.survey import Input
from geoflood.io.source import Source

LONGEST_SIDE = 10**7
MOST_CELLS = 10**13


class Placed(NamedTuple):
    source: Source
    row: int
    column: int


@dataclass(frozen=True)
class Mosaic:
    """Where tiles overlap, the first with data in a cell wins."""

    tiles: tuple[Placed, ...]
    grid: Grid

    @classmethod
    def inspect(
        cls, paths: Iterable[Path], band: int | None = None, nodata: float | None = None
    ) -> "Mosaic":
        """Reads the headers only."""
        sources = [Source.inspect(path, band, nodata) for path in paths]
        first = sources[0]
        _require_one_surface(sources)
        corners = np.rint([source.grid.corner_in(first.grid) for source in sources])
        top, left = corners.min(axis=0).tolist()
        corners -= (top, left)
        rows, columns = map(int, (corners + [source.grid.shape for source in sources]).max(axis=0))
        if max(rows, columns) > LONGEST_SIDE or rows * columns > MOST_CELLS:
            raise FileError(
                f"{first.path}{' with the other tiles' * (len(sources) > 1)} claims {rows:,} × "
                f"{columns:,} cells, beyond the limits of {LONGEST_SIDE:,} a side and "
                f"{MOST_CELLS:,} in all; check that the header is sound."
            )
        a, b, _, d, e, _ = first.grid.transform[:6]
        x, y = first.grid.position(top, left)
        grid = replace(first.grid, shape=(rows, columns), transform=Affine(a, b, x, d, e, y))
        places = zip(sources, corners.astype(int).tolist(), strict=True)
        return cls(tuple(Placed(source, *corner) for source, corner in places), grid)

    @property
    def sources(self) -> list[Source]:
        return [tile.source for tile in self.tiles]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*{source.dtype for source in self.sources})

    @property
    def unit(self) -> str | None:
        return next((source.unit for source in self.sources if source.unit), None)

    def as_input(self, layout: Layout) -> Input:
        return Input(self.to_dask(layout), self.grid, self.unit, self.sources[0].encoding)

    def to_dask(self, layout: Layout) -> da.Array:
        """Each file is read in windows that suit its blocks, and the chunks are cut from them."""
        name = f"open_dem-{tokenize(layout.chunks, [_fingerprint(tile) for tile in self.tiles])}"
        graph: dict[Any, Any] = {}
        reads: dict[Index, list[tuple[Any, Box]]] = defaultdict(list)
        for tile in self.tiles:
            tile.source.verify()
            for box in _read_boxes(tile, layout):
                read = (f"read-{name}", len(graph))
                window = _shifted(box, -tile.row, -tile.column)
                graph[read] = Task(read, partial(tile.source.read, *window))
                for index in layout.touching(box):
                    reads[index].append((read, box))
        for index in layout:
            key, window = (name, *index), layout.window(index)
            boxes = [box for _, box in reads[index]]
            if len(self.tiles) == 1 and boxes == [window]:
                graph[key] = Alias(key, reads[index][0][0])
            else:
                parts = [TaskRef(read) for read, _ in reads[index]]
                graph[key] = Task(key, partial(_paint, window, self.dtype, boxes), *parts)
        return da.Array(graph, name, layout.chunks, meta=np.empty((0, 0), self.dtype))


def _require_one_surface(sources: list[Source]) -> None:
    first, units = sources[0], {}
    for source in sources:
        misfit = source.grid.misfit(first.grid)
        if len(sources) > 1:
            if not source.grid.georeferenced:
                misfit = "it has no georeferencing"
            if unit := declared_unit(source.unit, source.grid):
                units[known_unit(unit) or unit] = source
            if len(units) > 1:
                misfit = "its height unit is {1}, not {0}".format(*units)
        if misfit:
            raise FileError(
                f"{source.path} does not fit into a mosaic with {first.path}: {misfit}; "
                "tiles are never resampled, so bring them onto one grid first."
            )


def _fingerprint(tile: Placed) -> str:
    stamps = [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in tile.source.files]
    source = tile.source
    return repr((stamps, source.dataset, source.band, source.encoding, tile.row, tile.column))


def _read_boxes(tile: Placed, layout: Layout) -> Iterator[Box]:
    """Follow the chunks, unless that would decode each strip, or large block, again and again."""
    rows, columns = tile.source.grid.shape
    block_rows, block_columns = tile.source.block_shape
    chunk_rows, chunk_columns = layout.chunks[0][0], layout.chunks[1][0]
    row_edges, column_edges = layout.row_edges - tile.row, layout.column_edges - tile.column
    if min(block_rows, rows) > chunk_rows or min(block_columns, columns) > chunk_columns:
        width = min(block_columns * math.ceil(chunk_columns / block_columns), columns)
        height = block_rows * max(chunk_rows * chunk_columns // (width * block_rows), 1)
        row_edges, column_edges = np.arange(0, rows, height), np.arange(0, columns, width)
    for box in product(_spans(row_edges, rows), _spans(column_edges, columns)):
        yield _shifted(box, tile.row, tile.column)


def _spans(edges: Array, length: int) -> list[slice]:
    inner = edges[(edges > 0) & (edges < length)].tolist()
    return [slice(*span) for span in pairwise([0, *inner, length])]


def _shifted(box: Box, rows: int, columns: int) -> Box:
    return (
        slice(box[0].start + rows, box[0].stop + rows),
        slice(box[1].start + columns, box[1].stop + columns),
    )


def _paint(window: Box, dtype: np.dtype[Any], boxes: list[Box], *parts: Array) -> Array:
    chunk = np.full([span.stop - span.start for span in window], np.nan, dtype)
    for box, part in zip(boxes, parts, strict=True):
        in_chunk, in_part = overlap(window, box)
        np.copyto(chunk[in_chunk], part[in_part], where=np.isnan(chunk[in_chunk]))
        release_pages(part)
    return chunk
