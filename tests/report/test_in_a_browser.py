"""The report in Chromium. Every page must open with no request to outside and no error."""

import io
import os
import re
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from PIL import Image, ImageColor
from playwright.sync_api import expect, sync_playwright
from report_page import HOSTILE
from terrain import JACKSBORO, ROOT, UTM, file_name, save

import geoflood as gf
from geoflood.spec.legends import ASSET_WET, WET_CELLS

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::geoflood.GeofloodWarning")]
DATA = ROOT / "data"
QUIET = (
    "disable-background-networking disable-component-update disable-sync no-first-run disable-quic"
)
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
PATIENCE = 60_000  # ms
ODD_NAME = file_name("<img src=x onerror=alert(1)>&amp;")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("GEOFLOOD_REQUIRE_BROWSER") else pytest.skip)(
            "needs Chromium"
        )
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        flags = [f"--{flag}" for flag in QUIET.split()]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def visit(browser):
    faults, pages = [], []

    def open_page(file, **device):
        page, address = browser.new_page(offline=True, **device), Path(file).as_uri()
        pages.append(page)
        page.set_default_timeout(PATIENCE)
        page.on("request", lambda r: r.url in (address, "data:,") or faults.append(r.url))
        page.on("console", lambda m: m.type in ("error", "warning") and faults.append(m.text))
        for event in "pageerror", "dialog":
            page.on(event, lambda fault: faults.append(fault))
        page.goto(address)
        page.frames[-1].wait_for_selector("body[data-ready]")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture(scope="module")
def houses():
    houses = gpd.read_file(DATA / "town_houses.gpkg")
    return houses.assign(name=houses["name"] + HOSTILE).rename(columns={"name": f"name{HOSTILE}"})


@pytest.fixture(scope="module")
def town(tmp_path_factory, houses):
    """The town's jobs and their comparison, with markup in every name that a user can give."""
    folder = tmp_path_factory.mktemp("town")
    dem = shutil.copy(DATA / "town.tif", folder / f"{ODD_NAME}.tif")
    options = {"rain": {ODD_NAME: 30, "80mm": 80}, "assets": houses, "connectivity": 8}
    options["outputs"] = "rain_depth,exposure,report"
    before = gf.run(dem, folder / "before", **options)
    options["outputs"] += ",earthworks,ground"
    gf.run(dem, folder / "after", earthworks=DATA / "town_measure.gpkg", **options)
    return before, gf.compare(folder / "before", folder / "after", folder / "change")


def pointed(panel, across=0.5, down=0.5):
    """The text at the pointer, at a share of a map's width and height."""
    size = panel.bounding_box()
    panel.hover(position={"x": across * size["width"], "y": down * size["height"]})
    return panel.locator(".pointer").inner_text()


def cells_of(panel, colour):
    """Where a map has a colour on the screen."""
    picture = Image.open(io.BytesIO(panel.screenshot())).convert("RGB")
    return (np.asarray(picture) == ImageColor.getrgb(colour)).all(axis=2)


def assert_follows_the_slider(frame, table):
    counts, painted, panel = [], [], frame.locator(".panel")
    for mm in 25, 45, 90:
        frame.locator(".slider input").fill(str(mm))
        counts.append((table.rain_to_wet_mm < mm).sum())
        expect(frame.locator("#figures")).to_contain_text(
            f"Rain {mm} mm: {counts[-1]} of 95 assets wet"
        )
        painted.append([cells_of(panel, colour).sum() for colour in (WET_CELLS, ASSET_WET)])
    assert (np.diff(np.column_stack([counts, painted]), axis=0) > 0).all()


def assert_stays_text(frame):
    assert frame.locator("img, td b, th b, .pointer *, #figures *, .legends b").count() == 0


def test_the_slider_counts_the_wet_assets_of_the_exposure_table(visit, town):
    page, table = (
        visit(town[0]["outputs"]["report"]),
        pd.read_csv(town[0]["outputs"]["exposure_csv"]),
    )
    expect(page.locator("#figures")).to_contain_text(f"{(table.depth_80mm > 0.1).sum()} of 95")
    assert_follows_the_slider(page, table)
    page.get_by_label("Wet ground").uncheck()
    assert not cells_of(page.locator(".panel"), WET_CELLS).any()


