"""Choose the maps of the preview, from the outputs and the options."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from geoflood.errors import UsageError, warn
from geoflood.spec.options import Model
from geoflood.spec.outputs import RASTERS, choose_outputs, with_companions
from geoflood.spec.rain_amounts import label_of
from geoflood.spec.values import one_of

MOST_MAPS = 12  # in the preview
OF_RAIN, OF_SEA = ("depth", "rain_depth", "rain_to_wet"), ("surge_depth", "sea_to_wet")
TO_WET = "rain_to_wet", "sea_to_wet"
_SERIES = {"rain_depth": ("rains", "amounts"), "surge_depth": ("sea levels", "levels")}


class Topic(NamedTuple):
    """What one map is about."""

    output: str
    label: str = ""  # of the rain or of the sea level


def drawn_outputs(
    outputs: Collection[str], model: Model, only: str | None = None
) -> tuple[str, ...]:
    """Return the outputs that the preview draws, or that the maps of `only` one output do.

    Streams, catchments and ponds are among them only if they were asked for.
    """
    names = with_companions([*outputs, "preview"], model)
    drawn = [only] if only else _mapped(names, model)
    if "rain_depth" in drawn:
        drawn += ["depth", "rain_flow", *(["ponds"] if "ponds" in names else [])]
    elif "depth" in drawn:
        drawn.append("streams" if "streams" in names else "accumulation")
    if "depth" in drawn:
        drawn += [name for name in ("catchments", "puddles") if name in names][:1]
    return (*drawn, "exposure") if model.assets else tuple(drawn)


def topics_of(output: str, model: Model) -> list[Topic]:
    """Return the maps of one output: one for each of its rains or sea levels."""
    return [Topic(output, label) for label in RASTERS[output].keys(model).values()]


def count_maps(outputs: Collection[str], model: Model) -> int:
    """Return the number of maps in the preview."""
    mapped = _mapped(with_companions(outputs, model), model)
    return min(sum(len(topics_of(output, model)) for output in mapped), MOST_MAPS)


def drawn_topics(outputs: Collection[str], model: Model) -> list[Topic]:
    """Return the maps of the preview, in order. Warns if some rains or sea levels have none."""
    mapped = _mapped(with_companions(outputs, model), model)
    topics = {output: topics_of(output, model) for output in mapped}
    room = MOST_MAPS
    # The shortest series first, so that the longest gets the room that the others leave.
    for at, (output, own) in enumerate(sorted(topics.items(), key=lambda item: len(item[1]))):
        share = min(len(own), room // (len(topics) - at))
        room -= share
        if share < len(own):
            things, values = _SERIES[output]
            warn(
                f"The preview draws {share} of the {len(own)} {things}, evenly spaced from the "
                f"first to the last; give --{RASTERS[output].each} fewer {values} to choose them."
            )
            topics[output] = [own[round(n)] for n in np.linspace(0, len(own) - 1, share)]
    return [topic for own in topics.values() for topic in own]


def left_out(topics: Collection[Topic], model: Model) -> str:
    """Return a note on the series that are not drawn whole, such as "12 of 20 rains"."""
    notes = []
    for output, (things, _) in _SERIES.items():
        drawn, given = sum(each.output == output for each in topics), len(topics_of(output, model))
        notes += [f"{drawn} of {given} {things}"] if drawn < given else []
    return ", ".join(notes)


def topic_to_plot(
    model: Model, output: str | None, rain: str | float | None, surge: str | float | None
) -> Topic:
    """Return the map that the arguments of `Drainage.plot` ask for."""
    asked = [] if output is None else [one_of(*OF_RAIN, *OF_SEA).checked("output", output)]
    asked += [name for name, at in zip(_SERIES, (rain, surge), strict=True) if at is not None]
    if len(set(asked)) > 1:
        raise UsageError("A plot is one map; pass only one of rain=, surge= and output=.")
    if rain is not None:
        label = rain if isinstance(rain, str) else label_of(rain)
        if label not in (labels := list(model.rain or [""])):
            known = ", ".join(labels) or "none; pass rain= to Drainage"
            raise UsageError(f"There is no rain {label}; the rains are {known}.")
        return Topic("rain_depth" if label else "depth", label)
    if surge is not None:
        levels = model.surge or {}
        for label, level in levels.items():
            if surge in (label, level):
                return Topic("surge_depth", label)
        known = ", ".join(levels) or "none; pass sea= and surge= to Drainage"
        raise UsageError(f"There is no sea level {surge}; the levels are {known}.")
    output = asked[0] if asked else _mapped(with_companions(["preview"], model), model)[0]
    choose_outputs([output], model)  # refuses one that lacks its option
    return topics_of(output, model)[-1]


def _mapped(names: Collection[str], model: Model) -> list[str]:
    """Return the outputs that get maps. A job with a sea and no rain starts with the sea."""
    has_rivers = model.has("inland") or "accumulation" in names or "streams" in names
    water = ["rain_depth"] if model.rain else ["depth"] if has_rivers else []
    inland = [*water, *(["rain_to_wet"] if "rain_to_wet" in names else [])]
    sea = [name for name in OF_SEA if name in names]
    return inland + sea if model.rain else sea + inland
