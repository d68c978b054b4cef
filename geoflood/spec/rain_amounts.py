"""Parse rain, loss, runoff and curve numbers into amounts and files. Each rain gets a label."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

from geoflood.errors import UsageError
from geoflood.spec.addresses import REMOTE, Address, address_of
from geoflood.spec.feature_sources import LAND_COVER, InMemory
from geoflood.spec.file_keys import NODATA, Keys, keys_text, parse_keys, split_keys
from geoflood.spec.filenames import stem_of
from geoflood.spec.values import BAND, CRS, FILE_NAME, NUMBER, Kind

_AMOUNT = rf"\s*({NUMBER}|[+-]?inf|nan)\s*"
_LIKE_A_FILE = re.compile(r"\.[A-Za-z]\w*$|^\D.*[/\\]")
# A query may hold commas.
_COMMA_AMONG_URLS = (
    r"(?i),(?=\s*(?:[\d.]+(?:mm|cm|in)?\s*(?:,|$)|\w+://|/|[^,&=]*\.[a-z]\w*(?:[,|]|$)))"
)
_WITH_WKT = re.compile(r"\|crs=\w+\[.*\](\|[^,]*)?", re.IGNORECASE | re.DOTALL)
_BAND = BAND._replace(
    must_be="a number from 1 up, a name or sum",
    parse=lambda text: "sum" if text.strip().lower() == "sum" else BAND.parse(text.strip()),
)
_MILLIMETRES = {"mm": Decimal(1), "cm": Decimal(10), "in": Decimal("25.4")}
_WITH_UNIT = re.compile(rf"\s*({NUMBER})\s*(mm|cm|in)?\s*", re.IGNORECASE)
RASTER_KEYS = {"band": _BAND, "nodata": NODATA, "crs": CRS}


@dataclass(frozen=True)
class AmountFile:
    """A raster of amounts, or polygons of land cover, and the keys after the file's name."""

    address: Address
    keys: Keys = ()

    def __str__(self) -> str:
        return f"{self.address.absolute()}{keys_text(self.keys)}"

    @property
    def bands(self) -> list[int | str]:
        """The values of `band`: a band's number or name, "sum", both or none."""
        return [value for key, value in self.keys if key == "band"]


def label_of(amount: float, unit: str = "mm") -> str:
    """Return the label of an amount, such as 30mm."""
    return f"{Decimal(str(amount + 0)).normalize():f}{unit}"


def _amount_or_raster(keys: Mapping[str, Kind], value: Any) -> Any:
    """Return a float from 0 up, an AmountFile, an array or polygons, or None for anything else."""
    if isinstance(value, str):
        name = split_keys(value)[0]
        if typed := _WITH_UNIT.fullmatch(value):
            value = float(Decimal(repr(float(typed[1]))) * _MILLIMETRES[(typed[2] or "mm").lower()])
        elif not (os.path.exists(name) or _LIKE_A_FILE.search(name) or REMOTE.match(name)):
            return None
    if isinstance(value, str | os.PathLike):
        return _amount_file(keys, value)
    if isinstance(value, InMemory) or hasattr(value, "to_crs"):
        polygons = value if isinstance(value, InMemory) else InMemory(value.copy())
        return polygons if "layername" in keys else None
    if isinstance(value, AmountFile) or getattr(value, "ndim", 0) >= 2:
        return value
    if hasattr(value, "item") and not value.ndim and isinstance(value.item(), Real):
        value = float(str(value.__array__()))  # a float32 keeps its few digits
    is_amount = isinstance(value, Real) and not isinstance(value, bool)
    return abs(float(value)) if is_amount and 0 <= value <= sys.float_info.max else None


def _amount_file(keys: Mapping[str, Kind], given: "str | os.PathLike[str]") -> AmountFile:
    name, found = parse_keys(os.fspath(given), keys)
    return AmountFile(address_of(name), found)


def _keys_of(option: str) -> dict[str, Kind]:
    return {**RASTER_KEYS, **LAND_COVER[option].keys}


