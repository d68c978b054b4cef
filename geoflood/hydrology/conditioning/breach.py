"""Least-cost breaching: cut from each pit to lower ground or a drain cell.

Each chunk searches from its own part of each pit, in a window as wide as a cut can reach. A flat
pit that crosses a seam keeps the best cut of its parts, which a single search would find too.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array, Box
from geoflood.chunks.halo import on_the_edge, with_halo
from geoflood.chunks.layout import Index, Layout, overlap
from geoflood.chunks.lazy import map_chunks
from geoflood.chunks.regions import RimParts, region_minima
from geoflood.chunks.reservation import OutOfRoomError, reserve_memory, spare_memory
from geoflood.chunks.store import ChunkStore, release_pages
from geoflood.chunks.sweep import sweep
from geoflood.errors import warn
from geoflood.georef.grid import Grid, compass_offsets, sink_codes
from geoflood.georef.heights import sea_height
from geoflood.hydrology.conditioning.breach_cuts import find_cuts
from geoflood.hydrology.conditioning.breach_search import (
    DRAINING,
    LONGEST,
    NO_DROP,
    UNDECIDED,
    PitRegions,
    Window,
)
from geoflood.hydrology.conditioning.drain_cells import DrainCells
from geoflood.kernels.labelling import label_regions
from geoflood.kernels.neighbours import lowest_neighbours
from geoflood.spec.options import Model
from geoflood.spec.units import Measure

_BYTES_A_CANDIDATE = 80


class _Candidates(NamedTuple):
    """The cuts that a chunk cannot apply itself: in other chunks, or from a pit on its rim."""

    parts: RimParts
    cells: Array  # flat indices in the raster
    levels: Array
    labels: Array


def breach(
    heights: da.Array, drain_cells: DrainCells, length: Measure, grid: Grid, model: Model
) -> da.Array:
    """Return the breached heights. The cuts are found now, and applied lazily."""
    if not length.in_cells and length.amount < min(map(np.min, grid.cell_sizes)):
        warn(
            f"The breach length is {length} m, less than a cell, so nothing is cut; "
            f"give --breach {length}cells if you meant cells."
        )
    layout, offsets = Layout.of(heights), grid.offsets(model.connectivity)
    cells, sea = ChunkStore(), sea_height(model.sea_level, heights.dtype)
    classify = partial(_classify, cells, offsets, drain_cells.closed, sea)
    sweep("Looking for pits", classify, with_halo(heights, np.nan), *drain_cells.arrays)

    deepest = math.inf if model.breach_depth is None else float(model.breach_depth)
    search = _Search(cells, ChunkStore(), layout, grid, grid.cells_within(*length), deepest)
    steps = _steps(length, grid, model.connectivity)
    own_steps = {i: steps.take(np.r_[search.box(i)[0]], axis=0, mode="wrap") for i in layout}
    what = f"a breach of {length.amount:,.15g} {'cells' if length.in_cells else 'm'} on this ground"
    offers: dict[Index, _Candidates] = {}
    needed = 0
    while own_steps:  # a chunk that ran out of memory is searched again, with more
        reserve_memory(what, needed, needed)
        task = partial(search.cut, max(needed, spare_memory()))
        for index, found in sweep("Breaching", task, heights, per_chunk=own_steps).items():
            if isinstance(found, _Candidates):
                offers[index] = found
                del own_steps[index]
            else:
                needed = max(needed, found)

    reserve_memory(what, sum(each.cells.size for each in offers.values()) * _BYTES_A_CANDIDATE)
    parts = {index: offers[index].parts for index in layout}
    made = []
    for index, best in region_minima(layout, parts, model.connectivity).items():
        _, lowered, levels, labels = offers.pop(index)
        wins = ~np.isin(labels, best.labels[~best.is_own])
        made.append((lowered[wins], levels[wins]))
    lowered, levels = map(np.concatenate, zip(*made, strict=True))
    own = {i: (at, levels[which]) for i, (which, at) in layout.cells_by_chunk(lowered).items()}
    cut = search.cut_chunks.to_dask("cut", layout, heights.dtype)
    return map_chunks("breached", _lower, own, cut, dtype=heights.dtype)


def _steps(length: Measure, grid: Grid, connectivity: int) -> Array:
    """Return step lengths by row and direction, scaled so that the limit is LONGEST.

    They are rounded down, so that a whole number of cells fits.
    """
    steps = np.ones((grid.shape[0], connectivity))
    if not length.in_cells:
        metres = grid.step_lengths()[:, np.frexp(sink_codes(connectivity).astype(float))[1]]
        steps = np.where(np.isnan(metres), np.nanmax(metres), metres)  # beyond a pole
    limit = min(length.amount, steps.max() * math.prod(grid.shape))
    shares: Array = np.clip(steps / limit * LONGEST * (1 - 1e-9), 1, LONGEST + 1)
    return shares.astype(np.int64)


def _classify(
    store: ChunkStore, offsets: Array, closed: bool, sea: float, index: Index, *chunks: Array
) -> None:
    padded, *outlets = chunks
    heights = padded[1:-1, 1:-1]
    no_drop = (lowest_neighbours(padded, offsets) >= heights) & ~(heights < sea)
    kinds = no_drop.view(np.uint8) * np.uint8(NO_DROP)
    if not closed and np.isnan(padded).any():
        kinds[on_the_edge(padded, offsets)] = DRAINING
    for marks in outlets:
        kinds[marks > 0] = DRAINING
    store.put(index, heights, kinds)


@dataclass(frozen=True)
class _Search:
    cells: ChunkStore  # heights and kinds
    cut_chunks: ChunkStore
    layout: Layout
    grid: Grid
    reach: tuple[int, int]
    deepest: float

    def box(self, index: Index) -> Box:
        """Return the window that the cuts from a chunk can reach, also beyond a joined border."""
        layout = self.layout
        rows, columns = (
            slice(span.start - cells, span.stop + cells)
            if is_joined
            else slice(max(span.start - cells, 0), min(span.stop + cells, size))
            for span, cells, size, is_joined in zip(
                layout.window(index), self.reach, layout.shape, layout.joins, strict=True
            )
        )
        return rows, columns

    def cut(self, room: float, index: Index, heights: Array, steps: Array) -> _Candidates | int:
        """Search from a chunk's pits, and store the chunk with the cuts that are certain.

        If `room` bytes are too few, return how many to try next.
        """
        window, connectivity = self._window(index, heights.dtype, steps), steps.shape[1]
        (rows, columns), width = self.layout.window(index), self.layout.shape[1]
        no_drop = self.cells.get(index, mapped=True)[1] == NO_DROP
        labels, count = label_regions(no_drop, connectivity)
        y, x = np.divmod(np.flatnonzero(no_drop), no_drop.shape[1])
        cells, of_cell = self._in_window(index, y + rows.start, x + columns.start), labels[y, x]
        starts = np.bincount(of_cell, minlength=count + 1).cumsum()
        ranks = np.full((count, 3), UNDECIDED)
        regions = PitRegions(cells[np.lexsort((cells, of_cell))], starts, ranks)
        try:
            lowered, owners = find_cuts(window, regions, room).T
        except OutOfRoomError as error:
            return int(error.args[0])

        y, x = self._in_raster(index, ranks[:, 2])
        ranks[:, 2] = self.grid.reading_order(y * width + x)
        parts, (y, x) = RimParts.of(labels, ranks), self._in_raster(index, lowered)
        levels = window.heights.take(regions.cells[starts[owners]])
        own = (y >= rows.start) & (y < rows.stop) & (x >= columns.start) & (x < columns.stop)
        own &= ~np.isin(owners + 1, parts.labels)
        within = (y[own] - rows.start) * heights.shape[1] + x[own] - columns.start
        self.cut_chunks.put(index, _lower((within, levels[own]), heights))
        return _Candidates(parts, (y * width + x)[~own], levels[~own], owners[~own] + 1)

    def _window(self, index: Index, dtype: np.dtype[np.floating], steps: Array) -> Window:
        box, grid = self.box(index), self.grid
        shape = [span.stop - span.start + 2 for span in box]
        framed = np.full(shape, np.nan, dtype), np.zeros(shape, np.uint8)
        met = ((copy, i) for copy in self.layout.copies(box) for i in self.layout.touching(copy))
        for copy, other in met:
            inside, part = overlap(copy, self.layout.window(other))
            for whole, chunk in zip(framed, self.cells.get(other, mapped=True), strict=True):
                whole[1:-1, 1:-1][:: grid.south, :: grid.east][inside] = chunk[part]
                release_pages(chunk)
        offsets = compass_offsets(steps.shape[1])
        steps = np.pad(steps[:: grid.south], ((1, 1), (0, 0)), "edge").copy()
        return Window(*framed, offsets, steps, self.reach, self.deepest)

    def _in_window(self, index: Index, rows: Array, columns: Array) -> Array:
        (down, across), grid = self.box(index), self.grid
        rows = rows - down.start + 1 if grid.south > 0 else down.stop - rows
        columns = columns - across.start + 1 if grid.east > 0 else across.stop - columns
        cells: Array = rows * (across.stop - across.start + 2) + columns
        return cells

    def _in_raster(self, index: Index, cells: Array) -> tuple[Array, Array]:
        (down, across), grid = self.box(index), self.grid
        rows, columns = np.divmod(cells.astype(np.int64), across.stop - across.start + 2)
        rows = rows + down.start - 1 if grid.south > 0 else down.stop - rows
        columns = columns + across.start - 1 if grid.east > 0 else across.stop - columns
        return rows % grid.shape[0], columns % grid.shape[1]


def _lower(cuts: tuple[Array, Array], heights: Array) -> Array:
    cells, levels = cuts
    if not cells.size:
        return heights
    ground = heights.copy()
    np.minimum.at(ground.ravel(), cells, levels + 0)  # adding 0 turns -0 into 0
    return ground
