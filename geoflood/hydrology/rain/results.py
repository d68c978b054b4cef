"""Finite rain on one DEM."""

from dataclasses import dataclass

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.lazy import cellwise
from geoflood.chunks.sweep import stored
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
from geoflood.hydrology.rain.ponds import Ponds, find_ponds
from geoflood.hydrology.rain.puddle_columns import rain_columns
from geoflood.hydrology.rain.rain_flow import rain_flow
from geoflood.hydrology.rain.standing_water import RainWater, distribute_rain
from geoflood.hydrology.rain.terrain import RainTerrain
from geoflood.hydrology.runoff.results import Runoff
from geoflood.spec.options import WET_METRES, Model


@dataclass
class Rain:
    """Where each given rain stands and runs, and the rain that wets each cell."""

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
        flows = {k: rain_flow(self._terrain, self._litres[k], standing) for k, standing in each}
        flows = {label: self.fill.without_sea(flow) for label, flow in flows.items()}
        # The assets read them too, and they are slow to compute.
        return {k: stored("Running", v) for k, v in flows.items()} if self.model.assets else flows

    @cached
    def wet_depth(self) -> np.floating:
        """The depth that water must exceed, rounded as depths are: one shown as 0.1 is not over."""
        depth, dtype = self.model.wet_depth, self.ground.heights.dtype
        depth = WET_METRES / self.ground.metres if depth is None else depth
        rounded: np.floating = dtype.type(min(depth, float(np.finfo(dtype).max)))
        return rounded

    @cached
    def rain_to_wet(self) -> da.Array:
        """The even net rain above which each cell is wet, in mm."""
        from geoflood.hydrology.rain.rain_to_wet import rain_to_wet

        areas = self._catchments(with_runoff=True)  # first, as a bad raster is refused here
        return rain_to_wet(self._terrain, areas, self.wet_depth)

    @cached
    def ponds(self) -> list[Ponds]:
        """The ponds of each rain."""
        sinks = self.flow.edge_sinks
        return [
            find_ponds(label, water.levels, water.cells, self._terrain, sinks, self.model)
            for label, water in self.water.each.items()
        ]

    @cached
    def puddle_rows(self) -> Rows:
        """The puddle table, with the columns of the rains if there are any."""
        if not self.model.rain:
            return self.puddles.table.rows
        water, areas = self.water, self._catchments(with_runoff=False)
        effective = self._catchments(with_runoff=True) if self.model.has("runoff") else areas
        columns = rain_columns(self._terrain, water, areas, effective)
        return self.puddles.table.rows.with_columns(columns)

    def _catchments(self, *, with_runoff: bool) -> Array:
        """Compute the m² that drain to each pit directly."""
        areas = self.fill.land_areas
        if with_runoff and self.model.has("runoff"):
            areas = cellwise(np.multiply, areas, self.runoff.coefficient)
        return self.cascade.pits.collect("Measuring runoff", areas)

    @cached
    def _litres(self) -> dict[str, da.Array]:
        net_rains = self.runoff.net_rains.items()
        return {k: cellwise(np.multiply, self.fill.land_areas, net) for k, net in net_rains}

    @cached
    def _terrain(self) -> RainTerrain:
        ground, cascade, connectivity = self.ground, self.cascade, self.model.connectivity
        surfaces = ground.heights, self.fill.filled
        metres = METRES_PER_UNIT[ground.unit] if self.model.rain else ground.metres
        return RainTerrain(
            *surfaces, self.puddles.table, cascade, ground.grid, connectivity, metres
        )
