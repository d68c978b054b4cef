"""The runoff of each cell of one DEM."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from geoflood.chunks.layout import Layout
from geoflood.chunks.lazy import with_gaps_of
from geoflood.chunks.raster import InputRaster
from geoflood.errors import warn
from geoflood.hydrology.caching import cached
from geoflood.hydrology.conditioning.results import Ground
from geoflood.hydrology.runoff.amounts import (
    Amount,
    Survey,
    checked_coefficient,
    in_millimetres,
    nodata_advice,
    of_polygons,
    of_raster,
)
from geoflood.hydrology.runoff.curve_number import IMPERVIOUS, checked_curve_numbers, direct_runoff
from geoflood.hydrology.runoff.rain_units import millimetres_per_unit
from geoflood.hydrology.undeclared_nodata import undeclared_nodata
from geoflood.spec.options import Model

_OUTSIDE_POLYGONS = {"loss": 0, "runoff": 1, "curve number": IMPERVIOUS}


@dataclass
class Runoff:
    """The amounts of rain, loss and runoff, each a number, a raster or polygons."""

    model: Model
    ground: Ground
    rasters: Mapping[str, InputRaster]

    @cached
    def accumulated(self) -> Amount:
        """What each cell adds to the flow accumulation."""
        if not isinstance(runoff := self._runoff, Survey):
            return runoff
        cells, encoding = runoff.raster.cells, runoff.raster.encoding
        for value, clause in undeclared_nodata(cells, encoding).items():
            warn(f"In the runoff, {clause} summed; {nodata_advice(value)}.")
        return cells

    @cached
    def coefficient(self) -> Amount:
        """The same as a factor on the rain, which may not be negative."""
        return checked_coefficient(self._runoff)

    @cached
    def net_rains(self) -> dict[str, Amount]:
        """The millimetres of each rain that run off, by label."""
        rains = {label: self._millimetres(f"rain {label}") for label in self.model.rain}
        if self.model.has("curve_number"):
            given = self._amount("curve number")
            numbers = checked_curve_numbers(given) if isinstance(given, Survey) else given
            return {k: direct_runoff(rain, numbers) * self.coefficient for k, rain in rains.items()}
        loss = self._millimetres("loss")
        return {k: np.maximum(rain - loss, 0) * self.coefficient for k, rain in rains.items()}

    @cached
    def _runoff(self) -> Survey | float:
        return self._amount("runoff") if self.model.has("runoff") else 1.0

    def _millimetres(self, name: str) -> Amount:
        factor = millimetres_per_unit(name, self.rasters[name].unit) if name in self.rasters else 1
        given = self._amount(name)
        return in_millimetres(given, factor) if isinstance(given, Survey) else given

    def _amount(self, name: str) -> Survey | float:
        """Return one of the Model's amounts. A raster is not read in the DEM's gaps."""
        heights, grid = self.ground.heights, self.ground.grid
        if name in self.rasters:
            cells = with_gaps_of(Layout.of(heights), self.rasters[name].cells)
            raster = self.rasters[name]._replace(cells=cells)
            return of_raster(name, raster, heights, IMPERVIOUS * (name == "curve number"))
        if name in self.ground.features:
            from geoflood.hydrology.runoff.land_cover import rasterized

            raster = InputRaster(
                rasterized(self.ground.features[name](), heights, grid), grid, None
            )
            return of_polygons(name, raster, heights, _OUTSIDE_POLYGONS[name])
        return float(self.model.amounts[name])
