"""Collect what the preview draws from the results of one DEM."""

from collections.abc import Collection, Sequence

import dask.array as da
import numpy as np

from geoflood.array_types import Array
from geoflood.chunks.layout import Index, Layout
from geoflood.chunks.lazy import cellwise
from geoflood.chunks.reservation import reserve_memory
from geoflood.chunks.sweep import sweep
from geoflood.hydrology.analysis import Analysis
from geoflood.hydrology.fill.results import Fill
from geoflood.maps.choice import OF_SEA, TO_WET, Topic
from geoflood.maps.thumbnail import (
    LONGEST_SIDE,
    DrawnAssets,
    Outlined,
    Preview,
    Scene,
    least_thumbnail,
    sampled_for_picture,
    thumbnail,
)
from geoflood.spec.legends import RIVER_SHARE, Values, wetting_seas
from geoflood.spec.summary_text import inland_volume

# Of the exposure table.
_COLUMNS = {
    "depth": "max_depth",
    "rain_depth": "depth_{}",
    "rain_to_wet": "rain_to_wet_mm",
    "surge_depth": "surge_depth_{}",
    "sea_to_wet": "sea_to_wet",
}
_BYTES_AN_ASSET = 80


def collect_preview(analysis: Analysis, drawn: Collection[str], topics: Sequence[Topic]) -> Preview:
    """Reduce the `drawn_outputs` to the size of a picture, for these maps."""
    model, unit, heights = analysis.model, analysis.ground.unit, analysis.ground.heights
    scenes, shore, catchments, puddles, assets = {}, 0.0, None, None, None
    if any(topic.output in OF_SEA for topic in topics):
        reach = least_thumbnail(heights, heights, analysis.surge.sea_to_wet)
        shore = wetting_seas(Values(*reach.flow_range, unit)).classes[0].upper
    for topic in topics:
        if topic.output == "sea_to_wet":
            scenes[topic] = Scene(reach)
        elif topic.output == "surge_depth":
            scenes[topic] = _of_surge(analysis, topic.label, shore)
        elif topic.output == "rain_to_wet":
            land = _on_land(analysis.fill, heights)
            scenes[topic] = Scene(least_thumbnail(heights, land, analysis.rain.rain_to_wet))
        else:
            scenes[topic] = _of_rain(analysis, topic.label, drawn)

    if "catchments" in drawn:
        ids = sampled_for_picture("catchments", analysis.catchments.targets.cells)
        catchments = Outlined(ids, analysis.catchments.table.columns)
    if "depth" in drawn and "ponds" not in drawn and ("puddles" in drawn or model.filters_puddles):
        puddles = sampled_for_picture("puddles", analysis.puddles.ids)
    if "exposure" in drawn:
        table = analysis.exposure.columns
        for topic, scene in scenes.items():
            column = table.get(_COLUMNS[topic.output].format(topic.label))
            scenes[topic] = scene._replace(assets=column)
        assets = _placed_assets(analysis, scenes) if table["id"].size else None
    layers = "streams" in drawn, catchments, puddles, assets
    return Preview(scenes, *layers, analysis.grid, unit, model, analysis.rain.wet_depth, shore)


def _of_rain(analysis: Analysis, label: str, drawn: Collection[str]) -> Scene:
    fill, ponds = analysis.fill, None
    if label:
        water, flow = analysis.rain.water, analysis.rain.flows[label]
        depth, volume = water.depths[label], water.stats[f"stored_{label}_m3"]
    elif "streams" in drawn:
        network = analysis.streams.network
        flow = cellwise(np.float32, network.rasterize(network.orders))
        depth, volume = fill.depth, inland_volume(fill.stats)
    else:
        flow = analysis.flow.accumulation.cells
        depth, volume = fill.depth, inland_volume(fill.stats)
    if "ponds" in drawn:
        own = next(each for each in analysis.rain.ponds if each.label == label)
        ponds = sampled_for_picture("ponds", own.table.ids)
    small = thumbnail(fill.ground.heights, _on_land(fill, depth), _on_land(fill, flow))
    known = small.rasters[2][np.isfinite(small.rasters[2])]
    rare = float(np.quantile(known, 1 - RIVER_SHARE)) if known.size else 0
    return Scene(small, volume, rare, ponds)


def _on_land(fill: Fill, cells: da.Array) -> da.Array:
    """Return the cells with NaN in the sea, which has heights, but neither depth nor flow."""
    return cellwise(np.where, fill.land, cells, np.nan) if fill.sea else cells


def _of_surge(analysis: Analysis, label: str, shore: float) -> Scene:
    """Return the map of a sea level. What is sea anyway has no depth, and is not flooded."""
    surge, heights = analysis.surge, analysis.ground.heights
    depth = cellwise(above_shore, surge.depths[label], surge.sea_to_wet, shore)
    areas = Layout.of(heights).rows_by_chunk(analysis.grid.cell_areas())
    flooded = sweep("Measuring flooded land", _wet_area, depth, per_chunk=areas)
    return Scene(thumbnail(heights, depth, depth), sum(flooded.values()))


def above_shore(depth: Array, sea_to_wet: Array, shore: float) -> Array:
    """Return a surge's depth with NaN in what is sea anyway."""
    return np.where((sea_to_wet <= shore) & (depth > 0), depth.dtype.type(np.nan), depth)


def _wet_area(_: Index, depth: Array, areas: Array) -> float:
    return float((depth > 0).sum(axis=1) @ areas)


def _placed_assets(analysis: Analysis, scenes: dict[Topic, Scene]) -> DrawnAssets:
    from geoflood.maps.footprints import footprints

    exposure = analysis.exposure
    has_cells = ~np.isnan(exposure.columns["ground_level"])
    reserve_memory(f"drawing {has_cells.size:,} assets", has_cells.size * _BYTES_AN_ASSET)
    # Those that are wet on most maps lie on top, and of these the first to get wet.
    times_wet, least = np.zeros(has_cells.size, np.uint8), np.full(has_cells.size, np.inf)
    for topic, scene in scenes.items():
        if scene.assets is not None and topic.output in TO_WET:
            least = np.fmin(least, scene.assets)
        elif scene.assets is not None:
            times_wet += scene.assets > analysis.rain.wet_depth
    small = next(iter(scenes.values())).small
    rows, columns = (length * small.step for length in small.rasters.shape[1:])
    side = LONGEST_SIDE if len(scenes) == 1 else LONGEST_SIDE * 2 // 3  # as the page has them
    order = np.lexsort((-least, times_wet, has_cells))
    return DrawnAssets(footprints(exposure.assets, order, (rows, columns), side), has_cells)
