"""Parse rain, loss and runoff into amounts and rasters. Each rain gets a label."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

from geoflood.errors import UsageError
from geoflood.spec.addresses import REMOTE, Address, address_of
from geoflood.spec.file_keys import NODATA, Keys, keys_text, parse_keys, split_keys
from geoflood.spec.filenames import stem_of
from geoflood.spec.values import BAND, CRS, FILE_NAME, NUMBER, Kind

_AMOUNT = rf"\s*({NUMBER}|[+-]?inf|nan)\s*"
_LIKE_A_FILE = re.compile(r"\.[A-Za-z]\w*$|^\D.*[/\\]")
# A query may hold commas.
_COMMA_AMONG_URLS = r"(?i),(?=\s*(?:[\d.]+(?:mm)?\s*(?:,|$)|\w+://|/|[^,&=]*\.[a-z]\w*(?:[,|]|$)))"
_WITH_WKT = re.compile(r"\|crs=\w+\[.*\](\|[^,]*)?", re.IGNORECASE | re.DOTALL)
_BAND = BAND._replace(
    must_be="a number from 1 up, a name or sum",
    parse=lambda text: "sum" if text.strip().lower() == "sum" else BAND.parse(text.strip()),
)
_KEYS = {"band": _BAND, "nodata": NODATA, "crs": CRS}


@dataclass(frozen=True)
class RasterFile:
    """A raster of rain, loss or runoff, and the keys after its name."""

    address: Address
    keys: Keys = ()

    def __str__(self) -> str:
        return f"{self.address.absolute()}{keys_text(self.keys)}"

    @property
    def bands(self) -> list[int | str]:
        """The values of `band`: a band's number or name, "sum", both or none."""
        return [value for key, value in self.keys if key == "band"]


def label_of(millimetres: float) -> str:
    """Return the label of an amount, such as 30mm."""
    return f"{Decimal(str(millimetres)).normalize():f}mm"


def _amount_or_raster(value: Any) -> Any:
    """Return a float from 0 up, a RasterFile or an array, or None for any other value."""
    if isinstance(value, str):
        name = split_keys(value)[0]
        if number := re.fullmatch(rf"{_AMOUNT}(?:mm)?\s*", value, re.IGNORECASE):
            value = float(number[1])
        elif not (os.path.exists(name) or _LIKE_A_FILE.search(name) or REMOTE.match(name)):
            return None
    if isinstance(value, str | os.PathLike):
        return _raster_file(value)
    if isinstance(value, RasterFile) or getattr(value, "ndim", 0) >= 2:
        return value
    if hasattr(value, "item") and not value.ndim and isinstance(value.item(), Real):
        value = float(str(value.__array__()))  # a float32 keeps its few digits
    is_amount = isinstance(value, Real) and not isinstance(value, bool)
    return abs(float(value)) if is_amount and 0 <= value <= sys.float_info.max else None


def _raster_file(given: "str | os.PathLike[str]") -> RasterFile:
    name, keys = parse_keys(os.fspath(given), _KEYS)
    return RasterFile(address_of(name), keys)


def _runoff(value: Any) -> Any:
    if isinstance(value, str) and value:
        is_number = re.fullmatch(_AMOUNT, value) and not os.path.exists(value)
        value = float(value) if is_number else _raster_file(value)
    return _amount_or_raster(value) if isinstance(value, str | os.PathLike | Real) else value


def _rains(given: Any) -> dict[str, Any] | None:
    if isinstance(given, str):
        given = _split_at_commas(given)
    is_list = isinstance(given, Iterable) and getattr(given, "ndim", 1) == 1
    if not is_list:
        given = [given]
    named = given.items() if isinstance(given, Mapping) else ((None, each) for each in given)
    parsed = [(name, MILLIMETRES.checked("rain", each)) for name, each in named]
    files = [rain.address for _, rain in parsed if isinstance(rain, RasterFile)]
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
    if isinstance(rain, RasterFile):
        bands = rain.bands if files.count(rain.address) > 1 else []
        words = (re.sub(r"[^\w.-]+", "_", str(band)) for band in bands)
        return "_".join([stem_of(rain.address.absolute().name), *words])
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
