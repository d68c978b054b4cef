"""The catchments' parameters on seeded, awkward terrain: against the plain reference, and peers."""

import shutil
import subprocess

import dask
import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from reference_parameters import Parameters, up_to
from terrain import (
    UTM,
    hills,
    jacksboro,
    load,
    odd_side,
    on_grid,
    random_routing,
    random_terrain,
    save,
    spiral,
)

import geoflood as gf
from geoflood.features import layers

pytestmark = pytest.mark.filterwarnings("ignore::geoflood.GeofloodWarning")

DX, DY = 2, 5


@pytest.fixture(autouse=True)
def _one_thread_and_small_batches(monkeypatch):
    monkeypatch.setattr(layers, "_BATCH_CORNERS", 60)
    with dask.config.set(scheduler="synchronous"):  # faster on chunks of a few cells
        yield


def terrain_of(seed):
    heights = random_terrain(seed)
    return np.pad(heights, [(0, int(length == 1)) for length in heights.shape], "edge")


def both(seed, heights=None, **options):
    heights = terrain_of(seed) if heights is None else heights
    routing, least = random_routing(seed), 1 + seed % 5
    dem = on_grid(heights, DX, -DY, corner=(0, 0)).chunk(odd_side(seed + 2))
    plain = Parameters(heights, least, routing["connectivity"], routing["sea_level"], DX, DY)
    return gf.Drainage(dem, stream_area=f"{least}cells", **routing, **options), plain


