"""Worked cases of filling and routing."""

import math

import numpy as np
import pyproj
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from terrain import BOWL, JACKSBORO, assert_identical, grid, hills, in_chunks, on_grid

import geoflood as gf

SQUARED = grid("9 4 9 / 7 5 3 / 9 5 9")
TIE = grid("9 4 9 / 9 5 4 / 9 9 9")


def centre_weights(surface, **options):
    weights = gf.flow_weights(surface, **options)[:, 1, 1]
    return {str(share.direction.item()): share.item() for share in weights if share}


def test_bowl():
    flooded = gf.flood(BOWL)
    assert_array_equal(flooded.filled, np.full((3, 3), 5))
    assert_array_equal(flooded.depth, grid("0 0 0 / 0 4 0 / 0 0 0"))


@pytest.mark.parametrize(("connectivity", "level"), [(4, 5), (8, 2)])
def test_diagonal_gap(connectivity, level):
    assert gf.fill(grid("2 5 5 / 5 1 5 / 5 5 5"), connectivity=connectivity)[1, 1] == level


def test_terraces():
    filled = gf.fill(grid("9 9 9 9 9 9 / 9 1 6 2 4 3 / 9 9 9 9 9 9"))
    assert_array_equal(filled[1], [9, 6, 6, 4, 4, 3])


def test_squared_drops():
    assert gf.drop_total(SQUARED)[1, 1] == 5
    assert centre_weights(SQUARED) == pytest.approx({"N": 0.2, "E": 0.8})
    assert_identical(gf.flow_weights(SQUARED.astype(np.uint8)), gf.flow_weights(SQUARED))


def test_exponents():
    assert centre_weights(SQUARED, exponent=1) == pytest.approx({"N": 1 / 3, "E": 2 / 3})
    assert centre_weights(SQUARED, exponent=math.inf) == {"E": 1}
    assert gf.drop_total(SQUARED, exponent=math.inf)[1, 1] == 2
    assert centre_weights(SQUARED, exponent=500) == {"E": 1}
    assert centre_weights(TIE, exponent=math.inf) == {"N": 1}


@pytest.mark.parametrize(
    ("scale", "dtype"),
    [(1e-42, np.float32), (1e37, np.float32), (1e-315, np.float64), (1e307, np.float64)],
)
def test_extreme_drops_neither_overflow_nor_vanish(scale, dtype):
    surface = (SQUARED.astype(float) * scale).astype(dtype)
    assert centre_weights(surface) == pytest.approx({"N": 0.2, "E": 0.8}, rel=1e-2)
    limits = np.finfo(dtype)
    assert gf.drop_total(surface)[1, 1] == (limits.max if scale > 1 else limits.smallest_subnormal)


def test_rock_plus_water():
    water = grid("0 0 0 / 0 0 2 / . 0 0")
    totals = gf.drop_total(SQUARED, water=water)
    assert totals[1, 1] == 1
    assert np.isnan(totals[2, 0])
    assert centre_weights(SQUARED, water=water) == {"N": 1}
    assert gf.drop_total(BOWL, water=2, sea_level=0)[0, 1] == 7**2 + 4**2


def test_wrap():
    row = grid("3 9 9 1")
    assert gf.drop_total(row)[0, 0] == 0
    assert gf.drop_total(row, boundary="wrap")[0, 0] == 4
    assert_array_equal(gf.flow_weights(row, boundary="wrap")[:, 0, 0], [0, 0, 0, 1])
    assert gf.drop_total(grid("3 1"), boundary="wrap")[0, 0] == 8  # met twice


def test_plain_at_sea_level():
    flooded = gf.flood(BOWL, sea_level=0)
    middles = ([0, 1, 2, 1], [1, 2, 1, 0])
    assert_array_equal(flooded.drop_total.values[middles], 25)
    assert_array_equal(flooded.sinks.values[middles], [64, 1, 4, 16])


def test_high_sea():
    assert_array_equal(gf.fill(BOWL, sea_level=7), np.full((3, 3), 7))


def test_oblong_cells():
    oblong = on_grid(TIE, dx=10, dy=-20)
    assert centre_weights(oblong) == pytest.approx({"N": 0.2, "E": 0.8})
    assert centre_weights(oblong, distance="cells") == {"N": 0.5, "E": 0.5}


