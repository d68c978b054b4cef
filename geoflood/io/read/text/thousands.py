"""Tell the marks between thousands from the decimal mark, in text with many numbers."""

import re
from collections.abc import Iterable

from geoflood.errors import warn
from geoflood.io.vector.numbers import Cell, own_mark

GROUPED = r"[+-]?[1-9]\d{0,2}(?:[.,'\u2019]\d{3})+(?:[.,]\d*)?"
"""The pattern of a number that may have marks between thousands."""

_BETWEEN_THOUSANDS = r"{0}(?<=\d.)(?<!\d{{4}}.)(?<!\b0.)(?=\d{{3}}(?!\d))"
# By the decimal mark.
_OTHER_MARK = {
    ".": re.compile(_BETWEEN_THOUSANDS.format(",")),
    ",": re.compile(_BETWEEN_THOUSANDS.format(r"\.")),
}
_SPACE = re.compile(_BETWEEN_THOUSANDS.format(r"[ \u00a0\u202f]"))
_APOSTROPHE = re.compile(_BETWEEN_THOUSANDS.format(r"['\u2019]"))


def decimal_marks(numbers: Iterable[str]) -> set[str]:
    """Return the decimal marks of those numbers that can be read in only one way."""
    return {mark for number in numbers if (mark := own_mark(Cell("", "", number)))}


def warn_of_doubt(number: str, read_as: str) -> None:
    """Warn that a number may have a mark between thousands, or may not."""
    warn(
        f"The {number} was read as {read_as.replace(',', '.')}; if that is wrong, save the numbers "
        "with decimal points, and no marks between thousands."
    )


def without_marks(text: str, decimal_mark: str) -> str:
    """Remove the points or commas between thousands. With no known decimal mark, all stay."""
    return _OTHER_MARK[decimal_mark].sub("", text) if decimal_mark else text


def without_gaps(number: str, spaces: bool) -> str:
    """Remove the apostrophes between thousands, and also the spaces if asked."""
    return _APOSTROPHE.sub("", _SPACE.sub("", number) if spaces else number)