def test_a_row_leads_to_the_map_and_names_stay_text(visit, town, houses):
    page = visit(town[0]["outputs"]["report"])
    panel, table = page.locator(".panel"), page.locator("table[data-shapes]").first
    table.get_by_role("button", name="Depth, 80 mm").click()
    table.get_by_role("button", name="Depth, 80 mm").click()
    deepest = houses.iloc[pd.read_csv(town[0]["outputs"]["exposure_csv"]).depth_80mm.argmax()]
    name, scale = deepest[f"name{HOSTILE}"], page.locator(".scale").inner_text()
    expect(table.locator("tbody tr").first).to_contain_text(name)
    assert name not in pointed(panel)

    table.locator("tbody tr").first.click()
    expect(panel).to_be_in_viewport()
    expect(page.locator(".scale")).not_to_have_text(scale)
    text = pointed(panel)
    assert name in text
    place = [float(each) for each in re.search(r"x (\S+), y (\S+)", text).groups()]
    assert deepest.geometry.contains(shapely.Point(place))

    page.locator(".views label", has_text=ODD_NAME).click()
    expect(page.locator("#figures")).to_contain_text(ODD_NAME)
    expect(page.locator(".lead")).to_contain_text(HOSTILE)
    assert page.title() == f"{ODD_NAME}: flood screening"
    assert_stays_text(page)


def test_the_maps_of_a_comparison_move_together(visit, town):
    page = visit(town[1]["outputs"]["report"])
    change, before, after = page.locator(".panel").all()
    expect(page.locator("h1")).to_contain_text("saves 26 assets and harms 1")
    page.locator("tr[data-owner]", has_text="Fable Farm").click()
    assert f"Fable Farm, house{HOSTILE})\nHarmed" in pointed(change)
    assert "Deepest water at it 0 m" in pointed(before)
    assert "Deepest water at it 0.4" in pointed(after)

    size, start = after.bounding_box(), pointed(after)
    page.mouse.down()
    page.mouse.move(size["x"] + 20, size["y"] + size["height"] / 2, steps=3)
    page.mouse.up()
    east = [
        float(re.search(r"x (\S+),", text)[1]) for text in (start, *map(pointed, (change, after)))
    ]
    assert east[0] + 50 < east[1] == pytest.approx(east[2], abs=1)
    assert_stays_text(page)


def test_a_notebook_shows_the_map(visit, houses, tmp_path):
    land = gf.Drainage(DATA / "town.tif", assets=houses, connectivity=8)
    cell = f'<meta charset="utf-8">{land._repr_html_()}{land.explore()._repr_html_()}'
    (tmp_path / "notebook.html").write_text(cell, "utf-8")
    page = visit(tmp_path / "notebook.html")
    frame = page.frames[-1]
    assert frame.evaluate("document.documentElement.scrollHeight <= innerHeight")
    assert_follows_the_slider(frame, land.exposure)
    for each in page, frame:
        assert_stays_text(each)


def test_warnings_and_outlets_stay_text(visit, out):
    gauge = gpd.GeoDataFrame({"name": [HOSTILE]}, geometry=[shapely.Point(-84.38, 36.35)], crs=4326)
    options = {"outlets": gauge, "outputs": "streams,catchment_parameters,report", "snap": "2km"}
    summary = gf.run(JACKSBORO, out, stream_area="20km2", connectivity=8, **options)
    page = visit(summary["outputs"]["report"])
    expect(page.locator(".warnings")).to_contain_text(HOSTILE)
    expect(page.locator("h1")).to_contain_text(HOSTILE)
    assert re.search(r"36\.30\d\d° N, 84\.24\d\d° W", pointed(page.locator(".panel")))
    assert_stays_text(page)


