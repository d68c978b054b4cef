"""Lengths and areas, on the ground or in cells."""

import math
import re
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from geoflood.spec.values import NUMBER, Kind

_METRES = {"": 1, "m": 1, "km": 1000}
_SQUARE_METRES = {"": 1, "m2": 1, "ha": 10**4, "km2": 10**6}


class Measure(NamedTuple):
    """A length or an area."""

    amount: float  # in metres, square metres or cells
    in_cells: bool = False

    def __str__(self) -> str:
        return f"{self.amount:.15g}{'cells' * self.in_cells}"


def _measure(units: Mapping[str, int], may_be_zero: bool, value: Any) -> Measure | None:
    match = re.fullmatch(rf"({NUMBER})\s*([a-z]\w*)?", str(value).strip().lower().replace("²", "2"))
    if not match or (unit := match[2] or "") not in (*units, "cell", "cells"):
        return None
    amount = float(match[1]) * units.get(unit, 1)
    allowed = 0 < amount < math.inf or (may_be_zero and amount == 0)
    return Measure(abs(amount), unit not in units) if allowed else None


_A_LENGTH = "a length from 0 up, such as 30, 30m, 2km or 10cells"
_AN_AREA = "an area above 0, such as 5000, 5000m2, 20ha, 10km2 or 1000cells"
LENGTH = Kind("text", "float or str", _A_LENGTH, partial(_measure, _METRES, True))
AREA = Kind("text", "float or str", _AN_AREA, partial(_measure, _SQUARE_METRES, False))
