"""Read XYZ text files: points on a regular grid, in any order and with gaps."""

import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.errors import CRSError

from geoflood.array_types import Array
from geoflood.errors import GeofloodError, warn
from geoflood.georef.axes import EASTING, LATITUDE, LONGITUDE, NORTHING, Axis
from geoflood.io.libgdal import open_file
from geoflood.io.read.text import thousands
from geoflood.io.text import encoding_of_text
from geoflood.spec.values import NUMBER_WITH_ANY_MARK

SUFFIXES = (".xyz", ".txt", ".csv", ".tsv", ".dat", ".asc", ".pts")

_READ_CHARACTERS, _MOST_HEADER_LINES, _SAMPLE_LINES = 2**20, 50, 1000
_LEAST_FILLED_SHARE = 0.02
_NUMBER = f"{NUMBER_WITH_ANY_MARK}|{thousands.GROUPED}"
_VOID = r"[+-]?(nan|inf)|n/?a|#n/a|null|none|\*|-|"
_NAMES = (
    f"(point|utm)?({LONGITUDE}|{EASTING}|e)(coord.*)?",
    f"(point|utm)?({LATITUDE}|{NORTHING}|n)(coord.*)?",
    r"(point)?z|h|alt.*|height.*|elev.*|depth.*",
)
_REMARK = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's error
_CUT_HEIGHT = re.compile(r"[^,]*,[^,]*, *(-?[1-9],\d{3}(?:\.\d*)?)")
_RASTER_HEADER = re.compile(r"(?i)\s*(ncols|nrows|north:|dsaa)")


class _TextFormat(NamedTuple):
    skipped: int  # the lines before the first point
    delimiter: str | None  # None for any white space
    columns: tuple[int, ...]  # of x, y and z
    names: tuple[str, ...]
    width: int  # the fewest fields in the header and the first lines
    decimal_mark: str = ""  # if the numbers show it; otherwise a point and a comma are both one


@contextmanager
def _opened(name: str) -> Iterator[io.TextIOWrapper]:
    with rasterio.Env(), open_file(name) as file:
        start = file.peek().rstrip(bytes(range(128, 256)))  # without a character that is cut in two
        yield io.TextIOWrapper(file, encoding_of_text(start), "replace")


def _fields(line: str, delimiter: str | None) -> list[str]:
    line = line.strip("\x1a\0\n").replace("−", "-")
    fields = next(csv.reader([line], delimiter=delimiter), []) if delimiter else line.split()
    # A decimal comma and a space, as in 5,5 500,5, would look like a field with thousands.
    return [
        thousands.without_gaps(f.strip().strip("\"'").strip(), delimiter != ",") for f in fields
    ]


def _detect_format(name: str) -> _TextFormat | None:
    with _opened(name) as file:
        lines = [file.readline(1000) for _ in range(_MOST_HEADER_LINES)]
    if any(map(_RASTER_HEADER.match, lines)):
        return None
    for number, line in enumerate(lines):
        for delimiter in (";", "\t", "|", ",", None):
            fields = _fields(line, delimiter)
            names, columns = _header(lines[:number], delimiter)
            patterns = zip(columns, (_NUMBER, _NUMBER, f"{_NUMBER}|{_VOID}"), strict=True)
            if len(fields) > max(columns) and all(
                re.fullmatch(f"(?i){p}", fields[at]) for at, p in patterns
            ):
                # A damaged point is no title.
                while number and _count_numbers(lines[number - 1], delimiter, columns) >= 2:
                    number -= 1
                widths = (len(_fields(each, delimiter)) for each in lines[max(number - 1, 0) :])
                width = min(each for each in widths if each > max(columns))
                return _TextFormat(number, delimiter, columns, names, width)
    return None


def _count_numbers(line: str, delimiter: str | None, columns: tuple[int, ...]) -> int:
    fields = [] if _REMARK.match(line) else _fields(line, delimiter)
    words = (fields[at] for at in columns if at < len(fields))
    return sum(bool(re.fullmatch(_NUMBER, word)) for word in words)


def _header(lines: list[str], delimiter: str | None) -> tuple[tuple[str, ...], tuple[int, ...]]:
    for line in reversed(lines):
        line = re.sub(r" ?[(\[][^)\]]*[)\]]|^[#/ ]+", "", line.lower())
        names = [re.sub(r"[ _](m|ft|deg)$|[^a-z]", "", name) for name in _fields(line, delimiter)]
        x, y, z = (
            next((n for n, name in enumerate(names) if re.fullmatch(p, name)), -1) for p in _NAMES
        )
        if x >= 0 and y >= 0:
            z = z if z >= 0 else max(x, y) + 1
            return (names[x], names[y], names[z] if z < len(names) else "z"), (x, y, z)
    return ("x", "y", "z"), (0, 1, 2)


