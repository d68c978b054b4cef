"""Houses, culverts and boundaries as people have them."""

import json
import zipfile
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from affine import Affine
from terrain import save

import geoflood as gf

CRS, WEST, NORTH = "EPSG:32633", 500_000, 6_000_000
METRE_CELLS = Affine(1, 0, WEST, 0, -1, NORTH)


def placed(shape):
    """From columns and rows to the map."""
    return shapely.transform(shape, lambda places: places * (1, -1) + (WEST, NORTH))


def line(*places):
    return placed(shapely.LineString(places))


def frame(*shapes, **fields):
    return geopandas.GeoDataFrame(fields, geometry=list(shapes), crs=CRS)


HOUSE, LABEL = placed(shapely.box(2.5, 2.5, 6.5, 6.5)), placed(shapely.Point(8.5, 8.5))
ROAD = np.pad([[99], [99], [5], [4], [8], [8], [1]], ((0, 0), (2, 2)), constant_values=99)
UPPER, LOWER = line((2.5, 3.5), (2.5, 4.5)), line((2.5, 6.5), (2.5, 4.5))


@pytest.fixture(autouse=True)
def _beside_the_dems(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("flat.tif", np.ones((10, 10), np.float32), transform=METRE_CELLS)
    save("road.tif", ROAD.astype(np.float32), transform=METRE_CELLS)


def raised(walls, **options):
    """The house touches 25 cells."""
    return float((gf.Drainage("flat.tif", walls=walls, **options).ground - 1).sum())


def road_after(culverts, **options):
    return gf.Drainage("road.tif", culverts=culverts, **options).ground.values[2:, 2].tolist()


def saved(table, name, **options):
    table.to_file(name, **options)
    return name


def written(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def test_parts_that_join_are_one_culvert():
    assert road_after(frame(shapely.MultiLineString([LOWER, UPPER]))) == [5, 4, 3, 2, 1]


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        ([UPPER, LOWER], "features 1, 2 of c.gpkg"),
        ([UPPER, line((2.6, 4.6), (2.5, 5.5)), line((2.5, 5.5), (2.5, 6.5))], "features 1, 2, 3"),
    ],
)
def test_separate_culverts_that_join_on_the_embankment(lines, named):
    with pytest.warns(gf.GeofloodWarning, match=f"{named}.* join on ground above"):
        assert road_after(saved(frame(*lines), "c.gpkg"))[2] == 8


def test_twin_pipes_and_a_falling_chain_get_no_warning():
    twins = line((2.5, 5.5), (2.5, 6.5)), line((2.4, 5.5), (2.4, 6.5))
    assert road_after(frame(*twins)) == [5, 4, 8, 8, 1]
    chain = line((2.5, 2.5), (2.5, 3.5)), line((2.5, 3.5), (2.5, 6.5))
    assert road_after(frame(*chain)) == [5, 4, 3, 2, 1]


def test_a_culvert_that_cuts_deep_or_through_a_wall_is_named():
    culverts = frame(line((2.5, 2.5), (2.5, 3.5)), line((2.5, 3.5), (2.5, 6.5)))
    with pytest.warns(gf.GeofloodWarning, match=r"cells of a wall.*\(feature 2 of the given"):
        road_after(culverts, walls=frame(line((0.5, 4.5), (4.5, 4.5))))
    with pytest.warns(gf.GeofloodWarning, match=r"over 10 m into .*\(feature 2 of c.shp\)"):
        road_after(saved(culverts, "c.shp"), z_scale=2)
    assert road_after(culverts, z_scale=2, z_unit="ft") == [10, 8, 6, 4, 2]


