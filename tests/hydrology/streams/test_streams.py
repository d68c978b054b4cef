"""Streams and catchments: worked cases, and what the command and Python make of them."""

import math
import pickle
import re
from dataclasses import replace
from xml.etree import ElementTree

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pyproj
import pytest
import rasterio
import shapely
from geopandas.testing import assert_geodataframe_equal
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from terrain import BOWL, FORK, grid, jacksboro, listing, load, on_grid, save

import geoflood as gf
from geoflood.job.budget import Demand
from geoflood.spec.options import Settings

pytestmark = pytest.mark.filterwarnings(
    "ignore:There is no CRS", "ignore:.*reaches the DEM's border"
)


def fork(**options):
    return gf.Drainage(FORK, **{"stream_area": "4cells"} | options)


def test_the_fork():
    land = fork()
    orders = grid("0 0 0 0 0 / 0 0 0 0 0 / 0 1 2 1 0 / 0 0 2 0 0 / 0 0 2 0 0")
    assert_array_equal(land.stream_order, orders)
    columns = ["id", "next_id", "strahler", "length_m", "upstream_m2", "top_level", "bottom_level"]
    assert list(land.streams) == [*columns, "geometry"]
    assert_array_equal(
        land.streams[columns], grid("1 2 1 1 5 5 4 / 2 0 2 2 18 4 2 / 3 2 1 1 5 5 4")
    )
    assert land.streams.geometry[1].wkt == "LINESTRING (2.5 2.5, 2.5 3.5, 2.5 4.5)"
    assert_array_equal(land.hand[1, [1, 3]], 1)
    assert land.hand[::4, ::4].isnull().all()
    assert land.catchments.drop(columns="geometry").to_dict("records") == [
        {"id": 1, "next_id": 0, "area_m2": 18, "upstream_m2": 18, "outlet_x": 2.5, "outlet_y": 4.5}
    ]


def test_nested_gauges():
    table = fork(outlets=[(2.5, 3.5), "1.5,2.5"]).catchments
    assert_array_equal(table[["area_m2", "upstream_m2", "next_id"]], [[10, 15, 0], [5, 5, 1]])


@pytest.mark.parametrize(("snap", "moved", "area"), [(None, 1, 5), (0, 0, 3), ("1m", 1, 5)])
def test_a_gauge_off_the_stream(snap, moved, area):
    table = fork(outlets=shapely.Point(1.5, 1.5), snap=snap).catchments
    assert (table.moved_m[0], table.area_m2[0]) == (moved, area)


def test_two_streams_meet_in_the_outlet():
    heights = grid("9 9 9 9 9 / 9 6 9 6 9 / 9 5 9 5 9 / 9 9 2 9 9")
    land = gf.Drainage(heights, connectivity=8, stream_area="3cells", outlets="reaches")
    assert land.streams.next_id.tolist() == [0, 0]
    assert land.streams.upstream_m2.max() < 20
    assert (land.stream_order[3, 2], land.catchment_ids[3, 2]) == (2, 0)


def test_three_streams_meet():
    heights = grid("9 9 9 9 9 / 9 9 5 9 9 / 9 5 4 5 9 / 9 9 3 9 9 / 9 9 2 9 9")
    streams = gf.Drainage(heights, stream_area="2cells").streams
    assert (streams.strahler.tolist(), streams.next_id.tolist()) == ([1, 1, 2, 1], [3, 3, 0, 3])


@pytest.mark.parametrize(("z_unit", "metres"), [("m", 1), ("ft", 0.3048)])
def test_wetness(z_unit, metres):
    slope = on_grid(np.repeat(grid("5 / 4 / 3 / 2 / 1"), 3, axis=1))
    wetness = gf.flood(slope, outputs="accumulation,wetness", z_unit=z_unit).wetness
    assert_allclose(wetness[:, 1], np.log([*np.array([100, 200, 300, 400]) / metres, 50_000]), 1e-6)


