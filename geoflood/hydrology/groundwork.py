"""The steps that the outputs share. Each is worked out when it is first asked for, and once."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import dask.array as da
import numpy as np

from geoflood.chunks.layout import Layout
from geoflood.chunks.lazy import cellwise, with_gaps_of
from geoflood.chunks.sweep import stored
from geoflood.errors import warn
from geoflood.heights import METRES_PER_UNIT, height_unit
from geoflood.hydrology import catchments
from geoflood.hydrology.cascade import Cascade, find_cascade
from geoflood.hydrology.exits import Exits
from geoflood.hydrology.features import Batches, joined
from geoflood.hydrology.fill import fill, water_depth
from geoflood.hydrology.ground.corrections import Corrected, correct
from geoflood.hydrology.net_rain import Amount, checked_amounts, net_rain, read_millimetres
from geoflood.hydrology.pits import find_pits
from geoflood.hydrology.puddles import Puddles, find_puddles
from geoflood.hydrology.rain import Terrain
from geoflood.hydrology.sea import (
    Sea,
    ending_at_the_coast,
    find_sea,
    on_land,
    with_the_shore_as_outlets,
)
from geoflood.hydrology.sentinels import undeclared_nodata, warn_of_a_sea_at_zero
from geoflood.hydrology.sinks import Sinks, find_sinks
from geoflood.hydrology.streams import Network, find_network
from geoflood.hydrology.survey import Input, Survey, survey
from geoflood.options import SNAP, STREAM_AREA, Model

if TYPE_CHECKING:
    from geoflood.hydrology.gauges import Gauges

T = TypeVar("T")
_DECLARE_IT = "declare it with `rio edit-info --nodata` if it is."


class once(Generic[T]):
    """`cached_property` without Python 3.11's lock, which would make a batch's DEMs take turns."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, owner: object, _: object = None) -> T:
        value = vars(owner)[self._compute.__name__] = self._compute(owner)
        return value


