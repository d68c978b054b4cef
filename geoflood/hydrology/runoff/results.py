"""The runoff of each cell of one DEM."""

from collections.abc import Mapping
from dataclasses import dataclass

import dask.array as da
import numpy as np

from geoflood.chunks.layout import Layout
from geoflood.chunks.lazy import with_gaps_of
from geoflood.chunks.raster import InputRaster
from geoflood.chunks.sweep import stored
from geoflood.errors import warn
from geoflood.hydrology.caching import cached
from geoflood.hydrology.conditioning.results import Ground
from geoflood.hydrology.runoff.amounts import Amount, checked_amounts, read_millimetres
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
        if "runoff" not in self.rasters:
            return 1.0 if self.model.runoff is None else float(self.model.runoff)
        cells = stored("Reading the runoff", self._raster("runoff").cells)
        advice = "declare it with `rio edit-info --nodata` if it is"
        for clause in undeclared_nodata(cells, self.rasters["runoff"].encoding).values():
            warn(f"In the runoff, {clause} summed; {advice}.")
        return cells

    @cached
    def coefficient(self) -> Amount:
        """The same as a factor on the rain, which may not be negative."""
        runoff = self.accumulated
        return checked_amounts("runoff", runoff) if isinstance(runoff, da.Array) else runoff

    @cached
    def net_rains(self) -> dict[str, Amount]:
        """The millimetres of each rain that run off, by label."""
        names = (name for name in self.rasters if name != "runoff")
        amounts = self.model.amounts | {n: read_millimetres(n, self._raster(n)) for n in names}
        return {
            label: np.maximum(amounts[f"rain {label}"] - amounts["loss"], 0) * self.coefficient
            for label in self.model.rain
        }

    def _raster(self, name: str) -> InputRaster:
        """Return an input raster that is not read in the DEM's gaps."""
        raster = self.rasters[name]
        return raster._replace(cells=with_gaps_of(Layout.of(self.ground.heights), raster.cells))
