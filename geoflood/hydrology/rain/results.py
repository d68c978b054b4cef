"""Finite rain on one DEM."""

from dataclasses import dataclass

import dask.array as da
import numpy as np

from geoflood.chunks.lazy import cellwise
from geoflood.features.layers import Rows
from geoflood.georef.heights import METRES_PER_UNIT
from geoflood.hydrology.caching import cached
from geoflood.hydrology.conditioning.results import Ground
from geoflood.hydrology.fill.results import Fill
from geoflood.hydrology.flow.directions import find_sinks
from geoflood.hydrology.flow.results import Flow
from geoflood.hydrology.puddles.results import Puddles
from geoflood.hydrology.rain.cascade import Cascade, find_cascade
from geoflood.hydrology.rain.pits import find_pits
from geoflood.hydrology.rain.puddle_columns import rain_columns
from geoflood.hydrology.rain.standing_water import (
    RainTerrain,
    RainWater,
    distribute_rain,
    rain_flow,
)
from geoflood.hydrology.runoff.results import Runoff
from geoflood.spec.options import Model


@dataclass
class Rain:
    """Where each given rain stands and runs."""

    model: Model
    ground: Ground
    fill: Fill
    runoff: Runoff
    flow: Flow
    puddles: Puddles

    @cached
    def cascade(self) -> Cascade:
        """The pits, and the puddle into which each puddle overflows."""
        ground, model, depth = self.ground, self.flow.edge_model, self.fill.depth
        heights, grid, sinks = ground.heights, ground.grid, self.flow.edge_sinks.cells
        puddles, rains = self.puddles.table, len(model.rain or ())
        ground_sinks = find_sinks(heights, None, grid, model, ground.drain_cells).cells
        pits = find_pits(heights, depth, ground_sinks, puddles, grid, model.connectivity, rains)
        return find_cascade(depth, sinks, puddles, pits, grid)

    @cached
    def water(self) -> RainWater:
        """The water that stands after each rain."""
        litres = self._litres  # first, as a bad raster is refused here
        return distribute_rain(self._terrain, litres)

    @cached
    def flows(self) -> dict[str, da.Array]:
        """The m³ that pass each cell during each rain, by label."""
        each = self.water.each.items()
        return {k: rain_flow(self._terrain, self._litres[k], standing) for k, standing in each}

    @cached
    def puddle_rows(self) -> Rows:
        """The puddle table, with the columns of the rains if there are any."""
        if not self.model.rain:
            return self.puddles.table.rows
        water, areas, effective = self.water, self.fill.land_areas, None
        if self.model.has("runoff"):
            effective = cellwise(np.multiply, areas, self.runoff.coefficient)
        columns = rain_columns(self._terrain, water, areas, effective)
        return self.puddles.table.rows.with_columns(columns)

    @cached
    def _litres(self) -> dict[str, da.Array]:
        net_rains = self.runoff.net_rains.items()
        return {k: cellwise(np.multiply, self.fill.land_areas, net) for k, net in net_rains}

    @cached
    def _terrain(self) -> RainTerrain:
        ground, cascade, connectivity = self.ground, self.cascade, self.model.connectivity
        surfaces, metres = (ground.heights, self.fill.filled), METRES_PER_UNIT[ground.unit]
        return RainTerrain(
            *surfaces, self.puddles.table, cascade, ground.grid, connectivity, metres
        )
