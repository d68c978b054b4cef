"""Points from a table with coordinate columns, as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geoflood.array_types import Array
from geoflood.errors import FileError, warn
from geoflood.features.layers import Columns
from geoflood.georef.axes import EASTING, LATITUDE, LONGITUDE, NORTHING
from geoflood.io.text import encoding_of_text

_Lines = list[tuple[int, list[str]]]  # each with its line in the file

_PROJECTED = "(point|utm)?({})(coord|coordinate)?"
# Patterns for the names of a pair of columns, and whether they are in degrees.
_PAIRS = (
    (LONGITUDE, LATITUDE, True),
    (_PROJECTED.format(EASTING), _PROJECTED.format(NORTHING), False),
)
_MEASURED = ("areakm2", "height")
_UNIT = re.compile(r"[(\[].*[)\]]|k?m[2²]?|ft|deg(rees)?|°|-|")
_BLANKS = ("", "na", "n/a", "nan", "null", "none", "-", "#n/a")
_NUMBER = {
    ".": re.compile(r"[+-]?([1-9]\d{0,2}(,\d{3})+|\d+|(?=\.\d))(\.\d*)?(e[+-]?\d+)?"),
    ",": re.compile(r"[+-]?([1-9]\d{0,2}(\.\d{3})+|\d+|(?=,\d))(,\d*)?(e[+-]?\d+)?"),
}


class Sheet(NamedTuple):
    """The points and fields of a table."""

    x: Array  # NaN where a row has none
    y: Array
    in_degrees: bool
    fields: Columns


def field_key(name: str) -> str:
    """Return a field's name for comparing: the same for area_km2 and Area (km²)."""
    return re.sub("[^a-z0-9]", "", name.lower().replace("²", "2"))


def read_csv(path: Path) -> Sheet:
    """Read points from a CSV with any usual separator and encoding."""
    content = path.read_bytes()
    if (encoding := encoding_of_text(content)) == "cp1252":
        warn(f"{path} is not in UTF-8, so it was read as Windows-1252; check its names.")
    text = content.decode(encoding, "replace").rstrip("\x1a").replace("\0", "")
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise FileError(f"{path} is not a sound CSV file ({error}).") from error
        if sheet := read_rows(path, rows, delimiter):
            return sheet
    raise FileError(
        f"{path} has no columns x and y, or lon and lat; name them in a header, and separate the "
        "columns by commas, semicolons or tabs."
    )


def read_rows(path: Path, rows: _Lines, delimiter: str = "") -> Sheet | None:
    """Parse rows below a header that names the coordinates, or return None if none does."""
    header = next(((at, row) for at, (_, row) in enumerate(rows) if _pairs(row)), None)
    if header is None:
        return None
    at, names = header
    rows = [(line, row) for line, row in rows[at + 1 :] if any(row) and row != names]
    if rows and all(map(_UNIT.fullmatch, rows[0][1])):
        del rows[0]
    for line, row in rows:
        if any(row[len(names) :]):
            raise FileError(
                f"{path}, line {line}, has more cells than the header; if its numbers have decimal "
                "commas, separate the columns by semicolons."
            )
        row += [""] * (len(names) - len(row))

    (x, y, in_degrees), *others = _pairs(names)
    if others:
        warn(f"{path} has several pairs of coordinates; {names[x]} and {names[y]} were taken.")
    measured = [x, y, *(n for n, name in enumerate(names) if field_key(name) in _MEASURED)]
    cells = [(line, names[n], _tidied(row[n])) for line, row in rows for n in measured]
    mark = _decimal_mark(path, cells, delimiter)
    values = np.reshape([_number(path, mark, *cell) for cell in cells], (len(rows), len(measured)))
    numbers = dict(zip(measured, values.T, strict=True))

    fields: Columns = {}
    for n, name in enumerate(names):
        texts = [row[n] for _, row in rows]
        if n not in (x, y) and (name or any(texts)):
            if name in fields and n in numbers:
                raise FileError(f"{path} has two columns called {name}; keep one.")
            name = f"{name or 'field'}_{n + 1}" if not name or name in fields else name
            fields[name] = numbers[n] if n in numbers else _typed(texts, mark)
    return Sheet(numbers[x], numbers[y], in_degrees, fields)


def _pairs(names: Sequence[str]) -> list[tuple[int, int, bool]]:
    """Return the pairs of columns that may be x and y, and whether they are in degrees."""
    plain = [re.sub(r"[(\[].*|[ _](m|ft|dd|deg)$|[^a-z]", "", name.lower()) for name in names]
    return [
        (x, y, in_degrees)
        for across, up, in_degrees in _PAIRS
        for x, name in enumerate(plain)
        if re.fullmatch(across, name)
        for y, other in enumerate(plain)
        if re.fullmatch(up, other)
    ]


def _tidied(text: str) -> str:
    """Remove a degree sign, and spaces or apostrophes between thousands."""
    text = text.lower().replace("−", "-").removesuffix("°").removeprefix("'")
    return re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))", "", text)


def _decimal_mark(path: Path, cells: list[tuple[int, str, str]], delimiter: str) -> str:
    """Return the decimal mark of the first unambiguous number. 1.234 and 1,234 are ambiguous."""
    doubtful = None
    for line, _, text in cells:
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
        if len(marks) == 1:
            return marks[0]
        doubtful = doubtful or (marks and "," in text and (line, text))
    if doubtful and delimiter != ";":
        raise FileError(
            f"{path}, line {doubtful[0]}: the comma in {doubtful[1]} may mark decimals or "
            "thousands; save the numbers with decimal points, and no marks between thousands."
        )
    return "," if doubtful else "."


def _number(path: Path, mark: str, line: int, column: str, text: str) -> float:
    if text in _BLANKS:
        return np.nan
    if not _NUMBER[mark].fullmatch(text):
        raise FileError(
            f"{path}, line {line}: {column} is {text!r}, which is not a number like 12{mark}5."
        )
    return float(text.replace("," if mark == "." else ".", "").replace(",", "."))


def _typed(texts: list[str], mark: str) -> Array:
    """Return numbers if no text is lost that way, else text: a gauge's code may be 007 or 1.10."""
    if texts and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
        return np.array(texts, np.int64)
    decimal = rf"(-?(0|[1-9][0-9]*)([{mark}][0-9]*[1-9]|[{mark}]0)?)?"
    if any(texts) and all(len(text) < 16 and re.fullmatch(decimal, text) for text in texts):
        return np.array([text.replace(",", ".") or "nan" for text in texts], np.float64)
    return np.array([text or None for text in texts], object)
