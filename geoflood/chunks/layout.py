"""How a raster is cut into chunks."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array, Box
from geoflood.georef.grid import Grid
from geoflood.kernels.positions import CellPositions

Index = tuple[int, int]
Chunks = tuple[tuple[int, ...], tuple[int, ...]]
Joins = tuple[bool, bool]
"""Whether the last row lies beside the first, and whether the last column does."""

NO_JOINS, ALL_JOINS = (False, False), (True, True)

OUTWARD = (-1, 0), (1, 0), (0, -1), (0, 1)
"""The step across each side of a chunk, in the order of `Rim`."""

DEFAULT_SIDE = 1024
BLOCK_SIDE = 256
"""The side of the blocks in written files."""
_WORD = re.compile("[a-z]+")


def cut(length: int, side: int) -> tuple[int, ...]:
    """Return the chunk sizes along an axis."""
    whole, rest = divmod(length, side)
    return (side,) * whole + ((rest,) if rest else ())


def task_name(stage: str) -> str:
    """Return a unique name for a dask graph. The dashboard shows its words."""
    return "-".join([*_WORD.findall(stage.lower()), os.urandom(16).hex()])


def chunk_key(name: str, dimensions: int, index: Index) -> tuple[str | int, ...]:
    """Return a chunk's key in a dask graph. All bands are in one chunk."""
    return name, *[0] * (dimensions - 2), *index


def top_layer(array: da.Array) -> object:
    """Return the graph layer of the last step that made the array."""
    layer = array.__dask_graph__().layers.get(array.name)  # type: ignore[attr-defined]
    return getattr(layer, "mapping", None)


class Rim(NamedTuple):
    """A chunk's outermost rows and columns, in storage order and not by the compass."""

    top: Array
    bottom: Array
    left: Array
    right: Array

    @classmethod
    def of(cls, chunk: Array) -> "Rim":
        """Return copies of a chunk's four sides."""
        return cls(chunk[0].copy(), chunk[-1].copy(), chunk[:, 0].copy(), chunk[:, -1].copy())

    @classmethod
    def of_cells(cls, shape: tuple[int, ...]) -> "Rim":
        """Return the flat indices of a chunk's four sides."""
        across, down = np.arange(shape[1]), np.arange(shape[0]) * shape[1]
        return cls(across, across + down[-1], down, down + across[-1])


