"""Flooding from the sea on one DEM."""

from dataclasses import dataclass
from functools import partial

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import cellwise
from geoflood.chunks.sweep import sweep
from geoflood.georef.heights import METRES_PER_UNIT, sea_height
from geoflood.hydrology.caching import cached
from geoflood.hydrology.conditioning.drain_cells import DrainCells
from geoflood.hydrology.conditioning.results import Ground
from geoflood.hydrology.fill.surface import fill
from geoflood.spec.options import Model, Routing


@dataclass
class Surge:
    """The land that a rising sea can reach."""

    model: Model
    ground: Ground

    @cached
    def sea_to_wet(self) -> da.Array:
        """The lowest sea level that reaches each cell, or NaN.

        That is the filled surface of a closed map whose only outlets are the sea's starts.
        """
        from geoflood.hydrology.surge.starts import find_starts

        ground, connectivity = self.ground, self.model.connectivity
        starts = find_starts(ground.heights, ground.features["sea"](), ground.grid, connectivity)
        routing, outlets = Routing(connectivity=connectivity), DrainCells(starts, closed=True)
        return cellwise(_without_infinity, fill(ground.heights, routing, outlets))

    @cached
    def lowest_level(self) -> float:
        """The least value of `sea_to_wet`."""
        return min(sweep("Measuring the sea", _lowest, self.sea_to_wet).values())

    @cached
    def depths(self) -> dict[str, da.Array]:
        """The water depth under each level of the sea, by label."""
        heights = self.ground.heights
        levels = {k: sea_height(level, heights.dtype) for k, level in self.model.surge.items()}
        return {k: cellwise(_depth, self.sea_to_wet, heights, at) for k, at in levels.items()}

    @cached
    def stats(self) -> dict[str, float]:
        """The area and the volume under each level."""
        areas = Layout.of(self.ground.heights).rows_by_chunk(self.ground.grid.cell_areas())
        measure, stats = partial(sweep, "Measuring the surge", _measure, per_chunk=areas), {}
        for label, depth in self.depths.items():
            area, volume = np.sum(list(measure(depth).values()), axis=0).tolist()
            stats[f"surge_{label}_area_m2"] = area
            stats[f"surge_{label}_m3"] = volume * METRES_PER_UNIT[self.ground.unit]
        return stats


def _without_infinity(levels: Array) -> Array:
    return np.where(np.isinf(levels), levels.dtype.type(np.nan), levels)


def _lowest(_: Index, levels: Array) -> float:
    return float(np.fmin.reduce(levels, axis=None, initial=np.inf))


def _depth(sea_to_wet: Array, heights: Array, level: float) -> Array:
    with np.errstate(over="ignore"):
        return np.where(np.isnan(heights) | (sea_to_wet < level), level - heights, 0)


def _measure(_: Index, depth: Array, areas: Array) -> tuple[float, float]:
    wet = depth > 0
    return wet.sum(axis=1) @ areas, depth.sum(axis=1, dtype=np.float64, where=wet) @ areas
