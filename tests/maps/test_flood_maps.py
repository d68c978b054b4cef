"""The maps of the rain that wets a cell, of the sea, of ponds and of assets."""

import numpy as np
import pytest
import shapely
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from PIL import Image
from terrain import hills, in_chunks, save

import geoflood as gf
from geoflood.hydrology import analysis
from geoflood.job.budget import Demand
from geoflood.maps import assets, choice, thumbnail
from geoflood.spec import legends
from geoflood.spec.options import Model, Settings

# From the west: the sea, a beach, a dike of 2 m, low land, and a hill.
COAST = np.tile(np.float32([-9, -9, 0.25, 0.25, 2, 0.75, 0.75, 0.75, 9, 9]), (8, 1))
RAINS = legends.wetting_rains(legends.Values(0, 0, "mm")).classes
SEAS = legends.wetting_seas(legends.Values(-9, 9, "m")).classes


def pits():
    """A plain with a pit of one cell at 25, -25, and one of nine around 75, -65."""
    heights = np.full((10, 12), 5, np.float32)
    heights[2, 2], heights[5:8, 6:9] = 4, 3
    return heights


@pytest.fixture
def drainage(tmp_path):
    """Open heights as cells of 10 m, whose north-west corner is at 0, 0."""

    def opened(heights, **options):
        dem = save(tmp_path / "d.tif", heights, transform=(10, 0, 0, 0, -10, 0))
        return gf.Drainage(dem, **options)

    return opened


def plot(land, **which):
    return land.plot(Figure().subplots(), **which)


def colour_at(axes, x, y, layer=-1):
    """Return the colour of a layer at a place, on a map of 10 m cells."""
    image = axes.images[layer]
    (_, columns, rows, _), pixels = image.get_extent(), image.get_array()
    return tuple(pixels[int(-y / 10 / rows * len(pixels)), int(x / 10 / columns * pixels.shape[1])])


def rgba(colour):
    return tuple((to_rgba_array(colour)[0] * 255).astype(np.uint8))


def colour_of(value, classes):
    return rgba(next(each.colour for each in classes if value <= each.upper))


