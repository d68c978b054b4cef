"""Warn where water is lost or made up: in voids, and at the edge of a clipped DEM."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.halo import on_the_edge, with_halo
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import cellwise
from geoflood.chunks.sweep import stored, sweep
from geoflood.georef.compass import NO_SINK, OUTLET
from geoflood.georef.heights import METRES_PER_UNIT, sea_height
from geoflood.hydrology.caching import cached
from geoflood.hydrology.conditioning.drain_cells import DRAIN
from geoflood.hydrology.conditioning.results import Ground
from geoflood.hydrology.conditioning.voids import Voids, find_voids
from geoflood.hydrology.cut_edge import inward_share
from geoflood.hydrology.fill.results import Fill
from geoflood.hydrology.fill.sea import on_land
from geoflood.hydrology.flow.paths import FlowPaths
from geoflood.hydrology.flow.results import Flow
from geoflood.spec.options import Model
from geoflood.spec.summary_text import amount

R = TypeVar("R")

# A DEM that was clipped to a catchment has at least this share of nodata.
_LEAST_CLIPPED_SHARE = 0.1
# Most of its edge is a divide. That of an island is a shore, and any other cut is half and half.
_LEAST_DIVIDE_SHARE = 0.55
_LARGE_RIVER_SHARE, _LARGE_RIVER_CELLS = 0.1, 50
# Far above the lowest edge cell is so many metres, or this share of the edge's mean height over it.
_FAR_METRES, _FAR_SHARE = 5, 0.1
# A square on a plane has a quarter, and a hilltop less.
_LEAST_INWARD_SHARE = 0.2
_LEAST_FALSE_SHARE = 0.25  # of the stored water, on filled voids


_FOLLOW_WATER = {"accumulation", "stream_order", "rain_depth", "rain_to_wet"}


@dataclass
class Leaks:
    """The warnings about water that leaves through nodata.

    Measuring it takes time, so it is measured only if the `planned` outputs route water anyway.
    """

    model: Model
    ground: Ground
    fill: Fill
    flow: Flow
    planned: set[str]  # with all that they are computed from

    @cached
    def warnings(self) -> list[str]:
        """The messages. They depend on the DEM, the options and the planned outputs alone."""
        return [*filter(None, [self._of_false_lakes()]), *self._of_losses()]

    def _of_losses(self) -> list[str]:
        valid, cells = self.fill.totals.valid_cells, self.ground.heights.size
        if self.model.closed or not valid:
            return []
        if valid == cells:
            return list(filter(None, [self._of_inflow()]))
        may_be_clipped = cells - valid >= _LEAST_CLIPPED_SHARE * cells and "sinks" in self.planned
        clipping = self._of_clipping() if may_be_clipped and self.model.sea_level is None else None
        return list(filter(None, (self._of_voids(), clipping, self._of_inflow())))

    @property
    def _asks_for_any_rain(self) -> bool:
        # Not the outputs "all", which are mostly asked for other reasons.
        return "rain_to_wet" in self.planned and "accumulation" not in self.planned

    def _of_inflow(self) -> str | None:
        heights, dem = self.ground.heights, self.ground.dem
        if dem.outside is None or not (self.model.rain or self._asks_for_any_rain):
            return None
        share = inward_share(heights, dem, sea_height(self.model.sea_level, heights.dtype))
        if share < _LEAST_INWARD_SHARE:
            return None
        return (
            f"The ground slopes inward along {share:.0%} of the clip area's edge, but no rain "
            "comes in from outside, so the area may be too dry; widen --clip to the whole "
            "catchment, or give --closed if the edge is its divide."
        )

    def _of_voids(self) -> str | None:
        if not self._voids:
            return None
        count, taken = self._voids.total, "water"
        if self.planned & _FOLLOW_WATER:
            cells = sum(self._at_path_ends("Measuring voids", _taken_by_voids))
            share = 100 * cells / self.fill.totals.valid_cells
            taken = f"the runoff of {amount(cells, 'cells')} ({share:.3g}% of the land)"
        return (
            f"{count:,} inner {'void swallows' if count == 1 else 'voids swallow'} "
            f"{taken}, as the cells beside nodata drain; if that is not meant, give --fill-voids."
        )

    def _of_false_lakes(self) -> str | None:
        ground, voids = self.ground, self.ground.filled_voids
        if voids is None or self.model.dry_voids or not ground.stats["filled_void_cells"]:
            return None
        areas = Layout.of(voids).rows_by_chunk(ground.grid.cell_areas())
        depth = self.fill.without_sea(self.fill.depth)
        chunks = sweep("Measuring voids", _volumes, depth, voids, per_chunk=areas)
        on_voids, stored = np.sum(list(chunks.values()), axis=0) * ground.metres
        if not on_voids > _LEAST_FALSE_SHARE * stored:
            return None
        return (
            f"Of the {amount(stored, 'm³')} that the depressions store, {amount(on_voids, 'm³')} "
            f"({on_voids / stored:.0%}) stand on filled voids; unless those are lakes, give "
            "--dry-voids."
        )

    def _of_clipping(self) -> str | None:
        measure = partial(_measure_edge, self._offsets)
        chunks = sweep("Measuring the edge", measure, *self._padded)
        *sums, lows = np.transpose(list(chunks.values()))
        (cells, divides, height_sum), lowest = np.sum(sums, axis=1), lows.min()
        if divides <= _LEAST_DIVIDE_SHARE * cells:
            return None
        metres, land = METRES_PER_UNIT[self.ground.unit], self.fill.totals.valid_cells
        far = lowest + min(_FAR_METRES / metres, _FAR_SHARE * (height_sum / cells - lowest))
        river, height = max(self._at_path_ends("Looking for leaks", partial(_largest_above, far)))
        if river < max(_LARGE_RIVER_SHARE * land, _LARGE_RIVER_CELLS):
            return None
        return (
            f"The DEM looks clipped to a catchment, but the river of {river / land:.0%} of its "
            f"land leaves it {amount((height - lowest) * metres, 'm')} above its lowest edge "
            "cell; if that is a leak over the edge, give --closed."
        )

    def _at_path_ends(self, stage: str, task: Callable[..., R]) -> Iterable[R]:
        """Call `task(offsets, ends, their runoff, *padded chunks)` for each chunk."""
        sinks, padded = self.flow.edge_sinks.cells, self._padded
        arrays = sinks, self._upstream_cells, *self.ground.drain_cells.arrays, *padded
        at_ends = partial(_at_the_ends, partial(task, self._offsets), len(padded))
        return sweep(stage, at_ends, *arrays).values()

    @property
    def _offsets(self) -> Array:
        return self.ground.grid.offsets(self.model.connectivity)

    @cached
    def _voids(self) -> Voids | None:
        ground = self.ground
        voids = None if self.model.fills_voids else find_voids(ground.heights, ground.dem.outside)
        return voids if voids and voids.total else None

    @cached
    def _padded(self) -> list[da.Array]:
        """The heights and, if there are any, the voids, each with a halo."""
        voids = (
            [with_halo(stored("Marking voids", self._voids.cells), False)] if self._voids else []
        )
        return [with_halo(self.ground.heights, np.nan), *voids]

    @cached
    def _upstream_cells(self) -> da.Array:
        if "accumulation" in self.planned and self.flow.accumulates_area("cells"):
            return self.flow.accumulation.cells
        heights, grid = self.ground.heights, self.ground.grid
        paths = FlowPaths("Following the runoff", self.flow.edge_sinks.cells, grid)
        ones = on_land(cellwise(np.isfinite, heights), np.ones(grid.shape[0]))
        return paths.carry_down("Summing the runoff", ones)


def _volumes(_: Index, depth: Array, voids: Array, areas: Array) -> list[float]:
    """Return the water on the voids, and all water, in m² times the height unit."""
    wet = depth > 0
    return [depth.sum(1, np.float64, where=cells) @ areas for cells in (wet & voids, wet)]


def _at_the_ends(task: Callable[..., R], padded: int, _: Index, *chunks: Array) -> R:
    sinks, passing, *outlets = chunks[:-padded]
    # With a sea level, paths end in the nodata itself.
    ends = (sinks == OUTLET) | ((sinks == NO_SINK) & (passing > 0))
    for marks in outlets:
        ends &= marks != DRAIN
    rows, columns = np.divmod(np.flatnonzero(ends), sinks.shape[1])
    cells = (rows + 1) * (sinks.shape[1] + 2) + columns + 1
    return task(cells, passing[rows, columns].astype(np.float64), *chunks[-padded:])


def _around(cells: Array, padded: Array, offsets: Array) -> Array:
    """Return the values of the cells' neighbours, as (directions, cells)."""
    jumps: Array = offsets @ (padded.shape[1], 1)
    return padded.take(np.add.outer(jumps, cells))


