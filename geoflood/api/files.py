"""Open a DEM, and write a raster."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from geoflood.api.public import public
from geoflood.chunks.layout import DEFAULT_SIDE, Layout, cut
from geoflood.errors import GeofloodError, UsageError, warn
from geoflood.georef.heights import Encoding, height_type
from geoflood.io.arrays.coordinates import dem_array, grid_of
from geoflood.io.arrays.raster import RasterLike, as_data_array, chunked, encoding_of
from geoflood.io.read.tiles import open_surface
from geoflood.io.write.geotags import Format
from geoflood.io.write.geotiff import write_geotiff
from geoflood.io.write.staging import claimed_folder, publish, remove_abandoned
from geoflood.spec.addresses import address_of
from geoflood.spec.options import Model, checked
from geoflood.spec.outputs import RASTERS

PathLike = str | os.PathLike[str]
FeaturesLike = Any
"""A vector file, "X,Y", a GeoDataFrame, a GeoSeries, shapely geometries, or a list of these."""


@public
def open_dem(
    source: PathLike | Iterable[PathLike],
    *,
    chunks: int | tuple[int, int] | None = None,
    band: int | str | None = None,
    nodata: float | None = None,
    clip: Any = None,
    resample: bool = False,
    crs: Any = None,
    cell_size: float | None = None,
    z_scale: float = 1,
) -> xr.DataArray:
    """Open a DEM as a lazy, chunked array of heights.

    Parameters
    ----------
    source : path or list of paths
        A file or a URL, or the tiles of one surface. Where tiles overlap, the first with data
        wins.
    chunks : int or (int, int), optional
        The side of a chunk in cells, or its rows and columns. By default 1024.
    {options}

    Returns
    -------
    xarray.DataArray
        The heights in the file's unit, scaled, with NaN for nodata, georeferenced as
        rioxarray expects.

    Examples
    --------
    >>> dem = geoflood.open_dem("data/jacksboro.tif", chunks=256)
    >>> dem.shape, dem.data.chunksize
    ((344, 403), (256, 256))
    """
    sides: tuple[Any, ...] = (
        chunks if isinstance(chunks, tuple) and len(chunks) == 2 else (chunks, chunks)
    )
    sides = tuple(checked("chunks", side) for side in sides)
    reading, paths = Model.among(locals()), map(address_of, path_list(source))
    surface = open_surface(paths, reading, tiles=not isinstance(source, str | os.PathLike))
    rows, columns = (
        cut(n, side or DEFAULT_SIDE) for n, side in zip(surface.grid.shape, sides, strict=True)
    )
    return dem_array(surface.as_input(Layout((rows, columns))))


@public
def write_raster(
    array: RasterLike,
    path: PathLike,
    *,
    overwrite: bool = False,
    compress: str = "deflate",
    overviews: bool = True,
) -> None:
    """Write an array as a tiled GeoTIFF, a few chunks at a time.

    The file appears under its name only once it is complete. Floats get NaN as their nodata,
    and integers keep their ``_FillValue``.

    Parameters
    ----------
    array : xarray.DataArray or array_like
        A 2-D array, or a 3-D one with the bands first.
    path : path
        The file to write.
    {options}

    Examples
    --------
    >>> geoflood.write_raster(geoflood.fill(geoflood.open_dem("data/jacksboro.tif")), "full.tif")
    >>> geoflood.open_dem("full.tif").shape
    (344, 403)
    """
    checked("compress", compress)
    path, given = Path(path), as_data_array(array, "array", (2, 3))
    if path.suffix.lower() not in ("", ".tif", ".tiff"):
        warn(f"{path.name} is written as a GeoTIFF, whatever its ending; name it .tif.")
    encoding = encoding_of(given)
    if given.dtype.kind == "f" or Encoding(encoding.nodata) != encoding:
        dtype_is_plain = given.dtype == height_type(given.dtype)
        cells = chunked(given.data, None if dtype_is_plain and encoding == Encoding() else encoding)
        nodata: float | None = math.nan
    else:
        dtype = np.uint8 if given.dtype.kind == "b" else given.dtype.newbyteorder("=")
        cells, nodata = chunked(given.data, None).astype(dtype), next(iter(encoding.nodata), None)
    row = RASTERS.get(str(given.name))
    resampling = row.overviews if row else "average" if cells.dtype.kind == "f" else "nearest"
    unit = given.attrs.get("units")
    form = Format(
        labels=_labels(given),
        unit=unit if isinstance(unit, str) else None,
        nodata=nodata,
        tags={"boundary": given.attrs.get("boundary")},
        compress=compress,
        resampling=resampling if overviews else None,
        smooth=bool(row and row.smooth),
    )
    remove_abandoned(path.parent)
    with claimed_folder(path.parent, path.name) as folder:
        if os.path.lexists(path) and not overwrite:
            raise GeofloodError(f"{path} exists already; pass overwrite=True to replace it.")
        write_geotiff(cells, grid_of(given), form, folder / path.name, str(path))
        publish(folder, last=path.name)


def path_list(source: PathLike | Iterable[PathLike]) -> list[str]:
    """Return one path or several as a list of strings."""
    try:
        paths = [source] if isinstance(source, str | os.PathLike) else list(source)
        names = [os.fsdecode(path) for path in paths]
    except TypeError as error:
        kind = type(source).__name__
        raise UsageError(f"`source` must be a path or a list of paths, not a {kind}.") from error
    if not names:
        raise UsageError("`source` is an empty list; give at least one file.")
    return names


def _labels(array: xr.DataArray) -> list[str]:
    bands = math.prod(array.shape[:-2])
    if array.ndim == 3 and array[array.dims[0]].dtype.kind in "UOT":
        return [str(label) for label in array[array.dims[0]].to_numpy()]
    label = array.attrs.get("long_name", array.name or "")
    labels = list(label) if isinstance(label, tuple | list) else [label] * bands
    return list(map(str, labels)) if len(labels) == bands else [""] * bands
