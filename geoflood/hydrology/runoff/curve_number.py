"""Runoff by the SCS curve number (USDA, Technical Release 55)."""

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.lazy import cellwise
from geoflood.errors import GeofloodError
from geoflood.hydrology.runoff.amounts import Amount, Survey

IMPERVIOUS = 100


def checked_curve_numbers(survey: Survey) -> da.Array:
    """Return a raster of curve numbers, with IMPERVIOUS for nodata. A wrong one is an error."""
    if survey.least <= 0 or survey.most > IMPERVIOUS:
        wrong = survey.least if survey.least <= 0 else survey.most
        raise GeofloodError(
            f"The {survey.called} holds {wrong:g}, but a curve number is above 0 and up to 100; "
            f"{survey.nodata_advice(wrong)}."
        )
    return survey.filled_with(IMPERVIOUS)


def direct_runoff(rain: Amount, curve_number: Amount) -> Amount:
    """Return the millimetres that run off, of a rain in millimetres."""
    if isinstance(rain, da.Array) or isinstance(curve_number, da.Array):
        return cellwise(_runoff, rain, curve_number)
    return float(_runoff(rain, curve_number))


def _runoff(rain: Array | float, curve_number: Array | float) -> Array:
    retention = 25400 / np.asarray(curve_number, np.float64) - 254
    excess = np.maximum(rain - 0.2 * retention, 0)
    runoff: Array = excess * (excess / np.where(excess > 0, excess + retention, 1))
    return runoff
