"""Run scripts in a real QGIS.

GEOFLOOD_QGIS_PYTHON and GEOFLOOD_QGIS_PROCESS choose another QGIS than the system's. With
GEOFLOOD_REQUIRE_QGIS set, a missing QGIS fails the tests.
"""

import json
import os
import shutil

import numpy as np
from matplotlib.image import imread
from terrain import ROOT, load

import geoflood as gf

PYTHON = os.environ.get("GEOFLOOD_QGIS_PYTHON", "/usr/bin/python3")
PROCESS = (
    os.environ.get("GEOFLOOD_QGIS_PROCESS") or shutil.which("qgis_process.bin") or "qgis_process"
)
ZOOM = 3


def script(qgis, name, *arguments):
    result = qgis(PYTHON, ROOT / "tests/qgis/in_qgis" / name, *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


class Drawn:
    """A job's results as QGIS draws them, after their folder was moved."""

    def __init__(self, qgis, dem, folder, **options):
        gf.run(dem, folder / "first", **options)
        self.out = (folder / "first").rename(folder / "moved & renamed")
        self.stem, self.folder = dem.stem, folder
        self.found = script(qgis, "draw.py", self.out, self.stem, folder, ZOOM)

    def cells(self, name):
        return load(self.out / f"{self.stem}_{name}.tif")

    def pixels(self, name):
        """The colour at each cell's centre."""
        return np.rint(imread(self.folder / f"{name}.png")[1::ZOOM, 1::ZOOM, :3] * 255)


def is_clear(pixels):
    return (pixels == 255).all(axis=-1)


def is_blue(pixels):
    return (pixels[..., 2] > pixels[..., 0] + 30) & (pixels[..., 2] > pixels[..., 1])
