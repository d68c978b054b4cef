"""What a release stored must open whole in every later one. Never write `stored/` anew."""

import json
import os
import shutil
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import rioxarray
from geopandas.testing import assert_geodataframe_equal
from terrain import ROOT, assert_identical, listing, load

import geoflood as gf

VALLEY = {"connectivity": 8, "rain": [30, 80], "loss": 5, "stream_area": "8cells"}
VALLEY_OUTPUTS = "rain_depth,rain_flow,puddles,stream_order,streams,catchment_ids,catchments,hand"


def restore(job, stem, tmp_path):
    """Copy a stored job, as if it had been run here."""
    folder = Path(shutil.copytree(ROOT / "tests/stored" / job, tmp_path / "job"))
    summary = json.loads((folder / f"{stem}_summary.json").read_text())
    (dem,) = summary["inputs"]
    dem["path"] = str(folder / f"{stem}.tif")
    os.utime(dem["path"], (dem["mtime"], dem["mtime"]))
    (folder / f"{stem}_summary.json").write_text(json.dumps(summary))
    return folder


@pytest.fixture
def stored(tmp_path):
    return restore("1", "pond", tmp_path)


@pytest.fixture
def valley(tmp_path):
    return restore("32c83e8", "valley", tmp_path)


def test_a_stored_job_is_resumed(stored):
    summary = gf.run(
        stored / "pond.tif", stored, outputs="filled,weights,puddles", skip_existing=True
    )
    assert (summary["status"], summary["stats"]["volume_m3"]) == ("skipped", 700)


def test_stored_rasters_and_tables_open(stored):
    filled = gf.open_dem(stored / "pond_filled.tif")
    assert_identical(filled, gf.fill(load(stored / "pond.tif")))
    with rioxarray.open_rasterio(stored / "pond_weights.tif") as weights:
        assert_identical(
            gf.accumulate(weights), gf.flood(load(stored / "pond.tif"), outputs="all").accumulation
        )
    table = gf.find_puddles(filled, dem=gf.open_dem(stored / "pond.tif"))
    pd.testing.assert_frame_equal(pd.read_csv(stored / "pond_puddles.csv"), table)
    columns = pyogrio.raw.read(stored / "pond_puddles.gpkg", "puddles")[3]
    np.testing.assert_array_equal(np.column_stack(columns), table)


def test_a_stored_job_with_rain_and_streams_is_skipped(cli, valley):
    before = listing(valley)
    flags = "--connectivity=8 --rain=30,80 --loss=5 --stream-area=8cells --skip-existing --json"
    result = cli(
        "run", valley / "valley.tif", "-o", valley, "--outputs", VALLEY_OUTPUTS, *flags.split()
    )
    summary = json.loads(result.stdout)
    assert (summary["status"], summary["stats"]["stored_80mm_m3"]) == ("skipped", 650)
    assert listing(valley) == before


def test_stored_rain_and_streams_open_whole(valley, out):
    stored = json.loads((valley / "valley_summary.json").read_text())
    fresh = gf.run(valley / "valley.tif", out, outputs=VALLEY_OUTPUTS, **VALLEY)
    assert {key: fresh["stats"][key] for key in stored["stats"]} == pytest.approx(stored["stats"])
    for name in stored["outputs"].values():
        old, new = valley / name, out / name
        if "rain_flow" in name:  # that release had 0 also on the dry ground within a brim
            flow, in_brim = load(new), gf.Drainage(valley / "valley.tif", **VALLEY).depth > 0
            assert_identical(load(old), np.where(in_brim, 0, flow))
        elif name.endswith(".tif"):
            assert_identical(gf.open_dem(old), gf.open_dem(new))
        elif name.endswith(".csv"):
            table = pd.read_csv(old)
            pd.testing.assert_frame_equal(table, pd.read_csv(new)[table.columns])
        else:
            for layer in (layer for layer, shapes in pyogrio.list_layers(old) if shapes):
                table, again = (geopandas.read_file(file, layer=layer) for file in (old, new))
                assert len(table) > 0
                assert_geodataframe_equal(table, again[table.columns])
