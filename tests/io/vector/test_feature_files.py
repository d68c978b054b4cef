"""Gauges as people have them: each gives the same result, or a sentence that names the cause."""

import json
import os
import zipfile
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from terrain import FORK, UTM, save

import geoflood as gf

pytestmark = pytest.mark.filterwarnings("ignore:.*reaches the DEM's border")

GAUGES = geopandas.GeoDataFrame(
    {"name": ["Öde, Süd", "Bach"], "area_km2": [0.0015, None]},
    geometry=shapely.points([[500_025.5, 5_999_965], [500_015, 5_999_985]]),
    crs=UTM["crs"],
)
(LON, LAT), (LON_2, LAT_2) = GAUGES.to_crs(4326).get_coordinates().to_numpy().tolist()
PLAIN = 'x,y,name,area_km2\n500025.5,5999965,"Öde, Süd",0.0015\n500015,5999985,Bach,\n'


@pytest.fixture(autouse=True)
def _beside_the_fork(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("d.tif", FORK)


def catchments(outlets):
    return gf.Drainage("d.tif", stream_area=400, outlets=outlets).catchments.drop(
        columns="geometry"
    )


def assert_the_gauges(outlets):
    found = catchments(outlets)
    assert found.area_m2.tolist() == [1000, 500]
    pd.testing.assert_frame_equal(found, catchments(GAUGES), atol=1e-3)


def written(content, name="gauges.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@pytest.mark.parametrize("crs", [UTM["crs"], 4326, 3035])
@pytest.mark.parametrize(
    "name", ["g.gpkg", "g.shp", "g.geojson", "g.fgb", "a!b;c.shp", "g.shp.zip"]
)
def test_vector_files_in_any_crs(name, crs):
    stem, ending, *zipped = name.split(".")
    options = {"SPATIAL_INDEX": "NO"} if ending == "fgb" else {}  # which would sort the points
    GAUGES.to_crs(crs).to_file(f"g.{ending}", **options)
    files = [file.rename(f"{stem}{file.suffix}") for file in list(Path().glob("g.*"))]
    if zipped:
        with zipfile.ZipFile(name, "w") as archive:
            for file in files:
                archive.write(file)
    assert_the_gauges(name)


def test_a_zipped_shapefile_with_heights_and_single_multipoints():
    GAUGES.set_geometry(
        shapely.multipoints(GAUGES.force_3d(7).to_numpy()[:, None]), crs=GAUGES.crs
    ).to_file("g.shp")
    with zipfile.ZipFile("all.zip", "w") as archive:
        for file in Path().glob("g.*"):
            archive.write(file)
    assert_the_gauges("all.zip")


def test_shapes_in_memory():
    assert_the_gauges(GAUGES.to_crs(4326))
    assert_the_gauges(
        [GAUGES[:1].set_crs(None, allow_override=True), GAUGES[1:][["name", "geometry"]]]
    )
    for shapes in (GAUGES.geometry, list(GAUGES.geometry), GAUGES.get_coordinates().to_numpy()):
        assert catchments(shapes).upstream_m2.tolist() == [1500, 500]


def test_one_of_several_layers():
    for layer in ("wells", "gauges"):
        GAUGES.to_file("g.gpkg", layer=layer)
    assert_the_gauges("g.gpkg|layername=gauges")
    for given, cause in {"g.gpkg": "has 2 layers", "g.gpkg|layername=x": "has no layer x"}.items():
        with pytest.raises(gf.GeofloodError, match=f"{cause}; pick one of wells, gauges"):
            catchments(given)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", "\t").replace("\t Süd", ", Süd").encode("utf-16"),
        f"Gauges of 2020,,\n\n{PLAIN}\n,,,\n",
        "sep=;\nName: x\n;Easting (m);NORTHING;name;area_km2\n"
        ";500.025,5;5.999.965;Öde, Süd;0,0015\n;;\n;500 015;5999985;Bach",
        'X , Y,name,area_km2\n"500,025.5", 5999965 ,"Öde, Süd",1.5E-03\n500015,5999985,Bach,NA\n',
        f"name;area_km2;Lat;Lon\nÖde, Süd;0,0015;{LAT};{LON}\nBach;;{LAT_2};{LON_2}\n".replace(
            ".", ","
        ),
        f"Longitude [°],latitude_dd,name,area_km2\n"
        f'{LON}°,{LAT},"Öde, Süd",.0015\n{LON_2},{LAT_2},Bach,',
        PLAIN.replace("km2\n", "km2\nm,(m),,[km²]\n").replace("Bach", "Bach\0"),
    ],
    ids=range(10),
)
def test_spreadsheets(content):
    assert_the_gauges(written(content))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PLAIN.encode("cp1252"), "read as Windows-1252"),
        (f"{PLAIN},,Total,\n", "1 has no shape or coordinates"),
        (
            f'x,y,name,area_km2\n{LON},{LAT},"Öde, Süd",.0015\n{LON_2},{LAT_2},Bach,',
            "as longitude and",
        ),
    ],
    ids=range(3),
)
def test_a_guess_gets_a_warning(content, cause):
    with pytest.warns(gf.GeofloodWarning, match=cause):
        assert_the_gauges(written(content))


