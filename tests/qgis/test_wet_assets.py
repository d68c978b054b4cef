"""The maps of what gets wet: assets, ponds, and the rain and the sea that reach each cell."""

from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio.shutil
import shapely
from qgis_runner import Drawn, is_blue, is_clear
from terrain import BOWL, grid, save

import geoflood as gf
from geoflood.spec import legends
from geoflood.spec.legends import Values

pytestmark = pytest.mark.filterwarnings("ignore:.*only on nodata")

WHITE, GREY, BLOCK = "#ffffff", "#8c8c8c", 9
RAINS = [each.colour for each in legends.wetting_rains(Values(0, 0, "mm")).classes]


def blocks(text):
    """A terrain in which each figure is a square of cells."""
    return np.kron(grid(text), np.ones((BLOCK, BLOCK), np.float32))


def centre(row, column):
    return shapely.Point(500_000 + 10 * BLOCK * (column + 0.5), 6e6 - 10 * BLOCK * (row + 0.5))


def stroke(row, column):
    x, y = centre(row, column).coords[0]
    return shapely.LineString([(x - 20, y), (x + 20, y)])


def colour(pixels, row, column):
    """Return the colour in the middle of a square."""
    middle = pixels[row * BLOCK + BLOCK // 2, column * BLOCK + BLOCK // 2]
    return f"#{middle.astype(np.uint8).tobytes().hex()}"


def shown(drawn):
    assert all(layer["valid"] for layer in drawn.found["layers"])
    return [layer["name"].rpartition(":")[0] for layer in drawn.found["layers"] if layer["shown"]]


@pytest.mark.slow
def test_assets_of_every_kind_have_the_colour_of_their_rain(qgis, tmp_path):
    heights = blocks("9 9 9 9 9 9 9 9 9 / 9 1 9 1 9 1 9 9 . / 9 9 9 9 9 9 9 9 9")
    points = [centre(1, 1), shapely.MultiPoint([centre(1, 8)]), centre(0, 0)]
    both = shapely.GeometryCollection([centre(2, 1), stroke(2, 2)])
    assets = [both, *points, stroke(1, 3), centre(1, 5).buffer(20)]
    dem = save(tmp_path / "a&b.tif", heights)
    options = {"assets": assets, "rain": 30, "curve_number": 80, "outputs": "exposure,depth"}
    drawn = Drawn(qgis, dem, tmp_path, **options)
    kinds = [f"Exposure of {kind}" for kind in ("points", "lines", "polygons")]
    assert shown(drawn) == [*kinds, "Water depth", "Hillshade"]
    rains = gf.Drainage(dem, assets=assets).exposure.rain_to_wet_mm.dropna()
    classes = np.searchsorted([10, 20, 50, 100, 200], rains)
    expected = [RAINS[at] for at in classes]
    assert [colour(drawn.pixels("map"), 1, at) for at in (1, 3, 5, 8)] == [*expected, GREY]
    assert colour(drawn.pixels("map"), 0, 0) == WHITE != colour(drawn.pixels("map"), 0, 1)
    legend = drawn.found["layers"][0]["legend"]
    assert (legend[1], *legend[-2:]) == ("10 – 20 mm net rain", "never wet", "no data")


@pytest.mark.slow
def test_the_one_style_file_suits_each_kind_of_asset(qgis, tmp_path):
    dem = save(tmp_path / "d.tif", blocks("9 9 9 9 9 9 9 / 9 1 9 1 9 1 9 / 9 9 9 9 9 9 9"))
    assets = [centre(1, 1), stroke(1, 3), centre(1, 5).buffer(20)]
    drawn = Drawn(qgis, dem, tmp_path, assets=assets, outputs="exposure,rain_to_wet,puddles,depth")
    assert shown(drawn)[3:] == ["Rain to wet", "Hillshade"]
    for column, kind in ((1, "Point"), (3, "LineString"), (5, "Polygon")):
        own = colour(drawn.pixels(kind), 1, column)
        assert own == colour(drawn.pixels("rain_to_wet"), 1, column) != WHITE
    assert (is_clear(drawn.pixels("rain_to_wet")) == np.isnan(drawn.cells("rain_to_wet"))).all()


@pytest.mark.slow
@pytest.mark.parametrize("lowest", [-50, 300])
def test_on_a_coast_the_sea_is_flat_and_assets_match_the_levels(qgis, tmp_path, lowest):
    level = max(lowest, 0)
    heights = blocks("0 0.2 1.2 0.1 9 . 1") + level
    heights[:, :BLOCK] = lowest
    assets = [centre(0, column) for column in (1, 3, 4, 5, 6)]
    options = {"sea": centre(0, 0), "surge": level + 1, "assets": assets}
    drawn = Drawn(qgis, save(tmp_path / "d.tif", heights), tmp_path, **options)
    surge = f"Surge depth {level + 1}"
    assert shown(drawn) == ["Exposure", "Sea", surge, "Filled surface", "Hillshade"]
    assert colour(drawn.pixels("map"), 0, 0) == legends.SEA
    assets, levels = drawn.pixels("exposure"), drawn.pixels("sea_to_wet")
    assert [colour(assets, 0, at) for at in (1, 3)] == [colour(levels, 0, at) for at in (1, 3)]
    assert [colour(assets, 0, at) for at in (1, 3, 4, 5)] == [RAINS[0], RAINS[2], "#cfe6c8", GREY]
    assert drawn.found["layers"][0]["legend"][0] == f"sea up to {level + 0.5} m"
    name = f"surge_depth_{level + 1}"
    assert (is_blue(drawn.pixels(name)) == (drawn.cells(name) > 0)).all()
    assert drawn.found["alone"][name]["legend"][1::5] == ["0 – 0.1 m", "over 2 m"]


@pytest.mark.slow
def test_the_ponds_of_less_rain_lie_on_top(qgis, tmp_path):
    dem = save(tmp_path / "d.tif", blocks("9 9 9 9 / 9 1 1.5 9 / 9 9 9 9").repeat(6, axis=0))
    drawn = Drawn(qgis, dem, tmp_path, rain={"O'Neil & co": 900, "small": 5}, outputs="ponds")
    assert drawn.found["alone"]["ponds"]["legend"] == ["after small", "after O'Neil & co"]
    corners = drawn.pixels("ponds")[6 * BLOCK + 2, [BLOCK + 2, 3 * BLOCK - 3]]  # beside the labels
    assert is_blue(corners).all()
    assert corners[0].sum() < corners[1].sum()


def sources(out):
    layers = ElementTree.parse(out / "d.qlr").iter("layer-tree-layer")
    return {each.get("name").partition(":")[0]: each.get("source") for each in layers}


@pytest.mark.parametrize(
    "options", [{"outputs": "filled,rain_to_wet"}, {"sea": (500_005, 5_999_995)}]
)
def test_the_hillshade_shows_the_hollows(tmp_path, out, options):
    rasterio.shutil.copy(save(tmp_path / "first.tif", BOWL), dem := tmp_path / "d.img", "HFA")
    gf.run(dem, out, **options)
    assert sources(out)["Hillshade"] == str(dem)


def test_the_sea_does_not_cover_a_low_surge(tmp_path, out):
    gf.run(save(tmp_path / "d.tif", BOWL - 4), out, sea=(500_015, 5_999_985), surge=-1)
    assert {"Sea", "Surge depth -1"} & sources(out).keys() == {"Surge depth -1"}


def test_the_levels_of_the_sea_reach_the_highest_surge():
    *_, last, dry = legends.wetting_seas(Values(-3, 40, "m", highest_surge=12)).classes
    assert (last.label, dry.label, dry.colour) == ("3 – 12 m", "over 12 m", legends.CLEAR)
