"""Parse the levels of a surge. Each gets a label."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from geoflood.errors import UsageError
from geoflood.spec.rain_amounts import label_of
from geoflood.spec.values import FILE_NAME, NUMBER, Kind


def _levels(given: Any) -> dict[str, float] | None:
    items = given.split(",") if isinstance(given, str) else given
    if not isinstance(items, Iterable) or getattr(items, "ndim", 1) == 0:
        items = [items]
    named = items.items() if isinstance(items, Mapping) else ((None, each) for each in items)
    levels: dict[str, float] = {}
    for name, item in named:
        if not re.fullmatch(NUMBER, text := str(item).strip()) or math.isinf(float(text)):
            return None
        label = FILE_NAME.checked("level's label", name or label_of(float(text), ""))
        if label.casefold() in map(str.casefold, levels):
            raise UsageError(f"The level {label} stands twice; give each once.")
        levels[label] = float(text)
    return levels or None


SURGES = Kind("text", "float, list or dict", "levels in the height unit, such as 1.5,2.5", _levels)
