"""Trace flow paths of known length: their levels now, and their lines a batch at a time.

A piece is the part of a path between two seams. Only each piece's first cell is kept, since the
paths of nested catchments together grow with the square of their number.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import with_halo
from geoflood.chunks.layout import Index
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.store import ChunkStore
from geoflood.chunks.sweep import stream
from geoflood.errors import LimitError
from geoflood.features.geometries import Geometries
from geoflood.features.layers import Features, Rows, in_batches
from geoflood.features.lines import flow_lines, line_types
from geoflood.features.ragged import Ragged, starts_of
from geoflood.georef.compass import OUTLET
from geoflood.georef.grid import Grid
from geoflood.hydrology.flow.lengths import STEP_COLUMNS, FlowLengths
from geoflood.kernels.jit import kernel

_ROUNDING = 1e-9  # as a share of a path's length
_BYTES_A_PIECE = 150
_MOST_CORNERS = 10**9


class _Pieces(NamedTuple):
    paths: Array
    firsts: Array  # flat indices in the raster
    steps: Array
    legs: Array


class _Walked(NamedTuple):
    """Where the pieces of one chunk end."""

    steps: Array
    lasts: Array  # the last cell in the chunk
    exits: Array  # its D8 code if the piece leaves the chunk, or else 0
    done: Array  # the metres from the path's start
    levels: Array  # (pieces, shares): NaN for a point that is not on the piece


class PathLines:
    """Paths from their first cells, traced when this is created.

    Each follows the legs in turn, until it has its length. `levels`, (paths, shares), has the
    surface at these shares of its length, and NaN for a path of one cell.
    """

    def __init__(
        self,
        starts: Array,
        lengths: Array,
        legs: Sequence[FlowLengths],
        surface: da.Array,
        shares: Sequence[float],
        grid: Grid,
    ) -> None:
        self._grid, self._layout, self._sinks = grid, legs[0].paths.layout, ChunkStore()
        self._lengths, self._surface, self._shares = lengths, surface, np.array(shares, float)
        self._steps = self._layout.rows_by_chunk(step_lengths := grid.step_lengths())
        if lengths.sum() > _MOST_CORNERS * step_lengths.max():
            raise LimitError(
                f"The longest paths would have over {_MOST_CORNERS:,} vertices, as each whole "
                "catchment has its own; give fewer --outlets, or leave catchment_parameters out "
                "of --outputs."
            )
        self._ends, self._done = starts.copy(), np.zeros(starts.size)  # so far
        self.levels = np.full((starts.size, len(shares)), np.nan)
        found = []
        for number, leg in enumerate(legs):
            paths = np.flatnonzero(self._is_short(slice(None), self._done))
            walk = partial(self._walk, number, leg)
            first, leaving = walk("Starting paths", paths, self._ends[paths], self._done[paths])
            found += [first, walk("Tracing paths", *self._beyond_seams(leg, leaving))[0]]
        pieces = _Pieces(*map(np.concatenate, zip(*found, strict=True)))
        order = np.argsort(pieces.paths, kind="stable")
        self._pieces = _Pieces(*(column[order] for column in pieces))

    def layer(self, table: Rows) -> Features:
        """Return the paths as lines through the cell centres. One of a single cell has none."""
        steps = np.bincount(self._pieces.paths, self._pieces.steps, table.size).astype(np.int64)
        corners = steps + (steps > 0)
        layer = in_batches(table, partial(self._lines, corners), corners, {})
        return layer._replace(types=line_types(self._layout))

    def _is_short(self, paths: Array | slice, done: Array) -> Array:
        is_short: Array = done < self._lengths[paths] * (1 - _ROUNDING)
        return is_short

    def _walk(
        self, number: int, leg: FlowLengths, stage: str, paths: Array, firsts: Array, done: Array
    ) -> tuple[_Pieces, Array]:
        """Trace a piece from each first cell. Also return the paths that go on in another chunk."""
        layout, grid, shared = self._layout, self._grid, self._layout.cells_by_chunk(firsts)
        steps, goes_on = np.zeros(paths.size, np.int32), np.zeros(paths.size, np.bool_)
        own = {
            index: (cells, done[which], self._lengths[paths[which]], self._steps[index])
            for index, (which, cells) in shared.items()
            if which.size
        }

        def note(index: Index, walked: _Walked) -> None:
            which = shared[index][0]
            steps[which], owners = walked.steps, paths[which]
            goes_on[which] = (walked.exits > 0) & self._is_short(owners, walked.done)
            pieces, shares = np.nonzero(~np.isnan(walked.levels))
            self.levels[owners[pieces], shares] = walked.levels[pieces, shares]
            np.maximum.at(self._done, owners, walked.done)
            ends = grid.downstream(layout.in_raster(index, walked.lasts), walked.exits)
            is_last = walked.done == self._done[owners]
            self._ends[owners[is_last]] = ends[is_last]

        task = partial(_in_chunk, self._sinks, number, grid.steps_by_code(), self._shares)
        arrays = leg.paths.sinks, with_halo(self._surface, np.nan)
        stream(stage, task, *arrays, consume=note, per_chunk=own)
        return _Pieces(paths, firsts, steps, np.full(paths.size, number, np.uint8)), paths[goes_on]

    def _beyond_seams(self, leg: FlowLengths, paths: Array) -> tuple[Array, Array, Array]:
        """Return all further pieces of paths that have just crossed a seam, for `_walk`."""
        entered, down = leg.paths.crossings()
        order, done = np.argsort(entered), self._done[paths]
        at = order[entered.searchsorted(self._ends[paths], sorter=order)]
        found, count, reserved = [(paths, entered[at], done)], 0, 0
        while paths.size:
            if (count := count + paths.size) > reserved:
                reserved = count * 5 // 4
                reserve_memory(f"over {count:,} pieces of flow paths", reserved * _BYTES_A_PIECE)
            done = done + leg.after_crossings[at]
            goes_on = (down[at] != at) & self._is_short(paths, done)
            paths, at, done = paths[goes_on], down[at[goes_on]], done[goes_on]
            found.append((paths, entered[at], done))
        paths, firsts, done = map(np.concatenate, zip(*found, strict=True))
        return paths, firsts, done

    def _lines(self, corners: Array, rows: slice, _: list[Index]) -> Ragged | Geometries:
        span = slice(*self._pieces.paths.searchsorted((rows.start, rows.stop)))
        paths, firsts, steps, legs = (column[span] for column in self._pieces)
        has_line = corners[rows] > 0
        starts = starts_of(corners[rows][has_line])
        cells, codes = np.empty(starts[-1], np.int64), np.full(starts[-1], OUTLET, np.uint8)
        cells[starts[1:] - 1] = self._ends[rows][has_line]
        places = starts_of(steps)[:-1] + starts_of(has_line)[paths - rows.start]
        by_code = self._grid.steps_by_code()
        in_raster = by_code @ (self._grid.shape[1], 1)
        for leg in np.unique(legs).tolist():
            own = np.flatnonzero(legs == leg)
            for index, (which, within) in self._layout.cells_by_chunk(firsts[own]).items():
                if which.size:
                    (sinks,), which = self._sinks.get((leg, *index), mapped=True), own[which]
                    jumps = np.stack((by_code @ (sinks.shape[1], 1), in_raster))
                    pieces = within, firsts[which], steps[which], places[which]
                    _list_cells(sinks.ravel(), jumps, *pieces, cells, codes)
        lines = flow_lines(cells, codes, starts, self._grid, self._layout)
        if has_line.all():
            return lines
        shapes = np.full(has_line.size, None)
        shapes[has_line] = lines.to_shapely()
        return Geometries(shapes)


def _in_chunk(
    store: ChunkStore,
    leg: int,
    by_code: Array,
    shares: Array,
    index: Index,
    sinks: Array,
    surface: Array,
    own: tuple[Array, Array, Array, Array],
) -> _Walked:
    firsts, done, lengths, step_lengths = own
    store.put((leg, *index), sinks)
    steps, exits = np.zeros(firsts.size, np.int32), np.zeros(firsts.size, np.uint8)
    levels = np.full((firsts.size, shares.size), np.nan)
    walked = _Walked(steps, firsts.copy(), exits, done.copy(), levels)
    _follow(sinks, surface, by_code, STEP_COLUMNS, step_lengths, lengths, shares, walked)
    return walked


@kernel
def _follow(
    sinks: Array,
    surface: Array,
    by_code: Array,
    step_columns: Array,
    step_lengths: Array,
    lengths: Array,
    shares: Array,
    walked: _Walked,
) -> None:
    """Move each piece in `walked` from its first cell to its last. The surface has a halo."""
    rows, columns = sinks.shape
    for piece in range(lengths.size):
        row, column = divmod(np.int64(walked.lasts[piece]), columns)
        done, length = walked.done[piece], lengths[piece]
        while step_columns[sinks[row, column]] and done < length * (1 - _ROUNDING):
            sink = sinks[row, column]
            y, x = row + by_code[sink, 0], column + by_code[sink, 1]
            step = step_lengths[row, step_columns[sink]]
            for share in range(shares.size):
                ahead, margin = shares[share] * length - done, length * _ROUNDING
                if -margin <= ahead <= step + margin and step > 0:
                    here = np.float64(surface[row + 1, column + 1])
                    part = 1.0 if ahead > step - margin else max(ahead, 0.0) / step
                    walked.levels[piece, share] = here + part * (surface[y + 1, x + 1] - here)
            done += step
            walked.steps[piece] += 1
            if not (0 <= y < rows and 0 <= x < columns):
                walked.exits[piece] = sink
                break
            row, column = y, x
        walked.lasts[piece], walked.done[piece] = row * columns + column, done


@kernel
def _list_cells(
    sinks: Array,
    jumps: Array,
    in_chunk: Array,
    in_raster: Array,
    steps: Array,
    places: Array,
    cells: Array,
    codes: Array,
) -> None:
    """List the cells from which each piece takes its steps, and their codes, from its place on.

    `jumps` is (2, 256): each code's step in the flattened chunk, and in the flattened raster.
    """
    for piece in range(steps.size):
        within, cell = np.int64(in_chunk[piece]), in_raster[piece]
        for place in range(places[piece], places[piece] + steps[piece]):
            sink = sinks[within]
            cells[place], codes[place] = cell, sink
            within, cell = within + jumps[0, sink], cell + jumps[1, sink]
