"""The figures of a flooded DEM."""

from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.sweep import sweep
from geoflood.errors import warn
from geoflood.grid import Array, Grid
from geoflood.heights import METRES_PER_UNIT, Encoding
from geoflood.kernels.statistics import sum_water


class Input(NamedTuple):
    """A raster, with what its file or its attributes say of it."""

    cells: da.Array
    grid: Grid
    unit: str | None
    encoding: Encoding = Encoding()
    outside: da.Array | None = None  # true for the cells that a clip cut away


class Survey(NamedTuple):
    """Depths and volumes are in the heights' unit."""

    valid_cells: int
    wet_cells: int
    max_depth: float
    wet_area: float
    volume: float
    lowest: float
    highest: float
    zeros: int


def survey(heights: da.Array, filled: da.Array, grid: Grid) -> Survey:
    areas = Layout.of(heights).share_rows(grid.cell_areas())
    chunks = sweep("Measuring water", _survey_chunk, heights, filled, per_chunk=areas)
    valid, wet, depths, wet_areas, volumes, lowest, highest, zeros = zip(
        *chunks.values(), strict=True
    )
    return Survey(
        sum(valid),
        sum(wet),
        max(depths),
        sum(wet_areas),
        sum(volumes),
        min(lowest),
        max(highest),
        sum(zeros),
    )


def water_stats(found: Survey, heights: da.Array, unit: str) -> dict[str, float]:
    """Also warns if there is nothing but nodata."""
    nodata_cells, metres = int(heights.size) - found.valid_cells, METRES_PER_UNIT[unit]
    if not found.valid_cells:
        warn("Every cell is nodata, and so is every output.")
    return {
        "valid_cells": found.valid_cells,
        "nodata_cells": nodata_cells,
        "wet_cells": found.wet_cells,
        "wet_area_m2": found.wet_area,
        "max_depth_m": found.max_depth * metres if found.valid_cells else np.nan,
        "volume_m3": found.volume * metres,
    }


def _survey_chunk(index: Index, heights: Array, filled: Array, areas: Array) -> Survey:
    valid, wet, depths, wet_areas, volumes = sums = np.zeros((5, heights.shape[1]))
    sum_water(heights, filled, areas, sums)
    lowest = np.fmin.reduce(heights, axis=None, initial=np.inf)
    highest = np.fmax.reduce(heights, axis=None, initial=-np.inf)
    amounts = depths.max(), wet_areas.sum(), volumes.sum(), lowest, highest
    zeros = int(np.count_nonzero(heights == 0)) if lowest <= 0 <= highest else 0
    return Survey(int(valid.sum()), int(wet.sum()), *map(float, amounts), zeros)  # type: ignore[call-arg, arg-type]