def _taken_by_voids(
    offsets: Array, ends: Array, runoff: Array, heights: Array, voids: Array
) -> float:
    """Return the runoff that ends in voids, but not that of outlets beside outer nodata too."""
    has_data, at_sea = ~np.isnan(heights.take(ends)), _beside_outside(ends, offsets, heights, voids)
    return float(runoff[voids.take(ends) | (has_data & ~at_sea)].sum())


def _beside_outside(cells: Array, offsets: Array, heights: Array, *voids: Array) -> Array:
    outside = np.isnan(_around(cells, heights, offsets))
    for in_void in voids:
        outside &= ~_around(cells, in_void, offsets)
    return np.asarray(outside.any(axis=0))


def _measure_edge(offsets: Array, _: Index, heights: Array, *voids: Array) -> list[float]:
    """Return the number of edge cells, how many lie on a divide, their height sum and minimum."""
    edge = np.flatnonzero(np.pad(on_the_edge(heights, offsets), 1))
    edge = edge[_beside_outside(edge, offsets, heights, *voids)]
    own = heights.take(edge).astype(np.float64)
    above = np.nansum(own - _around(edge, heights, offsets), axis=0) > 0
    return [own.size, above.sum(), own.sum(), own.min(initial=np.inf)]


def _largest_above(
    far: float, offsets: Array, ends: Array, runoff: Array, heights: Array, *voids: Array
) -> tuple[float, float]:
    high = _beside_outside(ends, offsets, heights, *voids) & (heights.take(ends) > far)
    return max(
        zip(runoff[high].tolist(), heights.take(ends[high]).tolist(), strict=True), default=(0, 0)
    )