def cad_file():
    ring = "".join(f"10\n{x}\n20\n{y}\n" for x, y in HOUSE.exterior.coords[:-1])
    return written(
        "plan.dxf",
        f"0\nSECTION\n2\nENTITIES\n0\nLWPOLYLINE\n8\n0\n90\n4\n70\n1\n{ring}"
        f"0\nTEXT\n8\n0\n10\n{LABEL.x}\n20\n{LABEL.y}\n40\n1\n1\nNo. 7\n0\nENDSEC\n0\nEOF\n",
    )


def test_a_closed_line_in_a_cad_file_is_a_polygon():
    with pytest.warns(gf.GeofloodWarning, match="skipped in plan.dxf: 1 text"):
        assert raised(cad_file()) == 75
    with pytest.warns(gf.GeofloodWarning, match="1 text"):
        assert gf.Drainage("flat.tif", clip=cad_file()).ground.shape == (5, 5)
    with pytest.warns(gf.GeofloodWarning, match="1 text"):
        gf.Drainage("flat.tif", drains=cad_file()).depth.compute()


def test_elsewhere_it_is_a_ring():
    with pytest.warns(gf.GeofloodWarning, match="1 is a closed line, so only the ring counts"):
        assert raised(saved(frame(HOUSE.boundary), "h.gpkg")) == 48


def test_wrong_shapes_are_skipped_beside_right_ones():
    for shapes in ([LABEL, HOUSE], [shapely.GeometryCollection([LABEL, HOUSE])]):
        with pytest.warns(gf.GeofloodWarning, match="lines or polygons, so these were .*: 1 point"):
            assert raised(frame(*shapes)) == 75
    with pytest.raises(gf.GeofloodError, match="feature 1 of the given shapes is a Point"):
        raised(frame(LABEL))


def test_lines_that_close_are_a_clip_area():
    corners = HOUSE.exterior.coords
    sides = [shapely.LineString(corners[at : at + 2]) for at in (2, 0, 3, 1)]
    for area in (frame(HOUSE.boundary), frame(*sides).to_crs(3035)):
        assert gf.Drainage("flat.tif", clip=area).ground.count() >= 9
    assert gf.Drainage("flat.tif", clip=frame(*sides)).ground.count() == 25
    with pytest.warns(gf.GeofloodWarning, match="skipped in the given shapes: 1 line"):
        gf.Drainage("flat.tif", clip=frame(*sides, line((8, 8), (9, 9))))
    with pytest.raises(gf.GeofloodError, match="its lines close to no ring"):
        gf.Drainage("flat.tif", clip=frame(*sides[1:]))


def test_geojson_that_names_no_crs():
    name = written("h.geojson", json.dumps(shapely.geometry.mapping(HOUSE)))
    with pytest.warns(gf.GeofloodWarning, match=r"taken to be in the DEM's CRS.*\|crs="):
        assert raised(name) == 75
    assert raised(f"{name}|crs=32633") == 75


def test_a_wrong_crs_is_corrected_after_the_bar():
    name = saved(frame(HOUSE).to_crs(3035).set_crs(25832, allow_override=True), "h.gpkg")
    with pytest.warns(gf.GeofloodWarning, match=r"no place on the DEM; .* add \|crs="):
        assert raised(name) == 0
    assert raised(f"{name}|crs=EPSG:3035") == 75


@pytest.mark.parametrize(
    ("height", "metres"),
    [("12 m", 12), ("12,5", 12.5), ("40 ft", 12.192), ("40'", 12.192), ("250cm", 2.5), ("n/a", 3)],
)
def test_heights_as_people_type_them(height, metres):
    assert raised(saved(frame(HOUSE, Height=[height]), "h.gpkg")) == pytest.approx(25 * metres)
    table = written("h.csv", f"Houses\nHEIGHT;geometry\n{height};{HOUSE.wkt}\n")
    assert raised(table) == pytest.approx(25 * metres)


