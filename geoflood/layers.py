"""What each raster output is: its label, its unit, and how it is best stored."""

import math
from dataclasses import dataclass

from geoflood.grid import NO_SINK, directions
from geoflood.options import Model


@dataclass(frozen=True)
class Layer:
    label: str
    resampling: str = "average"
    """How overviews are made."""
    smooth: bool = False
    """Whether a predictor helps to compress it."""
    nodata: float = math.nan


LAYERS = {
    "filled": Layer("filled surface", smooth=True),
    "depth": Layer("water depth"),
    "sinks": Layer("flow direction (sink neighbour, D8 codes)", "nearest", nodata=NO_SINK),
    "drop_total": Layer("drop total"),
    "weights": Layer("flow weight"),
    # A mean would thin the rivers out, and the nearest cell would break them into dots.
    "accumulation": Layer("flow accumulation", "rms"),
}


def layer_unit(output: str, height_unit: str | None, model: Model) -> str | None:
    total_unit = height_unit
    if height_unit and model.exponent not in (1, math.inf):
        total_unit = f"{height_unit}^{model.exponent:g}"
    return {
        "filled": height_unit,
        "depth": height_unit,
        "sinks": "D8 code",
        "drop_total": total_unit,
        "weights": "fraction",
        "accumulation": model.accumulation_units,
    }[output]


def band_labels(output: str, bands: int) -> list[str]:
    return directions(bands) if output == "weights" else [LAYERS[output].label]
