"""Collect what the preview draws from the results of one DEM."""

from collections.abc import Collection, Sequence

import dask.array as da
import numpy as np

from geoflood.chunks.lazy import cellwise
from geoflood.errors import warn
from geoflood.hydrology.analysis import Analysis
from geoflood.hydrology.fill.results import Fill
from geoflood.maps.thumbnail import (
    MOST_MAPS,
    Outlined,
    Preview,
    Scene,
    sampled_for_picture,
    thumbnail,
)
from geoflood.spec.legends import RIVER_SHARE
from geoflood.spec.options import Model
from geoflood.spec.outputs import with_companions
from geoflood.spec.summary_text import inland_volume


def drawn_outputs(outputs: Collection[str], model: Model) -> tuple[str, ...]:
    """Return what the preview draws: streams and catchments only if they were asked for."""
    names = with_companions([*outputs, "preview"], model)
    running = "rain_flow" if model.rain else "streams" if "streams" in names else "accumulation"
    labelled = [name for name in ("catchments", "puddles") if name in names]
    return "depth", running, *labelled[:1]


def drawn_rains(model: Model) -> list[str]:
    """Return the labels of the rains that the preview draws. Warns if they are not all."""
    labels = list(model.rain or ())
    if len(labels) <= MOST_MAPS:
        return labels
    warn(
        f"The preview draws {MOST_MAPS} of the {len(labels)} rains, evenly spaced from the first "
        "to the last; give --rain fewer amounts to choose them."
    )
    return [labels[round(at)] for at in np.linspace(0, len(labels) - 1, MOST_MAPS)]


def collect_preview(
    analysis: Analysis, drawn: Collection[str], rains: Sequence[str] = ()
) -> Preview:
    """Reduce the `drawn_outputs` to the size of a picture, for these rains or else for all."""
    fill, model, catchments, puddles = analysis.fill, analysis.model, None, None
    if "rain_flow" in drawn:
        water, flows = analysis.rain.water, analysis.rain.flows
        layers = {
            k: (water.depths[k], flows[k], water.stats[f"stored_{k}_m3"]) for k in rains or flows
        }
    elif "streams" in drawn:
        network = analysis.streams.network
        orders = cellwise(np.float32, network.rasterize(network.orders))
        layers = {"": (fill.depth, orders, inland_volume(fill.stats))}
    else:
        layers = {"": (fill.depth, analysis.flow.accumulation.cells, inland_volume(fill.stats))}
    scenes = {label: _scene(fill, *each) for label, each in layers.items()}

    if "catchments" in drawn:
        ids = sampled_for_picture("catchments", analysis.catchments.targets.cells)
        catchments = Outlined(ids, analysis.catchments.table.columns)
    if "puddles" in drawn or model.filters_puddles:
        puddles = sampled_for_picture("puddles", analysis.puddles.ids)
    grid, unit = analysis.grid, analysis.ground.unit
    return Preview(scenes, "streams" in drawn, catchments, puddles, grid, unit, model)


def _scene(fill: Fill, depth: da.Array, flow: da.Array, volume: float) -> Scene:
    if fill.sea:  # it has heights, but neither depth nor flow
        depth, flow = (cellwise(np.where, fill.land, each, np.nan) for each in (depth, flow))
    small = thumbnail(fill.ground.heights, depth, flow)
    known = small.rasters[2][np.isfinite(small.rasters[2])]
    return Scene(small, volume, float(np.quantile(known, 1 - RIVER_SHARE)) if known.size else 0)
