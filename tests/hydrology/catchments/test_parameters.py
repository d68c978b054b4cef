"""The catchments' parameters and polygons as outlets: worked cases, units, files and warnings."""

import pickle
import sqlite3
from contextlib import closing

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from affine import Affine
from geopandas.testing import assert_geodataframe_equal
from numpy.testing import assert_allclose
from terrain import FORK, grid, hills, on_grid, save

import geoflood as gf
from geoflood.features import layers
from geoflood.hydrology.catchments import path_lines

pytestmark = pytest.mark.filterwarnings("ignore:(.*reaches the DEM.s border|There is no CRS)")

US_FOOT = 1200 / 3937
WEST_ARM = shapely.box(1.2, 1.2, 1.8, 2.8)  # rows 1 and 2 of the fork's column 1


def fork(**options):
    return gf.Drainage(FORK, stream_area="4cells", **options)


def test_the_fork():
    land = fork()
    assert land.upstream_area.values[2].tolist() == [1, 5, 12, 5, 1]
    assert land.flow_length.values[2].tolist() == [4, 3, 2, 3, 4]
    (row,) = land.catchment_parameters.itertuples()
    assert (row.id, row.extent, row.area_m2, row.stream_length_m) == (1, "own", 18, 4)
    assert_allclose([row.min_height, row.mean_height, row.max_height], [2, 7.222, 9], 1e-4)
    assert row.geometry.coords[0] == (1.5, 0.5)
    assert_allclose(
        [row.path_length_m, row.path_slope, row.path_slope_10_85], [5, 1.4, 1.133], 1e-3
    )


@pytest.mark.parametrize(
    ("transform", "crs", "z_unit", "across", "up"),
    [
        (Affine(3, 0, 5e5, 0, -7, 6e6), "EPSG:32633", "m", 1, 1),
        (Affine(3, 0, 5e5, 0, 7, 6e6), "EPSG:32633", "ft", 1, 0.3048),
        (Affine(3, 0, 1e6, 0, -3, 2e5), "EPSG:2263", "m", US_FOOT, 1),
        (Affine(2.4, 4.2, 5e5, 1.8, -5.6, 6e6), "EPSG:32633", "m", 1, 1),  # rotated
        (Affine(3, 2, 5e5, 0, -7, 6e6), "EPSG:32633", "cm", 1, 0.01),  # sheared
    ],
)
@pytest.mark.filterwarnings("ignore:The grid is rotated")
def test_a_plane_has_its_true_slope(tmp_path, transform, crs, z_unit, across, up):
    rows, columns = np.indices((9, 8))
    a, b, _, d, e, _ = transform[:6]
    east, north = (a * columns + b * rows) * across, (d * columns + e * rows) * across
    heights = (50 + 0.3 * east + 0.4 * north) / up
    dem = save(tmp_path / "d.tif", heights, transform=transform, crs=crs)
    land = gf.Drainage(dem, z_unit=z_unit, stream_area="4cells", connectivity=8)
    assert_allclose(land.slope[1:-1, 1:-1], 0.5, 1e-6)
    table = land.catchment_parameters
    assert_allclose(table.path_length_m, table.length * across)
    assert table.path_length_m.max() == pytest.approx(float(land.flow_length.max()))
    first, last = (shapely.get_coordinates(shapely.get_point(table.geometry, at)) for at in (0, -1))
    assert_allclose(table.path_slope, (first - last) @ (0.3, 0.4) / table.length, 1e-6)


def test_on_latitude_and_longitude_all_is_on_the_ellipsoid():
    geod, (rows, columns) = pyproj.Geod(ellps="WGS84"), np.indices((7, 7)) + 0.5
    plane = pyproj.Proj("+proj=aeqd +lon_0=10.0035 +lat_0=59.9965 +ellps=WGS84")
    east, north = plane(10 + columns / 1000, 60 - rows / 1000)
    dem = on_grid(900 + 0.3 * east + 0.4 * north, 0.001, -0.001, "EPSG:4326", (10, 60))
    assert_allclose(gf.Drainage(dem).slope[1:-1, 1:-1], 0.5, 1e-6)

    dem = on_grid(FORK, 1, -1, "EPSG:4326", (10, 60)).chunk(2)
    land = gf.Drainage(dem, stream_area="4cells", connectivity=8)
    (row,), areas = land.catchment_parameters.itertuples(), land.upstream_area.values[:, 0]
    assert row.path_length_m == pytest.approx(geod.geometry_length(row.geometry), 1e-9)
    assert row.path_length_m == pytest.approx(float(land.flow_length.max()))
    assert float(land.upstream_area[4, 2]) == pytest.approx(row.area_m2)
    weights = areas[:, None] * (land.catchment_ids.values == 1)
    assert row.mean_height == pytest.approx(np.average(FORK, weights=weights))
    assert row.centroid_y == pytest.approx(np.average(dem.y, weights=weights.sum(axis=1)))


