"""Convert a caller's array to a dask array and a Grid, and wrap results in its coordinates."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast

import dask.array as da
import numpy as np
import xarray as xr
from dask.task_spec import DataNode
from numpy.typing import ArrayLike

from geoflood.array_types import Array
from geoflood.chunks.graph_layer import chunk_array
from geoflood.chunks.layout import DEFAULT_SIDE, NO_JOINS, Joins, Layout, task_name
from geoflood.chunks.lazy import cellwise, with_gaps_of, with_joins
from geoflood.chunks.raster import InputRaster, cut_sides
from geoflood.chunks.sweep import gathered
from geoflood.errors import GeofloodError, warn
from geoflood.georef import conventions
from geoflood.georef.compass import directions
from geoflood.georef.georeference import as_heights
from geoflood.georef.grid import Grid
from geoflood.georef.heights import ANY_VALUE, Encoding, height_type
from geoflood.io.arrays.coordinates import (
    DEFAULT_READING,
    axis_of,
    coordinates_of,
    grid_of,
    placed_array,
    rows_first,
)
from geoflood.io.read.mosaic import Mosaic
from geoflood.io.read.source import source_of
from geoflood.io.read.tiles import RESAMPLE_ADVICE, onto
from geoflood.spec.options import Model, Reading
from geoflood.spec.outputs import RASTERS
from geoflood.spec.values import LARGEST_CHUNK_SIDE

RasterLike = xr.DataArray | ArrayLike
_HEIGHTS = ("dem", "height", "filled")  # the arguments that may turn out to be depths


@dataclass(frozen=True)
class ArrayRaster:
    """A caller's array, decoded and in chunks."""

    cells: da.Array
    """Floats with NaN for nodata. Bands, if any, are in one chunk."""
    grid: Grid
    given: xr.DataArray
    lazy: bool
    outside: da.Array | None = None
    cut_sides: tuple[bool, ...] = ()

    @classmethod
    def of(
        cls,
        array: RasterLike,
        name: str,
        *,
        bands: bool = False,
        reading: Reading = DEFAULT_READING,
    ) -> "ArrayRaster":
        """Convert an array. `name` is the argument's name, for messages."""
        given = as_data_array(array, name, (3,) if bands else (2,))
        encoding = replace(encoding_of(given), valid=_valid_range(given, name))
        grid = grid_of(given, reading)
        if reading.nodata is not None:
            encoding = replace(encoding, nodata=(*encoding.nodata, float(reading.nodata)))
        if name in _HEIGHTS:
            encoding, grid = as_heights(encoding, grid, given.attrs, reading.z_scale)
        if reading.cell_size or (reading.crs and not {*given.dims} & {*given.coords}):
            given = _with_coordinates(given, grid)
        lazy = isinstance(given.data, da.Array)
        if not reading.clip:
            return cls(chunked(given.data, encoding), grid, given, lazy)

        from geoflood.io.read.clip import ClipRuns

        runs = ClipRuns.of(reading.clip, grid)
        given = given[runs.box]
        cells, outside = runs.within(runs.box).applied(chunked(given.data, encoding))
        return cls(cells, grid.window(*runs.box), given, lazy, outside, cut_sides(runs.box, grid))

    @property
    def unit(self) -> str | None:
        """The unit in its attributes."""
        unit = self.given.attrs.get("units")
        return unit if isinstance(unit, str) else None

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the decoded cells."""
        return cast("np.dtype[Any]", self.cells.dtype)

    def as_input(self, _: Layout) -> InputRaster:
        """Return the cells with their metadata, in the chunks that they have."""
        encoding = encoding_of(self.given)
        return InputRaster(self.cells, self.grid, self.unit, encoding, self.outside, self.cut_sides)

    def with_joins(self, joins: Joins) -> "ArrayRaster":
        """Return it with these borders joined."""
        return replace(self, cells=with_joins(joins, self.cells))

    def aligned(self, array: RasterLike, name: str) -> "ArrayRaster":
        """Return another array with the same chunks and joins. It must be on the same grid."""
        advice = "resample it first, for example with `rio.reproject_match`"
        layout, other = Layout.of(self.cells), ArrayRaster.of(array, name)
        return _in_chunks(other, name, self.grid, layout, advice).with_joins(layout.joins)

    def result(
        self, output: str, cells: da.Array, model: Model, *others: "ArrayRaster | Mosaic | None"
    ) -> xr.DataArray:
        """Wrap an output in this raster's coordinates. It is lazy if any input was."""
        row, dims = RASTERS[output], self.given.dims[-2:]
        given = self.given.coords.variables
        coords = {name: each for name, each in given.items() if set(each.dims) <= set(dims)}
        for taken in ("direction", "rain", "surge", *RASTERS):
            coords.pop(taken, None)
        attrs: dict[str, Any] = {"long_name": row.label, "connectivity": model.connectivity}
        attrs["_FillValue"] = cells.dtype.type(row.nodata)
        if unit := row.unit_in(model.z_unit or self.unit, model):
            attrs["units"] = unit
        lazy = self.lazy or any(
            isinstance(other, Mosaic) or other.lazy for other in others if other
        )
        data = cells if lazy else gathered(cells.rechunk({0: -1}) if row.each else cells)
        if row.by_direction or any(model.joins):
            attrs["boundary"] = model.boundary
        first: dict[str, Any] = {}
        if row.by_direction:
            first = {"direction": _direction_labels(cells.shape[0])}
        elif row.each:
            first = {row.each: list(row.keys(model).values())}
        parts = data, first | coords, (*first, *dims), output, attrs
        return placed_array(*parts, self.grid) if coords else xr.DataArray(*parts)


