"""The figures of a flooded DEM, and what looks wrong with it."""

from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.sweep import sweep
from geoflood.errors import warn
from geoflood.grid import Array, Grid
from geoflood.heights import METRES_PER_UNIT, NEARLY_FLOAT32_MAX, Encoding
from geoflood.kernels.statistics import sum_water

_CUSTOMARY_NODATA = {
    **{str(value): (value, value) for value in (-9999, -32768, -32767, -99999)},
    "-3.4e38": (-3.41e38, -NEARLY_FLOAT32_MAX),
    "3.4e38": (NEARLY_FLOAT32_MAX, 3.41e38),
}


class Input(NamedTuple):
    """A raster, with what its file or its attributes say of it."""

    cells: da.Array
    grid: Grid
    unit: str | None
    encoding: Encoding = Encoding()


class Survey(NamedTuple):
    """Depths and volumes are in the heights' unit."""

    valid_cells: int
    wet_cells: int
    max_depth: float
    wet_area: float
    volume: float
    lowest: float
    highest: float


def survey(heights: da.Array, filled: da.Array, grid: Grid) -> Survey:
    areas = Layout.of(heights).share_rows(grid.cell_areas())
    chunks = sweep("Measuring water", _survey_chunk, heights, filled, per_chunk=areas)
    valid, wet, depths, wet_areas, volumes, lowest, highest = zip(*chunks.values(), strict=True)
    return Survey(
        sum(valid), sum(wet), max(depths), sum(wet_areas), sum(volumes), min(lowest), max(highest)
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


def undeclared_nodata(
    cells: da.Array, encoding: Encoding, lowest: float = -np.inf, highest: float = np.inf
) -> dict[str, str]:
    """The customary nodata values that cells within these limits hold, each with a clause."""
    suspects = {}
    for name, stored in _CUSTOMARY_NODATA.items():
        with np.errstate(over="ignore"):
            decoded = (np.array(stored) * encoding.scale + encoding.offset).astype(cells.dtype)
        low, high = sorted(decoded.tolist())
        if low <= highest and high >= lowest:
            suspects[name] = (low, high)
    if not suspects:
        return {}
    chunks = sweep("Looking for nodata", partial(_count_within, list(suspects.values())), cells)
    return {
        name: f"{count:,} {'cell holds' if count == 1 else 'cells hold'} {name}, which is not "
        "declared as nodata and so was"
        for name, count in zip(suspects, np.sum(list(chunks.values()), axis=0), strict=True)
        if count
    }


def _survey_chunk(index: Index, heights: Array, filled: Array, areas: Array) -> Survey:
    valid, wet, depths, wet_areas, volumes = sum_water(heights, filled, areas)
    lowest = np.fmin.reduce(heights, axis=None, initial=np.inf)
    highest = np.fmax.reduce(heights, axis=None, initial=-np.inf)
    amounts = depths.max(), wet_areas.sum(), volumes.sum(), lowest, highest
    return Survey(int(valid.sum()), int(wet.sum()), *map(float, amounts))


def _count_within(ranges: list[tuple[float, float]], index: Index, heights: Array) -> list[int]:
    return [int(np.count_nonzero((heights >= low) & (heights <= high))) for low, high in ranges]
