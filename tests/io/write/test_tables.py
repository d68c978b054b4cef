"""GDAL, GEOS and SQLite read back what the table writers store."""

import csv
import io
import shutil
import sqlite3
from contextlib import closing

import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from affine import Affine
from numpy.testing import assert_array_equal
from terrain import hills, save

import geoflood as gf
from geoflood.features import layers as features
from geoflood.features.batches import FeatureBatch, joined
from geoflood.features.layers import Rows, points
from geoflood.georef.grid import Grid
from geoflood.io.arrays.tables import data_frame
from geoflood.io.write.csv_table import write_csv
from geoflood.io.write.geopackage.file import write_geopackage
from geoflood.spec.outputs import OUTPUTS

LAYERS = {"puddles": "puddles", "spill_points": "puddles", "streams": "streams"}
LAYERS |= {"catchments": "catchments", "outlets": "catchments"}
GRID = Grid((1, 1), Affine.identity(), None)
LONG_ID = 617700169958293503


def write_points(path, count, **columns):
    x, y = np.random.default_rng(0).uniform(0, 1000, (2, count))
    layer = points(Rows.of({"id": np.arange(count), "x": x, "y": y, **columns}), "x", "y")
    write_geopackage({OUTPUTS["catchments"].layers[1]: layer}, GRID, {"outlets": ""}, path, "")
    return layer


