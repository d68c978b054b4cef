"""The wiring: which subject needs which, and which gives each output."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import dask.array as da

from geoflood.chunks.raster import InputRaster
from geoflood.errors import warn
from geoflood.features.batches import Batches, joined
from geoflood.features.layers import Features, chained, points
from geoflood.hydrology.catchments.results import Catchments
from geoflood.hydrology.conditioning.results import Ground
from geoflood.hydrology.exposure.results import Exposure
from geoflood.hydrology.fill.results import Fill
from geoflood.hydrology.fill.surface import fill as fill_surface
from geoflood.hydrology.flow.results import Flow
from geoflood.hydrology.leaks import Leaks
from geoflood.hydrology.puddles.results import Puddles
from geoflood.hydrology.rain.results import Rain
from geoflood.hydrology.runoff.results import Runoff
from geoflood.hydrology.streams.results import Streams
from geoflood.hydrology.surge.results import Surge
from geoflood.spec.options import Model
from geoflood.spec.outputs import RASTERS, with_companions, with_needs


class Analysis:
    """The subjects of one DEM. Each computes a result when it is first asked for, and once.

    `planned` names the outputs that will be asked for, which decides how far leaks are measured.
    """

    def __init__(
        self,
        model: Model,
        dem: InputRaster,
        rasters: Mapping[str, InputRaster],
        features: Mapping[str, Batches],
        planned: Collection[str],
    ) -> None:
        # Read now, or a fault in them would show only after all the other work.
        outlets = joined(features["outlets"]()) if model.has("points") else None
        self.model, self.grid = model, dem.grid
        self._expected: set[str] = set()
        self.ground = ground = Ground(model, dem, features, fill_surface)
        self.fill = fill = Fill(model, ground)
        self.runoff = runoff = Runoff(model, ground, rasters)
        self.flow = flow = Flow(model, ground, fill, runoff)
        self.puddles = puddles = Puddles(model, ground, fill, flow)
        self.rain = rain = Rain(model, ground, fill, runoff, flow, puddles, self._expected)
        self.streams = streams = Streams(model, ground, fill, flow)
        self.catchments = Catchments(model, ground, fill, flow, puddles, rain, streams, outlets)
        self.surge = surge = Surge(model, ground)
        self.exposure = Exposure(model, ground, fill, rain, surge)
        needed = {row.name for row in with_needs(planned, model)}
        self._leaks = Leaks(model, ground, fill, flow, needed)
        self._layers: dict[str, Features] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the layers: they read scratch files, which a pickle may outlive."""
        return vars(self) | {"_layers": {}}

    def expect(self, outputs: Collection[str]) -> None:
        """Announce outputs that are sure to be asked for, so that they share their work."""
        self._expected |= {row.name for row in with_needs(outputs, self.model)}

    def rasters(self, output: str) -> dict[str, da.Array]:
        """Return the rasters of an output by label. A single one has the label ""."""
        cells = _RASTERS[output](self)
        return cells if isinstance(cells, dict) else {"": cells}

    def layer(self, name: str) -> Features:
        """Return a layer of a table."""
        if name not in self._layers:
            self._layers[name] = _LAYERS[name](self)
        return self._layers[name]

    def stats(self, outputs: Collection[str]) -> dict[str, float | None]:
        """Compute the outputs, give their warnings, and return the summary's statistics."""
        self.expect(outputs)
        names = with_companions(outputs, self.model)
        # These refuse a bad input before any other work.
        if "exposure" in names:
            _ = self.exposure.assets
        if "rain_depth" in names:
            _ = self.runoff.net_rains
        if "sea_to_wet" in names:
            _ = self.surge.sea_to_wet
        stats = self.fill.stats
        for name in names:
            if name in RASTERS:
                self.rasters(name)
            stats |= _STATS[name](self) if name in _STATS else {}
        for message in self._leaks.warnings:
            warn(message)
        return {key: value if math.isfinite(value) else None for key, value in stats.items()}


# For each raster of `spec.outputs`: its cells, or a dict of them by label.
_RASTERS: dict[str, Callable[[Analysis], da.Array | dict[str, da.Array]]] = {
    "filled": lambda of: of.fill.filled,
    "depth": lambda of: of.fill.depth,
    "sinks": lambda of: of.flow.sinks.cells,
    "drop_total": lambda of: of.flow.drop_total,
    "weights": lambda of: of.flow.weights,
    "accumulation": lambda of: of.flow.accumulation.cells,
    "rain_depth": lambda of: of.rain.water.depths,
    "rain_flow": lambda of: of.rain.flows,
    "stream_order": lambda of: of.streams.order,
    "catchment_ids": lambda of: of.catchments.ids,
    "hand": lambda of: of.streams.hand,
    "wetness": lambda of: of.flow.wetness,
    "ground": lambda of: of.ground.heights,
    "rain_to_wet": lambda of: of.rain.rain_to_wet,
    "sea_to_wet": lambda of: of.surge.sea_to_wet,
    "surge_depth": lambda of: of.surge.depths,
    "slope": lambda of: of.flow.slope,
    "upstream_area": lambda of: of.streams.upstream_area,
    "flow_length": lambda of: of.streams.flow_length,
}


# For each layer of its tables.
_LAYERS: dict[str, Callable[[Analysis], Features]] = {
    "puddles": lambda of: of.puddles.outlines(of.rain.puddle_rows),
    "spill_points": lambda of: points(of.rain.puddle_rows, "spill_x", "spill_y"),
    "streams": lambda of: of.streams.lines(),
    "catchments": lambda of: of.catchments.outlines(),
    "outlets": lambda of: points(of.catchments.table.rows, "outlet_x", "outlet_y"),
    "whole_catchments": lambda of: of.catchments.whole(of.layer("catchments")),
    "ponds": lambda of: chained([each.outlines() for each in of.rain.ponds]),
    "exposure": lambda of: of.exposure.layer(),
    "earthworks": lambda of: of.ground.earthworks.layer(),
    "catchment_parameters": lambda of: of.catchments.parameters(),
}


# For the outputs that add to the summary.
_STATS: dict[str, Callable[[Analysis], dict[str, float]]] = {
    "accumulation": lambda of: of.flow.accumulation.stats,
    "rain_depth": lambda of: of.rain.water.stats,
    "puddles": lambda of: of.puddles.table.stats,
    "streams": lambda of: of.streams.network.stats,
    "catchments": lambda of: of.catchments.table.stats,
    "ground": lambda of: of.ground.stats,
    "ponds": lambda of: {f"ponds_{each.label}": each.table.kept.size for each in of.rain.ponds},
    "surge_depth": lambda of: of.surge.stats,
    "exposure": lambda of: of.exposure.stats,
    "earthworks": lambda of: of.ground.earthworks.stats,
}