@cache
def _direction_labels(count: int) -> xr.IndexVariable:
    return xr.IndexVariable("direction", directions(count))  # type: ignore[no-untyped-call]


def aligned_array(
    array: RasterLike, name: str, grid: Grid, layout: Layout, reading: Reading
) -> ArrayRaster:
    """Return an array on the DEM's grid: clipped or resampled, as far as `reading` allows."""
    other = ArrayRaster.of(array, name)
    if reading.cell_size and other.grid.mismatch(grid) and not reading.resample:
        alike = Reading(crs=reading.crs, cell_size=reading.cell_size)
        other = ArrayRaster.of(array, name, reading=alike)
    if not other.grid.georeferenced or other.grid.transform == grid.transform:
        return _in_chunks(other, name, grid, layout, RESAMPLE_ADVICE)
    moved = onto(source_of(other.cells, other.grid, name), grid, reading, f"`{name}`")
    return replace(other, cells=moved.as_input(layout).cells, grid=grid)


def _in_chunks(
    raster: ArrayRaster, name: str, grid: Grid, layout: Layout, advice: str
) -> ArrayRaster:
    own = raster.grid
    own = replace(own, crs=own.crs or grid.crs) if own.georeferenced else own
    own.require_same(grid, f"`{name}`", "the first array", advice)
    cells = raster.cells
    cells = cells if cells.chunks == layout.chunks else cells.rechunk(layout.chunks)
    return replace(raster, cells=cells, grid=grid)


def as_data_array(array: RasterLike, name: str, dimensions: tuple[int, ...]) -> xr.DataArray:
    """Return a DataArray of numbers with x last, or raise an error that names the argument."""
    if not isinstance(array, xr.DataArray):
        array = _wrap(array, name)
    elif np.isnan(array.shape).any():
        raise GeofloodError(
            f"`{name}` has chunks of unknown size; call compute_chunk_sizes() on its data first."
        )
    for name_of_axis in [each for each, size in array.sizes.items() if size == 1]:
        is_spare = array.ndim > max(dimensions) or (name_of_axis == "band" and 2 in dimensions)
        if is_spare and array.ndim > 2 and axis_of(array, name_of_axis).role is None:
            array = array.squeeze(name_of_axis, drop=True)
    if array.ndim not in dimensions or not array.size:
        raise GeofloodError(
            f"`{name}` must be a {' or '.join(f'{n}-D' for n in dimensions)} array with at least "
            f"one cell, not one of shape {array.shape}."
        )
    height_type(array.dtype)
    return rows_first(array)


