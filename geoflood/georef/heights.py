"""Decode stored values to heights: data type, nodata and unit."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from geoflood.array_types import Array
from geoflood.errors import GeofloodError, warn
from geoflood.georef.grid import Grid

METRES_PER_UNIT = {
    "m": 1.0,
    "dm": 0.1,
    "cm": 0.01,
    "mm": 0.001,
    "km": 1000.0,
    "ft": 0.3048,
    "us-ft": 1200 / 3937,
    "fathom": 1.8288,
}
_UNIT_SPELLINGS = {
    "m": r"m|met(re|er)s?(a.*)?|masl",
    "dm": r"dm|decimet(re|er)s?",
    "km": r"km|kilomet(re|er)s?",
    "fathom": r"fath(om)?s?",
    "cm": r"cm|centimet(re|er)s?",
    "mm": r"mm|millimet(re|er)s?",
    "ft": r"ft|(international)?f(oo|ee)t",
    "us-ft": r"us(survey)?(ft|foot|feet)|(ft|foot|feet)us",
}
_MULTIPLE = re.compile(r"\s*(\d*\.?\d+(?:e[+-]?\d+)?)?(.*)", re.DOTALL)
FLOAT32_MAX = float(np.finfo(np.float32).max)
# Headers often give float32's extremes to a few digits, such as -3.40282e38 or -3.4e38.
NEARLY_FLOAT32_MAX = 3.39e38
ANY_VALUE = (-math.inf, math.inf)


def height_type(stored: DTypeLike) -> np.dtype[Any]:
    """Return float32 if it holds every stored value exactly, else float64."""
    stored = np.dtype(stored)
    if stored.kind not in "biuf":
        raise GeofloodError(f"Heights must be real numbers, not {stored.name}.")
    return np.dtype(np.float32 if stored.itemsize <= (4 if stored.kind == "f" else 2) else float)


@dataclass(frozen=True)
class Encoding:
    """The nodata values, scale and offset of stored heights."""

    nodata: tuple[float, ...] = ()
    scale: float = 1.0
    offset: float = 0.0
    valid: tuple[float, float] = ANY_VALUE  # stored values outside it are nodata

    def decode(self, stored: Array, masked: Array | None = None) -> Array:
        """Return heights with NaN for nodata. It copies only if something changes."""
        if np.ma.isMaskedArray(stored):
            stored, masked = np.ma.getdata(stored), np.ma.getmaskarray(stored)
        dtype = height_type(stored.dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = stored
            if (self.scale, self.offset) != (1, 0):
                scaled = stored.astype(np.float64) * self.scale + self.offset
            heights = scaled.astype(dtype, copy=False)
            missing = np.isinf(heights)
            for value in self.nodata:
                missing |= _equals_nodata(stored, value)
            if self.valid != ANY_VALUE:
                missing |= (stored < self.valid[0]) | (stored > self.valid[1])
        if masked is not None:
            missing |= masked
        return np.where(missing, dtype.type(np.nan), heights) if missing.any() else heights


def _equals_nodata(stored: Array, value: float) -> Array:
    extreme = NEARLY_FLOAT32_MAX <= abs(value) <= FLOAT32_MAX * 1.001
    if extreme and stored.dtype.kind == "f":
        toward = stored if value > 0 else -stored
        return (toward >= NEARLY_FLOAT32_MAX) & (toward <= FLOAT32_MAX * 1.001)
    # A Python number is compared in the array's own float type, as the file's writer rounded it.
    equal: Array = stored == value
    return equal


def is_netcdf_fill(values: Array) -> Array:
    """Return True for netCDF's default fill value, 9.969e36, which files often leave undeclared."""
    is_fill: Array = (values > 9.96e36) & (values < 9.98e36)
    return is_fill


def sea_height(sea_level: float | None, dtype: np.dtype[Any]) -> float:
    """Return the sea level rounded to the heights' type, or NaN for none."""
    if sea_level is None:
        return math.nan
    if abs(sea_level) > float(np.finfo(dtype).max):
        raise GeofloodError(f"The sea level {sea_level:g} does not fit {dtype.name} heights.")
    return float(dtype.type(sea_level))


def declared_unit(band_unit: str | None, grid: Grid) -> str | None:
    """Return the band's height unit, or else the vertical CRS's, as it is spelt there."""
    axes = grid.projection.axis_info if grid.projection else []
    vertical = (axis.unit_name for axis in axes if axis.direction in ("up", "down"))
    return band_unit or next(vertical, None)


def metres_in(spelling: str) -> float | None:
    """Return the metres in a unit of length, such as "ft" or "100 km", or None."""
    factor, name = _MULTIPLE.findall(spelling.lower())[0]
    name = re.sub(r"[\W_]", "", name)
    unit = next((u for u, forms in _UNIT_SPELLINGS.items() if re.fullmatch(forms, name)), None)
    return float(factor or 1) * METRES_PER_UNIT[unit] if unit else None


def known_unit(spelling: str) -> str | None:
    """Return the key of METRES_PER_UNIT for a unit's spelling, or None."""
    metres = metres_in(spelling) or 0
    same = (u for u, size in METRES_PER_UNIT.items() if math.isclose(size, metres, rel_tol=1e-7))
    return next(same, None)


def height_unit(z_unit: str | None, band_unit: str | None, grid: Grid) -> str:
    """Return the height unit as a key of METRES_PER_UNIT. Warns where metres are a guess."""
    declared = z_unit or declared_unit(band_unit, grid)
    advice = "so heights are taken for metres; give --z-unit if they are not."
    if declared:
        if unit := known_unit(declared):
            return unit
        if metres := metres_in(declared):
            advice = f"so heights are taken for metres; give --z-scale {metres:g} and --z-unit m."
        warn(f"The height unit {declared!r} is unknown, {advice}")
    elif grid.projection is None:
        warn(f"There is no CRS and no height unit, {advice}")
    elif not grid.projection.is_geographic and grid.unit != 1:
        map_unit = grid.projection.axis_info[0].unit_name
        warn(f"The CRS is in {map_unit} but no height unit is declared, {advice}")
    return "m"