def test_a_path_is_cut_at_a_joined_border_and_the_centroid_lies_beside_it():
    heights = grid("9 9 9 9 9 9 9 9 / 4 1 0 0 0 0 6 5 / 9 9 9 9 9 9 9 9")
    land = gf.Drainage(heights, outlets=(0.5, 1.5), snap=0, boundary="cylinder", drains=(3.5, 1.5))
    row = land.catchment_parameters.iloc[0]
    assert row.geometry.wkt == "MULTILINESTRING ((7.5 0.5, 7.5 1.5, 8 1.5), (0 1.5, 0.5 1.5))"
    assert (row.area_m2, (row.centroid_x + 4) % 8, row.centroid_y) == (6, pytest.approx(4), 1.5)


def test_a_polygon_never_snaps_and_its_path_ends_at_its_edge():
    land = fork(outlets=[WEST_ARM, (2.5, 4.5)])
    columns = ["id", "next_id", "area_m2", "upstream_m2", "outlet_x", "outlet_y", "moved_m"]
    assert land.catchments[columns].to_numpy().tolist() == [
        [1, 2, 5, 5, 1.5, 2.5, 0],
        [2, 0, 13, 18, 2.5, 4.5, 0],
    ]
    table = land.catchment_parameters
    assert table.path_length_m.tolist() == [1, 1, 5, 5]
    assert [line.coords[0] for line in table.geometry[2:]] == [(3.5, 0.5), (1.5, 0.5)]
    assert table.stream_length_m.tolist() == [0, 0, 3, 4]


def test_a_whole_path_may_leave_a_polygon_by_a_lesser_stream():
    heights = grid(
        "99 99 99 99 99 99 99 / 99 20 99 13 12 13 99 / 99 19 99 13 11 13 99 /"
        "99 18 99 13 10 13 99 / 99 17 99 99 9 99 99 / 99 16 15 14 8 99 99 / 99 99 99 99 7 99 99"
    )
    site = shapely.box(1.2, 3.2, 4.8, 3.8)
    alone, nested = (
        gf.Drainage(heights, outlets=outlets, snap=0).catchment_parameters.iloc[-1]
        for outlets in ([(4.5, 6.5)], [site, (4.5, 6.5)])
    )
    assert (nested.path_length_m, nested.geometry) == (9, alone.geometry)


def test_a_multipolygon_is_one_outlet_and_a_multipoint_is_several():
    arms = shapely.MultiPolygon([WEST_ARM, shapely.box(3.2, 1.2, 3.8, 2.8)])
    shapes = [shapely.MultiPoint([(2.5, 3.5), (2.5, 4.5)]), arms]
    given = geopandas.GeoDataFrame({"name": ["a", "b"], "area_km2": [None, 9.0]}, geometry=shapes)
    found = fork(outlets=given).catchments
    assert found[["name", "area_m2"]].to_numpy().tolist() == [["a", 5], ["a", 3], ["b", 10]]


@pytest.mark.parametrize(
    ("options", "cause", "ids"),
    [
        ({"outlets": [shapely.box(8, 8, 9, 9), WEST_ARM]}, "1 has no place on the DEM", [2]),
        ({"outlets": [shapely.Polygon(), WEST_ARM]}, "1 has no shape or coordinates", [2]),
        ({"outlets": shapely.box(0, 4, 1, 5)}, "polygon 1, which lies on nodata or the sea", []),
        (
            {"outlets": [shapely.box(2, 4, 3, 5), WEST_ARM], "sea_level": 2.5},
            "polygon 1, which lies on nodata or the sea",
            [2],
        ),
        ({"outlets": [WEST_ARM, WEST_ARM]}, "polygon 2, which lies in the cells of earlier", [1]),
        ({"outlets": [WEST_ARM, (1.5, 2.5)]}, "point 2, which lies in the cells of earlier", [1]),
        ({"outlets": [(2.5, 3.5), WEST_ARM]}, "of outlets 1, 2 reaches the DEM's border", [1, 2]),
    ],
)
def test_doubtful_polygons_get_a_warning(options, cause, ids):
    heights = FORK.copy()
    heights[4, 0] = np.nan
    with pytest.warns(gf.GeofloodWarning) as heard:
        table = gf.Drainage(heights, stream_area="4cells", **options).catchment_parameters
    assert table.id[::2].tolist() == ids
    assert any(cause in str(warning.message) for warning in heard)


