"""Load one source of features: a file, shapes in memory or typed coordinates."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from geoflood.array_types import Array
from geoflood.errors import FileError, root_cause
from geoflood.io.vector.amounts import AmountFields
from geoflood.io.vector.datasets import TEXT_TABLES, Layer, list_layers, opened_layer
from geoflood.io.vector.ogr import read_fields, read_layer
from geoflood.io.vector.raw import RawBatch, as_text
from geoflood.io.vector.spreadsheet import read_cells, read_csv
from geoflood.spec.feature_sources import (
    FeatureFile,
    FeatureSchema,
    FeatureSource,
    InMemory,
    TypedBox,
)

# A zip with a password gives a RuntimeError.
_UNREADABLE = DataSourceError, DataLayerError, OSError, zipfile.BadZipFile, zlib.error, RuntimeError
_MOST_INT = np.uint64(np.iinfo(np.int64).max)


def name_of(source: FeatureSource) -> str:
    """Return a source's name for messages."""
    if isinstance(source, FeatureFile):
        return str(source.path)
    if isinstance(source, InMemory):
        return "the given shapes"
    return f"the {'box' if isinstance(source, TypedBox) else 'point'} {source}"


def require_present(sources: Iterable[FeatureSource]) -> None:
    """Raise FileError if a source's file does not exist."""
    for source in sources:
        if isinstance(source, FeatureFile) and not os.path.exists(source.path):
            raise FileError(f"{source.path} does not exist.")


def has_layers(path: Path) -> bool:
    """Return whether a file holds vector layers or a table."""
    try:
        return bool(list_layers(path))
    except (*_UNREADABLE, FileError):
        return False


def load(source: FeatureSource, schema: FeatureSchema, amount: AmountFields) -> Iterator[RawBatch]:
    """Yield at least one batch of features. Fields that are not needed may be left out."""
    if isinstance(source, FeatureFile):
        yield from _read_file(source, schema, amount)
    elif isinstance(source, InMemory):
        yield from _of_memory(source.shapes, schema, amount).split()
    elif isinstance(source, TypedBox):
        west, south, east, north = source.bounds
        shape = shapely.box(
            west, south, east + 360 * (east < west and max(west, -east) <= 180), north
        )
        yield RawBatch(np.array([shape]), {})
    else:
        yield RawBatch(shapely.points([[source.x, source.y]]), {})


def _needed(schema: FeatureSchema, amount: AmountFields, names: list[str]) -> list[str]:
    measured = amount.find(names)
    amount.warn_of_likely_fields(names)
    return [name for name in names if schema.other_fields or name in measured]


def _read_file(
    source: FeatureFile, schema: FeatureSchema, amount: AmountFields
) -> Iterator[RawBatch]:
    require_present([source])
    keys = dict(source.keys)
    with _explained(source), opened_layer(source.path, keys.get("layername")) as layer:
        encoding = keys.get("encoding")
        if not layer.has_geometry:
            yield from _of_table(layer, encoding, schema, amount).split()
            return
        needs_text = schema.other_fields or not all(
            (each.given or "").isascii() for each in amount.each
        )
        if layer.dataset.suffix.lower() == ".shp" and not needs_text:
            encoding = encoding or "ISO-8859-1"  # decodes any name, whatever the .cpg says
        yield from read_layer(amount.source, layer, encoding, partial(_needed, schema, amount))


@contextmanager
def _explained(source: FeatureFile) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise FileError(
            f"The text in {source.path} is not in {getattr(error, 'encoding', 'its encoding')}; "
            f'name the right encoding, as in "{source.path.name}|encoding=cp1252".'
        ) from error
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or root_cause(error).partition(";")[0]
        if "not recognized" in cause:
            cause = _why_unknown(source.path)
        raise FileError(f"{source.path} cannot be read as features ({cause}).") from error


def _why_unknown(path: Path) -> str:
    if path.is_file() and not path.stat().st_size:
        return "it is empty"
    return (
        "it is in no vector format that GDAL knows; if it was edited as text, remove whatever was "
        "added around the data, such as comments and spaces"
    )


def _of_table(
    layer: Layer, encoding: str | None, schema: FeatureSchema, amount: AmountFields
) -> RawBatch:
    points = "points" in schema.kinds
    if layer.dataset.suffix.lower() in TEXT_TABLES:
        sheet = read_csv(layer.dataset, amount, encoding, points)
    else:
        sheet = read_cells(read_fields(layer, encoding), amount, points)
    amount.warn_of_likely_fields(sheet.fields)
    prj = layer.dataset.with_suffix(".prj")  # as GDAL writes it beside WKT
    crs = sheet.crs or (prj.read_text("latin-1") if sheet.is_wkt and prj.is_file() else None)
    return RawBatch(sheet.shapes, sheet.fields, crs)


def _of_memory(given: Any, schema: FeatureSchema, amount: AmountFields) -> RawBatch:
    fields = {}
    if hasattr(given, "columns"):
        columns: dict[str, Any] = {}
        for number, (name, column) in enumerate(given.items(), 1):
            if name != given.geometry.name:  # a second of one name is numbered, as in a CSV
                columns[f"{name}_{number}" if str(name) in columns else str(name)] = column
        fields = {name: _of_series(columns[name]) for name in _needed(schema, amount, [*columns])}
    shapes = np.array(list(getattr(given, "geometry", given)), object)
    return RawBatch(shapes, fields, getattr(given, "crs", None))


def _of_series(column: Any) -> Array:
    """Return a pandas column as numbers, or else as text. Integers with gaps are masked."""
    from pandas.api.types import infer_dtype

    empty, values = column.isna().to_numpy(), np.asarray(column)
    if infer_dtype(column) in ("integer", "boolean") and values.dtype.kind not in "biu":
        given = np.array(column[~empty].tolist())
        if given.dtype.kind in "bi":
            exact: Array = np.ma.masked_all(empty.size, given.dtype)
            exact[~empty] = given
            return exact
    # A GeoPackage holds neither half floats nor integers of more than 63 bits.
    if values.dtype == np.float16:
        return values.astype(np.float32)
    if values.dtype.kind in "bif" or (values.dtype.kind == "u" and (values <= _MOST_INT).all()):
        return values
    return as_text(None if lacks else each for each, lacks in zip(column, empty, strict=True))
