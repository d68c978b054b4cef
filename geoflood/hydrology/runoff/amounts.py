"""Read and check the rasters of rain, loss and runoff."""

import re

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index
from geoflood.chunks.lazy import cellwise
from geoflood.chunks.raster import InputRaster
from geoflood.chunks.sweep import stored, sweep
from geoflood.errors import GeofloodError, warn
from geoflood.georef.heights import known_unit

Amount = da.Array | float
_KILOGRAMS_A_SQUARE_METRE = re.compile(r"(kg|l)[ .]?(/ ?m\^?[2²]|m(\^|\*\*)?-2)", re.IGNORECASE)


def read_millimetres(name: str, raster: InputRaster) -> da.Array:
    """Return the checked cells of a raster of rain or loss. Another unit gets a warning."""
    unit = (raster.unit or "mm").strip()
    if known_unit(unit) != "mm" and not _KILOGRAMS_A_SQUARE_METRE.fullmatch(unit):
        warn(f"The {name} raster's unit is {unit!r}, but its values are taken for millimetres.")
    return checked_amounts(name, stored(f"Reading the {name}", raster.cells))


def checked_amounts(name: str, cells: da.Array) -> da.Array:
    """Return the cells as float64 with 0 for nodata, or raise an error if any is negative."""
    least = min(sweep(f"Checking the {name}", _least, cells).values())
    if least < 0:
        raise GeofloodError(
            f"The {name} raster holds {least:g}, but under rain no value may be negative; if that "
            "stands for nodata, declare it with `rio edit-info --nodata`."
        )
    return cellwise(_zero_for_nodata, cells)


def _least(_: Index, cells: Array) -> float:
    return float(np.fmin.reduce(cells, axis=None, initial=0))


def _zero_for_nodata(cells: Array) -> Array:
    amounts: Array = np.fmax(cells, 0, dtype=np.float64)
    return amounts
