"""Earthworks and dried voids: worked cases, the table, and what is said of doubtful input."""

import json
import pickle

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from terrain import assert_identical, grid, load, on_grid, save

import geoflood as gf
from geoflood.hydrology.conditioning.earthworks import works

FLAT = on_grid(np.full((9, 9), 10, np.float32), 1, -1, corner=(500_000, 6_000_009))


def line(*corners):
    return shapely.LineString(np.add(corners, (500_000, 6_000_000)))


def box(west, south, east, north):
    return line((west, south), (east, north)).envelope


ACROSS, DOWN = line((-3, 4.5), (12, 4.5)), line((4.5, -3), (4.5, 12))


def features(*rows):
    """Each row is a shape and its fields."""
    return gpd.GeoDataFrame([fields for _, fields in rows], geometry=[shape for shape, _ in rows])


def built(*rows, **options):
    return gf.Drainage(FLAT, earthworks=features(*rows), **options)


def saved(path, *rows):
    features(*rows).set_crs(32633).to_file(path)
    return path


def table_of(given, **options):
    return gf.Drainage(FLAT, earthworks=given, **options).earthworks


@pytest.mark.parametrize(
    ("fields", "column", "moved"),
    [
        ({"raise_to": 12, "slope": 1.5}, [10, 32 / 3, 34 / 3, 12], [0, 54, 45]),
        ({"lower_by": 1, "width": 2.5, "slope": 2}, [9.875, 9.375, 9, 9], [40.5, 0, 63]),
        ({"lower_to": 8}, [10, 10, 10, 8], [18, 0, 9]),
        ({"raise_by": 2, "width": 1, "slope": np.nan}, [10, 10, 10, 12], [0, 18, 9]),
        ({"LOWER_TO": -1}, [10, 10, 10, -1], [99, 0, 9]),
        ({"Raise by": "50 cm", "width_ft": 4}, [10, 10, 10.5, 10.5], [0, 13.5, 27]),
    ],
)
def test_a_line_across_flat_ground(fields, column, moved):
    land = built((ACROSS, fields))
    expected = np.array([10, *column, *column[-2::-1], 10])
    np.testing.assert_allclose(land.ground, np.tile(expected[:, None], 9), rtol=1e-6)
    assert land.earthworks[["cut_m3", "fill_m3", "area_m2"]].to_numpy()[0] == pytest.approx(moved)


def test_levelling_cuts_and_fills():
    level = {"raise_to": 11, "lower_to": 11}
    land = built((ACROSS, {"raise_by": 3}), (box(0, 3, 2, 6), level))
    assert land.ground[3:6, :3].to_numpy().tolist() == [[11, 11, 10], [11, 11, 13], [11, 11, 10]]
    assert land.earthworks[["cut_m3", "fill_m3"]].to_numpy().tolist() == [[0, 27], [4, 4]]


def test_the_slope_is_a_ratio_and_the_width_metres_whatever_the_height_unit():
    land = built((ACROSS, {"raise_by": 10, "width": 2, "slope": 1}), z_unit="ft")
    np.testing.assert_allclose(land.ground[:5, 0] - 10, [0.157, 3.438, 6.719, 10, 10], atol=1e-3)
    assert land.earthworks.fill_m3[0] == pytest.approx(float((land.ground - 10).sum()) * 0.3048)


def test_they_act_after_culverts_and_before_breaching():
    dike = features((ACROSS, {"raise_by": 2}))
    assert gf.Drainage(FLAT, earthworks=dike, culverts=line((4.5, 1), (4.5, 8))).ground[4, 4] == 12
    basin = built((box(2, 4, 3, 5), {"lower_by": 1}), breach="5m")
    assert (float(basin.depth.max()), basin.earthworks.cut_m3[0]) == (0, 1)


def test_a_number_after_the_bar_digs_no_joint_twice(tmp_path):
    file = saved(tmp_path / "rivers.gpkg", (ACROSS, {"depth": 5}), (DOWN, {"depth": 5}))
    one, each = (gf.Drainage(FLAT, earthworks=f"{file}|lower_by={by}") for by in (5, "DEPTH"))
    assert (float(one.ground.min()), float(each.ground.min())) == (5, 0)
    assert each.earthworks[["id", "cut_m3", "depth"]].to_numpy().tolist() == [
        [1, 45, 5],
        [2, 45, 5],
    ]
    (row,) = one.earthworks.itertuples()
    assert (row.id, row.cut_m3, row.area_m2, row.lower_by, row.file) == (1, 85, 17, 5, file.name)
    assert row.geometry.equals_exact(shapely.MultiLineString([ACROSS, DOWN]), 0)


