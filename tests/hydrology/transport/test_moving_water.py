"""move_water: the known cases, its properties, and bad input."""

import gc
import tracemalloc

import dask
import numpy as np
import pytest
import reference_water
from terrain import assert_identical, grid, hills, in_chunks, on_grid, random_terrain, walled

import geoflood as gf
import geoflood.accessor
from geoflood.chunks.workspace import Allowance, Workspace, working_in
from geoflood.io.arrays.coordinates import grid_of

BOUNDARIES = ["edge", "cylinder", "torus", "wrap"]


def poured(row, column, depth, **options):
    height = walled(row)
    water = np.zeros_like(height)
    water[1, column] = depth
    moved = gf.move_water(height, water, **options).values
    assert not moved[[0, 2]].any()
    return moved[1]


def random_case(seed):
    rng = np.random.default_rng([seed, 2])
    rows, columns = [(None, None), (None, None), (1, None), (None, 2), (2, 1)][seed % 5]
    height = random_terrain(seed)[:rows, :columns]
    water = rng.exponential(1, height.shape) * (rng.random(height.shape) < 0.7)
    options = {
        "connectivity": int(rng.choice([4, 8])),
        "boundary": BOUNDARIES[seed % 4],
        "sea_level": [None, None, 0, 3.1][rng.integers(4)],
        "exponent": [2, 2, 1, 1.5, np.inf][rng.integers(5)],
    }
    return height, water.astype(height.dtype), options


def globe(array, corner=90):
    rows, columns = array.shape
    dy = -2 * corner / rows
    return on_grid(array, 360 / columns, dy, "EPSG:4326", (-180, corner))


@pytest.mark.parametrize(("depth", "expected"), [(2, [1.28, 0, 0.72]), (0.5, [0.3676, 0, 0.1324])])
def test_one_step(depth, expected):
    np.testing.assert_allclose(poured("3 5 4", 1, depth), expected, atol=5e-5)


