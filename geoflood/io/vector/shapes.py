"""Turn features into the single shapes that an option takes: points, lines or polygons."""

from collections import Counter

import numpy as np
import shapely
from shapely import GeometryType

from geoflood.array_types import Array
from geoflood.errors import FileError, warn
from geoflood.io.vector.raw import RawBatch
from geoflood.io.vector.sizes import require_room, reserve_for_vertices
from geoflood.spec.feature_sources import FeatureSchema

_KINDS = ("points", "lines", "polygons")  # by their dimensions
_POINT, _LINE, _POLYGON = range(3)


class ShapeSorter:
    """Sorts the shapes of one source by their kind, and remembers what it left out."""

    def __init__(self, option: str, source: str, schema: FeatureSchema) -> None:
        self._option, self._source, self._kinds = option, source, schema.kinds
        self._dimensions = [_KINDS.index(kind) for kind in schema.kinds]
        self._keeps_whole, self._has_amounts = schema.keeps_whole, schema.needs_number
        self._unsplit = [GeometryType.MULTIPOLYGON] * schema.keeps_multipolygons
        self._taken = self._rings = 0
        self._skipped: Counter[str] = Counter()
        self._first_wrong = ""
        self._outline: list[Array] = []  # lines that may be the border of an area

    def parts(self, batch: RawBatch) -> tuple[Array, Array]:
        """Return the single parts, and the row of each. An empty shape stays as None."""
        require_room(self._source, batch.first, batch.shapes)
        shapes, rows = (
            _whole(batch.shapes)
            if self._keeps_whole
            else _single_parts(batch.shapes, self._unsplit)
        )
        if _POLYGON in self._dimensions:
            rings = shapely.is_closed(shapes) & (shapely.get_num_points(shapes) > 3)
            if batch.is_cad:
                places, owners = shapely.get_coordinates(shapes[rings], return_index=True)
                shapes[rings] = shapely.polygons(shapely.linearrings(places, indices=owners))
            elif _LINE in self._dimensions and not self._keeps_whole:
                self._rings += int(rings.sum())

        dimensions, labels = shapely.get_dimensions(shapes), batch.is_label[rows]
        right = np.isin(dimensions, self._dimensions)
        if (right & ~labels).any():
            right &= ~labels
        wrong = ~right & (dimensions >= 0)
        self._taken += int(right.sum())
        kinds = np.where(labels[wrong], "texts", np.take(_KINDS, dimensions[wrong]))
        self._skipped.update(kinds.tolist())
        if wrong.any() and not self._first_wrong:
            at = np.argmax(wrong)
            number = batch.first + rows[at] + 1
            self._first_wrong = f"feature {number} of {self._source} is a {shapes[at].geom_type}"
        if self._dimensions == [_POLYGON] and not (self._taken or self._has_amounts):
            self._outline.append(shapes[dimensions == _LINE])
        return shapes[~wrong], rows[~wrong]

    def enclosed(self) -> Array:
        """Return the polygons that the lines enclose, if only polygons would do and none came."""
        lines = np.concatenate([np.empty(0, object), *self._outline])
        if self._taken or not lines.size:
            return np.empty(0, object)
        reserve_for_vertices(2 * int(shapely.get_num_coordinates(lines).sum()), 0, 2 * lines.size)
        if lines.size == 1 and shapely.is_closed(lines[0]) and shapely.get_num_points(lines[0]) > 3:
            # Noding is slow on a long, jagged line, and a polygon may cross itself.
            self._taken, self._skipped["lines"] = 1, 0
            return np.array([shapely.polygons(shapely.get_coordinates(lines))])
        noded = shapely.node(shapely.multilinestrings(lines))
        areas: Array = shapely.get_parts(shapely.build_area(noded))
        if areas.size:
            _, *unused = shapely.polygonize_full(shapely.get_parts(noded))
            self._taken = areas.size
            self._skipped["lines"] = int(shapely.get_num_geometries(unused).sum())
        else:
            self._first_wrong += ", and its lines close to no ring"
        return areas

    def finish(self) -> None:
        """Warn of skipped shapes and of rings. A source with only wrong shapes is an error."""
        must = f"The {self._option} must be {' or '.join(self._kinds)}"
        if self._first_wrong and not self._taken:
            raise FileError(f"{must}, but {self._first_wrong}.")
        if skipped := [
            f"{n:,} {kind[: -1 if n == 1 else None]}" for kind, n in (+self._skipped).items()
        ]:
            warn(f"{must}, so these were skipped in {self._source}: {', '.join(skipped)}.")
        if self._rings:
            warn(
                f"Of the {self._option} in {self._source}, {self._rings:,} "
                f"{'is a closed line' if self._rings == 1 else 'are closed lines'}, so only the "
                "ring counts and not the inside; save such a line as a polygon if that should."
            )


def _whole(shapes: Array) -> tuple[Array, Array]:
    flat = shapely.force_2d(shapes)
    flat[shapely.is_empty(flat)] = None
    return flat, np.arange(shapes.size)


def _single_parts(shapes: Array, unsplit: list[int]) -> tuple[Array, Array]:
    """Split multi-part shapes, but for some types. Parts of a line that join stay one line."""
    shapes, rows = shapes.copy(), np.arange(shapes.size)
    while True:
        kinds = shapely.get_type_id(shapes)
        multipart = (kinds >= GeometryType.MULTIPOINT) & ~shapely.is_empty(shapes)
        multipart &= ~np.isin(kinds, unsplit)
        if not multipart.any():
            shapes[shapely.is_empty(shapes)] = None
            return shapes, rows
        lines = multipart & (shapely.get_dimensions(shapes) == _LINE)
        lines &= shapely.get_num_geometries(shapes) > 1
        shapes[lines] = _merged(shapes[lines])
        parts, whole = shapely.get_parts(shapes[multipart], return_index=True)
        rows = np.concatenate((rows[~multipart], rows[multipart][whole]))
        order = np.argsort(rows, kind="stable")
        shapes, rows = np.concatenate((shapes[~multipart], parts))[order], rows[order]


def _merged(lines: Array) -> Array:
    """Join the parts of each line, unless that loses one: a point, or a line of no length."""
    parts, owners = shapely.get_parts(lines, return_index=True)
    with np.errstate(invalid="ignore"):
        would_lose = np.isin(np.arange(lines.size), owners[~(shapely.length(parts) > 0)])
    merged = lines.copy()
    merged[~would_lose] = shapely.line_merge(lines[~would_lose])
    return merged
