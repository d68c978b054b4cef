"""Detect corrupt files that GDAL would read without an error."""

import gzip
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import isal_zlib

from geoflood.io.read.zip_names import as_gdal_names_it

_READ_BYTES = 2**20
_FAILED_READ = re.compile(r"IO error|VSIFReadL|read error", re.IGNORECASE)
_NETCDF_TYPE_BYTES = (0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8)


def size_damage(file: IO[bytes], dataset: Any) -> str | None:
    """Describe a truncated netCDF or ENVI file, whose missing cells GDAL would read as 0."""
    needed = _classic_netcdf_size(file) if dataset.driver == "netCDF" else 0
    if dataset.driver == "ENVI" and "file_compression" not in (envi := dataset.tags(ns="ENVI")):
        cell_bytes = dataset.count * np.dtype(dataset.dtypes[0]).itemsize
        needed = int(envi.get("header_offset", 0)) + dataset.width * dataset.height * cell_bytes
    size = file.seek(0, os.SEEK_END) if needed else 0
    return f"it has {size:,} bytes, but needs {needed:,}" if size < needed else None


def header_damage(logged: list[str]) -> str | None:
    """Describe a failed read in GDAL's log, by which the nodata value or CRS may be lost."""
    return "part of its header is missing" if any(map(_FAILED_READ.search, logged)) else None


def archive_damage(path: Path, dataset_name: str) -> str | None:
    """Describe a corrupt zip or gzip file. It is read to the end, where its checksum is."""
    try:
        with ExitStack() as stack:
            if path.suffix.lower() == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(path))
                names = [n for n in archive.namelist() if f"/{as_gdal_names_it(n)}" in dataset_name]
                file: Any = (
                    stack.enter_context(archive.open(max(names, key=len))) if names else None
                )
            else:
                file = (
                    stack.enter_context(gzip.open(path)) if path.suffix.lower() == ".gz" else None
                )
            while file and file.read(_READ_BYTES):
                pass
    except NotImplementedError:  # Windows packs large files by a method that only GDAL has
        return None
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        is_padding = str(error).startswith("Not a gzipped file")
        return None if is_padding else str(error)
    return None


def deflate_damage(dataset: Any, band: int, rows: slice, columns: slice) -> str | None:
    """Describe a TIFF block that fails its checksum. libtiff may stop before it reads that."""
    is_local_tiff = dataset.driver == "GTiff" and Path(dataset.name).is_file()
    if not is_local_tiff or dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION") != "DEFLATE":
        return None
    sides = zip((rows, columns), dataset.block_shapes[band - 1], strict=True)
    blocks = [range(span.start // side, math.ceil(span.stop / side)) for span, side in sides]
    with Path(dataset.name).open("rb") as file:
        for y, x in product(*blocks):
            if start := dataset.get_tag_item(f"BLOCK_OFFSET_{x}_{y}", "TIFF", band):
                file.seek(int(start))
                size = int(dataset.get_tag_item(f"BLOCK_SIZE_{x}_{y}", "TIFF", band))
                try:
                    isal_zlib.decompress(file.read(size))
                except isal_zlib.error:  # type: ignore[misc]
                    return f"the block in row {y}, column {x} fails its checksum"
    return None


def _classic_netcdf_size(file: IO[bytes]) -> int:
    """Return the file size that a classic netCDF header implies."""
    if file.read(3) != b"CDF":
        return 0
    version = file.read(1)[0]

    def number(size: int = 8 if version == 5 else 4) -> int:
        return int.from_bytes(file.read(size), signed=True)

    def skip_values(size: int) -> None:
        file.read(-(-number() * size // 4) * 4)

    def named_items() -> Iterator[None]:
        number(4)  # the list's kind
        for _ in range(number()):
            skip_values(1)
            yield

    def skip_attributes() -> None:
        for _ in named_items():
            skip_values(_NETCDF_TYPE_BYTES[number(4)])

    records = max(number(), 0)
    lengths = [number() or records for _ in named_items()]
    skip_attributes()
    end = 0
    for _ in named_items():
        cells = math.prod(lengths[number()] for _ in range(number()))
        skip_attributes()
        size, _, start = _NETCDF_TYPE_BYTES[number(4)], number(), number(4 if version == 1 else 8)
        end = max(end, start + cells * size)
    return end