@pytest.mark.parametrize(("depth", "expected"), [(4, [3, 0, 1]), (6.5, [3.5, 0.5, 2.5])])
def test_a_hollow_fills_and_spills_by_itself(depth, expected):
    moved = poured("9 1 4 2 6 9", 1, depth, steps=200)
    np.testing.assert_allclose(moved, [0, *expected, 0, 0], atol=1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_it_equals_the_plain_version_under_any_chunks(seed):
    height, water, options = random_case(seed)
    whole = gf.move_water(height, water, steps=3, **options).values
    expected = reference_water.move_water(height, water, 3, **options)
    tolerance = 100 * np.finfo(height.dtype).eps
    np.testing.assert_allclose(whole, expected, tolerance, tolerance, strict=True)
    assert not np.signbit(whole[~np.isnan(whole)]).any()
    chunks = [(1, 5), (4, 1), 2, 3, 4, 7, 5][seed % 7]
    lazy = gf.move_water(in_chunks(height, chunks), in_chunks(water, 6), steps=3, **options)
    assert lazy.chunks == in_chunks(height, chunks).chunks
    assert_identical(lazy, whole)


@pytest.mark.parametrize("seed", range(20))
def test_volume_is_kept_and_rolling_the_map_rolls_the_water(seed):
    height, water, options = random_case(seed)
    options |= {"sea_level": None, "steps": 10}
    moved = gf.move_water(height, water, **options).values
    volume = water.sum(dtype=float, where=~np.isnan(height))
    assert np.nansum(moved, dtype=float) == pytest.approx(
        volume, 10 * float(np.finfo(water.dtype).eps)
    )
    shift = {"edge": (0, 0), "cylinder": (0, 3)}.get(options["boundary"], (2, 3))
    rolled = gf.move_water(*(np.roll(each, shift, (0, 1)) for each in (height, water)), **options)
    assert_identical(rolled, np.roll(moved, shift, (0, 1)))


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_gaps_change_nothing(boundary):
    height = np.full((27, 18), np.nan, np.float32)
    height[:4, :2], height[20:, 14:], height[16:20, 4:8] = (
        hills(shape) for shape in ((4, 2), (7, 4), (4, 4))
    )
    height[-2:, 0] = height[0, -1] = 0
    options = {"steps": 3, "connectivity": 8, "boundary": boundary, "sea_level": 4}
    assert_identical(
        gf.move_water(in_chunks(height, 2), 1, **options), gf.move_water(height, 1, **options)
    )


@pytest.mark.parametrize("distance", ["ground", "cells"])
def test_on_a_globe_the_volume_is_kept_with_true_areas(distance):
    height = globe(hills((9, 12)).astype(float))
    dx, dy = grid_of(height).cell_sizes
    options = {"steps": 5, "connectivity": 8, "boundary": "cylinder"}
    moved = gf.move_water(height.chunk(4), 2, distance=distance, **options)
    assert (moved.rio.crs, moved.rio.transform()) == (height.rio.crs, height.rio.transform())
    assert moved.values.sum(axis=1) @ (dx * dy) == pytest.approx(2 * 12 * dx @ dy, 1e-12)
    if distance == "ground":
        plain = reference_water.move_water(height.values, 2.0, dx=dx, dy=dy, **options)
        np.testing.assert_allclose(moved, plain, 1e-9, 1e-12)
    upside_down = gf.move_water(height[::-1, ::-1], 2, distance=distance, **options)
    np.testing.assert_allclose(upside_down[::-1, ::-1], moved, 1e-9, 1e-12)


def test_a_row_that_is_centred_on_a_pole_has_the_area_of_its_cap():
    height = np.full((181, 4), 100.0)
    height[0] = 0
    moved = gf.move_water(globe(height, corner=90.5), 1, boundary="cylinder")
    cap, ring = np.diff(-np.cos(np.radians([0, 0.5, 1.5])))
    np.testing.assert_allclose(moved[0], 1 + ring / cap, 1e-3)


def test_one_large_chunk_is_shared_among_the_threads(tmp_path):
    height, moved, tasks = hills((1025, 800)), [], set()

    def report(stage, _, total):
        tasks.add(total if stage == "Moving water" else 0)

    for threads in (1, 8):
        with working_in(Workspace(dask.threaded.get, threads, Allowance(10**9), tmp_path, report)):
            moved.append(gf.move_water(in_chunks(height, -1), 1, steps=2, boundary="torus"))
    assert (tasks, moved[1].chunks) == ({0, 1, 3}, ((1025,), (800,)))
    assert_identical(*moved)


def test_only_the_sea_takes_water():
    height = grid("1 2 . 2 1")
    assert_identical(gf.move_water(height, 1, steps=5), grid("1.5 0.5 . 0.5 1.5"))
    assert_identical(gf.move_water(height, 1, steps=5, sea_level=0), grid("0 0 . 0 0"))
    assert_identical(gf.move_water(height, 0, sea_level=9), grid("0 0 . 0 0"))


def test_a_thin_film_on_high_ground_still_spreads():
    moved = gf.move_water(np.full((1, 2), 8000, np.float32), grid("1e-4 0"))
    np.testing.assert_allclose(moved, grid("5e-5 5e-5"), 1e-6, strict=True)


@pytest.mark.parametrize("exponent", [1e-300, 1, 2, 700, 1e300, np.inf])
def test_extreme_heights_and_exponents_keep_the_water(exponent):
    height = np.array([[-1.7e308, 1.7e308, 1e-300, 0, 5e-324, 3, 1]])
    moved = gf.move_water(height, [[1, 1, 1e-300, 0, 0, 1, 1]], steps=4, exponent=exponent).values
    assert moved.min() >= 0
    assert moved.sum() == pytest.approx(4)


@pytest.mark.parametrize("seed", range(12))
def test_many_steps_in_one_call_equal_one_step_in_each(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(4, 40, 2) if seed else (130, 9)
    height = np.where(rng.random(shape) < 0.1, np.nan, rng.random(shape))
    boundary = ("edge", "cylinder", "torus")[seed % 3]
    options = {"boundary": boundary, "connectivity": 8, "sea_level": 0.2 if seed % 2 else None}
    water = np.where(np.isnan(height), np.nan, 1)
    at_once = gf.move_water(in_chunks(height, 3 + seed), water, steps=np.int8(9), **options)
    for _ in range(9):
        water = gf.move_water(height, water, **options).values
    assert_identical(at_once, water)


def test_steps_add_up_and_leave_the_input_alone():
    height, water = hills((6, 7)), hills((6, 7), 1)
    none = gf.move_water(height, water, steps=0)
    assert_identical(none, water)
    assert not np.shares_memory(none.values, water)
    in_turn = gf.move_water(height, gf.move_water(height, water, steps=2), steps=np.int8(3))
    assert_identical(on_grid(height).geoflood.move_water(water, steps=5), in_turn)
    assert_identical(np.stack((height, water)), np.stack((hills((6, 7)), hills((6, 7), 1))))


@pytest.mark.parametrize(
    ("height", "water", "dtype"),
    [
        (np.int16([[1, 2]]), 1, np.float32),
        (np.float32([[1, 2]]), np.uint8([[1, 1]]), np.float32),
        (np.float32([[1, 2]]), np.ones((1, 2)), np.float64),
        ([[1, 2]], np.float32(1), np.float64),
    ],
)
def test_the_result_has_the_wider_float_type(height, water, dtype):
    assert_identical(gf.move_water(height, water), np.array([[1.5, 0.5]], dtype))


def test_many_steps_grow_neither_the_graph_nor_the_memory_nor_the_disk(tmp_path):
    height, folders, peaks, layers = in_chunks(hills((600, 300)), 300), set(), [], set()

    def count_folders(*_):
        folders.add(len(list(tmp_path.iterdir())))

    gf.move_water(height, 1)
    gc.disable()  # the stores must go at once
    try:
        for steps in (3, 30):
            tracemalloc.start()
            layers.add(len(gf.move_water(height, 1, steps=steps).data.dask.layers))
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        with working_in(Workspace(dask.threaded.get, 2, Allowance(0), tmp_path, count_folders)):
            gf.move_water(height, 1, steps=10)
    finally:
        gc.enable()
    assert (layers, max(folders)) == ({1}, 4)  # the heights and the water, twice each
    assert peaks[1] < peaks[0] + 3 * height.nbytes


@pytest.mark.parametrize(
    ("water", "options", "words"),
    [
        (-1, {}, "water must be 0 or more, not -1"),
        (np.inf, {}, "water must be 0 or more, not inf"),
        (np.nan, {}, "water must be 0 or more, not nan"),
        (1e39, {}, "does not fit float32"),
        (None, {}, "`water` must be an array of numbers"),
        (in_chunks(grid("0 1 -1e-9"), 2), {}, "`water` must be 0 or more, but holds -1e-09"),
        ([[1, 2]], {}, "its size is 1 × 2 cells, not 1 × 3"),
        (on_grid(grid("1 1 1"), dx=20), {}, "not on the grid"),
        (1, {"steps": -1}, "steps must be a whole number from 0 up, not -1"),
        (1, {"steps": 1.5}, "not 1.5"),
        (1, {"boundary": "sphere"}, "boundary must be"),
    ],
)
def test_bad_input(water, options, words):
    with pytest.raises(gf.GeofloodError, match=words):
        gf.move_water(on_grid(grid("1 2 3")), water, **options)


@pytest.mark.parametrize("unknown", [np.nan, np.inf])
def test_unknown_water_makes_its_cell_nodata(unknown):
    with pytest.warns(gf.GeofloodWarning, match="in 1 of the cells.*give 0 for dry ground"):
        moved = gf.move_water(grid("1 2 3 ."), np.float32([[1, unknown, 1, -9999]]))
    assert_identical(moved, grid("1 . 1 ."))


def test_water_in_another_unit_is_refused():
    height, water = (on_grid(grid("1 2")).assign_attrs(units=unit) for unit in ("metres", "mm"))
    with pytest.raises(gf.GeofloodError, match="`water` is in mm, but `height` in m;"):
        gf.move_water(height, water)
    moved = gf.move_water(height, water.assign_attrs(units="m"))
    assert (moved.name, moved.units) == ("water", "metres")
