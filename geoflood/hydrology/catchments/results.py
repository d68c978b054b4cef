"""The catchments of one DEM."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import dask.array as da

from geoflood.features.batches import FeatureBatch
from geoflood.features.layers import Features
from geoflood.hydrology.caching import cached
from geoflood.hydrology.catchments.delineation import (
    Targets,
    of_cells,
    of_mouths,
    of_puddles,
    of_reaches,
)
from geoflood.hydrology.catchments.table import CatchmentTable, measure_catchments, with_gauges
from geoflood.hydrology.conditioning.results import Ground
from geoflood.hydrology.fill.results import Fill
from geoflood.hydrology.flow.results import Flow
from geoflood.hydrology.puddles.results import Puddles
from geoflood.hydrology.rain.results import Rain
from geoflood.hydrology.streams.results import Streams
from geoflood.spec.options import SNAP, Model

if TYPE_CHECKING:
    from geoflood.hydrology.catchments.gauges import Gauges


@dataclass
class Catchments:
    """The land that drains to each outlet."""

    model: Model
    ground: Ground
    fill: Fill
    flow: Flow
    puddles: Puddles
    rain: Rain
    streams: Streams
    points: FeatureBatch | None  # the outlets, if they are points or polygons

    @cached
    def targets(self) -> Targets:
        """The outlets, and the one that each cell drains to."""
        match self.model.outlets:
            case None | "mouths":
                return of_mouths(self.streams.network)
            case "reaches":
                return of_reaches(self.streams.network, self.flow.land_sinks)
            case "puddles":
                cascade = self.rain.cascade
                return of_puddles(self.puddles.table, cascade)
        gauges, marked = self._placed
        return of_cells(gauges.ids, gauges.cells, self.flow.land_sinks, self.ground.grid, marked)

    @cached
    def table(self) -> CatchmentTable:
        """The area and the outlet of each catchment."""
        table = measure_catchments(self.targets, self.ground.grid)
        return with_gauges(table, self._placed[0], self.model.closed) if self.points else table

    @cached
    def ids(self) -> da.Array:
        """Each cell's catchment id, or 0."""
        if self.points:
            _ = self.table  # which warns of catchments that may be cut off
        return self.fill.with_nodata(self.targets.cells, -1)

    def outlines(self) -> Features:
        """Return the table's rows with the catchments' polygons."""
        from geoflood.features.outlines import outlines

        rows, targets = self.table.rows, self.targets
        return outlines("catchments", rows, targets.ids, targets.cells, self.ground.grid)

    def whole(self, outlines: Features) -> Features:
        """Return the outlines, each merged with all that are upstream of it."""
        from geoflood.features.nested import merged_with_upstream

        return merged_with_upstream(outlines, self.table.down, self.ground.grid)

    def parameters(self) -> Features:
        """Return the parameters for a runoff model, with the longest flow paths as lines."""
        from geoflood.hydrology.catchments.ground_sums import sum_ground
        from geoflood.hydrology.catchments.longest_paths import to_gauges, to_puddles, to_streams
        from geoflood.hydrology.catchments.parameters import parameter_table, reserve_for_parameters

        targets, table, grid = self.targets, self.table, self.ground.grid
        reserve_for_parameters(targets.ids.size, with_wholes=bool(self.points))
        sums = sum_ground(targets, self.ground.heights, self.flow.slope, self.streams.network)
        gauges, marked = self._placed if self.points else (None, None)
        if self.model.outlets == "puddles":
            kept = self.puddles.ids if self.model.filters_puddles else None
            longest = to_puddles(targets, self.fill.depth, kept, self.flow.land_sinks, grid)
        elif gauges is not None:
            longest = to_gauges(targets, table.down, gauges.is_polygon, marked, self.streams)
        else:
            longest = to_streams(targets, self.streams)
        return parameter_table(table, sums, longest, gauges, self.fill)

    @cached
    def _placed(self) -> tuple["Gauges", da.Array | None]:
        """The user's outlets and, if any is a polygon, the id in each of their cells."""
        from geoflood.hydrology.catchments.gauges import snap_points
        from geoflood.hydrology.catchments.polygons import with_polygons

        assert self.points
        network, reach = self.streams.network, self.model.snap or SNAP
        gauges = snap_points(self.points, network, self.fill, reach)
        return with_polygons(gauges, self.points, network, self.fill.land)
