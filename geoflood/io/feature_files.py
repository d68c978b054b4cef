"""One source of features, as it is: shapes, fields and a CRS."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyogrio.raw
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyogrio.util import vsi_path

from geoflood.errors import FileError, first_cause
from geoflood.grid import Array
from geoflood.hydrology.features import Columns
from geoflood.io.gdal import ignoring
from geoflood.io.spreadsheet import Sheet, read_csv, read_rows
from geoflood.places import FeatureFile, InMemory, Place

LONGITUDE_LATITUDE = "OGC:CRS84"
_TEXT_TABLES = (".csv", ".tsv", ".txt")


class Loaded(NamedTuple):
    name: str  # for messages
    shapes: Array
    fields: Columns
    crs: Any


def load(place: Place) -> Loaded:
    if isinstance(place, FeatureFile):
        return _read_file(place)
    if not isinstance(place, InMemory):
        return Loaded(f"the point {place}", shapely.points([[place.x, place.y]]), {}, None)
    given, fields = place.shapes, {}
    if hasattr(given, "columns"):
        others = given.drop(columns=given.geometry.name)
        fields = {str(name): _plain(column) for name, column in others.items()}
    shapes = np.array(list(getattr(given, "geometry", given)), object)
    return Loaded("the given shapes", shapes, fields, getattr(given, "crs", None))


def _read_file(place: FeatureFile) -> Loaded:
    path = place.path
    try:
        if not os.path.exists(path):
            raise FileError(f"{path} does not exist.")
        if path.suffix.lower() in _TEXT_TABLES and not _has_wkt_column(path):
            return _of_sheet(path, read_csv(path))
        with _plainly_named(path) as name, ignoring(UserWarning, "Measured"):
            layer = _choose_layer(place, pyogrio.list_layers(name))
            options = {"layer": layer, "force_2d": True, "datetime_as_string": True}
            about, _, shapes, columns = pyogrio.raw.read(name, **options)
    except (DataSourceError, DataLayerError, OSError) as error:
        cause = getattr(error, "strerror", None) or first_cause(error).partition(";")[0]
        raise FileError(f"{path} cannot be read as features ({cause}).") from error
    fields = dict(zip(about["fields"], map(_plain, columns), strict=True))
    if shapes is not None:
        fields.pop("WKT", None)
        return Loaded(str(path), shapely.from_wkb(shapes, on_invalid="fix"), fields, about["crs"])
    cells = (["" if cell is None else str(cell) for cell in column] for column in fields.values())
    rows = enumerate(map(list, [list(fields), *zip(*cells, strict=True)]), 1)
    if sheet := read_rows(path, list(rows)):
        return _of_sheet(path, sheet)
    raise FileError(f"{path} has no shapes, and no columns x and y, or lon and lat.")


def _of_sheet(path: Path, sheet: Sheet) -> Loaded:
    points = shapely.points(sheet.x, sheet.y)
    points[np.isnan(sheet.x + sheet.y)] = None
    return Loaded(str(path), points, sheet.fields, LONGITUDE_LATITUDE if sheet.in_degrees else None)


def _has_wkt_column(path: Path) -> bool:
    """That is how GDAL writes shapes into a CSV."""
    with path.open("rb") as file:
        return file.read(9).lstrip(b'\xef\xbb\xbf"').startswith((b"WKT,", b"WKT;", b'WKT"'))


@contextmanager
def _plainly_named(path: Path) -> Iterator[str]:
    """pyogrio takes a path for a URI, and silently cuts it at a ! or a ;."""
    name = str(path.absolute())
    if vsi_path(name).removeprefix("/vsizip/") == name:
        yield name
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in path.parent.glob(f"{glob.escape(path.stem)}.*"):
            if file.is_file():
                shutil.copy(file, Path(folder) / f"features{file.name[len(path.stem) :]}")
        yield str(Path(folder) / f"features{path.suffix}")


def _choose_layer(place: FeatureFile, layers: Array) -> str:
    names = [name for name, geometry in layers if geometry] or [name for name, _ in layers]
    if place.layer in layers[:, 0] or (len(names) == 1 and not place.layer):
        return place.layer or str(names[0])
    lacking = f"has no layer {place.layer}" if place.layer else f"has {len(names)} layers"
    example = f'"{place.path.name}|layername=NAME"'
    raise FileError(f"{place.path} {lacking}; pick one of {', '.join(names)}, as in {example}.")


def _plain(column: Any) -> Array:
    """Numbers, or else text and None."""
    values = np.asarray(column)
    if values.dtype.kind in "biuf":
        return values
    missing = column.isna() if hasattr(column, "isna") else [each is None for each in column]
    texts = [None if lacks else str(each) for each, lacks in zip(column, missing, strict=True)]
    return np.array(texts, object)