def test_a_unit_is_turned_into_the_dems():
    assert raised(frame(HOUSE, height=["3.048 m"]), z_unit="ft") == pytest.approx(250)
    assert raised(frame(HOUSE, height=["10"]), z_unit="ft") == 250
    assert raised(frame(HOUSE, height_ft=[10])) == pytest.approx(76.2)
    assert raised(written("h.csv", f"wkt;height\n;ft\n{HOUSE.wkt};10")) == pytest.approx(76.2)


def test_either_decimal_mark_may_stand_in_one_field():
    houses = frame(HOUSE, placed(shapely.box(8.2, 8.2, 8.8, 8.8)), height=["1,5", "2.5"])
    assert raised(houses) == 40


@pytest.mark.parametrize("unknown", [-1, -9999.0, "-1"])
def test_a_height_of_minus_one_is_empty(unknown):
    name = saved(frame(HOUSE, height=[unknown]), "h.gpkg")
    with pytest.warns(gf.GeofloodWarning, match="of 1 feature of h.gpkg is -.* taken for empty"):
        assert raised(name) == 75
    assert raised(f"{name}|nodata={unknown}") == 75


@pytest.mark.parametrize(
    ("height", "cause"),
    [
        ("2 storeys", "feature 1: height is '2 storeys', which is not a number"),
        ("1,234", "may mark decimals or thousands"),
        (-2, r"must be a number from 0 up.*\|nodata=-2"),
    ],
)
def test_a_height_that_cannot_be_read(height, cause):
    with pytest.raises(gf.GeofloodError, match=cause):
        raised(frame(HOUSE, height=[height]))


@pytest.mark.parametrize("name", ["h.shp", "h.gpkg", "h.geojson", "h.csv"])
def test_a_field_or_a_number_after_the_bar(name):
    houses = frame(HOUSE, HOEHE=[2], height=[9])
    houses.to_csv(name, index=False) if name == "h.csv" else houses.to_file(name)
    heights = {"height=hoehe": 2, "HEIGHT = 4,5": 4.5, "height=10 ft": 3.048, "": 9}
    for key, metres in heights.items():
        assert raised(f"{name}|{key}") == pytest.approx(25 * metres)
    with pytest.raises(gf.GeofloodError, match=r"has no field H; .*: HOEHE, height"):
        raised(f"{name}|height=H")


def test_a_likely_field_of_heights_is_pointed_out():
    with pytest.warns(gf.GeofloodWarning, match=r"add \|height=BLDG_HGT"):
        assert raised(saved(frame(HOUSE, BLDG_HGT=[5]), "h.shp")) == 75


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--walls", "h.shp|hight=2", "|hight= after h.shp is unknown; the keys are |layername="),
        ("--walls", "flat.tif|height", "|height after flat.tif is unknown"),
        ("--culverts", "h.shp|height=2", "|height= after h.shp is unknown"),
        ("--walls", "h.shp|height=1|height=2", "stands twice"),
        ("--walls", "h.shp|crs=moon", "|crs= after h.shp must be"),
        ("--walls", "h.shp|encoding=zip", "must be an encoding"),
        ("--rain", "r.tif|layername=a", "the keys are |band=, |nodata=, |crs="),
        ("--loss", "r.tif|nodata=none", "must be a number"),
    ],
)
def test_a_wrong_key_is_wrong_usage(cli, option, value, cause):
    done = cli("run", "flat.tif", "-o", "out", option, value)
    assert done.exit_code == 2
    assert cause in done.stderr


@pytest.mark.skipif(Path("a").resolve().drive != "", reason="Windows allows no bar in a name")
def test_a_bar_in_a_files_own_name():
    name = saved(frame(HOUSE, h=[2]), "a|height=7.gpkg")
    assert (raised(name), raised(f"{name}|height=h")) == (75, 50)


def test_other_keys_are_another_job():
    name = saved(frame(HOUSE), "h.gpkg")
    jobs = (gf.run("flat.tif", "o", walls=f"{name}|height={h}", skip_existing=True) for h in "112")
    assert [job["status"] for job in jobs] == ["ok", "skipped", "ok"]


