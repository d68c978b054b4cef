"""The kinds of value that options take, and their parsers."""

import math
import os
import re
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

from geoflood.errors import UsageError

LARGEST_CHUNK_SIDE = 16384
"""Kernels number a chunk's cells, and up to eight links a cell, in 32 bits."""

NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
"""The pattern of a decimal number."""
NUMBER_WITH_ANY_MARK = NUMBER.replace(r"\.", "[.,]")

_SIZE = re.compile(rf"({NUMBER})\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)


class Kind(NamedTuple):
    """A kind of value: how to ask for it, and how to parse it."""

    form: str  # what the command and the dialog ask for
    python_type: str  # for docstrings
    must_be: str
    parse: Callable[[Any], Any]  # gives the value to work with, or None to refuse it
    choices: tuple[Any, ...] = ()

    def checked(self, noun: str, value: Any) -> Any:
        """Return the parsed value, or raise UsageError."""
        if (parsed := self.parse(value)) is None:
            raise UsageError(f"The {noun} must be {self.must_be}, not {value!r}.")
        return parsed


def one_of(*choices: Any) -> Kind:
    """Return the kind that allows only these values."""
    listed = f"{', '.join(map(str, choices[:-1]))} or {choices[-1]}"
    python_type = f"{{{', '.join(map(repr, choices))}}}"
    return Kind("choice", python_type, listed, partial(_chosen, choices), choices)


def _chosen(choices: tuple[Any, ...], value: Any) -> Any:
    return next((choice for choice in choices if choice == value), None)


def _number(must_be: str, allows: Callable[[Any], bool], form: str = "number") -> Kind:
    kind, name = (Integral, "int") if form == "count" else (Real, "float")
    return Kind(form, name, must_be, lambda v: v if isinstance(v, kind) and allows(v) else None)


def _path(value: Any) -> Path | None:
    return Path(value) if isinstance(value, str | os.PathLike) and value != "" else None


def _bytes(size: Any) -> int | None:
    """Parse a size. 2GB counts in powers of 1000, and 2GiB in powers of 1024."""
    if not (match := _SIZE.fullmatch(str(size).strip())):
        return None
    power = "kmgt".index(match[2].lower()) + 1 if match[2] else 0
    count = float(match[1]) * (1024 if match[3] else 1000) ** power
    return int(count) if 1 <= count < math.inf else None


def _file_name(name: Any) -> str | None:
    return name if isinstance(name, str) and re.fullmatch(r"(?!\.+$)[^/\\\0]+", name) else None


def _band(given: Any) -> int | str | None:
    if isinstance(given, str) and not re.fullmatch(r"[-+.\d\s]*", given):
        return given
    number: int | None = COUNT.parse(int(given) if str(given).strip().isdigit() else given)
    return number


def _crs(given: Any) -> str | None:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    text = given.to_wkt() if hasattr(given, "to_wkt") else str(given).strip()
    text = f"EPSG:{text}" if text.isdigit() else text
    try:
        crs = CRS(text)
    except CRSError:
        return None
    is_horizontal = crs.is_projected or crs.is_geographic or crs.is_engineering
    return text if is_horizontal else None


CRS = Kind("text", "str, int or CRS", "that of a map, such as EPSG:25832", _crs)
SWITCH = Kind("switch", "bool", "true or false", bool)
TEXT = Kind("text", "str", "text", str)
FOLDER = Kind("text", "path", "a path that is not empty", _path)
FILE_NAME = Kind("text", "str", "a plain file name", _file_name)
SIZE = Kind("text", "str or int", "a size such as 2GB or 2GiB", _bytes)
ANY_NUMBER = _number("a number", lambda _: True)
FINITE = _number("a finite number", math.isfinite)
AMOUNT = _number("0 or more", lambda value: 0 <= value < math.inf)
POSITIVE = _number("a number above 0", lambda value: 0 < value < math.inf)
FACTOR = _number("a finite number other than 0", lambda value: 0 < abs(value) < math.inf)
POWER = _number("a number above 0, or inf", lambda value: value > 0, "number or inf")
COUNT = _number("a whole number from 1 up", lambda value: value >= 1, "count")
COUNT_FROM_0 = _number("a whole number from 0 up", lambda value: value >= 0, "count")
BAND = Kind("count or name", "int or str", "a whole number from 1 up, or a name", _band)
SIDE = _number(
    f"from 1 to at most {LARGEST_CHUNK_SIDE}", lambda side: 1 <= side <= LARGEST_CHUNK_SIDE, "count"
)