def test_a_huge_network_has_its_hull_in_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(works, "MOST_VERTICES", 3)
    monkeypatch.setattr(works, "_VERTICES_AT_A_TIME", 10)
    file = saved(tmp_path / "rivers.gpkg", (ACROSS, {}), (DOWN, {}))
    (row,) = table_of(f"{file}|lower_by=5").itertuples()
    assert (row.cut_m3, row.geometry.equals((ACROSS | DOWN).convex_hull)) == (85, True)


def test_several_sources_act_in_their_order(tmp_path):
    file = saved(tmp_path / "a.gpkg", (ACROSS, {}), (box(0, 0, 1, 1), {}))
    own = features((DOWN, {"raise_to": 11, "Name": "dike", "id": 7, "cut_m3": 3}))
    table = table_of([f"{file}|lower_by=1", f"{file}|lower_by=2|width=1,5", own])
    assert table.id.tolist() == [1, 2, 3]
    assert table[["cut_m3", "fill_m3"]].to_numpy().tolist() == [[10, 0], [62, 0], [0, 16]]
    assert table.loc[2, ["Name", "work_id", "work_cut_m3"]].tolist() == ["dike", 7, 3]


def test_a_work_beside_the_dem_reaches_onto_it():
    near, far = (line((-3, y), (12, y)) for y in (-1.5, -30))
    land = built(*((shape, {"raise_to": 13, "slope": 1}) for shape in (far, near)))
    with pytest.warns(match="Of the 2 earthworks, 1 has no place on the DEM"):
        table = land.earthworks
    assert (table.id.tolist(), land.ground[-2:, 0].to_numpy().tolist()) == ([2], [10, 11])


@pytest.mark.parametrize(
    ("fields", "least", "most"),
    [
        ({"raise_by": 1, "slope": 1e-300}, 10, 11),
        ({"raise_by": 1, "slope": 1e300}, 11, 11),
        ({"lower_to": 9, "width": 1e300}, 9, 9),
        ({"raise_by": 1e300, "slope": 1e300}, *[np.finfo("f4").max] * 2),
    ],
)
@pytest.mark.filterwarnings("ignore:.*hold 3.4e38")
def test_extreme_numbers(fields, least, most):
    ground = built((ACROSS, fields)).ground
    assert (ground.min(), ground.max()) == (least, most)


@pytest.mark.parametrize(
    ("fields", "keys", "message"),
    [
        ({"raise_by": 1, "lower_by": 2}, "", "Feature 2 of .*a.gpkg has raise_by 1 and lower_by 2"),
        ({"raise_to": 0, "lower_by": 2}, "", r"Feature 2 .* add \|nodata=0"),
        ({"raise_to": 9, "lower_to": 8}, "", "Feature 2 .* must not be above lower_to"),
        ({"depth": 1}, "", r"Feature 2 of .*a.gpkg has none of .* \(its fields: lower_by, depth\)"),
        ({"lower_by": 1, "width": -1}, "", "width of feature 2 of .*a.gpkg must be .* not -1"),
        ({"lower_by": -1}, "", "lower_by of feature 2 .* from 0 up"),
        ({"lower_by": 1, "slope": "1:3"}, "", "a.gpkg, feature 2: slope is '1:3'"),
        ({"lower_to": np.inf}, "", "lower_to of feature 2 .* must be a number, or empty"),
        ({"lower_by": 1}, "|width=breite", "a.gpkg has no field breite"),
    ],
)
def test_wrong_fields_are_named(tmp_path, fields, keys, message):
    file = saved(tmp_path / "a.gpkg", (DOWN, {"lower_by": 1}), (ACROSS, fields))
    with pytest.raises(gf.GeofloodError, match=message):
        table_of(f"{file}{keys}")


def test_a_number_for_all_excludes_amounts_of_their_own(tmp_path):
    file = saved(tmp_path / "a.gpkg", (ACROSS, {"raise_to": 12}))
    with pytest.raises(gf.GeofloodError, match="raise_to 12 and lower_to 13; one number is given"):
        table_of(f"{file}|lower_to=13")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"raise_to": 2},
            "1 changes nothing: feature 1 .* raise_to 2, on ground at 10. .*raise_by",
        ),
        ({"lower_by": 0}, "1 changes nothing: .* has lower_by 0, on ground at 10.$"),
        ({"raise_to": 39}, "1 moves all the ground by over 20 m: .* raise_to 39, on ground at 10"),
        ({"raise_by": 1, "side_slope": 3}, r"no field slope.* add \|slope=side_slope"),
        ({"raise_by": 1, "Slope (%)": 30}, "no field slope"),
        ({"raise_by": 1, "lower_to": -9999}, "lower_to of 1 feature .* taken for empty"),
    ],
)
def test_doubtful_fields_get_a_warning(fields, message):
    with pytest.warns(gf.GeofloodWarning, match=message):
        _ = built((ACROSS, fields)).ground


