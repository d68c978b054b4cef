"""Convert between a Grid and a DataArray's coordinates, as rioxarray stores them."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from affine import Affine

from geoflood.chunks.layout import Chunks, Layout
from geoflood.chunks.raster import InputRaster
from geoflood.errors import warn
from geoflood.georef.axes import Axis, x_comes_first
from geoflood.georef.georeference import StoredGeoreference, locate
from geoflood.georef.grid import Grid
from geoflood.georef.heights import declared_unit, known_unit
from geoflood.spec.options import Reading

Dims = tuple[Hashable, ...]

# A rotated grid's coordinates may stray so many cells from its transform.
_TOLERANCE = 1e-3
DEFAULT_READING = Reading()
# Those of our results that say nothing of a place, so that rioxarray need not be loaded or asked.
_PLAIN_ATTRIBUTES = {"long_name", "units", "_FillValue", "connectivity", "boundary", "lakes"}


def axis_of(array: xr.DataArray, name: Any) -> Axis:
    """Return the Axis of one of an array's dimensions."""
    coordinate = array.coords.variables.get(name)
    if coordinate is None or coordinate.dtype.kind not in "iuf":
        return Axis(str(name))
    return Axis(str(name), coordinate.values, coordinate.attrs)


def rows_first(array: xr.DataArray) -> xr.DataArray:
    """Return the array with its x axis last."""
    *others, first, second = array.dims
    swapped = x_comes_first(axis_of(array, first), axis_of(array, second))
    return array.transpose(*others, second, first) if swapped else array


def grid_of(array: xr.DataArray, reading: Reading = DEFAULT_READING) -> Grid:
    """Return an array's Grid, from its coordinates, its attributes and the options."""
    crs, transform, mapping = _stored_georeferencing(array)
    y_name, x_name = array.dims[-2:]
    if transform and (transform.b or transform.d) and {"xc", "yc"} <= set(array.coords):
        transform = Affine(
            *_fit_plane(array["xc"].transpose(y_name, x_name), *transform[:3]),
            *_fit_plane(array["yc"].transpose(y_name, x_name), *transform[3:6]),
        )
    if crs and transform is None and not {y_name, x_name} & set(array.coords):
        transform = Affine.scale(1, -1)
    if (name := array.attrs.get("grid_mapping")) and not (crs or mapping or reading.crs):
        warn(
            f"The CRS is in the variable {name}, which this array has left behind, so it was "
            'not used; open the file with decode_coords="all".'
        )
    is_point = str(array.attrs.get("AREA_OR_POINT", "")).lower() == "point"
    axes = axis_of(array, y_name), axis_of(array, x_name)
    stated = StoredGeoreference(array.shape[-2:], transform, crs, is_point, *axes, mapping)  # type: ignore[arg-type]
    return locate(stated, reading.crs, reading.cell_size)


def coordinates_of(grid: Grid, chunks: Chunks) -> dict[str, Any]:
    """Return the coordinates of the cell centres. Those of a rotated grid are 2-D, and lazy."""
    rows, columns = (np.arange(length) + 0.5 for length in grid.shape)
    if not grid.rotated:
        return {"y": grid.position(rows, 0)[1], "x": grid.position(0, columns)[0]}
    x, y = grid.position(
        da.from_array(rows, chunks[:1])[:, None], da.from_array(columns, chunks[1:])
    )
    return {"xc": (("y", "x"), x), "yc": (("y", "x"), y)}


def placed_array(
    data: Any, coords: dict[Any, Any], dims: Dims, name: Any, attrs: dict[Any, Any], grid: Grid
) -> xr.DataArray:
    """Return a DataArray with the grid's CRS and transform, in the place of any in `coords`."""
    blank = _placed_blank(grid, dims[-2:], set(dims[-2:]) <= coords.keys())
    mappings = _grid_mappings(coords)
    coords = {key: each for key, each in coords.items() if key not in mappings}
    array = xr.DataArray(
        data, coords | dict(blank.coords.variables), dims, name, attrs | blank.attrs
    )
    array.encoding = blank.encoding
    return array


@lru_cache(8)
def _placed_blank(grid: Grid, dims: Dims, has_axes: bool) -> xr.DataArray:
    """Return an array with only rioxarray's georeferencing, which is slow to write."""
    import rioxarray  # noqa: F401 (adds `.rio`)

    array = xr.DataArray(np.broadcast_to(0, grid.shape), dims=dims)
    if grid.crs is not None:
        array = array.rio.write_crs(grid.crs, inplace=True)
    if grid.georeferenced or has_axes:
        array = array.rio.write_transform(grid.transform, inplace=True)
    if grid.pixel_is_point:
        array.attrs["AREA_OR_POINT"] = "Point"
    return array


def _grid_mappings(coords: Mapping[Any, Any]) -> list[Any]:
    """Return the names of the coordinates that hold a CRS or a transform."""
    marks = {"crs_wkt", "spatial_ref", "GeoTransform", "grid_mapping_name"}
    return [name for name, each in coords.items() if marks & set(getattr(each, "attrs", ()))]


def _stored_georeferencing(array: xr.DataArray) -> tuple[Any, Affine | None, dict[str, Any]]:
    if set(array.coords) <= {"direction"} and array.attrs.keys() <= _PLAIN_ATTRIBUTES:
        return None, None, {}
    import rioxarray  # noqa: F401 (adds `.rio`)

    mappings = _grid_mappings(array.coords.variables)
    if mappings and array.rio.grid_mapping not in mappings:  # arithmetic forgets its name
        array = array.copy(deep=False).rio.write_grid_mapping(mappings[0], inplace=True)
    name = array.rio.grid_mapping
    mapping = array.coords.variables[name].attrs if name in array.coords else {}
    text = mapping.get("GeoTransform")
    transform = Affine.from_gdal(*map(float, text.split())) if text else None
    return array.rio.crs or None, transform, mapping


def _fit_plane(
    centres: xr.DataArray, by_column: float, by_row: float, edge: float
) -> tuple[float, float, float]:
    """Return one row of a rotated transform: the given one if it fits, else the measured."""
    corner = centres[:2, :2].to_numpy()
    measured_column = float(corner[0, 1] - corner[0, 0]) if corner.shape[1] > 1 else by_column
    measured_row = float(corner[1, 0] - corner[0, 0]) if corner.shape[0] > 1 else by_row
    measured_edge = float(corner[0, 0]) - (measured_column + measured_row) / 2
    given, measured = (by_column, by_row, edge), (measured_column, measured_row, measured_edge)
    tolerance = _TOLERANCE * np.hypot(by_column, by_row)
    return given if np.allclose(given, measured, rtol=0, atol=tolerance) else measured


def dem_array(read: InputRaster) -> xr.DataArray:
    """Wrap a raster that was read in a georeferenced DataArray."""
    cells, grid = read.cells, read.grid
    coords = coordinates_of(grid, Layout.of(cells).chunks)
    attrs = {"_FillValue": cells.dtype.type(np.nan)}
    if unit := declared_unit(read.unit, grid):
        attrs["units"] = known_unit(unit) or unit
    return placed_array(cells, coords, ("y", "x"), "elevation", attrs, grid)
