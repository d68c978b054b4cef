import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio.features
import reference
import shapely
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Geod
from terrain import BOWL, UTM, grid, hills, in_chunks, on_grid, save

import geoflood as gf
from geoflood.features import layers as features

pytestmark = pytest.mark.filterwarnings("ignore:.*(There is no CRS|inner void)")

COLUMNS = ["id", "level", "max_depth", "cells", "area_m2", "volume_m3", "spill_x", "spill_y"]
TERRACES = grid("9 9 9 9 9 9 / 9 1 6 2 4 3 / 9 9 9 9 9 9")


def puddles(dem, connectivity=4, sea_level=None, **options):
    filled = gf.fill(dem, connectivity=connectivity, sea_level=sea_level)
    return gf.find_puddles(filled, dem=dem, connectivity=connectivity, **options)


def read_layer(summary, layer):
    meta, _, shapes, columns = pyogrio.raw.read(summary["outputs"]["puddles"], layer=layer)
    table = pd.DataFrame(dict(zip(meta["fields"], columns, strict=True)))
    return table, shapely.from_wkb(shapes), meta["crs"]


def test_bowl():
    table = puddles(on_grid(BOWL))
    assert list(table) == COLUMNS
    assert table.to_numpy().tolist() == [[1, 5, 4, 1, 100, 400, 500_015, 5_999_995]]


def test_terraces_spill_at_the_6_and_the_4():
    spills = puddles(TERRACES)[["level", "spill_x", "spill_y"]]
    assert spills.to_numpy().tolist() == [[6, 2.5, 1.5], [4, 4.5, 1.5]]


def test_the_spill_is_not_the_first_rim_cell():
    spills = puddles(grid("9 9 9 / 2 1 9 / 9 2 9"))[["level", "spill_x", "spill_y"]]
    assert spills.to_numpy().tolist() == [[2, 1.5, 2.5]]


@pytest.mark.parametrize(("second", "connectivity", "count"), [(1, 4, 1), (2, 8, 1), (2, 4, 2)])
def test_a_seam_splits_no_puddle(second, connectivity, count):
    heights = np.full((4, 4), 5.0)
    heights[1, 1] = heights[second, 2] = 1
    assert len(puddles(in_chunks(heights, 2), connectivity)) == count


def test_the_sea_has_no_spill_point(tmp_path, out):
    summary = gf.run(save(tmp_path / "d.tif", TERRACES), out, outputs="puddles", sea_level=5)
    table = pd.read_csv(summary["outputs"]["puddles_csv"])
    assert table.spill_x.isna().tolist() == [False, True]
    assert (out / "d_puddles.csv").read_text().endswith(",,\n")
    assert read_layer(summary, "spill_points")[0].id.tolist() == [1]


def test_limits_keep_the_ids():
    dem = grid("9 9 9 9 9 9 9 / 9 1 9 8 8 9 9 / 9 9 9 9 9 2 9 / 9 9 9 9 9 9 9")
    assert puddles(dem, min_depth=7).id.tolist() == [1, 3]
    assert puddles(dem, min_area=2).id.tolist() == [2]
    assert puddles(dem, min_area=2, min_depth=7).empty


def test_true_areas_on_latitude_and_longitude():
    table = puddles(on_grid(BOWL, 0.01, -0.02, "EPSG:4326", corner=(0, 60.03)))
    area, _ = Geod(ellps="WGS84").polygon_area_perimeter(
        [0, 0.01, 0.01, 0], [59.99, 59.99, 60.01, 60.01]
    )
    assert_allclose([table.area_m2[0], table.volume_m3[0]], [area, 4 * area], rtol=1e-6)


def test_feet():
    foot, dem = 1200 / 3937, on_grid(BOWL, 10, -20, "EPSG:2276")
    with pytest.warns(gf.GeofloodWarning, match="US survey foot.*z_unit="):
        assert_allclose(puddles(dem).volume_m3, 4 * 200 * foot**2)
    assert_allclose(puddles(dem, z_unit="us-ft").volume_m3, 4 * 200 * foot**3, rtol=1e-12)
    assert puddles(dem, z_unit="us-ft").max_depth[0] == 4


