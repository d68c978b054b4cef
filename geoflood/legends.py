"""How layers look, in QGIS and in the preview. Class limits come from the data."""

import math
from itertools import pairwise
from typing import NamedTuple

from geoflood.compass import COMPASS, OUTLET, directions

CLEAR = "#ffffff00"

_WATER = ("#a3d9f2", "#7cc5ec", "#55afe2", "#3396d5", "#1c7ac2", "#0f5aa3")
_RIVERS = ("#3f5fb88c", "#233a9c", "#0e1460")
_WARM = ("#fff3c4", "#fed98e", "#fdae4f", "#f07a24", "#c9480b", "#8c2d04")
_TERRAIN = ("#c5dab6", "#e0e8c6", "#f5efd3", "#ecd9b8", "#dcc2a8", "#f7f2ee")
# From north round the colour wheel, so that opposite directions have opposite colours.
_WHEEL = ("#4a7fd4", "#46b5c4", "#5bb368", "#b5c44a", "#f2c14e", "#ee8f4a", "#d9596b", "#9c6bc4")


class Symbol(NamedTuple):
    """A vector layer's look. Colours are r,g,b,a."""

    colour: str
    outline: str
    label: str  # a QGIS expression, in which {height} is the heights' unit
    label_colour: str
    labelled_from: int
    """The millimetres that a feature must be wide on the screen, so that no map is crowded."""


_VOLUME = """'#' || "id" || char(10) || format_number("volume_m3", if("volume_m3" < 10, 2, 0))"""
_LEVEL = """'#' || "id" || ' spills at ' || round("level", 2) || ' {height}'"""
PUDDLE = Symbol("100,184,228,110", "15,90,163,255", f"{_VOLUME} || ' m³'", "8,48,107,255", 7)
SPILL_POINT = Symbol("232,89,12,255", "255,255,255,255", _LEVEL, "160,52,3,255", 12)


class Values(NamedTuple):
    """What a raster's legend is made for."""

    least: float
    most: float
    unit: str
    mean: float = 0
    connectivity: int = 8


class ColourClass(NamedTuple):
    upper: float  # it takes the values up to and including this one that the class before does not
    colour: str  # #rrggbb or #rrggbbaa
    label: str


class Legend(NamedTuple):
    classes: list[ColourClass]
    kind: str = "classes"
    """Or "codes", one value each, or "tints", which blend and multiply onto the hillshade."""


def water(values: Values) -> Legend:
    wet = _classes(0, _round_steps(values.most), _WATER, values.unit)
    return Legend([ColourClass(0, CLEAR, "dry"), *wet])


def totals(values: Values) -> Legend:
    """Around the mean, as a few cliffs are far above all the rest."""
    sloping = _classes(0, [*_round_steps(2 * values.mean)[1:], math.inf], _WARM, values.unit)
    return Legend([ColourClass(0, CLEAR, "no lower neighbour"), *sloping])


def shares(_: Values) -> Legend:
    return Legend([ColourClass(0, CLEAR, "none"), *_classes(0, [0.2, 0.4, 0.6, 0.8, 1], _WARM, "")])


def rivers(values: Values) -> Legend:
    """The top powers of ten, so that the rivers show and the slopes stay clear."""
    # A top decade that the largest river barely enters would be all but empty.
    decades = _decades(values.most / 2, len(_RIVERS) + 1)
    first, *others = [limit for limit in decades if limit >= values.least] or [values.least]
    slopes = ColourClass(first, CLEAR, f"up to {number(first)} {pretty_unit(values.unit)}")
    return Legend([slopes, *_classes(first, [*others[:-1], math.inf], _RIVERS, values.unit)])


def terrain(values: Values) -> Legend:
    span, last = values.most - values.least or 1, len(_TERRAIN) - 1
    stops = [(values.least + span * step / last, tint) for step, tint in enumerate(_TERRAIN)]
    classes = [ColourClass(z, tint, f"{number(z)} {values.unit}") for z, tint in stops]
    return Legend(classes, "tints")


def compass(values: Values) -> Legend:
    colours = dict(zip(COMPASS, _WHEEL, strict=True))
    ways = [ColourClass(COMPASS[to][2], colours[to], to) for to in directions(values.connectivity)]
    return Legend([*ways, ColourClass(OUTLET, "#111111", "outlet")], "codes")


def lakes_on_top(wet_share: float) -> bool:
    """Small puddles over the rivers would dash them; rivers over large lakes are straight lines."""
    return wet_share > 0.15


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def pretty_unit(unit: str) -> str:
    return {"m2": "m²", "m3": "m³"}.get(unit, f"{unit[:-2]}²" if unit.endswith("^2") else unit)


def _classes(
    lowest: float, limits: list[float], colours: tuple[str, ...], unit: str
) -> list[ColourClass]:
    """The last class is open, for values that rounding has put above its limit."""
    classes = []
    for (low, high), colour in zip(
        pairwise([lowest, *limits]), colours[-len(limits) :], strict=True
    ):
        span = f"{number(low)} – {number(high)}" if high < math.inf else f"over {number(low)}"
        upper = math.inf if high == limits[-1] else high
        classes.append(ColourClass(upper, colour, f"{span} {pretty_unit(unit)}".strip()))
    return classes


def _top_power(largest: float) -> int:
    return min(max(math.ceil(math.log10(largest)), -300), 300) if 0 < largest < math.inf else 0


def _decades(largest: float, count: int) -> list[float]:
    return [10.0 ** (_top_power(largest) - down) for down in reversed(range(count))]


def _round_steps(largest: float) -> list[float]:
    """Limits of 1, 2 and 5 times a power of ten, the last of them the first to reach `largest`."""
    top = _top_power(largest)
    steps = [float(f"{n}e{power}") for power in range(top - 3, top) for n in (2, 5, 10)]
    last = next((at for at, step in enumerate(steps) if 0 < largest <= step), len(steps) - 1)
    return steps[: last + 1][-len(_WATER) :]