def test_a_typed_point_in_degrees():
    with pytest.warns(gf.GeofloodWarning, match="read as longitude and latitude"):
        assert catchments(f"{LON},{LAT}").area_m2.tolist() == [1500]


@pytest.mark.parametrize("name", ["area_km2", "Area (km²)", "AREA KM2"])
def test_a_known_area_picks_the_stream_cell(name):
    assert catchments(written(f"x;y;{name}\n500025;5999955;0,0005")).upstream_m2.tolist() == [500]


def test_fields_keep_their_text():
    table = catchments(written("x,y,code,part,count,level\n500025,5999965,007,1.10,3,2.5\n"))
    assert table.iloc[0, -4:].tolist() == ["007", "1.10", 3, 2.5]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("g.csv", "", "has no columns x and y"),
        ("g.csv", "a,b\n1,2", "has no columns x and y"),
        ("g.csv", "x,y\n\n5,north", "line 3: y is 'north', which is not a number"),
        ("g.csv", "lon,lat\n15°0'1\",54", "line 2: lon is"),
        ("g.csv", "x;y\n5,5;6.5", "y is '6.5', which is not a number like 12,5"),
        ("g.csv", "x,y\n500025,5,5999965,5", "line 2, has more cells than the header"),
        ("g.csv", 'x,y\n"15,001","54,148"', "may mark decimals or thousands"),
        ("g.csv", "x,y,area_km2\n5,5,-2", "area_km2 of feature 1 of g.csv must be a number from 0"),
        (
            "g.csv",
            'WKT,a\n"LINESTRING (0 0, 1 1)",1',
            "must be points or polygons, but feature 1 of g.csv is a LineS",
        ),
        ("g.gpkg", "cut off", "g.gpkg cannot be read as features"),
        ("g.shp", None, "g.shp does not exist"),
    ],
)
def test_bad_files_get_a_sentence(cli, name, content, cause):
    done = cli(
        "run",
        "d.tif",
        "-o",
        "out",
        "--outlets",
        name if content is None else written(content, name),
    )
    assert (done.exit_code, len(done.stderr.splitlines())) == (1, 1)
    assert cause in done.stderr


def test_a_shapefiles_sidecars_count_as_inputs():
    GAUGES.to_file("g.shp")
    options = {"outlets": "g.shp", "stream_area": 400, "skip_existing": True}
    assert [gf.run("d.tif", "out", **options)["status"] for _ in range(2)] == ["ok", "skipped"]
    os.utime("g.dbf", (0, 0))
    assert gf.run("d.tif", "out", **options)["status"] == "ok"


def test_the_gauges_are_never_overwritten():
    with pytest.raises(gf.GeofloodError, match="would be overwritten"):
        gf.run("d.tif", ".", outlets=written(PLAIN, "d_catchments.csv"), overwrite=True)


@pytest.mark.parametrize(
    "names",
    [
        "POINT_X,POINT_Y",
        "coord_x,coord_y",
        "Rechtswert,Hochwert",
        "UTM_E,UTM_N",
        "outlet_x,outlet_y",
        "dec_long_va,dec_lat_va",
        "lng,lat",
        "decimalLongitude,decimalLatitude",
        "LongitudeMeasure,LatitudeMeasure",
        "LON_WGS84,LAT_WGS84",
    ],
)
def test_other_names_of_the_coordinates(names):
    in_degrees = f'x,y,name,area_km2\n{LON},{LAT},"Öde, Süd",.0015\n{LON_2},{LAT_2},Bach,'
    content = in_degrees if "lat" in names.lower() else PLAIN
    assert_the_gauges(written(content.replace("x,y", names)))


def test_a_list_of_sites_from_the_usgs():
    rows = f"Öde, Süd\t.0015\t{LAT}\t{LON}\nBach\t\t{LAT_2}\t{LON_2}\n"
    header = "# dec_lat_va -- Latitude\nname\tarea_km2\tdec_lat_va\tdec_long_va\n50s\t8s\t16s\t16s"
    assert_the_gauges(written(f"{header}\n{rows}", "sites.rdb"))


@pytest.mark.parametrize("separator", ",;\t")
def test_a_column_of_wkt_anywhere(separator):
    GAUGES.to_csv("g.csv", sep=separator, index=False)
    assert_the_gauges("g.csv")


