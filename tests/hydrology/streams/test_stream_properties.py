"""Streams and catchments on seeded, awkward terrain: against the plain reference, and a peer."""

import math

import dask
import geopandas
import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from reference_streams import Streams
from terrain import (
    assert_identical,
    hills,
    jacksboro,
    on_grid,
    random_routing,
    random_terrain,
    save,
    spiral,
)

import geoflood as gf
from geoflood.features import layers as features

pytestmark = pytest.mark.filterwarnings("ignore::geoflood.GeofloodWarning")

DX, DY = 2, 5


@pytest.fixture(autouse=True)
def _one_thread_and_small_batches(monkeypatch):
    monkeypatch.setattr(features, "_BATCH_CORNERS", 60)
    with dask.config.set(scheduler="synchronous"):  # faster on chunks of a few cells
        yield


def both(seed, **options):
    heights, routing, least = random_terrain(seed), random_routing(seed), 1 + seed % 5
    heights = np.pad(heights, [(0, int(length == 1)) for length in heights.shape], "edge")
    dem = on_grid(heights, DX, -DY, corner=(0, 0)).chunk([1, 2, 3, 3, 4, 5, 5, 7, 20][seed % 9])
    area = f"{least}cells" if seed % 2 else least * DX * DY
    plain = Streams(heights, least, routing["connectivity"], routing["sea_level"], DX, DY)
    return gf.Drainage(dem, stream_area=area, **routing, **options), plain


def assert_catchments(land, ids):
    """The raster is right, and the polygons are valid and cover just its cells."""
    assert_array_equal(land.catchment_ids, ids)
    table = land.catchments
    assert table.id.tolist() == np.unique(ids[ids > 0]).tolist()
    assert table.is_valid.all()
    assert set(table.geom_type) <= {"MultiPolygon"}
    for row in table.itertuples():
        y, x = np.nonzero(ids == row.id)
        cells = shapely.union_all(shapely.box(x * DX, -y * DY, (x + 1) * DX, -(y + 1) * DY))
        assert row.geometry.equals(cells)
        assert row.area_m2 == cells.area
        assert row.upstream_m2 == row.area_m2 + table.upstream_m2[table.next_id == row.id].sum()
    return table


@pytest.mark.parametrize("seed", range(84))
def test_streams_equal_the_reference(seed):
    exponent = [2, 1, math.inf][seed % 3]
    unused = {"route_flats": seed % 4 > 0, "runoff": [None, 3][seed % 5 == 0]}
    land, plain = both(seed, exponent=exponent, **unused)
    assert_identical(land.stream_order, plain.raster(plain.order, 0, 255).astype(np.uint8))
    assert_allclose(land.streams.drop(columns="geometry"), plain.table(), 1e-12)
    for line, (cells, _) in zip(land.streams.geometry, plain.reaches(), strict=True):
        assert_array_equal(line.coords, (np.fliplr(cells) + 0.5) * (DX, -DY))
    assert_array_equal(land.hand, plain.hand())
    assert_allclose(land.wetness, plain.wetness(exponent), atol=1e-5)


