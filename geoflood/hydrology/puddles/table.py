"""The puddle table: label and measure the wet cells of each chunk, then join them at the seams.

The labels and the sums stay with the chunks, in stores. The sums are added up for some rows at a
time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout, Rim, cell_positions
from geoflood.chunks.lazy import cellwise, constant, map_chunks
from geoflood.chunks.regions import join_regions
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.store import ChunkStore, StoredChunk
from geoflood.chunks.sweep import sweep
from geoflood.features.layers import Columns, Rows
from geoflood.georef.compass import OUTLET
from geoflood.georef.grid import Grid
from geoflood.hydrology.fill.surface import water_depth
from geoflood.hydrology.flow.directions import Sinks
from geoflood.hydrology.puddles.sums import PUDDLE, sum_cells, sum_parts
from geoflood.kernels.labelling import LabelledRuns, label_runs
from geoflood.spec.options import Model

_BYTES_A_PUDDLE = 40  # for their numbers, and for the order of their outlines
_PUDDLES_AT_A_TIME = 100_000


class Figures(NamedTuple):
    """The columns that finite rain needs, for all puddles."""

    levels: Array
    volumes: Array  # in m³
    spill_cells: Array  # flat indices in the raster
    is_sea: Array


@dataclass(frozen=True)
class PuddleTable:
    """All puddles. Each has a number, its id less 1, even if the table leaves it out."""

    layout: Layout
    runs: dict[Index, StoredChunk]  # the LabelledRuns of the wet cells, as (3, runs)
    parts: dict[Index, StoredChunk]  # PUDDLE records, for those labels
    of_label: dict[Index, Array]  # and those parts' numbers
    total: int
    kept: Array  # the numbers of the puddles that are deep and large enough for the table
    grid: Grid
    dtype: np.dtype[Any]  # that of the heights
    metres: float  # per height unit

    @property
    def stats(self) -> dict[str, float]:
        """The statistics for the summary."""
        return {"puddles_found": self.total, "puddles_kept": self.kept.size}

    @property
    def rows(self) -> Rows:
        """The rows of the kept puddles."""
        return Rows(self.kept.size, self._rows)

    @cached_property
    def figures(self) -> Figures:
        """The level, volume and spill cell of every puddle."""
        figures = Figures(*(np.empty(self.total, t) for t in (self.dtype, float, np.int64, bool)))
        for numbers in _in_batches(self.total):
            for whole, part in zip(figures, self._figures(self._sums(numbers)), strict=True):
                whole[numbers] = part
        return figures

    @property
    def ids(self) -> da.Array:
        """A lazy raster of each cell's id in the table, or 0."""
        by_label = self.of_label
        if self.kept.size < self.total:
            is_kept = np.zeros(self.total, np.bool_)
            is_kept[self.kept] = True
            by_label = {index: np.where(is_kept[own], own, -1) for index, own in by_label.items()}
        own = {index: (self.runs[index], numbers) for index, numbers in by_label.items()}
        return map_chunks("puddles", _ids, own, constant(self.layout, np.False_), dtype=np.int32)

    @property
    def is_wet(self) -> da.Array:
        """A lazy raster that is true in the cells of all puddles."""
        return map_chunks("wet", _covered, self.runs, constant(self.layout, np.False_), dtype=bool)

    def at_least(self, depth: float, area: float) -> "PuddleTable":
        """Return the table of only the puddles that reach this depth and area."""
        # The limit is rounded as the depths are, so that a depth shown as 0.1 reaches 0.1.
        depth, kept = self.dtype.type(depth), [self.kept[:0]]
        for numbers in _in_batches(self.total):
            sums = self._sums(numbers)
            kept.append(numbers[(sums["max_depth"] >= depth) & (sums["area"] >= area)])
        return replace(self, kept=np.concatenate(kept))

    @cached_property
    def _ranges(self) -> tuple[list[Index], Array]:
        """The chunks that have puddles, with the least and the greatest number in each."""
        ranges = {i: (own.min(), own.max()) for i, own in self.of_label.items() if own.size}
        return list(ranges), np.reshape(list(ranges.values()), (-1, 2)).T

    def _sums(self, numbers: Array) -> Array:
        """Return the PUDDLE records for these rising numbers."""
        sums, (chunks, (least, greatest)) = np.zeros(numbers.size, PUDDLE), self._ranges
        if not numbers.size:
            return sums
        for chunk in np.flatnonzero((least <= numbers[-1]) & (greatest >= numbers[0])):
            own = self.of_label[chunks[chunk]]
            near = np.flatnonzero((own >= numbers[0]) & (own <= numbers[-1]))
            rows = numbers.searchsorted(own[near])
            if (wanted := numbers[rows] == own[near]).any():
                sum_parts(self.parts[chunks[chunk]]().take(near[wanted]), rows[wanted], sums)
        return sums

    def _figures(self, sums: Array) -> Figures:
        """Convert PUDDLE records. A spill cell is the receiver of the cell nearest to draining."""
        grid = self.grid
        nearest = grid.reading_order(sums["nearest"])  # which is its own inverse
        spill_cells = grid.downstream(nearest, sums["sink"])
        return Figures(
            sums["level"], sums["volume"] * self.metres, spill_cells, sums["sink"] == OUTLET
        )

    def _rows(self, rows: slice) -> Columns:
        sums = self._sums(self.kept[rows])
        levels, volumes, spill_cells, is_sea = self._figures(sums)
        # The sea has no spill point.
        spill_x, spill_y = np.where(is_sea, np.nan, self.grid.centres(spill_cells))
        return {
            "id": self.kept[rows] + np.int64(1),
            "level": levels,
            "max_depth": sums["max_depth"],
            "cells": sums["cells"],
            "area_m2": sums["area"],
            "volume_m3": volumes,
            "spill_x": spill_x,
            "spill_y": spill_y,
        }


