"""Large features: the same results in small portions, bounded memory, and the limits."""

import re
import tracemalloc

import dask
import geopandas as gpd
import numpy as np
import pytest
import reference_ground as plain
import shapely
from terrain import assert_identical, hills, in_chunks, on_grid

import geoflood as gf
from geoflood.chunks import reservation
from geoflood.chunks.layout import Layout
from geoflood.features import layers, nested, rasterize, segments
from geoflood.hydrology.conditioning import breach, breach_cuts
from geoflood.io.read import clip
from geoflood.job import resources

pytestmark = pytest.mark.filterwarnings("ignore::geoflood.GeofloodWarning")


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def _small_portions(monkeypatch):
    monkeypatch.setattr(rasterize, "_RUNS_AT_A_TIME", 5)
    monkeypatch.setattr(segments, "_SEGMENTS_AT_A_TIME", 7)
    monkeypatch.setattr(clip, "_CROSSINGS_AT_A_TIME", 20)
    monkeypatch.setattr(nested, "_CORNERS_A_RECORD", 40)
    monkeypatch.setattr(layers, "_BATCH_CORNERS", 100)


def star(vertices, side, seed=0):
    radii = np.random.default_rng(seed).uniform(0.2, 0.55, vertices) * side
    corners = radii * np.exp(2j * np.pi * np.arange(vertices) / vertices) + (1 + 1j) * side / 2
    return shapely.Polygon(np.column_stack((corners.real, corners.imag)))


def ground(heights, **options):
    return gf.Drainage(heights, **options).ground.to_numpy()


def peak_megabytes(function):
    function()  # which loads libraries and kernels
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.usefixtures("_small_portions")
@pytest.mark.parametrize("seed", range(4))
def test_jagged_shapes_follow_the_rules_in_small_portions(seed):
    heights, shapes = hills((30, 30), seed), [star(90, 30, seed), star(40, 22, seed + 9)]
    chunks, lines = (
        in_chunks(heights, 7),
        [shapely.LineString(s.exterior.coords[:-9]) for s in shapes],
    )
    walls = gpd.GeoDataFrame({"height": [1, 2]}, geometry=shapes)
    assert_identical(ground(chunks, walls=walls), plain.raise_walls(heights, shapes, [1, 2]))
    expected = plain.cut_culverts(heights, lines)
    np.testing.assert_allclose(ground(chunks, culverts=lines), expected, 1e-6)


@pytest.mark.usefixtures("_small_portions")
def test_a_jagged_clip_keeps_the_centres_inside_it():
    area, (y, x) = [star(150, 300), star(60, 200)], np.indices((300, 300)) + 0.5
    inside = np.any([shapely.intersects_xy(each, x, y) for each in area], axis=0)
    window = tuple(slice(at.min(), at.max() + 1) for at in np.nonzero(inside))
    found = ground(in_chunks(np.ones((300, 300), np.float32), 128), clip=area)
    assert_identical(~np.isnan(found), inside[window])


def test_a_culvert_with_a_vertex_in_each_of_100000_cells_has_an_even_bed():
    rows, columns = np.divmod(np.arange(100_000), 400)
    columns = np.where(rows % 2, 399 - columns, columns)
    heights, bed = np.full((250, 400), 2e5), np.arange(100_000.0)
    heights[rows[[0, -1]], columns[[0, -1]]] = bed[[0, -1]]
    found = ground(heights, culverts=shapely.linestrings(columns + 0.5, rows + 0.5))
    np.testing.assert_allclose(found[rows, columns], bed)


@pytest.mark.parametrize("ratio", [1 / 9, 9])
def test_a_culvert_finds_its_nearest_point_on_oblong_cells(ratio):
    heights = np.pad(np.full((10, 10), 50.0), 1)
    heights[-1] = 9
    corners = [(0.5, 0.5), *np.random.default_rng(0).uniform(1, 11, (9, 2)), (11.5, 11.5)]
    dem = on_grid(heights, ratio, -1).chunk(5)
    line = shapely.linestrings([dem.rio.transform() * tuple(each) for each in corners])
    beds = 9 * line.project(shapely.points(*np.meshgrid(dem.x, dem.y)), normalized=True)
    touched = plain.touched(shapely.linestrings(corners), heights)
    expected = np.where(touched, np.minimum(beds, heights), heights)
    np.testing.assert_allclose(ground(dem, culverts=line), expected, atol=1e-6)


@pytest.mark.parametrize("option", ["walls", "drains", "culverts", "clip"])
def test_memory_does_not_grow_with_the_length_of_an_outline(option):
    # It crosses the rows 1.5 million times.
    shape, heights = star(40_000, 500), np.zeros((500, 500), np.float32)
    given = shapely.LineString(shape.exterior) if option == "culverts" else shape
    assert peak_megabytes(lambda: ground(heights, **{option: given})) < 50


