"""Load one source of features: its shapes, fields and CRS."""

import glob
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyogrio.raw
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyogrio.util import vsi_path

from geoflood.array_types import Array
from geoflood.errors import FileError, root_cause
from geoflood.features.layers import Columns
from geoflood.io.gdal import ignoring
from geoflood.io.vector.spreadsheet import Sheet, read_csv, read_rows
from geoflood.spec.feature_sources import FeatureFile, FeatureSource, InMemory, TypedBox

LONGITUDE_LATITUDE = "OGC:CRS84"
BATCH = 50_000
# The first batch tells how many corners the features have.
_FIRST_BATCH, _BATCH_CORNERS = 2_000, 300_000
_TEXT_TABLES = (".csv", ".tsv", ".txt")


class RawBatch(NamedTuple):
    """Some features of one source, in its own CRS."""

    name: str  # for messages
    shapes: Array
    fields: Columns
    crs: Any
    first: int = 0  # how many features of its source come before


def require_present(sources: Iterable[FeatureSource]) -> None:
    """Raise FileError if a source's file does not exist."""
    for source in sources:
        if isinstance(source, FeatureFile) and not os.path.exists(source.path):
            raise FileError(f"{source.path} does not exist.")


def load(source: FeatureSource, wanted: Callable[[str], bool]) -> Iterator[RawBatch]:
    """Yield at least one batch of features. Fields that are not `wanted` may be left out."""
    if isinstance(source, FeatureFile):
        yield from _read_file(source, wanted)
    elif isinstance(source, InMemory):
        yield from _split(_of_memory(source.shapes, wanted))
    elif isinstance(source, TypedBox):
        west, south, east, north = source.bounds
        shape = shapely.box(
            west, south, east + 360 * (east < west and max(west, -east) <= 180), north
        )
        yield RawBatch(f"the box {source}", np.array([shape]), {}, None)
    else:
        yield RawBatch(f"the point {source}", shapely.points([[source.x, source.y]]), {}, None)


def _of_memory(given: Any, wanted: Callable[[str], bool]) -> RawBatch:
    fields = {}
    if hasattr(given, "columns"):
        others = given.drop(columns=given.geometry.name).items()
        fields = {str(name): _plain(column) for name, column in others if wanted(str(name))}
    shapes = np.array(list(getattr(given, "geometry", given)), object)
    return RawBatch("the given shapes", shapes, fields, getattr(given, "crs", None))


def _split(whole: RawBatch) -> Iterator[RawBatch]:
    for first in range(0, whole.shapes.size or 1, BATCH):
        rows = slice(first, first + BATCH)
        fields = {name: column[rows] for name, column in whole.fields.items()}
        yield whole._replace(shapes=whole.shapes[rows], fields=fields, first=first)


def _read_file(source: FeatureFile, wanted: Callable[[str], bool]) -> Iterator[RawBatch]:
    path = source.path
    require_present([source])
    try:
        if path.suffix.lower() in _TEXT_TABLES and not _has_wkt_column(path):
            yield from _split(_of_sheet(path, read_csv(path)))
        else:
            with _safe_path(path) as name:
                yield from _read_layer(source, name, wanted)
    except (DataSourceError, DataLayerError, OSError) as error:
        cause = getattr(error, "strerror", None) or root_cause(error).partition(";")[0]
        raise FileError(f"{path} cannot be read as features ({cause}).") from error


def _read_layer(
    source: FeatureFile, name: str, wanted: Callable[[str], bool]
) -> Iterator[RawBatch]:
    with ignoring(UserWarning, "Measured"):
        layer = _choose_layer(source, pyogrio.list_layers(name))
        about = pyogrio.read_info(name, layer=layer)
    options = {"layer": layer, "force_2d": True, "datetime_as_string": True}
    if about["geometry_type"] is None:
        found, _, _, columns = pyogrio.raw.read(name, **options)
        yield _of_cells(source.path, dict(zip(found["fields"], map(_plain, columns), strict=True)))
        return

    if not all(map(wanted, about["fields"])):  # pyogrio 0.10 sorts the names of a chosen few
        options["columns"] = list(filter(wanted, about["fields"]))
    first, count = 0, _FIRST_BATCH
    while True:
        with ignoring(UserWarning, "Measured"), ignoring(RuntimeWarning, "Non closed ring"):
            found, _, binary, columns = pyogrio.raw.read(
                name, skip_features=first, max_features=count, **options
            )
        fields = dict(zip(found["fields"], map(_plain, columns), strict=True))
        fields.pop("WKT", None)
        shapes = shapely.from_wkb(binary, on_invalid="fix")
        yield RawBatch(str(source.path), shapes, fields, found["crs"], first)
        first += count
        if shapes.size < count or first == about["features"]:
            return
        corners = int(shapely.get_num_coordinates(shapes).sum())
        count = max(min(BATCH, _BATCH_CORNERS * count // (corners or 1)), 1)


def _of_cells(path: Path, fields: Columns) -> RawBatch:
    cells = (["" if cell is None else str(cell) for cell in column] for column in fields.values())
    rows = enumerate(map(list, [list(fields), *zip(*cells, strict=True)]), 1)
    if sheet := read_rows(path, list(rows)):
        return _of_sheet(path, sheet)
    raise FileError(f"{path} has no shapes, and no columns x and y, or lon and lat.")


def _of_sheet(path: Path, sheet: Sheet) -> RawBatch:
    points = shapely.points(sheet.x, sheet.y)
    points[np.isnan(sheet.x + sheet.y)] = None
    return RawBatch(
        str(path), points, sheet.fields, LONGITUDE_LATITUDE if sheet.in_degrees else None
    )


def _has_wkt_column(path: Path) -> bool:
    """Return whether a CSV starts with a column WKT, as GDAL writes shapes."""
    with path.open("rb") as file:
        return file.read(9).lstrip(b'\xef\xbb\xbf"').startswith((b"WKT,", b"WKT;", b'WKT"'))


@contextmanager
def _safe_path(path: Path) -> Iterator[str]:
    """Yield a path that pyogrio can open. It cuts a path at ! or ;, so such a file is copied."""
    name = str(path.absolute())
    if vsi_path(name).removeprefix("/vsizip/") == name:
        yield name
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in path.parent.glob(f"{glob.escape(path.stem)}.*"):
            if file.is_file():
                shutil.copy(file, Path(folder) / f"features{file.name[len(path.stem) :]}")
        yield str(Path(folder) / f"features{path.suffix}")


def _choose_layer(source: FeatureFile, layers: Array) -> str:
    names = [name for name, geometry in layers if geometry] or [name for name, _ in layers]
    if source.layer in layers[:, 0] or (len(names) == 1 and not source.layer):
        return source.layer or str(names[0])
    lacking = f"has no layer {source.layer}" if source.layer else f"has {len(names)} layers"
    example = f'"{source.path.name}|layername=NAME"'
    raise FileError(f"{source.path} {lacking}; pick one of {', '.join(names)}, as in {example}.")


def _plain(column: Any) -> Array:
    """Return a column as numbers, or else as text and None."""
    values = np.asarray(column)
    if values.dtype.kind in "biuf":
        return values
    missing = column.isna() if hasattr(column, "isna") else [each is None for each in column]
    texts = [None if lacks else str(each) for each, lacks in zip(column, missing, strict=True)]
    return np.array(texts, object)