def listed(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def pixels_of(summary, colour):
    picture = np.asarray(Image.open(summary["outputs"]["preview"]))
    return (picture == rgba(colour)[:3]).all(axis=-1).sum()


@pytest.mark.parametrize(
    ("outputs", "options", "maps"),
    [
        ("", {}, "depth"),
        ("rain_to_wet", {}, "depth rain_to_wet"),
        ("rain_to_wet", {"rain": [5, 9]}, "5mm 9mm rain_to_wet"),
        ("", {"sea": "0,0"}, "sea_to_wet"),
        ("accumulation", {"sea": "0,0", "surge": [1, 2]}, "1 2 sea_to_wet depth"),
        ("", {"sea": "0,0", "surge": 1, "rain": 5}, "5mm 1 sea_to_wet"),
    ],
)
def test_the_maps_follow_the_job_and_the_budget_counts_them(tmp_path, outputs, options, maps):
    def libraries(*names):
        return Demand(
            (9, 9), 4, Settings(**options, out_dir=tmp_path, outputs=names), 0
        ).libraries()

    names = [*outputs.split(), "preview"]
    topics = choice.drawn_topics(names, Model(**options))
    assert [topic.label or topic.output for topic in topics] == maps.split()
    assert libraries(*names) - libraries("filled") == 100e6 + 45e6 * (len(topics) - 1)


def test_rains_and_sea_levels_share_the_most_maps():
    model = Model(rain=range(1, 21), sea="0,0", surge=range(1, 8))
    with pytest.warns(gf.GeofloodWarning, match="draws 5 of the (20 rains|7 sea levels)") as given:
        topics = choice.drawn_topics(["rain_to_wet", "preview"], model)
    assert len(given) == 2
    assert [topic.label for topic in topics[::4]] == ["1mm", "20mm", "4"]
    assert len(topics) == choice.count_maps(["rain_to_wet", "preview"], model) == choice.MOST_MAPS
    assert choice.left_out(topics, model) == "5 of 20 rains, 5 of 7 sea levels"


@pytest.mark.parametrize("chunks", [3, 100])
def test_a_pixel_takes_the_least_value_of_its_cells(monkeypatch, chunks):
    monkeypatch.setattr(thumbnail, "LONGEST_SIDE", 8)
    heights, values = hills((25, 40)), hills((25, 40), 1)
    values[::2], values[:5, :5] = np.nan, np.nan
    small = thumbnail.least_thumbnail(
        *(in_chunks(a, chunks).data for a in (heights, heights, values))
    )
    np.testing.assert_array_equal(
        small.rasters[2], np.fmin.reduce(values.reshape(5, 5, 8, 5), axis=(1, 3))
    )
    assert small.flow_range == (np.nanmin(values), np.nanmax(values))


def test_the_rain_that_wets_colours_cells_and_assets(drainage):
    land = drainage(pits(), rain=30, loss=1, assets=["25,-25", "105,-15"])
    axes, first = plot(land, output="rain_to_wet"), float(land.rain_to_wet[2, 2])
    assert colour_at(axes, 25, -25, 1) == colour_at(axes, 25, -25) == colour_of(first, RAINS)
    assert colour_at(axes, 105, -15, 1) == rgba(legends.CLEAR)
    assert colour_at(axes, 105, -15) == rgba(assets.DRY)
    assert axes.get_title("left").splitlines() == [
        "The net rain that leaves over 0.1 m of water",
        f"1 of 2 assets can get wet, the first at {round(first, 2):g} mm",
    ]
    assert {RAINS[1].label.replace("mm", "mm net rain"), "asset that stays dry"} <= {*listed(axes)}
    assert plot(land).get_title("left").startswith("Rain 30mm")


def test_the_sea_floods_only_the_land_that_it_reaches(drainage):
    land = drainage(COAST, sea="5,-5", surge=[1, 2.5], assets=["25,-25", "65,-25"])
    low, high, reach = plot(land, surge=1), plot(land), plot(land, output="sea_to_wet")
    assert low.get_title("left").startswith(
        "Sea level 1 m: 1,600 m² of land flooded\n1 of 2 assets"
    )
    assert high.get_title("left").startswith("Sea level 2.5 m: 4,800 m² of land flooded\n2 of 2")
    assert [colour_at(each, 65, -25) for each in (low, high)] == [
        rgba(assets.DRY),
        rgba(assets.WET),
    ]
    assert [colour_at(each, 65, -55, 1)[3] for each in (low, high)] == [0, 255]
    assert colour_at(low, 5, -55, 2) == rgba(legends.SEA)
    depths = legends.flooding(legends.Values(0, 2.25, "m")).classes[1:]
    assert listed(low)[1:7] == listed(high)[1:7] == [each.label for each in depths]
    assert colour_at(reach, 65, -55, 1) == colour_at(reach, 65, -25) == colour_of(2, SEAS)


def test_the_seas_classes_reach_the_highest_level_and_hide_no_asset(drainage):
    land = drainage(COAST, sea="5,-5", surge=9.5, assets=["5,-25", "95,-25"])
    axes = plot(land, output="sea_to_wet")
    assert "2 of 2 assets reached up to 9.5 m" in axes.get_title("left")
    assert [colour_at(axes, x, -25) for x in (5, 95)] == [colour_of(z, SEAS) for z in (0.1, 5)]


def test_a_picture_of_the_coast_routes_no_water(tmp_path, out, monkeypatch):
    monkeypatch.setattr(analysis, "Flow", lambda *_: None)
    dem, options = save(tmp_path / "d.tif", COAST), {"sea": "500005,5999995", "surge": 1}
    summary = gf.run(dem, out, **options, outputs="preview", assets="500025,5999975")
    assert pixels_of(summary, legends.SEA) > 150_000
    assert pixels_of(summary, SEAS[1].colour) > 70_000
    assert summary["stats"]["wet_assets_surge_1"] == 1


@pytest.mark.parametrize("south_up", [False, True])
def test_each_kind_of_asset_is_drawn_where_it_lies(tmp_path, south_up):
    shapes = [
        shapely.box(62, -78, 70, -70),
        shapely.box(1, -9, 9, -1),
        shapely.LineString([(25, -25), (25, -1e5)]),
        shapely.MultiPoint([(105, -15), (-500, 0)]),
        shapely.box(45, -95, 115, -35),
    ]
    transform = (10, 0, 0, 0, 10, -100) if south_up else (10, 0, 0, 0, -10, 0)
    dem = save(tmp_path / "d.tif", pits()[:: -1 if south_up else 1], transform=transform)
    axes = plot(gf.Drainage(dem, rain=500, assets=shapes))
    expected = {
        (66, -74): assets.WET,
        (5, -5): assets.DRY,
        (25, -83): assets.WET,
        (105, -15): assets.DRY,
        (45, -53): assets.WET,
        (95, -53): legends.CLEAR,  # within a large polygon
    }
    for (x, y), colour in expected.items():
        assert colour_at(axes, x, -100 - y if south_up else y) == rgba(colour)
    assert axes.get_title("left").endswith("\n3 of 5 assets wet, in over 0.1 m of water")


def test_a_wet_asset_shows_among_many_dry_ones(drainage):
    dry = shapely.points(np.random.default_rng(0).uniform((0, -19.99), (120, 0), (9000, 2)))
    dry = [*dry, *shapely.points(np.linspace(20, 30, 200), -19.999)]
    axes = plot(drainage(pits(), rain=500, assets=[shapely.Point(25, -20.001), *dry]))
    assert colour_at(axes, 25, -20.001) == rgba(assets.WET)
    assert "1 of 9,201 assets wet" in axes.get_title("left")
    assert (axes.images[-1].get_array()[..., 3] > 0).mean() < 0.06


def test_dry_assets_fade_where_they_would_hide_the_map(drainage):
    roads = [shapely.LineString([(0, y), (120, y)]) for y in np.linspace(-0.01, -45, 600)]
    axes = plot(drainage(pits(), assets=roads))
    assert colour_at(axes, 60, -25) == rgba(assets.WET)
    assert 0 < colour_at(axes, 60, -10)[3] < 128


def test_an_asset_with_no_value_is_not_drawn_as_dry(drainage):
    heights = pits()
    heights[0, 0] = np.nan
    with pytest.warns(gf.GeofloodWarning, match="no values"):
        axes = plot(drainage(heights, assets=["5,-5", "25,-25"]))
    assert [colour_at(axes, at, -at) for at in (5, 25)] == [rgba(assets.UNKNOWN), rgba(assets.WET)]
    assert listed(axes)[-1] == "asset with no value"


def test_a_rains_map_follows_the_ponds(drainage):
    heights = pits()
    heights[6, 7] = 2  # 50 mm leave a pond of one cell in the puddle of nine
    land = drainage(heights, rain=[5, 500], min_area=200)
    assert colour_at(plot(land, rain=5), 75, -65)[3] == 255
    (pond,) = land.ponds.itertuples()
    little, much = plot(land, rain=5), plot(land, rain=500)
    assert [colour_at(each, 75, -65)[3] for each in (little, much)] == [0, 255]
    assert colour_at(much, 25, -25)[3] == 0
    assert f"pond {pond.id}" in [text.get_text() for text in much.texts]


@pytest.mark.parametrize(
    ("which", "cause"),
    [
        ({"surge": 2}, "no sea level 2; the levels are none"),
        ({"output": "sea_to_wet"}, "needs the option"),
        ({"output": "wetness"}, "rain_to_wet"),
        ({"rain": 5, "output": "rain_to_wet"}, "only one of"),
    ],
)
def test_a_plot_refuses_a_map_that_there_is_not(drainage, which, cause):
    with pytest.raises(gf.GeofloodError, match=cause):
        plot(drainage(pits(), rain=5), **which)
