"""Bring shapes into the DEM's CRS."""

from typing import Any

import numpy as np
import pyproj
import shapely

from geoflood.array_types import Array
from geoflood.errors import FileError, GeofloodError, warn
from geoflood.georef import crs as systems
from geoflood.georef.grid import Grid
from geoflood.io.vector.spreadsheet import LONGITUDE_LATITUDE

_FULL_TURN, _FAR_BEYOND = 360, 720


def reprojected(source: str, shapes: Array, stated: Any, given: str | None, grid: Grid) -> Array:
    """Return shapes in the DEM's CRS. A CRS that the user has `given` wins over the file's."""
    if not (dem := grid.projection):
        if given or stated:
            warn(f"The DEM has no CRS, so the coordinates of {source} were taken as they are.")
        return shapes
    try:
        own = pyproj.CRS(given or stated) if given or stated else None
    except pyproj.exceptions.CRSError as error:
        raise FileError(f"The CRS of {source} is unknown; add |crs= to its name.") from error
    if own is None or systems.is_unknown(own):
        own = _guessed(source, shapes, grid, dem)
    elif not given and own.is_geographic and not dem.is_geographic and _are_no_degrees(shapes):
        # GDAL says WGS 84 of every GeoJSON file that names no CRS.
        warn(
            f"The coordinates of {source} cannot be longitude and latitude, so they were taken to "
            "be in the DEM's CRS; if they are in another, add |crs= to the file's name."
        )
        own = dem
    return _wrapped_longitudes(_transformed(source, shapes, own, dem), grid)


def _are_no_degrees(shapes: Array) -> bool:
    """Return whether most shapes lie far beyond ±360."""
    reach = np.abs(shapely.bounds(shapes)).max(axis=1)
    return bool((reach > _FAR_BEYOND).sum() > (reach <= _FAR_BEYOND).sum())


def _guessed(source: str, shapes: Array, grid: Grid, dem: pyproj.CRS) -> pyproj.CRS:
    """Return the DEM's CRS, or WGS 84 if the shapes lie on the DEM only in that."""
    if dem.is_geographic or not dem.geodetic_crs:
        return dem
    degrees = pyproj.CRS(LONGITUDE_LATITUDE)
    if (np.abs(shapely.bounds(shapes)) > _FULL_TURN).any() or on_the_dem(shapes, grid).any():
        return dem
    if not on_the_dem(_transformed(source, shapes, degrees, dem), grid).any():
        return dem
    warn(
        f"The coordinates of {source} were read as longitude and latitude, as only "
        "then do they lie on the DEM."
    )
    return degrees


def _transformed(source: str, shapes: Array, own: pyproj.CRS, dem: pyproj.CRS) -> Array:
    if own.equals(dem, ignore_axis_order=True):
        return shapes
    if (transformer := systems.transformer(own, dem)) is None:
        raise GeofloodError(
            f"The CRS of {source} cannot be turned into the DEM's; save it in that of the DEM."
        )
    moved: Array = shapely.transform(shapes, transformer.transform, interleaved=False)
    return moved


def _wrapped_longitudes(shapes: Array, grid: Grid) -> Array:
    """Shift shapes by 360° for a DEM whose longitudes go beyond 180°."""
    if not grid.in_degrees or np.abs(grid.corners()[0]).max() <= grid.full_turn / 2:
        return shapes
    places, owners = shapely.get_coordinates(shapes, return_index=True)
    middles = shapely.bounds(shapes)[:, ::2].mean(axis=1)
    turns = np.round(np.nan_to_num((grid.middle - middles) / grid.full_turn, posinf=0, neginf=0))
    places[:, 0] += turns[owners] * grid.full_turn
    moved: Array = shapely.set_coordinates(shapes.copy(), places)
    return moved


def on_the_dem(shapes: Array, grid: Grid, reaches: Array | None = None) -> Array:
    """Return True for the shapes that touch the DEM, or lie within their reaches in map units."""
    frame = shapely.polygons(np.column_stack(grid.corners()))
    shapely.prepare(frame)
    places, owners = shapely.get_coordinates(shapes, return_index=True)
    on: Array = ~shapely.is_missing(shapes)
    on[owners[~np.isfinite(places).all(axis=1)]] = False
    if reaches is None:
        on[on] = shapely.intersects(frame, shapes[on])
    else:
        on[on] = shapely.dwithin(frame, shapes[on], reaches[on])
    return on