@pytest.mark.parametrize(
    ("transform", "corner"),
    [
        (UTM["transform"], (0, 0)),
        (Affine(10, 0, 5e5, 0, 10, 6e6), (1, 0)),
        (Affine(-10, 0, 5e5, 0, -10, 6e6), (0, 1)),
        (UTM["transform"] * Affine.rotation(30), (0, 0)),
    ],
)
def test_water_and_assets_lie_where_the_pointer_says(visit, tmp_path, out, transform, corner):
    heights = np.full((12, 16), 5, np.float32)
    heights[1:4, 1:4] = 4.5
    place = transform * (2.5, 2.5)
    dem = save(tmp_path / "hill.tif", heights, transform=transform)
    summary = gf.run(dem, out, outputs="report", assets=shapely.Point(place).buffer(4))
    page = visit(summary["outputs"]["report"])
    page.locator(".slider input").press("End")
    panel = page.locator(".panel")
    water, asset = (cells_of(panel, colour) for colour in (WET_CELLS, ASSET_WET))
    middle, its_middle = (np.argwhere(each).mean(axis=0) / each.shape for each in (water, asset))
    assert middle == pytest.approx(its_middle, abs=0.01)
    assert tuple(middle.round()) == corner
    assert water.any(axis=0).sum() == pytest.approx(water.any(axis=1).sum(), abs=2)
    text = pointed(panel, *middle[::-1])
    assert "Asset 1\n" in text
    assert "Ground 4.5 m" in text
    assert [*map(float, re.search(r"x (\S+), y (\S+)", text).groups())] == pytest.approx(
        place, abs=1.5
    )


def test_the_sea_follows_its_slider(visit, tmp_path, out):
    dem = save(tmp_path / "hill.tif", np.tile(np.arange(-1, 5, 0.25, dtype=np.float32), (12, 1)))
    assets = [shapely.Point(500_005 + 20 * n, 5_999_950) for n in range(12)]
    summary = gf.run(dem, out, sea="500005,5999995", assets=assets, outputs="exposure,report")
    page, table = (
        visit(summary["outputs"]["report"]),
        pd.read_csv(summary["outputs"]["exposure_csv"]),
    )
    painted = []
    for level in 0.5, 1.6, 4:
        page.locator(".slider input").fill(str(round(level * 20)))
        reached = f"Sea level {level} m: {(table.sea_to_wet < level).sum()} of 12 assets reached"
        expect(page.locator("#figures")).to_contain_text(reached)
        painted.append(cells_of(page.locator(".panel"), WET_CELLS).any(axis=0).sum())
    assert np.divide(painted, painted[0]) == pytest.approx([1, 6, 15], rel=0.05)


@pytest.mark.parametrize("which", [0, 1])
def test_a_phone_scrolls_down_and_never_sideways(visit, town, which):
    page = visit(town[which]["outputs"]["report"], **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    panel = page.locator(".panel").first
    expect(page.get_by_text("Pinch to zoom")).to_be_visible()
    panel.tap()
    expect(panel.locator(".pointer")).to_contain_text("Ground")
    box, start = panel.bounding_box(), page.evaluate("scrollY")
    touch, y = page.context.new_cdp_session(page), box["y"] + box["height"] / 2
    for step, kind in enumerate(["touchStart", *["touchMove"] * 5]):
        touch.send(
            "Input.dispatchTouchEvent",
            {"type": kind, "touchPoints": [{"x": 150, "y": y - 20 * step}]},
        )
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    expect(page.locator("html")).not_to_have_js_property("scrollTop", start)


def test_the_wheel_scrolls_the_page_and_paper_gets_the_map(visit, town):
    page = visit(town[0]["outputs"]["report"])
    panel = page.locator(".panel")
    place = pointed(panel, 0.3).splitlines()[-1]
    start = page.evaluate("scrollY")
    page.mouse.wheel(0, 200)
    expect(page.locator("html")).not_to_have_js_property("scrollTop", start)
    assert pointed(panel, 0.3).splitlines()[-1] == place

    paper = page.pdf(format="A4")
    assert 2 <= len(re.findall(rb"/Type /Page\b", paper)) <= 4
    widths = [int(each) for each in re.findall(rb"/Subtype /Image\s*/Width (\d+)", paper)]
    assert max(widths) == pytest.approx(panel.bounding_box()["width"], abs=1)
    assert pointed(panel, 0.3).splitlines()[-1] == place
