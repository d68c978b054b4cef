"""Two jobs before and after a measure: the answers, the traps, and the refusals."""

import json
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine
from terrain import ROOT, UTM, assert_identical, grid, listing, load, save, walled

import geoflood as gf
from geoflood.spec import legends

# Two pits of 100 m². The measure fills the first, and digs a third.
BEFORE, AFTER = walled("9 1 9 2 9 9 9 9"), walled("9 9 9 2 9 3 9 9")
PLOTS = [shapely.Point(500_005 + 10 * column, 5_999_985).buffer(2) for column in (1, 3, 5, 7)]
HOUSES = gpd.GeoDataFrame({"name": [*"abcd"], "outcome": [1, 2, 3, 4]}, geometry=PLOTS, crs=32633)


@pytest.fixture
def job(tmp_path):
    def run(name, heights, place=UTM, **options):
        (tmp_path / f"{name}_dem").mkdir()
        dem = save(tmp_path / f"{name}_dem/hill.tif", heights, **place)
        usual = {"rain": 500, "outputs": "rain_depth" + ",exposure" * ("assets" in options)}
        gf.run(dem, tmp_path / name, **usual | options)
        return tmp_path / name

    return run


def compared(before, after, out, warning):
    """Compare, and expect just one warning."""
    with pytest.warns(gf.GeofloodWarning, match=warning) as caught:
        found = gf.compare(before, after, out)
    assert len(caught) == len(found["warnings"]) == 1
    return found


def refused(before, after, out, cause):
    with pytest.raises(gf.GeofloodError, match=cause):
        gf.compare(before, after, out)
    assert not listing(out)


