"""Build a Source from a file's header."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags

from geoflood.array_types import Box
from geoflood.chunks.layout import shared
from geoflood.errors import FileError, GeofloodError, warn
from geoflood.georef import conventions, georeference
from geoflood.georef.axes import x_comes_first
from geoflood.georef.georeference import StoredGeoreference
from geoflood.georef.heights import Encoding, declared_unit, height_type
from geoflood.io.gdal import GDAL_ERRORS, ON_A_SERVER, open_dataset, options_of_env
from geoflood.io.libgdal import open_file
from geoflood.io.read import cf, footprint, remote, versions, vrt
from geoflood.io.read.band_reader import BandReader
from geoflood.io.read.bands import Band, choose_bands
from geoflood.io.read.dataset_cache import CachedDataset
from geoflood.io.read.source import Member, Source, View, guarded, stamp
from geoflood.io.read.text import ascii_grid, xyz
from geoflood.spec.addresses import Address, Remote, gdal_name
from geoflood.spec.options import Reading

_XYZ_BYTES_A_CELL, _XYZ_PIECE_BYTES = 16, 20_000_000


def inspect(path: Address, reading: Reading, *, tiles: bool) -> list[Source]:
    """Return a DEM's source, or those of all `tiles` of an archive."""
    if isinstance(path, Remote):
        remote.forget(path)

    def sources() -> list[Source]:
        with vrt.naming_the_source(gdal_name(path)):
            bands = choose_bands(path, reading.band, tiles=tiles)
        return [source_of_band(path, band, reading, heights=True) for band in bands]

    return guarded(path, sources, strict=False)


def source_of_band(path: Address, band: Band, reading: Reading, *, heights: bool) -> Source:
    """Return the source of one band. With `heights`, depths are negated."""
    return (_of_points if band.is_xyz else _of_raster)(path, band, reading, heights)


def narrowed(source: Source, box: Box) -> Source:
    """Return a VRT's source with only the members in a box, and the memory of their blocks."""
    if not source.members:
        return source
    members = [
        m for m in source.members if not m.box or source.view != View() or shared(m.box, box)
    ]
    paths = list(dict.fromkeys(member.path for member in members))
    unused = {str(member.path) for member in source.members} - set(map(str, paths))
    return replace(
        source,
        members=tuple(Member(path, None) for path in paths),
        stamps=tuple(each for each in source.stamps if each["path"] not in unused),
        block_bytes=max([source.block_bytes, *map(_block_bytes, _opened_in_turn(paths))]),
    )


def _of_points(path: Address, band: Band, reading: Reading, heights: bool) -> Source:
    points = xyz.Points.inspect(band.file)
    crs = xyz.crs_beside(band.file) if isinstance(path, Path) else None
    try:
        grid = georeference.locate(
            StoredGeoreference(points.shape, None, crs, False, points.y, points.x),
            reading.crs,
            reading.cell_size,
        )
    except GeofloodError as error:
        raise xyz.no_grid() from error
    encoding = Encoding(() if reading.nodata is None else (float(reading.nodata),))
    unit = declared_unit(None, grid)
    encoding, grid = (
        georeference.as_heights(encoding, grid, {}, reading.z_scale)
        if heights
        else (encoding, grid)
    )
    block_bytes = _XYZ_BYTES_A_CELL * math.prod(grid.shape) + _XYZ_PIECE_BYTES
    stamps = _stamps(path, xyz.sidecars(band.file))
    source = Source(
        path, grid, encoding, np.dtype(np.float32), unit, points, grid.shape, block_bytes, stamps
    )
    return replace(source, options=_server_options([band.file]))


def _server_options(names: list[str]) -> dict[str, str] | None:
    """Return the caller's GDAL options, or None if none of the files is on a server."""
    return options_of_env() if any(map(ON_A_SERVER.search, names)) else None


def _of_raster(path: Address, band: Band, reading: Reading, heights: bool) -> Source:
    with open_dataset(band.dataset) as dataset:
        at, driver = band.number - 1, dataset.driver
        if dataset.dtypes[at].startswith("complex"):
            raise FileError(
                f"{path} holds complex numbers, not heights; save its real part as a raster."
            )
        if band.picture and heights and reading.z_scale == 1:
            warn("The grey values of the picture were taken for heights; --z-scale scales them.")
        stated, view, variable = _described(path, band, dataset)
        encoding, nodata_is_word = _encoding(band, dataset, variable, reading)
        grid = georeference.locate(stated, reading.crs, reading.cell_size)
        unit = dataset.units[at] or declared_unit(None, grid)
        if heights:
            attrs = variable.attrs if variable else dataset.tags(band.number)
            encoding, grid = georeference.as_heights(encoding, grid, attrs, reading.z_scale)

        declared, flags = dataset.nodatavals[at], dataset.mask_flag_enums[at]
        by_value = flags == [MaskFlags.nodata] and (
            nodata_is_word or (declared and math.isnan(declared))
        )
        alphas = [n for n, c in enumerate(dataset.colorinterp, 1) if c == ColorInterp.alpha]
        opens_quickly = driver in ("GTiff", "VRT") and band.dataset[:5] not in ("/vsiz", "/vsit")
        opens_quickly &= not band.dataset.startswith("/vsigzip")
        is_as_stored = variable and variable.axes
        options = cf.OPEN_OPTIONS if driver == "netCDF" else {}
        reader = BandReader(
            path,
            band,
            cf.AS_STORED if is_as_stored else {},
            has_mask=not (MaskFlags.all_valid in flags or MaskFlags.alpha in flags or by_value),
            alpha_band=next((number for number in alphas if number != band.number), None),
            is_placed=not dataset.transform.is_identity,
            cached_dataset=None if opens_quickly else CachedDataset(band.dataset, options),
        )
        files = dataset.files if isinstance(path, Path) else []
        return Source(
            path,
            grid,
            encoding,
            height_type(dataset.dtypes[at]),
            unit,
            reader,
            dataset.block_shapes[at][:: -1 if view.transposed else 1],
            _block_bytes(dataset),
            _stamps(path, files),
            view,
            _members(path, dataset, band.number) if driver == "VRT" and files else (),
            footprint.of_dataset(dataset, band.number),
            _server_options([band.file, *files]),
        )


