"""A comparison equals plain arithmetic on whole rasters and tables, under any chunks."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from affine import Affine
from terrain import UTM, assert_identical, load, odd_side, rimmed_terrain, save

import geoflood as gf
from geoflood.comparison.run import compare_jobs
from geoflood.comparison.stored_job import StoredJob
from geoflood.spec.options import Settings

pytestmark = pytest.mark.filterwarnings("ignore::geoflood.GeofloodWarning")

PLACES = (
    UTM,
    {"crs": "EPSG:4326", "transform": Affine(0.5, 0, 10, 0, -2, 70)},
    {"crs": "EPSG:32633", "transform": Affine(8, 3, 500_000, 3, 8, 6_000_000)},
)
NAMES = {
    "_400mm": ("rain_depth{}_400mm", "depth_400mm", "stored_400mm_m3"),
    "_surge_4.5": ("surge_depth{}_4.5", "surge_depth_4.5", "surge_4.5_m3"),
    "": ("depth{}", "max_depth", "volume_m3"),
}


def job(folder, heights, seed):
    place = PLACES[seed % 3]
    rows, columns = np.indices(heights.shape).reshape(2, -1) + 0.5
    points = shapely.points(*(place["transform"] * (columns, rows)))
    return gf.run(
        save(folder.with_suffix(".tif"), heights, **place),
        folder,
        outputs="depth,rain_depth,surge_depth,exposure",
        rain=400,
        sea=points[np.nanargmin(heights)],
        surge=4.5,
        assets=list(points),
        connectivity=[4, 8][seed % 2],
        wet_depth=[None, 0, 1, 0.7][seed % 4],
    )


@pytest.mark.parametrize("seed", range(4))
def test_it_equals_whole_array_arithmetic(seed, tmp_path):
    old, rng = rimmed_terrain(seed), np.random.default_rng(seed)
    new = old + rng.choice([0, 0, 0, -2.1, 3], old.shape).astype(old.dtype)
    before, after = job(tmp_path / "a", old, seed), job(tmp_path / "b", new, seed)
    settings = Settings(out_dir=tmp_path / "c", chunks=odd_side(seed))
    found = compare_jobs(tmp_path / "a", tmp_path / "b", settings, lambda *_: None)

    stats, wet_depth = found["stats"], [0.1, 0, 1, 0.7][seed % 4]
    table = gpd.read_file(found["outputs"]["exposure_change"])
    areas = StoredJob.at(tmp_path / "a").grid.cell_areas()[:, None]
    for key, (raster, column, volume) in NAMES.items():
        one, other = (load(each["outputs"][raster.format("")]) for each in (before, after))
        assert_identical(load(found["outputs"][raster.format("_change")]), other - one)
        saved = (one > wet_depth) & (other <= wet_depth)
        harmed = (one <= wet_depth) & (other > wet_depth)
        masks = {"saved": saved, "harmed": harmed}
        masks |= {"raised_saved": saved & (new > old), "lowered_harmed": harmed & (new < old)}
        for name, mask in masks.items():
            assert stats[f"{name}_area{key}_m2"] == pytest.approx((mask * areas).sum())

        # Each cell has one asset.
        outcomes = np.select(
            [saved, harmed, one > wet_depth, one >= 0], ["saved", "harmed", "wet", "dry"], ""
        )
        assert table[f"outcome{key}"].fillna("").tolist() == outcomes.ravel().tolist()
        np.testing.assert_array_equal(table[f"{column}_before"], one.ravel())
        np.testing.assert_array_equal(table[f"{column}_after"], other.ravel())

        change, whole = stats[f"stored_change{key}_m3"], np.nansum((one + other) * areas)
        assert before["stats"][volume] + change == pytest.approx(after["stats"][volume], 1e-11)
        assert change == pytest.approx(np.nansum((other - one) * areas), abs=1e-5 * whole)
        if key:
            gained = stats[f"harmed_assets{key}"] - stats[f"saved_assets{key}"]
            assert (
                gained == after["stats"][f"wet_assets{key}"] - before["stats"][f"wet_assets{key}"]
            )


@pytest.mark.parametrize("seed", range(2))
def test_a_job_compared_with_itself_changes_nothing(seed, tmp_path):
    heights = rimmed_terrain(seed + 20)
    same = job(tmp_path / "a", heights, seed)
    found = gf.compare(same, same, tmp_path / "a")
    assert (found["differences"], found["warnings"], {*found["stats"].values()}) == ({}, [], {0})
    for raster, *_ in NAMES.values():
        assert_identical(load(found["outputs"][raster.format("_change")]), heights - heights)
