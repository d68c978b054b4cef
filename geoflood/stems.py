"""What a file's name says: whether it is a raster, and its stem."""

from pathlib import PurePath

_ARCHIVE_SUFFIXES = (".zip", ".gz")
_RASTER_SUFFIXES = (
    *(".tif", ".tiff", ".vrt", ".asc", ".hgt", ".dem", ".nc", ".nc4", ".img", ".bil", ".flt"),
    *(".grd", ".sdat", ".rst", ".bt", ".dt0", ".dt1", ".dt2", ".jp2", ".xyz", ".zarr"),
)


def _unpacked(name: str) -> PurePath:
    path = PurePath(name)
    return PurePath(path.stem) if path.suffix.lower() in _ARCHIVE_SUFFIXES else path


def is_raster_name(name: str) -> bool:
    """Whether a file that was found, not named, is taken for a DEM."""
    is_raster = _unpacked(name).suffix.lower() in _RASTER_SUFFIXES or name.lower().endswith(".zip")
    return is_raster and not name.startswith(".")


def stem_of(name: str) -> str:
    return _unpacked(name).stem
