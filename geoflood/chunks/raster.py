"""An input raster in chunks, with its metadata."""

from typing import NamedTuple

import dask.array as da

from geoflood.georef.grid import Grid
from geoflood.georef.heights import Encoding


class InputRaster(NamedTuple):
    """A raster's cells, with the metadata of its file or its attributes."""

    cells: da.Array
    grid: Grid
    unit: str | None
    encoding: Encoding = Encoding()
    outside: da.Array | None = None  # true for the cells that a clip cut away
