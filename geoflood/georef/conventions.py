"""Interpret the CF attributes of a variable, from a file or an array: its CRS and its nodata."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyproj
from numpy.typing import DTypeLike
from rasterio.crs import CRS

from geoflood.errors import warn
from geoflood.georef.axes import Axis
from geoflood.georef.heights import metres_in

RANGE_ATTRIBUTES = ("valid_range", "valid_min", "valid_max")
_HALF_THE_EQUATOR = 2e7  # metres


def crs_of(mapping: Mapping[str, Any], found: CRS | None, x: Axis, y: Axis) -> CRS | None:
    """Return the CRS of a grid mapping. `found` is the one that GDAL or rioxarray made of it."""
    if not mapping:
        return found
    has_wkt = bool({"crs_wkt", "spatial_ref"} & mapping.keys())
    origin = {} if has_wkt else _false_origin(mapping, x, y)
    if (found and not origin) or not (has_wkt or "grid_mapping_name" in mapping):
        return found
    try:
        return CRS.from_wkt(pyproj.CRS.from_cf({**mapping, **origin}).to_wkt())
    except (pyproj.exceptions.CRSError, KeyError, TypeError, ValueError):
        name = mapping.get("grid_mapping_name", "in WKT")
        warn(f"The grid mapping {name} is unknown or incomplete, and was not used; give --crs.")
        return None


def _false_origin(mapping: Mapping[str, Any], x: Axis, y: Axis) -> dict[str, float]:
    """Return the false easting and northing in metres, if they are stored in another unit.

    CF has them in the unit of the coordinates, but GDAL and PROJ take them for metres.
    """
    origin = {}
    for key, axis in (("false_easting", x), ("false_northing", y)):
        metres, stored = metres_in(axis.attribute("units")) or 1, sum(_numbers(mapping.get(key)))
        if axis.values is None or metres == 1 or not stored:
            continue
        if np.abs(axis.values - stored).min() * metres > _HALF_THE_EQUATOR:
            warn(
                f"The {key} {stored:.10g} is too large for {axis.attribute('units')}, so the "
                "false origin was taken for metres; give --crs if that is wrong."
            )
            return {}
        origin[key] = stored * metres
    return origin


def nodata_values(attrs: Mapping[str, Any]) -> tuple[float, ...]:
    """Return all the values that the attributes declare as nodata, except NaN."""
    names = ("_FillValue", "missing_value", "nodata")
    return tuple(v for name in names for v in _numbers(attrs.get(name)) if not math.isnan(v))


def valid_range(
    attrs: Mapping[str, Any], dtype: DTypeLike, scale: float, offset: float
) -> tuple[float, float]:
    """Return the lowest and highest valid value, as it is stored in `dtype`."""
    ends = _numbers(attrs.get("valid_range"))
    if len(ends) != 2:
        low, high = (_numbers(attrs.get(name)) for name in RANGE_ATTRIBUTES[1:])
        ends = [max(low, default=-math.inf), min(high, default=math.inf)]
    if not ends[0] <= ends[1]:  # as when unsigned numbers were stored as signed
        return -math.inf, math.inf
    if np.dtype(dtype).kind == "f":
        return ends[0], ends[1]
    # CF wants the range in the packed type. One in floats is that of the unpacked values.
    is_float = any(np.asarray(attrs.get(name)).dtype.kind == "f" for name in RANGE_ATTRIBUTES)
    if is_float and scale:
        ends = sorted(np.rint((np.array(ends) - offset) / scale).tolist())
    return ends[0] - 0.5, ends[1] + 0.5  # so that unpacking rounds no valid value out


def _numbers(attribute: Any) -> list[float]:
    """Return the numbers in an attribute, which GDAL may have turned into text."""
    if attribute is None:
        return []
    words = re.findall(r"[^{},\s]+", attribute) if isinstance(attribute, str) else attribute
    with suppress(TypeError, ValueError):
        return [float(word) for word in np.ravel(words)]
    return []
