"""Read and check the rasters of rain, loss and runoff."""

import math
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index
from geoflood.chunks.lazy import cellwise
from geoflood.chunks.raster import InputRaster
from geoflood.chunks.sweep import stored, sweep
from geoflood.errors import GeofloodError, warn
from geoflood.georef.heights import is_netcdf_fill
from geoflood.hydrology.runoff.rain_units import millimetres_per_unit

Amount = da.Array | float
# Packed rain is rounded to a little below 0.
_LEAST_MILLIMETRES, _LEAST_COEFFICIENT = -0.01, -1e-4
# Above the first, a unit is more likely wrong than right; above the second, a value is.
_MOST_IF_CONVERTED, _MOST_MILLIMETRES = 2_000, 10_000


class Survey(NamedTuple):
    """The cells of a raster, and their extremes."""

    raster: InputRaster
    least: float
    most: float

    def nodata_advice(self, value: float) -> str:
        """Return how to declare one of its values as nodata."""
        encoding = self.raster.encoding
        in_file = self.raster.cells.dtype.type((value - encoding.offset) / encoding.scale)
        return nodata_advice(str(in_file).removesuffix(".0"))


def nodata_advice(stored_value: str) -> str:
    """Return the end of a message about a value that may be nodata."""
    return f"if that stands for nodata, add |nodata={stored_value} to the file's name"


def surveyed(name: str, raster: InputRaster, heights: da.Array) -> Survey:
    """Read a raster into a store. Warns where it is nodata and the DEM is not."""
    cells = stored(f"Reading the {name}", cellwise(_without_fill, raster.cells))
    found = sweep(f"Checking the {name}", _survey, heights, cells).values()
    least, most, valid, missing = np.reshape([*found, (0, 0, 0, 0)], (-1, 4)).T
    if missing.any():
        percent = float(100 * missing.sum() / valid.sum())
        share = f"{min(max(round(percent), 1), 99)}%" if percent < 100 else "all"
        warn(
            f"The {name} raster is nodata over {'under ' * (percent < 0.5)}{share} of the DEM, and "
            "counts as 0 there; if that is wrong, check its extent, its CRS and its nodata value."
        )
    return Survey(raster._replace(cells=cells), float(least.min()), float(most.max()))


def read_millimetres(name: str, raster: InputRaster, heights: da.Array) -> da.Array:
    """Return a raster of rain or loss in mm, as float64 with 0 for nodata."""
    factor = millimetres_per_unit(name, raster.unit)
    survey = surveyed(name, raster, heights)
    _require_at_least(name, survey, _LEAST_MILLIMETRES / factor)
    most = survey.most * factor
    converted = f" (from its unit, {raster.unit})" * (factor != 1)
    if most > (_MOST_IF_CONVERTED if factor > 1 else _MOST_MILLIMETRES):
        warn(
            f"The {name} raster holds up to {most:,.6g} mm{converted}, which was taken as it is; "
            f"{survey.nodata_advice(survey.most)}{', or correct the unit' * (factor != 1)}."
        )
    return cellwise(_scaled, survey.raster.cells, factor)


def checked_coefficient(runoff: Survey | float) -> Amount:
    """Return the runoff as a factor on the rain, with 0 for nodata. One over 1 gets a warning."""
    most = runoff.most if isinstance(runoff, Survey) else runoff
    if isinstance(runoff, Survey):
        _require_at_least("runoff", runoff, _LEAST_COEFFICIENT)
    if most > 1 and not math.isclose(most, 1, rel_tol=1e-6):
        advice = "give a share from 0 to 1, such as 0.7 for 70%"
        if isinstance(runoff, Survey) and most > 100:
            advice = runoff.nodata_advice(most)
        warn(
            f"The runoff is {'up to ' * isinstance(runoff, Survey)}{most:g}, so {most:g} times the "
            f"rain runs off; {advice}."
        )
    return cellwise(_scaled, runoff.raster.cells, 1) if isinstance(runoff, Survey) else runoff


def _require_at_least(name: str, survey: Survey, least: float) -> None:
    if survey.least < least * (1 + 1e-6):  # as float32 rounds it
        raise GeofloodError(
            f"The {name} raster holds {survey.least:g}, but under rain no value may be negative; "
            f"{survey.nodata_advice(survey.least)}."
        )


def _without_fill(cells: Array) -> Array:
    is_fill = is_netcdf_fill(cells)
    return np.where(is_fill, cells.dtype.type(np.nan), cells) if is_fill.any() else cells


def _survey(_: Index, heights: Array, cells: Array) -> tuple[float, float, int, int]:
    """Return a chunk's least and greatest value, the DEM's valid cells and those with none."""
    valid = ~np.isnan(heights)
    least, most = (
        pick.reduce(cells, axis=None, initial=0, where=valid) for pick in (np.fmin, np.fmax)
    )
    return least, most, int(valid.sum()), int((valid & np.isnan(cells)).sum())


def _scaled(cells: Array, factor: float) -> Array:
    amounts: Array = np.fmax(cells, 0, dtype=np.float64)
    return amounts if factor == 1 else amounts * factor