@pytest.mark.parametrize("seed", range(56))
def test_catchments_of_mouths_and_reaches_equal_the_reference(seed):
    outlets = ["mouths", "reaches"][seed // 7 % 2]
    land, plain = both(seed, outlets=outlets)
    targets = plain.targets(outlets)
    for row in assert_catchments(land, plain.catchment_ids(targets)).itertuples():
        outlet = int(-row.outlet_y // DY), int(row.outlet_x // DX)
        assert targets[outlet] == row.id
        assert row.next_id == plain.first_target(plain.ways[outlet][1:], targets)
        assert row.upstream_m2 == plain.upstream[outlet] * DX * DY


@pytest.mark.parametrize("seed", range(28))
def test_catchments_of_puddles_equal_the_reference(seed):
    land, plain = both(seed, outlets="puddles", min_depth=seed % 3, rain=1)
    puddles = land.puddles.dropna(subset="spill_x")
    table = assert_catchments(land, plain.puddle_ids(set(puddles.id)))
    assert_array_equal(
        table[["next_id", "upstream_m2", "outlet_x", "outlet_y"]],
        puddles[["spills_to", "upstream_m2", "spill_x", "spill_y"]],
    )


@pytest.mark.parametrize("seed", range(42))
def test_catchments_of_points_equal_the_reference(seed):
    rng, reach = np.random.default_rng(seed), [0, 2, 5, 11][seed % 4]
    rows, columns = rng.integers(0, random_terrain(seed).shape, (6, 2)).T + rng.choice(
        [0.25, 0.5], (2, 6)
    )
    areas = rng.choice([np.nan, np.nan, 35, 100], 6)
    points = geopandas.GeoDataFrame(
        {"area_km2": areas / 1e6}, geometry=shapely.points(columns * DX, -rows * DY)
    )
    land, plain = both(seed, outlets=points, snap=reach)
    targets = plain.snapped(zip(rows, columns, areas, strict=True), reach or -1)
    table = assert_catchments(land, plain.catchment_ids(targets))
    below = {
        number: plain.first_target(plain.ways[c][1:], targets) for c, number in targets.items()
    }
    assert dict(zip(table.id, table.next_id, strict=True)) == below
    wholes = land._analysis.layer("whole_catchments").whole()[1]
    assert shapely.is_valid(wholes).all()
    assert_array_equal(shapely.area(wholes), table.upstream_m2)


@pytest.mark.parametrize("flip", [{"y": -1}, {"x": -1}, {"x": -1, "y": -1}])
@pytest.mark.parametrize("outlets", ["mouths", "reaches", ["500100,5999900", "500055,5999950"]])
def test_a_flipped_file_gives_the_same_map(flip, outlets):
    dem = on_grid(hills((14, 17), 3))
    steps = {axis: slice(None, None, step) for axis, step in flip.items()}
    options = {"connectivity": 8, "stream_area": "4cells", "outlets": outlets}
    expected, found = (gf.Drainage(each, **options) for each in (dem, dem.isel(steps).chunk(6)))
    for name in ("stream_order", "catchment_ids", "hand"):
        assert_identical(getattr(found, name).isel(steps), getattr(expected, name))
    for name in ("streams", "catchments"):
        one, other = getattr(found, name), getattr(expected, name)
        assert_allclose(one.drop(columns="geometry"), other.drop(columns="geometry"), 1e-12)
        assert one.geom_equals(other).all()


def meander():
    """A river that crosses the seam at row 8 with every bend."""
    heights = np.full((16, 64), 1000, np.float32)
    way = [(row, x) for x in range(1, 63, 2) for row in ([7, 8] if x % 4 == 1 else [8, 7])]
    way = [cell for at, one in enumerate(way) for cell in [one, (one[0], one[1] + 1)][: 1 + at % 2]]
    heights[tuple(np.transpose([*way, (way[-1][0], 63)]))] = np.arange(len(way), -1, -1)
    return heights


@pytest.mark.parametrize("heights", [meander(), spiral(41, fall=1)], ids=["meander", "spiral"])
def test_one_river_through_many_seams(heights):
    land = gf.Drainage(on_grid(heights, 1, -1).chunk(8), stream_area="30cells")
    plain = Streams(heights, 30)
    assert_allclose(land.streams.drop(columns="geometry"), plain.table())
    assert land.streams.length.max() > 60
    assert_array_equal(land.catchment_ids, plain.catchment_ids(plain.targets("mouths")))
    assert_array_equal(land.hand, plain.hand())


def test_pyflwdir_agrees_on_the_sample_dem(tmp_path, monkeypatch):
    import pyflwdir

    monkeypatch.setattr(features, "_BATCH_CORNERS", 5000)
    heights = jacksboro()
    heights[100:110, 200:230] = np.nan
    dem = gf.open_dem(save(tmp_path / "d.tif", heights), chunks=100)
    land = gf.Drainage(dem, connectivity=8, stream_area="200cells")
    sinks, ids, streams = land.sinks.to_numpy(), land.catchment_ids.to_numpy(), land.streams
    peer = pyflwdir.from_array(np.where(sinks == 255, 247, sinks).astype(np.uint8), ftype="d8")
    upstream, valid = peer.upstream_area("cell"), sinks != 255
    is_stream = upstream >= 200

    assert_array_equal(land.stream_order.values[valid], peer.stream_order(mask=is_stream)[valid])
    mouths = np.flatnonzero(is_stream & (sinks == 0))
    assert_array_equal(ids[valid], peer.basins(idxs=mouths)[valid])
    assert_array_equal(land.catchments.area_m2, 100 * upstream.flat[mouths])
    hand = peer.hand(is_stream, land.filled.to_numpy())
    assert_array_equal(land.hand.values[ids > 0], hand[ids > 0])

    flows_on = streams[streams.next_id > 0]
    x, y = shapely.get_coordinates(shapely.get_point(flows_on.geometry, -2)).T
    assert_array_equal(
        flows_on.upstream_m2,
        100 * upstream[((6e6 - y) // 10).astype(int), ((x - 5e5) // 10).astype(int)],
    )
    starts = shapely.get_point(streams.geometry.to_numpy()[flows_on.next_id - 1], 0)
    assert (shapely.get_point(flows_on.geometry.to_numpy(), -1) == starts).all()
    assert_allclose(streams.length_m, streams.length)
