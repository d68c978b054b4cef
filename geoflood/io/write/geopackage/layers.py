"""Fill the empty layers of a GeoPackage.

Threads encode the batches of rows, each with its leaves of the spatial index. They are appended to
the file in order. sqlite3 then adds the little that depends on all of them.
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
from geoflood.features.ragged import starts_of
from geoflood.io.write.geopackage import rtree
from geoflood.io.write.geopackage.geometry_blobs import geometry_blobs
from geoflood.io.write.geopackage.pages import PAGE_BYTES, PageFile, TableTree
from geoflood.io.write.geopackage.records import Blobs, records_of


def fill_layers(path: Path, layers: dict[str, Features], stage: str) -> None:
    """Write each layer's rows and spatial index."""
    with _connected(path) as database:
        # GDAL's configuration may have chosen otherwise.
        database.executescript(f"PRAGMA page_size={PAGE_BYTES}; PRAGMA auto_vacuum=NONE; VACUUM")
        drafts = {name: _Layer(database, name) for name in layers}
    with path.open("r+b") as file:
        pages = PageFile(file)
        for name, features in layers.items():
            drafts[name].write_rows(pages, features, stage)
        pages.finish()
    with _connected(path) as database:
        for draft in drafts.values():
            draft.finish(database)


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path)) as database, database:
        if sys.version_info >= (3, 12):  # Apple's SQLite would guard the index's own tables
            database.setconfig(sqlite3.SQLITE_DBCONFIG_DEFENSIVE, False)
        # A draft needs no safety from power cuts.
        database.executescript(
            "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA temp_store=MEMORY"
        )
        yield database


class _Indexed(NamedTuple):
    rows: Array  # those that have a shape
    extent: Array  # their least and greatest x and y
    leaves: rtree.Level


class _Encoded(NamedTuple):
    records: Blobs
    indexed: _Indexed | None  # unless no row has a shape


class _Tables(NamedTuple):
    rows: TableTree
    nodes: TableTree  # of the R-tree
    node_of_row: TableTree


class _Layer:
    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        def one(query: str, *values: object) -> Any:
            return database.execute(query, values).fetchone()[0]

        self._name, self._index = name, f"rtree_{name}_geom"
        self._srs_id = one("SELECT srs_id FROM gpkg_contents WHERE table_name = ?", name)
        self._empty_root: bytes = one(f"SELECT data FROM {self._index}_node")
        self._root_pages = [
            one("SELECT rootpage FROM sqlite_master WHERE name = ?", table)
            for table in (name, f"{self._index}_node", f"{self._index}_rowid")
        ]
        self._rows, self._last_node = 0, rtree.ROOT
        self._leaves: list[Array] = []  # their boxes
        self._extents: list[Array] = []

    def write_rows(self, pages: PageFile, features: Features, stage: str) -> None:
        """Write all rows, and the leaves of the index."""
        tables = _Tables(*(TableTree(pages, root) for root in self._root_pages))
        tables.nodes.append(np.array([rtree.ROOT]), records_of([Blobs.of([self._empty_root])]))
        batches = [partial(self._encode, make) for make in features.batches]
        stream_locally(batches, stage, partial(self._append, tables))
        for table in tables:
            table.finish()

    def finish(self, database: sqlite3.Connection) -> None:
        """Write the index's upper levels, and the layer's count and extent."""
        counted = self._rows, self._name
        database.execute(
            "UPDATE gpkg_ogr_contents SET feature_count = ? WHERE table_name = ?", counted
        )
        if self._rows:  # or a GIS might give a new row the id of a deleted one
            database.execute("INSERT INTO sqlite_sequence (seq, name) VALUES (?, ?)", counted)
        if not self._leaves:
            return
        self._add_branches(database)
        (west, _, south, _), (_, east, _, north) = (f(self._extents, 0) for f in (np.min, np.max))
        database.execute(
            "UPDATE gpkg_contents SET min_x = ?, max_x = ?, min_y = ?, max_y = ? "
            "WHERE table_name = ?",
            (west, east, south, north, self._name),
        )

    def _encode(self, make: Callable[[], Batch]) -> _Encoded | None:
        table, shapes = make()
        if not (count := table["id"].size):
            return None
        rows, blobs, indexed = np.arange(count), Blobs.of([]), None
        if isinstance(shapes, Geometries):
            rows = rows[~shapely.is_missing(shapes.shapes)]
            shapes = Geometries(shapes.shapes[rows])
        if rows.size:
            bounds = shapes.bounds()
            blobs = geometry_blobs(shapes, bounds, self._srs_id)
            leaves = rtree.pack(rows, rtree.widened(bounds), len(self._empty_root))
            extent = np.where([True, False] * 2, bounds.min(axis=0), bounds.max(axis=0))
            indexed = _Indexed(rows, extent, leaves)
        sizes = np.zeros(count, np.int64)
        sizes[rows] = np.diff(blobs.starts)
        by_row = Blobs(blobs.content, starts_of(sizes))
        return _Encoded(records_of([by_row, *table.values()]), indexed)

    def _append(self, tables: _Tables, batch: _Encoded | None) -> None:
        if batch is None:
            return
        ids = np.arange(1, batch.records.starts.size) + self._rows
        tables.rows.append(ids, batch.records)
        if batch.indexed:
            rows, extent, (nodes, boxes, node_of_row) = batch.indexed
            nodes["entries"]["id"] += ids[0]
            numbers = self._next_nodes(nodes.size)
            blobs = Blobs(nodes.view(np.uint8), np.arange(nodes.size + 1) * nodes.itemsize)
            tables.nodes.append(numbers, records_of([blobs]))
            tables.node_of_row.append(ids[rows], records_of([numbers[node_of_row]]))
            self._leaves.append(boxes)
            self._extents.append(extent)
        self._rows += ids.size

    def _add_branches(self, database: sqlite3.Connection) -> None:
        """Write the R-tree's inner nodes, level by level up to the root."""
        boxes, depth = np.concatenate(self._leaves), 0
        if len(boxes) == 1:
            self._make_leaf_the_root(database)
            return
        children = np.arange(len(boxes)) + rtree.ROOT + 1
        while children.size > 1:
            nodes, boxes, node_of_child = rtree.pack(children, boxes, len(self._empty_root))
            depth += 1
            if nodes.size > 1:
                numbers = self._next_nodes(nodes.size)
            else:
                numbers, nodes["depth"] = np.array([rtree.ROOT]), depth
            rows = zip(numbers.tolist(), nodes.view(f"V{nodes.itemsize}").tolist(), strict=True)
            database.executemany(f"REPLACE INTO {self._index}_node VALUES (?, ?)", rows)
            links = np.column_stack((children, numbers[node_of_child])).tolist()
            database.executemany(f"INSERT INTO {self._index}_parent VALUES (?, ?)", links)
            children = numbers

    def _make_leaf_the_root(self, database: sqlite3.Connection) -> None:
        """Move a lone leaf into the root. SQLite cannot delete below a root with one child."""
        database.execute(f"DELETE FROM {self._index}_node WHERE nodeno = ?", (rtree.ROOT,))
        for table in ("node", "rowid"):
            database.execute(f"UPDATE {self._index}_{table} SET nodeno = ?", (rtree.ROOT,))

    def _next_nodes(self, count: int) -> Array:
        """Take the numbers for further R-tree nodes."""
        self._last_node += count
        return np.arange(self._last_node - count, self._last_node) + 1