@pytest.mark.parametrize(
    ("profile", "metres"),
    [({"unit": "Feet"}, 0.3048), ({"crs": "EPSG:26915+6360"}, 1200 / 3937), ({"unit": "cm"}, 0.01)],
)
def test_the_file_names_the_height_unit(tmp_path, out, profile, metres):
    path = save(tmp_path / "d.tif", BOWL, **profile)
    summary = gf.run(path, out, outputs="depth")
    assert summary["warnings"] == []
    assert_allclose(summary["stats"]["volume_m3"], 400 * metres, rtol=1e-12)
    assert_allclose(puddles(gf.open_dem(path)).volume_m3, 400 * metres, rtol=1e-12)


def test_web_mercator_is_warned_of():
    with pytest.warns(gf.GeofloodWarning, match="Web Mercator"):
        puddles(on_grid(BOWL, crs="EPSG:3857"))


def test_no_puddles_gives_empty_files(tmp_path, out):
    summary = gf.run(save(tmp_path / "d.tif", np.ones((4, 4))), out, outputs="puddles")
    assert (out / "d_puddles.csv").read_text() == ",".join(COLUMNS) + "\n"
    for layer in ("puddles", "spill_points"):
        table, _, crs = read_layer(summary, layer)
        assert (list(table), len(table), crs) == (COLUMNS, 0, UTM["crs"])


def test_islands_are_holes(tmp_path, out):
    heights = np.pad(np.ones((7, 7)), 1, constant_values=5)
    heights[3:6, 3:6] = 9
    heights[4, 4] = 2  # a pond on the island
    summary = gf.run(save(tmp_path / "d.tif", heights), out, outputs="puddles", chunks=4)
    lake, pond = (shape.geoms[0] for shape in read_layer(summary, "puddles")[1])
    assert (lake.area, len(lake.interiors), len(lake.exterior.coords)) == (4000, 1, 5)
    assert pond.area == 100


@pytest.mark.filterwarnings("ignore:.*rotated")
@pytest.mark.parametrize("connectivity", [4, 8])
@pytest.mark.parametrize("transform", [UTM["transform"], Affine(8, 6, 5e5, 6, -8, 6e6)])
def test_polygons_are_valid_and_cover_exactly_the_wet_cells(
    tmp_path, monkeypatch, connectivity, transform
):
    monkeypatch.setattr(features, "_BATCH_CORNERS", 300)
    monkeypatch.setattr(features, "_ROWS_AT_A_TIME", 7)
    heights = hills((40, 45), 2)
    heights[10:32, 12:36] = np.pad(hills((20, 22), 3), 1, constant_values=7)
    path = save(tmp_path / "d.tif", heights, transform=transform)
    _, ids = reference.puddles(reference.fill(heights, connectivity), heights, connectivity)
    found = []
    for chunks in (9, 100):
        summary = gf.run(
            path,
            tmp_path / str(chunks),
            outputs="puddles",
            connectivity=connectivity,
            chunks=chunks,
        )
        table, shapes, _ = read_layer(summary, "puddles")
        assert shapely.is_valid(shapes).all()
        assert_allclose(shapely.area(shapes), table.area_m2)
        burnt = zip(shapes, table.id, strict=True)
        assert_array_equal(rasterio.features.rasterize(burnt, ids.shape, transform=transform), ids)
        assert_allclose(pd.read_csv(summary["outputs"]["puddles_csv"]), table, rtol=1e-15)
        points = read_layer(summary, "spill_points")[1]
        assert_array_equal(shapely.get_coordinates(points), table[["spill_x", "spill_y"]])
        found.append(shapely.to_wkb(shapes).tolist())
    assert found[0] == found[1]


def test_a_million_puddles():
    heights = np.full((2001, 2001), 2, np.float32)
    heights[1::2, 1::2] = 1
    table = puddles(heights)
    assert_array_equal(table.id, np.arange(1, 1_000_001))
    assert_array_equal(table.volume_m3, 1)
    assert table[["spill_x", "spill_y"]].notna().all(axis=None)