def test_a_refusal_lists_the_columns():
    with pytest.raises(gf.GeofloodError, match=r"\(it has site, across, up\)"):
        catchments(written("Gauges\nsite;across;up\na;1;2"))


def test_an_encoding_after_the_bar():
    assert_the_gauges(written(PLAIN.encode("cp850")) + "|encoding=cp850")
    GAUGES.to_file("g.shp", encoding="cp1252")
    written("UTF-8", "g.cpg")
    with pytest.raises(gf.GeofloodError, match=r"is not in utf-8; .*g.shp\|encoding=cp1252"):
        catchments("g.shp")
    assert_the_gauges("g.shp|encoding=cp1252")


@pytest.mark.parametrize("name", ["g.gpkg", "g.shp", "g.geojson", "g.csv", "nullable", "objects"])
def test_long_ids_and_booleans_beside_empty_values(name):
    dtypes = ("object", "object") if name == "objects" else ("Int64", "boolean")
    gauges = GAUGES.assign(
        comid=pd.Series([617700169958293503, None], dtype=dtypes[0]),
        active=pd.Series([None, True], dtype=dtypes[1]),
    )
    if "." in name:
        gauges.to_csv(name, index=False) if name == "g.csv" else gauges.to_file(name)
    gf.run("d.tif", "out", outlets=name if "." in name else gauges, stream_area=400)
    table = pd.read_csv("out/d_catchments.csv", dtype=str, keep_default_na=False)
    assert table.comid.tolist() == ["617700169958293503", ""]
    assert table.active.str.lower().tolist() == ["", "true"]


@pytest.mark.parametrize(
    ("table", "key"),
    [
        ("x;y;EZG\n500025;5999955;0,0005", "|area_km2=ezg"),
        ("x;y;EZG_ha\n500025;5999955;0,05", "|area_km2=EZG_ha"),
        ("x;y;area_km2\n500025;5999955;500 m²", ""),
        ("x;y\n500025;5999955", "|area_km2=0.0005"),
    ],
)
def test_the_area_in_another_field_or_unit(table, key):
    assert catchments(written(table) + key).upstream_m2.tolist() == [500]


def test_an_area_far_from_the_stated_one():
    assert catchments(written("x,y,area_km2\n500025,5999955,0.0022")).upstream_m2[0] == 1800
    with pytest.warns(gf.GeofloodWarning, match=r"\(40 km² stated and 0.0018 km² found\)"):
        catchments(written("x,y,area_km2\n500025,5999955,40"))


@pytest.mark.parametrize("snap", [0, "1cells"])
def test_a_point_in_a_lake_with_no_stream(cli, snap):
    save("lake.tif", np.pad(np.ones((5, 5), np.float32), 1, constant_values=5))
    done = cli("run", "lake.tif", "-o", "o", "--outlets", "500035,5999965", "--snap", snap)
    assert done.exit_code == 0
    assert (
        "in a puddle, so the catchment may be a sliver of it; give --outlets puddles" in done.stderr
    )


def test_a_sequence_of_geojson_features_with_sorted_keys():
    features = json.loads(GAUGES.to_crs(4326).to_json(drop_id=True))["features"]
    lines = "".join(json.dumps(each, sort_keys=True) + "\n" for each in features)
    found, expected = catchments(written(lines, "gauges.geojsonl")), catchments(GAUGES)
    pd.testing.assert_frame_equal(found, expected, atol=1e-3, check_like=True)


def test_geojson_features_that_gdal_passes_over_are_counted():
    text = GAUGES.to_crs(4326).to_json().replace('"Feature"', '"feature"', 1)
    with pytest.warns(gf.GeofloodWarning, match="seems to hold 2 features, but only 1 could"):
        assert catchments(written(text, "gauges.geojson")).name.tolist() == ["Bach"]


def test_a_workbook_with_an_empty_row_and_a_sheet_of_notes():
    table = pd.read_csv(written(PLAIN)).reindex([0, 5, 1])
    pyogrio.write_dataframe(pd.DataFrame({"note": ["from the survey"]}), "a.xlsx", layer="Read me")
    pyogrio.write_dataframe(table, "a.xlsx", layer="sites", append=True)
    assert len(pyogrio.list_layers("a.xlsx")) == 2
    assert_the_gauges("a.xlsx")


@pytest.mark.parametrize(
    ("content", "cause"), [("", "it is empty"), ("// sites\n" + GAUGES.to_json(), "comments")]
)
def test_a_file_that_gdal_does_not_know(content, cause):
    with pytest.raises(gf.GeofloodError, match=cause):
        catchments(written(content, "gauges.geojson"))
