"""All the results for one DEM. Each is worked out when it is first asked for, and only once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import dask.array as da
import numpy as np

from geoflood.chunks.halo import map_with_halo
from geoflood.chunks.sweep import stored
from geoflood.grid import Grid
from geoflood.hydrology.accumulation import Accumulation, accumulate, beside_nodata
from geoflood.hydrology.fill import fill, water_depth
from geoflood.hydrology.puddles import Puddles, find_puddles
from geoflood.hydrology.sinks import Sinks, find_sinks
from geoflood.hydrology.weights import drop_total, flow_weights
from geoflood.options import Model

T = TypeVar("T")


class _once(Generic[T]):
    """`cached_property` without Python 3.11's lock, which would make a batch's DEMs take turns."""

    def __init__(self, compute: Callable[["Flood"], T]) -> None:
        self._compute = compute

    def __get__(self, flood: "Flood", _: object = None) -> T:
        value = vars(flood)[self._compute.__name__] = self._compute(flood)
        return value


@dataclass
class Flood:
    heights: da.Array
    grid: Grid
    model: Model
    runoff: da.Array | None = None

    def __post_init__(self) -> None:
        self.heights = stored("Reading", self.heights)

    def raster(self, output: str) -> da.Array:
        """The raster of one of RASTER_OUTPUTS."""
        if output == "sinks":
            return self.sinks.codes
        if output == "accumulation":
            return self.accumulation.values
        raster: da.Array = getattr(self, output)
        return raster

    @_once
    def filled(self) -> da.Array:
        return fill(self.heights, self.model.routing)

    @_once
    def depth(self) -> da.Array:
        meta = np.empty((0, 0), self.heights.dtype)
        depth: da.Array = da.map_blocks(water_depth, self.filled, self.heights, meta=meta)
        return depth

    @_once
    def sinks(self) -> Sinks:
        return find_sinks(self.filled, self.heights, self.grid, self.model.routing)

    @_once
    def drop_total(self) -> da.Array:
        return drop_total(self.filled, self.grid, self.model.routing, self.model.exponent)

    @_once
    def weights(self) -> da.Array:
        sinks = self.sinks.codes if self.model.route_flats else None
        return flow_weights(self.filled, self.grid, self.model.routing, self.model.exponent, sinks)

    @_once
    def accumulation(self) -> Accumulation:
        drains = map_with_halo(
            "beside-nodata",
            partial(beside_nodata, self.grid.offsets(self.model.routing.connectivity)),
            self.filled,
            beyond=np.nan,
            chunks=self.filled.chunks,
            meta=np.empty((0, 0), np.bool_),
        )
        return accumulate(
            self.weights,
            self.grid,
            runoff=self.runoff,
            units=self.model.accumulation_units,
            boundary=self.model.routing.boundary,
            drains=drains,
        )

    def puddles(self, unit: str) -> Puddles:
        # The way across a flat depends on neither boundary nor distance, so these sinks serve.
        return find_puddles(self.filled, self.heights, self.sinks, self.grid, self.model, unit)