def _described(
    path: Address, band: Band, dataset: Any
) -> tuple[StoredGeoreference, View, cf.Variable | None]:
    transform = dataset.transform
    if transform.is_degenerate or not np.isfinite(transform[:6]).all():
        raise FileError(
            f"{path} has cells of no size; set its transform with `rio edit-info --transform`."
        )
    is_point = dataset.tags().get("AREA_OR_POINT", "").lower() == "point"
    stated = StoredGeoreference(dataset.shape, transform, dataset.crs or None, is_point)
    if dataset.driver not in cf.DRIVERS:
        return stated, View(), None
    name = band.dataset.rpartition(":")[2].lstrip("/") if band.dataset != band.file else ""
    variable = cf.describe(band.file, name or band.variable, dataset, band.number)
    stated = stated._replace(mapping=variable.mapping)
    if not variable.axes:
        return stated, View(), variable

    y, x = variable.axes
    if transposed := x_comes_first(y, x):
        y, x = x, y
    assert y.values is not None
    assert x.values is not None
    # GDAL shows a netCDF file north-up, and so do the outputs.
    row_step = -1 if dataset.driver == "netCDF" and y.values[0] < y.values[-1] else 1
    return (
        stated._replace(
            shape=(y.values.size, x.values.size),
            transform=None if transposed or transform.is_identity else transform,
            y=y._replace(values=y.values[::row_step]),
            x=x,
        ),
        View(transposed, row_step),
        variable,
    )


def _encoding(
    band: Band, dataset: Any, variable: cf.Variable | None, reading: Reading
) -> tuple[Encoding, bool]:
    """Return the encoding, and whether nodata is a word that GDAL has turned into a number."""
    at = band.number - 1
    declared, scale, is_word = dataset.nodatavals[at], dataset.scales[at], False
    if dataset.driver in ascii_grid.DRIVERS:
        with open_file(band.file) as file:
            header = ascii_grid.read_header(file)
        is_word = ascii_grid.void_word(header) is not None
        with suppress(ValueError):
            scale *= float(header.get("multiplier", 1))
    values = (None if is_word else declared, reading.nodata)
    nodata = tuple(float(value) for value in values if value is not None)
    attrs, offset = variable.attrs if variable else {}, dataset.offsets[at]
    valid = conventions.valid_range(attrs, dataset.dtypes[at], scale, offset)
    nodata = tuple(dict.fromkeys(nodata + conventions.nodata_values(attrs)))
    return Encoding(nodata, scale, offset, valid), is_word


def _members(path: Address, dataset: Any, band: int) -> tuple[Member, ...]:
    boxes: dict[str, list[Box | None]] = {}
    for name, box in footprint.vrt_sources(dataset, band):
        boxes.setdefault(name, []).append(box)
    files = (Path(each["path"]) for each in _stamps(path, dataset.files)[1:])
    return tuple(Member(file, box) for file in files for box in boxes.get(file.name) or [None])


def _stamps(path: Address, listed: list[str]) -> tuple[dict[str, Any], ...]:
    if isinstance(path, Remote):
        return (versions.opened(path),)
    if path.suffix == ".zarr":  # a folder's time does not change with the files in it
        listed = [max(map(str, path.absolute().rglob("*")), key=os.path.getmtime)]
    files = (Path(name) for name in listed if not name.endswith(".ovr") and os.path.isfile(name))
    return tuple(map(stamp, dict.fromkeys([path.absolute(), *files])))


def _opened_in_turn(paths: list[Path]) -> Iterator[Any]:
    for path in paths:
        with suppress(*GDAL_ERRORS), open_dataset(path) as dataset:
            yield dataset


def _block_bytes(dataset: Any) -> int:
    """Return the peak memory of reading one block: stored, cached, read and decoded."""
    stored = np.dtype(dataset.dtypes[0])
    scaled = (dataset.scales[0], dataset.offsets[0]) != (1, 0)
    per_cell = stored.itemsize * (2 * dataset.count + 1) + 4 + 2 * height_type(stored).itemsize
    return int(math.prod(dataset.block_shapes[0]) * (per_cell + 16 * scaled))