def edit_until_empty(path, layer):
    """Delete each entry of the index, as a GIS's triggers do, and insert some in between."""
    index, rng = f"rtree_{layer}_geom", np.random.default_rng(0)
    with closing(sqlite3.connect(path)) as database:
        left = {row[0]: row for row in database.execute(f"SELECT * FROM {index}")}
        assert len(left) == database.execute(f"SELECT count(*) FROM {layer}").fetchone()[0]
        while left:
            gone = [left.pop(key) for key in rng.permutation(list(left))[: len(left) // 3 + 1]]
            database.executemany(f"DELETE FROM {index} WHERE id = ?", [row[:1] for row in gone])
            back = gone[: len(gone) // 3]
            database.executemany(f"INSERT INTO {index} VALUES (?, ?, ?, ?, ?)", back)
            left |= {row[0]: row for row in back}
            assert database.execute(f"SELECT rtreecheck('{index}')").fetchone() == ("ok",)
            assert sorted(database.execute(f"SELECT * FROM {index}")) == sorted(left.values())


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """In many batches, and with so many puddles that their index has three levels."""
    folder, heights = tmp_path_factory.mktemp("tables"), hills((220, 230))
    heights[20:70, 30:90] = np.pad(hills((48, 58), 1), 1, constant_values=7)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(features, "_BATCH_CORNERS", 9000)
        patch.setattr(features, "_ROWS_AT_A_TIME", 700)
        options = {"outputs": set(LAYERS.values()), "stream_area": "30cells", "chunks": 64}
        return gf.run(save(folder / "d.tif", heights), folder, **options)["outputs"]


@pytest.mark.parametrize("layer", LAYERS)
def test_the_spatial_index_is_sound_and_finds_what_is_there(written, layer):
    path = written[LAYERS[layer]]
    with closing(sqlite3.connect(path)) as database:
        checks = f"SELECT rtreecheck('rtree_{layer}_geom'), * FROM pragma_integrity_check"
        assert database.execute(checks).fetchall() == [("ok", "ok")]
        triggers = "SELECT count(*) FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?"
        assert database.execute(triggers, [layer]).fetchone()[0] >= 8
    rows, about = pyogrio.read_dataframe(path, layer), pyogrio.read_info(path, layer)
    assert about["capabilities"]["fast_spatial_filter"]
    assert (about["features"], *about["total_bounds"]) == (len(rows), *rows.total_bounds)
    for west, south in np.random.default_rng(0).uniform(-200, 1700, (8, 2)) + np.array(
        [5e5, 5_998_100]
    ):
        box = west, south, west + 444, south + 444
        found = pyogrio.read_dataframe(path, layer, bbox=box).id
        assert sorted(found) == list(rows.id[rows.intersects(shapely.box(*box))])


@pytest.mark.filterwarnings("error")
def test_the_streams_are_the_only_layer_of_their_file(written):
    assert len(geopandas.read_file(written["streams"])) > 0
    assert pyogrio.list_layers(written["streams"]).tolist() == [["streams", "LineString"]]


def test_a_gis_can_add_to_a_layer(written, tmp_path):
    path = shutil.copy(written["puddles"], tmp_path)
    rows = pyogrio.read_dataframe(path, "puddles")
    moved = rows[:100].assign(geometry=rows[:100].translate(1e4))
    pyogrio.write_dataframe(moved, path, "puddles", append=True)
    assert len(rows) > 51**2
    assert len(pyogrio.read_dataframe(path, "puddles", bbox=tuple(moved.total_bounds))) == 100
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT rtreecheck('rtree_puddles_geom')").fetchone() == ("ok",)


@pytest.mark.parametrize("count", [0, 3])
def test_the_next_row_gets_a_new_id(tmp_path, count):
    write_points(tmp_path / "t.gpkg", count)
    with closing(sqlite3.connect(tmp_path / "t.gpkg")) as database:
        last_ids = database.execute("SELECT * FROM sqlite_sequence").fetchall()
    assert last_ids == ([("outlets", count)] if count else [])


def test_the_page_size_that_gdal_was_told_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setenv("OGR_SQLITE_PRAGMA", "page_size=1024,auto_vacuum=FULL")
    monkeypatch.setenv("OGR_SQLITE_JOURNAL", "WAL")
    write_points(tmp_path / "t.gpkg", 500)
    with closing(sqlite3.connect(tmp_path / "t.gpkg")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert_array_equal(pyogrio.read_dataframe(tmp_path / "t.gpkg").id, range(500))


@pytest.mark.parametrize(
    ("count", "batch", "depth"),
    [
        *((count, 10_000, 0) for count in (1, 2, 17, 18, 51)),
        *((52, 10_000, 1), (51**2, 10_000, 1), (51**2 + 1, 10_000, 2)),
        *((2, 1, 1), (52, 1, 2), (51**2 + 1, 1, 3)),  # each batch starts a leaf
    ],
)
def test_a_layer_can_be_edited_at_each_depth_of_its_index(
    tmp_path, monkeypatch, count, batch, depth
):
    monkeypatch.setattr(features, "_ROWS_AT_A_TIME", batch)
    write_points(tmp_path / "t.gpkg", count)
    with closing(sqlite3.connect(tmp_path / "t.gpkg")) as database:
        query = "SELECT rtreedepth(data) FROM rtree_outlets_geom_node WHERE nodeno = 1"
        assert database.execute(query).fetchone() == (depth,)
    edit_until_empty(tmp_path / "t.gpkg", "outlets")


def test_integers_and_booleans_with_empty_values_stay_exact(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "_ROWS_AT_A_TIME", 2)
    code, on = (
        np.ma.array(each, mask=[0, 1, 0]) for each in ([LONG_ID, 7, 0], [True, True, False])
    )
    layer = write_points(tmp_path / "t.gpkg", 3, code=code, on=on)
    with closing(sqlite3.connect(tmp_path / "t.gpkg")) as database:
        rows = database.execute('SELECT code, "on" FROM outlets').fetchall()
    assert rows == [(LONG_ID, 1), (None, None), (0, 0)]
    assert list(pyogrio.read_info(tmp_path / "t.gpkg", "outlets")["dtypes"][3:]) == [
        "int64",
        "bool",
    ]

    write_csv(layer.table, tmp_path / "t.csv", "t.csv")
    rows = [line.split(",")[3:] for line in (tmp_path / "t.csv").read_text().splitlines()]
    assert rows[1:] == [[str(LONG_ID), "True"], ["", ""], ["0", "False"]]

    table = data_frame(*layer.whole(), GRID)
    assert (table.code.dtype, table.on.dtype) == ("Int64", "boolean")
    assert table.code.dropna().to_dict() == {0: LONG_ID, 2: 0}
    assert table.on.dropna().to_dict() == {0: True, 2: False}


@pytest.mark.parametrize(
    ("parts", "kind", "expected"),
    [
        (([LONG_ID], None), "i", [LONG_ID, None]),
        ((None, [True]), "b", [None, True]),
        (([1], np.ma.array([LONG_ID, 2], mask=[0, 1])), "i", [1, LONG_ID, None]),
        ((np.ma.array([1, LONG_ID], mask=[0, 1]), [0.5], None), "f", [1, np.nan, 0.5, np.nan]),
        (([LONG_ID], [0.5, np.nan]), "O", [str(LONG_ID), "0.5", None]),
        ((np.ma.array([1, 2], mask=[0, 1]), ["a", None], None), "O", ["1", None, "a", None, None]),
    ],
)
def test_the_fields_of_several_sources_are_joined_exactly(parts, kind, expected):
    def batch(part):
        empty = np.full(1 if part is None else len(part), np.nan)
        return FeatureBatch(empty, {} if part is None else {"code": np.asanyarray(part)}, empty)

    column = joined(map(batch, parts)).fields["code"]
    np.testing.assert_equal((column.dtype.kind, column.tolist()), (kind, expected))


def test_line_breaks_in_a_text_stay_as_they_were(tmp_path):
    texts = ["a\rb", "a\r\nb", "a\nb", "\r"]
    write_csv(Rows.of({"id": np.array(texts, object)}), tmp_path / "t.csv", "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        assert [text for (text,) in csv.reader(file)] == ["id", *texts]


@pytest.mark.parametrize("layer", ["puddles", "catchments"])
def test_outlines_are_in_the_normal_order(written, layer):
    shapes = pyogrio.read_dataframe(written[layer], layer).geometry.to_numpy()
    in_cells = shapely.transform(shapes, lambda xy: xy * (1, -1))
    assert_array_equal(shapely.to_wkb(in_cells), shapely.to_wkb(shapely.normalize(in_cells)))


def test_the_csv_is_that_of_the_standard_library(tmp_path):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=600) * 10.0 ** rng.integers(-20, 20, 600)
    numbers[:8] = 0, -0.0, np.inf, np.nan, 1e-4, 1e16, 900, 1e15
    table = {
        "id": rng.integers(-(2**62), 2**62, 600),
        "a, b": numbers,
        "single": numbers.astype(np.float32),
        "is": numbers > 0,
        "name": np.array(["é", 'a "b"', "c,d", "e\nf", None, " null "] * 100, object),
    }
    write_csv(Rows.of(table), tmp_path / "t.csv", "t.csv")
    expected = io.StringIO()
    rows = zip(*(column.tolist() for column in table.values()), strict=True)
    rows = ([None if cell != cell else cell for cell in row] for row in rows)
    csv.writer(expected, lineterminator="\n").writerows([table, *rows])
    assert (tmp_path / "t.csv").read_bytes().decode() == expected.getvalue()
