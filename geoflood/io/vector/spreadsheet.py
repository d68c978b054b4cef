"""Features from a table with coordinates or WKT, as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.errors import FileError, warn
from geoflood.features.layers import Columns
from geoflood.io.text import encoding_of_text
from geoflood.io.vector.amounts import AmountFields, field_key
from geoflood.io.vector.columns import Pair, other_pairs, usual_pairs, wkt_columns
from geoflood.io.vector.numbers import Cell, decimal_mark, parse_number, split_unit
from geoflood.io.vector.raw import as_text
from geoflood.io.vector.sizes import reserve_for_cells, reserve_for_csv

LONGITUDE_LATITUDE = "OGC:CRS84"

_Line = tuple[int, list[str]]  # a row, with its line in the file
_Lines = list[_Line]

# The last is a column's width and type, as the USGS gives them.
_UNIT = re.compile(r"[(\[].*[)\]]|[kc]?m[2²]?|ft|ha|deg(rees)?|°|-||\d+[sdn]")
_WKT = re.compile(
    r"(?:SRID=(\d+);)?\s*([A-Z]{5,18}[ ZM]*(?:\(.*|EMPTY))", re.IGNORECASE | re.DOTALL
)
_DELIMITERS = ",;\t|"
_LONGEST_CELL = 2**31 - 1
_MOST_LISTED = 12
_MOST_BLANK = 100  # rows before the first shape
_MOST_TITLE_ROWS = 1000
_MOST_COLUMNS = 20_000  # a row with more is a shape, split at its commas
_LONGEST_NAME = 1000


class Sheet(NamedTuple):
    """The features of a table."""

    shapes: Array  # None where a row has none
    fields: Columns
    crs: str | None
    is_wkt: bool


class _Table(NamedTuple):
    """The rows below a header."""

    source: str
    names: list[str]
    rows: _Lines
    units: list[str]  # from a row of units, or empty

    def cells(self, column: int) -> list[Cell]:
        name = self.names[column]
        return [Cell(f"{self.source}, line {line}", name, row[column]) for line, row in self.rows]


def read_csv(path: Path, amount: AmountFields, encoding: str | None, points: bool) -> Sheet:
    """Read a CSV with any usual separator and encoding. `points` says if points are wanted."""
    reserve_for_csv(path)
    content, source = path.read_bytes(), amount.source
    codec = encoding or encoding_of_text(content)
    if codec == "cp1252" and not encoding:
        warn(
            f"{source} is not in UTF-8, so it was read as Windows-1252; if its names come out "
            "wrong, add |encoding= to the file's name."
        )
    text = content.decode(codec, "strict" if encoding else "replace")
    text = text.removeprefix("\ufeff").rstrip("\x1a").replace("\0", "")
    content = text.encode("utf-8", "surrogatepass")
    del text
    csv.field_size_limit(_LONGEST_CELL)  # a shape is one cell
    return _read(_DELIMITERS, partial(_split, source, content), amount, points)


def read_cells(fields: Columns, amount: AmountFields, points: bool) -> Sheet:
    """Read the cells of a workbook, or of a database table with no geometry."""
    reserve_for_cells(max(map(len, fields.values()), default=0), len(fields))
    columns = (np.ma.masked_invalid(c) if c.dtype.kind == "f" else c for c in fields.values())
    texts = ([each or "" for each in as_text(column.tolist())] for column in columns)
    rows = list(enumerate(map(list, [list(fields), *zip(*texts, strict=True)]), 1))
    return _read([""], lambda _: iter(rows), amount, points)


def _split(source: str, content: bytes, delimiter: str) -> Iterator[_Line]:
    """Yield the rows of a text in UTF-8. As a StringIO it would take four times the memory."""
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8", "surrogatepass", newline="")
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, [cell.strip() for cell in row]
    except csv.Error as error:
        raise FileError(f"{source} is not a sound CSV file ({error}).") from error


def _read(
    delimiters: Iterable[str],
    split: Callable[[str], Iterator[_Line]],
    amount: AmountFields,
    points: bool,
) -> Sheet:
    """Read the rows below the first header that names coordinates or shapes."""
    widest: list[str] = []
    # The usual names come first, as a title may look like one of the others.
    for pairs_in in (usual_pairs, other_pairs):
        for delimiter in delimiters:
            rest = split(delimiter)
            rows = list(islice(rest, _MOST_TITLE_ROWS + _MOST_BLANK))
            for at, (_, names) in enumerate(rows[: _MOST_TITLE_ROWS + 1]):
                if len(names) > _MOST_COLUMNS:
                    continue
                pairs = pairs_in([name[:_LONGEST_NAME] for name in names])
                wkt = _wkt_column(rows, at)
                if pairs or wkt is not None:
                    rows += rest
                if wkt is not None and (wkt == 0 or not (pairs and points)):
                    return _of_wkt(_table(amount.source, rows, at), wkt, amount, delimiter)
                if pairs:
                    return _of_points(_table(amount.source, rows, at), pairs, amount, delimiter)
                widest = max(widest, list(filter(None, names)), key=len)
    seen = ", ".join(name[:40] for name in widest[:_MOST_LISTED])
    seen += ", ..." * (len(widest) > _MOST_LISTED)
    raise FileError(
        f"{amount.source} has no columns x and y, lon and lat, or WKT "
        f"({f'it has {seen}' if seen else 'it is empty'}); name them in a header, and separate "
        "the columns by commas, semicolons or tabs."
    )


def _wkt_column(rows: _Lines, header: int) -> int | None:
    """Return the column of shapes, if a row is a header that has one."""
    names = rows[header][1]
    for column in wkt_columns(names):
        below = (
            row
            for _, row in rows[header + 1 : header + _MOST_BLANK]
            if any(row[column : column + 1])
        )
        first = next(below, None)
        if first is None and names[column].upper() == "WKT":
            return column
        # Under a wrong separator, the header is one cell that holds the right one.
        if first and _WKT.match(first[column]) and not re.search(r"[,;\t|]", names[column]):
            return column
    return None


def _table(source: str, rows: _Lines, header: int) -> _Table:
    names = rows[header][1]
    rows = [(line, row) for line, row in rows[header + 1 :] if any(row) and row != names]
    for line, row in rows:
        if any(row[len(names) :]):
            raise FileError(
                f"{source}, line {line}, has more cells than the header; if its cells hold commas, "
                "such as decimal commas, separate the columns by semicolons."
            )
        row += [""] * (len(names) - len(row))
    if rows and all(map(_UNIT.fullmatch, rows[0][1])):
        units = ["" if unit[:1].isdigit() else unit.strip("()[]-") for unit in rows[0][1]]
        return _Table(source, names, rows[1:], units)
    return _Table(source, names, rows, [""] * len(names))


def _of_points(table: _Table, pairs: list[Pair], amount: AmountFields, delimiter: str) -> Sheet:
    (x, y, in_degrees), *others = pairs
    if others:
        warn(
            f"{table.source} has several pairs of coordinates; {table.names[x]} and "
            f"{table.names[y]} were taken."
        )
    coordinates = [
        cell for pair in zip(table.cells(x), table.cells(y), strict=True) for cell in pair
    ]
    mark = _mark(table, coordinates, amount, delimiter)
    places = np.reshape([parse_number(cell, mark) for cell in coordinates], (-1, 2))
    shapes = shapely.points(places)
    shapes[np.isnan(places).any(axis=1)] = None
    crs = LONGITUDE_LATITUDE if in_degrees else None
    return Sheet(shapes, _fields(table, (x, y), amount, mark), crs, is_wkt=False)


def _of_wkt(table: _Table, column: int, amount: AmountFields, delimiter: str) -> Sheet:
    cells = table.cells(column)
    found = [_WKT.fullmatch(cell.text) for cell in cells]
    with np.errstate(invalid="ignore"):
        texts = np.array([each and each[2] for each in found], object)
        shapes = shapely.force_2d(shapely.from_wkt(texts, on_invalid="fix"))
    for cell, shape in zip(cells, shapes, strict=True):
        if shape is None and cell.text:
            raise FileError(f"{cell.place}: {cell.field} is not WKT: {cell.text[:40]!r}.")
    codes = sorted({f"EPSG:{each[1]}" for each in found if each and int(each[1] or 0)})
    if len(codes) > 1:
        raise FileError(f"{table.source} mixes {' and '.join(codes)}; save it in one CRS.")
    fields = _fields(table, (column,), amount, _mark(table, [], amount, delimiter))
    return Sheet(shapes, fields, codes[0] if codes else None, is_wkt=True)


def _mark(table: _Table, coordinates: list[Cell], amount: AmountFields, delimiter: str) -> str:
    """Return the table's decimal mark."""
    amounts = chain(*(table.cells(table.names.index(name)) for name in amount.find(table.names)))
    bare = (cell._replace(text=split_unit(cell.text)[0]) for cell in amounts)
    return decimal_mark(chain(coordinates, bare), expects_commas=delimiter == ";")


