"""Damage that GDAL would read past without a word."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

_BLOCK = 2**20
_HEADER_LINES = re.compile(
    rb"(?:\s*(?:n(?:cols|rows)|[xy]llc\w+|cellsize|d[xy]|nodata_value)\s+\S+)*", re.IGNORECASE
)


def find_damage(path: Path, dataset: Any) -> str | None:
    """What is wrong with the file behind an open dataset, if anything."""
    try:
        if dataset.driver == "AAIGrid":
            with _unpacked(path, dataset.name) as file:
                return _ascii_grid_damage(file, dataset.width * dataset.height)
        if path.suffix.lower() in (".zip", ".gz"):
            with _unpacked(path, dataset.name) as file:
                while file.read(_BLOCK):  # the checksum is compared at the end
                    pass
            return None
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        return str(error)
    if _stores_plain_cells(path, dataset):
        cells = dataset.width * dataset.height * dataset.count
        needed, size = cells * np.dtype(dataset.dtypes[0]).itemsize, path.stat().st_size
        if size < needed:
            return f"it has {size:,} bytes, but its cells need {needed:,}"
    return None


def _stores_plain_cells(path: Path, dataset: Any) -> bool:
    """The formats whose missing end is read as zeros."""
    if dataset.driver == "netCDF":
        with path.open("rb") as file:
            return file.read(3) == b"CDF"
    return bool(dataset.driver == "ENVI" and "file_compression" not in dataset.tags(ns="ENVI"))


@contextmanager
def _unpacked(path: Path, dataset_name: str) -> Iterator[IO[bytes] | gzip.GzipFile]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            inside = dataset_name.partition(f"{path.absolute()}/")[2]
            member = max((name for name in archive.namelist() if inside.startswith(name)), key=len)
            with archive.open(member) as file:
                yield file
    else:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file


def _ascii_grid_damage(file: IO[bytes] | gzip.GzipFile, cells: int) -> str | None:
    """GDAL reads a word as 0, and shears the rows if there are more values than cells."""
    text = file.read(_BLOCK)
    header = _HEADER_LINES.match(text)
    text, count = text[header.end() if header else 0 :], 0
    while text:
        more = file.read(_BLOCK)
        words = text.rstrip(b"\x1a").replace(b",", b".").split()
        text = (words.pop() if more and words and not text[-1:].isspace() else b"") + more
        for word in set(words):
            try:
                float(word)
            except ValueError:
                return f"{word[:20].decode(errors='replace')!r} is not a number"
        count += len(words)
    return None if count == cells else f"it has {count:,} values for {cells:,} cells"
