"""Some features of a layer, simplified to a bounded number of vertices."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.chunks.tasks import stream_locally
from geoflood.features.geometries import single_parts
from geoflood.features.layers import Batch, Columns, Features, concatenated
from geoflood.features.ragged import Ragged
from geoflood.georef.grid import Grid
from geoflood.report.atlas import Atlas
from geoflood.report.packing import Json, packed

POINT, LINE, RING, HOLE = range(4)  # as in page/data.js
_STEPS_A_CELL, _FAR = 16, 2**29  # of the stored coordinates
_FIRST_TOLERANCE = 0.1  # cells
_STAIRS_TOLERANCE = 0.8  # which straightens the steps of a traced outline
_LEAST_VERTICES = 5  # which simplifying may leave of a feature


class _Paths(NamedTuple):
    """Points, lines and rings as lines in columns and rows. A polygon's holes follow its ring."""

    lines: Array
    kinds: Array
    owners: Array

    def simplified(self, tolerance: float) -> "_Paths":
        """Return them with fewer vertices, and without a feature's further parts that are tiny."""
        lines = shapely.simplify(self.lines, tolerance, preserve_topology=False)
        kept = np.diff(self.owners, prepend=-1) != 0
        kept |= (shapely.length(lines) > 4 * tolerance) | (tolerance == _FIRST_TOLERANCE)
        return _Paths(lines[kept], self.kinds[kept], self.owners[kept])


_Picked = tuple[Columns, Array, _Paths]  # of one batch: the rows, their places and their paths


def picked(
    layer: Features,
    ids: Array,
    atlas: Atlas,
    most_vertices: int,
    where: Callable[[Columns], Array | bool] = lambda _: True,
) -> tuple[Columns, Json]:
    """Return the features with these ids, in that order: their rows, and their packed shapes.

    `where` chooses among rows that share an id.
    """
    grid, order, tolerance = atlas.canvas.grid, np.argsort(ids), _FIRST_TOLERANCE
    vertices = max(most_vertices * atlas.detail, _LEAST_VERTICES * ids.size)
    if layer.only and ids.size:
        layer = layer.only(ids)
        if layer.corners is not None and layer.corners.sum() > vertices:
            tolerance = max(_STAIRS_TOLERANCE, atlas.canvas.step / 4)
    tables, places, first = [], [], tolerance
    paths = no_paths = _paths(np.empty(0, object), order[:0], grid)

    def pick(make: Callable[[], Batch]) -> _Picked:
        table, shapes = make()
        rows = np.flatnonzero(np.isin(table["id"], ids) & where(table))
        table = {name: column[rows] for name, column in table.items()}
        owners = order[ids.searchsorted(table["id"], sorter=order)]
        if not rows.size:
            return table, owners, no_paths
        own = shapes.take(rows).to_shapely() if isinstance(shapes, Ragged) else shapes.shapes[rows]
        return table, owners, _paths(own, owners, grid).simplified(first)

    def keep(found: _Picked) -> None:
        nonlocal paths, tolerance
        tables.append(found[0])
        places.append(found[1])
        more = found[2] if tolerance == first else found[2].simplified(tolerance)
        paths = _Paths(*map(np.concatenate, zip(paths, more, strict=True)))
        while shapely.get_num_coordinates(paths.lines).sum() > vertices:
            tolerance *= 2
            paths = paths.simplified(tolerance)

    stream_locally([partial(pick, make) for make in layer.batches], "Drawing the report", keep)
    in_order = np.argsort(np.concatenate(places))
    columns = {name: concatenated([each[name] for each in tables])[in_order] for name in tables[0]}
    return columns, _packed(paths)


def _paths(shapes: Array, owners: Array, grid: Grid) -> _Paths:
    parts, rows = single_parts(shapes)
    dimensions = shapely.get_dimensions(parts)
    polygons, others = np.flatnonzero(dimensions == RING), np.flatnonzero(dimensions < RING)
    rings, of = shapely.get_rings(shapely.orient_polygons(parts[polygons]), return_index=True)
    kinds = np.append(np.where(np.diff(of, prepend=-1), RING, HOLE), dimensions[others])
    xy, path = shapely.get_coordinates(np.append(rings, parts[others]), return_index=True)
    cells = np.column_stack(grid.row_column(*xy.T)[::-1])
    times = 1 + (kinds[path] == POINT)  # a line needs two vertices
    lines = np.empty(kinds.size, object)
    shapely.linestrings(cells.repeat(times, axis=0), indices=path.repeat(times), out=lines)
    rows = rows[np.append(polygons[of], others)]
    order = np.argsort(rows, kind="stable")
    return _Paths(lines[order], kinds[order], owners[rows[order]])


def _packed(paths: _Paths) -> Json:
    steps = np.rint(shapely.get_coordinates(paths.lines) * _STEPS_A_CELL).clip(-_FAR, _FAR)
    sizes = shapely.get_num_coordinates(paths.lines)
    arrays = {"x": steps[:, 0], "y": steps[:, 1], "sizes": sizes}
    arrays |= {"kinds": paths.kinds, "owners": paths.owners}
    return {"steps": _STEPS_A_CELL} | {k: packed(v.astype(np.int32)) for k, v in arrays.items()}
