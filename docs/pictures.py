"""Draw the pictures of the docs. Name those to draw, or none for all."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import shapely
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

import geoflood

ROOT = Path(__file__).parents[1]
DEM, IMAGES = ROOT / "data" / "jacksboro.tif", ROOT / "docs" / "images"
TOWN, HOUSES, ROADS, MEASURE = (
    DEM.with_name(f"town{end}") for end in (".tif", "_houses.gpkg", "_roads.gpkg", "_measure.gpkg")
)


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


def chunks():
    side, figure = 5, Figure((10, 4.9), layout="constrained")
    parts, quads = figure.subplots(1, 2)
    for axes in (parts, quads):
        axes.set(xlim=(0, 4 * side), ylim=(3 * side, 0), aspect=1, xticks=[], yticks=[])
        for step, colour, width in ((1, "#cccccc", 0.5), (side, "black", 1.8)):
            axes.vlines(range(0, 4 * side + 1, step), 0, 3 * side, colour, lw=width)
            axes.hlines(range(0, 3 * side + 1, step), 0, 4 * side, colour, lw=width)

    def square(axes, corner, length, **look):
        axes.add_patch(Rectangle((corner, corner), length, length, **look))

    square(parts, side - 1, side + 2, color="#fed98e", label="its halo")
    square(parts, side, side, color="#55afe2", label="its rim")
    square(parts, side + 1, side - 2, color="#d4ecf9", label="the inside of a chunk")
    parts.plot([], [], "black", lw=1.8, label="seams")
    parts.set_title("A sweep: one task for each chunk")

    along = np.linspace(0, 4 * side, 400)
    quads.plot(along, side + 1.8 * np.sin(along * 1.3), "#233a9c", lw=2, label="a river")
    square(quads, 0, 2 * side, color="#fdae4f", alpha=0.4, label="a quad in one round")
    square(quads, side, 2 * side, color="#5bb368", alpha=0.3, label="a quad in the next")
    quads.set_title("Settling: one task for each quad")
    for axes in (parts, quads):
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False)
    figure.savefig(IMAGES / "chunks.png", dpi=100)


def preview(name, dem, outputs="preview", **options):
    with tempfile.TemporaryDirectory() as folder:
        summary = geoflood.run(dem, folder, outputs=outputs, connectivity=8, **options)
        drawn = Image.open(summary["outputs"]["preview"])
        drawn.thumbnail((1400, 1400))
        drawn.save(IMAGES / f"{name}.jpg", quality=85)


def rain():
    options = {"rain": [30, 80], "loss": 5, "walls": HOUSES, "assets": [HOUSES, ROADS]}
    preview("rain", TOWN, "rain_to_wet,preview", **options)


def comparison():
    """Needs Chromium."""
    from playwright.sync_api import sync_playwright

    options = {"connectivity": 8, "rain": [30, 80], "assets": HOUSES}
    before = {"outputs": "rain_depth,exposure"}
    after = {"outputs": "rain_depth,exposure,earthworks", "earthworks": MEASURE}
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        jobs = (
            geoflood.run(TOWN, Path(folder, name), **options, **own)
            for name, own in (("before", before), ("after", after))
        )
        report = Path(geoflood.compare(*jobs, Path(folder, "change"))["outputs"]["report"])
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": 1280, "height": 1100}, offline=True)
        page.goto(report.as_uri())
        page.wait_for_selector("body[data-ready]")
        page.screenshot(path=IMAGES / "comparison.jpg", quality=85)
        page.locator(".sheet").screenshot(path=IMAGES / "before_and_after.jpg", quality=85)


def catchments():
    preview("catchments", DEM, outlets=DEM.with_name("gauges.csv"), stream_area="2km2")


def corrections():
    """A made-up road embankment across the sample's eastern valley."""
    road = shapely.LineString([(-84.205, 36.315), (-84.17, 36.262)])
    dammed = {"connectivity": 8, "walls": road, "wall_height": 60, "stream_area": "2km2"}
    figure = Figure((12, 4.6), layout="constrained")
    cases = {"The road is a dam": {}, "With --breach 5km": {"breach": "5km"}}
    for axes, (title, options) in zip(figure.subplots(1, 2), cases.items(), strict=True):
        geoflood.Drainage(DEM, **dammed, **options).plot(axes)
        axes.plot(*road.xy, color="#222222", linewidth=2)
        axes.set_title(title, loc="left")
        axes.get_legend().remove()
        axes.set(xlim=(-84.27, -84.13), ylim=(36.24, 36.34), xticks=[], yticks=[])
    figure.savefig(IMAGES / "corrections.jpg", dpi=110, pil_kwargs={"quality": 88})


def erosion():
    subprocess.run([sys.executable, ROOT / "examples" / "erosion.py"], cwd=IMAGES, check=True)


def desktop():
    """Needs Xvfb, and the package index for the plugin's engine."""
    sys.path += [str(ROOT / "tests" / folder) for folder in ("qgis", "support")]
    from test_desktop import drive

    with tempfile.TemporaryDirectory(prefix="maps") as folder:
        drive(Path(folder))
        dialogs = (f"{name}_dialog" for name in ("rain", "catchment", "coast"))
        maps = (f"{name}_map" for name in ("rain", "catchment", "assets", "coast"))
        for name in ("offer", *dialogs, *maps):
            shot = Image.open(Path(folder) / f"{name}.png").convert("RGB")
            if name.endswith("dialog"):  # without the temporary folder's name
                shot = shot.crop((0, 0, shot.width, 450))
            shot.save(IMAGES / f"qgis_{name}.jpg", quality=85)


for picture in (exponents, chunks, rain, comparison, catchments, corrections, erosion, desktop):
    if picture.__name__ in sys.argv[1:] or not sys.argv[1:]:
        picture()