def numbers_at(runs: StoredChunk, of_label: Array, cells: Array) -> Array:
    """Return the puddles of some wet cells of a chunk, from its entries in a PuddleTable."""
    numbers: Array = of_label[LabelledRuns(*runs()).at(cells) - 1]
    return numbers


def find_puddles(
    filled: da.Array, heights: da.Array, sinks: Sinks, grid: Grid, model: Model, metres: float
) -> PuddleTable:
    """Label and measure the puddles. `metres` is per height unit."""
    depth = cellwise(water_depth, filled, heights)
    return measure_water("puddles", filled, depth, sinks, grid, model, metres)


def measure_water(
    what: str,
    levels: da.Array,
    depth: da.Array,
    sinks: Sinks,
    grid: Grid,
    model: Model,
    metres: float,
) -> PuddleTable:
    """Label and measure the connected cells with a depth above 0. `what` names them."""
    layout, run_store, store = Layout.of(levels), ChunkStore(), ChunkStore()
    measure = partial(_measure, run_store, store, model.connectivity)
    arrays = levels, depth, sinks.steps, sinks.cells
    labelled = sweep(f"Measuring {what}", measure, *arrays, per_chunk=cell_positions(grid, layout))
    count = sum(labels for _, labels in labelled.values())
    reserve_memory(f"about {count:,} {what}", count * _BYTES_A_PUDDLE)

    of_label, total = join_regions(layout, labelled, model.connectivity)
    firsts = np.full(total, np.iinfo(np.int64).max)
    for index in layout:
        np.minimum.at(firsts, of_label[index], store.get(index, mapped=True)[1])
    in_order, numbers = np.arange(total, dtype=np.int32), np.empty(total, np.int32)
    numbers[np.argsort(firsts)] = in_order
    of_label = {index: numbers[regions] for index, regions in of_label.items()}
    runs, parts = ({i: StoredChunk(each, i) for i in layout} for each in (run_store, store))
    puddles = PuddleTable(
        layout, runs, parts, of_label, total, in_order, grid, levels.dtype, metres
    )
    return puddles.at_least(model.min_depth, model.min_area) if model.filters_puddles else puddles


def _in_batches(total: int) -> Iterator[Array]:
    for start in range(0, total, _PUDDLES_AT_A_TIME):
        yield np.arange(start, min(start + _PUDDLES_AT_A_TIME, total), dtype=np.int32)


def _ids(own: tuple[StoredChunk, Array], like: Array) -> Array:
    (starts, stops, labels), numbers = own[0](), own[1]
    return LabelledRuns(starts, stops, numbers[labels - 1] + 1).painted(like.shape)


def _covered(runs: StoredChunk, like: Array) -> Array:
    return LabelledRuns(*runs()).covered(like.shape)


def _measure(
    run_store: ChunkStore, store: ChunkStore, connectivity: int, index: Index, *chunks: Any
) -> tuple[Rim, int]:
    levels, depth, steps, sinks, at = chunks
    runs = label_runs(depth > 0, connectivity)
    parts = np.zeros(runs.regions, PUDDLE)
    sum_cells(runs, levels, depth, steps, sinks, at, parts)
    run_store.put(index, np.stack(runs))
    store.put(index, parts, parts["first"])
    return Rim(*map(runs.at, Rim.of_cells(depth.shape))), parts.size
