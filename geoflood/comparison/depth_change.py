"""The change of the water's depth, and the areas that are saved or harmed."""

from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import cellwise
from geoflood.chunks.sweep import stored, sweep
from geoflood.georef.grid import Grid
from geoflood.georef.heights import FLOAT32_MAX


class Areas(NamedTuple):
    """What changed between two depth rasters, in m²."""

    saved: float
    harmed: float
    saved_on_raised: float  # the part of `saved` whose ground was raised
    harmed_on_lowered: float
    shared_cells: float  # the number of cells that have data in both


def is_wet(depths: Array, wet_depth: float) -> Array:
    """Return true where the water is deeper. As in a job, a float32 of 0.1 is not over 0.1."""
    limit = min(wet_depth, FLOAT32_MAX)
    wet: Array = (depths > limit) & (depths != np.float32(limit))
    return wet


def ground_moves(before: da.Array, after: da.Array, noise: float) -> da.Array:
    """Compute 1 for the cells whose ground was raised, -1 where it was lowered, and else 0."""
    return stored("Comparing the ground", cellwise(_moves, before, after, noise))


def measure_areas(
    before: da.Array, after: da.Array, moves: da.Array, grid: Grid, wet_depth: float
) -> Areas:
    """Compute the areas that are wet in only one of two depth rasters."""
    areas = Layout.of(after).rows_by_chunk(grid.cell_areas())
    task = partial(_measure, wet_depth)
    chunks = sweep("Measuring the change", task, after, before, moves, per_chunk=areas)
    return Areas(*np.sum(list(chunks.values()), axis=0).tolist())


def _moves(before: Array, after: Array, noise: float) -> Array:
    rise = after - before
    moves: Array = (rise > noise).astype(np.int8) - (rise < -noise)
    return moves


def _measure(
    wet_depth: float, _: Index, after: Array, before: Array, moves: Array, areas: Array
) -> Areas:
    shared = ~(np.isnan(before) | np.isnan(after))
    was_wet, is_now_wet = is_wet(before, wet_depth) & shared, is_wet(after, wet_depth) & shared
    saved, harmed = was_wet & ~is_now_wet, is_now_wet & ~was_wet
    masks = saved, harmed, saved & (moves > 0), harmed & (moves < 0)
    sizes = (mask.sum(axis=1, dtype=np.uint16) @ areas for mask in masks)
    return Areas._make((*sizes, np.count_nonzero(shared)))
