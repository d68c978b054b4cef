"""Compare and convert coordinate reference systems (CRS)."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from geoflood.array_types import Array

if TYPE_CHECKING:
    from pyproj import CRS, Transformer


def name_of(crs: "CRS | None") -> str:
    """Return a CRS's code, such as EPSG:25832, or else its name."""
    if crs is None:
        return "missing"
    authority = crs.to_authority()
    return ":".join(authority) if authority else crs.name


def is_unknown(crs: "CRS | None") -> bool:
    """Return whether a CRS is missing, or is the nameless one that GDAL may put in its place."""
    return crs is None or (crs.is_engineering and crs.name.lower() in ("unnamed", "unknown", ""))


def horizontal(crs: "CRS") -> "CRS":
    """Return the horizontal part of a CRS, without any datum shift bound to it."""
    flat: CRS = crs.to_2d()
    return flat.source_crs if flat.is_bound and flat.source_crs else flat


def vertical(crs: "CRS | None") -> "CRS | None":
    """Return the vertical part of a compound CRS, or None."""
    return next((part for part in crs.sub_crs_list if part.is_vertical), None) if crs else None


@lru_cache(64)
def transformer(source: "CRS", target: "CRS") -> "Transformer | None":
    """Return a 2-D transformer in x, y order, or None if PROJ has none."""
    import pyproj

    try:
        return pyproj.Transformer.from_crs(source.to_2d(), target.to_2d(), always_xy=True)
    except pyproj.exceptions.ProjError:
        return None


def displacement(one: "CRS | None", other: "CRS | None", x: Array, y: Array) -> float:
    """Return how far points move at most, in map units, if one CRS is taken for the other."""
    if one is None or other is None:
        return 0 if is_unknown(one) and is_unknown(other) else np.inf
    if horizontal(one).equals(horizontal(other), ignore_axis_order=True):
        return 0
    if not (one.ellipsoid and other.ellipsoid and (move := transformer(one, other))):
        return np.inf
    # Between datums that PROJ does not know, it moves nothing.
    if abs(one.ellipsoid.semi_major_metre - other.ellipsoid.semi_major_metre) > 1:
        return np.inf
    return float(np.hypot(*np.subtract(move.transform(x, y), (x, y))).max())


def ground_areas(crs: "CRS", x: Array, y: Array) -> Array:
    """Return the ellipsoidal m² of the polygon in each row of x and y, or NaN if unknown."""
    geod, degrees = crs.get_geod(), crs.geodetic_crs
    move = transformer(crs, degrees) if degrees else None
    if not (geod and degrees and move):
        return np.full(len(x), np.nan)
    radians = degrees.axis_info[0].unit_conversion_factor
    longitudes, latitudes = np.degrees(np.multiply(move.transform(x, y), radians))
    return np.abs([area for area, _ in map(geod.polygon_area_perimeter, longitudes, latitudes)])
