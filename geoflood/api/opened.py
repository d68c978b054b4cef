"""A caller's DEM and further rasters, files or arrays, ready to be flooded."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import dask.array as da
import xarray as xr

from geoflood.addresses import Address, address_of
from geoflood.api.files import PathLike, as_heights
from geoflood.api.raster import Raster, RasterLike
from geoflood.chunks.budget import Demand, require_room_to_breach
from geoflood.chunks.layout import DEFAULT_SIDE, Layout
from geoflood.chunks.machine import usable_cores, usable_memory
from geoflood.errors import UsageError
from geoflood.hydrology.flood import Flood
from geoflood.io.mosaic import Mosaic
from geoflood.io.tiling import open_beside, open_surface
from geoflood.job.one import read_shapes
from geoflood.options import Model, Settings
from geoflood.outputs import RASTERS

AmountOrRaster = float | PathLike | RasterLike
Rains = AmountOrRaster | Iterable[AmountOrRaster] | Mapping[str, AmountOrRaster]
Places = Any
"""A vector file, "X,Y", a GeoDataFrame, a GeoSeries, shapely geometries, or a list of these."""


class Opened:
    """Reads the headers only."""

    def __init__(self, dem: Any, model: Model) -> None:
        self.files: dict[str, Mosaic] = {}  # the rasters that came as files, the DEM as "dem"
        if paths := _paths(dem):
            are_tiles = not isinstance(dem, str | os.PathLike)
            surface = self.files["dem"] = open_surface(paths, model, tiles=are_tiles)
            self.dem = _of_files(surface, Layout.square(surface.grid.shape, DEFAULT_SIDE))
        elif model.band is None:
            self.dem = Raster.of(dem, "dem", reading=model)
        else:
            raise UsageError("`band` picks from a file; of an array, pass that band alone.")
        self.others: dict[str, Raster] = {}
        for name, given in model.rasters.items():
            if isinstance(given, Address):
                self.files[name] = open_beside(name, given, self.dem.grid, model)
                self.others[name] = _of_files(self.files[name], Layout.of(self.dem.cells))
            else:
                self.others[name] = self.dem.beside(given, name, model)

        inputs = {
            name: raster.as_input() for name, raster in ({"dem": self.dem} | self.others).items()
        }
        for name, file in self.files.items():
            inputs[name] = inputs[name]._replace(encoding=file.sources[0].encoding)
        if model.breach:
            grid, cells = self.dem.grid, self.dem.cells
            demand = Demand(grid.shape, cells.itemsize, Settings(breach=model.breach), 0)
            require_room_to_breach(
                demand, grid, usable_memory() // usable_cores(), int(max(cells.chunksize))
            )
        self.flood = Flood(inputs.pop("dem"), model, inputs, read_shapes(model, self.dem.grid))

    def raster(self, output: str) -> xr.DataArray:
        flood = self.flood
        labels = RASTERS[output].keys(flood.model).values()
        each = [flood.raster(output, label) for label in labels]
        cells = da.stack(each) if RASTERS[output].each else each[0]
        return self.dem.result(output, cells, flood.model, *self.others.values())


def _of_files(surface: Mosaic, layout: Layout) -> Raster:
    read = surface.as_input(layout)
    return Raster(read.cells, read.grid, as_heights(read), lazy=True, outside=read.outside)


def _paths(dem: Any) -> list[Address]:
    """The files that it names, or none if it is an array."""
    named: Iterable[Any] = dem if isinstance(dem, list | tuple | set) else [dem]
    return (
        list(map(address_of, named)) if all(isinstance(n, str | os.PathLike) for n in named) else []
    )
