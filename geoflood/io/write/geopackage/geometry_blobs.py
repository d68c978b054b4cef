"""Encode geometries for a GeoPackage: its own header, and then well-known binary (WKB)."""

import numpy as np
import shapely
from numpy.lib.stride_tricks import sliding_window_view

from geoflood.array_types import Array
from geoflood.features.geometries import Geometries
from geoflood.features.ragged import Ragged
from geoflood.io.write.geopackage.records import Blobs

_LITTLE_ENDIAN, _WITH_BOUNDS = 1, 2
_POINT, _LINE, _POLYGON, _MULTIPOLYGON = 1, 2, 3, 6


def geometry_blobs(shapes: Ragged | Geometries, bounds: Array, srs_id: int) -> Blobs:
    """Encode geometries. For ragged ones, each level of headers is inserted in bulk."""
    if isinstance(shapes, Geometries):
        headers = _side_by_side(_header(srs_id, _WITH_BOUNDS), bounds.astype("<f8"))
        binary = shapely.to_wkb(shapes.shapes, output_dimension=2, byte_order=_LITTLE_ENDIAN)
        return Blobs.of([bytes(head) + own for head, own in zip(headers, binary, strict=True)])
    content = np.ascontiguousarray(shapes.corners, "<f8").reshape(-1).view(np.uint8)
    edges = 16 * np.arange(len(shapes.corners) + 1)
    for starts, headers in _levels(shapes, bounds, srs_id):
        edges = edges[starts] + headers.shape[1] * np.arange(starts.size)
        is_header = np.zeros(edges[-1], np.bool_)
        sliding_window_view(is_header, headers.shape[1], writeable=True)[edges[:-1]] = True
        inner, content = content, np.empty(is_header.size, np.uint8)
        content[is_header], content[~is_header] = headers.ravel(), inner
    return Blobs(content, edges)


def _levels(shapes: Ragged, bounds: Array, srs_id: int) -> list[tuple[Array, Array]]:
    """Return each level's offsets and header bytes, from the innermost level out."""
    own = _header(srs_id, _WITH_BOUNDS if shapes.starts else 0)
    counts = [np.diff(starts).astype("<u4")[:, None] for starts in shapes.starts]
    bounds = bounds.astype("<f8")
    match counts:
        case [corners]:
            headers = [_side_by_side(own, bounds, _kind(_LINE), corners)]
        case [corners, rings, polygons]:
            headers = [
                _side_by_side(corners),
                _side_by_side(_kind(_POLYGON), rings),
                _side_by_side(own, bounds, _kind(_MULTIPOLYGON), polygons),
            ]
        case _:
            return [(np.arange(len(bounds) + 1), _side_by_side(own, _kind(_POINT), bounds[:, :0]))]
    return list(zip(shapes.starts, headers, strict=True))


def _header(srs_id: int, flags: int) -> bytes:
    return b"GP\0" + bytes([_LITTLE_ENDIAN | flags]) + srs_id.to_bytes(4, "little", signed=True)


def _kind(code: int) -> bytes:
    return bytes([_LITTLE_ENDIAN]) + code.to_bytes(4, "little")


def _side_by_side(*fields: bytes | Array) -> Array:
    """Join fields into rows of bytes. `bytes` repeat in each row; the last field is an array."""
    rows = len(fields[-1])
    return np.hstack(
        [
            np.tile(np.frombuffer(field, np.uint8), (rows, 1))
            if isinstance(field, bytes)
            else field.view(np.uint8)
            for field in fields
        ]
    )
