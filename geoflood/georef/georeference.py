"""Build the Grid of a file or an array from its georeferencing and the user's options."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import pyproj
from affine import Affine
from rasterio.crs import CRS

from geoflood.errors import warn
from geoflood.georef import conventions
from geoflood.georef import crs as systems
from geoflood.georef.axes import Axis, fit_line, precision
from geoflood.georef.grid import Grid
from geoflood.georef.heights import Encoding, metres_in


class StoredGeoreference(NamedTuple):
    """The georeferencing that a file or an array states. Its rows lie along y."""

    shape: tuple[int, int]
    transform: Affine | None
    crs: CRS | None
    pixel_is_point: bool = False
    y: Axis = Axis("y")
    x: Axis = Axis("x")
    mapping: Mapping[str, Any] = {}  # the attributes of its CF grid mapping


def locate(stated: StoredGeoreference, given_crs: str | None, cell_size: float | None) -> Grid:
    """Return the Grid. Options override coordinates, and those override a stored transform."""
    crs = CRS.from_wkt(pyproj.CRS(given_crs).to_wkt()) if given_crs else _stated_crs(stated)
    has_coordinates = stated.y.values is not None or stated.x.values is not None
    grid = Grid(stated.shape, stated.transform or Affine.identity(), crs, stated.pixel_is_point)
    if has_coordinates and not grid.rotated:
        grid = replace(grid, transform=_from_coordinates(stated, grid))
    if grid.transform == Affine.identity() and (cell_size or (crs and not stated.crs)):
        if not cell_size:
            warn("Nothing tells the cells' size, so it was taken to be 1; give --cell-size.")
        size = cell_size or 1
        return replace(grid, transform=Affine(size, 0, 0, 0, -size, size * stated.shape[0]))
    return _resized(grid, cell_size) if cell_size else grid


def _stated_crs(stated: StoredGeoreference) -> CRS | None:
    """Return the stored CRS, or else WGS 84 if the coordinates are degrees."""
    crs = conventions.crs_of(stated.mapping, stated.crs, stated.x, stated.y)
    if crs is not None or not (stated.y.is_geographic and stated.x.is_geographic):
        return crs
    if stated.y.has_rotated_pole or stated.x.has_rotated_pole:
        warn(
            "The coordinates have a rotated pole, but no CRS says where it is, so WGS 84 was "
            "taken: areas are right, but the place is wrong; give --crs."
        )
    else:
        warn(
            "There is no CRS, but the coordinates are longitudes and latitudes, so WGS 84 was "
            "taken; give --crs if it is another."
        )
    return CRS.from_epsg(4326)


def _from_coordinates(stated: StoredGeoreference, grid: Grid) -> Affine:
    """Return the transform that fits the coordinates. A stored one is stale after a slice."""
    a, _, c, _, e, f = grid.transform[:6]
    if stated.transform is None and stated.shape[0] == 1:
        e = abs(e)
    axes, lines, size = (stated.x, stated.y), [(a, c), (e, f)], 0.0
    for at in sorted((0, 1), key=lambda at: -precision(axes[at])):  # cells are often square
        lines[at] = fit_line(axes[at], *lines[at], _scale(axes[at], grid), size)
        size = abs(lines[at][0])
    (a, c), (e, f) = lines
    if grid.crs is None and stated.transform == Affine.identity() and (a, e) == (1, 1):
        return Affine.identity()  # a window of a picture is still a picture
    return Affine(a, 0, c, 0, e, f)


def _scale(axis: Axis, grid: Grid) -> float:
    """Return the factor from the coordinates' unit to the CRS's, or to metres without a CRS."""
    unit = axis.attribute("units")
    if grid.in_degrees or re.fullmatch("|1|unknown|none|deg.*", unit):
        return 1
    if not (metres := metres_in(unit)):
        if grid.crs:
            warn(
                f"The unit {unit!r} of the {axis.name} coordinates is unknown, so they were taken "
                "to be in the CRS's unit; convert them if they are not."
            )
        return 1
    scale = metres / grid.unit
    return 1 if math.isclose(scale, 1, rel_tol=1e-5) else scale  # a foot is the CRS's own foot


def _resized(grid: Grid, size: float) -> Grid:
    """Return the grid with another cell size. The south-west corner stays, as in an ASCII grid."""
    a, b, _, d, e, _ = grid.transform[:6]
    across, down = math.hypot(a, d), math.hypot(b, e)
    row, column = grid.shape[0] * (grid.south > 0), grid.shape[1] * (grid.east < 0)
    (a, d), (b, e) = (a / across * size, d / across * size), (b / down * size, e / down * size)
    x, y = grid.position(row, column)
    corner = x - a * column - b * row, y - d * column - e * row
    return replace(grid, transform=Affine(a, b, corner[0], d, e, corner[1]))


def as_heights(
    encoding: Encoding, grid: Grid, attrs: Mapping[str, Any], z_scale: float
) -> tuple[Encoding, Grid]:
    """Apply `z_scale`, and turn depths into heights. A CRS of depths loses its vertical part."""
    factor = z_scale
    axes = grid.projection.axis_info if grid.projection else []
    crs_points_down = any(axis.direction == "down" for axis in axes)
    positive, name = (
        str(attrs.get(key, "")).strip().lower() for key in ("positive", "standard_name")
    )
    if positive == "down" or (not positive and (crs_points_down or "depth" in name.split("_"))):
        if factor > 0:
            warn(
                "The values are depths, and so were negated; give --z-scale -1 if they are heights."
            )
        factor = -factor
    if crs_points_down and grid.projection:
        grid = replace(grid, crs=CRS.from_wkt(systems.horizontal(grid.projection).to_wkt()))
    scale, offset = encoding.scale * factor, encoding.offset * factor + 0.0
    return replace(encoding, scale=scale, offset=offset), grid
