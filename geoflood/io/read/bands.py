"""Find the bands of heights in a file, an archive or a container of subdatasets."""

import re
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import rasterio
from rasterio.enums import ColorInterp

from geoflood.errors import BandError, FileError, root_cause
from geoflood.georef.axes import LATITUDE, LONGITUDE
from geoflood.io import libgdal
from geoflood.io.gdal import GDAL_ERRORS, open_dataset
from geoflood.io.read.text import xyz
from geoflood.io.read.zip_names import with_plain_members
from geoflood.spec.addresses import Address, gdal_name
from geoflood.spec.filenames import is_raster_name

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_UNREADABLE: tuple[type[Exception], ...] = (*GDAL_ERRORS, OSError, UnicodeError)
_MOST_LISTED = 8
# In an archive with nothing that is surely a DEM, these may be one.
_PERHAPS_RASTERS = (".gpkg", ".zip", ".txt", ".csv", ".dat", ".h5", ".bag", ".ers", ".png")
_CELL_BOUNDS = re.compile(f".*_(bnds|bounds)|{LATITUDE}|{LONGITUDE}|[xy]c?")


class Band(NamedTuple):
    """One band of a dataset."""

    dataset: str  # the name under which GDAL opens it
    file: str  # and that of its file, which differs for a subdataset
    number: int
    label: str
    picture: str = ""  # "grey" for one whose colours may be equal, or "coloured"
    is_xyz: bool = False
    variable: str = ""  # of a netCDF file


def choose_bands(path: Address, choice: int | str | None, *, tiles: bool = False) -> list[Band]:
    """Return a DEM's only band, or the chosen one, or with `tiles` all the DEMs in an archive."""
    bands = _all_bands(path)
    if choice is not None:
        if len(found := _chosen(path, bands, choice, "--band")) > 1:
            raise FileError(
                f"{path} has several bands called {choice}; give --band from {_listed(bands)}."
            )
        return found
    if not (likely := _likely(bands)) and all(band.picture for band in bands):
        raise not_heights(path)
    are_tiles = len({band.file for band in likely}) == len(likely) > 1
    if len(likely) != 1 and not (tiles and are_tiles):
        raise BandError(
            f"{path} has several bands or subdatasets; choose with --band from {_listed(bands)}"
            f"{', or give --mosaic if they are tiles' * are_tiles}."
        )
    return likely


def choose_amounts(path: Address, choices: list[int | str]) -> list[Band]:
    """Return a further raster's band, or those to sum. `choices` are its values of `|band=`."""
    bands = _all_bands(path)
    choice = next((each for each in choices if each != "sum"), None)
    found = _likely(bands) if choice is None else _chosen(path, bands, choice, "|band=")
    if not found:
        raise BandError(
            f"{path} is a picture, not amounts; add |band=1 to its name if its numbers really are."
        )
    are_steps = len({band.dataset for band in found}) == 1
    if len(found) > 1 and not (are_steps and "sum" in choices):
        variable = choice if are_steps else found[0].label
        to_sum = f"|band={variable}|band=sum" if variable else "|band=sum"
        raise BandError(
            f"{path} must be one band, but has the bands {_listed(bands)}; add |band= to its "
            f"name with a number or a name, or {to_sum} to add up the time steps."
        )
    return found


def has_bands(path: Path) -> bool:
    """Return whether a file holds a raster."""
    try:
        return bool(_all_bands(path))
    except FileError:
        return False


def _all_bands(path: Address) -> list[Band]:
    if isinstance(path, Path):
        _require_reachable(path)
    try:
        bands = _bands_in(gdal_name(path), path.suffix.lower())
    except _UNREADABLE as error:
        if not isinstance(path, Path):
            raise
        if path.is_dir() and path.suffix != ".zarr":
            raise FileError(f"The folder {path} holds no DEM; check the path.") from error
        is_empty = path.is_file() and not path.stat().st_size
        cause, wanted = "it is empty" if is_empty else root_cause(error), "is a whole, readable DEM"
        if path.suffix.lower() in xyz.SUFFIXES:
            wanted = "has lines of x, y and a height, or starts with a grid's header such as ncols"
        raise FileError(
            f"{path} is not a raster that GDAL can open ({cause}); check that it {wanted}."
        ) from error

    if not bands:
        advice = "give a DEM, such as a GeoTIFF"
        if path.suffix == ".zarr":
            advice = "its codec may be too new for GDAL, so open it with xarray, for Drainage"
        raise FileError(f"{path} holds no raster that GDAL can read; {advice}.")
    return bands


def _chosen(path: Address, bands: list[Band], choice: int | str, flag: str) -> list[Band]:
    """Return the band with a number, those with a name, or one of those for NAME:NUMBER."""
    if not isinstance(choice, str):
        found = bands[choice - 1 : choice]
    else:
        name, _, number = choice.rpartition(":")
        found = _named(bands, choice) or [
            band for band in _named(bands, name) if name and str(band.number) == number
        ]
    if not found:
        lacking = f"{'called ' * isinstance(choice, str)}{choice}"
        raise FileError(f"{path} has no band {lacking}; give {flag} from {_listed(bands)}.")
    return [band._replace(picture="") for band in found]


def _named(bands: list[Band], name: str) -> list[Band]:
    """Return the bands with a name. Letter case counts only if it tells some apart."""
    exact = [band for band in bands if name.lstrip("/") in (band.label, band.variable)]
    return exact or [b for b in bands if name.lower() in map(str.lower, (b.label, b.variable))]