def has_points(name: str) -> bool:
    """Return whether a text file starts with lines of x, y and z."""
    return _detect_format(name) is not None


def _decimal_mark(name: str, form: _TextFormat) -> str:
    """Return the mark that the first numbers with marks agree on, or "". Warns of a doubt."""
    sign = re.compile('"' if form.delimiter == "," else "[.,]")
    with _opened(name) as file:
        lines = islice(filter(sign.search, islice(file, form.skipped, None)), _SAMPLE_LINES)
        rows = [_words(line, form) for line in lines if not _REMARK.match(line)]
    places, heights = [word for row in rows for word in row[:2]], [row[2] for row in rows]
    marks = thousands.decimal_marks(places + heights)
    mark = marks.pop() if len(marks) == 1 else ""
    if thousands.decimal_marks(heights) or any(
        thousands.without_marks(p, mark) != p for p in places
    ):
        return mark
    for height in heights:
        plain = thousands.without_marks(height, mark)
        if plain != height or (not mark and re.fullmatch(r"-?[1-9],\d{3}", height)):
            thousands.warn_of_doubt(f"height {height}", plain)
            break
    return mark


def _warn_of_cut_heights(name: str, form: _TextFormat) -> None:
    """Warn if the third and the fourth field of all first lines may be one height, as 1,234.5."""
    with _opened(name) as file:
        lines = filter(str.strip, islice(file, form.skipped, form.skipped + _SAMPLE_LINES))
        heights = [_CUT_HEIGHT.fullmatch(line.strip()) for line in lines]
    if form.width > 3 and heights[0] and all(heights):
        thousands.warn_of_doubt(f"height {heights[0][1]}", heights[0][1].partition(",")[0])


def _points(name: str, form: _TextFormat) -> Iterator[Array]:
    """Yield (3, points) arrays, a piece of the file at a time."""
    with _opened(name) as file:
        for _ in range(form.skipped):
            file.readline()
        done = form.skipped
        while lines := file.readlines(_READ_CHARACTERS):
            text = "".join(lines)
            if form.delimiter != ",":
                text = thousands.without_marks(text, form.decimal_mark).replace(",", ".")
            elif text.count(",") > (form.width - 1) * len(lines):
                _require_whole_heights(lines, form, done)
            try:
                has_quoted_commas = form.delimiter == form.decimal_mark
                if not text.strip() or "#" in text or has_quoted_commas:
                    raise ValueError
                points = np.loadtxt(
                    io.StringIO(text),
                    delimiter=form.delimiter,
                    usecols=form.columns,
                    ndmin=2,
                    quotechar='"',
                )
                if not np.isfinite(points[:, :2]).all():
                    raise ValueError
            except ValueError:
                rows = (_point(line, form, number) for number, line in enumerate(lines, done + 1))
                points = np.reshape([row for row in rows if row], (-1, 3))
            done += len(lines)
            yield points.T


def _require_whole_heights(lines: list[str], form: _TextFormat, done: int) -> None:
    """Refuse a line with one field too many, where a comma seems to cut its height in two."""
    before, after = form.columns[2], form.width - form.columns[2] - 1
    cut = re.compile(
        rf"(?:[^,]*,){{{before}}} *(-?[1-9]\d?,\d{{3}}(?:\.\d*)?)(?:,[^,]*){{{after}}}\s*"
    )
    for number, line in enumerate(lines, done + 1):
        if height := cut.fullmatch(line):
            raise GeofloodError(
                f"Line {number:,} has a field too many, as if the comma in {height[1]} marks "
                "thousands; save the numbers with no marks between thousands."
            )


def _words(line: str, form: _TextFormat) -> list[str]:
    """Return the text of a line's x, y and z."""
    fields = _fields(line, form.delimiter)
    return [fields[at] if at < len(fields) else "?" for at in form.columns]


def _point(line: str, form: _TextFormat, number: int) -> list[float]:
    """Parse one line, in a piece that holds more than numbers. Empty if it has no point."""
    if _REMARK.match(line):
        return []
    if not re.search(r"\d", line):
        # The header comes again where files were joined.
        is_header = _header([line], form.delimiter)[0] == form.names
        if is_header or not any(_fields(line, form.delimiter)):
            return []
    words = [thousands.without_marks(word, form.decimal_mark) for word in _words(line, form)]
    words[2] = "nan" if re.fullmatch(f"(?i){_VOID}", words[2]) else words[2]
    with suppress(ValueError):
        point = [float(word.replace(",", ".")) for word in words]
        if math.isfinite(point[0] + point[1]):
            return point
    advice = "mend it"
    if any(re.fullmatch(_NUMBER, w) and w.count(",") + w.count(".") > 1 for w in words):
        advice = "save the numbers with decimal points, and no marks between thousands"
    raise GeofloodError(
        f"Line {number:,} is not x, y and a height, but {line.strip()[:40]!r}; {advice}."
    )