def test_nearly_square_cells_are_square():
    assert centre_weights(on_grid(TIE, dx=10, dy=-10.000005), exponent=math.inf) == {"N": 1}


def test_diagonal_distance():
    shares = centre_weights(grid("9 4 4 / 9 5 9 / 9 9 9"), connectivity=8)
    assert shares == pytest.approx({"N": 2 / 3, "NE": 1 / 3})


def test_distances_on_the_ellipsoid():
    cell = 0.001
    surface = on_grid(TIE, cell, -cell, "EPSG:4326", corner=(10, 60 + 1.5 * cell))
    geod = pyproj.Geod(ellps="WGS84")
    dx, dy = geod.inv(0, 60, cell, 60)[2], geod.inv(0, 60 - cell / 2, 0, 60 + cell / 2)[2]
    assert_allclose(gf.drop_total(surface)[1, 1], 1 + (dy / dx) ** 2, rtol=1e-6)


def test_a_hole_drains():
    flooded = gf.flood(grid("9 9 9 9 9 / 9 2 2 2 9 / 9 2 . 2 9 / 9 2 2 2 9 / 9 9 9 9 9"))
    assert flooded.depth.max() == 0
    assert flooded.sinks[2, 2] == 255
    assert all(flooded[name][..., 2, 2].isnull().all() for name in flooded if name != "sinks")
    assert_array_equal(flooded.sinks.values[[1, 2, 3, 2], [2, 3, 2, 1]], 0)


def test_a_clipped_dem_fills():
    assert gf.fill(np.pad(BOWL, 1, constant_values=np.nan))[2, 2] == 5


def test_zero_and_negative_heights_are_ground():
    assert_array_equal(gf.fill(grid("0 0 0 / 0 -3 0 / 0 0 0")), np.zeros((3, 3)))
    assert gf.fill(grid("5 5 5 / 5 -80 5 / 5 5 5"))[1, 1] == 5


@pytest.mark.parametrize(
    "dtype", ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "f2", "f4", "f8", ">f4"]
)
def test_every_type(dtype):
    wide = dtype in ("i4", "u4", "i8", "f8")
    assert_identical(gf.fill(BOWL.astype(dtype)), np.full((3, 3), 5, "f8" if wide else "f4"))


def test_precision_is_kept():
    bowl = np.where(BOWL == 5, 4000.0000002, 4000.0000001)
    assert gf.fill(bowl)[1, 1] == 4000.0000002


def test_the_sign_of_zero_does_not_depend_on_chunks():
    heights = np.random.default_rng(0).choice([-1, -0.0, 0.0], (12, 12))
    assert_identical(gf.fill(in_chunks(heights, 3)), gf.fill(heights))


def test_a_river_keeps_to_its_drowned_bed():
    dem = grid("9 9 9 9 / 9 1 4 9 / 9 2 1 9 / 9 9 5 9")
    filled = gf.fill(dem)
    assert gf.find_sinks(filled)[1, 1] == 1
    assert gf.find_sinks(filled, dem=dem)[1, 1] == 4


def test_an_unfilled_pit_has_no_sink():
    assert_array_equal(gf.find_sinks(grid("5 5 5 5 / 5 1 1 5 / 5 5 5 5"))[1, 1:3], 0)


def test_flats_get_weights_only_from_sinks():
    heights = hills((15, 15))
    routed, bare = gf.flood(heights), gf.flood(heights, route_flats=False)
    assert_allclose(routed.weights.sum("direction"), routed.sinks != 0, atol=1e-6)
    assert_allclose(bare.weights.sum("direction"), bare.drop_total > 0, atol=1e-6)


@pytest.mark.parametrize(
    ("connectivity", "cells", "metres"), [(4, 10_370, 71_461), (8, 6373, 34_124)]
)
def test_jacksboro(connectivity, cells, metres):
    dem = gf.open_dem(JACKSBORO, chunks=100)
    depth = (gf.fill(dem, connectivity=connectivity) - dem).values
    assert (np.count_nonzero(depth), depth.sum()) == (cells, metres)