def test_a_chunk_gets_only_the_segments_that_matter_to_it():
    heights = np.zeros((400, 400), np.float32)
    grid, layout = gf.Drainage(heights)._analysis.grid, Layout.square(heights.shape, 20)
    slanting = shapely.LineString([(0, 0), (400, 400)])
    circle = shapely.Point(200, 200).buffer(190, quad_segs=2500)
    # The chunks' margins of two cells add nearly half.
    for shape, most in ((slanting, 3 * 20), (circle, 1.5 * 10_000)):
        found = segments.segments_by_chunk([segments.segments_of(np.array([shape]), grid)], layout)
        assert sum(own.store.get(k)[0].size for own in found.values() for k in own.keys) <= most


def gauged_valley(count):
    """A river down the middle, with its gauges in no order."""
    rows, aside = np.arange(count + 2)[:, None], np.abs(np.arange(13) - 6)
    heights = np.where(aside < 4 + rows // 3 % 2, 10 * aside + count + 2 - rows, -aside)
    gauges = shapely.points(6.5, np.random.default_rng(0).permutation(count) + 1.5)
    return gf.Drainage(heights.astype(np.float32), outlets=list(gauges), snap=0, z_unit="m")


@pytest.mark.usefixtures("_small_portions")
def test_each_nested_catchment_is_the_union_of_those_upstream():
    land = gauged_valley(40)
    own, layer = land.catchments, land._analysis.layer("whole_catchments")
    table, wholes = layer.whole()
    assert len(layer.batches) > 10
    assert table["id"].tolist() == own.id.tolist()
    for y, whole in zip(own.outlet_y, wholes, strict=True):
        assert whole.equals(own[own.outlet_y <= y].union_all())


def test_nested_catchments_are_refused_by_their_true_size(monkeypatch):
    wholes = gauged_valley(40)._analysis.layer("whole_catchments").whole()[1]
    vertices = (shapely.get_num_coordinates(wholes) - 1).sum()
    monkeypatch.setattr(nested, "_MOST_CORNERS", vertices)
    assert gauged_valley(40)._analysis.layer("whole_catchments").table.size == 40
    monkeypatch.setattr(nested, "_MOST_CORNERS", vertices - 1)
    with pytest.raises(gf.GeofloodError, match=f"the 40 points would have over {vertices - 1:,} v"):
        gauged_valley(40)._analysis.layer("whole_catchments")


def test_a_clip_past_the_limit_is_refused():
    heights = in_chunks(np.broadcast_to(np.float32(0), (100_000, 2)), 100_000)
    comb = shapely.polygons(np.column_stack((np.linspace(0, 2, 10_004), [0, 1e5] * 5002)))
    with pytest.raises(gf.GeofloodError, match="rows over 1,000,000,000 times; simplify"):
        ground(heights, clip=comb)


@pytest.mark.parametrize("option", ["walls", "drains", "culverts", "clip"])
def test_a_shape_that_cannot_fit_is_refused_with_the_cap_that_would_do(
    hill, out, monkeypatch, option
):
    monkeypatch.setattr(segments, "_BYTES_A_VERTEX", 2 * 10**8)
    for module in (resources, reservation):
        monkeypatch.setattr(module, "resident_memory", lambda: 0)
    shape = shapely.box(500_020, 5_999_900, 500_100, 5_999_980)
    given = {option: shapely.LineString(shape.exterior) if option == "culverts" else shape}
    with pytest.raises(gf.GeofloodError, match="too little for features of 5 vertices") as refusal:
        gf.run(hill, out, outputs="filled", memory="700MB", **given)
    enough = re.search(r'memory="(\d+MB)"', str(refusal.value))[1]
    assert gf.run(hill, out, outputs="filled", memory=enough, **given)["status"] == "ok"


def test_a_breach_that_runs_out_of_room_is_searched_again(monkeypatch):
    heights = in_chunks(np.random.default_rng(0).random((40, 40), np.float32), 16)
    expected, reserved = ground(heights, breach="6cells"), []
    monkeypatch.setattr(breach_cuts, "_PATHS_WITHOUT_BOUNDS", 1)
    monkeypatch.setattr(breach, "spare_memory", lambda: 0)
    monkeypatch.setattr(breach, "reserve_memory", lambda _, size, *rest: reserved.append(size))
    assert_identical(ground(heights, breach="6cells"), expected)
    assert len(reserved) > 2
    assert reserved[:-1] == sorted(set(reserved[:-1]))


def test_a_breach_whose_cuts_cannot_fit_is_refused(tmp_path, out, monkeypatch):
    monkeypatch.setattr(breach_cuts, "_BYTES_A_CUT", 10**8)
    for module in (resources, reservation):
        monkeypatch.setattr(module, "resident_memory", lambda: 0)
    dem = tmp_path / "dem.tif"
    gf.write_raster(on_grid(np.random.default_rng(0).random((20, 20), np.float32)), dem)
    job = {"outputs": "ground", "breach": "6cells"}
    with pytest.raises(gf.GeofloodError, match="too little for a breach of 6 cells") as refusal:
        gf.run(dem, out, memory="700MB", **job)
    enough = re.search(r'memory="(\d+MB)"', str(refusal.value))[1]
    assert gf.run(dem, out, memory=enough, **job)["status"] == "ok"
