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
    nodata_advice,
    read_millimetres,
    surveyed,
)
from geoflood.hydrology.undeclared_nodata import undeclared_nodata
from geoflood.spec.options import Model


@dataclass
class Runoff:
    """The amounts of rain, loss and runoff, each a number or a raster."""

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
        names, heights = (name for name in self.rasters if name != "runoff"), self.ground.heights
        read = {name: read_millimetres(name, self._raster(name), heights) for name in names}
        amounts = self.model.amounts | read
        return {
            label: np.maximum(amounts[f"rain {label}"] - amounts["loss"], 0) * self.coefficient
            for label in self.model.rain
        }

    @cached
    def _runoff(self) -> Survey | float:
        if "runoff" in self.rasters:
            return surveyed("runoff", self._raster("runoff"), self.ground.heights)
        return 1.0 if self.model.runoff is None else float(self.model.runoff)

    def _raster(self, name: str) -> InputRaster:
        """Return an input raster that is not read in the DEM's gaps."""
        raster = self.rasters[name]
        return raster._replace(cells=with_gaps_of(Layout.of(self.ground.heights), raster.cells))