def test_a_wrong_cpg_does_not_matter_for_a_number():
    saved(frame(HOUSE, Straße=["Öde"], height=[2]), "h.shp", encoding="cp1252")
    written("h.cpg", "UTF-8")
    assert raised("h.shp") == 50


@pytest.mark.parametrize("folder", ["data/houses/", "/", "../", "data\\"])
def test_a_shapefile_in_a_folder_in_a_zip(folder):
    saved(frame(HOUSE).to_crs(3035), "h.shp")
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.writestr("readme.txt", "Houses")
        archive.writestr("__MACOSX/._h.shp", "")
        for file in Path().glob("h.*"):
            archive.writestr(zipfile.ZipInfo(f"{folder}{file}"), file.read_bytes())
    assert raised("all.zip") == 75


def test_a_zip_with_several_files_or_none():
    for name in ("a.gpkg", "b.geojson"):
        saved(frame(HOUSE, height=[len(name)]), name)
    for name, files in {"two.zip": ["a.gpkg", "b.geojson"], "none.zip": ["flat.tif"]}.items():
        with zipfile.ZipFile(name, "w") as archive:
            for file in files:
                archive.write(file)
    assert raised("two.zip|layername=b") == 25 * 9
    for name, cause in {"two.zip": "pick one of a, b", "none.zip": "holds no vector file"}.items():
        with pytest.raises(gf.GeofloodError, match=cause):
            raised(name)


def test_a_zipped_geodatabase():
    saved(frame(HOUSE), "h.gdb", driver="OpenFileGDB")
    with zipfile.ZipFile("h.zip", "w") as archive:
        for file in Path("h.gdb").iterdir():
            archive.write(file, f"town/{file}")
    assert raised("h.zip") == raised("h.gdb") == 75


def test_the_only_layer_with_features():
    (dike,) = frame(line((2.5, 2.5), (6.5, 2.5))).to_crs(4326).geometry
    points = "".join(f'<trkpt lon="{x}" lat="{y}"/>' for x, y in dike.coords)
    track = f'<?xml version="1.0"?><gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>'
    places = " ".join(f"{x},{y}" for x, y in dike.coords)
    placemark = (
        f"<Placemark><LineString><coordinates>{places}</coordinates></LineString></Placemark>"
    )
    folders = f"<Folder><name>a</name></Folder><Folder><name>b</name>{placemark}</Folder>"
    kml = f'<?xml version="1.0"?><kml><Document>{folders}</Document></kml>'
    assert raised(written("d.gpx", track)) == raised(written("d.kml", kml)) == 15


def test_wkt_with_its_crs():
    (house,) = frame(HOUSE).to_crs(3035).geometry
    assert raised(written("a.csv", f'id,the_geom\n1,"SRID=3035;{house.wkt}"')) == 75
    written("b.prj", frame(HOUSE).to_crs(3035).crs.to_wkt("WKT1_ESRI"))
    assert raised(written("b.csv", f'WKT,id\n"{house.wkt}",1')) == 75
    with pytest.raises(gf.GeofloodError, match="line 3: wkt is not WKT"):
        raised(written("c.csv", f"id;wkt\n1;{HOUSE.wkt}\n2;{HOUSE.wkt[:30]}"))


@pytest.mark.parametrize("name", ["h.gpkg", "h.geojson"])
def test_batches_keep_the_features_numbers(name, monkeypatch):
    monkeypatch.setattr("geoflood.io.vector.ogr._FIRST_READ", 2)
    monkeypatch.setattr("geoflood.io.vector.raw.BATCH", 2)
    houses = frame(*[HOUSE] * 7, height=[1, 1, 1, 1, 1, 2, 1])
    assert raised(saved(houses, name)) == 50
    with pytest.raises(gf.GeofloodError, match="feature 6 of"):
        raised(saved(houses.assign(height=1 - houses.height // 2 * 3), name))