@dataclass(frozen=True)
class Points:
    """A reader of an XYZ file. It scans the whole file for each window."""

    name: str
    form: _TextFormat
    y: Axis
    x: Axis

    @classmethod
    def inspect(cls, name: str) -> "Points":
        """Scan a file for its format and its axes."""
        if (form := _detect_format(name)) is None:
            raise GeofloodError("It has no lines of x, y and a height; check its columns.")
        form = form._replace(decimal_mark=_decimal_mark(name, form))
        _warn_of_cut_heights(name, form)
        xs, ys, count, last, rises = np.empty(0), np.empty(0), 0, -np.inf, True
        for x, y, _ in _points(name, form):
            xs, ys, count = np.union1d(xs, x), np.union1d(ys, y), count + x.size
            rises &= bool((np.diff(y, prepend=last) >= 0).all())
            last = y[-1] if y.size else last
        # As GDAL has it: a file that runs from south to north gives such a raster.
        axes = (
            _axis(form.names[1], ys if rises and ys.size > 1 else ys[::-1]),
            _axis(form.names[0], xs),
        )
        points = cls(name, form, *axes)
        if (
            count < _LEAST_FILLED_SHARE * np.prod(points.shape, dtype=float)
            or count == xs.size == ys.size > 2
        ):
            raise no_grid()
        if form.names[2].startswith("depth"):
            warn("The column of depths was read as heights; give --z-scale -1 if it points down.")
        return points

    @property
    def shape(self) -> tuple[int, int]:
        """The grid's number of rows and columns."""
        rows, columns = (int(axis.cell_numbers[-1]) + 1 for axis in (self.y, self.x))
        return rows, columns

    def read(self, rows: slice, columns: slice) -> tuple[Array, None]:
        """Return the heights of a window."""
        cells = np.full((rows.stop - rows.start, columns.stop - columns.start), np.nan, np.float32)
        for x, y, heights in _points(self.name, self.form):
            down, across = _cells_at(self.y, y) - rows.start, _cells_at(self.x, x) - columns.start
            inside = (down >= 0) & (down < len(cells)) & (across >= 0) & (across < cells.shape[1])
            own = np.flatnonzero(inside & np.isfinite(heights))
            at, heights = (down[own], across[own]), heights[own].astype(np.float32)
            before, cells[at] = cells[at], heights
            if (differs := (cells[at] != heights) | (np.abs(before - heights) > 0)).any():
                first = own[np.argmax(differs)]
                raise GeofloodError(
                    f"It has two heights at {x[first]:.12g}, {y[first]:.12g}; keep one."
                )
        return cells, None


def no_grid() -> GeofloodError:
    """Return the error for points that are not on a regular grid."""
    return GeofloodError(
        "Its points lie on no regular grid; interpolate them first, for example with gdal_grid."
    )


def _axis(name: str, values: Array) -> Axis:
    """Number the distinct coordinates by cell, with gaps. Tiny differences count as rounding."""
    gaps = np.abs(np.diff(values))
    real = gaps[gaps > 1e-6 * gaps.max(initial=0)]
    usual = real[real < 1.5 * real.min()].mean() if real.size else 1
    return Axis(name, values, numbers=np.append(0, np.rint(gaps / usual).cumsum()).astype(np.int64))


def _cells_at(axis: Axis, places: Array) -> Array:
    assert axis.values is not None
    order = np.argsort(axis.values)
    found = axis.values.searchsorted(places, sorter=order).clip(max=order.size - 1)
    cells: Array = axis.cell_numbers[order[found]]
    return cells


def sidecars(name: str) -> list[str]:
    """Return the names of the files that may hold the CRS."""
    return [f"{name}.aux.xml", re.sub(r"\.\w+$", ".prj", name)]


def crs_beside(name: str) -> CRS | None:
    """Return the CRS in a sidecar file, or None."""
    for sidecar in sidecars(name):
        with suppress(OSError, ElementTree.ParseError, CRSError), _opened(sidecar) as file:
            text = file.read()
            return CRS.from_wkt(
                text if sidecar.endswith(".prj") else ElementTree.XML(text).findtext("SRS")
            )
    return None
