"""Parse rain, loss and runoff into amounts and rasters. Each rain gets a label."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

from geoflood.errors import UsageError
from geoflood.spec.addresses import REMOTE, Address, Remote, address_of
from geoflood.spec.filenames import stem_of
from geoflood.spec.values import FILE_NAME, NUMBER, Kind

_AMOUNT = rf"\s*({NUMBER}|[+-]?inf|nan)\s*"
_LIKE_A_FILE = re.compile(r"\.[A-Za-z]\w*$|^\D.*[/\\]")
# A query may hold commas.
_COMMA_AMONG_URLS = r"(?i),(?=\s*(?:[\d.]+(?:mm)?\s*(?:,|$)|\w+://|/|[^,&=]*\.[a-z]\w*(?:,|$)))"


def label_of(millimetres: float) -> str:
    """Return the label of an amount, such as 30mm."""
    return f"{Decimal(str(millimetres)).normalize():f}mm"


def _amount_or_raster(value: Any) -> Any:
    """Return a float from 0 up, an address or an array, or None for any other value."""
    if isinstance(value, str | os.PathLike | Remote) and isinstance(address_of(value), Remote):
        return address_of(value)
    if isinstance(value, str):
        if number := re.fullmatch(rf"{_AMOUNT}(?:mm)?\s*", value, re.IGNORECASE):
            value = float(number[1])
        elif not (os.path.exists(value) or _LIKE_A_FILE.search(value)):
            return None
    if isinstance(value, str | os.PathLike):
        return Path(value)
    if getattr(value, "ndim", 0) >= 2:
        return value
    if hasattr(value, "item") and not value.ndim and isinstance(value.item(), Real):
        value = float(str(value.__array__()))  # a float32 keeps its few digits
    is_amount = isinstance(value, Real) and not isinstance(value, bool)
    return abs(float(value)) if is_amount and 0 <= value <= sys.float_info.max else None


def _runoff(value: Any) -> Any:
    if isinstance(value, str) and value:
        is_number = re.fullmatch(_AMOUNT, value) and not os.path.exists(value)
        value = float(value) if is_number else address_of(value)
    return _amount_or_raster(value) if isinstance(value, str | os.PathLike | Real) else value


def _rains(given: Any) -> dict[str, Any] | None:
    if isinstance(given, str) and not os.path.exists(given):
        commas = _COMMA_AMONG_URLS if REMOTE.search(given) else ","
        given = [part.strip() for part in re.split(commas, given)]
    is_list = isinstance(given, Iterable) and getattr(given, "ndim", 1) == 1
    if isinstance(given, str) or not is_list:
        given = [given]
    named = given.items() if isinstance(given, Mapping) else ((None, each) for each in given)
    rains: dict[str, Any] = {}
    for name, each in named:
        rain = MILLIMETRES.checked("rain", each)
        label = FILE_NAME.checked(
            "rain's label", _label(rain, len(rains)) if name is None else name
        )
        if label.casefold() in map(str.casefold, rains):
            raise UsageError(
                f"Two rains have the label {label}, so they would write the same files; give each "
                "amount once, and each raster a name of its own."
            )
        rains[label] = rain
    return rains or None


def _label(rain: Any, before: int) -> str:
    if isinstance(rain, float):
        return label_of(rain)
    if isinstance(rain, Address):
        return stem_of(rain.absolute().name)
    name = getattr(rain, "name", None) if hasattr(rain, "coords") else None
    # `open_dem` calls every raster so.
    return name if isinstance(name, str) and name != "elevation" else f"rain{before + 1}"


MILLIMETRES = Kind(
    "text", "float or raster", "an amount in mm, from 0 up, or a raster", _amount_or_raster
)
RAINS = Kind(
    "text", "float, raster, list or dict", "amounts in mm or rasters, such as 30,80", _rains
)
RUNOFF = Kind(
    "raster", "float or raster", "a path that is not empty, or a number from 0 up", _runoff
)
