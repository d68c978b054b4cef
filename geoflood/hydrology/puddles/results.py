"""The puddles of one DEM."""

from dataclasses import dataclass

import dask.array as da

from geoflood.features.layers import Features, Rows
from geoflood.hydrology.caching import cached
from geoflood.hydrology.conditioning.results import Ground
from geoflood.hydrology.fill.results import Fill
from geoflood.hydrology.flow.coast import with_shore_outlets
from geoflood.hydrology.flow.results import Flow
from geoflood.hydrology.puddles.table import PuddleTable, find_puddles
from geoflood.spec.options import Model


@dataclass
class Puddles:
    """The connected sets of cells that endless rain leaves under water."""

    model: Model
    ground: Ground
    fill: Fill
    flow: Flow

    @cached
    def table(self) -> PuddleTable:
        """The level, volume and spill point of each puddle."""
        model, ground, fill = self.model, self.ground, self.fill
        if model.drains and model.sea_level is not None:
            sinks = self.flow.edge_sinks
            sinks = with_shore_outlets(sinks, fill.depth, ground.grid, model.connectivity)
        else:
            sinks = self.flow.sinks  # the path across a flat is the same under `wrap`
        return find_puddles(fill.filled, ground.heights, sinks, ground.grid, model, ground.metres)

    @property
    def ids(self) -> da.Array:
        """Each cell's id in the table, or 0."""
        return self.table.ids

    def outlines(self, rows: Rows) -> Features:
        """Return the table's rows with the puddles' polygons."""
        from geoflood.features.outlines import outlines

        return outlines("puddles", rows, self.table.kept + 1, self.ids, self.ground.grid)
