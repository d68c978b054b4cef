"""The user's earthworks: the rows of their table in memory, and their shapes in a store."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.store import ChunkStore, StoredChunk
from geoflood.features.batches import FeatureBatch, joined, spelt_alike
from geoflood.features.geometries import Geometries, layer_types, single_parts
from geoflood.features.layers import Batch, Columns, Features, Rows, reserve_for_corners
from geoflood.hydrology.conditioning.earthworks.rules import (
    act_as_one,
    require_one_amount,
    rules_of,
)
from geoflood.spec.feature_sources import EARTHWORK_NUMBERS

MOST_VERTICES = 500_000
"""Features that act as one and have more get their convex hull in the table, not their shapes."""

_VERTICES_AT_A_TIME, _VERTICES_A_FEATURE = 100_000, 10  # what a feature costs at least
_BYTES_A_ROW, _BYTES_A_VALUE = 300, 80
_POLYGON, _COLLECTION = 3, 7
# By shapely's type id: that of the multi-part shape which holds it.
_MULTI_PART = (4, 5, 5, 6, 4, 5, 6, _COLLECTION)
_COLLECT = {4: shapely.multipoints, 5: shapely.multilinestrings, 6: shapely.multipolygons}


class Piece(NamedTuple):
    """A bounded number of features."""

    binary: StoredChunk  # the WKB of their collection
    rules: StoredChunk
    rows: slice  # of the table
    are_one: bool
    vertices: int
    type_ids: set[int]

    def shapes(self) -> Array:
        """Return a shape for each feature."""
        shapes: Array = shapely.get_parts(shapely.from_wkb(self.binary().tobytes()))
        return shapes


@dataclass(frozen=True)
class Works:
    """The earthworks that reach the DEM. A work is a feature, or all of a file that act as one."""

    pieces: list[Piece]
    ids: Array
    numbers: Columns  # those of EARTHWORK_NUMBERS
    fields: Columns  # the user's others
    origins: Array  # (works, 2): its source, and its number in that or 0 for all

    @classmethod
    def read(cls, batches: Iterable[FeatureBatch], metres: float) -> "Works":
        """Check and store the features that have a shape. `metres` is per height unit."""
        store, pieces, origins = ChunkStore(), list[Piece](), [np.empty((0, 2), object)]
        table = [FeatureBatch(np.empty(0, np.int64), {}, np.empty((0, len(EARTHWORK_NUMBERS))))]
        spellings: dict[str, str] = {}
        last_id = last_kept = count = 0
        for batch in batches:
            are_one, kept = act_as_one(batch), np.flatnonzero(~shapely.is_missing(batch.shapes))
            require_one_amount(batch, kept)
            ids = last_id + np.cumsum(batch.numbers == 1 if are_one else batch.numbers > 0)
            last_id = ids.max(initial=last_id)
            for own in _split(kept, batch.shapes):
                is_new = np.diff(ids[own], prepend=last_kept) > 0
                rules = rules_of(batch.amounts[own], metres)
                rules["row"] = count - 1 + is_new.cumsum()
                pieces.append(_stored(store, len(pieces), batch.shapes[own], rules, are_one))
                new, last_kept = own[is_new], ids[own[-1]]
                fields, amounts = _describe(batch, new)
                table.append(FeatureBatch(ids[new], spelt_alike(fields, spellings), amounts))
                origins.append(np.full((new.size, 2), batch.source, object))
                origins[-1][:, 1], count = batch.numbers[new] * (not are_one), count + new.size
                size = count * _BYTES_A_ROW + new.size * len(fields) * _BYTES_A_VALUE
                reserve_memory(f"{count:,} earthworks", size)
        ids, fields, amounts, *_ = joined(table)
        numbers = dict(zip(EARTHWORK_NUMBERS, amounts.T, strict=True))
        return cls(pieces, ids, numbers, fields, np.concatenate(origins))

    def name_of(self, row: int) -> str:
        """Return what a message calls a work."""
        source, number = self.origins[row]
        return f"feature {number} of {source}" if number else str(source)

    def with_shapes(self, table: Rows) -> Features:
        """Return a table that has a row for each work as a layer."""
        groups = [list(group) for _, group in groupby(self.pieces, lambda piece: piece.rows)]
        types = layer_types({each for group in groups for each in _type_ids(group)})
        sizes = [min(sum(p.vertices for p in group), MOST_VERTICES) for group in groups]
        reserve_for_corners(*sorted([0, *sizes, *(p.vertices for p in self.pieces)])[:-3:-1])
        batches = [partial(_batch, table, group, types) for group in groups or [[]]]
        return Features(table, [*batches], types=types)


def _split(rows: Array, shapes: Array) -> Iterator[Array]:
    """Yield some of the rows at a time, with a bounded number of vertices."""
    so_far = np.maximum(shapely.get_num_coordinates(shapes[rows]), _VERTICES_A_FEATURE).cumsum()
    return filter(len, np.split(rows, np.flatnonzero(np.diff(so_far // _VERTICES_AT_A_TIME)) + 1))


def _stored(store: ChunkStore, number: int, shapes: Array, rules: Array, are_one: bool) -> Piece:
    whole, keys = shapely.geometrycollections(shapes), ((number, 0), (number, 1))
    store.put(keys[0], np.frombuffer(shapely.to_wkb(whole), np.uint8))
    store.put(keys[1], rules)
    rows = slice(int(rules["row"][0]), int(rules["row"][-1]) + 1)
    about = int(shapely.get_num_coordinates(whole)), {*shapely.get_type_id(shapes).tolist()}
    return Piece(StoredChunk(store, keys[0]), StoredChunk(store, keys[1]), rows, are_one, *about)


def _describe(batch: FeatureBatch, rows: Array) -> tuple[Columns, Array]:
    """Return the user's own fields and the numbers of the works that begin in these rows."""
    if act_as_one(batch):
        amounts = np.where(np.isin(EARTHWORK_NUMBERS, batch.constants), batch.amounts[rows], np.nan)
        return {"file": np.full(rows.size, Path(batch.source).name, object)}, amounts
    own = {k: v[rows] for k, v in batch.fields.items() if k.lower() not in EARTHWORK_NUMBERS}
    return own, batch.amounts[rows]


def _type_ids(group: list[Piece]) -> set[int]:
    """Return the types of the shapes that some pieces have in the table."""
    if not group[0].are_one:
        return group[0].type_ids
    if sum(piece.vertices for piece in group) > MOST_VERTICES:
        return {_POLYGON}
    found = {_MULTI_PART[each] for piece in group for each in piece.type_ids}
    return found if len(found) == 1 else {_COLLECTION}


def _batch(table: Rows, group: list[Piece], types: tuple[str, ...]) -> Batch:
    if not group:
        return table.part(slice(0, 0)), Geometries(np.empty(0, object))
    shapes = np.array([_as_one(group)]) if group[0].are_one else group[0].shapes()
    return table.part(group[0].rows), Geometries.of(shapes, types)


def _as_one(group: list[Piece]) -> shapely.Geometry:
    (type_id,) = _type_ids(group)
    if type_id == _POLYGON:
        hulls = [shapely.geometrycollections(piece.shapes()).convex_hull for piece in group]
        hull = shapely.geometrycollections(hulls).convex_hull
        return hull if hull.area else shapely.box(*hull.bounds)
    parts, _ = single_parts(np.concatenate([piece.shapes() for piece in group]))
    return _COLLECT.get(type_id, shapely.geometrycollections)(parts)