def test_on_latitude_and_longitude_all_is_on_the_ellipsoid():
    dem, geod = on_grid(FORK, 0.1, -0.1, "EPSG:4326", (10, 60)), pyproj.Geod(ellps="WGS84")
    land = gf.Drainage(dem, stream_area="4cells", outlets="10.05,59.75", snap="6km")
    streams, (gauge,) = land.streams, land.catchments.itertuples()
    assert_allclose(streams.length_m, list(map(geod.geometry_length, streams.geometry)), 1e-9)
    assert gauge.moved_m == pytest.approx(geod.inv(10.05, 59.75, 10.15, 59.75)[2])
    assert gauge.area_m2 == pytest.approx(
        abs(geod.geometry_area_perimeter(gauge.geometry)[0]), 1e-4
    )
    for rounding, cells in ((1e-10, 1), (1e-8, 0)):
        least = streams.upstream_m2.max() * (1 + rounding)
        assert np.count_nonzero(gf.Drainage(dem, stream_area=least).stream_order) == cells


def test_an_area_or_a_length_of_about_one_cell_gets_a_warning(tmp_path):
    dem = save(tmp_path / "d.tif", FORK, transform=(30, 0, 5e5, 0, -30, 6e6))
    with pytest.warns(gf.GeofloodWarning, match='1000 m², about 1.1 .* stream_area="1000cells"'):
        streams = gf.Drainage(dem, stream_area=1000).streams
    assert streams.equals(gf.Drainage(dem, stream_area="2cells").streams)
    with pytest.warns(gf.GeofloodWarning, match='20 m, less than a cell.* breach="20cells"'):
        assert (gf.Drainage(dem, breach=20).ground.to_numpy() == FORK).all()


@pytest.mark.parametrize("area", [400, "400", "400 m²", "0.04ha", "4e-4KM2", "4cells", "3.5 cells"])
def test_areas_in_every_spelling(area):
    assert len(gf.Drainage(on_grid(FORK), stream_area=area).streams) == 3


@pytest.mark.parametrize(
    ("options", "cause", "ids"),
    [
        ({"outlets": ["9,9", "2.5,3.5"]}, "Of the 2 outlets, 1 has no place on the DEM", [2]),
        ({"outlets": [None, shapely.Point(2.5, 3.5)]}, "1 has no shape or coordinates", [2]),
        ({"outlets": "0.5,0.5", "snap": 1}, "No stream is within reach of point 1,", [1]),
        ({"outlets": ["1.5,2.5", "1.5,1.5", "2.5,3.5"]}, "point 2, which ended in an earl", [1, 3]),
        ({"outlets": "2.5,4.5", "snap": 0, "sea_level": 2.5}, "ended on nodata or the sea", []),
        ({"outlets": "2.5,3.5"}, "of point 1 reaches the DEM's border", [1]),
    ],
)
def test_doubtful_points_get_a_warning(options, cause, ids):
    with pytest.warns(gf.GeofloodWarning) as heard:
        assert fork(**options).catchments.id.tolist() == ids
    assert any(cause in str(warning.message) for warning in heard)


@pytest.mark.filterwarnings("error:.*border")
def test_a_catchment_within_the_map_gets_no_warning():
    heights = np.pad(FORK, 1)
    assert gf.Drainage(heights, outlets="2.5,2.5", snap=0).catchments.area_m2[0] == 1


