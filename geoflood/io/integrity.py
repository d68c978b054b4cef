"""Damage that GDAL would read past without a word."""

import gzip
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import isal_zlib

from geoflood.io.gdal import complaints, open_dataset

_READ_BYTES = 2**20
_FAILED_READ = re.compile(r"IO error|VSIFReadL|read error", re.IGNORECASE)
_NETCDF_TYPE_BYTES = (0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8)
_HEADER_LINES = re.compile(
    rb"(?:\s*(?:n(?:cols|rows)|[xy]llc\w+|cellsize|d[xy]|nodata_value)\s+\S+)*", re.IGNORECASE
)

File = IO[bytes] | gzip.GzipFile


def find_damage(path: Path, dataset_name: str) -> str | None:
    """What is wrong with the file behind a dataset, if anything."""
    with complaints() as heard, open_dataset(dataset_name) as dataset:
        driver, cells = dataset.driver, dataset.width * dataset.height
        envi = dataset.tags(ns="ENVI") if driver == "ENVI" else {}
        cell_bytes = dataset.count * np.dtype(dataset.dtypes[0]).itemsize
    # The cells may be whole and the nodata value or the CRS, which follow them, lost.
    if any(map(_FAILED_READ.search, heard)):
        return "part of its header is missing"
    if path.is_dir():
        return None
    try:
        with _unpacked(path, dataset_name) as file:
            if driver == "AAIGrid":
                return _ascii_grid_damage(file, cells)
            needed = _classic_netcdf_size(file) if driver == "netCDF" else 0
            if envi and "file_compression" not in envi:
                needed = int(envi.get("header_offset", 0)) + cells * cell_bytes
            # An archive compares its checksum only when it is read to the end.
            while path.suffix.lower() in (".zip", ".gz") and file.read(_READ_BYTES):
                pass
            size = file.seek(0, os.SEEK_END)
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        return str(error)
    return f"it has {size:,} bytes, but needs {needed:,}" if size < needed else None


def deflate_damage(dataset: Any, band: int, rows: slice, columns: slice) -> str | None:
    """libtiff stops inflating once a block is full, and so can miss the checksum that follows."""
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


@contextmanager
def _unpacked(path: Path, dataset_name: str) -> Iterator[File]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            inside = dataset_name.partition(f"{path.absolute()}/")[2]
            member = max((name for name in archive.namelist() if inside.startswith(name)), key=len)
            with archive.open(member) as file:
                yield file
    else:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file


def _ascii_grid_damage(file: File, cells: int) -> str | None:
    """GDAL reads a word as 0, and shears the rows if there are more values than cells."""
    text = file.read(_READ_BYTES)
    header = _HEADER_LINES.match(text)
    text, count = text[header.end() if header else 0 :], 0
    while text:
        more = file.read(_READ_BYTES)
        words = text.rstrip(b"\x1a").replace(b",", b".").split()
        text = (words.pop() if more and words and not text[-1:].isspace() else b"") + more
        for word in set(words):
            try:
                float(word)
            except ValueError:
                return f"{word[:20].decode(errors='replace')!r} is not a number"
        count += len(words)
    return None if count == cells else f"it has {count:,} values for {cells:,} cells"


def _classic_netcdf_size(file: File) -> int:
    """Where the header says that the last variable ends. What is cut off would be read as 0."""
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
