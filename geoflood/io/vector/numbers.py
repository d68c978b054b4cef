"""Parse numbers as people type them: with either decimal mark, thousands and a unit."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from geoflood.errors import FileError

_BLANKS = ("", "na", "n/a", "nan", "null", "<null>", "none", "-", "#n/a", "unknown")
_NUMBER = {
    ".": re.compile(r"[+-]?([1-9]\d{0,2}(,\d{3})+|\d+|(?=\.\d))(\.\d*)?(e[+-]?\d+)?"),
    ",": re.compile(r"[+-]?([1-9]\d{0,2}(\.\d{3})+|\d+|(?=,\d))(,\d*)?(e[+-]?\d+)?"),
}
_UNIT_AT_THE_END = re.compile(r"(?<=[\d.])\s*([a-z][a-z. -]*\^?[2²]?|'|%)$")


class Cell(NamedTuple):
    """The text of a number, and where it stands."""

    place: str  # for messages, such as "gauges.csv, line 3"
    field: str
    text: str


def split_unit(text: str) -> tuple[str, str]:
    """Return the number and the unit of a text such as 12.5 m."""
    text = text.strip().lower()
    unit = None if _NUMBER["."].fullmatch(text) else _UNIT_AT_THE_END.search(text)
    return (text[: unit.start()], unit[1]) if unit else (text, "")


def own_mark(cell: Cell) -> str | None:
    """Return the decimal mark of a number that can be read in only one way."""
    text = _tidied(cell.text)
    marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
    return marks[0] if len(marks) == 1 else None


def decimal_mark(cells: Iterable[Cell], expects_commas: bool = False) -> str:
    """Return the decimal mark of the first unambiguous number. 1.234 and 1,234 are ambiguous."""
    doubtful = None
    for cell in cells:
        if mark := own_mark(cell):
            return mark
        if not doubtful and "," in cell.text and _NUMBER[","].fullmatch(_tidied(cell.text)):
            doubtful = cell
    if doubtful and not expects_commas:
        raise FileError(
            f"{doubtful.place}: the comma in {doubtful.text} may mark decimals or "
            "thousands; save the numbers with decimal points, and no marks between thousands."
        )
    return "," if doubtful else "."


def parse_number(cell: Cell, mark: str) -> float:
    """Return a cell's number, or NaN for a blank. Other text is an error."""
    text = _tidied(cell.text)
    if text in _BLANKS:
        return np.nan
    if not _NUMBER[mark].fullmatch(text):
        raise FileError(
            f"{cell.place}: {cell.field} is {cell.text!r}, which is not a number like 12{mark}5."
        )
    return float(text.replace("," if mark == "." else ".", "").replace(",", "."))


def _tidied(text: str) -> str:
    """Remove a degree sign, and spaces or apostrophes between thousands."""
    text = text.strip().lower().replace("−", "-").removesuffix("°").removeprefix("'")
    return re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))", "", text)
