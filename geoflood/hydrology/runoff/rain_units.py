"""The units of a raster of rain or loss."""

import re

from geoflood.errors import GeofloodError, warn
from geoflood.georef.heights import metres_in

_INCH = r"in(ch(es)?)?"
_ON_A_SQUARE_METRE = r"(kg|l)[ .*]?(/ ?m(\^|\*\*)?[2²]|m(\^|\*\*)?-2)"
_TIME = r"(s|secs?|seconds?|mins?|minutes?|h|hrs?|hours?|d|days?|months?|mon|a|y|yrs?|years?)"
_PER_TIME = re.compile(rf"(/|\bper\b) ?\d* ?{_TIME}\b|(?<![a-z]){_TIME}(\^|\*\*)?-1|/m\^?[2²][ *]s")
_OF_WATER = re.compile(r" of water.*| w\.? ?e\.?$")


def millimetres_per_unit(name: str, unit: str | None) -> float:
    """Return the mm in a raster's unit. A rate is an error, and an unknown unit counts as mm."""
    text = re.sub(r"[][()]", "", (unit or "").lower()).replace("⁻¹", "-1").replace("⁻²", "-2")
    text = _OF_WATER.sub("", text).strip()
    if _PER_TIME.search(text):
        raise GeofloodError(
            f"The {name} raster's unit is {unit!r}, which is a rate and not an amount; multiply it "
            "by the rain's duration, and save it with the unit mm."
        )
    if not text or re.fullmatch(_ON_A_SQUARE_METRE, text):
        return 1
    if re.fullmatch(_INCH, text):
        return 25.4
    if metres := metres_in(text):
        return round(metres * 1000, 9)
    warn(f"The {name} raster's unit is {unit!r}, but its values are taken for millimetres.")
    return 1