class Groundwork:
    def __init__(
        self,
        dem: Input,
        model: Model,
        rasters: Mapping[str, Input] | None = None,
        shapes: Mapping[str, Batches] | None = None,
    ) -> None:
        self.grid, self.model = dem.grid, model
        self._dem, self._rasters, self._shapes = dem, rasters or {}, shapes or {}
        # Now, as they are needed last, and a fault in them should not wait for all the work.
        self._points = joined(self._shapes["outlets"]()) if model.has("points") else None

    @once
    def unit(self) -> str:
        return height_unit(self.model.z_unit, self._dem.unit, self.grid)

    @once
    def unit_for_ratios(self) -> str:
        """Where neither cells nor heights have a unit, only what reports metres needs a warning."""
        return self.unit if self.grid.projection or self.model.z_unit or self._dem.unit else "m"

    @once
    def corrected(self) -> Corrected:
        metres = METRES_PER_UNIT[self.unit_for_ratios] if self.model.walls else 1
        return correct(self._dem, self._shapes, self.model, metres)

    @property
    def heights(self) -> da.Array:
        return self.corrected.heights

    @property
    def exits(self) -> Exits:
        return self.corrected.exits

    @once
    def survey(self) -> Survey:
        found = survey(self.heights, self.filled, self.grid)
        odd = undeclared_nodata(self.heights, self._dem.encoding, found.lowest, found.highest)
        for value, clause in odd.items():
            warn(f"{clause} taken for ground; give --nodata {value} if it is.")
        if self.grid.crs and (self.model.sea_level or 0) <= 0:
            warn_of_a_sea_at_zero(self.heights, found, self._dem.encoding)
        return found

    @once
    def filled(self) -> da.Array:
        return fill(self.heights, self.model, self.exits)

    @once
    def depth(self) -> da.Array:
        return cellwise(water_depth, self.filled, self.heights)

    @once
    def sinks(self) -> Sinks:
        return find_sinks(self.filled, self.heights, self.grid, self.model, self.exits)

    @once
    def all_puddles(self) -> Puddles:
        # The way across a flat depends on neither boundary nor distance, so any sinks serve.
        sinks = vars(self).get("edge_sinks") or self.sinks
        if self.model.drains and self.model.sea_level is not None:
            sinks = with_the_shore_as_outlets(
                self.edge_sinks, self.depth, self.grid, self.model.connectivity
            )
        unit = self.unit_for_ratios
        return find_puddles(self.filled, self.heights, sinks, self.grid, self.model, unit)

    @once
    def edge(self) -> Model:
        """Rain and streams never wrap."""
        return replace(self.model, boundary="edge")

    @once
    def edge_sinks(self) -> Sinks:
        if self.model.boundary == "edge":
            return self.sinks
        return find_sinks(self.filled, self.heights, self.grid, self.edge, self.exits)

    @once
    def sea(self) -> Sea | None:
        if self.model.sea_level is None:
            return None
        return find_sea(self.depth, self.grid, self.model.connectivity)

    @once
    def land(self) -> da.Array:
        return self.sea.land if self.sea else cellwise(np.isfinite, self.heights)

    @once
    def land_areas(self) -> da.Array:
        return on_land(self.land, self.grid.cell_areas())

    @once
    def land_sinks(self) -> da.Array:
        sinks = self.edge_sinks.cells
        return (
            sinks
            if self.model.sea_level is None
            else ending_at_the_coast(sinks, self.land, self.grid)
        )

    def _beside(self, name: str) -> Input:
        """A further raster, which is not read in the DEM's gaps."""
        raster = self._rasters[name]
        return raster._replace(cells=with_gaps_of(Layout.of(self.heights), raster.cells))

    @once
    def runoff(self) -> Amount:
        if "runoff" not in self._rasters:
            return 1.0 if self.model.runoff is None else float(self.model.runoff)
        cells = stored("Reading the runoff", self._beside("runoff").cells)
        for clause in undeclared_nodata(cells, self._rasters["runoff"].encoding).values():
            warn(f"In the runoff, {clause} summed; {_DECLARE_IT}")
        return cells

    @once
    def runoff_factor(self) -> Amount:
        runoff = self.runoff
        return checked_amounts("runoff", runoff) if isinstance(runoff, da.Array) else runoff

    @once
    def net_rains(self) -> dict[str, Amount]:
        """The millimetres that run off, by label."""
        amounts = self.model.amounts | {
            name: read_millimetres(name, self._beside(name))
            for name in self._rasters
            if name != "runoff"
        }
        rains = {label: amounts[f"rain {label}"] for label in self.model.rain}
        return {k: net_rain(v, amounts["loss"]) * self.runoff_factor for k, v in rains.items()}

    @once
    def litres(self) -> dict[str, da.Array]:
        return {k: cellwise(np.multiply, self.land_areas, net) for k, net in self.net_rains.items()}

    @once
    def cascade(self) -> Cascade:
        heights, depth, grid, sinks = self.heights, self.depth, self.grid, self.edge_sinks.cells
        puddles, connectivity, rains = (
            self.all_puddles,
            self.model.connectivity,
            len(self.model.rain or ()),
        )
        down_the_ground = find_sinks(heights, None, grid, self.edge, self.exits).cells
        pits = find_pits(heights, depth, down_the_ground, puddles, grid, connectivity, rains)
        return find_cascade(depth, sinks, puddles, pits, grid)

    @once
    def terrain(self) -> Terrain:
        cascade, connectivity = self.cascade, self.model.connectivity
        surfaces, metres = (self.heights, self.filled), METRES_PER_UNIT[self.unit]
        return Terrain(*surfaces, self.all_puddles, cascade, self.grid, connectivity, metres)

    @once
    def network(self) -> Network:
        least = self.model.stream_area or STREAM_AREA
        return find_network(self.land_sinks, self.land, self.filled, least, self.grid)

    @once
    def gauges(self) -> "Gauges":
        from geoflood.hydrology.gauges import snap_points

        assert self._points is not None

        return snap_points(self._points, self.network, self.land, self.model.snap or SNAP)

    @once
    def targets(self) -> catchments.Targets:
        match self.model.outlets:
            case None | "mouths":
                return catchments.of_mouths(self.network)
            case "reaches":
                return catchments.of_reaches(self.network, self.land_sinks)
            case "puddles":
                cascade = self.cascade
                return catchments.of_puddles(self.all_puddles, cascade)
        return catchments.of_gauges(self.gauges, self.land_sinks, self.grid)
