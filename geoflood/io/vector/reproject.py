"""Bring the features that an option names into the DEM's CRS, and check that they fit."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyproj
import shapely
from shapely import GeometryType

from geoflood.array_types import Array
from geoflood.errors import FileError, GeofloodError, warn
from geoflood.features.batches import FeatureBatch
from geoflood.georef import crs as systems
from geoflood.georef.grid import Grid
from geoflood.io.vector.files import LONGITUDE_LATITUDE, RawBatch, load
from geoflood.io.vector.spreadsheet import field_key
from geoflood.spec.feature_sources import FeatureSource
from geoflood.spec.options import FeatureSchema

_KINDS = {"points": 0, "lines": 1, "polygons": 2}  # by their dimensions
_MULTIPART = GeometryType.MULTIPOINT


def read_features(
    option: str, sources: Sequence[FeatureSource], wanted: FeatureSchema, grid: Grid
) -> Iterator[FeatureBatch]:
    """Yield an option's features as single parts in the DEM's CRS, in the order given."""
    total = blanks = offs = 0
    for each in sources:
        for batch in load(
            each, lambda name: wanted.other_fields or _is_called(name, wanted.number)
        ):
            source = _in_parts(option, batch, wanted.kinds, wanted.number)
            shapes = _wrapped_longitudes(_reprojected(source, grid), grid)
            blank = shapely.is_missing(shapes)
            off = ~blank & ~_on_the_dem(shapes, grid)
            total, blanks, offs = total + shapes.size, blanks + blank.sum(), offs + off.sum()
            shapes[off] = None
            named = next((name for name in source.fields if _is_called(name, wanted.number)), None)
            amounts = _amounts(source.fields[named]) if named else np.full(shapes.size, np.nan)
            yield FeatureBatch(shapes, source.fields, amounts)
    if not total:
        warn(f"There are no {option} in {', '.join(map(str, sources))}.")
    for count, fault in ((blanks, "no shape or coordinates"), (offs, "no place on the DEM")):
        if count:
            warn(f"Of the {total:,} {option}, {count:,} {'has' if count == 1 else 'have'} {fault}.")


def _in_parts(option: str, source: RawBatch, kinds: Sequence[str], number: str | None) -> RawBatch:
    """Split multi-part shapes, and check their types. An empty shape stays as None."""
    shapes, rows = source.shapes, np.arange(source.shapes.size)
    while (
        multipart := (shapely.get_type_id(shapes) >= _MULTIPART) & ~shapely.is_empty(shapes)
    ).any():
        parts, whole = shapely.get_parts(shapes[multipart], return_index=True)
        rows = np.concatenate((rows[~multipart], rows[multipart][whole]))
        order = np.argsort(rows, kind="stable")
        shapes, rows = np.concatenate((shapes[~multipart], parts))[order], rows[order]
    shapes = shapes.copy()
    shapes[shapely.is_empty(shapes)] = None

    allowed = np.isin(shapely.get_dimensions(shapes), [-1, *(_KINDS[kind] for kind in kinds)])
    if not allowed.all():
        first = np.argmin(allowed)
        raise FileError(
            f"The {option} must be {' or '.join(kinds)}, but feature "
            f"{source.first + rows[first] + 1} of {source.name} is a {shapes[first].geom_type}."
        )
    for name, column in source.fields.items():
        if _is_called(name, number):
            _require_amounts(source, name, column)
    return source._replace(shapes=shapes, fields={k: v[rows] for k, v in source.fields.items()})


def _is_called(name: str, wanted: str | None) -> bool:
    return wanted is not None and field_key(name) == field_key(wanted)


def _amount(value: Any) -> float:
    """Parse a number. A blank gives NaN, and other text -1."""
    try:
        return np.nan if value is None or not str(value).strip() else float(value)
    except ValueError:
        return -1


def _amounts(column: Array) -> Array:
    return np.array(list(map(_amount, column)) if column.dtype == object else column, np.float64)


def _require_amounts(source: RawBatch, name: str, column: Array) -> None:
    amounts = _amounts(column)
    if (wrong := (amounts < 0) | np.isinf(amounts)).any():
        first = int(np.argmax(wrong))
        raise FileError(
            f"The {name} of feature {source.first + first + 1} of {source.name} must be a number "
            "from 0 up, or empty, "
            f"not {column[first : first + 1].tolist()[0]!r}."
        )


def _reprojected(source: RawBatch, grid: Grid) -> Array:
    shapes, dem = source.shapes, grid.projection
    if source.crs and not dem:
        warn(f"The DEM has no CRS, so the coordinates of {source.name} were taken as they are.")
    if not dem:
        return shapes
    if source.crs:
        return _transformed(source, source.crs, dem)
    may_be_degrees = (
        not dem.is_geographic and (np.abs(shapely.get_coordinates(shapes)) <= 360).all()
    )
    if may_be_degrees and not _on_the_dem(shapes, grid).any() and dem.geodetic_crs:
        from_degrees = _transformed(source, LONGITUDE_LATITUDE, dem)
        if _on_the_dem(from_degrees, grid).any():
            warn(
                f"The coordinates of {source.name} were read as longitude and latitude, as only "
                "then do they lie on the DEM."
            )
            return from_degrees
    return shapes


def _transformed(source: RawBatch, crs: Any, dem: pyproj.CRS) -> Array:
    own = pyproj.CRS(crs)
    if own.equals(dem, ignore_axis_order=True):
        return source.shapes
    if (transformer := systems.transformer(own, dem)) is None:
        raise GeofloodError(
            f"The CRS of {source.name} cannot be turned into the DEM's; save it in that of the DEM."
        )
    moved: Array = shapely.transform(source.shapes, transformer.transform, interleaved=False)
    return moved


def _wrapped_longitudes(shapes: Array, grid: Grid) -> Array:
    """Shift shapes by 360° for a DEM whose longitudes go beyond 180°."""
    if not grid.in_degrees or np.abs(grid.corners()[0]).max() <= grid.full_turn / 2:
        return shapes
    places, owners = shapely.get_coordinates(shapes, return_index=True)
    middles = shapely.bounds(shapes)[:, ::2].mean(axis=1)
    turns = np.round(np.nan_to_num((grid.middle - middles) / grid.full_turn, posinf=0, neginf=0))
    places[:, 0] += turns[owners] * grid.full_turn
    moved: Array = shapely.set_coordinates(shapes.copy(), places)
    return moved


def _on_the_dem(shapes: Array, grid: Grid) -> Array:
    frame = shapely.polygons(np.column_stack(grid.corners()))
    shapely.prepare(frame)
    places, owners = shapely.get_coordinates(shapes, return_index=True)
    on: Array = ~shapely.is_missing(shapes)
    on[owners[~np.isfinite(places).all(axis=1)]] = False
    on[on] = shapely.intersects(frame, shapes[on])
    return on
