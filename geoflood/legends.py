"""The colour classes of the QGIS styles and of the preview, with limits from the data."""

import math
from itertools import pairwise
from typing import NamedTuple

CLEAR = "#ffffff00"

_WATER = ("#a3d9f2", "#7cc5ec", "#55afe2", "#3396d5", "#1c7ac2", "#0f5aa3")
_RIVERS = ("#3f5fb88c", "#233a9c", "#0e1460")
_WARM = ("#fff3c4", "#fed98e", "#fdae4f", "#f07a24", "#c9480b", "#8c2d04")


class ColourClass(NamedTuple):
    upper: float
    """It takes the values up to and including this one that the class before does not."""
    colour: str
    """#rrggbb or #rrggbbaa."""
    label: str


def depth_classes(deepest: float, unit: str) -> list[ColourClass]:
    return [ColourClass(0, CLEAR, "dry"), *_classes(0, _round_steps(deepest), _WATER, unit)]


def total_classes(mean: float, unit: str) -> list[ColourClass]:
    """Around the mean, as a few cliffs are far above all the rest."""
    limits = [*_round_steps(2 * mean)[1:], math.inf]
    return [ColourClass(0, CLEAR, "no lower neighbour"), *_classes(0, limits, _WARM, unit)]


def weight_classes() -> list[ColourClass]:
    return [ColourClass(0, CLEAR, "none"), *_classes(0, [0.2, 0.4, 0.6, 0.8, 1], _WARM, "")]


def river_classes(least: float, largest: float, unit: str) -> list[ColourClass]:
    """The top powers of ten, so that the rivers show and the slopes stay clear."""
    # A top decade that the largest river barely enters would be all but empty.
    limits = [limit for limit in _decades(largest / 2, len(_RIVERS) + 1) if limit >= least]
    first, *others = limits or [least]
    slopes = ColourClass(first, CLEAR, f"up to {number(first)} {pretty_unit(unit)}")
    return [slopes, *_classes(first, [*others[:-1], math.inf], _RIVERS, unit)]


def lakes_on_top(wet_share: float) -> bool:
    """Small puddles over the rivers would dash them; rivers over large lakes are straight lines."""
    return wet_share > 0.15


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def pretty_unit(unit: str) -> str:
    return "m²" if unit == "m2" else f"{unit[:-2]}²" if unit.endswith("^2") else unit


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
