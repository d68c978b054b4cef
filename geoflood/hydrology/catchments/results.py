"""The catchments of one DEM."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import dask.array as da

from geoflood.features.batches import FeatureBatch
from geoflood.features.layers import Features
from geoflood.hydrology.caching import cached
from geoflood.hydrology.catchments.delineation import (
    Targets,
    of_gauges,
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
    points: FeatureBatch | None  # the outlets, if they are points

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
        return of_gauges(self._gauges, self.flow.land_sinks, self.ground.grid)

    @cached
    def table(self) -> CatchmentTable:
        """The area and the outlet of each catchment."""
        table = measure_catchments(self.targets, self.ground.grid)
        return with_gauges(table, self._gauges, self.model.closed) if self.points else table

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
        return outlines("Tracing catchments", rows, targets.ids, targets.cells, self.ground.grid)

    def whole(self, outlines: Features) -> Features:
        """Return the outlines, each merged with all that are upstream of it."""
        from geoflood.features.nested import merged_with_upstream

        return merged_with_upstream(outlines, self.table.down, self.ground.grid)

    @cached
    def _gauges(self) -> "Gauges":
        from geoflood.hydrology.catchments.gauges import snap_points

        assert self.points
        reach = self.model.snap or SNAP
        return snap_points(self.points, self.streams.network, self.fill, reach)
