"""The analysis behind `flood` and `Drainage`: a caller's DEM in, and DataArrays out."""

import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import dask.array as da
import xarray as xr

from geoflood.api.files import PathLike
from geoflood.chunks.machine import usable_cores, usable_memory
from geoflood.errors import UsageError
from geoflood.io.arrays.coordinates import dem_array
from geoflood.io.arrays.raster import ArrayRaster, RasterLike
from geoflood.job.budget import require_memory_to_breach
from geoflood.job.inputs import open_inputs
from geoflood.spec.addresses import Address, address_of
from geoflood.spec.options import Model, Settings
from geoflood.spec.outputs import RASTERS

AmountOrRaster = float | PathLike | RasterLike
RainLike = AmountOrRaster | Iterable[AmountOrRaster] | Mapping[str, AmountOrRaster]


class ArrayAnalysis:
    """The analysis of a DEM that is an array, a file or a list of tiles."""

    def __init__(self, dem: Any, model: Model, planned: Collection[str]) -> None:
        named = list(dem) if isinstance(dem, list | tuple | set) else [dem]
        given: list[Address] | ArrayRaster
        if named and all(isinstance(each, str | os.PathLike) for each in named):
            given = list(map(address_of, named))
        elif model.band is None:
            given = ArrayRaster.of(dem, "dem", reading=model)
        else:
            raise UsageError("--band picks from a file; of an array, pass that band alone.")
        self.inputs = inputs = open_inputs(
            given, model, tiles=not isinstance(dem, str | os.PathLike)
        )
        self.analysis = inputs.analyse(planned)
        read = self.analysis.ground.dem
        if model.breach:
            settings = Settings(breach=model.breach, boundary=model.boundary)
            demand, side = inputs.demand(settings), max(read.cells.chunksize)
            require_memory_to_breach(
                demand, read.grid, usable_memory() // usable_cores(), int(side)
            )
        if isinstance(given, list):
            given = ArrayRaster(read.cells, read.grid, dem_array(read), lazy=True)
        self._like = given

    def raster(self, output: str) -> xr.DataArray:
        """Return a raster output with the DEM's coordinates."""
        each = list(self.analysis.rasters(output).values())
        cells = da.stack(each) if RASTERS[output].each else each[0]
        return self._like.result(output, cells, self.inputs.model, *self.inputs.rasters.values())
