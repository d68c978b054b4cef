"""SQLite reads the pages that we write as if it had written them itself."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from geoflood.io.write.geopackage.pages import PAGE_BYTES, PageFile, TableTree
from geoflood.io.write.geopackage.records import Blobs, records_of

TYPES = {"i": "INTEGER", "u": "INTEGER", "b": "BOOLEAN", "f": "REAL", "O": "TEXT"}


def as_list(column):
    if not isinstance(column, Blobs):
        return column.tolist()
    return [each.tobytes() or None for each in np.split(column.content, column.starts[1:-1])]


def require_as_sqlite(path, batches, reserved=0, first_id=1, empty_pages=0):
    """Store the batches through sqlite3 and through our pages, and compare what is read."""
    kinds = ["BLOB" if isinstance(c, Blobs) else TYPES[c.dtype.kind] for c in batches[0]]
    fields = ", ".join(f"c{number} {kind}" for number, kind in enumerate(kinds))
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"PRAGMA page_size={PAGE_BYTES}; PRAGMA user_version=1")
    with path.open("r+b") as file:  # as Apple's SQLite does, at the end of each page
        for place, content in {20: [reserved], 105: (PAGE_BYTES - reserved).to_bytes(2)}.items():
            file.seek(place)
            file.write(bytes(content))
    with closing(sqlite3.connect(path)) as database:
        for table in ("ours", "theirs"):
            database.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, {fields})")
        (root,) = database.execute("SELECT min(rootpage) FROM sqlite_master").fetchone()
    rows = []
    with path.open("r+b") as file:
        if empty_pages:
            file.truncate(empty_pages * PAGE_BYTES)
        pages = PageFile(file)
        tree = TableTree(pages, root)
        for columns in batches:
            listed = list(map(as_list, columns))
            ids = np.arange(len(listed[0])) + len(rows) + first_id
            tree.append(ids, records_of(columns))
            rows += zip(ids.tolist(), *listed, strict=True)
        tree.finish()
        pages.finish()
    with closing(sqlite3.connect(path)) as database:
        check = "PRAGMA integrity_check('ours')" if empty_pages else "PRAGMA integrity_check"
        assert database.execute(check).fetchall() == [("ok",)]
        database.executemany(f"INSERT INTO theirs VALUES (?{', ?' * len(kinds)})", rows)
        for change in ("SELECT 1 FROM {}", "DELETE FROM {} WHERE id % 3 > 0"):
            found = []
            for table in ("ours", "theirs"):
                database.execute(change.format(table))
                found.append(list(map(repr, database.execute(f"SELECT * FROM {table}"))))
            assert found[0] == found[1]
            assert database.execute(check).fetchall() == [("ok",)]


def random_blobs(sizes):
    rng = np.random.default_rng(0)
    return Blobs.of([rng.bytes(size) for size in sizes])


def test_integers_at_the_limits_of_each_width(tmp_path):
    powers = 2 ** np.arange(63)
    signed = np.concatenate((powers, powers - 1, -powers, -powers - 1, [2**63 - 1, -(2**63)]))
    hidden = np.ma.array(signed, mask=signed % 3 == 0)
    require_as_sqlite(tmp_path / "t", [[signed, hidden, signed.astype(np.uint8), signed > 0]])


def test_floats_stay_floats(tmp_path):
    special = [0, -0.0, np.nan, np.inf, -np.inf, 0.1, 1, -1, 5e-324, 1e30, 2.0**53 + 2, 2.0**63]
    numbers = np.array([*special, -(2.0**63), *np.random.default_rng(0).normal(size=50) * 1e15])
    hidden = np.ma.array(numbers, mask=np.arange(numbers.size) % 2)
    require_as_sqlite(tmp_path / "t", [[numbers, numbers.astype(np.float32), hidden]])


def test_texts(tmp_path):
    texts = ["", None, "12", "é水🌧", "a\0b", "'); DROP TABLE ours", "x" * 57, "x" * 58, "é" * 9000]
    require_as_sqlite(tmp_path / "t", [[np.array(texts, object)], [np.array([None], object)]])


@pytest.mark.parametrize("count", [124, 125, 126, 127, 128, 1500])
def test_a_header_counts_its_own_size(tmp_path, count):
    require_as_sqlite(tmp_path / "t", [[np.arange(3) + number for number in range(count)]])


@pytest.mark.parametrize("reserved", [0, 12])
def test_records_on_both_sides_of_each_limit_of_a_page(tmp_path, reserved):
    limits = 0, 480, 2030, 4060, 4570, 8150, 8670, 12240
    sizes = [size for limit in limits for size in range(max(limit - 40, 0), limit + 40)]
    require_as_sqlite(tmp_path / "t", [[random_blobs(sizes)], [random_blobs([10**6])]], reserved)


@pytest.mark.parametrize("leaves", [1, 2, 291, 292, 293, 583])
@pytest.mark.parametrize("first_id", [1, 2**55])
def test_any_number_of_leaves(tmp_path, leaves, first_id):
    require_as_sqlite(tmp_path / "t", [[np.arange(2)]] * leaves, first_id=first_id)


@pytest.mark.slow
def test_three_levels_of_branches(tmp_path):
    require_as_sqlite(tmp_path / "t", [[Blobs.of([bytes(2040)] * 1000)]] * 86)


@pytest.mark.parametrize("short_by", range(5))
@pytest.mark.parametrize("size", [3000, 14_000])
def test_the_lock_page_at_one_gigabyte_stays_empty(tmp_path, short_by, size):
    batches = [[random_blobs([size] * 4)]] * 2
    require_as_sqlite(tmp_path / "t", batches, empty_pages=2**30 // PAGE_BYTES - short_by)
    with (tmp_path / "t").open("rb") as file:
        file.seek(2**30)
        assert file.read(PAGE_BYTES) == bytes(PAGE_BYTES)
