"""Fill the empty layers of a GeoPackage through sqlite3.

This lets threads encode the next batches while one is written, and the spatial index be packed in
bulk.
"""

import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.chunks.tasks import stream_locally
from geoflood.features.geometries import Geometries
from geoflood.features.layers import Batch, Features
from geoflood.io.write import rtree
from geoflood.io.write.geometry_blobs import geometry_blobs

_VALUES_AT_A_TIME = 20_000


def fill_layers(path: Path, layers: dict[str, Features], stage: str) -> None:
    """Write each layer's rows and spatial index."""
    with closing(sqlite3.connect(path, check_same_thread=False)) as database, database:
        if sys.version_info >= (3, 12):  # Apple's SQLite would guard the index's own tables
            database.setconfig(sqlite3.SQLITE_DBCONFIG_DEFENSIVE, False)
        # A draft needs no safety from power cuts.
        database.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; BEGIN")
        for name, features in layers.items():
            with _without_triggers(database, name):
                _Layer(database, name).fill(features, stage)


class _Indexed(NamedTuple):
    rows: Array  # those that have a shape
    extent: Array  # their least and greatest x and y
    leaves: rtree.Level


class _Encoded(NamedTuple):
    values: list[Any]  # row after row
    rows: int
    indexed: _Indexed | None  # unless no row has a shape


class _Layer:
    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self._database, self._name, self._index = database, name, f"rtree_{name}_geom"
        self._srs_id = self._one("SELECT srs_id FROM gpkg_contents WHERE table_name = ?", name)
        self._node_bytes = self._one(f"SELECT length(data) FROM {self._index}_node")
        self._rows, self._last_node = 0, rtree.ROOT
        self._leaves: list[Array] = []  # their boxes
        self._extents: list[Array] = []

    def fill(self, features: Features, stage: str) -> None:
        """Write all rows, and then the index's upper levels and the layer's extent."""
        stream_locally(
            [partial(self._encode, make) for make in features.batches], stage, self._append
        )
        self._database.execute(
            "UPDATE gpkg_ogr_contents SET feature_count = ? WHERE table_name = ?",
            (self._rows, self._name),
        )
        if not self._leaves:
            return
        self._add_branches()
        (west, _, south, _), (_, east, _, north) = (f(self._extents, 0) for f in (np.min, np.max))
        self._database.execute(
            "UPDATE gpkg_contents SET min_x = ?, max_x = ?, min_y = ?, max_y = ? "
            "WHERE table_name = ?",
            (west, east, south, north, self._name),
        )

    def _encode(self, make: Callable[[], Batch]) -> _Encoded | None:
        table, shapes = make()
        if not (count := table["id"].size):
            return None
        rows, blobs, indexed = np.arange(count), np.full(count, None), None
        if isinstance(shapes, Geometries):
            rows = rows[~shapely.is_missing(shapes.shapes)]
            shapes = Geometries(shapes.shapes[rows])
        if rows.size:
            bounds = shapes.bounds()
            blobs[rows] = np.fromiter(geometry_blobs(shapes, bounds, self._srs_id), object)
            leaves = rtree.pack(rows, rtree.widened(bounds), self._node_bytes)
            extent = np.where([True, False] * 2, bounds.min(axis=0), bounds.max(axis=0))
            indexed = _Indexed(rows, extent, leaves)
        columns = [column.tolist() for column in (blobs, *table.values())]
        return _Encoded(_interleaved(columns), count, indexed)

    def _append(self, batch: _Encoded | None) -> None:
        if batch is None:
            return
        # SQLite numbers the rows from 1, and stores NaN as NULL. A masked value is None here.
        self._insert(self._name, batch.values, batch.rows, "NULL, ")
        if batch.indexed:
            self._add_leaves(*batch.indexed)
        self._rows += batch.rows

    def _add_leaves(self, rows: Array, extent: Array, leaves: rtree.Level) -> None:
        leaves.nodes["entries"]["id"] += self._rows + 1
        numbers = self._add_nodes(leaves.nodes)[leaves.node_of_entry]
        links = np.column_stack((rows + self._rows + 1, numbers))
        self._insert(f"{self._index}_rowid", links.ravel().tolist(), rows.size)
        self._leaves.append(leaves.boxes)
        self._extents.append(extent)

    def _add_branches(self) -> None:
        """Write the R-tree's inner nodes, level by level up to the root."""
        boxes, depth = np.concatenate(self._leaves), 1
        if len(boxes) == 1:
            self._make_leaf_the_root()
            return
        children = np.arange(len(boxes)) + rtree.ROOT + 1
        while True:
            nodes, boxes, node_of_child = rtree.pack(children, boxes, self._node_bytes)
            numbers = self._add_nodes(nodes) if nodes.size > 1 else np.array([rtree.ROOT])
            links = np.column_stack((children, numbers[node_of_child]))
            self._insert(f"{self._index}_parent", links.ravel().tolist(), len(links))
            if nodes.size == 1:
                break
            children, depth = numbers, depth + 1
        nodes["depth"] = depth
        change = f"UPDATE {self._index}_node SET data = ? WHERE nodeno = ?"
        self._database.execute(change, (nodes.tobytes(), rtree.ROOT))

    def _make_leaf_the_root(self) -> None:
        """Move a lone leaf into the root. SQLite cannot delete below a root with one child."""
        self._database.execute(f"DELETE FROM {self._index}_node WHERE nodeno = ?", (rtree.ROOT,))
        for table in ("node", "rowid"):
            self._database.execute(f"UPDATE {self._index}_{table} SET nodeno = ?", (rtree.ROOT,))

    def _add_nodes(self, nodes: Array) -> Array:
        """Insert R-tree nodes, and return their numbers."""
        blobs = nodes.view(f"V{self._node_bytes}").tolist()
        self._insert(f"{self._index}_node", blobs, nodes.size, "NULL, ")
        self._last_node += nodes.size
        return np.arange(self._last_node - nodes.size, self._last_node) + 1

    def _insert(self, table: str, values: list[Any], rows: int, first: str = "") -> None:
        """Insert many rows per statement, since only a running statement releases the GIL."""
        width = len(values) // rows
        most = min(_VALUES_AT_A_TIME, self._database.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER))
        row, start = f"({first}{', '.join('?' * width)})", 0
        while left := len(values) - start:
            # Powers of two, so that few statements need parsing.
            count = 1 << (min(left, most) // width).bit_length() - 1
            statement = f"INSERT INTO {table} VALUES {', '.join([row] * count)}"
            self._database.execute(statement, values[start : start + count * width])
            start += count * width

    def _one(self, query: str, *values: object) -> Any:
        return self._database.execute(query, values).fetchone()[0]


def _interleaved(columns: list[list[Any]]) -> list[Any]:
    values = [None] * sum(map(len, columns))
    for place, column in enumerate(columns):
        values[place :: len(columns)] = column
    return values


@contextmanager
def _without_triggers(database: sqlite3.Connection, table: str) -> Iterator[None]:
    """Drop a table's triggers for the time being. They call functions that only a GIS has."""
    query = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?"
    triggers = database.execute(query, (table,)).fetchall()
    for name, _ in triggers:
        database.execute(f"DROP TRIGGER {name}")
    yield
    for _, statement in triggers:
        database.execute(statement)