def test_the_command_writes_the_table_with_the_outlets_fields(cli, tmp_path, out):
    lake = shapely.box(500_012, 5_999_972, 500_018, 5_999_988)
    shapes = [lake, shapely.Point(500_025, 5_999_955), shapely.Point(500_005, 5_999_995)]
    fields = {"name": ["lake", "gauge", "top"], "extent": pd.array([1, None, 3], "Int64")}
    outlets, dem = tmp_path / "outlets.gpkg", save(tmp_path / "d.tif", FORK)
    geopandas.GeoDataFrame(fields, geometry=shapes, crs=32633).to_crs(4326).to_file(outlets)
    assert not cli("catchments", dem, "-o", out, "--outlets", outlets, "--snap=0").exit_code
    table = pd.read_csv(out / "d_catchment_parameters.csv")
    assert " ".join(table) == (
        "id extent area_m2 min_height mean_height max_height mean_slope centroid_x centroid_y "
        "path_length_m path_slope path_slope_10_85 stream_length_m name point_extent"
    )
    assert table.name.tolist() == ["lake", "lake", "gauge", "gauge", "top", "top"]
    assert table.point_extent.isna().tolist() == [False, False, True, True, False, False]
    assert table.path_slope.isna().tolist() == [False] * 4 + [True] * 2
    land = gf.Drainage(dem, outlets=outlets, snap=0, connectivity=8)
    expected = land.catchment_parameters.astype({"point_extent": float})
    assert_geodataframe_equal(geopandas.read_file(out / "d_catchment_parameters.gpkg"), expected)
    assert expected.geometry.isna().tolist() == [False] * 4 + [True] * 2
    again = pickle.loads(pickle.dumps(land)).write(tmp_path, outputs="catchment_parameters")
    assert pd.read_csv(again["outputs"]["catchment_parameters_csv"]).equals(table)


@pytest.mark.parametrize("heights", [hills((30, 30)), np.ones((2, 2))], ids=["some", "all"])
def test_rows_without_a_shape_stay_out_of_the_spatial_index(monkeypatch, out, heights):
    monkeypatch.setattr(layers, "_BATCH_CORNERS", 300)
    land = gf.Drainage(heights, stream_area="1cells")
    file = land.write(out, outputs="catchment_parameters")["outputs"]["catchment_parameters"]
    table = land.catchment_parameters
    assert table.geometry.isna().any()
    assert_geodataframe_equal(geopandas.read_file(file), table)
    within = geopandas.read_file(file, bbox=(0, 0, 20, 20))
    assert sorted(within.id) == table.id[table.intersects(shapely.box(0, 0, 20, 20))].tolist()
    with closing(sqlite3.connect(file)) as database:
        check = database.execute("SELECT rtreecheck('rtree_catchment_parameters_geom')")
        assert check.fetchall() == [("ok",)]


def test_no_catchments_give_an_empty_table_with_the_same_columns():
    empty = gf.Drainage(FORK).catchment_parameters
    assert (empty.empty, list(empty)) == (True, list(fork().catchment_parameters))


def test_paths_with_too_many_vertices_are_refused_or_left_out_of_all(monkeypatch, tmp_path, out):
    monkeypatch.setattr(path_lines, "_MOST_CORNERS", 2)
    dem = save(tmp_path / "d.tif", FORK)
    with pytest.raises(gf.GeofloodError, match="longest paths would have over 2 vertices"):
        gf.run(dem, out, stream_area="4cells", outputs="catchment_parameters")
    with pytest.warns(gf.GeofloodWarning, match="catchment_parameters.* had to be left out"):
        summary = gf.run(dem, out, stream_area="4cells", outputs="all")
    assert "catchments" in summary["outputs"]
