"""Find out how much memory features take before they are read, and reserve it."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio.raw
import shapely

from geoflood.array_types import Array
from geoflood.chunks.machine import MB
from geoflood.chunks.reservation import reserve_for_features
from geoflood.errors import FileError
from geoflood.io.vector import geojson

_MOST_VERTICES = 50_000_000  # in one feature; a GeoPackage holds little more
_SMALL_FILE = 20 * MB  # which fits into a batch's memory even if it is one shape
_READ_WHOLE = (".kml", ".kmz", ".xlsx", ".ods")
# Measured peaks, in bytes.
_A_BYTE_OF_XML, _A_JSON_ARRAY = 10, 620
_A_BYTE_OF_CSV, _A_ROW, _A_CELL = 8, 1000, 100
_A_FEATURE, _A_VALUE = 100, 80
_A_VERTEX, _A_PART, _A_PART_OF_A_LINE = 200, 400, 1000


def reserve_to_open(dataset: Path) -> None:
    """Reserve what GDAL needs to open a file: all of some formats, or one GeoJSON feature."""
    suffix, size = dataset.suffix.lower(), 0
    if suffix in geojson.SUFFIXES:
        size = geojson.most_arrays(dataset) * _A_JSON_ARRAY
    elif suffix in _READ_WHOLE:
        size = _unpacked_bytes(dataset) * _A_BYTE_OF_XML
    reserve_for_features(f"the features of {dataset.name}", size)


def _unpacked_bytes(file: Path) -> int:
    if not zipfile.is_zipfile(file):
        return file.stat().st_size
    with zipfile.ZipFile(file) as archive:
        return sum(m.file_size for m in archive.infolist() if m.filename.lower().endswith("ml"))


def reserve_for_csv(file: Path) -> None:
    """Reserve memory to read a CSV, which is read whole."""
    size = 0
    with file.open("rb") as stream:
        while block := stream.read(MB):
            rows, cells = (max(map(block.count, marks)) for marks in (b"\n\r", b",;\t|"))
            size += len(block) * _A_BYTE_OF_CSV + rows * _A_ROW + cells * _A_CELL
    reserve_for_features(f"the features of {file.name}", size)


def reserve_for_cells(rows: int, columns: int) -> None:
    """Reserve memory to find the features in the cells of a workbook."""
    reserve_for_features(f"a table of {rows:,} rows", rows * (_A_ROW + columns * _A_CELL))


def reserve_to_read(dataset: Path, stored: int, features: int, fields: int) -> None:
    """Reserve memory to read some features, whose shapes take `stored` bytes in the file."""
    size = stored + features * (_A_FEATURE + fields * _A_VALUE)
    reserve_for_features(f"the features of {dataset.name}", size)


def shape_offsets(dataset: Path, about: dict[str, Any]) -> Array | None:
    """Return the bytes of shapes before each feature and after the last, if a large file tells."""
    if dataset.is_dir():
        dataset /= f"{about['layer_name']}.shp"
    if not dataset.is_file() or dataset.stat().st_size < _SMALL_FILE:
        return None
    if about["driver"] in ("GPKG", "SQLite"):
        column, table = (about[key].replace('"', '""') for key in ("geometry_name", "layer_name"))
        query = f'SELECT coalesce(length("{column}"), 0) AS bytes FROM "{table}"'
        return np.append(0, pyogrio.raw.read(dataset, sql=query)[3][0].cumsum(dtype=np.int64))
    for index in filter(Path.is_file, map(dataset.with_suffix, (".shx", ".SHX"))):
        # After a header, each record has its offset and its length, in words of two bytes.
        return np.append(0, 2 * np.fromfile(index, ">u4", offset=100)[1::2].cumsum(dtype=np.int64))
    return None


def reserve_for_vertices(count: int, parts: int = 0, parts_of_lines: int = 0) -> None:
    """Reserve memory to make shapes of so many vertices, and to take them apart."""
    size = count * _A_VERTEX + parts * _A_PART + parts_of_lines * (_A_PART_OF_A_LINE - _A_PART)
    reserve_for_features(f"features of {count:,} vertices", size)


def require_room(source: str, first: int, shapes: Array) -> None:
    """Refuse a feature that is past the limit, and reserve memory for the parts of all."""
    vertices, parts = shapely.get_num_coordinates(shapes), shapely.get_num_geometries(shapes)
    if vertices.max(initial=0) > _MOST_VERTICES:
        raise FileError(
            f"Feature {first + vertices.argmax() + 1} of {source} has {vertices.max():,} vertices, "
            f"and the limit is {_MOST_VERTICES:,}; simplify it, or split it."
        )
    parts[parts == 1] = 0
    of_lines = parts[shapely.get_dimensions(shapes) == 1]
    reserve_for_vertices(int(vertices.sum()), int(parts.sum()), int(of_lines.sum()))
