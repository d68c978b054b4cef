"""The flow routing of one DEM."""

from dataclasses import dataclass, replace

import dask.array as da
import numpy as np

from geoflood.chunks.lazy import cellwise
from geoflood.hydrology.caching import cached
from geoflood.hydrology.conditioning.results import Ground
from geoflood.hydrology.fill.results import Fill
from geoflood.hydrology.flow.accumulation import Accumulation, accumulate
from geoflood.hydrology.flow.coast import ending_at_coast
from geoflood.hydrology.flow.directions import Sinks, find_sinks
from geoflood.hydrology.flow.slope import slope
from geoflood.hydrology.flow.weights import drop_total, flow_links, flow_weights
from geoflood.hydrology.flow.wetness import wetness
from geoflood.hydrology.runoff.results import Runoff
from geoflood.spec.options import Model


@dataclass
class Flow:
    """Where water runs on the filled surface, and how much passes each cell."""

    model: Model
    ground: Ground
    fill: Fill
    runoff: Runoff

    @cached
    def sinks(self) -> Sinks:
        """The flow directions."""
        return self._sinks(self.model)

    @cached
    def edge_model(self) -> Model:
        """The options for rain and streams, to which `wrap` is `edge`."""
        return replace(self.model, boundary="edge") if self._wraps else self.model

    @cached
    def edge_sinks(self) -> Sinks:
        """The flow directions, ending at the border."""
        return self._sinks(self.edge_model) if self._wraps else self.sinks

    @cached
    def land_sinks(self) -> da.Array:
        """The flow directions, ending at the border and at the coast."""
        if self.model.sea_level is None:
            return self.edge_sinks.cells
        return ending_at_coast(self.edge_sinks.cells, self.fill.land, self.ground.grid)

    @cached
    def drop_total(self) -> da.Array:
        """The sum of each cell's drops, each raised to the exponent."""
        return drop_total(self.fill.filled, self.ground.grid, self.model)

    @cached
    def weights(self) -> da.Array:
        """The share of each cell's water that goes in each direction."""
        weights = flow_weights(self.fill.filled, self.ground.grid, self.model, self._routed_sinks)
        return self.ground.drain_cells.stopped(weights)

    @cached
    def accumulation(self) -> Accumulation:
        """The flow accumulation, and where the runoff ended."""
        model, ground, filled = self.model, self.ground, self.fill.filled
        grid, drain_cells = ground.grid, ground.drain_cells
        links = flow_links(filled, grid, model, self._routed_sinks, drain_cells.outlets)
        heights = None if model.sea_level is None else ground.heights
        return accumulate(links, grid, model, self.runoff.accumulated, filled, drain_cells, heights)

    def accumulates_area(self, units: str) -> bool:
        """Return whether the accumulation is simply the upstream area, in these units."""
        differs = self._wraps or any(map(self.model.has, ("route_flats", "runoff", "sea_level")))
        return self.model.accumulation_units == units and not differs

    @cached
    def wetness(self) -> da.Array:
        """The topographic wetness index."""
        grid, filled, land = self.ground.grid, self.fill.filled, self.fill.land
        units = "m2" if np.ptp(grid.cell_areas()) else "cells"
        model = replace(self.edge_model, accumulation_units=units)
        if self.accumulates_area(units):
            upstream = self.accumulation
        else:
            stops = self.ground.drain_cells.outlets
            if model.sea_level is not None:  # what reaches the sea has left
                stops = cellwise(np.where, land, False if stops is None else stops, True)
            links = flow_links(filled, grid, model, self.edge_sinks.cells, stops)
            upstream = accumulate(links, grid, model, 1.0, filled)
        return wetness(upstream.cells, filled, land, grid, model, self.ground.metres)

    @cached
    def slope(self) -> da.Array:
        """The slope of the ground."""
        return slope(self.ground.heights, self.ground.grid, self.ground.metres)

    @property
    def _wraps(self) -> bool:
        return self.model.boundary == "wrap"

    @property
    def _routed_sinks(self) -> da.Array | None:
        return self.sinks.cells if self.model.route_flats else None

    def _sinks(self, model: Model) -> Sinks:
        ground = self.ground
        return find_sinks(self.fill.filled, ground.heights, ground.grid, model, ground.drain_cells)
