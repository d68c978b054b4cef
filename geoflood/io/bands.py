"""Find the one band of heights in a file, an archive or a container of subdatasets."""

import zipfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rasterio.enums import ColorInterp

from geoflood.errors import BandError, FileError, first_cause
from geoflood.io.gdal import GDAL_ERRORS, open_dataset
from geoflood.stems import is_raster_name

_PICTURE_COLOURS = {ColorInterp.red, ColorInterp.green, ColorInterp.blue, ColorInterp.palette}
_UNREADABLE: tuple[type[Exception], ...] = (*GDAL_ERRORS, OSError, zipfile.BadZipFile, UnicodeError)
_MOST_LISTED = 8


class Band(NamedTuple):
    dataset: str  # the name under which GDAL opens it
    number: int
    label: str
    picture: bool


def choose_band(path: Path, choice: int | None) -> Band:
    """The only band, or the chosen one of all that the file holds, counted from 1."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError) as error:
        raise FileError(f"{path} does not exist; check the path or pattern.") from error
    except OSError as error:
        raise FileError(f"{path} cannot be reached ({error.strerror}); check the path.") from error
    if any(0xD800 <= ord(character) <= 0xDFFF for character in str(path.absolute())):
        raise FileError(f"The path {path} is not UTF-8; rename it, as GDAL cannot open it.")
    try:
        bands = [band for name, label in _datasets(path) for band in _bands(name, label)]
    except _UNREADABLE as error:
        if path.is_dir():
            raise FileError(f"The folder {path} holds no DEM; check the path.") from error
        raise FileError(
            f"{path} is not a raster that GDAL can open ({first_cause(error)}); "
            "check that it is a whole, readable DEM."
        ) from error
    if not bands:
        raise FileError(f"{path} holds no raster; give a DEM, such as a GeoTIFF.")
    if choice is not None:
        if choice > len(bands):
            raise FileError(f"{path} has no band {choice}; give --band from {_listed(bands)}.")
        return bands[choice - 1]
    if all(band.picture for band in bands):
        raise BandError(
            f"{path} is an RGB or paletted picture, not heights; use the DEM that it shows, "
            "or give --band if its numbers really are heights."
        )
    if len(bands) > 1:
        raise BandError(
            f"{path} has several bands or subdatasets; choose with --band from {_listed(bands)}."
        )
    return bands[0]


def _datasets(path: Path) -> list[tuple[str, str]]:
    location = str(path.absolute())
    if path.suffix.lower() == ".gz":
        return [(f"/vsigzip/{location}", "")]
    if path.suffix.lower() != ".zip":
        return [(location, "")]
    with zipfile.ZipFile(path) as archive:
        members = sorted(archive.namelist())
    return [
        (f"/vsizip/{location}/{member}", member)
        for member in members
        if is_raster_name(name := PurePosixPath(member).name) or name.lower() == "hdr.adf"
    ]


def _bands(name: str, label: str, *, outermost: bool = True) -> list[Band]:
    with open_dataset(name) as dataset:
        inner = dataset.subdatasets if outermost else []
        if len(inner) > 1 or not dataset.count:
            # GDAL's own names keep the quotes that a path with a colon or a comma needs.
            tags = dataset.tags(ns="SUBDATASETS")
            inner = [tags[f"SUBDATASET_{number + 1}_NAME"] for number in range(len(inner))]
            labels = [part.rpartition(":")[2] for part in inner]
            parts = zip(inner, labels, strict=True)
            return [band for part in parts for band in _bands(*part, outermost=False)]
        bands = zip(dataset.indexes, dataset.descriptions, dataset.colorinterp, strict=True)
        return [
            Band(name, number, label or description or "", colour in _PICTURE_COLOURS)
            for number, description, colour in bands
            if colour != ColorInterp.alpha or dataset.count == 1
        ]


def _listed(bands: list[Band]) -> str:
    names = [f"{n} ({band.label})" if band.label else str(n) for n, band in enumerate(bands, 1)]
    if len(names) > _MOST_LISTED:
        names[_MOST_LISTED - 1 : -1] = ["..."]
    return ", ".join(names)
