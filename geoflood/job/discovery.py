"""Expand the user's files, folders and patterns into jobs."""

import glob
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from geoflood.errors import UsageError
from geoflood.io.gdal import GDAL_ERRORS, open_dataset
from geoflood.io.write.geotags import VERSION_TAG
from geoflood.spec.addresses import Address, Remote, address_of
from geoflood.spec.feature_sources import InMemory
from geoflood.spec.filenames import all_files, is_named_like_an_output, is_raster_name, stem_of
from geoflood.spec.options import Settings
from geoflood.spec.rain_amounts import AmountFile


@dataclass(frozen=True)
class Job:
    """One DEM or mosaic to process."""

    name: str  # the path as it was given, or the mosaic's name
    stem: str
    paths: tuple[Address, ...]


def find_jobs(arguments: Sequence[str], settings: Settings) -> list[Job]:
    """Return the jobs. Raises UsageError if one would overwrite an input or another's files."""
    if not all(arguments):
        raise UsageError("A DEM's name is empty; is a shell variable unset?")
    if not all(isinstance(each, AmountFile | InMemory) for each in settings.rasters.values()):
        raise UsageError("`run` takes rasters as paths; for arrays, use Drainage.")
    names = [name for argument in arguments for name in _expand(argument, settings.out_dir)]
    # A shell's `*.tif` brings along the outputs of the last run.
    names = [name for name in names if not _is_earlier_output(name, settings.out_dir)] or names
    paths = tuple(map(address_of, names))
    shown = (
        str(path) if isinstance(path, Remote) else n for n, path in zip(names, paths, strict=True)
    )
    jobs = [
        Job(name, stem_of(p.absolute().name), (p,)) for name, p in zip(shown, paths, strict=True)
    ]
    if settings.mosaic is not None:
        jobs = [Job(settings.mosaic, settings.mosaic, paths)]

    by_stem: dict[str, Job] = {}
    for job in jobs:
        other = by_stem.setdefault(job.stem.casefold(), job)
        if other is not job:
            raise UsageError(
                f"{other.name} and {job.name} have the same stem, so they would write the same "
                "files; rename one, or run them into different folders."
            )
    folder = Path(_real(settings.out_dir))
    files = (file for job in jobs for file in all_files(job.stem, settings.outputs, settings))
    planned = {os.path.normcase(folder / file) for file in files}
    rasters = (each.address for each in settings.rasters.values() if isinstance(each, AmountFile))
    for path in [*paths, *rasters, *settings.feature_files]:
        if isinstance(path, Path) and _real(path) in planned:
            raise UsageError(f"The input {path} would be overwritten; choose another folder.")
    return jobs


def _expand(argument: str, out_dir: Path) -> list[str]:
    """Return the files of a folder or pattern. With no match it stays, and fails as missing."""
    if isinstance(path := address_of(argument), Remote):
        return [argument]
    is_one_raster = path.suffix == ".zarr" or os.path.exists(path / "hdr.adf")  # an ArcInfo grid
    if os.path.isdir(path) and not is_one_raster:
        found = sorted(str(file) for file in path.glob("*") if is_raster_name(file.name))
        return [name for name in found if not _is_our_raster(name)] or [argument]
    if os.path.exists(path):
        return [argument]
    names_a_format = path.suffix and not glob.has_magic(path.suffix)
    found = [
        name
        for name in sorted(glob.glob(argument, recursive=True))  # noqa: PTH207 (may be absolute)
        if (names_a_format or is_raster_name(Path(name).name))
        and not _is_earlier_output(name, out_dir)
    ]
    return found or [argument]


def _is_earlier_output(name: str, out_dir: Path) -> bool:
    return _real(Path(name).parent) == _real(out_dir) and _is_our_raster(name)


def _is_our_raster(name: str) -> bool:
    if is_named_like_an_output(name):
        with suppress(UnicodeError, *GDAL_ERRORS), open_dataset(Path(name).absolute()) as dataset:
            return VERSION_TAG in dataset.tags()
    return False


def _real(name: str | Path) -> str:
    return os.path.normcase(os.path.realpath(name))
