import numpy as np
import pytest
import reference
import rioxarray
from numpy.testing import assert_allclose, assert_array_equal
from terrain import UTM, grid, hills, in_chunks, load, on_grid, save, spiral

import geoflood as gf


def accumulation(heights, chunks, **options):
    flooded = gf.flood(in_chunks(heights, chunks), outputs="accumulation", **options)
    return flooded.accumulation.values


def plane(rows, columns):
    return np.repeat(np.arange(rows, 0, -1, np.float32)[:, None], columns, axis=1)


def test_streams_cross_long_flats():
    heights = np.full((3, 2001), 9, np.float32)
    heights[1, 1:] = 1
    assert accumulation(heights, 300)[1, -1] == 6001
    assert accumulation(heights, 300, runoff=heights == 1)[1, -1] == 2000


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_counts_beyond_16_bits(turn):
    heights = np.full((3, 70_000), 1e6, np.float32)
    heights[1] = np.arange(70_000, 0, -1)
    found = accumulation(turn(heights), 9000, runoff=turn(heights < 1e6))
    assert turn(found)[1, -1] == 70_000


def test_outflow_does_not_come_back_at_the_top():
    assert_array_equal(
        accumulation(plane(6, 5), 2), np.repeat([[1], [2], [3], [4], [5], [6]], 5, 1)
    )


def test_no_water_vanishes_beside_nodata():
    heights = plane(5, 5)
    heights[2, 2] = np.nan
    flooded = gf.flood(heights, outputs="all")
    assert flooded.accumulation.where(flooded.sinks == 0).sum() == 24


def test_runoff_may_be_nodata_or_negative():
    runoff = np.array([[1], [np.nan], [-3], [1]])
    with pytest.warns(gf.GeofloodWarning, match="nodata over 25% of the DEM"):
        assert_array_equal(accumulation(plane(4, 1), 2, runoff=runoff)[:, 0], [1, 1, -2, -1])


