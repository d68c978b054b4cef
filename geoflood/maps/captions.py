"""The text above a map."""

import numpy as np

from geoflood.maps.choice import TO_WET, Topic
from geoflood.maps.keys import wetting_classes
from geoflood.maps.thumbnail import Preview
from geoflood.spec.legends import CLEAR, number
from geoflood.spec.summary_text import area_text, has_loss


def caption(preview: Preview, topic: Topic) -> list[str]:
    """Return the lines above a map: on its water, and on the assets if there are any."""
    lines = [_of_water(preview, topic)]
    return [*lines, _of_assets(preview, topic)] if preview.model.assets else lines


def _of_water(preview: Preview, topic: Topic) -> str:
    scene, model = preview.scenes[topic], preview.model
    if topic.output == "sea_to_wet":
        return "The sea level that reaches each place"
    if topic.output == "rain_to_wet":
        rain = "net rain" if has_loss(model) else "rain"
        never = "" if np.isfinite(scene.small.rasters[2]).any() else ": none does"
        return f"The {rain} that leaves over {preview.wet_depth:.3g} {preview.unit} of water{never}"
    if topic.output == "surge_depth":
        return f"Sea level {topic.label} {preview.unit}: {area_text(scene.total)} of land flooded"
    stored = f"{number(scene.total)} m³ stored, {model.connectivity} neighbours"
    if topic.label:
        return f"Rain {topic.label}: {stored}"
    if len(preview.scenes) > 1:
        return f"Endless rain: {stored}"
    routing = "" if preview.by_order else f", exponent {model.exponent:g}"
    return f"Where rain stands and runs: {stored}{routing}"


def _of_assets(preview: Preview, topic: Topic) -> str:
    values, unit = preview.scenes[topic].assets, preview.unit
    if values is None:
        return "The assets were assessed only for the sea"
    if not values.size:
        return "No asset lies on the DEM"
    of_all = f"of {values.size:,} asset{'s' * (values.size != 1)}"
    if topic.output not in TO_WET:
        wet = int((values > preview.wet_depth).sum())
        return f"{wet:,} {of_all} wet, in over {preview.wet_depth:.3g} {unit} of water"
    if topic.output == "rain_to_wet":
        wet, unit = int(np.isfinite(values).sum()), "mm"
        line = f"{wet:,} {of_all} can get wet"
    else:
        top = max(each.upper for each in wetting_classes(preview, topic) if each.colour != CLEAR)
        line = f"{int((values <= top).sum()):,} {of_all} reached up to {number(top)} {unit}"
    first = np.fmin.reduce(values)
    return (
        line if np.isnan(first) else f"{line}, the first at {number(round(float(first), 2))} {unit}"
    )
