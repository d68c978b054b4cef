"""All the results for one DEM. Each is worked out when it is first asked for, and only once."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, Generic, TypeVar

import dask.array as da
import numpy as np

from geoflood.chunks.sweep import stored
from geoflood.errors import warn
from geoflood.heights import METRES_PER_UNIT, height_unit
from geoflood.hydrology.accumulation import Accumulation, accumulate
from geoflood.hydrology.cascade import find_cascade
from geoflood.hydrology.features import Columns, Features, points
from geoflood.hydrology.fill import fill, water_depth
from geoflood.hydrology.net_rain import (
    Amount,
    checked_amounts,
    land_areas,
    net_rain,
    read_millimetres,
)
from geoflood.hydrology.pits import find_pits
from geoflood.hydrology.puddles import Puddles, find_puddles
from geoflood.hydrology.rain import Rains, Terrain, let_it_rain, rain_columns, rain_flow
from geoflood.hydrology.sinks import Sinks, find_sinks
from geoflood.hydrology.survey import Input, Survey, survey, undeclared_nodata, water_stats
from geoflood.hydrology.thumbnail import Preview, Scene, thumbnail
from geoflood.hydrology.weights import drop_total, flow_weights
from geoflood.options import Model
from geoflood.outputs import with_gains

T = TypeVar("T")
_DECLARE_IT = "declare it with `rio edit-info --nodata` if it is."


class _once(Generic[T]):
    """`cached_property` without Python 3.11's lock, which would make a batch's DEMs take turns."""

    def __init__(self, compute: Callable[["Flood"], T]) -> None:
        self._compute = compute

    def __get__(self, flood: "Flood", _: object = None) -> T:
        value = vars(flood)[self._compute.__name__] = self._compute(flood)
        return value


class Flood:
    """An output's property gives a dask array, or a result with `cells` and perhaps `stats`."""

    def __init__(self, dem: Input, model: Model, others: Mapping[str, Input] | None = None) -> None:
        self.grid, self.model = dem.grid, model
        self._dem, self._others = dem, dict(others or {})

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
            _ = self._net_rains  # which refuses a bad raster before any work
        parts = [self._water, *(getattr(getattr(self, name), "stats", {}) for name in names)]
        return {k: v if math.isfinite(v) else None for part in parts for k, v in part.items()}

    @_once
    def unit(self) -> str:
        return height_unit(self.model.z_unit, self._dem.unit, self.grid)

    @_once
    def heights(self) -> da.Array:
        return stored("Reading", self._dem.cells)

    @_once
    def runoff(self) -> Amount:
        if "runoff" not in self._others:
            return 1.0 if self.model.runoff is None else float(self.model.runoff)
        cells = stored("Reading the runoff", self._others["runoff"].cells)
        for clause in undeclared_nodata(cells, self._others["runoff"].encoding).values():
            warn(f"In the runoff, {clause} summed; {_DECLARE_IT}")
        return cells

    @_once
    def survey(self) -> Survey:
        found = survey(self.heights, self.filled, self.grid)
        odd = undeclared_nodata(self.heights, self._dem.encoding, found.lowest, found.highest)
        for value, clause in odd.items():
            warn(f"{clause} taken for ground; give --nodata {value} if it is.")
        return found

    @_once
    def _water(self) -> dict[str, float]:
        return water_stats(self.survey, self.heights, self.unit)

    @_once
    def filled(self) -> da.Array:
        return fill(self.heights, self.model)

    @_once
    def depth(self) -> da.Array:
        meta = np.empty((0, 0), self.heights.dtype)
        depth: da.Array = da.map_blocks(water_depth, self.filled, self.heights, meta=meta)
        return depth

    @_once
    def sinks(self) -> Sinks:
        return find_sinks(self.filled, self.heights, self.grid, self.model)

    @_once
    def drop_total(self) -> da.Array:
        return drop_total(self.filled, self.grid, self.model)

    @_once
    def weights(self) -> da.Array:
        sinks = self.sinks.cells if self.model.route_flats else None
        return flow_weights(self.filled, self.grid, self.model, sinks)

    @_once
    def accumulation(self) -> Accumulation:
        return accumulate(self.weights, self.grid, self.model, self.runoff, self.filled)

    @_once
    def puddles(self) -> Puddles:
        # The way across a flat depends on neither boundary nor distance, so these sinks serve.
        return find_puddles(self.filled, self.heights, self.sinks, self.grid, self.model, self.unit)

    @_once
    def _puddle_table(self) -> Columns:
        if not self.model.rain:
            return self.puddles.table
        rains, areas = self.rain_depth, self._land_areas
        giving = areas * self._runoff_factor
        return self.puddles.table | rain_columns(self._terrain, rains, areas, giving)

    @_once
    def puddles_layer(self) -> Features:
        from geoflood.hydrology.outlines import outlines

        return outlines(
            self._puddle_table, self.puddles, self.depth, self.grid, self.model.connectivity
        )

    @_once
    def spill_points_layer(self) -> Features:
        return points(self._puddle_table, "spill_x", "spill_y")

    @_once
    def _runoff_factor(self) -> Amount:
        runoff = self.runoff
        return checked_amounts("runoff", runoff) if isinstance(runoff, da.Array) else runoff

    @_once
    def _net_rains(self) -> dict[str, Amount]:
        """The millimetres that run off, by label."""
        amounts = self.model.amounts | {
            name: read_millimetres(name, raster)
            for name, raster in self._others.items()
            if name != "runoff"
        }
        rains = {label: amounts[f"rain {label}"] for label in self.model.rain}
        return {k: net_rain(v, amounts["loss"]) * self._runoff_factor for k, v in rains.items()}

    @_once
    def _land_areas(self) -> da.Array:
        return land_areas(self.depth, self.puddles, self.grid, self.model.connectivity)

    @_once
    def _litres(self) -> dict[str, da.Array]:
        return {label: self._land_areas * net for label, net in self._net_rains.items()}

    @_once
    def _terrain(self) -> Terrain:
        heights, depth, grid, model = self.heights, self.depth, self.grid, self.model
        puddles, edge = self.puddles, replace(model, boundary="edge")
        down_the_ground = find_sinks(heights, None, grid, edge).cells
        pits = find_pits(heights, depth, down_the_ground, puddles, grid, model.connectivity)
        sinks = (
            self.sinks if model.boundary == "edge" else find_sinks(self.filled, heights, grid, edge)
        )
        cascade = find_cascade(depth, sinks.cells, puddles, pits, grid)
        metres = METRES_PER_UNIT[self.unit]
        return Terrain(heights, self.filled, puddles, cascade, grid, model.connectivity, metres)

    @_once
    def rain_depth(self) -> Rains:
        litres = self._litres
        return let_it_rain(self._terrain, litres)

    @_once
    def rain_flow(self) -> dict[str, da.Array]:
        rains = self.rain_depth.each
        return {k: rain_flow(self._terrain, self._litres[k], rain) for k, rain in rains.items()}

    @_once
    def preview(self) -> Preview:
        scenes = {}
        for label in self.model.rain or ():
            small = thumbnail(self.heights, self.rain_depth.cells[label], self.rain_flow[label])
            scenes[label] = Scene(small, self.rain_depth.stats[f"stored_{label}_m3"])
        if not scenes:
            small = thumbnail(self.heights, self.depth, self.accumulation.cells)
            scenes[""] = Scene(small, self._water["volume_m3"])
        return Preview(scenes, self.grid, self.unit, self.model)