def _fields(table: _Table, taken: Sequence[int], amount: AmountFields, mark: str) -> Columns:
    fields: Columns = {}
    measured = amount.find(table.names)
    for at, name in enumerate(table.names):
        texts = [row[at] for _, row in table.rows]
        if at in taken or not (name or any(texts)):
            continue
        if name in measured and name in fields:
            raise FileError(f"{table.source} has two columns called {name}; keep one.")
        if name in measured:
            is_named = field_key(table.units[at]) == field_key(measured[name].unit_of(name))
            fields[name] = _measured(table.cells(at), "" if is_named else table.units[at], mark)
        else:
            name = f"{name or 'field'}_{at + 1}" if not name or name in fields else name
            fields[name] = _typed(texts, mark)
    return fields


def _measured(cells: list[Cell], usual_unit: str, mark: str) -> Array:
    """Return the numbers of the option's field. With units they stay text, as in 12.5 ft."""
    split = [split_unit(cell.text) for cell in cells]
    values = np.array(
        [parse_number(c._replace(text=t), mark) for c, (t, _) in zip(cells, split, strict=True)]
    )
    units = [unit or usual_unit for _, unit in split]
    if not any(units):
        return values
    pairs = zip(values.tolist(), units, strict=True)
    return as_text(None if np.isnan(v) else f"{v:.15g} {unit}".strip() for v, unit in pairs)


def _typed(texts: list[str], mark: str) -> Array:
    """Return numbers if no text is lost that way, else text: a gauge's code may be 007 or 1.10."""
    if any(texts) and all(re.fullmatch(r"|0|-?[1-9][0-9]{0,17}", text) for text in texts):
        integers = np.array([text or 0 for text in texts], np.int64)
        return integers if all(texts) else np.ma.array(integers, mask=[not t for t in texts])
    decimal = rf"(-?(0|[1-9][0-9]*)([{mark}][0-9]*[1-9]|[{mark}]0)?)?"
    if any(texts) and all(len(text) < 16 and re.fullmatch(decimal, text) for text in texts):
        return np.array([text.replace(",", ".") or "nan" for text in texts], np.float64)
    return np.array([text or None for text in texts], object)
