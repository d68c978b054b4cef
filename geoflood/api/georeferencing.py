"""Between a Grid and the coordinates of a DataArray, as rioxarray keeps them."""

from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from affine import Affine

from geoflood.chunks.layout import Chunks
from geoflood.errors import GeofloodError
from geoflood.grid import Grid

# Coordinates may stray so far from a transform, in cells, besides their own rounding.
_TOLERANCE = 1e-3
_X_NAMES = ("x", "lon", "longitude", "easting")


def rows_first(array: xr.DataArray) -> xr.DataArray:
    """The array with its x axis last."""
    *others, first, second = array.dims
    return array.transpose(*others, second, first) if str(first).lower() in _X_NAMES else array


def grid_of(array: xr.DataArray) -> Grid:
    """The coordinates decide: a stored transform is stale after a slice, a stride or a flip."""
    shape = (array.shape[-2], array.shape[-1])
    crs, stored = _stored_georeferencing(array)
    a, b, c, d, e, f = (stored or Affine.identity())[:6]
    y_name, x_name = array.dims[-2:]
    if b or d:
        if {"xc", "yc"} <= set(array.coords):
            a, b, c = _fit_plane(array["xc"].transpose(y_name, x_name), a, b, c)
            d, e, f = _fit_plane(array["yc"].transpose(y_name, x_name), d, e, f)
    else:
        a, c = _fit_line(array, x_name, a, c)
        e, f = _fit_line(array, y_name, e if stored or shape[0] > 1 else abs(e), f)
    transform = Affine(a, b, c, d, e, f)
    if crs is None and stored == Affine.identity() and (a, e) == (1, 1):
        transform = stored  # a window of a picture is still a picture
    elif stored is None and not {y_name, x_name} & set(array.coords):
        transform = Affine.identity() if crs is None else Affine.scale(1, -1)
    is_point = str(array.attrs.get("AREA_OR_POINT", "")).lower() == "point"
    return Grid(shape, transform, crs, is_point)


def coordinates_of(grid: Grid, chunks: Chunks) -> dict[str, Any]:
    """Cell centres. A rotated grid has them for every cell, so there they are lazy."""
    rows, columns = (np.arange(length) + 0.5 for length in grid.shape)
    if not grid.rotated:
        return {"y": grid.position(rows, 0)[1], "x": grid.position(0, columns)[0]}
    x, y = grid.position(
        da.from_array(rows, chunks[:1])[:, None], da.from_array(columns, chunks[1:])
    )
    return {"xc": (("y", "x"), x), "yc": (("y", "x"), y)}


def with_georeferencing(array: xr.DataArray, grid: Grid) -> xr.DataArray:
    import rioxarray  # noqa: F401 (adds `.rio`)

    array = array.drop_vars([n for n, c in array.coords.items() if _is_grid_mapping(c)])
    if grid.crs is not None:
        array = array.rio.write_crs(grid.crs, inplace=True)
    if grid.georeferenced or set(array.dims[-2:]) <= set(array.coords):
        array = array.rio.write_transform(grid.transform, inplace=True)
    if grid.pixel_is_point:
        array.attrs["AREA_OR_POINT"] = "Point"
    return array


def _is_grid_mapping(coordinate: xr.DataArray) -> bool:
    return bool({"crs_wkt", "spatial_ref", "GeoTransform"} & set(coordinate.attrs))


def _stored_georeferencing(array: xr.DataArray) -> tuple[Any, Affine | None]:
    if not (array.coords or array.attrs):
        return None, None
    import rioxarray  # noqa: F401 (adds `.rio`)

    mappings = [name for name, coordinate in array.coords.items() if _is_grid_mapping(coordinate)]
    if mappings and array.rio.grid_mapping not in mappings:  # arithmetic forgets its name
        array = array.copy(deep=False).rio.write_grid_mapping(mappings[0], inplace=True)
    mapping = array.coords.get(array.rio.grid_mapping)
    text = None if mapping is None else mapping.attrs.get("GeoTransform")
    return array.rio.crs or None, Affine.from_gdal(*map(float, text.split())) if text else None


def _fit_line(array: xr.DataArray, name: Any, step: float, edge: float) -> tuple[float, float]:
    """The step and first edge along one axis: the given ones, as far as they fit."""
    if name not in array.coords or array[name].dtype.kind not in "iuf":
        return step, edge
    given = array[name].to_numpy()
    centres, numbers = given.astype(np.float64), np.arange(given.size)
    rounding = 2 * float(np.spacing(np.abs(given).max())) if given.dtype.kind == "f" else 0

    def fits(first: float, step: float) -> bool:
        stray = np.abs(first + step * numbers - centres).max()
        return bool(step and stray <= _TOLERANCE * abs(step) + rounding)

    if fits(edge + step / 2, step):
        return step, edge
    measured = float(centres[-1] - centres[0]) / max(given.size - 1, 1)
    for candidate in (step, step * round(measured / step), measured):
        if fits(centres[0], candidate):
            return candidate, float(centres[0]) - candidate / 2
    raise GeofloodError(
        f"The {name} coordinates are not evenly spaced; resample to a regular grid."
    )


def _fit_plane(
    centres: xr.DataArray, by_column: float, by_row: float, edge: float
) -> tuple[float, float, float]:
    """The same for one coordinate of a rotated grid."""
    corner = centres[:2, :2].to_numpy()
    measured_column = float(corner[0, 1] - corner[0, 0]) if corner.shape[1] > 1 else by_column
    measured_row = float(corner[1, 0] - corner[0, 0]) if corner.shape[0] > 1 else by_row
    measured_edge = float(corner[0, 0]) - (measured_column + measured_row) / 2
    given, measured = (by_column, by_row, edge), (measured_column, measured_row, measured_edge)
    tolerance = _TOLERANCE * np.hypot(by_column, by_row)
    return given if np.allclose(given, measured, rtol=0, atol=tolerance) else measured