def outlet_of(catchment):
    return int(-catchment.outlet_y // DY), int(catchment.outlet_x // DX)


def assert_parameters(land, plain, ends_of, way_of, extents=("own",)):
    ids, catchments = land.catchment_ids.to_numpy(), land.catchments
    table = land.catchment_parameters
    keys = [[number, extent] for number in catchments.id for extent in extents]
    assert table[["id", "extent"]].to_numpy().tolist() == keys
    for row in table.itertuples(index=False):
        among = [row.id]
        for number in among if row.extent == "whole" else ():
            among += catchments.id[catchments.next_id == number].tolist()
        cells = [cell for cell in plain.land if ids[cell] in among]
        (catchment,) = catchments[catchments.id == row.id].itertuples()
        ends = ends_of(catchment)
        ways = (up_to(way_of(cell), ends) for cell in cells)
        numbers, way = plain.row(cells, outlet_of(catchment), ways)
        assert_allclose(row[2:-1], numbers, 1e-6, 1e-9)
        if len(way) == 1:
            assert row.geometry is None
        else:
            assert_array_equal(row.geometry.coords, (np.fliplr(way) + 0.5) * (DX, -DY))


@pytest.mark.parametrize("seed", range(28))
def test_the_rasters_equal_the_reference(seed):
    land, plain = both(seed)
    assert_allclose(land.slope, plain.slope(), 1e-6, 1e-9)
    areas = plain.raster(lambda cell: plain.upstream[cell] * DX * DY, 0, np.nan)
    assert_array_equal(land.upstream_area, areas)
    lengths = plain.raster(lambda cell: sum(plain.steps(plain.ways[cell])), 0, np.nan)
    assert_allclose(land.flow_length, lengths, 1e-6)


@pytest.mark.parametrize("seed", range(28))
def test_the_parameters_of_mouths_and_reaches_equal_the_reference(seed):
    land, plain = both(seed, outlets=["mouths", "reaches"][seed // 7 % 2])
    assert_parameters(land, plain, lambda catchment: {outlet_of(catchment)}, plain.ways.get)


@pytest.mark.parametrize("seed", range(21))
def test_the_parameters_of_puddles_equal_the_reference(seed):
    heights = hills((9, 10), seed) if seed % 2 else None
    land, plain = both(seed, heights, outlets="puddles", min_area=DX * DY * (seed % 3 + 1))
    wet = {cell for number in land.catchments.id for cell in plain.cells_of(number)}

    def way_of(cell):
        return up_to(plain.way_of_rain(cell), wet) or []

    assert_parameters(land, plain, lambda catchment: set(plain.cells_of(catchment.id)), way_of)


def random_outlets(rng, shape, polygons):
    """Shapes, and the cells that each touches."""
    for _ in range(7):
        is_polygon = polygons and rng.random() < 0.6
        corners = rng.integers(0, shape, (rng.integers(1, 3) if is_polygon else 1, 2))
        sizes = rng.integers(1, 5 if is_polygon else 2, corners.shape)
        cells = {tuple(c + d) for c, s in zip(corners, sizes, strict=True) for d in np.ndindex(*s)}
        (top, left), (bottom, right) = corners.T + 0.25, (corners + sizes).T - 0.25
        boxes = shapely.box(left * DX, -top * DY, right * DX, -bottom * DY)
        yield shapely.union_all(boxes) if is_polygon else boxes[0].centroid, cells


@pytest.mark.parametrize("seed", range(42))
def test_points_and_polygons_equal_the_reference(seed):
    rng, heights = np.random.default_rng(seed), terrain_of(seed)
    if seed % 2:  # a valley, in which most catchments are nested
        rows, columns = np.indices((11, 7))
        heights = (rows + 3 * abs(columns - 3) + rng.uniform(0, 5, rows.shape)).astype(np.float32)
    shapes, cells = zip(*random_outlets(rng, heights.shape, seed % 3), strict=True)
    land, plain = both(seed, heights, outlets=list(shapes), snap=0)
    numbered = list(enumerate(cells, 1))[::-1]  # so that the earliest keeps a cell
    targets = {cell: number for number, own in numbered for cell in own if cell in plain.ways}

    def cells_of(catchment):
        return {cell for cell, number in targets.items() if number == catchment.id}

    assert_array_equal(land.catchment_ids, plain.catchment_ids(targets))
    assert land.catchments.id.tolist() == sorted({*targets.values()})
    for catchment in land.catchments.itertuples():
        outlet = max(sorted(cells_of(catchment)), key=plain.upstream.get)
        assert outlet_of(catchment) == outlet
        assert catchment.next_id == plain.first_target(plain.ways[outlet][1:], targets)
    assert_parameters(land, plain, cells_of, plain.ways.get, ("own", "whole"))


def test_a_long_river_through_many_seams():
    land, plain = both(0, spiral(17, fall=1) + 5, outlets="mouths")
    assert_parameters(land, plain, lambda catchment: {outlet_of(catchment)}, plain.ways.get)
    assert land.catchment_parameters.path_length_m.max() > 400


@pytest.mark.parametrize("flip", [{"y": -1}, {"x": -1}, {"x": -1, "y": -1}])
@pytest.mark.parametrize(
    "outlets",
    ["reaches", [shapely.box(500_031, 5_999_911, 500_099, 5_999_949), (500_105, 5_999_905)]],
)
def test_a_flipped_file_gives_the_same_parameters(flip, outlets):
    dem = on_grid(hills((14, 17), 3))
    steps = {axis: slice(None, None, step) for axis, step in flip.items()}
    options = {"connectivity": 8, "stream_area": "4cells", "outlets": outlets}
    expected, found = (gf.Drainage(each, **options) for each in (dem, dem.isel(steps).chunk(6)))
    for name in ("slope", "upstream_area", "flow_length"):
        assert_allclose(getattr(found, name).isel(steps), getattr(expected, name), 1e-6)
    one, other = found.catchment_parameters, expected.catchment_parameters
    assert_allclose(one.select_dtypes("number"), other.select_dtypes("number"), 1e-7, 1e-12)
    assert one.geometry.to_wkb().equals(other.geometry.to_wkb())


@pytest.mark.parametrize("seed", range(16))
def test_rolling_a_joined_map_rolls_the_parameters(seed):
    rng, is_torus = np.random.default_rng(seed), seed % 2
    heights, kind = rng.uniform(0, 9, (8, 9)), ["mouths", "reaches", "puddles", "cells"][seed // 4]
    heights[[0, -1]] += 9 * (not is_torus)  # so that most water crosses the border
    shift, marks = (3 * is_torus, 4), np.zeros(heights.shape)
    marks[2:4, 3:7], marks.flat[rng.choice(72, 3, replace=False)] = 1, (2, 3, 4)

    def rolled(by):
        y, x = np.nonzero(ids := np.roll(marks, by, (0, 1)))
        boxes = shapely.box(x * DX, -y * DY, (x + 1) * DX, -(y + 1) * DY)
        shapes = [shapely.union_all(boxes[ids[y, x] == n]) for n in (1, 2, 3, 4)]
        dem = on_grid(np.roll(heights, by, (0, 1)), DX, -DY, corner=(0, 0)).chunk(
            [20, 4][seed % 3 > 0]
        )
        return gf.Drainage(
            dem,
            boundary=["cylinder", "torus"][is_torus],
            connectivity=[4, 8][seed // 2 % 2],
            stream_area="4cells",
            outlets=shapes if kind == "cells" else kind,
        )

    land, moved = rolled((0, 0)), rolled(shift)
    for name in ("slope", "upstream_area", "flow_length"):
        assert_allclose(getattr(moved, name), np.roll(getattr(land, name), shift, (0, 1)), 1e-6)
    one, other = (
        each.catchment_parameters.sort_values(["extent", "min_height", "area_m2"])
        for each in (land, moved)
    )
    same = ["area_m2", "mean_height", "mean_slope", "path_length_m", "stream_length_m"]
    assert_allclose(other[same], one[same], 1e-9, 1e-9)
    has_middle = (one.area_m2 < 72 * DX * DY).to_numpy()  # which the whole map has not
    apart = (other.centroid_x.to_numpy() - one.centroid_x.to_numpy())[has_middle] / DX - shift[1]
    assert_allclose((apart + 4.5) % 9, 4.5)
    lines = other[other.path_length_m > 0]
    assert_allclose(lines.length, lines.path_length_m)
    for row in lines.itertuples():
        ends = shapely.get_coordinates(row.geometry)[[0, -1]] // (DX, -DY)
        top, bottom = moved.filled.to_numpy()[tuple(ends.astype(int).T[::-1])]
        assert row.path_slope == pytest.approx((top - bottom) / row.path_length_m)


@pytest.mark.skipif(not shutil.which("gdaldem"), reason="needs GDAL's programs")
def test_gdaldem_agrees_on_the_slope(tmp_path):
    heights = jacksboro()
    heights[100:110, 200:230] = np.nan
    dem = save(tmp_path / "d.tif", heights, transform=(75, 0, 5e5, 0, -92, 6e6), nodata=np.nan)
    subprocess.run(
        ["gdaldem", "slope", "-q", "-p", "-compute_edges", dem, dem.with_stem("s")], check=True
    )
    percent, ours = load(dem.with_stem("s")), gf.Drainage(gf.open_dem(dem, chunks=100)).slope
    # It extrapolates beyond the border, but treats nodata as we do.
    assert_allclose(
        ours[1:-1, 1:-1], np.where(percent < 0, np.nan, percent)[1:-1, 1:-1] / 100, 1e-5
    )


def test_pyflwdir_agrees_on_upstream_areas_and_flow_lengths(tmp_path):
    import pyflwdir

    heights = jacksboro()
    heights[100:110, 200:230] = np.nan
    land = gf.Drainage(gf.open_dem(save(tmp_path / "d.tif", heights), chunks=100), connectivity=8)
    sinks = land.sinks.to_numpy()
    codes, valid = np.where(sinks == 255, 247, sinks).astype(np.uint8), sinks != 255
    peer = pyflwdir.from_array(codes, ftype="d8", transform=UTM["transform"])
    assert_array_equal(land.upstream_area.values[valid], 100 * peer.upstream_area("cell")[valid])
    lengths = peer.stream_distance(unit="m")
    assert_allclose(land.flow_length.values[valid], lengths[valid], 1e-5)
    table, ids = land.catchment_parameters, land.catchment_ids.to_numpy()
    assert_allclose(table.path_length_m, [lengths[ids == n].max() for n in table.id], 1e-5)