def _factor(option: str, value: Any) -> Any:
    """Parse an option that has no unit."""
    keys = _keys_of(option)
    if isinstance(value, str) and value:
        is_number = re.fullmatch(_AMOUNT, value) and not os.path.exists(value)
        value = float(value) if is_number else _amount_file(keys, value)
    is_known = isinstance(value, str | os.PathLike | Real) or hasattr(value, "to_crs")
    is_scalar = getattr(value, "ndim", None) == 0
    return _amount_or_raster(keys, value) if is_known or is_scalar else value


def _curve_number(value: Any) -> Any:
    found = _factor("curve_number", value)
    return None if isinstance(found, float) and not 0 < found <= 100 else found


def _rains(given: Any) -> dict[str, Any] | None:
    if isinstance(given, str):
        given = _split_at_commas(given)
    is_list = isinstance(given, Iterable) and getattr(given, "ndim", 1) == 1
    if not is_list:
        given = [given]
    named = given.items() if isinstance(given, Mapping) else ((None, each) for each in given)
    parsed = [(_typed_label(k, each), MILLIMETRES.checked("rain", each)) for k, each in named]
    files = [rain.address for _, rain in parsed if isinstance(rain, AmountFile)]
    rains: dict[str, Any] = {}
    for name, rain in parsed:
        label = FILE_NAME.checked(
            "rain's label", _label(rain, len(rains), files) if name is None else name
        )
        if label.casefold() in map(str.casefold, rains):
            raise UsageError(
                f"Two rains have the label {label}, so they would write the same files; give each "
                "amount once, and each raster a name of its own."
            )
        rains[label] = rain
    return rains or None


def _typed_label(name: Any, rain: Any) -> Any:
    """Return a rain's given name, or else the label of an amount in its own unit, or None."""
    if name is None and isinstance(rain, str) and (typed := _WITH_UNIT.fullmatch(rain)):
        return label_of(abs(float(typed[1])), (typed[2] or "mm").lower())
    return name


def _split_at_commas(text: str) -> list[str]:
    """Split a list of rains. A file's name, a URL's query and a CRS may hold commas."""
    name, keys = split_keys(text)
    if os.path.exists(name) and "," not in _WITH_WKT.sub("", f"|{keys}"):
        return [text]
    if amounts := re.match(rf"(?i)(?:{_AMOUNT}(?:mm)?\s*,)+", text):
        first = [part.strip() for part in amounts[0].split(",")[:-1]]
        return [*first, *_split_at_commas(text[amounts.end() :].strip())]
    commas = _COMMA_AMONG_URLS if REMOTE.search(text) else ","
    return [part.strip() for part in re.split(commas, text)]


def _label(rain: Any, before: int, files: list[Address]) -> str:
    """Return a rain's label. The bands tell apart the rains of one file."""
    if isinstance(rain, float):
        return label_of(rain)
    if isinstance(rain, AmountFile):
        bands = rain.bands if files.count(rain.address) > 1 else []
        words = (re.sub(r"[^\w.-]+", "_", str(band)) for band in bands)
        return "_".join([stem_of(rain.address.absolute().name), *words])
    name = getattr(rain, "name", None) if hasattr(rain, "coords") else None
    # `open_dem` calls every raster so.
    return name if isinstance(name, str) and name != "elevation" else f"rain{before + 1}"


_OR_LAND_COVER = "float, raster or features"
MILLIMETRES = Kind(
    "text",
    "float or raster",
    "an amount in mm, from 0 up, or a raster",
    partial(_amount_or_raster, RASTER_KEYS),
)
RAINS = Kind(
    "text", "float, raster, list or dict", "amounts in mm or rasters, such as 30,80", _rains
)
LOSS = Kind(
    "text",
    _OR_LAND_COVER,
    "an amount in mm, from 0 up, a raster or polygons",
    partial(_amount_or_raster, _keys_of("loss")),
)
RUNOFF = Kind(
    "raster",
    _OR_LAND_COVER,
    "a path that is not empty, or a number from 0 up",
    partial(_factor, "runoff"),
)
CURVE_NUMBER = Kind("text", _OR_LAND_COVER, "above 0 and up to 100, or a file", _curve_number)