def test_the_hydrologists_line(cli, tmp_path, out):
    dem = save(tmp_path / "d.tif", FORK)
    gauges = tmp_path / "gauges.csv"
    gauges.write_text("x,y,name,id,fid\n500025,5999965,=1+1,007,1\n500015,5999985,Bach,8,1\n")
    line = ["run", dem, "-o", out, "--outlets", gauges, "--stream-area", "400m2"]
    done = cli(*line, "--outputs", "streams,catchments,hand,wetness")
    assert re.search(r"streams +40 m in 3 reaches, up to order 2", done.stdout)
    assert re.search(r"catchments +2, of 1,500 m² in all", done.stdout)
    assert "points 1 (=1+1), 2 (Bach) reaches the DEM's border" in done.stderr
    assert (out / "d_catchments.csv").read_text().splitlines() == [
        "id,next_id,area_m2,upstream_m2,outlet_x,outlet_y,moved_m,name,point_id,point_fid",
        "1,0,1000.0,1500.0,500025.0,5999965.0,0.0,'=1+1,007,1",
        "2,1,500.0,500.0,500015.0,5999975.0,10.0,Bach,8,1",
    ]
    land = gf.Drainage(dem, outlets=gauges, stream_area=400)
    assert_geodataframe_equal(
        geopandas.read_file(out / "d_streams.gpkg", layer="streams"), land.streams
    )
    own, outlets, whole = (
        geopandas.read_file(out / "d_catchments.gpkg", layer=layer)
        for layer in ("catchments", "outlets", "whole_catchments")
    )
    assert_geodataframe_equal(own, land.catchments)
    assert (own.name[0], outlets.geometry.x.tolist()) == ("=1+1", [500_025, 500_015])
    assert whole.area.tolist() == [1500, 500]
    layers = ElementTree.parse(out / "d.qlr").getroot()[0][0]
    shown = [each.get("name") for each in layers if each.get("checked") == "Qt::Checked"]
    assert shown == ["Outlets: d", "Catchments: d", "Streams: d", "Hillshade: d"]

    assert "skipped" not in cli(*line, "--skip-existing").stdout
    assert "skipped" in cli(*line, "--skip-existing").stdout
    gauges.write_text("x,y\n500025,5999965\n")
    assert "skipped" not in cli(*line, "--skip-existing").stdout


@pytest.mark.parametrize(
    ("options", "gained"),
    [
        ({}, ()),
        ({"stream_area": "1000cells"}, ("streams",)),
        ({"outlets": "mouths"}, ("streams", "catchments")),
    ],
)
def test_options_add_to_the_default_outputs(options, gained):
    assert Settings(**options).outputs[5:] == gained


def test_no_streams_give_empty_layers_with_the_same_columns(cli, tmp_path, out):
    dem = save(tmp_path / "d.tif", FORK)
    assert "streams        none" in cli("run", dem, "-o", out, "--outputs=all").stdout
    full = fork()
    for name in ("streams", "catchments"):
        empty = geopandas.read_file(out / f"d_{name}.gpkg", layer=name)
        assert empty.empty
        assert empty.dtypes.equals(getattr(full, name).dtypes)
    assert pyogrio.list_layers(out / "d_catchments.gpkg")[:, 0].tolist() == [
        "catchments",
        "outlets",
        "layer_styles",
    ]
    assert pd.read_csv(out / "d_catchments.csv").shape == (0, 6)
    assert np.isnan(load(out / "d_hand.tif")).all()


@pytest.mark.parametrize("rows", ["", "5,5,far\n"])
def test_no_point_on_the_dem_gives_empty_layers(cli, hill, out, rows):
    hill.with_name("gauges.csv").write_text(f"x,y,name\n{rows}")
    done = cli("run", hill, "-o", out, "--outlets", hill.with_name("gauges.csv"), "--outputs=all")
    assert "catchments     0," in done.stdout
    assert geopandas.read_file(out / "hill_catchments.gpkg", layer="whole_catchments").empty
    assert not load(out / "hill_catchment_ids.tif").any()


def test_the_files_have_their_nodata_and_unbroken_overviews(tmp_path, out):
    heights = jacksboro((600, 301))
    heights[:9, :9] = np.nan
    gf.run(save(tmp_path / "d.tif", heights), out, outputs="stream_order,catchment_ids")
    with rasterio.open(out / "d_catchment_ids.tif") as ids:
        assert (ids.dtypes[0], ids.nodata, ids.read(1)[0, 0]) == ("int32", -1, -1)
    orders = np.pad(load(out / "d_stream_order.tif"), ((0, 0), (0, 1)), constant_values=255)
    with rasterio.open(out / "d_stream_order.tif", overview_level=0) as halved:
        highest = orders.astype(np.int8).reshape(300, 2, 151, 2).max(axis=(1, 3))
        assert_array_equal(halved.read(1), highest.astype(np.uint8))


