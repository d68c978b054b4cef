"""Read and check the rain, loss, runoff and curve number of each cell."""

import math
from typing import NamedTuple

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index
from geoflood.chunks.lazy import cellwise
from geoflood.chunks.raster import InputRaster
from geoflood.chunks.sweep import stored, sweep
from geoflood.errors import LimitError, warn
from geoflood.georef.heights import is_netcdf_fill

Amount = da.Array | float
# Packed rain is rounded to a little below 0.
_LEAST_MILLIMETRES, _LEAST_COEFFICIENT = -0.01, -1e-4
# Above the first, a unit is more likely wrong than right; above the second, a value is.
_MOST_IF_CONVERTED, _MOST_MILLIMETRES = 2_000, 10_000


class Survey(NamedTuple):
    """The cells of a raster, and their extremes."""

    called: str  # in messages
    raster: InputRaster
    least: float
    most: float

    def filled_with(self, value: float) -> da.Array:
        """Return its cells as float64, with the value for nodata."""
        return cellwise(_filled, self.raster.cells, value)

    def nodata_advice(self, value: float) -> str:
        """Return how to declare one of its values as nodata."""
        encoding = self.raster.encoding
        in_file = self.raster.cells.dtype.type((value - encoding.offset) / encoding.scale)
        return nodata_advice(str(in_file).removesuffix(".0"))


def nodata_advice(stored_value: str) -> str:
    """Return the end of a message about a value that may be nodata."""
    return f"if that stands for nodata, add |nodata={stored_value} to the file's name"


def of_raster(name: str, raster: InputRaster, heights: da.Array, usual: float = 0) -> Survey:
    """Read a raster into a store. Warns where it is nodata, and so counts as `usual`."""
    survey, share = _surveyed(f"{name} raster", raster, heights)
    if share:
        warn(
            f"The {name} raster is nodata over {share} of the DEM, and counts as {usual:g} there; "
            "if that is wrong, check its extent, its CRS and its nodata value."
        )
    return survey


def of_polygons(name: str, raster: InputRaster, heights: da.Array, usual: float) -> Survey:
    """Read rasterized polygons into a store. Cells in none get the `usual` value, and a warning."""
    survey, share = _surveyed(f"{name} layer", raster, heights)
    if share:
        warn(
            f"No polygon gives a {name} for {share} of the DEM, so it is {usual:g} there; for "
            "another value, put a polygon over the whole DEM first in the file."
        )
    return survey._replace(raster=raster._replace(cells=survey.filled_with(usual)))


def _surveyed(called: str, raster: InputRaster, heights: da.Array) -> tuple[Survey, str]:
    """Return a raster's survey, and the share of the DEM for which it is nodata, or ""."""
    cells = stored(f"Reading the {called}", cellwise(_without_fill, raster.cells))
    found = sweep(f"Checking the {called}", _survey, heights, cells).values()
    least, most, valid, missing = np.transpose(list(found))
    survey = Survey(called, raster._replace(cells=cells), float(least.min()), float(most.max()))
    if not missing.any():
        return survey, ""
    percent = float(100 * missing.sum() / valid.sum())
    share = f"{min(max(round(percent), 1), 99)}%" if percent < 100 else "all"
    return survey, "under " * (percent < 0.5) + share


def in_millimetres(survey: Survey, factor: float) -> da.Array:
    """Return rain or loss in mm, as float64 with 0 for nodata. `factor` is the mm in its unit."""
    _require_at_least(survey, _LEAST_MILLIMETRES / factor)
    most = survey.most * factor
    converted = f" (from its unit, {survey.raster.unit})" * (factor != 1)
    if most > (_MOST_IF_CONVERTED if factor > 1 else _MOST_MILLIMETRES):
        warn(
            f"The {survey.called} holds up to {most:,.6g} mm{converted}, which was taken as it is; "
            f"{survey.nodata_advice(survey.most)}{', or correct the unit' * (factor != 1)}."
        )
    return cellwise(_scaled, survey.raster.cells, factor)


def checked_coefficient(runoff: Survey | float) -> Amount:
    """Return the runoff as a factor on the rain, with 0 for nodata. One over 1 gets a warning."""
    most = runoff.most if isinstance(runoff, Survey) else runoff
    if isinstance(runoff, Survey):
        _require_at_least(runoff, _LEAST_COEFFICIENT)
    if most > 1 and not math.isclose(most, 1, rel_tol=1e-6):
        advice = "give a share from 0 to 1, such as 0.7 for 70%"
        if isinstance(runoff, Survey) and most > 100:
            advice = runoff.nodata_advice(most)
        warn(
            f"The runoff is {'up to ' * isinstance(runoff, Survey)}{most:g}, so {most:g} times the "
            f"rain runs off; {advice}."
        )
    return cellwise(_scaled, runoff.raster.cells, 1) if isinstance(runoff, Survey) else runoff


def _require_at_least(survey: Survey, least: float) -> None:
    if survey.least < least * (1 + 1e-6):  # as float32 rounds it
        raise LimitError(
            f"The {survey.called} holds {survey.least:g}, but under rain no value may be negative; "
            f"{survey.nodata_advice(survey.least)}."
        )


def _without_fill(cells: Array) -> Array:
    is_fill = is_netcdf_fill(cells)
    return np.where(is_fill, cells.dtype.type(np.nan), cells) if is_fill.any() else cells


def _survey(_: Index, heights: Array, cells: Array) -> tuple[float, float, int, int]:
    """Return a chunk's least and greatest value, the DEM's valid cells and those with none."""
    valid = ~np.isnan(heights)
    least = np.fmin.reduce(cells, axis=None, initial=np.inf, where=valid)
    most = np.fmax.reduce(cells, axis=None, initial=-np.inf, where=valid)
    return least, most, int(valid.sum()), int((valid & np.isnan(cells)).sum())


def _filled(cells: Array, value: float) -> Array:
    return np.where(np.isnan(cells), value, cells.astype(np.float64, copy=False))


def _scaled(cells: Array, factor: float) -> Array:
    amounts: Array = np.fmax(cells, 0, dtype=np.float64)
    return amounts if factor == 1 else amounts * factor
