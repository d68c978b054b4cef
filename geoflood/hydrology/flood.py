"""All the results for one DEM. Each is worked out when it is first asked for, and only once.

shapely is imported only where shapes are made.
"""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np

from geoflood.chunks.lazy import cellwise
from geoflood.compass import NO_SINK
from geoflood.figures import inland_volume
from geoflood.grid import Array
from geoflood.heights import METRES_PER_UNIT, sea_height
from geoflood.hydrology import indices, leaks
from geoflood.hydrology.accumulation import Accumulation, accumulate
from geoflood.hydrology.catchments import Catchments, measure_catchments, with_gauges
from geoflood.hydrology.features import Features, Rows, points
from geoflood.hydrology.ground.corrections import Ground
from geoflood.hydrology.ground.voids import Voids, find_voids
from geoflood.hydrology.groundwork import Groundwork, once
from geoflood.hydrology.puddles import Puddles
from geoflood.hydrology.rain import Rains, let_it_rain, rain_columns, rain_flow
from geoflood.hydrology.sea import on_land
from geoflood.hydrology.streams import Network
from geoflood.hydrology.survey import water_stats
from geoflood.hydrology.thumbnail import (
    Outlined,
    Preview,
    Scene,
    Thumbnail,
    sampled_for_picture,
    thumbnail,
)
from geoflood.hydrology.ways import Ways
from geoflood.hydrology.weights import drop_total, flow_weights
from geoflood.outputs import OUTPUTS, Picture, with_gains


