"""GDAL, GEOS and SQLite read back what the table writers store."""

import csv
import io
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pyogrio
import pytest
import shapely
from numpy.testing import assert_array_equal
from terrain import hills, save

import geoflood as gf
from geoflood.features import layers as features
from geoflood.features.layers import Rows
from geoflood.io.write.csv_table import write_csv

LAYERS = {"puddles": "puddles", "spill_points": "puddles", "streams": "streams"}
LAYERS |= {"catchments": "catchments", "outlets": "catchments"}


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


def test_a_gis_can_add_to_a_layer(written, tmp_path):
    path = shutil.copy(written["puddles"], tmp_path)
    rows = pyogrio.read_dataframe(path, "puddles")
    moved = rows[:100].assign(geometry=rows[:100].translate(1e4))
    pyogrio.write_dataframe(moved, path, "puddles", append=True)
    assert len(rows) > 51**2
    assert len(pyogrio.read_dataframe(path, "puddles", bbox=tuple(moved.total_bounds))) == 100
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT rtreecheck('rtree_puddles_geom')").fetchone() == ("ok",)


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
