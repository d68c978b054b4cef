"""The topographic wetness index (TWI)."""

from dataclasses import replace

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Layout
from geoflood.chunks.lazy import map_chunks
from geoflood.georef.grid import Grid
from geoflood.hydrology.flow.weights import drop_total
from geoflood.spec.options import Model

_LEAST_SLOPE = 0.001


def wetness(
    accumulation: da.Array,
    filled: da.Array,
    land: da.Array,
    grid: Grid,
    model: Model,
    metres: float,
) -> da.Array:
    """Return ln(a / s), lazily. `metres` is per height unit."""
    areas = grid.cell_areas()
    widths = np.sqrt(areas) / (areas if model.accumulation_units == "cells" else 1)
    # With this exponent, the total is the steepest drop over a cell's north-south size.
    drops = drop_total(filled, grid, replace(model, exponent=np.inf, distance="ground"))
    by_row = Layout.of(filled).rows_by_chunk(np.column_stack((widths, grid.cell_sizes[1] / metres)))
    return map_chunks("wetness", _wetness, by_row, accumulation, drops, land, dtype=np.float32)


def _wetness(by_row: Array, accumulation: Array, drops: Array, land: Array) -> Array:
    slopes = np.maximum(drops / by_row[:, 1:], _LEAST_SLOPE)
    ratios = np.where(land, accumulation / (by_row[:, :1] * slopes), np.nan)
    index: Array = np.log(ratios, out=ratios).astype(np.float32)
    return index
