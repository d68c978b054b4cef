"""Quantise and compress arrays for the page. `page/data.js` reverses both."""

import base64
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from isal import isal_zlib

from geoflood.array_types import Array

Json = dict[str, Any]

ENDLESS = 1e300
"""Stands for infinity, which JSON lacks."""
_FINEST_POWER, _HIGHEST_POWER = -2, 30
_MOST_HEIGHTS = 4000


def packed(integers: Array) -> Json:
    """Return uint8, uint16 or int32 values as their differences, deflated, in base64."""
    flat = integers.ravel()
    differences = np.diff(flat, prepend=flat.dtype.type(0))
    deflated = isal_zlib.compress(differences.tobytes(), isal_zlib.ISAL_BEST_COMPRESSION)
    return {"type": flat.dtype.name, "deflated": base64.b64encode(deflated).decode()}


def largest(values: Array) -> float:
    """Return the largest finite value, and at least 0."""
    return float(values.max(initial=0, where=np.isfinite(values)))


def ladder(most: float) -> list[float]:
    """Return 0 and the numbers with two significant digits, from 0.01 to beyond `most`."""
    top = min(math.floor(math.log10(max(most, 0.1))), _HIGHEST_POWER)
    powers = range(_FINEST_POWER, top + 1)
    return sorted({float(f"{n}e{power}") for power in powers for n in range(100)})


def quantised(values: Array, edges: Iterable[float]) -> Json:
    """Return a code for each value: 0 for NaN, even on an edge, and odd between two edges.

    So the page can compare a value with any edge exactly, as the values' own type does.
    """
    rising = sorted({edge for edge in edges if math.isfinite(edge)})
    with np.errstate(over="ignore"):
        limits = np.array([*rising, np.nan], values.dtype)
    known, codes = ~np.isnan(values), np.zeros(values.shape, np.uint16)
    found = values[known]
    below = limits.searchsorted(found).astype(np.uint16)
    codes[known] = 2 * below + 1 + (limits[below] == found)
    return {"codes": packed(codes), "edges": rising}


def rounded_heights(heights: Array) -> Json:
    """Return heights in the form of `quantised`, rounded to a power of ten that suits them."""
    known, codes = np.isfinite(heights), np.zeros(heights.shape, np.uint16)
    found = heights[known].astype(np.float64)
    low, high = (float(found.min()), float(found.max())) if found.size else (0, 0)
    span = high / _MOST_HEIGHTS - low / _MOST_HEIGHTS
    power = math.ceil(math.log10(max(span, 10**_FINEST_POWER)))
    first = round(low / 10.0**power)
    codes[known] = 2 * (np.rint(found / 10.0**power) - first) + 2
    edges = [float(f"{first + n}e{power}") for n in range(int(codes.max()) // 2)]
    return {"codes": packed(codes), "edges": edges}
