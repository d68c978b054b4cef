"""The puddle table: label and measure the wet cells of each chunk, then join them at the seams."""

from dataclasses import dataclass
from functools import partial

import dask.array as da
import numpy as np

from geoflood.chunks.layout import Index, Layout, Rim
from geoflood.chunks.sweep import sweep
from geoflood.compass import OUTLET
from geoflood.grid import Array, Grid, sink_codes
from geoflood.heights import METRES_PER_UNIT
from geoflood.hydrology.fill import water_depth
from geoflood.hydrology.regions import join_regions
from geoflood.hydrology.sinks import Sinks
from geoflood.kernels.puddle_sums import PUDDLE, Places, sum_cells, sum_parts
from geoflood.kernels.regions import label_regions
from geoflood.options import Model


@dataclass(frozen=True)
class Puddles:
    table: dict[str, Array]  # the columns, for the puddles that are deep and large enough
    stats: dict[str, float]
    rows: dict[Index, Array]
    """For each chunk, the table row of each label that `label_puddles` gives it, or -1."""


def label_puddles(depth: Array, connectivity: int) -> tuple[Array, int]:
    return label_regions(depth > 0, connectivity)


def find_puddles(
    filled: da.Array, heights: da.Array, sinks: Sinks, grid: Grid, model: Model, unit: str
) -> Puddles:
    """Does its work when called. `unit` is that of the heights."""
    layout, connectivity = Layout.of(filled), model.connectivity
    areas = grid.cell_areas()
    rows = np.arange(grid.shape[0])[:: grid.south] * grid.shape[1]
    columns = np.arange(grid.shape[1])[:: grid.east]
    windows = {index: layout.window(index) for index in layout}
    places = {i: Places(rows[y], columns[x], areas[y]) for i, (y, x) in windows.items()}
    measure = partial(_measure, connectivity)
    arrays = filled, heights, sinks.steps, sinks.cells
    chunks = sweep("Measuring puddles", measure, *arrays, per_chunk=places)

    labelled = {index: (rim, parts.size) for index, (rim, parts) in chunks.items()}
    regions = join_regions(layout, labelled, connectivity)
    puddles = np.zeros(regions.total, PUDDLE)
    for index in layout:
        sum_parts(chunks.pop(index)[1], regions.of_part[index], puddles)

    order = np.argsort(puddles["first"])
    # The limit is rounded as the depths are, so that a depth shown as 0.1 reaches 0.1.
    deep = puddles["max_depth"] >= filled.dtype.type(model.min_depth)
    chosen = np.flatnonzero((deep & (puddles["area"] >= model.min_area))[order])
    row_of_region = np.full(regions.total, -1)
    row_of_region[order[chosen]] = np.arange(chosen.size)
    puddles = puddles[order[chosen]]
    spill_x, spill_y = _spill_points(puddles, grid)
    table = {
        "id": chosen + 1,
        "level": puddles["level"],
        "max_depth": puddles["max_depth"],
        "cells": puddles["cells"],
        "area_m2": puddles["area"],
        "volume_m3": puddles["volume"] * METRES_PER_UNIT[unit],
        "spill_x": spill_x,
        "spill_y": spill_y,
    }
    of_label = {index: row_of_region[parts] for index, parts in regions.of_part.items()}
    return Puddles(table, {"puddles_found": regions.total, "puddles_kept": chosen.size}, of_label)


def _measure(
    neighbours: int, _: Index, filled: Array, heights: Array, steps: Array, sinks: Array, at: Places
) -> tuple[Rim, Array]:
    depth = water_depth(filled, heights)
    labels, count = label_puddles(depth, neighbours)
    parts = np.zeros(count, PUDDLE)
    sum_cells(labels, filled, depth, steps, sinks, at, parts)
    return Rim.of(labels), parts


def _spill_points(puddles: Array, grid: Grid) -> tuple[Array, Array]:
    """The centre of the sink of each puddle's nearest cell. The sea has no spill point."""
    step_of_code = np.zeros((256, 2))
    step_of_code[sink_codes(8)] = grid.offsets(8)
    step_of_code[OUTLET] = np.nan
    southwards, eastwards = np.divmod(puddles["nearest"], grid.shape[1])
    row = np.arange(grid.shape[0])[:: grid.south][southwards] + step_of_code[puddles["sink"], 0]
    column = np.arange(grid.shape[1])[:: grid.east][eastwards] + step_of_code[puddles["sink"], 1]
    return grid.position(row + 0.5, column + 0.5)
