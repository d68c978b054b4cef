"""Totals of the water on a filled DEM."""

from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.sweep import sweep
from geoflood.georef.grid import Grid
from geoflood.hydrology.fill.water_sums import sum_water


class WaterTotals(NamedTuple):
    """Sums and extremes over a raster. Depths and volumes use the height unit."""

    valid_cells: int
    wet_cells: int
    max_depth: float
    wet_area: float
    volume: float
    lowest: float
    highest: float
    zeros: int


def sum_totals(heights: da.Array, filled: da.Array, grid: Grid) -> WaterTotals:
    """Compute the totals of the whole map, in one pass."""
    areas = Layout.of(heights).rows_by_chunk(grid.cell_areas())
    chunks = sweep("Measuring water", _sum_chunk, heights, filled, per_chunk=areas)
    valid, wet, depths, wet_areas, volumes, lowest, highest, zeros = zip(
        *chunks.values(), strict=True
    )
    water = sum(wet), max(depths), sum(wet_areas), sum(volumes)
    return WaterTotals(sum(valid), *water, min(lowest), max(highest), sum(zeros))


def _sum_chunk(index: Index, heights: Array, filled: Array, areas: Array) -> WaterTotals:
    valid, wet, depths, wet_areas, volumes = sums = np.zeros((5, heights.shape[1]))
    sum_water(heights, filled, areas, sums)
    lowest = np.fmin.reduce(heights, axis=None, initial=np.inf)
    highest = np.fmax.reduce(heights, axis=None, initial=-np.inf)
    amounts = depths.max(), wet_areas.sum(), volumes.sum(), lowest, highest
    zeros = int(np.count_nonzero(heights == 0)) if lowest <= 0 <= highest else 0
    return WaterTotals(int(valid.sum()), int(wet.sum()), *map(float, amounts), zeros)  # type: ignore[call-arg, arg-type]
