"""What a release stored must open whole in every later one. Never write `stored/` anew."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rioxarray
from terrain import assert_identical, load

import geoflood as gf


@pytest.fixture
def stored(tmp_path):
    """A job of format 1, as if it had been run here."""
    folder = Path(shutil.copytree(Path(__file__).with_name("stored") / "1", tmp_path / "job"))
    summary = json.loads((folder / "pond_summary.json").read_text())
    (dem,) = summary["inputs"]
    dem["path"] = str(folder / "pond.tif")
    os.utime(dem["path"], (dem["mtime"], dem["mtime"]))
    (folder / "pond_summary.json").write_text(json.dumps(summary))
    return folder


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
