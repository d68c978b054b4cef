"""Draw the pictures of the docs. Name those to draw, or none for all. `qgis` needs QGIS."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from PIL import Image

import geoflood

ROOT = Path(__file__).parents[1]
DEM, IMAGES = ROOT / "data" / "jacksboro.tif", ROOT / "docs" / "images"


def exponents():
    dem = geoflood.open_dem(DEM)
    figure = Figure((12, 4.3), layout="constrained")
    panels = figure.subplots(1, 3)
    for axes, exponent in zip(panels, (1.1, 2, float("inf")), strict=True):
        flooded = geoflood.flood(dem, outputs="accumulation", connectivity=8, exponent=exponent)
        rivers = flooded.accumulation[130:230, 60:170]
        image = axes.imshow(rivers, cmap="Blues", norm=LogNorm(1, 2000), aspect=1.24)
        axes.set(title=f"exponent {exponent:g}".replace("inf", "∞"), xticks=[], yticks=[])
    figure.colorbar(image, ax=panels, label="flow accumulation (cells)", shrink=0.9, extend="max")
    figure.savefig(IMAGES / "exponents.png", dpi=100)


def qgis():
    with tempfile.TemporaryDirectory() as folder:
        geoflood.run(DEM, folder, outputs="all", connectivity=8)
        line = ["/usr/bin/python3", ROOT / "tests/in_qgis/draw.py", folder, DEM.stem, folder, "3"]
        environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
        subprocess.run(line, env=environment, check=True, capture_output=True)
        drawn = Image.open(Path(folder) / "map.png").convert("RGB")
        drawn.crop((0, 190, drawn.width, 900)).save(IMAGES / "qgis.jpg", quality=90, subsampling=0)


for picture in (exponents, qgis):
    if picture.__name__ in sys.argv[1:] or not sys.argv[1:]:
        picture()