def _likely(bands: list[Band]) -> list[Band]:
    """Return the bands that are neither colours nor coordinates."""
    likely = [b for b in bands if not (b.picture == "coloured" or _CELL_BOUNDS.fullmatch(b.label))]
    return [band for band in likely if band.number == 1 or not band.picture]


def not_heights(path: Address) -> BandError:
    """Return the error for a colour picture that was given as a DEM."""
    return BandError(
        f"{path} is an RGB or paletted picture, not heights; use the DEM that it shows, "
        "or give --band if its numbers really are heights."
    )


def _require_reachable(path: Path) -> None:
    try:
        path.stat()
    except OSError as error:
        # To Windows, a pattern that matched nothing is an invalid name.
        if isinstance(error, FileNotFoundError | NotADirectoryError) or {*"*?"} & {*path.name}:
            raise FileError(f"{path} does not exist; check the path or pattern.") from error
        raise FileError(f"{path} cannot be reached ({error.strerror}); check the path.") from error
    if any(0xD800 <= ord(character) <= 0xDFFF for character in str(path.absolute())):
        raise FileError(f"The path {path} is not UTF-8; rename it, as GDAL cannot open it.")


def _bands_in(file: str, suffix: str, label: str = "") -> list[Band]:
    if suffix == ".zip":
        return _bands_in_archive(file, label)
    if suffix == ".gz":
        suffix = PurePosixPath(file.partition(".gz?")[0].removesuffix(".gz")).suffix.lower()
        file = f"/vsigzip/{file}"
    if suffix in (*xyz.SUFFIXES, ".grd") and file.startswith(("/vsizip", "/vsigzip")):
        # Or GDAL would scan a damaged ASCII grid for ever.
        with rasterio.Env(), libgdal.open_file(file) as packed:
            while packed.read(2**20):
                pass
    if not (suffix in xyz.SUFFIXES and xyz.has_points(file)):
        # The XYZ reader gives the better error for a broken file.
        with suppress(*GDAL_ERRORS if suffix == ".xyz" else ()):
            return _bands(file, file, label)
    return [Band(file, file, 1, label, is_xyz=True)]


def _bands_in_archive(file: str, label: str) -> list[Band]:
    file = with_plain_members(file)
    # Braces tell GDAL where an archive's name ends.
    folder = f"/vsizip/{{{file}}}" if file.startswith("/vsi") else f"/vsizip/{file}"
    with rasterio.Env():
        members = [PurePosixPath(name) for name in libgdal.files_below(folder)]
    if not members:
        raise OSError("it is no whole zip, or an empty one")

    def bands_of(member: PurePosixPath) -> list[Band]:
        return _bands_in(
            f"{folder}/{member}", member.suffix.lower(), f"{label}/{member}".lstrip("/")
        )

    members = [each for each in members if not each.name.startswith(".")]
    named = [each for each in members if is_raster_name(each.name) or each.name == "hdr.adf"]
    bands = [band for each in named if each.suffix.lower() != ".zip" for band in bands_of(each)]
    for suffix in _PERHAPS_RASTERS:
        for member in [] if bands else [m for m in members if m.suffix.lower() == suffix]:
            with suppress(*_UNREADABLE):
                bands += bands_of(member)
    return bands


def _bands(name: str, file: str, label: str) -> list[Band]:
    with open_dataset(name) as dataset:
        inner = dataset.subdatasets if name == file else []
        if len(inner) > 1 or not dataset.count:
            # GDAL's own names keep the quotes that a path with a colon or a comma needs.
            tags = dataset.tags(ns="SUBDATASETS")
            numbers = range(1, len(inner) + 1)
            numbers_2d = (n for n in numbers if not _is_one_dimensional(tags, n, dataset.driver))
            parts = (tags[f"SUBDATASET_{number}_NAME"] for number in numbers_2d)
            return [b for p in parts for b in _bands(p, file, p.rpartition(":")[2].lstrip("/"))]
        bands = zip(dataset.indexes, dataset.descriptions, dataset.colorinterp, strict=True)
        return [
            Band(
                name,
                file,
                number,
                label or text or "",
                _picture(dataset, number),
                dataset.driver == "XYZ",
                dataset.tags(number).get("NETCDF_VARNAME", ""),
            )
            for number, text, colour in bands
            if colour != ColorInterp.alpha or dataset.count == 1
        ]


def _is_one_dimensional(tags: dict[str, str], number: int, driver: str) -> bool:
    """Return whether a subdataset is a coordinate, which a Zarr store lists too."""
    if driver != "Zarr":
        return False
    try:
        with open_dataset(tags[f"SUBDATASET_{number}_NAME"]) as array:
            return bool(array.height == 1)
    except GDAL_ERRORS:
        return True


def _picture(dataset: rasterio.DatasetReader, number: int) -> str:
    colour = dataset.colorinterp[number - 1]
    if colour == ColorInterp.palette:
        colours = dataset.colormap(number).items()
        return "grey" if all(rgba[:3] == (at,) * 3 for at, rgba in colours) else "coloured"
    if colour not in _RGB:
        return ""
    if dataset.colorinterp[:3] != _RGB:
        return "coloured"
    corner = dataset.read((1, 2, 3), window=((0, min(dataset.height, 64)), (0, dataset.width)))
    return "grey" if (corner == corner[0]).all() else "coloured"


def _listed(bands: list[Band]) -> str:
    labels = (band.label or band.variable for band in bands)
    names = [f"{n} ({label})" if label else str(n) for n, label in enumerate(labels, 1)]
    if len(names) > _MOST_LISTED:
        names[_MOST_LISTED - 1 : -1] = ["..."]
    return ", ".join(names)
