"""Bring the features that an option names into the DEM's CRS, and check that they fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyproj
import shapely
from shapely import GeometryType

from geoflood.errors import FileError, GeofloodError, warn
from geoflood.grid import Array, Grid
from geoflood.hydrology.features import Columns, Shapes
from geoflood.io.feature_files import LONGITUDE_LATITUDE, Loaded, load
from geoflood.io.spreadsheet import field_key
from geoflood.places import Place

_KINDS = {"points": 0, "lines": 1, "polygons": 2}  # by their dimensions
_MULTIPART = GeometryType.MULTIPOINT


def place_features(
    option: str, places: Sequence[Place], kinds: Sequence[str], number: str | None, grid: Grid
) -> Shapes:
    """Single parts, in the order given. `number` names a field that must hold amounts."""
    sources = [_in_parts(option, load(place), kinds, number) for place in places]
    shapes = np.concatenate([_reprojected(source, grid) for source in sources])
    blank = shapely.is_missing(shapes)
    off = ~blank & ~_on_the_dem(shapes, grid)
    for unusable, fault in ((blank, "no shape or coordinates"), (off, "no place on the DEM")):
        if count := int(unusable.sum()):
            have = "has" if count == 1 else "have"
            warn(f"Of the {shapes.size:,} {option}, {count:,} {have} {fault}.")
    shapes[off] = None
    fields = _joined(sources)
    named = next((name for name in fields if _is_called(name, number)), None)
    return Shapes(
        shapes, fields, _amounts(fields[named]) if named else np.full(shapes.size, np.nan)
    )


def _in_parts(option: str, source: Loaded, kinds: Sequence[str], number: str | None) -> Loaded:
    """A feature with no shape stays, as None, so that the others keep their numbers."""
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
            f"The {option} must be {' or '.join(kinds)}, but feature {rows[first] + 1} of "
            f"{source.name} is a {shapes[first].geom_type}."
        )
    for name, column in source.fields.items():
        if _is_called(name, number):
            _require_amounts(source.name, name, column)
    return source._replace(shapes=shapes, fields={k: v[rows] for k, v in source.fields.items()})


def _is_called(name: str, wanted: str | None) -> bool:
    return wanted is not None and field_key(name) == field_key(wanted)


def _amount(value: Any) -> float:
    """NaN for a blank, and -1 for what is no number."""
    try:
        return np.nan if value is None or not str(value).strip() else float(value)
    except ValueError:
        return -1


def _amounts(column: Array) -> Array:
    return np.array(list(map(_amount, column)) if column.dtype == object else column, np.float64)


def _require_amounts(source: str, name: str, column: Array) -> None:
    amounts = _amounts(column)
    if (wrong := (amounts < 0) | np.isinf(amounts)).any():
        first = int(np.argmax(wrong))
        raise FileError(
            f"The {name} of feature {first + 1} of {source} must be a number from 0 up, or empty, "
            f"not {column[first : first + 1].tolist()[0]!r}."
        )


def _reprojected(source: Loaded, grid: Grid) -> Array:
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


def _transformed(source: Loaded, crs: Any, dem: pyproj.CRS) -> Array:
    try:
        if pyproj.CRS(crs).equals(dem, ignore_axis_order=True):
            return source.shapes
        transformer = pyproj.Transformer.from_crs(crs, dem.to_2d(), always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise GeofloodError(
            f"The CRS of {source.name} cannot be turned into the DEM's; save it in that of the DEM."
        ) from error
    moved: Array = shapely.transform(source.shapes, transformer.transform, interleaved=False)
    return moved


def _on_the_dem(shapes: Array, grid: Grid) -> Array:
    rows, columns = grid.shape
    corners = grid.position(np.array([0, 0, rows, rows]), np.array([0, columns, columns, 0]))
    frame = shapely.polygons(np.column_stack(corners))
    shapely.prepare(frame)
    on: Array = np.asarray(np.isfinite(shapely.bounds(shapes)).all(axis=1))
    on[on] = shapely.intersects(frame, shapes[on])
    return on


def _joined(sources: list[Loaded]) -> Columns:
    """Every source's fields, which are empty where a source lacks them."""
    joined = {}
    for name in dict.fromkeys(name for source in sources for name in source.fields):
        parts = [each.fields.get(name, np.full(each.shapes.size, np.nan)) for each in sources]
        if any(part.dtype == object for part in parts):
            parts = [part if part.dtype == object else _as_text(part) for part in parts]
        joined[name] = np.concatenate(parts)
    return joined


def _as_text(numbers: Array) -> Array:
    return np.array([None if np.isnan(each) else str(each) for each in numbers], object)
