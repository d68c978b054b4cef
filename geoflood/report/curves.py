"""The wet area and the wet assets at each place of a slider, from all cells and all assets."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from geoflood.array_types import Array
from geoflood.report.packing import Json
from geoflood.report.wording import area_unit

_LEAST_TOP = 200
_RAINS = (*range(100), *range(100, 200, 5), *range(200, 1000, 20), *range(1000, 10_001, 250))


def rain_stops(given: Collection[float]) -> list[float]:
    """Return round rains in mm to beyond the given ones, with those among them, and infinity."""
    top = max(_LEAST_TOP, 1.25 * max(given, default=0))
    return sorted({*(float(mm) for mm in _RAINS if mm <= top), *given, math.inf})


def areas_below(stops: Sequence[float], floor: float, values: Array, areas: Array) -> Array:
    """Return the area of a chunk's cells that are above `floor` and below each stop."""
    limits = np.array(stops).astype(values.dtype)
    counted = (values > floor) & (values < limits[-1])
    first_stop = limits.searchsorted(values[counted], "right")
    weights = areas.repeat(counted.sum(axis=1))
    return np.bincount(first_stop, weights, limits.size).cumsum(dtype=np.float64)


def wet_area(wet_depth: float, depth: Array, areas: Array) -> Array:
    """Return a chunk's area under more than the wet depth."""
    return np.array([(depth > wet_depth).sum(axis=1) @ areas])


def area_chart(title: str, areas: Array) -> Json:
    """Return a slider's chart of areas, which are given in m²."""
    unit, size = area_unit(float(areas.max()))
    values = [float(f"{each:.5g}") for each in (areas / size).tolist()]
    return {"title": title, "unit": unit, "values": values}


def count_chart(title: str, counts: list[int]) -> Json:
    """Return a slider's chart of counts."""
    return {"title": title, "unit": "", "values": counts}