def meander():
    """Crosses the seam at column 8 in every other row."""
    heights = np.full((80, 16), 10_000, np.float32)
    path = [
        (row, column) for row in range(0, 80, 2) for column in range(5, 11)[:: (-1) ** (row // 2)]
    ]
    for number, (row, column) in enumerate(path):
        heights[row, column] = 1000 - 2 * number
        if number % 6 == 5:
            heights[row + 1, column] = 999 - 2 * number
    return heights


def lake():
    heights = np.pad(hills((38, 38)), 1, constant_values=20)
    heights[0, 3] = 15
    return heights


@pytest.mark.parametrize("connectivity", [4, 8])
@pytest.mark.parametrize(
    "heights",
    [meander(), spiral(41, 1), spiral(41, 0), lake(), plane(40, 32)],
    ids=["meander", "spiral", "level spiral", "lake", "plane"],
)
def test_hard_shapes(heights, connectivity):
    filled = reference.fill(heights, connectivity)
    sinks, _ = reference.sinks_and_steps(filled, heights, connectivity=connectivity)
    _, weights = reference.totals_and_weights(filled, 2, sinks, connectivity=connectivity)
    found = accumulation(heights, 8, connectivity=connectivity)
    assert_allclose(found, reference.accumulate(weights)[0], rtol=1e-6)


def test_square_metres():
    weights = gf.flow_weights(on_grid(plane(3, 2), dx=10, dy=-20))
    found = gf.accumulate(weights, runoff=np.full((3, 2), 2), units="m2")
    assert_array_equal(found[:, 0], [400, 800, 1200])
    assert found.units == "m2"


def test_weights_are_divided_by_their_sum():
    weights = gf.flow_weights(hills((6, 6)))
    assert_allclose(gf.accumulate(weights.values * 7), gf.accumulate(weights), rtol=1e-6)


@pytest.mark.parametrize("chunks", [2, 9])
@pytest.mark.parametrize("scale", [1e-310, 1e300])
def test_weights_may_have_any_size(scale, chunks):
    weights = gf.flow_weights(hills((8, 9), 1))
    scaled = (weights.astype(np.float64) * scale).assign_attrs(weights.attrs).chunk(chunks)
    assert_allclose(gf.accumulate(scaled), gf.accumulate(weights), rtol=1e-6)


@pytest.mark.parametrize("exponent", [1, 1.1, 2, np.inf])
def test_the_steps_give_exactly_the_accumulation_of_the_whole_flood(exponent):
    heights = hills((21, 23), 2)
    heights[5:8, 9] = np.nan
    dem = on_grid(heights, 10, -25)
    flooded = gf.flood(dem, outputs="weights,accumulation", connectivity=8, exponent=exponent)
    assert_array_equal(gf.accumulate(flooded.weights), flooded.accumulation)


def test_water_that_overflows_stays_in_its_own_river():
    runoff = np.ones((4, 3))
    runoff[:, 1] = 1e308
    with np.errstate(over="ignore"):
        found = gf.accumulate(gf.flow_weights(plane(4, 3)), runoff=runoff)
    assert_array_equal(found, [[row, np.inf, row] for row in (1, 2, 3, 4)])


def test_directions_go_by_their_labels():
    weights = gf.flow_weights(hills((6, 6)))
    assert_array_equal(gf.accumulate(weights.sortby("direction")), gf.accumulate(weights))


def test_the_boundary_comes_from_the_weights():
    weights = gf.flow_weights(grid("3 9 9 1"), boundary="wrap", exponent=np.inf)
    assert gf.accumulate(weights)[0, 3] == 4
    assert gf.accumulate(weights.values, boundary="wrap")[0, 3] == 4
    assert gf.accumulate(weights.values)[0, 3] == 2
    with pytest.raises(gf.GeofloodError, match="made with boundary='wrap'"):
        gf.accumulate(weights, boundary="edge")


@pytest.mark.parametrize("masked", [False, True])
def test_a_reopened_weights_file(hill, out, masked):
    files = gf.run(hill, out, outputs="weights,accumulation", boundary="wrap")["outputs"]
    with rioxarray.open_rasterio(files["weights"], masked=masked, chunks={"x": 7}) as weights:
        assert_allclose(gf.accumulate(weights), load(files["accumulation"]), rtol=1e-6)


@pytest.mark.parametrize("chunks", [1, 4])
def test_a_cycle_is_an_error(chunks):
    weights = np.zeros((4, 3, 4), np.float32)
    weights[1, 1, 1] = weights[3, 1, 2] = 1
    with pytest.raises(gf.GeofloodError, match="cycle"):
        gf.accumulate(gf.flow_weights(in_chunks(plane(3, 4), chunks)) * 0 + weights)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [(np.zeros((3, 2, 2)), "4 or 8"), (np.zeros((2, 2)), "3-D"), (-np.ones((4, 2, 2)), "negative")],
)
def test_unusable_weights(weights, cause):
    with pytest.raises(gf.GeofloodError, match=cause):
        gf.accumulate(weights)


@pytest.mark.parametrize(
    ("shape", "profile", "cause"),
    [
        ((20, 31), {}, "size is 20 × 31 cells, not 20 × 30"),
        ((20, 30), {"crs": "EPSG:32632"}, "CRS is EPSG:32632, not EPSG:32633"),
        ((20, 30), {"transform": (20, 0, 500_000, 0, -20, 6e6)}, "cell size is 20 by -20"),
        ((20, 30), {"transform": (10, 0, 500_005, 0, -10, 6e6)}, "alignment is off by 0.5"),
        ((20, 30), {"transform": (10, 0, 500_020, 0, -10, 6e6)}, "shifted by 2 columns"),
    ],
)
def test_runoff_on_another_grid_is_refused(hill, out, shape, profile, cause):
    rain = save(hill.with_name("rain.tif"), hills(shape), **UTM | profile)
    with pytest.raises(gf.GeofloodError, match=f"rain.tif is not on the grid.*{cause}"):
        gf.run(hill, out, outputs="accumulation", runoff=rain)
    with pytest.raises(gf.GeofloodError, match=cause):
        gf.flood(gf.open_dem(hill), outputs="accumulation", runoff=gf.open_dem(rain))


@pytest.mark.filterwarnings("ignore:.*inner void")
@pytest.mark.parametrize("boundary", ["edge", "wrap"])
@pytest.mark.parametrize("sea_level", [None, 2])
@pytest.mark.parametrize("route_flats", [True, False])
def test_the_summary_says_where_the_runoff_ended(tmp_path, out, boundary, sea_level, route_flats):
    heights, runoff = hills((20, 22)), hills((20, 22), 1)
    heights[6:9, 7] = heights[13, 14] = np.nan
    summary = gf.run(
        save(tmp_path / "dem.tif", heights),
        out,
        outputs="weights,accumulation",
        runoff=save(tmp_path / "rain.tif", runoff),
        boundary=boundary,
        sea_level=sea_level,
        route_flats=route_flats,
        chunks=7,
    )
    sea = sea_level and (heights < 2) & (gf.fill(heights, sea_level=2).to_numpy() == 2)
    _, ended = reference.accumulate(load(summary["outputs"]["weights"]), runoff, boundary, sea)
    assert summary["stats"]["runoff_cells"] == runoff[~np.isnan(heights)].sum()
    assert {place: summary["stats"][f"ended_{place}_cells"] for place in ended} == pytest.approx(
        ended
    )
    assert (ended["nodata"] > 0) == (not sea_level)  # the cells beside nodata lie in that sea
    assert (ended["sea"] > 0, ended["flats"] > 0) == (bool(sea_level), not route_flats)


@pytest.mark.parametrize("route_flats", [True, False])
@pytest.mark.parametrize("nodata_rings", [0, 1])
def test_runoff_that_stops_in_the_sea_ended_there(route_flats, nodata_rings):
    island = np.pad(np.full((3, 3), 5.0), 2, constant_values=-1)
    island = np.pad(island, nodata_rings, constant_values=np.nan)
    land = gf.Drainage(island, sea_level=0, route_flats=route_flats, z_unit="m")
    assert np.isfinite(land.accumulation).sum() == 49
    ended = [land.stats[f"ended_{place}_cells"] for place in ("sea", "border", "nodata", "flats")]
    assert ended == pytest.approx([49, 0, 0, 0] if route_flats else [48, 0, 0, 1])


def test_doubtful_runoff(hill, out):
    rain = save(hill.with_name("rain.tif"), np.stack([hills((20, 30))] * 2))
    with pytest.raises(gf.GeofloodError, match="must be one band"):
        gf.run(hill, out, outputs="accumulation", runoff=rain)
    save(rain, np.full((20, 30), -9999, np.int16))
    with pytest.warns(gf.GeofloodWarning, match="In the runoff, 600 cells hold -9999"):
        gf.run(hill, out, outputs="accumulation", runoff=rain)
    with pytest.raises(gf.GeofloodError, match="affects only the accumulation"):
        gf.flood(load(hill), runoff=load(rain))
