"""Figures and names as a report's reader wants them: rounded, and of bounded length."""

import re

from geoflood.spec.legends import number
from geoflood.spec.summary_text import length_text

_AMOUNT = re.compile(r"([\d.]+)(mm|cm|in)")


def rounded(value: float) -> float:
    """Round to three significant digits, which is all that a screening can claim."""
    return float(f"{value:.3g}")


def quantity(value: float, unit: str) -> str:
    """Format a rounded number with its unit."""
    return f"{number(rounded(value))} {unit}"


def area_unit(square_metres: float) -> tuple[str, float]:
    """Return the unit that suits areas of about this size, and its m²."""
    return (
        ("m²", 1) if square_metres < 1e4 else ("ha", 1e4) if square_metres < 1e6 else ("km²", 1e6)
    )


def area(square_metres: float, beside: float = 0) -> str:
    """Format a rounded area. Beside a larger one it takes that one's unit, unless it is tiny."""
    unit, size = area_unit(rounded(max(square_metres, beside)))
    if 0 < square_metres < size / 100:
        return area(square_metres)
    value = square_metres / size
    return quantity(float(f"{value:.2g}") if value < 1 else value, unit)


def length(metres: float) -> str:
    """Format a rounded length."""
    return length_text(rounded(metres))


def volume(cubic_metres: float) -> str:
    """Format a rounded volume. Less than a litre is none."""
    value = rounded(round(cubic_metres, 3))
    for least, size, unit in (1e11, 1e9, "km³"), (1e6, 1e6, "million m³"):
        if abs(value) >= least:
            return quantity(value / size, unit)
    return quantity(value, "m³")


def height(value: float, unit: str) -> str:
    """Format a depth or a level, to two decimals at most."""
    return f"{f'{value:z,.2f}'.rstrip('0').rstrip('.')} {unit}"


def share(part: float, whole: float) -> str:
    """Format a percentage. Only none is 0%, and only all is 100%."""
    percent = round(100 * part / whole, 6) if whole else 0
    return (
        "under 1%" if 0 < percent < 1 else "over 99%" if 99 < percent < 100 else f"{percent:.0f}%"
    )


def counted(count: float, one: str, many: str = "") -> str:
    """Format a count with its noun."""
    return f"{count:,.0f} {one if count == 1 else many or f'{one}s'}"


def clipped(text: str, most: int = 60) -> str:
    """Cut a text of the user's to so many characters."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def rain_name(label: str) -> str:
    """Return a rain's short name: "30 mm" for 30mm, or the name of its raster."""
    return clipped(" ".join(found.groups()) if (found := _AMOUNT.fullmatch(label)) else label)


def rain_phrase(label: str) -> str:
    """Return a rain as the subject of a sentence."""
    name = rain_name(label)
    return f"{name} of rain" if _AMOUNT.fullmatch(label) else f"The rain “{name}”"