def _with_coordinates(array: xr.DataArray, grid: Grid) -> xr.DataArray:
    chunks = Layout.square(grid.shape, DEFAULT_SIDE).chunks
    coords = coordinates_of(grid, chunks)
    return placed_array(array.data, coords, ("y", "x"), array.name, array.attrs, grid)


def _wrap(array: ArrayLike, name: str) -> xr.DataArray:
    try:
        cells = array if isinstance(array, da.Array) else np.asanyarray(array)
    except (ValueError, TypeError) as error:
        raise GeofloodError(f"`{name}` is not a rectangular array of numbers.") from error
    if np.isnan(cells.shape).any():
        cells = cells.copy().compute_chunk_sizes()  # type: ignore[union-attr]
    if cells.dtype.kind in "OUS":
        raise GeofloodError(f"`{name}` must be an array of numbers; open a file with open_dem.")
    if np.ma.isMaskedArray(cells):  # xarray would choose another float type
        cells = Encoding().decode(cells)
    dims = ("band", "y", "x")[-cells.ndim :] if cells.ndim in (2, 3) else None
    return xr.DataArray(cells, dims=dims)


def encoding_of(array: xr.DataArray) -> Encoding:
    """Return the nodata values, scale and offset in an array's attributes."""
    attrs = array.attrs
    return Encoding(
        conventions.nodata_values(attrs),
        float(attrs.get("scale_factor", 1)),
        float(attrs.get("add_offset", 0)),
    )


def _valid_range(array: xr.DataArray, name: str) -> tuple[float, float]:
    """Return the lowest and highest valid cell, by the attributes. xarray does not apply them."""
    attrs, stored = array.attrs, array.encoding
    if "rasterio_dtype" in stored:  # rioxarray has made floats of it, whatever its type was
        attrs = attrs | {"valid_range": ",".join(map(str, np.ravel(attrs.get("valid_range", ""))))}
    packing = stored | attrs
    scale, offset = float(packing.get("scale_factor", 1)), float(packing.get("add_offset", 0))
    dtype = stored.get("rasterio_dtype") or stored.get("dtype", array.dtype)
    low, high = conventions.valid_range(attrs, dtype, scale, offset)
    if (low, high) == ANY_VALUE:
        return ANY_VALUE
    if {"scale_factor", "add_offset"} & stored.keys():  # xarray has unpacked the cells
        low, high = sorted((low * scale + offset, high * scale + offset))
    # Arithmetic drops the encoding but may keep the attributes, which are then out of date.
    if "dtype" not in stored and (array.chunks or ((array < low) | (array > high)).any()):
        found = " and ".join(key for key in conventions.RANGE_ATTRIBUTES if key in attrs)
        warn(
            f"Cells of `{name}` beyond its {found} were taken for nodata; remove that from its "
            "attributes if you have changed the values."
        )
    return low, high


def chunked(cells: Array | da.Array, encoding: Encoding | None) -> da.Array:
    """Return the cells in chunks that the kernels can take, decoded if an encoding is given."""
    if isinstance(cells, da.Array):
        sides = [
            sizes if min(sizes) > 0 and max(sizes) <= LARGEST_CHUNK_SIDE else DEFAULT_SIDE
            for sizes in cells.chunks[-2:]
        ]
        # An earlier result still has the joins that it was made with.
        stored = with_joins(NO_JOINS, cells.rechunk((*[-1] * (cells.ndim - 2), *sides)))
        if encoding is None:
            return stored
        if stored.dtype.kind != "f":  # with another _FillValue, its gaps may hold data
            stored = with_gaps_of(Layout(stored.chunks[-2:]), stored)
        return cellwise(encoding.decode, stored)
    # Views, where `da.from_array` would copy and hash the whole array.
    whole = np.asarray(encoding.decode(cells) if encoding else cells)
    layout = Layout.square(whole.shape[-2:], DEFAULT_SIDE)
    return chunk_array(
        task_name("array"),
        layout,
        lambda key, index: DataNode(key, whole[..., *layout.window(index)]),
        whole.dtype,
        bands=whole.shape[:-2],
    )