class Layout:
    """The chunks along a raster's rows and columns. It iterates over all but the gaps.

    A gap is a chunk with no data in it or in its halo, even where the map wraps. So no water ever
    crosses its seams, and a step can pass it over. The first chunk is never a gap.

    A joined border is a seam like any other, and no border. A chunk may then be its own neighbour.
    """

    def __init__(self, chunks: Chunks, gaps: Array | None = None, joins: Joins = NO_JOINS) -> None:
        self.chunks, self.joins = chunks, joins
        self.gaps = gaps if gaps is not None and gaps.any() else None  # bool, by chunk
        self.counts = len(chunks[0]), len(chunks[1])
        self.row_edges, self.column_edges = (np.array((0, *sizes)).cumsum() for sizes in chunks)

    @classmethod
    def of(cls, array: da.Array) -> "Layout":
        """Return an array's layout. Only our own steps keep its gaps and joins."""
        own: Layout | None = getattr(top_layer(array), "layout", None)
        return own or cls(array.chunks[-2:])

    @classmethod
    @lru_cache(8)
    def square(cls, shape: tuple[int, int], side: int) -> "Layout":
        """Return the layout of square chunks."""
        return cls((cut(shape[0], side), cut(shape[1], side)))

    def __iter__(self) -> Iterator[Index]:
        if self.gaps is None:
            return product(range(self.counts[0]), range(self.counts[1]))
        return (divmod(number, self.counts[1]) for number in np.flatnonzero(~self.gaps).tolist())

    def __contains__(self, index: Index) -> bool:
        return self.gaps is None or not self.gaps[index]

    def __reduce__(self) -> tuple[type["Layout"], tuple[Chunks, Array | None, Joins]]:
        return Layout, (self.chunks, self.gaps, self.joins)

    def with_gaps(self, gaps: Array | None) -> "Layout":
        """Return the same chunks and joins, with other gaps."""
        return Layout(self.chunks, gaps, self.joins)

    def with_joins(self, joins: Joins) -> "Layout":
        """Return the same chunks and gaps, with other joins."""
        return Layout(self.chunks, self.gaps, joins)

    def around(self, boxes: Iterable[Box]) -> "Layout":
        """Return the same chunks, with gaps everywhere but around these boxes."""
        gaps = np.ones(self.counts, np.bool_)
        gaps[0, 0] = False
        if self.joins[1]:  # the bottom border is then apart from the top, and needs a chunk too
            gaps[-1, 0] = False
        for box in boxes:
            rows, columns = self._met_by(tuple(slice(s.start - 1, s.stop + 1) for s in box))
            gaps[np.ix_(np.mod(rows, self.counts[0]), np.mod(columns, self.counts[1]))] = False
        return self.with_gaps(gaps)

    def neighbour(self, index: Index, down: int, across: int) -> Index | None:
        """Return the chunk or gap that lies one step away, or None beyond the border."""
        row, column = index[0] + down, index[1] + across
        row = row % self.counts[0] if self.joins[0] else row
        column = column % self.counts[1] if self.joins[1] else column
        return (row, column) if 0 <= row < self.counts[0] and 0 <= column < self.counts[1] else None

    def cells_at(self, rows: Array, columns: Array) -> Array:
        """Return the flat raster indices of these rows and columns, or -1 beyond the border."""
        height, width = self.shape
        rows = rows % height if self.joins[0] else rows
        columns = columns % width if self.joins[1] else columns
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return np.where(inside, rows * width + columns, -1)

    def copies(self, box: Box) -> Iterator[Box]:
        """Yield a box, and its copies across the joins, as far as they meet the raster."""
        height, width = self.shape
        downs = (0, -height, height) if self.joins[0] else (0,)
        acrosses = (0, -width, width) if self.joins[1] else (0,)
        moved = (shifted(box, *shift) for shift in product(downs, acrosses))
        return (each for each in moved if shared(each, np.s_[0:height, 0:width]))

    def size(self, index: Index) -> tuple[int, int]:
        """Return a chunk's number of rows and columns."""
        return self.chunks[0][index[0]], self.chunks[1][index[1]]

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The raster's number of rows and columns."""
        return int(self.row_edges[-1]), int(self.column_edges[-1])

    def window(self, index: Index) -> Box:
        """Return a chunk's window in the raster."""
        row, column = index
        return (
            slice(*self.row_edges[row : row + 2].tolist()),
            slice(*self.column_edges[column : column + 2].tolist()),
        )

    def rows_by_chunk(self, by_row: Array) -> dict[Index, Array]:
        """Split an array with an entry for each raster row among the chunks."""
        return {index: by_row[self.window(index)[0]] for index in self}

    def cells_by_chunk(self, cells: Array) -> dict[Index, tuple[Array, Array]]:
        """Split flat raster indices among the chunks.

        Returns for each chunk the positions in `cells` of those that it holds, and their flat
        indices within it.
        """
        y, x = np.divmod(cells, self.shape[1])
        row = self.row_edges.searchsorted(y, "right") - 1
        column = self.column_edges.searchsorted(x, "right") - 1
        within = (y - self.row_edges[row]) * np.take(self.chunks[1], column)
        within += x - self.column_edges[column]
        chunk = row * self.counts[1] + column
        # NumPy sorts small integers in linear time.
        order = np.argsort(chunk.astype(np.min_scalar_type(chunk.max(initial=0))), kind="stable")
        ends = np.bincount(chunk + 1, minlength=self.counts[0] * self.counts[1] + 1).cumsum()
        held = {(y, x): order[slice(*ends[y * self.counts[1] + x :][:2])] for y, x in self}
        return {index: (own, within[own].astype(np.int32)) for index, own in held.items()}

    def in_raster(self, index: Index, cells: Array) -> Array:
        """Convert flat indices within a chunk to flat indices in the raster."""
        y, x = np.divmod(cells, self.chunks[1][index[1]])
        rows, columns = self.row_edges[index[0]] + y, self.column_edges[index[1]] + x
        numbers: Array = rows * self.shape[1] + columns
        return numbers

    def touching(self, box: Box) -> Iterator[Index]:
        """Yield the chunks that intersect a box, which may reach beyond the raster."""
        rows, columns = (
            range(max(met.start, 0), min(met.stop, count))
            for met, count in zip(self._met_by(box), self.counts, strict=True)
        )
        return filter(self.__contains__, product(rows, columns))

    def _met_by(self, box: tuple[slice, ...]) -> tuple[range, range]:
        rows, columns = (
            range(edges.searchsorted(span.start, "right") - 1, edges.searchsorted(span.stop))
            for edges, span in zip((self.row_edges, self.column_edges), box, strict=True)
        )
        return rows, columns

    def on_border(self, index: Index) -> Array:
        """Return which sides of a chunk, in the order of `Rim`, lie on the raster's border."""
        return np.array([self.neighbour(index, *step) is None for step in OUTWARD])


def mark_sides(chunk: Array, sides: Array) -> Array:
    """Return a mask that is true along the chosen sides of a chunk, in the order of `Rim`."""
    mask = np.zeros(chunk.shape[-2:], np.bool_)
    for line, chosen in zip((mask[0], mask[-1], mask[:, 0], mask[:, -1]), sides, strict=True):
        line |= chosen
    return mask


def overlap(one: Box, other: Box) -> tuple[Box, Box]:
    """Return the intersection of two boxes twice: relative to the corner of each."""
    spans = [(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(one, other, strict=True)]
    (top, bottom), (left, right) = spans
    return tuple(  # type: ignore[return-value]
        np.s_[top - rows.start : bottom - rows.start, left - columns.start : right - columns.start]
        for rows, columns in (one, other)
    )


def shared(one: Box, other: Box) -> Box | None:
    """Return the intersection of two boxes, or None if it is empty."""
    box = shifted(overlap(one, other)[0], one[0].start, one[1].start)
    return box if all(span.start < span.stop for span in box) else None


def shifted(box: Box, rows: int, columns: int) -> Box:
    """Return a box moved by some rows and columns."""
    return (
        slice(box[0].start + rows, box[0].stop + rows),
        slice(box[1].start + columns, box[1].stop + columns),
    )


def cell_positions(grid: Grid, layout: Layout) -> dict[Index, CellPositions]:
    """Return the CellPositions of each chunk."""
    areas = grid.cell_areas()
    rows = np.arange(grid.shape[0])[:: grid.south] * grid.shape[1]
    columns = np.arange(grid.shape[1])[:: grid.east]
    windows = {index: layout.window(index) for index in layout}
    return {i: CellPositions(rows[y], columns[x], areas[y]) for i, (y, x) in windows.items()}
