"""Loss, runoff and curve numbers from polygons, and amounts in other units."""

import zipfile
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from terrain import UTM, in_chunks, listing, odd_side, save

import geoflood as gf

pytestmark = pytest.mark.filterwarnings("ignore:There is no CRS")

FLAT = np.ones((2, 4), np.float32)
WHOLE, EAST = (shapely.box(500_000 + west, 5_999_980, 500_040, 6e6) for west in (0, 28))


@pytest.fixture(autouse=True)
def _beside_the_dem(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("d.tif", FLAT)


def net_rain(rain=100, **options):
    """The mm that run off the northern cells, each of which is its own outlet."""
    return (10 * gf.Drainage("d.tif", rain=rain, **options).rain_flow[0, 0]).to_numpy().tolist()


def cover(*shapes, **fields):
    return geopandas.GeoDataFrame(fields, geometry=list(shapes), crs=UTM["crs"])


@pytest.mark.parametrize(("rain", "runoff"), [(10, 0), (80, 34.63), ("5in", 73.48)])
def test_a_curve_number(rain, runoff):
    assert net_rain(rain, curve_number=80) == pytest.approx([runoff] * 4, abs=0.005)
    assert net_rain(rain, curve_number="80", runoff=0.5)[0] == pytest.approx(runoff / 2, abs=0.005)


def test_a_raster_of_curve_numbers_has_100_for_nodata():
    save("cn.tif", np.tile(np.array([80, 100, 0, 80], np.uint8), (2, 1)))
    with pytest.raises(gf.GeofloodError, match=r"curve number raster holds 0.*\|nodata=0"):
        net_rain(80, curve_number="cn.tif")
    with pytest.warns(gf.GeofloodWarning, match="nodata over 25% of the DEM, and counts as 100"):
        found = net_rain(80, curve_number="cn.tif|nodata=0")
    assert found == pytest.approx([34.63, 80, 80, 34.63], abs=0.005)
    assert net_rain(0, curve_number=100) == [0] * 4


@pytest.mark.parametrize(
    ("option", "value", "usual", "net"),
    [("loss", 30, 0, 50), ("runoff", 0.25, 1, 20), ("curve_number", 80, 100, 34.63)],
)
@pytest.mark.parametrize("name", ["c.gpkg", "c.shp", "c.geojson", "c.csv", "c.zip", None])
@pytest.mark.filterwarnings("ignore:Column names longer", "ignore:Normalized/laundered")
def test_polygons(option, value, usual, net, name):
    polygons = cover(EAST, **{option.upper(): [value]})
    if name == "c.csv":
        polygons.to_csv(name, index=False)
    elif name:
        polygons.to_crs(4326).to_file(name.replace(".zip", ".gpkg"))
    if name == "c.zip":
        with zipfile.ZipFile(name, "w") as archive:
            archive.write("c.gpkg")
    with pytest.warns(gf.GeofloodWarning, match=f"for 75% of the DEM, so it is {usual} there"):
        found = net_rain(80, **{option: name or polygons})
    assert found == pytest.approx([80, 80, 80, net], abs=0.005)


def test_the_last_polygon_with_a_value_wins():
    assert net_rain(loss=cover(WHOLE, EAST, WHOLE, loss=[10, 0, None])) == [90, 90, 90, 100]
    assert net_rain(loss=cover(EAST, WHOLE, loss=[0, 10])) == [90] * 4


def test_another_field_a_number_or_a_unit():
    cover(WHOLE, EAST, soak=["1 in", "2 cm"], sealed=["40%", "0.9"]).to_file("c.gpkg")
    assert net_rain(loss="c.gpkg|loss=SOAK") == pytest.approx([74.6, 74.6, 74.6, 80])
    assert net_rain(runoff="c.gpkg|runoff=sealed") == pytest.approx([40, 40, 40, 90])
    assert net_rain(loss="c.gpkg|loss=5") == [95] * 4


def test_run_takes_polygons_in_memory(out):
    options = {"rain": 100, "outputs": "rain_depth", "skip_existing": True}
    jobs = [gf.run("d.tif", out, loss=cover(WHOLE, loss=[mm]), **options) for mm in (10, 50)]
    assert [job["stats"]["rain_100mm_m3"] for job in jobs] == pytest.approx([72, 40])


@pytest.mark.parametrize(
    ("name", "driver"), [("c", "ESRI Shapefile"), ("c.geojsons", "GeoJSONSeq")]
)
def test_polygons_are_known_by_their_content(name, driver):
    cover(WHOLE, loss=[10]).to_file(name, driver=driver)
    assert net_rain(loss=name) == [90] * 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_table_of_polygons_may_start_with_numbers(encoding):
    polygons = cover(WHOLE, EAST, id=[1, 2], area=[800, 240], loss=[10, 50])
    polygons.to_csv("c.csv", index=False, encoding=encoding)
    assert net_rain(loss="c.csv") == [90, 90, 90, 50]


def test_an_array_of_no_dimensions_is_a_number():
    assert net_rain(curve_number=np.array(100), runoff=np.array(0.5)) == [50] * 4


def test_a_geopackage_may_still_be_a_raster():
    save("r.gpkg", 7 * FLAT, driver="GPKG")
    assert net_rain(loss="r.gpkg") == [93] * 4


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.filterwarnings("ignore:.*no place on the DEM")
def test_each_cell_takes_the_last_polygon_that_holds_its_centre(seed):
    rng, (y, x) = np.random.default_rng(seed), np.indices((9, 11)) + 0.5
    shapes = [shapely.box(-1, -1, 20, 20), *shapely.polygons(rng.uniform(-3, 14, (5, 3, 2)))]
    shapes[3] = shapes[3].buffer(2) - shapes[3]
    values, expected = rng.random(6), np.zeros(y.shape)
    for shape, value in zip(shapes, values, strict=True):
        expected[shapely.contains_xy(shape, x, y)] = value
    polygons = geopandas.GeoDataFrame({"runoff": values}, geometry=shapes)
    dem, options = (
        in_chunks(0 * y, odd_side(seed)),
        {"outputs": "accumulation", "route_flats": False},
    )
    found = gf.flood(dem, runoff=polygons, **options).accumulation
    assert np.allclose(found, expected)


def test_a_changed_file_of_polygons_is_another_job(cli, out):
    cover(WHOLE, loss=[5]).to_file("c.shp")
    line = "rain", "d.tif", "-o", out, "--rain=30", "--loss=c.shp", "--skip-existing"
    assert [("skipped" in cli(*line).stdout) for _ in range(2)] == [False, True]
    Path("c.dbf").touch()
    assert "skipped" not in cli(*line).stdout


def test_inches_and_centimetres_keep_their_labels():
    land = gf.Drainage("d.tif", rain="2in, 2.50 CM,30", loss="0.5in")
    assert land.rain_flow.rain.to_numpy().tolist() == ["2in", "2.5cm", "30mm"]
    assert (10 * land.rain_flow[:, 0, 0]).to_numpy() == pytest.approx([38.1, 12.3, 17.3])


@pytest.mark.parametrize(
    ("flag", "status", "cause"),
    [
        ("--curve-number=0", 2, "above 0 and up to 100"),
        ("--curve-number=101", 2, "above 0 and up to 100"),
        ("--curve-number=80 --loss=5", 2, "excludes --loss"),
        ("--curve-number=c.gpkg", 1, "has no field curve_number; give |curve_number= a number"),
        ("--curve-number=c.gpkg|curve_number=cn", 1, "curve number layer holds 0"),
        ("--loss=c.shp|band=1", 2, "|band= does not apply to c.shp"),
        ("--loss=d.tif|loss=5", 2, "|loss= does not apply to d.tif"),
        ("--loss=none.gpkg|loss=5", 1, "none.gpkg does not exist"),
        ("--loss=lines.gpkg", 1, "must be polygons, but feature 1"),
    ],
)
def test_wrong_land_cover_gets_a_sentence(cli, out, flag, status, cause):
    cover(WHOLE, cn=[0]).to_file("c.gpkg")
    cover(WHOLE.boundary, loss=[5]).to_file("lines.gpkg")
    done = cli("rain", "d.tif", "-o", out, "--rain=30", *flag.split())
    assert cause in done.stderr
    assert done.exit_code == status
    assert not out.exists() or not listing(out)
