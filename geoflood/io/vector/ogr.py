"""Read a layer's shapes and fields through pyogrio."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pyogrio.raw
import shapely

from geoflood.array_types import Array
from geoflood.features.layers import Columns
from geoflood.io.gdal import ignoring
from geoflood.io.vector import geojson, raw, sizes
from geoflood.io.vector.datasets import Layer
from geoflood.io.vector.raw import CAD_TEXT, RawBatch, as_text

_FIRST_READ = 2_000  # which tells how many vertices the features have
_BYTES_A_VERTEX = 16
_COPIES = 5  # of a shape, on its way through GDAL
# The other formats are parsed from their start for each read, so they are read in one.
_SEEKABLE = ("GPKG", "ESRI Shapefile", "SQLite", "OpenFileGDB")
_CAD = ("DXF", "DGN", "CAD")


def read_layer(
    source: str, layer: Layer, encoding: str | None, choose: Callable[[list[str]], list[str]]
) -> Iterator[RawBatch]:
    """Yield at least one batch, with the fields that `choose` picks from all."""
    with ignoring(UserWarning, "Measured"):
        about = pyogrio.read_info(layer.address, layer.name, encoding)
    names, is_cad = about["fields"].tolist(), about["driver"] in _CAD
    chosen = {*choose(names), *[CAD_TEXT] * is_cad}
    # pyogrio 0.10 sorts the names of a chosen few.
    columns = None if chosen >= {*names} else [name for name in names if name in chosen]
    exact = cache(partial(_integers, layer, encoding))

    first, count = 0, _FIRST_READ if about["driver"] in _SEEKABLE else None
    offsets = sizes.shape_offsets(layer.dataset, about) if count else None
    while True:
        stored = 0 if count else layer.dataset.stat().st_size
        if count and offsets is not None:
            count, stored = _within_a_batch(offsets[first : first + count + 1])
        sizes.reserve_to_read(layer.dataset, stored, count or about["features"], len(chosen))
        rows = {"columns": columns, "skip_features": first, "max_features": count}
        binary, fields = _read(layer, encoding, exact, **rows)
        if about["driver"] in geojson.DRIVERS:
            geojson.warn_of_lost_features(source, layer.dataset, binary.size)
        vertices = np.array([len(each or b"") // _BYTES_A_VERTEX for each in binary], np.int64)
        for batch in RawBatch(binary, fields, about["crs"], first, is_cad).split(vertices):
            sizes.reserve_for_vertices(
                int(vertices[batch.first - first :][: batch.shapes.size].sum())
            )
            with np.errstate(invalid="ignore"):
                shapes = shapely.from_wkb(batch.shapes, on_invalid="fix")
            yield batch._replace(shapes=shapes)
        first += binary.size
        if count is None or binary.size < count or first == about["features"]:
            return
        count = max(min(raw.BATCH, raw.BATCH_VERTICES * count // (int(vertices.sum()) or 1)), 1)


def _within_a_batch(offsets: Array) -> tuple[int, int]:
    """Return how many of some features to read, at least one, and the bytes that this takes."""
    so_far = offsets[1:] - offsets[:1]
    count = max(int(so_far.searchsorted(raw.BATCH_VERTICES * _BYTES_A_VERTEX, "right")), 1)
    return count, _COPIES * int(so_far[:count].max(initial=0))


def read_fields(layer: Layer, encoding: str | None) -> Columns:
    """Return all fields of a layer that has no geometry."""
    return _read(layer, encoding, partial(_integers, layer, encoding))[1]


def _read(
    layer: Layer, encoding: str | None, exact: Callable[[str], dict[int, int]], **options: Any
) -> tuple[Array, Columns]:
    """Return the shapes as WKB, and the fields. Integers and booleans with gaps are masked."""
    options |= {"force_2d": True, "datetime_as_string": True, "return_fids": True}
    with ignoring(UserWarning, "Measured"), ignoring(RuntimeWarning, "Non closed ring"):
        about, ids, binary, columns = pyogrio.raw.read(
            layer.address, layer.name, encoding, **options
        )
    fields: Columns = {}
    for name, dtype, column in zip(about["fields"], about["dtypes"], columns, strict=True):
        if column.dtype.kind == "f" and dtype.startswith(("int", "bool")):
            empty = np.isnan(column)
            if (np.abs(column) >= 2**53).any():  # pyogrio has rounded them to floats
                by_id = exact(name)
                column = np.array([by_id.get(each, 0) for each in ids.tolist()])
            column = np.ma.array(np.where(empty, 0, column).astype(dtype), mask=empty)
        fields[name] = column if column.dtype.kind in "biuf" else as_text(column)
    return binary, fields


def _integers(layer: Layer, encoding: str | None, name: str) -> dict[int, int]:
    """Return a field's values by feature id. With no empty value among them, they stay exact."""
    where = '"{}" IS NOT NULL'.format(name.replace('"', '""'))
    _, ids, _, (values,) = pyogrio.raw.read(
        layer.address, layer.name, encoding, [name], False, where=where, return_fids=True
    )
    return dict(zip(ids.tolist(), values.tolist(), strict=True))
