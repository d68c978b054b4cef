"""The assets on a DEM, and their shapes as segments."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.chunks.reservation import reserve_memory
from geoflood.errors import warn
from geoflood.features.batches import FeatureBatch, joined, spelt_alike
from geoflood.features.geometries import Geometries, layer_types, single_parts
from geoflood.features.layers import Batch, Columns, Features, Rows
from geoflood.features.segments import segments_of
from geoflood.georef.grid import Grid
from geoflood.spec.units import Measure

_BYTES_AN_ASSET, _BYTES_A_VALUE = 100, 80
# A buffer adds some 64 vertices to a shape.
_ASSETS_AT_A_TIME, _BYTES_AT_A_TIME, _STEPS_A_QUARTER_CIRCLE = 4_000, 2_000_000, 16
_WIDEST_BUFFER = 1e12  # which covers any DEM, and does not overflow
_LINE, _POLYGON = 1, 2


@dataclass(frozen=True)
class Assets:
    """The assets that lie on the DEM."""

    ids: Array
    shapes: Array  # as WKB, which takes a quarter of the memory
    fields: Columns
    types: tuple[str, ...]  # of the geometries, as a layer has them
    grid: Grid

    @classmethod
    def read(cls, batches: Iterable[FeatureBatch], grid: Grid) -> "Assets":
        """Keep the assets that have a shape. Warns of invalid ones."""
        kept, ids, kinds, count, invalid = [], [], set(), 0, 0
        spellings: dict[str, str] = {}
        for batch in batches:
            rows = np.flatnonzero(~shapely.is_missing(batch.shapes))
            shapes = batch.shapes[rows]
            fields = {k: v[rows] for k, v in spelt_alike(batch.fields, spellings).items()}
            invalid += int((~shapely.is_valid(shapes)).sum())
            kinds |= {*np.unique(shapely.get_type_id(shapes)).tolist()}
            kept.append(FeatureBatch(shapely.to_wkb(shapes), fields, batch.amounts[rows]))
            ids.append(count + rows + 1)
            count += batch.shapes.size
            # For the next batch, and to join the batches.
            size = (
                count * (_BYTES_AN_ASSET + 8 * len(fields))
                + rows.size * len(fields) * _BYTES_A_VALUE
            )
            reserve_memory(f"{count:,} assets", size)
        if invalid:
            warn(
                f"Of the assets, {invalid:,} {'is' if invalid == 1 else 'are'} invalid, such as a "
                "polygon that crosses itself; all that such a shape touches was counted."
            )
        shapes, fields, *_ = joined(kept)
        return cls(np.concatenate(ids), shapes, fields, layer_types(kinds), grid)

    def footprints(self, buffer: Measure | None) -> Iterator[Array]:
        """Yield the segments of the grown shapes.

        Each has its asset's row as `start`. Its `end` is 1 if the asset's part is a polygon.
        """
        for parts, rows in self._parts():
            is_polygon = shapely.get_dimensions(parts) == _POLYGON
            grown, owners = parts, np.arange(parts.size)
            if buffer and buffer.amount:
                grown, owners = single_parts(self._grown(parts, buffer))
            segments = segments_of(grown, self.grid)
            segments["start"] = rows[owners][segments["feature"]]
            segments["end"] = is_polygon[owners][segments["feature"]]
            yield segments

    def lines(self) -> Iterator[Array]:
        """Yield the lines' segments, with the asset's row as `start` and the metres as `end`."""
        for parts, rows in self._parts():
            is_line = shapely.get_dimensions(parts) == _LINE
            segments = segments_of(parts[is_line], self.grid)
            segments["start"] = rows[is_line][segments["feature"]]
            segments["end"] = self.grid.distances(*(segments[k] for k in ("y0", "x0", "y1", "x1")))
            yield segments

    @property
    def may_have_lines(self) -> bool:
        """Whether some shape is a line, or a collection."""
        return any("Point" not in each and "Polygon" not in each for each in self.types)

    def with_shapes(self, table: Rows) -> Features:
        """Return a table that has a row for each asset as a layer."""
        batches = [partial(self._batch, table, span) for span in self._spans()]
        return Features(table, [*batches], types=self.types)

    def _batch(self, table: Rows, span: slice) -> Batch:
        return table.part(span), Geometries.of(shapely.from_wkb(self.shapes[span]), self.types)

    def _spans(self) -> list[slice]:
        """Return slices with a bounded number of assets and vertices. There is at least one."""
        sizes = np.fromiter(map(len, self.shapes), np.int64, self.shapes.size)
        so_far = np.cumsum(np.maximum(sizes, _BYTES_AT_A_TIME // _ASSETS_AT_A_TIME))
        starts = [0, *(np.flatnonzero(np.diff(so_far // _BYTES_AT_A_TIME)) + 1).tolist()]
        return list(map(slice, starts, [*starts[1:], self.shapes.size]))

    def _parts(self) -> Iterator[tuple[Array, Array]]:
        """Yield single parts, and the row of each."""
        for span in self._spans():
            parts, rows = single_parts(shapely.from_wkb(self.shapes[span]))
            yield parts, rows + span.start

    def _grown(self, shapes: Array, buffer: Measure) -> Array:
        """Buffer shapes on the ground, by the size of the cells where each lies."""
        grid, middles = self.grid, shapely.bounds(shapes).reshape(-1, 2, 2).mean(axis=1)
        rows = np.clip(grid.row_column(*middles.T)[0], 0, grid.shape[0] - 1).astype(np.int64)
        sizes = np.column_stack(grid.cell_sizes)[rows] ** (not buffer.in_cells)

        places, owners = shapely.get_coordinates(shapes, return_index=True)
        places = np.column_stack(grid.row_column(*places.T)[::-1]) * sizes[owners]
        shapes = shapely.set_coordinates(shapes.copy(), places)
        invalid = ~shapely.is_valid(shapes)  # of which a buffer may lose a part
        shapes[invalid] = shapely.make_valid(shapes[invalid])
        width = min(buffer.amount, _WIDEST_BUFFER)
        shapes = shapely.buffer(shapes, width, quad_segs=_STEPS_A_QUARTER_CIRCLE)
        places, owners = shapely.get_coordinates(shapes, return_index=True)
        places = np.column_stack(grid.position(*(places / sizes[owners]).T[::-1]))
        grown: Array = shapely.set_coordinates(shapes, places)
        return grown
