"""Finite rain on one DEM."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.lazy import cellwise
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.store import StoredChunk, stored_array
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
from geoflood.hydrology.rain.hollows import build_hollows
from geoflood.hydrology.rain.pits import find_pits
from geoflood.hydrology.rain.ponds import Ponds, find_ponds
from geoflood.hydrology.rain.puddle_columns import rain_columns
from geoflood.hydrology.rain.rain_flow import rain_flow
from geoflood.hydrology.rain.rain_to_fill import Filling, fill_in_turn
from geoflood.hydrology.rain.standing_water import Levelling, RainWater
from geoflood.hydrology.rain.terrain import RainTerrain
from geoflood.hydrology.runoff.amounts import Amount
from geoflood.hydrology.runoff.results import Runoff
from geoflood.spec.options import WET_METRES, Model
from geoflood.spec.outputs import RASTERS

if TYPE_CHECKING:
    from geoflood.hydrology.rain.rain_to_wet import Wetting

_BYTES_A_FILLING = 90  # for each puddle


@dataclass
class Rain:
    """Where each given rain stands and runs, and the rain that wets each cell."""

    model: Model
    ground: Ground
    fill: Fill
    runoff: Runoff
    flow: Flow
    puddles: Puddles
    expected: set[str]  # the outputs that are sure to be asked for

    @cached
    def cascade(self) -> Cascade:
        """The pits, and the puddle into which each puddle overflows."""
        ground, model = self.ground, self.flow.edge_model
        heights, grid, sinks = ground.heights, ground.grid, self.flow.edge_sinks.cells
        puddles, rains = self.puddles.table, len(model.rain or ())
        ground_sinks = find_sinks(heights, None, grid, model, ground.drain_cells).cells
        pits = find_pits(heights, ground_sinks, puddles, grid, model.connectivity, rains)
        return find_cascade(sinks, puddles, pits, grid)

    @cached
    def water(self) -> RainWater:
        """The water that stands after each rain."""
        water: RainWater = self._from_hollows("rain_depth")
        return water

    @cached
    def flows(self) -> dict[str, da.Array]:
        """The m³ that pass each cell during each rain, by label."""
        flows = {}
        for label, standing in self.water.each.items():
            litres = self._on_land(self.runoff.net_rains[label])
            flows[label] = self.fill.without_sea(rain_flow(self._terrain, litres, standing))
            if RASTERS["rain_flow"].is_stored_among(self.expected):
                flows[label] = stored("Routing the rain", flows[label])
        return flows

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
        rains: da.Array = self._from_hollows("rain_to_wet")
        return rains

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
        columns = rain_columns(self._terrain, self.water, self._areas(), self._filling[0]())
        return self.puddles.table.rows.with_columns(columns)

    def _from_hollows(self, output: str) -> Any:
        """Return an output that needs the hollows. If the other is expected, both share them."""
        starts, made = {"rain_depth": self._levelling, "rain_to_wet": self._wetting}, self._made
        if output not in made:
            due = {output, *self.expected} - made.keys()
            steps: dict[str, Any] = {name: starts[name]() for name in starts if name in due}
            build_hollows(self._terrain, steps.values())
            made |= {name: steps.pop(name).finish() for name in list(steps)}
        return made[output]

    @cached
    def _made(self) -> dict[str, Any]:
        return {}

    def _levelling(self) -> Levelling:
        net_rains = self.runoff.net_rains.items()  # first, as a bad raster is refused here
        litres = {label: self._collected(f"Raining {label}", net) for label, net in net_rains}
        return Levelling(self._terrain, litres)

    def _wetting(self) -> "Wetting":
        from geoflood.hydrology.rain.rain_to_wet import Wetting

        filling = Filling(*(column() for column in self._filling))
        return Wetting(self._terrain, self._effective_areas(), filling, self.wet_depth)

    @cached
    def _filling(self) -> list[StoredChunk]:
        """The columns of the puddles' Filling under an even rain."""
        areas, cascade = self._effective_areas, self.cascade  # a bad raster is refused first
        count = self.puddles.table.total
        reserve_memory(f"the rain on {count:,} puddles", count * _BYTES_A_FILLING)
        filling = fill_in_turn(cascade.down, cascade.volumes, cascade.by_puddle(areas()))
        return list(map(stored_array, filling))

    @cached
    def _areas(self) -> StoredChunk:
        """The m² that drain to each pit directly."""
        return stored_array(self.cascade.pits.collect("Measuring runoff", self.fill.land_areas))

    @cached
    def _effective_areas(self) -> StoredChunk:
        """The same, times the runoff coefficient."""
        if not self.model.has("runoff"):
            return self._areas
        return stored_array(self._collected("Weighing runoff", self.runoff.coefficient))

    def _collected(self, stage: str, amount: Amount) -> Array:
        """Sum an amount times the area over each pit's direct catchment."""
        if isinstance(amount, da.Array):
            return self.cascade.pits.collect(stage, self._on_land(amount))
        return self._areas() * amount

    def _on_land(self, amount: Amount) -> da.Array:
        return cellwise(np.multiply, self.fill.land_areas, amount)

    @cached
    def _terrain(self) -> RainTerrain:
        ground, cascade, connectivity = self.ground, self.cascade, self.model.connectivity
        surfaces = ground.heights, self.fill.filled
        metres = METRES_PER_UNIT[ground.unit] if self.model.rain else ground.metres
        return RainTerrain(
            *surfaces, self.puddles.table, cascade, ground.grid, connectivity, metres
        )