class Flood(Groundwork):
    """An output's property gives a dask array, or a result with `cells` and perhaps `stats`."""

    def __getstate__(self) -> dict[str, Any]:
        """Shapes are read from scratch files, which a pickle may outlive."""
        return {name: kept for name, kept in vars(self).items() if not isinstance(kept, Features)}

    def has(self, output: str) -> bool:
        return output in vars(self)

    def raster(self, output: str, label: str = "") -> da.Array:
        result = getattr(self, output)
        cells = getattr(result, "cells", result)
        raster: da.Array = cells[label] if label else cells
        return raster

    def features(self, layer: str) -> Features:
        features: Features = getattr(self, f"{layer}_layer")
        return features

    def stats(self, outputs: Collection[str]) -> dict[str, float | None]:
        """The water's figures and those of the outputs, with None where there is none."""
        names = with_gains(outputs, self.model)
        if "rain_depth" in names:
            _ = self.net_rains  # which refuses a bad raster before any work
        results = (getattr(self, name) for name in names if not isinstance(OUTPUTS[name], Picture))
        parts = [self._water, *(getattr(result, "stats", {}) for result in results)]
        self._warn_of_leaks()
        return {k: v if math.isfinite(v) else None for part in parts for k, v in part.items()}

    @once
    def _water(self) -> dict[str, float]:
        stats = water_stats(self.survey, self.heights, self.unit)
        if self.sea:
            stats["sea_volume_m3"] = self.sea.volume * METRES_PER_UNIT[self.unit]
        return stats

    def _warn_of_leaks(self) -> None:
        """What is not known of the rivers already is worked out only where a leak is likely."""
        nodata = self.heights.size - self.survey.valid_cells
        if self.model.closed or not (nodata and self.survey.valid_cells):
            return
        _ = self._voids
        mostly_clipped = nodata >= leaks.LEAST_CLIPPED_SHARE * self.heights.size
        if mostly_clipped and self.model.sea_level is None and self._rivers:
            _ = self._clipping

    @once
    def _voids(self) -> Voids | None:
        voids = None if self.model.fill_voids else find_voids(self.heights, self._dem.outside)
        if voids and voids.total:
            follows_water = any(map(self.has, ("accumulation", "network", "cascade")))
            leaks.warn_of_voids(self.heights, voids, self._rivers if follows_water else None)
        return voids

    @once
    def _clipping(self) -> None:
        assert self._rivers
        leaks.warn_of_clipping(self.heights, self._voids, self._rivers, METRES_PER_UNIT[self.unit])

    @property
    def _rivers(self) -> leaks.Rivers | None:
        if not (self.has("edge_sinks") or (self.has("sinks") and self.model.boundary == "edge")):
            return None
        offsets, land_cells = self.grid.offsets(self.model.connectivity), self.survey.valid_cells
        sinks = self.edge_sinks.cells
        return leaks.Rivers(sinks, lambda: self._passing_cells, land_cells, offsets, self.exits)

    @once
    def _passing_cells(self) -> da.Array:
        if self._has_plain_accumulation("cells"):
            return self.accumulation.cells
        ways = Ways("Following the runoff", self.edge_sinks.cells, self.grid)
        return ways.carry_down(
            "Summing the runoff",
            on_land(cellwise(np.isfinite, self.heights), np.ones(self.grid.shape[0])),
        )

    def _has_plain_accumulation(self, units: str) -> bool:
        usual = not any(map(self.model.has, ("boundary", "route_flats", "runoff", "sea_level")))
        return usual and self.model.accumulation_units == units and self.has("accumulation")

    @once
    def ground(self) -> Ground:
        return Ground.of(self.corrected, METRES_PER_UNIT[self.unit_for_ratios])

    @once
    def drop_total(self) -> da.Array:
        return drop_total(self.filled, self.grid, self.model)

    @once
    def weights(self) -> da.Array:
        sinks = self.sinks.cells if self.model.route_flats else None
        return self.exits.stopped(flow_weights(self.filled, self.grid, self.model, sinks))

    @once
    def accumulation(self) -> Accumulation:
        return accumulate(self.weights, self.grid, self.model, self.runoff, self.filled, self.exits)

    @once
    def rain_depth(self) -> Rains:
        litres = self.litres
        return let_it_rain(self.terrain, litres)

    @once
    def rain_flow(self) -> dict[str, da.Array]:
        rains = self.rain_depth.each
        return {k: rain_flow(self.terrain, self.litres[k], rain) for k, rain in rains.items()}

    @once
    def puddles(self) -> Puddles:
        return self.all_puddles

    @once
    def _puddle_table(self) -> Rows:
        if not self.model.rain:
            return self.puddles.table
        rains, areas = self.rain_depth, self.land_areas
        giving = (
            cellwise(np.multiply, areas, self.runoff_factor) if self.model.has("runoff") else None
        )
        return self.puddles.table.with_columns(rain_columns(self.terrain, rains, areas, giving))

    @once
    def puddles_layer(self) -> Features:
        from geoflood.hydrology.outlines import outlines

        ids, cells = self.puddles.kept + 1, self.puddles.ids(self.depth, self.model.connectivity)
        return outlines("Tracing puddles", self._puddle_table, ids, cells, self.grid)

    @once
    def spill_points_layer(self) -> Features:
        return points(self._puddle_table, "spill_x", "spill_y")

    @once
    def streams(self) -> Network:
        return self.network

    @once
    def streams_layer(self) -> Features:
        from geoflood.hydrology.stream_lines import stream_lines

        return stream_lines(self.streams)

    @once
    def stream_order(self) -> da.Array:
        return self._with_nodata(self.network.painted(self.network.orders), NO_SINK)

    @once
    def catchments(self) -> Catchments:
        found = measure_catchments(self.targets, self.grid)
        return (
            with_gauges(found, self.gauges, self.model.closed)
            if self.model.has("points")
            else found
        )

    @property
    def _catchment_table(self) -> Rows:
        return Rows.of(self.catchments.table)

    @once
    def catchments_layer(self) -> Features:
        from geoflood.hydrology.outlines import outlines

        table, targets = self._catchment_table, self.targets
        return outlines("Tracing catchments", table, targets.ids, targets.cells, self.grid)

    @once
    def outlets_layer(self) -> Features:
        return points(self._catchment_table, "outlet_x", "outlet_y")

    @once
    def whole_catchments_layer(self) -> Features:
        from geoflood.hydrology.outlines import with_those_above

        return with_those_above(self.catchments_layer, self.catchments.down, self.grid)

    @once
    def catchment_ids(self) -> da.Array:
        if self.model.has("points"):
            _ = self.catchments  # which warns of those that may be cut off
        return self._with_nodata(self.targets.cells, -1)

    @once
    def hand(self) -> da.Array:
        sea = sea_height(self.model.sea_level, self.filled.dtype)
        return indices.height_above_drainage(
            self.filled, self.land_sinks, self.network, sea, self.exits
        )

    @once
    def wetness(self) -> da.Array:
        grid, model = self.grid, self.model
        units = "m2" if np.ptp(grid.cell_areas()) else "cells"
        own = replace(self.edge, accumulation_units=units)
        if self._has_plain_accumulation(units):
            water = self.accumulation
        else:
            weights = self.exits.stopped(
                flow_weights(self.filled, grid, own, self.edge_sinks.cells)
            )
            if model.sea_level is not None:
                weights = cellwise(np.multiply, weights, self.land)  # what reaches the sea has left
            water = accumulate(weights, grid, own, 1.0, self.filled)
        metres = METRES_PER_UNIT[self.unit_for_ratios]
        return indices.wetness(water.cells, self.filled, self.land, grid, own, metres)

    def picture(self, outputs: Collection[str]) -> Preview:
        """With the streams and catchments that are among the outputs, or that options ask for."""
        drawn = with_gains([*outputs, "preview"], self.model)
        by_order = "streams" in drawn and not self.model.rain
        if self.model.rain:
            scenes = self._rain_scenes
        else:
            scenes = {"": self._stream_scene if by_order else self._river_scene}
        catchments = self._outlined if "catchments" in drawn else None
        names_puddles = "puddles" in drawn and not catchments
        puddles = self._sampled_ids if names_puddles or self.model.drops_puddles else None
        return Preview(scenes, by_order, catchments, puddles, self.grid, self.unit, self.model)

    @once
    def _river_scene(self) -> Scene:
        return Scene(
            self._thumbnail(self.depth, self.accumulation.cells), inland_volume(self._water)
        )

    @once
    def _stream_scene(self) -> Scene:
        orders = cellwise(np.float32, self.streams.painted(self.streams.orders))
        return Scene(self._thumbnail(self.depth, orders), inland_volume(self._water))

    @once
    def _rain_scenes(self) -> dict[str, Scene]:
        rains = self.rain_depth
        return {
            label: Scene(
                self._thumbnail(rains.cells[label], flow), rains.stats[f"stored_{label}_m3"]
            )
            for label, flow in self.rain_flow.items()
        }

    def _thumbnail(self, depth: da.Array, flow: da.Array) -> Thumbnail:
        """The sea has heights, but neither depth nor flow."""
        if self.sea:
            depth, flow = (cellwise(np.where, self.land, each, np.nan) for each in (depth, flow))
        return thumbnail(self.heights, depth, flow)

    @once
    def _sampled_ids(self) -> Array:
        return sampled_for_picture(
            "puddles", self.all_puddles.ids(self.depth, self.model.connectivity)
        )

    @once
    def _outlined(self) -> Outlined:
        return Outlined(
            sampled_for_picture("catchments", self.targets.cells), self.catchments.table
        )

    def _with_nodata(self, cells: da.Array, nodata: int) -> da.Array:
        if self.survey.valid_cells == cells.size:
            return cells
        return cellwise(np.where, cellwise(np.isnan, self.heights), nodata, cells)