def test_the_preview_and_the_plot_show_streams_and_catchments(tmp_path, out):
    dem, divide = save(tmp_path / "d.tif", jacksboro((150, 150))), (0xB0, 0x30, 0x2A)

    def divides(**options):
        file = gf.run(dem, out, overwrite=True, **options)["outputs"]["preview"]
        return (np.asarray(Image.open(file)) == divide).all(axis=-1).sum()

    assert divides(outputs="preview") == 0
    assert (
        divides(outputs="preview", outlets="mouths") == divides(outputs="preview,catchments") > 3000
    )
    land = gf.Drainage(dem, outlets="500700,5999300", snap="1km")
    axes = land.plot(Figure().subplots())
    assert {"order 1", "divide"} <= {text.get_text() for text in axes.get_legend().get_texts()}
    outlet = land.catchments[["outlet_x", "outlet_y"]]
    assert_allclose(axes.lines[0].get_xydata(), outlet)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        *(
            (f"--stream-area={bad}", "must be an area above 0")
            for bad in ("0", "-1", "5km", "1,5ha", "inf")
        ),
        *((f"--snap={bad}", "must be a length from 0 up") for bad in ("-1", "5ha", "near")),
        (
            "--outlets=mouth",
            "must be mouths, reaches, puddles, a file of points or polygons, or X,Y",
        ),
        ("--outlets=1e999,5", "must be mouths"),
        ("--outlets=mouths --outlets=5,5", "cannot be combined"),
    ],
)
def test_wrong_usage(cli, hill, out, line, cause):
    done = cli("run", hill, "-o", out, *line.split())
    assert (done.exit_code, cause in done.stderr, listing(out)) == (2, True, {})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stream_area": 5, "outputs": "wetness"}, "stream_area= affects none .* add streams"),
        ({"outlets": "reaches", "outputs": "hand"}, "outlets= affects none .* add catchments"),
        ({"outlets": "puddles", "stream_area": 5, "outputs": "catchment_ids"}, "add streams"),
        ({"snap": 0, "outputs": "catchment_ids"}, "snap= affects none .* give points"),
    ],
)
def test_idle_options_get_a_warning(options, cause):
    with pytest.warns(gf.GeofloodWarning, match=cause):
        gf.flood(BOWL, **options)


@pytest.mark.parametrize("connectivity", [4, 8])
@pytest.mark.parametrize("height_bytes", [4, 8])
def test_all_outputs_need_no_more_memory_than_the_first_eight(connectivity, height_bytes):
    first = "filled,depth,sinks,drop_total,weights,accumulation,puddles,preview"
    few, every = (
        Demand((9000, 9000), height_bytes, Settings(outputs=outputs, connectivity=connectivity), 0)
        for outputs in (first, "all")
    )
    every = replace(every, settings=every.settings.without_extras())  # as where they do not fit
    assert every.working_memory(256, 1) == few.working_memory(256, 1)


def test_drainage_pickles_and_writes_them(tmp_path, out):
    points = geopandas.GeoSeries([shapely.Point(500_025, 5_999_965)])
    land = gf.Drainage(save(tmp_path / "d.tif", FORK), stream_area=400, outlets=points)
    streams, catchments = land.streams, land.catchments
    for _ in range(2):
        summary = pickle.loads(pickle.dumps(land)).write(out, skip_existing=True)
        assert summary["status"] == "ok"
    for name, table in {"streams": streams, "catchments": catchments}.items():
        assert_geodataframe_equal(geopandas.read_file(summary["outputs"][name], layer=name), table)
    assert summary["stats"]["stream_length_m"] == math.fsum(streams.length)


def test_a_lake_with_a_long_toothed_shore():
    heights = np.full((6, 100_000), 5, np.float32)
    heights[2:5, 1:-1] = heights[1, 1:-1:2] = 1
    (lake,) = gf.Drainage(heights).puddles.geometry
    assert (lake.area, len(lake.geoms)) == ((heights == 1).sum(), 1)
    assert shapely.get_num_coordinates(lake) == 4 * 49_999 + 3
