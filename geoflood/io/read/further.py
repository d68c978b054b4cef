"""The one reader of further rasters: files of rain or land cover, on the DEM's grid."""

from dataclasses import replace
from typing import Any

from geoflood.errors import FileError, GeofloodError, warn
from geoflood.georef import crs as systems
from geoflood.georef.grid import Grid
from geoflood.io.gdal import open_dataset
from geoflood.io.read import headers, remote, vrt
from geoflood.io.read.band_reader import BandReader
from geoflood.io.read.band_sum import summed
from geoflood.io.read.bands import Band, choose_amounts
from geoflood.io.read.mosaic import Mosaic
from geoflood.io.read.source import Source, guarded
from geoflood.io.read.tiles import aligned, onto
from geoflood.spec.addresses import Address, Remote, gdal_name
from geoflood.spec.options import Reading
from geoflood.spec.rain_amounts import AmountFile


def open_further(name: str, file: AmountFile, grid: Grid, reading: Reading) -> Mosaic:
    """Open a further raster on the DEM's grid. `reading` has the DEM's options."""
    is_rain = name.startswith("rain ")
    raster = f"The {'rain' if is_rain else name} raster"  # the path tells the rains apart
    path, called = file.address, f"{raster} {file.address}"
    if isinstance(path, Remote):
        remote.forget(path)
    try:
        bands = guarded(path, lambda: _bands(path, file.bands), strict=False)
        source = guarded(path, lambda: _source(file, bands[0], grid, reading), strict=False)
        if is_rain or name == "loss":
            source = replace(source, unit=guarded(path, lambda: _unit(source, called), False))
        if len(bands) > 1:
            source = summed(source, bands, grid, called)
    except FileError as error:
        raise GeofloodError(f"{raster} {error}") from error
    return onto(source, grid, reading, called)


def _bands(path: Address, choices: list[int | str]) -> list[Band]:
    with vrt.naming_the_source(gdal_name(path)):
        return choose_amounts(path, choices)


def _source(file: AmountFile, band: Band, grid: Grid, reading: Reading) -> Source:
    keys: dict[str, Any] = dict(file.keys)
    own = Reading(crs=keys.get("crs"), nodata=keys.get("nodata"))
    source = headers.source_of_band(file.address, band, own, heights=False)
    if (reading.crs or reading.cell_size) and aligned(source, grid).grid.mismatch(grid):
        # It may lack what the DEM lacks.
        told = replace(own, crs=own.crs or reading.crs, cell_size=reading.cell_size)
        alike = headers.source_of_band(file.address, band, told, heights=False)
        if not (aligned(alike, grid).grid.mismatch(grid) and source.grid.georeferenced):
            return alike
    return source


def _unit(source: Source, called: str) -> str | None:
    """Return the unit of the values. That of a vertical CRS is left over from a DEM."""
    unit, vertical = source.unit, systems.vertical(source.grid.projection)
    if vertical and unit == vertical.axis_info[0].unit_name:
        warn(f"{called} has only its CRS's unit of heights, so its values were taken for mm.")
        return None
    if unit or not isinstance(source.reader, BandReader):
        return unit
    with open_dataset(source.reader.band.dataset) as dataset:
        tags = dataset.tags() | dataset.tags(source.reader.band.number)
    units = (text for key, text in tags.items() if key.lower() in ("units", "unit", "grib_unit"))
    return next(units, None)