def test_nodata_stays():
    holed = FLAT.where(FLAT.x > 500_003)
    given = features((box(0, 0, 2, 2), {"raise_by": 1}), (ACROSS, {"lower_by": 1}))
    land = gf.Drainage(holed, earthworks=given)
    with pytest.warns(match="1 changes nothing: feature 1 .* touches no cell with data"):
        assert land.earthworks.area_m2.tolist() == [0, 6]
    assert_identical(land.ground.isnull(), holed.isnull())


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    file = tmp_path / "works.csv"
    rows = f"Ditch;{ACROSS.wkt};;1,0;2,5;2", ";;;;;", f"Wall;{DOWN.wkt};10,5 m;;;"
    file.write_text("\n".join(["Plan", "Name;WKT;Raise to;Lower by;Width (m);Slope", *rows]))
    assert table_of(file)[["cut_m3", "fill_m3"]].to_numpy().tolist() == [[40.5, 0], [0, 9]]


@pytest.mark.filterwarnings("ignore:.*no place on the DEM")
def test_the_command_writes_the_ground_and_the_table(cli, hill, tmp_path, out):
    dike = shapely.LineString([(500_005, 5_999_905), (500_295, 5_999_905)])
    file = saved(tmp_path / "a.gpkg", (dike, {"name": "=Dike", "raise_by": 2}))
    printed = cli("run", hill, "-o", out, "--earthworks", file).stdout
    assert "earthworks     1, with 0 m³ of cut and 6,000 m³ of fill" in printed
    summary = json.loads((out / "hill_summary.json").read_text())
    assert summary["stats"]["earthworks_fill_m3"] == summary["stats"]["raised_m3"] == 6000
    assert (load(out / "hill_ground.tif") - load(hill)).sum() == 60
    assert pd.read_csv(out / "hill_earthworks.csv").fill_m3.tolist() == [6000]
    layer = gpd.read_file(out / "hill_earthworks.gpkg")
    assert (layer.name[0], layer.geometry[0]) == ("=Dike", dike)
    assert "Earthworks: hill" in (out / "hill.qlr").read_text()

    far = saved(tmp_path / "far.gpkg", (line((-90, 90), (-80, 80)), {"raise_by": 2}))
    assert cli("run", hill, "-o", out, "--earthworks", far, "--overwrite").exit_code == 0
    assert gpd.read_file(out / "hill_earthworks.gpkg").empty


def test_a_pickle_keeps_the_table():
    land = built((ACROSS, {"lower_to": 8}))
    _ = land.ground
    assert pickle.loads(pickle.dumps(land)).earthworks.geometry[0] == ACROSS


GORGE = grid("9 9 9 9 9 9 / 9 2 . . 5 4 / 9 9 9 9 9 9")


def test_a_dried_void_holds_no_water(tmp_path, out):
    dem = save(tmp_path / "gorge.tif", GORGE)
    with pytest.warns(match=r"900 m³ .* 600 m³ \(67%\) stand on filled voids.* dry_voids=True"):
        assert gf.run(dem, tmp_path / "wet", fill_voids=True)["stats"]["volume_m3"] == 900
    summary = gf.run(dem, out, dry_voids=True)
    assert (summary["stats"]["volume_m3"], summary["stats"]["filled_void_cells"]) == (300, 2)
    assert load(summary["outputs"]["ground"])[1].tolist() == [9, 2, 5, 5, 5, 4]


def test_the_false_lakes_of_an_srtm_tile(real_dems):
    wet, dry = (
        gf.Drainage(real_dems / "N42E001.hgt.zip", connectivity=8, **{option: True})
        for option in ("fill_voids", "dry_voids")
    )
    assert_identical(wet.filled, dry.filled)
    with pytest.warns(match=r" 1,4[56]\d,\d{3},\d{3} m³ \(6\d%\) stand on filled voids"):
        assert wet.stats["volume_m3"] == pytest.approx(2.26e9, rel=0.01)
    assert dry.stats["volume_m3"] == pytest.approx(0.80e9, rel=0.01)
