"""Find the columns of a table that hold its coordinates or its shapes, by their names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from geoflood.georef.axes import EASTING, LATITUDE, LONGITUDE, NORTHING

_PROJECTED = "(point|utm)?({})(coord|coordinate)?"
# Patterns for the names of a pair of columns, and whether they are in degrees.
_USUAL = (
    (LONGITUDE, LATITUDE, True),
    (_PROJECTED.format(EASTING), _PROJECTED.format(NORTHING), False),
)
# The same for one word of two names that are otherwise equal, such as dec_long_va and dec_lat_va.
_AS_A_WORD = (
    (f"(dec|gps)?({LONGITUDE})(dd|deg|wgs)?", f"(dec|gps)?({LATITUDE})(dd|deg|wgs)?", True),
    (
        f"(utm|coord|koord)?({EASTING}|e|eastings|rechtswert|ostwert)(utm|[ck]oord?[a-z]*)?",
        f"(utm|coord|koord)?({NORTHING}|n|northings|hochwert|nordwert)(utm|[ck]oord?[a-z]*)?",
        False,
    ),
)
_WKT_NAME = re.compile("wkt|geom|shape", re.IGNORECASE)


class Pair(NamedTuple):
    """The positions of the columns x and y."""

    x: int
    y: int
    in_degrees: bool


def usual_pairs(names: Sequence[str]) -> list[Pair]:
    """Return the pairs of columns that are called x and y, lon and lat, or nearly so."""
    plain = [re.sub(r"[(\[].*|[ _](m|ft|dd|deg)$|[^a-z]", "", name.lower()) for name in names]
    return [
        Pair(x, y, in_degrees)
        for across, up, in_degrees in _USUAL
        for x, name in enumerate(plain)
        if re.fullmatch(across, name)
        for y, other in enumerate(plain)
        if re.fullmatch(up, other)
    ]


def other_pairs(names: Sequence[str]) -> list[Pair]:
    """Return the pairs of columns whose names differ only in a word for x and y."""
    pairs = []
    for across, up, in_degrees in _AS_A_WORD:
        ups = {_without(up, name): y for y, name in enumerate(names)}
        rests = (_without(across, name) for name in names)
        pairs += [Pair(x, ups[r], in_degrees) for x, r in enumerate(rests) if r and r in ups]
    return pairs


def wkt_columns(names: Sequence[str]) -> list[int]:
    """Return the columns whose names say that they may hold shapes as text."""
    return [at for at, name in enumerate(names) if _WKT_NAME.search(name)]


def is_header(names: Sequence[str]) -> bool:
    """Return whether a row names coordinates or shapes."""
    return bool(usual_pairs(names) or other_pairs(names) or wkt_columns(names))


def _without(pattern: str, name: str) -> tuple[str, ...]:
    """Return a name's words with a gap for the one that matches, or nothing if none does."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]
    with_gap = tuple("" if re.fullmatch(pattern, word) else word for word in words)
    return with_gap if "" in with_gap else ()
