"""The plugin in the real desktop, as someone with no terminal meets it.

It installs the engine from the package index, and so runs only with GEOFLOOD_TEST_DESKTOP set.
"""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from seaside import save_seaside
from terrain import JACKSBORO, command, save

from geoflood.spec.outputs import OUTPUTS


def a_colleagues_zip(folder, name, *further_needs):
    """It names a Python that this computer lacks."""
    command("qgis-plugin", "-o", folder / "own.zip")
    with zipfile.ZipFile(folder / "own.zip") as own, zipfile.ZipFile(folder / name, "w") as theirs:
        files = {member: own.read(member) for member in own.namelist()}
        declared = json.loads(files["geoflood/declarations.json"])
        declared["requirements"] += further_needs
        files["geoflood/declarations.json"] = json.dumps(declared)
        files["geoflood/interpreter.json"] = json.dumps("C:/elsewhere/python.exe")
        for member, content in files.items():
            theirs.writestr(member, content)


def drive(folder):
    a_colleagues_zip(folder, "geoflood.zip")
    a_colleagues_zip(folder, "newer.zip", "idna")
    shutil.copy(JACKSBORO, folder)
    save_seaside(folder)
    with rasterio.open(JACKSBORO) as dem:
        steps = np.ones((2, *dem.shape), "f4") * np.float32([10, 40])[:, None, None]
        save(folder / "storm.tif", steps, crs=dem.crs, transform=dem.transform)
    settings = {"GEOFLOOD_DESKTOP": str(folder), "PATH": "/usr/bin:/bin", "QT_QPA_PLATFORM": "xcb"}
    settings["PYTHONPATH"] = ""  # or QGIS may take the library for the plugin
    line = [
        "xvfb-run",
        "-a",
        "-s",
        "-screen 0 1400x1000x24",
        "qgis",
        "--nologo",
        "--noversioncheck",
    ]
    line += [
        "--profiles-path",
        folder,
        "--code",
        Path(__file__).with_name("in_qgis") / "desktop.py",
    ]
    subprocess.run(line, env=os.environ | settings, timeout=900, capture_output=True)
    return json.loads((folder / "findings.json").read_text())


@pytest.mark.slow
@pytest.mark.skipif("GEOFLOOD_TEST_DESKTOP" not in os.environ, reason="needs Xvfb and a network")
def test_from_the_zip_to_the_map(tmp_path):
    found = drive(tmp_path)
    assert "error" not in found, found["error"]
    assert "message boxes" not in found
    assert (tmp_path / "profiles/default/geoflood/packages/numba").is_dir()
    assert not (tmp_path / "profiles/default/geoflood/packages/geoflood").exists()

    (layers,) = found["after two rains"]
    assert "Rain depth 80mm: jacksboro" in layers
    assert "Rain depth 30mm: jacksboro" not in layers
    assert layers[-1] == "Hillshade: jacksboro"

    (catchment,) = pd.read_csv(tmp_path / "catchment/jacksboro_catchments.csv").itertuples()
    assert catchment.area_m2 == pytest.approx(160e6, 0.02)
    options = json.loads((tmp_path / "catchment/jacksboro_summary.json").read_text())["options"]
    assert (options["connectivity"], len(options["culverts"])) == (8, 1)
    assert found["terrain over the culverts"] == [False, False]

    assert found["picked unasked"] == []
    options = json.loads((tmp_path / "picked/jacksboro_summary.json").read_text())["options"]
    assert options["rain"]["storm"].endswith("storm.tif|band=2")
    assert options["walls"][0].endswith("|height=HOEHE")

    assert found["town"][0][:3] == [
        f"Exposure of {kind}: seaside" for kind in ("lines", "polygons")
    ] + ["Sea: seaside"]
    assert "The sea, clicked on the map" in found["without a sea"]
    assert found["log of the coast"].splitlines()[-4].startswith("First wet: id ")
    assert set(found["shows the results viewer"]) == {True}

    assert sorted(found["picker"]) == sorted(OUTPUTS)
    assert "'OUTPUTS':[0,1,2," in found["history"]
    assert (tmp_path / "all/jacksboro_wetness.tif").exists()
    assert found["replayed"] == found["ran"] > 0

    assert "the engine is updated first" in found["after a newer zip"]
    assert (tmp_path / "profiles/default/geoflood/packages/idna").is_dir()