def edit_summary(folder, **changes):
    (file,) = folder.glob("*_summary.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_a_measure_saves_one_house_and_harms_another(job, cli, out):
    before, after = job("a", BEFORE, assets=HOUSES), job("b", AFTER, assets=HOUSES, min_area=1)
    result = cli("compare", before, after / "hill_summary.json", "-o", out)
    assert (result.exit_code, result.stderr.count("Warning")) == (0, 0)
    assert "saved        1 asset and 100 m², of which 100 m² on raised ground" in result.stdout
    assert "harmed       1 asset and 100 m², of which 100 m² on lowered ground" in result.stdout
    assert sorted(name.removeprefix("hill_") for name in listing(out)) == [
        *("comparison.html", "comparison.json", "comparison.qlr"),
        *("exposure_change.csv", "exposure_change.gpkg", "exposure_change.qml"),
        *("rain_depth_change_500mm.qml", "rain_depth_change_500mm.tif"),
    ]
    table = pd.read_csv(out / "hill_exposure_change.csv")
    assert table.outcome_500mm.tolist() == ["saved", "wet", "harmed", "dry"]
    assert table.max_depth_before.tolist() == [8, 7, 0, 0]
    assert table.rain_to_wet_mm_after.notna().tolist() == [False, True, True, False]
    assert (table.name.tolist(), table.asset_outcome.tolist()) == ([*"abcd"], [1, 2, 3, 4])
    assert gpd.read_file(out / "hill_exposure_change.gpkg").geom_equals(HOUSES).all()

    stored = json.loads((out / "hill_comparison.json").read_text())
    assert stored["differences"] == {"min_area": {"before": 0, "after": 1}}
    assert stored == gf.compare(before, after, out, overwrite=True)
    printed = cli("compare", before, after, "-o", out, "--overwrite", "--json", "--threads=1")
    assert stored == json.loads(printed.stdout)


def test_nothing_is_replaced_unasked_and_never_a_jobs_file(job, cli):
    before, after = job("a", BEFORE), job("b", AFTER)
    own = listing(after)
    assert cli("compare", before, after, "-o", after, "--quiet").output == ""
    whole = listing(after)
    assert whole.items() > own.items()
    again = cli("compare", before, after, "-o", after)
    assert (again.exit_code, "exists already; give --overwrite" in again.stderr) == (1, True)
    assert listing(after) == whole

    clash = job("c", AFTER, rain={"500mm": 500, "change_500mm": 9})
    own = listing(clash)
    result = cli("compare", before, clash, "-o", clash, "--overwrite")
    assert ("belongs to one of the jobs" in result.stderr, listing(clash)) == (True, own)


def test_files_of_an_older_comparison_are_named(job, out):
    gf.compare(*[job("a", BEFORE, rain=30)] * 2, out)
    with pytest.warns(gf.GeofloodWarning, match="not replaced: hill_rain_depth_change_30mm.tif"):
        gf.compare(*[job("b", BEFORE)] * 2, out, overwrite=True)


def test_a_job_of_an_earlier_release_is_compared_where_it_lies(tmp_path, out):
    stored = ROOT / "tests/stored/32c83e8"
    options = {"connectivity": 8, "rain": [30, 80], "loss": 5, "stream_area": "8cells"}
    found = gf.compare(stored, gf.run(stored / "valley.tif", tmp_path / "new", **options), out)
    assert ([*found["differences"]], {*found["stats"].values()}) == (["outputs"], {0})
    assert not np.nanmax(abs(load(found["outputs"]["rain_depth_change_80mm"])))
    first = ROOT / "tests/stored/1"
    refused(first, first, tmp_path / "none", "nothing in common: .* has no depth")


def test_a_moved_folder_with_other_json_files(job, tmp_path, out):
    before, after = job("a", BEFORE), job("b", AFTER).rename(tmp_path / "moved [1]")
    shutil.rmtree(tmp_path / "a_dem")
    for name, text in ("budget_summary", "[1]"), ("cut_summary", "{"), ("notes", "{}"):
        (after / f"{name}.json").write_text(text)
    stats = gf.compare(before, after, out)["stats"]
    assert (stats["saved_area_500mm_m2"], "raised_saved_area_500mm_m2" in stats) == (100, False)


def test_what_is_no_finished_job_is_refused(job, tmp_path, out):
    good, other = job("a", BEFORE), job("b", AFTER)
    refused(good, tmp_path / "typo", out, "typo does not exist")
    refused(tmp_path / "a_dem", good, out, "holds no summary of a finished job")
    refused(good, good / "hill_rain_depth_500mm.tif", out, "is not the summary of a job")
    refused(good, 3, out, "`after` must be a path")
    second = Path(shutil.copy(other / "hill_summary.json", other / "dale_summary.json"))
    refused(good, other, out, "holds 2 jobs; .* dale_summary.json, hill_summary.json")
    second.unlink()
    (other / "hill_rain_depth_500mm.tif").write_bytes(b"II*\0 cut off")
    refused(good, other, out, "hill_rain_depth_500mm.tif is ")
    (other / "hill_rain_depth_500mm.tif").unlink()
    refused(good, other, out, "hill_rain_depth_500mm.tif is missing")
    for changes, cause in (
        ({"stats": None}, "lacks its stats"),
        ({"status": "failed"}, "a job that failed"),
        ({"format": 2}, "format 2, from a later release"),
    ):
        edit_summary(other, **changes)
        refused(good, other, out, cause)
    (other / "hill_summary.json").write_text('{"format": 1, "sta')
    refused(good, other, out, "is damaged")


def test_the_same_water_elsewhere_is_no_change_of_volume(job, cli, out):
    before, after = job("a", BEFORE), job("b", BEFORE)
    stats = json.loads((after / "hill_summary.json").read_text())["stats"]
    edit_summary(after, stats=stats | {"stored_500mm_m3": stats["stored_500mm_m3"] + 1e-12})
    assert "as much water stands" in cli("compare", before, after, "-o", out).stdout


def test_an_edited_raster_is_named(job, out):
    before, after = job("a", BEFORE), job("b", BEFORE)
    with rasterio.open(after / "hill_rain_depth_500mm.tif", "r+") as raster:
        raster.write(np.zeros_like(BEFORE), 1)
    found = compared(before, after, out, "500mm.tif has changed since its job wrote it")
    assert found["stats"]["saved_area_500mm_m2"] == 200


@pytest.mark.parametrize(
    ("heights", "place", "cause"),
    [
        (BEFORE[:, 1:], {}, "its size is 3 × 8 cells, not 3 × 7"),
        (BEFORE, {"transform": Affine(10, 0, 500_010, 0, -10, 6e6)}, "its origin is shifted"),
        (BEFORE, {"transform": Affine(5, 0, 500_000, 0, -5, 6e6)}, "its cell size is 10"),
        (BEFORE, {"crs": "EPSG:32632"}, "its CRS is"),
    ],
)
def test_other_grids_are_refused(job, out, heights, place, cause):
    refused(job("a", BEFORE), job("b", heights, UTM | place), out, f"not on the grid .*: {cause}")


def test_rains_are_paired_by_their_amounts(job, out):
    before, after = job("a", BEFORE, rain="50cm,80"), job("b", AFTER, rain=500)
    found = compared(before, after, out, "Only the job before has rain 80mm")
    assert found["stats"]["saved_area_500mm_m2"] == 100
    refused(after, job("c", AFTER, rain=30), out / "c", "common: .*depth_500mm, .*depth_30mm")


def test_one_label_for_two_rains_gets_a_warning(job, tmp_path, out):
    radar = save(tmp_path / "radar.tif", np.full_like(BEFORE, 500))
    before, same = job("a", BEFORE, rain=radar), job("b", AFTER, rain={"storm": radar})
    assert gf.compare(before, same, tmp_path / "same")["stats"]["saved_area_storm_m2"] == 100
    save(radar, np.full_like(BEFORE, 5))
    compared(before, job("c", AFTER, rain=radar), out, "rain radar is not known to be the same")


@pytest.mark.parametrize(
    "option",
    [{"connectivity": 8}, {"loss": 5}, {"curve_number": 80}, {"z_scale": 2}, {"sea_level": 0}],
)
def test_an_option_that_moves_the_water_gets_a_warning(job, out, option):
    found = compared(job("a", BEFORE), job("b", BEFORE, **option), out, f"differ in {min(option)}")
    assert [*found["differences"]] == [*option]


def test_a_sea_that_starts_elsewhere_gets_a_warning(job, out):
    coast = {"surge": 5, "rain": None, "outputs": "surge_depth"}
    jobs = (job(name, BEFORE, sea=f"5000{name}5,5999995", **coast) for name in ("0", "7"))
    assert [*compared(*jobs, out, "differ in sea")["differences"]] == ["sea"]


def test_a_sea_that_takes_a_puddle_gets_a_warning(job, out):
    open_to_the_sea = grid("9 0 9 9 9 9 9 9 / 9 1 9 2 9 9 9 9 / 9 9 9 9 9 9 9 9")
    jobs = job("a", BEFORE, sea_level=4), job("b", open_to_the_sea, sea_level=4)
    compared(*jobs, out, "a puddle that it takes counts as saved")


def test_the_wet_depth_is_that_of_the_job_after(job, out):
    options = {"outputs": "depth,exposure", "rain": None, "assets": HOUSES}
    jobs = job("a", BEFORE, **options), job("b", AFTER, wet_depth=7, **options)
    stats = compared(*jobs, out, r"0.1 m before, 7 m after")["stats"]
    found = [stats[key] for key in ("saved_area_m2", "saved_assets", "harmed_assets")]
    assert (found, stats["stored_change_m3"]) == ([100, 1, 0], -200)


def test_feet_are_converted_to_the_unit_after(job, out):
    options = {"outputs": "surge_depth,exposure", "rain": None, "sea": PLOTS[0], "assets": HOUSES}
    before = job("a", BEFORE / 0.3048, UTM | {"unit": "ft"}, surge=10, **options)
    found = compared(before, job("b", BEFORE, surge=3.048, **options), out, "in ft before and in m")
    assert abs(load(found["outputs"]["surge_depth_change_3.048"])).max() < 1e-6
    table = pd.read_csv(found["outputs"]["exposure_change_csv"])
    for name in ("ground_level", "sea_to_wet", "surge_depth_3.048"):
        np.testing.assert_allclose(table[f"{name}_before"], table[f"{name}_after"], rtol=1e-6)


def test_jobs_with_only_a_table_take_their_unit_from_the_dem(job, tmp_path, out):
    options = {"outputs": "exposure", "assets": HOUSES, "place": UTM | {"unit": "ft"}}
    jobs = job("a", BEFORE, **options), job("b", AFTER, **options)
    found = gf.compare(*jobs, out)
    assert (found["height_unit"], found["stats"]["saved_assets_500mm"]) == ("ft", 1)
    for name in "ab":
        shutil.rmtree(tmp_path / f"{name}_dem")
    with pytest.warns(gf.GeofloodWarning, match="its heights are taken for metres"):
        found = gf.compare(*jobs, out, overwrite=True)
    assert gpd.read_file(found["outputs"]["exposure_change"]).crs == HOUSES.crs


@pytest.mark.filterwarnings("ignore:.*(only on nodata|inner void)")
def test_nodata_on_one_side_is_neither_saved_nor_harmed(job, out):
    void, places = walled("9 . 9 2 9 9 9 9"), HOUSES.centroid
    jobs = job("a", BEFORE, assets=places), job("b", void, assets=places)
    with pytest.warns(gf.GeofloodWarning) as caught:
        found = gf.compare(*jobs, out)
    told = " ".join(str(each.message) for each in caught)
    assert "Of the assets, 1 has values in only one job" in told
    assert "Of the cells, 1 has data in only one job" in told
    assert (found["stats"]["saved_area_500mm_m2"], found["stats"]["saved_assets_500mm"]) == (0, 0)
    outcomes = pd.read_csv(found["outputs"]["exposure_change_csv"]).outcome_500mm
    assert outcomes.fillna("").tolist() == ["", "wet", "dry", "dry"]


def test_assets_are_matched_by_their_shapes(job, tmp_path, out):
    before = job("a", BEFORE, assets=HOUSES)
    HOUSES[::-1].to_crs(4326).to_file(shuffled := tmp_path / "houses.shp")
    found = gf.compare(before, job("b", AFTER, assets=shuffled), tmp_path / "same")
    table = pd.read_csv(found["outputs"]["exposure_change_csv"])
    assert table.outcome_500mm.tolist() == ["dry", "harmed", "wet", "saved"]
    refused(before, job("c", AFTER, assets=PLOTS[1:]), out, "other assets: 4 in .* and 3 in")
    moved = [*PLOTS[:2], PLOTS[2].buffer(0.1), PLOTS[3]]
    refused(before, job("d", AFTER, assets=moved), out, "other assets: the shape of id 3")
    refused(before, job("e", AFTER, assets=[*PLOTS[:3], PLOTS[0]]), out, "the shape of id 4")
    compared(before, job("f", AFTER), out, "Only the job before has exposure")


def test_a_sparse_mosaic_stays_sparse(tmp_path, out):
    for name, heights in ("a", BEFORE), ("b", AFTER):
        places = (Affine(10, 0, 500_000 + far, 0, -10, 6e6 - far) for far in (0, 60_000))
        tiles = [
            save(tmp_path / f"{name}{n}.tif", heights, transform=t) for n, t in enumerate(places)
        ]
        gf.run(tiles, tmp_path / name, mosaic="land", outputs="depth", chunks=256)
    found = gf.compare(tmp_path / "a", tmp_path / "b", out)
    assert found["stats"]["saved_area_m2"] == found["stats"]["raised_saved_area_m2"] == 200
    assert Path(found["outputs"]["depth_change"]).stat().st_size < 100_000
    change = gf.open_dem(found["outputs"]["depth_change"])[-3:, -8:]
    assert_identical(change, np.pad(grid("0 -8 0 0 0 6 0 0"), ((1, 1), (0, 0))))


def test_too_little_memory_is_refused(job, cli, out):
    result = cli("compare", *[job("a", BEFORE)] * 2, "-o", out, "--memory=50MB")
    assert (result.exit_code, "the least that would do is --memory" in result.stderr) == (1, True)


def test_the_classes_are_clear_where_nothing_changed():
    classes = legends.depth_change("m").classes
    uppers = [each.upper for each in classes]
    found = [classes[np.searchsorted(uppers, change)] for change in (-3, -0.1, -2e-4, 0, 2e-4, 0.3)]
    assert [each.label for each in found] == [
        *("over 1 m drier", "0.05 – 0.25 m drier", *["no change"] * 3, "0.25 – 1 m wetter")
    ]
    assert [each.colour for each in classes].count(legends.CLEAR) == 1 == len(classes) - 8
    assert found[3].colour == legends.CLEAR


@pytest.mark.slow
def test_on_a_cluster(job, out):
    from distributed import Client

    jobs = job("a", BEFORE, assets=HOUSES), job("b", AFTER, assets=HOUSES)
    alone = gf.compare(*jobs, out)
    with Client(n_workers=1, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"):
        assert gf.compare(*jobs, out, overwrite=True) == alone


def test_the_plugins_copies_of_a_layer_differ_only_by_their_checksums(job, tmp_path):
    cover, jobs = gpd.GeoDataFrame({"loss": [5]}, geometry=[PLOTS[0].buffer(99)], crs=32633), []
    for name, checksum in ("a", "0" * 16), ("b", "0" * 16), ("c", "f" * 16):
        (folder := tmp_path / f"temporary_{name}/layer-{checksum}").mkdir(parents=True)
        cover.to_file(folder / "loss.gpkg")
        jobs.append(job(name, BEFORE, loss=folder / "loss.gpkg"))
    assert gf.compare(*jobs[:2], tmp_path / "same")["differences"] == {}
    other = compared(*jobs[1:], tmp_path / "other", "differ in loss")
    assert list(other["differences"]) == ["loss"]
