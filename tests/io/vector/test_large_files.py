"""Large files of features: bounded reads, reserved memory, and the limits."""

import json
import re

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import shapely
from terrain import assert_identical

import geoflood as gf
from geoflood.chunks import reservation
from geoflood.io.vector import geojson, ogr, raw, sizes
from geoflood.job import resources

HOUSE = shapely.box(500_020, 5_999_900, 500_100, 5_999_980)
SIZE_LIMIT = "OGR_GEOJSON_MAX_OBJ_SIZE"


def saved(path, shapes, **fields):
    frame = gpd.GeoDataFrame(fields, geometry=list(shapes), crs=32633)
    if path.suffix == ".csv":
        frame.to_wkt().to_csv(path, index=False)
    else:
        frame.to_file(path, driver="SQLite" if path.suffix == ".sqlite" else None)
    return path


def ground(dem, **options):
    return gf.Drainage(gf.open_dem(dem), **options).ground.to_numpy()


def one_line(path, coordinates):
    geometry = {"type": "LineString", "coordinates": coordinates}
    features = [{"type": "Feature", "properties": {}, "geometry": geometry}]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The DEM has no CRS")
def test_a_geojson_feature_may_be_larger_than_gdal_allows(tmp_path):
    walls = one_line(tmp_path / "a.geojson", [[0.5, 0.5, 0]] * 10**6 + [[2.5, 0.5, 0]])
    assert gf.Drainage(np.zeros((3, 4)), walls=walls).ground.sum() == 9
    assert pyogrio.get_gdal_config_option(SIZE_LIMIT) is None


def test_the_users_limit_on_geojson_stays(monkeypatch):
    monkeypatch.setenv(SIZE_LIMIT, "77")
    with geojson.any_feature_size():
        assert pyogrio.get_gdal_config_option(SIZE_LIMIT) == 77


@pytest.mark.parametrize("block", [100, 333, 2**20])
def test_the_largest_geojson_feature_is_found_across_blocks(tmp_path, monkeypatch, block):
    monkeypatch.setattr(geojson, "_BLOCK", block)
    lines = [shapely.linestrings(np.ones((count, 2))) for count in (20, 90, 30)]
    assert geojson.most_arrays(saved(tmp_path / "a.geojson", lines)) == 90 + 1
    assert geojson.most_arrays(saved(tmp_path / "features.geojson", lines)) > 20 + 90 + 30


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "sqlite", "folder"])
def test_large_shapes_after_small_ones_are_read_singly(hill, tmp_path, monkeypatch, suffix):
    shapes = [HOUSE] * 30 + [HOUSE.buffer(n, quad_segs=100) for n in (10, 20, 30)] + [HOUSE] * 2
    walls = saved(tmp_path / f"a.{suffix}", shapes, height=np.arange(35.0, 0, -1))
    expected, counts, read = ground(hill, walls=walls), [], ogr._read

    def counted(*arguments, **options):
        found = read(*arguments, **options)
        counts.append(found[0].size)
        return found

    monkeypatch.setattr(ogr, "_read", counted)
    monkeypatch.setattr(sizes, "_SMALL_FILE", 0)
    monkeypatch.setattr(raw, "BATCH_VERTICES", 400)
    monkeypatch.setattr(raw, "BATCH", 50)
    assert_identical(ground(hill, walls=walls), expected)
    assert counts[:4] == [30, 1, 1, 1]
    assert sum(counts) == 35


@pytest.mark.parametrize(
    ("name", "cost"),
    [
        ("a.geojson", "_A_JSON_ARRAY"),
        ("a.kml", "_A_BYTE_OF_XML"),
        ("a.csv", "_A_ROW"),
        ("a.fgb", "_A_FEATURE"),
        ("a.gpkg", "_A_PART"),
    ],
)
def test_a_file_that_cannot_fit_is_refused_with_the_cap_that_would_do(
    hill, tmp_path, out, monkeypatch, name, cost
):
    monkeypatch.setattr(sizes, cost, 10**9)
    for module in (resources, reservation):
        monkeypatch.setattr(module, "resident_memory", lambda: 0)
    walls = saved(tmp_path / name, [shapely.MultiPolygon([HOUSE, HOUSE])])
    with pytest.raises(gf.GeofloodError, match=r"too little for (the )?features of") as refusal:
        gf.run(hill, out, outputs="filled", memory="700MB", walls=walls)
    enough = re.search(r'memory="(\d+MB)"', str(refusal.value))[1]
    assert gf.run(hill, out, outputs="filled", memory=enough, walls=walls)["status"] == "ok"


def test_a_feature_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(sizes, "_MOST_VERTICES", 5)
    walls = [shapely.box(0, 0, 1, 1), shapely.LineString([(1, 1), (2, 2)] * 3)]
    with pytest.raises(gf.GeofloodError, match=r"Feature 2 of .* 6 vertices, and the limit is 5"):
        gf.Drainage(np.zeros((3, 3)), walls=walls).ground.compute()


def test_a_header_may_follow_1000_rows_and_lead_any_number(hill, tmp_path):
    table, rows = tmp_path / "a.csv", f"WKT;height\n{f'{HOUSE.wkt};1{chr(10)}' * 1200}{HOUSE.wkt};7"
    table.write_text("# a note\n" * 1000 + rows)
    assert np.nanmax(ground(hill, walls=table) - ground(hill)) == pytest.approx(7)
    table.write_text("# a note\n" * 1001 + rows)
    with pytest.raises(gf.GeofloodError, match="has no columns x and y"):
        ground(hill, walls=table)


def test_one_closed_line_clips_as_its_polygon():
    dem, bow_tie = np.ones((9, 9)), shapely.Polygon([(0, 0), (9, 8), (9, 0), (0, 8)])
    by_line, by_area = (gf.Drainage(dem, clip=each).ground for each in (bow_tie.exterior, bow_tie))
    assert_identical(by_line.to_numpy(), by_area.to_numpy())
