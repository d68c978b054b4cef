"""Collect the report of one job, subject by subject."""

from collections.abc import Collection, Mapping
from typing import Any

from geoflood.hydrology.analysis import Analysis
from geoflood.report.assets import DrawnAssets
from geoflood.report.atlas import MOST_IN_A_SERIES, Atlas
from geoflood.report.canvas import Canvas
from geoflood.report.catchments import add_drainage
from geoflood.report.content import Content, Finding
from geoflood.report.earthworks import drawn_works
from geoflood.report.puddles import add_puddles
from geoflood.report.rain import RainReport
from geoflood.report.sea import SeaReport, add_sea_level
from geoflood.spec.outputs import with_needs

_OF_RAIN = {"rain_depth", "rain_to_wet", "puddles"}
OF_DRAINAGE = {"streams", "catchments", "catchment_parameters"}
_FURTHER_RASTERS = 5  # the ground, its shade, the sliders and the sea
_JOINED = {"cylinder": "left and right borders", "torus": "four borders"}

TERRAIN_LIMIT = (
    "All results are only as good as the terrain model. Where it lacks a culvert or a bridge, "
    "water stands that would drain; where it lacks a wall or a kerb, water passes that would not."
)


def collect_report(
    analysis: Analysis,
    name: str,
    outputs: Collection[str],
    stats: Mapping[str, Any],
    detail: float,
) -> Content:
    """Return what the report of these outputs says. `detail` scales the size of the map's data."""
    model = analysis.model
    made = {row.name for row in with_needs(outputs, model)}
    rains, levels = (min(len(each or ()), MOST_IN_A_SERIES) for each in (model.rain, model.surge))
    canvas = Canvas.of(analysis.grid, _FURTHER_RASTERS + 2 * rains + levels, detail)
    atlas = Atlas(canvas, analysis.ground.unit, detail)
    atlas.panels.append(("", atlas.ground(analysis.ground.heights)))
    content, assets = Content(name, atlas), None
    if stats.get("assets"):
        assets = DrawnAssets.of_exposure(analysis.exposure, atlas)
    if analysis.fill.sea:
        add_sea_level(content, analysis)

    has_sea, has_drainage = "sea_to_wet" in made, bool(made & OF_DRAINAGE)
    has_rain = bool(made & _OF_RAIN) or not (has_sea or has_drainage)
    rain = RainReport(content, analysis, made, stats, assets if model.has("any_rain") else None)
    # The answer to what was asked comes first: a given rain, then the sea, then the catchments.
    if model.rain:
        rain.add()
    if has_sea:
        SeaReport(content, analysis, stats, assets).add()
    if has_rain and not model.rain and not model.has("outlets"):
        rain.add()
    if has_drainage:
        add_drainage(content, analysis, made, stats)
    if has_rain and not model.rain and model.has("outlets"):
        rain.add()
    if "earthworks" in made:
        works = drawn_works(atlas, analysis.layer("earthworks"))
        content.findings.append(works.finding._replace(sentences=["All results include them."]))
        content.tables += works.tables
        atlas.under += works.layers
    if "puddles" in made:
        add_puddles(content, analysis, rain.labels)

    if joined := _JOINED.get(model.boundary):
        atlas.notes.append(f"The terrain continues across its {joined}, and so does the water.")
    if not (has_rain or has_sea):
        content.kind = "Streams and catchments"
    if assets:
        content.terms.append(assets.term)
    elif model.assets:
        content.terms.append("None of the given assets lies on the terrain.")
    if not stats["valid_cells"]:
        content.findings = [Finding("The terrain has no data", ["So there are no results."])]
    content.limits.append(TERRAIN_LIMIT)
    return content
