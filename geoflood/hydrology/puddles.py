"""The puddle table: label and measure the wet cells of each chunk, then join them at the seams."""

from dataclasses import dataclass
from functools import partial

import dask.array as da
import numpy as np

from geoflood.chunks.layout import Index, Layout, Rim
from geoflood.chunks.lazy import map_chunks
from geoflood.chunks.sweep import sweep
from geoflood.compass import OUTLET
from geoflood.grid import Array, Grid
from geoflood.heights import METRES_PER_UNIT
from geoflood.hydrology.fill import water_depth
from geoflood.hydrology.regions import join_regions
from geoflood.hydrology.sinks import Sinks
from geoflood.kernels.puddle_sums import PUDDLE, Places, sum_cells, sum_parts
from geoflood.kernels.regions import label_regions
from geoflood.options import Model


@dataclass(frozen=True)
class Puddles:
    """Every puddle has a number, also those that the table drops. The arrays go by it."""

    table: dict[str, Array]  # the columns, for the puddles that are deep and large enough
    kept: Array  # the numbers of its rows
    of_label: dict[Index, Array]  # for each chunk, those of the labels that `label_puddles` gives
    levels: Array
    volumes: Array  # in m³
    spill_cells: Array  # as numbers in the flattened raster
    is_sea: Array

    @property
    def stats(self) -> dict[str, float]:
        return {"puddles_found": self.volumes.size, "puddles_kept": self.kept.size}

    def ids(self, depth: da.Array, connectivity: int) -> da.Array:
        """Each cell's id in the table, or 0. Lazy."""
        ids = np.zeros(self.volumes.size, np.int32)
        ids[self.kept] = self.table["id"]
        by_label = {index: np.pad(ids[numbers], (1, 0)) for index, numbers in self.of_label.items()}
        return map_chunks("puddles", partial(_ids, connectivity), by_label, depth, dtype=np.int32)


def places_of(grid: Grid, layout: Layout) -> dict[Index, Places]:
    areas = grid.cell_areas()
    rows = np.arange(grid.shape[0])[:: grid.south] * grid.shape[1]
    columns = np.arange(grid.shape[1])[:: grid.east]
    windows = {index: layout.window(index) for index in layout}
    return {i: Places(rows[y], columns[x], areas[y]) for i, (y, x) in windows.items()}


def label_puddles(depth: Array, connectivity: int) -> tuple[Array, int]:
    return label_regions(depth > 0, connectivity)


def find_puddles(
    filled: da.Array, heights: da.Array, sinks: Sinks, grid: Grid, model: Model, unit: str
) -> Puddles:
    """Does its work when called. `unit` is that of the heights."""
    layout, connectivity = Layout.of(filled), model.connectivity
    measure = partial(_measure, connectivity)
    arrays = filled, heights, sinks.steps, sinks.cells
    chunks = sweep("Measuring puddles", measure, *arrays, per_chunk=places_of(grid, layout))

    labelled = {index: (rim, parts.size) for index, (rim, parts) in chunks.items()}
    regions = join_regions(layout, labelled, connectivity)
    puddles = np.zeros(regions.total, PUDDLE)
    for index in layout:
        sum_parts(chunks.pop(index)[1], regions.of_part[index], puddles)

    order = np.argsort(puddles["first"])
    # The limit is rounded as the depths are, so that a depth shown as 0.1 reaches 0.1.
    deep = puddles["max_depth"] >= filled.dtype.type(model.min_depth)
    chosen = np.flatnonzero((deep & (puddles["area"] >= model.min_area))[order])
    kept, is_sea = order[chosen], puddles["sink"] == OUTLET
    volumes = puddles["volume"] * METRES_PER_UNIT[unit]
    row, column = _spill_cells(puddles, grid)
    centres = grid.position(row[kept] + 0.5, column[kept] + 0.5)
    spill_x, spill_y = np.where(is_sea[kept], np.nan, centres)  # the sea has no spill point
    table = {
        "id": chosen + 1,
        "level": puddles["level"][kept],
        "max_depth": puddles["max_depth"][kept],
        "cells": puddles["cells"][kept],
        "area_m2": puddles["area"][kept],
        "volume_m3": volumes[kept],
        "spill_x": spill_x,
        "spill_y": spill_y,
    }
    levels, spill_cells = puddles["level"].astype(filled.dtype), row * grid.shape[1] + column
    return Puddles(table, kept, regions.of_part, levels, volumes, spill_cells, is_sea)


def _ids(connectivity: int, by_label: Array, depth: Array) -> Array:
    ids: Array = by_label.take(label_puddles(depth, connectivity)[0])
    return ids


def _measure(
    neighbours: int, _: Index, filled: Array, heights: Array, steps: Array, sinks: Array, at: Places
) -> tuple[Rim, Array]:
    depth = water_depth(filled, heights)
    labels, count = label_puddles(depth, neighbours)
    parts = np.zeros(count, PUDDLE)
    sum_cells(labels, filled, depth, steps, sinks, at, parts)
    return Rim.of(labels), parts


def _spill_cells(puddles: Array, grid: Grid) -> tuple[Array, Array]:
    """The row and column of the sink of each puddle's nearest cell."""
    southwards, eastwards = np.divmod(puddles["nearest"], grid.shape[1])
    down, across = grid.steps_by_code()[puddles["sink"]].T
    row = np.arange(grid.shape[0])[:: grid.south][southwards] + down
    return row, np.arange(grid.shape[1])[:: grid.east][eastwards] + across
